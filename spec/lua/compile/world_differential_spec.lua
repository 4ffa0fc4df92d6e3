-- Bodies that reach the rest of the world give the same hashes and errors compiled as in Lua. The cases of a group are
-- one body, which runs the case that a resource chooses, so that a group needs one run of the C compiler.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local ROWS, KINDS = 400, { "ant", "bee", "cat" }

local function declare(world)
  local kind = { "enum", unpack(KINDS) }
  world:component("In", { x = "f32", y = "f32", n = "u16", kind = kind, peer = "entity", tag = "string" })
  world:component(
    "Out",
    { a = "f64", b = "f64", who = "entity", kind = kind, list = { "f32", count = 4, default = 9 } }
  )
  world:component("Rare", { v = "f32", rank = "i32", tag = "string", seen = { "entity", count = 3 } })
  world:component("Team", { id = "u8" }, { shared = true })
  world:component "Marked"
  world:resource("Given", { case = "u8", ant = "f32", bee = "f32", cat = "f32", changes = "f64" })
  local record = { w = "f32", kind = kind, on = "bool", via = "entity", note = "string", pair = { "i16", count = 2 } }
  world:relation("Knows", record)
  world:relation "Sees"
  world:event("Hit", record)
  world:event("Echo", record)
  world:event "Tick"
  world:index("space", { space = "In", cell = 2 })
  world:index("by_kind", { key = { "In.kind" } })
  world:index("ant", { key = { "In.n" }, sorted = true })
  world:index("bee", { key = { "In.n", "In.kind" }, sorted = true })
  world:index("by_rank", { key = { "Rare.rank" }, sorted = true })
  for i, name in ipairs(KINDS) do
    world:prefab(name, { Team = { id = 10 + i }, Marked = true })
  end
end

local function any_record(world, via)
  local record = { w = world:random(), kind = KINDS[world:random(3)], on = world:random() < 0.5, via = via }
  record.note, record.pair = "n" .. world:random(3), { world:random(-5, 5), 7 }
  return record
end

local function populate(world)
  local ids = {}
  for i = 1, ROWS do
    local place = { x = 30 * world:random(), y = 30 * world:random(), n = i % 50, kind = KINDS[i % 3 + 1] }
    place.peer, place.tag = i % 4 > 0 and ids[world:random(i)] or nil, "t" .. i % 5
    local rare = i % 23 == 0 and { v = world:random(), rank = world:random(9), seen = { ids[1], nil, ids[2] } }
    ids[i] = world:spawn { In = place, Out = {}, Team = { id = i % 2 }, Rare = rare, Marked = i % 3 == 0 }
    if i > 1 and i % 9 > 0 then world:relate(ids[i], "ChildOf", ids[world:random(i - 1)]) end
  end
  for i = 1, ROWS * 3 do
    local source, target = ids[world:random(ROWS)], ids[world:random(ROWS)]
    world:relate(source, "Knows", target, any_record(world, i % 2 == 0 and source or nil))
    if i % 2 == 0 then world:relate(target, i % 4 == 0 and "Knows" or "Sees", source) end
  end
  world.res.Given = { ant = 1, bee = 2.5, cat = -3 }
end

