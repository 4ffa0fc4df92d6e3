-- Built-in metrics over a million rows, against a tick of one light kernel over the same rows.
local MANY, ABOUT_ONE = 1e6, { at_most = 1.5 }

local METRICS = {
  { "count with a where", { count = "Person", where = "Person.age > 64" }, ABOUT_ONE },
  { "mean", { mean = "Person.age" }, ABOUT_ONE },
  { "mean with a where", { mean = "Person.age", where = "Person.state == sick" } },
  { "max", { max = "Person.age" } },
  { "sd", { sd = "Person.age" } },
  { "count_by", { count_by = "Person.state" } },
  { "gini of whole numbers", { gini = "Person.coins" } },
  { "median of floats", { median = "Person.age" } },
}

local STATES = { "well", "sick", "immune" }

local function people(bench, threads)
  local world = bench.world { threads = threads }
  world:component("Person", { age = "f32", coins = "u32", state = { "enum", unpack(STATES) } })
  world:spawn_many(MANY, { Person = {} }, function(e)
    e.Person.age, e.Person.coins, e.Person.state = 90 * world:random(), world:random(500), STATES[world:random(3)]
  end)
  return world
end

return function(bench)
  for _, row in ipairs(METRICS) do
    local world, movers = people(bench, 1), bench.movers(MANY)
    world:metric("m", row[2])
    movers:system { name = "move", kernel = "motion.integrate" }
    local metric, kernel = bench.medians(bench.repeated(world.measure, world), bench.ticks(movers))
    bench.ratio(row[1] .. " / a light kernel", metric, kernel, row[3])
    bench.close()
  end
end
