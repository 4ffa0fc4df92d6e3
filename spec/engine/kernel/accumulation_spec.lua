local support = require "spec.support"
local fails = support.fails

local HOW = { f32 = "sum", f64 = "sum", i8 = "sum", u16 = "sum", i32 = "min", u32 = "max" }
local FIELDS = { "f32", "f64", "i8", "u16", "i32", "u32" }
local ALL = {}
for field, how in pairs(HOW) do
  ALL["Health." .. field] = how
end

local function declare(options)
  local world = support.world(options)
  world:component("Health", { f32 = "f32", f64 = "f64", i8 = "i8", u16 = "u16", i32 = "i32", u32 = "u32" })
  world:component("Gun", { target = "entity", damage = "f64" })
  world:component "Odd"
  return world
end

---Guns in two tables, aimed at the living, the dead, those with no Health and nobody. Half aim at a few.
local function battle(count, options)
  local world, ids = declare(options), {}
  for i = 1, count do
    ids[i] = world:spawn { Gun = {}, Health = i % 7 > 0 and {} or nil, Odd = i % 2 == 0 or nil }
  end
  for i, id in ipairs(ids) do
    local target = i % 11 > 0 and ids[world:random(i % 2 == 0 and 5 or count)] or nil
    world:set(id, "Gun", { target = target, damage = (world:random() - 0.5) * 10 ^ world:random(0, 6) })
  end
  for i = 10, count, 13 do
    world:despawn(ids[i])
  end
  return world
end

local function fire(e, ctx)
  for _, field in ipairs { "Health.f32", "Health.f64", "Health.i8", "Health.u16", "Health.i32", "Health.u32" } do
    ctx:accumulate(field, e.Gun.target, e.Gun.damage)
  end
  if e.Gun.damage > 0 then ctx:accumulate("Health.f32", e.Gun.target, 0.1) end
end

local function fire_in_turn(e, ctx)
  local health, damage = ctx:get(e.Gun.target, "Health"), e.Gun.damage
  if not health then return end
  for _, field in ipairs(FIELDS) do
    local was = health[field]
    health[field] = HOW[field] == "sum" and was + damage or math[HOW[field]](was, damage)
  end
  if damage > 0 then health.f32 = health.f32 + 0.1 end
end

local function hit(world, more)
  world:system(support.merge({
    name = "hit",
    read = { "Gun" },
    accumulate = { ["Health.f32"] = "sum" },
    each = function(e, ctx) ctx:accumulate("Health.f32", e.Gun.target, e.Gun.damage) end,
  }, more))
  return world
end

local function duel(options)
  local world = declare(options)
  local target = world:spawn { Health = { f32 = 10 } }
  world:spawn_many(3, { Gun = { target = target, damage = -1 } })
  return world, target
end

local function stepped(world, ticks)
  world:step(ticks)
  return world:hash()
end

