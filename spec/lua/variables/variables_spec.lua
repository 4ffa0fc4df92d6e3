-- A script's variables and its plain objects are saved, hashed, rolled back and carried through a reload.
local ffi = require "ffi"
local files = require "spec.support.save_files"
local neap = require "neap"
local support = require "spec.support"
local contains, fails, write = support.contains, support.fails, support.write

---A script from its source: `DECLARE`s, then a system that runs `TICK`, and a metric that gives `SHOW`.
local function source(declare, tick, show)
  local text = [[local neap = require "neap"
    return function(world)
      %s
      world:system { name = "tick", run = function(ctx) %s end }
      world:metric("shown", function() return %s end)
    end]]
  return text:format(declare, tick, show or "nil")
end

local function script(...) return assert(load(source(...), "@s.lua"))() end

local function declared(body, options) return support.world(options):use(body) end

local function shown(world) return world:measure().shown end

local function saved(world)
  local path = support.folder() .. "/s.neap"
  return path, world:save(path)
end

---A world of `after` that has loaded what `before` saved at that tick, and the load's report.
local function resumed(before, ticks, after)
  local world = declared(before)
  world:step(ticks)
  local other = declared(after or before)
  return other, other:load((saved(world))), world
end

describe("a script's variables", function()
  after_each(support.cleanup)

  local COUNTER = script("local born = 0", "born = born + 1", "born")

  it("go on from a save, a snapshot and a reload", function()
    local world, report, straight = resumed(COUNTER, 2)
    assert.same({ {}, straight:hash() }, { report, world:hash() })
    local snapshot = world:snapshot()
    world:step(2)
    assert.equal(4, shown(world))
    world:restore(snapshot)
    assert.equal(2, shown(world))
    assert.same({}, world:reload(COUNTER))
    assert.equal(straight:hash(), world:hash())
    world:step()
    assert.equal(3, shown(world))
  end)

  it("count in the hash, unless they are as declared", function()
    local function hash(tick)
      local world = declared(script("local n, t = 0, { 1 }", tick))
      world:step()
      return world:hash()
    end
    assert.equal(hash "", hash "n = n + 0 t[2] = 1 t[2] = nil")
    local seen = {}
    for _, tick in ipairs {
      "",
      "n = 1",
      "n = -n",
      "n = '0'",
      "n = nil",
      "t[1] = 2",
      "t[1] = nil",
      "t.a = {}",
      "t.a = { {} }",
    } do
      assert.is_nil(seen[hash(tick)], tick)
      seen[hash(tick)] = true
    end
  end)

  it("keep sharing, cycles, classes, functions and keys of any kind", function()
    local body = script(
      [[local Dog, dogs, states, defs = {}, {}, {}, { pup = { size = 1 } }
      Dog.__index = Dog
      function Dog:bark() return self.name end
      function states.nap() return "nap" end
      local pack, state, set, round = nil, nil, {}, nil]],
      [[local dog = setmetatable({ name = "rex\0", def = defs.pup, [true] = 1 / 0, [0.5] = 0 / 0 }, Dog)
      dog.self, dogs[1], pack, state, set[dog], round = dog, dog, { dog, dog }, states.nap, "in", math.floor]],
      [=[table.concat({ dogs[1]:bark(), tostring(pack[1] == dogs[1] and pack[2].self == pack[1]), state(), set[pack[1]],
        tostring(dogs[1].def == defs.pup), dogs[1][true], tostring(dogs[1][0.5]), round(2.5) }, " ")]=]
    )
    local world, report, straight = resumed(body, 1)
    assert.same({ {}, "rex\0 true nap in true inf nan 2", straight:hash() }, { report, shown(world), world:hash() })
  end)

  it("hash alike wherever the tables that are keys lie in memory", function()
    local tick = [[for i = 1, 30 do set[{ at = { i, ctx.tick } }], set[{}] = true, i end]]
    local world, _, straight = resumed(script("local set = {}", tick), 5)
    world:step(5)
    straight:step(5)
    assert.equal(straight:hash(), world:hash())
  end)

  it("keep a weak table's entries for what else they keep, and a function's own environment", function()
    local declare = [[local side, units = setmetatable({}, { __mode = "k" }), {}
      local count = setfenv(loadstring "n = n + 1 return n", { n = 0 })]]
    local body =
      script(declare, "units[1] = units[1] or {} side[units[1]], side[{}] = { count() }, 0", "side[units[1]][1]")
    local world, report, straight = resumed(body, 3)
    assert.same({ {}, 3, straight:hash() }, { report, shown(world), world:hash() })
    world:step()
    assert.equal(4, shown(world))
  end)

  it("follow an entry of a declared list to its new place, and keep a list that has grown whole", function()
    local function version(kinds, bag)
      local declare = ("local kinds, bag, foe = %s, %s"):format(kinds, bag)
      return script(declare, [[foe, bag[#bag + 1] = kinds[2], "gem"]], [[#bag + foe.hp]])
    end
    local before = version([[{ { name = "rat", hp = 10 }, { name = "orc", hp = 20 } }]], [[{ "rope", "torch" }]])
    local moved = [[{ { name = "bat", hp = 0 }, { name = "rat", hp = 10 }, { name = "orc", hp = 30 } }]]
    for _, bag in ipairs { [[{ "rope" }]], [[{ "rope", "torch", "map", "key" }]] } do
      local world, report = resumed(before, 1, version(moved, bag))
      assert.same({ {}, 33 }, { report, shown(world) })
    end
    local _, report = resumed(before, 1, version([[{ {}, { name = "imp", hp = 1 } }]], "{}"))
    assert.same(
      { [[altered: what referred to kinds[2], with name = "orc", refers to what is now in its place]] },
      report
    )
  end)

  it("go back to the very tables and closures in a restore of the same world", function()
    local timers
    local body = script("local timers", "timers = timers or { function() return 7 end }", "timers[1]()")
    local world = declared(function(w)
      w:resource("Input", { keys = "object" })
      body(w)
      w:system { name = "host", write = { "Input" }, run = function(ctx) timers = ctx.res.Input.keys end }
    end)
    local keys = { left = false }
    world.res.Input.keys = keys
    local early = world:snapshot()
    world:step()
    local late = world:snapshot()
    world:restore(early)
    world:restore(late)
    world:step()
    assert.is_true(timers == keys and shown(world) == 7)
  end)

  it("are the very tables that an observer's enter took during the load", function()
    local function body(world)
      local teams
      world:component("Link", { team = "object" }, { transient = true })
      world:setup(function() teams = { { score = 0 } } end)
      world:setup(function() world:spawn { Link = {} } end)
      world:observe { name = "o", write = { "Link" }, enter = function(e) e.Link.team = teams[1] end }
      world:system { name = "s", read = { "Link" }, each = function(e) e.Link.team.score = e.Link.team.score + 1 end }
      world:metric("shown", function() return teams[1].score end)
    end
    local world = resumed(body, 2)
    world:step(2)
    assert.equal(4, shown(world))
  end)

  it("of a module that a body first requires are resumed, and start afresh in a restore from before", function()
    local folder = support.folder()
    write(folder .. "/late_ids.lua", "local n = math.random(100) function bump() n = n + 1 return n end")
    local path = write(folder .. "/s.lua", source("local last", [[require "late_ids" last = bump()]], "last"))
    local straight, world = support.world(), support.world()
    straight:reload(path)
    world:reload(path)
    local start = straight:snapshot()
    straight:step(2)
    assert.same({}, world:load((saved(straight))))
    straight:restore(start)
    straight:step(4)
    world:step(2)
    assert.same({ shown(straight), straight:hash() }, { shown(world), world:hash() })
  end)

  it("name a buffer and an iterator that have moved on, and not a ctype", function()
    local declare = [[local Row, log = require("ffi").typeof "double[?]", require("string.buffer").new()
      local words = ("a b c"):gmatch "%a"]]
    local _, report = resumed(script(declare, "log:put(words(), Row(1)[0])"), 1)
    assert.same(
      { "not saved: log, which holds a userdata", "not saved: words, which holds an iterator or another C function" },
      report
    )
  end)

  it("take an edited constant, beside the entries that changed", function()
    local function version(speed)
      return script(
        ("local c, k = { speed = %d, score = 0 }, %d"):format(speed, speed),
        "c.score = c.score + 1",
        "c.speed .. k .. c.score"
      )
    end
    assert.equal("773", shown((resumed(version(5), 3, version(7)))))
    local world = declared(version(5))
    world:step(3)
    world:reload(version(8))
    assert.equal("883", shown(world))
  end)

  it("are told apart when they share a name, and found when the script has grown", function()
    local function version(more)
      return script([[for _, name in ipairs { "a", "b" } do
          local n = 0
          world:system { name = name, run = function() n = n + (name == "a" and 1 or 10) end }
          world:metric(name, function() return n end)
        end
        local total = 0]] .. more, "total = total + 1", "total")
    end
    local world =
      resumed(version "", 2, version ' world:system { name = "_first", run = function() total = total end }')
    assert.same({ a = 2, b = 20, shown = 2 }, world:measure())
  end)

  it("are restored in place, and leave the host's own alone", function()
    local log, calls, exposed = { "start" }, 0, nil
    local world = declared(function(world)
      local walls, alias, last = {}, log, nil
      exposed = walls
      world:system { name = "note", phase = "manual", run = function(ctx) last = ctx.input or last end }
      world:system {
        name = "s",
        run = function(ctx)
          walls[ctx.tick], alias[#alias + 1], calls = true, ctx.tick, calls + 1
        end,
      }
    end)
    local first, second = { key = "left" }, { key = "right" }
    world:step()
    world:run("note", first)
    local snapshot = world:snapshot()
    world:step(2)
    world:run("note", second)
    world:restore(snapshot)
    assert.same({ { true }, { "start", 1, 2, 3 }, 3, { key = "right" } }, { exposed, log, calls, second })
  end)

  it("include a file's locals and globals, and its modules', also of one that is required late", function()
    local folder = support.folder()
    write(folder .. "/tally.lua", "local n = 0 return function() n = n + 1 return n end")
    write(folder .. "/level.lua", "return { coins = 5 }")
    local text = [[local tally, top = require "tally", 0
      return function(world)
        local level
        world:setup(function() level = require "level" end)
        world:system { name = "s", run = function()
          top, score, level.coins = top + 1, (score or 0) + 10, level.coins - 1
          print(top, score, tally(), level.coins, level == require "level")
        end }
      end]]
    local path, save = write(folder .. "/s.lua", text), folder .. "/s.neap"
    local whole = support.exits(0, "run", path, "--ticks", 4, "--hash")
    local first = support.exits(0, "run", path, "--ticks", 2, "--save", save)
    local rest, said = support.exits(0, "run", path, "--ticks", 2, "--load", save, "--hash", "--quiet")
    assert.same({ whole, "" }, { first .. rest, said })
    contains(whole, "4\t40\t4\t1\ttrue")
  end)

  it("of a module that a reload doesn't run again are still saved whole", function()
    local folder = support.folder()
    write(folder .. "/kept_tally.lua", "return { n = 0 }")
    local path = write(folder .. "/s.lua", source('local t = require "kept_tally"', "t.n = t.n + 1", "t.n"))
    local world, other = support.world(), support.world()
    world:reload(path)
    world:step(3)
    write(folder .. "/bad.lua", 'require("kept_tally").n = 50 error "no"')
    fails(function() world:reload(folder .. "/bad.lua") end, "no")
    world:reload(path)
    other:reload(path)
    assert.equal(0, shown(other))
    other:load((saved(world)))
    assert.same({ 3, 3 }, { shown(world), shown(other) })
  end)

  it("that only a metric reaches are saved and not hashed", function()
    local body = script("local history = {}", "", "table.insert(history, 1) or #history")
    local world, quiet = declared(body), declared(body)
    assert.same({ 1, 2, quiet:hash() }, { shown(world), shown(world), world:hash() })
    quiet:load((saved(world)))
    assert.equal(3, shown(quiet))
  end)

  it("marked transient are left out, and those marked constant keep their identity", function()
    local body = script(
      "local cache, defs, made, def = neap.transient {}, neap.constant { { 1 } }",
      "cache[ctx.tick], made, def = os.clock(), made or neap.transient { os.clock() }, defs[1]",
      "#cache .. #made .. tostring(def == defs[1])"
    )
    local world, report, straight = resumed(body, 2)
    assert.same({ {}, "00true", straight:hash() }, { report, shown(world), world:hash() })
    local snapshot = straight:snapshot()
    straight:step()
    straight:restore(snapshot)
    assert.equal("31true", shown(straight))
  end)

  it("that can't be saved are named, and the rest is kept", function()
    local body = script(
      [[local ai, state, f = coroutine.wrap(function() coroutine.yield() end), { n = 0 }
      local grid = require("ffi").new "float[4]"]],
      "ai() state.n, state.log, f, grid[1] = 7, io.stderr, function() end, 1",
      "state.n"
    )
    local world = declared(body)
    assert.same({}, select(2, saved(world)))
    world:step()
    local path, notes = saved(world)
    table.sort(notes)
    assert.same({
      "not saved: ai, which holds a coroutine",
      "not saved: f, which holds a function that declaring did not make (s.lua:5); make it once, and keep its data"
        .. " beside it",
      "not saved: grid, which holds FFI data",
      "not saved: state.log, which holds a userdata",
    }, notes)
    local other = declared(body)
    local report = other:load(path)
    table.sort(report)
    assert.same({ notes, 7, world:hash() }, { report, shown(other), other:hash() })
  end)

  it("that the script no longer has are carried, and come back", function()
    local full = script(
      "local n, t = 0, { gone = 1 }",
      "n, t.gone, t.list = n + 1, nil, { n }",
      "n .. t.list[1] .. tostring(t.gone)"
    )
    local world, report = resumed(full, 2, script("", ""))
    table.sort(report)
    contains(table.concat(report), "carried along: variable n, which", "carried along: variable t, which")
    local back = declared(full)
    assert.same({}, back:load((saved(world))))
    assert.equal("21nil", shown(back))
    world:reload(full)
    assert.equal("21nil", shown(world))
  end)

  it("of a pack are its own, and wait for it if it is loaded after the save", function()
    local folder = support.folder "tally"
    write(
      folder .. "/pack.lua",
      [[local born = 0
      return { name = "tally", version = "1", declare = function(world)
        world:system { name = "tally", run = function() born, seen = born + 10, (seen or 0) + 100 end }
        world:metric("pack", function() return born + (seen or 0) end)
      end }]]
    )
    local world, other = declared(COUNTER), declared(COUNTER)
    world:pack(folder)
    world:step(2)
    contains(table.concat(other:load((saved(world)))), 'variable born of the pack "tally"')
    other:pack(folder)
    assert.same({ { shown = 2, pack = 220 }, world:hash() }, { other:measure(), other:hash() })
  end)

  it("are not changed by the observers that a load calls, but for what can't be saved", function()
    local body = script(
      [[world:component "Unit"
      local count, sprites = 0, {}
      world:setup(function() world:spawn_many(2, { Unit = true }) end)
      world:observe { name = "o", with = { "Unit" }, enter = function(e)
        count, sprites[e.id] = count + 1, { image = newproxy(), frame = 0 }
      end }]],
      "sprites[1].frame = sprites[1].frame + 1",
      "count .. sprites[1].frame .. type(sprites[1].image)"
    )
    assert.equal("23userdata", shown((resumed(body, 3))))
  end)

  it("need the save's seed if declaring draws numbers, which neap run sees to", function()
    local text = source("local height = math.random(1e6)", "print(height)")
    local path = write(support.folder() .. "/s.lua", text)
    local first = support.exits(0, "run", path, "--seed", 7, "--ticks", 1, "--save", path .. ".neap")
    assert.equal(first, (support.exits(0, "run", path, "--ticks", 1, "--load", path .. ".neap")))
    fails(function() declared(dofile(path)):load(path .. ".neap") end, "seed = 7")
  end)

  it("may be nested to any depth", function()
    local body = script(
      "local declared, made = {} for _ = 1, 5e4 do declared = { declared } end",
      [[local last = declared while last[1] do last = last[1] end last.n = 5
      for _ = 1, 5e4 do made = { made or last } end]],
      "(function(at) while at[1] do at = at[1] end return at.n end)(made)"
    )
    assert.equal(5, shown((resumed(body, 1))))
  end)

  it("past a limit are refused by name, and the old save stays", function()
    local limits, world =
      require("neap.variables.encode").LIMITS,
      declared(script("local log = {}", "log[ctx.tick] = { ('x'):rep(99) .. ctx.tick }"))
    local path = saved(world)
    local old, values, text = support.read(path), limits.values, limits.text
    finally(function()
      limits.values, limits.text = values, text
    end)
    world:step(20)
    limits.values = 100
    fails(function() world:save(path) end, "limit of 100 values, at log[", "neap.transient")
    limits.values, limits.text = values, 1000
    fails(function() world:hash() end, "limit of 1000 bytes of text, at log[")
    assert.equal(old, support.read(path))
  end)

  describe("in a damaged save", function()
    local BODY = script(
      [[world:component("Bag", { items = "object" })
      local Class, t, n, f = { __index = function() error "ran" end }, { 1, 2 }, 0, nil]],
      [[n, f, t[1], t.x = "text", math.floor, nil, setmetatable({ 1.5, t, [t] = true }, Class)
      ctx:spawn { Bag = { items = { t.x, io.stdout and 1 } } }]],
      "type(f) == 'function' and f == os.exit"
    )

    it("are refused with the world as it was, or load as plain data", function()
      local world = declared(BODY)
      world:step(2)
      local path, start = saved(world), world:snapshot()
      local body, hash, refused = files.body(path), world:hash(), 0
      for turn = 1, 1500 do
        local function damage(tag, content)
          if tag ~= "VARS" then return end
          local bytes = ffi.new("uint8_t[?]", #content + 1, content)
          for _ = 1, turn % 3 + 1 do
            bytes[math.random(8, #content - 1)] = ({ math.random(0, 8), math.random(0, 255), 255, 64 })[math.random(4)]
          end
          return ffi.string(bytes, #content)
        end
        math.randomseed(turn)
        local ok, problem = pcall(world.load, world, write(path, files.file(files.edit(body, damage))))
        if ok then
          world:restore(world:snapshot())
          world:restore(start)
        else
          contains(problem, "it is damaged: in the script's data")
          refused = refused + 1
        end
        assert.equal(hash, world:hash())
      end
      assert.is_true(refused > 300 and refused < 1400, refused .. " were refused")
    end)

    it("can't be given a function that reaches outside the world", function()
      local world = declared(BODY)
      world:step()
      local path = saved(world)
      local function forge(tag, content)
        if tag == "VARS" then return (content:gsub("\10(%z%z%z%z%z%z%z)math%.floor%z", "\10%1os.execute\0")) end
      end
      local forged = files.edit(files.body(path), forge)
      contains(forged, "os.execute")
      world:reload(script("local f", "f = f", "type(f)"))
      world:load(write(path, files.file(forged)))
      assert.equal("nil", shown(world))
    end)
  end)
end)

describe("a plain object", function()
  after_each(support.cleanup)

  local function bags(options)
    local world = support.world(options)
    world:component("Bag", { items = "object" })
    return world
  end

  local function items(world, id) return world:get(id, "Bag").items end

  it("is saved and rolled back, with what it shares", function()
    local world, other, shared = bags(), bags(), { "rope" }
    for _, each in ipairs { world, other } do
      each:resource("Shop", { stock = "object" })
      each:relation("Owes", { what = "object" })
    end
    local a, b = world:spawn { Bag = { items = shared } }, world:spawn { Bag = { items = { shared } } }
    world:relate(a, "Owes", b, { what = { 2 } })
    local snapshot = world:snapshot()
    world.res.Shop.stock = "none"
    assert.same({}, other:load((saved(world))))
    assert.same(
      { { "rope" }, "none", { 2 } },
      { items(other, a), other.res.Shop.stock, other:related(a, "Owes", b).what }
    )
    assert.equal(items(other, a), items(other, b)[1])
    assert.equal(world:hash(), other:hash())
    table.insert(shared, "axe")
    assert.not_equal(world:hash(), other:hash())
    world:restore(snapshot)
    assert.same({ { "rope" } }, { items(world, a), world.res.Shop.stock })
  end)

  it("is hashed with its entity", function()
    local function hash(first, second)
      local world = bags()
      world:spawn { Bag = { items = { { first } } } }
      world:spawn { Bag = { items = { { second } } } }
      return world:hash()
    end
    assert.not_equal(hash(1, 2), hash(2, 1))
  end)

  it("in a prefab, a default or spawn_many is copied for each entity, however that is made", function()
    local world = bags()
    world:component("Mind", { plans = { "object", default = { {} } } })
    world:relation("Knows", { facts = { "object", default = {} } })
    world:rule { with = { "Bag" }, derive = "Mind" }
    world:prefab("Worker", { Bag = { items = { {} } } })
    world:spawn "Worker"
    world:spawn_many(3, "Worker")
    world:spawn_many(3, { Bag = { items = { {} } } }, function(e) e.Bag.items[1].filled = true end)
    world:relate(1, "Knows", 2)
    world:system {
      name = "renew",
      with = { "Bag" },
      each = function(e, ctx)
        if e.id > 4 then ctx:despawn(e.id) end
        ctx:spawn "Worker"
        if e.id <= 4 then ctx:relate(e.id, "Knows", 1) end
      end,
    }
    local seen, count = {}, 0
    local function unique(map)
      assert.is_nil(seen[map])
      seen[map], count = true, count + 1
    end
    world:step(3)
    world:each({ read = { "Bag", "Mind" } }, function(e)
      unique(e.Bag.items[1])
      unique(e.Mind.plans[1])
      assert.equal(e.Bag.items, e.Bag.items)
      for _, payload in world:targets(e.id, "Knows") do
        unique(payload.facts)
      end
    end)
    assert.equal(2 * 19 + 5, count)
  end)

  it("is shared if it is constant, and one that holds a function is saved by its name", function()
    local body = function(world)
      local kind, brain = neap.constant { size = 1 }, { think = function() end }
      world:component("Unit", { kind = "object", brain = "object" })
      world:prefab("Imp", { Unit = { kind = kind, brain = brain } })
      world:setup(function() world:spawn_many(2, "Imp") end)
      world:metric(
        "shown",
        function() return world:get(2, "Unit").kind == kind and world:get(1, "Unit").brain == brain end
      )
    end
    local world, report = resumed(body, 1)
    assert.same({ true, {} }, { shown(world), report })
  end)

  it("takes the new code's class in a reload", function()
    local function version(word)
      return function(world)
        local Dog = {}
        Dog.__index = Dog
        function Dog.bark() return word end
        world:component("Bag", { items = "object" })
        world:setup(function() world:spawn { Bag = { items = setmetatable({}, Dog) } } end)
      end
    end
    local world = declared(version "woof")
    world:step()
    local dog = items(world, 1)
    world:reload(version "yap")
    assert.same({ true, "yap" }, { dog == items(world, 1), dog.bark() })
  end)

  it("that isn't plain is named, and what an observer makes in its place stays", function()
    local world, headless = bags(), bags()
    local id = headless:spawn { Bag = {} }
    world:observe { name = "o", write = { "Bag" }, enter = function(e) e.Bag.items = { image = newproxy() } end }
    world:load((saved(headless)))
    assert.is_userdata(items(world, id).image)
    assert.same({ "not saved: Bag.items, which holds a userdata" }, world:restore(world:snapshot()))
    assert.is_userdata(items(world, id).image)
  end)

  it("of a component that nothing declares is carried", function()
    local world, blank, back = bags(), support.world(), bags()
    local id = world:spawn { Bag = { items = { "map" } } }
    blank:load((saved(world)))
    back:load((saved(blank)))
    assert.same({ "map" }, items(back, id))
  end)
end)
