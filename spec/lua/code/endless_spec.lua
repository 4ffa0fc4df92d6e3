-- World code that never ends.
local support = require "spec.support"
local world_code = require "spec.support.world_code"
local fails, pack = support.fails, world_code.pack

describe("world code", function()
  after_each(support.cleanup)

  describe("that never ends fails as a hang #nosanitize", function()
    local LOOPS = {
      "while true do end",
      "repeat local _ = {} until false",
      "::again:: goto again",
      "for _ = 1, math.huge do end",
      "local n = 0 for _ = 1, 2, n do end",
      "local list = { 1 } for i in ipairs(list) do list[i + 1] = i < 1e3 or nil while i == 1e3 do end end",
      "for _ in function() return 1 end do end",
      "local function spin() return spin() end spin()",
      "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(200)",
      "local function pass(x) return tonumber(x) end while pass(1) do for _ = 1, 2 do end end",
      "while true do pcall(function() while true do end end) end",
    }

    it("in a system, and the world goes on", function()
      local world = support.world { on_error = "disable", deadline = 0.05 }
      for i, loop in ipairs(LOOPS) do
        world:system { name = "loop" .. i, run = assert(load(loop, "@loop.lua")) }
      end
      assert.equal(3, world:step(3))
      assert.equal(#LOOPS, #world:failures())
      for _, failure in ipairs(world:failures()) do
        assert.equal("hang", failure.kind)
        support.contains(failure.message, "loop.lua:1: it hung")
      end
    end)

    it("in a pack's manifest or its declare, which is named", function()
      local folder, world = support.folder(), support.world { deadline = 0.1 }
      local early = pack(folder, "early", "while true do end")
      local late = pack(folder, "late", "return { NAME, declare = function() while true do end end }")
      fails(function() world:pack(early) end, 'the pack "early"', "pack.lua:1: it hung")
      fails(function() world:pack(late) end, 'the pack "late"', "pack.lua:1: it hung")
      assert.equal(1, world:step())
    end)

    it("in a script, a setup or a metric, after ten deadlines", function()
      local function forever()
        while true do
        end
      end
      local world = support.world { deadline = 0.01 }
      fails(function() world:use(forever) end, "it hung", "deadline of 0.1 s")
      world:metric("m", forever)
      fails(function() world:measure() end, 'metric "m"', "it hung")
      world:setup(forever)
      fails(function() world:step() end, "it hung")
      assert.equal(1, world:step())
    end)

    it("but not in a setup that goes on making entities", function()
      local world, now = support.world { deadline = 0.05 }, require("neap.base.native").C.neap_bridge_now
      world:setup(function()
        local stop = now() + 0.8
        while now() < stop do
          if math.random(1000) == 1 then world:spawn {} end
        end
      end)
      assert.equal(1, world:step())
    end)
  end)
end)
