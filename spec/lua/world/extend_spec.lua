local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local fails = support.fails

describe("world:extend", function()
  local world

  before_each(function()
    world = support.world { dt = 1 }
    world:component("Unit", { hp = { "i32", default = 10 }, kind = { "enum", "orc", "elf" }, name = "string" })
  end)
  after_each(support.cleanup)

  local ARMOUR = { armour = { "f32", default = 2 }, kind = { "enum", "dragon" } }

  it("adds fields and enum values, and gives the defaults to what exists", function()
    local elf = world:spawn { Unit = { hp = 3, kind = "elf", name = "Ann" } }
    world:extend("Unit", ARMOUR)
    local dragon = world:spawn { Unit = { armour = 9, kind = "dragon" } }
    assert.same({ armour = 2, hp = 3, kind = "elf", name = "Ann" }, world:get(elf, "Unit"))
    assert.same({ armour = 9, hp = 10, kind = "dragon", name = "" }, world:get(dragon, "Unit"))
  end)

  it("takes fields of every shape, for components of every kind", function()
    for i, options in ipairs { {}, { sparse = true }, { shared = true }, { transient = true }, { within = "Unit" } } do
      local name = "Bag" .. i
      local slots = { "list", of = { n = "i32", sort = { "enum", "coin" } }, default = { { n = 1 } } }
      world:component(name, { home = { y = "f32" }, slots = slots }, options)
      world:prefab(name, { Unit = {}, [name] = { slots = { { n = 4 }, { n = 5 } } } })
      local old = world:spawn(name, { [name] = { home = { y = 7 } } })
      world:extend(name, {
        home = { x = { "f32", default = 1 } },
        marks = { "u8", count = 2, default = 3 },
        slots = { "list", of = { age = { "u8", default = 6 }, sort = { "enum", "axe" } } },
      })
      local function slot(n) return { n = n, age = 6, sort = "coin" } end
      local expected = { home = { x = 1, y = 7 }, marks = { 3, 3 }, slots = { slot(4), slot(5) } }
      assert.same(expected, world:get(old, name))
      assert.same(expected, world:get(world:spawn(name, { [name] = { home = { y = 7 } } }), name))
      assert.same({ slot(1) }, world:get(world:spawn { Unit = {}, [name] = {} }, name).slots)
      world:set(old, name, { slots = { { sort = "axe" } } })
      assert.equal("axe", world:get(old, name).slots[1].sort)
    end
  end)

  it("gives a tag fields, keeps objects, and gives each entity its own copy of a default table", function()
    local bag = { "rope" }
    world:component "Hero"
    world:component("Bag", { items = "object" })
    local a, b = world:spawn { Hero = true, Bag = { items = bag } }, world:spawn { Hero = true }
    world:extend("Hero", { deeds = { "object", default = { "born" } } })
    world:extend("Bag", { weight = "f32" })
    assert.equal(bag, world:get(a, "Bag").items)
    assert.same({ "born" }, world:get(a, "Hero").deeds)
    assert.not_equal(world:get(b, "Hero").deeds, world:get(a, "Hero").deeds)
  end)

  it("extends a resource, and the views of it that a script holds", function()
    world:resource("Rules", { lives = "i32", prices = { "list", of = "f32" } })
    local rules = world.res.Rules
    rules.lives, rules.prices = 3, { 1, 2 }
    local prices = rules.prices
    local function lose(ctx) ctx.res.Rules.lives = ctx.res.Rules.lives - 1 end
    world:system { name = "lose", write = { "Rules" }, run = lose }
    world:step()
    world:extend("Rules", { armour = { "f32", default = 5 } })
    world:extend("Rules", { bonus = "f32" })
    world:step()
    rules.armour, prices[3] = rules.armour + 1, 9
    assert.same({ 1, 6, 9 }, { rules.lives, world.res.Rules.armour, world.res.Rules.prices[3] })
  end)

  it("extends an event, and those that wait, are delayed, or are a task's result", function()
    local heard = {}
    world:event("Hit", { damage = "f32" })
    world:task("aim", { result = "Hit", run = function() return { damage = 3 } end })
    world:system {
      name = "hear",
      consume = { "Hit" },
      emit = { "Hit" },
      run = function(ctx)
        if ctx.tick == 1 then ctx:emit("Hit", { damage = 2 }, { after = 2 }) end
        if ctx.tick == 1 then ctx:submit("aim", nil, { ticks = 3 }) end
        for hit in ctx:events "Hit" do
          heard[#heard + 1] = hit.damage .. " " .. hit.area
        end
      end,
    }
    world:step()
    world:emit("Hit", { damage = 1 })
    world:extend("Hit", { area = { "i32", default = 7 } })
    world:emit("Hit", { damage = 4, area = 0 })
    world:step(5)
    assert.same({ "1 7", "4 0", "2 7", "3 7" }, heard)
  end)

  it("keeps indexes, rules, links and conditions, though added values get other numbers", function()
    world:component "Alive"
    world:rule { with = { "Unit" }, derive = "Alive" }
    world:extend("Unit", { kind = { "enum", "wyrm" } })
    world:index("by_kind", { key = { "Unit.kind" } })
    world:prefab("wyrm", { Unit = { kind = "wyrm" } })
    world:prefab("old_wyrm", { from = "wyrm" })
    local function heal(e) e.Unit.hp = 99 end
    world:system { name = "heal", where = "Unit.kind == wyrm", write = { "Unit" }, each = heal }
    local orc, wyrm = world:spawn { Unit = {} }, world:spawn "wyrm"
    world:relate(orc, "ChildOf", wyrm)
    assert.equal(wyrm, world:first("by_kind", "wyrm"))
    world:extend("Unit", ARMOUR)
    local dragon = world:spawn { Unit = { kind = "dragon" } }
    world:step()
    assert.same({ wyrm, dragon }, { world:first("by_kind", "wyrm"), world:first("by_kind", "dragon") })
    assert.same({ 99, 10 }, { world:get(wyrm, "Unit").hp, world:get(dragon, "Unit").hp })
    assert.equal("wyrm", world:get(world:spawn "old_wyrm", "Unit").kind)
    assert.equal(4, world:count { with = { "Alive" } })
    world:despawn(wyrm)
    assert.is_false(world:alive(orc))
  end)

  it("neither repeats nor loses what observers and change filters were to be told", function()
    local log = {}
    local function tell(word)
      return function(e) log[#log + 1] = word .. " " .. e.Unit.name end
    end
    world:observe { name = "watch", read = { "Unit" }, enter = tell "enter", exit = tell "exit" }
    world:system { name = "news", changed = { "Unit" }, read = { "Unit" }, each = tell "changed" }
    local ids = {}
    for i, name in ipairs { "a", "b", "c" } do
      ids[i] = world:spawn { Unit = { name = name } }
    end
    world:step()
    log = {}
    world:despawn(ids[1])
    world:set(ids[2], "Unit", { hp = 1 })
    world:spawn { Unit = { name = "d" } }
    world:extend("Unit", ARMOUR)
    world:step()
    world:despawn(ids[3])
    world:step()
    assert.same({ "exit a", "enter d", "changed b", "changed d", "exit c" }, log)
  end)

  it("lets a view that is coloured by an enum show the added values", function()
    local pictures = {}
    for i, kinds in ipairs { { "enum", "orc" }, { "enum", "orc", "dragon" } } do
      local path = support.folder() .. "/units.png"
      world = support.world()
      world:component("Unit", { x = "f32", kind = kinds })
      world:view { x = "Unit.x", y = "Unit.x", color = "Unit.kind" }
      world:extend("Unit", { kind = { "enum", "dragon" } })
      world:spawn { Unit = { x = 1 } }
      world:spawn { Unit = { x = 2, kind = "dragon" } }
      world:picture(path)
      pictures[i] = support.read(path)
    end
    assert.is_true(pictures[1] == pictures[2])
  end)

  it("raises if the new fields need too much memory, and keeps the entities", function()
    world = support.world { max_memory = 3e7 }
    world:component("Unit", { hp = "i32" })
    world:spawn_many(20000, { Unit = { hp = 3 } })
    local hash = world:hash()
    fails(function() world:extend("Unit", { notes = { "f64", count = 1000 } }) end, "out of memory")
    assert.equal(hash, world:hash())
  end)

  it("keeps the entities of a world that has no room to load them again", function()
    world = support.world { max_memory = 4e6 }
    world:component("Unit", { bag = { "list", of = "f64" } })
    while world:stats().memory < 3e6 do
      world:spawn { Unit = { bag = { 1, 2, 3, 4, 5, 6, 7, 8, 9, world:count() } } }
    end
    local hash = world:hash()
    fails(function() world:extend("Unit", { notes = { "f64", count = 100 } }) end, "out of memory")
    assert.equal(hash, world:hash())
  end)

  it("lets the component be declared again, and the same extension be made again", function()
    world:extend("Unit", ARMOUR)
    world:extend("Unit", ARMOUR)
    world:extend("Unit", { hp = { "i32", default = 10 }, kind = { "enum", "orc" } })
    world:component("Unit", { hp = { "i32", default = 10 }, kind = { "enum", "orc", "elf" }, name = "string" })
    assert.equal(2, world:get(world:spawn { Unit = { kind = "dragon" } }, "Unit").armour)
    fails(function() world:component("Unit", { hp = "i32" }) end, "already declared")
  end)

  it("refuses what would change the component, and leaves the world as it was", function()
    world:component("Bag", { slots = { "list", of = { n = "i32" } }, home = { x = "f32" } })
    world:grid("Map", { wall = "bool" }, { size = { 2, 2 } })
    world:system { name = "draw", thread = "painter", read = { "Unit" }, each = function() end }
    world:extend("Unit", ARMOUR)
    world:spawn { Unit = { name = "Ann" }, Bag = { slots = { { n = 1 } } } }
    world:step()
    local hash = world:hash()
    for _, case in ipairs {
      { "Unti", {}, 'no component, resource or event "Unti"', "Unit" },
      { "Castle", {}, "declare it first" },
      { "Map", { x = "f32" }, "a second grid" },
      { "Unit", "armour", "the fields to add to Unit" },
      { "Unit", { hp = "f32" }, "Unit.hp is already declared at", "extend_spec.lua" },
      { "Unit", { armour = "i32" }, "Unit.armour is already declared" },
      { "Unit", { kind = { "enum", "imp", default = "imp" } }, "an extension only adds" },
      { "Unit", { kind = { "enum", 3 } }, "each value of Unit.kind" },
      { "Unit", { life = { "i32", was = "hp" } }, "names hp, which is still a field" },
      { "Bag", { den = { x = "f32", was = "home" } }, "names home.x, which is still a field" },
      { "Unit", { mana = "flaot" }, "unknown type" },
      { "Unit", { hp = { most = "i32" } }, "Unit.hp" },
      { "Unit", { bag = "object" }, 'system "draw"', "Unit.bag is an object" },
      { "Bag", { slots = { age = "u8" } }, "Bag.slots is a list of records" },
      { "Bag", { home = { "list", of = { y = "f32" } } }, "Bag.home is no list" },
    } do
      fails(function() world:extend(case[1], case[2]) end, unpack(case, 3))
      assert.equal(hash, world:hash())
    end
    world:step()
  end)

  it("is undone with a script that fails", function()
    world:resource("Rules", { lives = "i32" })
    world:prefab("orc", { Unit = { hp = 4 } })
    world:system { name = "hurt", write = { "Unit" }, each = function(e) e.Unit.hp = e.Unit.hp - 1 end }
    local rules, id = world.res.Rules, world:spawn "orc"
    rules.lives = 3
    world:step()
    local hash = world:hash()
    fails(function()
      world:use(function()
        world:extend("Unit", ARMOUR)
        world:extend("Rules", { armour = "f32" })
        world:index("by_armour", { key = { "Unit.armour" } })
        world:prefab("dragon", { Unit = { kind = "dragon" } })
        world:patch("orc", function(prefab) prefab.Unit.armour = 1 end)
        world:patch("hurt", function(system) system.where = "Unit.armour < 1" end)
        world:spawn "dragon"
        assert(world:first("by_armour", 2))
        error "late"
      end)
    end, "late")
    assert.equal(hash, world:hash())
    world:step()
    assert.same({ hp = 2, kind = "orc", name = "" }, world:get(id, "Unit"))
    assert.same({ hp = 4, kind = "orc", name = "" }, world:get(world:spawn "orc", "Unit"))
    assert.equal(3, rules.lives)
    world:extend("Unit", { armour = "string" })
    assert.equal("", world:get(world:spawn "orc", "Unit").armour)
  end)

  it("leaves a body of any kind, and a kernel, with the same results", function()
    local hashes = {}
    for _, how in ipairs { {}, { parallel = true }, { compile = true }, { thread = "other" } } do
      world = support.world { dt = 1, threads = how.parallel and 3 or 1, compile = how.compile or false }
      world:component("Position", { x = "f32", y = "f32" })
      world:component("Velocity", { x = "f32", y = "f32", gait = { "enum", "walk" } })
      world:extend("Velocity", { gait = { "enum", "run" } })
      world:system { name = "move", kernel = "motion.integrate" }
      world:system(support.merge({
        name = "breed",
        read = { "Position" },
        each = function(e, ctx)
          if ctx:random() < 0.1 then ctx:spawn { Position = {}, Velocity = { y = e.Position.x, gait = "run" } } end
        end,
      }, how))
      world:system(support.merge({
        name = "hurry",
        write = { "Velocity" },
        each = function(e) e.Velocity.x = e.Velocity.x + (e.Velocity.gait == "run" and 2 or 1) end,
      }, how))
      local first = world:spawn { Position = {}, Velocity = { gait = "run" } }
      world:spawn_many(3000, { Position = {}, Velocity = {} })
      world:step(2)
      world:extend("Velocity", { drag = "f64", gait = { "enum", "fly" } })
      world:extend("Position", { floor = "u8" })
      world:step(2)
      assert.same({ floor = 0, x = 12, y = 0 }, world:get(first, "Position"))
      assert.equal(0, world:count { where = "Velocity.gait == fly" })
      assert.equal(how.compile or false, support.planned(world, "hurry").body == "compiled")
      hashes[#hashes + 1] = world:hash()
    end
    assert.same({ hashes[1], hashes[1], hashes[1], hashes[1] }, hashes)
  end)

  it("leaves a background system its state, its events and the script its variables", function()
    local function run(is_late)
      world = support.world():use(function(game)
        local total = 0
        game:event("Ping", { n = "i32" })
        game:resource("Sum", { n = "f64" })
        game:background {
          name = "count",
          state = { n = "i32" },
          emit = { "Ping" },
          step = function(s, ctx)
            s.n = s.n + 1
            ctx:emit("Ping", { n = s.n })
          end,
        }
        game:system {
          name = "add",
          consume = { "Ping" },
          write = { "Sum" },
          run = function(ctx)
            for ping in ctx:events "Ping" do
              total = total + ping.n
            end
            ctx.res.Sum.n = total
          end,
        }
      end)
      world:step(is_late and 3 or 0)
      world:extend("Ping", { area = "f64" })
      world:step(is_late and 3 or 6)
      assert.is_true(world.res.Sum.n >= 10)
      return world:hash()
    end
    assert.equal(run(false), run(true))
  end)

  describe("in a pack", function()
    local root

    local function game(w)
      w:component("Unit", { hp = "i32", kind = { "enum", "orc", "elf" } })
      w:component("Side", { team = { "enum", "red" } }, { shared = true })
      w:system { name = "roll", write = { "Unit" }, each = function(e, ctx) e.Unit.hp = e.Unit.hp + ctx:random(6) end }
    end

    local function pack(name, body)
      local manifest = 'return { name = "%s", version = "1", declare = function(world) %s end }'
      kit.folder(root .. "/" .. name, { ["pack.lua"] = manifest:format(name, body) })
    end

    local function modded(...)
      local made = support.world({ pack_path = { root } }):use(game)
      for _, name in ipairs { ... } do
        made:pack(name)
      end
      return made
    end

    before_each(function()
      root = support.folder()
      pack("dragons", [[world:extend("Unit", { armour = "f32", kind = { "enum", "dragon" } })
        world:extend("Side", { team = { "enum", "gold" } })]])
      pack("imps", [[world:extend("Unit", { wit = "u8", kind = { "enum", "imp", "bat" } })
        world:extend("Side", { team = { "enum", "black" } })]])
    end)

    local function populate(w)
      w:spawn { Unit = { kind = "imp", wit = 3 }, Side = { team = "black" } }
      return w:spawn { Unit = { kind = "dragon", armour = 8 }, Side = { team = "gold" } }
    end

    it("gives the same numbers, order of rows and hash, whichever is loaded first", function()
      local seen = {}
      for i, w in ipairs { modded("dragons", "imps"), modded("imps", "dragons") } do
        populate(w)
        w:step(3)
        w:index("kinds", { key = { "Unit.kind" }, sorted = true })
        seen[i] = { w:hash() }
        w:each({ read = { "Side" } }, function(e) table.insert(seen[i], e.Side.team) end)
        for id in w:range "kinds" do
          table.insert(seen[i], w:get(id, "Unit").kind)
        end
      end
      assert.same({ seen[1][1], "black", "gold", "dragon", "imp" }, seen[1])
      assert.same(seen[1], seen[2])
    end)

    it("has its data kept while it is absent, and back whether it comes before or after the load", function()
      local full, path = modded("dragons", "imps"), root .. "/save.neap"
      local dragon = populate(full)
      full:save(path)
      local plain = modded "imps"
      support.contains(table.concat(plain:load(path), "\n"), "carried along: Unit.armour")
      assert.same({ hp = 0, kind = "orc", wit = 0 }, plain:get(dragon, "Unit"))
      plain:save(path)
      local again = modded("imps", "dragons")
      again:load(path)
      plain:pack "dragons"
      assert.same({ full:hash(), full:hash() }, { again:hash(), plain:hash() })
    end)

    it("goes and comes with a reload", function()
      local function with(...)
        local packs = { ... }
        return function(w)
          game(w)
          w:pack(unpack(packs))
        end
      end
      world = support.world({ pack_path = { root } }):use(with("dragons", "imps"))
      world:extend("Unit", { note = "string" })
      local dragon = populate(world)
      world:start()
      local hash = world:hash()
      world:reload(with "imps")
      assert.same({ hp = 0, kind = "orc", wit = 0, note = "" }, world:get(dragon, "Unit"))
      world:reload(with("dragons", "imps"))
      assert.equal(hash, world:hash())
    end)

    it("is refused if another has added the field in another way, and both are named", function()
      pack("knights", [[world:extend("Unit", { armour = "u8" })]])
      fails(function() modded("dragons", "knights") end, '"knights"', 'pack "dragons"', "Unit.armour")
    end)
  end)
end)