---These feed the body, and put into the hash the events that it emits and the changes that it makes.
local function surround(world)
  local function hit(e, ctx)
    if ctx.tick % 3 == 0 or e.Rare.rank > 3 then return end
    local pair = { e.Rare.rank, ctx.tick }
    ctx:emit("Hit", { w = e.Rare.v, kind = e.In.kind, on = e.In.n > 9, via = e.In.peer, note = e.In.tag, pair = pair })
    ctx:emit "Tick"
  end
  local function fold(ctx, number) ctx.res.Given.changes = ctx.res.Given.changes * 0.99 + number end
  local function hear(ctx)
    for echo in ctx:events "Echo" do
      fold(ctx, echo.w + #echo.note + echo.pair[1] + (echo.via or 0))
    end
  end
  local function watch(e, ctx) fold(ctx, e.id) end
  world:system { name = "hit", read = { "In", "Rare" }, emit = { "Hit", "Tick" }, each = hit, compile = false }
  world:system { name = "hear", phase = "post", consume = { "Echo" }, write = { "Given" }, run = hear, compile = false }
  world:system {
    name = "watch",
    phase = "post",
    changed = { "Rare" },
    write = { "Given" },
    each = watch,
    compile = false,
  }
end

local function make(group, compile, threads)
  local world, cases = support.world { threads = threads }, {}
  for i, case in ipairs(group) do
    cases[i] = case[2]
  end
  declare(world)
  populate(world)
  surround(world)
  local spec = { name = "body", compile = compile, consume = { "Hit", "Tick" }, emit = { "Echo" } }
  function spec.each(e, ctx)
    local case = cases[ctx.res.Given.case]
    if case then case(e, ctx) end
  end
  world:system(support.merge(spec, group.keys))
  return world
end

---For no case and then each, the hash after some ticks with a save and a load among them, or else the error.
local function outcomes(group, world)
  local start, path, results = world:snapshot(), support.folder() .. "/world.neap", {}
  for case = 0, #group do
    world:restore(start)
    world.res.Given.case = case
    local ok, problem = pcall(world.step, world, 2)
    if ok then
      world:save(path)
      world:step()
      world:load(path)
      world:step(2)
    end
    results[case] = ok and world:hash() or problem
    world.res.Given.case = 0
    results[-case - 1] = ok and world:hash()
  end
  return results
end

local function compare(group)
  local expected = outcomes(group, make(group, false, 1))
  for case = 1, #group do
    if group[case].fails then
      support.contains(expected[case], group[case].fails)
    else
      assert(expected[-case - 1], group[case][1] .. ": " .. expected[case])
      assert.not_equal(expected[-1], expected[-case - 1], group[case][1] .. " does nothing")
    end
  end
  for _, threads in ipairs { 1, 2, 8 } do
    local world = make(group, true, threads)
    local results = outcomes(group, world)
    for case = 1, #group do
      assert.equal(expected[case], results[case], group[case][1])
    end
    assert.equal("compiled", support.planned(world, "body").body)
    assert.equal(group.where, support.planned(world, "body").where)
  end
end

local function add(e, number) e.Out.a = e.Out.a * 0.5 + number end

local READS = { read = { "In", "Given" }, write = { "Out" } }
READS.lookup = { "In", "Rare", "Team", "Marked", "space", "by_kind", "ant", "bee" }
local EDITS = { read = { "Given" }, write = { "In", "Out" }, lookup = { "Team", "Marked" } }
EDITS.edit = { "In", "Out", "Rare", "by_rank" }

local LINKS = { keys = READS, where = "all threads" }
local LOOPS = { keys = READS, where = "all threads" }
local TURNS = { keys = EDITS, where = "one thread" }
local VIEWS = { keys = READS, where = "all threads" }
local BULK = { keys = { read = { "Given" }, write = { "Out" }, edit = { "In", "Out" }, lookup = { "Rare", "Team" } } }
BULK.where = "one thread"
local ORDERS = { keys = { read = { "In", "Given" }, write = { "Out" }, lookup = { "by_rank" }, edit = { "Rare" } } }
ORDERS.where = "main thread"

local function case(group, name, body, fails) table.insert(group, { name, body, fails = fails }) end

-- ---- Links and events ----

case(LINKS, "targets and sources, nested and left early", function(e, ctx)
  for friend in ctx:targets(e.id, "Knows") do
    for other in ctx:sources(friend, "Sees") do
      if other % 5 == 0 then break end
      add(e, other + ctx:get(friend, "In").x)
    end
  end
end)

case(LINKS, "payloads of every type", function(e, ctx)
  for id, link in ctx:sources(e.In.peer, "Knows") do
    add(e, id * link.w + link.pair[e.In.n % 2 + 1] + #link.note + #link.pair + (link.missing or 0))
    if link.on then
      e.Out.who, e.Out.kind = link.via, link.kind
    end
  end
end)

case(LINKS, "a payload that is changed, kept and sent back", function(e, ctx)
  local best, all = nil, {}
  for id, link in ctx:targets(e.id, "Knows") do
    link.w = link.w * 0.5
    ctx:relate(e.id, "Knows", id, link)
    if not best or link.w > best.w then best = link end
  end
  for _, link in ctx:sources(e.id, "Knows") do
    all[#all + 1] = link
  end
  add(e, (best and best.w or -1) + (all[2] and all[2].pair[1] or 0))
end)

case(LINKS, "related", function(e, ctx)
  for id in ctx:targets(e.id, "Knows") do
    local back = ctx:related(id, "Knows", e.id)
    add(e, (back and back.w or 2) + (ctx:related(id, "Sees", e.id) and 1 or 0))
  end
  add(e, ctx:related(e.In.peer, "Knows", 0.5) and 1 or 0)
end)

case(LINKS, "iterators that are called", function(e, ctx)
  local id = e.id
  while id do
    add(e, id)
    id = ctx:targets(id, "ChildOf")()
  end
  local friends = ctx:targets(e.id, "Knows")
  local first, link = friends()
  for other in friends do
    add(e, first + link.w - other)
  end
  for other in (e.In.n % 2 == 0 and ctx:targets(e.id, "Sees") or ctx:sources(e.id, "ChildOf")) do
    add(e, other)
  end
end)

case(LINKS, "a relation chosen by an enum, and ids that are none", function(e, ctx)
  local by_kind = { ant = "Knows", bee = "Sees", cat = "ChildOf" }
  for other in ctx:targets(e.id + (e.In.n % 7 == 0 and 2 ^ 28 or 0), by_kind[e.In.kind]) do
    add(e, other + (ctx:alive(other + 300) and 1 or 0))
  end
end)

case(LINKS, "events of every type, twice over", function(e, ctx)
  for hit in ctx:events "Hit" do
    for other in ctx:events "Hit" do
      if hit.note == other.note then add(e, other.w) end
    end
    if hit.kind == e.In.kind and hit.on then
      e.Out.who, e.Out.list = hit.via, hit.pair
    end
  end
  for _ in ctx:events "Tick" do
    add(e, 1)
  end
end)

case(LINKS, "events that are kept and passed on", function(e, ctx)
  local hits, first = {}, ctx:events "Hit"()
  for hit in ctx:events "Hit" do
    if hit.via then table.insert(hits, hit) end
  end
  if first and e.In.n == 3 then ctx:emit("Echo", first) end
  for i = #hits, 1, -1 do
    add(e, hits[i].w + hits[i].via)
  end
end)

case(LINKS, "a misspelt field of an event", function(e, ctx)
  for hit in ctx:events "Hit" do
    add(e, hit[e.In.n > 40 and "vai" or "w"])
  end
end, 'Hit has no field "vai"')

case(LINKS, "a relation that is not declared", function(e, ctx)
  for id in ctx:targets(e.id, e.In.n < 45 and "Knows" or "Nose") do
    add(e, id)
  end
end, '"Nose"')

case(LINKS, "an id that is false", function(e, ctx) ctx:sources(e.In.n < 45 and e.id, "Sees") end, "an id is a number")

-- ---- Loops and counts ----

local RARE = { read = { "Rare", "In" } }
local function distance(a, b) return math.sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2) end

case(LOOPS, "a loop that sets the body's locals", function(e, ctx)
  local best, least = nil, math.huge
  ctx:each(RARE, function(other)
    if other.id == e.id then return end
    if distance(other.In, e.In) < least then
      best, least = other.id, distance(other.In, e.In)
    end
  end)
  e.Out.who, e.Out.a = best, least
end)

case(LOOPS, "optional, shared and excluded components", function(e, ctx)
  if e.In.n > 1 then return end
  ctx:each(
    { read = { "Team", "In" }, optional = { "Rare" }, without = { "Marked" } },
    function(other, same)
      add(e, other.Team.id + (other.Rare and other.Rare.v + (other.Rare.seen[3] or 0) or #other.In.tag) + same:random())
    end
  )
end)

case(LOOPS, "nested loops with searches, lists and commands", function(e, ctx)
  if e.In.n ~= 7 then return end
  local found = {}
  for near in ctx:near("space", e.In.x, e.In.y, 2) do
    ctx:each({ with = { "Rare", "Marked" } }, function(outer)
      ctx:each(RARE, function(inner)
        if inner.Rare.rank == 2 then found[#found + 1] = outer.id - inner.id + near end
      end)
      for id in ctx:near("space", e.In.y, e.In.x, 1) do
        ctx:set(id, "Out", { b = outer.id })
      end
    end)
  end
  add(e, #found + (found[5] or 0))
end)

case(LOOPS, "counts, of a component that the row chooses too", function(e, ctx)
  add(
    e,
    ctx:count() + ctx:count(RARE) * 3 + ctx:count { with = { e.In.n > 9 and "Marked" or "Team" }, without = { "Rare" } }
  )
  if e.In.n == 1 then ctx:spawn(e.In.kind) end
end)

case(LOOPS, "an error in a callback", function(e, ctx)
  ctx:each(RARE, function(other) add(e, other.In.peer + 1) end)
end, "attempt to perform arithmetic on field 'peer'")

case(LOOPS, "an error with no place in a callback", function(_, ctx)
  ctx:each(RARE, function()
    ctx:each(RARE, function(other)
      if other.Rare.rank > 7 then error("too high", 0) end
    end)
  end)
end, "too high")

case(LOOPS, "a view that has moved on to a row without its component", function(e, ctx)
  local kept
  ctx:each({ read = { "In" }, optional = { "Rare" } }, function(other)
    kept = other.Rare or kept
    if kept then add(e, kept.v) end
  end)
end, "this view was kept")

case(TURNS, "writes through a loop, which the row and an index see", function(e, ctx)
  if e.In.n > 0 then return end
  ctx:each({ write = { "Rare", "Out" } }, function(other)
    if ctx:random() < 0.1 then
      other.Rare.rank, other.Rare.tag = ctx:random(9), e.In.tag .. "!"
      other.Rare.seen[2], other.Out = e.id, { b = e.Out.b + 1 }
    end
    add(e, ctx:first("by_rank", 3) or 0)
  end)
  for id in ctx:range("by_rank", 2, 5) do
    add(e, id)
  end
end)

case(TURNS, "loops, counts and links without what has been despawned", function(e, ctx)
  for id in ctx:targets(e.id, "Knows") do
    if id % 11 == 0 then ctx:despawn(ctx:sources(id, "Sees")() or id) end
    add(e, id + ctx:count { with = { "Marked" } })
  end
  if e.In.n == 9 then
    ctx:each({ read = { "Rare" } }, function(other)
      add(e, other.id)
      if ctx:random() < 0.02 then ctx:despawn(other.id + 23) end
    end)
    ctx:despawn(e.id)
    add(e, (ctx:targets(e.id, "Knows")() or 0) + (ctx:alive(e.id) and 1 or 0))
  end
end)

local ALL = { write = { "In", "Out" }, read = { "Team" }, optional = { "Rare" } }

case(BULK, "a loop in vectors, with branches, a rare command and reads of other rows", function(e, ctx)
  if e.id % 150 > 0 then return end
  ctx:each({ read = { "Rare" } }, function(outer)
    if outer.Rare.rank > 1 then return end
    ctx:each(ALL, function(other)
      local place = other.In
      place.x, place.n = place.x + place.y * ctx.dt + outer.Rare.v, place.n + other.Team.id - e.Out.b
      if place.kind == "bee" and other.id ~= e.id then place.kind = place.x > 9 and "cat" or "ant" end
      other.Out.list[2] = math.sin(place.x) + (other.Rare and other.Rare.v or ctx.res.Given.bee)
      if place.y < 0.5 then ctx:spawn { Rare = { v = place.x + ctx:random(), rank = 5 } } end
    end)
  end)
end)

case(BULK, "a loop that writes what it reads of the body's own row", function(e, ctx)
  if e.id % 150 > 0 then return end
  ctx:each(ALL, function(other) other.Out.b = e.Out.b + other.In.x end)
end)

case(BULK, "a failure among rows in vectors", function(_, ctx)
  ctx:each(ALL, function(other) other.Out.list[1] = other.In.x + other.In.peer end)
end, "attempt to perform arithmetic on field 'peer'")

case(ORDERS, "a loop in the order of keys that it writes", function(e, ctx)
  if e.In.n > 0 then return end
  local place = 0
  ctx:each({ write = { "Rare" }, order = "by_rank" }, function(other)
    place = place + 1
    other.Rare.rank = (place * 7 + e.id) % 11
  end)
end)

case(ORDERS, "shuffled loops, one inside the other", function(e, ctx)
  if e.In.n > 0 then return end
  local query = { read = { "Rare" }, order = "shuffle" }
  ctx:each(query, function(outer)
    ctx:each(query, function(inner) add(e, outer.id - inner.Rare.v * ctx:random()) end)
  end)
end)

-- ---- Views, searches and arguments ----

-- Read by a number, each of these may give nil.
local AXES, NAMES, SPANS = { "x", "y" }, { "In", "Rare" }, { { 1, 6 }, { 2, 9 } }

case(VIEWS, "pairs, ipairs, unpack and # over views and arrays", function(e, ctx)
  for name, value in pairs(e.In) do
    add(e, #name + (type(value) == "number" and value or #value))
  end
  for name in pairs(e) do
    add(e, #name + #e + #e.In + #next(ctx.res))
  end
  local rare = ctx:get(e.id, "Rare")
  for i, id in pairs(rare and rare.seen or e.Out.list) do
    add(e, i * id)
  end
  for i, id in ipairs(rare and rare.seen or e.Out.list) do
    add(e, i - id + math.max(unpack(e.Out.list)))
  end
end)

case(VIEWS, "lists for arrays, and table.remove on one", function(e, ctx)
  local list = {}
  for i = 1, e.In.n % 5 do
    list[i] = i ~= 2 and e.In.x * i or nil
  end
  ctx:set(e.id, "Out", { list = e.In.n > 20 and list or nil, b = table.remove(e.Out.list, e.In.n % 6) })
  if e.In.n < 9 then e.Out = { list = list, who = e.In.peer } end
end)

case(VIEWS, "results and views that are kept in lists", function(e, ctx)
  local views, keys = {}, {}
  for id in ctx:near("space", e.In.x, e.In.y, 1.5) do
    views[#views + 1] = ctx:get(id, "In")
    keys[#keys + 1] = { views[#views].n, views[1].kind }
  end
  for i, view in ipairs(views) do
    add(e, view[AXES[i % 2 + 1]] + (ctx:first("bee", keys[i]) or 0))
  end
end)

case(VIEWS, "searches that are called, or kept while others are made", function(e, ctx)
  local mates, close = ctx:find("by_kind", e.In.kind), ctx:near("space", e.In.x, e.In.y, 1)
  for id in close do
    add(e, id + mates() + (ctx:range("ant", e.In.n, nil)() or 0))
  end
  add(e, mates())
end)

case(VIEWS, "a field, an index, a component and a prefab that the row chooses", function(e, ctx)
  local kind, turn = e.In.kind, e.In.n % 2 + 1
  add(e, ctx.res.Given[kind] + ctx:random(SPANS[turn][1], SPANS[turn][2]) + (ctx:has(e.id, NAMES[turn]) and 1 or 0))
  if kind ~= "cat" then add(e, ctx:range(kind == "ant" and "ant" or "bee", e.In.peer and e.In.n, 40)() or 0) end
  if e.In.n == 1 then ctx:spawn(kind, { Rare = turn == 2 and { v = 1 } or nil }) end
end)

for _, failure in ipairs {
  {
    "Out.list has no element 5",
    function(e)
      local list = {}
      for i = 1, e.In.n do
        list[i] = i
      end
      e.Out.list = list
    end,
  },
  { "Out.list takes a list", function(e) e.Out.list = e.In.n < 9 and { 1 } or 7 end },
  { "In has no field nil", function(e) add(e, e.In[AXES[e.In.n]]) end },
  { "e has no nil", function(e) add(e, e[({ "In" })[e.In.n]].x) end },
  { "the component's name must be a string", function(e, ctx) ctx:has(e.id, NAMES[e.In.n]) end },
  { "random takes numbers, not nil", function(e, ctx) ctx:random(e.In.peer, 9000) end },
  { "near takes the numbers", function(e, ctx) ctx:near("space", 0, e.In.peer, 1) end },
  { "but was given 1", function(e, ctx) ctx:first("bee", e.In.n < 9 and { 1, "ant" } or { 1 }) end },
  { "set needs a table", function(e, ctx) ctx:set(e.id, "Out", e.In.n < 9 and {} or nil) end },
  { "or true, not false", function(e, ctx) ctx:add(e.id, "Rare", e.In.n < 9 and {}) end },
  { "can't take Marked from a prefab", function(e, ctx) ctx:spawn("ant", { Marked = e.In.n < 9 }) end },
  { "spawn takes one table", function(e, ctx) ctx:spawn(KINDS[e.In.n], {}) end },
  {
    "writes In.x but only reads In; move it to write",
    function(e) e[e.In.n < 9 and "Out" or "In"][e.In.n < 9 and "a" or "x"] = 1 end,
  },
} do
  case(VIEWS, failure[1], failure[2], failure[1])
end

local function obstacle(keys, body)
  local world = support.world { compile = true }
  declare(world)
  world:system(support.merge({ name = "body", each = body }, keys))
  return table.concat(support.planned(world, "body").obstacles or {}, "\n")
end

describe("a compiled body", function()
  compiling.with_own_cache(before_each, after_each)

  it("reads links and events as Lua does", function() compare(LINKS) end)
  it("loops and counts as Lua does", function() compare(LOOPS) end)
  it("acts in turn through loops and links as Lua does", function() compare(TURNS) end)
  it("writes through loops in vectors as Lua does", function() compare(BULK) end)
  it("orders its loops as Lua does", function() compare(ORDERS) end)
  it("uses views, searches and arguments as Lua does", function() compare(VIEWS) end)

  it("loops in a run body and an observer as Lua does", function()
    local function hash(compile, threads)
      local world = support.world { threads = threads }
      declare(world)
      populate(world)
      local function rank(ctx)
        local place = ctx:count { with = { "Rare" } }
        ctx:each({ write = { "Rare" }, order = "by_rank" }, function(e)
          e.Rare.rank, place = place, place - 1
          if place % 7 == 0 then ctx:despawn(e.id) end
        end)
      end
      local function mourn(e, ctx)
        ctx:each({ write = { "Out" } }, function(other) add(other, e.Rare.v) end)
        ctx:set(ctx:targets(e.id, "Knows")() or 1, "Out", { b = ctx:count { with = { "Out" } } })
      end
      world:system { name = "rank", lookup = { "by_rank" }, edit = { "Rare" }, run = rank, compile = compile }
      world:observe { name = "mourn", read = { "Rare" }, edit = { "Out" }, exit = mourn, compile = compile }
      world:step(3)
      return world:hash()
    end
    assert.equal(hash(false, 1), hash(true, 8))
  end)

  it("sees a manual run's input, and the world's tick", function()
    local function hash(compile)
      local world = support.world()
      declare(world)
      world:spawn_many(9, { Out = {} })
      local function push(e, ctx) add(e, world.tick + (ctx.input and ctx.input.x or 0.5)) end
      world:system { name = "body", phase = "manual", write = { "Out" }, each = push, compile = compile }
      for i = 1, 6 do
        local input = i % 3 > 0 and { x = i } or nil
        world:run("body", input)
        world:step()
      end
      return world:hash(), support.planned(world, "body").body
    end
    assert.same({ (hash(false)), "compiled" }, { hash(true) })
  end)

  it("is refused, with the reason, where Lua would fail or differ", function()
    local function kept(e, ctx)
      local last
      ctx:each(RARE, function(other) last = other end)
      if last then add(e, last.In.x) end
    end
    local function writes(_, ctx)
      ctx:each(RARE, function(other) other.Rare.v = 1 end)
    end
    local function counts(_, ctx) ctx:count { with = { "Out" } } end
    local world = support.world { compile = true }
    world:system { name = "body", run = function() world:spawn {} end }
    support.contains(
      support.planned(world, "body").obstacles[1],
      "world:spawn can't be used inside a system; use ctx:spawn"
    )
    support.contains(obstacle({}, function(_, ctx) ctx:submit("plan", 1) end), "emit an event, and submit in a system")
    support.contains(obstacle({}, function(_, ctx) return ctx.td end), 'ctx has no "td"')
    support.contains(obstacle(READS, kept), "e is used after its ctx:each has ended; keep ids and values")
    support.contains(obstacle(READS, writes), "this loop writes Rare.v but only reads Rare; move it to write")
    support.contains(obstacle(READS, counts), "it queries Out, which it has not declared")
    support.contains(obstacle({ parallel = true }, counts), "a parallel system has no ctx:each or ctx:count")
  end)
end)
