-- Bodies that use lists give the same hashes and errors compiled as in Lua. The cases of a group are one body, which
-- runs the case that a resource chooses, so that a group needs one run of the C compiler.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local ITEMS, ROUTE = { "wood", "bread", "stone" }, { { x = 1, y = 2 }, { x = 3 } }

local function declare(world)
  local fields = {
    numbers = { "list", of = "f32" },
    items = { "list", of = { "enum", unpack(ITEMS) } },
    friends = { "list", of = "entity" },
    path = { "list", of = { x = "i16", y = { "i16", default = 9 }, by = { name = { "string", default = "?" } } } },
    sum = "f64",
  }
  world:component("Unit", fields)
  world:component("Other", fields)
  world:resource("Game", fields)
  world:event("Told", fields)
  world:resource("Given", { case = "u8", changes = "f64" })
  local function count(e, ctx) ctx:reduce("Given.changes", e.id) end
  world:system {
    name = "count",
    changed = { "Other" },
    reduce = { ["Given.changes"] = "sum" },
    compile = false,
    each = count,
  }
  world:setup(function()
    for i = 1, 20 do
      local unit = { numbers = { i, 2.5, 1 }, items = { "bread" }, path = { { x = i }, { x = 5, y = i }, { x = 2 } } }
      world:spawn { Unit = i % 5 > 0 and unit or {}, Other = unit }
    end
    world:emit("Told", { items = ITEMS, path = ROUTE })
  end)
end

local function outcome(world, start, case)
  world:restore(start)
  world.res.Given.case = case
  local ok, problem = pcall(world.step, world, 4)
  return ok and world:hash() or problem
end

---Returns what each case comes to.
local function compare(spec, cases)
  local function body(e, ctx) cases[ctx.res.Given.case](e.Unit, e, ctx) end
  local outcomes = {}
  for _, compile in ipairs { false, true } do
    local world = support.world():use(declare)
    local system = { name = "s", write = { "Unit" }, read = { "Given" }, compile = compile, each = body }
    world:system(support.merge(system, spec))
    world:step(0)
    local start = world:snapshot()
    for case = 1, #cases do
      outcomes[case] = outcomes[case] or outcome(world, start, case)
      if compile then assert.equal(outcomes[case], outcome(world, start, case), "case " .. case) end
    end
  end
  return outcomes
end

local function succeed(outcomes)
  for _, result in ipairs(outcomes) do
    assert.matches("^%x+$", result)
  end
end

local function mix(u, number) u.sum = (u.sum * 31 + (number or -1)) % 1000003 end

---Optimising the longer bodies would take most of this file's time.
local function skip_optimising()
  local script = support.write(support.folder() .. "/cc.sh", ('exec %s "$@" -O0'):format(os.getenv "CC" or "cc"))
  compiling.set("CC", "sh " .. script)
end

