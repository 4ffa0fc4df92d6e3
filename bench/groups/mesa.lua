-- The four agent models of samples/, at their large size, against Mesa (peers/mesa_models.py). Both sides have one
-- thread, and are timed from making the model to its last step; Mesa's imports are left out. The Lua starts each time
-- with no traces. It is timed with its bodies in the cache, as in a sweep or any run but the first, and without.
local lfs = require "lfs"

local FOLDER = arg[0]:match "^(.*)/" or "."
local PYTHON = FOLDER .. "/../build-peers/bin/python"
local ROUNDS, RUNS_A_ROUND = 3, 5

-- The two draw different random numbers, so they can only agree on the mean of a figure, to within this much.
local MODELS = {
  { "boltzmann", "gini", 0.02 },
  { "schelling", "happy", 20 },
  { "wolves", "sheep", 400 },
  { "flocking", "alignment", 0.35 },
}

local function in_mesa(name, seed)
  local pipe = assert(io.popen(("'%s' '%s/peers/mesa_models.py' %s %d"):format(PYTHON, FOLDER, name, seed)))
  local seconds, figure = pipe:read("*n", "*n")
  pipe:close()
  return assert(seconds, "Mesa's model failed"), figure
end

local function in_neap(bench, script, metric, seed, compile)
  jit.flush()
  local start = bench.now()
  local world = bench.world({ seed = seed, compile = compile, params = { size = "large" } }):use(script())
  world:step(1000)
  local seconds, figure = bench.now() - start, world:measure()[metric]
  bench.close()
  return seconds, figure
end

local function add(tally, seconds, figure)
  tally[#tally + 1], tally.sum = seconds, (tally.sum or 0) + figure
end

local function median(tally)
  table.sort(tally)
  return tally[math.ceil(#tally / 2)]
end

local function measure(bench, name, metric, tolerance)
  local script, mesa, warm, cold = bench.model(name), {}, {}, {}
  for round = 1, ROUNDS do
    add(mesa, in_mesa(name, round))
    add(cold, in_neap(bench, script, metric, round, false))
    for run = 1, RUNS_A_ROUND do
      add(warm, in_neap(bench, script, metric, round * RUNS_A_ROUND + run, true))
    end
  end
  bench.ratio(name .. ": faster than Mesa, from a warm cache", median(mesa), median(warm), { at_least = 50 })
  bench.ratio(name .. ": faster than Mesa, with LuaJIT alone", median(mesa), median(cold))
  local ours, theirs = warm.sum / #warm, mesa.sum / #mesa
  assert(math.abs(ours - theirs) < tolerance, ("%s is %g in Neap, but %g in Mesa"):format(metric, ours, theirs))
end

return function(bench)
  if not lfs.attributes(PYTHON) then return print "  skipped: Mesa is not installed" end
  for _, model in ipairs(MODELS) do
    measure(bench, unpack(model))
  end
end