describe("accumulate", function()
  after_each(support.cleanup)

  it("gives what applying each call in turn does, in every kind of body and on any number of threads", function()
    local model = battle(20000)
    model:system { name = "fire", read = { "Gun" }, edit = { "Health" }, each = fire_in_turn }
    local expected = stepped(model, 3)
    for _, way in ipairs {
      { 1, {} },
      { 2, { thread = "guns" } },
      { 3, { parallel = true } },
      { 1, { compile = true } },
      { 2, { compile = true } },
      { 8, { compile = true } },
      { 8, { compile = true }, is_watched = true },
    } do
      local world = battle(20000, { threads = way[1] })
      world:system(support.merge({ name = "fire", read = { "Gun" }, accumulate = ALL, each = fire }, way[2]))
      if way.is_watched then world:system { name = "watch", changed = { "Health" }, each = function() end } end
      assert.equal(expected, stepped(world, 3), way[1] .. " threads, " .. tostring(next(way[2])))
    end
  end)

  it("gives the same from a kernel, also when that is fused with others", function()
    local hashes = {}
    for i, threads in ipairs { 1, 1, 8 } do
      local world = battle(20000, { threads = threads })
      world:pack(support.library "accumulate")
      world:system {
        name = "aim",
        write = { "Gun" },
        compile = i > 1,
        each = function(e) e.Gun.damage = e.Gun.damage * 0.9 end,
      }
      if i == 1 then
        hit(world)
      else
        world:system { name = "hit", kernel = "accumulate.fire" }
      end
      assert.equal(i > 1, support.planned(world, "hit").group ~= nil)
      hashes[i] = stepped(world, 4)
    end
    assert.same({ hashes[1], hashes[1], hashes[1] }, hashes)
  end)

  it("is seen by later systems of the phase but not by its own, and lands on what that writes", function()
    local world, seen = declare(), {}
    local id = world:spawn { Health = { f32 = 10 } }
    world:system {
      name = "heal",
      write = { "Health" },
      accumulate = { ["Health.f32"] = "sum" },
      each = function(e, ctx)
        ctx:accumulate("Health.f32", e.id, 1)
        e.Health.f32 = e.Health.f32 * 2
      end,
    }
    world:system { name = "look", read = { "Health" }, each = function(e) seen[1] = e.Health.f32 end }
    world:step()
    assert.same({ 21, 21 }, { seen[1], world:get(id, "Health").f32 })
    support.contains(support.planned(world, "look").waits[1].cause, 'which "heal" writes')
    assert.same({ "Health" }, support.planned(world, "heal").uses.accumulate)
  end)

  it("applies nothing of a run that fails", function()
    local world, target = duel()
    local broken = true
    hit(world, {
      each = function(e, ctx)
        for _ = 1, 1000 do
          ctx:accumulate("Health.f32", e.Gun.target, 1)
        end
        assert(not broken, "jammed")
      end,
    })
    fails(function() world:step() end, "jammed")
    assert.equal(10, world:get(target, "Health").f32)
    broken = false
    world:step()
    assert.equal(3010, world:get(target, "Health").f32)
  end)

  it("fails the run if memory runs out, even if the body catches that", function()
    local world, target = duel { max_memory = 8e6 }
    local function flood(ctx)
      for _ = 1, 1e6 do
        ctx:accumulate("Health.f32", target, 1)
      end
    end
    world:system { name = "flood", accumulate = { ["Health.f32"] = "sum" }, run = function(ctx) pcall(flood, ctx) end }
    fails(function() world:step() end, "out of memory")
    assert.equal(10, world:get(target, "Health").f32)
  end)

  it("counts as a change only where the value ends different, and moves an entity in an index", function()
    local world, target = duel()
    local other, changed = world:spawn { Health = { f32 = 5 } }, {}
    world:spawn { Gun = { target = other, damage = 2 } }
    world:spawn { Gun = { target = other, damage = -2 } }
    world:index("by_health", { key = "Health.f32" })
    hit(world):system { name = "watch", changed = { "Health" }, each = function(e) table.insert(changed, e.id) end }
    world:step()
    assert.equal(target, world:first("by_health", 7))
    changed = {}
    world:step()
    assert.same({ target }, changed)
    assert.equal(target, world:first("by_health", 4))
  end)

  it("works from a run body that spawns, an observer and a manual system", function()
    local world = declare()
    world:component("Boss", { hp = "i32", last = "entity" })
    local boss, sum = world:spawn { Boss = {} }, { ["Boss.hp"] = "sum" }
    local function spawn(ctx)
      ctx:accumulate("Boss.hp", ctx:spawn { Odd = true }, 1000)
      ctx:accumulate("Boss.hp", boss, 1)
    end
    local function greet(_, ctx) ctx:accumulate("Boss.hp", boss, 10) end
    world:system { name = "spawn", accumulate = sum, run = spawn }
    world:observe { name = "greet", with = { "Odd" }, accumulate = sum, enter = greet }
    world:system { name = "bless", phase = "manual", accumulate = sum, run = function(ctx) greet(nil, ctx) end }
    world:step(2)
    world:run "bless"
    assert.equal(32, world:get(boss, "Boss").hp)
  end)

  it("goes parallel unasked, and through a save", function()
    support.deterministic(function(world)
      world:component("Unit", { hp = "f32", foe = "entity" })
      local first = world:spawn { Unit = {} }
      world:spawn_many(3000, { Unit = { foe = first } })
      world:system {
        name = "hit",
        read = { "Unit" },
        accumulate = { ["Unit.hp"] = "sum" },
        each = function(e, ctx) ctx:accumulate("Unit.hp", e.Unit.foe, ctx:random()) end,
      }
      assert.is_nil(support.planned(world, "hit").not_parallel)
    end, 4)
  end)

  it("reaches the cells of grids, flat or deep, wrapped or not, from every kind of body", function()
    local function make(threads, system)
      local world = battle(3000, { threads = threads })
      world:grid("Map", { heat = "f32" }, { size = { 40, 30 } })
      world:grid("Sky", { top = "i16" }, { size = { 5, 4, 3 }, wrap = true })
      world:system(support.merge(system, { name = "warm", read = { "Gun" } }))
      return stepped(world, 2)
    end
    local expected = make(1, {
      edit = { "Map", "Sky" },
      each = function(e, ctx)
        local x, y = e.Gun.damage, e.id % 32
        local cell, above = ctx:cell("Map", x, y), ctx:cell("Sky", x, y, -y)
        if cell then cell.heat = cell.heat + x / 3 end
        above.top = math.max(above.top, x)
      end,
    })
    local function warm(e, ctx)
      local x, y = e.Gun.damage, e.id % 32
      ctx:accumulate("Map.heat", x, y, x / 3)
      ctx:accumulate("Sky.top", x, y, -y, x)
    end
    for _, way in ipairs { { 1, {} }, { 2, { parallel = true } }, { 8, { compile = true } } } do
      local accumulate = { ["Map.heat"] = "sum", ["Sky.top"] = "max" }
      assert.equal(expected, make(way[1], support.merge(way[2], { accumulate = accumulate, each = warm })))
    end
  end)

  it("lands on what a stencil writes, and takes a kernel's cells", function()
    for _, way in ipairs { { 1, {} }, { 8, { compile = true } } } do
      local world = declare { threads = way[1] }
      world:grid("Map", { heat = "f32" }, { size = { 200, 100 } })
      world:pack(support.library "accumulate")
      for x = -1, 1 do
        world:spawn { Gun = { damage = x * 199 } }
      end
      world:system { name = "warm", kernel = "accumulate.warm" }
      world:system(support.merge(way[2], {
        name = "drift",
        over = "Map",
        write = { "Map" },
        accumulate = { ["Map.heat"] = "sum" },
        each = function(c, ctx)
          c.Map.heat = ctx:cell("Map", c.x, c.y).heat * 10
          ctx:accumulate("Map.heat", c.x + 1, c.y, 1)
        end,
      }))
      world:step()
      local function heat(x, y) return world:cell("Map", x, y).heat end
      assert.same({ 10, 1, 11, 0, 1 }, { heat(0, 1), heat(1, 1), heat(199, 1), heat(0, 99), heat(199, 99) })
    end
  end)

  it("reaches a sparse component and a nested field, from an `on` system too", function()
    local world, changed = declare { threads = 2 }, {}
    world:component("Burning", { heat = { now = "f32" } }, { sparse = true })
    world:event("Spark", { at = "entity" })
    local wet, dry = world:spawn { Odd = true }, world:spawn { Odd = true, Burning = {} }
    world:system {
      name = "catch",
      on = "Spark",
      accumulate = { ["Burning.heat.now"] = "sum" },
      run = function(ctx, spark) ctx:accumulate("Burning.heat.now", spark.at, 2) end,
    }
    for _, is_watched in ipairs { false, true } do
      if is_watched then
        local function note(e) table.insert(changed, e.Burning.heat.now) end
        world:system { name = "watch", phase = "post", changed = { "Burning" }, each = note }
        world:step()
      end
      world:emit("Spark", { at = wet })
      world:emit("Spark", { at = dry })
      world:step()
    end
    assert.same({ 2, 4 }, changed)
    assert.is_false(world:has(wet, "Burning"))
  end)

  it("is known to the kernel tester", function()
    local code, out, problems = support.neap("pack", "test", support.library "accumulate")
    assert.equal(1, code)
    support.contains(out .. problems, "accumulates into Health.f32 out of row order", "list that as NEAP_SUM")
    assert.matches("ok%s+%S*fire", out)
    assert.matches("ok%s+%S*warm", out)
  end)

  it("refuses what can't be accumulated into", function()
    local world = declare()
    world:resource("Score", { points = "i32" })
    world:component("Team", { rank = "u8" }, { shared = true })
    for advice, accumulate in pairs {
      ["move Score.points to reduce"] = { ["Score.points"] = "sum" },
      ["Gun.target is not a single number"] = { ["Gun.target"] = "max" },
      ["Team is shared"] = { ["Team.rank"] = "sum" },
      ['did you mean "f32"'] = { ["Health.f3"] = "sum" },
      ['write it as "Health.field"'] = { Health = "sum" },
      ['did you mean "sum"'] = { ["Health.f32"] = "sun" },
      ['as in { ["Health.f32"] = "sum" }'] = { "Health.f32" },
    } do
      fails(function() hit(world, { accumulate = accumulate }) end, 'system "hit"', advice)
    end
  end)

  it("says the same of a bad call, compiled or not", function()
    local function misuse(e, ctx)
      local case = e.Gun.damage
      if case == 1 then ctx:accumulate("Health.f32", e.id) end
      if case == 2 then ctx:accumulate("Health.f32", "me", 1) end
      if case == 3 then ctx:accumulate("Health.f32", 1, 2, 3) end
      if case == 4 then ctx:accumulate("Health.f32", 2 ^ 52, 1) end
      ctx:accumulate(case == 5 and "Health.f64" or "Health.f32", e.id, 1)
    end
    for case, text in ipairs {
      "what is accumulated into Health.f32 must be a number, not nil",
      "an id is a number",
      "takes an id and one number",
      "placeholder",
      'has no "Health.f64" in accumulate',
    } do
      local messages = {}
      for i, compile in ipairs { false, true } do
        local world = hit(declare(), { each = misuse, compile = compile })
        world:spawn { Gun = { damage = case } }
        messages[i] = fails(function() world:step() end, text)
      end
      assert.equal(messages[1], messages[2])
    end
  end)

  it("is suggested to a body that writes through a lookup", function()
    local world = duel()
    local function hurt(e, ctx) ctx:get(e.Gun.target, "Health").f32 = 0 end
    world:system { name = "hurt", read = { "Gun" }, lookup = { "Health" }, each = hurt }
    fails(function() world:step() end, "edit = {…}", 'accumulate = { ["Health.f32"] = "sum" }')
  end)

  it("fails a kernel that calls it out of row order, or on another kind of lookup", function()
    for kernel, text in pairs { backwards = "out of row order", unlisted = "listed as NEAP_SUM" } do
      local world = duel()
      world:pack(support.library "accumulate")
      world:system { name = "hit", kernel = "accumulate." .. kernel }
      fails(function() world:step() end, text)
    end
  end)
end)
