-- Declaring and searching indexes, for the world and for `ctx`.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local groups = require "neap.data.groups"
local native = require "neap.base.native"
local places = require "neap.access.places"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local search_results = require "neap.access.search_results"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = native.C

local indexes = {}

local KEYS =
  { key = true, sorted = "boolean", space = true, cell = "number", wrap = "table", with = "table", without = "table" }
KEYS.any = "table"
local MOST_PARTS = 8
local low_key, high_key = ffi.new("double[?]", MOST_PARTS), ffi.new("double[?]", MOST_PARTS)

local function read_wrap(wrap, who)
  errors.sequence(wrap, who .. ": wrap")
  if #wrap < 2 or #wrap > 3 then errors.fail("%s: wrap takes an extent for each axis, as in { 100, 100 }", who) end
  for _, extent in ipairs(wrap) do
    errors.expect(extent, "number", who .. ": each extent of wrap")
  end
  return wrap
end

local function parts_of_space(state, space)
  local owner, group = (space .. "."):match "^(.-)%.(.*)$"
  local named = state.schemas[owner].named
  return { named[group .. "x"], named[group .. "y"], named[group .. "z"] }
end

local function paths_of(given, who)
  return given and errors.names(type(given) == "string" and { given } or given, who .. "'s fields")
end

