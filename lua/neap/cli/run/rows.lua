-- The CSV file of `neap run`. A run that goes on from a save only ever adds to the file that is there.
--
-- That file may reach past the save, as after a kill between checkpoints. Those rows are made again, and must match.
local ffi = require "ffi"
local files = require "neap.base.files"
local lfs = require "lfs"
local native = require "neap.base.native"

ffi.cdef "int truncate(const char *path, long length);"

---@class neap.Rows
---@field name string for messages
---@field file file*
---@field old file*? reads the rows that were there, until they run out
---@field ahead string? the one read last, unless it has been passed
---@field loaded integer? the save's tick
---@field every integer?
local Rows = {}
Rows.__index = Rows

local function open(path, mode) return files.check(path, io.open(path, mode)) end

---A row with its line end, if it has one. A quoted cell may hold more.
local function read_row(file)
  local lines, quotes = {}, 0
  repeat
    local line = file:read "*L"
    lines[#lines + 1] = line
    quotes = quotes + (line and select(2, line:gsub('"', "")) or 0)
  until not line or quotes % 2 == 0
  return lines[1] and (table.concat(lines):gsub("\r\n$", "\n")), quotes % 2 == 0
end

-- A row is written whole and at once, so that a run that is killed leaves all that it measured.
function Rows:write(text)
  files.check(self.name, self.file:write(text))
  files.check(self.name, self.file:flush())
end

function Rows:refuse(format, ...)
  error(("can't go on with %s: %s, or name another --csv"):format(self.name, format:format(...)), 0)
end

---The next old row, unless they have run out. One that a full disk cut short is finished from `text`.
---@return string? row
function Rows:next_old(text)
  local row, closed = read_row(self.old)
  if row and closed and row:sub(-1) == "\n" then return row end
  row = row or ""
  if text:sub(1, #row) ~= row then self:refuse "its last line has no end; end or delete that line" end
  self.old:close()
  self.old = nil
  self:write(text:sub(#row + 1))
end

---@param tick integer
---@param text string
function Rows:add(tick, text)
  if not self.old then return self:write(text) end
  local old_tick
  repeat
    self.ahead = self.ahead or self:next_old(text)
    if not self.ahead then return end
    old_tick = tonumber(self.ahead:match "^%d+") or -1
    if old_tick < tick then self.ahead = nil end
  until self.ahead
  -- The save's own tick is measured without the transient data, and a last tick may fall between rows.
  if self.ahead == text or tick == self.loaded or old_tick > tick and tick % self.every ~= 0 then return end
  self:refuse("its rows are not this run's from tick %.0f on; delete those", tick)
end

---A function that takes back the rows that are added from now on. What has gone down a pipe stays.
---@return fun()
function Rows:mark()
  local size = self.file ~= io.stdout and lfs.attributes(self.name, "mode") == "file" and self.file:seek "end"
  local read_to, ahead = self.old and self.old:seek(), self.ahead
  return function()
    if not size then return end
    files.check(self.name, ffi.C.truncate(self.name, size) == 0, native.cause())
    files.check(self.name, self.file:seek("set", size))
    if not read_to then return end
    if self.old then self.old:close() end
    self.old, self.ahead = open(self.name, "rb"), ahead
    self.old:seek("set", read_to)
  end
end

function Rows:close()
  if self.old then self.old:close() end
  if self.file ~= io.stdout then files.check(self.name, self.file:close()) end
end

local rows = {}

---@param path string or - for stdout
---@param header string
---@param every integer
---@param loaded integer? the tick of the save that the run goes on from
---@return neap.Rows
function rows.open(path, header, every, loaded)
  local self = setmetatable({ name = path, every = every, loaded = loaded }, Rows)
  if path == "-" then
    self.name, self.file = "to stdout", io.stdout
  elseif loaded and lfs.attributes(path, "mode") == "file" then
    self.file, self.old = open(path, "ab"), open(path, "rb")
  else
    self.file = open(path, "wb")
  end
  if not self.old then
    self:write(header)
  elseif files.without_bom(self:next_old(header) or header) ~= header then
    self:refuse("its header is not %s; restore the file as it was written", header:sub(1, -2))
  end
  return self
end

return rows
