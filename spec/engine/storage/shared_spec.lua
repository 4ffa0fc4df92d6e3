local model = require "spec.support.model"
local support = require "spec.support"

describe("a shared component", function()
  local world
  local function declare(w)
    w:component("Team", { id = "i32", name = { "string", default = "none" } }, { shared = true })
    w:component("Value", { n = "i32" })
  end
  before_each(function() world = support.world():use(declare) end)
  after_each(support.cleanup)

  local function teams()
    local list = {}
    world:each({ read = { "Team" } }, function(e) list[#list + 1] = e.Team.id .. e.Team.name end)
    return table.concat(list, " ")
  end

  it("has one table for each value", function()
    world:spawn { Team = {} }
    world:step()
    local before = world:stats().tables
    for i = 1, 300 do
      world:spawn { Team = { id = i % 3 } }
    end
    assert.equal(before + 2, world:stats().tables)
  end)

  it("is changed by `set` for one entity, which keeps its other fields and components", function()
    local values = { Team = { id = 1, name = "red" }, Value = { n = 5 } }
    local first, second, third = world:spawn(values), world:spawn(values), world:spawn(values)
    world:set(first, "Team", { id = 2 })
    world:system { name = "rename", run = function(ctx) ctx:set(second, "Team", { name = "blue" }) end }
    world:step()
    assert.same({ id = 2, name = "red" }, world:get(first, "Team"))
    assert.same({ id = 1, name = "blue" }, world:get(second, "Team"))
    assert.same({ id = 1, name = "red" }, world:get(third, "Team"))
    assert.same({ n = 5 }, world:get(second, "Value"))
  end)

  it("orders tables by value, whichever came first", function()
    local values = { { id = 2 }, { id = -1 }, { id = 256 }, { id = 2, name = "b" }, { id = 2, name = "a" } }
    for _, value in ipairs(values) do
      world:spawn { Team = value }
    end
    local forwards = teams()
    world = support.world():use(declare)
    for i = #values, 1, -1 do
      world:spawn { Team = values[i] }
    end
    assert.equal(forwards, teams())
    assert.equal("-1none 2a 2b 2none 256none", forwards)
  end)

  it("puts every NaN in one group", function()
    world:component("Real", { x = "f32" }, { shared = true })
    world:spawn { Real = { x = 0 / 0 } }
    local before = world:stats().tables
    world:spawn { Real = { x = math.abs(0 / 0) } }
    assert.equal(before, world:stats().tables)
  end)

  it("may hold the placeholder of a spawn", function()
    world:component("Squad", { leader = "entity" }, { shared = true })
    local veteran = world:spawn {}
    world:system {
      name = "form",
      run = function(ctx)
        local leader = ctx:spawn { Value = { n = 1 } }
        ctx:spawn { Squad = { leader = leader } }
        ctx:add(veteran, "Squad", { leader = leader })
      end,
    }
    world:step()
    local leader, found = model.ids(world, { with = { "Value" } })[1], {}
    world:each({ read = { "Squad" } }, function(e) found[#found + 1] = e.Squad.leader end)
    assert.same({ leader, leader }, found)
  end)

  it("counts as changed only when the value differs", function()
    local id, ticks = world:spawn { Team = {} }, {}
    world:system { name = "set", run = function(ctx) ctx:set(id, "Team", { id = ctx.tick < 3 and 0 or 1 }) end }
    world:system { name = "watch", changed = { "Team" }, each = function(_, ctx) ticks[#ticks + 1] = ctx.tick end }
    world:step(6)
    assert.same({ 1, 4 }, ticks)
  end)

  it("can be looked up", function()
    world:spawn_many(5, { Team = { id = 3 } })
    local id = world:spawn { Team = { id = 3 } }
    world:system {
      name = "ask",
      phase = "manual",
      lookup = { "Team" },
      run = function(ctx) return ctx:get(id, "Team").id end,
    }
    assert.equal(3, world:run "ask")
  end)

  it("can't be written in place", function()
    world:spawn { Team = {} }
    local function write(e) e.Team.id = 1 end
    support.fails(function() world:system { name = "write", write = { "Team" }, each = write } end, "shared", "set")
    support.fails(function() world:system { name = "edit", edit = { "Team" }, run = print } end, "shared", "set")
    support.fails(function() world:each({ write = { "Team" } }, write) end, "shared", "set")
    support.fails(function() world:spawn_many(2, { Team = {} }, write) end, "Team")
    assert.equal("0none", teams())
  end)

  it("reaches a kernel as a column, and is set by one, on any number of threads", function()
    local pack = support.library "values"
    local _, last = model.threaded(function(w)
      w:use(declare):pack(pack)
      w:component("Expected", { n = "i32" })
      w:spawn_many(20000, { Team = { id = 1 }, Value = {}, Expected = {} })
      w:system { name = "pay", kernel = "values.pay" }
      w:system { name = "defect", kernel = "values.defect" }
      w:system {
        name = "expect",
        read = { "Team" },
        write = { "Expected" },
        each = function(e) e.Expected.n = e.Expected.n + e.Team.id end,
      }
    end, 4)
    local right, total = 0, 0
    last:each({ read = { "Value", "Expected" } }, function(e)
      right, total = right + (e.Value.n == e.Expected.n and 1 or 0), total + e.Value.n
    end)
    assert.equal(20000, right)
    assert.is_true(total > 4 * 20000)
  end)

  it("keeps memory flat over 1M distinct values that pass by command #slow", function()
    local passed = 0
    world:spawn_many(10, { Team = {}, Value = {} })
    world:system {
      name = "pass",
      with = { "Team" },
      each = function(e, ctx)
        passed = passed + 1
        ctx:set(e.id, "Team", { id = passed })
      end,
    }
    model.flat(world, 99, function() world:step(1000) end)
    assert.equal(1e6, passed)
    assert.is_true(world:stats().tables < 1000)
  end)

  it("keeps memory flat over distinct values that pass between ticks", function()
    local id, passed = world:spawn { Team = {} }, 0
    model.flat(world, 10, function()
      for _ = 1, 2000 do
        passed = passed + 1
        world:set(id, "Team", { name = "team " .. passed })
        world:despawn(world:spawn { Team = { id = passed } })
      end
    end)
  end)

  it("takes little memory for each of many small groups, and gives it back", function()
    local ids, empty = {}, world:stats().memory
    for i = 1, 10000 do
      ids[i] = world:spawn { Team = { id = i }, Value = {} }
    end
    local full = world:stats().memory - empty
    assert.is_true(full < 10000 * 4096, full .. " bytes")
    for _, id in ipairs(ids) do
      world:despawn(id)
    end
    world:step(200)
    assert.is_true(world:stats().memory - empty < full / 4)
  end)
end)
