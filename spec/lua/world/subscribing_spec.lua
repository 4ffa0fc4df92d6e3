local support = require "spec.support"

local function arena(world)
  world:component("Health", { points = "f32", scars = { "list", of = "string" } })
  world:component("Selected", {}, { transient = true })
  world:component("Poisoned", { left = "u8" }, { sparse = true })
  world:resource("Score", { points = "u32", best = { name = "string" } })
  world:event("Hit", { who = "entity", word = "string" })
  world:event("Echo", { n = "u32" })
  world:setup(function() world:spawn_many(40, { Health = { points = 4 } }) end)
  world:system {
    name = "fight",
    every = 2,
    write = { "Health" },
    emit = { "Hit" },
    parallel = true,
    each = function(e, ctx)
      if ctx:random() < 0.1 then
        e.Health.points = e.Health.points - 1
        ctx:emit("Hit", { who = e.id, word = "ow " .. ctx.tick })
        ctx:add(e.id, "Poisoned", { left = 3 })
      end
      if e.Health.points <= 0 then ctx:despawn(e.id) end
      if ctx:random() < 0.01 then ctx:spawn { Health = { points = 2, scars = { "new" } } } end
    end,
  }
  world:system {
    name = "fade",
    every = 3,
    write = { "Poisoned" },
    each = function(e, ctx)
      e.Poisoned.left = e.Poisoned.left - 1
      if e.Poisoned.left == 0 then ctx:remove(e.id, "Poisoned") end
    end,
  }
  world:system {
    name = "score",
    on = "Hit",
    write = { "Score" },
    emit = { "Echo" },
    run = function(ctx, hit)
      ctx.res.Score = { points = ctx.res.Score.points + 1, best = { name = hit.word } }
      ctx:emit("Echo", { n = ctx.res.Score.points }, { after = 0.05 })
    end,
  }
end

local function started(options)
  local world = support.world(options):use(arena)
  world:start()
  return world
end

local function follow(world, what)
  local heard = { count = 0 }
  heard.stop = world:subscribe(what, function(value)
    heard.count, heard.value = heard.count + 1, value
  end)
  return heard
end

