local adopt = require "neap.code.adopt"
local neap = require "neap"
local powers = require "neap.code.powers"
local support = require "spec.support"
local pow = neap.math.pow

local function value(source) return adopt.chunk(assert(load(powers.fold(source))))() end

describe("a power of constants", function()
  after_each(support.cleanup)

  it("is Neap's, and not the C library's, in a script and in what that loads", function()
    local base, exponent = 10, 0
    for i = 1, 100000 do
      exponent = i / 1000 % 9
      base = 2 + i % 97
      if pow(base, exponent) ~= load(("return %d ^ %.17g"):format(base, exponent))() then break end
    end
    local source, folder = ("%d ^ %.17g"):format(base, exponent), support.folder()
    assert.are_not.equal(pow(base, exponent), load("return " .. source)())
    local script = [[return function(world)
      world:resource("R", { a = "f64", b = "f64", c = "f64" })
      world.res.R = { a = %s, b = load "return %s"(), c = dofile(%q) }
    end]]
    local other, world = support.write(folder .. "/other.lua", "return " .. source), support.world()
    world:reload(support.write(folder .. "/main.lua", script:format(source, source, other)))
    local wanted, got = pow(base, exponent), world.res.R
    assert.same({ wanted, wanted, wanted }, { got.a, got.b, got.c })
  end)

  it("is folded in a file for a script that has a global named load", function()
    local folder, world = support.folder(), support.world()
    local script = [[function load() end
      local sum = dofile(%q) + loadstring "return 1"()
      return function(world) world:resource("R", { a = { "f64", default = sum } }) end]]
    world:reload(support.write(folder .. "/main.lua", script:format(support.write(folder .. "/b.lua", "return 2^3"))))
    assert.equal(9, world.res.R.a)
  end)

  it("is left at once if it has no value, however deep it is", function()
    local source = "return " .. ("("):rep(60) .. "1LL" .. (" ^ 2)"):rep(60)
    assert.equal(source, powers.fold(source))
  end)

  it("keeps Lua's precedence", function()
    for source, wanted in pairs {
      ["-2 ^ 2"] = -4,
      ["2 ^ 3 ^ 2"] = 512,
      ["(2 ^ 3) ^ 2"] = 64,
      ["2 ^ -1 ^ 2 * 3"] = 1.5,
      ["(-2) ^ (1 + 2)"] = -8,
      ["1e+1^0x2 .. ''"] = "100",
      ["1 .. 2 ^ 2"] = "14",
      ["math.abs(-3) ^ 2"] = 9,
      ["2 ^ 3 ^ #'ab'"] = 512,
      ["#'ab' ^ 1"] = false,
      ["(-10) ^ 999"] = -math.huge,
      ["1 / (-2) ^ -9999"] = -math.huge,
      ["(-0) ^ -1"] = -math.huge,
      ["(0 * -1) ^ -3"] = -math.huge,
      ["2LL ^ 3 == 8LL"] = true,
    } do
      assert.equal(wanted, pcall(value, "return " .. source) and value("return " .. source), source)
    end
    assert.is_nil(powers.fold("x = (1 + 2 ^ 0.3) ^ -(.5) ^ 2"):find "%^")
  end)

  it("is exact where it can be", function()
    for i = -22, 22 do
      assert.equal(tonumber("1e" .. i), value(("return 10 ^ %d"):format(i)))
      assert.equal(math.ldexp(1, 3 * i), value(("return 2 ^ %d"):format(3 * i)))
    end
  end)

  it("leaves strings, comments, other powers and line numbers alone", function()
    local source = "#!2^3\nx = '\\'2^3' .. \"2^3\" .. [=[]]2^3]=] -- 2^3\n--[[\n2^3]] y = a2^3 + 2^b + f(2)^3 + (a+2)^3"
    assert.equal(source, powers.fold(source))
    assert.equal("2^3", value "\239\187\191#! it's\nreturn '2^3'")
    assert.equal(8, value "local x = 2 ^ 3\n(tostring)(x) return x")
    assert.equal(3, value "local x = 2 ^ -- one\n3\nreturn debug.getinfo(1, 'l').currentline")
  end)
end)
