-- The host's side of a session. It has a link to each guest, passes each player's inputs on to the others, and alone
-- decides on which tick a player joins or leaves. A guest that breaks the protocol is dropped.
local channel = require "neap.lockstep.channel"
local handshake = require "neap.lockstep.handshake"
local inputs = require "neap.lockstep.inputs"
local text = require "neap.base.text"
local timeline = require "neap.lockstep.timeline"
local wire = require "neap.lockstep.wire"

local host = {}

-- No guest's delay and prediction, with the host's own delay, reach this far.
local MOST_AHEAD = 256
local MOST_UNSENT, MOST_CLOSED = 2 ^ 24, 64

---@class neap.Link
---@field address any
---@field channel neap.PeerChannel
---@field stage "greeted"|"ready"|"watching"|"playing"|"desynced"
---@field player integer?
---@field last integer the tick of its last input. Those from before it joins are passed over
---@field latest string that input
---@field sent table<integer, string> the last input that it was sent of each other player
---@field agreed integer the last tick for which it has had the host's hash
---@field waited number the seconds for which the host has waited for it
---@field room integer the bytes that may wait to be sent to it
---@field desync integer?

---@class neap.LockstepHost: neap.LockstepRole
---@field links neap.Link[]
---@field by_address table<any, neap.Link>
---@field closed { token: string, reason: string }[] the last links that ended, to tell their guests again
local Host = {}
Host.__index = Host

---@param session neap.LockstepState
---@return neap.LockstepHost
function host.new(session)
  local self = setmetatable({ session = session, settings = session.settings, player = 1 }, Host)
  self.links, self.by_address, self.closed = {}, {}, {}
  self.timeline = timeline.new(session.world, session.settings, session.on_confirm)
  self.next_input = self.timeline:join(1)
  return self
end

local function is_fed(link) return link.stage == "watching" or link.stage == "playing" end

local function broadcast(self, kind, body, except)
  for _, link in ipairs(self.links) do
    if is_fed(link) and link ~= except then link.channel:put(kind, body) end
  end
end

local function put_input(link, player, bytes)
  local is_same = bytes == link.sent[player]
  link.sent[player] = bytes
  link.channel:put(is_same and wire.SAME or wire.INPUT, wire.count(player) .. (is_same and "" or bytes))
end

local function add_input(self, player, bytes)
  self.timeline:add(player, bytes)
  for _, link in ipairs(self.links) do
    if is_fed(link) and link.player ~= player then put_input(link, player, bytes) end
  end
end

local function unseat(self, link)
  if link.stage ~= "playing" then return end
  self.timeline:leave(link.player)
  broadcast(self, wire.LEAVE, wire.count(link.player), link)
end

---@param reason string? nil if the guest chose to leave
local function drop(self, index, reason)
  local link = table.remove(self.links, index)
  unseat(self, link)
  self.by_address[link.address] = nil
  table.insert(
    self.closed,
    1,
    { token = link.channel.token, reason = "the host dropped this peer: " .. (reason or "it left") }
  )
  self.closed[MOST_CLOSED + 1] = nil
  if not link.channel.bye then link.channel:close(self.closed[1].reason, self.timeline.tick) end
  if self.settings.on_leave then return self.settings.on_leave(link.address, reason, link.player) end
  local who = link.player and "player " .. link.player or "a guest"
  if reason then text.complain(("lockstep: %s (%s) is gone: %s"):format(who, tostring(link.address), reason)) end
end

-- ---- Packets ----

local function turn_away(self, packet, address, reason)
  self.settings.send(wire.bye(packet.token, reason, self.settings.packet_size), address)
  wire.refuse("%s", reason)
end

