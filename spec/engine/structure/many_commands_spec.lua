-- Many commands or events of one run are applied on all threads. The worlds here are large enough for that, and
-- must never differ from a world of one thread.
local support = require "spec.support"

local ROWS = 12000

-- What each row does in a tick, where `odds` is the share of the rows that take part.
local function act(e, ctx, action, odds)
  local id, other, value = e.id, e.Body.other or e.id, ctx:random(1000)
  local picked, also = ctx:random() < odds, ctx:random() < odds
  if action == "despawn" then
    if picked then ctx:despawn(id) end
  elseif action == "spawn" then
    if picked then ctx:spawn { Body = { size = value, other = id } } end
  elseif action == "spawn, despawn" then
    if also then ctx:spawn { Body = { size = value, other = other } } end
    if picked then ctx:despawn(id) end
  elseif action == "despawn, spawn" then
    if picked then ctx:despawn(id) end
    if also then ctx:spawn { Body = { size = value, other = ctx:spawn { Body = { size = -value } } } } end
  elseif action == "spawn early, despawn late" then
    ctx[e.Body.rank < 0.5 and "spawn" or "despawn"](ctx, e.Body.rank < 0.5 and { Body = { size = value } } or id)
  elseif action == "spawn elsewhere" then
    if also then e.Body.other = ctx:spawn { Mark = { small = value } } end
    if picked then ctx:despawn(id) end
  elseif action == "spawn, add, set" then
    local made = ctx:spawn {}
    ctx:add(made, "Body", { size = value, other = id })
    if also then ctx:set(made, "Body", { size = -value }) end
    if picked then ctx:despawn(id) end
  elseif action == "despawn others" then
    if picked then ctx:despawn(other) end
  elseif action == "set" then
    if picked then ctx:set(id, "Body", { size = value % 2 }) end
    if also then ctx:set(id, "Mark", { middle = value }) end
  elseif action == "set marks" then
    if picked then ctx:set(id, "Mark", { small = value, middle = -value }) end
  elseif action == "set or despawn" then
    if picked then
      ctx:set(id, "Body", { other = ctx:spawn { Body = { size = value } } })
    else
      ctx:despawn(id)
    end
  elseif action == "despawn, set" then
    if picked then ctx:despawn(id) end
    ctx:set(id, "Body", { size = value })
  elseif action == "set others" then
    ctx:set(other, "Body", { size = value % 3, other = id })
  elseif action == "set marks of others" then
    ctx:set(other, "Mark", { odd = { value, 1, 2 } })
  elseif action == "add" then
    if picked then ctx:add(id, "Mark", { small = value }) end
    if also and odds < 1 then ctx:spawn { Body = { size = value } } end
  elseif action == "add to others" then
    if picked then ctx:add(other, "Mark", { small = value }) end
  elseif action == "remove" then
    if picked then ctx:remove(id, "Mark") end
  elseif action == "emit" then
    ctx:emit("Hit", { target = picked and ctx:spawn { Body = { size = value } } or id })
    if also and odds < 1 then ctx:emit("Miss", { by = value }) end
  end
end

local function open(seed, threads, options)
  local world = support.world(support.merge({ seed = seed, threads = threads }, options))
  world:component("Body", { size = "f32", rank = "f32", other = "entity", kept = { "f64", count = 40, default = 7 } })
  world:component("Mark", { small = "u8", middle = { "i16", default = 5 }, odd = { "u8", count = 3 } })
  world:event("Hit", { target = "entity", damage = { "f32", default = 3 } })
  world:event("Miss", { by = "u16" })
  world:resource("Plan", { action = "string", odds = "f64" })
  world:resource("Heard", { sum = "f64" })
  world:system {
    name = "listen",
    phase = "pre",
    consume = { "Hit", "Miss" },
    write = { "Heard" },
    run = function(ctx)
      local sum = ctx.res.Heard.sum
      for hit in ctx:events "Hit" do
        sum = (sum * 3 + hit.target + hit.damage) % 1e9
      end
      for miss in ctx:events "Miss" do
        sum = (sum * 3 + miss.by) % 1e9
      end
      ctx.res.Heard.sum = sum
    end,
  }
  world:system {
    name = "act",
    read = { "Plan" },
    write = { "Body" },
    emit = { "Hit", "Miss" },
    parallel = true,
    each = function(e, ctx) act(e, ctx, ctx.res.Plan.action, ctx.res.Plan.odds) end,
  }
  for _, filter in ipairs(seed % 2 == 0 and { "changed", "added" } or {}) do
    world:system {
      name = filter,
      phase = "post",
      [filter] = { "Body", "Mark" },
      write = { "Heard" },
      each = function(e, ctx) ctx.res.Heard.sum = (ctx.res.Heard.sum * 3 + e.id) % 1e9 end,
    }
  end
  return world
end

