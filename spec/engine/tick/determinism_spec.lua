local core = require "spec.support.core"
local support = require "spec.support"

local function hash_on_any_threads(prepare, ticks)
  local first, world
  for _, threads in ipairs { 1, 2, 8 } do
    world = core.probe { threads = threads }
    prepare(world)
    world:step(ticks)
    local result = { world:hash(), world:stats().dropped, world:spawn {} }
    first = first or result
    assert.same(first, result, threads .. " threads")
    assert.equal(threads > 1, world:stats().wakes > 0)
  end
  return first[1], world
end

local function tangle(world, count)
  local ids = core.numbered(world, count, { Link = {}, Position = {} })
  world:each({ write = { "Link" } }, function(e) e.Link.to = ids[world:random(count)] end)
end

local function churn(e, ctx)
  local choice, to, value = math.floor(ctx:random() * 8), e.Link.to, { n = e.Value.n }
  if choice == 0 then ctx:despawn(to) end
  if choice == 1 then ctx:add(to, "Copy", value) end
  if choice == 2 then ctx:set(to, "Copy", value) end
  if choice == 3 then ctx:remove(to, "Copy") end
  if choice == 4 then ctx:set(e.id, "Link", { to = e.id }) end
  if choice == 5 then ctx:spawn { Copy = value } end
end

local function roll(e, ctx) e.Value.n = e.Value.n + (ctx:random() + 2 * ctx:random()) end

describe("a result", function()
  after_each(support.cleanup)

  it("of the example script is the same on any threads, and differs by seed", function()
    local script = require "spec.fixtures.blow"
    local hash, world = support.deterministic(script, 5, { params = { count = 20000 } })
    assert.is_true(world:stats().wakes > 0)
    assert.not_equal(hash, support.deterministic(script, 5, { params = { count = 20000 }, seed = 2 }))
  end)

  it("of kernels with random numbers and every command is that of the same systems in Lua", function()
    local hash, threaded = hash_on_any_threads(function(world)
      tangle(world, 20000)
      world:system { name = "roll", kernel = "probe.roll" }
      world:system { name = "churn", kernel = "probe.churn" }
    end, 4)
    local world = core.world()
    tangle(world, 20000)
    world:system { name = "roll", write = { "Value" }, each = roll }
    world:system { name = "churn", read = { "Value", "Link" }, each = churn }
    world:step(4)
    assert.equal(hash, world:hash())
    assert.same(core.column(threaded, "Copy"), core.column(world, "Copy"))
    assert.is_true(world:stats().dropped > 0)
  end)

  it("of many systems in several phases is the same on any threads", function()
    hash_on_any_threads(function(world)
      tangle(world, 10000)
      world:system { name = "roll", kernel = "probe.roll", phase = "pre" }
      world:system { name = "breed", kernel = "probe.breed", phase = "pre", every = 3, params = { backwards = 1 } }
      world:system { name = "follow", kernel = "probe.follow" }
      world:system { name = "lua", write = { "Position" }, each = function(e, ctx) e.Position.x = ctx:random() end }
      world:system { name = "score", kernel = "probe.score", order = "shuffle" }
      world:system { name = "churn", kernel = "probe.churn" }
      world:system { name = "again", kernel = "probe.churn", phase = "post" }
    end, 6)
  end)

  it("of 1M spawns from one kernel in one tick loses none, and has the same ids on any threads", function()
    local parents
    local _, world = hash_on_any_threads(function(world)
      parents = core.numbered(world, 10000)
      world:system { name = "swarm", kernel = "probe.swarm", params = { count = 100 } }
    end, 1)
    local rows, wrong = 0, 0
    world:each({ read = { "Copy" }, with = { "Frozen" } }, function(e)
      rows = rows + 1
      if e.Copy.n ~= rows then wrong = wrong + 1 end
    end)
    assert.same({ 1e6, 0 }, { rows, wrong })
    assert.same({ n = 999900 }, world:get(world:get(parents[9999], "Link").to, "Copy"))
  end)

  it("is the same with the JIT off", function()
    local function hash()
      local world = core.world()
      tangle(world, 1500)
      world:each({ write = { "Position" } }, function(e) e.Position.x = world:random() - 0.5 end)
      world:component("Small", { i = "i8", u = "u32" })
      world:spawn_many(1500, { Small = {}, Position = {} })
      world:system { name = "roll", write = { "Value" }, each = roll }
      world:system { name = "churn", read = { "Value", "Link" }, each = churn }
      world:system {
        name = "round",
        write = { "Small", "Position" },
        each = function(e, ctx)
          e.Position.x = e.Position.x + ctx:random() / 3
          e.Position.y = e.Position.x * 1e7 % 1 + e.Small.i / e.Small.i
          e.Small.i, e.Small.u = ctx:random(-200, 200) / 1.5, (ctx:random() - 0.1) * 6e9
          e.Position.x = e.Position.x + e.Small.u % 7
        end,
      }
      world:step(5)
      return world:hash()
    end
    local compiled = hash()
    finally(jit.on)
    jit.off()
    jit.flush()
    assert.equal(compiled, hash())
  end)
end)

describe("the hash", function()
  after_each(support.cleanup)

  it("goes by an enum's names, and not by their order", function()
    local function hash(kinds, value)
      local world = support.world()
      world:component("Unit", { kind = kinds })
      world:spawn { Unit = { kind = value } }
      return world:hash()
    end
    assert.equal(hash({ "enum", "a", "b" }, "a"), hash({ "enum", "b", "a" }, "a"))
    assert.not_equal(hash({ "enum", "a", "b" }, "a"), hash({ "enum", "b", "a" }, "b"))
  end)
end)

describe("random's bounds", function()
  after_each(support.cleanup)

  it("must be whole, between ticks and in every kind of body", function()
    local function throw(e, ctx) e.Die.face = ctx:random(e.Die.low, e.Die.high) end
    for _, kind in ipairs { {}, { parallel = true }, { compile = true } } do
      for _, die in ipairs { { low = 0.75, high = 1.25 }, { low = 1, high = 6.5 }, { low = -0.5, high = 6 } } do
        local world = support.world { compile = true }
        support.fails(function() world:random(die.low, die.high) end, "whole bounds")
        world:component("Die", { low = "f32", high = "f32", face = "f32" })
        world:spawn { Die = die }
        world:system(support.merge({ name = "roll", write = { "Die" }, each = throw }, kind))
        support.fails(function() world:step() end, "whole bounds", die.low .. " to " .. die.high)
      end
    end
  end)
end)
