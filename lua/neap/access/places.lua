-- The searches by place that use an index's k-d tree, for the world and for `ctx`: nearest, in_box, along, and near
-- with a key. The arguments differ with the index, so the code that takes them is generated for each.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local search_results = require "neap.access.search_results"
local values = require "neap.data.values"
local C = require("neap.base.native").C

---The arguments of a search after the index's name: its points, perhaps a radius, and then the key's parts.
---@class neap.PlaceLayout
---@field kind string as in kernel.h
---@field numbers string[] the names of the coordinates and the radius
---@field axes integer
---@field coordinates integer
---@field key neap.Field[]
---@field may_skip_radius boolean the key may come in its place, as it can't be taken for one

local places = {}

---@param index neap.Schema
---@param method string
---@return neap.PlaceLayout
function places.layout(index, method)
  local numbers, axes = {}, index.axes
  for _, point in ipairs((method == "in_box" or method == "along") and { "0", "1" } or { "" }) do
    for axis = 1, axes do
      numbers[#numbers + 1] = ("xyz"):sub(axis, axis) .. point
    end
  end
  local coordinates, key = #numbers, { unpack(index.parts, axes + 1) }
  if method ~= "in_box" then numbers[#numbers + 1] = "radius" end
  return {
    kind = "NEAP_" .. method:upper(),
    numbers = numbers,
    axes = axes,
    coordinates = coordinates,
    key = key,
    may_skip_radius = method == "nearest" and key[1] ~= nil and not key[1].is_number and key[1].type ~= "entity",
  }
end

---Raises the error for a search with the wrong arguments.
---@param index neap.Schema
---@param method string
function places.refuse(index, method)
  if index.axes == 0 then errors.fail("%s is an index by key; search it with find", index.name) end
  local layout, paths = places.layout(index, method), {}
  for i, field in ipairs(layout.key) do
    paths[i] = field.path
  end
  errors.fail(
    "%s takes the numbers %s%s for the index %s%s",
    method,
    table.concat(layout.numbers, ", "),
    paths[1] and (" and then the key %s"):format(table.concat(paths, ", ")) or "",
    index.name,
    method == "nearest" and "; the radius may be nil" or ""
  )
end

local SOURCE = [[
local index, method, fields, search, key, C, refuse, encode, type, huge = ...
return function(state, $names, extra)
  $defaults
  if extra ~= nil $wrong then refuse(index, method) end
  $stores
  return (C.neap_bridge_search(state.bridge, index.id, search))
end]]

local SKIP = "if type(radius) == 'string' or type(radius) == 'boolean' then %s, extra, radius = radius, %s end "

local function generate(index, method)
  if index.axes == 0 then places.refuse(index, method) end
  local layout, names, parts, wrong, stores = places.layout(index, method), {}, {}, {}, {}
  for i, name in ipairs(layout.numbers) do
    local member = ("%s[%d]"):format(i > layout.axes and "to" or "from", (i - 1) % layout.axes)
    names[i], wrong[i] = name, ("or type(%s) ~= 'number'"):format(name)
    stores[i] = ("search.%s = %s"):format(i > layout.coordinates and "radius" or member, name)
  end
  for i, field in ipairs(layout.key) do
    parts[i], names[#names + 1] = "part" .. i, "part" .. i
    if field.type ~= "entity" then wrong[#wrong + 1] = ("or part%d == nil"):format(i) end
    stores[#stores + 1] = ("key[%d] = encode(state, fields[%d], part%d)"):format(i - 1, i, i)
  end
  local list = table.concat(parts, ", ")
  local source = SOURCE:gsub("%$(%a+)", {
    names = table.concat(names, ", "),
    defaults = (layout.may_skip_radius and SKIP:format(list, list) or "")
      .. (method == "nearest" and "if radius == nil then radius = huge end" or ""),
    wrong = table.concat(wrong, " "),
    stores = table.concat(stores, " "),
  })
  local key = ffi.new("double[?]", #parts + 1)
  local search = ffi.new("neap_search", { kind = C[layout.kind], key = key, parts = #parts })
  -- The struct's pointer doesn't keep the key alive, but the function refers to it whenever it has parts.
  index.searches = index.searches or {}
  index.searches[method] =
    errors.generate(source, index, method, layout.key, search, key, C, places.refuse, values.encode, type, 1 / 0)
  return index.searches[method]
end

local function searcher(index, method) return index.searches and index.searches[method] or generate(index, method) end

---An iterator over what `near`, `in_box` or `along` finds.
---@param state neap.State
---@param index neap.Schema
---@param method string
---@param ... any
---@return function
---@return any
function places.iterate(state, index, method, ...)
  local count = searcher(index, method)(state, ...)
  return search_results.iterator(state, count, method == "in_box" and 0 or index.axes)
end

---The nearest entity and the offset to it, or nil.
---@param state neap.State
---@param index neap.Schema
---@param ... any
---@return number? id
---@return number? dx
---@return number? dy
---@return number? dz
function places.nearest(state, index, ...)
  local count = searcher(index, "nearest")(state, ...)
  if count < 0 then errors.native(state) end
  if count == 0 then return nil end
  local numbers = state.numbers
  C.neap_bridge_take_first(state.bridge, numbers)
  if index.axes == 2 then return numbers[0], numbers[1], numbers[2] end
  return numbers[0], numbers[1], numbers[2], numbers[3]
end

return places
