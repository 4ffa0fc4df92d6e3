-- How the cost of a bird grows with the flock, at constant density: the sample's whole tick, index included.
local boids = dofile(arg[0]:match "^(.-)[^/]*$" .. "../samples/boids.lua")

local FEW, MANY = 100000, 1000000

local function flock(bench, count)
  local world = bench.world { params = { count = count } }
  world:use(boids)
  return world
end

return function(bench)
  local few, many = bench.medians(bench.ticks(flock(bench, FEW)), bench.ticks(flock(bench, MANY)))
  bench.ratio("a bird among 1M / among 100,000", many / MANY, few / FEW, { at_most = 1.5 })
end
