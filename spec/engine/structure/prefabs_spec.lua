local model = require "spec.support.model"
local support = require "spec.support"

describe("a prefab", function()
  local world
  local function declare(w)
    w:component("Life", { now = "i32", most = { "i32", default = 10 }, scars = { "u8", count = 2 } })
    w:component("Value", { n = "i32" })
    w:component("Team", { id = "i32", name = "string" }, { shared = true })
    w:component "Fierce"
    w:prefab("Animal", { Life = { now = 5, scars = { 1, 2 } }, Team = { name = "wild" } })
    w:prefab("Wolf", { from = "Animal", Life = { most = 20 }, Fierce = true })
  end
  local WOLF = { now = 5, most = 20, scars = { 1, 2 } }
  before_each(function() world = support.world():use(declare) end)
  after_each(support.cleanup)

  it("is no entity, and gives its components, over those of the prefabs it is from", function()
    assert.equal(0, world:count())
    world:prefab("Cub", { from = "Wolf", Life = { now = 1 } })
    local animal, wolf, cub = world:spawn "Animal", world:spawn "Wolf", world:spawn "Cub"
    assert.same({ now = 5, most = 10, scars = { 1, 2 } }, world:get(animal, "Life"))
    assert.same(WOLF, world:get(wolf, "Life"))
    assert.same({ now = 1, most = 20, scars = { 1, 2 } }, world:get(cub, "Life"))
    assert.same({ wolf, cub }, model.ids(world, { with = { "Fierce" } }))
  end)

  it("takes overrides field by field, for that spawn alone", function()
    local id = world:spawn("Wolf", { Life = { now = 0 }, Team = { id = 2 }, Value = { n = 3 } })
    assert.same({ now = 0, most = 20, scars = { 1, 2 } }, world:get(id, "Life"))
    assert.same({ id = 2, name = "wild" }, world:get(id, "Team"))
    assert.same({ n = 3 }, world:get(id, "Value"))
    assert.same(WOLF, world:get(world:spawn "Wolf", "Life"))
  end)

  it("is a copy of its table, and each spawn a copy of it", function()
    local spec = { Value = { n = 1 } }
    world:prefab("One", spec)
    spec.Value.n = 2
    world:set(world:spawn "One", "Value", { n = 3 })
    assert.same({ n = 1 }, world:get(world:spawn "One", "Value"))
  end)

  it("gives the same world by call, in bulk, by command and spelt out", function()
    local function hash(spawn)
      world = support.world():use(declare)
      spawn()
      world:step()
      return world:hash()
    end
    local spelt = hash(
      function() world:spawn { Life = WOLF, Team = { name = "wild" }, Fierce = true, Value = { n = 1 } } end
    )
    assert.equal(spelt, hash(function() world:spawn("Wolf", { Value = { n = 1 } }) end))
    assert.equal(
      spelt,
      hash(function()
        world:spawn_many(1, "Wolf", { Value = {} }, function(e, i) e.Value.n = i end)
      end)
    )
    world = support.world():use(declare)
    world:system { name = "spawn", run = function(ctx) ctx:spawn("Wolf", { Value = { n = 1 } }) end }
    world:step()
    world:remove_system "spawn"
    assert.equal(spelt, world:hash())
  end)

  it("follows a rule that is declared after it was first spawned", function()
    world:spawn "Wolf"
    world:rule { with = { "Fierce" }, derive = "Value" }
    assert.is_true(world:has(world:spawn "Wolf", "Value"))
  end)

  it("is spawned by a kernel, on any number of threads", function()
    local pack = support.library "churn"
    local _, last = model.threaded(function(w)
      w:use(declare):pack(pack)
      w:spawn_many(5000, { Value = {} }, function(e, i) e.Value.n = i end)
      w:system { name = "renew", kernel = "churn.renew_as_wolf", params = { share = 1 } }
    end, 2)
    local wolves = model.ids(last, { with = { "Fierce" } })
    assert.equal(5000, #wolves)
    assert.same({ WOLF, { n = 5000 } }, { last:get(wolves[5000], "Life"), last:get(wolves[5000], "Value") })
  end)

  it("that a kernel names must exist, unless the name ends in a question mark", function()
    world = support.world()
    world:pack(support.library "churn")
    world:component("Value", { n = "i32" })
    support.fails(function() world:system { name = "renew", kernel = "churn.renew_as_wolf" } end, "Wolf")
    world:system { name = "renew", kernel = "churn.renew_as_wolf_if_any", params = { share = 1 } }
    local id = world:spawn { Value = {} }
    world:step()
    assert.same({ false, 1 }, { world:alive(id), world:count() })
  end)

  it("is refused with a wrong name or value, and can then be declared rightly", function()
    support.fails(function() world:spawn "Wlof" end, "Wlof", "Wolf")
    support.fails(function() world:spawn "Fox" end, "Fox")
    support.fails(function() world:spawn("Wolf", { Life = { nwo = 1 } }) end, "nwo", "now")
    support.fails(function() world:prefab("Wolf", {}) end, "Wolf", "already")
    support.fails(function() world:prefab("Fox", { from = "Aniaml" }) end, "Aniaml", "Animal")
    support.fails(function() world:prefab("Fox", { from = "Fox" }) end, "Fox")
    support.fails(function() world:prefab("Fox", { Lfie = {} }) end, "Lfie", "Life")
    support.fails(function() world:prefab("Fox", { Life = { now = "full" } }) end, "Life.now")
    assert.equal(0, world:count())
    world:prefab("Fox", { from = "Animal" })
    assert.is_true(world:has(world:spawn "Fox", "Life"))
  end)
end)
