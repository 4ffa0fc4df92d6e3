-- What a background step gains, how long `advance` waits for one, and what a task costs.
local ROUNDS, TASKS = 250000, 100000

local function with_pack(bench, world)
  world:pack(bench.library "beside")
  return world
end

local function two_loads(bench, second)
  local world = with_pack(bench, bench.world())
  world[second](world, { name = "second", kernel = "beside.churn", params = { rounds = ROUNDS } })
  world:system { name = "first", kernel = "beside.churn", params = { rounds = ROUNDS } }
  return bench.ticks(world)
end

-- The calls that run no tick are those that the gate held.
local function held_calls(bench)
  local world, waits = with_pack(bench, bench.world { dt = 1 }), {}
  world:background { name = "slow", kernel = "beside.churn", params = { rounds = 20 * ROUNDS } }
  while #waits < 1000 do
    local start = bench.now()
    if world:advance(1) == 0 then waits[#waits + 1] = bench.now() - start end
  end
  table.sort(waits)
  return waits
end

local function tiny_tasks(bench, threads)
  local world = with_pack(bench, bench.movers(TASKS, { threads = threads }))
  world:task("twice", { kernel = "beside.twice", result = "Position" })
  world:system { name = "ask", kernel = "beside.ask" }
  return bench.ticks(world)
end

return function(bench)
  local overlapped, serial = bench.medians(two_loads(bench, "background"), two_loads(bench, "system"))
  bench.ratio("equal main and background loads / in series", overlapped, serial, { at_most = 0.6 })
  local waits = held_calls(bench)
  bench.ratio("a held advance, 99th percentile / its spin budget", waits[990], 250e-6, { at_most = 1.5 })
  bench.ratio("a held advance, longest of 1,000 / its spin budget", waits[1000], 250e-6)
  bench.close()
  local each = bench.medians(tiny_tasks(bench, 2)) / TASKS
  bench.report("100,000 tiny native tasks, submit to landing, each", each * 1e6, "us", { at_most = 2 })
end
