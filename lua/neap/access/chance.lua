-- The random distributions that a world and a `ctx` share. Each call takes one draw from the stream of `random`.
local errors = require "neap.base.errors"
local order = require "neap.code.order"
local handles = require "neap.data.handles"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---A NaN, a negative `sd`, mean count or weight, a `rate` of 0 or less, and weights that are all 0 are errors.
---@class neap.Chance
---@field uniform fun(self: any, a: number, b: number): number from `a` up to `b`
---@field normal fun(self: any, mean: number?, sd: number?): number
---@field exponential fun(self: any, rate: number?): number a wait with a mean of 1 / `rate`
---@field poisson fun(self: any, mean: number): integer how many events fall in a time that has `mean` on average
---@field choice fun(self: any, weights: table<any, number>): any a key, with a chance in proportion to its weight

local chance = {}

local LARGEST, SMALLEST = 1.7976931348623157e308, 5e-324

---What a number must be, and what is said if it isn't.
---@class neap.Bounds
---@field low number
---@field high number
---@field text string with a place for what was given
---@field default number?

---@type table<string, neap.Bounds>
local BOUNDS = {
  edge = { low = -LARGEST, high = LARGEST, text = "uniform needs two finite bounds, as in uniform(0, 10), not %s" },
  span = { low = -LARGEST, high = LARGEST, text = "uniform needs bounds whose difference is finite, not %s" },
  mean = { low = -LARGEST, high = LARGEST, default = 0, text = "normal needs a finite mean, not %s" },
  sd = { low = 0, high = LARGEST, default = 1, text = "normal needs a finite sd of 0 or more, not %s" },
  rate = {
    low = SMALLEST,
    high = math.huge,
    default = 1,
    text = "exponential needs a rate above 0, not %s; for a mean wait, give 1 / mean",
  },
  count = { low = 0, high = 1e12, text = "poisson needs a mean from 0 to 1e12, not %s" },
  weight = {
    low = 0,
    high = LARGEST,
    text = "choice needs finite weights of 0 or more, not %s; for any item of a list, write list[math.random(#list)]",
  },
  total = { low = SMALLEST, high = LARGEST, text = "choice needs weights with a finite sum above 0, not %s" },
}
chance.BOUNDS = BOUNDS

---@param bounds neap.Bounds
---@param value any
function chance.refuse(bounds, value) errors.fail(bounds.text, errors.show(value)) end

---@param weights any
function chance.refuse_weights(weights)
  errors.fail("choice needs a table of weights, as in choice { 1, 2, 5 }, not %s", errors.show(weights))
end

local function checked(bounds, value)
  if value == nil then value = bounds.default end
  if type(value) ~= "number" or not (value >= bounds.low and value <= bounds.high) then chance.refuse(bounds, value) end
  return value
end

---The key of one of the weights. The compiler inlines this too, so it captures nothing.
---@param weights table
---@param walk function `pairs`
---@param weigh fun(weight: any): number checks a weight
---@param draw fun(total: number, source: any): number gives a random part of the total
---@param source any
---@return any
function chance.choose(weights, walk, weigh, draw, source)
  local total = 0
  for _, weight in walk(weights) do
    total = total + weigh(weight)
  end
  local left, chosen = draw(total, source), nil
  for key, weight in walk(weights) do
    if weight > 0 and left >= 0 then chosen = key end
    left = left - weight
  end
  return chosen
end

local function weigh(weight) return (checked(BOUNDS.weight, weight)) end
local function draw_part(total, bridge) return checked(BOUNDS.total, total) * C.neap_bridge_random(bridge) end

---Adds the methods to a class. `drawing` returns the state for a call, or raises if it isn't allowed now.
---@param class table
---@param drawing fun(self: any, method: string): neap.State
function chance.install(class, drawing)
  function class:uniform(a, b)
    local bridge = drawing(self, "uniform").bridge
    a, b = checked(BOUNDS.edge, a), checked(BOUNDS.edge, b)
    return a + checked(BOUNDS.span, b - a) * C.neap_bridge_random(bridge)
  end

  function class:normal(mean, sd)
    local bridge = drawing(self, "normal").bridge
    mean, sd = checked(BOUNDS.mean, mean), checked(BOUNDS.sd, sd)
    return mean + sd * C.neap_bridge_normal(C.neap_bridge_random(bridge))
  end

  function class:exponential(rate)
    local bridge = drawing(self, "exponential").bridge
    rate = checked(BOUNDS.rate, rate)
    -- Unlike a negation, this gives no -0.
    return math.abs(C.neap_bridge_log(1 - C.neap_bridge_random(bridge))) / rate
  end

  function class:poisson(mean)
    local bridge = drawing(self, "poisson").bridge
    mean = checked(BOUNDS.count, mean)
    return (C.neap_bridge_poisson(C.neap_bridge_random(bridge), mean))
  end

  function class:choice(weights)
    local bridge = drawing(self, "choice").bridge
    weights = tables.thaw(weights)
    if type(weights) ~= "table" and not handles.keys(weights) then chance.refuse_weights(weights) end
    return (chance.choose(weights, order.pairs, weigh, draw_part, bridge))
  end
end

return chance
