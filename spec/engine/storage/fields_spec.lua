local core = require "spec.support.core"
local support = require "spec.support"
local refuses = core.refuses

local NAN, INF = 0 / 0, 1 / 0

-- Every way to store `value` in C.v. Each returns the entity that holds it.
local STORES = {
  spawn = function(world, value) return (world:spawn { C = { v = value } }) end,
  set = function(world, value)
    local id = world:spawn { C = {} }
    world:set(id, "C", { v = value })
    return id
  end,
  ["a loop's view"] = function(world, value)
    local id = world:spawn { C = {} }
    world:each({ write = { "C" } }, function(e) e.C.v = value end)
    return id
  end,
  ["a command"] = function(world, value)
    local id = world:spawn {}
    core.once(world, { run = function(ctx) ctx:add(id, "C", { v = value }) end })
    return id
  end,
  ["an edit"] = function(world, value)
    local id = world:spawn { C = {} }
    core.once(world, { edit = { "C" }, run = function(ctx) ctx:get(id, "C").v = value end })
    return id
  end,
}

local function integer_cases(low, high)
  return {
    { 1.9, 1 },
    { -0.9, 0 },
    { -1.9, math.max(low, -1) },
    { low, low },
    { high, high },
    { high - 0.5, high - 1 },
    { high + 0.5, high },
    { high + 1, high },
    { low - 1, low },
    { 1e300, high },
    { INF, high },
    { -INF, low },
    { NAN, 0 },
  }
end

local CASES = {
  i8 = integer_cases(-128, 127),
  u8 = integer_cases(0, 255),
  i16 = integer_cases(-32768, 32767),
  u16 = integer_cases(0, 65535),
  i32 = integer_cases(-2 ^ 31, 2 ^ 31 - 1),
  u32 = integer_cases(0, 2 ^ 32 - 1),
  f32 = { { 0.1, 13421773 / 2 ^ 27 }, { 2 ^ 24 + 1, 2 ^ 24 }, { 1e300, INF }, { -INF, -INF }, { NAN, NAN } },
  f64 = { { 0.1, 0.1 }, { 2 ^ 53 - 1, 2 ^ 53 - 1 }, { 5e-324, 5e-324 }, { -INF, -INF }, { NAN, NAN } },
  bool = { { true, true }, { false, false } },
  entity = { { 1, 1 }, { 2 ^ 45 + 1, 2 ^ 45 + 1 } },
}

local function same(expected, got, what)
  assert.is_true(got == expected or got ~= got and expected ~= expected, ("%s gave %s"):format(what, got))
end

