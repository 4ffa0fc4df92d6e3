-- A command's table constructor is flattened only where the variable is named `ctx`, so another name is the reference.
local support = require "spec.support"

local function declare(world)
  world:component("At", { x = "f32", y = { "f32", default = 7 } })
  world:component("Unit", {
    mood = { "enum", "calm", "cross" },
    name = "string",
    awake = "bool",
    friend = "entity",
    trail = { "i32", count = 2 },
    home = { x = "i8", y = "i8" },
  })
  world:component "Frozen"
  world:event("Noise", { loud = "f32" })
  world:prefab("guard", { At = { x = 3 }, Unit = { name = "guard" } })
  world:spawn_many(300, { At = {} }, function(e, i) e.At.x = i end)
end

local function outcome(statement, name, keys)
  local world = support.world { compile = false, threads = 2 }
  declare(world)
  local source = "return function(e, ctx) local x = e.At.x " .. statement .. " end"
  local each = assert(load((source:gsub("ctx", name)), "@body.lua"))()
  local system = { name = "act", read = { "At" }, without = { "Unit" }, emit = { "Noise" }, each = each }
  world:system(support.merge(system, keys))
  local ok, problem = pcall(world.step, world, 2)
  return ok and world:hash() or problem, ok
end

describe("a command whose values are written in the call", function()
  after_each(support.cleanup)

  for _, statement in ipairs {
    "ctx:spawn { At = { x = x, y = 2 }, Frozen = true, Unit = {} }",
    "ctx:spawn {}",
    "ctx:spawn { At = e.At, Frozen = x > 9, Unit = x > 20 and { name = 'late' } }",
    "ctx:spawn { At = { x = x % 2 == 0 and x or nil, y = nil }, Frozen = false }",
    "ctx:spawn(x > 5 and { At = { x = x } } or { Frozen = true })",
    "ctx:spawn('guard', { At = { y = x }, Unit = { home = { y = x, x = 1 }, awake = x > 3 } })",
    "ctx:spawn { Unit = { mood = x > 7 and 'cross' or 'calm', name = 'u' .. x, friend = e.id } }",
    "ctx:spawn { Unit = { trail = { x, 2 }, friend = ctx:spawn { Unit = { friend = false } } } }",
    "return ctx:spawn { Unit = { home = { x = math.max(x, 3) } } }",
    "local function f(n) ctx:spawn { Unit = { home = { x = n, y = n > 0 and f(n - 1) or 0 } } } return n end f(2)",
    "ctx:set(e.id, 'At', { x = x + 1, x = x + 2 })",
    "ctx:set(e.id, x > 4 and 'At' or 'Frozen', {})",
    "ctx:set(e.id, 'At', { [x > 4 and 'x' or 'y'] = x * 2 })",
    "ctx:add(e.id, 'Unit', { home = { x = x }, mood = 'cross' })",
    "ctx:emit('Noise', { loud = x }) ctx:emit('Noise', { loud = 1 }, { after = x })",
  } do
    it("does what any table would: " .. statement, function()
      local expected, ok = outcome(statement, "other")
      assert.is_true(ok, expected)
      assert.equal(expected, (outcome(statement, "ctx")))
      assert.equal(expected, (outcome(statement, "ctx", { parallel = true })))
    end)
  end

  for _, statement in ipairs {
    "ctx:spawn { At = { x = x < 200 and x or 'far' } }",
    "ctx:spawn { At = { z = x } }",
    "ctx:spawn { Noise = { loud = x } }",
    "ctx:spawn { Unit = { mood = x < 200 and 'calm' or 'glad' } }",
    "ctx:spawn { Unit = { friend = 200 - x } }",
    "ctx:spawn { Unit = { home = 1 } }",
    "ctx:spawn('guard', { At = false })",
    "ctx:spawn(nil, { At = { x = x } })",
    "ctx:set(x < 200 and e.id, 'At', { x = x })",
    "ctx:emit('Noise', { loud = x }) ctx:add(e.id, 'Noise', { loud = x })",
  } do
    it("fails as any table would: " .. statement, function()
      local expected, ok = outcome(statement, "other")
      assert.is_false(ok)
      assert.equal(expected, (outcome(statement, "ctx")))
    end)
  end

  it("gives a fresh table to a method that is not the engine's", function()
    local world, given = support.world { compile = false }, {}
    local function run(_)
      local ctx = { spawn = function(_, values) given[#given + 1] = values end }
      for i = 1, 2 do
        ctx:spawn { ['a"\n%s'] = { n = i, on = false, inner = {} }, size = 1 / 0 }
      end
    end
    world:system { name = "run", run = run }
    world:step()
    assert.same({ ['a"\n%s'] = { n = 2, on = false, inner = {} }, size = math.huge }, given[2])
    assert.equal(1, given[1]['a"\n%s'].n)
    assert.are_not.equal(given[1]['a"\n%s'].inner, given[2]['a"\n%s'].inner)
  end)

  it("is refused for a ctx that was kept, also once its world is closed", function()
    local world, later = support.world { compile = false }, {}
    declare(world)
    local function run(ctx)
      later[1] = function() ctx:spawn { Unit = { name = "late" } } end
      later[2] = function() ctx:add(1, "Unit", { name = "late" }) end
      later[1]()
      later[2]()
    end
    world:system { name = "keep", run = run }
    world:step()
    world:close()
    for _, command in ipairs(later) do
      support.fails(command, "this ctx was kept past the run")
    end
  end)

  it("makes no garbage once it is traced", function()
    local world = support.world { compile = false, threads = 1 }
    declare(world)
    world:spawn_many(20000, { At = {} })
    world:system {
      name = "renew",
      read = { "At" },
      each = function(e, ctx)
        ctx:spawn { At = { x = e.At.y, y = e.At.x } }
        ctx:despawn(e.id)
      end,
    }
    world:step(5)
    collectgarbage "stop"
    local before = collectgarbage "count"
    world:step()
    local kilobytes = collectgarbage "count" - before
    collectgarbage "restart"
    assert.is_true(kilobytes < 200, kilobytes)
  end)

  it("follows a component that is extended", function()
    local world = support.world { compile = false }
    declare(world)
    world:system { name = "make", run = function(ctx) ctx:spawn { Unit = { name = "made" } } end }
    world:step(2)
    world:extend("Unit", { age = { "i32", default = 4 } })
    world:step(2)
    local seen = {}
    world:each({ read = { "Unit" } }, function(e) seen[#seen + 1] = e.Unit.name .. e.Unit.age end)
    assert.same({ "made4", "made4", "made4", "made4" }, seen)
  end)
end)
