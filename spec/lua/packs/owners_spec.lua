local faulty = require "spec.support.faulty"
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local contains, said = support.contains, kit.said

local GAME = [[return function(world)
  world:resource("Log", { text = "string" })
  world:component("Unit", { hp = "f32", speed = "f32" })
  world:prefab("Grunt", { Unit = { hp = 1 } })
  local runs = 0
  world:system { name = "work", write = { "Log" }, run = function(ctx)
    runs = runs + 1
    ctx.res.Log.text = ctx.res.Log.text .. " game" .. runs
  end }
end]]

-- Wraps `work`, and fails from a tick on.
local WRAP = [[world:patch("work", function(spec)
  local inner = spec.run
  spec.run = function(ctx)
    if ctx.tick >= %d then error "oops" end
    say %q (ctx)
    inner(ctx)
  end
  %s
end)]]

describe("a pack that is unloaded", function()
  after_each(support.cleanup)

  local WATCHERS = [[
    world:metric("units", { count = "Unit" })
    world:table("units", { "Unit" })
    world:view { x = "Unit.hp", y = 0 }
    world:on_load(function() world.res.Log.text = "loaded " .. world.res.Log.text end)
    world:on_close(function() world.res.Log.text = "closed" end)]]

  for where, code in pairs { declare = WATCHERS, setup = "world:setup(function() " .. WATCHERS .. " end)" } do
    it(("takes along the metrics, tables, views and hooks of its %s, and has them again"):format(where), function()
      local root = support.folder()
      local world = support.world { pack_path = { root } }:use(support.write(root .. "/game.lua", GAME))
      local mod = kit.mod(root, "a", code)
      for _ = 1, 2 do
        world:pack(mod)
        world:start()
        world.res.Log.text = "once"
        world:restore(world:snapshot())
        assert.same({ { units = 0 }, "loaded once" }, { world:measure(), world.res.Log.text })
        world:unload_pack "a"
        world:restore(world:snapshot())
        assert.same({ {}, "closed" }, { world:measure(), world.res.Log.text })
        support.fails(function() world:picture(root .. "/p.png") end, "nothing to draw")
      end
    end)
  end
end)

