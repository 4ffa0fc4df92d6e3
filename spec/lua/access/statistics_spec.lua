local support = require "spec.support"

local STATES = { "well", "sick", "immune" }

local function town(count, options, storage)
  local world = support.world(options)
  local fields = { age = "f32", debt = "f64", coins = "i16", big = "u32", voted = "bool", name = "string" }
  fields.state = { "enum", unpack(STATES) }
  world:component("Person", fields, storage)
  world:component("Team", { rank = "u8" }, { shared = true })
  world:component "Rich"
  for part = 1, 3 do
    world:spawn_many(count / 3, { Person = {}, Team = { rank = part }, Rich = part == 2 and {} or nil }, function(e)
      local person = e.Person
      person.age, person.debt, person.coins = 90 * world:random(), world:normal(1, 1e3), world:random(-5, 40)
      person.big, person.voted = world:random(2 ^ 32 - 1), world:random() < 0.3
      person.state, person.name = STATES[world:random(3)], "n" .. world:random(4)
    end)
  end
  return world
end

local function declare_all(world, path, filters)
  for kind in ("sum mean sd min max median quantile gini"):gmatch "%S+" do
    local spec = { [kind] = path, q = kind == "quantile" and { 0, 0.33, 1 } or nil }
    for key, value in pairs(filters or {}) do
      spec[key] = value
    end
    world:metric(kind, spec)
  end
end

local function by_hand(list)
  table.sort(list)
  local n, sum, squares, pairs_apart = #list, 0, 0, 0
  for i, value in ipairs(list) do
    sum, pairs_apart = sum + value, pairs_apart + 2 * ((i - 1) * value - sum)
  end
  for _, value in ipairs(list) do
    squares = squares + (value - sum / n) ^ 2
  end
  local function quantile(q)
    local at = 1 + q * (n - 1)
    return list[math.floor(at)] + (list[math.ceil(at)] - list[math.floor(at)]) * (at % 1)
  end
  local expected = { sum = sum, mean = sum / n, sd = math.sqrt(squares / (n - 1)), min = list[1], max = list[n] }
  expected.median, expected.gini = quantile(0.5), pairs_apart / (2 * n * sum)
  expected.quantile_0, expected["quantile_0.33"], expected.quantile_1 = list[1], quantile(0.33), list[n]
  return expected
end

local function assert_near(expected, measured, what)
  for name, value in pairs(expected) do
    assert.near(value, measured[name], 1e-9 * math.abs(value), what .. " " .. name)
  end
end

