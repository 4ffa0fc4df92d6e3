-- A CSV file of `neap run`: its metrics, or a table. A run that resumes from a save checks that the existing rows
-- belong to that save, and then only appends.
--
-- The file may reach past the save, as after a kill between checkpoints. Those rows are made again, and must match.
local csv = require "neap.base.csv"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local tables = require "neap.base.tables"

---Identifies the first rows of a CSV file.
---@class neap.RowsDigest
---@field count integer
---@field digest string

---@class neap.Resumed
---@field path string of the save
---@field tick integer the save's
---@field rows neap.RowsDigest? what the CSV held when it was written, if that is known
---@field row (fun(): string)? measures the loaded world; nil if a tick has many rows

---@class neap.Rows: neap.RowsDigest of the rows that the run has reached
---@field name string for messages
---@field option string that named it
---@field needs_digest boolean false if no save will note it; the count and the digest then mean nothing
---@field file file*
---@field is_plain boolean a file, and no pipe or device
---@field old neap.CsvReader? reads the rows that were there, until they run out
---@field old_file file*?
---@field ahead string? the next old row, once it has been read
---@field reached integer the tick of the last row that was matched or written
---@field held string[]? provisional rows, when the output is a pipe
---@field loaded integer? the save's tick
---@field every integer
local Rows = {}
Rows.__index = Rows

local function open(path, mode) return files.check(path, disk.open(path, mode)) end

local function tick_of(row) return tonumber(row:match "^%d+") or -1 end

-- A row is written whole and at once, so that a run that is killed leaves all that it measured.
function Rows:write(text)
  if self.held then return table.insert(self.held, text) end
  files.put(self.name, self.file, text, true)
end

function Rows:refuse(format, ...)
  error(("can't go on with %s: %s, or name another %s"):format(self.name, format:format(...), self.option), 0)
end

---@param row string
---@param tick integer
function Rows:pass(row, tick)
  self.count, self.digest, self.reached, self.ahead = self.count + 1, native.digest(self.digest .. row), tick, nil
end

---The next old row, unless they have run out.
---@return string? row
function Rows:peek()
  self.ahead = self.ahead or self.old and csv.read_row(self.old)
  return self.ahead
end

---Appends a row. If a full disk left the start of that row in the file, only the rest is written.
function Rows:append(text)
  local start = self.old and select(2, csv.read_row(self.old)) or ""
  if text:sub(1, #start) ~= start then self:refuse "its last line has no end; end or delete that line" end
  self.old = nil
  self:write(text:sub(#start + 1))
end

---Whether the next old row is of this tick.
---@param tick integer
---@return boolean
function Rows:has_old(tick) return self:peek() ~= nil and tick_of(self.ahead) == tick end

---Skips the old rows before a tick, and says whether the file should get that tick's.
---@param tick integer
---@return boolean
function Rows:wants(tick)
  while self:peek() and tick_of(self.ahead) < tick do
    self:pass(self.ahead, tick_of(self.ahead))
  end
  if tick <= self.reached then return false end
  -- A last tick, or a save's, may fall between rows.
  return not self.ahead or self:has_old(tick) or tick % self.every == 0 and tick ~= self.loaded
end

local NOT_OURS = "its rows are not this run's from tick %.0f on; delete those"

---Checks rows against the old ones, and appends those that are past them.
---@param tick integer
---@param lines string[]
function Rows:put(tick, lines)
  local at = 1
  while lines[at] and self:peek() do
    if self.ahead ~= lines[at] then self:refuse(NOT_OURS, tick) end
    self:pass(lines[at], tick)
    at = at + 1
  end
  if lines[at] then self:append(table.concat(lines, "", at)) end
  -- Digesting each row would double the time that a table takes.
  for i = self.needs_digest and at or math.max(at, #lines), #lines do
    self:pass(lines[i], tick)
  end
end

---Raises if the file has more rows of a tick than were put.
---@param tick integer
function Rows:end_tick(tick)
  if self:has_old(tick) then self:refuse(NOT_OURS, tick) end
end

---Adds a tick's only row.
---@param tick integer
---@param text string
function Rows:add(tick, text)
  if self:wants(tick) then self:put(tick, { text }) end
end

---Skips the old rows up to a save's tick, and raises unless they belong to that save.
---@param resumed neap.Resumed
function Rows:catch_up(resumed)
  local known, last, is_same = resumed.rows, nil, nil
  self.loaded = resumed.tick
  while self:peek() and tick_of(self.ahead) <= resumed.tick do
    -- A kill may have cut short a table's rows of this tick, so any that the save doesn't know of are made again.
    if not resumed.row and self:has_old(resumed.tick) and not (known and self.count < known.count) then break end
    last = self.ahead --[[@as string]]
    self:pass(last, tick_of(last))
    is_same = is_same or known and self.count == known.count and self.digest == known.digest
  end
  if not last then return end
  -- With no recorded digest, judge by the rows. Any after the save's tick are checked as the run repeats them. That is
  -- more reliable than measuring the loaded world, which lacks its transient data.
  if not known then
    is_same = self.ahead or resumed.tick - self.reached <= self.every
    if not self.ahead and self.reached == resumed.tick then is_same = last == assert(resumed.row)() end
  end
  if not is_same then self:refuse("its rows are not those of the run that saved %s; name that run's", resumed.path) end
end

---Writes the header, or checks what is there.
---@param header string
---@param resumed neap.Resumed? the save that the run goes on from
function Rows:begin(header, resumed)
  local old_header = self.old and csv.read_row(self.old)
  if not (old_header and resumed) then return self:append(header) end
  if files.without_bom(old_header) ~= header then
    local columns = resumed.row and "metrics" or "fields"
    self:refuse("its header is not %s; if the %s have changed, name another CSV", header:sub(1, -2), columns)
  end
  self:catch_up(resumed)
end

---Makes the rows from now on provisional, and returns a function that keeps or discards them. A pipe gets them only
---once they are kept.
---@return fun(keep: boolean)
function Rows:mark()
  local before, size = tables.shallow(self), self.is_plain and self.file:seek "end"
  before.old, self.held = self.old and tables.shallow(self.old), not size and {} or nil
  return function(keep)
    local held = self.held
    self.held = nil
    if keep and held then self:write(table.concat(held)) end
    if keep then return end
    for _, key in ipairs { "old", "ahead", "count", "digest", "reached" } do
      self[key] = before[key]
    end
    if not size then return end
    files.check(self.name, disk.truncate(self.name, size))
    files.check(self.name, self.file:seek("set", size))
  end
end

function Rows:close()
  local held = self.held
  self.held = nil
  if held then self:write(table.concat(held)) end
  if self.old_file then self.old_file:close() end
  if self.file ~= io.stdout then files.check(self.name, self.file:close()) end
end

local rows = {}

---@param path string or - for stdout
---@param every integer
---@param is_resumed boolean
---@param option string? by default --csv
---@return neap.Rows
function rows.open(path, every, is_resumed, option)
  local self = setmetatable({ name = path, every = every, count = 0, digest = "", reached = -1 }, Rows)
  self.option, self.needs_digest = option or "--csv", true
  self.is_plain = path ~= "-" and (disk.attributes(path, "mode") or "file") == "file"
  if path == "-" then
    self.name, self.file = "to stdout", io.stdout
  elseif is_resumed and self.is_plain then
    self.file, self.old_file = open(path, "ab"), open(path, "rb")
    self.old = csv.reader(self.old_file)
  else
    self.file = open(path, "wb")
  end
  return self
end

return rows
