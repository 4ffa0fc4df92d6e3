-- Opens a CSV file, finds its header, and gives the rows below it a block at a time.
local csv_cells = require "neap.base.csv"
local disk = require "neap.base.disk"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local layout = require "neap.csv.layout"
local parser = require "neap.csv.parser"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local words = require "neap.csv.words"
local C = require("neap.base.native").C

---What the caller knows of the header.
---@class neap.CsvHints
---@field names string[]? some that it must have
---@field is_data (fun(row: neap.CsvSample): boolean)? whether the row that stands in its place is data

---@class neap.CsvFile
---@field path string
---@field options neap.CsvOptions
---@field separator string
---@field names string[] of each column, or "" if it has none
---@field by_name table<string, integer[]> the columns
---@field by_folded table<string, integer[]>
---@field by_stem table<string, integer[]> by their folded names without a unit, if they have one
---@field width integer the columns that a row must have
---@field has_header boolean whether the columns have names
---@field line integer the header's
---@field csv any the parser
---@field handle file*
---@field head string bytes that have been read, and not yet parsed
---@field is_ended boolean?
---@field marks table<integer, true> the kinds of decimal mark that its numbers are known to have
local File = {}
File.__index = File

local reader = {}

---For errors.keys.
reader.OPTIONS = { separator = "string", decimal = "string", header = true, totals = "boolean" }

local HEAD_BYTES, BLOCK_BYTES = 2 ^ 20, 2 ^ 16

local NOT_TEXT = {
  { "^\255\254", "this is UTF-16; save it as CSV in UTF-8" },
  { "^\254\255", "this is UTF-16; save it as CSV in UTF-8" },
  { "^\31\139", "this is compressed with gzip; unpack it first" },
  { "^PK\3\4", "this is a workbook or a zip; save the sheet as CSV in UTF-8" },
  { "^.?.?.?.?.?.?.?.?.?%z", "this is not UTF-8 text; save it as CSV in UTF-8" },
}

local FAULTS = {
  [C.NEAP_CSV_STRAY_QUOTE] = 'the cell has text after its closing quote, or is never closed; write a quote in it as ""',
  [C.NEAP_CSV_OPEN_QUOTE] = "the quote that opens this cell is never closed; the file may have been cut short",
  [C.NEAP_CSV_TOO_LONG] = "the row is over the limit of 16 MiB; look for a quote that is never closed",
  [C.NEAP_CSV_TOO_WIDE] = ("the row is over the limit of %s columns"):format(text.grouped(C.NEAP_CSV_COLUMNS)),
  [C.NEAP_CSV_TOO_LARGE] = "a file that is read whole has a limit of 1 GiB; use spawn_csv, which has none",
  [C.NEAP_CSV_NO_MEMORY] = "there is not enough memory",
}

---Raises an error that starts with the file, the line and the column.
---@param line number?
---@param column integer?
---@param format string
---@param ... any
function File:fail(line, column, format, ...)
  local name = column and self.has_header and self.names[column] or ""
  local place = (line and (":%.0f"):format(line) or "") .. (column and ": column " .. column or "")
  place = name ~= "" and ("%s (%s)"):format(place, errors.show(name)) or place
  errors.fail("%s", text.printable(("%s%s: %s"):format(self.path, place, format:format(...))))
end

---@param row integer in the block, from 0
---@param column integer from 1
---@return any cell
function File:cell(row, column) return self.csv.cells[self.csv.rows[row].first + column - 1] end

---The same as `fail`, for a cell of the block. The format's first value is the cell's text.
---@param row integer
---@param column integer
---@param format string
---@param ... any
function File:refuse(row, column, format, ...)
  self:fail(self.csv.rows[row].line, column, format, errors.show(parser.text(self.csv, self:cell(row, column))), ...)
end

---Raises the core's last error, for a row of the block.
---@param row integer
---@param state neap.State
function File:refuse_by_core(row, state)
  self:fail(self.csv.rows[row].line, nil, "%s", ffi.string(C.neap_bridge_error(state.bridge)))
end

---A cell's text, without the apostrophe by which a writer keeps a spreadsheet from running it.
---@param row integer
---@param column integer
---@return string
function File:text(row, column)
  local cell = self:cell(row, column)
  if cell.kind == C.NEAP_CSV_BYTES then self:refuse(row, column, "%s is not UTF-8; save the file as CSV in UTF-8") end
  return csv_cells.unguarded(parser.text(self.csv, cell))