describe("a patch", function()
  local root, game

  before_each(function()
    root = require("neap.base.files").real(support.folder())
    game = support.write(root .. "/game.lua", GAME)
  end)
  after_each(support.cleanup)

  local function wrapper(name, fails_at, more, depends)
    return kit.mod(root, name, WRAP:format(fails_at, name, more or ""), depends)
  end

  local function modded(...)
    local world = support.world { on_error = "disable", pack_path = { root }, dt = 1, profile = true }
    world:use(dofile(game))
    world:pack(...)
    return world
  end

  local function stepped(world, ticks)
    world:step(ticks)
    return said(world)
  end

  describe("has an owner", function()
    it("in the plan, with what it changed, until its pack goes", function()
      local world = modded(wrapper("a", 99, "spec.every = 2"))
      for every = 3, 5 do
        world:patch("work", function(spec) spec.every = every end)
      end
      local patches = world:plan()[1].patches
      assert.same({ pack = "a", keys = { "every", "run" }, source = root .. "/a/pack.lua:4" }, patches[1])
      assert.same({ 2, nil, { "every" } }, { #patches, patches[2].pack, patches[2].keys })
      world:unload_pack "a"
      assert.same({ 1, "game1" }, { #world:plan()[1].patches, stepped(world, 5) })
    end)

    it("that is forgotten if its declare raises", function()
      local world = modded(wrapper("a", 99))
      local broken = kit.mod(root, "b", WRAP:format(99, "b", "") .. " error 'no'")
      support.fails(function() world:pack(broken) end, "no")
      assert.same({ 1, "a game1" }, { #world:plan()[1].patches, stepped(world) })
    end)

    it("whose body doesn't come back when a later patch is undone", function()
      local world = modded(wrapper("a", 99), wrapper("b", 99))
      world:unload_pack "a"
      world:unload_pack "b"
      assert.same({ "game1" }, { stepped(world), world:plan()[1].patches })
    end)

    it("who is billed for the time of the body that it gave", function()
      local world = modded(wrapper("a", 3), kit.mod(root, "b", 'world:patch("work", function(s) s.every = 1 end)'))
      world:step(2)
      local entry = world:plan()[1]
      assert.same({ a = entry.seconds }, entry.billed)
      world:step(5)
      entry = world:plan()[1]
      assert.is_true(entry.billed[""] > 0 and entry.billed.a > 0 and not entry.billed.b)
      assert.near(entry.seconds, entry.billed[""] + entry.billed.a, 1e-12)
    end)

    it("whom plan, the prompt and --profile name", function()
      local a = wrapper("a", 99)
      contains(support.exits(0, "plan", game, "--pack", a), "patched   by a: run  " .. a .. "/pack.lua:4")
      contains(support.exits(0, "plan", game, "--pack", a, "--json"), '"patches": [{"keys": ["run"], "pack": "a"')
      local _, profile = support.exits(0, "run", game, "--pack", a, "--ticks", "5", "--profile")
      contains(profile, '"work" is patched by a')
      assert.same({ true, false }, { profile:find "\na +%d" ~= nil, profile:find "\n%(script%)" ~= nil })
      local command = support.command { support.program, "repl", game, "--pack", a }
      local _, out = support.execute { "sh", "-c", "printf 'systems\\nshow work\\n' | " .. command }
      contains(out, "patched by a", "by a: run")
    end)
  end)

  describe("of a key that another pack has patched", function()
    local function editor(name, edits, depends)
      local declare = 'world:patch("work", function(s) %s end) world:patch("Grunt", function(p) %s end)'
      return kit.mod(root, name, declare:format(edits[1], edits[2]), depends)
    end

    it("is a conflict, unlike one of another field or one that adds to a list", function()
      local world = modded(
        editor("b", { 's.every = 3 table.insert(s.after, "y?")', "p.Unit.hp = 3" }),
        editor("a", { 's.every = 2 s.after = { "x?" }', "p.Unit.hp = 2" }),
        editor("c", { "s.deadline = 5", "p.Unit.speed = 2" })
      )
      assert.same({ { key = "every", packs = { "a", "b" } } }, world:plan()[1].conflicts)
      assert.same({ { key = "Unit.hp", packs = { "a", "b" } } }, world:prefabs()[1].conflicts)
    end)

    it("is reported by a run, unless the later pack depends on the earlier", function()
      local a, b = editor("a", { "s.every = 2", "p.Unit.hp = 2" }), editor("b", { "s.every = 3", "p.Unit = nil" })
      local _, err = support.exits(0, "run", game, "--pack", b, "--pack", a, "--ticks", "1", "--quiet")
      contains(err, 'packs "a" and "b" both patch `every` of the system "work"; "b" comes last')
      contains(err, '`Unit.hp` of the prefab "Grunt"')
      editor("b", { "s.every = 3", "" }, "a")
      local plan, quiet = support.exits(0, "plan", game, "--pack", b)
      contains(plan, 'conflict  the packs "a" and "b" both patch every')
      assert.equal("", quiet)
    end)
  end)

  describe('whose body fails under "disable"', function()
    it("is undone from the next tick, however the world is stepped", function()
      local a = wrapper("a", 2, "spec.every = 2")
      local ways = {
        function(world) assert.equal(4, (world:step(4))) end,
        function(world)
          for _ = 1, 4 do
            world:step_async():wait()
          end
        end,
        function(world) assert.equal(4, world:advance(4) + world:advance(0)) end,
      }
      for _, step in ipairs(ways) do
        local world = modded(a)
        step(world)
        local failures, entry = world:failures(), world:plan()[1]
        assert.same({ "game1 game2", 1, "a", 2 }, { said(world), #failures, failures[1].undone, failures[1].tick })
        assert.same({ true, true }, { entry.enabled, entry.patches[1].undone })
      end
    end)

    it("is undone alone, or after the patches that wrap it", function()
      local every = kit.mod(root, "c", 'world:patch("work", function(spec) spec.every = 2 end)')
      assert.equal("a game1 a game2", stepped(modded(wrapper("a", 99), wrapper("b", 1), every), 6))
      assert.equal("b game1", stepped(modded(wrapper("a", 1), wrapper("b", 99)), 3))
    end)

    it("leaves the system off if its own body fails too, or if the patch was the game's", function()
      support.write(game, (GAME:gsub("runs = runs %+ 1", "error 'mine'")))
      local world = modded(wrapper("a", 99))
      world:step(5)
      local failures = world:failures()
      assert.same({ 2, "a", nil }, { #failures, failures[1].undone, failures[2].undone })
      assert.is_false(world:plan()[1].enabled)
      world = modded(wrapper("a", 99))
      world:patch("work", function(spec)
        spec.run = function() error "host" end
      end)
      world:step(3)
      assert.same({ 1, false }, { #world:failures(), world:plan()[1].enabled })
    end)

    it("stays, with the system off, if the order would be broken without it", function()
      support.write(game, (GAME:gsub('name = "work",', '%0 after = "gone",')))
      local world = modded(wrapper("a", 1, "spec.after = nil"))
      assert.same({ "", false }, { stepped(world, 3), world:plan()[1].enabled })
    end)

    it("is undone in a manual system, an observer and a background system", function()
      local world = support.world { on_error = "disable" }
      kit.log(world)("turn", { phase = "manual" })
      world:component "Mark"
      local entered = 0
      world:observe { name = "see", with = { "Mark" }, enter = function() entered = entered + 1 end }
      world:resource("Tide", { n = "f64" })
      world:background {
        name = "tide",
        state = { n = "f64" },
        write = { "Tide" },
        step = function(state) state.n = state.n + 1 end,
        apply = function(state, ctx) ctx.res.Tide.n = state.n end,
      }
      local declare = [[for name, key in pairs { turn = "run", see = "enter", tide = "step" } do
        world:patch(name, function(spec) spec[key] = function() error "oops" end end)
      end]]
      world:pack(kit.mod(root, "a", declare))
      world:run "turn"
      world:run "turn"
      world:spawn { Mark = true }
      world:step()
      world:spawn { Mark = true }
      world:step(5)
      assert.same({ "game", 1, 3, 3 }, { said(world), entered, #world:failures(), world.res.Tide.n })
    end)

    it("takes with it the later patches that need it, as those of a kernel's params do", function()
      local swap = 'world:patch("add", function(spec) spec.each, spec.kernel = nil, "faulty.write_null" end)'
      local tune = 'world:patch("add", function(spec) spec.params = { from = 1 } end)'
      local script = [[local world = make({ on_error = "disable" }, 3)
        world:system { name = "add", write = { "Value" }, each = function(e) e.Value.n = e.Value.n + 1 end }
        world:pack(%q, %q)
        world:step(2)
        local failure, patches = world:failures()[1], world:systems()[1].patches
        print(#world:failures(), failure.kind, failure.undone, patches[1].undone, patches[2].undone)]]
      local out = faulty.output(script, kit.mod(root, "a", swap), kit.mod(root, "b", tune))
      assert.equal("1\tcrash\ta\ttrue\ttrue\n", out)
    end)

    it("gives one hash on any number of threads, and through a save before or after", function()
      local a = wrapper("a", 3)
      local function script(world)
        dofile(game)(world)
        world:pack(a)
      end
      for _, ticks in ipairs { 4, 6, 10 } do
        local _, world = support.deterministic(script, ticks, { on_error = "disable" })
        contains(said(world), "a game1 a game2 game3")
      end
    end)

    it("comes back with a snapshot from before, and is as it was after a load that fails", function()
      local world = modded(wrapper("a", 2))
      -- So that the save's start can be read, though its end is damaged.
      world:spawn_many(50000, { Unit = {} }, function(e) e.Unit.hp = world:random() end)
      local early = world:snapshot()
      world:step(3)
      local hash, late = world:hash(), world:snapshot():bytes()
      world:restore(early)
      assert.is_nil(world:plan()[1].patches[1].undone)
      world:step(3)
      assert.equal(hash, world:hash())
      local path = root .. "/damaged.neap"
      world:restore(early)
      support.write(path, late:sub(1, -201) .. ("x"):rep(100) .. late:sub(-100))
      support.fails(function() world:load(path) end, "damaged.neap")
      assert.equal("a game1", stepped(world))
    end)

    it("stays undone through a reload or a load, until its pack changes", function()
      wrapper("a", 2)
      local world, path = modded "a", root .. "/undone.neap"
      assert.equal("a game1 game2", stepped(world, 3))
      world:save(path)
      assert.same({ {}, "game3" }, { world:reload(game), stepped(world) })
      wrapper("a", 99)
      local line = 'altered: a patch of system "work" had failed, and gets another try'
      assert.same({ { line }, "a game4" }, { world:reload(game), stepped(world) })
      world = modded "a"
      assert.same({ { line }, "a game3" }, { world:load(path), stepped(world) })
    end)

    it("is replayed, and told by neap run", function()
      local a, record = wrapper("a", 3), root .. "/run.rec"
      local options = { "--pack", a, "--on-error", "disable", "--hash", "--quiet" }
      local hash, err = support.exits(0, "run", game, "--ticks", "6", "--record", record, unpack(options))
      contains(err, 'oops (system "work", tick 3) (the patch of the pack "a" is undone)')
      assert.equal(hash, (support.exits(0, "run", game, "--replay", record, unpack(options))))
    end)
  end)
end)
