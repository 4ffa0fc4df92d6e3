-- `math`, `neap.math` and `bit`.
local library = require "neap.compile.library"
local types = require "neap.compile.types"

local maths = {}

-- ---- math ----

local function numbers(checker, arguments, count)
  local operands = {}
  for i = 1, count do
    operands[i] = checker:argument(arguments, i, types.NUMBER, "number").data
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
  end, not count)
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
function maths.power(checker, x, y)
  if types.known(y) == 2 then return checker:op("mul", x, x) end
  return checker:op("pow", x, y)
end

define_math("pow", 2, maths.power)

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
end, true)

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
  end, not count)
end

for name, count in pairs { band = false, bor = false, bxor = false, lshift = 2, rshift = 2, arshift = 2 } do
  define_bits(name, count or nil, function(checker, result, ...)
    for _, x in ipairs { ... } do
      result = checker:op(name, result, x)
    end
    return result
  end)
end

local function rotate(checker, x, count)
  return checker:op(
    "bor",
    checker:op("lshift", x, count),
    checker:op("rshift", checker:op("rshift", x, checker:op("tobit", 1)), checker:op("bnot", count))
  )
end

define_bits("rol", 2, rotate)

define_bits(
  "ror",
  2,
  function(checker, x, count)
    return rotate(checker, rotate(checker, x, checker:op("tobit", 1)), checker:op("bnot", count))
  end
)

define_bits("bswap", 1, function(checker, x)
  local function part(count, mask)
    return checker:op("band", rotate(checker, x, checker:op("tobit", count)), checker:op("tobit", mask))
  end
  return checker:op("bor", part(8, 0x00ff00ff), part(24, 0xff00ff00))
end)

define_bits("tobit", 1, function(_, x) return x end)
define_bits("bnot", 1, function(checker, x) return checker:op("bnot", x) end)

return maths
