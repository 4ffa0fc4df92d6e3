-- A parser that is fed a file's bytes, and holds the rows that they make. See engine/host/bridge_csv.h.
local ffi = require "ffi"
local C = require("neap.base.native").C

---A row near the start of a file, from which its layout is told.
---@class neap.CsvSample
---@field line integer
---@field texts string[]
---@field kinds integer[]
---@field filled integer how many of its cells aren't empty
---@field numbers integer how many are numbers

local parser = {}

local SAMPLE_ROWS, SAMPLE_STEP = 200, 4096

---@param separator string
---@return any csv
function parser.new(separator)
  local csv = C.neap_bridge_csv_open(separator:byte())
  if csv == nil then error("not enough memory", 0) end
  return ffi.gc(csv, C.neap_bridge_csv_close)
end

---@param csv any
function parser.close(csv) C.neap_bridge_csv_close(ffi.gc(csv, nil)) end

---@param csv any
---@param cell any
---@return string
function parser.text(csv, cell) return ffi.string(csv.text + cell.start, cell.length) end

---@param csv any
---@param index integer from 0
---@return neap.CsvSample
function parser.copy_row(csv, index)
  local row = csv.rows[index]
  local copy = { line = row.line, texts = {}, kinds = {}, filled = 0, numbers = 0 }
  for i = 1, row.count do
    local cell = csv.cells[row.first + i - 1]
    copy.texts[i], copy.kinds[i] = parser.text(csv, cell), cell.kind
    copy.filled = copy.filled + (cell.kind ~= C.NEAP_CSV_EMPTY and 1 or 0)
    copy.numbers = copy.numbers + (cell.kind <= C.NEAP_CSV_DIGITS and 1 or 0)
  end
  return copy
end

---The first rows of a file, up to any fault in it.
---@param head string its first bytes
---@param is_whole boolean whether that is all of it
---@param separator string
---@return neap.CsvSample[]
function parser.sample(head, is_whole, separator)
  local csv, at, rows = parser.new(separator), 1, {}
  while at <= #head and csv.row_count < SAMPLE_ROWS do
    local piece = head:sub(at, at + SAMPLE_STEP - 1)
    C.neap_bridge_csv_parse(csv, piece, #piece)
    at = at + #piece
  end
  if is_whole and at > #head then C.neap_bridge_csv_parse(csv, nil, 0) end
  for i = 1, math.min(csv.row_count, SAMPLE_ROWS) do
    rows[i] = parser.copy_row(csv, i - 1)
  end
  parser.close(csv)
  return rows
end

return parser
