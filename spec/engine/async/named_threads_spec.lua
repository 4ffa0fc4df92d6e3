local async = require "spec.support.async"
local support = require "spec.support"
local fails = support.fails

---Commands, events, reductions, an observer and a kernel, all on `thread`.
local function mixed(thread, jitter)
  return function(world)
    async.declare(world)
    world:event("Big", { n = "f64" })
    world:spawn_many(40, { Seed = true }, function(e, i) e.Seed.n = i end)
    world:system { name = "grow", kernel = "async.grow", params = { jitter = jitter }, thread = thread }
    world:system {
      name = "split",
      thread = thread,
      write = { "Seed" },
      emit = { "Big" },
      reduce = { ["Out.n"] = "sum" },
      each = function(e, ctx)
        ctx:reduce("Out.n", e.Seed.n * ctx:random())
        if e.Seed.n <= 40 then return end
        ctx:emit("Big", { n = e.Seed.n })
        ctx:despawn(e.id)
      end,
    }
    world:system {
      name = "sow",
      thread = thread,
      consume = { "Big" },
      run = function(ctx)
        for big in ctx:events "Big" do
          ctx:spawn { Seed = { n = big.n % 7 } }
        end
      end,
    }
    world:observe {
      name = "mourn",
      thread = thread,
      read = { "Seed" },
      exit = function(e, ctx) ctx:spawn { Square = { n = e.Seed.n } } end,
    }
  end
end

local function hash_after(script, ticks)
  local world = support.world():use(script)
  world:step(ticks)
  return world:hash()
end

describe("a named thread", function()
  after_each(support.cleanup)

  it("computes what its systems and observers would in place", function()
    local hash, world = support.deterministic(mixed("audio", 200), 10)
    assert.equal(hash_after(mixed(nil, 0), 10), hash)
    assert.equal(10, world:count { with = { "Square" } })
  end)

  it("runs a Lua body over rows that a kernel would get gathered", function()
    local function hash(thread)
      local world = support.world()
      world:component("Count", { n = "f64" })
      world:component("Bonus", { n = "f64" }, { sparse = true })
      for i = 1, 8 do
        world:spawn { Count = {}, Bonus = i % 2 == 0 and { n = i } }
      end
      local function add(e) e.Count.n = e.Bonus and e.Bonus.n or -1 end
      world:system { name = "add", thread = thread, write = { "Count" }, optional = { "Bonus" }, each = add }
      world:step()
      return world:hash()
    end
    assert.equal(hash(nil), hash "audio")
  end)

  it("takes consecutive systems in one hand-over", function()
    local world = support.world():use(mixed "audio")
    world:remove_system "mourn"
    local before = async.thread(world, "audio").jobs
    world:step(5)
    assert.equal(5, async.thread(world, "audio").jobs - before)
  end)

  it("lets systems be placed, moved back and removed while the world runs", function()
    local world, plain = support.world():use(mixed()), support.world():use(mixed())
    for _, thread in ipairs { "audio", "video", false } do
      world:patch("split", function(spec) spec.thread = thread or nil end)
      assert.equal(thread and "thread " .. thread or "main thread", world:plan()[2].where)
      world:step(2)
    end
    plain:step(6)
    assert.equal(plain:hash(), world:hash())
  end)

  it("sees what the main thread's systems before it have done to captured values", function()
    local world, level = async.world(), 0
    world:system { name = "raise", run = function() level = level + 1 end }
    world:system { name = "copy", thread = "a", write = { "Out" }, run = function(ctx) ctx.res.Out.n = level end }
    world:step(3)
    assert.equal(3, world.res.Out.n)
  end)

  it("runs finalizers at close, and tails on a copy, and shows in the plan and the profile", function()
    local path = support.write(
      support.folder() .. "/tail.lua",
      [[return function(world)
        world:component("A", { n = "f64" })
        world:resource("R", { n = "f64" })
        world:spawn { A = true }
        world:observe { name = "free", thread = "audio", read = { "A" }, exit = function(e) print("exit", e.A.n) end }
        world:system { name = "play", thread = "audio", tail = true, read = { "A", "R" }, each = function(e, ctx)
          for _ = 1, 1e6 do end
          print(ctx.tick, e.A.n, ctx.res.R.n)
        end }
        world:system { name = "add", write = { "A", "R" }, each = function(e, ctx)
          e.A.n, ctx.res.R.n = e.A.n + 1, ctx.res.R.n + 10
        end }
      end]]
    )
    local code, out, said = support.neap("run", path, "--ticks", 3, "--profile")
    assert.equal(0, code, said)
    assert.equal("1\t0\t0\n2\t1\t10\n3\t2\t20\nexit\t3\n", out)
    assert.matches("\naudio +named +%a+ +[%d.]+%%", said)
    assert.matches("thread audio: a tail", select(2, support.neap("plan", path)), 1, true)
  end)

  it("reports a tail's failure at its next run", function()
    local world = async.world()
    world:system { name = "play", thread = "a", tail = true, run = function(ctx) ctx:spawn {} end }
    world:step()
    fails(function() world:step() end, "named_threads_spec.lua:", "works on a copy", 'system "play"')
  end)

  local function failing_tail(world)
    world:system {
      name = "play",
      thread = "a",
      tail = true,
      run = function(ctx) return ctx.tick == 2 and error "no sound" end,
    }
  end

  it("reports the failure of a tail's last run at close", function()
    local world = support.world():use(failing_tail)
    world:step(2)
    fails(function() world:close() end, "named_threads_spec.lua:", "no sound", 'system "play"')
  end)

  it("saves a tail's failure that is still to be reported, and forgets it when an earlier tick is restored", function()
    local world, other = support.world():use(failing_tail), support.world():use(failing_tail)
    local first = world:snapshot()
    world:step(2)
    other:restore(world:snapshot())
    fails(function() other:step() end, "no sound")
    world:restore(first)
    assert.equal(1, (world:step()))
  end)

  it("refuses what can't run there, with the reason", function()
    local function declare(spec)
      local world = async.world()
      world:component("Sound", { source = "object" })
      spec.name, spec.thread, spec.each = "s", spec.thread == nil and "audio" or nil, spec.each or function() end
      return function() world:system(spec) end
    end
    fails(declare { read = { "Sound" } }, 'thread "audio"', "Sound.source is an object")
    fails(declare { with = { "Seed" }, parallel = true }, "all threads")
    fails(declare { with = { "Seed" }, each = function() return os.time() end }, "os")
    fails(declare { write = { "Seed" }, tail = true }, "only reads", "Seed under write")
    fails(declare { read = { "Seed" }, tail = true, compile = true }, "would do nothing")
    fails(declare { read = { "Seed" }, tail = true, thread = false }, "needs a thread")
  end)
end)

