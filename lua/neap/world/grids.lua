-- A world's methods for grids.
local grids = require "neap.access.grids"
local states = require "neap.data.state"

---@class neap.World
local World = require "neap.world.class"

---Declares dense cells in two or three axes, counted from 0.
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
function World:cell(name, x, y, z) return (grids.world_cell(states.outside(self, "cell", "ctx:cell"), name, x, y, z)) end

---How many cells a grid has along each of its axes.
---@param name string
---@return integer width
---@return integer height
---@return integer depth only with three axes
function World:size(name) return grids.size(states.open(self, "size"), name) end
