-- One whole game: the colony sample with 200,000 colonists on a map of 512 by 512, at 20 ticks a second. It is timed in
-- a battle, as the fifth and sixth raids come. The ticks that make flow fields count everywhere but as spikes.
local ffi = require "ffi"
local files = require "neap.base.files"
local scaling = require "bench.scaling"

ffi.cdef "int setenv(const char *name, const char *value, int overwrite);"

local COLONISTS, SIDE, DT = 200000, 512, 1 / 20
local BATTLE_TICK = 990
local ROUND = 15 -- ticks, of which the last makes the flow fields
local WARM_ROUNDS, ROUNDS, SHORT_ROUNDS = 3, 21, 7
local NO_SPIKE = { at_most = 3 }

local function open(bench, options, snapshot)
  local script = assert(loadfile "samples/colony.lua")
  setfenv(script, setmetatable({ print = function() end }, { __index = _G }))
  options.compile, options.dt, options.params = true, DT, { colonists = COLONISTS, side = SIDE }
  local world = bench.world(options):use(script())
  world:step(0)
  if snapshot then world:restore(snapshot) end
  return world
end

---Adds a round's ticks to a list, and returns its seconds. A tick's time includes all that `step` does after it.
local function play(bench, world, ticks)
  local total = 0
  for _ = 1, ROUND do
    local before, start = world:stats(), bench.now()
    world:step()
    local seconds, after = bench.now() - start, world:stats()
    local is_plain, spawns = world.tick % ROUND ~= 0, after.entities > before.entities
    total = total + seconds
    ticks[#ticks + 1] = {
      seconds = seconds,
      is_plain = is_plain,
      spawns = spawns,
      -- The index grows in the tick after its table.
      grows = spawns or #ticks > 0 and ticks[#ticks].spawns,
      collects = is_plain and after.strings < before.strings,
    }
  end
  return total
end

local function play_rounds(bench, world, rounds)
  local ticks = {}
  for _ = 1, rounds do
    play(bench, world, ticks)
  end
  return ticks
end

---The seconds that this share of the ticks stay within: of all, or of those that have the key.
local function quantile(ticks, share, key)
  local list = {}
  for _, tick in ipairs(ticks) do
    if not key or tick[key] then list[#list + 1] = tick.seconds end
  end
  table.sort(list)
  assert(list[1], "no tick was of the kind that is measured")
  return list[math.ceil(#list * share)]
end

local function report_worst(bench, label, ticks, key)
  bench.ratio(label .. ": worst tick / median", quantile(ticks, 1, key), quantile(ticks, 0.5), NO_SPIKE)
end

---Plays from the start with an empty cache, and returns a snapshot of the battle. The first ticks are slow because
---their bodies are still Lua, so a spike is measured against the median of its own round.
local function start_cold(bench)
  local world, worst, median, slowest, medians = open(bench, { threads = 2 }), 0, 1, 0, {}
  local last, jump = nil, { 0, 1 }
  while world.tick < BATTLE_TICK do
    local ticks = play_rounds(bench, world, 1)
    for i = 1, ROUND - 1 do
      if last and ticks[i].seconds / last > jump[1] / jump[2] then jump = { ticks[i].seconds, last } end
      last = ticks[i].seconds
    end
    local most, middle = quantile(ticks, 1, "is_plain"), quantile(ticks, 0.5)
    if most / middle > worst / median then
      worst, median = most, middle
    end
    slowest, medians[#medians + 1] = math.max(slowest, most), { seconds = middle }
  end
  for _, entry in ipairs(world:plan()) do
    assert(entry.name ~= "walk" or entry.body == "compiled", entry.not_compiled or "walk was not built in time")
  end
  bench.ratio("swaps, cold cache: worst tick / its round's median", worst, median, NO_SPIKE)
  bench.ratio("swaps, cold cache: worst tick / the tick before it", jump[1], jump[2], NO_SPIKE)
  bench.ratio("the slowest tick, while bodies are still Lua / median", slowest, quantile(medians, 0.5))
  local snapshot = world:snapshot()
  bench.close()
  return snapshot
end

---Returns the mean seconds of a tick on one thread.
local function measure_battle(bench, snapshot)
  local two = open(bench, { threads = 2 }, snapshot)
  report_worst(bench, "swaps, warm cache", play_rounds(bench, two, WARM_ROUNDS), "is_plain")
  local one = open(bench, { threads = 1 }, snapshot)
  one:step(WARM_ROUNDS * ROUND)
  local alone, shared, gains, total = {}, {}, {}, 0
  for round = 1, ROUNDS do
    local seconds = play(bench, one, alone)
    gains[round], total = seconds / play(bench, two, shared), total + seconds
  end
  assert(one:hash() == two:hash(), "the two worlds should agree")
  table.sort(gains)

  local stats = two:stats()
  for threads, ticks in ipairs { alone, shared } do
    local on = threads == 1 and "1 thread" or "2 threads"
    bench.report("median tick on " .. on, quantile(ticks, 0.5) * 1e3, "ms")
    bench.report("99th percentile on " .. on, quantile(ticks, 0.99) * 1e3, "ms", nil, "flow fields are made")
  end
  bench.report("1 thread / 2", gains[(ROUNDS + 1) / 2], "x", { at_least = 1.8 }, "over rounds of 15 ticks")
  bench.report("the core's memory", stats.memory / 1e6, "MB", nil, ("%d units"):format(stats.entities))
  report_worst(bench, "a table grows, as a raid comes", shared, "grows")
  bench.close()
  return total / #alone
end

-- The colony has no strings. So each colonist gets a label, and one in a hundred of those changes in each tick.
local function measure_strings(bench, snapshot)
  local world = open(bench, { threads = 2 }, snapshot)
  world:component("Label", { text = "string" })
  world:spawn_many(COLONISTS, { Label = {} }, function(e, i) e.Label.text = "colonist " .. i end)
  world:system {
    name = "relabel",
    write = { "Label" },
    compile = true,
    each = function(e, ctx)
      if ctx:random() < 0.01 then e.Label.text = ("%d, seen at %d"):format(e.id, ctx.tick) end
    end,
  }
  world:step(WARM_ROUNDS * ROUND)
  report_worst(bench, "strings are collected", play_rounds(bench, world, SHORT_ROUNDS), "collects")
  bench.close()
end

-- The profile's clock readings cost time, so the share is taken from a world of its own.
local function measure_share(bench, snapshot, seconds)
  local world = open(bench, { threads = 2, profile = true }, snapshot)
  world:step(WARM_ROUNDS * ROUND)
  scaling.report(bench, world, SHORT_ROUNDS * ROUND, SIDE * SIDE, seconds)
  bench.close()
end

local function measure(bench)
  local snapshot = start_cold(bench)
  local seconds = measure_battle(bench, snapshot)
  measure_strings(bench, snapshot)
  measure_share(bench, snapshot, seconds)
end

return function(bench)
  local cache = assert(files.make_private(files.temporary_folder() .. "/neap-bench."))
  ffi.C.setenv("XDG_CACHE_HOME", cache, 1)
  local ok, problem = pcall(measure, bench)
  files.remove(cache)
  assert(ok, problem)
end
