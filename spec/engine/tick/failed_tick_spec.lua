local support = require "spec.support"

local FAILS_ON = 3

---Spawns and counts on both sides of a system that fails while `Fault.on` is set.
local function script(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = { "f32", default = 1 }, y = "f32" })
  world:component("Gun", { shot = "entity" })
  world:resource("Fault", { on = "bool" }, { transient = true })
  world:resource("Count", { pre = "i32", seen = "i32", heard = "i32", gated = "i32", post = "i32" })
  world:resource("Gate", { open = "bool" })
  world:event "Bang"
  world:setup(function() world:spawn_many(50, { Gun = {} }) end)
  local function counter(name, more)
    local function count(ctx) ctx.res.Count[name] = ctx.res.Count[name] + 1 end
    world:system(support.merge({ name = name, write = { "Count" }, run = count }, more))
  end
  counter("pre", { phase = "pre" })
  counter("gated", { when = "Gate.open" })
  world:system {
    name = "fire",
    write = { "Gun", "Gate" },
    emit = { "Bang" },
    each = function(e, ctx)
      e.Gun.shot, ctx.res.Gate.open = ctx:spawn { Position = { y = ctx:random() }, Velocity = {} }, ctx.tick == FAILS_ON
      ctx:emit "Bang"
    end,
  }
  world:system {
    name = "fragile",
    read = { "Fault" },
    write = { "Count" },
    consume = { "Bang" },
    run = function(ctx)
      ctx:spawn { Position = {} }
      if ctx.res.Fault.on and ctx.tick == FAILS_ON then error "broken" end
      for _ in ctx:events "Bang" do
        ctx.res.Count.heard = ctx.res.Count.heard + 1
      end
    end,
  }
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "drag", kernel = "motion.drag" }
  world:system {
    name = "see",
    with = { "Position" },
    write = { "Count" },
    each = function(_, ctx) ctx.res.Count.seen = ctx.res.Count.seen + 1 end,
  }
  counter("post", { phase = "post" })
end

local function failed(options)
  local world = support.world(options):use(script)
  world.res.Fault.on = true
  support.fails(function() world:step(5) end, "broken")
  assert.equal(FAILS_ON - 1, world.tick)
  return world
end

local function finished(world)
  world.res.Fault.on = false
  world:step(5 - world.tick)
  return world:hash()
end

