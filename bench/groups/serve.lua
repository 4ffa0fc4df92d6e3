-- What serving costs the fountain's ticks: with no browser, and with one that asks for all that the page does.
local files = require "neap.base.files"
local socket = require "socket"

-- It runs in a process of its own, as a browser does. It polls as the page does, and draws nothing. It prints a
-- line for each frame, with the time and the marks drawn, and then "end".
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
local frames, since, finish = 0, "", socket.gettime() + arg[2]
while socket.gettime() < finish do
  local began = socket.gettime()
  ask("frame", "width=1200&height=700")
  if frames % 3 == 0 then
    ask("state", "")
    ask("metrics", since)
    local tick, rows = read("state", 2 ^ 16):match '"tick":(%d+)', read("metrics", 2 ^ 20)
    since = ("since=%s&era=%s"):format(tick, rows:match '"era":(%d+)')
  end
  print(read("frame", 1000):match '"drawn":(%d+)', socket.gettime())
  frames = frames + 1
  socket.sleep(began + 1 / 30 - socket.gettime())
end
print "end"
]]

local ROUNDS, ROUND_SECONDS = 9, 1

local function fountain(bench)
  local world = bench.world { threads = require("neap").world():stats().threads, compile = true }
  local script = dofile "samples/fountain.lua"
  world:use(script):step(400)
  return world
end

---The mean seconds of a tick, since a median would leave out the snapshots and the frames.
local function mean_tick(bench, world, seconds)
  local began, first = bench.now(), world.tick
  repeat
    world:step()
  until bench.now() - began > seconds
  return (bench.now() - began) / (world.tick - first)
end

local function median(list)
  table.sort(list)
  return list[math.ceil(#list / 2)]
end

-- A difference of 1% between two worlds is lost in the noise, so the server's own calls are timed.
local function unwatched_share(bench, world, seconds)
  local server, spent = require("neap.data.state").of(world).server, 0
  for _, name in ipairs { "before_ticks", "after_ticks" } do
    local call = server[name]
    server[name] = function(...)
      local began = bench.now()
      local result = call(...)
      spent = spent + bench.now() - began
      return result
    end
  end
  mean_tick(bench, world, seconds)
  server.before_ticks, server.after_ticks = nil, nil
  return 100 * spent / (seconds - spent)
end

---Returns the seconds of a tick while a browser watches, its frames a second, and the marks in a frame.
local function watch(bench, world, command)
  local log = os.tmpname()
  local function step_until(pattern)
    for _ = 1, 1000 do
      if files.read(log):find(pattern) then return end
      mean_tick(bench, world, 0.02)
    end
    error "the browser has stopped"
  end
  local browser = assert(io.popen(("%s %s >%s"):format(command, ROUND_SECONDS + 0.3, log)))
  step_until "\n"
  local began = socket.gettime()
  local seconds, frames, drawn = mean_tick(bench, world, ROUND_SECONDS), 0, 0
  local finish = socket.gettime()
  step_until "end"
  browser:close()
  for marks, time in files.read(log):gmatch "(%d+)\t(%S+)" do
    if tonumber(time) > began and tonumber(time) <= finish then
      frames, drawn = frames + 1, tonumber(marks)
    end
  end
  os.remove(log)
  return seconds, frames / (finish - began), drawn
end

return function(bench)
  local plain, world, path = fountain(bench), fountain(bench), os.tmpname()
  local url = world:serve { quiet = true }
  world:step()
  bench.report("serving the fountain with no browser", unwatched_share(bench, world, 20), "%", { at_most = 1 })
  files.write(path, BROWSER)
  local costs, rates, drawn = {}, {}, {}
  for round = 1, ROUNDS do
    local alone = mean_tick(bench, plain, ROUND_SECONDS)
    local watched
    watched, rates[round], drawn[round] = watch(bench, world, ("'%s' lua '%s' %s"):format(arg[-1], path, url))
    costs[round] = 100 * (watched / alone - 1)
  end
  bench.report("watching it slows its ticks by", median(costs), "%", { at_most = 15 })
  bench.report("frames a second, of 1200 x 700", median(rates), "", { at_least = 20 }, median(drawn) .. " marks each")
  os.remove(path)
  bench.close()
end
