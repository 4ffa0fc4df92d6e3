-- Like commands that come together are applied a column at a time. Each world here has a twin that follows every
-- command by one that does nothing, so that the twin's are applied singly, and the two must never differ.
local support = require "spec.support"

local TICKS, ACTIONS = 14, 14

-- In one tick most rows do the same thing, so that stretches are long. `odds` says how many; past 1,
-- whole tables do.
local function give_commands(e, ctx, action, odds, pause)
  local id, other, value = e.id, e.Body.other, ctx:random(1000)
  if odds <= 1 and ctx:random() < 0.02 then action = ctx:random(ACTIONS) end
  local function spawn(values)
    local made = ctx:spawn(values)
    pause(ctx)
    return made
  end
  local function sometimes(method, ...)
    if ctx:random() >= odds then return end
    ctx[method](ctx, ...)
    pause(ctx)
  end
  local child =
    { Body = { size = value, other = id }, Words = { b = value, d = 1 }, Wide = value % 4 > 0 or action ~= 3 }
  if action <= 3 then
    if action == 2 then sometimes("despawn", id) end
    for _ = 1, action == 3 and ctx:random(0, 2) or ctx:random() < 0.7 and 1 or 0 do
      child.Body.other = spawn(child)
    end
    if action ~= 2 then sometimes("despawn", id) end
  elseif action == 4 then
    spawn { Body = { size = value, other = other }, Mark = { small = value } }
    sometimes("despawn", other or id)
  elseif action == 5 and odds > 1 then
    if e.Mark then sometimes("despawn", id) end
  elseif action == 5 then
    sometimes("despawn", value % 2 == 0 and other or id)
  elseif action <= 7 then
    sometimes("add", action == 6 and other or id, "Mark", { small = value, odd = { value, 1, 2 } })
  elseif action == 8 then
    sometimes("remove", id, "Mark")
  elseif action == 9 then
    sometimes("set", other or id, "Body", { size = value % 2, other = id })
  elseif action == 10 then
    sometimes("set", id, "Mark", { middle = value })
  elseif action == 11 then
    sometimes("add", id, "Team", odds > 0.5 and { number = value % 2 } or nil)
  elseif action == 12 then
    sometimes("remove", id, odds > 0.5 and "Team" or "Wide")
  elseif action == 13 then
    sometimes("add", id, "Wide")
  elseif other and value < 100 then
    sometimes("relate", id, "ChildOf", other)
  end
end

