-- What a `changed` filter saves its reader, and costs the writer, over 1M entities on one thread.
local COUNT, CHANGED = 1e6, 1000

-- Every tick, a Lua system changes a run of neighbouring rows in the middle of the table, and a kernel reads.
local function reader_world(bench)
  local world, cluster = bench.movers(COUNT), {}
  local row = 0
  world:each({ with = { "Velocity" } }, function(e)
    row = row + 1
    if row > COUNT / 2 and #cluster < CHANGED then cluster[#cluster + 1] = e.id end
  end)
  world:system {
    name = "touch",
    edit = { "Velocity" },
    run = function(ctx)
      for _, id in ipairs(cluster) do
        ctx:get(id, "Velocity").x = ctx.tick + 1
      end
    end,
  }
  world:system { name = "read", kernel = "motion.integrate", changed = { "Velocity" } }
  world:step(2)
  return world
end

-- The writer's time is taken out by the same world with its reader off. Unlike the reader's own line in
-- the profile, that leaves in what the engine spends on finding the rows.
local function measure_reader(bench)
  local filtered, writer, full = reader_world(bench), reader_world(bench), bench.movers(COUNT)
  writer:enable("read", false)
  full:system { name = "read", kernel = "motion.integrate" }
  local before = filtered:plan()[2].rows
  filtered:step()
  assert(filtered:plan()[2].rows - before == CHANGED, "the reader should see just the changed rows")
  local both, alone, pass = bench.medians(bench.ticks(filtered), bench.ticks(writer), bench.ticks(full))
  bench.ratio("reader of 0.1% changed, clustered / full pass", both - alone, pass, { at_most = 0.05 })
end

-- The watcher runs too seldom to be timed, so only the writer's part is.
local function writer_world(bench, watched)
  local world = bench.movers(COUNT)
  world:system { name = "move", kernel = "motion.integrate" }
  if watched then world:system { name = "watch", changed = { "Position" }, every = 1e6, each = function() end } end
  return world
end

return function(bench)
  measure_reader(bench)
  bench.close()
  local watched, free = bench.medians(bench.ticks(writer_world(bench, true)), bench.ticks(writer_world(bench, false)))
  bench.ratio("writing kernel, watched / not", watched, free, { at_most = 2.5 })
end
