-- The random distributions of access/chance.lua, as methods of a compiled body's `ctx`.
local chance = require "neap.access.chance"
local inline = require "neap.compile.library.inline"
local library = require "neap.compile.library"
local operations = require "neap.compile.operations"
local types = require "neap.compile.types"
local BOUNDS = chance.BOUNDS

local METHODS = {}

operations.define("double", "pure", { normal = "UNARY(normal, $1)", poisson = "BINARY(poisson, $1, $2)" })

---@param checker neap.Checker
---@param bounds neap.Bounds
---@param value neap.Value?
---@return neap.Operand
local function checked(checker, bounds, value)
  local function complain(example) return checker.quote(chance.refuse, bounds, example) end
  value = value or types.none
  if bounds.default and types.may(value, types.NIL) then
    value = checker:either(checker:is(value, types.NIL), types.number(bounds.default), types.not_nil(value))
  end
  local number = checker:expect(value, types.NUMBER, complain).data
  local fits = checker:all(checker:op("le", bounds.low, number), checker:op("le", number, bounds.high))
  checker:fail_with(checker:negate(fits), complain(checker.BLANKS[1]), number)
  return number
end

local function scaled(checker, base, scale, number)
  return types.number(checker:op("add", base, checker:op("mul", scale, number)))
end

function METHODS.uniform(checker, a, b)
  a, b = checked(checker, BOUNDS.edge, a), checked(checker, BOUNDS.edge, b)
  local span = checked(checker, BOUNDS.span, types.number(checker:op("sub", b, a)))
  return scaled(checker, a, span, checker:op "draw")
end

function METHODS.normal(checker, mean, sd)
  mean, sd = checked(checker, BOUNDS.mean, mean), checked(checker, BOUNDS.sd, sd)
  return scaled(checker, mean, sd, checker:op("normal", checker:op "draw"))
end

function METHODS.exponential(checker, rate)
  rate = checked(checker, BOUNDS.rate, rate)
  local wait = checker:op("abs", checker:op("log", checker:op("sub", 1, checker:op "draw")))
  return types.number(checker:op("div", wait, rate))
end

function METHODS.poisson(checker, mean)
  mean = checked(checker, BOUNDS.count, mean)
  return types.number(checker:op("poisson", checker:op "draw", mean))
end

function METHODS.choice(checker, weights)
  local function complain(example) return checker.quote(chance.refuse_weights, example) end
  local function weigh(weight) return { types.number(checked(checker, BOUNDS.weight, weight)) } end
  local function draw(total)
    total = checked(checker, BOUNDS.total, total)
    return { types.number(checker:op("mul", total, checker:op "draw")) }
  end
  weights = checker:expect(weights or types.none, types.OBJECT, complain)
  local walk = types.object(assert(library.find(pairs)))
  return types.not_nil(inline(checker, chance.choose, weights, walk, weigh, draw)[1])
end

return METHODS
