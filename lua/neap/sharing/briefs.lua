-- The main state's side of a Lua body that runs while the world goes on. Its code goes to the core once,
-- and its overlay whenever that has changed; parallel/errands.lua is the other side.
local buffer = require "string.buffer"
local capture = require "neap.sharing.capture"
local errors = require "neap.base.errors"
local parallel = require "neap.sharing.parallel"
local C = require("neap.base.native").C

local briefs = {}

---Comes before the core is told of anything that runs beside the tick.
---@param state neap.State
function briefs.start(state)
  if not C.neap_bridge_start_async(state.bridge, parallel.PATH, parallel.CPATH) then errors.native(state) end
end

---Packs a body, as `parallel = true` does.
---@param body function
---@param who string
---@return neap.Capture
function briefs.capture(body, who) return capture.make(body, who, "run on another thread") end

-- What it makes is packed with them, so it must not count as Neap's own code.
local both = assert(load("local first, second = ... return function() return first, second end", "=(both)"))

---Packs two functions, either of which may be nil, as one that returns both.
---@param first function?
---@param second function?
---@param who string
---@return neap.Capture
function briefs.capture_both(first, second, who) return briefs.capture(both(first, second), who) end

local function send(state, code, nodes, is_overlay)
  local bytes, is_task = buffer.encode(is_overlay and nodes or { code, nodes }), code.form == "task"
  if not C.neap_bridge_set_closure(state.bridge, code.name, is_task, is_overlay, bytes, #bytes) then
    errors.native(state)
  end
end

---Brings the core up to date, just before errands start.
---@param state neap.State
---@param packed neap.Capture
---@param code { name: string, form: string } all else that the other side needs
function briefs.refresh(state, packed, code) capture.send(packed, send, state, code) end

return briefs
