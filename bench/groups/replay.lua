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

local FRAMES = 2100

local function seconds_a_frame(bench, body)
  local began = bench.now()
  body(FRAMES)
  return (bench.now() - began) / FRAMES
end

-- Means, since a median would leave out the hashes.
local function measure(bench, count, label)
  local plain, world, again, path = game(bench, count), game(bench, count), game(bench, count), os.tmpname()
  local function size() return require("lfs").attributes(path, "size") end
  local unrecorded, recording = seconds_a_frame(bench, frames(plain)), world:record(path)
  local start = size()
  local recorded = seconds_a_frame(bench, frames(world))
  bench.report(("recording adds to a frame, %s"):format(label), (recorded - unrecorded) * 1e6, "us")
  bench.report(("a frame in the record, %s"):format(label), (size() - start) / FRAMES, "bytes")
  recording:stop()
  again:replay(path, { to = 0 })
  local replayed = seconds_a_frame(bench, function(n) again:step(n) end)
  bench.report(("replaying adds to a frame, %s"):format(label), (replayed - unrecorded) * 1e6, "us")
  os.remove(path)
  bench.close()
end

return function(bench)
  measure(bench, 100, "100 entities")
  measure(bench, 2e4, "20k")
  measure(bench, 1e6, "1M")
end
