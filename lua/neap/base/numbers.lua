-- Converting to and from numbers.
local numbers = {}

local tonumber, type = tonumber, type

---The number that a value converts to, or nil. As Lua's library does, it takes a numeric string.
---@param value any
---@return any
function numbers.of(value)
  if type(value) == "number" then return value end
  return type(value) == "string" and tonumber(value) or nil
end

---A whole number as bytes of seven bits each, the lowest first. All but the last have their top bit set.
---@param number integer from 0 to 2^53
---@return string
function numbers.varint(number)
  local bytes = ""
  while number >= 128 do
    bytes, number = bytes .. string.char(number % 128 + 128), math.floor(number / 128)
  end
  return bytes .. string.char(number)
end

return numbers
