-- Eight move kernels that each depend on the last, against the same loops run one after another with no engine.
local columns = require "bench.columns"

local LENGTH, DT = 8, 1 / 60

local function chain(bench, count, options)
  local world = bench.movers(count, options)
  for i = 1, LENGTH do
    world:system { name = "move" .. i, kernel = "motion.integrate" }
  end
  return bench.ticks(world)
end

local function bare_loops(bench, count)
  local library, x, y, vx, vy = columns.library(bench), columns.movers(count)
  return function(n)
    for _ = 1, n * LENGTH do
      library.bare_move(x, y, vx, vy, DT, count)
    end
  end
end

return function(bench)
  local bare, one, two = bench.medians(bare_loops(bench, 1e6), chain(bench, 1e6), chain(bench, 1e6, { threads = 2 }))
  bench.ratio("1M: bare loops / fused kernels", bare, one, { at_least = 1.5 })
  bench.ratio("1M: 1 thread / 2", one, two, { at_least = 1.8 })
  bench.close()
  bare, one = bench.medians(bare_loops(bench, 1e7), chain(bench, 1e7))
  bench.ratio("10M: bare loops / fused kernels", bare, one, { at_least = 3 })
end
