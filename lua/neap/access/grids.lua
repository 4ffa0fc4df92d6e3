-- Declaring grids, and finding a cell by its coordinates, for the world and for `ctx`.
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local native = require "neap.base.native"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local views = require "neap.access.views"
local where = require "neap.access.where"
local C = native.C

local grids = {}

local abs, floor = math.abs, math.floor

---A grid that wraps takes coordinates below this in magnitude.
local WRAP_LIMIT = 2 ^ 50
grids.WRAP_LIMIT = WRAP_LIMIT

local OPTIONS = { size = "table", wrap = "boolean", transient = "boolean", was = true }

local function read_size(name, given)
  local what = "the size of " .. name
  if not given or #given < 2 or #given > 3 then
    errors.fail("the grid %s needs a size of two or three numbers, as in { size = { 256, 160 } }", name)
  end
  errors.sequence(given, what)
  local size = {}
  for i, side in ipairs(given) do
    size[i] = errors.whole(side, 1, 2 ^ 30, "each number in " .. what)
  end
  return size
end

---@param state neap.State
---@param name any
---@param fields any
---@param options any
function grids.declare(state, name, fields, options)
  if options == nil then options = {} end
  errors.keys(options, OPTIONS, "the options of " .. errors.show(name))
  local size = read_size(errors.name(name, "the grid's name"), options.size)
  local schema, data = schemas.read(state, "grid", name, fields == nil and {} or fields, options)
  schema.size, schema.wrap = size, options.wrap or false
  for _, field in ipairs(schema.fields) do
    field.instead = field.type == "string" and "an enum" or nil
  end
  local members = {
    name = name,
    fields = data.fields,
    size = { size[1], size[2], size[3] or 0 },
    wrap = schema.wrap,
    transient = options.transient,
    source = data.source,
  }
  errors.check(state, C.neap_world_grid(state.handle, native.struct("neap_grid_def", members, data)))
  schemas.register(state, schema)
end

---@param state neap.State
---@param name any
---@return integer width
---@return integer height
---@return integer? depth
function grids.size(state, name)
  local size = schemas.find(state, name, "grid").size
  if size[3] then return size[1], size[2], size[3] end
  return size[1], size[2]
end

---Raises unless a cell is given a number for each axis, and no more.
---@param grid neap.Schema
---@param x any
---@param y any
---@param z any
function grids.check_axes(grid, x, y, z)
  if type(x) == "number" and type(y) == "number" and type(z) == (grid.size[3] and "number" or "nil") then return end
  local axes, third = "x and y", type(z) ~= "nil" and ", " .. errors.show(z) or ""
  if grid.size[3] then axes = "x, y and z" end
  errors.fail("a cell of %s takes the numbers %s, not %s, %s%s", grid.name, axes, errors.show(x), errors.show(y), third)
end

---@param grid neap.Schema
function grids.refuse_nan(grid)
  local format = "a coordinate of a cell of %s is NaN; check what computed it"
  errors.fail(format, grid.name)
end

---@param grid neap.Schema
function grids.refuse_far(grid)
  errors.fail("a coordinate is too large to wrap round %s; keep it within 2^50", grid.name)
end

---The number of the cell at a point, or nil if that is outside.
---@param grid neap.Schema
---@param x any
---@param y any
---@param z any
---@return integer?
function grids.locate(grid, x, y, z)
  grids.check_axes(grid, x, y, z)
  local width, height, depth = grid.size[1], grid.size[2], grid.size[3] or 1
  z = z or 0
  if x ~= x or y ~= y or z ~= z then grids.refuse_nan(grid) end
  if grid.wrap then
    if abs(x) >= WRAP_LIMIT or abs(y) >= WRAP_LIMIT or abs(z) >= WRAP_LIMIT then grids.refuse_far(grid) end
    x, y, z = floor(x) % width, floor(y) % height, floor(z) % depth
  elseif x < 0 or x >= width or y < 0 or y >= height or z < 0 or z >= depth then
    return nil
  end
  return floor(x) + width * (floor(y) + height * floor(z))
end

---The list of a grid's arrays, which is where a reference to a cell finds its columns.
---@param state neap.State
---@param grid neap.Schema
---@return any
function grids.arrays(state, grid)
  grid.arrays = grid.arrays or C.neap_bridge_grid_arrays(state.bridge, grid.id)
  return grid.arrays
