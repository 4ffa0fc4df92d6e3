-- A save outlives its script: renames, carried fields, migrations, params, packs and switches.
local files = require "spec.support.save_files"
local support = require "spec.support"
local contains, exits, fails, write = support.contains, support.exits, support.fails, support.write

local function declared(script, options) return support.world(options):use(script) end

local function save(world)
  local path = support.folder() .. "/s.neap"
  world:save(path)
  return path
end

---A script of one component, whose first entity a setup makes.
local function unit(fields, values, options, name)
  name = name or "Unit"
  return function(world)
    world:component(name, fields, options)
    world:setup(function() world:spawn { [name] = values or {} } end)
  end
end

-- Each takes a world to another script, and gives the world that goes on and the report.
local WAYS = {
  load = function(world, script)
    local other = declared(script)
    return other, other:load(save(world))
  end,
  restore = function(world, script)
    local other = declared(script)
    return other, other:restore(world:snapshot())
  end,
  reload = function(world, script)
    world:start()
    return world, world:reload(script)
  end,
}

for _, way in ipairs { "load", "restore", "reload" } do
  local pass = WAYS[way]

  describe("through a " .. way, function()
    after_each(support.cleanup)

    it("a field and a component keep their values under the names that `was` gives them", function()
      local world = declared(unit({ hp = "i32", mana = "i32" }, { hp = 7, mana = 3 }, nil, "Vitals"))
      local fields = { points = { "f32", was = { "life", "hp" } }, mana = "i32" }
      local now, report = pass(world, unit(fields, nil, { was = "Vitals" }, "Health"))
      assert.same({ {}, { points = 7, mana = 3 } }, { report, now:get(1, "Health") })
    end)

    it("two fields may swap names, once", function()
      local swapped = unit { a = { "i32", was = "b" }, b = { "i32", was = "a" } }
      local world = pass(pass(declared(unit({ a = "i32", b = "i32" }, { a = 1, b = 2 })), swapped), swapped)
      assert.same({ a = 2, b = 1 }, world:get(1, "Unit"))
    end)

    it("a misspelt field is carried, and is back once that is undone", function()
      local right = unit({ balance = "f64" }, { balance = 1234.5 })
      local world, report = pass(declared(right), unit { balnce = "f64" })
      assert.same({ "carried along: Unit.balance, which is no longer declared" }, report)
      assert.same({ balnce = 0 }, world:get(1, "Unit"))
      local later = world:spawn { Unit = {} }
      world = pass(world, right)
      assert.same({ 1234.5, 0 }, { world:get(1, "Unit").balance, world:get(later, "Unit").balance })
    end)

    it("a narrowed number is back once its field is wide again, unless it has been changed", function()
      local wide, narrow = unit({ gold = "f64" }, { gold = 2.5 }), unit { gold = "i32" }
      local world = declared(wide)
      world:start()
      local other = world:spawn { Unit = { gold = 7.5 } }
      world = pass(pass(world, narrow), narrow)
      assert.equal(2, world:get(1, "Unit").gold)
      world:set(other, "Unit", { gold = 9 })
      local now, report = pass(world, wide)
      assert.same({ 2.5, 9, {} }, { now:get(1, "Unit").gold, now:get(other, "Unit").gold, report })
    end)

    it("a `was` that comes late still finds the values, and keeps those of newer entities", function()
      local world = pass(declared(unit({ hp = "i32" }, { hp = 7 }, nil, "Old")), unit { points = "i32" })
      local later = world:spawn { Unit = { points = 9 } }
      world = pass(world, unit({ points = { "i32", was = "hp" } }, nil, { was = "Old" }))
      assert.same({ 7, 9 }, { world:get(1, "Unit").points, world:get(later, "Unit").points })
    end)

    it("strings and enums convert by name, and a name that an enum lacks is carried", function()
      local text = unit({ kind = "string" }, { kind = "archer" })
      local world, report = pass(declared(text), unit { kind = { "enum", "worker", "archer" } })
      assert.same({ {}, "archer" }, { report, world:get(1, "Unit").kind })
      world, report = pass(world, unit { kind = { "enum", "worker", "arhcer" } })
      assert.same({ "carried along: Unit.kind, where it has a value that the enum lacks" }, report)
      assert.equal("worker", world:get(1, "Unit").kind)
      world, report = pass(world, text)
      assert.same({ {}, "archer" }, { report, world:get(1, "Unit").kind })
    end)

    it("a name that an enum lacks comes back, though the enum's default has changed meanwhile", function()
      local full = unit({ mode = { "enum", "idle", "run", "fly" } }, { mode = "fly" })
      local world = pass(declared(full), unit { mode = { "enum", "idle", "run" } })
      world = pass(pass(world, unit { mode = { "enum", "run", "idle" } }), full)
      assert.equal("fly", world:get(1, "Unit").mode)
    end)

    it("a component that a renamed one replaces is carried", function()
      local world = declared(function(w)
        unit({ x = "i32" }, { x = 2 })(w)
        w:component("Old", { x = "i32" })
      end)
      world:start()
      world:add(1, "Old", { x = 1 })
      local function renamed(w) unit({ x = "i32" }, nil, { was = "Old" })(w) end
      local now, report = pass(world, renamed)
      assert.same({ 'carried along: component "Unit" as it was before a renamed one took its place' }, report)
      assert.equal(1, now:get(1, "Unit").x)
    end)

    it("a link's carried field doesn't pass to a later link", function()
      local function owing(fields)
        return function(world)
          world:relation("Owes", fields)
          world:setup(function() world:relate(world:spawn {}, "Owes", world:spawn {}, { n = 99 }) end)
        end
      end
      local world = pass(declared(owing { n = "i32" }), owing {})
      world:unrelate(1, "Owes", 2)
      world:relate(1, "Owes", 2)
      assert.same({ n = 0 }, (pass(world, owing { n = "i32" }):related(1, "Owes", 2)))
    end)

    it("a param that is renamed, or has another default, is reported", function()
      local function asking(name, default)
        return function(world) world:param(name, default) end
      end
      local _, report = pass(declared(asking("rate", 1)), asking("rate", 50))
      assert.same({ 'differs: the default of the param "rate" is now 50, and was 1' }, report)
      _, report = pass(declared(asking("rate", 1), { params = { rate = 2 } }), asking("rat", 1))
      assert.same({ 'differs: the param "rate" was set to 2, and declaring no longer asks for it' }, report)
    end)

    it("what is carried goes with its component, counts in the hash, and is dropped by purge", function()
      local full, bare = unit({ a = "i32", b = "string" }, { a = 1, b = "x" }), unit({ a = "i32" }, { a = 1 })
      local world, plain = pass(declared(full), bare), declared(bare)
      plain:start()
      assert.not_equal(plain:hash(), world:hash())
      assert.same({ "dropped: what was carried of Unit.b" }, world:purge())
      assert.same({ plain:hash(), "" }, { world:hash(), pass(world, full):get(1, "Unit").b })
      world = pass(declared(full), bare)
      world:remove(1, "Unit")
      world:add(1, "Unit")
      assert.equal("", pass(world, full):get(1, "Unit").b)
    end)

    it("a name that becomes another kind keeps its data until it is back", function()
      local component = unit({ a = "i32" }, { a = 4 })
      local world, report = pass(declared(component), function(w) w:resource("Unit", { a = "i32" }) end)
      contains(report[1], 'carried along: component "Unit", as that name is now declared with world:resource')
      assert.equal(4, pass(world, component):get(1, "Unit").a)
    end)

    local function priced(log, last)
      return function(world)
        world:component("Item", { cents = "i32" })
        world:resource("Shop", { till = "i32" })
        world:setup(function() world:spawn { Item = { cents = 5 } } end)
        for number = last, 1, -1 do
          world:migrate(number, function(w, old)
            log[#log + 1] = number
            if number == 3 then error "no" end
            if number ~= 1 then return end
            local item = old:get(1, "Item")
            w:set(1, "Item", { cents = item.euros * 100 + item.tag.extra })
            w.res.Shop.till = old.res.Bank.sum
          end)
        end
      end
    end

    local function unpriced(world)
      world:component("Item", { euros = "f64", tag = "object" })
      world:resource("Bank", { sum = { "i32", default = 8 } })
      world:setup(function() world:spawn { Item = { euros = 1.5, tag = { extra = 2 } } } end)
    end

    it("migrations run once and in order, and read the data as it was written", function()
      local log = {}
      local world, report = pass(declared(unpriced), priced(log, 2))
      contains(table.concat(report, "\n"), "by migration 1 of the script\naltered: by migration 2 of the script")
      world = pass(world, priced(log, 2))
      assert.same({ { 1, 2 }, 152, 8 }, { log, world:get(1, "Item").cents, world.res.Shop.till })
      assert.equal(5, pass(declared(priced(log, 2)), priced(log, 2)):get(1, "Item").cents)
      assert.same({ 1, 2 }, log)
      report = select(2, pass(world, priced(log, 1)))
      contains(table.concat(report), "has had migration 2 of the script, which this version lacks")
    end)

    it("a migration that fails says so", function()
      local world = declared(unpriced)
      fails(function() pass(world, priced({}, 3)) end, "migration 3 of the script failed", "no")
      assert.equal(1.5, world:get(1, "Item").euros)
    end)
  end)
end

describe("a load", function()
  after_each(support.cleanup)

  local RATED = [[return function(world)
    local rate = world:param("rate", 1)
    world:resource("Sum", { total = "f64" })
    local function add(ctx) ctx.res.Sum.total = ctx.res.Sum.total + rate end
    world:system { name = "add", write = { "Sum" }, run = add }
    world:on_close(function() print(world.res.Sum.total) end)
  end]]

  local function rated(world)
    local rate = world:param("rate", 1)
    world:resource("Sum", { total = "f64" })
    local function add(ctx) ctx.res.Sum.total = ctx.res.Sum.total + rate * ctx.dt end
    world:system { name = "add", write = { "Sum" }, run = add }
  end

  it("by neap run goes on with the save's params, and says where --set differs", function()
    local folder = support.folder()
    local script, path = write(folder .. "/s.lua", RATED), folder .. "/s.neap"
    exits(0, "run", script, "--ticks=2", "--set=rate=100", "--save", path)
    assert.same({ "300\n", "" }, { exits(0, "run", script, "--ticks=1", "--load", path, "--save", path, "--quiet") })
    assert.same({ "400\n", "" }, { exits(0, "run", script, "--ticks=1", "--load", path, "--set=rate=1e2", "--quiet") })
    local out, said = exits(0, "run", script, "--ticks=1", "--load", path, "--set=rate=5", "--quiet")
    contains(out .. said, "305\n", 'the param "rate" is 5, and was 100 in the save; data that was made from it stays')
  end)

  it("by the option `load` takes the seed, dt and params, when the world first starts", function()
    local world = declared(rated, { seed = 9, dt = 0.5, params = { rate = 4 } })
    world:step(2)
    local other = declared(rated, { load = save(world) })
    other:reload(rated)
    assert.same({ 1, 1 }, { world:step(), (other:step()) })
    assert.same({ 3, 6, world:hash() }, { other.tick, other.res.Sum.total, other:hash() })
    fails(function() support.world { load = "absent.neap" } end, "can't load 'absent.neap'")
    fails(function() support.world { load = save(world), seed = 2 } end, "the save has its own seed, 9")
  end)

  it("refuses a world that has forgotten a param or the dt, and reports one that chose another", function()
    local path = save(declared(rated, { dt = 0.5, params = { rate = 4 } }))
    local world = declared(rated, { dt = 0.5 })
    fails(function() world:load(path) end, 'the param "rate" was 4 in the save, and this world has 1', "load =")
    fails(function() declared(rated, { params = { rate = 4 } }):load(path) end, "the save has a dt of 0.5")
    local report = declared(rated, { dt = 1, params = { rate = 2 } }):load(path)
    contains(table.concat(report), 'the param "rate" is 2, and was 4', "a dt of 0.5")
  end)

  it("with renames, carried fields and a migration gives one hash on any threads and in any kind of body", function()
    local path = save(declared(function(world)
      world:component("Vitals", { hp = "i32", euros = "f64", kind = "string" })
      world:setup(function()
        world:spawn_many(3000, { Vitals = { kind = "imp" } }, function(e, i)
          e.Vitals.hp, e.Vitals.euros = i, i / 4
        end)
      end)
    end))
    local function hash_with(keys)
      local function script(world)
        local fields = { points = { "f32", was = "hp" }, cents = "i32", kind = { "enum", "orc" } }
        world:component("Hero", fields, { was = "Vitals" })
        world:migrate(1, function(_, old)
          world:each({ write = { "Hero" } }, function(e) e.Hero.cents = old:get(e.id, "Vitals").euros * 100 end)
        end)
        local function earn(e, ctx)
          e.Hero.points = e.Hero.points + e.Hero.cents
          if ctx:random() < 0.1 then ctx:despawn(e.id) end
        end
        world:system(support.merge({ name = "earn", write = { "Hero" }, each = earn }, keys))
      end
      local hashes = {}
      for i, threads in ipairs { 1, 2, 8 } do
        local world = declared(script, { threads = threads })
        world:load(path)
        world:step(3)
        if threads == 2 then world = WAYS.load(world, script) end
        world:step(3)
        hashes[i] = world:hash()
      end
      assert.same({ hashes[1], hashes[1], hashes[1] }, hashes)
      return hashes[1]
    end
    local hash = hash_with { compile = false }
    assert.same({ hash, hash }, { hash_with { parallel = true }, hash_with { compile = true } })
  end)

  it("recognises a table that is a param", function()
    local function mapped(world) world:param("map", {}) end
    local path = save(declared(mapped, { params = { map = { 1, { 2 } } } }))
    assert.same({}, declared(mapped, { params = { map = { 1, { 2 } } } }):load(path))
    contains(declared(mapped, { params = { map = { 1, { 3 } } } }):load(path)[1], 'the param "map"')
    fails(function() declared(mapped, { load = path }):start() end, 'the param "map" was a table in the save')
  end)

  local function modded(version, options)
    local folder = support.folder()
    require("lfs").mkdir(folder .. "/mod")
    local manifest = [[return { name = "mod", version = "%s", declare = function(world)
      world:component("Camp")
      world:resource("Wind", { x = "f32" })
      world.res.Wind.x = 3
      world:system { name = "camp", run = function() end }
      world:enable("add", false)
      world:setup(function() world:spawn { Camp = {} } end)
      world:migrate(1, function() error "it is new, so it has nothing to migrate" end)
    end }]]
    write(folder .. "/mod/pack.lua", manifest:format(version))
    local world = declared(rated, options)
    world:pack(folder .. "/mod")
    return world, folder .. "/mod"
  end

  local function camps(world) return world:count { with = { "Camp" } } end

  it("runs the setups of a pack that is new to the save once, though the pack goes and comes back", function()
    local world, plain = modded "1.0", declared(rated)
    assert.same({}, world:load(save(declared(rated))))
    assert.same({ 1, 3 }, { camps(world), world.res.Wind.x })
    contains(table.concat(plain:load(save(world))), 'the pack "mod" is not loaded, and was version 1.0 in the save')
    local again = modded "1.1"
    contains(again:load(save(plain))[1], 'the pack "mod" is version 1.1, and was version 1.0')
    again:step()
    assert.equal(1, camps(again))
    again:load(save(declared(rated)))
    assert.equal(1, camps(again))
  end)

  it("doesn't run a pack's setups again after a reload has left it out", function()
    local _, folder = modded "1.0"
    local function with_mod(world)
      rated(world)
      world:pack(folder)
    end
    local world = declared(with_mod)
    for _, script in ipairs { with_mod, rated, with_mod } do
      world:step()
      world:reload(script)
    end
    world:step()
    assert.equal(1, camps(world))
  end)

  it("lets no tick run on data that a migration has failed on, or has yet to have", function()
    local function failing(world)
      world:migrate(1, function() error "no" end)
    end
    local path = save(declared(rated))
    local world, late = declared(failing, { load = path }), declared(rated)
    for _ = 1, 2 do
      fails(function() world:step() end, "migration 1 of the script failed")
    end
    late:load(path)
    fails(function() late:use(failing) end, "has not had migration 1; declare this before the load")
  end)

  it("tells a new pack by its systems in a save of format 1", function()
    local world = modded("1.0", { on_error = "disable" })
    world:load "spec/fixtures/saves/format-1.neap"
    assert.equal(1, camps(world))
  end)

  it("restores only the switches that were made while running", function()
    local plain, world = declared(rated), (modded "1.0")
    plain:load(save(world))
    assert.is_true(support.planned(plain, "add").enabled)
    world:load(save(plain))
    assert.is_false(support.planned(world, "add").enabled)
    plain:enable("add", false)
    local other = declared(rated)
    other:load(save(plain))
    assert.is_false(support.planned(other, "add").enabled)
  end)

  it("leaves off a system that the run had removed", function()
    local world, other = declared(rated), declared(rated)
    world:step()
    world:remove_system "add"
    other:load(save(world))
    assert.same({ 1, 1 }, { world:step(), (other:step()) })
    assert.equal(world:hash(), other:hash())
  end)

  it("gives a system that had failed another try, which a restore doesn't", function()
    local function script(world)
      world:system { name = "grow", run = function(ctx) assert(ctx.tick ~= 2) end }
    end
    local world = declared(script, { on_error = "disable" })
    world:step(3)
    world:restore(world:snapshot())
    assert.is_false(support.planned(world, "grow").enabled)
    assert.same({ 'altered: system "grow" had failed, and gets another try' }, world:load(save(world)))
    assert.is_true(support.planned(world, "grow").enabled)
  end)

  it("makes no room for what a small file only claims to hold, or for a section that it skips", function()
    local path, zeros = save(declared(rated)), ("\0"):rep(2 ^ 25)
    local body, world = files.body(path), declared(rated, { max_memory = 2 ^ 24 })
    fails(function() world:load(write(path, files.file(body .. zeros))) end, "a section is out of shape")
    local report = world:load(write(path, files.file(body .. files.section("XTRA", false, zeros))))
    assert.same({ "dropped: section XTRA, which a later Neap wrote" }, report)
  end)
end)