describe("built-in metrics", function()
  after_each(support.cleanup)

  it("agree with a loop, for each type, filter and kind of storage", function()
    local filters = { {}, { with = { "Rich" } }, { without = { "Rich" }, where = "Person.state == sick" } }
    filters[4] = { where = { "Team.rank > 1", "Person.age < 30" } }
    for _, storage in ipairs { {}, { sparse = true } } do
      for path in ("Person.age Person.debt Person.coins Person.big Person.voted Team.rank"):gmatch "%S+" do
        for i, filter in ipairs(filters) do
          local world, list, component, field = town(2400, nil, storage), {}, path:match "(.*)%.(.*)"
          declare_all(world, path, filter)
          local query = { read = { component }, with = filter.with, without = filter.without, where = filter.where }
          world:metric("count", { count = query.read, with = query.with, without = query.without, where = query.where })
          world:each(query, function(e)
            local value = e[component][field]
            list[#list + 1] = value == true and 1 or value or 0
          end)
          assert_near(by_hand(list), world:measure(), path .. i)
          assert.equal(#list, world:measure().count)
          world:close()
        end
      end
    end
  end)

  it("have the same bits on 1, 2 and 8 threads, without SIMD and after a load, and a sum has a reduction's", function()
    for _, path in ipairs { "Person.debt", "Person.coins" } do
      local first, snapshot, field = nil, nil, path:match "%.(.*)"
      for _, threads in ipairs { 1, 2, 8 } do
        local world = town(snapshot and 0 or 150000, { threads = threads, simd = threads == 2 and "baseline" or nil })
        world:resource("Total", { sum = "f64" })
        world:system {
          name = "add",
          read = { "Person" },
          where = "Person.age > 9",
          reduce = { ["Total.sum"] = "sum" },
          each = function(e, ctx) ctx:reduce("Total.sum", e.Person[field]) end,
        }
        declare_all(world, path, { where = "Person.age > 9" })
        if snapshot then world:restore(snapshot) end
        snapshot = snapshot or world:snapshot()
        world:step()
        local hash = world:hash()
        first = first or world:measure()
        assert.same(first, world:measure())
        assert.equal(world.res.Total.sum, first.sum)
        assert.equal(hash, world:hash())
      end
    end
  end)

  it("count by an enum, a bool, or listed values", function()
    local world, expected = town(3000), { coins_99 = 0, name_nobody = 0 }
    world:metric("state", { count_by = "Person.state" })
    world:metric("voted", { count_by = "Person.voted" })
    world:metric("coins", { count_by = "Person.coins", values = { 7, -5, 99 } })
    world:metric("name", { count_by = "Person.name", values = { "n2", "nobody" } })
    world:each({ read = { "Person" } }, function(e)
      local p = e.Person
      local columns = { "state_" .. p.state, "voted_" .. tostring(p.voted) }
      if p.coins == 7 or p.coins == -5 then table.insert(columns, "coins_" .. p.coins) end
      if p.name == "n2" then table.insert(columns, "name_n2") end
      for _, column in ipairs(columns) do
        expected[column] = (expected[column] or 0) + 1
      end
    end)
    local hash = world:hash()
    assert.same(expected, world:measure())
    assert.equal(hash, world:hash())
  end)

  it("count whole numbers at the ends of their types", function()
    local world = town(0)
    world:spawn_many(9, { Person = {} }, function(e, i)
      e.Person.big, e.Person.voted = i < 9 and 2 ^ 32 - i or 0, i < 9
    end)
    world:metric("big", { count_by = "Person.big", values = { 2 ^ 32 - 1, 0, -1, 2 ^ 32 }, where = "Person.voted" })
    assert.same({ big_4294967295 = 1, big_0 = 0, ["big_-1"] = 0, big_4294967296 = 0 }, world:measure())
  end)

  it("measure a grid's cells", function()
    local world, list = support.world(), {}
    world:grid("Map", { heat = "f32" }, { size = { 70, 41 } })
    world:grid("Soil", { wet = "bool" }, { size = { 70, 41 } })
    world:each({ over = "Map", write = { "Map", "Soil" } }, function(c)
      c.Map.heat, c.Soil.wet = world:random(), world:random() < 0.5
      if c.Soil.wet then list[#list + 1] = c.Map.heat end
    end)
    declare_all(world, "Map.heat", { where = "Soil.wet" })
    world:metric("wet", { count = "Map", where = "Soil.wet" })
    world:metric("cells", { count = "Map" })
    assert_near(by_hand(list), world:measure(), "Map.heat")
    assert.same({ #list, 70 * 41 }, { world:measure().wet, world:measure().cells })
  end)

  it("have no value with too few rows, and are NaN if a value is", function()
    local world = town(0)
    declare_all(world, "Person.age", { where = "not Person.voted" })
    world:metric("all", { count = true })
    assert.same({ sum = 0, all = 0 }, world:measure())
    local id = world:spawn { Person = { age = 0 / 0, voted = true } }
    world:spawn { Person = { age = 0 } }
    local zeros = { sum = 0, mean = 0, min = 0, max = 0, median = 0, gini = 0, quantile_0 = 0, quantile_1 = 0, all = 2 }
    zeros["quantile_0.33"] = 0
    assert.same(zeros, world:measure())
    world:set(id, "Person", { voted = false })
    for name, value in pairs(world:measure()) do
      assert(name == "all" or value ~= value, name)
    end
  end)

  it("follow a component that is extended", function()
    local world = town(30)
    world:metric("age", { mean = "Person.age" })
    local before = world:measure()
    world:extend("Person", { aaa = "f64" })
    assert.same(before, world:measure())
  end)

  it("give the CSV a column for each value", function()
    local script = [[return function(world)
      world:component("Health", { state = { "enum", "well", "sick" }, days = "u8" })
      world:setup(function() world:spawn_many(3, { Health = {} }) end)
      world:metric("state", { count_by = "Health.state" })
      world:metric("days", { mean = "Health.days", where = "Health.state == sick" })
    end]]
    local _, out = support.neap("run", support.write(support.folder() .. "/s.lua", script), "--ticks", 0, "--csv", "-")
    assert.equal("tick,state_well,state_sick,days\n0,3,0,\n", out)
  end)

  it("say what is wrong with a declaration, and declare nothing", function()
    local world = town(0)
    world:grid("Map", { heat = "f32", layers = { "u8", count = 2 } }, { size = { 2, 2 } })
    world:metric("m_sick", function() return 1 end)
    for message, spec in pairs {
      ['did you mean "mean"'] = { maen = "Person.age" },
      ['did you mean "age"'] = { mean = "Person.agee" },
      ["must be a field"] = { mean = "Person" },
      ["names no statistic"] = { with = { "Rich" } },
      ["both max and min"] = { min = "Person.age", max = "Person.age" },
      ["needs a q"] = { quantile = "Person.age" },
      ["not 90"] = { quantile = "Person.age", q = 90 },
      ["try count_by"] = { mean = "Person.state" },
      ["list the values"] = { count_by = "Person.coins" },
      ["use count with a where"] = { count_by = "Person.age" },
      ['no value "dead"'] = { count_by = "Person.state", values = { "dead" } },
      ["count takes a component"] = { count = "Person.age > 3" },
      ["an array"] = { sum = "Map.layers" },
      ["have no components"] = { sum = "Map.heat", with = { "Rich" } },
      ["the cells of Map"] = { sum = "Map.heat", where = "Person.voted" },
      ['"m_sick" is already declared'] = { count_by = "Person.state" },
    } do
      support.fails(function() world:metric("m", spec) end, message, "statistics_spec.lua:")
    end
    assert.same({ m_sick = 1 }, world:measure())
  end)
end)

describe("a built-in metric with by", function()
  after_each(support.cleanup)

  it("has a column for each value, which is nil for a group with no rows", function()
    local world = support.world()
    world:component("Person", { age = "u8", voted = "bool" })
    world:component("Job", { kind = { "enum", "none yet", '"cook"', "1st and last" } })
    for i, kind in ipairs { "none yet", "1st and last", "1st and last", "1st and last" } do
      world:spawn { Person = { age = 10 * i, voted = i > 2 }, Job = { kind = kind } }
    end
    world:spawn { Person = { age = 1 } }
    world:metric("age", { mean = "Person.age", by = "Job.kind", where = "Person.age < 40" })
    world:metric("n", { count = "Job", by = "Person.voted" })
    world:metric("q", { quantile = "Person.age", q = { 0, 1 }, by = "Person.voted" })
    local expected = { ["age_none yet"] = 10, ["age_1st and last"] = 25, n_false = 2, n_true = 2 }
    expected.q_false_0, expected.q_false_1, expected.q_true_0, expected.q_true_1 = 1, 20, 30, 40
    assert.same(expected, world:measure())
    support.fails(function() world:metric("x", { count = true, by = "Person.age" }) end, "by takes an enum or a bool")
  end)

  it("groups a grid's cells", function()
    local world = support.world()
    world:grid("Map", { heat = { "f32", default = 2 }, wet = "bool" }, { size = { 3, 2 } })
    world:metric("heat", { sum = "Map.heat", by = "Map.wet" })
    assert.same({ heat_false = 12, heat_true = 0 }, world:measure())
  end)
end)
