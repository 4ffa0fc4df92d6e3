-- Neap's elementary functions against the C library's, each called by a kernel for rows that fit the cache.
local COUNT = 10000

-- A function, and the range of its x. The y of pow and atan2 is from -4 to 4.
local CASES = {
  { "sin", -10, 10 },
  { "cos", -10, 10 },
  { "atan2", -10, 10 },
  { "exp", -10, 10 },
  { "log", 0.01, 100 },
  { "pow", 0.01, 100 },
}

local function calls(bench, kernel, low, high)
  local world = bench.world()
  world:pack(bench.library "elementary")
  world:component("Call", { x = "f64", y = "f64" })
  world:component("Result", { value = "f64" })
  for _ = 1, COUNT do
    world:spawn { Call = { x = low + (high - low) * world:random(), y = 8 * world:random() - 4 }, Result = {} }
  end
  world:system { name = "call", kernel = "elementary." .. kernel }
  return bench.ticks(world)
end

return function(bench)
  for _, case in ipairs(CASES) do
    local name, low, high = unpack(case)
    local own, libm = bench.medians(calls(bench, "own_" .. name, low, high), calls(bench, "libm_" .. name, low, high))
    local detail = ("%.1f ns / %.1f ns"):format(own / COUNT * 1e9, libm / COUNT * 1e9)
    local label = ("%s, x from %g to %g, Neap / C library"):format(name, low, high)
    bench.report(label, own / libm, "x", { at_most = 2 }, detail)
    bench.close()
  end
end
