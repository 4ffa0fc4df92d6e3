-- Values as the cells of a CSV file, by RFC 4180 but with lines that end in LF.
local text = require "neap.base.text"

local csv = {}

-- Whether a spreadsheet would run the text as a formula. Leading apostrophes are skipped, so that removing the one that
-- csv.cell adds always gives the text back.
local function looks_like_formula(given)
  return given:find "^[%s']*[=+%-@]"
    and not (given:find "^[+-][%d.]" and not given:find "[^%d.eE+-]" and tonumber(given))
end

---@param value number|string|boolean|nil
---@return string
function csv.cell(value)
  if value == nil then return "" end
  if type(value) == "number" then return text.number(value) end
  local given = tostring(value)
  if looks_like_formula(given) then given = "'" .. given end
  if given:find '[,"\r\n]' or given:find "^%s" or given:find "%s$" then return '"' .. given:gsub('"', '""') .. '"' end
  return given
end

---A cell's text without the apostrophe that `csv.cell` puts before a formula.
---@param given string
---@return string
function csv.unguarded(given) return given:byte() == 39 and given:match "^'([%s']*[=+%-@].*)" or given end

---@param values any[]
---@param ending string? in place of the line's end
---@return string
function csv.line(values, ending)
  local cells = {}
  for i, value in ipairs(values) do
    cells[i] = csv.cell(value)
  end
  return table.concat(cells, ",") .. (ending or "\n")
end

---The cells of a line that Neap wrote, as they are written there.
---@param line string
---@return string[]
function csv.split(line)
  local cells, from, is_quoted = {}, 1, false
  for at, mark in line:gmatch '()([,"\n])' do
    if mark == '"' then
      is_quoted = not is_quoted
    elseif not is_quoted then
      cells[#cells + 1], from = line:sub(from, at - 1), at + 1
    end
  end
  return cells
end

local BLOCK_BYTES = 2 ^ 16

---Reads a file in blocks, because Lua's line reading mishandles zero bytes. A shallow copy of a reader keeps its
---position.
---@class neap.CsvReader
---@field file file*
---@field offset integer in the file, of what follows `text`
---@field text string
---@field at integer in `text`, of the next row

---@param file file*
---@return neap.CsvReader
function csv.reader(file) return { file = file, offset = 0, text = "", at = 1 } end

---The next row, ending in LF. A quoted cell may hold more of those.
---@param reader neap.CsvReader
---@return string? row
---@return string? rest if there is no whole row
function csv.read_row(reader)
  local from, is_quoted = reader.at, false
  while true do
    local found = reader.text:find('["\n]', from)
    if not found then
      reader.file:seek("set", reader.offset)
      local rest = reader.text:sub(reader.at)
      local block = reader.file:read(math.max(BLOCK_BYTES, #rest))
      if not block then return nil, rest end
      reader.text, reader.at, reader.offset, from = rest .. block, 1, reader.offset + #block, #rest + 1
    elseif reader.text:byte(found) == 10 and not is_quoted then
      local row = reader.text:sub(reader.at, found)
      reader.at = found + 1
      return row:sub(-2) == "\r\n" and row:sub(1, -3) .. "\n" or row
    else
      from, is_quoted = found + 1, is_quoted ~= (reader.text:byte(found) == 34)
    end
  end
end

return csv
