-- The class of worlds. The other files of this folder add its methods.
local errors = require "neap.base.errors"

---@class neap.World: neap.Searching, neap.Chance
---@field tick integer ticks completed
---@field time number those ticks times dt
---@field dt number the seconds of a tick
---@field seed integer
---@field res table<string, any> the resources, to read or write between ticks
local World = {}

return setmetatable(World, {
  __index = function(_, key)
    if type(key) ~= "string" then return nil end
    local known = { tick = true, time = true, dt = true, seed = true, res = true }
    for name in pairs(World) do
      known[name] = true
    end
    errors.fail("a world has no %s%s", errors.show(key), errors.suggest(key, known))
  end,
})
