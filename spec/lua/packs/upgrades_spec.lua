-- What becomes of a pack's data in a save: its manifest's migrations, and world:purge with its name.
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local fails = support.fails

local function game(world)
  world:component("Unit", { hp = "i32", kind = { "enum", "orc", "elf" }, foes = { "list", of = { "enum", "orc" } } })
  world:resource("Log", { text = "string", sky = { "enum", "clear" } })
end

describe("a pack's data", function()
  local root, path

  before_each(function()
    root = support.folder()
    path = root .. "/save.neap"
  end)
  after_each(support.cleanup)

  local function pack(name, version, keys)
    local manifest = [[local function say(text)
      return function(world) world.res.Log.text = world.res.Log.text .. text .. " " end
    end
    return { name = %q, version = %q, %s }]]
    kit.folder(root .. "/" .. name, { ["pack.lua"] = manifest:format(name, version, keys or "") })
  end

  local function modded(...)
    local world = support.world({ pack_path = { root } }):use(game)
    if ... then world:pack(...) end
    return world
  end

  ---Loads the save with these packs, saves it again, and returns the world and the report.
  local function reopen(...)
    local world = modded(...)
    local report = table.concat(world:load(path), "\n")
    world:save(path)
    return world, report
  end

  it("keeps its variables while it is unloaded, and is new once it has been purged", function()
    local declare = [[declare = function(world)
      local runs = 0
      world:setup(say "setup")
      world:system { name = "count", run = function() runs = runs + 1 end }
      world:metric("runs", function() return runs end)
    end]]
    pack("a", "1", declare)
    local world = modded "a"
    world:step(2)
    for _, expected in ipairs { { 3, "setup " }, { 1, "setup setup ", purged = true } } do
      world:unload_pack "a"
      if expected.purged then assert.matches("dropped: variable runs", table.concat(world:purge "a")) end
      world:pack "a"
      world:step()
      assert.same({ unpack(expected) }, { world:measure().runs, world.res.Log.text })
    end
  end)

  describe("under migrate", function()
    local STEPS = [[migrate = { ["1.1"] = say "1.1", ["1.10"] = say "1.10", ["1.9"] = say "1.9" }]]

    it("is converted from what the save had", function()
      pack("gold", "1.0", [[declare = function(world) world:extend("Unit", { euros = "f64" }) end]])
      local world = modded "gold"
      local id = world:spawn { Unit = { euros = 1.5 } }
      world:save(path)
      pack(
        "gold",
        "1.2",
        [[declare = function(world) world:extend("Unit", { cents = "i32" }) end,
        migrate = { ["1.1"] = function(world, old)
          world:each({ write = { "Unit" } }, function(e) e.Unit.cents = old:get(e.id, "Unit").euros * 100 end)
          world:purge "gold"
        end }]]
      )
      local report
      world, report = reopen "gold"
      support.contains(report, 'altered: by migration 1.1 of the pack "gold"')
      assert.equal(150, world:get(id, "Unit").cents)
      assert.equal("", select(2, reopen "gold"))
    end)

    it("has each later version's function once, in order, and none if the save is new to the pack", function()
      pack("a", "1.1")
      modded("a"):save(path)
      pack("a", "2", STEPS)
      pack("b", "2", STEPS)
      assert.equal("1.9 1.10 ", reopen("a", "b").res.Log.text)
      assert.equal("1.9 1.10 ", reopen("a", "b").res.Log.text)
      modded("a"):save(path)
      assert.equal("", reopen("a").res.Log.text)
    end)

    it("keeps its version while the pack is absent, or goes back to an earlier one", function()
      pack("a", "1.1")
      modded("a"):save(path)
      reopen()
      pack("a", "2", STEPS)
      reopen "a"
      pack("a", "1.0")
      reopen "a"
      reopen()
      pack("a", "2", STEPS)
      assert.equal("1.9 1.10 ", reopen("a").res.Log.text)
    end)

    it("has its turn after the script's and its dependencies'", function()
      pack("a", "1")
      pack("z", "1")
      modded("a", "z"):save(path)
      pack("a", "2", [[depends = { "z" }, migrate = { ["2"] = say "a" }]])
      pack("z", "2", [[migrate = { ["2"] = say "z" }]])
      local world = modded "a"
      world:migrate(1, function() world.res.Log.text = "game " end)
      world:load(path)
      assert.equal("game z a ", world.res.Log.text)
    end)

    it("is migrated by a reload, which keeps the old code if that fails", function()
      local function script(world)
        game(world)
        world:pack "a"
      end
      pack("a", "1.1")
      local world = support.world({ pack_path = { root } }):use(script)
      world:step()
      pack("a", "2", [[migrate = { ["1.2"] = say "lost", ["2"] = function() error "oops" end }]])
      fails(function() world:reload(script) end, 'migration 2 of the pack "a" failed', "oops")
      pack("a", "2", STEPS)
      for _ = 1, 2 do
        world:reload(script)
        assert.equal("1.9 1.10 ", world.res.Log.text)
      end
    end)

    it("is still to be migrated after a migration has failed", function()
      pack("a", "1.1")
      local snapshot = modded("a"):snapshot()
      pack("a", "2", [[migrate = { ["1.2"] = say "lost", ["2"] = function() error "oops" end }]])
      local world = modded "a"
      fails(function() world:restore(snapshot) end, "oops")
      world:save(path)
      pack("a", "2", STEPS)
      assert.equal("1.9 1.10 ", reopen("a").res.Log.text)
    end)

    it("makes a pack that comes after the load be refused, if it needs a migration", function()
      pack("a", "1.1")
      modded("a"):save(path)
      pack("a", "2", STEPS)
      local world = reopen()
      fails(function() world:pack "a" end, "version 1.1", "migration 1.9", "a new world that has the pack")
    end)

    it("keeps its version while the pack is unloaded, so that no migration is skipped or run twice", function()
      local NUMBERED = [[declare = function(world) for n = 1, %d do world:migrate(n, say("#" .. n)) end end, ]]
      pack("a", "1.1", NUMBERED:format(1))
      local world = modded "a"
      world:step()
      world:unload_pack "a"
      pack("a", "2", STEPS)
      fails(function() world:pack "a" end, "version 1.1", "migration 1.9")
      pack("a", "1.1", NUMBERED:format(2))
      fails(function() world:pack "a" end, "has not had migration 2")
      world:save(path)
      pack("a", "2", NUMBERED:format(2) .. STEPS)
      assert.equal("#2 1.9 1.10 ", reopen("a").res.Log.text)
    end)

    it("needs versions that the pack has reached, and functions", function()
      for keys, message in pairs {
        ['{ [1.1] = say "" }'] = "a version in quotes",
        ['{ say "" }'] = "a version in quotes",
        ['{ ["3"] = say "" }'] = "raise its version",
        ['{ ["2"] = true }'] = 'migrate["2"]',
        ['{ ["1.1"] = say "", ["1.1.0"] = say "" }'] = "twice",
        ['say ""'] = "migrate",
      } do
        pack("a", "2", "migrate = " .. keys)
        fails(function() modded "a" end, 'the pack "a"', message)
      end
    end)
  end)

  describe("under world:purge", function()
    local BEASTS = [[declare = function(world)
      local roars = 0
      world:component("NAME", { n = "i32" })
      world:component("Wild", {}, { sparse = true })
      world:resource("NAMEs", { n = "i32" })
      world:relation "NAME_eats"
      world:grid("NAME_map", { n = "u8" }, { size = { 2, 2 } })
      world:extend("Unit", { NAME = "f32", kind = { "enum", "NAME" }, foes = { "list", of = { "enum", "NAME" } } })
      world:extend("Log", { sky = { "enum", "NAME" } })
      world:background { name = "NAME_thinks", state = { n = "i32" }, step = function(s) s.n = s.n + 1 end }
      world:system { name = "NAME_roars", run = function() roars = roars + 1 end }
      world:setup(say "NAME")
    end]]

    before_each(function()
      for _, name in ipairs { "dragon", "imp" } do
        pack(name, "1", (BEASTS:gsub("NAME", name)))
      end
    end)

    it("leaves a world that is as if it had never had the pack", function()
      local plain, world = modded(), modded "dragon"
      local elf = world:spawn { Unit = { kind = "elf", dragon = 3 }, dragon = {}, Wild = true }
      local dragon = world:spawn { Unit = { kind = "dragon", foes = { "dragon", "orc" } } }
      world:relate(dragon, "dragon_eats", elf)
      world.res.Log.sky = "dragon"
      world:spawn { dragon = {} }
      world:spawn { Wild = true }
      world:spawn {}
      world:step(2)
      world:save(path)
      world = reopen()
      local report = table.concat(world:purge "dragon", "\n")
      support.contains(report, 'component "dragon"', "Unit.dragon", "2 entities that held nothing", "variable roars")
      support.contains(report, 'the value "dragon" of Unit.kind')

      plain:spawn { Unit = { kind = "elf" } }
      plain:spawn { Unit = { foes = { "orc", "orc" } } }
      plain.res.Log.text = "dragon "
      local empty = { plain:spawn {}, plain:spawn {}, plain:spawn {} }
      plain:despawn(empty[1])
      plain:despawn(empty[2])
      plain:step(2)
      assert.equal(plain:hash(), world:hash())
      assert.same({}, world:purge "dragon")
      world:save(path)
      assert.equal("", select(2, reopen()))
      assert.equal("dragon dragon ", reopen("dragon").res.Log.text)
    end)

    it("leaves what another absent pack has, or has too", function()
      local world = modded("dragon", "imp")
      local dragon = world:spawn { Unit = { kind = "dragon", dragon = 1, imp = 2 } }
      local imp = world:spawn { Unit = { kind = "imp", foes = { "imp" } } }
      local both, wild = world:spawn { dragon = {}, imp = { n = 4 } }, world:spawn { Wild = true }
      world:step(2)
      world:save(path)
      world = reopen()
      assert.is_nil(table.concat(world:purge "dragon"):find "imp")
      world:save(path)
      world = modded("dragon", "imp")
      world:load(path)
      assert.same({ kind = "orc", dragon = 0, imp = 2, hp = 0, foes = {} }, world:get(dragon, "Unit"))
      assert.same({ kind = "imp", dragon = 0, imp = 0, hp = 0, foes = { "imp" } }, world:get(imp, "Unit"))
      assert.same({ 4, false }, { world:get(both, "imp").n, world:has(both, "dragon") })
      assert.is_true(world:has(wild, "Wild"))
      assert.equal("dragon imp dragon ", world.res.Log.text)

      world = reopen()
      world:purge "imp"
      assert.same({ false, false, true }, { world:alive(both), world:alive(wild), world:alive(imp) })
      assert.same({}, world:purge())
    end)

    it("takes what a loaded pack declares only while the purged one is there", function()
      local finalize = [[finalize = function(world)
        if world:packs()[2] then world:extend("Unit", { kind = { "enum", "imp" } }) end
      end]]
      pack("zoo", "1", finalize)
      local world = modded("imp", "zoo")
      world:spawn { Unit = { kind = "imp" } }
      world:save(path)
      world = reopen "zoo"
      world:purge "imp"
      assert.same({}, world:purge())
    end)

    it("spares an entity whose despawning would take one of the game's", function()
      local world, ids = modded "dragon", {}
      for i = 1, 5 do
        ids[i] = world:spawn(i == 3 and { Unit = {} } or { dragon = {} })
        if i > 1 then world:relate(ids[i], "ChildOf", ids[i - 1]) end
      end
      world:save(path)
      world = reopen()
      world:purge "dragon"
      for i, id in ipairs(ids) do
        assert.equal(i <= 3, world:alive(id))
      end
    end)

    it("comes back for a field that was added to data which is itself carried", function()
      pack("horns", "1", [[depends = { "dragon" }, declare = function(w) w:extend("dragon", { horns = "u8" }) end]])
      local world = modded "horns"
      world:spawn { dragon = { horns = 2 } }
      world:save(path)
      world = reopen()
      support.contains(world:purge("horns")[1], "skipped: dragon.horns")
      world:save(path)
      assert.same({ "dropped: what was carried of dragon.horns" }, reopen("dragon"):purge "horns")
    end)

    it("knows what a pack had that a reload has taken away", function()
      local world = support.world({ pack_path = { root } }):use(function(w) return game(w), w:pack "imp" end)
      local id = world:spawn { imp = {} }
      world:step()
      world:reload(game)
      world:purge "imp"
      assert.is_false(world:alive(id))
    end)

    -- Each has an entity with only the component "dragon". Version 1.1 of that pack made it, and 1.0 saved it.
    it("opens a released save, and says so if that doesn't tell which data is whose", function()
      local world = modded()
      world:load "spec/fixtures/packs/unlisted-data.neap"
      support.contains(world:purge("dragon")[1], 'skipped: the pack "dragon"', "world:purge()")
      assert.is_true(world:alive(1))
      world:load "spec/fixtures/packs/listed-data.neap"
      world:purge "dragon"
      assert.is_false(world:alive(1))
      pack("dragon", "1.2", [[migrate = { ["1.1"] = say "1.1", ["1.2"] = say "1.2" }]])
      world = modded "dragon"
      world:load "spec/fixtures/packs/listed-data.neap"
      assert.equal("1.2 ", world.res.Log.text)
    end)

    it("is safe from a sandboxed pack, which may purge only its own", function()
      for _, call in ipairs { 'purge "dragon"', "purge()" } do
        pack("thief", "1", ("declare = function(world) world:%s end"):format(call))
        fails(function() modded "thief" end, 'except as world:purge "thief"')
      end
    end)

    it("takes one name, and does nothing for one that it doesn't know", function()
      modded("dragon"):save(path)
      local world = reopen()
      local hash = world:hash()
      fails(function() world:purge(nil) end, "the name of the pack to purge")
      fails(function() world:purge("dragon", "imp") end, "one pack")
      assert.same({}, world:purge "wyrm")
      assert.equal(hash, world:hash())
    end)
  end)
end)