describe("a tick that has failed", function()
  local straight
  before_each(function() straight = finished(support.world():use(script)) end)
  after_each(support.cleanup)

  it("stays half done through a purge, and through a script that raises", function()
    local world = support.world()
    world:resource("Runs", { n = "i32" })
    local function count(ctx)
      ctx.res.Runs.n = ctx.res.Runs.n + 1
      ctx:spawn {}
    end
    world:system { name = "count", write = { "Runs" }, run = count }
    world:system { name = "broken", read = { "Runs" }, run = function() error "no" end }
    assert.is_false(pcall(world.step, world))
    assert.is_false(pcall(world.use, world, function() error "typo" end))
    world:purge()
    world:enable("broken", false)
    world:step()
    assert.same({ 1, 1, 1 }, { world.tick, world.res.Runs.n, world:count() })
  end)

  it("goes on from the failed system, to the state of a run that never failed", function()
    for _, threads in ipairs { 1, 2, 8 } do
      local world = failed { threads = threads }
      support.fails(function() world:step() end, "broken")
      assert.equal(straight, finished(world))
    end
  end)

  it("goes on with its indexes as the phase began, whatever is searched in between", function()
    local function walkers(world)
      world:component("Tile", { x = "i32" })
      world:resource("Fault", { on = "bool" }, { transient = true })
      world:resource("Found", { count = "i32", wakings = "i32" })
      world:index("by_tile", { key = { "Tile.x" } })
      world:spawn_many(3, { Tile = {} })
      world:system {
        name = "walk",
        write = { "Tile" },
        each = function(e, ctx) e.Tile.x = ctx.tick >= FAILS_ON and 1 or 0 end,
      }
      world:system {
        name = "look",
        after = "walk",
        read = { "Fault" },
        write = { "Found" },
        lookup = { "by_tile" },
        run = function(ctx)
          if ctx.res.Fault.on and ctx.tick == FAILS_ON then error "broken" end
          if ctx:first("by_tile", 1) then ctx.res.Found.count = ctx.res.Found.count + 1 end
        end,
      }
      world:system {
        name = "wake",
        write = { "Found" },
        lookup = { "by_tile" },
        changed = { "by_tile" },
        run = function(ctx) ctx.res.Found.wakings = ctx.res.Found.wakings + ctx.tick end,
      }
    end
    local function halted()
      local world = support.world():use(walkers)
      world.res.Fault.on = true
      support.fails(function() world:step(5) end, "broken")
      return world
    end
    local world = halted()
    assert.equal(1, world:first("by_tile", 1))
    support.fails(function() world:step() end, "broken")
    world:patch("look", function() end)
    assert.equal(finished(support.world():use(walkers)), finished(world))
    assert.same({ 2, 1 + 4 }, { world.res.Found.count, world.res.Found.wakings })

    world = halted()
    for id = 1, 3 do
      world:set(id, "Tile", { x = 2 })
    end
    world:spawn { Tile = { x = 1 } }
    world.res.Fault.on = false
    world:step()
    assert.equal(1, world.res.Found.count)
  end)

  it("runs no system of a phase until there is memory for its indexes", function()
    local world = support.world { max_memory = 8e6 }
    world:component("Tile", { x = "i32" })
    world:component("Ballast", { notes = { "f64", count = 100 } })
    world:resource("Found", { id = "entity" })
    world:index("by_tile", { key = { "Tile.x" } })
    world:system { name = "walk", write = { "Tile" }, each = function(e) e.Tile.x = e.Tile.x + 1 end }
    local function look(ctx) ctx.res.Found.id = ctx:first("by_tile", 0) end
    world:system { name = "look", after = "walk", write = { "Found" }, lookup = { "by_tile" }, run = look }
    world:spawn_many(100000, { Tile = {} })
    world:plan()
    local ballast = support.fill_memory(world, { Ballast = {} })
    support.fails(function() world:step() end, 'index "by_tile": out of memory')
    for _, each in ipairs(ballast) do
      world:despawn(each)
    end
    world:step()
    assert.same({ 1, 1 }, { world.res.Found.id, world:get(1, "Tile").x })
  end)

  it("goes on after a patch, and after a reload", function()
    local world = failed()
    for _, name in ipairs { "pre", "fire", "fragile" } do
      world:patch(name, function() end)
    end
    assert.equal(straight, finished(world))
    world = failed()
    world:reload(script)
    support.fails(function() world:snapshot() end, "half done")
    assert.equal(straight, finished(world))
  end)

  it("resolves the placeholders of finished systems after the rows and the order have changed", function()
    local world = failed()
    world:component "Marked"
    world:add(1, "Marked")
    world:system { name = "first", before = "gated", run = function(ctx) ctx:spawn { Marked = true } end }
    world.res.Fault.on = false
    world:step()
    world:each({ read = { "Gun" } }, function(e) assert.is_true(world:has(e.Gun.shot, "Velocity")) end)
    assert.equal(50 * FAILS_ON, world:count { with = { "Velocity" } })
  end)

  it("can't be saved, and leaves the last save alone", function()
    local world, path = support.world():use(script), support.folder() .. "/world.neap"
    world:step()
    world:save(path)
    local bytes = support.read(path)
    world.res.Fault.on = true
    support.fails(function() world:step(5) end, "broken")
    support.fails(function() world:save(path) end, "tick 3 is half done")
    support.fails(function() world:snapshot() end, "tick 3 is half done")
    assert.equal(bytes, support.read(path))
    world:load(path)
    world:save(path)
    assert.equal(straight, finished(world))
  end)

  it("still stops the run if a finished system asked for that", function()
    local world = support.world()
    world:system { name = "stops", run = function(ctx) ctx:stop() end }
    world:system { name = "breaks", run = function() error "broken" end }
    support.fails(function() world:step() end, "broken")
    world:enable("breaks", false)
    assert.same({ 1, true }, { world:step(5) })
  end)

  it("repeats no system after an observer's failure", function()
    local world, runs = support.world(), 0
    world:component "Seen"
    world:observe { name = "breaks", with = { "Seen" }, enter = function() error "broken" end }
    world:system {
      name = "makes",
      run = function(ctx)
        runs = runs + 1
        ctx:spawn { Seen = true }
      end,
    }
    support.fails(function() world:step() end, "broken")
    world:step()
    assert.same({ 1, 1, 1 }, { world.tick, runs, world:count() })
  end)
end)
