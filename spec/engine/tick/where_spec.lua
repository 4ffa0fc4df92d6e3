local model = require "spec.support.model"
local support = require "spec.support"

local function declare(world)
  world:component("Health", { hp = "i32", ratio = "f32" })
  world:component("Team", { side = { "enum", "red", "blue" } }, { shared = true })
  world:component("Mark", { level = "u8" }, { sparse = true })
  world:component("Name", { text = "string", friend = "entity", at = { x = "f64" }, on = "bool" })
  world:component("Seen", { times = "i32" })
  world:component "Tag"
  return world
end

local function new_world(options) return declare(support.world(options)) end

local function populate(world, count)
  for _, side in ipairs { "red", "blue" } do
    world:spawn_many(count / 2, { Health = {}, Seen = {}, Team = { side = side } }, function(e, i)
      e.Health.hp, e.Health.ratio = i * 7919 % 23, i % 10 / 10
    end)
  end
  for id = 1, count, 3 do
    world:add(id, "Mark", { level = id % 5 })
  end
end

local function refuses(text, call, ...)
  local arguments = { ... }
  support.fails(function() call(unpack(arguments)) end, text)
end

local merge = support.merge

describe("where", function()
  it("tests every type of field as Lua would", function()
    local world = new_world()
    populate(world, 60)
    world:set(7, "Health", { ratio = 0 / 0 })
    for id = 1, 60, 2 do
      local name = { text = id % 3 == 0 and "big bad" or "", friend = id % 5 == 0 and 2 or nil, on = id % 7 == 0 }
      world:add(id, "Name", merge(name, { at = { x = id / 4 } }))
    end
    for text, passes in pairs {
      ["Health.hp < 9.5"] = function(e) return e.Health.hp < 9.5 end,
      ["Health.hp>=9"] = function(e) return e.Health.hp >= 9 end,
      ["Health.hp ~= 1.5"] = function() return true end,
      ["Health.hp > 1e12"] = function() return false end,
      ["not Health.ratio < 0.5"] = function(e) return e.Health.ratio >= 0.5 or e.id == 7 end,
      ["Team.side == blue"] = function(e) return e.Team.side == "blue" end,
      ["Mark.level > -1"] = function(e) return e.Mark end,
      ["Mark.level"] = function(e) return e.Mark and e.Mark.level ~= 0 end,
      ["Name.text == 'big bad'"] = function(e) return e.Name and e.Name.text == "big bad" end,
      ["not Name.text"] = function(e) return e.Name and e.Name.text == "" end,
      ["Name.friend == 2"] = function(e) return e.Name and e.Name.friend == 2 end,
      ["Name.on == false"] = function(e) return e.Name and not e.Name.on end,
      ["Name.at.x > 5.25"] = function(e) return e.Name and e.Name.at.x > 5.25 end,
    } do
      local expected = {}
      world:each(
        { read = { "Health", "Team" }, optional = { "Mark", "Name" } },
        function(e) expected[#expected + 1] = passes(e) and e.id or nil end
      )
      model.same_list(expected, model.ids(world, { where = text }), text)
      assert.equal(#expected, world:count { where = { text } })
    end
  end)

  it("gives the hash of an `if`, in every kind of body and on any threads", function()
    local function body(e, ctx)
      e.Health.hp = (e.Health.hp + ctx:random(5)) % 23
      ctx:reduce("Total.sum", e.Health.ratio)
    end
    local function run(threads, keys)
      local world = new_world { threads = threads, seed = 3 }
      world:resource("Total", { sum = "f64" })
      populate(world, 20000)
      world:system(merge(keys, { name = "heal", write = { "Health" }, reduce = { ["Total.sum"] = "sum" } }))
      world:step(3)
      return world:hash()
    end
    local hash = run(1, {
      read = { "Team" },
      each = function(e, ctx)
        if e.Team.side == "red" and e.Health.hp < 10 then body(e, ctx) end
      end,
    })
    local where = { "Team.side == red", "Health.hp < 10" }
    assert.equal(hash, run(1, { where = where, each = body, compile = false }))
    for _, threads in ipairs { 1, 2, 8 } do
      assert.equal(hash, run(threads, { where = where, each = body, parallel = true, compile = false }))
      assert.equal(hash, run(threads, { where = where, each = body, compile = true }))
    end
    assert.equal(hash, run(2, { where = where, each = body, thread = "side" }))
  end)

  it("hands a kernel only the rows that pass, whether they lie together or apart", function()
    for _, where in ipairs {
      "Health.hp < 12",
      "Health.hp == 1",
      "Health.hp ~= 40",
      "Mark.level > 1",
      "Team.side == blue",
    } do
      for _, threads in ipairs { 1, 8 } do
        local world = new_world { threads = threads, dt = 1 }
        world:component("Position", { x = "f32", y = "f32" })
        world:component("Velocity", { x = "f32", y = "f32" })
        world:spawn_many(
          20000,
          { Position = {}, Velocity = { x = 1 }, Health = {}, Team = { side = "blue" } },
          function(e, i) e.Health.hp = i * 7919 % 41 end
        )
        for id = 1, 900, 2 do
          world:add(id, "Mark", { level = id % 5 })
          world:set(id + 1, "Team", { side = "red" })
        end
        world:system { name = "move", kernel = "motion.integrate", where = where }
        world:step(2)
        model.same_list(model.ids(world, { where = where }), model.ids(world, { where = "Position.x" }), where)
        assert.equal(world:count { where = where }, world:count { where = "Position.x == 2" })
      end
    end
  end)

  it("chooses its rows as a run or a loop begins, also under edit", function()
    for _, compile in ipairs { false, true } do
      local world = new_world()
      world:resource("Counts", { before = "i32", after = "i32", looped = "i32" })
      world:spawn_many(3, { Health = { hp = 1 }, Seen = {} })
      world:spawn { Health = { hp = 0 }, Seen = {} }
      world:system {
        name = "flip",
        write = { "Seen", "Counts" },
        edit = { "Health" },
        where = "Health.hp > 0",
        order = "shuffle",
        compile = compile,
        each = function(e, ctx)
          local counts = ctx.res.Counts
          e.Seen.times, counts.before = 1, counts.before + ctx:count { where = "Health.hp > 0" }
          ctx:each({ write = { "Health" }, where = "Health.hp > 0" }, function()
            for id = 1, 4 do
              ctx:get(id, "Health").hp = 0
            end
            counts.looped = counts.looped + 1
          end)
          ctx:spawn_now { Health = { hp = -1 } }
          counts.after = counts.after + ctx:count { where = "Health.hp < 0" } + ctx:count { where = "Health.hp > 0" }
        end,
      }
      world:step()
      assert.same({ 1, 2, 3 }, model.ids(world, { where = "Seen.times" }))
      assert.same({ 3, 3, 6 }, { world.res.Counts.before, world.res.Counts.looped, world.res.Counts.after })
    end
  end)

  it("takes the cells of a grid that pass, and leaves the others as they were", function()
    local function run(keys)
      local world = support.world { threads = 2 }
      world:grid("Map", { wall = "bool", heat = "i32" }, { size = { 70, 9 }, wrap = true })
      world:each({ over = "Map", write = { "Map" } }, function(c)
        c.Map.wall, c.Map.heat = (c.x * c.y) % 3 == 0, c.x
      end)
      world:system(merge(keys, { name = "spread", over = "Map", write = { "Map" } }))
      world:step(2)
      world:each({ over = "Map", where = "Map.wall" }, function(c) assert.equal(c.x, c.Map.heat) end)
      return world:hash()
    end
    local function body(c, ctx) c.Map.heat = ctx:cell("Map", c.x + 1, c.y).heat + 1 end
    local hash = run {
      each = function(c, ctx)
        if not c.Map.wall then body(c, ctx) end
      end,
    }
    for _, keys in ipairs { { compile = true }, { parallel = true, compile = false }, { order = "shuffle" } } do
      assert.equal(hash, run(merge(keys, { where = "not Map.wall", each = body })))
    end
  end)

  it("owes a skipped row its news, across table moves, saves and patches", function()
    for seed = 1, 6 do
      local world, told = new_world { seed = seed }, {}
      local where = ({ "Health.hp < 2", "Team.side == red", { "Team.side == red", "Health.hp < 3" } })[seed % 3 + 1]
      local filters = { changed = { "Seen" }, added = { "Seen" }, removed = { "Mark" } }
      local owed, ids = { changed = {}, added = {}, removed = {} }, {}
      for key, names in pairs(filters) do
        world:system { name = key, [key] = names, where = where, each = function(e) table.insert(told[key], e.id) end }
      end
      for _ = 1, 60 do
        for _ = 1, 8 do
          local at, action = world:random(12), world:random(8)
          local id, side = ids[at], world:random(2) == 1 and "red" or "blue"
          if not id or action == 1 and world:random(3) == 1 then
            if id then world:despawn(id) end
            id = world:spawn { Health = { hp = world:random(4) }, Team = { side = side }, Seen = {}, Mark = {} }
            ids[at], owed.changed[id], owed.added[id] = id, true, true
          elseif action <= 3 then
            world:set(id, "Health", { hp = world:random(4) - 1 })
          elseif action == 4 then
            world:set(id, "Team", { side = side })
          elseif action == 5 then
            world:set(id, "Seen", { times = world:get(id, "Seen").times + 1 })
            owed.changed[id] = true
          else
            local name = action == 6 and "Tag" or "Mark"
            local had = world:has(id, name)
            world[had and "remove" or "add"](world, id, name)
            if name == "Mark" then owed.removed[id] = had end
          end
        end
        local expected, snapshot = {}, world:snapshot()
        for key in pairs(filters) do
          expected[key] = {}
          for _, id in ipairs(model.ids(world, { where = where })) do
            expected[key][#expected[key] + 1], owed[key][id] = owed[key][id] and id or nil, nil
          end
        end
        for _, again in ipairs { false, true } do
          if again then world:restore(snapshot:bytes()) end
          if again then world:patch("changed", function() end) end
          told.changed, told.added, told.removed = {}, {}, {}
          world:step()
          assert.same(expected, told)
        end
      end
    end
  end)

  it("owes the same losses whether or not it was restored while a row had the component again", function()
    local function run(restores)
      local world = declare(support.world())
      local spec = { name = "mourn", write = { "Seen" }, without = { "Tag" }, removed = { "Mark" } }
      spec.where, spec.each = "Health.hp > 0", function(e) e.Seen.times = e.Seen.times + 1 end
      world:system(spec)
      local id = world:spawn { Health = {}, Seen = {}, Mark = {} }
      world:remove(id, "Mark")
      world:step()
      world:add(id, "Mark")
      if restores then world:restore(world:snapshot()) end
      world:add(id, "Tag")
      world:remove(id, "Mark")
      world:step()
      world:remove(id, "Tag")
      world:set(id, "Health", { hp = 1 })
      world:step()
      return world:get(id, "Seen").times
    end
    assert.same({ 0, 0 }, { run(false), run(true) })
  end)

  it("loses nothing that is owed when a patch takes it away", function()
    local world = new_world()
    local id = world:spawn { Health = { hp = 5 }, Seen = {} }
    local function count(e) e.Seen.times = e.Seen.times + 1 end
    world:system { name = "s", write = { "Seen" }, changed = { "Health" }, where = "Health.hp < 0", each = count }
    world:step()
    world:patch("s", function(spec) spec.where = nil end)
    world:step(2)
    assert.equal(1, world:get(id, "Seen").times)
  end)

  it("keeps what it owes through a reload, a failed use, and a save from an earlier release", function()
    local script = dofile "spec/fixtures/saves/owed.lua"
    for _, upset in ipairs {
      function() end,
      function(world) world:reload(script) end,
      function(world)
        assert.is_false(pcall(world.use, world, function() error "no" end))
      end,
      function(world) assert.same({}, world:load "spec/fixtures/saves/owed.neap") end,
    } do
      local world = support.world():use(script)
      world:step()
      world:remove(2, "Shield")
      world:step()
      world:set(1, "Unit", { awake = true })
      world:set(2, "Unit", { awake = true })
      upset(world)
      world:step(2)
      local told = world.res.Told
      assert.same({ 2, 1, 1, 2 }, { told.added, told.removed, told.lookups, told.changes })
    end
  end)

  it("gives a kernel's reductions the same bits however its rows are gathered", function()
    local sums = {}
    for _, keys in ipairs {
      { 1, { kernel = "reductions.weigh" } },
      { 8, { kernel = "reductions.weigh" } },
      { 1, { reduce = { ["Stats.sum"] = "sum" }, each = function(e, ctx) ctx:reduce("Stats.sum", e.Mass.kg) end } },
    } do
      local world = support.world { threads = keys[1] }
      world:pack(support.library "reductions")
      world:component("Mass", { kg = "f64" })
      world:resource("Stats", { sum = "f64", min = "f64", max = "f64" })
      world:spawn_many(40000, { Mass = {} }, function(e, i) e.Mass.kg = i % 1000 < 90 and 1 / i or world:random() end)
      world:system(merge(keys[2], { name = "weigh", where = "Mass.kg < 0.3" }))
      world:step(2)
      sums[#sums + 1] = world.res.Stats.sum
    end
    assert.same({ sums[3], sums[3], sums[3] }, sums)
  end)

  it("narrows a kernel over a grid", function()
    local function diffused(where)
      local world = support.world()
      world:grid("Map", { heat = "f32", open = "bool" }, { size = { 40, 5 } })
      world:each({ over = "Map", write = { "Map" } }, function(c)
        c.Map.heat, c.Map.open = c.x ^ 2, (c.x + c.y) % 7 > 1
      end)
      world:system { name = "spread", kernel = "grid.diffuse", bind = { value = "Map.heat" }, where = where }
      world:step()
      return world
    end
    local whole = diffused()
    diffused("Map.open"):each(
      { over = "Map" },
      function(c) assert.equal(c.Map.open and whole:cell("Map", c.x, c.y).heat or c.x ^ 2, c.Map.heat) end
    )
  end)

  it("narrows a tail, a view, a sorted order and a run on one entity", function()
    local world, visited = new_world(), {}
    populate(world, 8)
    world:index("by_hp", { key = { "Health.hp" }, sorted = true })
    local function visit(e)
      table.insert(visited, e.id)
      return 0
    end
    local function check() error "a tail has a row that fails" end
    local where = "Team.side == blue"
    world:system { name = "tail", where = { where, "Health.hp < 0" }, thread = "side", tail = true, each = check }
    world:system { name = "s", phase = "manual", where = where, order = "by_hp", each = visit }
    world:step(3)
    world:run "s"
    world:run("s", nil, { target = 1 })
    world:run("s", nil, { target = 6 })
    assert.same({ 8, 5, 6, 7, 6 }, visited)
    world:view { where = { where, "Health.hp > 10" }, x = visit, y = "Health.hp" }
    world:picture(support.folder "where" .. "/view.png")
    assert.same({ 6, 7 }, { unpack(visited, 6) })
  end)

  it("counts as a read in the plan, which shows its conditions", function()
    local world = new_world()
    world:component("Life", { seconds = "f32" })
    world:system { name = "hurt", write = { "Health" }, each = function() end }
    world:system { name = "expire", kernel = "life.expire", where = "Health.hp < 1" }
    assert.equal(2, world:plan()[2].stage)
    assert.same({ "Health.hp < 1" }, world:plan()[2].uses.where)
  end)

  it("is refused with advice where it makes no sense", function()
    local world, nothing = new_world(), function() end
    world:resource("Game", { on = "bool" })
    for text, where in pairs {
      ["test it under when"] = "Game.on",
      ["give a list of conditions"] = "Health.hp > 1 and Health.hp < 3",
      ["there is no `or`"] = "Health.hp > 1 or Health.hp < 3",
      ["to compare with anything that varies"] = "Health.hp < Health.ratio",
      ["for any other test, use an `if`"] = nothing,
      ["have no order"] = "Name.text < b",
      ["Helth"] = "Helth.hp",
      ["no `or`"] = "Name.text == 'a' or Name.text == 'b'",
      ["a list of conditions"] = "Name.text == 'a' and Health.hp > 1",
      ["must end at its second quote"] = "Name.text == 'a",
      ["anything that varies"] = "Name.text == Team.side",
      ["the empty string"] = "Name.text ~= nil",
      ["use with or without"] = "not Tag",
      ["begin with one"] = "10 > Health.hp",
      ["can't test a length"] = "#Name.text > 0",
    } do
      refuses(text, world.system, world, { name = "s", where = where, each = nothing })
      refuses(text, world.count, world, { where = where })
    end
    world:spawn { Name = { friend = world:spawn { Name = {} } } }
    assert.equal(1, world:count { where = "Name.friend ~= nil" })
    refuses("test it under where", world.system, world, { name = "s", when = "Health.hp", run = nothing })
    refuses("has no rows", world.system, world, { name = "s", where = "Health.hp", run = nothing })
    refuses("takes no where", world.observe, world, { name = "o", where = "Health.hp", enter = nothing })
    refuses("takes no where", world.index, world, "i", { key = { "Health.hp" }, where = "Health.hp" })
  end)
end)

describe("changed on what a system looks up", function()
  local function counting(world, keys)
    local id = world:spawn { Seen = {} }
    world:system(
      merge(keys, { name = "s", write = { "Seen" }, each = function(e) e.Seen.times = e.Seen.times + 1 end })
    )
    world:step()
    -- How often the row is visited in two ticks, which must be the same after a save.
    return function()
      local before, bytes = world:get(id, "Seen").times, world:snapshot():bytes()
      world:step(2)
      local hash = world:hash()
      world:restore(bytes)
      world:step(2)
      assert.equal(hash, world:hash())
      return world:get(id, "Seen").times - before
    end,
      id
  end

  it("runs its rows when any entity's component has changed, come or gone", function()
    for _, case in ipairs { { "Health", { hp = 1 } }, { "Mark", { level = 1 } } } do
      local world, name = new_world(), case[1]
      local visits = counting(world, { lookup = { name }, changed = { name } })
      assert.equal(0, visits())
      local other = world:spawn { [name] = {} }
      assert.equal(1, visits())
      world:add(other, "Tag")
      assert.equal(0, visits())
      world:set(other, name, case[2])
      assert.equal(1, visits())
      world:despawn(other)
      assert.equal(1, visits())
    end
  end)

  it("follows an index as the system sees it, which is as the phase began", function()
    local world = new_world()
    world:index("by_hp", { key = { "Health.hp" } })
    local other = world:spawn { Health = {} }
    world:system {
      name = "hurt",
      write = { "Health" },
      each = function(e, ctx) e.Health.hp = ctx.tick >= 5 and 1 or 0 end,
    }
    local visits = counting(world, { changed = { "by_hp" }, lookup = { "by_hp" }, after = "hurt" })
    world:set(other, "Health", { ratio = 1 })
    assert.same({ 0, 0, 1, 0 }, { visits(), visits(), visits(), visits() })
  end)

  it("runs a flow field only when its map has changed, and not for its own writes", function()
    local world = support.world()
    world:grid("Map", { far = "f32", home = "bool" }, { size = { 3, 3 } })
    world:system {
      name = "paths",
      kernel = "grid.distance",
      bind = { distance = "Map.far", goal = "Map.home" },
      changed = { "Map" },
    }
    world:step(3)
    world:cell("Map", 0, 0).home = true
    world:step(3)
    assert.same({ 2, 4 }, { world:plan()[1].runs, world:cell("Map", 2, 2).far })
  end)

  it("follows a grid, and owes the news to rows that `where` skips", function()
    local world = new_world()
    world:grid("Map", { heat = "f32" }, { size = { 4, 4 } })
    local visits, id = counting(world, { changed = { "Map" }, where = "Seen.times > 0" })
    world:set(id, "Seen", { times = 1 })
    assert.same({ 1, 0 }, { visits(), visits() })
    world:cell("Map", 1, 1).heat = 2
    assert.same({ 1, 0 }, { visits(), visits() })
  end)
end)

describe("an observer's change", function()
  local function observed(keys)
    local world = new_world()
    world:component("Log", { entered = "i32", changed = "i32", order = "i32" })
    world:resource("Calls", { count = "i32" })
    world:observe(merge(keys, {
      name = "o",
      read = { "Health" },
      optional = { "Mark" },
      write = { "Log", "Calls" },
      enter = function(e) e.Log.entered = 1 end,
      change = function(e, ctx)
        ctx.res.Calls.count = ctx.res.Calls.count + 1
        e.Log.changed, e.Log.order = e.Log.changed + 1, ctx.res.Calls.count
      end,
    }))
    return world
  end

  it("is called once for each changed entity, in row order, and not for what it entered with", function()
    for _, keys in ipairs { { compile = false }, { compile = true }, { thread = "side" } } do
      local world = observed(keys)
      world:spawn_many(4, { Health = {}, Log = {}, Mark = {} })
      world:set(1, "Health", { hp = 1 })
      world:step(2)
      assert.equal(0, world.res.Calls.count)
      world:set(3, "Health", { hp = 1 })
      world:set(3, "Mark", { level = 1 })
      world:remove(2, "Mark")
      world:set(4, "Health", { hp = 1 })
      world:despawn(4)
      local bytes = world:snapshot():bytes()
      for _ = 1, 2 do
        world:step(2)
        assert.same({ 2, 1, 2 }, { world.res.Calls.count, world:get(2, "Log").order, world:get(3, "Log").order })
        world:restore(bytes)
      end
    end
  end)

  it("keeps the calls that a failure has held up, and makes each once", function()
    local world, told = new_world(), {}
    world:observe {
      name = "o",
      read = { "Health" },
      change = function(e)
        if e.Health.hp < 0 then error "negative" end
        table.insert(told, e.id)
      end,
    }
    world:spawn_many(2, { Health = {} })
    world:step()
    world:set(1, "Health", { hp = -1 })
    world:set(2, "Health", { hp = 1 })
    refuses("negative", world.step, world)
    world:set(2, "Health", { hp = 2 })
    world:step(2)
    assert.same({ 2 }, told)
  end)
end)
