-- JSON, for the page and for plans. cjson reads it, but would write an empty list as an object, numbers with too few
-- digits, and keys in another order in each process.
local cjson = require("cjson").new()
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local json = {}

local OBJECT = {}

cjson.decode_max_depth(8)

---Marks a table that is no list, even when it is empty.
---@param map table
---@return table
function json.object(map) return setmetatable(map, OBJECT) end

---Stands for null in a list.
json.NULL = cjson.null

---@param value any
---@param is_latin boolean? a byte that is not UTF-8 becomes the character with its number, and not the text \xNN
---@return string
local function encode(value, is_latin)
  if type(value) == "number" then
    return math.abs(value) < math.huge and text.number(value) or '"' .. text.number(value) .. '"'
  end
  if type(value) == "string" and is_latin then return text.as_utf8(cjson.encode(value), "\\u%04x") end
  if type(value) == "string" then return cjson.encode(text.as_utf8(value, "\\x%02x")) end
  if type(value) ~= "table" then return cjson.encode(value) end
  local parts = {}
  if value[1] ~= nil or next(value) == nil and getmetatable(value) ~= OBJECT then
    for i = 1, #value do
      parts[i] = encode(value[i], is_latin)
    end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  for i, key in ipairs(tables.sorted_keys(value)) do
    parts[i] = encode(key, is_latin) .. ": " .. encode(value[key], is_latin)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

json.encode = encode

---@param bytes string
---@return table
function json.decode_object(bytes)
  if bytes == "" then return {} end
  local ok, value = pcall(cjson.decode, bytes)
  if not ok or type(value) ~= "table" or value[1] ~= nil then error("the body must be a JSON object", 0) end
  return value
end

return json
