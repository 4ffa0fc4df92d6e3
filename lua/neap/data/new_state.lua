-- Makes the part of neap.State that both the main Lua state and worker Lua states have.
local bundles = require "neap.data.bundles"
local ffi = require "ffi"

-- LuaJIT crashes if a trace runs out of snapshots just at a call of a C function that returns a bool. With this many,
-- the limit on a trace's length comes first.
require("jit.opt").start "maxsnap=10000"
-- LuaJIT counts each tail call as a turn of a loop, and gives up a trace after 15. A line of arithmetic with a vector
-- class can make that many.
require("jit.opt").start "loopunroll=60"

---@param bridge any
---@return neap.State
return function(bridge)
  ---@type any
  local state = {
    bridge = bridge,
    handle = bridge.world,
    schemas = {},
    schema_count = 0,
    prefabs = {},
    bundles = bundles.root(),
    encoded = false,
    numbers = ffi.new "double[64]",
    capacity = 64,
    systems = {},
    found = {},
    unfinished = false,
    running = false,
    depth = 0,
    serial = 0,
    era = 0,
  }
  return state
end
