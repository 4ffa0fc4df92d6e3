-- Cells that name entities. A key is a whole number, or else the cell's text.
local values = require "neap.data.values"
local words = require "neap.csv.words"
local C = require("neap.base.native").C

local POINT, EMPTY = C.NEAP_CSV_POINT, C.NEAP_CSV_EMPTY

local keys = {}

---@param file neap.CsvFile
---@param row integer
---@param column integer
---@return number|string|nil key nil if the cell is empty
function keys.of(file, row, column)
  local cell = file:cell(row, column)
  local is_whole = cell.kind <= POINT and cell.number % 1 == 0 and math.abs(cell.number) < 2 ^ 53
  if is_whole and not cell.may_be_code then return cell.number end
  return cell.kind ~= EMPTY and file:text(row, column) or nil
end

---Whether a cell says that there is no entity. A word such as NA may be a key all the same.
---@param file neap.CsvFile
---@param row integer
---@param column integer
---@param ids table?
---@return boolean
function keys.is_missing(file, row, column, ids)
  local key = keys.of(file, row, column)
  return not key or type(key) == "string" and not (ids and rawget(ids, key)) and words.is_missing(key)
end

---The entity that a cell names. Raises if there is none.
---@param file neap.CsvFile
---@param row integer
---@param column integer
---@param ids table by key; one that a script has made may have a number's text in its place
---@return number
function keys.id(file, row, column, ids)
  local id = rawget(ids, keys.of(file, row, column) or "") or rawget(ids, file:text(row, column))
  if type(id) == "number" and id >= 1 and id < values.FIRST_PLACEHOLDER and id % 1 == 0 then return id end
  local cause = id and "the table of ids has no id under %s" or "no entity has the key %s"
  local is_list = not id and rawget(ids, 1) and type(keys.of(file, row, column)) == "string"
  file:refuse(row, column, is_list and cause .. '; to name rows by a column, give spawn_csv key = "id"' or cause)
  return 0
end

return keys
