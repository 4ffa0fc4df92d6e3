local compiling = require "spec.support.compiling"
local model = require "spec.support.model"
local support = require "spec.support"

local function declare(world)
  world:component("At", { x = "f64", y = "f64" })
  world:component("Life", { energy = { "i32", default = 3 }, parent = "entity" })
  world:component("Kind", { n = "u8" }, { shared = true })
  world:component("Hot", { heat = "i32" }, { sparse = true })
  world:resource("Seen", { digest = "f64", last = "entity" })
  world:index("cell", { key = { "At.x", "At.y" } })
  world:index("place", { space = "At", cell = 2 })
  world:index("weakest", { key = { "Life.energy" }, sorted = true })
  return world
end

describe("spawn_now", function()
  compiling.with_own_cache(before_each, after_each)

  it("shows its entities to lookups, loops and searches, as a model of the run has them", function()
    local world, dice = declare(support.world()), support.world { seed = 3 }
    local units = require("neap").transient {}
    for i = 1, 5 do
      units[i] = { id = world:spawn { At = { x = i }, Life = {} }, x = i, y = 0, energy = 3 }
    end
    local function ids(test)
      local list = {}
      for _, unit in ipairs(units) do
        list[#list + 1] = test(unit) and unit.id or nil
      end
      return list
    end
    local function sorted(...)
      local list = model.list(...)
      table.sort(list)
      return list
    end
    local function check(ctx, x, y)
      local function square(unit) return (unit.x - x) ^ 2 + (unit.y - y) ^ 2 end
      local best, listed, weakest = units[1], {}, {}
      for _, unit in ipairs(units) do
        best = square(unit) < square(best) and unit or best
      end
      assert(ctx:nearest("place", x, y) == best.id and ctx:get(best.id, "Life").energy == best.energy)
      assert(ctx:count { with = { "At" } } == #units and ctx:has(best.id, "Hot") == (best.is_hot or false))
      assert.same(ids(function(unit) return square(unit) == 0 end), model.list(ctx:find("cell", x, y)))
      assert.same(ids(function(unit) return square(unit) <= 4 end), sorted(ctx:near("place", x, y, 2)))
      assert.same(ids(function(unit) return unit.x <= x end), model.list(ctx:in_box("place", -1, -1, x, 99)))
      if x > 1 then return end
      assert(ctx:count { any = { "Hot" } } == #ids(function(unit) return unit.is_hot end))
      ctx:each({ read = { "At" }, without = { "Hot" } }, function(e) listed[#listed + 1] = e.id end)
      assert.same(ids(function(unit) return not unit.is_hot end), listed)
      ctx:each(
        { read = { "Life" }, order = "weakest" },
        function(e) weakest[#weakest + 1] = { e.Life.energy, e.id } end
      )
      for i = 2, #units do
        local a, b = weakest[i - 1], weakest[i]
        assert(a[1] < b[1] or a[1] == b[1] and a[2] < b[2])
      end
    end
    world:system {
      name = "churn",
      edit = { "At", "Life", "Hot", "cell", "place" },
      lookup = { "weakest" },
      run = function(ctx)
        for _ = 1, 500 do
          local x, y, choice, at = dice:random(12), dice:random(12), dice:random(6), dice:random(#units)
          local unit = units[at]
          if choice <= 3 then
            local id = ctx:spawn_now { At = { x = x, y = y }, Life = {}, Hot = choice == 1 }
            units[#units + 1] = { id = id, x = x, y = y, energy = 3, is_hot = choice == 1 }
          elseif choice == 4 and #units > 1 then
            ctx:despawn(table.remove(units, at).id)
            assert(not ctx:alive(unit.id) and not ctx:get(unit.id, "At"))
          else
            local place = ctx:get(unit.id, "At")
            place.x, place.y, ctx:get(unit.id, "Life").energy, unit.x, unit.y, unit.energy = x, y, y, x, y, y
          end
          check(ctx, dice:random(12), dice:random(12))
        end
      end,
    }
    world:step()
    local expected, found = {}, {}
    for i, unit in ipairs(units) do
      expected[i] = ("%d %d %d"):format(unit.x, unit.y, unit.energy)
    end
    world:each(
      { read = { "At", "Life" } },
      function(e) found[#found + 1] = ("%d %d %d"):format(e.At.x, e.At.y, e.Life.energy) end
    )
    table.sort(expected)
    table.sort(found)
    assert.same(expected, found)
  end)

  local function breed(e, ctx)
    local x, y, seen = e.At.x + ctx:random(-2, 2), e.At.y + ctx:random(-2, 2), ctx.res.Seen
    local other, digest = ctx:first("cell", x, y), seen.digest
    if not other then
      local hot = ctx:random() < 0.5 and { heat = x }
      other = ctx:spawn_now { At = { x = x, y = y }, Life = { parent = e.id }, Kind = { n = x % 2 }, Hot = hot }
      e.Life.parent, seen.last = other, other
    end
    local life, hot, kind = ctx:get(other, "Life"), ctx:get(other, "Hot"), ctx:get(other, "Kind")
    life.energy = life.energy - ctx:random(2)
    if hot then hot.heat = hot.heat + (kind and kind.n or 5) end
    if life.energy <= 0 then ctx:despawn(other) end
    for id, dx in ctx:near("place", x, y, 1.5) do
      digest = (digest * 3 + dx + ctx:get(id, "Life").energy + ctx:degree(id, "ChildOf")) % 9973
    end
    local id = ctx:nearest("place", x, y)
    if id and not ctx:first("cell", -x, y) then
      ctx:get(id, "At").x, ctx:get(id, "At").y = -x, y
    end
    if ctx:random() < 0.1 then
      ctx:each({ write = { "Hot" }, read = { "At" } }, function(it) it.Hot.heat = it.Hot.heat + it.At.x end)
      ctx:each({ write = { "Life" } }, function(it) it.Life.energy = it.Life.energy + 1 end)
      ctx:each({ read = { "At" }, order = "shuffle" }, function(it) digest = (digest * 3 + it.At.y) % 9973 end)
    end
    seen.digest = digest + ctx:count { with = { "Hot" } }
  end

  it("gives one hash in Lua and compiled, with real ids in fields, and one entity in a cell", function()
    local hashes = {}
    for i, compile in ipairs { false, true } do
      local hash, world = support.deterministic(function(w)
        declare(w):spawn_many(20, { At = {}, Life = {} }, function(e, n) e.At.y = n * 2 end)
        w:system { name = "watch", changed = { "Life" }, each = function() end, compile = false }
        w:system {
          name = "breed",
          read = { "At" },
          write = { "Life", "Seen" },
          edit = { "At", "Life", "Hot", "cell", "place" },
          lookup = { "Kind" },
          order = "shuffle",
          compile = compile,
          each = breed,
        }
      end, 6)
      hashes[i] = hash
      assert.is_true(world:count() > 100 and world.res.Seen.last < 2 ^ 46)
      world:each({ read = { "At", "Life" } }, function(e)
        assert.same({ e.id }, model.list(world:find("cell", e.At.x, e.At.y)))
        assert.is_true((e.Life.parent or 0) < 2 ^ 46)
      end)
    end
    assert.equal(hashes[1], hashes[2])
  end)

  it("leaves the world that spawn would, in Lua and in a kernel", function()
    local function hash(system)
      local world = declare(support.world { threads = 2 })
      world:pack(support.library "places")
      world:spawn_many(9, { At = {} }, function(e, i) e.At.x = i end)
      world:system(support.merge({ name = "fill" }, system))
      world:step()
      assert.equal(9 + 5, world:count())
      return world:hash()
    end
    local function by_spawn(e, ctx)
      if e.At.x % 2 == 0 or e.At.x == 1 then
        ctx:spawn { At = { x = math.floor(e.At.x / 2), y = 1 }, Life = { energy = e.At.x % 2 == 0 and 4 or 3 } }
      end
    end
    local function at_once(e, ctx)
      local x = math.floor(e.At.x / 2)
      local life = ctx:get(ctx:first("cell", x, 1), "Life")
      if life then
        life.energy = life.energy + 1
      else
        ctx:spawn_now { At = { x = x, y = 1 }, Life = true }
      end
    end
    local expected = hash { read = { "At" }, each = by_spawn }
    assert.equal(expected, hash { read = { "At" }, edit = { "cell", "Life" }, each = at_once })
    assert.equal(expected, hash { kernel = "places.fill" })
  end)

  it("applies prefabs and rules at once, and gives each entity its own objects and lists", function()
    local world = support.world()
    world:component("Bag", { things = "object", path = { "list", of = "entity" } })
    world:component("Laden", { weight = { "u8", default = 7 } })
    world:rule { derive = "Laden", with = { "Bag" } }
    world:prefab("porter", { Bag = { things = {} } })
    world:system {
      name = "hire",
      edit = { "Bag", "Laden" },
      run = function(ctx)
        for i = 1, 2 do
          local id = ctx:spawn_now "porter"
          table.insert(ctx:get(id, "Bag").things, i)
          table.insert(ctx:get(id, "Bag").path, id)
          ctx:get(id, "Laden").weight = ctx:get(id, "Laden").weight + i
        end
      end,
    }
    world:step()
    for id = 1, 2 do
      assert.same(
        { { things = { id }, path = { id } }, { weight = 7 + id } },
        { world:get(id, "Bag"), world:get(id, "Laden") }
      )
    end
  end)

  it("has its entities take what the run accumulates, on top of what it writes, in Lua and compiled", function()
    for _, compile in ipairs { false, true } do
      local world = declare(support.world { compile = compile })
      world:system {
        name = "feed",
        edit = { "Life" },
        accumulate = { ["Life.energy"] = "sum", ["Hot.heat"] = "max" },
        compile = compile,
        run = function(ctx)
          local hot, cold = ctx:spawn_now { Life = {}, Hot = {} }, ctx:spawn_now { Life = {} }
          local late = ctx:spawn { Life = {} }
          for i = 1, 600 do
            ctx:accumulate("Life.energy", hot, 1.5)
            ctx:accumulate("Hot.heat", hot, i % 50)
            ctx:accumulate("Hot.heat", cold, i)
            ctx:accumulate("Life.energy", late, 1)
          end
          ctx:get(hot, "Life").energy = ctx:get(hot, "Life").energy + 10
        end,
      }
      world:step(2)
      for _, first in ipairs { 1, 4 } do
        assert.same({ 613, 49 }, { world:get(first, "Life").energy, world:get(first, "Hot").heat })
        assert.same({ 3, 3 }, { world:get(first + 1, "Life").energy, world:get(first + 2, "Life").energy })
        assert.is_false(world:has(first + 1, "Hot"))
      end
    end
  end)

  it("leaves nothing if its run fails, and needs edit", function()
    local world, fails = declare(support.world()), true
    local function run(ctx)
      assert(not ctx:first("cell", 0, 0))
      assert(ctx:spawn_now { At = {} } == ctx:first("cell", 0, 0))
      if fails then error "too late" end
    end
    world:system { name = "try", edit = { "cell" }, phase = "manual", run = run }
    support.fails(function() world:run "try" end, "too late")
    assert.same({ 0 }, { world:count(), world:first("cell", 0, 0) })
    fails = false
    world:run "try"
    assert.equal(1, world:first("cell", 0, 0))
    world:system { name = "plain", run = function(ctx) ctx:spawn_now {} end }
    support.fails(function() world:step() end, "spawn_now_spec.lua", "edit = {…}, or use spawn")
  end)
end)
