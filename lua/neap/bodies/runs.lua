-- Runs a Lua system's body, in the main Lua state or a worker Lua state, and reports its errors to the core.
local context = require "neap.bodies.context"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local loops = require "neap.access.loops"
local native = require "neap.base.native"
local order = require "neap.code.order"
local sandbox = require "neap.code.sandbox"
local states = require "neap.data.state"
local views = require "neap.access.views"
local C, guard = native.C, native.core.guard

local runs = {}

---The error handler, which adds a file and line to a message that has none. It runs before the stack unwinds.
local function locate(problem)
  local ok, message = pcall(tostring, problem)
  if not ok or type(message) ~= "string" then message = "an error that is " .. errors.show(problem) end
  if errors.has_place(message) then return sandbox.explain(message) end
  local where = errors.where()
  return where and where .. ": " .. message or message
end

---Many a body has no use for its event, and is then spared the copy.
local function takes_event(body)
  local info = debug.getinfo(body, "u")
  return info.nparams > 1 or info.isvararg
end

local function run(system)
  local state, bridge = system.state, system.state.bridge
  local ctx = system.ctx or context.make(system)
  system.ctx, ctx.dt, ctx.tick, ctx.time, ctx.input = ctx, bridge.dt, bridge.tick, bridge.time, system.input
  if system.on then
    if system.takes_event == nil then system.takes_event = takes_event(system.body) end
    if system.takes_event then C.neap_bridge_handled_event(bridge, state.numbers) end
    system.body(ctx, system.takes_event and views.event(state, state.schemas[system.on]) or nil)
    return
  end
  if not system.style then
    system.result = system.body(ctx)
    return
  end
  local loop = system.loop or loops.make(state, system.terms, system.style, system.who, system.up, system.picks)
  system.loop = loop
  if not C.neap_bridge_loop_own(bridge, loop.cursor) then errors.native(state) end
  loop.run(system.body, ctx, system.exit, system.change)
  if not C.neap_bridge_end_loop(bridge) then errors.native(state) end
end

runs.body = run

---Lifts the limit on the heap of a worker Lua state, and explains the error that it may have caused.
local function leave_sandbox(state, problem)
  state.bridge.is_sandboxed = false
  if problem ~= "not enough memory" then return problem end
  collectgarbage()
  return "a sandboxed pack has taken a thread's Lua heap past a quarter of sandbox_memory; have it keep less, or "
    .. "raise that"
end

---Runs a system once. After an error the loop is left for the core to close, so that the core can still name the row.
---@param system neap.System
---@param body fun(system: any)? in place of the system's own
function runs.run(system, body)
  local state, outer = system.state, current.state
  state.running, state.serial, current.state = system, states.next_serial(), state
  state.era = state.era + 1
  order.forget()
  if system.is_sandboxed then state.bridge.is_sandboxed = true end
  local ok, problem = guard(locate, body or run, system)
  state.running, state.serial, state.depth, state.unfinished, current.state = false, 0, 0, false, outer
  if state.bridge.is_sandboxed then problem = leave_sandbox(state, problem) end
  if ok then return end
  local placed = not system.source or errors.has_place(problem)
  C.neap_bridge_fail(state.bridge, placed and problem or system.source .. ": " .. problem)
end

return runs
