-- How time and memory grow with a world's size, in shapes that invite a quadratic cost. Each case is built and run from
-- nothing at one size and at ten times that. Times are the least of a few runs, in processor seconds.
local RUNS = 5
local TIME, MEMORY = { at_most = 15 }, { at_most = 12 }

local cases = {}

local function case(label, size, build) cases[#cases + 1] = { label = label, size = size, build = build } end

local function items(world, count, sorted, key_of)
  world:component("Item", { key = "u32" })
  world:index("by_key", { key = { "Item.key" }, sorted = sorted })
  world:spawn_many(count, { Item = {} }, key_of and function(e, i) e.Item.key = key_of(i) end)
end

local function points(world, count, place)
  world:component("At", { x = "f32", y = "f32" })
  world:index("near", { space = "At", cell = 1 })
  world:spawn_many(count, { At = {} }, place and function(e, i)
    e.At.x, e.At.y = place(i)
  end)
end

local function tick(world, system)
  system.name = "system"
  world:system(system)
  world:step()
end

local function first_of(iterate, loan)
  for id in iterate, loan do -- luacheck: ignore 512
    return id
  end
end

local function count_of(iterate, loan)
  local count = 0
  for _ in iterate, loan do
    count = count + 1
  end
  return count
end

local function same(i) return i end

local function round_trip(world)
  world:step(2)
  world:hash()
  world:restore(world:snapshot())
end

-- ---- Searches that are left at their first result ----

case("find, left early", 20000, function(world, n)
  items(world, n)
  tick(world, { read = { "Item" }, lookup = { "by_key" }, each = function(_, ctx) first_of(ctx:find("by_key", 0)) end })
end)

case("range, left early", 20000, function(world, n)
  items(world, n, true, same)
  tick(world, {
    read = { "Item" },
    lookup = { "by_key" },
    each = function(e, ctx) first_of(ctx:range("by_key", e.Item.key)) end,
  })
end)

case("near, left early, all at one point", 20000, function(world, n)
  points(world, n)
  tick(world, { read = { "At" }, lookup = { "near" }, each = function(_, ctx) first_of(ctx:near("near", 0, 0, 1)) end })
end)

case("sources, left early", 20000, function(world, n)
  world:component "Child"
  local parent = world:spawn {}
  for _ = 1, n do
    world:relate(world:spawn { Child = true }, "ChildOf", parent)
  end
  tick(world, { with = { "Child" }, each = function(_, ctx) first_of(ctx:sources(parent, "ChildOf")) end })
end)

-- ---- Searches and changes in turn ----

case("edit: three keys", 10000, function(world, n)
  items(world, n)
  tick(world, {
    write = { "Item" },
    edit = { "by_key", "Item" },
    order = "shuffle",
    each = function(e, ctx)
      e.Item.key = ctx:random(3)
      ctx:first("by_key", 1)
    end,
  })
end)

case("edit: a sorted index", 10000, function(world, n)
  items(world, n, true, same)
  tick(world, {
    write = { "Item" },
    edit = { "by_key", "Item" },
    each = function(e, ctx)
      e.Item.key = ctx:random(1e9)
      count_of(ctx:range("by_key", e.Item.key, e.Item.key + 1))
    end,
  })
end)

case("edit: despawning the least", 10000, function(world, n)
  items(world, n, true, same)
  world:component "Taker"
  world:spawn_many(n, { Taker = true })
  tick(world, {
    with = { "Taker" },
    edit = { "by_key" },
    each = function(_, ctx) ctx:despawn(first_of(ctx:range "by_key")) end,
  })
end)

case("between ticks: range, then spawn", 10000, function(world, n)
  items(world, 0, true)
  for _ = 1, n do
    local key = world:random(1e9)
    count_of(world:range("by_key", key, key + 1))
    world:spawn { Item = { key = key } }
  end
end)

case("between ticks: despawning the first", 10000, function(world, n)
  items(world, n)
  for _ = 1, n do
    world:despawn(world:first("by_key", 0))
  end
end)

case("between ticks: near, then spawn", 10000, function(world, n)
  points(world, 0)
  local side = math.sqrt(n) * 3
  for _ = 1, n do
    local x, y = world:random() * side, world:random() * side
    if count_of(world:near("near", x, y, 1)) == 0 then world:spawn { At = { x = x, y = y } } end
  end
end)

case("near, in far-flung clumps", 20000, function(world, n)
  points(world, n, function(i)
    local clump = i % (n / 10)
    return clump % 100 * 65536, math.floor(clump / 100) * 65536
  end)
  tick(world, {
    read = { "At" },
    lookup = { "near" },
    each = function(e, ctx) count_of(ctx:near("near", e.At.x, e.At.y, 1)) end,
  })
end)

-- ---- Declarations ----

case("components, each in a table with a common one", 2000, function(world, n)
  world:component("Common", { n = "f32" })
  for i = 1, n do
    world:component("Own" .. i, { n = "f32" })
    world:spawn { Common = {}, ["Own" .. i] = {} }
  end
  round_trip(world)
end)

case("shared values", 3000, function(world, n)
  world:component("Team", { number = "u32" }, { shared = true })
  for i = 1, n do
    world:spawn { Team = { number = i } }
  end
  round_trip(world)
end)

case("systems with a component each", 500, function(world, n)
  for i = 1, n do
    local name = "Own" .. i
    world:component(name, { n = "f32" })
    world:spawn { [name] = {} }
    world:system { name = "system" .. i, write = { name }, each = function() end }
  end
  world:step(2)
end)

case("systems that write one component", 500, function(world, n)
  items(world, 1)
  for i = 1, n do
    world:system { name = "system" .. i, write = { "Item" }, each = function() end }
  end
  world:step(2)
end)

local function rule_chain(condition, backward)
  return function(world, n)
    for i = 0, n do
      world:component("Tag" .. i)
    end
    for i = 1, n do
      local link = backward and n + 1 - i or i
      world:rule { [condition] = { "Tag" .. link - 1 }, derive = "Tag" .. link }
    end
    world:spawn { Tag0 = true }
    world:step()
  end
end

case("rules in a chain", 1000, rule_chain "with")
case("rules in a chain, declared from its end", 1000, rule_chain("with", true))
case("rules in a chain of `without`", 1000, rule_chain "without")

case("a hierarchy one entity wide", 10000, function(world, n)
  world:component("Depth", { n = "u32" })
  local parent = world:spawn { Depth = {} }
  for _ = 1, n do
    local child = world:spawn { Depth = {} }
    world:relate(child, "ChildOf", parent)
    parent = child
  end
  tick(world, {
    write = { "Depth" },
    up = { "Depth" },
    each = function(e) e.Depth.n = e.up.Depth and e.up.Depth.n + 1 or 0 end,
  })
  round_trip(world)
end)

local function measure(bench, build, size)
  collectgarbage()
  jit.flush()
  local world, start = bench.world(), os.clock()
  build(world, size)
  local seconds, bytes = os.clock() - start, world:stats().memory
  bench.close()
  return seconds, bytes
end

return function(bench)
  for _, each in ipairs(cases) do
    local seconds, bytes = { math.huge, math.huge }, {}
    for _ = 1, RUNS do
      for i, size in ipairs { each.size, each.size * 10 } do
        local spent
        spent, bytes[i] = measure(bench, each.build, size)
        seconds[i] = math.min(seconds[i], spent)
      end
    end
    bench.ratio(each.label .. ": time", seconds[2], seconds[1], TIME)
    local detail = ("%.1f MB / %.1f MB"):format(bytes[2] / 2 ^ 20, bytes[1] / 2 ^ 20)
    bench.report(each.label .. ": memory", bytes[2] / bytes[1], "x", MEMORY, detail)
  end
end
