-- Values as the cells of a CSV file, by RFC 4180 but with lines that end in LF.
local text = require "neap.cli.text"

local csv = {}

-- Marks that are there already count too, so that taking one off always gives the text back.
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

---@param values any[]
---@return string[]
function csv.cells(values)
  local cells = {}
  for i, value in ipairs(values) do
    cells[i] = csv.cell(value)
  end
  return cells
end

return csv
