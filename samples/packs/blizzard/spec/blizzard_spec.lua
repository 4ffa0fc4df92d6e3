local neap = require "neap"

describe("a blizzard", function()
  local world
  before_each(function()
    world = neap.world()
    world:use(dofile "../../tower_defence.lua")
    world:pack ".."
    world:enable("build", false)
  end)
  after_each(function() world:close() end)

  it("shortens the towers' range", function() assert.equal(8, world:get(world:spawn "Turret", "Tower").range) end)

  it("halves the pace of a creep that nothing has hit, when it gusts", function()
    local brute = world:spawn "Brute"
    world:step(59)
    assert.near(59 * 0.3, world:get(brute, "Position").x, 1e-3)
    world:step(10)
    assert.near(59 * 0.3 + 10 * 0.15, world:get(brute, "Position").x, 1e-3)
  end)
end)
