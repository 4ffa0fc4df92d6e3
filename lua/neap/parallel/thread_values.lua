-- Runs a thread's `init` in its worker Lua state, and keeps what that returns for the bodies there, as `ctx.thread`.
local restore = require "neap.sharing.restore"
local C = require("neap.base.native").C

---@class neap.State
---@field thread_value { number: integer, seed: number, value: any }? of the `init` that last ran in this Lua state

local thread_values = {}

---Call it inside a run, which fails if `init` does.
---@param state neap.State
---@param init neap.Init
---@return any
function thread_values.of(state, init)
  local kept, seed = state.thread_value, C.neap_bridge_seed(state.bridge)
  if kept and kept.number == init.number and kept.seed == seed then return kept.value end
  local give, _, is_sandboxed = restore.body(init.nodes)
  local body, argument = give()
  if is_sandboxed then state.bridge.is_sandboxed = true end
  -- With a stream of its own it gives the same whenever it runs, and takes no numbers from the run that it is in.
  state.thread_value, state.stream = nil, { name = init.name, draws = 0, run = state.running }
  local value = body(argument)
  state.thread_value, state.stream = { number = init.number, seed = seed, value = value }, nil
  return value
end

return thread_values
