-- A guest's side of a session. It checks that its world is like the host's, takes the host's state, catches up, and
-- plays by the host's clock. It compares each hash with the host's, and where they differ fetches that tick's state.
local channel = require "neap.lockstep.channel"
local handshake = require "neap.lockstep.handshake"
local inputs = require "neap.lockstep.inputs"
local native = require "neap.base.native"
local text = require "neap.base.text"
local timeline = require "neap.lockstep.timeline"
local wire = require "neap.lockstep.wire"

local guest = {}

local MOST_GREETING, MOST_UNSENT = 2 ^ 24, 2 ^ 24
-- Well below where adding 1 to a tick would leave it as it is.
local LAST_TICK = 2 ^ 52
-- The share of its distance from the host's clock that a guest makes up in a second, and the most by which it then
-- changes its speed. From further behind than JUMP seconds, it runs the ticks at once.
local GAIN, MOST_CHANGE, JUMP = 2, 0.25, 0.1
-- The seconds for which the host's last inputs are awaited, as its goodbye may overtake them.
local GRACE = 0.25

---@class neap.LockstepGuest: neap.LockstepRole
---@field channel neap.PeerChannel
---@field stage "new"|"ready"|"watching"|"playing"|"desynced"
---@field own table<integer, string> its inputs by tick, until the host says when it joins
---@field latest string the last that it sent
---@field heard table<integer, string> the last input that the host sent of each other player
---@field expected table<integer, string> the host's hashes that are still to be compared, by tick
---@field hashed integer the tick of the last of those
---@field compared integer
---@field evidence { tick: integer, bytes: string? } this world at a desync
local Guest = {}
Guest.__index = Guest

local made = 0

---@param session neap.LockstepState
---@return neap.LockstepGuest
function guest.new(session)
  local self = setmetatable({ session = session, settings = session.settings, stage = "new" }, Guest)
  made = made + 1
  local token = wire.hash(native.digest(("%d %d %a %p"):format(made, os.time(), os.clock(), self))):sub(1, 4)
  self.channel = channel.new(wire.TO_HOST, token, self.settings.packet_size, self.settings.send)
  self.own, self.latest, self.heard, self.expected = {}, inputs.EMPTY, {}, {}
  return self
end

---@param packet neap.Packet
function Guest:receive(packet)
  if self.bye and packet.kind == wire.TO_GUEST and packet.token == self.channel.token then
    self.settings.send(wire.bye(packet.token, self.bye, self.settings.packet_size))
  end
  if self.bye then wire.refuse "the session is closed" end
  self.channel:receive(packet)
end

-- ---- Desyncs ----

local function compare(self)
  local line = self.timeline
  while self.stage ~= "desynced" and self.compared < math.min(self.hashed, line.confirmed) do
    local tick = self.compared + 1
    local hash, own = self.expected[tick], line.hashes[tick]
    self.compared, self.expected[tick] = tick, nil
    if hash and own and hash ~= own then
      self.stage, self.evidence, line.is_over = "desynced", { tick = tick, bytes = line:bytes(tick) }, true
      self.channel:put(wire.DESYNC, wire.count(tick))
    end
  end
end

local function first_difference(self, bytes)
  local facts, most = require "neap.saved.facts", self.settings.max_size
  local sources = { { bytes = bytes, max_size = most }, { bytes = self.evidence.bytes, max_size = most } }
  local difference = facts.differences(sources, { entities = 1, variables = 1 }, 4 * most + 2 ^ 26)[1]
  return difference and { field = facts.label(difference), line = facts.contrast(difference) .. " (host | guest)" }
end

---@param bytes string the host's world at the tick, or "" if it can't be had
local function report_desync(self, bytes)
  local ok, found = false, nil
  if bytes ~= "" and self.evidence.bytes then
    ok, found = pcall(first_difference, self, bytes)
  end
  found = ok and found or { line = "the field is not known, as that tick's two states could not be compared" }
  local desync = { tick = self.evidence.tick, field = found.field }
  self.session.finish(("desync at tick %.0f: %s"):format(desync.tick, found.line), desync)
end

-- ---- Messages ----

local function read_player(reader)
  local player = reader:count(wire.MOST_PLAYERS)
  if player == 0 then wire.refuse "it names no player" end
  return player
end

local function take_welcome(self, reader)
  local player, hash_every = read_player(reader), reader:count(wire.MOST_HASH_EVERY)
  local list, present, session = wire.reader(reader:text()), {}, self.session
  while not list:is_done() do
    present[read_player(list)] = true
  end
  if player == 1 or present[player] or hash_every == 0 then wire.refuse "its welcome makes no sense" end
  local ok, problem = pcall(session.world.restore, session.world, reader:rest(), { max_size = self.settings.max_size })
  if not ok then return session.finish("the host's world was refused: " .. text.printable(tostring(problem))) end
  if not (session.world.tick >= 0 and session.world.tick < LAST_TICK) then wire.refuse "its tick is out of range" end
  local line = timeline.new(session.world, self.settings, session.on_confirm)
  for number in pairs(present) do
    line:seat(number)
  end
  line.hash_every, self.hashed, self.compared = hash_every, line.tick, line.tick
  self.timeline, self.player, self.stage = line, player, "watching"
end

local function take_join(self, reader)
  local line, player = self.timeline, read_player(reader)
  local is_early = (line.left[player] or -1) > (line.last[1] or 0) or player ~= 1 and not line.last[1]
  if line.last[player] or is_early or player == self.player and self.stage ~= "playing" then
    wire.refuse("player %d can't join now", player)
  end
  local first = line:join(player)
  if player ~= self.player then return end
  for tick = first, self.next_input - 1 do
    line:add(player, self.own[tick])
  end
  self.own, line.receipt = nil, first - 1