describe("a compiled body", function()
  compiling.with_own_cache(before_each, after_each)

  it("reads and changes lists of single values as Lua does", function()
    succeed(compare({}, {
      function(u, _, ctx)
        local t = u.numbers
        for _ = 1, 60 do
          local choice, i, item = ctx:random(8), ctx:random(#t + 1), ctx:random(99) / 3
          if choice <= 2 then t[#t + 1] = item end
          if choice == 3 then table.insert(t, i, item) end
          if choice == 4 then mix(u, table.remove(t, i)) end
          if choice == 5 then mix(u, select("#", table.remove(t))) end
          if choice == 6 then t[#t] = nil end
          if choice == 7 then t[i] = item end
          if choice == 8 then mix(u, t[i / 2]) end
        end
      end,
      function(u, _, ctx)
        table.insert(u.items, ITEMS[ctx:random(3)])
        table.sort(u.items)
        for i, item in pairs(u.items) do
          mix(u, item == "wood" and i or #table.concat(u.items, "+"))
          if i == 2 then table.remove(u.items, 1) end
        end
        local a, b = unpack(u.numbers)
        u.numbers = a and { b or 0, a, u.sum } or {}
      end,
      function(u, e, ctx)
        u.friends[#u.friends + 1] = e.id == 1 and ctx:spawn { Other = { friends = u.friends } } or e.id
        local odd = {}
        for _, id in ipairs(u.friends) do
          if id > 2 ^ 46 or id % 2 == 1 then odd[#odd + 1] = id end
        end
        u.friends, u.items = odd, ITEMS
      end,
    }))
  end)

  it("keeps the view of a record with that record, as Lua does", function()
    skip_optimising()
    succeed(compare({}, {
      function(u, _, ctx)
        local held = {}
        for _ = 1, 40 do
          local t = u.path
          local choice, i, j = ctx:random(8), ctx:random(#t + 1), ctx:random(#t + 1)
          if choice <= 2 then table.insert(t, i, { x = ctx:random(99), by = choice == 1 and { name = "n" } or nil }) end
          if choice == 3 then table.remove(t, i) end
          if choice == 4 then t[#t] = nil end
          if choice == 5 then t[i] = { y = j } end
          if choice == 6 and t[i] and t[j] then
            t[i], t[j] = t[j], t[i]
          end
          if choice == 7 and i == 1 then u.path = ROUTE end
          held[ctx:random(3)] = u.path[j]
          local seen = held[ctx:random(3)]
          mix(u, seen and seen.x + seen.y + #seen.by.name)
        end
      end,
      function(u)
        local kept = {}
        for _, step in ipairs(u.path) do
          step.x = step.x - 1
          if step.x > 0 then kept[#kept + 1] = step end
        end
        u.path = kept
      end,
      function(u)
        local step = u.path[1]
        if not step then return end
        table.remove(u.path, 1)
        step.y, step.by = step.y + 0.5, { name = "again" }
        mix(u, step.y)
        table.insert(u.path, step)
      end,
    }))
  end)

  it("sends lists, and edits those of others, as Lua does", function()
    skip_optimising()
    local spec = { write = { "Unit", "Game" }, edit = { "Other" }, emit = { "Told" }, consume = { "Told" } }
    succeed(compare(spec, {
      function(u, e, ctx)
        for told in ctx:events "Told" do
          mix(u, #told.items + (told.path[1] and told.path[1].x or 0))
        end
        ctx:emit("Told", { path = u.path, items = { "stone" } })
        table.sort(u.path, function(a, b) return a.x < b.x end)
        local last = table.remove(u.path)
        ctx:set(e.id, "Other", { numbers = u.numbers, path = { last } })
        u.numbers[1] = ctx.tick
      end,
      function(u, e, ctx)
        local other = ctx:get(e.id % 7 + 1, "Other")
        if e.id > ctx.tick * 2 then return end
        other.path[1].x, other.numbers[2] = e.id, 7
        ctx.res.Game.path = other.path
        e.Unit = { path = ctx.res.Game.path, numbers = { u.sum } }
        ctx:each({ write = { "Other" } }, function(row)
          if row.id == e.id + 10 then table.insert(row.Other.path, other.path[2]) end
        end)
      end,
    }))
  end)

  it("fails as Lua does where a list is misused", function()
    skip_optimising()
    local outcomes = compare({}, {
      function(u) u.numbers[#u.numbers + 2] = 1 end,
      function(u) table.insert(u.numbers, u.sum - 0.5, 1) end,
      function(u) u.numbers[1] = nil end,
      function(u) u.numbers = { 1, u.numbers[9], 3 } end,
      function(u) u.numbers = u.sum end,
      function(u) table.insert(u.items, u.sum) end,
      function(u) u.friends[1] = u.sum > 0 end,
      function(u) return u.path[u.sum > 0] end,
      function(u) u.path = { u.sum } end,
      function(u)
        u.numbers = { 1, 2, 3, 4, 5 }
        table.sort(u.numbers, function() return true end)
      end,
      function(u)
        local first = u.path[1]
        u.path[1] = u.path[2]
        first.x = 1
      end,
      function(u)
        local first = u.path[1]
        u.path[1], u.path[2] = u.path[2], first
        u.path[2].x = 5
        u.sum = first.x
      end,
      function(u)
        local first = u.path[1]
        for _ = 1, 2100 do
          table.insert(u.path, 2, {})
          table.remove(u.path, 2)
        end
        u.sum = first.x
      end,
    })
    for case, result in ipairs(outcomes) do
      assert.matches("^spec/[^:]*_spec.lua:%d+: ", result, nil, nil, "case " .. case)
    end
  end)

  it("sorts in a loop that finds its record anew in each turn", function()
    local function find(path, x)
      for _, point in ipairs(path) do
        if point.x == x then return point end
      end
    end
    local function stow(u)
      for x = 1, 6 do
        local point = find(u.path, x)
        if point then
          point.y = point.y + x
        else
          table.insert(u.path, 1, { x = x })
        end
        table.sort(u.path, function(a, b) return a.x < b.x end)
      end
    end
    succeed(compare({}, { stow }))

    local function keep(e)
      local kept
      for x = 1, 6 do
        kept = find(e.Unit.path, x) or kept
        if kept then kept.y = x end
        table.sort(e.Unit.path, function(a, b) return a.x < b.x end)
      end
    end
    local world = support.world():use(declare)
    support.fails(
      function() world:system { name = "s", write = { "Unit" }, compile = true, each = keep } end,
      "this view of a record is from before table.sort"
    )
  end)

  it("can't keep the view of a record through a sort", function()
    local function body(e)
      local first = e.Unit.path[1]
      table.sort(e.Unit.path, function(a, b) return a.x < b.x end)
      e.Unit.sum = first.x
    end
    local world = support.world():use(declare)
    support.fails(
      function() world:system { name = "s", write = { "Unit" }, compile = true, each = body } end,
      "this view of a record is from before table.sort"
    )
  end)
end)
