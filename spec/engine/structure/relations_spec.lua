local model = require "spec.support.model"
local support = require "spec.support"

local world, a, b, c
local function start()
  world = support.world()
  world:component("Value", { n = "i32" })
  world:component("Total", { n = "i32" })
  world:relation("Likes", { much = { "f32", default = 1 }, why = "string" })
  a, b, c = world:spawn {}, world:spawn {}, world:spawn {}
end

local function family(pack, kernel)
  return function(w)
    w:pack(pack)
    w:component("Value", { n = "i32" })
    w:component("Total", { n = "i32" })
    w:relation("Likes", { much = "f32" })
    w:spawn_many(2000, { Value = {}, Total = {} })
    w:system { name = "breed", kernel = "family.breed" }
    w:system { name = kernel, kernel = "family." .. kernel, phase = "post" }
  end
end

local function targets(id, name) return model.list(world:targets(id, name or "Likes")) end
local function sources(id, name) return model.list(world:sources(id, name or "Likes")) end

describe("a relation", function()
  before_each(start)
  after_each(support.cleanup)

  it("is many to many, has a direction, and splits no tables", function()
    local tables = world:stats().tables
    world:relate(a, "Likes", b)
    world:relate(a, "Likes", c)
    world:relate(b, "Likes", c)
    world:relate(a, "Likes", b)
    assert.same({ { b, c }, { c }, {} }, { targets(a), targets(b), targets(c) })
    assert.same({ {}, { a }, { a, b } }, { sources(a), sources(b), sources(c) })
    assert.equal(tables, world:stats().tables)
    world:unrelate(a, "Likes", c)
    world:unrelate(a, "Likes", c)
    assert.same({ { b }, { b } }, { targets(a), sources(c) })
  end)

  it("has a payload, of which relating again writes the given fields", function()
    local function payloads(...)
      local found = {}
      for id, values in ... do
        found[id] = { values.much, values.why }
      end
      return found
    end
    world:relate(a, "Likes", b, { why = "kind" })
    assert.same({ [b] = { 1, "kind" } }, payloads(world:targets(a, "Likes")))
    for i = 1, 3000 do
      world:relate(c, "Likes", a, { why = "passing " .. i })
    end
    world:step(10)
    world:relate(a, "Likes", b, { much = 2 })
    assert.same({ [a] = { 2, "kind" } }, payloads(world:sources(b, "Likes")))
  end)

  it("ends with either entity, and does not pass to the slot's next one", function()
    world:relate(a, "Likes", b)
    world:relate(b, "Likes", c)
    world:relate(b, "Likes", b)
    world:despawn(b)
    local heir = world:spawn {}
    assert.same({ {}, {}, {}, {}, {} }, { targets(a), sources(c), targets(b), targets(heir), sources(heir) })
    assert.equal(3, world:count())
  end)

  it("that is exclusive keeps the newest target alone", function()
    world:relation("Follows", {}, { exclusive = true })
    world:relate(a, "Follows", b)
    world:relate(b, "Follows", c)
    world:relate(a, "Follows", c)
    assert.same({ { c }, {} }, { targets(a, "Follows"), sources(b, "Follows") })
    assert.same({ a, b }, model.sorted(sources(c, "Follows")))
  end)

  it("that cascades despawns the sources with their target, through other relations and loops", function()
    world:relation("Needs", {}, { cascade = true })
    local child, spared = world:spawn {}, world:spawn {}
    world:relate(b, "Needs", a)
    world:relate(c, "Needs", b)
    world:relate(a, "Needs", c)
    world:relate(child, "ChildOf", c)
    world:relate(a, "Needs", spared)
    world:despawn(a)
    assert.same({ spared }, model.ids(world, {}))
  end)

  it("changes by command at the sync point, with placeholders, and drops one with a dead end", function()
    local during
    world:relate(a, "Likes", c)
    model.ask(world, { lookup = { "Likes" } }, function(ctx)
      ctx:unrelate(a, "Likes", c)
      ctx:relate(a, "Likes", ctx:spawn { Value = {} })
      ctx:relate(ctx:spawn { Total = {} }, "ChildOf", a)
      ctx:despawn(b)
      ctx:relate(a, "Likes", b)
      ctx:relate(b, "Likes", a)
      during = { model.list(ctx:targets(a, "Likes")), model.list(ctx:sources(c, "Likes")) }
    end)
    assert.same({ { c }, { a } }, during)
    assert.same(model.ids(world, { with = { "Value" } }), targets(a))
    assert.same(model.ids(world, { with = { "Total" } }), sources(a, "ChildOf"))
    assert.equal(2, world:stats().dropped)
  end)

  it("can be changed, between ticks, inside a loop over it", function()
    for _ = 1, 100 do
      world:relate(world:spawn {}, "Likes", a)
    end
    for id in world:sources(a, "Likes") do
      world:despawn(id)
    end
    assert.equal(3, world:count())
  end)

  it("is in the hash, with its direction and payload", function()
    local hashes = { [world:hash()] = true }
    for _, relate in ipairs {
      function() world:relate(a, "Likes", b) end,
      function() world:relate(b, "Likes", a) end,
      function() world:relate(a, "ChildOf", b) end,
      function() world:relate(a, "Likes", b, { why = "kind" }) end,
    } do
      start()
      relate()
      hashes[world:hash()] = true
    end
    assert.equal(5, #model.list(pairs(hashes)))
  end)

  it("is asked about one pair with `related`, and ended with all its targets by `unrelate` with none", function()
    world:relate(a, "Likes", b, { why = "kind" })
    world:relate(a, "Likes", c)
    world:relate(b, "Likes", a)
    assert.same({ much = 1, why = "kind" }, world:related(a, "Likes", b))
    assert.is_nil(world:related(c, "Likes", a))
    world:unrelate(a, "Likes")
    assert.same({ {}, { a } }, { targets(a), targets(b) })
  end)

  it("keeps its other targets when a dead or made-up one is unrelated", function()
    world:relate(a, "Likes", b)
    world:despawn(c)
    for _, target in ipairs { c, 12345, -1, 0.5, 0 / 0 } do
      pcall(world.unrelate, world, a, "Likes", target)
      pcall(model.ask, world, {}, function(ctx) ctx:unrelate(a, "Likes", target) end)
      assert.same({ b }, targets(a), target)
    end
  end)

  it("resolves a placeholder in its payload, and keeps an object there alive", function()
    world:relation("Owes", { witness = "entity", note = "object" })
    model.ask(
      world,
      {},
      function(ctx) ctx:relate(a, "Owes", b, { witness = ctx:spawn { Value = {} }, note = { 1 } }) end
    )
    for i = 1, 3000 do
      world:relate(b, "Owes", c, { note = { -i } })
    end
    world:step(10)
    assert.same({ witness = model.ids(world, { with = { "Value" } })[1], note = { 1 } }, world:related(a, "Owes", b))
  end)

  it("is made, followed and ended by kernels, on any number of threads", function()
    local _, last = model.threaded(family(support.library "family", "tally"), 4)
    local right = 0
    last:each({ read = { "Value", "Total" } }, function(e)
      local children = #model.list(last:sources(e.id, "ChildOf"))
      if e.Total.n == children * e.Value.n + math.min(e.Value.n, 1) then right = right + 1 end
    end)
    assert.equal(last:count(), right)
    assert.is_true(right > 8000)
    last:enable("breed", false)
    last:system { name = "forget", kernel = "family.forget" }
    last:step()
    last:each({ read = { "Total" } }, function(e) right = right - (e.Total.n == 0 and 1 or 0) end)
    assert.equal(0, right)
  end)

  it("keeps memory flat as pairs pass", function()
    world:system {
      name = "renew",
      lookup = { "ChildOf" },
      run = function(ctx)
        for id in ctx:sources(a, "ChildOf") do
          ctx:despawn(id)
        end
        for i = 1, 20 do
          local child = ctx:spawn {}
          ctx:relate(child, "ChildOf", a)
          ctx:relate(b, "Likes", child, { why = ctx.tick .. " " .. i })
        end
      end,
    }
    model.flat(world, 5, function() world:step(300) end)
  end)

  it("is refused with a dead entity, a wrong name or a wrong payload, and nothing changes", function()
    world:despawn(c)
    local hash = world:hash()
    support.fails(function() world:relate(a, "Likes", c) end, "not alive")
    support.fails(function() world:relate(c, "Likes", a) end, "not alive")
    support.fails(function() world:relate(a, "Lieks", b) end, "Lieks", "Likes")
    support.fails(function() world:relate(a, "Value", b) end, "Value", "relation")
    support.fails(function() world:relate(a, "Likes", b, { mcuh = 1 }) end, "mcuh", "much")
    support.fails(function() world:relate(a, "Likes") end, "id")
    support.fails(function() world:add(a, "Likes") end, "Likes", "component")
    support.fails(function() world:relation("Hates", {}, { exlusive = true }) end, "exlusive", "exclusive")
    support.fails(function() world:relation "ChildOf" end, "ChildOf")
    assert.equal(hash, world:hash())
    support.fails(function()
      model.ask(world, {}, function() world:relate(a, "Likes", b) end)
    end, "ctx:relate")
  end)
end)

describe("ChildOf", function()
  before_each(start)
  after_each(support.cleanup)

  it("gives a child one parent, whose despawn takes it and is seen by observers", function()
    local exits = 0
    world:observe { name = "exits", with = { "Value" }, exit = function() exits = exits + 1 end }
    local moved, child = world:spawn { Value = {} }, world:spawn { Value = {} }
    world:relate(moved, "ChildOf", a)
    world:relate(moved, "ChildOf", c)
    world:relate(b, "ChildOf", a)
    world:relate(child, "ChildOf", b)
    world:step()
    model.ask(world, {}, function(ctx) ctx:despawn(a) end)
    assert.same({ c, moved }, model.sorted(model.ids(world, {})))
    assert.equal(1, exits)
  end)

  it("refuses a loop, and the child keeps the parent that it had", function()
    local root = world:spawn {}
    world:relate(a, "ChildOf", root)
    world:relate(b, "ChildOf", a)
    world:relate(c, "ChildOf", b)
    support.fails(function() world:relate(a, "ChildOf", a) end, "ChildOf", "loop")
    support.fails(function() world:relate(a, "ChildOf", c) end, "ChildOf", "loop")
    model.ask(world, {}, function(ctx) ctx:relate(a, "ChildOf", c) end)
    assert.equal(1, world:stats().dropped)
    assert.same({ root }, targets(a, "ChildOf"))
  end)

  for _, growth in ipairs { "leaf", "root" } do
    it("despawns a chain of 1M with its root, having grown at the " .. growth .. " #slow", function()
      local root, leaf = a, a
      for _ = 1, 1e6 do
        local id = world:spawn {}
        if growth == "leaf" then
          world:relate(id, "ChildOf", leaf)
          leaf = id
        else
          world:relate(root, "ChildOf", id)
          root = id
        end
      end
      support.fails(function() world:relate(root, "ChildOf", leaf) end, "loop")
      world:despawn(root)
      assert.equal(2, world:count())
    end)
  end
end)

describe("a system with `up`", function()
  before_each(start)
  after_each(support.cleanup)

  local function accumulate()
    world:system {
      name = "accumulate",
      read = { "Value" },
      write = { "Total" },
      up = { "Total" },
      each = function(e) e.Total.n = e.Value.n + (e.up.Total and e.up.Total.n or 0) end,
    }
  end

  local function node(n) return world:spawn { Value = { n = n }, Total = {} } end

  it("reads the nearest ancestor that has the component, parents first, and nil at a root", function()
    local leaf, middle, root = node(1), node(10), node(100)
    world:relate(leaf, "ChildOf", a)
    world:relate(a, "ChildOf", middle)
    world:relate(middle, "ChildOf", root)
    accumulate()
    local function totals()
      world:step()
      return { world:get(leaf, "Total").n, world:get(middle, "Total").n, world:get(root, "Total").n }
    end
    assert.same({ 111, 110, 100 }, totals())
    world:add(a, "Total", { n = 5 })
    assert.same({ 6, 110, 100 }, totals())
    world:relate(leaf, "ChildOf", root)
    world:unrelate(middle, "ChildOf", root)
    assert.same({ 101, 10, 100 }, totals())
  end)

  it("takes time in step with a deep chain, also where few have the component", function()
    local parent = node(1)
    for _ = 1, 100000 do
      local link = world:spawn {}
      world:relate(link, "ChildOf", parent)
      world:relate(node(1), "ChildOf", link)
      parent = link
    end
    accumulate()
    world:step()
    local sum = 0
    world:each({ read = { "Total" } }, function(e) sum = sum + e.Total.n end)
    assert.equal(200001, sum)
  end)

  it("gives a kernel parents first, on any number of threads", function()
    local _, last = model.threaded(family(support.library "family", "depth"), 8)
    local right = 0
    last:each({ read = { "Value", "Total" } }, function(e) right = right + (e.Total.n == e.Value.n + 8 and 1 or 0) end)
    assert.equal(last:count(), right)
    assert.is_true(right > 40000)
    assert.equal("all threads", support.planned(last, "depth").where)
  end)

  it("goes with a filter, a reduction and a failure in kernels, on any number of threads", function()
    local packs = { support.library "family", support.library "changes", support.library "reductions" }
    local _, last = model.threaded(function(w)
      w:use(family(packs[1], "depth"))
      w:pack(packs[2])
      w:pack(packs[3])
      w:component("Mass", { kg = "f64" })
      w:component("Visits", { times = "i32" })
      w:resource("Stats", { sum = "f64", min = "f64", max = "f64" })
      w:rule { with = { "Value" }, derive = "Mass" }
      w:rule { with = { "Value" }, derive = "Visits" }
      w:step(6)
      w:each({ write = { "Mass" } }, function(e) e.Mass.kg = w:random() end)
      w:system { name = "stir", kernel = "changes.stir" }
      w:system { name = "visit", kernel = "changes.visit", changed = { "Value" }, up = { "Visits" } }
      w:system { name = "weigh", kernel = "reductions.weigh", up = { "Total" } }
      w:system { name = "broken", kernel = "reductions.undeclared", up = { "Total" } }
    end, 2, { on_error = "disable" })
    local sum = 0
    last:each({ read = { "Mass" } }, function(e) sum = sum + e.Mass.kg end)
    assert.near(sum, last.res.Stats.sum, 1e-6)
    assert.same({ "broken", 1 }, { last:failures()[1].system, #last:failures() })
  end)

  it("keeps to a change filter, and to the ancestors of the rows that pass it", function()
    local leaf, other, middle, root, seen = node(1), node(2), node(10), node(100), nil
    world:relate(other, "ChildOf", root)
    world:relate(leaf, "ChildOf", middle)
    world:relate(middle, "ChildOf", root)
    world:system {
      name = "look",
      changed = { "Total" },
      up = { "Value" },
      each = function(e) table.insert(seen or {}, e.up.Value and e.up.Value.n) end,
    }
    world:step()
    seen = {}
    world:set(leaf, "Total", { n = 1 })
    world:set(middle, "Total", { n = 1 })
    world:step()
    assert.same({ 100, 10 }, seen)
  end)

  it("reads a shared component and a tag above", function()
    world:component("Team", { id = "i32" }, { shared = true })
    world:component "Hidden"
    world:spawn_many(3, { Team = { id = 7 }, Hidden = true })
    world:relate(node(1), "ChildOf", world:spawn { Team = { id = 7 }, Hidden = true })
    node(2)
    local seen = {}
    world:system {
      name = "look",
      read = { "Value" },
      up = { "Team", "Hidden" },
      each = function(e) seen[e.Value.n] = { e.up.Team and e.up.Team.id, e.up.Hidden ~= nil } end,
    }
    world:step()
    assert.same({ { 7, true }, { nil, false } }, seen)
  end)

  it("is in the plan, and waits for a writer of what it reads above", function()
    world:pack(support.library "changes")
    world:system { name = "stir", kernel = "changes.stir" }
    world:system { name = "look", with = { "Total" }, up = { "Value" }, each = function() end }
    local entry = support.planned(world, "look")
    assert.same({ "Value" }, entry.uses.up)
    assert.matches("Value", entry.cause.stir)
  end)

  it("can't write above, or read there what it has not declared", function()
    world:relate(node(1), "ChildOf", node(2))
    local function refused(each, ...)
      world:system { name = "look", with = { "Total" }, up = { "Total" }, each = each }
      support.fails(function() world:step() end, ...)
      world:remove_system "look"
    end
    refused(function(e) (e.up.Total or {}).n = 1 end, "Total")
    refused(function(e) return e.up.Value end, "Value", "up")
    support.fails(function() world:system { name = "look", up = { "Total" }, run = print } end, "up")
  end)
end)
