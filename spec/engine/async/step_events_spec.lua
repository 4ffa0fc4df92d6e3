local support = require "spec.support"
local fails = support.fails

local bells = dofile "spec/fixtures/saves/bells.lua"

local function emitting(step, options)
  local world = support.world(options)
  world:event("Ring", { n = "i32" })
  world:background { name = "tower", emit = { "Ring" }, step = step }
  return world
end

describe("a background step's events", function()
  after_each(support.cleanup)

  it("land with its result, in order, with their strings, lists and delays", function()
    local world = support.world():use(bells)
    world:post("tower", "news")
    world:step()
    assert.equal("", world.res.Heard.text)
    world:step()
    assert.equal("news:0::0 tick1:1:1,1:0.5", world.res.Heard.text)
    assert.equal(1, #world:events "Hush")
    world:step(2)
    assert.equal("bell:-1::0 tick3:3:1,3:0.5", world.res.Heard.text)
  end)

  it("give one hash on any threads and through a save", function() support.deterministic(bells, 8) end)

  it("are hashed while they wait, in their order", function()
    local function hash_of(first, second)
      local world = emitting(function(_, ctx)
        ctx:emit("Ring", { n = ctx.tick * first })
        ctx:emit("Ring", { n = ctx.tick * second })
      end)
      world:step()
      return world:hash()
    end
    assert.equal(hash_of(1, 2), hash_of(1, 2))
    assert.not_equal(hash_of(1, 2), hash_of(2, 1))
  end)

  it("are neither hashed nor saved if they are transient", function()
    local function sparking(sparks)
      local world = support.world()
      world:event("Ring", { n = "i32" })
      world:event("Spark", {}, { transient = true })
      local function step(_, ctx)
        for _ = 1, sparks do
          ctx:emit "Spark"
        end
        ctx:emit "Ring"
      end
      world:background { name = "tower", emit = { "Ring", "Spark" }, step = step }
      world:step()
      return world
    end
    local world = sparking(2)
    assert.equal(sparking(0):hash(), world:hash())
    world:restore(world:snapshot():bytes())
    world:step()
    assert.same({ 1, 0 }, { #world:events "Ring", #world:events "Spark" })
  end)

  it("last through a snapshot, a delta, a patch, a reload and a failed use", function()
    local world, peer = support.world():use(bells), support.world():use(bells)
    world:step()
    local snapshot, hash = world:snapshot(), world:hash()
    peer:restore(snapshot:bytes())
    world:step()
    peer:apply(world:delta(snapshot))
    assert.equal(world:hash(), peer:hash())
    world:restore(snapshot)
    assert.equal(hash, world:hash())
    world:patch("tower", function(spec) spec.deadline = 5 end)
    fails(function()
      world:use(function() error "no" end)
    end, "no")
    world:reload(bells)
    world:step()
    assert.equal(peer:hash(), world:hash())
  end)

  it("keep the default of an object field through a restore", function()
    local world = support.world()
    world:event("Ring", { bell = { "object", default = { name = "tenor" } } })
    world:component("Junk", { it = "object" })
    world:background { name = "tower", every = 3, emit = { "Ring" }, step = function(_, ctx) ctx:emit "Ring" end }
    world:step(3)
    world:restore(world:snapshot():bytes())
    for _ = 1, 3 do
      world:spawn_many(2000, { Junk = {} }, function(e) e.Junk.it = {} end)
      world:step()
    end
    assert.equal("tenor", world:events("Ring")[1].bell.name)
  end)

  it("come out of a save file", function()
    local world = support.world():use(bells)
    world:load "spec/fixtures/saves/bells.neap"
    world:step()
    assert.equal("tick2:2:1,2:0.5", world.res.Heard.text)
  end)

  it("are dropped, with a word from a load, once the system no longer emits them", function()
    local world = emitting(function(_, ctx) ctx:emit "Ring" end)
    world:step()
    local snapshot = world:snapshot()
    world:patch("tower", function(spec)
      spec.emit, spec.step = nil, function() end
    end)
    local hash = world:hash()
    support.contains(table.concat(world:restore(snapshot)), 'dropped: Ring from the step of "tower"')
    assert.equal(hash, world:hash())
  end)

  it("are dropped if the step fails", function()
    local world = emitting(function(_, ctx)
      ctx:emit("Ring", { n = ctx.tick })
      if ctx.tick == 1 then error "cracked" end
    end)
    world:step()
    fails(function() world:step() end, "cracked")
    world:step(2)
    assert.equal(1, #world:events "Ring")
    assert.equal(2, world:events("Ring")[1].n)
  end)

  it("are kept if apply fails, until the tick is finished", function()
    local world, is_broken = emitting(function(_, ctx) ctx:emit "Ring" end), { true }
    world:patch("tower", function(spec)
      function spec.apply() assert(not is_broken[1], "cracked") end
    end)
    fails(function() world:step(2) end, "cracked")
    is_broken[1] = false
    world:step()
    assert.equal(1, #world:events "Ring")
  end)

  it("are checked as any event is", function()
    local function refuses(step, ...)
      fails(function() emitting(step):step(2) end, ...)
    end
    refuses(function(_, ctx) ctx:emit "Bang" end, "step_events_spec.lua", "add it to emit")
    refuses(function(_, ctx) ctx:emit("Ring", { m = 1 }) end, 'Ring has no field "m"')
    refuses(function(_, ctx) ctx:emit("Ring", {}, { after = -1 }) end, "after must be")
    refuses(function(_, ctx) ctx:spawn {} end, 'a step\'s ctx has no "spawn"')
  end)
end)

describe("a thread's init", function()
  after_each(support.cleanup)

  local function build(count)
    local built = { uses = 0 }
    for i = 1, count do
      built[i] = math.random(1000)
    end
    return built
  end

  local function script(world)
    world:component("Roll", { n = "f64" })
    world:resource("Out", { n = "f64" })
    world:spawn_many(3, { Roll = {} })
    world:system {
      name = "roll",
      thread = "dice",
      write = { "Roll" },
      each = function(e, ctx) e.Roll.n = e.Roll.n + ctx.thread[math.random(#ctx.thread)] end,
    }
    world:system { name = "show", thread = "dice", tail = true, run = function(ctx) return ctx.thread[10] + 1 end }
    world:thread("dice", { init = build, argument = 10 })
    world:background {
      name = "tide",
      state = { n = "f64" },
      write = { "Out" },
      init = build,
      argument = 20,
      step = function(state, ctx) state.n = state.n + ctx.thread[ctx:random(20)] end,
      apply = function(state, ctx) ctx.res.Out.n = state.n end,
    }
  end

  it("builds the same whenever it runs, so the hash holds through a save and a reload", function()
    local hash = support.deterministic(script, 6)
    local world = support.world():use(script)
    world:step(3)
    world:reload(script)
    world:step(3)
    assert.equal(hash, world:hash())
  end)

  it("runs once for all the bodies of its thread, and again in a fresh Lua state #nosanitize", function()
    local world = support.world { on_error = "disable", deadline = 0.1 }
    local function use(ctx)
      ctx.thread.uses = ctx.thread.uses + 1
      while ctx.input == "hang" do
        ctx.thread.is_stuck = true
      end
      return ctx.thread.uses
    end
    world:thread("dice", { init = build, argument = 1 })
    world:system { name = "a", phase = "manual", thread = "dice", run = use }
    world:system { name = "b", phase = "manual", thread = "dice", run = use }
    assert.same({ 1, 2, 3 }, { world:run "a", world:run "b", (world:run "a") })
    world:run("a", "hang")
    assert.equal(1, world:run "b")
  end)

  it("fails the system that needed it", function()
    local world = support.world()
    world:background { name = "tide", init = function(why) error(why) end, argument = "dry", step = function() end }
    fails(function() world:step(2) end, "step_events_spec.lua", "dry", "tide")
  end)

  it("is refused where it would do nothing, and goes with a failed use", function()
    local world = support.world()
    fails(function()
      world:use(function()
        world:thread("dice", { init = build, argument = 1 })
        world:thread("dice", { init = build })
      end)
    end, "already has an init")
    world:system { name = "roll", thread = "dice", run = function(ctx) return ctx.thread end }
    fails(function() world:step() end, 'ctx has no "thread"')
    fails(function() world:thread("dice", { init = build }) end, 'has already run system "roll"')
    fails(function() world:background { name = "tide", argument = 1, step = build } end, "only `init` takes")
  end)
end)
