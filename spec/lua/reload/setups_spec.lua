-- What a setup made is there once, whatever is loaded, reloaded or unloaded afterwards.
local support = require "spec.support"
local fails = support.fails

local function units(world)
  world:component("Unit", { age = "u32" })
  world:resource("Score", { n = "u32" })
  world:setup(function() world:spawn_many(3, { Unit = {} }) end)
end

local function save(world)
  local path = support.folder() .. "/s.neap"
  world:save(path)
  return path
end

describe("setups", function()
  after_each(support.cleanup)

  it("of a first script don't run on a save that was loaded before it", function()
    local world = support.world()
    world:load(save(support.world():use(units)))
    world:reload(units)
    world:step()
    assert.equal(3, world:count { with = { "Unit" } })
  end)

  it("give way to the option `load`, whose data can't be used before the start", function()
    local world = support.world { load = save(support.world():use(units)) }
    world:use(units):use(function() world:spawn { Unit = {} } end)
    fails(function() world:count { with = { "Unit" } } end, "world:count can't be used yet", "call world:start() first")
    fails(function() world:spawn { Unit = {} } end, "world:spawn can't be used yet")
    fails(function() world.res.Score.n = 1 end, "world.res can't be used yet")
    world:start()
    world:spawn { Unit = {} }
    world:step()
    assert.equal(4, world:count { with = { "Unit" } })
  end)

  it("that declared a system run before a load, so that it goes on", function()
    local function aging(world)
      units(world)
      world:setup(function()
        world:system { name = "age", write = { "Unit" }, each = function(e) e.Unit.age = e.Unit.age + 1 end }
      end)
    end
    local first = support.world():use(aging)
    first:step(2)
    first:reload(aging)
    local path, loaded = save(first), support.world():use(aging)
    assert.same({}, loaded:load(path))
    local function resumed(from) return support.world({ load = from }):use(aging) end
    local worlds = { loaded, resumed(path), resumed(save(loaded)) }
    first:step()
    for _, world in ipairs(worlds) do
      world:step()
      assert.same({ 3, 3, first:hash() }, { world:count { with = { "Unit" } }, world:get(1, "Unit").age, world:hash() })
    end
    support.contains(support.world():use(units):load(path)[1], 'dropped: the state of system "age"')
  end)

  it("that patched a system run before a load too, but not those of a new pack", function()
    local function patching(world)
      units(world)
      world:system { name = "score", write = { "Score" }, run = function() end }
      local function count(ctx) ctx.res.Score.n = ctx.res.Score.n + 1 end
      world:setup(function()
        world:patch("score", function(system) system.run = count end)
      end)
    end
    local folder = support.folder "late"
    support.write(
      folder .. "/pack.lua",
      [[return { name = "late", version = "1.0", declare = function(world)
        world:setup(function() world:spawn { Unit = {} } world:system { name = "s", run = function() end } end)
      end }]]
    )
    local first, loaded = support.world():use(patching), support.world():use(patching)
    first:step(2)
    loaded:pack(folder)
    loaded:load(save(first))
    loaded:step()
    assert.same({ 3, 4 }, { loaded.res.Score.n, loaded:count { with = { "Unit" } } })
  end)

  it("that declared a system leave it the script's variables through a reload, also one that fails", function()
    local text = [[local n, log = 0, {}
      local function count() n = n + 1 end
      return function(world)
        world:setup(function()
          local function note() log[#log + 1] = n end
          world:system { name = "count", run = count }
          world:system { name = "note", run = function() note() end }
        end)
        world:metric("both", function() return n * 10 + #log end)
        if not %s then world:migrate(1, function() error "no" end) end
      end]]
    local path, world = support.folder() .. "/s.lua", support.world()
    for turn, is_good in ipairs { true, true, false, true } do
      assert.equal(is_good, (pcall(world.reload, world, support.write(path, text:format(is_good)))))
      world:step()
      assert.equal(turn * 11, world:measure().both)
    end
  end)

  it("that declared a system have their locals saved, rolled back and reloaded", function()
    local function script(world)
      units(world)
      world:setup(function()
        local count, log, step = 0, {}, math.random(1e6)
        local function note() log[#log + 1] = count end
        local function tally(ctx)
          count = count + 1
          note()
          ctx.res.Score.n = count * 10 + #log
        end
        local function age(e) e.Unit.age = e.Unit.age + step + #log end
        world:system { name = "tally", write = { "Score" }, run = tally }
        world:system { name = "age", write = { "Unit" }, each = age, parallel = true, compile = false }
      end)
    end
    local first, loaded = support.world():use(script), support.world({ seed = 9 }):use(script)
    first:step(2)
    local snapshot, hash = first:snapshot(), first:hash()
    first:step(2)
    first:restore(snapshot)
    assert.same({ {}, hash }, { first:reload(script), first:hash() })
    assert.same({}, loaded:load(save(first)))
    first:step()
    loaded:step()
    assert.same({ 33, first:hash() }, { loaded.res.Score.n, loaded:hash() })
  end)

  it("have the locals saved that hold functions, and those of the functions, but let their code be edited", function()
    local text = [[local function slow() return 1 end
      local function fast() return 100 end
      return function(world)
        world:resource("Score", { n = "f64" })
        world:setup(function()
          local n, pace = 0, slow
          local Class = { %s }
          Class.__index = Class
          function Class:bump() self.k = self.k + 1000 return self.k end
          local ops = setmetatable({ k = 0, count = function() n = n + 10 return n end }, Class)
          world:system { name = "s", write = { "Score" }, run = function(ctx)
            ctx.res.Score.n = ops.count() + ops:bump() + pace() + (ops.more and ops.more() or 0)
            pace = ctx.tick < 3 and fast or slow
          end }
          world:metric("reset", function() n = 0 return n end)
        end)
      end]]
    local function made(more)
      local world = support.world()
      world:reload(support.write(support.folder() .. "/s.lua", text:format(more or "")))
      return world
    end
    local first, loaded, edited = made(), made(), made "more = function() return 0.5 end"
    first:step(2)
    local snapshot, hash, path = first:snapshot(), first:hash(), save(first)
    assert.has_error(function() first:measure() end)
    assert.same({ {}, {}, hash, hash }, { loaded:load(path), edited:load(path), loaded:hash(), first:hash() })
    first:step(2)
    first:restore(snapshot)
    for world, score in pairs { [first] = 3130, [loaded] = 3130, [edited] = 3130.5 } do
      world:step()
      assert.equal(score, world.res.Score.n)
    end
  end)

  it("that hold a table of the script's have the new one after a reload, in each kind of body", function()
    local text = [[local RULES = { speed = %d }
      return function(world)
        world:component("Unit", { speed = "f64" })
        world:setup(function()
          local rules = RULES
          world:spawn { Unit = {} }
          world:system { name = "s", write = { "Unit" }, each = function(e) e.Unit.speed = rules.speed end, %s }
        end)
      end]]
    for _, kind in ipairs { "compile = false", "compile = false, parallel = true", "compile = true" } do
      local path, world = support.folder() .. "/s.lua", support.world()
      for speed = 1, 2 do
        world:reload(support.write(path, text:format(speed, kind)))
        world:step()
        assert.equal(speed, world:get(1, "Unit").speed)
      end
    end
  end)

  it("have the locals reported that can't be saved", function()
    local world = support.world()
    world:setup(function()
      local later, resume = {}, coroutine.wrap(function() coroutine.yield() end)
      world:system { name = "s", run = function(ctx) later[#later + 1] = function() return ctx end end }
      world:system { name = "t", run = function() resume() end }
    end)
    world:step()
    local report = table.concat(world:save(support.folder() .. "/a.save"), "\n")
    support.contains(report, "later of run of system")
    support.contains(report, "holds a coroutine")
  end)

  it("of a pack that is back declare their systems again, with their ids, and change no data", function()
    local folder = support.folder "camps"
    support.write(
      folder .. "/pack.lua",
      [[local made = 0
      return { name = "camps", version = "1.0", declare = function(world)
        world:component("Camp", { n = "u32", seen = "u32", made = "u32" })
        world:setup(function()
          local camp = world:spawn { Camp = {} }
          made = made + 1
          world:system { name = "grow", edit = { "Camp" }, run = function(ctx)
            local own = ctx:get(camp, "Camp")
            own.n, own.made = own.n + 1, made
          end }
          world:observe { name = "see", write = { "Camp" }, enter = function(e) e.Camp.seen = e.Camp.seen + 1 end }
        end)
      end }]]
    )
    local function check(world, turn, seen)
      world:pack(folder)
      world:step()
      assert.equal(1, world:count())
      world:each({ read = { "Camp" } }, function(e)
        assert.same({ turn, seen or turn, 1 }, { e.Camp.n, e.Camp.seen, e.Camp.made })
      end)
    end
    local world = support.world()
    world:despawn(world:spawn {})
    for turn = 1, 3 do
      check(world, turn)
      world:unload_pack "camps"
    end
    local without, with, late = support.world(), support.world(), support.world()
    without:load(save(world))
    late:load(save(without))
    check(late, 4)
    with:pack(folder)
    with:load(save(without))
    check(with, 4, 3)
  end)

  it("of a pack don't run again on the data that unloading it kept, which a purge leaves too", function()
    local folder = support.folder "camps"
    support.write(
      folder .. "/pack.lua",
      [[local camp
      return { name = "camps", version = "1.0", declare = function(world)
        world:component("Camp", { n = "u32" })
        world:setup(function() camp = world:spawn { Camp = {} } end)
        world:system { name = "note", run = function(ctx) ctx:set(camp, "Camp", { n = camp }) end }
      end }]]
    )
    local world = support.world()
    world:pack(folder)
    world:unload_pack "camps"
    for _ = 1, 3 do
      world:pack(folder)
      world:step()
      assert.same({ 1, 1 }, { world:count { with = { "Camp" } }, world:get(1, "Camp").n })
      world:unload_pack "camps"
    end
    assert.matches("still declared", world:purge("camps")[1])
    world:purge()
    world:pack(folder)
    world:step()
    assert.equal(1, world:count { with = { "Camp" } })
  end)
end)
