local neap = require "neap"

it("slows a creep that is hit, until it thaws", function()
  local world = neap.world { dt = 0.25 }
  world:use(dofile "../../tower_defence.lua")
  world:pack ".."
  world:enable("build", false)
  local hit, missed = world:spawn "Brute", world:spawn "Brute"
  world:emit("Hit", { creep = hit, damage = 1 })

  world:step(2)
  assert.equal(9, world:get(missed, "Position").x)
  assert.near(9 * 0.6, world:get(hit, "Position").x, 1e-4)
  world:step(2)
  assert.near(9 * 0.6 + 9, world:get(hit, "Position").x, 1e-4)
  world:close()
end)