local function add_parts(state, paths, parts)
  for _, path in ipairs(paths or {}) do
    local owner, name = path:match "^(.-)%.(.*)$"
    parts[#parts + 1] = state.schemas[owner].named[name]
  end
  return parts
end

---@param state neap.State
---@param name any
---@param spec any
function indexes.declare(state, name, spec)
  local who = ('index "%s"'):format(errors.name(name, "an index's name"))
  if type(spec) == "table" and rawget(spec, "where") ~= nil then
    errors.fail("%s holds entities by components alone, so it takes no where; add the field to its key", who)
  end
  errors.keys(spec, KEYS, who)
  if not (spec.key or spec.space) then errors.fail("%s needs key = {…}, space = …, or both", who) end
  if spec.cell and not spec.space then errors.fail("%s has a cell, which goes with space, not key", who) end
  if not spec.key and (spec.cell or 0) == 0 then
    errors.fail("%s needs cell, a positive number; about the usual radius is best", who)
  end
  local space = type(spec.space) == "string" and errors.name(spec.space, "space") or nil
  local axes, key = paths_of(not space and spec.space, who), paths_of(spec.key, who)
  local def = native.struct("neap_index_def", {
    name = name,
    key = native.list("const char *", key or {}),
    axes = axes and native.list("const char *", axes) or nil,
    sorted = spec.sorted,
    space = space,
    cell = spec.cell,
    wrap = spec.wrap and read_wrap(spec.wrap, who),
    with = native.list("const char *", errors.names(spec.with or {}, who .. ": with")),
    without = native.list("const char *", errors.names(spec.without or {}, who .. ": without")),
    any = native.list("const char *", errors.names(spec.any or {}, who .. ": any")),
    source = errors.where(),
  })
  errors.check(state, C.neap_world_index(state.handle, def))
  local parts = space and parts_of_space(state, space) or add_parts(state, axes, {})
  local index = { name = name, kind = "index", fields = {}, shared = false, axes = #parts, spec = tables.copy(spec, 2) }
  index.parts, index.extents = add_parts(state, key, parts), { unpack(spec.wrap or {}) }
  schemas.register(state, groups.build(index))
end

local function index_of(state, name)
  local index, system = schemas.find(state, name, "index"), state.running
  if system then rules.lookup(system, name, "searches ") end
  if state.unfinished then search_results.finish_loops(state) end
  return index
end

local function put_part(state, field, value, numbers, at)
  if field.is_number and type(value) == "number" then
    numbers[at] = value
  else
    numbers[at] = values.encode(state, field, value)
  end
end

local function put_list(state, index, key, numbers)
  for i = 1, math.min(#key, #index.parts) do
    put_part(state, index.parts[i], rawget(key, i), numbers, i - 1)
  end
  return #key
end

---@param index neap.Schema
---@param count integer
function indexes.refuse_parts(index, count)
  errors.fail("the index %s has a key of %d parts, but was given %d", index.name, #index.parts, count)
end

-- Encodes a key into `low_key`. It is given as one argument for each part, or as one list.
local function put_key(state, name, ...)
  local index, count, first, second = index_of(state, name), select("#", ...), ...
  local parts = index.parts
  if count == 1 and type(tables.thaw(first)) == "table" then
    count = put_list(state, index, tables.thaw(first), low_key)
  elseif count == #parts then
    put_part(state, parts[1], first, low_key, 0)
    if count > 1 then put_part(state, parts[2], second, low_key, 1) end
    for i = 3, count do
      put_part(state, parts[i], (select(i, ...)), low_key, i - 1)
    end
  end
  if count ~= #parts then indexes.refuse_parts(index, count) end
  return index.id
end

---The entities with a key, in row order.
---@param state neap.State
---@param name any
---@param ... any
---@return function
---@return any
function indexes.find(state, name, ...)
  return search_results.iterator(state, C.neap_bridge_find(state.bridge, put_key(state, name, ...), low_key), 0)
end

---The first entity with a key, or nil.
---@param state neap.State
---@param name any
---@param ... any
---@return number?
function indexes.first(state, name, ...)
  local id = C.neap_bridge_first(state.bridge, put_key(state, name, ...), low_key)
  if id < 0 then errors.native(state) end
  return id ~= 0 and id or nil
end

---A random entity with a key, other than the one that asks, or nil.
---@param state neap.State
---@param name any
---@param ... any
---@return number?
function indexes.pick(state, name, ...)
  local id = C.neap_bridge_pick(state.bridge, put_key(state, name, ...), low_key)
  if id < 0 then errors.native(state) end
  return id ~= 0 and id or nil
end

local function put_bound(state, index, bound, numbers)
  if bound == nil then return 0 end
  if type(tables.thaw(bound)) == "table" then return put_list(state, index, tables.thaw(bound), numbers) end
  put_part(state, index.parts[1], bound, numbers, 0)
  return 1
end

---The entities with keys from `low` to `high`, both included, in key order. A bound is the key's
---first part, a list of its first parts, or nil for none.
---@param state neap.State
---@param name any
---@param low any
---@param high any
---@return function
---@return any
function indexes.range(state, name, low, high)
  local index = index_of(state, name)
  local low_parts, high_parts = put_bound(state, index, low, low_key), put_bound(state, index, high, high_key)
  return search_results.iterator(
    state,
    C.neap_bridge_range(state.bridge, index.id, low_key, low_parts, high_key, high_parts),
    0
  )
end

---@param index neap.Schema
function indexes.refuse_near(index)
  local numbers = #index.parts < 3 and "x, y, radius" or "x, y, z, radius"
  errors.fail("near takes the numbers %s for the index %s", numbers, index.name)
end

---The entities within a radius, each with the offset to it: (x, y, r), or in 3D (x, y, z, r). Any key follows.
---@param state neap.State
---@param name any
---@param ... any
---@return function
---@return any
function indexes.near(state, name, x, y, z, radius, ...)
  local index = index_of(state, name)
  if index.axes > 0 and #index.parts > index.axes then
    return places.iterate(state, index, "near", x, y, z, radius, ...)
  end
  local flat = #index.parts < 3
  if flat and radius == nil then
    z, radius = 0, z
  elseif flat then
    radius = nil
  end
  if type(x) ~= "number" or type(y) ~= "number" or type(z) ~= "number" or type(radius) ~= "number" then
    indexes.refuse_near(index)
  end
  return search_results.iterator(state, C.neap_bridge_near(state.bridge, index.id, x, y, z, radius), flat and 2 or 3)
end

---@param state neap.State
---@param name any
---@param ... any
---@return number? id
---@return number? dx
---@return number? dy
---@return number? dz
function indexes.nearest(state, name, ...) return places.nearest(state, index_of(state, name), ...) end

---@param state neap.State
---@param method "in_box"|"along"
---@param name any
---@param ... any
---@return function
---@return any
function indexes.within(state, method, name, ...) return places.iterate(state, index_of(state, name), method, ...) end

return indexes
