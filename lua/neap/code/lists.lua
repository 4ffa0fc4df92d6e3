-- `ipairs`, `unpack` and `table`, made to take a view as they take a table.
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local order = require "neap.code.order"

local lists = { table = {} }

local ipairs, type, unpack = ipairs, type, unpack
local concat, insert, move, remove, sort = table.concat, table.insert, table.move, table.remove, table.sort

local function is_view(value) return type(value) ~= "table" and handles.find(value) ~= nil end

---A view's elements in a table. Anything else comes back as it is.
local function plain(value)
  if not is_view(value) then return value end
  local list = {}
  for i = 1, #value do
    list[i] = value[i]
  end
  return list
end

local function step_view(view, at)
  if at >= #view then return nil end
  local value = view[at + 1]
  if value ~= nil then return at + 1, value end
end

local function step_list(view, at)
  local value = view[at + 1]
  if type(value) ~= "nil" then return at + 1, value end
end

---@param list any
---@return function
---@return any
---@return integer
function lists.ipairs(list)
  if is_view(list) then return handles.list_of(list) and step_list or step_view, list, 0 end
  return ipairs(list)
end

---@param list any
---@param first integer?
---@param last integer?
---@return any ...
function lists.unpack(list, first, last)
  if is_view(list) then return unpack(plain(list), first, last or #list) end
  return unpack(list, first, last)
end

---Changes a copy of a view's elements, and writes that back. Elements that are gone take their defaults.
local function through_copy(view, change, ...)
  local list, field = plain(view), handles.field_of(view)
  local result = change(list, ...)
  if not handles.list_of(view) and (not field or list[field.count + 1] ~= nil) then
    errors.fail(
      "%s has a fixed length of %d, so nothing can be added to it; assign to an element",
      tostring(view),
      #view
    )
  end
  handles.assign(select(2, handles.list_of(view)) or view, list)
  return result
end

---Has a list change itself by its method of this name. Any other view is changed through a copy.
local function change_view(view, name, change, ...)
  local accessor, list = handles.list_of(view)
  if accessor then return accessor[name](list, ...) end
  return (through_copy(view, change, ...))
end

function lists.table.insert(list, ...)
  if is_view(list) then return change_view(list, "insert", insert, ...) end
  return insert(list, ...)
end

function lists.table.remove(list, at)
  if is_view(list) then return change_view(list, "remove", remove, at) end
  return remove(list, at)
end

function lists.table.sort(list, precedes)
  if is_view(list) then return change_view(list, "sort", sort, precedes) end
  return sort(list, precedes)
end

function lists.table.concat(list, separator, first, last) return concat(plain(list), separator, first, last) end

function lists.table.move(from, first, last, at, to)
  if to == nil then to = from end
  if not is_view(to) then return move(plain(from), first, last, at, to) end
  through_copy(to, function(list) move(plain(from), first, last, at, list) end)
  return to
end

for _, name in ipairs { "getn", "maxn", "foreachi" } do
  local stock = table[name]
  lists.table[name] = function(list, ...) return stock(plain(list), ...) end
end

local foreach = rawget(table, "foreach")

function lists.table.foreach(map, visit)
  if type(map) ~= "table" and not is_view(map) then return foreach(map, visit) end
  for key, value in order.pairs(map) do
    local result = visit(key, value)
    if result ~= nil then return result end
  end
end

lists.table.unpack = rawget(table, "unpack") and lists.unpack

return lists
