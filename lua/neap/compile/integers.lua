-- Finds the doubles of a program that are always whole numbers, so that the scalar loop can keep them in integers:
-- integer fields, enums, tags, ids, addresses in the image, counters, and what is computed from those.
--
-- A value has a range if it is sure to be finite and not -0. Integers can't hold -0, and a product or a negation may be
-- that, so those are whole only if their operands' ranges rule it out.
local field_types = require "neap.data.field_types"
local operations = require "neap.compile.operations"

---@class neap.Range
---@field low number
---@field high number
---@field is_whole boolean

local integers = {}

local EXACT = 2 ^ 53

local function whole(low, high) return { low = low, high = high, is_whole = true } end

local INT32 = whole(-2 ^ 31, 2 ^ 31 - 1)
local UNSIGNED = { uint8_t = whole(0, 2 ^ 8 - 1), uint16_t = whole(0, 2 ^ 16 - 1), uint32_t = whole(0, 2 ^ 32 - 1) }

-- An entity field may hold any bits, so Lua may have rounded it. It can be copied, and compared with an exact number.
local ANY_ID = whole(-2 ^ 63, 2 ^ 63)

-- What a loop's variable is taken to stay within. In steps of 1, leaving it would take one row several days.
local COUNTER = whole(-2 ^ 50, 2 ^ 50)

local function exact(low, high, is_whole)
  return -EXACT <= low and high <= EXACT and { low = low, high = high, is_whole = is_whole } or nil
end

local function union(a, b)
  return { low = math.min(a.low, b.low), high = math.max(a.high, b.high), is_whole = a.is_whole and b.is_whole }
end

local function holds(outer, inner)
  return outer.low <= inner.low and inner.high <= outer.high and (inner.is_whole or not outer.is_whole)
end

local function is_step(range) return range.is_whole and -1 <= range.low and range.high <= 1 end

local function add(a, b)
  if a.low == COUNTER.low and a.high == COUNTER.high and a.is_whole and is_step(b) then return COUNTER end
  -- A sum that is rounded to EXACT may have been beyond it.
  local sum = exact(a.low + b.low, a.high + b.high, a.is_whole and b.is_whole)
  return sum and -EXACT < sum.low and sum.high < EXACT and sum or nil
end

local function negated(a) return { low = -a.high, high = -a.low, is_whole = a.is_whole } end

local function has_zero(a) return a.low <= 0 and a.high >= 0 end

local function multiply(a, b)
  local is_whole = a.is_whole and b.is_whole
  local may_be_minus_zero = (has_zero(a) or not is_whole) and b.low < 0 or (has_zero(b) or not is_whole) and a.low < 0
  local corners = { a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high }
  local product = { low = math.min(unpack(corners)), high = math.max(unpack(corners)), is_whole = is_whole }
  return not may_be_minus_zero and add(product, whole(0, 0)) or nil
end

---From the ranges of an operation's operands, which all have one.
---@type table<string, fun(a: neap.Range, b: neap.Range): neap.Range?>
local RULES = {
  add = add,
  sub = function(a, b) return add(a, negated(b)) end,
  mul = multiply,
  neg = function(a) return not has_zero(a) and exact(-a.high, -a.low, a.is_whole) or nil end,
  abs = function(a) return exact(0, math.max(-a.low, a.high), a.is_whole) end,
  floor = function(a) return exact(math.floor(a.low), math.floor(a.high), true) end,
  min = function(a, b) return exact(math.min(a.low, b.low), math.min(a.high, b.high), a.is_whole and b.is_whole) end,
  max = function(a, b) return exact(math.max(a.low, b.low), math.max(a.high, b.high), a.is_whole and b.is_whole) end,
  -- Lua's remainder goes through a quotient, which for larger numbers can round to a whole one.
  mod = function(a, b)
    local is_small = holds(COUNTER, a) and holds(INT32, b) and b.low > 0
    return is_small and whole(0, b.high - 1) or nil
  end,
}

---The range of a field's numbers; nil for a float.
---@param field neap.Field
---@return neap.Range?
function integers.of_field(field)
  local storage = field_types.of(field)
  return storage.low and whole(storage.low, storage.high)
    or storage.ctype == "int64_t" and ANY_ID
    or UNSIGNED[storage.ctype]
