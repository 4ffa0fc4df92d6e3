-- What recording costs a game that writes its input on each tick, and how fast the record replays.
local function game(bench, count)
  local world = bench.movers(count)
  world:resource("Input", { x = "f32", y = "f32" })
  world:system { name = "move", kernel = "motion.integrate" }
  return world
end

local function frames(world)
  return function(n)
    for i = 1, n do
      world.res.Input = { x = i, y = -i }
      world:set(1, "Velocity", { x = i })
      world:step()
    end
  end
end

local function measure(bench, count, label)
  local plain, world, path = game(bench, count), game(bench, count), os.tmpname()
  local function size() return require("lfs").attributes(path, "size") end
  world:record(path)
  local start = size()
  local recorded, unrecorded = bench.medians(frames(world), frames(plain))
  bench.ratio(("a recorded frame / a plain one, %s"):format(label), recorded, unrecorded)
  bench.report(("a frame in the record, %s"):format(label), (size() - start) / world.tick, "bytes")
  bench.close()
  local again, began = game(bench, count), bench.now()
  again:replay(path)
  bench.ratio(("a replayed frame / a plain one, %s"):format(label), (bench.now() - began) / again.tick, unrecorded)
  os.remove(path)
  bench.close()
end

return function(bench)
  measure(bench, 2e4, "20k")
  measure(bench, 1e6, "1M")
end
