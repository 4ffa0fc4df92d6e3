-- A script or a pack that raises while it declares leaves the world as it was.
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local fails = support.fails

local GAME = [[
local entered, notes = 0, { "first" }
return function(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Bag", { items = "object", label = "string" })
  world:component("Glow", { amount = "f32" }, { transient = true })
  world:component "Still"
  world:resource("Score", { n = "f64", seen = "f64" })
  world:event("Ping", { n = "i32" })
  world:prefab("rock", { Position = { x = 1 }, Velocity = { x = 2 } })
  world:prefab("pebble", { from = "rock" })
  world:task("double", { input = { n = "i32" }, result = "Ping", run = function(input) return { n = input.n * 2 } end })
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "rain", emit = { "Ping" }, run = function(ctx)
    ctx:spawn "pebble"
    ctx:emit("Ping", { n = math.random(9) })
  end }
  world:system { name = "score", consume = { "Ping" }, write = { "Score" }, every = 2, run = function(ctx)
    for ping in ctx:events "Ping" do ctx.res.Score.n = ctx.res.Score.n * 3 + ping.n + #notes + entered end
  end }
  world:background { name = "count", state = { n = "f64" }, write = { "Score" },
    step = function(s) s.n = s.n + 1 end, apply = function(s, ctx) ctx.res.Score.seen = s.n end }
  world:observe { name = "births", with = { "Position" }, enter = function() entered = entered + 1 end }
  world:setup(function()
    world:spawn { Position = {}, Bag = { items = { 1 }, label = "old" }, Glow = { amount = 5 } }
  end)
  world:metric("entered", function() return entered end)
  world:system { name = "note", phase = "manual", run = function() notes[#notes + 1] = "more" end }
end]]

local MOD = [[function(world)
  world:component("Mana", { n = "i32", name = { "string", default = "blue" } })
  world:component("Spark", {}, { within = "Mana" })
  world:resource("Moon", { phase = { "f32", default = 3 } })
  world:event "Cast"
  world:relation "Binds"
  world:index("by_mana", { key = { "Mana.n" } })
  world:rule { with = { "Position" }, without = { "Velocity" }, derive = "Still" }
  world:phase("magic", { before = "update" })
  world:prefab("wizard", { from = "rock", Mana = { n = 5 } })
  world:patch("rock", function(spec) spec.Velocity.x = 50 end)
  world:patch("score", function(spec) spec.every = 1 end)
  world:system { name = "drain", phase = "magic", changed = { "Position" }, write = { "Mana" }, each = function() end }
  world:observe { name = "mages", with = { "Mana" }, enter = function() end }
  world:metric("mana", function() return 1 end)
  world:setup(function() world:spawn "wizard" end)
  world:on_close(function() error "a closer stayed" end)
  world:enable("rain", false)
  world:remove_system "move"
  world:remove_system "count"
  world:remove_task "double"
  world:relate(world:spawn "wizard", "Binds", world:spawn { Mana = {}, Spark = true })
  world:each({ write = { "Bag" } }, function(e) e.Bag.items[2], e.Bag.label = "stolen", "new" end)
  if world:alive(2) then world:despawn(2) end
  world:emit("Ping", { n = 100 })
  world.res.Score.n, world.res.Moon.phase = -1, world:random()
  MORE
  error "out of mana"
end]]

local function mod(more) return MOD:gsub("MORE", more or "") end
local function function_of(text) return assert(load("return " .. text))() end

describe("a declaration that raises", function()
  after_each(support.cleanup)

  local function game(ticks, threads)
    local world = support.world { threads = threads }
    world:reload(support.write(support.folder() .. "/game.lua", GAME))
    if ticks > 0 then world:step(ticks) end
    return world
  end

  local function pack(declare)
    local manifest = ("return { name = 'magic', version = '1', declare = %s }"):format(declare)
    return kit.folder(support.folder() .. "/magic", { ["pack.lua"] = manifest })
  end

  local function assert_alike(wanted, world)
    assert.same(support.systems(wanted), support.systems(world))
    assert.equal(wanted:hash(), world:hash())
    wanted:step(5)
    world:step(5)
    assert.equal(wanted:hash(), world:hash())
    assert.same(wanted:measure(), world:measure())
    assert.same({ items = { 1 }, label = "old" }, world:get(1, "Bag"))
    assert.equal(5, world:get(1, "Glow").amount)
  end

  local WAYS = {
    ["a pack"] = function(world) world:pack(pack(mod())) end,
    ["a script"] = function(world) world:use(function_of(mod())) end,
    ["a script that has run ticks"] = function(world) world:use(function_of(mod "world:step(3) world:run 'note'")) end,
  }
  for name, fail in pairs(WAYS) do
    for ticks, threads in pairs { [0] = 1, [3] = 2, [4] = 8 } do
      it(("leaves no trace of %s, at tick %d"):format(name, ticks), function()
        local world = game(ticks, threads)
        assert.matches("out of mana$", fails(function() fail(world) end))
        assert.equal(ticks, world.tick)
        fails(function() return world.res.Moon end, 'unknown resource "Moon"')
        fails(function() world:spawn "wizard" end, 'unknown prefab "wizard"')
        fails(function() world:spawn { Mana = {} } end, 'unknown component "Mana"')
        assert_alike(game(ticks, 1), world)
        world:close()
      end)
    end
  end

  it("frees its names for other shapes, and is in no save or reload", function()
    local function mended(world)
      world:component("Mana", { level = "f64" })
      world:resource("Moon", { full = "bool" })
      world:phase "magic"
      world:prefab("wizard", { Mana = { level = 0.5 } })
      world:metric("mana", function() return world:count { with = { "Mana" } } end)
      world:spawn "wizard"
      world.res.Moon.full = true
    end
    local world, wanted = game(3), game(3)
    fails(function() world:use(function_of(mod())) end, "out of mana")
    world:use(mended)
    wanted:use(mended)
    assert.same({}, wanted:restore(world:snapshot()))
    wanted = game(3):use(mended)
    assert.same({}, world:reload(support.write(support.folder() .. "/game.lua", GAME)))
    assert_alike(wanted, world)
  end)

  it("lets the script that tried a pack go on with all that it had declared", function()
    local function script(path)
      return ([[local tries = { 0 }
        return function(world)
          world:component("Own", { n = "i32" })
          local id = world:spawn { Own = { n = 4 } }
          tries[1], total = 7, 1
          assert(not pcall(world.pack, world, %q))
          world:system { name = "own", write = { "Own" }, each = function(e) e.Own.n = e.Own.n + tries[1] + total end }
          world:on_close(function() print(world:count { with = { "Own" } }, world:get(id, "Own").n) end)
        end]]):format(path)
    end
    local failing = pack [[function(world) world:set(1, "Own", { n = 0 }) world:spawn { Own = {} } error "no" end]]
    local path = support.write(support.folder() .. "/try.lua", script(failing))
    assert.equal("1\t20\n", (support.exits(0, "run", path, "--ticks", "2")))
  end)

  it("brings back a pack that it unloaded, and leaves a save's carried data carried", function()
    local world, saver = support.world(), support.world()
    saver:component("Lost", { n = "i32" })
    local id = saver:spawn { Lost = { n = 9 } }
    world:restore(saver:snapshot())
    world:component("Value", { n = "i32" })
    world:pack(support.library "faulty")
    local hash = world:hash()
    fails(function()
      world:use(function()
        world:unload_pack "faulty"
        world:component("Lost", { n = "i32" })
        world:set(id, "Lost", { n = 1 })
        error "no"
      end)
    end, "no")
    assert.equal(hash, world:hash())
    fails(function() world:get(id, "Lost") end, "unknown component")
    world:component("Lost", { n = "i32" })
    assert.equal(9, world:get(id, "Lost").n)
    world:reload_pack "faulty"
  end)

  it("is undone if it has used up the world's memory", function()
    local full = support.world { max_memory = 4e6 }
    full:component("Unit", { bag = { "list", of = "f64" }, name = "string" })
    local function fill(world, count)
      for i = 1, count do
        world:spawn { Unit = { bag = { 1, 2, 3, 4, 5, 6, 7, 8, 9, i }, name = "unit " .. i } }
      end
    end
    fill(full, 5000)
    local hash = full:hash()
    fails(function()
      full:use(function(world) fill(world, 1e6) end)
    end, "out of memory")
    assert.equal(hash, full:hash())
    fails(function() fill(full, 1e6) end, "out of memory")
    assert.is_true(full:stats().memory <= 4e6)
  end)
end)
