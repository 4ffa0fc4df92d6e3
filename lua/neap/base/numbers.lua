-- Converting to and from numbers.
local encode = require("string.buffer").encode

local numbers = {}

local tonumber, type = tonumber, type

---Whether this LuaJIT keeps 32-bit integers apart from doubles, as it does on ARM. An integer has no -0.
numbers.ARE_DUAL = #encode(1) < #encode(0.5)

---`a * b`, of doubles in any LuaJIT: a quotient is never an integer.
---@param a number
---@param b number
---@return number
function numbers.product(a, b) return a / 1 * b end

---`-a`, likewise.
---@param a number
---@return number
function numbers.negated(a) return -(a / 1) end

-- The sign of a NaN that arithmetic makes depends on the processor. This one's doesn't.
local NAN = tonumber "nan" --[[@as number]]

---A number as a double, with one NaN for all, so that its bytes are the same everywhere.
---@param value number
---@return number
function numbers.canonical(value) return value == value and value / 1 or NAN end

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
