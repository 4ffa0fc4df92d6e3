local support = require "spec.support"

local function booming(per_tick, on_boom)
  local world = support.world()
  world:event("Boom", { tick = "i32" })
  world:system {
    name = "boom",
    emit = { "Boom" },
    run = function(ctx)
      for _ = 1, per_tick do
        ctx:emit("Boom", { tick = ctx.tick })
      end
    end,
  }
  world:system {
    name = "listen",
    phase = "manual",
    consume = { "Boom" },
    run = function(ctx)
      local count, first = 0, nil
      for boom in ctx:events "Boom" do
        count, first = count + 1, first or boom.tick
        if on_boom then on_boom(ctx) end
      end
      return { count, first }
    end,
  }
  return world
end

describe("a manual consumer", function()
  after_each(support.cleanup)

  it("that only listens is outside the hash and saves", function()
    local client, server = booming(10), booming(10)
    for tick = 1, 50 do
      client:step()
      server:step()
      assert.same({ 10, tick }, client:run "listen")
    end
    assert.equal(client:hash(), server:hash())
    local size = server:snapshot().size
    assert.equal(size, client:snapshot().size)
    server:step(50)
    assert.equal(size, server:snapshot().size)
    assert.same({ 1000, 1 }, server:run "listen")
  end)

  it("that only listens keeps 65,536 events or a whole tick's, and says once how many it has missed", function()
    local world, unheard = booming(16384), booming(16384)
    world:step(4)
    assert.same({ 65536, 1 }, world:run "listen")
    world:step(10)
    assert.error_matches(function() world:run "listen" end, '"listen" has run, but missed 98304 events of Boom')
    world:step()
    assert.same({ 16384, 15 }, world:run "listen")
    unheard:step(15)
    assert.equal(unheard:hash(), world:hash())
    world = booming(70000)
    world:step()
    assert.same({ 70000, 1 }, world:run "listen")
  end)

  it("has its like in world:events, which gives all of a step's events or an error", function()
    local world = booming(1000)
    world:step(66)
    assert.equal(66000, #world:events "Boom")
    world:step(100)
    assert.error_matches(function() world:events "Boom" end, "66000 of the last step's events of Boom .* fewer ticks")
    world:step()
    assert.equal(1000, #world:events "Boom")
    world:event "Due"
    for _ = 1, 65537 do
      world:emit("Due", {}, { after = 0.001 })
    end
    world:step()
    assert.error_matches(function() world:events "Due" end, "1 of the last step's events of Due .* consume")
  end)

  it("that has given a command keeps its events through a save", function()
    local function spawn(ctx) ctx:spawn {} end
    local world, loaded, path = booming(1, spawn), booming(1, spawn), support.folder() .. "/world.neap"
    world:step()
    world:run "listen"
    world:step(4)
    world:save(path)
    loaded:load(path)
    assert.equal(world:hash(), loaded:hash())
    assert.same({ 4, 2 }, loaded:run "listen")
  end)
end)

describe("a manual system's random numbers", function()
  after_each(support.cleanup)

  local function drawing()
    local world = support.world()
    for _, name in ipairs { "draw", "other" } do
      world:system { name = name, phase = "manual", run = function(ctx) return ctx:random() end }
    end
    return world
  end

  it("are fresh on each run, and disturb nothing else", function()
    local world, seen = drawing(), {}
    for _ = 1, 100 do
      local number = world:run "draw"
      assert.is_nil(seen[number])
      seen[number] = true
    end
    local idle = drawing()
    assert.equal(idle:hash(), world:hash())
    assert.equal(idle:run "other", world:run "other")
    world:step()
    idle:step()
    assert.equal(idle:run "draw", world:run "draw")
  end)

  it("go on through a save and a patch", function()
    local world, loaded, path = drawing(), drawing(), support.folder() .. "/world.neap"
    world:step()
    world:run "draw"
    world:save(path)
    loaded:load(path)
    loaded:patch("draw", function() end)
    assert.equal(world:run "draw", loaded:run "draw")
  end)
end)
