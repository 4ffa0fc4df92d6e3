-- The functions that the compiler knows: `math`, `neap.math`, `bit`, `error` and `assert`.
local bytecode = require "neap.code.bytecode"
local errors = require "neap.base.errors"
local forms = require "neap.math"
local names = require("neap.code.library").names
local types = require "neap.compile.types"

local library = {
  ---The globals that are taken to stay what they are.
  GLOBALS = { math = true, bit = true, error = true, assert = true, ipairs = true },
}

---By the names of code/library.lua.
---@type table<string, table>
local known = {}

local MODULES = { math = true, bit = true, ["neap.math"] = true }

---@param name string
---@param call fun(checker: neap.Checker, arguments: neap.Value[]): neap.Value[]? nil if it never returns
function library.define(name, call) known[name] = { label = "a function", call = call } end

local function module(name, members)
  local function index(checker, _, key)
    local member = checker:name(key, "the name of a member of " .. name)
    local value = rawget(members, member)
    if name == "math" and (member == "pi" or member == "huge") then return checker:constant(value) end
    return library.find(checker, value) or checker:refuse("%s.%s can't be compiled", name, member)
  end
  return { label = name, index = index }
end

---The value of a function or module that the compiler knows.
---@param checker neap.Checker
---@param value any
---@return neap.Value?
function library.find(checker, value)
  if type(value) == "table" and rawget(value, "math") == forms and rawget(value, "world") then
    return types.object(checker:unique(value, module("neap", { math = forms })))
  end
  local name = names[value]
  if MODULES[name] then return types.object(checker:unique(value, module(name, value))) end
  return known[name] and types.object(known[name])
end

-- ---- math ----

local function numbers(checker, arguments, count)
  local frame, operands = checker.frame, {}
  if #arguments < count then checker:refuse("this function needs %d numbers", count) end
  for i = 1, count do
    operands[i] = checker:expect(arguments[i], types.NUMBER, function(example)
      local _, name = bytecode.slot_name(frame.prototype.fn, frame.pc, frame.prototype.code[frame.pc].a)
      if frame.leaving then checker:refuse("argument %d may not be a number; test it first", i) end
      return ("bad argument #%d to '%s' (number expected, got %s)"):format(i, name or "?", type(example))
    end, "short").data
  end
  return operands
end

---`count` is how many numbers it takes, or nil for any number of them.
local function define_math(name, count, compute)
  library.define("math." .. name, function(checker, arguments)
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

define_math("ldexp", 2, function(checker, x, exponent) return checker:op("ldexp", x, exponent) end)

---`x ^ y`.
---@param checker neap.Checker
---@param x neap.Operand
---@param y neap.Operand
---@return neap.Operand
function library.power(checker, x, y)
  if types.known(y) == 2 then return checker:op("mul", x, x) end
  return checker:op("pow", x, y)
end

define_math("pow", 2, library.power)

-- The operation gives its second operand unless the first is beyond it.
for _, name in ipairs { "min", "max" } do
  define_math(name, nil, function(checker, result, ...)
    for _, x in ipairs { ... } do
      result = checker:op(name, x, result)
    end
    return result
  end)
end

library.define("math.random", function(checker, arguments)
  local m, n = unpack(numbers(checker, arguments, math.min(#arguments, 2)))
  local draw = checker:op "draw"
  if not m then return { types.number(draw) } end
  local span = n and checker:op("add", checker:op("sub", n, m), 1) or m
  return { types.number(checker:op("add", checker:op("floor", checker:op("mul", draw, span)), n and m or 1)) }
end)

library.define("neap.math.clamp", function(checker, arguments)
  for i = 1, 3 do
    if not arguments[i] or arguments[i].kinds ~= types.NUMBER then
      checker:refuse("argument %d of neap.math.clamp may not be a number; test it first", i)
    end
  end
  local x, low, high = arguments[1].data, arguments[2].data, arguments[3].data
  return { types.number(checker:op("min", high, checker:op("max", low, x))) }
end)

-- ---- bit ----

local function define_bits(name, count, compute)
  library.define("bit." .. name, function(checker, arguments)
    local operands = numbers(checker, arguments, count or math.max(#arguments, 1))
    for i, operand in ipairs(operands) do
      operands[i] = checker:op("tobit", operand)
    end
    return { types.number(checker:add { op = "frombit", compute(checker, unpack(operands)) }) }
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

library.define("error", function(checker, arguments)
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

library.define("assert", function(checker, arguments)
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