local function declare_listeners(world, seed, heard)
  local function hear(what)
    return function(e) heard[#heard + 1] = what .. e.id end
  end
  if seed % 2 == 0 then
    world:system { name = "changed", phase = "post", changed = { "Body" }, each = hear "changed " }
    world:system { name = "added", phase = "post", every = 2, added = { "Mark" }, each = hear "added " }
  end
  if seed % 3 == 0 then
    world:observe { name = "marked", with = { "Mark", "Wide" }, enter = hear "enter ", exit = hear "exit " }
  end
  if seed % 5 < 2 then world:rule { with = { "Mark" }, without = { "Team" }, derive = "Loner" } end
  world:index("by_size", { key = { "Body.size" } })
  world:system {
    name = "search",
    phase = "post",
    lookup = { "by_size" },
    run = function(ctx)
      for id in ctx:find("by_size", 1) do
        heard[#heard + 1] = "found " .. id
      end
    end,
  }
end

local function open(seed, threads, singly)
  local world, heard = support.world { seed = seed, threads = threads }, {}
  world:component("Body", { size = "f32", other = "entity", kept = { "f64", default = 7 } })
  world:component("Words", { a = "u32", b = "f32", c = "i32", d = "u32" })
  world:component("Mark", { small = "u8", middle = { "i16", default = 5 }, odd = { "u8", count = 3 } })
  world:component("Wide", { padding = { "f64", count = 1100 } }) -- so that a chunk has few rows
  world:component("Team", { number = "u8" }, { shared = true })
  world:component "Loner"
  world:component "Never"
  world:resource("Plan", { action = "u8", odds = "f64" })
  local anchor = world:spawn {}
  local other
  for i = 1, 900 do
    other = world:spawn {
      Body = { size = i, other = other },
      Words = { a = i, b = -i, c = 2 * i, d = 3 * i },
      Wide = i > 600,
    }
  end
  local function pause(ctx)
    if singly then ctx:remove(anchor, "Never") end
  end
  world:system {
    name = "command",
    read = { "Body", "Plan" },
    optional = { "Mark" },
    parallel = threads > 1,
    each = function(e, ctx) give_commands(e, ctx, ctx.res.Plan.action, ctx.res.Plan.odds, pause) end,
  }
  declare_listeners(world, seed, heard)
  return { world = world, heard = heard }
end

local function step(side, action)
  local world = side.world
  world.res.Plan = action and { action = action, odds = 2 }
    or { action = world:random(ACTIONS - 1) + world.tick % 2, odds = ({ 0.3, 0.8, 1 })[world:random(3)] }
  world:step()
  world:each({ with = { "Body" } }, function(e) side.heard[#side.heard + 1] = e.id end)
  local story = table.concat(side.heard, " ")
  require "table.clear"(side.heard)
  return world:hash(), story, world:stats().dropped
end

local function compare(seed, threads, ticks, actions)
  local bulk, twin = open(seed, threads, false), open(seed, 1, true)
  for tick = 1, ticks do
    local ours, theirs = { step(bulk, actions[tick]) }, { step(twin, actions[tick]) }
    for i, what in ipairs { "the hash", "what was heard, or the order of rows", "what was dropped" } do
      assert(ours[i] == theirs[i], ("%s differs on tick %d of seed %d"):format(what, tick, seed))
    end
  end
  support.cleanup()
end

describe("commands in bulk", function()
  after_each(support.cleanup)

  for _, threads in ipairs { 1, 2, 8 } do
    local tag = threads < 8 and " #slow" or ""
    it(("give what applying them singly gives, on %d threads%s"):format(threads, tag), function()
      for seed = threads * 10, threads * 10 + 3 do
        compare(seed, threads, TICKS, {})
      end
    end)

    -- The first add and remove leave the room that a table needs to take in another at once.
    it(("do so too where they empty whole tables, on %d threads%s"):format(threads, tag), function()
      for _, seed in ipairs { 2, 7 } do
        compare(seed, threads, 9, { 7, 8, 7, 9, 8, 7, [8] = 5 })
      end
    end)
  end
end)

describe("sets and adds on a fresh spawn", function()
  after_each(support.cleanup)

  local NAMES = { "Body", "Mark", "Team", "Burning", "Inner", "Loner", "Link", "Bag" }

  local function values_for(name, n, id)
    return ({
      Body = n % 2 == 0 and { size = n } or { kept = n, size = 1 },
      Mark = n % 3 == 0 and { small = n } or { middle = -n, odd = { n, 1, 2 } },
      Team = n % 2 == 0 and { number = n % 3 } or {},
      Inner = { depth = n },
      Link = { to = id },
      Bag = { label = "bag " .. n, ids = { id } },
    })[name] or {}
  end

  -- Each row follows one of the tick's few recipes, which are the digits of a number.
  local function make(e, ctx, pause)
    local recipe, previous = ctx.res.Plan.recipes[ctx:random(3)], e.id
    local function digit(base)
      local found = recipe % base
      recipe = (recipe - found) / base
      return found + 1
    end
    for _ = 1, digit(2) do
      local name, prefab = NAMES[digit(#NAMES)], ({ "plain", "odd" })[digit(5)]
      local given = digit(3) > 1 and { [name] = values_for(name, ctx:random(99), previous) } or {}
      local id = prefab and ctx:spawn(prefab, given) or ctx:spawn(given)
      for _ = 1, digit(4) do
        pause(ctx)
        name = digit(3) > 1 and NAMES[digit(#NAMES)] or name
        local method, target = digit(3) > 1 and "add" or "set", ctx:random(20) > 1 and id or previous
        ctx[method](ctx, target, name, values_for(name, ctx:random(99), ctx:random(2) == 1 and id or previous))
      end
      if ctx:random(10) == 1 then ctx:remove(id, name) end
      previous = id
    end
  end

  local function open_making(seed, threads, singly)
    local world, heard = support.world { seed = seed, threads = threads }, {}
    local function hear(what)
      return function(e) heard[#heard + 1] = what .. e.id end
    end
    world:component("Body", { size = "f32", kept = { "f64", default = 7 } })
    world:component("Mark", { small = "u8", middle = { "i16", default = 5 }, odd = { "u8", count = 3 } })
    world:component("Team", { number = "u8" }, { shared = seed > 6 })
    world:component("Burning", {}, { sparse = true })
    world:component("Inner", { depth = "u8" }, { within = seed % 2 == 0 and "Mark" or nil })
    world:component("Link", { to = "entity" })
    world:component("Bag", { label = "string", ids = { "list", of = "entity" } })
    world:component "Loner"
    world:component "Maker"
    world:resource("Plan", { recipes = { "f64", count = 3 } })
    world:prefab("plain", { Body = { size = 3, kept = 4 }, Team = { number = 2 } })
    world:prefab("odd", { Inner = { depth = 9 }, Burning = true })
    local anchor = world:spawn {}
    world:spawn_many(60, { Maker = true })
    if seed % 4 < 2 then world:rule { with = { seed % 3 == 0 and "Burning" or "Body" }, derive = "Loner" } end
    for i, query in ipairs {
      { with = { "Body" } },
      { with = { "Mark" }, without = { "Link" } },
      { with = { "Burning" }, without = { "Body" } },
    } do
      if (seed + i) % 3 == 0 or seed % 5 == 0 then
        world:observe(support.merge({ name = "observer" .. i, enter = hear(i .. "+"), exit = hear(i .. "-") }, query))
      end
    end
    for _, filter in ipairs { "changed", "added", "removed" } do
      world:system { name = filter, phase = "post", [filter] = { "Mark", "Inner" }, each = hear(filter) }
    end
    local function pause(ctx)
      if singly then ctx:remove(anchor, "Maker") end
    end
    world:system {
      name = "make",
      with = { "Maker" },
      read = { "Plan" },
      parallel = threads > 1,
      each = function(e, ctx) make(e, ctx, pause) end,
    }
    world:system {
      name = "thin",
      without = { "Maker" },
      each = function(e, ctx)
        heard[#heard + 1] = e.id
        if e.id ~= anchor and ctx:random(2) == 1 then ctx:despawn(e.id) end
      end,
    }
    return world, heard
  end

  -- Each plan lasts two ticks, since moves that are new are folded only after the first spawns.
  local function play(seed, threads, singly)
    local world, heard = open_making(seed, threads, singly)
    local story = {}
    for i = 1, 12 do
      world.res.Plan.recipes = { world:random(2 ^ 52), world:random(2 ^ 52), world:random(2 ^ 52) }
      world:step(2)
      local stats = world:stats()
      -- Empty tables with shared values are freed sooner if more rows pass through them.
      local tables = seed > 6 and 0 or stats.tables
      story[i] = table.concat({ world:hash(), stats.dropped, tables, table.concat(heard, " ") }, "; ")
      require "table.clear"(heard)
    end
    return story
  end

  it("give what applying them singly gives", function()
    for seed = 1, 12 do
      local expected = play(seed, 1, true)
      for i, found in ipairs(play(seed, 1 + seed % 2, false)) do
        assert(found == expected[i], ("plan %d of seed %d differs"):format(i, seed))
      end
      support.cleanup()
    end
  end)

  it("enter an observer in the order in which they first matched it", function()
    local world, heard = support.world(), 0
    world:component("Value", { n = "f64" })
    world:component "Hidden"
    local function enter(e)
      heard = heard + 1
      assert.equal(heard, e.Value.n)
    end
    world:observe { name = "shown", read = { "Value" }, without = { "Hidden" }, enter = enter }
    local function run(ctx)
      local ids = {}
      for n = 1, 100 do
        ids[n] = ctx:spawn { Value = { n = n } }
        ctx:add(ids[n], "Hidden")
      end
      for n = 100, 1, -1 do
        ctx:remove(ids[n], "Hidden")
      end
    end
    world:system { name = "make", run = run }
    world:step()
    assert.equal(100, heard)
  end)

  it("reach their own spawns when one row makes many, in every kind of body", function()
    for _, kind in ipairs { {}, { parallel = true }, { compile = true } } do
      local world, expected = support.world { compile = true, threads = 2 }, 0
      world:component("Value", { n = "f64", twice = "f64" })
      world:component "Maker"
      world:spawn_many(2, { Maker = true })
      local function each(_, ctx)
        local previous = ctx:spawn { Value = {} }
        for n = 1, 100 do
          local id = ctx:spawn {}
          ctx:add(id, "Value", { n = n })
          ctx:set(previous, "Value", { twice = 2 * n })
          previous = id
        end
      end
      world:system(support.merge({ name = "make", with = { "Maker" }, each = each }, kind))
      world:step(2)
      world:each({ read = { "Value" } }, function(e)
        local n = expected % 101
        assert.same({ n, n < 100 and 2 * n + 2 or 0 }, { e.Value.n, e.Value.twice })
        expected = expected + 1
      end)
      assert.equal(404, expected)
    end
  end)
end)

describe("a large table", function()
  after_each(support.cleanup)

  local function filled(count)
    local world = support.world()
    world:component("Wide", { number = "u32", padding = { "f64", count = 1100 } })
    world:spawn_many(count, { Wide = {} }, function(e, i) e.Wide.number = i end)
    return world
  end

  local function sum(world)
    local total = 0
    world:each({ read = { "Wide" } }, function(e) total = total + e.Wide.number end)
    return total
  end

  it("gives its memory back once most rows have gone", function()
    local world = filled(3000)
    local before = world:stats().memory
    world:system {
      name = "thin",
      read = { "Wide" },
      each = function(e, ctx)
        if e.Wide.number > 100 then ctx:despawn(e.id) end
      end,
    }
    world:step(200)
    assert.equal(100 * 101 / 2, sum(world))
    assert.is_true(world:stats().memory < before / 8)
  end)

  it("takes its changes along when all its rows move at once", function()
    local world, seen = filled(300), {}
    world:component "Flag"
    local function flip(e, ctx)
      if e.Wide.number % 50 == ctx.tick then e.Wide.padding[1] = 1 end
      ctx[ctx.tick % 2 == 1 and "add" or "remove"](ctx, e.id, "Flag")
    end
    local function note(e, ctx) seen[ctx.tick] = (seen[ctx.tick] or 0) + e.Wide.padding[1] end
    world:system { name = "flip", write = { "Wide" }, each = flip }
    world:system { name = "watch", phase = "post", read = { "Wide" }, changed = { "Wide" }, each = note }
    world:step(4)
    assert.same({ 6, 6, 6, 6 }, seen)
    assert.equal(300 * 301 / 2, sum(world))
  end)

  it("keeps its rows when a watch starts, and grows again afterwards", function()
    local world, seen = filled(1000), 0
    world:spawn_many(100, { Wide = { number = 1 } })
    world:system { name = "watch", changed = { "Wide" }, each = function() seen = seen + 1 end }
    world:step()
    world:spawn_many(500, { Wide = { number = 1 } })
    world:step()
    assert.equal(1600, seen)
    assert.equal(1000 * 1001 / 2 + 600, sum(world))
  end)
end)
