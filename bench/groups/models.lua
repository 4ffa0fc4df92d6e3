-- The three agent models of samples/, at their large size, against plain C. Both sides are timed from their setup to
-- their last step, and the Lua starts each time with no traces, as a new process would. It is timed as LuaJIT runs
-- it, and as a user gets it once the cache holds its bodies: starting as Lua, with looking up and swapping in counted.
local ffi = require "ffi"

ffi.cdef "double model_flocking(uint64_t seed), model_schelling(uint64_t seed), model_wolves(uint64_t seed);"

-- The two draw different random numbers, so they can only agree on the mean of a figure, to within a share of it.
local MODELS = { { "flocking", "alignment", 0.4 }, { "schelling", "happy", 0.01 }, { "wolves", "sheep", 0.25 } }

local function averaging(once)
  local sum, runs = 0, 0
  local function run(n)
    local seconds = 0
    for _ = 1, n do
      runs = runs + 1
      local spent, figure = once(runs)
      seconds, sum = seconds + spent, sum + figure
    end
    return seconds
  end
  return run, function() return sum / runs end
end

local function measure(bench, library, name, metric, tolerance)
  local script = bench.model(name)
  local function sample(compile)
    return averaging(function(seed)
      local world = bench.world({ seed = seed, compile = compile, params = { size = "large" } }):use(script())
      jit.flush()
      local start = bench.now()
      world:step(1000)
      local seconds, figure = bench.now() - start, world:measure()[metric]
      bench.close()
      return seconds, figure
    end)
  end
  local lua, lua_mean = sample(false)
  local warm, warm_mean = sample(true)
  local c, c_mean = averaging(function(seed)
    local start = bench.now()
    local figure = library["model_" .. name](seed)
    return bench.now() - start, figure
  end)
  local lua_seconds, warm_seconds, c_seconds = bench.medians(lua, warm, c)
  bench.ratio(name .. ": LuaJIT alone / plain C", lua_seconds, c_seconds, { at_most = 3 })
  bench.ratio(name .. ": Lua, from a warm cache / plain C", warm_seconds, c_seconds, { at_most = 1.5 })
  local theirs = c_mean()
  for _, ours in ipairs { lua_mean(), warm_mean() } do
    assert(math.abs(ours / theirs - 1) < tolerance, ("%s is %g in Lua, but %g in C"):format(metric, ours, theirs))
  end
end

return function(bench)
  local library = ffi.load(bench.library "models")
  for _, model in ipairs(MODELS) do
    measure(bench, library, unpack(model))
  end
end
