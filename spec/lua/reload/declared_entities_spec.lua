-- Entities that a script spawns while it declares, outside a setup, under reloads and loads.
local support = require "spec.support"
local contains, fails, write = support.contains, support.fails, support.write

local SCRIPT = [[
return function(world)
  world:component("Person", { name = "string", coins = "u32", notes = "object" })
  world:relation "Knows"
  local ids = world:spawn_csv("people.csv", { key = "id", Person = { "name", "coins" } })
  world:relate_csv("edges.csv", "Knows", ids)
  world:set(ids.b, "Person", { notes = { seen = world:random(1000) } })
  world:setup(function() world:spawn { Person = { name = "late" } } end)
  world:system { name = "earn", write = { "Person" }, each = function(e)
    if e.id == ids.b then e.Person.coins = e.Person.coins + 1 end
  end }
  world:metric("people", { count = "Person" })
  world:metric("coins", { sum = "Person.coins" })
end
]]

local function spawning(count)
  return function(world)
    world:component("Tree", { height = "f32" })
    world:spawn_many(count, { Tree = {} })
  end
end

describe("entities spawned while declaring", function()
  local folder, path
  before_each(function()
    folder = support.folder()
    write(folder .. "/people.csv", "id,name,coins\na,Ana,1\nb,Ben,10\n")
    write(folder .. "/edges.csv", "from,to\na,b\n")
    path = write(folder .. "/town.lua", SCRIPT)
  end)
  after_each(support.cleanup)

  local function run(...) return (support.exits(0, "run", path, "--quiet", "--hash", ...)) end

  it("are there under --watch, and once after --load", function()
    local whole, save = run("--ticks", "4"), folder .. "/2.neap"
    assert.equal(whole, run("--ticks", "4", "--watch"))
    run("--ticks", "2", "--save", save)
    assert.equal(whole, run("--ticks", "2", "--load", save))
    assert.equal(whole, run("--ticks", "2", "--load", save, "--watch"))
  end)

  it("come with a first reload, and later ones don't repeat them", function()
    local world = support.world()
    assert.same({}, world:reload(path))
    world:step(2)
    assert.same({}, world:reload(path))
    world:step(2)
    assert.same({ people = 3, coins = 15 }, world:measure())
    contains(run("--ticks", "4", "--seed", ("%.0f"):format(world.seed)), world:hash())
  end)

  it("join the entities that the host has", function()
    local world = support.world()
    world:component("Rock", { mass = "f32" })
    local rock = world:spawn { Rock = { mass = 3 } }
    world:step()
    world:reload(path)
    world:step()
    assert.same({ people = 3, coins = 12 }, world:measure())
    assert.equal(3, world:get(rock, "Rock").mass)
  end)

  it("are taken back if a first script fails", function()
    local world = support.world()
    world:component("Rock", { mass = "f32" })
    world:spawn { Rock = {} }
    local before = world:hash()
    fails(function()
      world:reload(function()
        spawning(2)(world)
        world:system { name = "grow", after = { "rain" }, run = function() end }
      end)
    end, "rain")
    assert.equal(before, world:hash())
    world:reload(spawning(2))
    assert.equal(3, world:count())
  end)

  it("are not added to a save that was loaded before the script", function()
    local save = folder .. "/trees.neap"
    support.world():use(spawning(2)):save(save)
    local world = support.world()
    world:load(save)
    contains(world:reload(spawning(2))[1], "the save's are in their place")
    assert.equal(2, world:count { with = { "Tree" } })
  end)

  it("are reported when new code would spawn more", function()
    local world = support.world():use(spawning(2))
    world:step()
    contains(world:reload(spawning(5))[1], "spawned while declaring are now 5, and were 2")
    assert.equal(2, world:count { with = { "Tree" } })
  end)

  it("are reported for a pack that is new to a save", function()
    local save, pack = folder .. "/0.neap", folder .. "/rocks"
    run("--ticks", "0", "--save", save)
    require("lfs").mkdir(pack)
    local manifest = [[return { name = "rocks", version = "1.0.0", declare = function(world)
      world:component "Rock"
      world:spawn { Rock = {} }
    end }]]
    write(pack .. "/pack.lua", manifest)
    local _, said = support.exits(0, "run", path, "--ticks", "0", "--load", save, "--pack", pack)
    contains(said, 'not spawned: what the new pack "rocks" spawns')
  end)
end)
