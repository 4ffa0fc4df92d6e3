local kit = require "spec.fixtures.packs.kit"
local neap = require "neap"
local support = require "spec.support"

describe("looking round", function()
  local world

  before_each(function()
    world = support.world()
    world:component("Unit", {
      hp = { "f32", default = 5 },
      kind = { "enum", "elf", "orc" },
      home = { x = "f32", y = "f32" },
      slots = { "u8", count = 2, default = { 1, 2 } },
      path = { "list", of = "i32" },
      mind = { "object", default = { mood = 1 } },
    })
    world:prefab("Orc", { Unit = { kind = "orc", home = { x = 1 }, mind = { think = print, plans = {} } } })
    world:index("ByKind", { key = { "Unit.kind" }, sorted = true })
    world:system { name = "walk", write = { "Unit" }, after = neap.writers_of "Unit", every = 2, each = print }
    world:pack(kit.mod(
      support.folder(),
      "mod",
      [[world:component("Angry", nil, { sparse = true })
      world:event("Roar", { loud = "f32" })
      world:prefab("Boss", { from = "Orc", Angry = true, Unit = { hp = 9, home = { y = 2 } } })
      world:index("Near", { space = "Unit.home", cell = 4, with = { "Angry" } })
      world:observe { name = "see", with = { "Angry" }, enter = function() end }
      world:schedule("turn", { "later" })]]
    ))
  end)
  after_each(support.cleanup)

  it("lists components by name, with their fields and owners", function()
    local fields = {
      { name = "home.x", type = "f32" },
      { name = "home.y", type = "f32" },
      { name = "hp", type = "f32", default = 5 },
      { name = "kind", type = "enum", values = { "elf", "orc" } },
      { name = "mind", type = "object" },
      { name = "path", type = "list", of = "i32" },
      { name = "slots", type = "u8", count = 2, default = { 1, 2 } },
    }
    assert.same({
      { name = "Angry", pack = "mod", fields = {}, shared = false, sparse = true, transient = false },
      { name = "Unit", fields = fields, shared = false, sparse = false, transient = false },
    }, world:components())
    assert.equal("Roar", world:components("event")[1].name)
    support.fails(function() world:components "events" end, 'did you mean "event"')
  end)

  it("shows what a pack has added to a component", function()
    local declare = [[world:extend("Unit", { armour = "f32", kind = { "enum", "imp" } })
      world:extend("Angry", { n = "u8" })]]
    world:pack(kit.mod(support.folder(), "more", declare))
    local angry, unit = unpack(world:components())
    assert.same({ name = "armour", type = "f32", pack = "more" }, unit.fields[1])
    assert.same({ name = "kind", type = "enum", values = { "elf", "orc", "imp" } }, unit.fields[5])
    assert.same({ "mod", "more" }, { angry.pack, angry.fields[1].pack })
  end)

  it("lists every kind of data", function()
    world:grid("Map", { wall = "bool" }, { size = { 2, 2 } })
    world:relation("Likes", { much = "f32" })
    assert.same({ { name = "wall", type = "bool" } }, world:components("grid")[1].fields)
    assert.same({ { name = "much", type = "f32" } }, world:components("relation")[2].fields)
  end)

  it("lists prefabs with the values that they inherit", function()
    local unit = { hp = 9, kind = "orc", home = { x = 1, y = 2 }, mind = { plans = {} } }
    local boss = { name = "Boss", pack = "mod", from = "Orc", components = { Angry = {}, Unit = unit } }
    assert.same({ boss, "Orc" }, { world:prefabs()[1], world:prefabs()[2].name })
  end)

  it("lists systems with no bodies, also while they can't be planned", function()
    world:enable("see", false)
    local list = world:systems()
    for _, entry in ipairs(list) do
      assert.matches("%.lua:%d+$", entry.source)
      entry.source = nil
    end
    local walk = { name = "walk", bare = "walk", kind = "system", phase = "update", enabled = true, every = 2 }
    local turn = { name = "mod/turn", bare = "turn", pack = "mod", kind = "schedule", phase = "manual", enabled = true }
    assert.same({
      { name = "mod/see", bare = "see", pack = "mod", kind = "observer", enabled = false, with = { "Angry" } },
      support.merge(turn, { members = { "later" } }),
      support.merge(walk, { write = { "Unit" }, after = { { writers_of = "Unit" } } }),
    }, list)
  end)

  it("lists indexes as they were declared", function()
    assert.same({
      { name = "ByKind", key = { "Unit.kind" }, sorted = true },
      { name = "Near", pack = "mod", space = "Unit.home", cell = 4, with = { "Angry" } },
    }, world:indexes())
  end)

  it("gives plain tables that nothing else holds", function()
    world:patch("walk", function(spec) spec.every = 3 end)
    local function all() return { world:components(), world:prefabs(), world:systems(), world:indexes() } end
    local met = {}
    local function visit(value)
      assert.is_true(type(value) ~= "function" and type(value) ~= "cdata" and type(value) ~= "userdata")
      if type(value) ~= "table" then return end
      assert.same({}, { met[value], getmetatable(value) })
      met[value] = true
      for _, item in pairs(value) do
        visit(item)
      end
    end
    visit(all())
    visit(all())
  end)

  it("lets a mod patch every prefab that has a component", function()
    local declare = [[for _, prefab in ipairs(world:prefabs()) do
      if prefab.components.Unit then
        world:patch(prefab.name, function(spec) spec.Unit.hp = 2 * (prefab.components.Unit.hp or 5) end)
      end
    end]]
    world:pack(kit.mod(support.folder(), "tough", declare))
    assert.same({ 18, 10 }, { world:get(world:spawn "Boss", "Unit").hp, world:get(world:spawn "Orc", "Unit").hp })
    assert.same({ "Unit.hp" }, world:prefabs()[1].patches[1].keys)
  end)
end)
