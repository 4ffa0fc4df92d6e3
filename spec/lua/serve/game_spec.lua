local served = require "spec.support.served"
local support = require "spec.support"

describe("world:serve #native", function()
  after_each(served.cleanup)

  local function herd() return support.world():use(assert(load(served.HERD))()) end

  local function plain_hash(ticks)
    local world = herd()
    world:step(ticks)
    return world:hash()
  end

  for name, step in pairs {
    step = function(world) world:step(3) end,
    advance = function(world) world:advance(1 / 60) end,
    step_async = function(world) world:step_async():wait() end,
  } do
    it("answers between the ticks of " .. name .. ", and leaves the hash alone", function()
      local world = herd()
      local client = served.client(world:serve { quiet = true }, function() step(world) end)
      local state = client:get "state"
      assert.same({ true, true }, { state.hosted, state.running })
      assert.equal(20, client:frame({ width = 50, height = 50 }).drawn)
      assert.is_true(#client:get("plan").spans > 0)
      assert.is_true(#client:get("metrics").ticks > 1)
      support.fails(function() client:post "restart" end, "409", "neap serve")
      assert.equal(plain_hash(world.tick), world:hash())
    end)
  end

  it("pauses, steps and rewinds a game that advances, to states that it really had", function()
    local world, hashes = herd(), {}
    local client = served.client(world:serve { quiet = true }, function()
      if world:advance(1 / 60) == 0 then return end
      hashes[world.tick] = world:hash()
      world:set(1, "Cow", { fed = world.tick })
    end)
    client:await(function(state) return state.history.snapshots > 3 end)
    local tick = client:post("pause").tick
    assert.equal(tick + 2, client:step(2).tick)
    assert.equal(0, (world:advance(1)))
    local back = client:seek(tick).tick
    assert.is_true(back <= tick and back > 0 and world.tick == back)
    assert.equal(hashes[back], world:hash())
    client:post "run"
    client:await(function(state) return state.tick > tick + 2 end)
  end)

  it("holds up a step while it is paused, and then runs all of its ticks", function()
    local path = support.folder() .. "/game.lua"
    support.write(path, ([[
      local world = require("neap").world():use(assert(load(%q))())
      world:system { name = "end", read = { "Cow" }, each = function(e, ctx) if e.Cow.tame then ctx:stop() end end }
      print(world:serve()) io.stdout:flush()
      local ran = world:step(1e9)
      print(ran == world.tick)
      world:close()
    ]]):format(served.HERD))
    local client = served.launch("lua", path)
    local tick = client:post("pause").tick
    assert.equal("blow", client:post("next").within)
    assert.equal(tick + 1, client:post("step").tick)
    client:post("set", { id = 1, component = "Cow", field = "tame", value = "true" })
    client:request("POST", "api/run", "{}")
    assert.equal("true\n", client:stop(true))
    support.contains(support.read(client.log), "serving at http://127.0.0.1:")
  end)

  it("lets a game go on when the page that paused it has gone", function()
    local world = herd()
    local client = served.client(world:serve { quiet = true }, function() world:advance(1 / 60) end)
    client:post "pause"
    assert.equal(0, (world:advance(1 / 60)))
    local server = require("neap.data.state").of(world).server
    server.heard_at = server.heard_at - 10
    assert.equal(1, (world:advance(1 / 60)))
  end)

  it("answers when it is called again, lasts through a reload, and ends with the world", function()
    local world = herd()
    world:start()
    local url = world:serve { quiet = true }
    local client = served.client(url, function() assert.equal(url, world:serve()) end)
    local outline = client:get("state").outline
    world:reload(assert(load(served.HERD))())
    assert.is_true(client:get("state").outline > outline)
    support.fails(function() client:get("entity", { id = "x" }) end, "400: id must")
    local waiting = client:send("GET", "api/state")
    world:close()
    waiting:close()
    support.fails(function() client:get "state" end, "refused")
  end)

  it("can be called by a script, also under neap serve", function()
    local client = served.script(served.herd_with("local moves", "world:serve() local moves"))
    assert.is_false(client:step(2).hosted)
    local _, problems = support.exits(0, "run", client.path, "--ticks", "5")
    support.contains(problems, "serving at")
  end)

  it("shows a system that has failed and been switched off", function()
    local world = support.world { on_error = "disable" }
    world:system { name = "trip", run = function() error "fell" end }
    local client = served.client(world:serve { quiet = true }, function() world:step() end)
    support.contains(client:await(function(state) return state.problem end).problem.message, "fell")
  end)

  it("leaves a record of the game whole, with the page's edits", function()
    local world, path = herd(), support.folder() .. "/game.replay"
    local recording = world:record(path)
    local client = served.client(world:serve { quiet = true }, function() world:step() end)
    client:frame { width = 50, height = 50 }
    client:post("set", { resource = "Wind", field = "x", value = "3" })
    client:post("set", { id = 1, component = "Position", field = "x", value = "3" })
    client:get("blame", { id = 1, component = "Position", field = "y" })
    world:step(3)
    recording:stop()
    local again = herd()
    again:replay(path)
    assert.equal(world:hash(), again:hash())
  end)

  it("tells the game's subscribers nothing of a search for a field's last change", function()
    local world, heights = herd(), {}
    world:start()
    world:subscribe({ entity = 1, read = { "Position" } }, function(row) table.insert(heights, row.Position.y) end)
    local client = served.client(world:serve { quiet = true }, function() world:step() end)
    client:await(function(state) return state.tick > 5 end)
    assert.is_false(client:get("blame", { id = 1, component = "Position", field = "x" }).found)
    for i, height in ipairs(heights) do
      assert.equal(i - 1, height)
    end
    assert.equal(world.tick + 1, #heights)
  end)

  ---A client for a game that is at tick 30, with snapshots of only ticks 0 and 30.
  local function played(world, between_ticks)
    local client = served.client(world:serve { quiet = true }, function() world:serve() end)
    world:step(0)
    require("neap.data.state").of(world).server.history.taken_at = math.huge
    for _ = 1, 15 do
      if between_ticks then between_ticks() end
      world:step(2)
    end
    return client
  end

  it("leaves transient data, events and the game's own variables as they were after such a search", function()
    local world, calls, log, lost = herd(), 0, require("neap").transient {}, io.stdout
    world:component("Glow", { heat = "i32", file = "object" }, { transient = true })
    world:resource("Frames", { count = "i32" }, { transient = true })
    world:grid("Fog", { depth = "i32" }, { size = { 2, 2 }, transient = true })
    world:event("Moo", { tick = "i32" })
    world:event("Spark", {}, { transient = true })
    world:system { name = "fog", over = "Fog", write = { "Fog" }, each = function(c) c.Fog.depth = c.Fog.depth + 1 end }
    world:system {
      name = "glow",
      write = { "Glow", "Frames" },
      emit = { "Moo", "Spark" },
      each = function(e, ctx)
        e.Glow.heat, ctx.res.Frames.count = e.Glow.heat + 1, ctx.res.Frames.count + 1
        calls, log[#log + 1] = calls + 1, ctx.tick
        ctx:emit("Moo", { tick = ctx.tick })
        ctx:emit "Spark"
      end,
    }
    world:start()
    world:add(1, "Glow", { file = lost })
    local client = played(world)
    local function all()
      local events = { unpack(world:events "Moo") }
      local fog, count = world:cell("Fog", 1, 1).depth, world.res.Frames.count
      return { world:hash(), world:get(1, "Glow"), count, fog, calls, #log, events, #world:events "Spark" }
    end
    local before = all()
    local moos = { { tick = 29 }, { tick = 30 } }
    assert.same({ { heat = 30, file = lost }, 30, 30, 30, 30, moos, 2 }, { unpack(before, 2) })
    assert.equal(25, client:get("blame", { id = 1, component = "Cow", field = "fed" }).tick)
    assert.same(before, all())
    world:step()
    assert.same({ { tick = 31 } }, { unpack(world:events "Moo") })
  end)

  it("leaves no observer with what its exit has released after such a search", function()
    local world, open, by_id, made = herd(), {}, {}, 0
    world:component("Sprite", { handle = "i32", frame = "i32" }, { transient = true })
    world:observe {
      name = "sprites",
      write = { "Sprite" },
      enter = function(e)
        made = made + 1
        e.Sprite.handle, open[made], by_id[e.id] = made, true, made
      end,
      exit = function(e) open[by_id[e.id]] = nil end,
    }
    world:system { name = "animate", write = { "Sprite" }, each = function(e) e.Sprite.frame = e.Sprite.frame + 1 end }
    world:start()
    world:add(1, "Sprite")
    played(world):get("blame", { id = 1, component = "Cow", field = "fed" })
    assert.same({ { handle = by_id[1], frame = 30 }, { [by_id[1]] = true } }, { world:get(1, "Sprite"), open })
  end)

  it("shows no tick without the game's input, even if a system has since written over that", function()
    local world = herd()
    local function feed()
      if world.tick < 20 then world:set(1, "Cow", { fed = 99 }) end
    end
    assert.same({ 0, plain_hash(0) }, { played(world, feed):seek(17).tick, world:hash() })
  end)

  it("rewinds to a snapshot where the game has changed the world, and says so", function()
    local world = herd()
    local state = played(world, function() world:set(1, "Position", { x = world.tick }) end):seek(17)
    assert.same({ 0, plain_hash(0) }, { state.tick, world:hash() })
    support.contains(state.notes[1].text, "tick 17 can't be reached", "the game changed", "snapshot of tick 0")
  end)

  it("blames the game with a value that the field really had", function()
    local world = herd()
    world:start()
    local client = served.client(world:serve { quiet = true }, function()
      world:set(1, "Position", { y = 1000 * (world.tick + 1) })
      world:step()
    end)
    client:await(function(state) return state.history.snapshots > 2 end)
    local blame = client:get("blame", { id = 1, component = "Position", field = "y" })
    assert.same({ "the game, or an edit", 1000 * blame.since + 1 }, { blame.by, tonumber(blame.from) })
  end)

  it("takes no snapshot that would wait for a task #nosanitize", function()
    local world = support.world { threads = 2 }
    world:event("Done", {})
    world:task("think", { result = "Done", deadline = 20, run = function() while true do end end })
    world:system { name = "ask", run = function(ctx) return ctx.tick == 1 and ctx:submit("think", {}) end }
    world:step()
    local client = served.client(world:serve { quiet = true }, function() world:step() end)
    assert.equal(0, client:get("state").history.snapshots)
  end)

  ---Steps a world with a snapshot on every tick, and returns its history.
  local function keep_each(world, ticks)
    world:serve { quiet = true, history = 2 ^ 21 }
    local server = require("neap.data.state").of(world).server
    for _ = 1, ticks do
      world:step()
      server.history:keep(server.params, true)
    end
    return server.history
  end

  it("counts in its budget the Lua tables that snapshots keep alive", function()
    local world = support.world():use(assert(load [[return function(world)
      local things
      local function make() things = {} for i = 1, 2000 do things[i] = { n = i } end end
      world:system { name = "make", run = make }
    end]])())
    local history = keep_each(world, 20)
    collectgarbage()
    local bytes = #history.entries * history.entries[1].snapshot.size + 1024 * collectgarbage "count"
    history:forget_after(-1)
    collectgarbage()
    bytes = bytes - 1024 * collectgarbage "count"
    assert.is_true(bytes > 2 ^ 20 and bytes < 1.1 * 2 ^ 21, bytes)
  end)

  it("counts a snapshot that is written over at the most that it has held", function()
    local world = support.world()
    world:resource("Log", { text = "string" })
    world.res.Log.text = ("x"):rep(6e5)
    local history, large = keep_each(world, 4), {}
    for _, entry in ipairs(history.entries) do
      large[entry.snapshot] = true
    end
    world.res.Log.text = ""
    local held = 0
    for _, entry in ipairs(keep_each(world, 20).entries) do
      held = held + (large[entry.snapshot] and 6e5 or entry.snapshot.size)
    end
    assert.is_true(held <= history.bytes and history.bytes <= 2 ^ 21)
  end)

  it("notes that the CSV lacks the ticks that it could not afford to measure", function()
    local world = herd()
    local client = served.client(world:serve { quiet = true }, function() world:serve() end)
    world:step(1000)
    local _, lines = client:bytes("metrics.csv"):gsub("\n", "")
    support.contains(client:get("state").notes[1].text, ("rows for %d of 1001 ticks"):format(lines - 1))
  end)

  it("refuses wrong options", function()
    support.fails(function() herd():serve { prot = 1 } end, 'did you mean "port"')
    support.fails(function() herd():serve { port = 70000 } end, "the port must be")
  end)
end)
