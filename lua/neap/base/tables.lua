-- Plain tables: their keys in order, copies, and comparing them.
local tables = {}

---The types whose values have no identity.
tables.PLAIN = { ["nil"] = true, boolean = true, number = true, string = true }

---For each read-only copy that sharing/frozen.lua makes, a list of the table behind it.
---@type table<any, table>
tables.behind = setmetatable({}, { __mode = "k" })

---The table behind a read-only copy. Anything else comes back as it is.
---@param value any
---@return any
function tables.thaw(value)
  local held = type(value) == "userdata" and tables.behind[value]
  return held and held[1] or value
end

---A key as a part of a path. Unlike `tostring`, it calls no metamethod and shows no address.
---@param key any
---@return string
function tables.key_text(key) return tables.PLAIN[type(key)] and tostring(key) or "(a " .. type(key) .. ")" end

local function precedes(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  if type(a) == "boolean" then return b and not a end
  return ("%p"):format(a) < ("%p"):format(b)
end

---A table's keys in a fixed order, which `pairs` doesn't give.
---@param map table
---@return any[]
function tables.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, precedes)
  return keys
end

---A copy that is one level deep, with no metatable. Anything but a table comes back as it is.
---@generic T
---@param value T
---@return T
function tables.shallow(value) return (tables.copy(value, 1)) end

---A copy that is `depth` levels deep, with no metatables. Anything but a table comes back as it is.
---@generic T
---@param value T
---@param depth integer
---@param is_shared (fun(map: table): any)? true for a table that is to be referred to, not copied
---@return T
function tables.copy(value, depth, is_shared)
  if depth == 0 or type(value) ~= "table" or is_shared and is_shared(value) then return value end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = tables.copy(item, depth - 1, is_shared)
  end
  return copy
end

---A copy of the numbers, strings, booleans and tables in a value, `depth` levels deep, that shares nothing with it.
---@param value any
---@param depth integer
---@param copies table? of the tables met so far
---@return any
function tables.plain(value, depth, copies)
  if tables.PLAIN[type(value)] then return value end
  if type(value) ~= "table" or depth == 0 then return nil end
  copies = copies or {}
  if copies[value] then return copies[value] end
  copies[value] = {}
  for key, item in next, value do
    if tables.PLAIN[type(key)] then copies[value][key] = tables.plain(item, depth - 1, copies) end
  end
  return copies[value]
end

---As `shallow`, with no metamethod called.
---@param map table
---@return table
function tables.raw_copy(map)
  local copy = {}
  for key, item in next, map do
    copy[key] = item
  end
  return copy
end

---Gives a table the entries of a copy, and no others, with no metamethod called.
---@param map table
---@param copy table
function tables.raw_refill(map, copy)
  for key in next, map do
    if rawequal(copy[key], nil) then rawset(map, key, nil) end
  end
  for key, item in next, copy do
    rawset(map, key, item)
  end
end

---The length of a list up to its first hole. Unlike `#`, it doesn't depend on how the table grew.
---@param map table
---@return integer
function tables.length(map)
  local length = 0
  while not rawequal(rawget(map, length + 1), nil) do
    length = length + 1
  end
  return length
end

---@param map table
function tables.clear(map)
  for key in next, map do
    rawset(map, key, nil)
  end
end

---Whether nothing can tell two values apart. 0 is not -0, and a NaN is a NaN.
---@param a any
---@param b any
---@return boolean
function tables.is_identical(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return rawequal(a, b) end
  return a == b and (a ~= 0 or 1 / a == 1 / b) or a ~= a and b ~= b
end

---Whether two values are identical, or are tables whose entries are.
---@param a any
---@param b any
---@return boolean
function tables.is_same(a, b)
  if rawequal(a, b) or type(a) ~= "table" or type(b) ~= "table" then return rawequal(a, b) end
  for _, side in ipairs { a, b } do
    for key in pairs(side) do
      if not tables.is_identical(rawget(a, key), rawget(b, key)) then return false end
    end
  end
  return true
end

---A text for a table's entries that doesn't depend on the order of `next`. Saves and hashes hold digests of it.
---@param map table
---@param text_of fun(key: any, value: any): string? nil leaves the entry out
---@return string
function tables.canonical_text(map, text_of)
  local parts = {}
  for key, value in next, map do
    parts[#parts + 1] = text_of(key, value)
  end
  table.sort(parts)
  return table.concat(parts, "\0")
end

return tables