end

local function read_other(self, reader)
  local player = read_player(reader)
  if player == self.player or not self.timeline.last[player] then
    wire.refuse("player %d is not another player", player)
  end
  return player
end

local function take_input(self, player, bytes)
  local line = self.timeline
  if not bytes then wire.refuse "it repeats no input" end
  if line.last[player] > line.confirmed + 2 * wire.MOST_BEHIND then wire.refuse "its input is too far ahead" end
  self.heard[player] = bytes
  line:add(player, bytes)
end

local FEED = {
  [wire.JOIN] = take_join,
  [wire.LEAVE] = function(self, reader)
    local player = read_other(self, reader)
    if player == 1 then wire.refuse "the host can't leave and go on" end
    self.timeline:leave(player)
  end,
  [wire.INPUT] = function(self, reader)
    local player, bytes = read_other(self, reader), reader:rest()
    inputs.decode(self.session.schema, bytes)
    take_input(self, player, bytes)
  end,
  [wire.SAME] = function(self, reader)
    local player = read_other(self, reader)
    take_input(self, player, self.heard[player])
  end,
  [wire.RECEIPT] = function(self)
    local line = self.timeline
    if not line.receipt or line.receipt == line.last[self.player] then
      wire.refuse "it is for an input that was not sent"
    end
    line.receipt = line.receipt + 1
  end,
  [wire.HASH] = function(self, reader)
    local tick, hash = reader:count(self.timeline.last[1] or 0), reader:take(8)
    if tick <= self.hashed then wire.refuse "its hash is out of order" end
    self.hashed, self.expected[tick] = tick, hash
  end,
}

---For each stage, what each kind of message does.
local HANDLERS = {
  new = {
    [wire.TERMS] = function(self, reader)
      local cause = handshake.compare(self.session.terms, reader)
      if cause then return self.session.finish(cause) end
      self.stage = "ready"
      self.channel:put(wire.READY)
    end,
  },
  ready = { [wire.WELCOME] = take_welcome },
  watching = FEED,
  playing = FEED,
  desynced = { [wire.STATE] = function(self, reader) report_desync(self, reader:rest()) end },
}
for kind in pairs(FEED) do
  HANDLERS.desynced[kind] = function(_, reader) reader:rest() end
end

local function read_messages(self)
  while not self.bye do
    local most = HANDLERS[self.stage] == FEED and wire.MOST_INPUT_BYTES + 2
      or self.stage == "new" and MOST_GREETING
      or self.settings.max_size + 2 ^ 16
    local reader = self.channel:next(most)
    if not reader then return end
    local handler = HANDLERS[self.stage][reader:count()] or wire.refuse "it is not one that the host may send now"
    ---@cast handler function
    handler(self, reader)
    if not (self.bye or reader:is_done()) then wire.refuse "it is too long" end
  end
end

---Acts on what has come since the last call.
---@param seconds number
function Guest:read(seconds)
  local from, timeout = self.channel, self.settings.timeout
  from.now = from.now + seconds
  local _, cause = wire.try(read_messages, self)
  local reason = cause and "a message from the host was refused: " .. cause
    or not from.bye and from.now - from.heard_at > timeout and ("the host was silent for %g s"):format(timeout)
    or #from.unsent > MOST_UNSENT and "the host takes no input"
  if self.stage == "desynced" and not self.bye and reason then return report_desync(self, "") end
  if reason then self.session.finish(reason) end
end

-- ---- Time ----

---The ticks to run now, with a fraction.
---@param due number by this peer's own clock
---@param seconds number since the last call
---@return number
function Guest:pace(due, seconds)
  local line, from, dt = self.timeline, self.channel, self.session.world.dt
  if self.stage ~= "playing" or from.bye then return math.max(line:known() - line.tick, 0) end
  local age = math.min(from.now - from.heard_at - seconds, JUMP) + from.round_trip / 2
  local behind = from.clock + age / dt - (line.tick + due)
  if behind > math.max(JUMP / dt, 2) then return due + behind end
  local most = MOST_CHANGE / dt
  return math.max(due + math.min(math.max(GAIN * behind, -most), most) * seconds, 0)
end

---@param bytes string
function Guest:submit(bytes)
  local line, tick, is_same = self.timeline, self.next_input, bytes == self.latest
  self.latest = bytes
  self.channel:put(is_same and wire.OWN_SAME or wire.OWN_INPUT, not is_same and bytes or nil)
  if self.own then
    self.own[tick] = bytes
  elseif tick > line.last[self.player] then
    line:add(self.player, bytes)
  end
end

---@param tick integer
function Guest:confirm(tick)
  if self.own then self.own[tick] = nil end
  compare(self)
end

---@param fraction number
function Guest:flush(fraction)
  local line, to = self.timeline, self.channel
  if line then compare(self) end
  if line and self.stage ~= "desynced" and self.compared > line.agreed then
    line.agreed = self.compared
    to:put(wire.AGREED, wire.count(self.compared))
  end
  if self.stage == "watching" and line.tick == line:known() and (line.last[1] or -1) >= math.floor(to.clock) then
    self.stage, self.next_input = "playing", line.tick + 1
    to:put(wire.PLAY, wire.count(line.tick))
  end
  if not to.bye then return to:flush(line and line.tick or 0, fraction) end
  if line and to.now - to.bye_at < GRACE then return end
  if self.stage == "desynced" then return report_desync(self, "") end
  self.session.finish(to.bye)
end

---@param reason string?
function Guest:close(reason)
  self.bye = reason or ""
  if not self.channel.bye then self.channel:close(self.bye, 0) end
end

return guest
