-- Work beside the tick when code is swapped under it: by reloading a pack, or by compiling a body.
local async = require "spec.support.async"
local compiling = require "spec.support.compiling"
local support = require "spec.support"
local fails = support.fails

describe("a pack with a step and a task in flight", function()
  after_each(support.cleanup)

  local function busy_world()
    local world = async.world { threads = 2 }
    world:task("square", { kernel = "async.square", params = { jitter = 3000 }, result = "Square" })
    world:background {
      name = "count",
      state = { n = "f64" },
      write = { "Out" },
      kernel = "async.count",
      params = { jitter = 3000 },
      apply = function(state, ctx) ctx.res.Out.n = state.n end,
    }
    world:system { name = "ask", kernel = "async.ask" }
    world:system { name = "tail", kernel = "async.nap", params = { wait = 3000 }, thread = "a", tail = true }
    local id = world:spawn { Seed = { n = 3 } }
    world:step()
    return world, id
  end

  it("is reloaded once they have finished with the old code", function()
    local library = support.compile("spec/fixtures/async.c", "-DEXTRA=100")
    local world, id = busy_world()
    world:reload_pack("async", library)
    world:step()
    assert.same({ 9, 1 }, { world:get(id, "Square").n, math.floor(world.res.Out.n) })
    world:step()
    assert.same({ 109, 10 }, { world:get(id, "Square").n, math.floor(world.res.Out.n / 10) })
  end)

  it("keeps the old code in all of them if a task's columns have changed", function()
    local library = support.compile("spec/fixtures/async.c", "-DEXTRA=100", "-DWAIT_TYPE=NEAP_I32")
    local world, plain = busy_world(), busy_world()
    fails(function() world:reload_pack("async", library) end, "the old code stays", 'task "square"', "other columns")
    world:step(3)
    plain:step(3)
    assert.equal(plain:hash(), world:hash())
  end)

  it("is unloaded with them", function()
    local world, id = busy_world()
    world:unload_pack "async"
    world:step(2)
    assert.same({ {}, false }, { world:plan(), world:has(id, "Square") })
    fails(function() world:remove_task "square" end, "unknown task")
  end)

  it("takes its Lua tasks and its patch of a background system with it", function()
    local world, folder = async.world(), support.folder() .. "/mod"
    assert(require("lfs").mkdir(folder))
    support.write(
      folder .. "/pack.lua",
      [[return { name = "mod", version = "1.0.0", declare = function(world)
        world:task("guess", { result = "Square", run = function() return true end })
        world:patch("count", function(spec) spec.step = function(state) state.n = state.n + 100 end end)
      end }]]
    )
    world:background {
      name = "count",
      state = { n = "f64" },
      write = { "Out" },
      step = function(state) state.n = state.n + 1 end,
      apply = function(state, ctx) ctx.res.Out.n = state.n end,
    }
    for _ = 1, 2 do
      world:pack(folder)
      world:step()
      world:unload_pack "mod"
      world:step()
    end
    world:step()
    assert.equal(202, world.res.Out.n)
  end)
end)

describe("compiling, beside the tick,", function()
  compiling.with_own_cache(before_each, after_each)

  local function herd(compile, thread)
    return function(world)
      local pull = 0
      world:component("At", { x = "f32", y = "f32" })
      world:component("Crowd", { sum = "f64", young = "entity" })
      world:index("near", { space = "At", cell = 2 })
      world:setup(function()
        world:spawn_many(30, { At = true, Crowd = true }, function(e, i) e.At.x = i end)
      end)
      world:system {
        name = "drift",
        write = { "At" },
        phase = "pre",
        compile = false,
        each = function(e, ctx) e.At.x = e.At.x + ctx:random() end,
      }
      world:system { name = "pull", run = function(ctx) pull = ctx.tick end }
      world:system {
        name = "look",
        thread = thread,
        compile = compile,
        read = { "At" },
        write = { "Crowd" },
        lookup = { "near", "At" },
        each = function(e, ctx)
          for id in ctx:near("near", e.At.x, e.At.y, 2) do
            e.Crowd.sum = e.Crowd.sum + ctx:get(id, "At").x + pull
          end
          local young = ctx:spawn { At = { x = e.At.x } }
          ctx:set(young, "At", { y = 1 })
          e.Crowd.young = young
        end,
      }
    end
  end

  it("gives a system on a named thread the same result", function()
    local hash, world = support.deterministic(herd(true, "audio"), 6)
    local entry = support.planned(world, "look")
    assert.same({ "compiled", "thread audio" }, { entry.body, entry.where })
    assert.equal(support.deterministic(herd(false), 6), hash)
  end)

  it("happens unasked under advance, to a system on a named thread but not to a tail", function()
    local function script(world)
      local function sum(e)
        local total = 0
        for i = 1, 200 do
          total = total + math.sqrt(i + e.A.n)
        end
        return total
      end
      world:component("A", { n = "f64" })
      world:spawn_many(500, { A = true })
      world:system { name = "work", thread = "a", write = { "A" }, each = function(e) e.A.n = sum(e) % 7 end }
      world:system { name = "show", thread = "a", tail = true, read = { "A" }, each = function(e) sum(e) end }
    end
    local world = support.world({ compile = true }):use(script)
    async.eventually(function() return world:advance(1, 4) and support.planned(world, "work").body == "compiled" end)
    assert.equal("it is a tail", support.planned(world, "show").not_compiled)
    world:step(2)
    local plain = support.world():use(script)
    plain:step(world.tick)
    assert.equal(plain:hash(), world:hash())
  end)
end)