describe("the monitor", function()
  after_each(support.cleanup)

  it("has an entity for each thread, is read-only, and is outside the hash", function()
    local world = support.world({ threads = 3 }):use(mixed "audio")
    local hash, monitor = world:hash(), world:monitor()
    assert.equal(4, monitor:count { with = { "Thread" } })
    assert.equal("idle", async.thread(world, "audio").health)
    fails(function() monitor:spawn {} end, "read-only")
    fails(function() monitor:each({ write = { "Thread" } }, print) end, "read-only")
    assert.equal(hash, world:hash())
  end)
end)

describe("work beside the tick", function()
  after_each(support.cleanup)

  local function everything(jitter, spins)
    local function dawdle()
      for _ = 1, spins do
        tostring(spins)
      end
    end
    return function(world)
      mixed("audio", jitter)(world)
      world:task("square", { kernel = "async.square", params = { jitter = jitter }, result = "Square" })
      world:task("reseed", { result = "Seed", run = function(n) return dawdle() or { n = n % 30 } end })
      world:system { name = "ask", kernel = "async.ask", every = 2 }
      world:system {
        name = "reseed",
        parallel = true,
        changed = { "Square" },
        each = function(e, ctx) ctx:submit("reseed", e.Square.n, { entity = e.id, ticks = ctx:random(3) }) end,
      }
      local function apply(state, ctx) ctx:spawn { Seed = { n = math.floor(state.n) } } end
      local state, params = { n = "f64" }, { jitter = jitter }
      world:background { name = "a", state = state, kernel = "async.count", params = params, apply = apply }
      world:background {
        name = "b",
        state = state,
        step = function(own) own.n = dawdle() or own.n + 2 end,
        apply = apply,
      }
    end
  end

  it("gives one hash whatever delays its steps and tasks, stepped or advanced", function()
    local expected = hash_after(everything(0, 0), 12)
    assert.equal(expected, (support.deterministic(everything(150, math.random(2000)), 12)))
    local world = support.world({ threads = 3 }):use(everything(150, 500))
    async.eventually(function() return world:advance(world.tick < 12 and 1 / 60 or 0, 1) and world.tick == 12 end)
    assert.equal(expected, world:hash())
  end)

  it("ends cleanly when a world is closed with Lua in flight", function()
    for ticks = 1, 3 do
      local world = support.world({ threads = 2 }):use(everything(300, 1000))
      assert.equal(ticks, (world:step(ticks)))
      world:close()
    end
  end)
end)
