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
---@return neap.Parallel
function briefs.capture(body, who)
  local captured = capture.make(body, who, "run on another thread")
  return { capture = captured, posted = false }
end

-- What it makes is packed with them, so it must not count as Neap's own code.
local both = assert(load("local first, second = ... return function() return first, second end", "=(both)"))

---Packs two functions, either of which may be nil, as one that returns both.
---@param first function?
---@param second function?
---@param who string
---@return neap.Parallel
function briefs.capture_both(first, second, who) return briefs.capture(both(first, second), who) end

local function send(state, name, is_task, is_cells, value)
  local bytes = buffer.encode(value)
  if not C.neap_bridge_set_closure(state.bridge, name, is_task, is_cells, bytes, #bytes) then errors.native(state) end
end

---Brings the core up to date, just before errands start.
---@param state neap.State
---@param packed neap.Parallel
---@param code { name: string, form: string } all else that the other side needs
function briefs.refresh(state, packed, code)
  local is_task = code.form == "task"
  if packed.capture.base then
    send(state, code.name, is_task, false, { code, packed.capture.base })
    packed.capture.base = nil
  end
  if not capture.refresh(packed.capture) and packed.posted then return end
  packed.posted = false
  send(state, code.name, is_task, true, packed.capture.overlay)
  packed.posted = true
end

return briefs
