-- What the watchdog and the crash guard cost a healthy world.
local ffi = require "ffi"

ffi.cdef "int usleep(unsigned microseconds);"

local function move(bench, options)
  local world = bench.movers(1000000, options)
  world:system { name = "move", kernel = "motion.integrate" }
  return world
end

-- Each waits for the last, so each is a stage of its own.
local function chain(bench, options)
  local world = bench.movers(10, options)
  for i = 1, 100 do
    world:system { name = "move" .. i, kernel = "motion.integrate" }
  end
  return world
end

-- Two worlds alike differ by a few percent, with where their memory falls. So each side is the middle of three.
local function guard_cost(bench, label, make, steps, target)
  local runs, guarded, bare = {}, {}, {}
  for i = 1, 6 do
    runs[i] = steps(make(bench, { on_error = i % 2 == 1 and "disable" or "stop" }))
  end
  for i, seconds in ipairs { bench.medians(unpack(runs)) } do
    table.insert(i % 2 == 1 and guarded or bare, seconds)
  end
  table.sort(guarded)
  table.sort(bare)
  bench.ratio(label .. ", guarded / not", guarded[2], bare[2], target)
  bench.close()
end

local function single_steps(world)
  return function(n)
    for _ = 1, n do
      world:step()
    end
  end
end

-- From the end of a step, so the watchdog's last naps count.
local function idle_load(bench)
  move(bench, { on_error = "disable" }):step()
  local start, cpu = bench.now(), os.clock()
  ffi.C.usleep(500000)
  return (os.clock() - cpu) / (bench.now() - start)
end

return function(bench)
  local function tiny(_, options) return bench.tiny_kernels(options) end
  guard_cost(bench, "move kernel, 1M entities", move, bench.ticks, { at_most = 1.02 })
  guard_cost(bench, "100 tiny kernels", tiny, bench.ticks, { at_most = 1.05 })
  guard_cost(bench, "100 tiny kernels, a call a tick", tiny, single_steps, { at_most = 1.05 })
  guard_cost(bench, "100 tiny kernels in a chain", chain, bench.ticks, { at_most = 1.05 })
  bench.report("an idle guarded world, share of a core", idle_load(bench) * 100, "%", { at_most = 1 })
end
