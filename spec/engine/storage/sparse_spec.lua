local files = require "spec.support.save_files"
local support = require "spec.support"
local fails = support.fails

local SPARSE = { sparse = true }
local NAMES = { "Body", "Burn", "Mark", "Smoke", "Scar", "Alarm", "Calm", "Team" }

---The same declarations with or without `sparse`. Rules and `within` lead each way between the two kinds.
local function declarations(sparse, log, extra)
  return function(world)
    local burn =
      { left = { "i32", default = 7 }, by = "entity", past = { "list", of = "u8" }, note = "string", more = extra }
    world:component("Body", { n = "i32" })
    world:component("Team", { side = "u8" }, { shared = true })
    world:component("Burn", burn, { sparse = sparse })
    world:component("Mark", { at = { "u8", count = 2 } }, { sparse = sparse })
    world:component("Smoke", { n = "f64" }, { sparse = sparse, within = "Body" })
    world:component("Scar", { n = "u8" }, { within = "Burn" })
    world:component "Alarm"
    world:component("Calm", { n = { "u8", default = 3 } }, { sparse = sparse })
    world:rule { derive = "Alarm", with = { "Burn" }, without = { "Team" } }
    world:rule { derive = "Calm", with = { "Body" }, without = { "Alarm" } }
    world:prefab("Torch", { Body = { n = 1 }, Burn = { left = 2, note = "torch" } })
    world:index("by_left", { key = { "Burn.left" }, without = { "Mark" }, sorted = true })
    world:observe {
      name = "fire",
      read = { "Burn" },
      optional = { "Mark" },
      without = { "Smoke" },
      enter = function(e) log[#log + 1] = ("+%d %d %s"):format(e.id, e.Burn.left, e.Mark and e.Mark.at[2]) end,
      exit = function(e) log[#log + 1] = ("-%d %s %s"):format(e.id, e.Burn.note, e.Mark and e.Mark.at[2]) end,
    }
    world:observe {
      name = "either",
      any = { "Team", "Mark" },
      enter = function(e) log[#log + 1] = "either" .. e.id end,
      exit = function(e) log[#log + 1] = "neither" .. e.id end,
    }
    for _, filter in ipairs { "added", "changed", "removed" } do
      local function each(e) log[#log + 1] = filter .. e.id end
      world:system { name = filter, phase = "post", [filter] = { "Mark", "Burn" }, each = each }
    end
    world:system {
      name = "act",
      phase = "manual",
      run = function(ctx)
        for _, call in ipairs(ctx.input) do
          ctx[call[1]](ctx, unpack(call, 2))
        end
      end,
    }
  end
end

local function ids_of(world, query)
  local ids = {}
  world:each(query, function(e) ids[#ids + 1] = e.id end)
  return ids
end

local function sorted(list)
  table.sort(list)
  return list
end

local function contents(world)
  local all = {}
  for _, id in ipairs(ids_of(world, {})) do
    all[id] = {}
    for _, name in ipairs(NAMES) do
      all[id][name] = world:get(id, name)
    end
  end
  return all
end

local function random_calls(dice, ids)
  local function values(name)
    local n = dice:random(4)
    local burn = { left = n, by = ids[n], past = { n, 1 }, note = "n" .. dice:random(99) }
    return ({ Burn = burn, Mark = { at = { 0, n } }, Team = { side = n }, Alarm = {} })[name] or { n = n }
  end
  local calls = {}
  for _ = 1, 6 do
    local kind, name = dice:random(10), NAMES[dice:random(#NAMES)]
    for _ = 1, dice:random(12) do
      local id = ids[dice:random(#ids + 1)] or 9999
      calls[#calls + 1] = kind <= 4 and { "add", id, name, values(name) }
        or kind <= 6 and { "remove", id, name }
        or kind == 7 and { "set", id, name, values(name) }
        or kind == 8 and { "despawn", id }
        or kind == 9 and { "spawn", "Torch", { [name] = values(name) } }
        or { "spawn", { Mark = values "Mark", [name] = values(name) } }
    end
  end
  return calls
end

local function check_queries(world, dice)
  local with, without = { NAMES[dice:random(5)], NAMES[dice:random(7)] }, { NAMES[dice:random(8)] }
  for _, query in ipairs { { with = with, without = without }, { with = { with[1] } }, { without = without } } do
    local expected = {}
    for _, id in ipairs(ids_of(world, {})) do
      local matches = not (query.without and world:has(id, without[1]))
      for _, name in ipairs(query.with or {}) do
        matches = matches and world:has(id, name)
      end
      expected[#expected + 1] = matches and id or nil
    end
    assert.same(expected, ids_of(world, query))
    assert.equal(#expected, world:count(query))
  end
end

local function check_index(world, left)
  local expected, found = {}, {}
  world:each({ read = { "Burn" }, without = { "Mark" } }, function(e)
    if e.Burn.left == left then expected[#expected + 1] = e.id end
  end)
  for id in world:find("by_left", left) do
    found[#found + 1] = id
  end
  assert.same(expected, found)
end

local function drain(log)
  local lines = {}
  for i = #log, 1, -1 do
    lines[i], log[i] = log[i], nil
  end
  return sorted(lines)
end

describe("a sparse component", function()
  after_each(support.cleanup)

  it("behaves as an ordinary one does under random changes, saves and reloads that switch it on and off", function()
    local dice, log, twin_log = support.world { seed = 5 }, {}, {}
    local world, twin = support.world():use(declarations(true, log)), support.world():use(declarations(false, twin_log))
    local path = support.folder() .. "/a.neap"
    for round = 1, 60 do
      local calls = random_calls(dice, sorted(ids_of(twin, {})))
      for _, call in ipairs(round % 3 == 0 and calls or {}) do
        assert.same({ pcall(twin[call[1]], twin, unpack(call, 2)) }, { pcall(world[call[1]], world, unpack(call, 2)) })
        check_index(world, 2)
      end
      for _, each in ipairs { world, twin } do
        each:run("act", round % 3 == 0 and {} or calls)
        if round % 4 == 0 then each:restore(each:snapshot()) end
        if round % 10 == 0 then each:save(path .. tostring(each == twin)) end
      end
      if round % 5 == 0 then
        local sparse, extra = round % 20 ~= 0, round % 15 == 0 and "u8" or nil
        world:reload(declarations(sparse, log, extra))
        twin:reload(declarations(false, twin_log, extra))
      end
      for _, each in ipairs { world, twin } do
        if round % 10 == 0 then each:load(path .. tostring(each ~= twin)) end
        each:step()
      end
      assert.same(contents(twin), contents(world))
      assert.same(drain(twin_log), drain(log))
      assert.equal(twin:stats().dropped, world:stats().dropped)
      check_queries(world, dice)
      check_index(world, dice:random(4))
    end
    assert.is_true(world:count { with = { "Burn" } } > 10)
  end)

  it("moves no row as it comes and goes, and is in the hash", function()
    local world = support.world()
    world:component "Unit"
    world:component("Burn", { left = "f32" }, SPARSE)
    world:spawn_many(4, { Unit = true })
    local hash = world:hash()
    world:add(3, "Burn")
    world:add(1, "Burn")
    assert.same({ { 1, 2, 3, 4 }, { 1, 3 } }, { ids_of(world, {}), ids_of(world, { read = { "Burn" } }) })
    local burning = world:hash()
    world:set(1, "Burn", { left = 1 })
    assert.is_true(burning ~= hash and burning ~= world:hash())
    world:remove(1, "Burn")
    world:remove(3, "Burn")
    assert.equal(hash, world:hash())
  end)

  it("is filled by spawn_many, which takes it back after an error, and has its own copy of an object", function()
    local world = support.world()
    world:component("Bag", { n = "i32", things = { "object", default = { 1 } } }, SPARSE)
    world:spawn_many(20000, { Bag = {} }, function(e, i) e.Bag.n = i end)
    fails(function()
      world:spawn_many(5, { Bag = {} }, function() error "no" end)
    end, "no")
    local last = world:spawn {}
    assert.same({ 20000, false }, { world:count { with = { "Bag" } }, world:has(last, "Bag") })
    world:add(last, "Bag")
    world:get(last, "Bag").things[1] = 2
    world:restore(world:snapshot())
    assert.same({ n = 17000, things = { 1 } }, world:get(17000, "Bag"))
    assert.same({ 2 }, world:get(last, "Bag").things)
  end)

  it("takes memory for its members, and not for the other rows", function()
    local world = support.world()
    world:component("Big", { bytes = { "u8", count = 1000 } }, SPARSE)
    world:spawn_many(100000, {})
    local before = world:stats().memory
    for id = 1, 100000, 10000 do
      world:add(id, "Big")
    end
    assert.is_true(world:stats().memory - before < 50000)
  end)

  it("gains a rule after its entities exist, and is carried while nothing declares it", function()
    local function script(world)
      world:component "Unit"
      world:component("Burn", { left = "u8" }, SPARSE)
      world:component("Safe", {}, SPARSE)
    end
    local world, path = support.world():use(script), support.folder() .. "/a.neap"
    world:spawn_many(3, { Unit = true })
    world:add(2, "Burn", { left = 5 })
    world:rule { derive = "Safe", with = { "Unit" }, without = { "Burn" } }
    assert.same({ 1, 3 }, ids_of(world, { with = { "Safe" } }))
    world:save(path)
    local bare = support.world()
    bare:load(path)
    assert.equal(world:hash(), bare:hash())
    bare:despawn(1)
    bare:save(path)
    world:load(path)
    assert.same({ { 3 }, { left = 5 } }, { ids_of(world, { with = { "Safe" } }), world:get(2, "Burn") })
  end)

  it("is refused in a save whose members are not rows of it, each once", function()
    local world, path = support.world(), support.folder() .. "/a.neap"
    world:component("Burn", { left = "u8" }, SPARSE)
    world:spawn_many(2, { Burn = {} })
    world:save(path)
    local body, hash, section = files.body(path), world:hash(), nil
    local function with_word(number, value)
      return files.edit(body, function(tag, content)
        if tag ~= "SPRS" then return nil end
        section = files.section(tag, true, content)
        return files.with_word(content, number, value)
      end)
    end
    local damaged = { with_word(1, 0), with_word(1, 3), with_word(2, 0), with_word(2, 2 ^ 33), with_word(3, 9) }
    local first, last = body:find(section, 1, true)
    table.insert(damaged, body .. section)
    table.insert(damaged, body:sub(1, last) .. body:sub(first))
    for _, bad in ipairs(damaged) do
      fails(function() world:load(support.write(path, files.file(bad))) end, "it is damaged", "section SPRS")
      assert.equal(hash, world:hash())
    end
  end)

  it("is refused where it makes no sense", function()
    local world = support.world()
    fails(function() world:component("A", {}, { sparse = true, shared = true }) end, "both shared and sparse")
    fails(function() world:component("A", {}, { sparse = false, transient = true }) end, "always sparse")
    fails(function() world:resource("A", {}, SPARSE) end, "sparse")
    world:component("A", {}, SPARSE)
    fails(function() world:component "A" end, "different options")
  end)
end)

describe("a transient component", function()
  after_each(support.cleanup)

  local function peer(clicks)
    local world, dice = support.world(), support.world { seed = 3 }
    world:component("Gun", { shot = "entity", luck = "f64" })
    world:component("Shell", { luck = "f64" })
    world:component("Loaded", {}, { within = "Gun" })
    world:component("Selected", { n = "u8" }, { transient = true, within = "Gun" })
    world:component("Layer", { depth = "u8" }, { transient = true, shared = true })
    world:component("Outline", {}, { transient = true })
    world:resource("Total", { luck = "f64" })
    world:rule { derive = "Outline", with = { "Selected" } }
    local told = require("neap").transient { count = 0 }
    local function glow(e, ctx)
      told.count = told.count + 1
      ctx:add(e.id, "Layer", { depth = 1 })
    end
    world:observe { name = "glow", with = { "Outline" }, enter = glow }
    world:observe { name = "aim", write = { "Shell" }, enter = function(e, ctx) e.Shell.luck = ctx:random() end }
    world:system { name = "click", phase = "manual", run = function(ctx) ctx:add(ctx.input, "Selected") end }
    world:system {
      name = "fire",
      write = { "Gun" },
      optional = { "Selected" },
      order = "shuffle",
      reduce = { ["Total.luck"] = "sum" },
      each = function(e, ctx)
        e.Gun.luck = ctx:random()
        ctx:reduce("Total.luck", e.Gun.luck)
        e.Gun.shot = ctx:spawn { Shell = {}, Layer = clicks and { depth = e.id % 3 } or nil }
        if clicks and e.id % 2 == 0 then ctx:remove(e.id, "Selected") end
      end,
    }
    for i = 1, 30 do
      world:spawn { Gun = {}, Loaded = true, Selected = clicks and i % 4 == 0 and {} or nil }
    end
    for _ = 1, 6 do
      world:spawn { Shell = {} }
      for _ = 1, clicks and 5 or 0 do
        world:run("click", dice:random(30))
        world:add(dice:random(30), "Layer", { depth = dice:random(3) })
        world:remove(dice:random(30), "Selected")
      end
      world:step()
    end
    return world, told.count
  end

  it("changes no row's place, id, random number or sum, whatever is done to it", function()
    local busy, told = peer(true)
    local idle = peer(false)
    assert.is_true(told > 10)
    assert.same(ids_of(idle, {}), ids_of(busy, {}))
    assert.equal(idle:hash(), busy:hash())
    busy:run("click", 2)
    assert.equal(idle:hash(), busy:hash(), "while an observer's command waits")
  end)

  it("is not in the hash as the result of a task that has yet to land", function()
    local function asked(submits)
      local world = support.world()
      world:component("Hint", { n = "u8" }, { transient = true })
      world:task("hint", { result = "Hint", run = function() return { n = 1 } end })
      local id = world:spawn {}
      local function ask(ctx)
        if submits and ctx.tick == 1 then ctx:submit("hint", {}, { entity = id, ticks = 3 }) end
      end
      world:system { name = "ask", run = ask }
      world:step()
      return world
    end
    local busy = asked(true)
    assert.equal(asked(false):hash(), busy:hash())
    busy:step(3)
    assert.same({ n = 1 }, busy:get(1, "Hint"))
  end)

  it("keeps its value through a save only if it is shared too", function()
    local world = peer(true)
    world:add(1, "Layer", { depth = 9 })
    world:add(1, "Selected", { n = 9 })
    world:restore(world:snapshot())
    assert.same({ { depth = 9 }, { n = 0 } }, { world:get(1, "Layer"), world:get(1, "Selected") })
  end)

  it("can't decide whether an entity has one that is not transient", function()
    local world = support.world()
    world:component("Selected", {}, { transient = true })
    world:component "Hurry"
    fails(function() world:rule { derive = "Hurry", without = { "Selected" } } end, "make Hurry transient too")
    fails(function() world:component("Order", {}, { within = "Selected" }) end, "make Selected sparse instead")
  end)
end)
