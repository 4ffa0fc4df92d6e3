-- Ordinary Lua has one answer in world code.
local neap = require "neap"
local support = require "spec.support"
local world_code = require "spec.support.world_code"
local write, in_world = support.write, world_code.in_world

local NAN, ZERO = 0 / 0, -1 / math.huge

---Asserts that `body` gives the same for each of many turns of a loop, traced or not, and returns that.
local function steady(body)
  local function turns()
    local results = {}
    for i = 1, 300 do
      results[i] = body()
    end
    return results
  end
  local results = in_world(turns)
  for i = 2, #results do
    assert.equal(("%a"):format(results[1]), ("%a"):format(results[i]), "turn " .. i)
  end
  return results[1]
end

describe("world code", function()
  after_each(support.cleanup)

  describe("has a math.random that", function()
    local function drawn(seed)
      local numbers = {}
      local world = support.world { seed = seed }
      world:use(function()
        numbers.declared = math.random()
        world:setup(function() numbers.setup = math.random(1000) end)
        world:system { name = "s", run = function() numbers.body = math.random(-1000, 1000) end }
      end)
      world:step()
      return numbers
    end

    it("comes from the seed, while declaring, in a setup and in a body", function()
      local first, other = drawn(1), drawn(2)
      assert.same(first, drawn(1))
      for key, number in pairs(first) do
        assert.not_equal(number, other[key], key)
      end
    end)

    it("is world:random between ticks, and ctx:random in any kind of body", function()
      local function hash(random_of, keys)
        local world = support.world { threads = 2 }
        world:component("P", { x = "f64", y = "f64" })
        world:setup(function()
          world:spawn_many(500, { P = {} }, function(e) e.P.x = random_of(world, 6) end)
        end)
        local function each(e, ctx) e.P.y = e.P.y + random_of(ctx) + random_of(ctx, 9) + random_of(ctx, -3, 3) end
        if keys.compile then
          each = function(e) e.P.y = e.P.y + math.random() + math.random(9) + math.random(-3, 3) end
        end
        world:system(support.merge({ name = "s", write = { "P" }, each = each }, keys))
        world:step(3)
        return world:hash()
      end
      local expected = hash(function(owner, ...) return owner:random(...) end, {})
      for _, keys in ipairs { {}, { parallel = true }, { compile = true } } do
        assert.equal(expected, hash(function(_, ...) return math.random(...) end, keys))
      end
    end)

    it("leaves the world as it was in a metric, an on_load and a host's loop that only reads", function()
      local world = support.world()
      world:component "Tag"
      world:spawn { Tag = true }
      world:metric("m", function() return math.random() end)
      world:on_load(function() math.random() end)
      local hash, measured = world:hash(), world:measure().m
      world:each({ with = { "Tag" } }, function() math.random() end)
      world:restore(world:snapshot())
      assert.same({ hash, measured }, { world:hash(), world:measure().m })
    end)

    it("is seeded in background steps and tasks", function()
      local function script(world)
        world:resource("Sum", { n = "f64" })
        world:component("Out", { n = "f64" })
        world:setup(function() world:spawn { Out = {} } end)
        world:task("roll", { result = "Out", run = function() return { n = math.random() } end })
        world:system { name = "ask", run = function(ctx) ctx:submit("roll", nil, { entity = 1, ticks = 1 }) end }
        world:background {
          name = "b",
          state = { n = "f64" },
          write = { "Sum" },
          step = function(state) state.n = math.random() end,
          apply = function(state, ctx) ctx.res.Sum.n = ctx.res.Sum.n + state.n end,
        }
      end
      local _, first = support.deterministic(script, 6)
      local _, other = support.deterministic(script, 6, { seed = 2 })
      assert.not_equal(first.res.Sum.n, other.res.Sum.n)
      assert.not_equal(first:get(1, "Out").n, other:get(1, "Out").n)
    end)

    it("picks nil from an empty list, as LuaJIT's does", function()
      assert.equal(1, in_world(function() return math.random(0) end))
    end)

    it("ignores math.randomseed, and says so once", function()
      local text = "math.randomseed(%d) math.randomseed(5) print(math.random()) return function() end"
      local path = support.folder() .. "/s.lua"
      local first, said = support.exits(0, "run", write(path, text:format(1)), "--quiet")
      assert.equal(first, (support.exits(0, "run", write(path, text:format(2)), "--quiet")))
      assert.equal(1, select(2, said:gsub("s.lua:1: math.randomseed has no effect", "")))
    end)

    it("gives a sweep's repeats different results", function()
      local folder = support.folder()
      local path = write(
        folder .. "/s.lua",
        [[return function(world)
          local x
          world:setup(function() x = math.random() end)
          world:metric("x", function() return x end)
        end]]
      )
      support.exits(0, "sweep", path, "--repeat", 3, "--ticks", 1, "--csv", folder .. "/out.csv")
      local a, b, c = support.read(folder .. "/out.csv"):match "(0%.%d+)\n.-(0%.%d+)\n.-(0%.%d+)\n$"
      assert.is_true(a ~= b and b ~= c and a ~= c)
    end)
  end)

  describe("has pairs and next that", function()
    local MIXED = { z = 1, [2.5] = 1, a = 1, [true] = 1, 1, 1, B = 1, [-1] = 1, [false] = 1, ab = 1 }
    local ORDER = { false, true, -1, 1, 2, 2.5, "B", "a", "ab", "z" }

    local function keys(...)
      local list = {}
      for key in ... do
        list[#list + 1] = key
      end
      return list
    end

    it("go in key order", function()
      local captured = pairs
      assert.same(ORDER, in_world(function() return keys(pairs(MIXED)) end))
      assert.same(ORDER, in_world(function() return keys(captured(MIXED)) end))
      assert.same(ORDER, in_world(function() return keys(next, MIXED) end))
      assert.same({ "ab", 1 }, { in_world(function() return next(MIXED, "a") end) })
    end)

    it("follow a table as it changes, skip what is removed meanwhile, and don't visit what is added", function()
      local seen = in_world(function()
        local map, all = { b = 1, d = 1, f = 1 }, {}
        all[1] = keys(pairs(map))
        map.d, map.c = nil, 1
        all[2], all[3] = keys(pairs(map)), {}
        for key in pairs(map) do
          map.c, map.e, all[3][#all[3] + 1] = nil, 1, key
        end
        return all
      end)
      assert.same({ { "b", "d", "f" }, { "b", "c", "f" }, { "b", "f" } }, seen)
    end)

    it("follow a large table as keys come and go", function()
      local sums = in_world(function()
        local map, sums = {}, {}
        for turn = 1, 6 do
          for i = turn * 100, turn * 100 + 199 do
            map[i * 3] = i % 7 ~= turn or nil
          end
          for _ = 1, 2 do
            local last, count, expected = 0, 0, 0
            for key in pairs(map) do
              last, count = assert(key > last) and key, count + 1
            end
            for i = 1, 800 do
              expected = expected + (map[i * 3] and 1 or 0)
            end
            sums[#sums + 1] = count - expected
          end
        end
        return table.concat(sums)
      end)
      assert.equal(("0"):rep(12), sums)
    end)

    it("give an iterator that may be called as next is", function()
      local function body()
        local map = { b = 2, a = 1, c = 3 }
        local iterate, state = pairs(map)
        return iterate(map), iterate(state, "b"), (iterate(state))
      end
      assert.same({ "a", "c", "a" }, { in_world(body) })
    end)

    it("look at no more than one key to tell whether a table is empty", function()
      local calls, large = 0, {}
      for i = 1, 1000 do
        large["k" .. i] = true
      end
      local function count() calls = calls + 1 end
      in_world(function()
        jit.off()
        debug.sethook(count, "", 1)
        local is_empty = next(large) == nil or not next(large)
        debug.sethook()
        jit.on()
        assert(not is_empty)
      end)
      assert.is_true(calls > 0 and calls < 500, calls .. " instructions")
    end)

    it("give one hash in every process", function()
      local path = write(
        support.folder() .. "/s.lua",
        [[local counts = { wolf = 3, sheep = 5, grass = 7, fox = 2, hare = 4 }
        return function(world)
          world:component("A", { kind = "string" })
          world:setup(function() for kind in pairs(counts) do world:spawn { A = { kind = kind } } end end)
        end]]
      )
      local first = support.exits(0, "run", path, "--hash", "--ticks", 1)
      for _ = 1, 5 do
        assert.equal(first, (support.exits(0, "run", path, "--hash", "--ticks", 1)))
      end
    end)
  end)

  describe("has one answer, traced or not, for", function()
    it("^", function()
      local x, two = { 0.7853981633974483 }, { 2 }
      assert.equal(x[1] * x[1], steady(function() return x[1] ^ two[1] end))
      assert.equal(neap.math.pow(x[1], 1.7), steady(function() return x[1] ^ 1.7 end))
      assert.equal(8, steady(function() return "2" ^ (two[1] + 1) end))
      local power = setmetatable({}, { __pow = function(_, y) return y + 1 end })
      assert.equal(3, steady(function() return power ^ 2 end))
    end)

    it("math.min and math.max, which are neap.math's", function()
      local odd = { nan = NAN, zero = ZERO }
      assert.equal(1, steady(function() return math.max(1, odd.nan) end))
      assert.equal("nan", tostring(steady(function() return math.min(odd.nan, 1, 0) end)))
      assert.equal(math.huge, steady(function() return 1 / math.min(0, odd.zero) end))
      assert.equal(-math.huge, steady(function() return 1 / math.max(odd.zero, 0) end))
      assert.equal(9, steady(function() return math.max(3, "9", 4, 5, 6) end))
    end)

    it("bit, math.ldexp and the step of a for", function()
      local odd = { half = 0.75, huge = 1e300, nan = NAN, zero = ZERO }
      assert.equal(2, steady(function() return bit.band(odd.half + 1, 255) end))
      assert.equal(math.huge, steady(function() return math.ldexp(1, odd.huge) end))
      assert.equal(3, steady(function() return math.ldexp(3, odd.nan) end))
      local function turns(step)
        local count = 0
        for _ = 1, 5, step do
          count = count + 1
          if count == 3 then break end
        end
        return count
      end
      assert.equal(31, steady(function() return turns(odd.zero) * 10 + turns(-odd.nan) end))
    end)
  end)

  it("gets the same bits from sin, exp and ^ whichever code the C library picks", function()
    local path = write(
      support.folder() .. "/s.lua",
      [[return function(world)
        world:component("P", { x = "f64" })
        world:setup(function() world:spawn_many(3000, { P = {} }, function(e) e.P.x = math.random() end) end)
        world:system { name = "s", write = { "P" }, each = function(e)
          local x = e.P.x
          e.P.x = (math.sin(x * 9) + math.cos(x) + math.exp(x) + math.log(x) + x ^ 1.3 + math.atan2(x, 2)) % 1
        end }
      end]]
    )
    local words = { support.program, "run", path, "--hash", "--ticks", 10, "--no-compile" }
    local _, usual = support.execute(words)
    local _, without_fma = support.execute { "env", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4", unpack(words) }
    assert.matches("^%x+\n$", usual)
    assert.equal(usual, without_fma)
  end)

  it("takes a negative end in sub and byte, in a loop that has been traced with one past the string's end", function()
    local world, ends, parts, counts = support.world(), {}, {}, {}
    for i = 1, 400 do
      ends[i] = i < 300 and 10 or -2
    end
    world:setup(function()
      for i = 1, 400 do
        parts[i] = ("abc"):sub(1, ends[i])
      end
      local function bytes(last) return string.byte("abc", 1, last) end
      for i = 1, 400 do
        counts[i] = select("#", bytes(ends[i]))
      end
    end)
    world:step()
    assert.same({ "abc", "ab", 3, 2 }, { parts[299], parts[400], counts[299], counts[400] })
  end)

  it("takes a negative end however sub is reached, also with no host", function()
    local path = support.write(
      support.folder() .. "/ends.lua",
      [[
      local function last(i) return i < 300 and 10 or -2 end
      local ends, cut, method, found = {}, string.sub, ("").sub, {}
      for i = 1, 400 do ends[i] = last(i) end
      local function end_of(i) return ends[i] end
      for i = 1, 400 do found[1] = cut("abc", 1, ends[i]) end
      for i = 1, 400 do found[2] = method("abc", 1, ends[i]) end
      for i = 1, 400 do found[3] = ("abc"):sub(1, end_of(i)) end
      print(unpack(found))
      return function() end]]
    )
    support.contains(support.exits(0, "run", path, "--ticks", "1"), "ab\tab\tab\n")
  end)
end)
