-- Bodies that mix tables, closures, loops, metatables and strings give the same results and errors compiled as in Lua.
-- NEAP_SEEDS=from,to runs more seeds than the usual ones.
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local idioms = require "spec.support.random_idioms"
local support = require "spec.support"

local MODE, NAMES = { "enum", "a", "b", "c" }, { "a", "", "zed", "ab", "x" }

local SYSTEM = [[
return function(world)
  local function body(e, ctx) CASES[ctx.res.Given.case](e) end
  world:system { name = "body", read = { "In", "Given" }, write = { "Out" }, compile = %s, each = body }
end]]

local function world_of(cases, compile, path)
  local world, parts = support.world(), { idioms.PRELUDE }
  world:component("In", { x = "f64", y = "f64", mode = MODE, name = "string" })
  world:component("Out", { f64 = "f64", g64 = "f64", three = { "f32", count = 3 }, mode = MODE, name = "string" })
  world:resource("Given", { case = "i32" })
  for i = 0, 35 do
    world:spawn { In = { x = i, y = i * 7 % 11, mode = MODE[i % 3 + 2], name = NAMES[i % 5 + 1] }, Out = {} }
  end
  for i, case in ipairs(cases) do
    parts[i + 1] = ("CASES[%d] = %s\n"):format(i, idioms.body(case))
  end
  world:reload(support.write(path, table.concat(parts) .. SYSTEM:format(compile)))
  return world
end

