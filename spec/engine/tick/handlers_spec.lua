local neap = require "neap"
local support = require "spec.support"

describe("an on system", function()
  local world, log
  local function declare(w)
    w:event("A", { n = "i32", who = "entity" })
    w:event("B", { n = "i32" })
    w:component("Guest", { n = "i32" })
    w:resource("Game", { paused = "bool", total = "f64" })
  end
  local function fresh(options)
    world, log = support.world(support.merge({ dt = 1 }, options)):use(declare), neap.transient {}
  end
  before_each(fresh)
  after_each(support.cleanup)

  ---Declares one that logs its calls, and then does what `spec.run` does.
  local function handler(name, spec)
    local more, into = spec.run, log
    function spec.run(ctx, event)
      if more then more(ctx, event) end
      into[#into + 1] = ("%s %d at %g in %d"):format(name, event.n, ctx.time, ctx.tick)
    end
    world:system(support.merge(spec, { name = name }))
  end

  it("is called in order of time, then of emission, then as listed, and in this tick for what it schedules", function()
    handler("late", { on = "A", after = "early" })
    handler("early", {
      on = "A",
      emit = { "B" },
      run = function(ctx, a)
        if a.n == 1 then ctx:emit("B", { n = 4 }, { after = 0.2 }) end
        if a.n == 2 then ctx:emit("A", { n = 5 }, { after = 0.8 }) end
      end,
    })
    handler("b", { on = "B" })
    world:emit("B", { n = 3 }, { after = 0.3 })
    world:emit("A", { n = 2 }, { after = 0.3 })
    world:emit("A", { n = 1 }, { after = 0.1 })
    world:emit("B", { n = 0 })
    world:step(2)
    assert.same({
      "b 0 at 0 in 1",
      "early 1 at 0.1 in 1",
      "late 1 at 0.1 in 1",
      "b 3 at 0.3 in 1",
      "early 2 at 0.3 in 1",
      "late 2 at 0.3 in 1",
      "b 4 at 0.3 in 1",
      "early 5 at 1.1 in 2",
      "late 5 at 1.1 in 2",
    }, log)
  end)

  it("takes events of different kinds in their emitters' listed order, whatever their stages", function()
    world:spawn { Guest = {} }
    world:system { name = "count", write = { "Guest" }, parallel = true, each = function() end }
    local function first(_, ctx) ctx:emit("A", { n = 1 }) end
    world:system { name = "first", read = { "Guest" }, emit = { "A" }, parallel = true, each = first }
    world:system { name = "second", emit = { "B" }, run = function(ctx) ctx:emit("B", { n = 2 }) end }
    handler("b", { on = "B" })
    handler("a", { on = "A" })
    assert.is_true(support.planned(world, "second").stage < support.planned(world, "first").stage)
    world:step()
    assert.same({ "a 1 at 1 in 1", "b 2 at 1 in 1" }, log)
  end)

  it("follows its phase's other systems, shares events with consumers, and hears later phases next tick", function()
    world:emit("A", { n = 1 })
    handler("on", { on = "A", run = function(ctx, a) return a.n == 1 and ctx:emit("A", { n = 2 }) end })
    world:system { name = "plain", run = function() log[#log + 1] = "plain" end }
    local function consume(ctx)
      for a in ctx:events "A" do
        log[#log + 1] = "consumed " .. a.n
        if a.n == 2 then ctx:emit("A", { n = 3 }) end
      end
    end
    world:system { name = "consume", phase = "post", consume = { "A" }, emit = { "A" }, run = consume }
    assert.same({ "plain", "on", "consume" }, support.systems(world))
    assert.same({ "A" }, support.planned(world, "on").uses.on)
    world:step()
    world:restore(world:snapshot())
    world:step()
    assert.equal(
      "plain; on 1 at 0 in 1; on 2 at 0 in 1; consumed 1; consumed 2; plain; on 3 at 1 in 2; consumed 3",
      table.concat(log, "; ")
    )
  end)

  it("sees the commands of the calls before it, with real ids, in searches too", function()
    world:index("guests", { key = { "Guest.n" } })
    handler("come", {
      on = "B",
      emit = { "A" },
      run = function(ctx, b) ctx:emit("A", { n = b.n, who = ctx:spawn { Guest = { n = b.n } } }, { after = 0.1 }) end,
    })
    handler("go", {
      on = "A",
      lookup = { "guests" },
      edit = { "Guest" },
      run = function(ctx, a)
        assert(ctx:first("guests", a.n) == a.who and ctx:get(a.who, "Guest").n == a.n)
        ctx:despawn(a.who)
      end,
    })
    for n = 1, 3 do
      world:emit("B", { n = n }, { after = n * 0.06 })
    end
    world:step()
    assert.same({ 6, 0 }, { #log, world:count() })
  end)

  it("draws afresh in each call, reduces over the tick's calls, and can stop the run", function()
    local drawn = {}
    handler("sum", {
      on = "A",
      reduce = { ["Game.total"] = "sum" },
      run = function(ctx, a)
        drawn[ctx:random()] = true
        ctx:reduce("Game.total", a.n)
        ctx:stop()
      end,
    })
    for n = 1, 4 do
      world:emit("A", { n = n }, { after = 5 })
    end
    assert.same({ 5, true }, { world:step(100) })
    assert.same({ 10, 4 }, { world.res.Game.total, #require("neap.base.tables").sorted_keys(drawn) })
    world:step(10)
    assert.equal(0, world.res.Game.total)
  end)

  it("holds delayed events while its when is false, misses any while disabled, and keeps its own if patched", function()
    handler("pause", { on = "B", write = { "Game" }, run = function(ctx, b) ctx.res.Game.paused = b.n == 1 end })
    handler("a", { on = "A", when = "not Game.paused" })
    for n = 1, 5 do
      world:emit("A", { n = n }, { after = n * 0.3 })
    end
    world:emit("B", { n = 1 }, { after = 0.4 })
    world:emit("B", { n = 0 }, { after = 0.7 })
    world:step()
    world:enable("a", false)
    world:step()
    world:enable "a"
    world:emit("A", { n = 6 })
    world:patch("a", function(spec) spec.when = nil end)
    world:step()
    assert.equal(
      "a 1 at 0.3 in 1, pause 1 at 0.4 in 1, pause 0 at 0.7 in 1, a 2 at 0.7 in 1, a 3 at 0.9 in 1, a 6 at 2 in 3",
      table.concat(log, ", ")
    )
  end)

  it("takes the delayed events of a pause in order as that ends, and no plain one, also after a load", function()
    local path, hashes = support.folder() .. "/paused.neap", {}
    local function again(ctx, a) return a.n == 3 and ctx:emit("A", { n = 3 }, { after = 1.5 }) end
    for _, loads in ipairs { false, true } do
      fresh()
      handler("a", { on = "A", when = "not Game.paused", run = again })
      handler("b", { on = "B", when = "not Game.paused" })
      if loads then
        world:load(path)
      else
        world.res.Game.paused = true
        world:emit("A", { n = 3 }, { after = 3.1 })
        world:emit("B", { n = 2 }, { after = 2 })
        world:emit("A", { n = 1 }, { after = 0.5 })
        world:emit("A", { n = 9 })
        world:step(10)
        world:emit("B", { n = 4 })
        world:save(path)
      end
      world.res.Game.paused = false
      world:step(2)
      local expected = "a 1 at 10 in 11, b 2 at 10 in 11, a 3 at 10 in 11, b 4 at 10 in 11, a 3 at 11.5 in 12"
      assert.equal(expected, table.concat(log, ", "))
      hashes[#hashes + 1] = world:hash()
    end
    assert.equal(hashes[1], hashes[2])
  end)

  it("takes thousands of held events one at a time, if each call shuts it and another opens it", function()
    local heard = 0
    local function serve(ctx, a)
      heard = heard + (a.n == heard + 1 and 1 or 0)
      ctx.res.Game.paused = true
      ctx:emit("B", nil, { after = 1e-5 })
    end
    world:system { name = "serve", on = "A", when = "not Game.paused", write = { "Game" }, emit = { "B" }, run = serve }
    world:system { name = "free", on = "B", write = { "Game" }, run = function(ctx) ctx.res.Game.paused = false end }
    for n = 1, 50000 do
      world:emit("A", { n = n }, { after = 0.25 })
    end
    world:step()
    assert.equal(50000, heard)
  end)

  it("fails rather than hold delayed events without bound", function()
    handler("a", { on = "A", when = "Game.paused" })
    local function flood(ctx)
      for _ = 1, 100000 do
        ctx:emit("A", nil, { after = 1 })
      end
    end
    world:system { name = "flood", emit = { "A" }, run = flood }
    assert.error_matches(function() world:step(50) end, "4,000,000 delayed events of A wait for its `when`")
    assert.equal(41, world.tick)
  end)

  it("goes on from a call that failed, with no event lost or handled twice, also after a reload", function()
    local path = support.folder() .. "/script.lua"
    local function script(failing)
      return support.write(
        path,
        ([[
        return function(world)
          world:event("Tick", { n = "i32" })
          world:component("Mark", { n = "f64" })
          world:resource("Sum", { all = "f64", tick = "f64" })
          world:setup(function() world:emit("Tick", { n = 1 }) end)
          world:system { name = "first", on = "Tick", write = { "Sum" }, run = function(ctx, tick)
            ctx.res.Sum.all = ctx.res.Sum.all / 2 + tick.n + ctx:random()
          end }
          world:system { name = "second", on = "Tick", reduce = { ["Sum.tick"] = "sum" }, run = function(ctx, tick)
            ctx:spawn { Mark = { n = ctx:random() } }
            ctx:emit("Tick", { n = tick.n + 1 }, { after = 0.125 })
            ctx:reduce("Sum.tick", tick.n)
            if tick.n == %d then error "not now" end
          end }
        end]]):format(failing)
      )
    end
    local sound = support.world({ dt = 1 }):use(dofile(script(0)))
    sound:step(2)
    world = support.world({ dt = 1 }):use(dofile(script(13)))
    for _ = 1, 2 do
      support.fails(function() world:step(2) end, "not now", '(system "second", tick 2)')
      assert.equal(12, world:count())
    end
    world:reload(script(0))
    world:step()
    assert.equal(sound:hash(), world:hash())
  end)

  it("is switched off by a failure under disable, and the others go on", function()
    fresh { on_error = "disable" }
    handler("bad", { on = "A", run = function(ctx) error(ctx:spawn {} and "no") end })
    handler("good", { on = "A" })
    world:emit("A", { n = 1 })
    world:emit("A", { n = 2 })
    world:step()
    assert.same({ { "good 1 at 0 in 1", "good 2 at 0 in 1" }, 1, 0 }, { log, #world:failures(), world:count() })
  end)

  it("fails if it schedules for ever at one moment or in ever smaller steps, and keeps the event", function()
    world:event("Ring", { n = "i32", who = "entity" })
    world:resource("Heard", { sum = "f64" })
    world:pack(support.library "timers")
    for _, longest in ipairs { 0, 1e-9 / 2 } do
      world:system { name = "echo", on = "Ring", kernel = "timers.echo", params = { longest = longest } }
      world:emit("Ring", { n = 2 ^ 30 }, { after = 0.5 })
      support.fails(function() world:step() end, "time stands still", "1,000,000", "another Ring is next")
      world:patch("echo", function(spec)
        spec.kernel, spec.params, spec.run = nil, nil, function(_, ring) log[#log + 1] = ring.n end
      end)
      world:step()
      assert.near(2 ^ 30 - 1e6, table.remove(log), 20)
      world:remove_system "echo"
    end
  end)

  it("gives the same result whether idle ticks are passed over or stepped one by one", function()
    local function script(w)
      declare(w)
      w:emit "A"
      local function again(ctx) ctx:emit("A", { who = ctx:spawn {} }, { after = ctx:random(40) }) end
      w:system { name = "again", on = "A", run = again }
      local function count(ctx)
        for _ in ctx:events "A" do
          ctx.res.Game.total = ctx.res.Game.total + ctx.time
        end
      end
      w:system { name = "count", every = 17, consume = { "A" }, write = { "Game" }, run = count }
    end
    world = support.world({ dt = 1 }):use(script)
    for _ = 1, 1000 do
      world:step()
    end
    assert.equal(world:hash(), (support.deterministic(script, 1000, { dt = 1 })))
  end)

  it("computes the same compiled, among Lua that changes what it captures, commands and observers", function()
    local function play(compile)
      return (
        support.deterministic(function(w)
          declare(w)
          w:event("Hit", { who = "entity", kind = { "enum", "soft", "hard" }, at = { x = "f32" } })
          local power = { soft = 1, hard = 3 }
          local function hit(ctx, event)
            local guest = ctx:get(event.who, "Guest")
            guest.n = guest.n + power[event.kind] + event.at.x + w.time
            local who = event.who
            if guest.n > 60 then
              ctx:despawn(who)
              who = ctx:spawn_now { Guest = {} }
              ctx:get(who, "Guest").n = 2
            end
            local options = ctx:random(4) > 1 and { after = ctx:random() / 4 } or nil
            ctx:emit(
              "Hit",
              { who = who, kind = ctx:random(2) == 1 and "soft" or "hard", at = { x = ctx.time } },
              options
            )
          end
          w:system { name = "hit", on = "Hit", edit = { "Guest" }, run = hit, compile = compile }
          w:system { name = "boost", on = "B", run = function() power.hard = power.hard + 1 end }
          w:observe {
            name = "greet",
            with = { "Guest" },
            emit = { "B" },
            enter = function(_, ctx) ctx:emit("B", {}, { after = 0.5 }) end,
          }
          w:emit("Hit", { who = w:spawn { Guest = {} } })
        end, 20, { dt = 1 })
      )
    end
    assert.equal(play(false), play(true))
  end)

  it("says what to do about a declaration that makes no sense", function()
    local function refused(spec, text)
      spec = support.merge({ name = "x", on = "A", run = not spec.each and print or nil }, spec)
      support.fails(function() world:system(spec) end, text)
    end
    refused({ each = print }, "write run = function(ctx, event) in place of each")
    refused({ on = "Guest" }, "on: ")
    refused({ on = { "A", "B" } }, "declare a system for each")
    refused({ write = { "Guest" } }, "move it to lookup or edit")
    refused({ consume = { "B" } }, "give it a system of its own")
    refused({ over = "Map" }, "call ctx:cell")
    refused({ every = 2 }, "takes no every")
    refused({ phase = "manual" }, "is not manual")
    handler("a", { on = "A" })
    world:system { name = "plain", after = "a", run = print }
    support.fails(function() world:step() end, "those follow the others of their phase")
  end)
end)
