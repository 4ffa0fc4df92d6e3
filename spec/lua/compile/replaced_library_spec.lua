local compiling = require "spec.support.compiling"
local support = require "spec.support"

describe("a function of Lua's library that is replaced", function()
  compiling.with_own_cache(before_each, after_each)

  local SCRIPT = [[return function(world)
    world:component("A", { sum = "f64" })
    world:spawn { A = {} }
    world:system { name = "swap", run = function(ctx) if ctx.tick == 2 then %s end end }
    world:system { name = "s", write = { "A" }, %s, each = function(e) e.A.sum = e.A.sum * 10 + %s end }
  end]]

  local function make(swap, how, use)
    local world = support.world()
    world:reload(support.write(support.folder() .. "/script.lua", SCRIPT:format(swap, how, use)))
    return world
  end

  it("is the new one from then on, in each kind of body", function()
    for _, case in ipairs {
      { "math.floor = math.ceil", "math.floor(1.5)" },
      { "local m = math m.abs = function() return 2 end", "math.abs(-1)" },
      { "bit['b' .. 'and'] = bit.bxor", "bit.band(3, 1)" },
      { "select = function() return 2 end", "select(1, 1)" },
    } do
      for _, how in ipairs { "compile = false", "compile = true", "compile = false, parallel = true" } do
        local world = make(case[1], how, case[2])
        world:step(3)
        assert.equal(122, world:get(1, "A").sum, case[1] .. " with " .. how)
      end
    end
  end)

  it("is an error if a compiled body could not know of it", function()
    local world = make("rawset(math, 'sqrt', math.abs)", "compile = true", "math.sqrt(4)")
    assert.error_matches(function() world:step(3) end, 'math.sqrt was replaced during a tick, but system "s"')
  end)

  it("by the host between steps is the new one too", function()
    for _, how in ipairs { { compile = true }, { compile = false, parallel = true } } do
      local world, stock = support.world(), math.sinh
      world:component("A", { x = "f64" })
      world:spawn { A = {} }
      world:system(support.merge(how, { name = "s", write = { "A" }, each = function(e) e.A.x = math.sinh(2) end }))
      world:step(1)
      rawset(math, "sinh", math.abs)
      local ok = pcall(world.step, world)
      rawset(math, "sinh", stock)
      assert.same({ true, 2 }, { ok, world:get(1, "A").x })
    end
  end)
end)
