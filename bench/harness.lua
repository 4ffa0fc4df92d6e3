-- What a group of measurements works with: clocks, runs taken in turns, worlds, and rows of the table.
local ffi = require "ffi"
local lfs = require "lfs"
local neap = require "neap"

ffi.cdef [[
  typedef struct { long seconds, nanoseconds; } bench_time;
  int clock_gettime(int clock, bench_time *time);
  int getpagesize(void);
]]

local CLOCK_MONOTONIC = 1
local ROUNDS, SAMPLE_SECONDS = 21, 0.02

local bench, worlds, time = {}, {}, ffi.new "bench_time"

---Wall-clock seconds.
function bench.now()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) * 1e-9
end

---The bytes of this process that are in memory.
function bench.resident()
  local file = assert(io.open "/proc/self/statm")
  local _, pages = file:read("*n", "*n")
  file:close()
  return pages * ffi.C.getpagesize()
end

local function timed(run, repeats)
  local start = bench.now()
  local counted = run(repeats)
  local whole = bench.now() - start
  return counted or whole, whole
end

-- The first run pays for setups and plans; the doubling then warms caches and the JIT.
local function calibrate(run)
  run(1)
  local repeats = 1
  while select(2, timed(run, repeats)) < SAMPLE_SECONDS do
    repeats = repeats * 2
  end
  return repeats
end

---Times functions that each do their work `n` times, and returns the median seconds of one time for each.
---They take turns, from a different one each round, so that a noisy moment falls on all alike.
---One that has to prepare each time may time the work itself, and return the seconds.
---@param ... fun(n: integer): number?
function bench.medians(...)
  local runs, repeats, samples, medians = { ... }, {}, {}, {}
  for i, run in ipairs(runs) do
    repeats[i], samples[i] = calibrate(run), {}
  end
  for round = 1, ROUNDS do
    for turn = 1, #runs do
      local i = (round + turn) % #runs + 1
      samples[i][round] = timed(runs[i], repeats[i]) / repeats[i]
    end
  end
  for i, list in ipairs(samples) do
    table.sort(list)
    medians[i] = list[(ROUNDS + 1) / 2]
  end
  return unpack(medians)
end

---For `medians`: the ticks of a world.
function bench.ticks(world)
  return function(n) world:step(n) end
end

---For `medians`: calls of a function with one argument.
function bench.repeated(call, argument)
  return function(n)
    for _ = 1, n do
      call(argument)
    end
  end
end