local function list_rows(world)
  local ids = {}
  world:each({ with = { "Body" } }, function(e) ids[#ids + 1] = e.id end)
  return ids
end

-- Brings the world back to its size, and gives each row another to aim at: a different one each, or any at all.
local function refill(world, distinct)
  local ids = list_rows(world)
  for i = ROWS + 1, #ids do
    world:despawn(ids[i])
  end
  world:spawn_many(math.max(ROWS - #ids, 1), { Body = {} })
  local row, dead = 0, ids[ROWS + 1]
  ids = list_rows(world)
  world:each({ write = { "Body" } }, function(e)
    row = row + 1
    e.Body.rank = row / #ids
    e.Body.other = distinct and ids[#ids + 1 - row] or row % 50 == 0 and dead or ids[world:random(#ids)]
  end)
end

-- Returns all that could tell two worlds apart.
local function play(world, action, odds)
  refill(world, odds ~= 0.5)
  world.res.Plan = { action = action, odds = odds }
  world:step()
  return {
    hash = world:hash(),
    rows = table.concat(list_rows(world), " "),
    dropped = world:stats().dropped,
    next_id = world:spawn {},
  }
end

local function compare(seed, actions, all_odds)
  local worlds = { open(seed, 1), open(seed, 2), open(seed, 8) }
  for _, odds in ipairs(all_odds) do
    for _, action in ipairs(actions) do
      local expected = play(worlds[1], action, odds)
      for i = 2, #worlds do
        for what, found in pairs(play(worlds[i], action, odds)) do
          assert(found == expected[what], ("%s differs after %q at %g, seed %d"):format(what, action, odds, seed))
        end
      end
    end
  end
end

describe("many commands give on 2 and 8 threads what they give on one:", function()
  after_each(support.cleanup)

  for name, actions in pairs {
    ["despawns and spawns"] = { "despawn", "spawn", "spawn, despawn", "despawn, spawn", "spawn early, despawn late" },
    ["despawns among other commands"] = { "despawn others", "spawn elsewhere", "set or despawn", "despawn, set" },
    ["changes to fresh spawns"] = { "spawn, add, set", "spawn, add, set" },
    ["adds and removes"] = { "add", "add", "spawn, despawn", "remove", "add to others", "remove" },
    ["sets"] = { "set marks", "add", "set", "set marks", "set others", "set marks of others" },
    ["events"] = { "emit", "emit" },
  } do
    it(name .. " #slow", function() compare(1, actions, { 0.3, 0.5, 1 }) end)
    it(name .. ", under change filters", function() compare(2, actions, { 0.3 }) end)
    it(name .. " of half or all the rows, under change filters #slow", function() compare(2, actions, { 0.5, 1 }) end)
  end
end)

describe("a long free list", function()
  after_each(support.cleanup)

  it("gives its ids last in, first out, also after a load", function()
    local world = open(1, 8)
    play(world, "despawn", 0)
    local ids = list_rows(world)
    world.res.Plan = { action = "despawn", odds = 1 }
    world:step()
    world:restore(world:snapshot())
    world:spawn_many(#ids, { Body = {} })
    local again = list_rows(world)
    for i, id in ipairs(ids) do
      assert.equal(id % 2 ^ 28, again[#ids + 1 - i] % 2 ^ 28)
    end
  end)
end)

describe("a large table's change stamps", function()
  after_each(support.cleanup)

  it("mark every row for a new filter, and then just those that an edit changed", function()
    for _, threads in ipairs { 1, 2, 8 } do
      local world, seen = support.world { threads = threads }, {}
      world:component("Cell", { number = "f64" })
      world:spawn_many(50000, { Cell = {} }, function(e, i) e.Cell.number = i end)
      world:system {
        name = "edit",
        edit = { "Cell" },
        write = { "Cell" },
        each = function(e)
          if e.Cell.number % 7 == 0 then e.Cell.number = -e.Cell.number end
        end,
      }
      local function count(_, ctx) seen[ctx.tick] = (seen[ctx.tick] or 0) + 1 end
      world:system { name = "count", phase = "post", changed = { "Cell" }, each = count }
      world:step(2)
      assert.same({ 50000, 7142 }, seen)
    end
  end)
end)

describe("many placeholders", function()
  after_each(support.cleanup)

  it("become the ids of their own spawns, in fields and in events that wait a tick", function()
    local hashes = {}
    for i, threads in ipairs { 1, 2, 8 } do
      local world, heard = support.world { threads = threads }, 0
      world:component("Parent", { child = "entity" })
      world:component("Child", { parent = "entity" })
      world:event("Born", { parent = "entity", child = "entity" })
      world:spawn_many(40000, { Parent = {} })
      world:system {
        name = "listen",
        phase = "pre",
        consume = { "Born" },
        lookup = { "Child" },
        run = function(ctx)
          for born in ctx:events "Born" do
            if ctx:get(born.child, "Child").parent == born.parent then heard = heard + 1 end
          end
        end,
      }
      world:system {
        name = "breed",
        write = { "Parent" },
        emit = { "Born" },
        parallel = true,
        each = function(e, ctx)
          local child = ctx:spawn { Child = { parent = e.id } }
          e.Parent.child = child
          ctx:emit("Born", { parent = e.id, child = child })
        end,
      }
      world:step(3)
      assert.equal(80000, heard)
      world:each({ read = { "Parent" } }, function(e) assert(world:get(e.Parent.child, "Child").parent == e.id) end)
      hashes[i] = world:hash()
    end
    assert.same({ hashes[1], hashes[1], hashes[1] }, hashes)
  end)
end)
