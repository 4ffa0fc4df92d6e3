-- Snapshots against a plain copy of the same data, and how saving and loading grow with the world.
local ffi = require "ffi"

local COUNT = 1e6
local ROW_BYTES = 24 -- an id, and two components of two f32

local function repeated(body)
  return function(n)
    for _ = 1, n do
      body()
    end
  end
end

local function measure_snapshots(bench)
  local world, size = bench.scattered_movers(COUNT), COUNT * ROW_BYTES
  local from, to, snapshot = ffi.new("uint8_t[?]", size), ffi.new("uint8_t[?]", size), world:snapshot()
  local copy, reused, fresh, restore = bench.medians(
    repeated(function() ffi.copy(to, from, size) end),
    repeated(function() world:snapshot(snapshot) end),
    repeated(function() world:snapshot() end),
    repeated(function() world:restore(snapshot) end)
  )
  bench.ratio("snapshot over an older one, 1M / memcpy", reused, copy, { at_most = 2 })
  bench.ratio("snapshot into new memory, 1M / memcpy", fresh, copy, { at_most = 2 })
  bench.ratio("restore, 1M / memcpy", restore, copy, { at_most = 2 })
end

-- At 10M each takes too long for many rounds, so this is the median of a few.
local function seconds(bench, body)
  local samples = {}
  for i = 1, 5 do
    local start = bench.now()
    body()
    samples[i] = bench.now() - start
  end
  table.sort(samples)
  return samples[3]
end

local function time_files(bench, count)
  local world, path = bench.scattered_movers(count), os.tmpname()
  local save = seconds(bench, function() world:save(path) end)
  local load = seconds(bench, function() world:load(path) end)
  os.remove(path)
  bench.close()
  return save, load
end

return function(bench)
  measure_snapshots(bench)
  bench.close()
  local save, load = time_files(bench, COUNT)
  local large_save, large_load = time_files(bench, COUNT * 10)
  bench.ratio("save, 10M / 1M", large_save, save, { at_most = 12 })
  bench.ratio("load, 10M / 1M", large_load, load, { at_most = 12 })
end
