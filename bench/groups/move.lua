-- position += velocity * dt over 1M entities on one thread, against the same loops with no engine.
local ffi = require "ffi"

ffi.cdef [[
  void *aligned_alloc(size_t alignment, size_t size);
  void bare_move(float *x, float *y, const float *vx, const float *vy, float dt, uint32_t count);
]]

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

-- Each starts on a cache line, and at its own place in a page: equal places would make loads wait on stores.
local function columns()
  local list = {}
  for column, value in ipairs { 0, 0, 1, 2 } do
    list[column] = ffi.cast("float *", ffi.C.aligned_alloc(4096, 4096 * (math.ceil(COUNT / 1024) + 1))) + 208 * column
    for i = 0, COUNT - 1 do
      list[column][i] = value
    end
  end
  return list
end

local function plain_ticks(loops)
  local x, y, vx, vy = unpack(columns())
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

return function(bench)
  local world, library = bench.movers(COUNT), ffi.load(bench.library "bare")
  world:system { name = "move", kernel = "motion.integrate" }
  local kernel, bare = bench.medians(bench.ticks(world), plain_ticks { function(...) library.bare_move(...) end })
  bench.ratio("kernel / bare C loop", kernel, bare, { at_most = 1.1 })

  measure_each(bench, "Lua each", 1)
  measure_each(bench, "Lua each over a kernel's component", 1, true)
  measure_each(bench, SYSTEMS .. " Lua systems", SYSTEMS)
end
