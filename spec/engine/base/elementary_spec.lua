-- Every way to call the elementary functions gives the same bits. spec/engine/base/elementary tests those bits.
local compiling = require "spec.support.compiling"
local native = require "neap.base.native"
local support = require "spec.support"

local NAMES = {}
for name in ("sin cos tan asin acos atan atan2 sinh cosh tanh exp log log2 log10 pow"):gmatch "%S+" do
  NAMES[#NAMES + 1] = name
end

local function shown(values)
  local texts = {}
  for i, name in ipairs(NAMES) do
    texts[name] = ("%a"):format(values[i])
  end
  return texts
end

local function expected(input)
  local values = {}
  for i, name in ipairs(NAMES) do
    local call = native.C["neap_bridge_" .. name]
    values[i] = (name == "atan2" or name == "pow") and call(input.x, input.y) or call(input.x)
  end
  return shown(values)
end

-- There are enough rows that a C library's functions would differ in some.
local function populated(options)
  local world, inputs = support.world(options), {}
  world:component("In", { x = "f64", y = "f64" })
  world:component("Out", { values = { "f64", count = 15 } })
  for i = 1, 2000 do
    local input = { x = (i - 500) / 997, y = i / 301 - 3 }
    inputs[world:spawn { In = input, Out = {} }] = input
  end
  return world, inputs
end

local function assert_results(world, inputs)
  for id, input in pairs(inputs) do
    assert.same(expected(input), shown(world:get(id, "Out").values))
  end
end

describe("the elementary functions", function()
  compiling.with_own_cache(before_each, after_each)

  it("are each the function of that name", function()
    local wanted = {
      sin = 0.479425538604,
      cos = 0.877582561890,
      tan = 0.546302489844,
      asin = 0.523598775598,
      acos = 1.047197551197,
      atan = 0.463647609001,
      atan2 = 0.165148677415,
      sinh = 0.521095305494,
      cosh = 1.127625965206,
      tanh = 0.462117157260,
      exp = 1.648721270700,
      log = -0.693147180560,
      log2 = -1,
      log10 = -0.301029995664,
      pow = 0.125,
    }
    for name, text in pairs(expected { x = 0.5, y = 3 }) do
      assert.near(wanted[name], tonumber(text), 1e-12, name)
    end
  end)

  for kind, on_error in pairs { plain = "stop", guarded = "disable" } do
    it(("give a kernel in a %s world what they give Lua"):format(kind), function()
      local world, inputs = populated { on_error = on_error, threads = 2 }
      world:pack(support.library "maths")
      world:system { name = "apply", kernel = "maths.apply" }
      world:step()
      assert_results(world, inputs)
    end)
  end

  it("can be called by a task's kernel", function()
    local world, input = populated(), { x = 0.3, y = 1.7 }
    local id = world:spawn { In = input }
    world:pack(support.library "maths")
    world:task("apply", { kernel = "maths.apply", result = "Out" })
    world:system { name = "ask", run = function(ctx) ctx:submit("apply", input, { entity = id, ticks = 1 }) end }
    world:step(2)
    assert_results(world, { [id] = input })
  end)

  it("can be called under neap pack test", function()
    local out = support.exits(0, "pack", "test", support.library "maths")
    assert.matches("ok +maths%.apply\n", out)
  end)

  it("are what a compiled body calls", function()
    local world, inputs = populated()
    world:system {
      name = "apply",
      read = { "In" },
      write = { "Out" },
      compile = true,
      each = function(e)
        local x, y, out = e.In.x, e.In.y, e.Out.values
        out[1], out[2], out[3] = math.sin(x), math.cos(x), math.tan(x)
        out[4], out[5], out[6], out[7] = math.asin(x), math.acos(x), math.atan(x), math.atan2(x, y)
        out[8], out[9], out[10] = math.sinh(x), math.cosh(x), math.tanh(x)
        out[11], out[12], out[13], out[14] = math.exp(x), math.log(x), math.log(x, 2), math.log10(x)
        out[15] = math.pow(x, y)
      end,
    }
    world:step()
    assert_results(world, inputs)
  end)
end)