end

local EACH_KEYS = { over = "string", read = "table", write = "table", order = "string", where = true }

---Raises unless the system, or with false the host, may loop over cells by this query.
---@param state neap.State
---@param system neap.Grants|false
---@param spec table
---@return string key the same for the same query, whatever its order
function grids.check_each(state, system, spec)
  errors.keys(spec, EACH_KEYS, "the query of each over a grid")
  local over = schemas.find(state, spec.over, "grid")
  if system then rules.query(system, over.name, false) end
  if spec.order and spec.order ~= "shuffle" then
    errors.fail('the cells of %s are in no index, so their only order is "shuffle"', over.name)
  end
  local text = "over " .. over.name
  for _, key in ipairs { "read", "write" } do
    for _, name in ipairs(errors.names(spec[key] or {}, key)) do
      if table.concat(schemas.find(state, name, "grid").size, " ") ~= table.concat(over.size, " ") then
        errors.fail("the grid %s is under %s, but is not the size of %s; reach it with cell", name, key, over.name)
      end
      if system then rules.query(system, name, key == "write") end
      text = text .. " " .. key .. " " .. name
    end
  end
  for _, name in ipairs(where.check(state, spec)) do
    if system then rules.query(system, name, false) end
    text = text .. " where " .. name
  end
  return spec.where and text .. ";" or text
end

---Raises if a query over entities names a grid.
---@param state neap.State
---@param name string
function grids.refuse_in_query(state, name)
  local schema = state.schemas[name]
  if not (schema and schema.kind == "grid") then return end
  errors.fail('%s is a grid, whose cells are not entities; give each or count over = "%s"', name, name)
end

local function in_a_run(site)
  -- A cell that is only looked up shows the grid as the run began, whatever is assigned.
  site.entity, site.place = nil, site.refuse_write and "-1" or site.row
  return site
end

---The accessor for the cells that a system looks up.
---@param state neap.State
---@param grid neap.Schema
---@param edits boolean
---@return neap.Accessor
function grids.accessor(state, grid, edits) return views.reference(state, grid, edits, nil, in_a_run) end

---As `ctx:cell`.
---@param system neap.Grants
---@param name any
---@param x any
---@param y any
---@param z any
---@return any
function grids.system_cell(system, name, x, y, z)
  local state = system.state
  local grid = schemas.find(state, name, "grid")
  local accessor = grids.accessor(state, grid, rules.lookup(system, name))
  local cell = grids.locate(grid, x, y, z)
  return cell and handles.Reference(grids.arrays(state, grid), cell, accessor.kind, state.serial, 0)
end

-- The view that world:cell gives shows the cell whenever no system is running, for as long as the world is open.
local function between_ticks(state, grid)
  return function(site)
    function site.scope.refuse()
      if not state.handle then
        states.check_not_stepping(state, "a cell of " .. grid.name)
        errors.fail "this cell's world is closed, or has been reloaded; call world:cell again"
      end
      states.check_unmeasured(state, "writing " .. grid.name)
      errors.fail('a cell from world:cell can\'t be used inside system "%s"; use ctx:cell', state.running.name)
    end
    site.guard = "if state.running or not state.handle then scope.refuse() end"
    site.write_guard, site.tidies, site.entity = "if state.measuring then scope.refuse() end ", true, nil
    site.recorded, site.place = site.row, site.row
    return site
  end
end

---As `world:cell`.
---@param state neap.State
---@param name any
---@param x any
---@param y any
---@param z any
---@return any
function grids.world_cell(state, name, x, y, z)
  local grid = schemas.find(state, name, "grid")
  local cell = grids.locate(grid, x, y, z)
  if not cell then return nil end
  local accessor = grid.outside or views.reference(state, grid, true, "outside", between_ticks(state, grid))
  return (handles.Reference(grids.arrays(state, grid), cell, accessor.kind, 0, 0))
end

---@class neap.Field
---@field instead string? the advice to a thread that can't write this string, as no command can set a cell

---@class neap.Schema
---@field arrays any a grid's, once asked for
---@field outside neap.Accessor? for a grid's cells between ticks

return grids
