-- Messages of any size, each once and in order, over packets that may be lost, repeated or reordered. The messages are
-- a stream of bytes, cut into numbered segments, which are sent again until the other end acknowledges them. Each
-- packet also carries its sender's clock. A channel knows time only as the seconds that it is told have passed.
local buffer = require "string.buffer"
local text = require "neap.base.text"
local wire = require "neap.lockstep.wire"

local channel = {}

-- The segments that may be on their way, and the packets of one flush.
local WINDOW, BURST = 256, 32
-- A short segment goes in this many packets in a row, so that a lost input costs a frame and not a round trip.
local REPEATS = 3
-- The most that a packet needs beside one segment's bytes.
local OVERHEAD = 84
local BUSY_INTERVAL, IDLE_INTERVAL, MOST_ROUND_TRIP = 0.004, 0.016, 4

---@class neap.PeerChannel
---@field send fun(packet: string)
---@field kind integer of the packets that it sends
---@field token string
---@field packet_size integer
---@field now number
---@field round_trip number in seconds, smoothed
---@field heard_at number when the other end's newest packet came
---@field stamp integer that packet's time, in the other end's milliseconds
---@field clock number and its tick, with a fraction
---@field bye string? why the other end has left
---@field bye_at number?
---@field unsent any a buffer of bytes that are in no segment yet
---@field flying table<integer, { bytes: string, sends: integer, due: number }> the segments that are not acknowledged
---@field cut integer the last segment that was made
---@field acknowledged integer the other end has read all up to this one
---@field held table<integer, string> segments that have come, and are not yet read
---@field read integer the last segment that was read
---@field unread any a buffer of their bytes
local Channel = {}
Channel.__index = Channel

---@param kind integer
---@param token string
---@param packet_size integer
---@param send fun(packet: string)
---@return neap.PeerChannel
function channel.new(kind, token, packet_size, send)
  local self = { kind = kind, token = token, packet_size = packet_size, send = send }
  self.now, self.round_trip, self.heard_at, self.sent_at, self.stamp, self.clock = 0, 0.2, 0, -1, 0, 0
  self.unsent, self.flying, self.cut, self.acknowledged = buffer.new(), {}, 0, 0
  self.unread, self.held, self.read, self.newest = buffer.new(), {}, 0, 0
  return setmetatable(self, Channel)
end

