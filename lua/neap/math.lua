-- `neap.math`: forms of min, max and ^ that give the same bits in LuaJIT's interpreter, in its
-- traces and in compiled bodies, which Lua's own do not.
local forms = {}

---The least. Of equals, such as 0 and -0, the first; a NaN counts only if it is first.
---@param a number
---@param b number
---@param ... number
---@return number
function forms.min(a, b, ...)
  if b < a then a = b end
  if ... then return forms.min(a, ...) end
  return a
end

---The greatest, by the rules of `min`.
---@param a number
---@param b number
---@param ... number
---@return number
function forms.max(a, b, ...)
  if a < b then a = b end
  if ... then return forms.max(a, ...) end
  return a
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

---`x ^ y`, with a square always taken as `x * x`.
---@param x number
---@param y number
---@return number
function forms.pow(x, y)
  if y == 2 then return x * x end
  return x ^ y
end

return forms