---A world that `bench.close` closes. It has one thread unless the options say otherwise.
function bench.world(options)
  options = options or {}
  options.threads, options.compile = options.threads or 1, options.compile or false
  worlds[#worlds + 1] = neap.world(options)
  return worlds[#worlds]
end

---A world of `count` entities with a Position and a Velocity in 2D f32, and no systems.
function bench.movers(count, options)
  local world = bench.world(options)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:spawn_many(count, { Position = {}, Velocity = { x = 1, y = 2 } })
  return world
end

---As `movers`, with values that differ from row to row, so that the compressor has real work.
function bench.scattered_movers(count)
  local world = bench.movers(count)
  world:each({ write = { "Position", "Velocity" } }, function(e)
    e.Position.x, e.Position.y = math.random() * 1000, math.random() * 1000
    e.Velocity.x, e.Velocity.y = math.random() - 0.5, math.random() - 0.5
  end)
  return world
end

---A world of 100 kernels with 10 rows each. No two conflict, so the engine is free to hand them all out.
function bench.tiny_kernels(options)
  local world = bench.world(options)
  world:component("Velocity", { x = "f32", y = "f32" })
  for i = 1, 100 do
    local name = "Position" .. i
    world:component(name, { x = "f32", y = "f32" })
    world:spawn_many(10, { [name] = {}, Velocity = { x = 1, y = 2 } })
    world:system { name = "move" .. i, kernel = "motion.integrate", bind = { Position = name } }
  end
  return world
end

function bench.close()
  while #worlds > 0 do
    table.remove(worlds):close()
  end
end

local function is_settled(world)
  for _, entry in ipairs(world:plan()) do
    assert(entry.body == "compiled" or entry.will_compile or entry.name == "finish", entry.not_compiled)
    if entry.will_compile and entry.name ~= "finish" then return false end
  end
  return true
end

---Steps a world until each of its bodies has been built unasked.
function bench.settle(world)
  repeat
    world:step(20)
  until is_settled(world)
end

---A function that loads an agent model of samples/, which prints nothing. It loads anew each time, as LuaJIT remembers
---the loops that it gave up on. The model has run until each of its bodies was built unasked.
function bench.model(name)
  local globals = setmetatable({ print = function() end }, { __index = _G })
  local function script() return setfenv(assert(loadfile(("samples/%s.lua"):format(name))), globals)() end
  bench.settle(bench.world({ compile = true, params = { size = "large", steps = 2 ^ 31 } }):use(script()))
  bench.close()
  return script
end

---The path of native/NAME.c as built for the SIMD level that worlds use here: for `ffi.load` or `world:pack`.
function bench.library(name)
  return ("%s/bench/%s_%s.so"):format(arg[-1]:match "^(.*)/", name, bench.world():stats().simd)
end

local entt

local function load_entt()
  local path = bench.library "entt"
  if not lfs.attributes(path) then return false end
  local header = assert(io.open((arg[0]:match "^(.*)/" or ".") .. "/peers/entt.h"))
  ffi.cdef(header:read "*a")
  header:close()
  return ffi.load(path)
end

---A world of EnTT's with `count` movers, or nil if EnTT is not installed. `peer.move(dt)` calls `peer_move` of
---peers/entt.h on it, and so on. `bench.close` closes it.
function bench.peer(count)
  if entt == nil then entt = load_entt() end
  if not entt then return nil end
  local world = entt.peer_open()
  local function method(peer, name)
    local call = entt["peer_" .. name]
    peer[name] = function(...) return call(world, ...) end
    return peer[name]
  end
  local peer = setmetatable({ close = function() entt.peer_close(world) end }, { __index = method })
  peer.spawn_movers(count)
  worlds[#worlds + 1] = peer
  return peer
end

local function duration(seconds)
  if seconds < 1e-6 then return ("%.0f ns"):format(seconds * 1e9) end
  if seconds < 1e-3 then return ("%.1f us"):format(seconds * 1e6) end
  return ("%.2f ms"):format(seconds * 1e3)
end

---Prints a row. The target is `{ at_most = n }`, `{ at_least = n }`, or nil for a figure that has none.
function bench.report(label, value, unit, target, detail)
  local goal, verdict = "", ""
  if target then
    local met = value <= (target.at_most or math.huge) and value >= (target.at_least or -math.huge)
    goal = ("%s %g"):format(target.at_most and "<=" or ">=", target.at_most or target.at_least)
    verdict = met and "met" or "MISSED"
  end
  local row = ("  %-58s %8.3f %-2s %-8s %-7s %s"):format(label, value, unit, goal, verdict, detail or "")
  print((row:gsub(" +$", "")))
end

---Prints a row for the ratio of two times in seconds.
function bench.ratio(label, seconds, against, target)
  bench.report(label, seconds / against, "x", target, ("%s / %s"):format(duration(seconds), duration(against)))
end

---Times two runs as `medians` does, and prints the row. `theirs` is nil where `bench.peer` gave nil.
function bench.against_peer(label, theirs, ours, target)
  if theirs then
    local their_seconds, our_seconds = bench.medians(theirs, ours)
    bench.ratio(label, their_seconds, our_seconds, target)
  else
    print(("  %-58s skipped: EnTT is not installed; Neap took %s"):format(label, duration(bench.medians(ours))))
  end
end

return bench