local function open_link(self, packet, address)
  if packet.kind ~= wire.TO_HOST then wire.refuse "it is not from a guest" end
  for _, closed in ipairs(self.closed) do
    if closed.token == packet.token then turn_away(self, packet, address, closed.reason) end
  end
  if self.bye then turn_away(self, packet, address, self.bye) end
  if packet.version ~= wire.VERSION then
    local format = "the version of Neap differs: the host has %s, with protocol %d"
    turn_away(self, packet, address, format:format(self.session.terms[1].value, wire.VERSION))
  end
  if #self.links + 1 >= self.settings.max_players then turn_away(self, packet, address, "the game is full") end
  local link =
    { address = address, stage = "greeted", waited = 0, latest = inputs.EMPTY, room = MOST_UNSENT, sent = {} }
  local function send(bytes) self.settings.send(bytes, address) end
  link.channel = channel.new(wire.TO_GUEST, packet.token, self.settings.packet_size, send)
  link.channel:receive(packet)
  link.channel:put(wire.TERMS, handshake.encode(self.session.terms))
  self.links[#self.links + 1], self.by_address[address] = link, link
end

---@param packet neap.Packet
---@param address any
function Host:receive(packet, address)
  local link = self.by_address[address]
  if link then return link.channel:receive(packet) end
  open_link(self, packet, address)
end

-- ---- Messages ----

local function take_input(self, link, bytes)
  local line = self.timeline
  if link.last >= line.last[1] + MOST_AHEAD then wire.refuse("its input is over %d ticks ahead", MOST_AHEAD) end
  link.last, link.latest = link.last + 1, bytes
  if link.last <= line.last[link.player] then return end
  link.waited = 0
  link.channel:put(wire.RECEIPT)
  add_input(self, link.player, bytes)
end

---For each kind of message: the stages in which it may come, and what it does.
local HANDLERS = {
  [wire.READY] = { greeted = true, function(_, link) link.stage = "ready" end },
  [wire.PLAY] = {
    watching = true,
    function(self, link, reader)
      link.last, link.stage = reader:count(self.timeline.last[1]), "playing"
      self.timeline:join(link.player)
      broadcast(self, wire.JOIN, wire.count(link.player))
    end,
  },
  [wire.OWN_INPUT] = {
    playing = true,
    function(self, link, reader)
      local bytes = reader:rest()
      inputs.decode(self.session.schema, bytes)
      take_input(self, link, bytes)
    end,
  },
  [wire.OWN_SAME] = { playing = true, function(self, link) take_input(self, link, link.latest) end },
  [wire.AGREED] = {
    watching = true,
    playing = true,
    function(self, link, reader) link.agreed = math.max(link.agreed, reader:count(self.timeline.confirmed)) end,
  },
  [wire.DESYNC] = {
    watching = true,
    playing = true,
    function(self, link, reader)
      link.desync = reader:count(self.timeline.confirmed)
      unseat(self, link)
      link.stage, link.agreed = "desynced", self.timeline.confirmed
      local bytes = self.timeline:bytes(link.desync) or ""
      link.room = link.room + #bytes
      link.channel:put(wire.STATE, bytes)
    end,
  },
}

local function read_messages(self, link)
  while true do
    local reader = link.channel:next(wire.MOST_INPUT_BYTES + 1)
    if not reader then return end
    local handler = HANDLERS[reader:count()]
    if not (handler and handler[link.stage]) then wire.refuse "it is not one that this guest may send" end
    handler[1](self, link, reader)
    if not reader:is_done() then wire.refuse "it is too long" end
  end
end

local function free_number(self)
  local taken, line = {}, self.timeline
  for _, link in ipairs(self.links) do
    taken[link.player or 1] = true
  end
  for player = 2, self.settings.max_players do
    if not taken[player] and (line.left[player] or 0) <= line.confirmed then return player end
  end
end

---Sends the world as of the confirmed tick, then all that is known of later ticks, as if the guest had been there.
local function welcome(self, link, player)
  local line, to = self.timeline, link.channel
  local present, frame, bytes = "", line.frames[line.confirmed], assert(line:bytes(line.confirmed))
  for number = 1, line.highest do
    if frame and frame.inputs[number] then present = present .. wire.count(number) end
  end
  to:put(wire.WELCOME, wire.count(player) .. wire.count(self.settings.hash_every) .. wire.text(present) .. bytes)
  link.stage, link.player, link.agreed, link.room = "watching", player, line.confirmed, link.room + #bytes
  for tick = line.confirmed + 1, math.huge do
    frame = line.frames[tick]
    if not frame then break end
    for number = 1, line.highest do
      if frame.joins[number] then to:put(wire.JOIN, wire.count(number)) end
    end
    for number = 1, line.highest do
      if frame.inputs[number] then put_input(link, number, frame.inputs[number]) end
      if frame.leaves[number] then to:put(wire.LEAVE, wire.count(number)) end
    end
  end
end

local function fault_of(self, link, seconds)
  local line, timeout, from = self.timeline, self.settings.timeout, link.channel
  local is_awaited = link.stage == "playing" and self.session.is_waiting and line.last[link.player] == line:known()
  link.waited = (is_awaited or link.stage == "greeted") and link.waited + seconds or 0
  if from.now - from.heard_at > timeout then return ("it was silent for %g s"):format(timeout) end
  if link.waited > timeout then return ("it kept the host waiting for %g s"):format(timeout) end
  if #from.unsent > link.room or link.agreed and line.confirmed - link.agreed > wire.MOST_BEHIND then
    return "it fell too far behind"
  end
end

---Acts on what has come since the last call.
---@param seconds number
function Host:read(seconds)
  for index = #self.links, 1, -1 do
    local link = self.links[index]
    if not link then return end
    link.channel.now = link.channel.now + seconds
    local _, cause = wire.try(read_messages, self, link)
    local reason = cause and "a message was refused: " .. cause or link.channel.bye or fault_of(self, link, seconds)
    if reason and link.desync and not reason:find "^desync" then
      reason = ("desync at tick %.0f"):format(link.desync)
    end
    if reason then drop(self, index, reason ~= "" and reason or nil) end
  end
  local line, is_welcoming = self.timeline, true
  line.agreed, line.hash_every = math.huge, nil
  for _, link in ipairs(self.links) do
    local player = is_welcoming and link.stage == "ready" and free_number(self)
    if player then welcome(self, link, player) end
    is_welcoming = is_welcoming and not player
    if is_fed(link) then
      line.agreed, line.hash_every = math.min(line.agreed, link.agreed), self.settings.hash_every
    end
  end
end

---@param due number
---@return number
function Host.pace(_, due) return due end

---@param bytes string
function Host:submit(bytes) add_input(self, 1, bytes) end

---@param tick integer
function Host:confirm(tick)
  local hash = self.timeline.hashes[tick]
  if hash then broadcast(self, wire.HASH, wire.count(tick) .. hash) end
end

---@param fraction number
function Host:flush(fraction)
  for _, link in ipairs(self.links) do
    link.channel:flush(self.timeline.tick, fraction)
  end
end

---@param reason string?
function Host:close(reason)
  local links = self.links
  self.links, self.by_address, self.bye = {}, {}, "the host has left" .. (reason and ": " .. reason or "")
  for _, link in ipairs(links) do
    link.channel:close(self.bye, self.timeline.tick)
  end
end

return host