describe("a field", function()
  after_each(support.cleanup)

  for kind, cases in pairs(CASES) do
    it("of type " .. kind .. " converts alike however it is stored and read", function()
      local world = support.world()
      world:component("C", { a = "u8", v = kind, z = { kind, count = 3 } })
      world:resource("R", { a = "u8", v = kind })
      for i, case in ipairs(cases) do
        for how, store in pairs(STORES) do
          local id, what = store(world, case[1]), ("%s by %s"):format(case[1], how)
          same(case[2], world:get(id, "C").v, what)
          world:each({ write = { "C" } }, function(e)
            e.C.z[2] = case[1]
            same(case[2], e.C.v, what)
            same(case[2], e.C.z[2], what)
          end)
          world:despawn(id)
        end
        world.res.R.v = case[1]
        same(case[2], world.res.R.v, "a resource")
        world:resource("D" .. i, { v = { kind, default = case[1] } })
        same(case[2], world.res["D" .. i].v, "a default")
      end
    end)

    it("of type " .. kind .. " converts alike in a compiled loop", function()
      local world, wrong = support.world(), 0
      world:component("C", { v = kind })
      world:spawn_many(3000, { C = {} }, function(e, i)
        local case = cases[i % #cases + 1]
        e.C.v = case[1]
        local got = e.C.v
        if got ~= case[2] and (got == got or case[2] == case[2]) then wrong = wrong + 1 end
      end)
      assert.equal(0, wrong)
    end)

    it("of type " .. kind .. " refuses a value of another type", function()
      local world = support.world()
      world:component("C", { v = kind })
      for _, store in pairs(STORES) do
        for _, value in ipairs { "1", {}, kind == "bool" and 1 or true } do
          core.blames(support.fails(function() store(world, value) end, "C.v takes"), store)
          pcall(world.remove_system, world, "once")
        end
      end
    end)
  end

  it("starts as 0, false or nil, and an entity field can be emptied", function()
    local world = support.world()
    world:component("C", { n = "i32", on = "bool", to = "entity" })
    local id = world:spawn { C = {} }
    assert.same({ n = 0, on = false }, world:get(id, "C"))
    world:set(id, "C", { to = id })
    assert.equal(id, world:get(id, "C").to)
    world:each({ write = { "C" } }, function(e) e.C.to = nil end)
    assert.is_nil(world:get(id, "C").to)
  end)

  it("that is an array counts from 1, has a length and keeps rows apart", function()
    local world = core.world()
    local a, b = world:spawn { Trail = { x = { 1, 2 } } }, world:spawn { Trail = { x = { 5, 6, 7, 8 } } }
    world:each({ write = { "Trail" } }, function(e) e.Trail.x[#e.Trail.x] = e.Trail.x[1] * 10 end)
    assert.same({ x = { 1, 2, 0, 10 } }, world:get(a, "Trail"))
    assert.same({ x = { 5, 6, 7, 50 } }, world:get(b, "Trail"))
  end)

  it("that is an array refuses every index outside it", function()
    local world = core.world()
    world:spawn { Trail = {} }
    world:each({ write = { "Trail" } }, function(e)
      for _, index in ipairs { 0, 5, -1, 1.5, NAN, INF, 2 ^ 32 + 1, "1", true } do
        refuses(function() return e.Trail.x[index] end, "Trail.x", "1 to 4")
        refuses(function() e.Trail.x[index] = 1 end, "Trail.x", "1 to 4")
      end
    end)
    refuses(function() world:spawn { Trail = { x = { 1, 2, 3, 4, 5 } } } end, "Trail.x", "1 to 4")
    refuses(function() world:spawn { Trail = { x = 1 } } end, "Trail.x", "list")
  end)

  it("can be an array far larger than a chunk's usual row", function()
    local world = support.world()
    world:component("Grid", { cells = { "f64", count = 20000, default = 2 } })
    world:spawn_many(40, { Grid = {} }, function(e, i) e.Grid.cells[20000] = i end)
    local sum = 0
    world:each({ read = { "Grid" } }, function(e) sum = sum + e.Grid.cells[1] + e.Grid.cells[20000] end)
    assert.equal(80 + 820, sum)
  end)

  it("can have any name that the rules allow, and a thousand siblings", function()
    local world, fields = support.world(), { ["end"] = "u8", ["größe"] = "f32" }
    for i = 1, 1000 do
      fields["f" .. i] = "i16"
    end
    world:component("mod:Wide", fields)
    local id = world:spawn { ["mod:Wide"] = { ["größe"] = 2, f1000 = 3 } }
    world:each(
      { write = { "mod:Wide" } },
      function(e) e["mod:Wide"]["end"] = e["mod:Wide"]["größe"] * e["mod:Wide"].f1000 end
    )
    assert.equal(6, world:get(id, "mod:Wide")["end"])
    refuses(function() world:component "id" end, "e.id")
    refuses(function() world:component("C", { ["a.b"] = "u8" }) end, "a.b")
  end)

  it("is refused where it is declared wrongly", function()
    local world = core.world()
    refuses(function() world:component("C", { x = "f33" }) end, "C.x", "f33", "f32")
    refuses(function() world:component("C", { x = { "f32", defualt = 1 } }) end, "defualt", "default")
    refuses(function() world:component("C", { x = { "f32", count = 0 } }) end, "count", "C.x")
    refuses(function() world:component("C", { x = { "f32", default = "a" } }) end, "C.x", "number")
    refuses(function() world:component("C", { "x" }) end, "field name")
    refuses(function() world:component "" end, "name")
    refuses(function() world:component("Position", { z = "f32" }) end, "Position")
    refuses(function() world:resource("Position", { x = "f32", y = "f32" }) end, "Position", "component")
    refuses(function() world:component "Game" end, "Game", "resource")
    world:component("C", { x = "u8" })
    assert.same({ x = 0 }, world:get(world:spawn { C = {} }, "C"))
  end)

  it("reads as NaN after a kernel sets all of its bits", function()
    local world, nans = core.probe(), 0
    local ids = core.numbered(world, 500, { Position = {} })
    local function count(a, b)
      if type(a) == "number" and a ~= a and type(b) == "number" and b ~= b then nans = nans + 1 end
    end
    world:system { name = "poison", kernel = "probe.poison" }
    world:system {
      name = "read",
      read = { "Position", "Value" },
      lookup = { "Position", "Value" },
      each = function(e, ctx)
        count(e.Position.x, e.Value.n)
        count(ctx:get(e.id, "Position").x, ctx:get(e.id, "Value").n)
      end,
    }
    world:step()
    count(world:get(ids[1], "Position").x, world:get(ids[1], "Value").n)
    assert.equal(1001, nans)
  end)
end)
