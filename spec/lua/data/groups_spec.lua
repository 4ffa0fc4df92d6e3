local compiling = require "spec.support.compiling"
local purity = require "neap.sharing.purity"
local states = require "neap.data.state"
local support = require "spec.support"

local POINT = { x = "f32", y = "f32" }

local function declare(world)
  world:component("Position", POINT)
  world:component("Unit", {
    home = POINT,
    work = { x = { "f32", default = 7 }, y = "f32" },
    bag = { count = "u8", default = "bool", of = { "enum", "wood", "bread" }, was = "entity" },
    deep = { er = { still = { slots = { "i16", count = 2, default = -1 }, n = "f64" } } },
  })
  world:resource("Game", { score = { best = "f64", on = { "bool", default = true } } })
  world:event("Moved", { from = POINT, to = POINT })
  world:relation("Sees", { at = POINT })
end

describe("nested fields", function()
  compiling.with_own_cache(before_each, after_each)

  it("are nested tables to spawn, set, get, prefabs and links", function()
    local world = support.world():use(declare)
    world:prefab("scout", { Unit = { home = { x = 1, y = 2 }, bag = { of = "bread" } } })
    local id = world:spawn("scout", { Unit = { home = { y = 3 }, deep = { er = { still = { slots = { 4 } } } } } })
    world:set(id, "Unit", { bag = { count = 300, was = id }, work = {} })
    assert.same({
      home = { x = 1, y = 3 },
      work = { x = 7, y = 0 },
      bag = { count = 255, default = false, of = "bread", was = id },
      deep = { er = { still = { slots = { 4, -1 }, n = 0 } } },
    }, world:get(id, "Unit"))
    world:patch("scout", function(spec) spec.Unit.home.x = 9 end)
    assert.same({ x = 9, y = 2 }, world:get(world:spawn "scout", "Unit").home)
    world:relate(id, "Sees", id, { at = { y = 5 } })
    assert.same({ at = { x = 0, y = 5 } }, world:related(id, "Sees", id))
  end)

  it("are views, which take a table or another view whole or not at all", function()
    local world = support.world():use(declare)
    local id, seen = world:spawn { Unit = {}, Position = { x = 5, y = 6 } }, {}
    world:each({ write = { "Unit" }, read = { "Position" } }, function(e)
      e.Unit.home = e.Position
      e.Unit = { home = e.Unit.work, work = e.Unit.home }
      e.Unit.deep.er.still.slots[2] = 3
      support.fails(function() e.Unit.home = { x = 1, y = "far" } end, "Unit.home.y takes a number")
      support.fails(function() e.Unit.home = { x = 1, yy = 2 } end, 'Unit.home has no field "yy"', '"y"')
      support.fails(function() e.Unit.home = 3 end, "Unit.home takes a table of its fields, not 3")
      support.fails(function() return e.Unit.deep.er.stil end, 'Unit.deep.er has no field "stil"', "still")
      for key, value in pairs(e.Unit.work) do
        seen[#seen + 1] = key .. value
      end
    end)
    assert.same({ "x5", "y6" }, seen)
    local unit = world:get(id, "Unit")
    assert.same({ { x = 7, y = 0 }, { -1, 3 } }, { unit.home, unit.deep.er.still.slots })
  end)

  it("are refused where they are declared wrongly", function()
    local world, loop = support.world(), {}
    loop.again = loop
    for message, fields in pairs {
      ['C.items has no type; write { "list", of'] = { items = {} },
      ["C.hp has the default 1 but no type"] = { hp = { type = "f32", default = 1 } },
      ["C.at has the count 3 but no type"] = { at = { x = "f32", count = 3 } },
      ['C.at.x has the unknown type "f33"'] = { at = { x = "f33" } },
      ["does a table hold itself"] = loop,
    } do
      support.fails(function() world:component("C", fields) end, message)
    end
  end)

  it("go by dotted names in indexes, when, reduce, bind and views", function()
    local world = support.world():use(declare)
    world:component("Body", { at = POINT, speed = POINT })
    world:index("homes", { space = "Unit.home", cell = 2 })
    world:index("by_bag", { key = "Unit.bag.of" })
    support.fails(function() world:index("bad", { key = "Unit.bag" }) end, "such as Unit.bag.count")
    local id = world:spawn { Unit = { home = { x = 3, y = 4 }, bag = { of = "bread" } }, Body = { speed = { x = 60 } } }
    world:pack "motion"
    local bind = { Position = "Body.at", ["Velocity.x"] = "Body.speed.x", ["Velocity.y"] = "Body.speed.y" }
    world:system { name = "move", kernel = "motion.integrate", bind = bind }
    world:system {
      name = "best",
      read = { "Unit" },
      when = "Game.score.on",
      reduce = { ["Game.score.best"] = "max" },
      each = function(e, ctx) ctx:reduce("Game.score.best", e.Unit.home.y) end,
    }
    world:view { x = "Unit.home.x", y = "Unit.home.y", color = "Unit.bag.of" }
    world:step()
    assert.same({ id, id }, { world:first("by_bag", "bread"), (world:near("homes", 3, 5, 1.5)()) })
    assert.equal(4, world.res.Game.score.best)
    assert.near(1, world:get(id, "Body").at.x, 1e-6)
  end)

  it("keep their values through renames, and through a version that lacks them", function()
    local path, id = support.folder() .. "/a.neap", nil
    local function through(fields, act)
      local world = support.world()
      world:component("U", fields)
      if act then world:migrate(1, act) end
      if id then world:load(path) end
      id = id or world:spawn { U = { base = { px = 1, y = 2 }, z = 3, gone = { a = { b = 4 } } } }
      world:save(path)
      return world:get(id, "U")
    end
    through { base = { px = "f32", y = "f32" }, z = "f32", gone = { a = { b = "u8" } } }
    local home = { x = { "f32", was = "px" }, y = "f64", z = { "f32", was = "z" }, was = "base" }
    assert.same({ home = { x = 1, y = 2, z = 3 } }, through { home = home })
    local function migrate(world, old) world:set(id, "U", { b = old:get(id, "U").gone.a.b }) end
    assert.same({ b = 4, y = 2 }, through({ b = "u8", y = { "f64", was = "home.y" } }, migrate))
  end)

  it("go to and from tasks", function()
    local world = support.world():use(declare)
    world:task("plan", {
      input = { from = POINT },
      result = "Unit",
      run = function(input) return { work = { x = input.from.x + 1, y = input.from.y } } end,
    })
    local id = world:spawn { Unit = { home = { x = 4 } } }
    world:system {
      name = "ask",
      read = { "Unit" },
      each = function(e, ctx) ctx:submit("plan", { from = e.Unit.home }, { entity = e.id, ticks = 1 }) end,
    }
    world:step(2)
    assert.same({ x = 5, y = 0 }, world:get(id, "Unit").work)
  end)

  it("give one hash and the same errors in Lua, parallel and compiled bodies", function()
    local ORIGIN, pairs = { x = -1, y = -2 }, pairs
    local function body(e, ctx)
      local unit, fault = e.Unit, ctx.res.Game.score.best
      local home, other = unit.home, ctx:get(unit.bag.was, "Beacon")
      if fault == 1 then unit.home = { x = 1, y = "far" } end
      if fault == 2 then unit.deep = { er = 5 } end
      if fault == 3 then ctx:emit("Moved", { to = true }) end
      if fault == 4 then unit.home = nil end
      for moved in ctx:events "Moved" do
        home.y = home.y + moved.to.x / 64 + moved.from[fault == 5 and "z" or "x"] / 64
      end
      home.x = home.x + (other and other.at.y or 1)
      unit.work = ctx:random() < 0.5 and e.Position or ctx:random() < 0.5 and ORIGIN or { y = home.x }
      e.Unit =
        { home = unit.work, work = home, deep = home.x > 3 and { er = { still = { slots = { home.x } } } } or nil }
      for _, value in pairs(home) do
        unit.deep.er.still.n = unit.deep.er.still.n + value
      end
      if ctx:random() < 0.3 then ctx:emit("Moved", { from = home, to = { x = home.y > 0 and 2 or nil } }) end
      if ctx:random() < 0.1 then ctx:spawn { Beacon = { at = ctx:random() < 0.5 and home or ORIGIN } } end
    end
    local function script(how)
      return function(world)
        declare(world)
        world:component("Beacon", { at = POINT })
        world:setup(function()
          local beacon = world:spawn { Beacon = { at = { y = 0.5 } } }
          world:spawn_many(40, { Unit = { bag = { was = beacon } }, Position = { x = 2, y = 3 } })
        end)
        local spec = { name = "work", write = { "Unit" }, read = { "Position", "Game" }, lookup = { "Beacon" } }
        world:system(
          support.merge(support.merge(spec, how), { emit = { "Moved" }, consume = { "Moved" }, each = body })
        )
      end
    end
    local function outcome(how)
      local results = { (support.deterministic(script(how), 6)) }
      for fault = 1, 5 do
        local world = support.world():use(script(how))
        world:step(3)
        world.res.Game.score.best = fault
        results[fault + 1] = support.fails(function() world:step() end):match "groups_spec.lua:%d+: [^\n]*"
      end
      return results
    end
    local expected = outcome { compile = false }
    assert.equal(6, #expected)
    assert.same(expected, outcome { parallel = true })
    assert.same(expected, outcome { compile = true })
    assert(purity.prove(states.of(support.world():use(script { compile = false })).named.work))
  end)

  it("are shown and set at the prompt", function()
    local path = support.folder() .. "/game.lua"
    support.write(
      path,
      [[return function(world)
        world:component("Unit", { home = { x = "f32", y = "f32" }, hp = "u8" })
        world:resource("Game", { score = { best = "f64" } })
        world:setup(function() world:spawn { Unit = {} } end)
      end]]
    )
    local lines =
      "set 1 Unit.home.x 3\nset 1 Unit.home { y = 4 }\nset Game.score.best 5\nworld.res.Game\nlist Unit.home\n"
    support.write(path .. ".in", lines)
    local _, output = support.execute { "sh", "-c", ("%s repl %s < %s.in"):format(support.program, path, path) }
    support.contains(
      output,
      "Unit.home.x  3\nUnit.home.y  4",
      "{ score = { best = 5 } }",
      "id  Unit.home.x  Unit.home.y"
    )
  end)
end)
