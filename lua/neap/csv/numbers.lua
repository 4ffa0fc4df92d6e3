-- Reads the numbers of a column, with the decimal mark that it has and any marks between thousands.
--
-- 1.234 and 1,234 may each be either. A column's mark is the one given, or else that of its first number which leaves
-- no doubt. Failing that, it is the usual one for the separator, unless another column has the other.
local parser = require "neap.csv.parser"
local words = require "neap.csv.words"
local C = require("neap.base.native").C

local PLAIN, POINT, COMMA, DIGITS = C.NEAP_CSV_PLAIN, C.NEAP_CSV_POINT, C.NEAP_CSV_COMMA, C.NEAP_CSV_DIGITS

---@class neap.CsvNumbers
---@field file neap.CsvFile
---@field column integer
---@field mark integer the kind of cell that has its decimal mark, or PLAIN until that is known
---@field line number? that showed it
local Numbers = {}
Numbers.__index = Numbers

local numbers = {}

local KINDS, OTHER = { ["."] = POINT, [","] = COMMA }, { [POINT] = COMMA, [COMMA] = POINT }
local NAMES = { [POINT] = "point", [COMMA] = "comma" }
local SPECIAL = { nan = 0 / 0, inf = math.huge, infinity = math.huge }

---A number as a spreadsheet shows it, such as −1 234,5, and the kind of decimal mark that it implies.
---@return number?
---@return integer?
local function read_formatted(text)
  local sign, rest = text:match "^([+-]?)(.*)$"
  local special = SPECIAL[rest:lower()]
  if special then return sign == "-" and special > 0 and -special or special, PLAIN end
  local first, between = rest:match "^([1-9]%d?%d?)([., '])%d%d%d"
  local at, digits = first and #first + 1 or 1, first or ""
  while between and rest:find("^[" .. between .. "]%d%d%d%f[%D]", at) do
    digits, at = digits .. rest:sub(at + 1, at + 3), at + 4
  end
  if at == #digits + 1 then digits = rest:match "^%d+" or "" end
  local mark, fraction = rest:sub(math.max(at, #digits + 1)):match "^([.,]?)(%d*)$"
  local is_grouped = at > #digits + 1
  if not mark or digits == "" or mark == "" and fraction ~= "" or is_grouped and mark == between then return nil end
  local implied = is_grouped and OTHER[KINDS[between]]
  return tonumber(("%s%s.%s0"):format(sign, digits, fraction)), KINDS[mark] or implied or PLAIN
end

---Whether a number that C has read, and that ends in no space, is written as 1.234 or 123,456 is.
local function has_three_decimals(csv, cell)
  local size, last = math.abs(cell.number), csv.text + cell.start + cell.length - 1
  if size < 1 or size >= 1000 or cell.length < 5 then return false end
  return (last[-3] == 46 or last[-3] == 44) and last[-2] <= 57 and last[-1] <= 57
end

---@return number? number nil if it is none
---@return integer? mark the kind that it has or implies
---@return boolean? is_doubtful its mark may be one between thousands instead
local function read_cell(self, row)
  local cell = self.file:cell(row, self.column)
  local kind = cell.kind
  if kind == PLAIN or kind == DIGITS then return cell.number, PLAIN end
  if kind == C.NEAP_CSV_EMPTY then return nil end
  if kind < DIGITS and self.file.csv.text[cell.start + cell.length - 1] ~= 32 then
    return cell.number, kind, has_three_decimals(self.file.csv, cell)
  end
  local text = words.trimmed(parser.text(self.file.csv, cell))
  local first = text:byte() or 0
  if first > 57 and first ~= 226 then return SPECIAL[text:lower()], PLAIN end
  text = text:gsub("^\226\136\146", "-"):gsub("\226\128\153", "'")
  local sign, whole, mark, rest = text:match "^([+-]?)([1-9]%d?%d?)([.,])(%d%d%d)$"
  if sign then return tonumber(sign .. whole .. "." .. rest), KINDS[mark], true end
  if kind < DIGITS then return cell.number, kind end
  return read_formatted(text)
end

local function settle(self, mark, row)
  self.mark, self.line, self.file.marks[mark] = mark, self.file.csv.rows[row].line, true
end

---Looks through a block for the column's mark. Call it for every column before reading any of the block.
---@param count integer
function Numbers:survey(count)
  if self.mark ~= PLAIN then return end
  local rows, cells, column = self.file.csv.rows, self.file.csv.cells, self.column - 1
  for row = 0, count - 1 do
    local kind = cells[rows[row].first + column].kind
    if kind ~= PLAIN and kind ~= DIGITS and kind ~= C.NEAP_CSV_EMPTY then
      local number, mark, is_doubtful = read_cell(self, row)
      if number and mark ~= PLAIN and not is_doubtful then return settle(self, mark, row) end
    end
  end
end

local function settle_doubt(self, mark, row)
  local file = self.file
  local is_usual = file.marks[mark] or mark == (file.separator == ";" and COMMA or POINT)
  if is_usual and not file.marks[OTHER[mark]] then return settle(self, mark, row) end
  local cause = 'the %s in %s may be a decimal one, or mark thousands; give decimal = "." or "," to say which'
  file:refuse(row, self.column, cause:format(NAMES[mark], "%s"))
end

---Whether a cell is a number, with either mark.
---@param row integer
---@return boolean
function Numbers:is_number(row)
  return self.file:cell(row, self.column).kind <= DIGITS or read_cell(self, row) ~= nil
end

---A cell's number, or nil if it is none. Raises if it is in doubt.
---@param row integer
---@return number?
function Numbers:read(row)
  local cell = self.file:cell(row, self.column)
  if cell.kind == PLAIN or cell.kind == self.mark then return cell.number end
  local number, mark, is_doubtful = read_cell(self, row)
  if not number or mark == PLAIN or mark == self.mark then return number end
  if self.mark == PLAIN then
    (is_doubtful and settle_doubt or settle)(self, mark, row)
    return number
  end
  if is_doubtful then return tonumber(("%.0f"):format(number * 1000)) end
  local own = self.line and ("line %.0f has a decimal %s"):format(self.line, NAMES[self.mark])
    or ('decimal = "%s" was given'):format(self.file.options.decimal)
  self.file:refuse(row, self.column, "%s goes with a decimal %s, but %s; use one of them throughout", NAMES[mark], own)
end

---@param file neap.CsvFile
---@param column integer
---@return neap.CsvNumbers
function numbers.of(file, column)
  return setmetatable({ file = file, column = column, mark = KINDS[file.options.decimal] or PLAIN }, Numbers)
end

return numbers