describe("a subscription", function()
  after_each(support.cleanup)

  it("is told after just those steps, restores and reloads that change its value, and leaves the hash alone", function()
    local world, plain = started { threads = 2 }, started()
    local subjects = {
      { resource = "Score" },
      { entity = 7, read = { "Health", "Poisoned", "Selected" } },
      { count = { with = { "Poisoned" } } },
      { select = { read = { "Poisoned" } } },
      { select = { read = { "Health" }, optional = { "Poisoned" }, with = { "Selected" } } },
    }
    local heard, snapshot = {}, world:snapshot()
    for i, what in ipairs(subjects) do
      heard[i] = follow(world, what)
    end
    for step = 1, 150 do
      local before = {}
      for i in ipairs(subjects) do
        before[i] = { count = heard[i].count, value = heard[i].value }
      end
      if step % 7 == 0 and world:alive(step / 7) then world:add(step / 7, "Selected") end
      for _, each in ipairs { world, plain } do
        if step % 11 == 0 and each:alive(1) then each:set(1, "Health", { scars = { "cut " .. step } }) end
        if step == 40 then
          each:restore(snapshot)
        elseif step == 60 then
          each:reload(arena)
        else
          each:step()
        end
      end
      for i, what in ipairs(subjects) do
        local fresh = follow(world, what)
        fresh.stop()
        assert.same(fresh.value, heard[i].value)
        assert.equal(before[i].count + (pcall(assert.same, before[i].value, fresh.value) and 0 or 1), heard[i].count)
      end
    end
    assert.equal(plain:hash(), world:hash())
    assert.is_nil(heard[2].value)
    for i in ipairs(subjects) do
      assert.is_true(heard[i].count > 3 and heard[i].count < 140)
    end
  end)

  it("sees entities come and go in a selection of them all", function()
    local world, counts = support.world(), {}
    world:component("Rock", {})
    world:subscribe({ select = {} }, function(rows) counts[#counts + 1] = #rows end)
    world:spawn { Rock = true }
    world:step()
    assert.same({ 0, 1 }, counts)
  end)

  it("gives copies, and sees a change inside an object", function()
    local world = support.world()
    world:component("Bag", { things = "object", weight = "f32" })
    local things = {}
    things.self = things
    local id = world:spawn { Bag = { things = things } }
    local heard = follow(world, { select = { read = { "Bag" } } })
    assert.equal(id, heard.value[1].id)
    heard.value[1].Bag.weight = 9
    world:step()
    assert.equal(1, heard.count)
    things.coin = true
    world:step()
    assert.same({ 2, 0 }, { heard.count, heard.value[1].Bag.weight })
  end)

  it("may fail, end itself or step the world, and the others are still told", function()
    local world, stop = started(), nil
    stop = world:subscribe({ resource = "Score" }, function(score)
      if score.points == 0 then return end
      stop()
      world:step()
      error "no label"
    end)
    local heard = follow(world, { resource = "Score" })
    support.fails(function() world:step(10) end, "no label")
    assert.same({ 11, world.res.Score.points }, { world.tick, heard.value.points })
    world:step(10)
  end)

  it("is told at once of a run that another subscriber starts, unless they never stop", function()
    local world, last = support.world(), 4
    world:resource("Turn", { n = "u32" })
    local function pass(ctx) ctx.res.Turn.n = ctx.res.Turn.n + 1 end
    world:system { name = "pass", phase = "manual", write = { "Turn" }, run = pass }
    local heard = follow(world, { resource = "Turn" })
    world:subscribe({ resource = "Turn" }, function(turn)
      if turn.n > 0 and turn.n < last then world:run "pass" end
    end)
    world:run "pass"
    assert.same({ 5, 4 }, { heard.count, heard.value.n })
    last = math.huge
    support.fails(function() world:run "pass" end, "1000 times")
  end)

  it("goes with the code that declared it, and ends with an error when its data goes", function()
    local calls = 0
    local function script(world)
      world:resource("Clock", { n = "u32" })
      world:system { name = "tick", write = { "Clock" }, run = function(ctx) ctx.res.Clock.n = ctx.tick end }
      world:subscribe({ resource = "Clock" }, function() calls = calls + 1 end)
    end
    local world = support.world():use(script)
    support.fails(function()
      world:use(function()
        world:subscribe({ resource = "Clock" }, function() calls = calls + 100 end)
        error "no"
      end)
    end, "no")
    world:reload(script)
    calls = 0
    world:step()
    assert.equal(1, calls)
    follow(world, { resource = "Clock" })
    support.fails(function()
      world:reload(function() end)
    end, "Clock")
    world:step()
  end)

  it("says what it takes", function()
    local world = started()
    support.fails(function() follow(world, { entity = 1 }) end, "{ entity = id, read = {…} }")
    support.fails(function() follow(world, { resource = "Scor" }) end, 'did you mean "Score"')
    support.fails(function() follow(world, { select = { write = { "Health" } } }) end, "only reads")
    world:step()
  end)
end)

describe("world:events", function()
  after_each(support.cleanup)

  it("has all of the last step's or advance's, once, whoever consumes them", function()
    local world, hits, echoes = started { threads = 2 }, 0, {}
    for round = 1, 30 do
      local first = world.tick + 1
      if round % 2 == 0 then
        world:step(round % 5)
      else
        world:advance(round % 4 / 60)
      end
      for hit in world:events "Hit" do
        hits = hits + 1
        local tick = tonumber(hit.word:match "^ow (%d+)$")
        assert.is_true(tick >= first and tick <= world.tick)
      end
      for _, echo in ipairs(world:events "Echo") do
        echoes[#echoes + 1] = echo.n
        assert.equal(#echoes, echo.n)
      end
    end
    assert.is_true(#echoes > 20)
    assert.equal(world.res.Score.points, hits)
    local plain = started()
    plain:step(world.tick)
    assert.equal(plain:hash(), world:hash())
    world:step(4)
    world:restore(world:snapshot())
    assert.same({}, world:events "Hit")
  end)

  it("keeps bounded memory through a long step, and then says that it lacks events", function()
    local world = support.world()
    world:event("Ping", { tick = "u32" })
    world:system {
      name = "ping",
      emit = { "Ping" },
      run = function(ctx)
        for _ = 1, 1000 do
          ctx:emit("Ping", { tick = ctx.tick })
        end
      end,
    }
    world:step(500)
    support.fails(function() world:events "Ping" end, "462000 of the last step's events of Ping were not kept")
    assert.is_true(world:stats().memory < 3e6)
  end)
end)
