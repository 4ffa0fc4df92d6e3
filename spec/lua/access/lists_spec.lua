local purity = require "neap.sharing.purity"
local states = require "neap.data.state"
local support = require "spec.support"

local STEP = { x = "i16", y = { "i16", default = 9 }, by = { name = "string" } }

local function declare(world)
  local fields = {
    numbers = { "list", of = "f64" },
    items = { "list", of = { "enum", "wood", "bread" }, default = { "bread" } },
    friends = { "list", of = "entity" },
    trip = { path = { "list", of = STEP } },
  }
  world:component("Unit", fields)
  world:resource("Game", fields)
  world:event("Told", fields)
  world:relation("Owes", fields)
end

local function step(x, y, name) return { x = x, y = y or 9, by = { name = name or "" } } end

---Runs a body on one row of a new world, and gives the component as it is left.
local function after(given, body)
  local world = support.world():use(declare)
  local id = world:spawn { Unit = given }
  world:each({ write = { "Unit" } }, body)
  return world:get(id, "Unit"), world
end

describe("a list field", function()
  after_each(support.cleanup)

  it("is a plain list to spawn, set, get, prefabs, links and events", function()
    local world = support.world():use(declare)
    local given = { numbers = { 1, 2.5 }, trip = { path = { { x = 1 }, { y = 2, by = { name = "n" } } } } }
    local whole =
      { numbers = { 1, 2.5 }, items = { "bread" }, friends = {}, trip = { path = { step(1), step(0, 2, "n") } } }
    world:prefab("scout", { Unit = given })
    local id, heard = world:spawn "scout", nil
    world:spawn_many(2, "scout", function(e, i) table.insert(e.Unit.numbers, i) end)
    world:relate(id, "Owes", id, given)
    world:emit("Told", given)
    world.res.Game = given
    world:system { name = "hear", consume = { "Told" }, run = function(ctx) heard = ctx:events "Told"() end }
    world:step()
    assert.same({ whole, whole, whole }, { world:get(id, "Unit"), world:related(id, "Owes", id), heard })
    assert.same({ 1, 2.5, 2 }, world:get(id + 2, "Unit").numbers)
    world:set(id, "Unit", { items = {}, friends = { id }, numbers = world.res.Game.numbers })
    world.res.Game.numbers[1] = 7
    world:patch("scout", function(spec) spec.Unit.trip.path[1].x = 5 end)
    assert.same(support.merge(whole, { items = {}, friends = { id } }), world:get(id, "Unit"))
    assert.same({ 5, 1 }, { world:get(world:spawn "scout", "Unit").trip.path[1].x, given.trip.path[1].x })
  end)

  it("shows how to declare one", function()
    local world = support.world()
    for message, items in pairs {
      ['C.items needs the type of its elements, as in { "list", of = "f32" }'] = "list",
      ["needs the type of its elements"] = { "list", "f32" },
      ['{ "list", of = { x = "f32" } }'] = { { x = "f32" } },
      ["can't hold an object"] = { "list", of = "object" },
      ["can't hold a list"] = { "list", of = { "list", of = "u8" } },
      ["C.items.more is a list within a list"] = { "list", of = { more = { "list", of = "u8" } } },
      ['unknown key "count"'] = { "list", of = "u8", count = 3 },
      ['C.items takes a number, not "a"'] = { "list", of = "u8", default = { "a" } },
    } do
      support.fails(function() world:component("C", { items = items }) end, message)
    end
  end)

  it("refuses holes and wrong values, and is then as it was", function()
    local given = { numbers = { 1, 2, 3 }, items = {}, friends = {}, trip = { path = { step(1) } } }
    for message, body in pairs {
      ["Unit.numbers can't have an element 5, as its length is 3"] = function(u) u.numbers[5] = 1 end,
      ["can't have an element 0,"] = function(u) table.insert(u.numbers, 0, 1) end,
      ["can't have an element 1.5,"] = function(u) u.numbers[1.5] = 1 end,
      ["would leave a hole"] = function(u) u.numbers[2] = nil end,
      ["has 1 values and then the key 3"] = function(u) u.numbers = { 1, nil, 3 } end,
      ['Unit.numbers takes a number, not "x"'] = function(u) u.numbers = { 1, "x" } end,
      ["Unit.numbers takes a list, not 4"] = function(u) u.numbers = 4 end,
      ['Unit.items has no value "wod"'] = function(u) table.insert(u.items, "wod") end,
      ["Unit.friends takes an id, not false"] = function(u) u.friends[1] = false end,
      ['Unit.trip.path is a list, so its index is a number, not "x"'] = function(u) return u.trip.path.x end,
      ['Unit.trip.path has no field "z"'] = function(u) u.trip.path[2] = { x = 1, z = 2 } end,
      ["Unit.trip.path takes records"] = function(u) u.trip = { path = { 1, 2 } } end,
    } do
      local unit, world = after(given, function() end)
      local before = world:hash()
      support.fails(function()
        world:each({ write = { "Unit" } }, function(e) body(e.Unit) end)
      end, message)
      assert.same({ given, before }, { unit, world:hash() })
    end
    support.fails(function()
      select(2, after(given, function() end)):each({ read = { "Unit" } }, function(e) table.remove(e.Unit.numbers) end)
    end, "writes Unit.numbers but only reads Unit")
  end)

  it("refuses a record's view where a table would act otherwise", function()
    local given = { trip = { path = { step(1), step(2) } } }
    local function swapped(path)
      local first = path[1]
      path[1], path[2] = path[2], path[1]
      return first
    end
    support.fails(function()
      after(given, function(e) swapped(e.Unit.trip.path).x = 5 end)
    end, "this record of Unit.trip.path has been replaced, so a write to it would be lost")
    support.fails(function()
      after(given, function(e)
        local first = swapped(e.Unit.trip.path)
        e.Unit.trip.path[2].x = 5
        return first.x
      end)
    end, "its copy may have changed")
    local world, kept = support.world():use(declare), nil
    world:spawn_many(2, { Unit = given })
    support.fails(function()
      world:each({ read = { "Unit" } }, function(e) kept = kept and kept.x or e.Unit.trip.path[1] end)
    end, "was kept past its row")
    world.res.Game = given
    kept = world.res.Game.trip.path[1]
    world:spawn {}
    assert.equal(1, kept.x)
    world:step()
    support.fails(function() return kept.x end, "was kept past its row, loop or tick")
  end)

  -- Does the same to a list and to a table, and sums up all that it reads.
  local function churn(holder, key, make, read, random)
    local sum, held = 0, {}
    local function see(item) sum = (sum * 31 + (item and read(item) or 1)) % 1000003 end
    for _ = 1, 40 do
      local t = holder[key]
      local choice, i, j, item = random(12), random(#t + 1), random(#t + 1), make(random(99))
      if choice <= 2 then t[#t + 1] = item end
      if choice == 3 or choice == 4 then table.insert(t, i, item) end
      if choice == 5 then see(table.remove(t, i)) end
      if choice == 6 then see(table.remove(t)) end
      if choice == 7 and t[1] then t[#t] = nil end
      if choice == 8 then t[i] = item end
      if choice == 9 and t[i] and t[j] then
        t[i], t[j] = t[j], t[i]
      end
      if choice == 10 then table.sort(t, function(a, b) return read(a) < read(b) end) end
      if choice == 11 then
        local kept = {}
        for _, one in ipairs(t) do
          kept[#kept + 1] = read(one) % 5 > 0 and one or nil
        end
        holder[key] = kept
      end
      if choice == 12 then see((select(i, unpack(t, 1, #t + 1)))) end
      held[random(3)] = holder[key][j]
      see(held[random(3)])
    end
    for at, item in pairs(holder[key]) do
      see(item)
      sum = sum + at
    end
    return sum
  end

  it("acts as a plain table does under random changes, with one hash in each kind of body", function()
    local function same(number) return number end
    local function sum(record) return record.x + record.y + #record.by.name end
    local function named(x) return step(x, x % 7, ("n"):rep(x % 3)) end
    local function body(e, ctx)
      local function run(unit)
        local seed = e.id * 100 + ctx.tick
        local function random(n)
          seed = seed * 16807 % 2147483647
          return seed % n + 1
        end
        return churn(unit, "numbers", same, same, random) + churn(unit.trip, "path", named, sum, random)
      end
      local model = { numbers = { unpack(e.Unit.numbers) }, trip = { path = {} } }
      for i, record in ipairs(e.Unit.trip.path) do
        model.trip.path[i] = step(record.x, record.y, record.by.name)
      end
      if run(model) ~= run(e.Unit) then error "the list and the table differ" end
      if table.concat(model.numbers, " ") ~= table.concat(e.Unit.numbers, " ") then error "the numbers differ" end
      if e.id == 1 then table.insert(e.Unit.friends, ctx:spawn { Unit = { trip = e.Unit.trip } }) end
    end
    local function script(how)
      return function(world)
        declare(world)
        world:setup(function() world:spawn_many(12, { Unit = {} }) end)
        world:system(support.merge({ name = "churn", write = { "Unit" }, each = body }, how))
      end
    end
    local hash, world = support.deterministic(script { compile = false }, 6)
    assert.equal(hash, (support.deterministic(script { parallel = true }, 6)))
    assert.is_true(world:alive(world:get(1, "Unit").friends[6]))
  end)

  it("lets a record's view write to its record wherever that has gone", function()
    local unit = after({ trip = { path = { step(3), step(1), step(2) } } }, function(e)
      local path = e.Unit.trip.path
      local three, one = path[1], path[2]
      table.insert(path, 1, step(4))
      table.sort(path, function(a, b) return a.x < b.x end)
      three.by.name = three == path[3] and three ~= one and "third" or "lost"
      local taken = table.remove(path, 1)
      one.y = 5
      path[#path + 1] = taken
    end)
    assert.same({ step(2), step(3, 9, "third"), step(4), step(1, 5) }, unit.trip.path)
  end)

  it("lets a record's view be kept through 4,096 changes, and then refuses it", function()
    after({ trip = { path = { step(1), step(2) } } }, function(e)
      local path = e.Unit.trip.path
      local used, unused = path[1], path[1]
      for _ = 1, 2 do
        for _ = 1, 4096 do
          path[2] = path[2]
        end
        assert.equal(1, used.x)
      end
      support.fails(function() return unused.x end, "was kept through over 4096 changes")
    end)
  end)

  it("keeps a body pure, unless it may reach captured data through a copy", function()
    local function prove(body)
      local world = support.world():use(declare)
      world:system { name = "s", write = { "Unit" }, each = body, compile = false }
      return purity.prove(states.of(world).named.s)
    end
    local insert, remove, SHARED = table.insert, table.remove, {}
    assert(prove(function(e)
      local path = e.Unit.trip.path
      insert(path, { x = #e.Unit.items[1]:upper() })
      path[1].by.name = remove(path).by.name .. "!"
    end))
    assert.is_nil((prove(function(e)
      local copy = remove(e.Unit.trip.path)
      copy.more = SHARED
      copy.more.count = 1
    end)))
  end)

  it("goes to a task and comes back in its result, also through a save", function()
    local function script(world)
      declare(world)
      world:task("plan", {
        result = "Unit",
        run = function(input)
          local path = { { x = input.from[2], by = { name = "far" } }, { y = 1 } }
          return { items = {}, numbers = input.from, trip = { path = path } }
        end,
      })
      world:setup(function() world:spawn { Unit = { numbers = { 1, 2 } } } end)
      local function ask(e, ctx)
        if ctx.tick == 1 then ctx:submit("plan", { from = e.Unit.numbers }, { entity = e.id, ticks = 3 }) end
      end
      world:system { name = "ask", read = { "Unit" }, each = ask }
    end
    local _, world = support.deterministic(script, 5)
    local path = { step(2, 9, "far"), step(0, 1) }
    assert.same({ items = {}, friends = {}, numbers = { 1, 2 }, trip = { path = path } }, world:get(1, "Unit"))
  end)

  it("stays good in a view that is kept through a hot reload", function()
    local world = support.world():use(declare)
    local trip = world.res.Game.trip
    local path = trip.path
    path[1] = { x = 1 }
    world:reload(declare)
    world:use(function() table.insert(path, path[1]) end)
    trip.path[2].x = #path
    assert.same({ 1, 2 }, { world.res.Game.trip.path[1].x, world.res.Game.trip.path[2].x })
  end)

  it("is read by a migration, also once it is carried", function()
    local path, given = support.folder() .. "/a.neap", { numbers = { 4 }, trip = { path = { step(1, 2, "n") } } }
    local _, first = after(given, function() end)
    first:save(path)
    local world, seen = support.world(), nil
    world:component("Unit", { way = { "list", of = { x = "f32" }, was = "trip.path" } })
    world:load(path)
    world:save(path)
    assert.same({ way = { { x = 1 } } }, world:get(1, "Unit"))
    world = support.world()
    world:migrate(1, function(_, old) seen = old:get(1, "Unit") end)
    world:load(path)
    assert.same(
      { { 4 }, { { x = 1 } }, { { y = 2, by = { name = "n" } } } },
      { seen.numbers, seen.way, seen.trip.path }
    )
  end)

  it("is shown, set and watched at the prompt, and known to inspect and types", function()
    local folder = support.folder()
    support.write(
      folder .. "/game.lua",
      [[return function(world)
        local path = { "list", of = { x = "f32", y = "u8" } }
        world:component("U", { items = { "list", of = { "enum", "a", "b" } }, at = { path = path } })
        world:setup(function() world:spawn { U = { at = { path = { { x = 0.1 } } } } } end)
        world:system { name = "grow", write = { "U" }, each = function(e) table.insert(e.U.at.path, { y = 2 }) end }
      end]]
    )
    support.write(folder .. "/in", "set 1 U.items[1] b\nset 1 U.at.path[1].y 3\nwatch 1 U\nstep\nshow 1\nsave a.neap\n")
    local command = ("cd %s && %s repl game.lua < in"):format(folder, support.quote(support.program))
    local _, output, problems = support.execute { "sh", "-c", command }
    local path = "{ { x = 0.1, y = 3 }, { x = 0, y = 2 } }"
    support.contains(
      output .. problems,
      'U.items[1]  "b"',
      "U.at.path[1].y  3",
      "U.at.path[2] from nil to { x = 0, y = 2 }",
      path
    )
    support.contains(support.exits(0, "inspect", folder .. "/a.neap", "--entity", "1"), "U.at.path: " .. path)
  end)

  it("is cut short in inspect's summary, which counts a symmetric link once", function()
    local world, path = support.world(), support.folder() .. "/a.neap"
    world:resource("Log", { lines = { "list", of = "string", default = { 'a", {', "b", "c", "d" } } })
    world:relation("Knows", {}, { symmetric = true })
    world:event("Ring", { a = "u8", b = "u8" })
    world:relate(world:spawn {}, "Knows", world:spawn {})
    world:emit("Ring", {}, { after = 1 })
    world:save(path)
    local summary = support.exits(0, "inspect", path, "--limit", "2")
    support.contains(summary, '"b", and 2 more }', "none (symmetric)", "Knows, count: 1", "{ a = 0, b = 0 }")
  end)
end)
