-- A sweep on two processes against one, how its shards' cost grows, and the cost of drawing.
local files = require "neap.base.files"

local ROUNDS = 5
local SAMPLE = arg[0]:match "^(.-)[^/]*$" .. "../samples/forest_fire.lua"

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

local function sweep_seconds(bench, jobs)
  local command = "%s sweep %s --set side=100 --set density=0.5:0.7:0.05 --repeat 4 --jobs %d --quiet >/dev/null"
  local began = bench.now()
  local status = os.execute(command:format(quote(arg[-1]), quote(SAMPLE), jobs))
  assert(status == 0 or status == true, "the sweep failed")
  return bench.now() - began
end

---What all the shards of a sweep take, as so many times the first. Each has 10 runs.
local function shards_seconds(bench, shards)
  local script = os.tmpname()
  files.write(script, 'return function(world) world:metric("one", function() return 1 end) end')
  local command = "%s sweep %s --repeat %d --ticks 0 --jobs 1 --shard 1/%d --csv %s --quiet"
  local began = bench.now()
  local status = os.execute(command:format(quote(arg[-1]), quote(script), 10 * shards, shards, quote(script .. ".csv")))
  local seconds = bench.now() - began
  assert(status == 0 or status == true, "the shard failed")
  files.remove(script)
  files.remove(script .. ".csv.sweep")
  return seconds * shards
end

local function median(list)
  table.sort(list)
  return list[(#list + 1) / 2]
end

return function(bench)
  local one, two, pictures = {}, {}, {}
  for round = 1, ROUNDS do
    one[round], two[round] = sweep_seconds(bench, 1), sweep_seconds(bench, 2)
  end
  bench.ratio("20 forest fires, 1 job / 2 jobs", median(one), median(two), { at_least = 1.8 })

  local few, many = {}, {}
  for round = 1, ROUNDS do
    few[round], many[round] = shards_seconds(bench, 1e4), shards_seconds(bench, 1e5)
  end
  bench.ratio("shards of 10 runs, 100,000 / 10,000", median(many), median(few), { at_most = 15 })

  local world = bench.movers(1e6)
  world:each({ write = { "Position" } }, function(e)
    e.Position.x, e.Position.y = world:random(), world:random()
  end)
  world:view { x = "Position.x", y = "Position.y", color = "Position.x" }
  for round = 1, ROUNDS do
    local began = bench.now()
    world:picture "/dev/null"
    pictures[round] = bench.now() - began
  end
  bench.report("a PNG of 1M points", median(pictures) * 1e3, "ms")
end
