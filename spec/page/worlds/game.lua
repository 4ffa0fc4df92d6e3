-- A game that serves its world, for `neap lua`.
local neap = require "neap"
local socket = require "socket"

local world = neap.world()
world:component("Position", { x = "f32", y = "f32" })
world:spawn { Position = {} }
world:system { name = "drift", write = { "Position" }, each = function(e) e.Position.x = e.Position.x + 1 end }
print(world:serve { quiet = true })
io.stdout:flush()
while true do
  world:step()
  socket.sleep(0.01)
end
