local async = require "spec.support.async"
local lfs = require "lfs"
local support = require "spec.support"
local fails = support.fails

local function on_tick(world, tick, body)
  world:system { name = "at " .. tick, run = function(ctx) return ctx.tick == tick and body(ctx) end }
end

local function squaring(options, task)
  local world = async.world(options)
  task = task or {}
  task.kernel, task.result = not task.run and "async.square" or nil, "Square"
  world:task("square", task)
  return world, world:spawn { Seed = { n = 3 } }
end

local function square_of(world, id) return (world:get(id, "Square") or {}).n end

describe("a task", function()
  after_each(support.cleanup)

  it("keeps its result, and those after it, while there is no memory for it", function()
    local world, id = squaring { max_memory = 4e6 }
    world:component("Wide", { n = "f64", notes = { "f64", count = 20000 } })
    world:component("Ballast", { notes = { "f64", count = 100 } })
    world:task("widen", { result = "Wide", run = function(n) return { n = n } end })
    on_tick(world, 1, function(ctx)
      ctx:submit("widen", 5, { entity = id, ticks = 1 })
      ctx:submit("square", { n = 7 }, { entity = id, ticks = 1 })
    end)
    world:step()
    local ballast = support.fill_memory(world, { Ballast = {} })
    fails(function() world:step() end, "out of memory")
    assert.same({ 1 }, { world.tick, square_of(world, id) })
    for _, each in ipairs(ballast) do
      world:despawn(each)
    end
    world:step()
    assert.same({ 5, 49 }, { world:get(id, "Wide").n, square_of(world, id) })
  end)

  it("lets its world close while its thread is slow to start Lua", function()
    local folder = support.folder()
    assert(lfs.mkdir(folder .. "/neap") and lfs.mkdir(folder .. "/neap/parallel"))
    support.write(
      folder .. "/neap/parallel/worker.lua",
      ([[io.open(%q, "w"):close()
        require("neap.base.native").C.neap_bridge_sleep(3)
        return dofile "lua/neap/parallel/worker.lua"]]):format(folder .. "/starting")
    )
    local script = [[
      package.path = ... .. "/?.lua;" .. package.path
      local world = require("neap").world { compile = false }
      world:component("Square", { n = "f64" })
      world:task("square", { result = "Square", run = function(n) return { n = n * n } end })
      local id = world:spawn {}
      world:system { name = "ask", run = function(ctx) ctx:submit("square", 3, { entity = id, ticks = 9 }) end }
      world:step()
      repeat until io.open(... .. "/starting")
      world:close()]]
    local code, _, said = support.neap("lua", support.write(folder .. "/close.lua", script), folder)
    assert.same({ 0, "" }, { code, said })
  end)

  for kind, run in pairs { native = false, Lua = function(input) return { n = input.n * input.n } end } do
    it("in " .. kind .. " lands at the start of the tick that it names", function()
      local world, id = squaring(nil, { run = run or nil })
      on_tick(world, 1, function(ctx) ctx:submit("square", { n = 7 }, { entity = id, ticks = 3 }) end)
      world:step(3)
      world:hash()
      assert.is_nil(square_of(world, id))
      world:step()
      assert.equal(49, square_of(world, id))
    end)

    it("in " .. kind .. " is submitted and cancelled by a kernel", function()
      local world, id = squaring(nil, { run = run or nil, input = run and { n = "f64", wait = "u32" } or nil })
      local other = world:spawn { Seed = { n = 6 } }
      world:system { name = "ask", kernel = "async.ask", params = { cancel = 6 } }
      world:step(2)
      assert.same({ 9 }, { square_of(world, id), square_of(world, other) })
    end)
  end

  it("lands when ready if it names no tick", function()
    local world, id = squaring()
    on_tick(world, 1, function(ctx) ctx:submit("square", { n = 5, wait = 2000 }, { entity = id }) end)
    async.eventually(function() return world:step() and square_of(world, id) == 25 end)
  end)

  it("never overwrites the result of a newer request", function()
    local world, id = squaring { threads = 4 }
    on_tick(world, 1, function(ctx) ctx:submit("square", { n = 2, wait = 30000 }, { entity = id, ticks = 5 }) end)
    on_tick(world, 2, function(ctx) ctx:submit("square", { n = 4 }, { entity = id, ticks = 1 }) end)
    world:step(10)
    assert.equal(16, square_of(world, id))
  end)

  it("doesn't hold a tick up behind requests that are due later", function()
    local world, id = squaring { dt = 1 }
    local file, open = async.gate()
    world:task("dig", { kernel = "async.dig_in", params = { file = file }, result = "Seed", deadline = false })
    on_tick(world, 1, function(ctx)
      ctx:submit("dig", nil, { entity = id, ticks = 50 })
      ctx:submit("square", { n = 4 }, { entity = id, ticks = 1 })
    end)
    local landed = pcall(async.eventually, function() return world:advance(1, 1) and square_of(world, id) == 16 end)
    open()
    assert.is_true(landed)
  end)

  it("lands each of many requests on its own tick, in whatever order they come", function()
    local world = squaring { threads = 3 }
    world:spawn_many(1500, { Seed = true }, function(e, i) e.Seed.n = i * 7 % 400 + 1 end)
    world:system {
      name = "ask",
      added = { "Seed" },
      each = function(e, ctx) ctx:submit("square", { n = e.Seed.n }, { entity = e.id, ticks = e.Seed.n }) end,
    }
    local landed = 0
    world:system {
      name = "check",
      added = { "Square" },
      each = function(e, ctx) landed = landed + (e.Square.n == (ctx.tick - 1) * (ctx.tick - 1) and 1 or 0) end,
    }
    world:step(401)
    assert.equal(1501, landed)
  end)

  it("is dropped when cancelled, or when its entity is dead", function()
    local world, id = squaring()
    local doomed, handle = world:spawn { Seed = true }, nil
    on_tick(world, 1, function(ctx)
      handle = ctx:submit("square", { n = 2 }, { entity = id, ticks = 2 })
      ctx:submit("square", { n = -1 }, { entity = doomed, ticks = 2 })
      ctx:despawn(doomed)
    end)
    on_tick(world, 2, function(ctx) ctx:cancel(handle) end)
    world:step(4)
    assert.equal(0, world:count { with = { "Square" } })
  end)

  it("lands on an entity that its system has just spawned", function()
    local world = squaring()
    on_tick(
      world,
      1,
      function(ctx) ctx:submit("square", { n = 2 }, { entity = ctx:spawn { Seed = true }, ticks = 1 }) end
    )
    world:step(2)
    assert.equal(1, world:count { with = { "Seed", "Square" } })
  end)

  it("gets the id of such an entity in a field of its input", function()
    local world = async.world()
    local id = world:spawn { Seed = true }
    world:component("Friend", { id = "entity" })
    world:task("meet", { result = "Friend", input = { id = "entity" }, run = function(input) return input end })
    on_tick(
      world,
      1,
      function(ctx) ctx:submit("meet", { id = ctx:spawn { Square = true } }, { entity = id, ticks = 1 }) end
    )
    world:step(2)
    assert.is_true(world:has(world:get(id, "Friend").id, "Square"))
  end)

  it("emits events in the order submitted, from a copy of its input", function()
    local world, heard = async.world { threads = 4 }, {}
    world:event("Said", { text = "string", sizes = { "u8", count = 2 } })
    world:task("say", { result = "Said", run = function(words) return { text = words[1], sizes = { #words } } end })
    on_tick(world, 1, function(ctx)
      local words = {}
      for _, word in ipairs { "a", "b", "c" } do
        table.insert(words, 1, word)
        ctx:submit("say", words, { ticks = 1 })
      end
    end)
    world:system {
      name = "hear",
      consume = { "Said" },
      run = function(ctx)
        for said in ctx:events "Said" do
          heard[#heard + 1] = said.text .. said.sizes[1]
        end
      end,
    }
    world:step(2)
    assert.same({ "a1", "b2", "c3" }, heard)
  end)

  it("has its pending result in the hash", function()
    local function hash(n)
      local world, id = squaring()
      on_tick(world, 1, function(ctx) ctx:submit("square", { n = n }, { entity = id, ticks = 9 }) end)
      world:step()
      return world:hash()
    end
    assert.equal(hash(4), hash(-4))
    assert.not_equal(hash(2), hash(3))
  end)

  for _, case in ipairs {
    { { n = -1 }, "error", "no root" },
    { { n = -2 }, "crash", "it crashed" },
    { { n = -3 }, "error", "only neap_scratch" },
    { { wait = 6e7 }, "hang", "it hung" },
  } do
    it(("is reported by name: %s"):format(case[3]), function()
      local world, id = squaring({ on_error = "disable" }, { deadline = case[2] == "hang" and 0.2 or nil })
      on_tick(world, 1, function(ctx) ctx:submit("square", case[1], { entity = id, ticks = 1 }) end)
      world:step(2)
      local failure = world:failures()[1]
      assert.same({ "square", 2, case[2] }, { failure.system, failure.tick, failure.kind })
      assert.matches(case[3], failure.message, 1, true)
      assert.is_nil(square_of(world, id))
    end)
  end

  it("shows as stuck in the monitor, with what waits behind it", function()
    local world, file, open = async.world(), async.gate()
    world:task("dig", { kernel = "async.dig_in", params = { file = file }, result = "Square", deadline = 0.05 })
    for _ = 1, 2 do
      world:spawn { Seed = true }
    end
    world:system {
      name = "ask",
      added = { "Seed" },
      each = function(e, ctx) ctx:submit("dig", nil, { entity = e.id }) end,
    }
    world:step()
    local thread
    async.eventually(function()
      thread = async.thread(world, "tasks 1")
      return thread.health == "stuck"
    end)
    open()
    assert.same({ "dig", 1 }, { thread.state, thread.queue })
  end)

  it("keeps strings, failures and a handle to cancel through a save", function()
    local function script(world)
      world:component("Name", { text = "string", was = { "string", default = "none" } })
      world:resource("Kept", { handle = "f64" })
      world:task("name", { result = "Name", run = function(n) return { text = ("x"):rep(n) } end })
      world:system {
        name = "ask",
        write = { "Kept" },
        run = function(ctx)
          if ctx.tick % 3 == 0 then ctx:cancel(ctx.res.Kept.handle) end
          local input = ctx.tick ~= 4 and ctx.tick
          ctx.res.Kept.handle = ctx:submit("name", input, { entity = ctx:spawn { Name = true }, ticks = 3 })
        end,
      }
    end
    local _, world = support.deterministic(script, 10, { on_error = "disable" })
    local lengths = {}
    world:each({ read = { "Name" } }, function(e) lengths[#lengths + 1] = #e.Name.text end)
    assert.same({ 1, 0, 3, 0, 0, 6, 7, 0, 0, 0 }, lengths)
    assert.equal(7, world:failures()[1].tick)
  end)

  it("stops the step with a Lua error, at its line", function()
    local world, id = squaring(nil, { run = function() return { m = 1 } end })
    on_tick(world, 1, function(ctx) ctx:submit("square", nil, { entity = id, ticks = 1 }) end)
    fails(function() world:step(2) end, "tasks_spec.lua:", 'Square has no field "m"', 'task "square"')
    assert.equal(1, (world:step()))
  end)

  it("fails the system that submits past the bound of its queue", function()
    local world = squaring(nil, { queue = 2 })
    world:spawn_many(2, { Seed = true })
    world:system { name = "ask", kernel = "async.ask" }
    fails(function() world:step() end, "its 2 requests pending", 'system "ask"')
  end)

  it("refuses a bad request at its line", function()
    local function submit(name, input, options)
      local world = squaring()
      on_tick(world, 1, function(ctx) ctx:submit(name, input, options) end)
      return function() world:step() end
    end
    fails(submit "squar", "tasks_spec.lua:", 'did you mean "square"')
    fails(submit("square", {}), "needs an entity")
    fails(submit("square", { m = 1 }, { entity = 1 }), 'has no field "m"')
    fails(submit("square", {}, { entity = 1, ticks = 0 }), "ticks must be")
  end)

  it("can be removed with requests in flight", function()
    local world, id = squaring()
    on_tick(world, 1, function(ctx) ctx:submit("square", { wait = 1000 }, { entity = id, ticks = 1 }) end)
    world:step()
    world:remove_task "square"
    world:step()
    assert.is_nil(square_of(world, id))
  end)
end)
