-- The bytes of a record; docs/formats.md is the contract. A record is a series of frames, each with a checksum, so
-- that one which was cut short can be told from one which is damaged. A frame holds entries, which are plain values.
local buffer = require "string.buffer"
local disk = require "neap.base.disk"
local ffi = require "ffi"
local handles = require "neap.data.handles"
local marks = require "neap.data.marks"
local native = require "neap.base.native"
local tables = require "neap.base.tables"
local varint = require("neap.base.numbers").varint

local file = {}

local VERSION = 1
local SIGNATURE = "neap record "
file.SIGNATURE = SIGNATURE
file.START = SIGNATURE .. VERSION .. "\n"

local NIL, FALSE, TRUE, BYTE, NUMBER, STRING, TABLE = 0, 1, 2, 3, 4, 5, 6
local DEPTH_LIMIT, FRAME_LIMIT, HEAD_BYTES = 100, 2 ^ 30, 24

local cell = ffi.new "union { double number; uint32_t words[2]; }" --[[@as any]]
local char = string.char

-- ---- Writing ----

---@class neap.EntryWriter
---@field out any a string buffer
---@field met table<table, boolean> false while it is being written
---@field known table<table, any>
---@field is_shared boolean?

local function copy_view(view)
  local keys, count = handles.keys(view)
  if not keys then return nil end
  local copy = {}
  for i = 1, count do
    copy[keys[i]] = view[keys[i]]
    -- A table can't give a nil, as a view can.
    if rawequal(copy[keys[i]], nil) then return nil end
  end
  return copy
end

local put

local function put_table(self, map, depth)
  local meta = debug.getmetatable(map)
  if depth > DEPTH_LIMIT or meta and not marks.engine[meta] or marks.engine[map] then return false end
  if marks.transient[map] or self.met[map] == false then return false end
  self.is_shared, self.met[map] = self.is_shared or self.met[map] or self.known[map] ~= nil, false
  local length = tables.length(map)
  self.out:put(char(TABLE), varint(length))
  for i = 1, length do
    if not put(self, rawget(map, i), depth + 1) then return false end
  end
  for key, value in next, map do
    local is_listed = type(key) == "number" and key >= 1 and key <= length and key % 1 == 0
    if not (is_listed or tables.PLAIN[type(key)] and put(self, key, depth) and put(self, value, depth + 1)) then
      return false
    end
  end
  self.out:put(char(NIL))
  self.met[map] = true
  return #self.out <= FRAME_LIMIT
end

