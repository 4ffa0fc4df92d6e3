local async = require "spec.support.async"
local support = require "spec.support"
local fails = support.fails

local function mixed(world)
  local tuning = { push = 1 }
  world:component("Body", { x = "f64", kit = { "object", default = { 1 } } })
  world:component("Heat", { n = "f64" })
  world:resource("Out", { n = "f64" })
  world:event("Ping", { n = "f64" })
  world:spawn_many(300, { Heat = {} })
  world:system { name = "tune", run = function(ctx) tuning.push = tuning.push + ctx:random(3) end }
  local function warm(e) e.Heat.n = e.Heat.n + tuning.push end
  world:system { name = "compiled", write = { "Heat" }, compile = true, each = warm }
  world:system {
    name = "make",
    emit = { "Ping" },
    run = function(ctx)
      tuning.push = tuning.push * 0.5
      ctx:spawn { Body = { x = ctx.tick } }
      ctx:emit("Ping", { n = tuning.push }, { after = 0.02 })
    end,
  }
  world:system { name = "parallel", write = { "Heat" }, parallel = true, each = warm }
  world:observe { name = "see", with = { "Body" }, enter = function() tuning.push = tuning.push + 7 end }
  world:system { name = "hear", on = "Ping", run = function(_, ping) tuning.push = tuning.push - ping.n end }
  world:system { name = "placed", phase = "post", thread = "side", write = { "Heat" }, each = warm }
  world:background {
    name = "tide",
    state = { n = "f64" },
    write = { "Out" },
    step = function(state) state.n = state.n + tuning.push end,
    apply = function(state, ctx) ctx.res.Out.n = state.n end,
  }
end

---A world whose tick stands still, in a kernel, until the function is called.
local function gated(options)
  local world, file, open = async.world(options), async.gate()
  world:spawn { Seed = {} }
  world:background { name = "gate", kernel = "async.await", params = { file = file }, state = { n = "f64" } }
  return world, open
end