end

local function of_field(operation) return integers.of_field(operation.place.field) end

---From the operation alone.
---@type table<string, fun(operation: neap.Operation): neap.Range?>
local SOURCES = {
  load = of_field,
  load_above = of_field,
  fetch = of_field,
  number = function() return whole(0, EXACT - 1) end,
  frombit = function() return INT32 end,
  draw = function() return { low = 0, high = 1, is_whole = false } end,
}

local function of_constant(number)
  if type(number) ~= "number" or 1 / number == -math.huge then return nil end
  return exact(number, number, number % 1 == 0)
end

---The range of an operand; nil if it has none.
---@param ranges table<neap.Operation, neap.Range|false>
---@param operand neap.Operand
---@return neap.Range?
function integers.range(ranges, operand)
  if type(operand) ~= "table" then return of_constant(operand) end
  return ranges[operand] or nil
end

---A captured number that never changes is `known`, but is a param so that one library serves for any value. As the
---divisor of a whole number it is nearly always whole too, and there that fact is built in.
local function note_divisor(ranges, dividend, divisor)
  local known, range =
    type(divisor) == "table" and divisor.op == "param" and divisor.known, integers.range(ranges, dividend)
  if known and range and range.is_whole and known % 1 == 0 and known > 0 and known <= INT32.high then
    ranges[divisor] = whole(1, INT32.high)
  end
end

local function range_of(ranges, operation, tables)
  local op = operation.op
  if operation.range then return operation.range end
  if operation.fits then return operation.fits == "int32" and INT32 or whole(-2 ^ 40, 2 ^ 40) end
  if op == "mod" then note_divisor(ranges, operation[1], operation[2]) end
  if SOURCES[op] then return SOURCES[op](operation) end
  if op == "element" then
    local all = of_constant(tables[operation.table][1])
    for _, number in ipairs(tables[operation.table]) do
      all = all and of_constant(number) and union(all, of_constant(number))
    end
    return all
  end
  local first = op == "pick" and 2 or 1
  local rule = op == "pick" and union or RULES[op]
  local a, b = integers.range(ranges, operation[first]), integers.range(ranges, operation[first + 1] or 0)
  return rule and a and b and rule(a, b)
end

---Widens a phi's range to hold a value that moves into it. Returns whether it has changed.
local function widen(ranges, phi, value, is_backwards)
  -- The heap changes the variable of a string that it moves, through a pointer to a double.
  local old, given = ranges[phi], not phi.is_moved and integers.range(ranges, value)
  if old == false or old and given and holds(old, given) then return false end
  local new = given and union(old or given, given) or false
  if new and is_backwards then new = holds(COUNTER, new) and COUNTER or new.is_whole and ANY_ID end
  ranges[phi] = new
  return true
end

---Ranges only ever widen, so the code is gone through until no jump back changes one.
---@param program neap.Program
---@param ranges table<neap.Operation, neap.Range|false> of what it uses from another program; it is added to
---@return table<neap.Operation, neap.Range|false>
function integers.find(program, ranges)
  for _, operation in ipairs(program.head) do
    ranges[operation] = range_of(ranges, operation, program.tables) or false
  end
  repeat
    local passed, widened = {}, false
    for _, operation in ipairs(program.code) do
      passed[operation] = true
      if operations.FORMS[operation.op] then
        ranges[operation] = range_of(ranges, operation, program.tables) or false
      end
      for _, move in ipairs(operation.moves or {}) do
        local is_backwards = passed[operation.label]
        widened = widen(ranges, move[1], move[2], is_backwards) and is_backwards or widened
      end
    end
  until not widened
  return ranges
end

---The C type for a whole number; nil for any other.
---@param range neap.Range|false|nil
---@return string?
function integers.ctype(range)
  if not (range and range.is_whole) then return nil end
  return holds(INT32, range) and "int32_t" or "int64_t"
end

---Whether a double holds each whole number of the range.
---@param range neap.Range
---@return boolean
function integers.is_exact(range) return exact(range.low, range.high, true) ~= nil end

return integers
