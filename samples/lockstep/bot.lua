-- A peer of Coins with no window, which plays at random, on as bad a network as you ask for. At the end of the round it
-- prints the world's hash, which is the same on every peer.
--
--   neap lua samples/lockstep/bot.lua host &
--   neap lua samples/lockstep/bot.lua join --latency 100 --jitter 20 --loss 5 --duplicates 5
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local connect = require "udp"
local neap = require "neap"
local socket = require "socket"

local parser = require "argparse"("bot.lua", "A peer of Coins that plays at random.")
parser:argument("role"):choices { "host", "join" }
parser:option("--address", "The host's.", "127.0.0.1")
for _, option in ipairs {
  { "--port", "The host's. With 0, it takes a free one.", "47017" },
  { "--players", "How many start the round. Give all peers the same.", "2" },
  { "--ticks", "The length of the round. Give all peers the same.", "3600" },
  { "--latency", "Milliseconds by which to delay each packet.", "0" },
  { "--jitter", "And up to so many more or fewer.", "0" },
  { "--loss", "The percentage of packets to lose.", "0" },
  { "--duplicates", "The percentage to send twice.", "0" },
  { "--timeout", "Seconds of silence after which to give a peer up.", "5" },
  { "--cheat", "A tick from which to add to this peer's score, and so cause a desync." },
} do
  parser:option(unpack(option)):convert(tonumber)
end
local args = parser:parse(arg)
math.randomseed(socket.gettime() * 1000 % 2 ^ 31)

local delayed = {}

local function through(send)
  return function(bytes, to)
    for _ = 1, math.random() * 100 < args.duplicates and 2 or 1 do
      local at = socket.gettime() + (args.latency + args.jitter * (2 * math.random() - 1)) / 1000
      if math.random() * 100 >= args.loss then delayed[function() send(bytes, to) end] = at end
    end
  end
end

local function send_due()
  for send, at in pairs(delayed) do
    if at <= socket.gettime() then
      delayed[send] = nil
      send()
    end
  end
end

local world = neap.world({ threads = 1, params = { players = args.players, ticks = args.ticks } }):use(require "coins")
local heading, reruns, result, failure, session = {}, 0, nil, nil, nil

local function cheat(e)
  if e.Runner.player == session.player then e.Runner.score = e.Runner.score + 100 end
end

local where = { is_host = args.role == "host", address = args.address, port = args.port, through = through }
local receive, port
session, receive, port = connect(world, where, {
  timeout = args.timeout,
  input = function()
    if math.random(20) == 1 then heading = { x = math.random(-1, 1), y = math.random(-1, 1) } end
    return heading
  end,
  on_tick = function(tick, is_rerun)
    reruns = reruns + (is_rerun and 1 or 0)
    if args.cheat and tick + 1 >= args.cheat then world:each({ write = { "Runner" } }, cheat) end
    return world.res.Round.played == args.ticks and world:hash()
  end,
  on_confirm = function(tick, hash) result = result or hash and ("tick %d: %s"):format(tick, hash) end,
  on_close = function(reason) failure = reason end,
})
if where.is_host then print("hosting on port " .. port) end
io.stdout:flush()

-- The host stays until the others have seen the end, and have left.
local before, waited = socket.gettime(), 0
while not failure and not (result and (not where.is_host or world:count { with = { "Runner" } } == 1)) do
  socket.sleep(0.004)
  local now = socket.gettime()
  local seconds = math.max(now - before, 0)
  receive()
  session:update(seconds)
  send_due()
  before, waited = now, waited + (session.status == "waiting" and seconds or 0)
end
session:close()
while next(delayed) do
  socket.sleep(0.004)
  send_due()
end
print(failure or result)
print(("player %d ran %d ticks again, and waited for %.1f s"):format(session.player or 0, reruns, waited))
world:close()
os.exit(failure and 1 or 0, true)
