local ffi = require "ffi"
local support = require "spec.support"
local C = require("neap.base.native").C

ffi.cdef "double erfc(double); double lgamma(double);"
local libm = ffi.load(ffi.os == "Windows" and "ucrtbase" or "libm.so.6")

local COUNT = 100000

local function normal_below(x) return libm.erfc(-x / math.sqrt(2)) / 2 end

local function sample(method, ...)
  local world, numbers = support.world(), {}
  for i = 1, COUNT do
    numbers[i] = world[method](world, ...)
  end
  return numbers
end

-- Each within 4.5 standard errors; that of the variance is for a kurtosis of 9, the exponential's.
local function has_moments(numbers, mean, variance)
  local sum, squares = 0, 0
  for _, x in ipairs(numbers) do
    sum, squares = sum + (x - mean), squares + (x - mean) ^ 2
  end
  assert.near(0, sum / COUNT, 4.5 * math.sqrt(variance / COUNT))
  assert.near(variance, squares / COUNT, 4.5 * variance * math.sqrt(8 / COUNT))
end

-- Pearson's test, over the classes that expect at least 20 and one for the rest.
local function fits(numbers, class_of, chances)
  local counts, statistic, classes, rest, expected_rest = {}, 0, 0, COUNT, COUNT
  for _, x in ipairs(numbers) do
    counts[class_of(x)] = (counts[class_of(x)] or 0) + 1
  end
  for class, chance in pairs(chances) do
    local count, expected = counts[class] or 0, chance * COUNT
    if expected >= 20 then
      statistic, classes = statistic + (count - expected) ^ 2 / expected, classes + 1
      rest, expected_rest = rest - count, expected_rest - expected
    end
  end
  statistic = statistic + (rest - expected_rest) ^ 2 / math.max(expected_rest, 1)
  assert.is_true(classes > 1 and statistic < classes + 4.5 * math.sqrt(2 * classes), statistic .. " for " .. classes)
end

local function fits_curve(numbers, below)
  local chances = {}
  for class = 0, 99 do
    chances[class] = 0.01
  end
  fits(numbers, function(x) return math.floor(below(x) * 100) end, chances)
end

local function itself(x) return x end

local function rolling(options)
  return function(world)
    world:component("Roll", { uniform = "f64", normal = "f64", exponential = "f64", poisson = "f64", choice = "f64" })
    world:setup(function() world:spawn_many(1001, { Roll = {} }) end)
    local spec = { name = "roll", write = { "Roll" } }
    if options.kernel then
      world:pack(support.library "chance")
    else
      function spec.each(e, ctx)
        e.Roll.uniform, e.Roll.normal, e.Roll.exponential = ctx:uniform(-2, 5), ctx:normal(3, 2), ctx:exponential(4)
        e.Roll.poisson, e.Roll.choice = ctx:poisson(3) + ctx:poisson(300), ctx:choice { 1, 0, 2, 5 }
      end
    end
    world:system(support.merge(spec, options))
  end
end

