-- What a `changed` filter saves its reader, and costs the writer, over 1M entities on one thread.
local COUNT, CHANGED = 1e6, 1000

-- A run of neighbouring rows in the middle of the table.
local function cluster(world)
  local ids, row = {}, 0
  world:each({ with = { "Velocity" } }, function(e)
    row = row + 1
    if row > COUNT / 2 and #ids < CHANGED then ids[#ids + 1] = e.id end
  end)
  return ids
end

-- The reader's first run moves every row by 2 * dt.
local function moved_again(world)
  local count = 0
  world:each({ read = { "Position" } }, function(e)
    if e.Position.y > 3 / 60 then count = count + 1 end
  end)
  return count
end

-- The rows change between ticks, off the clock, and the whole tick counts as the reader's.
local function measure_reader(bench)
  local filtered, full = bench.movers(COUNT), bench.movers(COUNT)
  filtered:system { name = "read", kernel = "motion.integrate", changed = { "Velocity" } }
  full:system { name = "read", kernel = "motion.integrate" }
  filtered:step()
  local ids = cluster(filtered)
  local function change_and_read(n)
    local seconds = 0
    for _ = 1, n do
      for _, id in ipairs(ids) do
        filtered:set(id, "Velocity", { x = filtered.tick + 1 })
      end
      local start = bench.now()
      filtered:step()
      seconds = seconds + bench.now() - start
    end
    return seconds
  end
  local reader, pass = bench.medians(change_and_read, bench.ticks(full))
  assert(moved_again(filtered) == CHANGED, "the reader should see just the changed rows")
  bench.ratio("reader of 0.1% changed, clustered / full pass", reader, pass, { at_most = 0.05 })
end

local function all_move(bench) return bench.movers(COUNT) end

-- Resting and moving rows are mixed, so that no run of rows changes as a whole.
local function some_move(bench)
  local world = bench.movers(COUNT)
  world:each({ write = { "Velocity" } }, function(e)
    if world:random() < 0.5 then
      e.Velocity.x, e.Velocity.y = 0, 0
    end
  end)
  return world
end

-- The watcher runs too seldom to be timed, so only the writer's part is.
local function writer_ticks(bench, make, watched)
  local world = make(bench)
  world:system { name = "move", kernel = "motion.integrate" }
  if watched then world:system { name = "watch", changed = { "Position" }, every = 1e6, each = function() end } end
  return bench.ticks(world)
end

local function measure_writer(bench, label, make, target)
  bench.close()
  local watched, free = bench.medians(writer_ticks(bench, make, true), writer_ticks(bench, make, false))
  bench.ratio(label .. ", watched / not", watched, free, target)
end

return function(bench)
  measure_reader(bench)
  measure_writer(bench, "writing kernel", all_move, { at_most = 2.5 })
  measure_writer(bench, "kernel that changes half of the rows", some_move)
end
