-- What a second thread gains on the engine's own large jobs: index builds, orders, hashes and snapshots.
local COUNT, SORTED_COUNT = 500000, 100000

local function crowd(bench, threads, count)
  local world, side = bench.world { threads = threads }, math.floor(math.sqrt(count))
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Cell", { x = "i32", y = "i32" })
  world:spawn_many(count, { Position = {}, Cell = {} }, function(e)
    e.Position.x, e.Position.y = side * world:random(), side * world:random()
    e.Cell.x, e.Cell.y = e.Position.x, e.Position.y
  end)
  return world
end

-- A system that may write the keys has the index built again on each tick.
local function building(component, index)
  return function(world)
    world:index("index", index)
    world:system {
      name = "touch",
      lookup = { "index" },
      edit = { component },
      run = function() end,
    }
    return function(n) world:step(n) end
  end
end

-- Listing the rows comes before the first of them, where the loop is left.
local function listing(order)
  local function leave() error("left", 0) end
  return function(world)
    world:index("index", { key = { "Position.x" }, sorted = true })
    world:first("index", 0)
    return function(n)
      for _ = 1, n do
        assert(select(2, pcall(world.each, world, { read = { "Position" }, order = order }, leave)):find "left")
      end
    end
  end
end

return function(bench)
  local function row(label, count, target, prepare)
    local one, two = bench.medians(prepare(crowd(bench, 1, count)), prepare(crowd(bench, 2, count)))
    bench.ratio(label .. ", 1 thread / 2", one, two, { at_least = target })
    bench.close()
  end
  row("hashed index build", COUNT, 1.4, building("Position", { key = { "Position.x", "Position.y" } }))
  row("dense index build", COUNT, 1.4, building("Cell", { key = { "Cell.x", "Cell.y" } }))
  row("spatial index build", COUNT, 1.4, building("Position", { space = "Position", cell = 2 }))
  row("sorted index build", SORTED_COUNT, 1.6, building("Position", { key = { "Position.x" }, sorted = true }))
  row("listing rows by an index", COUNT, 1.4, listing "index")
  row("listing shuffled rows", COUNT, 1.2, listing "shuffle")
  row("hash", COUNT, 1.6, function(world) return bench.repeated(world.hash, world) end)
  row("snapshot", COUNT, 1.4, function(world)
    local snapshot = world:snapshot()
    return bench.repeated(function() world:snapshot(snapshot) end)
  end)
  row("restore", COUNT, 1.4, function(world)
    local snapshot = world:snapshot()
    return bench.repeated(function() world:restore(snapshot) end)
  end)
end