---@param kind integer
---@param body string?
function Channel:put(kind, body)
  body = body or ""
  self.unsent:put(wire.count(#body + 1), string.char(kind), body)
end

local function parse(self, body)
  local reader, got = wire.reader(body), {}
  got.stamp, got.echo, got.clock = reader:count(), reader:count(), reader:count() + reader:count(100) / 100
  got.acknowledged, got.bits = reader:count(), reader:take(reader:count(WINDOW / 8))
  if got.acknowledged > self.cut then wire.refuse "it acknowledges what was never sent" end
  while not reader:is_done() do
    local number = reader:count()
    if number > self.read + WINDOW then wire.refuse "it is from too far in the future" end
    got[#got + 1] = { number, reader:text() }
  end
  return got
end

local function take_acknowledgements(self, got)
  for number = self.acknowledged + 1, got.acknowledged do
    self.flying[number], self.acknowledged = nil, number
  end
  for i = 0, #got.bits * 8 - 1 do
    if bit.band(got.bits:byte(bit.rshift(i, 3) + 1), bit.lshift(1, i % 8)) ~= 0 then
      self.flying[got.acknowledged + 1 + i] = nil
    end
  end
end

---Takes in a packet, or raises a refusal with nothing changed.
---@param packet neap.Packet
function Channel:receive(packet)
  if packet.token ~= self.token then wire.refuse "it is from another session" end
  if packet.kind == wire.BYE then
    self.bye, self.bye_at = self.bye or text.printable(packet.body), self.bye_at or self.now
    return
  end
  if packet.version ~= wire.VERSION or packet.kind ~= wire.TO_HOST + wire.TO_GUEST - self.kind then
    wire.refuse "it is not for this end of the session"
  end
  local got = parse(self, packet.body)
  take_acknowledgements(self, got)
  for _, segment in ipairs(got) do
    local number = segment[1]
    if number > self.read then
      self.held[number], self.newest = self.held[number] or segment[2], math.max(self.newest, number)
    end
  end
  if got.stamp <= self.stamp then return end
  self.stamp, self.clock, self.heard_at = got.stamp, got.clock, self.now
  if got.echo == 0 then return end
  local sample = math.min(math.max(self.now - (got.echo - 1) / 1000, 0), MOST_ROUND_TRIP)
  self.round_trip = self.is_timed and 0.9 * self.round_trip + 0.1 * sample or sample
  self.is_timed = true
end

local function take_message(unread, most)
  local bytes, have = unread:ref()
  local size, scale = 0, 1
  for at = 0, have - 1 do
    size, scale = size + bytes[at] % 128 * scale, scale * 128
    if size > most or at > 7 then wire.refuse("it is over the limit of %.0f bytes", most) end
    if bytes[at] < 128 then return have > at + size and unread:skip(at + 1):get(size) or nil end
  end
end

---The next message, if all of it has come. Raises a refusal as soon as one is known to be too long.
---@param most integer bytes
---@return neap.WireReader?
function Channel:next(most)
  local message = take_message(self.unread, most)
  while not message and self.held[self.read + 1] do
    self.read = self.read + 1
    self.unread:put(self.held[self.read])
    self.held[self.read], message = nil, take_message(self.unread, most)
  end
  if message and #message > 2 ^ 16 then self.unread = buffer.new():put(self.unread) end
  return message and wire.reader(message)
end

local function header(self, tick, fraction)
  local bits = ""
  for first = self.read + 1, self.newest, 8 do
    local byte = 0
    for i = 0, 7 do
      byte = byte + (self.held[first + i] and 2 ^ i or 0)
    end
    bits = bits .. string.char(byte)
  end
  local echo = self.stamp > 0 and self.stamp + math.floor((self.now - self.heard_at) * 1000) or 0
  local times = wire.count(math.floor(self.now * 1000) + 1) .. wire.count(math.min(echo, 2 ^ 35 - 1))
  return times .. wire.count(tick) .. wire.count(math.floor(fraction * 100)) .. wire.count(self.read) .. wire.text(bits)
end

---Sends what is new or overdue; or else, now and then, only the clock and the acknowledgements.
---@param tick integer
---@param fraction number
---@param is_last boolean? no other flush will follow
function Channel:flush(tick, fraction, is_last)
  if not is_last and self.now - self.sent_at < (#self.unsent > 0 and BUSY_INTERVAL or IDLE_INTERVAL) then return end
  self.sent_at = self.now
  local head, full = header(self, tick, fraction), self.packet_size - OVERHEAD
  local room, body, packets = self.packet_size - wire.HEAD_BYTES, head, 1
  for number = self.acknowledged + 1, self.acknowledged + WINDOW do
    if number > self.cut then
      if #self.unsent == 0 then break end
      self.cut, self.flying[number] = number, { bytes = self.unsent:get(full), sends = 0, due = 0 }
    end
    local segment = self.flying[number]
    if segment and (is_last or segment.due <= self.now) then
      local part = wire.count(number) .. wire.text(segment.bytes)
      if #body + #part > room then
        if packets == BURST then break end
        self.send(wire.packet(self.kind, self.token, body))
        body, packets = head, packets + 1
      end
      body, segment.sends = body .. part, segment.sends + 1
      local is_repeated = segment.sends < REPEATS and #segment.bytes < full
      segment.due = is_repeated and 0 or self.now + 1.25 * self.round_trip + 0.05
    end
  end
  self.send(wire.packet(self.kind, self.token, body))
  if #self.unsent == 0 and packets > 1 then self.unsent:free() end
end

---Sends what it can, and tells the other end why this one leaves. If all of that is lost, the other end times out.
---@param reason string
---@param tick integer
function Channel:close(reason, tick)
  for _ = 1, REPEATS do
    self:flush(tick, 0, true)
    self.send(wire.bye(self.token, reason, self.packet_size))
  end
end

return channel
