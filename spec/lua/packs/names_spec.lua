local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local fails, said = support.fails, kit.said

describe("the name of a pack's system", function()
  local root, world, game_system

  local function new_world(trust) return support.world { pack_path = { root }, dt = 1, trust = trust } end

  before_each(function()
    root = support.folder()
    world = new_world()
    game_system = kit.log(world)
  end)
  after_each(support.cleanup)

  local function regen(pack, keys, rest)
    local system = 'world:system { name = "regen", write = { "Log" }, run = say %q, %s } %s'
    return kit.mod(root, pack, system:format(pack, keys or "", rest or ""))
  end

  local function stepped()
    world:step()
    return said(world)
  end

  it("has the pack's in front, so that packs and the game can each have a regen", function()
    game_system "regen"
    world:pack(regen "b", regen "a")
    local plan = world:plan()
    assert.same({ "regen", "a/regen", "b/regen" }, { plan[1].name, plan[2].name, plan[3].name })
    world:enable("regen", false)
    world:enable("b/regen", false)
    assert.equal("a", stepped())
    fails(function() world:pack(regen("c", "", 'world:system { name = "regen", run = print }')) end, '"c/regen"')
  end)

  it("may be bare wherever that means one system", function()
    game_system("late", { after = "regen" })
    world:pack(regen("a", "", 'world:system { name = "heal", phase = "manual", run = function() return 7 end }'))
    assert.same({ "a game", 7 }, { stepped(), world:run "heal" })
    world:schedule("turn", { "heal" })
    assert.same({ heal = 7 }, world:run "turn")
    world:patch("regen", function(spec)
      assert.equal("regen", spec.name)
      spec.every = 3
    end)
    assert.same({ "game", "a game" }, { stepped(), stepped() })
    world:remove_system "heal"
    assert.is_nil(world:run "turn")
    fails(function() world:enable "regem" end, 'did you mean "regen"')
    fails(function() world:enable "a/regem" end, 'did you mean "a/regen"')
  end)

  it("is refused with the choices where it means several", function()
    world:pack(regen("b", 'phase = "manual"'))
    world:pack(regen("a", 'phase = "manual"'))
    local choices = '"regen" names 2 systems; write one of "a/regen", "b/regen"'
    for _, method in ipairs { "enable", "run", "remove_system" } do
      fails(function() world[method](world, "regen") end, "names_spec.lua", choices)
    end
    fails(function() world:patch("regen", print) end, choices)
    fails(function() world:post("regen", 1) end, choices)
    world:schedule("turn", { "regen?" })
    fails(function() world:run "turn" end, 'schedule "turn"', choices)
    game_system("late", { after = "regen" })
    fails(function() world:step() end, 'system "late": after', choices)
    world:remove_system "late"
    world:unload_pack "b"
    world:run "turn"
    assert.equal("a", said(world))
  end)

  it("means the pack's own first, and with a / in front the game's", function()
    game_system "regen"
    local early = 'world:system { name = "e", before = "regen", after = "/regen", write = { "Log" }, run = say "e" }'
    world:pack(regen "a", regen("b", "", early))
    assert.equal("game a e b", stepped())
    world:pack(regen("c", "", 'world:enable("regen", false) world:enable("/regen", false)'))
    assert.equal("a e b", stepped())
  end)

  it("means another's in its own before and after", function()
    game_system "regen"
    world:pack(regen("a", 'before = "regen"'))
    assert.equal("a game", stepped())
  end)

  it("means the pack's own in its setups, hooks and schedules", function()
    game_system "regen"
    local rest = [[world:schedule("turn", { "regen" })
      world:setup(function() world:run "regen" end)
      world:on_load(function() world:run "turn" end)]]
    world:pack(regen("a", "", rest))
    assert.equal("a game", stepped())
    world:pack(regen("b", "", rest))
    assert.equal("b game", stepped())
    world:restore(world:snapshot())
    assert.equal("a b", said(world))
    assert.same({ "game", nil }, { stepped(), world:run "a/turn" })
  end)

  it("means the patching pack's own in a list that it adds to", function()
    game_system "regen"
    game_system("move", { before = "regen" })
    world:pack(regen("a", "", 'world:patch("move", function(spec) spec.after = { "regen" } end)'))
    assert.equal("a game game", stepped())
  end)

  it("is bare in posts from the pack's own bodies", function()
    local declare = [[world:background {
        name = "count", state = { n = "f64" }, write = { "Log" },
        on_message = function(state, n) state.n = state.n + n end,
        step = function() end,
        apply = function(state, ctx) ctx.res.Log.text = ctx.res.Log.text .. " " .. state.n end,
      }
      world:system { name = "send", before = "count", run = function() return world:post("count", %d) end }]]
    world:pack(kit.mod(root, "a", declare:format(1)), kit.mod(root, "b", declare:format(10)))
    world:step(3)
    assert.equal("1 10 2 20", said(world))
  end)

  it("keeps its meaning through a reload that brings a namesake", function()
    regen("a", "", 'world:setup(function() world:system { name = "own", write = { "Log" }, run = say "own" } end)')
    regen "b"
    world:use(function() world:pack "a" end)
    world:start()
    world:patch("regen", function(spec) spec.every = 2 end)
    world:reload(function() world:pack("a", "b") end)
    assert.same({ "b own", "a b own" }, { stepped(), stepped() })
    assert.equal("a/own", world:plan()[3].name)
  end)

  it("is recorded in full, since a replay calls as the game", function()
    local listen = 'world:subscribe({ resource = "Log" }, function(log) world:enable("regen", #log.text < 8) end)'
    local a = regen("a", "", listen)
    support.write(a .. "/pack.lua", (support.read(a .. "/pack.lua"):gsub("version =", "trusted = true, %0")))
    world = new_world { "a" }
    kit.log(world) "regen"
    world:pack(a)
    local recording, again = world:record(root .. "/run.rec"), new_world { "a" }
    for _ = 1, 4 do
      world:step()
    end
    recording:stop()
    kit.log(again) "regen"
    again:pack(a)
    again:replay(root .. "/run.rec")
    assert.same({ "game a game a game game", "game a game a game game" }, { said(world), said(again) })
  end)

  it("works at the prompt", function()
    regen "a"
    regen "b"
    kit.mod(root, "c", 'world:system { name = "heal", run = function() end }')
    local script = 'return function(world) world:resource("Log", { text = "string" }) world:pack(%q, %q, %q) end'
    local game = support.write(root .. "/game.lua", script:format(root .. "/a", root .. "/b", root .. "/c"))
    local input = support.write(root .. "/input", "next heal\nstep\nshow heal\ndisable heal a/regen\ndisable regen\n")
    local command = support.command { support.program, "repl", game } .. " < " .. support.command { input } .. " 2>&1"
    local _, out = support.execute { "sh", "-c", command }
    support.contains(out, "c/heal is off", "a/regen is off", 'write one of "a/regen", "b/regen"')
    assert.matches("system +c/heal", out)
  end)

  describe("unlike that of", function()
    local function both(a, b) world:pack(kit.mod(root, "a", a), kit.mod(root, "b", b or a)) end

    it("a metric, which has its pack's in front only if it is shared", function()
      world:component "Mark"
      world:spawn_many(3, { Mark = true })
      local metric = "world:metric(%q, function() return %d end) "
      both(metric:format("count", 1) .. metric:format("own", 2), 'world:metric("count", { count = "Mark" })')
      world:metric("count", function() return 4 end)
      local expected = { ["a/count"] = 1, own = 2, ["b/count"] = 3, count = 4 }
      assert.same(expected, world:measure())
      fails(function() world:pack(kit.mod(root, "c", metric:format("own", 5):rep(2))) end, "already declared")
      assert.same(expected, world:measure())
    end)

    it("a phase, which packs share if they agree on its place", function()
      fails(function() both('world:phase("ai", { before = "update" })', 'world:phase "ai"') end, '(pack "a")')
      game_system "move"
      both 'world:phase("ai", { before = "update" }) world:system { name = "think", phase = "ai", run = print }'
      assert.same({ "think", "think", "move" }, support.systems(world))
    end)

    it("a prefab or a task, which only one can have", function()
      fails(function() both 'world:prefab("Chief", {})' end, 'of the pack "a"', '"b:Chief"')
      local task = 'world:event "Done" world:task(%q, { result = "Done", run = function() return {} end }) '
      fails(function() both(task:format "path") end, 'of the pack "a"', '"b:path"')
      both(task:format "path", task:format "b:path" .. 'world:prefab("b:Chief", {})')
      assert.is_true(world:alive(world:spawn "b:Chief"))
    end)
  end)

  describe("in random numbers and saves", function()
    local function dice(pack)
      local declare = [[world:resource(%q, { n = "f64" })
        local rolls = 0
        world:system { name = "roll", write = { %q }, run = function(ctx)
          rolls = rolls + 1
          ctx.res[%q].n = ctx:random() + rolls
        end }]]
      return kit.mod(root, pack, declare:format(pack, pack, pack))
    end

    it("gives namesakes numbers of their own, in any order of loading", function()
      local a, b = dice "a", dice "b"
      local hash, last = support.deterministic(function(w) w:pack(a, b) end, 4)
      assert.not_equal(last.res.a.n, last.res.b.n)
      local function reversed(w)
        w:pack(b)
        w:pack(a)
      end
      assert.equal(hash, (support.deterministic(reversed, 4)))
    end)

    it("goes on with the same numbers when a namesake is added to a save, or removed from it", function()
      dice "a"
      dice "b"
      for _, packs in ipairs { { { "a" }, { "a", "b" } }, { { "a", "b" }, { "a" } } } do
        local first, second = new_world(), new_world()
        first:pack(unpack(packs[1]))
        second:pack(unpack(packs[2]))
        first:step(2)
        second:restore(first:snapshot():bytes())
        first:step()
        second:step()
        assert.equal(first.res.a.n, second.res.a.n)
      end
    end)

    it("doesn't give the state of the game's system to a pack's namesake", function()
      game_system "regen"
      world:enable("regen", false)
      local snapshot = world:snapshot()
      world:pack(regen "a")
      world:restore(snapshot)
      assert.equal("a", stepped())
    end)

    it("saves the variables of a pack that patches two namesakes", function()
      local wrap = [[for _, name in ipairs { "a/roll", "b/roll" } do
          local count = 0
          world:patch(name, function(spec)
            spec.run = function(ctx) count = count + 1 ctx.res[name:sub(1, 1)].n = count end
          end)
        end]]
      local a, b, c = dice "a", dice "b", kit.mod(root, "c", wrap)
      support.deterministic(function(w) w:pack(a, b, c) end, 4)
    end)

    local hive = dofile "spec/fixtures/saves/hive.lua"

    it("leaves a pack the numbers that Neap 0.1.0 gave it", function()
      local fresh = support.world({ seed = 7 }):use(hive.declare)
      hive.play(fresh)
      fresh:step(5)
      assert.equal(hive.later, hive.summary(fresh))
    end)

    it("matches a save of Neap 0.1.0, which has bare names", function()
      local loaded = support.world():use(hive.declare)
      assert.same({}, loaded:load "spec/fixtures/saves/hive.neap")
      loaded:step(5)
      assert.equal(hive.later, hive.summary(loaded))
    end)

    it("opens a save of format 2 with namesakes and a patch that is undone", function()
      local loaded = support.world({ on_error = "disable" }):use(hive.declare)
      loaded:pack "spec/fixtures/saves/packs/wasps"
      assert.same({}, loaded:load "spec/fixtures/saves/wasps.neap")
      loaded:step(5)
      assert.same({ hive.with_wasps, {} }, { hive.summary(loaded), loaded:failures() })
    end)

    it("matches that of Neap 0.1.0 also if a new pack has namesakes", function()
      local loaded = support.world():use(hive.declare)
      local declare = [[world:system { name = "swarm", run = function() end }
        world:background { name = "brew", state = { vat = "f64" }, step = function() end }
        world:system { name = "sting", run = function() end }]]
      loaded:pack(kit.mod(root, "wasps", declare))
      assert.same({}, loaded:load "spec/fixtures/saves/hive.neap")
      loaded:step(5)
      assert.equal(hive.later, hive.summary(loaded))
    end)
  end)
end)
