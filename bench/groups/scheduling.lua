-- What the scheduler itself costs: for each run of a tiny kernel, and for making a plan.
local columns = require "bench.columns"
local ffi = require "ffi"

local KERNELS, ROWS = 100, 10

local function bare_calls(bench)
  local library, sets = columns.library(bench), ffi.new("float *[?]", KERNELS * 4)
  local all = { columns.movers(KERNELS * 16) }
  for i = 0, KERNELS * 4 - 1 do
    sets[i] = all[i % 4 + 1] + math.floor(i / 4) * 16
  end
  return function(n)
    for _ = 1, n do
      library.bare_moves(sets, KERNELS, 1 / 60, ROWS)
    end
  end
end

-- A component for every ten systems, and a constraint on every third system.
local function crowded(bench, count)
  local world, components = bench.world(), count / 10
  for i = 1, components do
    world:component("C" .. i, { x = "f32", y = "f32" })
  end
  for i = 1, count do
    local written = world:random(components)
    world:system {
      name = "s" .. i,
      kernel = "motion.integrate",
      bind = {
        Position = "C" .. written,
        Velocity = "C" .. (written + world:random(components - 1) - 1) % components + 1,
      },
      after = i % 3 == 0 and { "s" .. world:random(i - 1) } or nil,
    }
  end
  return world
end

local function from_nothing(bench, count)
  return function(n)
    for _ = 1, n do
      local world = crowded(bench, count)
      world:step(0)
      world:close()
    end
  end
end

-- Any change of the systems has the next step plan them all again.
local function planning(bench, count)
  local world = crowded(bench, count)
  return function(n)
    local seconds = 0
    for _ = 1, n do
      world:system { name = "extra", run = function() end }
      world:remove_system "extra"
      local start = bench.now()
      world:step(0)
      seconds = seconds + bench.now() - start
    end
    return seconds
  end
end

return function(bench)
  local ticks, bare = bench.medians(bench.ticks(bench.tiny_kernels()), bare_calls(bench))
  local detail = ("%.1f us / %.1f us a tick"):format(ticks * 1e6, bare * 1e6)
  bench.report(
    "100 tiny kernels, more than bare calls, each",
    (ticks - bare) / KERNELS * 1e9,
    "ns",
    { at_most = 50 },
    detail
  )
  local many, few = bench.medians(from_nothing(bench, 10000), from_nothing(bench, 1000))
  bench.ratio("declaring and planning 10,000 systems / 1,000", many, few, { at_most = 15 })
  many, few = bench.medians(planning(bench, 10000), planning(bench, 1000))
  bench.ratio("planning alone, 10,000 systems / 1,000", many, few, { at_most = 15 })
end
