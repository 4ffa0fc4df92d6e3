-- Converts arguments as Lua's library does, which accepts a numeric string for a number.
local numbers = {}

local tonumber, type = tonumber, type

---The number that a value converts to, or nil.
---@param value any
---@return any
function numbers.of(value)
  if type(value) == "number" then return value end
  return type(value) == "string" and tonumber(value) or nil
end

return numbers