describe("world:step_async", function()
  after_each(support.cleanup)

  it("gives the hash of step with each kind of body, whether it is polled or waited for", function()
    local plain = support.world():use(mixed)
    plain:step(20)
    for _, threads in ipairs { 1, 2, 8 } do
      local world = support.world({ threads = threads }):use(mixed)
      for tick = 1, 20 do
        local step = world:step_async()
        if tick % 2 == 0 then async.eventually(function() return step:done() end) end
        assert.same({ 1, false }, { step:wait() })
      end
      assert.equal(plain:hash(), world:hash())
    end
  end)

  it("closes the world, and the views that the host has kept, until the tick is done", function()
    local world, open = gated()
    world:grid("Map", { n = "f64" }, { size = { 4, 4 } })
    world:resource("Log", { lines = { "list", of = "f64" } })
    world:step()
    local out, cell, lines = world.res.Out, world:cell("Map", 1, 1), world.res.Log.lines
    local step = world:step_async()
    assert.is_false(step:done())
    fails(function() world:step() end, "world:step can't be used while tick 2 is under way", "wait()")
    fails(function() world:step_async() end, "under way")
    fails(function() return world:get(1, "Seed") end, "under way")
    fails(function() return out.n end, "Out can't be used")
    fails(function() cell.n = 1 end, "a cell of Map can't be used")
    fails(function() return #lines end, "under way")
    open()
    async.eventually(function() return step:done() end)
    assert.same({ 2, 0, 0 }, { world.tick, out.n, cell.n })
  end)

  it("runs parallel bodies that capture a table while the host is away", function()
    local world, tuning = async.world(), { push = 1 }
    local function warm(e) e.Seed.n = e.Seed.n + tuning.push end
    world:spawn_many(100000, { Seed = {} })
    world:system { name = "input", run = function() tuning.push = tuning.push + 1 end }
    world:system { name = "first", write = { "Seed" }, parallel = true, each = warm }
    world:system { name = "second", write = { "Seed" }, parallel = true, each = warm }
    world:step()
    -- It counts the tick's entries into the main Lua state during wait.
    async.eventually(function()
      local step = world:step_async()
      local calls = 0
      debug.sethook(function() calls = calls + (debug.getinfo(2, "S").source:find "dispatcher" and 1 or 0) end, "c")
      step:wait()
      debug.sethook()
      return calls == 0
    end)
  end)

  it("raises a failure from wait, and stays closed until then", function()
    local world, is_broken = support.world(), { true }
    world:system { name = "unlucky", run = function() assert(not is_broken[1], "no luck") end }
    local step = world:step_async()
    async.eventually(function() return step:done() end)
    fails(function() world:hash() end, "wait()")
    assert.equal(fails(function() step:wait() end, "no luck"), fails(function() world:step() end))
    is_broken[1] = false
    assert.same({ 1, false }, { world:step_async():wait() })
  end)

  it("interrupts a body that hangs, and doesn't count the time for which the host is away #nosanitize", function()
    local world, open = gated { deadline = 0.05, on_error = "disable" }
    world:system { name = "fine", run = function() end }
    world:system {
      name = "stuck",
      every = 2,
      run = function()
        repeat
        until false
      end,
    }
    world:step()
    local step = world:step_async()
    open()
    os.execute "sleep 0.15"
    step:wait()
    assert.equal(1, #world:failures())
    assert.same({ "stuck", "hang" }, { world:failures()[1].system, world:failures()[1].kind })
  end)

  it("ends as step does, with a stop, subscribers, events and a record", function()
    local function script(world)
      world:resource("Out", { n = "f64" })
      world:event("Ping", {})
      world:system {
        name = "count",
        write = { "Out" },
        emit = { "Ping" },
        run = function(ctx)
          ctx.res.Out.n = ctx.res.Out.n + 1
          ctx:emit "Ping"
          if ctx.tick == 2 then ctx:stop() end
        end,
      }
    end
    local world, seen, path = support.world():use(script), {}, support.folder() .. "/game.record"
    local recording = world:record(path)
    world:subscribe({ resource = "Out" }, function(out) seen[#seen + 1] = out.n end)
    world:step_async():wait()
    world.res.Out.n = 10
    assert.same({ 1, true }, { world:step_async():wait() })
    assert.same({ 0, 1, 11 }, seen)
    assert.equal(1, #world:events "Ping")
    recording:stop()
    local again = support.world():use(script)
    again:replay(path, { to = 0 })
    again:step_async():wait()
    again:step_async():wait()
    assert.equal(world:hash(), again:hash())
  end)

  it("finishes the tick when the world is closed or collected", function()
    local world, last = support.world({ threads = 2 }):use(mixed), {}
    world:on_close(function() last.tick = world.tick end)
    local step = world:step_async()
    world:close()
    assert.same({ 1, 1 }, { last.tick, (step:wait()) })
    local held = setmetatable({}, { __mode = "v" })
    local function abandon()
      local dropped, file, open = async.declare(require("neap").world { threads = 2 }), async.gate()
      dropped:background { name = "gate", kernel = "async.await", params = { file = file }, state = { n = "f64" } }
      dropped:step()
      held[1] = dropped:step_async()
      open()
    end
    abandon()
    require("jit").flush()
    for _ = 1, 4 do
      collectgarbage()
    end
    assert.is_nil(held[1])
  end)

  it("is refused in a world's own code, as is waiting inside the tick", function()
    local world, open = gated()
    local held = require("neap").transient {}
    fails(function()
      support.world():use(function(own) own:step_async() end)
    end, "is for a host")
    fails(function() world:step_async(5) end, "runs one tick")
    world:system { name = "impatient", every = 2, run = function() held.step:wait() end }
    world:step()
    held.step = world:step_async()
    open()
    fails(function() held.step:wait() end, "a tick can't call wait() on itself")
  end)
end)
