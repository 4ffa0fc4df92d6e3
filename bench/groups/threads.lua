-- What threads gain on heavy work, and what they cost on light work or none.
local ffi = require "ffi"

ffi.cdef "int usleep(unsigned microseconds);"

local function heavy(bench, threads)
  local world = bench.movers(250000, { threads = threads })
  world:pack(bench.library "work")
  world:system { name = "orbit", kernel = "work.orbit" }
  return world
end

local function small(bench, threads)
  local world = bench.movers(1000, { threads = threads })
  world:system { name = "move", kernel = "motion.integrate" }
  return world
end

local function tiny_kernels(bench, threads) return bench.tiny_kernels { threads = threads } end

local function two_against_one(bench, label, make)
  local two, one = bench.medians(bench.ticks(make(bench, 2)), bench.ticks(make(bench, 1)))
  bench.ratio(label .. ", 2 threads / 1", two, one, { at_most = 1.1 })
end

-- From the moment that a busy tick ends, so the workers' last spin counts.
local function idle_load(bench)
  heavy(bench, 8):step(3)
  local start, cpu = bench.now(), os.clock()
  ffi.C.usleep(500000)
  return (os.clock() - cpu) / (bench.now() - start)
end

return function(bench)
  local one, two, eight =
    bench.medians(bench.ticks(heavy(bench, 1)), bench.ticks(heavy(bench, 2)), bench.ticks(heavy(bench, 8)))
  bench.ratio("compute-heavy kernel, 1 thread / 2", one, two, { at_least = 1.8 })
  bench.ratio("compute-heavy kernel, 8 threads / 2", eight, two, { at_most = 1.25 })
  two_against_one(bench, "1,000 entities", small)
  two_against_one(bench, "100 tiny kernels", tiny_kernels)
  bench.close()
  bench.report("idle world of 8 threads, share of a core", 100 * idle_load(bench), "%", { at_most = 1 })
end
