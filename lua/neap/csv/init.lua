-- Reads a whole CSV file into Lua tables. It needs no world.
local errors = require "neap.base.errors"
local new_table = require "table.new"
local numbers = require "neap.csv.numbers"
local reader = require "neap.csv.reader"
local tables = require "neap.base.tables"
local words = require "neap.csv.words"
local C = require("neap.base.native").C

local csv = {}

local DIGITS, EMPTY, PLAIN = C.NEAP_CSV_DIGITS, C.NEAP_CSV_EMPTY, C.NEAP_CSV_PLAIN
local BOOLEANS = { ["true"] = true, ["false"] = false }

-- Rows that fit the cache while each column of them is filled in.
local TILE_ROWS = 256

local OPTIONS = tables.shallow(reader.OPTIONS)
OPTIONS.text = true

local function type_of_cell(file, reading, row)
  if reading:is_number(row) then
    return file:cell(row, reading.column).kind == DIGITS and "digits" or "number"
  end
  local word = words.trimmed(file:text(row, reading.column)):lower()
  return BOOLEANS[word] ~= nil and "boolean" or words.is_missing(word) and "missing" or "string"
end

---A column is of numbers, or of booleans, only if all its values are. One that mostly has numbers has a mistake in it.
local function type_of(file, reading, count)
  local counts, first_word, plain = { number = 0, boolean = 0, string = 0, missing = 0 }, nil, 0
  local rows, cells, column = file.csv.rows, file.csv.cells, reading.column - 1
  for row = 0, count - 1 do
    if cells[rows[row].first + column].kind < DIGITS then
      plain = plain + 1
    else
      local own = type_of_cell(file, reading, row)
      if own == "digits" or counts.string * 2 >= count then return "string" end
      counts[own], first_word = counts[own] + 1, first_word or (own == "string" or own == "boolean") and row
    end
  end
  counts.number = counts.number + plain
  if counts.number <= counts.string + counts.boolean then
    return counts.boolean > 0 and counts.number + counts.string == 0 and "boolean" or "string"
  end
  if not first_word then return "number" end
  local cause = "%s is not a number, as most of its column are; correct it, or give text = %s to read them as text"
  local option = file.has_header and ("{ %s }"):format(errors.show(file.names[reading.column])) or "true"
  file:refuse(first_word, reading.column, cause, option)
end

local function text_columns(file)
  local given, columns = file.options.text, {}
  for column = 1, given == true and file.width or 0 do
    columns[column] = "string"
  end
  for _, name in ipairs(given and given ~= true and errors.names(given, "text") or {}) do
    columns[file:column(name, "the option text")] = "string"
  end
  return columns
end

-- Each fills one key of the tables for the block's rows from `first` to `last`.
local FILLS = {}

function FILLS.number(file, reading, tables_of_rows, key, first, last)
  local rows, cells, column, mark = file.csv.rows, file.csv.cells, reading.column - 1, reading.mark
  for row = first, last do
    local cell = cells[rows[row].first + column]
    if cell.kind == mark or cell.kind == PLAIN then
      tables_of_rows[row + 1][key] = cell.number
    elseif cell.kind ~= EMPTY then
      tables_of_rows[row + 1][key] = reading:read(row)
    end
  end
end

function FILLS.boolean(file, reading, tables_of_rows, key, first, last)
  for row = first, last do
    tables_of_rows[row + 1][key] = BOOLEANS[words.trimmed(file:text(row, reading.column)):lower()]
  end
end

function FILLS.string(file, reading, tables_of_rows, key, first, last)
  for row = first, last do
    local text = file:text(row, reading.column)
    if text ~= "" then tables_of_rows[row + 1][key] = text end
  end
end

local function read_rows(file)
  local names, keys, readings, kinds = {}, {}, {}, text_columns(file)
  for column = 1, file.width do
    local name = file.names[column]
    keys[column] = not file.has_header and column or name ~= "" and file:find(name) and name
    names[#names + 1] = name ~= "" and name or nil
  end
  local count = file:whole_block()
  local rows, lines = new_table(count, 0), new_table(count, 0)
  for column, key in ipairs(keys) do
    readings[column] = numbers.of(file, column)
    kinds[column] = kinds[column] or key and type_of(file, readings[column], count)
    if kinds[column] == "number" then readings[column]:survey(count) end
  end
  for first = 0, count - 1, TILE_ROWS do
    local last = math.min(first + TILE_ROWS, count) - 1
    for row = first, last do
      rows[row + 1], lines[row + 1] = new_table(file.has_header and 0 or #keys, #names), file.csv.rows[row].line
    end
    for column, key in ipairs(keys) do
      if key then FILLS[kinds[column]](file, readings[column], rows, key, first, last) end
    end
  end
  return rows, names, lines
end

---A table for each row, with its values by their columns' names; or by their numbers, if there is no header. An empty
---cell is nil, and a column with no name is left out.
---@param path string
---@param options neap.CsvOptions?
---@return table[] rows
---@return string[] names in the file's order
---@return integer[] lines on which each row starts
function csv.read(path, options)
  return reader.with(path, errors.options(options, OPTIONS, "read_csv"), {}, read_rows)
end

return csv
