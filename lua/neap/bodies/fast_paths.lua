-- Fast paths, generated for each system, of the ctx methods that a body calls for each row or neighbour.
--
-- The system's lookups are constants in this code, which leaves LuaJIT far less to compile and to check. A fast path
-- handles only valid calls, and passes any other to the general method in context.lua, which raises all the errors.
local errors = require "neap.base.errors"
local grids = require "neap.access.grids"
local search_results = require "neap.access.search_results"
local tables = require "neap.base.tables"
local views = require "neap.access.views"
local C = require("neap.base.native").C
local Reference = require("neap.data.handles").Reference
local ffi = require "ffi"

local fast_paths = {}

local SOURCE = [[
local ctx, general, system, C, Reference, iterator, fail, key, type, select, floor, abs, arrays = ...
local state = system.state
local bridge = state.bridge
local locate, random = C.neap_bridge_locate, C.neap_bridge_random
local first, pick, find, near = C.neap_bridge_first, C.neap_bridge_pick, C.neap_bridge_find, C.neap_bridge_near

function ctx.get(self, id, name)
  if self == ctx and state.running == system and type(id) == "number" and id < 2 ^ 46 then $get end
  return (general.get(self, id, name))
end
function ctx.cell(self, name, x, y, z)
  if self == ctx and state.running == system and type(x) == "number" and type(y) == "number" then $cell end
  return (general.cell(self, name, x, y, z))
end
function ctx.random(self, m, n)
  if self == ctx and state.running == system then
    if m == nil and n == nil then return (random(bridge)) end
    local low, high = m, n
    if n == nil then low, high = 1, m end
    if type(low) == "number" and type(high) == "number" and low == floor(low) and high == floor(high)
      and low <= high and high - low < 2 ^ 53 then
      return low + floor(random(bridge) * (high - low + 1))
    end
  end
  return (general.random(self, m, n))
end
function ctx.first(self, name, ...)
  if self == ctx and state.running == system $settled then $first end
  return (general.first(self, name, ...))
end
function ctx.pick(self, name, ...)
  if self == ctx and state.running == system $settled then $pick end
  return (general.pick(self, name, ...))
end
function ctx.find(self, name, ...)
  local iterate, loan
  if self == ctx and state.running == system $settled then $find end
  iterate, loan = general.find(self, name, ...)
  return iterate, loan
end
function ctx.near(self, name, x, y, z, radius $key)
  local iterate, loan
  if self == ctx and state.running == system $settled
    and type(x) == "number" and type(y) == "number" and type(z) == "number" then $near end
  iterate, loan = general.near(self, name, x, y, z, radius $key)
  return iterate, loan
end
]]

local GET = [[
if name == %q then
  local columns = locate(bridge, id, %d, %s)
  if columns == nil then return nil end
  return (Reference(columns, bridge.found_row, %d, state.serial, id))
end
]]
local KEYED = [[
if name == %q and select("#", ...) == %d then
  local %s = ...
  if type(%s) == "number" then %s end
end
]]
local FIRST = "%s local id = first(bridge, %d, key) if id < 0 then fail(state) end return id > 0 and id or nil"
local FIND = "%s iterate, loan = iterator(state, find(bridge, %d, key), 0) return iterate, loan"
local NEAR = [[
if name == %q and type(radius) == %q then
  iterate, loan = iterator(state, near(bridge, %d, x, y, %s), %d)
  return iterate, loan
end
]]

local CELL = [[
if name == %q and type(z) == %q then
  if %s then return (Reference(arrays[%d], %s, %d, state.serial, 0)) end
  if %s then return nil end
end
]]
-- It has no branch, as LuaJIT would otherwise favour the first line of the grid, whose neighbours wrap. Adding a half
-- keeps the product's rounding from crossing a whole number.
local WRAPPED = "(floor(@) - floor((floor(@) + 0.5) * %.17g) * %d)"

local function add_grid(cases, state, grid, edits)
  local tests, cell = {}, nil
  for axis = #grid.size, 1, -1 do
    local name, side = ("xyz"):sub(axis, axis), grid.size[axis]
    tests[axis] = (grid.wrap and "abs(@)" or "@ >= 0 and @ < " .. side):gsub("@", name)
    local place = (grid.wrap and WRAPPED:format(1 / side, side) or "floor(@)"):gsub("@", name)
    cell = cell and ("%s + %d * (%s)"):format(place, side, cell) or place
  end
  local test = grid.wrap and table.concat(tests, " + ") .. " < 2 ^ 40" or table.concat(tests, " and ")
  local third, kind = grid.size[3] and "number" or "nil", grids.accessor(state, grid, edits).kind
  local is_outside = grid.wrap and "false" or "x == x and y == y and z == z"
  table.insert(cases.cell, CELL:format(grid.name, third, test, grid.id, cell, kind, is_outside))
end

local function add_index(cases, index)
  local names, stores = {}, {}
  if index.axes > 0 and #index.parts > index.axes then return end
  for i, field in ipairs(index.parts) do
    if not field.is_number then return end
    names[i], stores[i] = "part" .. i, ("key[%d] = part%d"):format(i - 1, i)
  end
  local list, tests = table.concat(names, ", "), table.concat(names, ') == "number" and type(')
  for method, search in pairs { first = FIRST, pick = FIRST:gsub("first", "pick"), find = FIND } do
    table.insert(
      cases[method],
      KEYED:format(index.name, #names, list, tests, search:format(table.concat(stores, " "), index.id))
    )
  end
  local flat = #names < 3
  table.insert(
    cases.near,
    NEAR:format(index.name, flat and "nil" or "number", index.id, flat and "0, z" or "z, radius", flat and 2 or 3)
  )
end

---Adds the fast paths to a system's `ctx`.
---@param ctx neap.Context
---@param general table the class of `ctx`
---@param system neap.System
function fast_paths.install(ctx, general, system)
  local cases = { get = {}, first = {}, pick = {}, find = {}, near = {}, settled = {}, key = {}, cell = {} }
  local state, arrays = system.state, {}
  for _, name in ipairs(tables.sorted_keys(system.lookups)) do
    local schema, writes = state.schemas[name], system.lookups[name]
    if schema.kind == "component" then
      table.insert(cases.get, GET:format(name, schema.id, writes, views.reference(state, schema, writes).kind))
    elseif schema.kind == "grid" then
      arrays[schema.id] = grids.arrays(state, schema)
      add_grid(cases, state, schema, writes)
    elseif schema.kind == "index" then
      add_index(cases, schema)
      if schema.axes > 0 and #schema.parts > schema.axes then cases.key = { ", ..." } end
      if writes then cases.settled = { "and not state.unfinished" } end
    end
  end
  local source = SOURCE:gsub("%$(%a+)", function(method) return table.concat(cases[method]) end)
  errors.generate(
    source,
    ctx,
    general,
    system,
    C,
    Reference,
    search_results.iterator,
    errors.native,
    ffi.new "double[8]",
    type,
    select,
    math.floor,
    math.abs,
    arrays
  )
end

return fast_paths
