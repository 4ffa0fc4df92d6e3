local core = require "spec.support.core"
local neap = require "neap"
local support = require "spec.support"
local refuses = core.refuses

describe("a world", function()
  after_each(support.cleanup)

  it("runs the example script: particles drift with the wind, then expire", function()
    local world = support.world { dt = 0.25, params = { count = 10 } }
    world:use(require "spec.fixtures.blow")
    world:start()
    local id = world:spawn { Position = {}, Velocity = { y = 2 }, Life = {} }
    local frozen = world:spawn { Position = {}, Velocity = { x = 1 }, Frozen = true }
    world.res.Wind.x = 4
    world:step(2)
    assert.same({ x = 0.75, y = 1 }, world:get(id, "Position"))
    assert.same({ x = 0.5, y = 0 }, world:get(frozen, "Position"))
    world:step(9)
    assert.equal(12, world:count {})
    world:step()
    assert.equal(1, world:count {})
    assert.equal(12, world.tick)
    assert.matches("^%x+$", world:hash())
  end)

  it("runs each setup once, in order, before the next tick", function()
    local world, log = support.world(), {}
    world:setup(function() log[#log + 1] = "a" end)
    world:setup(function() log[#log + 1] = "b" end)
    world:system { name = "tick", run = function(ctx) log[#log + 1] = ctx.tick end }
    assert.same({}, log)
    world:start()
    assert.equal(0, world.tick)
    world:step(2)
    world:setup(function() log[#log + 1] = "c" end)
    world:step()
    assert.same({ "a", "b", 1, 2, "c", 3 }, log)
  end)

  it("gives params their defaults' types", function()
    local world = support.world { params = { count = "12", fast = "false", name = "007", rate = 0.5 } }
    assert.equal(12, world:param("count", 1))
    assert.is_false(world:param("fast", true))
    assert.equal("007", world:param("name", "x"))
    assert.equal(0.5, world:param("rate", 1))
    assert.equal(3, world:param("other", 3))
  end)

  it("gives a param that is asked for with no default the one that it had", function()
    local world = support.world { params = { count = "12" } }
    refuses(function() world:param "side" end, "has no default")
    world:param("side", 96)
    world:param("count", 1)
    assert.same({ 96, 96, 12 }, { world:param "side", world:param "side", world:param "count" })
  end)

  it("refuses a param of the wrong type, and one that no script asks for", function()
    local world = support.world { params = { count = "many", szie = 1 } }
    refuses(function() world:param("count", 1) end, "count", "number", "many")
    world:param("size", 1)
    refuses(function() world:step() end, "szie", "size")
  end)

  it("suggests the nearest name for an unknown option, method or choice", function()
    refuses(function() neap.world { thread = 2 } end, '"thread"', '"threads"')
    refuses(function() neap.world { on_error = "disabel" } end, "disabel", "disable")
    refuses(function() support.world():spwan {} end, "spwan", "spawn")
    refuses(function() support.world().step(1) end, "colon")
  end)

  it("refuses options that are out of range", function()
    local bad = { threads = { 0, -1, 1.5, 1e9, "2" }, dt = { 0, -1, 0 / 0, 1 / 0 }, seed = { 0.5, 0 / 0, "x" } }
    for key, values in pairs(bad) do
      for _, value in ipairs(values) do
        refuses(function() neap.world { [key] = value } end, key)
      end
    end
  end)

  it("refuses a script that is no function, and a count of ticks that is not whole", function()
    local world = support.world()
    refuses(function() world:use {} end, "function(world)")
    for _, ticks in ipairs { -1, 0.5, 0 / 0, "3" } do
      refuses(function() world:step(ticks) end, "ticks")
    end
    assert.same({ 0, false }, { world:step(0) })
  end)

  it("draws random numbers from its seed, in math.random's ranges", function()
    local a, b, c = support.world { seed = 5 }, support.world { seed = 5 }, support.world { seed = 6 }
    local first = a:random()
    assert.equal(first, b:random())
    assert.not_equal(first, c:random())
    local dice, spans, sum = {}, {}, 0
    for _ = 1, 2000 do
      dice[a:random(3)], spans[a:random(-1, 1)], sum = true, true, sum + a:random()
    end
    assert.same({ true, true, true }, dice)
    assert.same({ [-1] = true, [0] = true, [1] = true }, spans)
    assert.near(0.5, sum / 2000, 0.03)
    refuses(function() a:random(0) end, "interval")
    refuses(function() a:random(3, 2) end, "interval")
  end)

  it("has a hash that follows every part of its state", function()
    local world, seen = core.world(), {}
    local function changed()
      assert.is_nil(seen[world:hash()])
      seen[world:hash()] = true
    end
    changed()
    local id = world:spawn { Position = {} }
    changed()
    world:set(id, "Position", { y = 1 })
    changed()
    world:add(id, "Frozen")
    changed()
    world.res.Game.score = 1
    changed()
    world:random()
    changed()
    world:step()
    changed()
  end)

  it("refuses every use once closed, but closing again", function()
    local world = core.world()
    local id, game = world:spawn { Position = {} }, world.res.Game
    world:close()
    world:close()
    local methods = "spawn spawn_many despawn add set remove get has alive count each random step start run hash "
      .. "stats plan failures component resource system phase enable remove_system pack setup use param"
    for method in methods:gmatch "%S+" do
      refuses(function() world[method](world, id, "Position", {}) end, "closed")
    end
    refuses(function() game.score = 1 end, "closed")
    refuses(function() return world.res.Game.score end, "closed")
  end)

  it("stops its threads when it is collected unclosed #nowindows", function()
    local function threads() return tonumber(support.read("/proc/self/status"):match "Threads:%s*(%d+)") end
    local function abandon()
      local world = neap.world { threads = 4, params = { count = 100 } }
      world:use(require "spec.fixtures.blow")
      world:step(2)
      return threads()
    end
    collectgarbage()
    collectgarbage()
    local most = math.max(abandon(), abandon(), abandon())
    jit.flush()
    collectgarbage()
    collectgarbage()
    assert.is_true(threads() < most)
  end)

  it("lives on while a script holds only a view of its resource", function()
    local function orphan()
      local world = neap.world { threads = 1 }
      world:resource("Wind", { x = { "f32", default = 7 } })
      return world.res.Wind
    end
    local wind = orphan()
    collectgarbage()
    collectgarbage()
    assert.equal(7, wind.x)
  end)

  it("outlives the coroutine that made and first stepped it", function()
    local world = coroutine.wrap(function()
      local made = support.world { params = { count = 5 } }
      made:use(require "spec.fixtures.blow"):step()
      return made
    end)()
    collectgarbage()
    collectgarbage()
    world:step(200)
    assert.equal(0, world:count {})
  end)

  it("is independent of many others that step in turn", function()
    local worlds = {}
    for i = 1, 24 do
      worlds[i] = support.world { seed = i % 12, threads = i % 3 + 1, params = { count = 20 } }
      worlds[i]:use(require "spec.fixtures.blow")
    end
    for _ = 1, 3 do
      for _, world in ipairs(worlds) do
        world:step()
      end
    end
    for i = 1, 12 do
      assert.equal(worlds[i]:hash(), worlds[i + 12]:hash())
      assert.not_equal(worlds[i]:hash(), worlds[i + 1]:hash())
    end
  end)

  it("can be stepped from a system of another world", function()
    local outer, inner = core.world(), core.world()
    core.numbered(outer, 3)
    inner:system { name = "score", write = { "Game" }, run = function(ctx) ctx.res.Game.score = ctx.tick * 10 end }
    outer:system {
      name = "nest",
      write = { "Value" },
      each = function(e)
        inner:step()
        e.Value.n = e.Value.n + inner.res.Game.score
      end,
    }
    outer:step()
    assert.same({ 11, 22, 33 }, core.column(outer, "Value"))
  end)
end)
