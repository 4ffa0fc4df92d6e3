-- Spreads long work on a body over the gaps between ticks, so that no tick waits for all of it.
--
-- The work runs in a coroutine, and calls `pause` in each of its long loops. Outside `resume` that does nothing. Ticks
-- run during a pause, so never pause in a `next` over a script's table, nor under a C function such as table.sort.
local now = require("neap.base.native").C.neap_bridge_now

local slices = {}

-- The clock is read once in so many calls of `pause`.
local CALLS = 16

---@type number? when the present slice ends
local until_time
local calls_left, has_stopped_jit = 0, false

local function stop_jit()
  has_stopped_jit = jit.status()
  if has_stopped_jit then jit.off() end
end

local function restore_jit()
  if has_stopped_jit then jit.on() end
  has_stopped_jit = false
end

---As pcall, for one result, and LuaJIT makes no new traces meanwhile, but in a pause. Tracing the translator's branches
---takes longer than running them.
---@param body function
---@param ... any
---@return boolean ok
---@return any result
function slices.interpret(body, ...)
  stop_jit()
  local ok, result = pcall(body, ...)
  restore_jit()
  return ok, result
end

---Runs a coroutine until it ends, yields, or pauses after that time.
---@param work thread
---@param time number
---@return any ... what it returns
function slices.resume(work, time)
  local function finish(ok, ...)
    until_time = nil
    if not ok then error(..., 0) end
    return ...
  end
  until_time = time
  return finish(coroutine.resume(work))
end

---Waits for the next slice if this one is over. It is for after a step that may have been long.
---@return boolean paused
function slices.pause_now()
  if not until_time or now() < until_time then return false end
  local had_stopped_jit = has_stopped_jit
  restore_jit()
  coroutine.yield()
  if had_stopped_jit then stop_jit() end
  return true
end

---As `pause_now`, for a short step of a loop.
---@return boolean paused
function slices.pause()
  if not until_time then return false end
  calls_left = calls_left - 1
  if calls_left > 0 then return false end
  calls_left = CALLS
  return slices.pause_now()
end

return slices
