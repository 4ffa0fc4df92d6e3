-- A Lua body on every core, against the same body on the main thread.
local COUNT = 2e5

-- Loaded afresh for each world, so that neither runs the other's traces.
local ORBIT = [[
  return function(e, ctx)
    local p, v, dt = e.Position, e.Velocity, ctx.dt
    local square = p.x * p.x + p.y * p.y + 1
    local pull = 10 * dt / (square * math.sqrt(square))
    v.x, v.y = v.x - p.x * pull + (ctx:random() - 0.5) * dt, v.y - p.y * pull
    p.x, p.y = p.x + v.x * dt, p.y + v.y * dt
  end
]]

local function ticks(bench, threads, parallel)
  local world = bench.movers(COUNT, { threads = threads })
  local body = assert(loadstring(ORBIT))()
  world:system { name = "orbit", write = { "Position", "Velocity" }, parallel = parallel, compile = false, each = body }
  return bench.ticks(world)
end

return function(bench)
  local serial, shared = bench.medians(ticks(bench, 1, false), ticks(bench, 2, true))
  bench.ratio("main thread / parallel on 2 threads", serial, shared, { at_least = 1.8 })
end
