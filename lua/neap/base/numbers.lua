-- Lua's own functions take a string for a number, if it spells one.
local numbers = {}

local tonumber, type = tonumber, type

---The number that they take a value for, if any.
---@param value any
---@return any
function numbers.of(value)
  if type(value) == "number" then return value end
  return type(value) == "string" and tonumber(value) or nil
end

return numbers
