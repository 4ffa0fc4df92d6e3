-- A world's methods for grids.
local grids = require "neap.access.grids"
local rays = require "neap.access.rays"
local states = require "neap.data.state"

---@class neap.World
local World = require "neap.world.class"

---Declares dense cells in two or three axes, counted from 0.
---A field takes its bytes twice if a system over the grid writes it without `edit`, unless that is a manual system
---that has run only once. A shuffle takes 4 bytes a cell. A run that spawns, and may write an `entity` field, has the
---whole grid searched for placeholders.
---@param name string
---@param fields table
---@param options { size: integer[], wrap: boolean?, transient: boolean?, was: string|string[]|nil }
function World:grid(name, fields, options) grids.declare(states.idle(self, "grid"), name, fields, options) end

---A view of the cell at a point, to read and write, or nil outside a grid that doesn't wrap.
---@param name string
---@param x number
---@param y number
---@param z number?
---@return any
function World:cell(name, x, y, z)
  local state = states.outside(self, "cell", "ctx:cell")
  return (grids.world_cell(state, name, x, y, z))
end

---The first cell on a segment whose field is true or not 0, as `x, y, t`; or nil. With three axes, each has a `z`.
---@param field string as in "Map.wall"
---@param ... number `x0, y0, x1, y1`
---@return any ... `t`, from 0 to 1, is where the segment enters the cell
function World:raycast(field, ...) return rays.cast(states.outside(self, "raycast", "ctx:raycast"), nil, field, ...) end

---How many cells a grid has along each of its axes.
---@param name string
---@return integer width
---@return integer height
---@return integer? depth only with three axes
function World:size(name) return grids.size(states.open(self, "size"), name) end