describe("a distribution", function()
  after_each(support.cleanup)

  it("has the moments and the shape that its name says", function()
    local uniform, normal, waits = sample("uniform", -2, 5), sample("normal", 3, 2), sample("exponential", 4)
    has_moments(uniform, 1.5, 49 / 12)
    fits_curve(uniform, function(x) return (x + 2) / 7 end)
    has_moments(normal, 3, 4)
    fits_curve(normal, function(x) return normal_below((x - 3) / 2) end)
    has_moments(waits, 1 / 4, 1 / 16)
    fits_curve(waits, function(x) return 1 - math.exp(-4 * x) end)
    fits(sample("choice", { 1, 0, 2, 5 }), itself, { 1 / 8, 0, 2 / 8, 5 / 8 })
    fits(sample("choice", { wood = 3, stone = 1, gold = 0 }), itself, { wood = 0.75, stone = 0.25 })
  end)

  it("of Poisson is right for small and large means", function()
    for _, mean in ipairs { 0.3, 4, 29.9, 30, 500 } do
      local counts, chances = sample("poisson", mean), {}
      for k = 0, 1000 do
        chances[k] = math.exp(k * math.log(mean) - mean - libm.lgamma(k + 1))
      end
      has_moments(counts, mean, mean)
      fits(counts, itself, chances)
    end
    local huge = sample("poisson", 1e12)
    has_moments(huge, 1e12, 1e12)
    fits_curve(huge, function(k) return normal_below((k - 1e12) / 1e6) end)
    assert.equal(0, support.world():poisson(0))
  end)

  it("that is normal is exact into both tails", function()
    for power = 1, 53, 0.25 do
      local unit = math.floor(2 ^ (53 - power)) / 2 ^ 53
      local x = C.neap_bridge_normal(unit)
      assert.near(1, normal_below(x) / (unit + 2 ^ -54), 1e-13)
      assert.equal(-x, C.neap_bridge_normal(1 - 2 ^ -53 - unit))
    end
    assert.near(-8.29, C.neap_bridge_normal(0), 0.01)
  end)

  it("takes one draw, whatever its arguments", function()
    local world, plain = support.world(), support.world()
    world:uniform(0, 1)
    world:normal()
    world:exponential()
    world:poisson(1e6)
    world:choice { 1, 1 }
    for _ = 1, 5 do
      plain:random()
    end
    assert.equal(plain:random(), world:random())
  end)

  it("gives the same numbers in every kind of body, on any threads and through a save", function()
    local hash = support.deterministic(rolling {}, 4)
    for _, kind in ipairs { { parallel = true }, { compile = true }, { kernel = "chance.roll" } } do
      assert.equal(hash, (support.deterministic(rolling(kind), 4)))
    end
  end)

  it("refuses a bad argument in the same words in Lua and compiled, and draws nothing", function()
    local function failure(compile, case, x)
      local world = support.world()
      local loot = { wood = 1 }
      world:component("Odds", { case = "u8", x = "f64", list = { "f64", count = 2 } })
      world:spawn { Odds = { case = case, x = x, list = { x, x } } }
      world:system {
        name = "roll",
        write = { "Odds" },
        compile = compile,
        each = function(e, ctx)
          local odds = e.Odds
          if odds.case == 1 then odds.x = ctx:uniform(0, odds.x) end
          if odds.case == 2 then odds.x = ctx:normal(nil, odds.x) end
          if odds.case == 3 then odds.x = ctx:exponential(odds.x) end
          if odds.case == 4 then odds.x = ctx:poisson(odds.x) end
          if odds.case == 5 then odds.x = ctx:choice(odds.list) end
          if odds.case == 6 then odds.x = #ctx:choice(loot) + ctx:choice { "red", "blue" } end
          if odds.case == 7 then odds.x = ctx:choice(odds.x) end
        end,
      }
      return support.fails(function() world:step() end, " needs "):match "[^\n]*"
    end
    for _, case in ipairs {
      { 1, 0 / 0, "two finite bounds" },
      { 2, -1, "sd of 0 or more, not -1" },
      { 3, 0, "rate above 0, not 0" },
      { 4, 1e13, "mean from 0 to 1e12" },
      { 5, -2, "weights of 0 or more, not -2" },
      { 5, 0, "sum above 0" },
      { 6, 0, "list[math.random(#list)]" },
      { 7, 1, "a table of weights" },
    } do
      local message = failure(false, case[1], case[2])
      support.contains(message, case[3], "chance_spec.lua:")
      assert.equal(message, failure(true, case[1], case[2]))
    end
    local world = support.world()
    local hash = world:hash()
    support.fails(function() world:choice {} end, "sum above 0")
    assert.equal(hash, world:hash())
    world = support.world():use(rolling { kernel = "chance.roll", params = { scale = -1 } })
    support.fails(function() world:step() end, "neap_normal needs")
  end)
end)
