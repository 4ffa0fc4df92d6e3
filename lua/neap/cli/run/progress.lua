-- The line that shows on a terminal how far a run has come.
local library = require "neap.code.library"
local status = require "neap.cli.status"
local text = require "neap.base.text"

local progress = {}

local REDRAW_SECONDS = 0.2

local wanted, drawn_at = false, 0

---A compiled body takes the line away too, so the result goes by the name of the function that it wraps.
local function clearing(write)
  local function wrapper(...)
    status.clear()
    return write(...)
  end
  library.names[wrapper] = library.names[write]
  return wrapper
end

---Turns the line on if stderr is a terminal. Call it before the script loads, which may keep `print`.
function progress.enable()
  wanted = status.is_possible()
  if not wanted then return end
  _G.print = clearing(print)
  rawset(io, "write", clearing(io.write))
end

---@param world neap.World
---@param ran integer
---@param total number
---@param seconds number since the first tick began
function progress.update(world, ran, total, seconds)
  if not wanted or ran == 0 or seconds - drawn_at < REDRAW_SECONDS then return end
  local entities, rate = text.counted(world:stats().entities, "entity", "entities"), text.rate(ran, seconds)
  local line = total == math.huge and ("tick %s, %s, %s"):format(text.grouped(ran), entities, rate)
    or ("tick %s of %s, %s, %s, %.0f s left"):format(
      text.grouped(ran),
      text.grouped(total),
      entities,
      rate,
      (total - ran) * seconds / ran
    )
  status.show(line)
  drawn_at = seconds
end

return progress
