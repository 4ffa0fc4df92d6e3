-- Deterministic versions of the `math` and `bit` functions. Some stock ones differ between LuaJIT's interpreter and its
-- traces, and the C library's differ between processors.
--
-- Each passes an argument that is not a number to the stock function by a tail call, so that the error is the usual
-- one.
local bit = require "bit"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local forms = require "neap.math"
local numbers = require "neap.base.numbers"
local C = require("neap.base.native").C

local arithmetic = { math = { min = forms.min, max = forms.max, pow = forms.pow }, bit = {} }

local abs, ceil, floor, select, type = math.abs, math.ceil, math.floor, select, type
local number, negated, product = numbers.of, numbers.negated, numbers.product

-- Each gets a prototype of its own, since a trace treats the upvalues of one with many closures as variables.
local UNARY = [[
local own, stock, number = ...
return function(x)
  if number(x) then return (own(number(x))) end
  return stock(x)
end]]

local generate = errors.generate

for name in ("sin cos tan asin acos atan sinh cosh tanh exp log10"):gmatch "%S+" do
  arithmetic.math[name] = generate(UNARY, C["neap_bridge_" .. name], math[name], number)
end

local stock_atan2, stock_log, stock_ldexp = math.atan2, math.log, math.ldexp
local atan2, log, log2, pow = C.neap_bridge_atan2, C.neap_bridge_log, C.neap_bridge_log2, C.neap_bridge_pow

function arithmetic.math.atan2(y, x)
  if number(y) and number(x) then return (atan2(number(y), number(x))) end
  return stock_atan2(y, x)
end

function arithmetic.math.log(x, base)
  if number(x) and base == nil then return (log(number(x))) end
  if number(x) and number(base) then return log2(number(x)) * (1 / log2(number(base))) end
  return stock_log(x, base)
end

-- Past this, any exponent gives 0 or an infinity.
local WIDEST = 4096

function arithmetic.math.ldexp(x, exponent)
  if not (number(x) and number(exponent)) then return stock_ldexp(x, exponent) end
  local size = floor(abs(exponent))
  if size > WIDEST or size ~= size then size = size == size and WIDEST or 0 end
  return (stock_ldexp(x, number(exponent) < 0 and -size or size))
end

-- Where LuaJIT has integers, a trace makes one of a whole result, which loses the sign of -0.
if numbers.ARE_DUAL then
  function arithmetic.math.floor(x)
    if number(x) == 0 then return number(x) end
    return floor(x)
  end

  function arithmetic.math.ceil(x)
    local value = number(x)
    if value and value <= 0 and value > -1 then return (product(value, 0)) end
    return ceil(x)
  end
end

---What `x ^ y` is rewritten to call. Nil unless both are numbers.
---@param x any
---@param y any
---@return number?
function arithmetic.power(x, y)
  x, y = number(x), number(y)
  if not (x and y) then return nil end
  if y == 2 then return x * x end
  return (pow(x, y))
end

---Normalises the start of a numeric `for`. A loop over whole numbers may count in integers, which have no -0.
---@param start any
---@return any
function arithmetic.start(start)
  local value = number(start)
  return value and value + 0 or start
end

---Normalises the step of a numeric `for`. The interpreter tests its sign bit and a trace compares it with 0, which
---disagree for -0 and NaN.
---@param step any
---@return any
function arithmetic.step(step)
  local value = number(step)
  if value and (value == 0 or value ~= value) then return (abs(value)) end
  return step
end

---Whether a numeric `for` has no turn. False unless all three are numbers, so that the loop raises its own error.
---@param start any
---@param limit any
---@param step any normalised
---@return boolean
function arithmetic.is_empty(start, limit, step)
  start, limit, step = number(start), number(limit), number(step)
  if not (start and limit and step) then return false end
  if step < 0 then return start < limit end
  return start > limit
end

-- For a sum passed to `bit`, a trace rounds each term, while the interpreter rounds the total. `floor` or a product
-- hides the sum from the trace, and `floor` is free where the number is known to be whole.
local function rounded(x)
  if type(x) ~= "number" then return x end
  local whole = floor(x)
  if whole == x then return whole end
  return x * 4 * 0.25
end

-- There, the interpreter also cuts off a fraction, and wraps any number. Elsewhere the result is the low bits of the
-- number's sum with 2^52 + 2^51.
if numbers.ARE_DUAL then
  local sum = ffi.new "union { double whole; int32_t low; }" --[[@as any]]
  function rounded(x)
    local value = number(x)
    if not value then return x end
    local whole = floor(value)
    if whole == value and abs(whole) < 2 ^ 51 then return whole end
    if value ~= value then return 0 end
    sum.whole = value + 0x1.8p52
    return sum.low
  end
end

local BITWISE = {
  ["tobit bnot bswap"] = "return function(a) return stock(rounded(a)) end",
  ["lshift rshift arshift rol ror"] = "return function(a, b) return stock(rounded(a), rounded(b)) end",
  tohex = "return function(a, ...) return stock(rounded(a), ...) end",
  ["band bor bxor"] = [[
    local function all_rounded(count, a, b, c, d, ...)
      if count <= 1 then return rounded(a) end
      if count == 2 then return rounded(a), rounded(b) end
      if count == 3 then return rounded(a), rounded(b), rounded(c) end
      if count == 4 then return rounded(a), rounded(b), rounded(c), rounded(d) end
      return rounded(a), rounded(b), rounded(c), rounded(d), all_rounded(count - 4, ...)
    end
    return function(...) return stock(all_rounded(select("#", ...), ...)) end]],
}
for names, source in pairs(BITWISE) do
  for name in names:gmatch "%S+" do
    arithmetic.bit[name] = generate("local stock, rounded, select = ...\n" .. source, bit[name], rounded, select)
  end
end

---The function of `bit` that each bit operator of a later LuaJIT stands for.
arithmetic.BIT_OPERATORS =
  { BNOT = "bnot", BAND = "band", BOR = "bor", BXOR = "bxor", BSHL = "lshift", BSHR = "rshift", BSAR = "arshift" }

local BIT_OPERATOR = [[
local stock, rounded, type = ...
return function(a, b)
  if type(a) == "number" and type(b) == "number" then return (stock(rounded(a), rounded(b))) end
end]]

---What each operator is rewritten to call, by its instruction. Each gives nil unless it has two numbers.
---@type table<string, fun(a: any, b: any): number?>
arithmetic.operators = { POW = arithmetic.power }
for op, name in pairs(arithmetic.BIT_OPERATORS) do
  arithmetic.operators[op] = generate(BIT_OPERATOR, bit[name], rounded, type)
end
if numbers.ARE_DUAL then
  function arithmetic.operators.MULVV(a, b)
    if type(a) == "number" and type(b) == "number" then return a / 1 * b end
  end

  function arithmetic.operators.UNM(a)
    if type(a) == "number" then return (negated(a)) end
  end
end

return arithmetic
