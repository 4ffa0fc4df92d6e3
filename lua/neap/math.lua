-- `neap.math`: min, max and pow as world code has them in `math`, and clamp. A host's own code can call them too.
local number = require("neap.base.numbers").of
local C = require("neap.base.native").C

local forms = {}

local abs, min, max, pow, select = math.abs, math.min, math.max, math.pow, select

local function fold(pick, result, ...)
  for _, x in ipairs { ... } do
    result = pick(result, x)
  end
  return result
end

-- The stock min and max are branch-free, and deterministic unless there is a NaN or both numbers are zeros.
local function lesser(a, b)
  if abs(a) + abs(b) > 0 then return (min(a, b)) end
  return a * 1
end

local function greater(a, b)
  if abs(a) + abs(b) > 0 then return (max(a, b)) end
  return a * 1
end

local function are_numbers(...)
  local values = { ... }
  for i = 1, math.max(select("#", ...), 1) do
    if not number(values[i]) then return false end
  end
  return true
end

---The least. Of equals, such as 0 and -0, the first; a NaN counts only if it is first.
---@param ... number
---@return number
function forms.min(...)
  local count, a, b, c = select("#", ...), ...
  if count == 2 and number(a) and number(b) then return (lesser(a, b)) end
  if count == 3 and number(a) and number(b) and number(c) then return (lesser(lesser(a, b), c)) end
  if are_numbers(...) then return (fold(lesser, a, ...)) end
  return min(...)
end

---The greatest, by the rules of `min`.
---@param ... number
---@return number
function forms.max(...)
  local count, a, b, c = select("#", ...), ...
  if count == 2 and number(a) and number(b) then return (greater(a, b)) end
  if count == 3 and number(a) and number(b) and number(c) then return (greater(greater(a, b), c)) end
  if are_numbers(...) then return (fold(greater, a, ...)) end
  return max(...)
end

---`x` kept from `low` to `high`. A NaN stays one.
---@param x number
---@param low number
---@param high number
---@return number
function forms.clamp(x, low, high)
  if x < low then x = low end
  if high < x then x = high end
  return x
end

---`x ^ y`, with the same bits on every machine. A square is `x * x`.
---@param x number
---@param y number
---@return number
function forms.pow(x, y)
  if not (number(x) and number(y)) then return pow(x, y) end
  if y == 2 then return x * x end
  return (C.neap_bridge_pow(x * 1, y * 1))
end

return forms
