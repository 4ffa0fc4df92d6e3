-- The functions that the compiler knows: `math`, `neap.math`, `bit`, `error` and `assert`.
local bit = require "bit"
local bytecode = require "neap.compile.bytecode"
local errors = require "neap.base.errors"
local forms = require "neap.math"
local types = require "neap.compile.types"

local library = {
  ---The globals that are taken to stay what they are.
  GLOBALS = { math = true, bit = true, error = true, assert = true, ipairs = true },
}

local DIFFER = "LuaJIT's interpreter and compiler differ on "

---@type table<any, table>
local known = {}

---@param fn function
---@param call fun(checker: neap.Checker, arguments: neap.Value[]): neap.Value[]? nil if it never returns
function library.define(fn, call) known[fn] = { label = "a function", call = call } end

---The value of a function or module that the compiler knows.
---@param checker neap.Checker
---@param value any
---@return neap.Value?
function library.find(checker, value)
  if type(value) == "table" and rawget(value, "math") == forms and rawget(value, "world") then
    return types.object(checker:unique(value, library.module("neap", { math = forms })))
  end
  return (type(value) == "table" or type(value) == "function") and known[value] and types.object(known[value]) or nil
end

---@param name string
---@param members table
---@return table
function library.module(name, members)
  local function index(checker, _, key)
    local member = checker:name(key, "the name of a member of " .. name)
    local value = members[member]
    if name == "math" and (member == "pi" or member == "huge") then return checker:constant(value) end
    return library.find(checker, value) or checker:refuse("%s.%s can't be compiled", name, member)
  end
  return { label = name, index = index }
end

known[math], known[forms] = library.module("math", math), library.module("neap.math", forms)

-- ---- math ----

local function numbers(checker, arguments, count)
  local frame, operands = checker.frame, {}
  if #arguments < count then checker:refuse("this function needs %d numbers", count) end
  for i = 1, count do
    operands[i] = checker:expect(arguments[i], types.NUMBER, function(example)
      local _, name = bytecode.slot_name(frame.prototype, frame.pc, frame.prototype.code[frame.pc].a)
      if frame.leaving then checker:refuse("argument %d may not be a number; test it first", i) end
      return ("bad argument #%d to '%s' (number expected, got %s)"):format(i, name or "?", type(example))
    end, "short").data
  end
  return operands
end

