-- Orders the entries of a save's tables by their contents, so that two saves can be compared.
--
-- A save has plain keys in order. Keys that are tables come last, and there the order can depend on addresses.
local names = require "neap.variables.names"
local native = require "neap.base.native"
local tables = require "neap.base.tables"

local entries = {}

local DEPTH = 4

---@param value neap.SavedValue
---@return boolean
function entries.is_table(value) return type(value) == "table" and value.keys ~= nil end

---@param saved neap.SavedTable
---@param i integer from 1 to its count
---@return neap.SavedValue
function entries.key(saved, i)
  if i <= saved.length then return i end
  return saved.keys[i - saved.length]
end

---A digest that is equal for equal data in any save. The depth limit ends cycles.
local function digest(value, depth)
  local kind = type(value)
  if kind == "number" then return ("%a"):format(value) end
  if kind ~= "table" then return kind .. tostring(value) end
  if value.kind then return names.rank(value) end
  if value.unsaved or depth == 0 then return "" end
  value.digests = value.digests or {}
  if not value.digests[depth] then
    local deeper = depth - 1
    local function text_of(i, each) return digest(entries.key(value, i), deeper) .. "=" .. digest(each, deeper) end
    value.digests[depth] = native.digest(digest(value.meta, deeper) .. tables.canonical_text(value.values, text_of))
  end
  return value.digests[depth]
end

local function precedes(a, b)
  if a.digest ~= b.digest then return a.digest < b.digest end
  return a.at < b.at
end

---Sorts the entries whose keys are not plain.
---@param saved neap.SavedTable
function entries.sort(saved)
  local keys, values, length = saved.keys, saved.values, saved.length
  local first = saved.count + 1
  while first > length + 1 and type(keys[first - 1 - length]) == "table" do
    first = first - 1
  end
  if first >= saved.count then return end
  local list = {}
  for at = first, saved.count do
    local key, value = keys[at - length], values[at]
    list[#list + 1] = { at = at, key = key, value = value, digest = digest(key, DEPTH) .. digest(value, DEPTH) }
  end
  table.sort(list, precedes)
  for i, entry in ipairs(list) do
    keys[first + i - 1 - length], values[first + i - 1] = entry.key, entry.value
  end
end

return entries
