-- Ordinary Lua has one answer in world code, and stays stock in a host's own.
local lfs = require "lfs"
local neap = require "neap"
local support = require "spec.support"
local fails, write = support.fails, support.write

local NAN, ZERO = 0 / 0, -1 / math.huge

---What a function returns when a system calls it.
local function in_world(body, options)
  local world = support.world(options)
  world:system { name = "s", phase = "manual", run = function() return { body() } end }
  return unpack(world:run "s")
end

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

local function pack(folder, name, text)
  lfs.mkdir(folder .. "/" .. name)
  write(("%s/%s/pack.lua"):format(folder, name), (text:gsub("NAME", ("name = %q, version = '1'"):format(name))))
  return folder .. "/" .. name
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

  it("shows the debug library only the upvalues that were written", function()
    local name, doubled = in_world(function()
      local rate = 1
      local function double() return rate * 2 end
      debug.setupvalue(double, 1, 21)
      return debug.getupvalue(double, 1), double()
    end)
    assert.same({ "rate", 42 }, { name, doubled })
  end)

  it("fails with the words that stock Lua would", function()
    local data = { list = {} }
    for _, body in ipairs {
      function() return data.missing ^ 2 + 1 end,
      function() return (data.missing()) end,
      function() return (data.list:missing()) end,
      function() return (math.max(1, data.missing)) end,
      function() return (math.sin(data)) end,
      function() return (math.random(data)) end,
      function() return (bit.band(1, data.missing)) end,
      function() return (pairs(data.missing)) end,
      function() return (ipairs(data.missing)) end,
      function() return (table.insert(data.missing, 1)) end,
      function() return (table.sort(data.missing)) end,
      function() return (setmetatable(data.missing, {})) end,
    } do
      local _, stock = pcall(body)
      assert.equal(stock, select(2, in_world(function() return pcall(body) end)))
    end
  end)

  it("takes a view, or an array field, as a table", function()
    local world, seen = support.world(), {}
    world:component("Bag", { slots = { "i32", count = 4, default = -1 }, size = "u8" })
    local id = world:spawn { Bag = { slots = { 3, 1, 4, 2 }, size = 7 } }
    local function look(bag)
      local parts = {}
      for key in pairs(bag) do
        parts[#parts + 1] = key
      end
      for i, item in ipairs(bag.slots) do
        parts[#parts + 1] = i .. "=" .. item
      end
      parts[#parts + 1] = table.concat(bag.slots, "+") .. "/" .. math.max(unpack(bag.slots)) .. next(bag.slots, 2)
      seen[#seen + 1] = table.concat(parts, " ")
    end
    world:system {
      name = "s",
      write = { "Bag" },
      edit = { "Bag" },
      each = function(e, ctx)
        look(e.Bag)
        table.sort(e.Bag.slots)
        seen[2] = table.remove(ctx:get(e.id, "Bag").slots, 1)
        look(ctx:get(e.id, "Bag"))
        seen[4] = select(2, pcall(table.insert, e.Bag.slots, 9))
      end,
    }
    world:step()
    assert.same(
      { "size slots 1=3 2=1 3=4 4=2 3+1+4+2/43", 1, "size slots 1=2 2=3 3=4 4=-1 2+3+4+-1/43" },
      { unpack(seen, 1, 3) }
    )
    support.contains(seen[4], "Bag.slots has a fixed length of 4")
    assert.same({ 2, 3, 4, -1 }, world:get(id, "Bag").slots)
  end)

  describe("reaches a host's functions", function()
    local helpers = { roll = function() return math.random() end }
    local Dice = setmetatable({}, { __call = function() return helpers.roll() end })

    it("through tables, metamethods and the library, and leaves the host's own calls stock", function()
      local expected = in_world(function() return math.random() end)
      for _, body in ipairs {
        function() return helpers.roll() end,
        function() return Dice() end,
        function() return select(2, pcall(helpers.roll)) end,
        function() return coroutine.wrap(helpers.roll)() end,
        function() return load "return math.random()"() end,
      } do
        assert.equal(expected, in_world(body))
      end
      math.randomseed(7)
      local stock = { math.random(), math.random() }
      math.randomseed(7)
      assert.same(stock, { helpers.roll(), Dice() })
    end)

    it("and may take a new table's metatable away in a hot loop", function()
      local path = write(
        support.folder() .. "/copies.lua",
        [[local Class = {}
        local function run()
          local source, kept = { x = 1 }, {}
          for i = 1, 30000 do
            local copy, bare = setmetatable({ x = source.x }, getmetatable(source)), setmetatable({}, Class)
            if i % 3 == 0 then kept[#kept + 1] = copy end
            if i > 15000 and setmetatable(bare, nil) and i % 5 == 0 then kept[#kept + 1] = bare end
          end
          for _, copy in ipairs(kept) do assert(getmetatable(copy) == nil and copy.y == nil) end
          assert(not pcall(setmetatable, setmetatable({}, { __metatable = false }), nil))
        end
        return function(world)
          world:component "Tag"
          world:spawn { Tag = true }
          world:system { name = "main", compile = false, run = run }
          world:system { name = "worker", parallel = true, with = { "Tag" }, each = run }
        end]]
      )
      support.exits(0, "run", path, "--ticks", "1")
    end)

    it("and changes nothing of the host's library", function()
      local path = write(
        support.folder() .. "/host.lua",
        [[local before = {}
        for _, map in ipairs { _G, math, table, string, bit } do
          before[map] = {}
          for key, value in pairs(map) do before[map][key] = value end
        end
        local world = require("neap").world()
        world:system { name = "s", run = function() for _ in pairs(math) do math.random() end end }
        world:step()
        world:restore(world:snapshot())
        for map, was in pairs(before) do
          for key, value in pairs(map) do if was[key] ~= value and key ~= "lfs" then print(key) end end
        end]]
      )
      assert.equal("", (support.exits(0, "lua", path)))
    end)
  end)

  describe("has globals of its own", function()
    it("in each pack, which can't break the engine, the script or another pack", function()
      local folder, world = support.folder(), support.world()
      local vandal = pack(
        folder,
        "vandal",
        [[type, table.insert, string.format, mine = 1, nil, nil, "vandal"
        table = nil
        return { NAME, declare = function(world) world:metric("v", function() return mine .. type end) end }]]
      )
      local other = pack(
        folder,
        "other",
        [[return { NAME, declare = function(world)
          world:metric("o", function() return ("%s %s"):format(type(table.insert), tostring(mine)) end)
        end }]]
      )
      world:pack(vandal, other)
      assert.same({ v = "vandal1", o = "function nil" }, world:measure())
      assert.is_nil(rawget(_G, "mine"))
    end)

    it("in a script, which its modules and what it loads share, and where it may add to the library", function()
      local folder, world = support.folder(), support.world()
      write(
        folder .. "/own_helpers.lua",
        "function math.twice(x) return 2 * x * BASE end function string.shout(s) return s:upper() end"
      )
      write(
        folder .. "/own_old.lua",
        "module(..., package.seeall) function first() return (next { b = 1, a = 1, c = 1 }) end"
      )
      local text = [[BASE = 10
        require "own_helpers"
        require "own_old"
        return function(world)
          world:metric("m", function() return ("a"):shout() .. load "return math.twice(2)"() .. own_old.first() end)
        end]]
      world:reload(write(folder .. "/s.lua", text))
      assert.equal("A40a", world:measure().m)
      assert.same({}, { rawget(_G, "BASE"), rawget(math, "twice") })
      rawset(string, "shout", nil)
    end)
  end)

  describe("that never ends fails as a hang #nosanitize", function()
    local LOOPS = {
      "while true do end",
      "repeat local _ = {} until false",
      "::again:: goto again",
      "for _ = 1, math.huge do end",
      "local n = 0 for _ = 1, 2, n do end",
      "local list = { 1 } for i in ipairs(list) do list[i + 1] = i < 1e3 or nil while i == 1e3 do end end",
      "for _ in function() return 1 end do end",
      "local function spin() return spin() end spin()",
      "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(200)",
      "local function pass(x) return tonumber(x) end while pass(1) do for _ = 1, 2 do end end",
      "while true do pcall(function() while true do end end) end",
    }

    it("in a system, and the world goes on", function()
      local world = support.world { on_error = "disable", deadline = 0.05 }
      for i, loop in ipairs(LOOPS) do
        world:system { name = "loop" .. i, run = assert(load(loop, "@loop.lua")) }
      end
      assert.equal(3, world:step(3))
      assert.equal(#LOOPS, #world:failures())
      for _, failure in ipairs(world:failures()) do
        assert.equal("hang", failure.kind)
        support.contains(failure.message, "loop.lua:1: it hung")
      end
    end)

    it("in a pack's manifest or its declare, which is named", function()
      local folder, world = support.folder(), support.world { deadline = 0.1 }
      local early = pack(folder, "early", "while true do end")
      local late = pack(folder, "late", "return { NAME, declare = function() while true do end end }")
      fails(function() world:pack(early) end, 'the pack "early"', "pack.lua:1: it hung")
      fails(function() world:pack(late) end, 'the pack "late"', "pack.lua:1: it hung")
      assert.equal(1, world:step())
    end)

    it("in a script, a setup or a metric, after ten deadlines", function()
      local function forever()
        while true do
        end
      end
      local world = support.world { deadline = 0.01 }
      fails(function() world:use(forever) end, "it hung", "deadline of 0.1 s")
      world:metric("m", forever)
      fails(function() world:measure() end, 'metric "m"', "it hung")
      world:setup(forever)
      fails(function() world:step() end, "it hung")
      assert.equal(1, world:step())
    end)

    it("but not in a setup that goes on making entities", function()
      local world, now = support.world { deadline = 0.05 }, require("neap.base.native").C.neap_bridge_now
      world:setup(function()
        local stop = now() + 0.8
        while now() < stop do
          if math.random(1000) == 1 then world:spawn {} end
        end
      end)
      assert.equal(1, world:step())
    end)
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

  describe("sees what it captures as it is when its run starts", function()
    local function walked(keys, threads)
      local world = support.world { threads = threads }
      world:use(function()
        local walls, pace = {}, { step = 1 }
        world:component("P", { x = "f64" })
        world:setup(function()
          walls[3] = true
          world:spawn_many(300, { P = {} })
        end)
        world:system {
          name = "build",
          run = function(ctx)
            if ctx.tick == 6 then
              walls[3], walls[8], pace.step = nil, true, 2
            end
          end,
        }
        local function walk(e)
          if not walls[e.P.x + pace.step] then e.P.x = e.P.x + pace.step end
        end
        world:system(support.merge({ name = "walk", write = { "P" }, each = walk }, keys))
      end)
      world:step(5)
      local before, body = world:get(300, "P").x, support.planned(world, "walk").body
      world:step(5)
      return { before, world:get(300, "P").x, body, support.planned(world, "walk").body }
    end

    it("on the main thread, in parallel and on a named thread", function()
      assert.same({ 2, 6, "lua", "lua" }, walked({}, 1))
      assert.same({ 2, 6, "parallel", "parallel" }, walked({ parallel = true }, 8))
      assert.same({ 2, 6, "parallel", "parallel" }, walked({ thread = "own" }, 2))
    end)

    it("compiled, which takes in what a setup changed, and later changes too", function()
      for _, keys in ipairs { {}, { parallel = true }, { edit = { "P" } }, { thread = "own" } } do
        assert.same({ 2, 6, "compiled", "compiled" }, walked(support.merge({ compile = true }, keys), 2))
      end
    end)
  end)
end)