end

---The column that has a name, in that spelling or else in another case.
---@param name string
---@return integer?
function File:find(name)
  local found = self.by_name[name] or self.by_folded[words.folded(name)]
  if found and found[2] then
    self:fail(self.line, found[2], "column %d has this name too; rename one of them", found[1])
  end
  return found and found[1]
end

---The column that has a name and then a unit.
---@param name string
---@return integer?
function File:find_with_unit(name)
  local found = self.by_stem[words.folded(name)]
  if found and found[2] then
    local cause = "column %d could be %s too; name the one to read, as in %s = %s"
    self:fail(self.line, found[2], cause, found[1], errors.show(name), name, errors.show(self.names[found[2]]))
  end
  return found and found[1]
end

---As `find`, but raises if there is none.
---@param name string
---@param purpose string for the message
---@return integer
function File:column(name, purpose)
  local column, known = self:find(name), {}
  if column then return column end
  for _, own in ipairs(self.names) do
    known[own] = own ~= "" or nil
  end
  local hint = self.has_header and errors.suggest(name, known) or '; name the columns, as in header = { "id", "age" }'
  return self:fail(self.line, nil, "there is no column %s for %s%s", errors.show(name), purpose, hint) --[[@as any]]
end

local function read_bytes(self, count)
  local bytes, problem = self.handle:read(count)
  if problem then self:fail(nil, nil, "%s", problem) end
  return bytes
end

