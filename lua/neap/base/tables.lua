-- Plain tables: their keys in order, copies, and comparing them.
local tables = {}

---A table's keys in a fixed order, which `pairs` doesn't give.
---@param map table
---@return any[]
function tables.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    if type(a) == "number" then return a < b end
    return tostring(a) < tostring(b)
  end)
  return keys
end

---A copy that is one level deep, with no metatable. Anything but a table comes back as it is.
---@generic T
---@param value T
---@return T
function tables.shallow(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = item
  end
  return copy
end

---Whether two values are the very same, or are tables that hold the very same things.
---@param a any
---@param b any
---@return boolean
function tables.is_same(a, b)
  if rawequal(a, b) or type(a) ~= "table" or type(b) ~= "table" then return rawequal(a, b) end
  for _, side in ipairs { a, b } do
    for key in pairs(side) do
      if not rawequal(rawget(a, key), rawget(b, key)) then return false end
    end
  end
  return true
end

return tables
