-- Lockstep peers in one process, on a simulated clock and network, and a small game for them.
local lockstep = require "neap.lockstep"
local support = require "spec.support"

local network = {}

---A stream of numbers from 0 up to 1, or of whole ones from 1 to `most`.
function network.random(seed)
  return function(most)
    seed = seed * 48271 % 2147483647
    return most and seed % most + 1 or seed / 2147483647
  end
end

---Every input, join and leave has a lasting effect, which depends on their order.
function network.game(world)
  world:event("Join", { player = "u8" })
  world:event("Leave", { player = "u8" })
  world:event("Input", { player = "u8", push = "f64", boom = "bool" })
  world:component("Ship", { player = "u8", x = "f64" })
  world:resource("Log", { sum = "f64" })
  world:setup(function()
    world:spawn_many(world:param("rocks", 0), { Ship = {} }, function(e) e.Ship.x = math.random() end)
  end)
  world:system {
    name = "door",
    consume = { "Join", "Input" },
    write = { "Log" },
    run = function(ctx)
      for join in ctx:events "Join" do
        ctx:spawn { Ship = { player = join.player, x = math.random() } }
      end
      for input in ctx:events "Input" do
        if input.boom and ctx.tick % 50 == 0 then error "boom" end
        ctx.res.Log.sum = (ctx.res.Log.sum * 31 + input.player * input.push) % 1000003
      end
    end,
  }
  world:system {
    name = "fly",
    consume = { "Input", "Leave" },
    write = { "Ship" },
    each = function(e, ctx)
      for input in ctx:events "Input" do
        if input.player == e.Ship.player then e.Ship.x = e.Ship.x + input.push end
      end
      for leave in ctx:events "Leave" do
        if leave.player == e.Ship.player then ctx:despawn(e.id) end
      end
    end,
  }
end

local Network = {}
Network.__index = Network

---`conditions` has `latency` and `jitter` in frames, and `loss` and `duplicates` as shares.
function network.new(conditions)
  local self = support.merge({ latency = 1, jitter = 0, loss = 0, duplicates = 0, seed = 1 }, conditions)
  self.random, self.frame, self.due, self.peers, self.bytes, self.largest = network.random(self.seed), 0, {}, {}, 0, 0
  return setmetatable(self, Network)
end

function Network:post(from, to, bytes)
  self.bytes, self.largest = self.bytes + #bytes, math.max(self.largest, #bytes)
  if self.tap then self.tap(from, to, bytes) end
  for _ = 1, self.random() < self.duplicates and 2 or 1 do
    local at = self.frame + math.max(self.latency + self.random(2 * self.jitter + 1) - 1 - self.jitter, 1)
    if self.random() >= self.loss and not from.is_mute then
      self.due[at] = self.due[at] or {}
      table.insert(self.due[at], self.random(#self.due[at] + 1), { from, to, bytes })
    end
  end
end

---The first peer is the host. A peer has its `world` and `session`; by tick, its `inputs` and the `sums` of the
---confirmed ticks; why it ended, as `reason`; and on the host, `gone`. `speed` is that of its clock.
function Network:add(options, world)
  local peer = { world = world or support.world():use(network.game), inputs = {}, sums = {}, gone = {}, speed = 1 }
  local random, input = network.random(self.seed + 1000 * #self.peers + 7), {}
  peer.address, peer.reruns, peer.waits = #self.peers + 1, 0, 0
  local settings = support.merge({
    hash_every = 10,
    send = function(bytes, to) self:post(peer, self.peers[to or 1], bytes) end,
    input = function(tick)
      input = random(self.calm or 25) == 1 and { push = random(9) - 5 } or input
      peer.inputs[tick] = input
      return input
    end,
    on_tick = function(_, is_rerun)
      peer.reruns = peer.reruns + (is_rerun and 1 or 0)
      if peer.after_tick then peer.after_tick() end
      return peer.world.res.Log.sum
    end,
    on_confirm = function(tick, sum)
      assert(tick == (peer.confirmed or tick - 1) + 1, "confirmed out of order")
      peer.sums[tick], peer.confirmed = sum, tick
    end,
    on_close = function(reason) peer.reason = reason end,
    on_leave = function(address, reason) peer.gone[address] = reason or true end,
  }, options)
  peer.session = (self.peers[1] and lockstep.join or lockstep.host)(peer.world, settings)
  self.peers[peer.address] = peer
  return peer
end

---Runs that many frames of 1/60 s, or until `is_done`, which must then come true.
function Network:run(frames, is_done)
  for _ = 1, frames do
    if is_done and is_done() then return end
    self.frame = self.frame + 1
    for _, packet in ipairs(self.due[self.frame] or {}) do
      if packet[2] then packet[2].session:receive(packet[3], packet[1].address) end
    end
    self.due[self.frame] = nil
    for _, peer in ipairs(self.peers) do
      if not peer.is_frozen then peer.session:update(peer.speed / 60) end
      peer.waits = peer.waits + (peer.session.status == "waiting" and 1 or 0)
    end
  end
  assert(not is_done or is_done(), "it did not happen in time")
end

return network