---`count` is how many numbers it takes, or nil for any number of them.
local function define_math(name, count, compute)
  -- One that a script has replaced is that script's own function.
  if type(math[name]) ~= "function" or debug.getinfo(math[name], "S").source:find "^@" then return end
  library.define(math[name], function(checker, arguments)
    local results = { compute(checker, unpack(numbers(checker, arguments, count or math.max(#arguments, 1)))) }
    for i, result in ipairs(results) do
      results[i] = types.number(result)
    end
    return results
  end)
end

for name in ("abs floor ceil sqrt exp log10 sin cos tan asin acos atan sinh cosh tanh"):gmatch "%S+" do
  define_math(name, 1, function(checker, x) return checker:op(name, x) end)
end

for _, name in ipairs { "atan2", "fmod" } do
  define_math(name, 2, function(checker, x, y) return checker:op(name, x, y) end)
end

define_math("deg", 1, function(checker, x) return checker:op("mul", x, 180 / math.pi) end)
define_math("rad", 1, function(checker, x) return checker:op("mul", x, math.pi / 180) end)
define_math("frexp", 1, function(checker, x) return checker:op("mantissa", x), checker:op("exponent", x) end)

define_math("log", nil, function(checker, x, base)
  if not base then return checker:op("log", x) end
  return checker:op("mul", checker:op("log2", x), checker:op("div", 1, checker:op("log2", base)))
end)

define_math("modf", 1, function(checker, x) return checker:op("trunc", x), checker:op("fraction", x) end)

define_math("ldexp", 2, function(checker, x, exponent)
  if (types.bound(exponent) or math.huge) >= 2 ^ 31 then
    checker:doubt(DIFFER .. "math.ldexp with a huge or NaN exponent; multiply by 2 ^ n")
  end
  return checker:op("ldexp", x, exponent)
end)

local function power(checker, x, y)
  local exponent = types.known(y)
  if exponent then return exponent == 2 and checker:op("mul", x, x) or checker:op("pow", x, y) end
  return checker:pick(checker:op("eq", y, 2), checker:op("mul", x, x), checker:op("pow", x, y))
end

---`x ^ y`. A trace squares by multiplying when it knows that `y` is 2, and the interpreter never does.
---@param checker neap.Checker
---@param x neap.Operand
---@param y neap.Operand
---@return neap.Operand
function library.power(checker, x, y)
  local exponent, base = types.known(y), types.known(x)
  local exact_square = base and base % 1 == 0 and math.abs(base) < 2 ^ 26
  if (exponent or 2) == 2 and not exact_square then
    checker:doubt(DIFFER .. (exponent and "x ^ 2; write x * x" or "x ^ y when y is 2; use neap.math.pow"))
  end
  return exponent and power(checker, x, y) or checker:op("pow", x, y)
end

define_math("pow", 2, library.power)

for _, name in ipairs { "min", "max" } do
  define_math(name, nil, function(checker, result, ...)
    for _, x in ipairs { ... } do
      local bound = math.max(types.bound(result) or math.huge, types.bound(x) or math.huge)
      result = checker:add { op = name, result, x, bound = bound < math.huge and bound or nil }
      if bound == math.huge and not checker.asked then
        local refusal = checker:objection(DIFFER .. "math.%s of NaN or -0; use neap.math.%s", name, name)
        table.insert(checker.extremes, { operation = result, refusal = refusal })
      end
    end
    return result
  end)
end

for _, name in ipairs { "random", "randomseed" } do
  library.define(math[name], function(checker) checker:refuse("math.%s is not repeatable; use ctx:random", name) end)
end

-- ---- bit ----

known[bit] = library.module("bit", bit)

local WHOLE = { frombit = true, number = true, tick = true }
local ROUNDED = { floor = true, ceil = true }

local function is_whole(operand)
  local constant = types.known(operand)
  if constant then return constant % 1 == 0 and math.abs(constant) <= 2 ^ 32 end
  if operand.op == "load" then return operand.bound ~= nil end
  if operand.op ~= "add" and operand.op ~= "sub" then return WHOLE[operand.op] end
  return (operand.bound or math.huge) < 2 ^ 48 and is_whole(operand[1]) and is_whole(operand[2])
end

-- A trace rounds each term of a sum that it hands to `bit`, and the interpreter rounds the sum.
local function to_bits(checker, operand)
  if type(operand) == "table" and not (operand.known or ROUNDED[operand.op] or is_whole(operand)) then
    checker:doubt(DIFFER .. "`bit` of a sum of fractions; give it math.floor(x)")
  end
  return checker:op("tobit", operand)
end

local function define_bits(name, count, compute)
  library.define(bit[name], function(checker, arguments)
    local operands = numbers(checker, arguments, count or math.max(#arguments, 1))
    for i, operand in ipairs(operands) do
      operands[i] = to_bits(checker, operand)
    end
    return { types.number(checker:add { op = "frombit", compute(checker, unpack(operands)), bound = 2 ^ 31 }) }
  end)
end

for name, count in pairs { band = false, bor = false, bxor = false, lshift = 2, rshift = 2, arshift = 2 } do
  define_bits(name, count or nil, function(checker, result, ...)
    for _, x in ipairs { ... } do
      result = checker:op(name, result, x)
    end
    return result
  end)
end

define_bits("tobit", 1, function(_, x) return x end)
define_bits("bnot", 1, function(checker, x) return checker:op("bnot", x) end)

-- ---- neap.math ----

local function define_form(name, least, compute)
  library.define(forms[name], function(checker, arguments)
    local operands = {}
    for i = 1, math.max(#arguments, least) do
      if not arguments[i] or arguments[i].kinds ~= types.NUMBER then
        checker:refuse("argument %d of neap.math.%s may not be a number; test it first", i, name)
      end
      operands[i] = arguments[i].data
    end
    return { types.number(compute(checker, unpack(operands))) }
  end)
end

for _, name in ipairs { "min", "max" } do
  define_form(name, 2, function(checker, result, ...)
    for _, x in ipairs { ... } do
      result = checker:op(name, x, result)
    end
    return result
  end)
end

define_form("clamp", 3, function(checker, x, low, high) return checker:op("min", high, checker:op("max", low, x)) end)
define_form("pow", 2, power)

-- ---- Failing ----

local function message_of(checker, value)
  if value.kinds == types.NUMBER then return { value.data } end
  if value.kinds == types.OBJECT and value.object.message then return value.object.message end
  return { checker:name(value, "each part of a message that is not a number") }
end

---`..`, whose result can only be the message of `error` or `assert`.
---@param checker neap.Checker
---@param parts neap.Value[]
---@return neap.Value
function library.concatenate(checker, parts)
  local message = {}
  for _, part in ipairs(parts) do
    for _, piece in ipairs(message_of(checker, part)) do
      message[#message + 1] = piece
    end
  end
  return types.object { label = "a joined string", message = message }
end

---A message that Lua adds no place to gets one from Neap, unless it seems to have one.
local function placed(checker, message)
  local has_place = type(message[1]) == "string" and errors.has_place(message[1])
  return { has_place and "" or checker:where "file", unpack(message) }
end

library.define(error, function(checker, arguments)
  local message = message_of(checker, arguments[1] or types.none)
  local level = arguments[2] and arguments[2].kinds == types.NUMBER and types.known(arguments[2].data)
  local frame = checker.frame
  if arguments[2] and not (level == 0 or level == 1 or level == 2 and frame.caller and not frame.leaving) then
    checker:refuse "error's level must be 0, 1, or in a helper 2"
  end
  checker.frame = level == 2 and frame.caller or frame
  message = level == 0 and placed(checker, message) or { checker:where "short", unpack(message) }
  checker.frame = frame
  checker:fail(true, message)
  return nil
end)

library.define(assert, function(checker, arguments)
  local value = arguments[1] or checker:refuse "assert needs a value to test"
  local message = arguments[2] and placed(checker, message_of(checker, arguments[2]))
  checker:fail(checker:is(value, types.FALSY), message or { checker:where "short", "assertion failed!" })
  if types.must(value, types.FALSY) then return nil end
  local slots, passed = assert(checker.frame.slots), types.narrow(value, types.ANY - types.FALSY)
  for slot, held in pairs(slots) do
    if held == value then slots[slot] = passed end
  end
  return { passed, unpack(arguments, 2) }
end)

return library
