local async = require "spec.support.async"
local support = require "spec.support"
local fails = support.fails

local function counter(world, more)
  local spec = {
    name = "sum",
    state = { n = "f64", add = "f64" },
    write = { "Out" },
    collect = function(state, ctx) state.add = ctx.tick end,
    step = function(state) state.n = state.n + state.add end,
    on_message = function(state, message) state.n = state.n + message.bonus end,
    apply = function(state, ctx) ctx.res.Out.n = state.n end,
  }
  support.merge(spec, more)
  if spec.kernel then spec.step = nil end
  world:background(spec)
  return world
end

describe("world:advance", function()
  after_each(support.cleanup)

  it("runs the ticks that are due, and returns the fraction left", function()
    local world = support.world { dt = 0.25 }
    assert.same({ 0, 0.5, false }, { world:advance(0.125) })
    assert.same({ 2, 0.75, false }, { world:advance(0.5625) })
    assert.equal(2, world.tick)
  end)

  it("loses no tick to rounding", function()
    local world = support.world()
    for _ = 1, 1800 do
      world:advance(1 / 180)
    end
    assert.equal(600, world.tick)
  end)

  it("drops the ticks past its cap", function()
    local world = support.world { dt = 1 }
    assert.same({ 3, 0.5, false }, { world:advance(100.5, 3) })
    assert.equal(0, (world:advance(0)))
    assert.equal(8, (world:advance(100)))
  end)

  it("refuses time that is negative or not finite", function()
    for _, seconds in ipairs { -1, 0 / 0, math.huge } do
      fails(function() support.world():advance(seconds) end, "the seconds that have passed")
    end
  end)

  it("holds the next tick for a step in flight, and keeps the time", function()
    local file, open = async.gate()
    local world = counter(async.world { dt = 1 }, { kernel = "async.await", params = { file = file }, deadline = 60 })
    assert.same({ 1, 1, false }, { world:advance(3) })
    assert.equal(0, (world:advance(0)))
    async.eventually(function() return async.thread(world, "sum").health == "busy" end)
    assert.equal("sum", async.thread(world, "sum").state)
    open()
    async.eventually(function() return world:advance(0) and world.tick == 3 end)
    assert.equal(2, world.res.Out.n)
  end)

  it("warns once that a step can't keep up", function()
    local script = [[
      local world = require("neap").world { dt = 0.0001 }
      world:pack(arg[1])
      world:background { name = "slow", kernel = "async.nap", params = { wait = 1000 } }
      while world.tick < 10 do world:advance(0.0001) end
      world:close()]]
    local code, _, said =
      support.neap("lua", support.write(support.folder() .. "/slow.lua", script), support.library "async")
    assert.equal(0, code, said)
    assert.equal(1, select(2, said:gsub('"slow" can\'t keep up with real time', "")))
  end)
end)

