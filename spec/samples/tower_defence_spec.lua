local support = require "spec.support"

local GAME = "samples/tower_defence.lua"
local RESULT = "^(%a+) on tick %d+: (%d+) of 30 creeps killed, (%-?%d+) lives left, (%d) towers\n"

local function neap(...) return (support.exits(0, ...)) end

-- Returns what the game prints, which ends with its hash.
local function play(...)
  local output = neap("run", "--hash", "--threads", 1, ...)
  assert.equal(output, neap("run", "--hash", "--threads", 2, ...))
  assert.equal(output, neap("run", "--hash", "--threads", 8, ...))
  local outcome, kills, lives = output:match(RESULT)
  assert.equal("won", outcome)
  assert.equal(30, kills + (10 - lives), "each creep is killed or takes a life")
  return output
end

-- The game with one armed tower at x = 10, and no creeps or builders.
local function range()
  local world = support.world()
  world:use(dofile(GAME))
  world:enable("send", false)
  world:enable("build", false)
  local tower = world:spawn("Turret", { Position = { x = 10 } })
  world:step(2)
  return world, tower
end

local function stand(world, kind, x, health)
  return world:spawn(kind, { Position = { x = x }, Velocity = { x = 0 }, Creep = { health = health } })
end

describe("the tower defence sample", function()
  after_each(support.cleanup)

  it("is won with towers bought from bounties, alike on 1, 2 and 8 threads", function()
    local output = play(GAME)
    assert.matches("4 towers", output)
    assert.not_equal(output, neap("run", GAME, "--hash", "--seed", 2))
  end)

  it("is lost when the lives run out", function()
    local outcome, _, lives = neap("run", GAME, "--set", "lives=1"):match(RESULT)
    assert.same({ "lost", "0" }, { outcome, lives })
  end)

  it("arms a new tower with guns, which go when it does", function()
    local world, tower = range()
    assert.equal(2, world:count { with = { "Gun", "Ready" } })
    world:despawn(tower)
    assert.equal(0, world:count { with = { "Gun" } })
  end)

  it("shoots the leading creep in range of the tower, and then reloads", function()
    local world = range()
    local last, leader, beyond = stand(world, "Brute", 5), stand(world, "Brute", 15), stand(world, "Brute", 20)
    local function health(id) return world:get(id, "Creep").health end
    world:step(10)
    assert.same({ 30, 24, 30 }, { health(last), health(leader), health(beyond) })
    assert.equal(0, world:count { with = { "Ready" } })
    world:step(10)
    assert.equal(18, health(leader))
  end)

  it("pays one bounty when two hits would each kill a creep", function()
    local world = range()
    local gold, creep = world.res.Game.gold, stand(world, "Runner", 10, 1)
    world:step()
    assert.is_false(world:alive(creep))
    assert.same({ gold + 3, 1 }, { world.res.Game.gold, world.res.Game.kills })
  end)

  it("takes two mods that pass their own tests, and each changes the game", function()
    local folder = support.folder()
    assert.equal(0, (support.execute { "cp", "-r", GAME, "samples/packs", folder }))
    local game = folder .. "/tower_defence.lua"
    neap("pack", "build", folder .. "/packs/frost")
    assert.matches("1 success.*ok   frost.march", neap("pack", "test", folder .. "/packs/frost"))
    assert.matches("2 successes", neap("pack", "test", folder .. "/packs/blizzard"))

    local plain, frost, blizzard = neap("run", game), play(game, "--pack", "frost"), play(game, "--pack", "blizzard")
    assert.not_equal(plain, frost:match ".-\n")
    assert.not_equal(frost:match ".-\n", blizzard:match ".-\n")
    assert.equal(blizzard, neap("run", game, "--hash", "--pack", "blizzard", "--pack", "frost"))
  end)
end)
