-- Each kind of state goes through each way of carrying a world. Every port runs this.
local support = require "spec.support"

local GAME, MOD = "spec/fixtures/together/game.lua", "spec/fixtures/together/tithe"
local MIDDLE, LAST = 9, 20

local function open(options)
  local world = support.world(options)
  world:reload(GAME)
  world:pack(MOD)
  return world
end

local function stepped(world, tick)
  world:step(tick - world.tick)
  return world
end

local function outcome(world)
  stepped(world, LAST)
  return { hash = world:hash(), metrics = world:measure() }
end

describe("a game with lists, a grid, timers, links, objects, variables and a sandboxed mod", function()
  local expected

  setup(function()
    expected = outcome(open())
    assert.is_true(expected.metrics.harvests > 10 and expected.metrics.barn > 10 and expected.metrics.crop > 10)
  end)
  after_each(support.cleanup)

  it("is the same on 4 threads", function() assert.same(expected, outcome(open { threads = 4 })) end)

  it("is the same compiled #native", function()
    assert.same(expected, outcome(open { threads = 2, params = { compile = true } }))
  end)

  it("goes on from a save", function()
    local path, world = support.folder() .. "/farm.neap", open()
    assert.same({}, stepped(open(), MIDDLE):save(path))
    assert.same({}, world:load(path))
    assert.same(expected, outcome(world))
  end)

  it("is rolled back over a guess, again and again", function()
    local world = open()
    for tick = 1, LAST do
      local snapshot = stepped(world, tick):snapshot()
      world:emit("Rested", { who = 1 }, { after = 3 * world.dt })
      world:step(2)
      world:restore(snapshot)
    end
    assert.same(expected, outcome(world))
  end)

  it("follows deltas", function()
    local server, client = stepped(open(), 1), open()
    client:restore(server:snapshot():bytes())
    for tick = 2, MIDDLE do
      local before = server:snapshot()
      client:apply(stepped(server, tick):delta(before))
    end
    assert.same(expected, outcome(client))
  end)

  it("is replayed with what the host did to a list, a cell and the timers", function()
    local world, path, again = stepped(open(), 2), support.folder() .. "/farm.rec", open { threads = 2 }
    local record = world:record(path, { hash_every = 1 })
    stepped(world, MIDDLE):set(3, "Farmer", { bag = { { crop = "oats", weight = 50 } } })
    world:cell("Field", 1, 1).kilos = 9
    world:emit("Rested", { who = 2 }, { after = 4 * world.dt })
    local played = outcome(world)
    record:stop()
    again:replay(path)
    assert.are_not.same(expected, played)
    assert.same(played, outcome(again))
  end)

  it("goes on through a reload", function()
    local world = stepped(open(), MIDDLE)
    world:reload(GAME)
    assert.same(expected, outcome(world))
  end)

  it("has its grid migrated, and keeps all the rest", function()
    local path, world = support.folder() .. "/farm.neap", open { params = { later = true } }
    stepped(open(), MIDDLE):save(path)
    world:load(path)
    local metrics = outcome(world).metrics
    assert.same(expected.metrics, support.merge(metrics, { crop = metrics.crop / 1000 }))
  end)
end)
