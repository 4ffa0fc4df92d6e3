-- What serving costs the fountain's ticks: with no browser, and with one that asks for all that the page does.
local C = require("neap.base.native").C
local files = require "neap.base.files"
local states = require "neap.data.state"

-- It runs in a process of its own, as a browser does. It polls as the page does, and draws nothing. It prints a
-- line for each frame, with the marks drawn, until the server goes.
local BROWSER = [[
local socket = require "socket"
local port, root = arg[1]:match ":(%d+)(/.*)"
local connections = {}
local function ask(name, query)
  connections[name] = connections[name] or socket.connect("127.0.0.1", port) or os.exit()
  connections[name]:send(("GET %sapi/%s?%s HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n\r\n"):format(root, name, query, port))
end
local function read(name, most)
  local length
  repeat
    local line = connections[name]:receive() or os.exit()
    length = length or tonumber(line:match "^Content%-Length: (%d+)")
  until line == ""
  local start = connections[name]:receive(math.min(length, most)) or os.exit()
  for left = length - #start, 1, -2 ^ 16 do
    connections[name]:receive(math.min(left, 2 ^ 16))
  end
  return start
end
io.stdout:setvbuf "line"
local frames, since = 0, ""
while true do
  local began = socket.gettime()
  ask("frame", "width=1200&height=700")
  if frames % 3 == 0 then
    ask("state", "")
    ask("metrics", since)
    local tick, rows = read("state", 2 ^ 16):match '"tick":(%d+)', read("metrics", 2 ^ 20)
    since = ("since=%s&era=%s"):format(tick, rows:match '"era":(%d+)')
  end
  print(read("frame", 1000):match '"drawn":(%d+)')
  frames = frames + 1
  socket.sleep(began + 1 / 30 - socket.gettime())
end
]]

local UNWATCHED_SECONDS, TURNS, TURN_SECONDS, SETTLING_SECONDS = 20, 30, 0.4, 0.02

local function fountain(bench)
  local world = bench.world { threads = require("neap").world():stats().threads, compile = true }
  local script = dofile "samples/fountain.lua"
  world:use(script):step(400)
  return world
end

---Adds to a sum of ticks and seconds. A median would leave out the snapshots and the frames.
local function step_for(bench, world, seconds, sum)
  local began = bench.now()
  repeat
    sum.ticks = sum.ticks + world:step()
  until bench.now() - began > seconds
  sum.seconds = sum.seconds + bench.now() - began
end

---Has the time in the server's own calls added to `server.spent`.
local function time_calls(bench, server)
  server.spent = 0
  for _, name in ipairs { "before_ticks", "after_ticks" } do
    local call = server[name]
    server[name] = function(...)
      local began = bench.now()
      local result = call(...)
      server.spent = server.spent + bench.now() - began
      return result
    end
  end
end

---Steps with the server taken away, and its clocks stopped. The browser waits for its reply meanwhile.
local function step_alone(bench, state, sum)
  local server, began = state.server, bench.now()
  state.server = nil
  C.neap_bridge_keep_timeline(state.bridge, false)
  -- The last frame is still on its way.
  step_for(bench, state.world, SETTLING_SECONDS, { seconds = 0, ticks = 0 })
  step_for(bench, state.world, TURN_SECONDS, sum)
  local away = bench.now() - began
  state.server, server.tick = server, state.world.tick
  server.history.taken_at, server.frames.due = server.history.taken_at + away, server.frames.due + away
end

local function frames_in(log)
  local count, drawn = 0, 0
  for marks in files.read(log):gmatch "(%d+)\n" do
    count, drawn = count + 1, tonumber(marks)
  end
  return count, drawn
end

-- Two worlds differ by more than is to be measured, so one is watched and left alone in turns.
local function watch(bench, state, log)
  local watched, alone = { seconds = 0, ticks = 0 }, { seconds = 0, ticks = 0 }
  step_for(bench, state.world, 1, { seconds = 0, ticks = 0 })
  local first = frames_in(log)
  assert(first > 0, "the browser has stopped")
  state.server.spent = 0
  for _ = 1, TURNS do
    step_for(bench, state.world, TURN_SECONDS, watched)
    step_alone(bench, state, alone)
  end
  local last, drawn = frames_in(log)
  local tick = alone.seconds / alone.ticks
  local own = ("%.1f points in the server's own calls"):format(100 * state.server.spent / watched.ticks / tick)
  local slower = 100 * (watched.seconds / watched.ticks / tick - 1)
  bench.report("watching it slows its ticks by", slower, "%", { at_most = 15 }, own)
  local rate = (last - first) / watched.seconds
  bench.report("frames a second, of 1200 x 700", rate, "", { at_least = 20 }, drawn .. " marks each")
end

return function(bench)
  local world, path, log = fountain(bench), os.tmpname(), os.tmpname()
  local url, state, sum = world:serve { quiet = true }, states.of(world), { seconds = 0, ticks = 0 }
  world:step()
  -- A difference of 1% is lost in the noise, so only the server's own calls are timed.
  time_calls(bench, state.server)
  step_for(bench, world, UNWATCHED_SECONDS, sum)
  local share = 100 * state.server.spent / (sum.seconds - state.server.spent)
  bench.report("serving the fountain with no browser", share, "%", { at_most = 1 })
  files.write(path, BROWSER)
  local browser = assert(io.popen(("'%s' lua '%s' %s >%s"):format(arg[-1], path, url, log)))
  watch(bench, state, log)
  bench.close()
  browser:close()
  os.remove(path)
  os.remove(log)
end
