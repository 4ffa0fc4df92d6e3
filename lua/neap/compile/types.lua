-- What is known of a Lua value at one point of a body.
--
-- A value is the kinds that it may have, and two operands that hold it when the kernel runs: `tag`
-- is its kind, and `data` its number, the id of its string or captured table, or the entity that a
-- looked-up view shows. Everything else, such as `e`, a view or a function, is an object: the
-- compiler must know which one it is, and it leaves no trace in the kernel.
local bit = require "bit"
local band, bor = bit.band, bit.bor

---@alias neap.Operand number|boolean|neap.Operation a constant, or the operation that computes it

---@class neap.Value
---@field kinds integer
---@field tag neap.Operand
---@field data neap.Operand
---@field set table<any, true>? the strings and captured tables that it may be
---@field open boolean? it may also be a string that is not in the set
---@field object table?
---@field mixed boolean? it may be either of two objects, so it can't be used

local types = { NIL = 1, FALSE = 2, TRUE = 4, NUMBER = 8, STRING = 16, TABLE = 32, OBJECT = 64 }

types.FALSY = types.NIL + types.FALSE
types.BOOLEAN = types.FALSE + types.TRUE
types.SIMPLE = types.NIL + types.BOOLEAN
types.ANY = 127

---@param kind integer
---@param data neap.Operand?
---@return neap.Value
function types.single(kind, data) return { kinds = kind, tag = kind, data = data or 0 } end

types.none = types.single(types.NIL)
types.mixed = { kinds = types.ANY, tag = 0, data = 0, mixed = true }

---@param data neap.Operand
---@return neap.Value
function types.number(data) return types.single(types.NUMBER, data) end

---@param object table
---@param data neap.Operand?
---@return neap.Value
function types.object(object, data)
  return { kinds = types.OBJECT, tag = types.OBJECT, data = data or 0, object = object }
end

---@param value neap.Value
---@param mask integer
---@return boolean
function types.may(value, mask) return band(value.kinds, mask) ~= 0 end

---@param value neap.Value
---@param mask integer
---@return boolean
function types.must(value, mask) return band(value.kinds, mask) == value.kinds end

---Each kind in a mask.
---@param mask integer
---@return integer[]
function types.list(mask)
  local kinds = {}
  for shift = 0, 6 do
    if band(mask, 2 ^ shift) ~= 0 then kinds[#kinds + 1] = 2 ^ shift end
  end
  return kinds
end

---@param value neap.Value
---@return neap.Operand
function types.tag(value) return band(value.kinds, value.kinds - 1) == 0 and value.kinds or value.tag end

---The same value, once it is known to be of these kinds.
---@param value neap.Value
---@param mask integer
---@return neap.Value
function types.narrow(value, mask)
  if types.must(value, mask) then return value end
  local kinds = band(value.kinds, mask)
  local narrow = { kinds = kinds, tag = value.tag, data = value.data }
  if types.may(narrow, types.STRING + types.TABLE) then
    narrow.set, narrow.open = value.set, value.open
  end
  narrow.object = types.may(narrow, types.OBJECT) and value.object or nil
  return narrow
end

---Whether `wide` allows all that `value` may be.
---@param wide neap.Value
---@param value neap.Value
---@return boolean
function types.covers(wide, value)
  if wide.mixed or value.mixed then return wide.mixed or false end
  if not types.must(value, wide.kinds) or value.open and not wide.open then return false end
  for member in pairs(value.set or {}) do
    if not wide.set[member] then return false end
  end
  return not value.object or value.object == wide.object
end

---What either of two values may be. The operands are for the caller to fill in.
---@param a neap.Value
---@param b neap.Value
---@return neap.Value
function types.union(a, b)
  if a.mixed or b.mixed or a.object and b.object and a.object ~= b.object then return types.mixed end
  local union = { kinds = bor(a.kinds, b.kinds), tag = 0, data = 0, object = a.object or b.object }
  union.open, union.set = a.open or b.open, (a.set or b.set) and {}
  for _, set in ipairs { a.set or {}, b.set or {} } do
    for member in pairs(set) do
      union.set[member] = true
    end
  end
  return union
end

---Whether two operands are one, which tells 0 from -0.
---@param a neap.Operand
---@param b neap.Operand
---@return boolean
function types.same(a, b)
  if a == 0 and b == 0 then return 1 / a == 1 / b end
  return a == b or a ~= a and b ~= b
end

---The number that an operand has for good, if that is known now.
---@param operand neap.Operand
---@return number?
function types.known(operand)
  if type(operand) == "table" then return operand.known end
  return operand --[[@as number]]
end

---The one string that a value is, if it is.
---@param value neap.Value?
---@return string?
function types.text(value)
  if not value or value.kinds ~= types.STRING or value.open then return nil end
  local first = next(value.set)
  return next(value.set, first) == nil and first or nil
end

return types
