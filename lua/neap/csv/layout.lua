-- Tells from a file's first rows what separates its cells, and which row is its header.
local parser = require "neap.csv.parser"
local words = require "neap.csv.words"
local C = require("neap.base.native").C

local layout = {}

-- The first wins a tie: a comma is the likeliest to be part of a cell.
local SEPARATORS = { "\t", ";", ",", "|" }
local TITLE_ROWS = 100

---The commonest number of cells above one, how many rows have it, and the first of those.
local function usual_width(rows)
  local counts, firsts, best = { 0 }, { 1 }, 1
  for i, row in ipairs(rows) do
    local width = #row.texts
    if width > 1 then
      counts[width], firsts[width] = (counts[width] or 0) + 1, firsts[width] or i
      if counts[width] >= counts[best] then best = width end
    end
  end
  local count, first = counts[best], firsts[best]
  local is_table = first <= TITLE_ROWS and (first == 1 or count > 1) and count * 2 > #rows - first
  if is_table then return best, count, first end
  return 1, 0, 1
end

---@param head string the file's first bytes
---@param is_whole boolean
---@return string
function layout.separator(head, is_whole)
  local best, best_score = ",", 0
  for _, separator in ipairs(SEPARATORS) do
    local rows = head:find(separator, 1, true) and parser.sample(head, is_whole, separator) or {}
    local _, count, first = usual_width(rows)
    -- Rows of uneven widths are a fault to report, which needs the separator that the first has.
    local score = count > 0 and count + 1 / (first + 1) or rows[1] and rows[1].texts[2] and 0.5 or 0
    if score > best_score then
      best, best_score = separator, score
    end
  end
  return best
end

---The first row that has the most of these names, if any has one.
local function by_names(rows, names)
  local best, best_count = nil, 0
  for i = 1, math.min(#rows, TITLE_ROWS) do
    local present, count = {}, 0
    for _, text in ipairs(rows[i].texts) do
      present[words.folded(text)], present[words.without_unit(text) or ""] = true, true
    end
    for _, name in ipairs(names) do
      count = count + (present[words.folded(name)] and 1 or 0)
    end
    if count == #names then return i, true end
    if count > best_count then
      best, best_count = i, count
    end
  end
  return best, false
end

---The first row that is about as full as the table's rows are. A title, or a note of the export, is shorter.
local function by_shape(rows)
  local width, fullest = usual_width(rows), 0
  for _, row in ipairs(rows) do
    if #row.texts == width then fullest = math.max(fullest, row.filled) end
  end
  for i, row in ipairs(rows) do
    -- pandas and R leave the column of row names unnamed.
    local filled = row.filled + (row.texts[1] == "" and 1 or 0)
    if filled >= fullest or filled > 2 and filled * 2 > fullest then
      local above = rows[i - 1]
      local is_data = row.numbers > 0 and above and above.filled > 1 and above.line == row.line - 1
      return is_data and above.numbers == 0 and i - 1 or i
    end
  end
  return 1
end

---@param rows neap.CsvSample[]
---@param names string[]? some that the header must have
---@return integer index
---@return boolean is_sure
function layout.header(rows, names)
  local index, has_all = nil, false
  if names and names[1] then
    index, has_all = by_names(rows, names)
  end
  return has_all and index or math.min(index or math.huge, by_shape(rows)), has_all
end

local function has_numbers_below(rows, index, column)
  for i = index + 1, #rows do
    if (rows[i].kinds[column] or C.NEAP_CSV_EMPTY) > C.NEAP_CSV_DIGITS then return false end
  end
  return #rows > index + 1
end

---A row soon after the header that looks like one too: it has no number, and text above a column of them.
---@param rows neap.CsvSample[]
---@param header integer
---@return neap.CsvSample?
function layout.second_header(rows, header)
  for i = header + 1, math.min(#rows, header + 10) do
    local row = rows[i]
    local may_head = row.numbers == 0 and (i == header + 1 or row.line > rows[i - 1].line + 1)
    for column, text in ipairs(may_head and row.texts or {}) do
      local is_name = not (words.is_missing(text) or text:find "%d" or tonumber(text))
      if is_name and has_numbers_below(rows, i, column) then return row end
    end
  end
end

return layout