---Parses until more than `count` rows are held, or the file ends. A fault waits until the rows above it are used.
local function fill(self, count)
  local csv = self.csv
  while csv.row_count <= count and not self.is_ended do
    if csv.status ~= 0 then self:fail(csv.line, csv.column, "%s", FAULTS[csv.status]) end
    local bytes = self.head ~= "" and self.head or read_bytes(self, BLOCK_BYTES)
    C.neap_bridge_csv_parse(csv, bytes, bytes and #bytes or 0)
    self.head, self.is_ended = "", not bytes and csv.status == 0
  end
end

local function check_width(self, index)
  local row = self.csv.rows[index]
  if row.count < self.width then
    local advice = "fill it in or remove it, or give the option separator if that is not %s"
    local cause = "the row has %s, and the table has %d columns; " .. advice
    self:fail(row.line, nil, cause, text.counted(row.count, "cell"), self.width, errors.show(self.separator))
  end
  for column = self.width + 1, row.count do
    if self:cell(index, column).kind ~= C.NEAP_CSV_EMPTY then
      local cause = "%s lies past the table's %s; name its column, or put a cell that holds %s in quotes"
      self:refuse(index, column, cause, text.counted(self.width, "column"), errors.show(self.separator))
    end
  end
end

local function is_totals(self, index)
  if self.options.totals ~= nil then return self.options.totals end
  if self.width > 1 and words.is_total(parser.text(self.csv, self:cell(index, 1))) then
    self:refuse(index, 1, "%s seems to start a row of totals; give totals = true to leave it out, or false to keep it")
  end
  return false
end

---Parses past `count` rows, and returns how many can be used. The last is held back until it is known to be the last.
local function next_block(self, count)
  fill(self, count)
  count = self.csv.row_count
  if count > 0 and (not self.is_ended or is_totals(self, count - 1)) then count = count - 1 end
  for index = 0, count - 1 do
    if self.csv.rows[index].count ~= self.width then check_width(self, index) end
  end
  return count
end

---Calls `use` with the number of rows in each block.
---@param use fun(count: integer)
function File:each_block(use)
  repeat
    local count = next_block(self, 1)
    if count > 0 then use(count) end
    C.neap_bridge_csv_drop(self.csv, count)
  until self.is_ended
end

---About how many rows the file has, going by its first block. Call it with that block at hand.
---@return integer
function File:estimate_rows()
  local size = disk.attributes(self.path, "size") or 0
  return math.floor(math.min(self.csv.row_count * math.max(size / HEAD_BYTES, 1), 2 ^ 24))
end

---Makes one block of all the rows, and returns their number.
---@return integer
function File:whole_block() return next_block(self, math.huge) end

local function check_options(options)
  local separator, decimal, header = options.separator, options.decimal, options.header
  if separator and not separator:find '^[^"\r\n\128-\255]$' then
    errors.fail('separator must be one character, such as ";" or "\\t", not %s', errors.show(separator))
  end
  if decimal and decimal ~= "." and decimal ~= "," then
    errors.fail('decimal must be "." or ",", not %s', errors.show(decimal))
  end
  if type(header) == "table" then errors.names(header, "header") end
  if header and header ~= true and type(header) ~= "table" then errors.whole(header, 1, 2 ^ 53, "the header's line") end
end

local function add_to(lists, key, column)
  lists[key] = lists[key] or {}
  table.insert(lists[key], column)
end

local function take_names(self, texts)
  self.names, self.by_name, self.by_folded, self.by_stem, self.width = {}, {}, {}, {}, 0
  for column, given in ipairs(texts) do
    local name = self.has_header and words.trimmed(csv_cells.unguarded(given)) or ""
    local stem = words.without_unit(name)
    self.names[column] = name
    add_to(self.by_name, name, column)
    add_to(self.by_folded, words.folded(name), column)
    if stem then add_to(self.by_stem, stem, column) end
    if given ~= "" or not self.has_header then self.width = column end
  end
end

---Drops the rows above a line, and returns the next.
local function skip_to(self, line)
  fill(self, 0)
  while self.csv.row_count > 0 and self.csv.rows[0].line < line do
    local count = 1
    while count < self.csv.row_count and self.csv.rows[count].line < line do
      count = count + 1
    end
    C.neap_bridge_csv_drop(self.csv, count)
    fill(self, 0)
  end
  return self.csv.row_count > 0 and parser.copy_row(self.csv, 0) or nil
end

local function find_header(self, rows, hints)
  local given = self.options.header
  if given == false or type(given) == "table" or not rows[1] then return rows[1] and rows[1].line or 1, given == nil end
  if type(given) == "number" then return given, true end
  local index, is_sure = layout.header(rows, hints.names)
  local row = rows[index]
  if is_sure then return row.line, true end
  if not given and hints.is_data and hints.is_data(row) then return row.line, false end
  if not given and row.numbers == row.filled then
    local advice = "add one, or give header = false, or header = %d if this is it"
    self:fail(row.line, nil, "the table seems to have no header; " .. advice, row.line)
  end
  local second = layout.second_header(rows, index)
  if second and not (hints.is_data and hints.is_data(second)) then
    local cause = "this row has text where those below have numbers; remove it, or give "
    local advice = "header = %d if it is the header, or header = %d to read it as data"
    self:fail(second.line, nil, cause .. advice, second.line, row.line)
  end
  return row.line, true
end

local function start(self, hints)
  local head = read_bytes(self, HEAD_BYTES) or ""
  local is_whole, options = #head < HEAD_BYTES, self.options
  for _, case in ipairs(NOT_TEXT) do
    if head:find(case[1]) then self:fail(nil, nil, "%s", case[2]) end
  end
  head = files.without_bom(head)
  -- Excel's own way to name the separator.
  local declared, rest = head:match '^"?sep=([^\r\n])"?()[\r\n]'
  self.head = declared and head:sub(rest) or head
  self.separator = options.separator or declared or layout.separator(self.head, is_whole)
  self.csv = parser.new(self.separator)
  local line, is_header = find_header(self, parser.sample(self.head, is_whole, self.separator), hints)
  local row = skip_to(self, line)
  if not row and is_header then
    if type(options.header) == "number" then self:fail(line, nil, "the file ends before this line, its header") end
    self:fail(nil, nil, "the file is empty; it needs a header at least")
  end
  local names = type(options.header) == "table" and options.header
  self.line, self.has_header = row and row.line or line, is_header or names ~= false
  take_names(self, names or row and row.texts or {})
  if not is_header then return end
  for column = 1, self.width do
    self:text(0, column)
  end
  C.neap_bridge_csv_drop(self.csv, 1)
end

local function finish(self, ok, ...)
  self.handle:close()
  if self.csv then parser.close(self.csv) end
  if not ok then error(..., 0) end
  return ...
end

---Calls `use` with the open file, and returns what that does.
---@param path string
---@param options neap.CsvOptions
---@param hints neap.CsvHints
---@param use fun(file: neap.CsvFile): any, any, any
---@return any ...
function reader.with(path, options, hints, use)
  options = tables.shallow(options)
  check_options(options)
  local handle, problem = disk.open(path, "rb")
  if not handle then errors.fail("can't open %s", problem) end
  local self = setmetatable({ path = path, options = options, handle = handle, marks = {} }, File)
  return finish(
    self,
    pcall(function()
      start(self, hints)
      return use(self)
    end)
  )
end

return reader
