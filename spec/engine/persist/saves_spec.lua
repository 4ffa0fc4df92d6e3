local support = require "spec.support"

local village = dofile "spec/fixtures/saves/village.lua"

local function saved(world)
  local path = support.folder() .. "/world.neap"
  world:save(path)
  return path
end

local function counter(world)
  world:component("Count", { n = "i32" })
  return world
end

describe("a save", function()
  after_each(support.cleanup)

  -- What a host does between ticks leaves notifications, events and random draws waiting too.
  local function meddle(world, tick)
    local ids = {}
    world:each({ with = { "Person" } }, function(e) ids[#ids + 1] = e.id end)
    if tick % 2 == 0 then world:despawn(ids[world:random(#ids)]) end
    if tick % 3 == 0 then world:emit("Cry", { who = world:spawn "Child", word = "hello" }) end
    if tick % 3 == 1 then world:post("mill", { sacks = tick }) end
    if tick % 4 == 0 then world:run "bless" end
    if tick % 5 == 0 then world:enable("register", tick % 10 == 0) end
    if tick % 7 == 0 then world:enable("hear", tick % 14 == 0) end
  end

  it("goes on exactly as the world would have, after any tick, in a new world", function()
    local plain, detoured = support.world({ seed = 7 }):use(village), support.world({ seed = 7 }):use(village)
    for tick = 1, 30 do
      for _, world in ipairs { plain, detoured } do
        world:step()
        meddle(world, tick)
      end
      local path = saved(detoured)
      detoured = support.world({ threads = tick % 3 + 1 }):use(village)
      assert.same({}, detoured:load(path))
      assert.equal(tick, detoured.tick)
      assert.equal(plain:hash(), detoured:hash())
      for _, world in ipairs { plain, detoured } do
        world:run "bless"
      end
    end
  end)

  it("rolls a world back, again and again", function()
    local plain, world, snapshot = support.world():use(village), support.world():use(village), nil
    for tick = 1, 20 do
      snapshot = world:snapshot(snapshot)
      assert.equal(tick - 1, snapshot.tick)
      world:step(3)
      meddle(world, tick + 1)
      world:restore(snapshot)
      for _, each in ipairs { plain, world } do
        each:step()
        meddle(each, tick)
      end
      assert.equal(plain:hash(), world:hash())
    end
  end)

  it("is the same on any number of threads", function() support.deterministic(village, 12) end)

  it("gives the same ids after a despawn and a load as with no detour", function()
    local world = counter(support.world())
    local ids = {}
    for i = 1, 5 do
      ids[i] = world:spawn { Count = { n = i } }
    end
    world:despawn(ids[4])
    world:despawn(ids[2])
    local path = saved(world)
    local expected = { world:spawn {}, world:spawn {}, world:spawn {} }
    world:despawn(ids[1])
    world:load(path)
    assert.is_false(world:alive(expected[1]))
    assert.same(expected, { world:spawn {}, world:spawn {}, world:spawn {} })
    assert.same({ n = 1 }, world:get(ids[1], "Count"))
  end)

  it("keeps a slot retired once its generations have run out", function()
    local world = support.world()
    for _ = 1, 2 ^ 18 do
      world:despawn(world:spawn {})
    end
    world:despawn(world:spawn {})
    local other = support.world()
    other:load(saved(world))
    assert.same({ world:spawn {}, world:spawn {} }, { other:spawn {}, other:spawn {} })
  end)

  it("keeps the order of rows that fill many chunks", function()
    local world, other, order = counter(support.world()), counter(support.world()), {}
    world:spawn_many(70000, { Count = {} }, function(e, i) e.Count.n = i end)
    for id = 1, 70000, 7 do
      world:despawn(id)
    end
    other:load(saved(world))
    for side, each in ipairs { world, other } do
      order[side] = 0
      each:each({ read = { "Count" } }, function(e) order[side] = (order[side] * 31 + e.Count.n) % 1000003 end)
    end
    assert.equal(order[1], order[2])
    assert.equal(world:hash(), other:hash())
  end)

  it("leaves out transient values and objects that are not plain, and keeps who has them", function()
    local world = support.world()
    world:component("Sprite", { image = "object", frame = "u8" })
    world:component("Glow", { level = { "f32", default = 2 } }, { transient = true })
    world:resource("Window", { handle = "object", width = "u16" })
    local id = world:spawn { Sprite = { image = io.stdout, frame = 3 }, Glow = { level = 9 } }
    local path = saved(world)
    world.res.Window.handle, world.res.Window.width = io.stderr, 640
    world:load(path)
    assert.same({ frame = 3 }, world:get(id, "Sprite"))
    assert.same({ level = 2 }, world:get(id, "Glow"))
    assert.same({ io.stderr, 0 }, { world.res.Window.handle, world.res.Window.width })
  end)

  it("keeps its strings when the world has let them go", function()
    local world = support.world()
    world:component("Label", { text = "string" })
    local id = world:spawn { Label = { text = "a\0b" } }
    local snapshot = world:snapshot()
    world:set(id, "Label", { text = "" })
    world:step(500)
    assert.equal(0, world:stats().strings)
    world:restore(snapshot)
    assert.equal("a\0b", world:get(id, "Label").text)
  end)

  it("keeps the waiting commands of an observer that has been removed", function()
    local world = counter(support.world())
    world:observe {
      name = "heir",
      read = { "Count" },
      exit = function(e, ctx) ctx:spawn { Count = { n = e.Count.n + 1 } } end,
    }
    world:spawn { Count = { n = 1 } }
    world:step()
    world:remove_system "heir"
    local other = counter(support.world())
    other:load(saved(world))
    other:step()
    assert.same({ n = 2 }, other:get(2, "Count"))
  end)
end)

describe("loading", function()
  after_each(support.cleanup)

  it("calls exit for the old, enter for the new, then on_load, and keeps only the objects they write", function()
    local world, calls = support.world(), {}
    world:component("Sprite", { image = "object", frame = "u8" })
    world:observe {
      name = "images",
      write = { "Sprite" },
      enter = function(e, ctx)
        calls[#calls + 1] = "enter " .. e.Sprite.frame
        e.Sprite.image, e.Sprite.frame = "image", e.Sprite.frame + 1
        ctx:spawn {}
      end,
      exit = function(e, ctx)
        calls[#calls + 1] = ("exit %d %s"):format(e.Sprite.frame, e.Sprite.image)
        ctx:spawn {}
      end,
    }
    world:on_load(function(loaded) calls[#calls + 1] = "on_load " .. loaded.tick end)
    local id = world:spawn { Sprite = { frame = 1 } }
    world:step()
    local path = saved(world)
    world:set(id, "Sprite", { frame = 7 })
    world:step()
    world:load(path)
    world:step()
    assert.same({ "enter 1", "exit 7 image", "enter 2", "on_load 1" }, calls)
    assert.same({ image = "image", frame = 2 }, world:get(id, "Sprite"))
    assert.equal(2, world:count {})
  end)

  it("runs no setup, though saving runs those that are pending", function()
    local runs = 0
    local function script(world)
      world:setup(function() runs = runs + 1 end)
    end
    local path, other = saved(support.world():use(script)), support.world():use(script)
    other:load(path)
    other:step()
    assert.equal(1, runs)
  end)

  it("raises an observer's error with the save in place, and tells the rest", function()
    local world, other, entered = counter(support.world()), counter(support.world()), 0
    world:spawn_many(3, { Count = {} })
    other:observe {
      name = "picky",
      with = { "Count" },
      enter = function(e)
        entered = entered + 1
        assert(e.id ~= 1, "not this one")
      end,
    }
    support.fails(function() other:load(saved(world)) end, "not this one", 'observer "picky"')
    assert.equal(3, entered)
    assert.equal(world:hash(), other:hash())
  end)

  it("is refused inside a system or a loop, as saving is", function()
    local world = counter(support.world())
    local snapshot = world:snapshot()
    world:spawn { Count = {} }
    world:each({ with = { "Count" } }, function()
      support.fails(function() world:restore(snapshot) end, "inside a loop")
    end)
    world:system { name = "saver", run = function() world:save "x" end }
    support.fails(function() world:step() end, "world:save can't be used inside system")
  end)

  it("refuses what is no path and no snapshot", function()
    local world = support.world()
    support.fails(function() world:load() end, "must be the name of a file")
    support.fails(function() world:save "a\0b" end, "must be the name of a file")
    support.fails(function() world:restore { tick = 0 } end, "takes what world:snapshot gave")
    support.fails(function() world:snapshot "old" end, "takes what world:snapshot gave")
    support.fails(function() world:on_load(3) end, "what on_load runs")
  end)
end)

describe("work in flight", function()
  after_each(support.cleanup)

  local function submitting(world, options)
    counter(world):task("double", { result = "Count", run = function(n) return { n = n * 2 } end })
    world:system {
      name = "ask",
      phase = "manual",
      run = function(ctx) ctx:submit("double", 21, { entity = ctx.input, ticks = options and options.ticks }) end,
    }
    return world
  end

  it("is waited for, and lands after the load, also with no tick of its own", function()
    local world, other = submitting(support.world()), submitting(support.world())
    world:run("ask", world:spawn {})
    other:load(saved(world))
    other:step()
    assert.same({ n = 42 }, other:get(1, "Count"))
  end)

  it("is forgotten by a rollback to before it was asked for", function()
    local world = submitting(support.world(), { ticks = 2 })
    local id = world:spawn {}
    local snapshot = world:snapshot()
    world:run("ask", id)
    world:restore(snapshot)
    world:step(4)
    assert.is_false(world:has(id, "Count"))
  end)

  it("is not started again by an observer's enter", function()
    local world, landed = submitting(support.world()), 0
    world:component "Asker"
    world:observe {
      name = "asker",
      with = { "Asker" },
      enter = function(e, ctx) ctx:submit("double", 1, { entity = e.id, ticks = 1 }) end,
    }
    world:system { name = "landed", added = { "Count" }, each = function() landed = landed + 1 end }
    local id = world:spawn { Asker = true }
    world:step(3)
    world:remove(id, "Count")
    world:restore(world:snapshot())
    world:step(3)
    assert.equal(1, landed)
  end)

  it("is reported as dropped if its task is gone", function()
    local world = submitting(support.world(), { ticks = 2 })
    world:run("ask", world:spawn {})
    world:run("ask", world:spawn {})
    local report = counter(support.world()):load(saved(world))
    assert.same(
      { 2, 'dropped: the results of task "double", as nothing declares it to give Count' },
      { #report, report[2] }
    )
  end)

  it("is refused, with the world as it was, if the task's queue or the memory can't take it", function()
    local function script(queue)
      return function(world)
        world:event("Big", { cells = { "u8", count = 2 ^ 20 } }, { transient = true })
        world:task("fill", { result = "Big", queue = queue, run = function() end })
        world:system { name = "ask", run = function(ctx) ctx:submit("fill", 1, { ticks = 99 }) end }
      end
    end
    local world = support.world():use(script())
    world:step(12)
    local path = saved(world)
    for cause, other in pairs {
      ["raise its `queue`"] = support.world():use(script(11)),
      ["raise max_memory"] = support.world({ max_memory = 2 ^ 23 }):use(script()),
    } do
      local hash = other:hash()
      support.fails(function() other:load(path) end, "can't load", cause)
      assert.equal(hash, other:hash())
    end
  end)

  it("keeps a step's failure for the tick that takes it", function()
    local function script(world)
      world:background { name = "bad", state = { n = "i32" }, step = function() error "no good" end }
    end
    local world, other = support.world():use(script), support.world():use(script)
    world:step()
    other:load(saved(world))
    support.fails(function() other:step() end, "no good")
  end)
end)

describe("a script that has changed", function()
  after_each(support.cleanup)

  local function migrate(before, values, after, options)
    local old, new = support.world(), support.world()
    old:component("Thing", before, options and options[1])
    new:component("Thing", after, options and options[2])
    local ids = {}
    for i, value in ipairs(values) do
      ids[i] = old:spawn { Thing = value }
    end
    local report, loaded = new:load(saved(old)), {}
    for i, id in ipairs(ids) do
      loaded[i] = new:get(id, "Thing")
    end
    return loaded, report
  end

  it("gives new fields their defaults, and reports those that are gone", function()
    local loaded, report = migrate(
      { b = "i32", gone = "f32", kind = "string" },
      { { b = 4, kind = "x" } },
      { a = { "f32", default = 2 }, b = "i32", kind = { "u8", default = 9 } }
    )
    assert.same({ { a = 2, b = 4, kind = 9 } }, loaded)
    assert.same({
      "carried along: Thing.gone, which is no longer declared",
      "carried along: Thing.kind, which has changed to a type that it doesn't convert to",
    }, report)
  end)

  it("reports a field that has gained or lost members as changed, and not as gone", function()
    local _, report = migrate(
      { bag = { "list", of = "string" }, home = { x = "f32" } },
      { { bag = { "key" }, home = { x = 1 } } },
      { bag = { "list", of = { name = "string" } }, home = "f32" }
    )
    assert.same({
      "carried along: Thing.bag, which has changed to a type that it doesn't convert to",
      "carried along: Thing.home.x, which has changed to a type that it doesn't convert to",
    }, report)
  end)

  it("converts numbers, and reports only those that don't fit", function()
    local loaded, report = migrate(
      { a = "f64", b = "u8", c = "bool" },
      { { a = 300.5, b = 7, c = true } },
      { a = "u8", b = "f32", c = "i8" }
    )
    assert.same({ { a = 255, b = 7, c = 1 } }, loaded)
    assert.same({
      "carried along: Thing.a, as it was before its type was narrowed",
      "altered: Thing.a had f64 values that u8 doesn't hold exactly",
    }, report)
  end)

  it("matches an enum's values by name", function()
    local loaded, report = migrate(
      { mode = { "enum", "idle", "walk", "run" } },
      { { mode = "idle" }, { mode = "walk" }, { mode = "run" } },
      { mode = { "enum", "run", "fly", "idle", default = "fly" } }
    )
    assert.same({ { mode = "idle" }, { mode = "fly" }, { mode = "run" } }, loaded)
    assert.same({ "carried along: Thing.mode, where it has a value that the enum lacks" }, report)
  end)

  it("lengthens and shortens arrays", function()
    local loaded, report = migrate(
      { a = { "u8", count = 2 }, b = { "u8", count = 3 } },
      { { a = { 1, 2 }, b = { 3, 4, 5 } } },
      { a = { "u8", count = 3, default = 9 }, b = "u8" }
    )
    assert.same({ { a = { 1, 2, 9 }, b = 3 } }, loaded)
    assert.same({ "carried along: Thing.b, past its new last element" }, report)
  end)

  it("keeps values when a component becomes shared, or stops being", function()
    local values, fields = { { n = 1 }, { n = 2 }, { n = 1 } }, { n = "i32" }
    assert.same({ values, {} }, { migrate(fields, values, fields, { {}, { shared = true } }) })
    assert.same({ values, {} }, { migrate(fields, values, fields, { { shared = true }, {} }) })
  end)

  it("settles entities by its new rules, and reports what they take", function()
    local old, new = counter(support.world()), counter(support.world())
    old:component "Tail"
    new:component "Dog"
    new:component("Tail", {}, { within = "Dog" })
    new:component "Counted"
    new:rule { with = { "Count" }, derive = "Counted" }
    local id = old:spawn { Count = {}, Tail = true }
    assert.same({ 'dropped: component "Tail", where the rules no longer allow it' }, new:load(saved(old)))
    assert.same({ true, false }, { new:has(id, "Counted"), new:has(id, "Tail") })
  end)

  it("reports another dt, a name of another kind, links that are now exclusive, and a system that is gone", function()
    local old, new = counter(support.world { dt = 0.5 }), support.world { dt = 0.25 }
    old:relation "Likes"
    old:system { name = "gone", run = function() end }
    new:resource("Count", { n = "i32" })
    new:relation("Likes", {}, { exclusive = true })
    local a, b = old:spawn { Count = {} }, old:spawn {}
    old:relate(a, "Likes", a)
    old:relate(a, "Likes", b)
    assert.same({
      "differs: it was saved with a dt of 0.5, and this world has 0.25",
      'carried along: component "Count", as that name is now declared with world:resource',
      'dropped: all but each source\'s last link of "Likes", which is exclusive',
      'dropped: the state of system "gone", which nothing declares',
    }, new:load(saved(old)))
    assert.equal(b, new:targets(a, "Likes")())
  end)

  it("shows everything as news to a new watcher", function()
    local old, new, seen = counter(support.world()), counter(support.world()), 0
    old:spawn_many(3, { Count = {} })
    new:system { name = "watch", changed = { "Count" }, each = function() seen = seen + 1 end }
    new:step(5)
    new:load(saved(old))
    new:step(2)
    assert.equal(3, seen)
  end)
end)

describe("an absent mod's data", function()
  after_each(support.cleanup)

  local function mod(world)
    world:component(
      "Frost",
      { depth = { "f32", default = 1 }, note = { "string", default = "cold" } },
      { within = "Count" }
    )
    world:component("Season", { name = { "enum", "autumn", "winter" } }, { shared = true })
    world:resource("Climate", { degrees = "i8" })
    world:relation("Chills", { by = "u8" })
  end

  local function frosty()
    local world = counter(support.world()):use(mod)
    for i = 1, 3 do
      world:spawn { Count = {}, Frost = { depth = i, note = "n" .. i }, Season = { name = "winter" } }
    end
    world:relate(2, "Chills", 3, { by = 4 })
    world.res.Climate.degrees = -5
    return world
  end

  local function live_on(world)
    world:component "Moved"
    world:despawn(1)
    world:add(3, "Moved")
    world:step(300)
    return world
  end

  it("is carried through a load, ticks and a save, and is back with the mod", function()
    local bare, back = counter(support.world()), counter(support.world()):use(mod)
    local report = bare:load(saved(frosty()))
    assert.same({ 4, 'carried along: component "Frost", which nothing declares' }, { #report, report[1] })
    support.fails(function() bare:get(2, "Frost") end, "unknown component")
    back:load(saved(live_on(bare)))
    assert.same({ depth = 3, note = "n3" }, back:get(3, "Frost"))
    assert.equal(live_on(frosty()):hash(), back:hash())
  end)

  it("is taken up by a mod that is declared after the load", function()
    local world = counter(support.world())
    world:load(saved(frosty()))
    world:use(mod)
    assert.equal(-5, world.res.Climate.degrees)
    assert.same({}, world:load(saved(frosty())))
  end)

  it("goes when a save without it is loaded, and gives way to another of its name", function()
    local world, other = counter(support.world()), counter(support.world())
    local hash, snapshot = world:hash(), world:snapshot()
    other:resource("Frost", { all = "bool" })
    world:load(saved(frosty()))
    world:load(saved(other))
    assert.equal(other:hash(), world:hash())
    world:restore(snapshot)
    assert.equal(hash, world:hash())
    world:component("Frost", { other = "u8" })
  end)
end)
