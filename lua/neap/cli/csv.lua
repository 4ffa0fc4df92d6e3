-- Values as the cells of a CSV file, by RFC 4180 but with lines that end in LF.
local csv = {}

---The text with the fewest digits, from 15, that reads back as the same number.
---@param value number
---@return string
local function number(value)
  if value ~= value then return "nan" end
  if value % 1 == 0 and math.abs(value) <= 2 ^ 53 then return ("%.0f"):format(value) end
  for _, format in ipairs { "%.15g", "%.16g" } do
    local text = format:format(value)
    if tonumber(text) == value then return text end
  end
  return ("%.17g"):format(value)
end

-- Marks that are there already count too, so that taking one off always gives the text back.
local function looks_like_formula(text)
  return text:find "^[%s']*[=+%-@]" and not (text:find "^[+-][%d.]" and not text:find "[^%d.eE+-]" and tonumber(text))
end

---@param value number|string|boolean|nil
---@return string
function csv.cell(value)
  if value == nil then return "" end
  if type(value) == "number" then return number(value) end
  local text = tostring(value)
  if looks_like_formula(text) then text = "'" .. text end
  if text:find '[,"\r\n]' or text:find "^%s" or text:find "%s$" then return '"' .. text:gsub('"', '""') .. '"' end
  return text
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
