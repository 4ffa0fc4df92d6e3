-- The bytes that lockstep peers exchange; docs/formats.md is the contract. Everything from a peer is read through
-- a Reader, which raises a refusal where the bytes make no sense, and `wire.try` catches those.
local native = require "neap.base.native"
local numbers = require "neap.base.numbers"

local wire = {}

wire.VERSION = 1

wire.MOST_PACKET_BYTES, wire.MOST_INPUT_BYTES, wire.MOST_PLAYERS = 1400, 1024, 32

---The most ticks by which a guest may be behind its host, as it is while it joins.
wire.MOST_BEHIND = 7200

wire.MOST_HASH_EVERY = 600

---The kinds of packet.
wire.BYE, wire.TO_HOST, wire.TO_GUEST = 0, 1, 2

---The kinds of message from a host.
wire.TERMS, wire.WELCOME, wire.JOIN, wire.LEAVE, wire.INPUT, wire.SAME = 1, 2, 3, 4, 5, 6
wire.RECEIPT, wire.HASH, wire.STATE = 7, 8, 9

---The kinds of message from a guest. None names a player, so no guest can speak for another.
wire.READY, wire.PLAY, wire.OWN_INPUT, wire.OWN_SAME, wire.AGREED, wire.DESYNC = 10, 11, 12, 13, 14, 15

local SUM_BYTES, HEAD_BYTES = 8, 14
wire.HEAD_BYTES = HEAD_BYTES

local MOST_COUNT = 2 ^ 53
local char, floor = string.char, math.floor

wire.count = numbers.varint

---@param text string
---@return string
function wire.text(text) return wire.count(#text) .. text end

local function word(hex)
  local number = tonumber(hex, 16)
  return char(floor(number / 2 ^ 24), floor(number / 2 ^ 16) % 256, floor(number / 256) % 256, number % 256)
end

---The first 16 digits of a hash, as 8 bytes.
---@param hex string
---@return string
function wire.hash(hex) return word(hex:sub(1, 8)) .. word(hex:sub(9, 16)) end

local Refusal = {}

---@param format string
---@param ... any
function wire.refuse(format, ...) error(setmetatable({ cause = format:format(...) }, Refusal)) end

---Calls a function that reads a peer's bytes. Errors other than refusals pass through.
---@param read function
---@param ... any
---@return any result false if they are refused
---@return string? cause
function wire.try(read, ...)
  local ok, result = pcall(read, ...)
  if ok then return result == nil or result end
  if getmetatable(result) ~= Refusal then error(result, 0) end
  return false, result.cause
end

---@class neap.WireReader
---@field bytes string
---@field at integer
local Reader = {}
Reader.__index = Reader

---@param bytes string
---@return neap.WireReader
function wire.reader(bytes) return setmetatable({ bytes = bytes, at = 1 }, Reader) end

---@param most number?
---@return integer
function Reader:count(most)
  local number, scale = 0, 1
  for at = self.at, self.at + 7 do
    local byte = self.bytes:byte(at) or wire.refuse "it is cut short"
    number, scale, self.at = number + byte % 128 * scale, scale * 128, at + 1
    if byte < 128 and number <= (most or MOST_COUNT) then return number end
    if byte < 128 then break end
  end
  return wire.refuse "a number in it is out of range" --[[@as integer]]
end

---@param size integer
---@return string
function Reader:take(size)
  if size > #self.bytes - self.at + 1 then wire.refuse "it is cut short" end
  self.at = self.at + size
  return self.bytes:sub(self.at - size, self.at - 1)
end

---@return string
function Reader:text() return self:take(self:count()) end

---@return string
function Reader:rest() return self:take(#self.bytes - self.at + 1) end

---@return boolean
function Reader:is_done() return self.at > #self.bytes end

---@param kind integer
---@param token string the four bytes that a guest chose, which tell its packets from those of an earlier session
---@param body string
---@return string
function wire.packet(kind, token, body)
  local rest = char(wire.VERSION, kind) .. token .. body
  return wire.hash(native.digest(rest)) .. rest
end

---@param token string
---@param reason string
---@param packet_size integer
---@return string
function wire.bye(token, reason, packet_size)
  return wire.packet(wire.BYE, token, reason:sub(1, packet_size - HEAD_BYTES))
end

---@class neap.Packet
---@field version integer
---@field kind integer
---@field token string
---@field body string

---@param bytes string
---@return neap.Packet
function wire.open(bytes)
  if #bytes > wire.MOST_PACKET_BYTES then wire.refuse("it is over %d bytes", wire.MOST_PACKET_BYTES) end
  if #bytes < HEAD_BYTES or bytes:sub(1, SUM_BYTES) ~= wire.hash(native.digest(bytes:sub(SUM_BYTES + 1))) then
    wire.refuse "it is damaged, or not Neap's"
  end
  local version, kind = bytes:byte(SUM_BYTES + 1, SUM_BYTES + 2)
  return {
    version = version,
    kind = kind,
    token = bytes:sub(SUM_BYTES + 3, HEAD_BYTES),
    body = bytes:sub(HEAD_BYTES + 1),
  }
end

return wire
