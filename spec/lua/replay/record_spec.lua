local records = require "spec.support.records"
local support = require "spec.support"

local entries_of, listening = records.entries_of, records.listening
local new_path, recorded = records.new_path, records.recorded
local market = dofile(records.MARKET)

local function count_states(path)
  local count = 0
  for _, entry in ipairs(entries_of(path)) do
    count = count + (entry[1] == "state" and 1 or 0)
  end
  return count
end

local function check_replay(world, path, script, options)
  local hash = world:hash()
  world:close()
  local again = support.world(options):use(script)
  assert.is_true(again:replay(path).is_over)
  assert.equal(hash, again:hash())
  return again
end

local function any_stall(world, random)
  local ids = {}
  world:each({ with = { "Stall" } }, function(e) ids[#ids + 1] = e.id end)
  return ids[1] and ids[random(#ids)] or world:spawn "baker"
end

-- Each takes the world, a stall and a source of whole numbers.
local CHANGES = {
  function(world, id, n) world:spawn { Stall = { rival = id, name = "n" .. n(9), prices = { 1 } }, Audits = {} } end,
  function(world, id) world:spawn_now("baker", { Stall = world:get(id, "Stall") }) end,
  function(world, id, n)
    world:spawn_many(n(3), "baker", { Guild = { number = n(3) } }, function(e, i)
      e.Stall.cash, e.Stall.home = math.random() + i, { x = i }
      world:set(id, "Stall", { cash = e.Stall.cash })
    end)
  end,
  function(world, id) world:despawn(id) end,
  function(world, id, n) world:add(id, "Fire", { left = n(9) / 7 }) end,
  function(world, id, n) world:add(id, "Guild", { number = n(3) }) end,
  function(world, id, n) world:remove(id, n(2) == 1 and "Fire" or "Guild") end,
  function(world, id, n) world:set(id, "Stall", { open = n(2) == 1, cash = -0.0, route = { { x = n(9) } } }) end,
  function(world, id) pcall(world.set, world, id, "Stall", { cash = "much" }) end,
  function(world, id, n) world:relate(id, "Owes", any_stall(world, n), { amount = n(9) }) end,
  function(world, id) world:unrelate(id, "Owes") end,
  function(world, _, n) world:emit("Gift", { amount = n(9) }, { after = (n(4) - 1) / 50 }) end,
  function(world) world.res.Mayor.mood = world:normal() + world:random(9) end,
  function(world, _, n) world.res.Mayor = { seat = { x = n(9) }, decrees = { "a" } } end,
  function(world, _, n) world.res.Mayor.decrees[#world.res.Mayor.decrees + 1] = "d" .. n(9) end,
  function(world, _, n) world:cell("Square", n(5) - 1, n(4) - 1).mud = n(9) end,
  function(world, _, n) world:cell("Square", n(5) - 1, n(4) - 1).path[n(2)] = n(9) end,
  function(world, _, n)
    world:each({ over = "Square", write = { "Square" } }, function(c)
      if c.x == n(5) then c.Square.mud = math.random() end
    end)
  end,
  function(world, id, n)
    world:each({ write = { "Stall" }, order = "shuffle" }, function(e)
      local stall, choice = e.Stall, n(12)
      if choice == 1 then stall.rival = n(2) == 1 and id or nil end
      if choice == 2 then stall.prices[n(3)] = n(9) end
      if choice == 3 then table.insert(stall.route, { x = n(9) }) end
      if choice == 4 and stall.route[1] then stall.route[1].y = n(9) end
      if choice == 5 then table.remove(stall.goods) end
      if choice == 6 then stall.name = "m" .. n(9) end
    end)
  end,
  function(world)
    for _ = 1, 2 do
      world:each({ write = { "Stall" } }, function(e) e.Stall.open = not e.Stall.open end)
    end
  end,
  function(world, _, n) world:run("sell", { count = n(9) }) end,
  function(world, id, n) world:run("tip", n(9), { target = id }) end,
  function(world, _, n) world:run("fair", { count = n(9) }) end,
  function(world, _, n) world:run("books").sold = n(9) end,
  function(world, _, n) world:enable("trade", n(3) > 1) end,
  function(world)
    world:setup(function() world:spawn("baker", { Stall = { cash = math.random() } }) end)
  end,
}

local function play(world, seed, rounds)
  local function random(count)
    seed = seed * 48271 % 2147483647
    return seed % count + 1
  end
  for _ = 1, rounds do
    for _ = 2, random(5) do
      CHANGES[random(#CHANGES)](world, any_stall(world, random), random)
    end
    if random(4) == 1 then
      world:advance(random(5) / 100)
    else
      world:step(random(3))
    end
  end
  CHANGES[1](world, any_stall(world, random), random)
end

describe("a record", function()
  after_each(support.cleanup)

  it("holds every kind of change as itself, leaves the hash alone, and replays on 1, 2 and 8 threads", function()
    for seed, threads in ipairs { 1, 2, 8 } do
      local plain, world, path = support.world():use(market), recorded(market)
      plain:start()
      play(plain, seed, 100)
      play(world, seed, 100)
      assert.equal(plain:hash(), world:hash())
      check_replay(world, path, market, { threads = threads })
      assert.equal(1, count_states(path))
    end
  end)

  it("grows with what is changed, and not with the world", function()
    local world = support.world():use(market)
    world:spawn_many(5000, "baker")
    world:enable("trade", false)
    local path = new_path()
    world:record(path)
    local start = #support.read(path)
    for i = 1, 10 do
      world:each({ write = { "Stall" } }, function(e)
        if e.id == i then e.Stall.cash = i end
      end)
      world:step()
    end
    assert.is_true(#support.read(path) - start < 1500)
  end)

  it("begins at any tick, also after a load whose on_load changes the world", function()
    local function script(world)
      market(world)
      world:on_load(function() world.res.Mayor.mood = world.res.Mayor.mood + 1 end)
    end
    local first, save, path = support.world({ seed = 7 }):use(script), new_path(), new_path()
    play(first, 5, 10)
    first:save(save)
    local world = support.world({ load = save }):use(script)
    world:record(path)
    play(world, 6, 10)
    assert.equal(7, check_replay(world, path, script).seed)
  end)

  it("holds the whole state after a restore, and after what has no other form", function()
    local world, path = recorded(market)
    local spawn, snapshot = require("neap.world.class").spawn, world:snapshot()
    for i, change in ipairs {
      function() world:restore(snapshot) end,
      function() spawn(world, "baker") end,
      function() world:run("sell", { count = 1, callback = print }) end,
      function() pcall(world.run, world, "sell", {}) end,
      function()
        pcall(world.spawn_many, world, 2, "baker", function() error(world:emit "Gift") end)
      end,
    } do
      play(world, i, 3)
      change()
      world:step()
      assert.equal(1 + i, count_states(path))
    end
    check_replay(world, path, market)
  end)

  it("says once that it often needs the whole state", function()
    local world = recorded(function() end)
    local said = listening(function()
      for _ = 1, 120 do
        world:purge()
        world:step()
      end
    end)
    assert.matches("^[^\n]*needed the whole state 100 times[^\n]*\n$", said)
  end)

  it("follows objects, also when they are shared or changed in place", function()
    local function script(world)
      world:component("Bag", { items = "object", size = "f64" })
      world:prefab("bag", { Bag = { items = { 1 } } })
      world:system {
        name = "fill",
        write = { "Bag" },
        each = function(e)
          local items = e.Bag.items or {}
          items[#items + 1], e.Bag.size = { #items }, #items
        end,
      }
    end
    local world, path = recorded(script)
    local id, held = world:spawn { Bag = { items = { 1, 2 } } }, {}
    world:spawn "bag"
    world:step()
    world:each({ write = { "Bag" } }, function(e) e.Bag.items = { e.id } end)
    world:step(2)
    assert.equal(1, count_states(path))
    for _, change in ipairs {
      function() world:get(id, "Bag").items[2][1] = "edited" end,
      function() world:spawn { Bag = world:get(id, "Bag") } end,
      function()
        world:spawn_many(2, "bag", function(e, i) e.Bag.items[1] = i end)
      end,
      function()
        world:each({ write = { "Bag" } }, function(e) e.Bag.items = held end)
      end,
      function() held.late = true end,
      function()
        world:each({ write = { "Bag" } }, function(e) e.Bag.items = nil end)
      end,
    } do
      change()
      world:step()
    end
    check_replay(world, path, script)
  end)

  it("follows what a subscriber changes after a run, and calls one once for a step of the replay", function()
    local function script(world)
      world:resource("Score", { points = "u32" })
      world:component("Label", { shown = "object" })
      local function earn(ctx) ctx.res.Score.points = ctx.res.Score.points + 1 end
      world:system { name = "earn", phase = "manual", write = { "Score" }, run = earn }
    end
    local world, path = recorded(script)
    local shown, told = {}, {}
    world:spawn { Label = { shown = shown } }
    world:subscribe({ resource = "Score" }, function(score) shown.points = score.points end)
    for _ = 1, 3 do
      world:run "earn"
      world:step()
    end
    local again = check_replay(world, path, script)
    again:replay(path, { to = 0 })
    again:subscribe({ resource = "Score" }, function(score) told[#told + 1] = score.points end)
    again:step(3)
    assert.same({ 0, 3 }, told)
  end)

  it("has messages, and lands each task that names no tick when it first did", function()
    local function script(world)
      world:resource("Log", { sum = "f64", tide = "f64" })
      world:event("Done", { n = "f64" })
      world:task("count", { result = "Done", run = function(n) return { n = n } end })
      world:background {
        name = "tide",
        state = { height = "f64" },
        write = { "Log" },
        step = function() end,
        apply = function(state, ctx) ctx.res.Log.tide = state.height end,
        on_message = function(state, message) state.height = message.height end,
      }
      world:system {
        name = "ask",
        write = { "Log" },
        consume = { "Done" },
        run = function(ctx)
          ctx:submit("count", ctx.tick)
          for done in ctx:events "Done" do
            ctx.res.Log.sum = ctx.res.Log.sum * 0.9 + done.n * ctx.tick
          end
        end,
      }
    end
    local world, path = recorded(script, { threads = 2 })
    while world.tick < 40 or world.res.Log.sum == 0 do
      world:post("tide", { height = world.tick })
      world:step(7)
      if world.tick % 21 == 0 then world:snapshot() end
    end
    check_replay(world, path, script)
  end)

  it("ends, and says why, when the code is changed", function()
    for method, change in pairs {
      component = function(world) world:component "Late" end,
      patch = function(world)
        world:patch("trade", function(spec) spec.every = 2 end)
      end,
      reload = function(world) world:reload(market) end,
    } do
      local world, path = recorded(market)
      play(world, 1, 3)
      local hash, tick = world:hash(), world.tick
      support.contains(listening(function() change(world) end), "the record ends at tick " .. tick, "world:" .. method)
      world:step(5)
      local again = support.world():use(market)
      support.contains(listening(function() again:replay(path) end), "world:" .. method .. " changes the code")
      assert.equal(hash, again:hash())
    end
  end)

  it("repeats a failure, whether that stops the world or not", function()
    local function script(world)
      world:resource("Fuse", { lit = "bool" })
      world:system { name = "burn", read = { "Fuse" }, run = function(ctx) assert(not ctx.res.Fuse.lit, "bang") end }
    end
    local world, path = recorded(script)
    world:step(3)
    world.res.Fuse.lit = true
    support.contains(listening(function() pcall(world.step, world) end), "tick 4 failed")
    support.fails(function() support.world():use(script):replay(path) end, "bang", "tick 4")
    world, path = recorded(script, { on_error = "disable" })
    world.res.Fuse.lit = true
    world:step(3)
    check_replay(world, path, script, { on_error = "disable" })
  end)

  it("holds each run of a game that never steps, with its hash, though it is never closed", function()
    local unseen = 0
    local function script(world)
      local rules = { bonus = 1 }
      world:resource("Board", { n = "f64" })
      local function move(ctx)
        ctx.res.Board.n = ctx.res.Board.n * 2 + rules.bonus + (ctx.input == 3 and unseen or 0)
        return rules
      end
      world:system { name = "move", phase = "manual", write = { "Board" }, run = move }
    end
    local world, path = recorded(script)
    local rules, undo = world:run("move", 1), world:snapshot()
    world:subscribe({ resource = "Board" }, function(board) rules.bonus = board.n end)
    for turn = 2, 6 do
      if turn == 5 then world:restore(undo) end
      world:run("move", turn)
    end
    local again = support.world():use(script)
    support.contains(listening(function() again:replay(path) end), "cut short")
    assert.equal(world:hash(), again:hash())
    unseen = 1
    support.fails(function() support.world():use(script):replay(path) end, "by run 3 after tick 0")
  end)

  it("is refused where it makes no sense", function()
    local world, path, recording = recorded(market)
    support.fails(function() world:record(new_path()) end, "is being recorded", "stop that first")
    support.fails(function() world:replay(path) end, "is being recorded")
    recording:stop()
    recording:stop()
    support.fails(function() world:record(path .. "/none") end, "can't write")
    support.fails(function() world:record() end, "must be the name of a file")
    support.fails(function()
      world:use(function() world:record(path) end)
    end, "while a script declares")
    support.fails(function() world:record "/dev/full" end, "No space left")
    assert.equal(1, world:step())
  end)
end)
