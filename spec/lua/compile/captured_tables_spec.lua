local compiling = require "spec.support.compiling"
local lfs = require "lfs"
local support = require "spec.support"

-- Each change is a function of `changes`, which the host, a system or an observer calls by name.
local SCRIPT = [[
local function plus(n) return n + 1 end
local function twice(n) return n * 2 end
local base = { armor = 7 }
local defs = {
  ant = { speed = SPEED, act = plus, field = "x", path = { 1, 2 } },
  bee = setmetatable({ speed = 2, act = plus, field = "x", path = { 3 } }, { __index = base }),
}
local changes = {
  number = function() defs.ant.speed = defs.ant.speed + 1 end,
  inherited = function() base.armor = base.armor * 2 end,
  grown = function() table.insert(defs.bee.path, #defs.bee.path + 5) end,
  replaced = function() defs.ant.path = { 9, 8, 7 } end,
  shared = function() defs.bee.path = defs.ant.path end,
  added = function() defs.ant.bonus = 4 end,
  removed = function() defs.bee.speed = nil end,
  retyped = function() defs.ant.speed = { 3 } end,
  reassigned = function() defs.bee.act = twice end,
  metatable = function() setmetatable(defs.bee, { __index = function() return 11 end }) end,
  renamed = function() defs.bee.field = "y" end,
}
local function body(e)
  local def = defs[e.Unit.kind]
  local speed = type(def.speed) == "table" and def.speed[1] or def.speed or 0.5
  local sum = def.act(speed) + (def.armor or 0) + (def.bonus or 0) + def.path[#def.path]
  e.Unit[def.field] = e.Unit[def.field] * 0.5 + sum
end
return function(world)
  world:component("Unit", { kind = { "enum", "ant", "bee" }, x = "f64", y = "f64" })
  world:component "Signal"
  world:resource("Wanted", { before = "string", after = "string", observed = "string" })
  local function change(ctx, when)
    local name = ctx.res.Wanted[when]
    if name ~= "" then changes[name]() end
  end
  world:setup(function() for i = 1, 2000 do world:spawn { Unit = { kind = i % 3 == 0 and "ant" or "bee" } } end end)
  world:system { name = "host", phase = "manual", read = { "Wanted" }, run = function(ctx) change(ctx, "before") end }
  world:system { name = "before", read = { "Wanted" }, run = function(ctx) change(ctx, "before") end }
  world:system { name = "body", write = { "Unit" }, compile = COMPILE, each = body }
  world:system { name = "after", read = { "Wanted" }, run = function(ctx) change(ctx, "after") end }
  world:observe {
    name = "observer", read = { "Wanted" }, with = { "Signal" }, enter = function(_, ctx) change(ctx, "observed") end,
  }
end]]

---The file has one path in each test, since a library holds the texts of its errors.
local function script(compile, speed)
  local text = SCRIPT:gsub("%u%u%u+", { COMPILE = tostring(compile), SPEED = speed or 1 })
  return support.write(compiling.cache .. ".lua", text)
end

local function started(compile, threads)
  local world = support.world { threads = threads, compile = true }
  world:reload(script(compile))
  world:step()
  return world
end

local function how(world) return support.planned(world, "body").body end

local function libraries()
  local count = 0
  for name in lfs.dir(compiling.cache) do
    count = count + (name:find("%" .. support.LIBRARY .. "$") and 1 or 0)
  end
  return count
end

local CHANGERS = {}

function CHANGERS.host(world, name)
  world.res.Wanted.before = name
  world:run "host"
  world.res.Wanted.before = ""
end

function CHANGERS.before(world, name) world.res.Wanted.before = name end
function CHANGERS.after(world, name) world.res.Wanted.after = name end

function CHANGERS.observer(world, name)
  world.res.Wanted.observed = name
  world:spawn { Signal = true }
end

---Makes a change in each world, and asserts that they all have the first one's hash in each of the next ticks.
local function change_all(worlds, changer, name)
  local expected = {}
  for _, world in ipairs(worlds) do
    CHANGERS[changer](world, name)
    for tick = 1, 3 do
      world:step()
      world.res.Wanted = { before = "", after = "", observed = "" }
      expected[tick] = expected[tick] or world:hash()
      assert.equal(expected[tick], world:hash(), ("%s by %s, tick %d"):format(name, changer, tick))
    end
  end
end

describe("a table that a compiled body captures", function()
  compiling.with_own_cache(before_each, after_each)

  it("is seen as it is at each run, whoever changes it, and nothing more is compiled", function()
    local worlds = { started(false, 1), started(true, 1), started(true, 2), started(true, 8) }
    for _, changer in ipairs { "host", "before", "after", "observer" } do
      for _, name in ipairs { "number", "inherited", "grown", "replaced", "shared" } do
        change_all(worlds, changer, name)
      end
    end
    assert.same({ "compiled", "compiled", "compiled" }, { how(worlds[2]), how(worlds[3]), how(worlds[4]) })
    assert.equal(1, libraries())
  end)

  it("is seen after a restore, a load, and a reload that edits a number, which compiles nothing", function()
    local hashes = {}
    for _, compile in ipairs { false, true } do
      local world, path, seen = started(compile, 2), support.folder() .. "/units.neap", {}
      local function step() seen[#seen + 1] = world:step() and world:hash() end
      local snapshot = world:snapshot()
      CHANGERS.host(world, "grown")
      step()
      world:save(path)
      world:restore(snapshot)
      step()
      world:load(path)
      step()
      world:reload(script(compile, 40))
      step()
      world = started(compile, 8)
      world:load(path)
      step()
      assert.equal(compile and "compiled" or "lua", how(world))
      hashes[compile] = seen
    end
    assert.same(hashes[false], hashes[true])
    assert.equal(hashes[true][3], hashes[true][5])
    assert.not_equal(hashes[true][1], hashes[true][2])
    assert.equal(1, libraries())
  end)

  it("may change its shape at any time with no wrong tick, and the body is then compiled again", function()
    local worlds = { started(false, 1), started(true, 1), started(true, 8) }
    local changers = { "before", "host", "observer", "after" }
    for i, name in ipairs { "added", "removed", "retyped", "reassigned", "metatable", "renamed" } do
      change_all(worlds, changers[i % 4 + 1], name)
      assert.same({ "compiled", "compiled", i + 1 }, { how(worlds[2]), how(worlds[3]), libraries() })
    end
  end)

  it("sends a body that was compiled unasked back to Lua when its shape changes, until it is compiled again", function()
    local lua, world = started(false, 1), started(nil, 1)
    local function until_compiled()
      local deadline = os.time() + 60
      while how(world) ~= "compiled" and os.time() < deadline do
        world:step(200)
      end
      lua:step(world.tick - lua.tick)
      assert.same({ "compiled", lua:hash() }, { how(world), world:hash() })
    end
    until_compiled()
    CHANGERS.host(lua, "reassigned")
    CHANGERS.host(world, "reassigned")
    world:step()
    assert.equal("lua", how(world))
    until_compiled()
  end)

  it("may be a map with holes and NaNs, which is read at offsets from a list that grows", function()
    local function hash(compile)
      local world, map, steps = support.world(), { 5, nil, 0 / 0, 0, -1 / 0, nil, 2.5, [0] = 1 }, { -1, 1 }
      world:component("Walker", { at = "f32", best = "f64", holes = "u8" })
      world:spawn_many(40, { Walker = {} }, function(e, i) e.Walker.at = i / 2 - 6 end)
      local function look(e)
        for _, step in ipairs(steps) do
          local height = map[e.Walker.at + step]
          e.Walker.best, e.Walker.holes = height or e.Walker.best, e.Walker.holes + (height and 0 or 1)
        end
      end
      world:system { name = "look", write = { "Walker" }, each = look, compile = compile }
      world:step()
      steps[3], map[2], map[1] = 2, 7, nil
      world:step(2)
      return world:hash()
    end
    assert.equal(hash(false), hash(true))
  end)

  it("may have thousands of kinds", function()
    for _, count in ipairs { 300, 5000 } do
      local defs, kinds, world = {}, { "enum" }, support.world()
      for i = 1, count do
        defs["k" .. i], kinds[i + 1] = { speed = i, armor = i % 2 == 0 and 0.5 or nil }, "k" .. i
      end
      world:component("Unit", { kind = kinds, x = "f64" })
      local function body(e) e.Unit.x = defs[e.Unit.kind].speed + (defs[e.Unit.kind].armor or 0) end
      world:system { name = "body", compile = true, write = { "Unit" }, each = body }
      local first, last = world:spawn { Unit = {} }, world:spawn { Unit = { kind = "k" .. count } }
      world:step()
      assert.same({ 1, count + 0.5 }, { world:get(first, "Unit").x, world:get(last, "Unit").x })
    end
  end)

  it("may have metamethods that the host wrote, with the same results and errors as in Lua", function()
    local outcomes = {}
    for _, compile in ipairs { false, true } do
      local Vector, scale = {}, 2
      function Vector.__add(a, b) return setmetatable({ x = a.x + b.x * scale + math.random() }, Vector) end
      function Vector.__index(vector, key) return key == "square" and vector.x ^ 2 or nil end
      function Vector.__call(vector, by) return vector.x * by end
      local wind, world = setmetatable({ x = 3 }, Vector), support.world()
      world:component("Unit", { x = "f64" })
      world:spawn_many(10, { Unit = {} })
      local function body(e) e.Unit.x = (wind + e.Unit).square % 7 + wind(2) end
      world:system { name = "body", compile = compile, write = { "Unit" }, each = body }
      world:step(2)
      scale = 5
      world:step(2)
      assert.equal(compile and "compiled" or "lua", how(world))
      local hash = world:hash()
      scale = nil
      outcomes[compile] = { hash, pcall(world.step, world) }
      outcomes[compile][3] = outcomes[compile][3]:match "[^\n]*"
    end
    assert.same(outcomes[false], outcomes[true])
  end)

  it("that takes longer to check than the body took as Lua sends it back to Lua", function()
    local heights, world = {}, support.world { compile = true }
    for i = 1, 2 ^ 18 do
      heights[i] = i % 7
    end
    world:component("Unit", { x = "f64" })
    world:system { name = "body", write = { "Unit" }, each = function(e) e.Unit.x = heights[e.id] end }
    world:spawn { Unit = {} }
    local deadline, reason = os.time() + 60, nil
    while not reason and os.time() < deadline do
      world:step(50000)
      reason = support.planned(world, "body").not_compiled
    end
    support.contains(reason, "takes longer than its Lua", "neap.constant")
  end)
end)
