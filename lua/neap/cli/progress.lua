-- The line that shows on a terminal how far a run has come.
local C = require("neap.base.native").C
local text = require "neap.cli.text"

local progress = {}

local REDRAW_SECONDS = 0.2

local wanted, showing, drawn_at = false, false, 0

---Takes the line off the screen, so that other text can take its place.
function progress.clear()
  if not showing then return end
  io.stderr:write "\r\27[K"
  showing = false
end

local function clearing(write)
  return function(...)
    progress.clear()
    return write(...)
  end
end

---Turns the line on if stderr is a terminal. Call it before the script loads, which may keep `print`.
function progress.enable()
  wanted = C.neap_bridge_terminal_width() > 0 and os.getenv "TERM" ~= "dumb"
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
  io.stderr:write("\r" .. line:sub(1, C.neap_bridge_terminal_width() - 1) .. "\27[K")
  showing, drawn_at = true, seconds
end

return progress
