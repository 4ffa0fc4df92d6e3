-- A line at the foot of the terminal, on stderr, that is drawn over and over.
local C = require("neap.base.native").C

local status = {}

---@return boolean
function status.is_possible() return C.neap_bridge_terminal_width() > 0 and os.getenv "TERM" ~= "dumb" end

---@param line string
function status.show(line) C.neap_bridge_show_status(line:sub(1, C.neap_bridge_terminal_width() - 1)) end

---Takes the line off the screen, so that other text can take its place.
function status.clear() C.neap_bridge_show_status(nil) end

return status
