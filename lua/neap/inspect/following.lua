-- Follows a tick from inside, a system at a time. The tick computes what any other would.
local debug_hooks = require "neap_core.debug_hooks"
local states = require "neap.data.state"

local following = {}

local function culprit_of(state, what, name)
  if what == "settled" then return "a rule" end
  if what == "task" then return "a task's result" end
  local declared = state.declared[name]
  local who = declared and declared.who or ('system "%s"'):format(name)
  return what == "commands" and "a command of " .. who or who
end

---Has `listener` called whenever a tick may have changed something, with who did. A stop is the end of a system or of a
---sync point, where the tick may be paused.
---@param state neap.State
---@param listener fun(culprit: string, is_stop: boolean, system: string?, rows: integer?)
function following.start(state, listener)
  debug_hooks.follow(state.vm, function(what, name, rows)
    states.show_time(state)
    listener(culprit_of(state, what, name), what == "ran" or what == "settled", name, rows)
  end)
end

---@param state neap.State
function following.stop(state) debug_hooks.follow(state.vm, nil) end

---For a listener: calls `body` with the world open to what a paused tick allows.
---@param state neap.State
---@param body function
---@param argument any
function following.pause(state, body, argument)
  state.paused = true
  -- What is done in the middle of a tick has no place among the changes between ticks.
  if state.recorder then state.recorder.is_stale = true end
  local ok, problem = pcall(body, argument)
  state.paused = false
  if not ok then error(problem, 0) end
end

return following
