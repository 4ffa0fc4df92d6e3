-- A list or a group that has been read from a field keeps what it had when the field is assigned to. Each case runs on
-- plain tables, which are the model, and then on views of every kind.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local NUMBERS, PATH = { "list", of = "f64" }, { "list", of = { x = "f64", y = "f64" } }
local SLOT = { wear = "f64", owner = "entity" }
local FIELDS = { a = NUMBERS, b = NUMBERS, path = PATH, hand = SLOT, spare = SLOT, sum = "f64" }
FIELDS.bag = { coins = NUMBERS, lid = { x = "f64" } }

local function start()
  local path, bag = { { x = 1, y = 2 }, { x = 3, y = 4 } }, { coins = { 7, 8 }, lid = { x = 9 } }
  return {
    a = { 1, 2, 3 },
    b = { 4 },
    path = path,
    hand = { wear = 5, owner = 1 },
    spare = { wear = 6 },
    bag = bag,
    sum = 0,
  }
end

local function mix(u, number) u.sum = (u.sum * 31 + (number or -1)) % 1000003 end

local function mix_all(u, list)
  for _, number in ipairs(list) do
    mix(u, number)
  end
  mix(u, #list)
end

local function empty(u) u.a = {} end

local CASES = {
  function(u)
    local old = u.a
    u.a = {}
    for _, number in ipairs(old) do
      if number ~= 2 then table.insert(u.a, number) end
    end
  end,
  function(u)
    u.a, u.b = u.b, u.a
    u.hand, u.spare = u.spare, u.hand
  end,
  function(u)
    local old = u.path
    u.path = {}
    table.sort(old, function(p, q) return p.x > q.x end)
    old[1].y = 10
    while #old > 0 do
      table.insert(u.path, (table.remove(old, 1)))
    end
  end,
  function(u)
    local a, hand = u.a, u.hand
    table.insert(a, 9)
    hand.wear = 11
    for turn = 1, #u.b + 2 do
      if turn == 2 then
        empty(u)
        u.hand = { wear = turn, owner = 1 }
      end
      mix_all(u, a)
      mix(u, hand.wear)
    end
  end,
  function(u)
    local a, hand = u.a, u.hand
    u.a, u.hand = a, hand
    u.a[1], u.hand.wear = 20, 21
    mix(u, a[1] + hand.wear)
  end,
  function(u)
    local bag, coins, lid = u.bag, u.bag.coins, u.bag.lid
    u.bag = { coins = { 1 }, lid = { x = 2 } }
    mix_all(u, coins)
    mix_all(u, bag.coins)
    mix(u, lid.x + bag.lid.x)
  end,
  function(u)
    local gift = { items = u.a }
    u.a = { 5 }
    u.b = gift.items
  end,
  function(u)
    local slot = u.sum == 0 and "hand" or "spare"
    local old = u[slot]
    u[slot] = { wear = 0, owner = 1 }
    mix(u, old.wear)
  end,
  function(u)
    for _, number in ipairs(u.a) do
      u.a = { number }
      mix(u, number)
    end
  end,
  function(u)
    local goal = u.sum > 0 and u.spare or u.hand
    u.hand = { wear = goal.wear + 1, owner = 1 }
  end,
  function(u)
    local best = u.path[1]
    for _, step in ipairs(u.path) do
      if step.x > best.x then best = step end
    end
    table.insert(u.path, 1, { x = 3, y = 4 })
    for i, step in ipairs(u.path) do
      mix(u, step == best and i or 0)
    end
  end,
}

local function countdown() return { 3, 2, 1 } end

local function double_first(list) list[1] = list[1] * 2 end

-- A local table that is changed after it has been stored.
for _, case in ipairs {
  function(u)
    local items = {}
    u.a = items
    for i = 1, 3 do
      items[#items + 1] = i * 10
    end
    mix_all(u, u.a)
    mix_all(u, items)
  end,
  function(u)
    local items = countdown()
    u.b = items
    table.insert(items, 7)
    double_first(items)
  end,
  function(u)
    local hand, step = { wear = 1, owner = 1 }, { x = 5, y = 6 }
    u.hand = hand
    u.path[#u.path + 1] = step
    hand.wear, step.y = hand.wear + 1, 9
  end,
  function(u)
    local path = { { x = 1, y = 1 } }
    u.path = path
    path[1].x = 8
  end,
} do
  table.insert(CASES, case)
end

local function expected(case)
  local unit = start()
  CASES[case](unit)
  return unit
end

local function make(system)
  local world = support.world()
  world:component("Unit", FIELDS)
  world:resource("Game", FIELDS)
  world:resource("Given", { case = "u8" })
  if system then world:system(support.merge({ name = "s", read = { "Given" } }, system)) end
  return world, world:spawn { Unit = {} }
end

local function check(system, run)
  local world, id = make(system)
  for case = 1, #CASES do
    world:set(id, "Unit", start())
    world.res.Game, world.res.Given.case = start(), case
    world.res.Game.spare.owner = nil
    world:each({ write = { "Unit" } }, function(e) e.Unit.spare.owner = nil end)
    local got = run and run(world, CASES[case]) or world:step(1) and nil
    assert.same(expected(case), got or world:get(id, "Unit"), "case " .. case)
  end
end

describe("a list or a group whose field is assigned to", function()
  compiling.with_own_cache(before_each, after_each)

  it("keeps what it had, as a table does, in each kind of body", function()
    local script = support.write(support.folder() .. "/cc.sh", ('exec %s "$@" -O0'):format(os.getenv "CC" or "cc"))
    compiling.set("CC", "sh " .. script)
    local function own(e, ctx) CASES[ctx.res.Given.case](e.Unit) end
    local function found(e, ctx) CASES[ctx.res.Given.case](ctx:get(e.id, "Unit")) end
    check { write = { "Unit" }, each = own, parallel = true, compile = false }
    check { write = { "Unit" }, each = own, compile = false }
    check { write = { "Unit" }, each = own, compile = true }
    check { with = { "Unit" }, edit = { "Unit" }, each = found, compile = false }
  end)

  it("gives its view for a captured table that was stored, in a parallel body too", function()
    local START = { 1, 2 }
    local function get() return START end
    local function body(e)
      local items = get()
      e.Unit.a = items
      double_first(items)
    end
    for _, parallel in ipairs { false, true } do
      local world, id = make { write = { "Unit" }, each = body, parallel = parallel, compile = false }
      world:step(1)
      assert.same({ 2, 2 }, world:get(id, "Unit").a)
    end
  end)

  it("does so between ticks", function()
    check(nil, function(world, case)
      world:each({ write = { "Unit" } }, function(e) case(e.Unit) end)
    end)
    check(nil, function(world, case)
      world:use(function() case(world.res.Game) end)
      return require("neap.data.handles").copy(world.res.Game)
    end)
  end)

  it("does so only for its own entity or cell", function()
    for _, compile in ipairs { false, true } do
      local world, id = make()
      local other = world:spawn { Unit = start() }
      world:grid("Map", { light = { r = "f32" } }, { size = { 2, 1 } })
      world:cell("Map", 0, 0).light.r = 3
      local function trade(_, ctx)
        local mine, theirs = ctx:get(id, "Unit"), ctx:get(other, "Unit")
        local held, left, right = theirs.b, ctx:cell("Map", 0, 0), ctx:cell("Map", 1, 0)
        mine.a, theirs.a, mine.b = theirs.a, mine.a, {}
        left.light, right.light = right.light, left.light
        theirs.b[1] = 8
        mine.sum = held[1]
      end
      world:system {
        name = "trade",
        edit = { "Unit", "Map" },
        compile = compile,
        run = function(ctx) trade(nil, ctx) end,
      }
      world:step(1)
      assert.same(
        { { 1, 2, 3 }, {}, 8 },
        { world:get(id, "Unit").a, world:get(other, "Unit").a, world:get(id, "Unit").sum }
      )
      assert.same({ 0, 3 }, { world:cell("Map", 0, 0).light.r, world:cell("Map", 1, 0).light.r })
    end
  end)

  it("can't be written once it has been stored elsewhere, since that write would be lost", function()
    for _, body in ipairs {
      function(e)
        local a = e.Unit.a
        e.Unit.a, e.Unit.b = e.Unit.b, a
        table.insert(a, 1)
      end,
      function(e)
        local bag = e.Unit.bag
        e.Unit.bag = {}
        e.Unit.bag = bag
        bag.lid.x = 1
      end,
    } do
      for _, compile in ipairs { false, true } do
        local _, problem = pcall(function() make({ write = { "Unit" }, each = body, compile = compile }):step(1) end)
        assert.matches("stored in a field and then replaced.* read the field again", problem)
      end
    end
  end)

  it("is an obstacle where the compiler can't tell which view a variable holds", function()
    for _, body in ipairs {
      function(e)
        local t = e.Unit.sum > 0 and e.Unit.a or e.Unit.b
        e.Unit.a = {}
        e.Unit.sum = #t
      end,
      function(e)
        local t = e.Unit.a
        e.Unit.a = {}
        if e.Unit.sum > 0 then t = e.Unit.b end
        e.Unit.sum = #t
      end,
      function(e)
        local t = e.Unit.a
        for _ = 1, e.Unit.sum do
          e.Unit.sum, t = #t, e.Unit.a
          e.Unit.a = {}
        end
      end,
      function(e)
        local all = {}
        all[e.Unit.sum] = e.Unit.a
        e.Unit.a = {}
        e.Unit.sum = #all[0]
      end,
      function(e)
        local t = e.Unit.sum > 0 and e.Unit.a or e.Unit.b
        for _ = 1, e.Unit.sum do
          e.Unit.sum = #t
          e.Unit.a = {}
        end
      end,
      function(e)
        for i in pairs(e.Unit.a) do
          e.Unit.a = { i }
        end
      end,
    } do
      local _, problem = pcall(function() make({ write = { "Unit" }, each = body, compile = true }):step(1) end)
      assert.matches("can't be compiled: .*copy its values", problem)
    end
  end)

  it("keeps its values within a list's record too, where it is an obstacle", function()
    for _, compile in ipairs { false, true } do
      local world = support.world()
      world:component("Map", { doors = { "list", of = { from = { x = "i8" }, to = { x = "i8" } } } })
      local id = world:spawn { Map = { doors = { { from = { x = 1 }, to = { x = 2 } } } } }
      local function turn(e)
        local door = e.Map.doors[1]
        door.from, door.to = door.to, door.from
        door.to.x = door.to.x + 10
      end
      local _, problem = pcall(function()
        world:system { name = "turn", write = { "Map" }, each = turn, compile = compile }
        world:step(1)
      end)
      if compile then assert.matches("from before an assignment to that group", problem) end
      if not compile then assert.same({ { from = { x = 2 }, to = { x = 11 } } }, world:get(id, "Map").doors) end
    end
  end)
end)

describe("an array or a component that is assigned to", function()
  compiling.with_own_cache(before_each, after_each)

  local SHAPE = { x = "f64", a = { "f64", count = 3 }, b = { "f64", count = 3 }, who = { "entity", count = 3 } }
  SHAPE.inner = { c = { "f64", count = 3 } }

  local function values(n)
    return { x = n, a = { n, 2, 3 }, b = { 4, n, 6 }, who = { n % 2 + 1, nil, 2 }, inner = { c = { 7, 8, n } } }
  end

  local BODIES = {
    function(e)
      e.A.a, e.A.b, e.A.inner.c = e.A.b, e.A.inner.c, e.A.a
      e.A.who, e.B.who = e.B.who, e.A.who
    end,
    function(e)
      e.A, e.B = e.B, e.A
    end,
    function(e)
      local old = e.A
      old.x = old.x + 1
      e.A = e.B
      e.A.x = e.A.x + old.a[1] + #old.b
      e.B = old
    end,
    function(e)
      e.B, e.A = e.A, values(20)
    end,
    function(e)
      local a, whole = e.A.a, e.A
      e.A.a = a
      a[2] = 30
      e.A = whole
      whole.x = 31
    end,
    function(e)
      local a, c = e.A.a, e.A.inner.c
      e.A = values(9)
      for i, number in ipairs(a) do
        e.B.b[i] = number + c[i]
      end
    end,
    function(e)
      for turn = 1, e.A.x + 1 do
        if turn ~= 2 then
          e.A, e.B = e.B, e.A
        end
        e.A.x = e.A.x * 2 + turn
      end
    end,
  }

  local function declare(world)
    world:component("A", SHAPE)
    world:component("B", SHAPE)
    world:resource("Given", { case = "u8" })
    for n = 1, 3 do
      world:spawn { A = values(n), B = values(n + 11) }
    end
    return world
  end

  local function check_rows(world, case)
    for n = 1, 3 do
      local model = { A = values(n), B = values(n + 11) }
      BODIES[case](model)
      assert.same(model, { A = world:get(n, "A"), B = world:get(n, "B") }, "case " .. case)
      world:set(n, "A", values(n))
      world:set(n, "B", values(n + 11))
    end
  end

  local function own(e, ctx) BODIES[ctx.res.Given.case](e) end

  local function looped(ctx)
    ctx:each({ write = { "A", "B" } }, function(e) own(e, ctx) end)
  end

  it("keeps what it had, as a table does, from a body's first assignment on", function()
    for case = 1, #BODIES do
      local parallel = { each = own, parallel = true }
      for _, system in ipairs { { each = own }, parallel, { run = looped, edit = { "A", "B" } } } do
        local world = declare(support.world())
        local spec = { name = "s", read = { "Given" }, write = system.each and { "A", "B" }, compile = false }
        world:system(support.merge(spec, system))
        world.res.Given.case = case
        for _ = 1, 2 do
          world:step(1)
          check_rows(world, case)
        end
      end
      local world = declare(support.world())
      world:each({ write = { "A", "B" } }, BODIES[case])
      check_rows(world, case)
    end
  end)

  it("does so in a compiled body", function()
    local script = support.write(support.folder() .. "/cc.sh", ('exec %s "$@" -O0'):format(os.getenv "CC" or "cc"))
    compiling.set("CC", "sh " .. script)
    for _, system in ipairs { { each = own, write = { "A", "B" } }, { run = looped, edit = { "A", "B" } } } do
      local world = declare(support.world())
      world:system(support.merge({ name = "s", read = { "Given" }, compile = true }, system))
      for case = 1, #BODIES do
        world.res.Given.case = case
        world:step(1)
        check_rows(world, case)
      end
    end
  end)

  it("swaps between entities, resources and grids", function()
    for _, compile in ipairs { false, true } do
      local world = declare(support.world())
      for n, name in ipairs { "R", "S" } do
        world:resource(name, { x = { "f64", default = n } })
        world:grid(name .. "Map", { x = { "f64", default = n } }, { size = { 2, 1 } })
      end
      local function trade(e, ctx)
        local last = ctx:get(3, "A")
        if e.id == 1 then
          e.A.a, last.a = last.a, e.A.a
          ctx.res.R, ctx.res.S = ctx.res.S, ctx.res.R
        end
      end
      local function turn(c)
        c.RMap, c.SMap = c.SMap, c.RMap
      end
      world:system { name = "trade", write = { "A", "R", "S" }, edit = { "A" }, compile = compile, each = trade }
      world:system { name = "turn", over = "RMap", write = { "RMap", "SMap" }, compile = compile, each = turn }
      world:step(1)
      assert.same({ { 3, 2, 3 }, { 1, 2, 3 } }, { world:get(1, "A").a, world:get(3, "A").a })
      assert.same({ 2, 1 }, { world.res.R.x, world.res.S.x })
      assert.same({ 2, 1 }, { world:cell("RMap", 1, 0).x, world:cell("SMap", 1, 0).x })
    end
  end)

  it("takes a later write to its table only if that would go nowhere, and not from scratch space", function()
    local function body(e)
      local spent, used, scratch = { x = 1 }, { x = 1 }, {}
      e.A = spent
      spent.x = 2
      e.B = used
      used.x = used.x + 6
      for i = 1, 2 do
        scratch[1] = used.x + i
        e.B[i == 1 and "a" or "b"] = scratch
      end
    end
    for _, compile in ipairs { false, true } do
      local world = declare(support.world())
      world:system { name = "s", write = { "A", "B" }, each = body, compile = compile }
      world:step(1)
      local b = world:get(1, "B")
      assert.same({ 2, 1, 8, 9 }, { world:get(1, "A").x, b.x, b.a[1], b.b[1] })
    end
  end)

  it("stays in view when only some of its fields are given", function()
    local function body(e)
      local held = e.A
      e.A = { x = 5 }
      held.x = held.x + 1
    end
    for _, compile in ipairs { false, true } do
      local world = declare(support.world())
      world:system { name = "s", write = { "A" }, each = body, compile = compile }
      world:step(1)
      assert.same({ 6, 6 }, { world:get(1, "A").x, world:get(3, "A").x })
    end
  end)

  it("refuses a write to what it had", function()
    for _, body in ipairs {
      function(e)
        local old = e.A
        e.A = e.B
        old.x = 2
      end,
      function(e)
        local old = e.A.a
        e.A.a = {}
        old[1] = 2
      end,
    } do
      for _, compile in ipairs { false, true } do
        local world = declare(support.world())
        local _, problem = pcall(function()
          world:system { name = "s", write = { "A", "B" }, each = body, compile = compile }
          world:step(1)
        end)
        assert.matches("value of A[.a]* .*been replaced.* read the field again", problem)
      end
    end
  end)

  it("takes a view of world.res that has only been assigned to itself", function()
    local world = support.world()
    world:resource("R", SHAPE)
    world:resource("S", SHAPE)
    local held = world.res.R
    held.x = 5
    world.res.R = held
    world.res.S = held
    assert.equal(5, world.res.S.x)
  end)

  it("swaps the arrays of world.res, whose views outlast a table that is assigned", function()
    local world = support.world()
    world:resource("R", SHAPE)
    world:resource("S", SHAPE)
    local res, held = world.res, world.res.R
    res.R = values(1)
    held.a, held.b = held.b, held.a
    assert.same({ 1, 4, 1 }, { held.x, held.a[1], held.b[1] })
    res.R = { x = 7 }
    res.S = held
    assert.equal(7, res.S.x)
  end)

  it("swaps the resources of world.res, and their views show them again from the next tick", function()
    local function script(world)
      world:resource("A", SHAPE)
      world:resource("B", SHAPE)
    end
    for _, body in ipairs {
      function(res)
        res.A, res.B = res.B, res.A
      end,
      function(res)
        local a = res.A
        res.A = res.B
        assert.equal(1, a.x)
        res.B = a
      end,
      function(res)
        local a = res.A
        res.A = values(12)
        res.B = a
      end,
    } do
      local world = support.world():use(script)
      world.res.A, world.res.B = values(1), values(12)
      local held, copy = world.res.A, require("neap.data.handles").copy
      body(world.res)
      assert.same({ values(12), values(1) }, { copy(world.res.A), copy(world.res.B) })
      world:step()
      world:reload(script)
      held.x = held.x + 1
      assert.equal(13, world.res.A.x)
      local saved = world.res.A
      world.res.A = world.res.B
      support.fails(function() saved.x = 0 end, "has been replaced")
      world:step()
      world.res.A = saved
      assert.equal(13, world.res.A.x)
    end
  end)
end)