---What a case writes to each row, or else its error.
local function outcome(world, case)
  world.res.Given.case = case
  local ok, problem = pcall(world.step, world)
  local rows = {}
  world:each({ write = { "Out" } }, function(e)
    rows[#rows + 1] = ("%.17g %.17g %s %s"):format(e.Out.f64, e.Out.g64, e.Out.mode, e.Out.name)
    e.Out = { f64 = 0, g64 = 0, mode = "a", name = "" }
  end)
  return ok and rows or problem
end

---Returns how many of the cases failed.
local function agree(cases)
  local path, failures = support.folder() .. "/random.lua", 0
  local lua, compiled = world_of(cases, false, path), world_of(cases, true, path)
  for i, case in ipairs(cases) do
    local expected = outcome(lua, i)
    assert.same(expected, outcome(compiled, i), case)
    failures = failures + (type(expected) == "string" and 1 or 0)
  end
  assert.equal("compiled", support.planned(compiled, "body").body)
  return failures
end

describe("a compiled body does as Lua does", function()
  compiling.with_own_cache(before_each, after_each)

  it("with tables that are copied and merged by pairs, which need no memory", function()
    local source = compiling.keep_sources "cc"
    local helpers = [[local function merge(into, from) for k, v in pairs(from) do into[k] = v end return into end
      local function show(t) for k, v in pairs(t) do note(o, #tostring(k)) note(o, tonumber(v) or 0.5) end end ]]
    local failures = agree {
      helpers .. "local p = merge({}, e.In) p.x = p.x + 1 o.f64, o.mode, o.name = p.x * p.y, p.mode, p.name",
      helpers .. "local t = merge({ b = 2 }, { b = e.In.x > 9 and 7 or nil, c = e.In.y }) o.f64 = t.b * 20 + t.c",
    }
    assert.is_nil(source():match "run_rows.*table_new")
    failures = failures
      + agree {
        helpers .. "show(merge({ 5, zed = 2 }, { [2] = e.In.x > 3 and 1 or nil, [-1] = 3, ab = false }))",
        helpers .. "show(merge(merge({}, GRID[1]), list)) show {} show(merge({}, e.In.x > 9 and { a = 1 } or { 2 }))",
        [[local t = { a = 1, b = e.In.x > 9 and 2 or nil, c = 3, d = 4 }
          for k, v in pairs(t) do
            note(o, v) t[k], t.b, t.e = v * 2, 8, 9
            if e.In.y > 4 then t.c = nil end
            if e.In.y == 2 then break end
          end
          note(o, t.a + t.d)]],
        helpers .. [[local sum = { x = 0, y = 0 }
          for i = 1, e.In.y do for k, v in pairs { x = i, y = e.In.x } do sum[k] = sum[k] + v end end
          show(sum)]],
      }
    assert.equal(0, failures)
  end)

  it("with tables that outlive a turn of a loop", function()
    local failures = agree {
      [[local i = 0
        while i < 4 do
          i = i + 1 note(o, #mapped(GRID[1], id))
          local j = 0
          while j < 9 do j = j + 1 push(list, i * j) end
        end
        for _, n in ipairs(list) do note(o, n) end]],
      [[local kept
        for _ = 1, 3 do
          for j = 1, 12 do if kept then push(kept, j) end note(o, #mapped(GRID[1], id)) end
          if kept then note(o, kept[1] + kept[12]) end
          kept = {}
        end]],
      [[local i = 0
        while i < 6 do
          i = i + 1
          if i % 3 == 1 then box.r = { x = i, y = box.r.x } else box.r.x = box.r.x + 1 end
        end]],
      [[for _ = 1, 30 do s = s .. "x" end for _ = 1, 3 do s = s .. "y" end]],
    }
    assert.equal(0, failures)
  end)

  it("with strings that a loop carries, and older tables that it grows", function()
    local failures = agree {
      [[local t, u = "", x
        for i = 1, 200 do
          local before = s
          s = s .. i .. x
          if i % 7 == 0 then t, u = t .. y .. ";", before elseif i % 11 == 0 then u = -i * 40 end
        end
        o.name = s .. t .. u]],
      [[for i = 1, 4 do
          local t = x % 3 == i % 3 and { s = "a" .. y } or nil
          for j = 1, 9 + x do
            if t then t.s = t.s .. j * i end
            s = s .. j * y
          end
          if t then s = t.s .. s end
        end
        o.name = s]],
      [[local sizes = {}
        for i = 1, 90 do
          s = s .. i * x
          sizes[#sizes + 1], sizes[-i] = #s, #mapped(GRID[1], id)
        end
        for k, n in pairs(sizes) do note(o, k * n) end
        o.name = s]],
      'error("cut\\0" .. x)',
    }
    assert.equal(1, failures)
  end)

  it("in little memory, when a loop joins a long string piece by piece", function()
    local world = support.world { max_memory = 2 ^ 25 }
    world:resource("Report", { length = "i32" })
    world:system {
      name = "report",
      write = { "Report" },
      compile = true,
      run = function(ctx)
        local text, lengths = "", {}
        for i = 10001, 15000 do
          text = text .. i .. " sheep"
          lengths[#lengths + 1] = #text
        end
        ctx.res.Report.length = lengths[#lengths]
      end,
    }
    world:step()
    assert.equal(55000, world.res.Report.length)
  end)

  it("with a goto into a loop", function()
    local failures = agree {
      [[local i = 0
        if x > 5 then goto middle end
        ::top:: note(o, #mapped(GRID[1], id))
        ::middle:: i = i + 1 note(o, r.x)
        if i < 3 then goto top end]],
    }
    assert.equal(0, failures)
  end)

  it("with calls that give more or fewer values, and their errors", function()
    local failures = agree {
      "a = late(x, x % 2 == 0)",
      "a = math.min(x, maybe(y, x % 2 == 0)) + sum(rest(maybe(1, x < 9))) + sum(table.remove(x < 9 and other or list))",
      "map[x] = nil for _, w in pairs(map) do note(o, w) end",
      "assert(maybe(1, x < 9))",
      "if x > 5 then error(s .. ':' .. x .. ': placed', 0) end",
      "table.insert(list, maybe(1, x < 9))",
      "a = floored(x < 9 and 1 or nil)",
    }
    assert.equal(4, failures)
  end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("with random statements (seed %d)"):format(seed), function()
      local generate, cases = idioms.generator(seed), {}
      for i, kind in ipairs { "mixed", "mixed", "aliasing", "aliasing", "risky", "risky", "risky", "risky" } do
        cases[i] = generate(kind)
      end
      assert.is_true(agree(cases) < #cases)
    end)
  end
end)
