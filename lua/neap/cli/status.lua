-- A line at the foot of the terminal, on stderr, that is drawn over and over.
local C = require("neap.base.native").C

local status = {}

local showing = false

---@return boolean
function status.is_possible() return C.neap_bridge_terminal_width() > 0 and os.getenv "TERM" ~= "dumb" end

---@param line string
function status.show(line)
  io.stderr:write("\r" .. line:sub(1, C.neap_bridge_terminal_width() - 1) .. "\27[K")
  showing = true
end

---Takes the line off the screen, so that other text can take its place.
function status.clear()
  if not showing then return end
  io.stderr:write "\r\27[K"
  showing = false
end

return status