function put(self, value, depth)
  local kind, out = type(value), self.out
  if kind == "number" and value < 256 and value % 1 == 0 and 1 / value > 0 then
    out:put(char(BYTE, value))
  elseif kind == "number" then
    cell.number = value
    out:put(char(NUMBER)):putcdata(cell, 8)
  elseif kind == "string" then
    out:put(char(STRING), varint(#value))
    out:put(value)
  elseif kind == "boolean" or kind == "nil" then
    out:put(char(value and TRUE or value == false and FALSE or NIL))
  else
    local map = kind == "table" and value or copy_view(value)
    return map ~= nil and put_table(self, map, depth)
  end
  return true
end

local NONE, scratch = {}, buffer.new()

---An entry's bytes, or nil if it holds anything but plain data with no cycle.
---@param entry table
---@param known table<table, any>? tables that have an identity
---@return string? bytes
---@return boolean? is_shared it holds one of those, or any table twice
function file.encode(entry, known)
  local self = { out = scratch:reset(), met = {}, known = known or NONE }
  local bytes = put(self, entry, 0) and scratch:tostring() or nil
  if #scratch > 2 ^ 20 then scratch:free() end
  return bytes, self.is_shared
end

---@param body string entries
---@return string? frame nil if it would be too large
function file.frame(body)
  if #body > FRAME_LIMIT then return nil end
  cell.words[0], cell.words[1] = #body, 2 ^ 32 - 1 - #body
  return ffi.string(cell, 8) .. native.digest(body) .. body
end

-- ---- Reading ----

---@class neap.RecordReader
---@field path string
---@field handle file*
---@field size integer of the file
---@field body string the present frame's
---@field at integer in that
local Reader = {}
Reader.__index = Reader

---Closes the file, and raises.
---@param format string
---@param ... any
function Reader:refuse(format, ...)
  self:close()
  error(("can't replay '%s': %s"):format(self.path, format:format(...)), 0)
end

---@param flaw string
function Reader:damaged(flaw)
  self:refuse("it is damaged: before byte %.0f, %s; use another copy", self.handle:seek() or 0, flaw)
end

function Reader:close()
  if io.type(self.handle) == "file" then self.handle:close() end
end

local function take_byte(self)
  self.at = self.at + 1
  return self.body:byte(self.at - 1) or self:damaged "an entry ends too soon"
end

local function take_count(self)
  local count, scale = 0, 1
  repeat
    local byte = take_byte(self)
    count, scale = count + byte % 128 * scale, scale * 128
  until byte < 128 or scale > FRAME_LIMIT
  if count > #self.body - self.at + 1 then self:damaged "an entry claims more than it holds" end
  return count
end

local function take_number(self)
  if self.at + 7 > #self.body then self:damaged "an entry ends too soon" end
  ffi.copy(cell, ffi.cast("const char *", self.body) + self.at - 1, 8)
  self.at = self.at + 8
  -- LuaJIT stores its other values as NaNs, so a NaN from a file is never loaded as it is.
  return (native.C.neap_bridge_load(native.C.NEAP_F64, cell))
end

local function take(self, depth)
  local tag = take_byte(self)
  if tag == NIL then return nil end
  if tag <= TRUE then return tag == TRUE end
  if tag == BYTE then return (take_byte(self)) end
  if tag == NUMBER then return (take_number(self)) end
  if tag > TABLE or tag == TABLE and depth > DEPTH_LIMIT then self:damaged "a value makes no sense" end
  local count = take_count(self)
  if tag == STRING then
    self.at = self.at + count
    return (self.body:sub(self.at - count, self.at - 1))
  end
  local map = {}
  for i = 1, count do
    map[i] = take(self, depth + 1)
  end
  while true do
    local key = take(self, depth + 1)
    if key == nil then return map end
    if key ~= key or type(key) == "table" then self:damaged "a key makes no sense" end
    map[key] = take(self, depth + 1)
  end
end

local function next_frame(self)
  local head = self.handle:read(HEAD_BYTES)
  if not head or #head < HEAD_BYTES then return false end
  ffi.copy(cell, head, 8)
  local size = cell.words[0]
  if size + cell.words[1] ~= 2 ^ 32 - 1 or size > FRAME_LIMIT then self:damaged "a frame's size makes no sense" end
  local body = size <= self.size - self.handle:seek() and self.handle:read(size)
  if not body or #body < size then return false end
  if native.digest(body) ~= head:sub(9) then self:damaged "a frame fails its checksum" end
  self.body, self.at = body, 1
  return true
end

---The next entry, or nil if no whole frame is left.
---@return table?
function Reader:next()
  while self.at > #self.body do
    if not next_frame(self) then return nil end
  end
  local entry = take(self, 0)
  if type(entry) ~= "table" then self:damaged "an entry makes no sense" end
  return entry --[[@as table]]
end

---Goes back to the first entry.
function Reader:rewind()
  self.handle:seek("set", #file.START)
  self.body, self.at = "", 1
end

---@param path string
---@return neap.RecordReader
function file.open(path)
  local self = setmetatable({ path = path, body = "", at = 1 }, Reader)
  local mode, problem = disk.attributes(path, "mode")
  if mode and mode ~= "file" then self:refuse "it is not a plain file; name one that world:record or --record wrote" end
  local handle, cause = disk.open(path, "rb")
  if not handle then self:refuse("%s", tostring(cause or problem):match ".*: (.*)") end
  self.handle = handle --[[@as file*]]
  local start = self.handle:read(#file.START + 8) or ""
  local version = start:match("^" .. SIGNATURE .. "(%d+)\n")
  if not version and start ~= file.START:sub(1, #start) then
    self:refuse "it is not a record; name a file that world:record or --record wrote"
  elseif version and version ~= tostring(VERSION) then
    self:refuse("it has format %s, and this Neap reads format %d; use the Neap that wrote it", version, VERSION)
  end
  self.size = self.handle:seek "end" or 0
  self:rewind()
  return self
end

return file
