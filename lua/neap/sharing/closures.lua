-- Serializes the closure of an async job (a background step, a task or a tail) and gives it to the core. The code is
-- sent once, and the captured values whenever they change: see capture.lua. parallel/jobs.lua is the receiving side.
local buffer = require "string.buffer"
local capture = require "neap.sharing.capture"
local errors = require "neap.base.errors"
local parallel = require "neap.sharing.parallel"
local C = require("neap.base.native").C

local closures = {}

---Starts the core's async support. Call it before declaring anything async.
---@param state neap.State
function closures.start(state)
  if not C.neap_bridge_start_async(state.bridge, parallel.PATH, parallel.CPATH) then errors.native(state) end
end

---Serializes a body, as `parallel = true` does.
---@param body function
---@param who string
---@return neap.Capture
function closures.capture(body, who) return capture.make(body, who, "run on another thread") end

-- The closure that this makes is serialized too, so its chunk name must not mark it as Neap's own code.
local three = assert(load("local a, b, c = ... return function() return a, b, c end", "=(three)"))

---Serializes three functions or other values, any of which may be nil, as a function that returns them.
---@param first any
---@param second any
---@param third any
---@param who string
---@return neap.Capture
function closures.capture_three(first, second, third, who) return closures.capture(three(first, second, third), who) end

---A thread's `init` with its argument, as they were when it was declared.
---@class neap.Init
---@field name string
---@field number integer sets it apart from others that the thread has had
---@field nodes neap.EncodedNodes

local init_count = 0

---@param spec { init: function?, argument: any }
---@param who string
---@return neap.Init?
function closures.capture_init(spec, who)
  if not spec.init then
    return spec.argument ~= nil and errors.fail("%s has an argument, which only `init` takes; give it one", who) or nil
  end
  init_count = init_count + 1
  local nodes = closures.capture_three(spec.init, spec.argument, nil, who).base
  return { name = "init of " .. who, number = init_count, nodes = nodes }
end

local function send(state, code, nodes, is_overlay)
  local bytes, is_task = buffer.encode(is_overlay and nodes or { code, nodes }), code.form == "task"
  if not C.neap_bridge_set_closure(state.bridge, code.name, is_task, is_overlay, bytes, #bytes) then
    errors.native(state)
  end
end

---Updates the core's copy of the closure. Call it just before jobs start.
---@param state neap.State
---@param packed neap.Capture
---@param code { name: string, form: string } the rest of the job's definition
function closures.refresh(state, packed, code) capture.send(packed, send, state, code) end

return closures
