-- Estimates a world's tick on many cores, from the time and the rows of each system in each of some profiled ticks.
local scaling = {}

-- Their cores, and the bytes a second that their memory is assumed to give.
local MACHINES = { { 16, 60e9 }, { 64, 200e9 } }

local ID, CACHE_LINE, TREE_POINT = 8, 64, 40
local TYPE_SIZES = { bool = 1, enum = 2, entity = ID, string = 4, object = 4, list = 4 }
-- How often a row's columns pass between memory and a core, by the key that names them.
local PASSES = { read = 1, optional = 1, any = 1, where = 1, write = 2 }
-- The same for the cache line that a row reaches elsewhere.
local LINE_PASSES = { lookup = 1, up = 1, edit = 2, accumulate = 2 }

---Returns the bytes of a row of each component and grid, and a list of those that building each index moves for a row.
local function measure_rows(world)
  local sizes, builds = {}, {}
  for _, kind in ipairs { "component", "grid" } do
    for _, schema in ipairs(world:components(kind)) do
      local size = 0
      for _, field in ipairs(schema.fields) do
        size = size + (TYPE_SIZES[field.type] or field.type:match "%d+" / 8) * (field.count or 1)
      end
      sizes[schema.name] = size
    end
  end
  -- A build reads the row, and writes an entry and a point of the tree, each of which it reads again.
  for i, index in ipairs(world:indexes()) do
    local entry = ID + 8 * (3 + #index.key)
    builds[i] = ID + sizes[index.space] + 8 * #index.key + 2 * (entry + TREE_POINT)
  end
  return sizes, builds
end

local function system_bytes(entry, sizes, rows, cells)
  local bytes, seen = rows * ID, {}
  for key, names in pairs(entry.uses) do
    for _, name in ipairs(names) do
      name = name:match "[%w_]+"
      -- A system with no rows is taken to go over all of each grid that it names.
      local reached = rows > 0 and rows * CACHE_LINE or entry.kernel and cells * sizes[name] or 0
      local moved = (PASSES[key] or 0) * rows * (sizes[name] or 0) + (LINE_PASSES[key] or 0) * reached
      seen[name] = math.max(seen[name] or 0, moved)
    end
  end
  for _, moved in pairs(seen) do
    bytes = bytes + moved
  end
  return bytes
end

---Steps once, and returns the parts of the tick that follow each other: its stages, and the engine's own work. Each has
---its `seconds` on all threads together, the `longest` that one thread must take, and its `bytes`.
local function split_tick(world, cells)
  local sizes, builds = measure_rows(world)
  local plan, before = world:plan(), world:stats()
  world:step()
  local after, parts = world:stats(), {}
  local serial = after.serial_seconds - before.serial_seconds
  local parallel = after.parallel_seconds - before.parallel_seconds
  local alone, shared = { seconds = serial, bytes = 0 }, { seconds = parallel, longest = 0, bytes = 0 }
  for i, entry in ipairs(world:plan()) do
    local seconds, name = entry.seconds - plan[i].seconds, entry.phase .. entry.stage
    local stage = parts[name] or { seconds = 0, longest = 0, on_main = 0, bytes = 0 }
    local counted_in = entry.where == "all threads" and shared or alone
    parts[name], stage.seconds, counted_in.seconds = stage, stage.seconds + seconds, counted_in.seconds - seconds
    if entry.where == "main thread" then stage.on_main = stage.on_main + seconds end
    if counted_in == alone then stage.longest = math.max(stage.longest, seconds, stage.on_main) end
    if entry.runs > plan[i].runs then
      stage.bytes = stage.bytes + system_bytes(entry, sizes, entry.rows - plan[i].rows, cells)
    end
  end
  for _, bytes in ipairs(builds) do
    shared.bytes = shared.bytes + bytes * after.entities
  end
  alone.longest, parts.alone, parts.shared = alone.seconds, alone, shared
  return parts, serial
end

local function add_up(parts, measure)
  local sum = 0
  for _, part in ipairs(parts) do
    sum = sum + measure(part)
  end
  return sum
end

---Prints the serial share, the traffic and the estimates. The world must have `profile`, and its indexes must be
---spatial and change in each tick.
---@param cells integer in each of its grids
---@param seconds number of a mean tick on one thread
function scaling.report(bench, world, ticks, cells, seconds)
  local parts, serial = {}, 0
  for _ = 1, ticks do
    local of_tick, its_serial = split_tick(world, cells)
    serial = serial + its_serial
    for _, part in pairs(of_tick) do
      parts[#parts + 1] = part
    end
  end
  local work = add_up(parts, function(part) return part.seconds end)
  bench.report("serial share", 100 * serial / work, "%")
  bench.report("memory traffic of a mean tick", add_up(parts, function(part) return part.bytes end) / ticks / 1e6, "MB")
  for _, machine in ipairs(MACHINES) do
    local cores, bandwidth = unpack(machine)
    local function by_cores(part) return math.max(part.longest, part.seconds / cores) end
    local gain = work / add_up(parts, function(part) return math.max(by_cores(part), part.bytes / bandwidth) end)
    local detail = ("a mean tick of %.1f ms, with memory at %d GB/s; %.1fx if memory were no limit"):format(
      seconds / gain * 1e3,
      bandwidth / 1e9,
      work / add_up(parts, by_cores)
    )
    bench.report(("an estimate, not a measurement: 1 thread / %d"):format(cores), gain, "x", nil, detail)
  end
  print "  Each stage takes the longest of: a system that is not split, its work over the cores, and its traffic."
  print "  Traffic is each row's columns, a cache line for each lookup, and index builds, as if no cache held any."
end

return scaling