describe("a background system", function()
  after_each(support.cleanup)

  it("applies each step one tick later", function()
    local world, seen = counter(async.world()), {}
    for tick = 1, 4 do
      world:step()
      seen[tick] = world.res.Out.n
    end
    assert.same({ 0, 1, 3, 6 }, seen)
  end)

  it("skips the step, and the next apply, when collect returns false", function()
    local applied = {}
    counter(async.world(), {
      collect = function(_, ctx) return ctx.tick % 2 == 1 end,
      apply = function(_, ctx) applied[#applied + 1] = ctx.tick end,
    }):step(6)
    assert.same({ 2, 4, 6 }, applied)
  end)

  it("reads captured numbers anew for each step", function()
    local pace = 1
    local world = counter(async.world(), { step = function(state) state.n = state.n + pace end })
    world:step()
    pace = 10
    world:step(2)
    assert.equal(11, world.res.Out.n)
  end)

  it("keeps its state out of the main thread's reach", function()
    local kept
    local world = counter(async.world(), { collect = function(state) kept = state end })
    world:step()
    fails(function() return kept.n end, "kept past")
    fails(function() return world.res["sum:state"] end, "belongs to a background step")
  end)

  it("numbers messages, and acknowledges each once its step is applied", function()
    local world, message = counter(async.world()), { bonus = 100 }
    assert.equal(1, world:post("sum", message))
    message.bonus = 1000
    assert.equal(2, world:post("sum", message))
    world:step()
    assert.is_false(world:handled("sum", 1))
    world:step()
    assert.same({ true, true, false }, { world:handled("sum", 1), world:handled("sum", 2), world:handled("sum", 3) })
    assert.equal(1101, world.res.Out.n)
    fails(function() world:post("sum", { print }) end, "plain data")
    assert.equal(3, world:post("sum", message))
  end)

  it("has its state and its waiting messages in the hash", function()
    local function hash(bonus, ticks)
      local world = counter(async.world())
      world:post("sum", { bonus = bonus })
      world:step(ticks)
      return world:hash()
    end
    for ticks = 0, 1 do
      assert.equal(hash(1, ticks), hash(1, ticks))
      assert.not_equal(hash(1, ticks), hash(2, ticks))
    end
  end)

  it("never applies a step that errs, loses its messages, and starts afresh when enabled", function()
    local world = counter(async.world { on_error = "disable" })
    world:step(2)
    local lost = world:post("sum", {})
    world:step(3)
    local failure = world:failures()[1]
    assert.same({ "sum", 4, "error" }, { failure.system, failure.tick, failure.kind })
    assert.matches("background_spec.lua:%d+: .*bonus", failure.message)
    assert.equal(3, world.res.Out.n)
    world:enable "sum"
    local next = world:post("sum", { bonus = 100 })
    world:step(2)
    assert.equal(106, world.res.Out.n)
    assert.equal(2, world:plan()[1].runs)
    assert.same({ false, true }, { world:handled("sum", lost), world:handled("sum", next) })
  end)

  it("opens the gate when a step outlasts its deadline", function()
    -- It sleeps, as TSan holds signals back from a thread that is reading.
    local options = { kernel = "async.nap", params = { wait = 6e7 }, deadline = 0.05 }
    local world = counter(async.world { on_error = "disable", dt = 1 }, options)
    world:advance(3)
    async.eventually(function() return world:advance(0) and world.tick == 3 end)
    assert.equal("hang", world:failures()[1].kind)
    assert.equal(0, world.res.Out.n)
  end)

  it("leaves a Lua step that never ends #nosanitize", function()
    local function forever()
      repeat
      until false
    end
    local world = counter(async.world(), { step = forever, deadline = 0.05 })
    fails(function() world:step(2) end, "it hung", 'system "sum"')
  end)

  it("lets the world close within a bound, however many steps never end #slow", function()
    local world, start = async.world(), os.time()
    for i = 1, 40 do
      world:background { name = "b" .. i, kernel = "async.nap", params = { wait = 6e7 }, deadline = false }
    end
    world:step()
    world:close()
    assert.is_true(os.time() - start < 30)
  end)

  it("is patched in place, keeping its state, its messages and the step in flight", function()
    local world = counter(async.world())
    world:system { name = "later", run = function() end }
    world:step(3)
    local number = world:post("sum", { bonus = 100 })
    world:patch("sum", function(spec)
      spec.step = function(state) state.n = state.n * 2 end
    end)
    world:step()
    assert.equal(6, world.res.Out.n)
    world:step()
    assert.same({ 212, true, "sum" }, { world.res.Out.n, world:handled("sum", number), world:plan()[1].name })
  end)

  it("is left as it was by a patch that is refused", function()
    local world, plain = counter(async.world()), counter(async.world())
    world:step(2)
    for text, key in pairs { ["nothing"] = { emit = { "nothing" } }, state = { state = { n = "f32" } } } do
      fails(function()
        world:patch("sum", function(spec)
          spec.emit, spec.state = key.emit, key.state or spec.state
        end)
      end, text)
    end
    world:step(2)
    plain:step(4)
    assert.equal(plain:hash(), world:hash())
  end)

  it("never acknowledges a message that a patch has left with no on_message", function()
    local world = counter(async.world())
    local number = world:post("sum", { bonus = 100 })
    world:patch("sum", function(spec) spec.on_message = nil end)
    world:step(3)
    assert.same({ 3, false }, { world.res.Out.n, world:handled("sum", number) })
  end)

  it("goes back, with its messages, to a snapshot that is restored over a step in flight", function()
    local world = counter(async.world())
    world:step(3)
    local number = world:post("sum", { bonus = 100 })
    local snapshot = world:snapshot()
    world:step(4)
    local hash = world:hash()
    world:post("sum", { bonus = 7 })
    world:step()
    world:restore(snapshot)
    assert.is_false(world:handled("sum", number))
    world:step(4)
    assert.same({ hash, true }, { world:hash(), world:handled("sum", number) })
  end)

  it("can be removed and declared again", function()
    local world = counter(async.world())
    world:step(3)
    world:remove_system "sum"
    assert.is_nil(async.thread(world, "sum"))
    counter(world):step(2)
    assert.equal(4, world.res.Out.n)
  end)

  -- qemu ignores a limit on address space.
  it("says clearly when its thread can't start #nosanitize #nowindows #noarm64", function()
    -- The limit on address space leaves room for Lua, but not for another thread's stack.
    local script = [[
      local ffi, world = require "ffi", require("neap").world { threads = 1 }
      ffi.cdef "int setrlimit(int resource, const uint64_t *limits);"
      world:background { name = "first", step = function() end }
      local limit = (io.open("/proc/self/status"):read("*a"):match "VmSize:%s*(%d+)" + 4096) * 1024
      assert(ffi.C.setrlimit(9, ffi.new("uint64_t[2]", limit, limit)) == 0)
      world:background { name = "second", step = function() end }]]
    local code, _, said = support.neap("lua", support.write(support.folder() .. "/two.lua", script))
    assert.equal(1, code)
    assert.matches('can\'t start the thread "second"', said)
  end)

  it("refuses what it can't do, with the reason", function()
    local total = 0
    fails(function()
      counter(async.world(), { step = function() total = total + 1 end })
    end, "total")
    fails(function() counter(async.world(), { state = { name = "string" } }) end, "state.name", "enum")
    fails(function() counter(async.world(), { kernel = "async.count", state = { n = "f32" } }) end, "f64 is needed")
    fails(function() counter(async.world(), { phase = "manual" }) end, "can't be manual")
    fails(function() counter(async.world()):post("sun", 1) end, 'did you mean "sum"')
  end)
end)
