-- position += velocity * dt over 1M entities on one thread, against the same loops with no engine.
local ffi = require "ffi"
local columns = require "bench.columns"

local COUNT, SYSTEMS, DT = 1e6, 40, 1 / 60

-- Both are compiled afresh for each system, so that no two share a function or its traces.
local EACH = [[
  return function(e, ctx)
    e.Position.x = e.Position.x + e.Velocity.x * ctx.dt
    e.Position.y = e.Position.y + e.Velocity.y * ctx.dt
  end
]]
local RAW = [[
  return function(x, y, vx, vy, dt, count)
    for i = 0, count - 1 do
      x[i] = x[i] + vx[i] * dt
      y[i] = y[i] + vy[i] * dt
    end
  end
]]

local function plain_ticks(loops)
  local x, y, vx, vy = columns.movers(COUNT)
  return function(n)
    for _ = 1, n do
      for _, loop in ipairs(loops) do
        loop(x, y, vx, vy, DT, COUNT)
      end
    end
  end
end

-- From tick to tick inside one step. The median, since the JIT's traces count as Lua's memory too.
local function garbage(world)
  local heap, ticks, made = ffi.new "double[12]", 0, {}
  world:system {
    name = "weigh",
    run = function()
      heap[ticks], ticks = collectgarbage "count" * 1024, ticks + 1
    end,
  }
  collectgarbage "stop"
  world:step(12)
  collectgarbage "restart"
  for i = 1, 11 do
    made[i] = heap[i] - heap[i - 1]
  end
  table.sort(made)
  return made[6]
end

local function measure_each(bench, label, systems, shared)
  local world, loops = bench.movers(COUNT), {}
  for i = 1, systems do
    loops[i] = assert(loadstring(RAW))()
    local body = assert(loadstring(EACH))()
    world:system { name = "move" .. i, read = { "Velocity" }, write = { "Position" }, each = body }
  end
  -- It runs too seldom to be timed. Lua must still look for odd NaNs in whatever a kernel can write.
  if shared then world:system { name = "native", kernel = "motion.integrate", every = 1e6 } end
  local each, raw = bench.medians(bench.ticks(world), plain_ticks(loops))
  bench.ratio(label .. " / raw FFI loop", each, raw, { at_most = 1.25 })
  bench.report(label .. ", garbage a tick", garbage(world), "B", { at_most = 0 })
end

-- Each archetype has its own mix of ten tags.
local function archetypes(bench, count)
  local world = bench.movers(0)
  for tag = 0, 9 do
    world:component("Tag" .. tag)
  end
  for number = 1, count do
    local values = { Position = {}, Velocity = { x = 1, y = 2 } }
    for tag = 0, 9 do
      values["Tag" .. tag] = bit.band(number, 2 ^ tag) > 0 or nil
    end
    world:spawn_many(COUNT / count, values)
  end
  return world
end

return function(bench)
  local world, scattered, library = bench.movers(COUNT), archetypes(bench, 1000), columns.library(bench)
  world:system { name = "move", kernel = "motion.integrate" }
  scattered:system { name = "move", kernel = "motion.integrate" }
  local kernel, bare, many =
    bench.medians(bench.ticks(world), plain_ticks { function(...) library.bare_move(...) end }, bench.ticks(scattered))
  bench.ratio("kernel / bare C loop", kernel, bare, { at_most = 1.05 })
  bench.ratio("kernel over 1,000 archetypes / over one", many, kernel, { at_most = 1.3 })
  bench.close()

  measure_each(bench, "Lua each", 1)
  measure_each(bench, "Lua each over a kernel's component", 1, true)
  measure_each(bench, SYSTEMS .. " Lua systems", SYSTEMS)
end
