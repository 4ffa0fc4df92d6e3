-- `raycast`, for the world and for `ctx`.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local values = require "neap.data.values"
local C = require("neap.base.native").C

local rays = {}

local ends, hit = ffi.new "double[6]", ffi.new "neap_hit[1]"

---@param state neap.State
---@param path any
---@return neap.Schema grid
---@return neap.Field
function rays.target(state, path)
  local name, key = tostring(path):match "^(.-)%.(.+)$"
  if type(path) ~= "string" or not name then
    errors.fail('raycast needs a field of a grid, as in "Map.wall", not %s', errors.show(path))
  end
  local grid = schemas.find(state, name, "grid")
  if not grid.named[key] then values.refuse_field(grid, key) end
  return grid, grid.named[key]
end

---@param grid neap.Schema
function rays.refuse_ends(grid)
  local numbers = grid.size[3] and "x0, y0, z0, x1, y1 and z1" or "x0, y0, x1 and y1"
  errors.fail("a ray over %s takes the numbers %s", grid.name, numbers)
end

---@class neap.State
---@field ray_targets table<string, { grid: neap.Schema, field: neap.Field }>?

local function find(state, path)
  state.ray_targets = state.ray_targets or {}
  local found = state.ray_targets[path]
  if found and state.schemas[found.grid.name] == found.grid then return found.grid, found.field end
  local grid, field = rays.target(state, path)
  state.ray_targets[path] = { grid = grid, field = field }
  return grid, field
end

---The coordinates of the first cell on a segment whose field is true or not 0, and then how far along it starts.
---@param state neap.State
---@param system neap.Grants? nil between ticks
---@param path any
---@param a any and the rest: the coordinates of one end, and then of the other
---@return any ...
function rays.cast(state, system, path, a, b, c, d, e, f)
  local grid, field = find(state, path)
  if system then rules.lookup(system, grid.name) end
  local is_flat = not grid.size[3]
  local last = is_flat and "nil" or "number"
  local has_four = type(a) == "number" and type(b) == "number" and type(c) == "number" and type(d) == "number"
  if not has_four or type(e) ~= last or type(f) ~= last then rays.refuse_ends(grid) end
  if is_flat then
    c, d, e, f = 0, c, d, 0
  end
  ends[0], ends[1], ends[2], ends[3], ends[4], ends[5] = a, b, c, d, e, f
  if not C.neap_bridge_raycast(state.bridge, grid.id, field.index, ends, hit) then errors.native(state) end
  if not hit[0].found then return nil end
  local cell = hit[0].cell
  if is_flat then return cell[0], cell[1], hit[0].t end
  return cell[0], cell[1], cell[2], hit[0].t
end

return rays
