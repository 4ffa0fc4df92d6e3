-- `ctx:accumulate`, and the checks of its arguments, which compiled bodies share.
local arguments = require "neap.data.arguments"
local errors = require "neap.base.errors"
local grids = require "neap.access.grids"
local rules = require "neap.access.rules"
local C = require("neap.base.native").C

local accumulating = {}

---@param value any
---@param target string
function accumulating.refuse_value(value, target)
  local what = "what is accumulated into " .. target
  errors.expect(value, "number", what)
end

---@param into neap.Accumulation
---@param target string
function accumulating.refuse_extra(into, target)
  local place = not into.grid and "an id" or into.grid.size[3] and "x, y, z" or "x, y"
  errors.fail("accumulate into %s takes %s and one number, but was given more", target, place)
end

---@param system neap.System
---@param target any
---@param a any an id, or x
---@param b any the value, or y
---@param c any
---@param d any
function accumulating.call(system, target, a, b, c, d)
  local state, into = system.state, system.accumulations[target] or rules.accumulate(system, target)
  local grid, value = into.grid, b
  local place
  if type(d) ~= "nil" and not (grid and grid.size[3]) or type(c) ~= "nil" and not grid then
    accumulating.refuse_extra(into, target)
  end
  if not grid then
    place = arguments.asked_id(state, a)
  elseif grid.size[3] then
    place, value = grids.locate(grid, a, b, c), d
  else
    place, value = grids.locate(grid, a, b), c
  end
  if type(value) ~= "number" then accumulating.refuse_value(value, target) end
  if place and not C.neap_bridge_accumulate(state.bridge, into.number, place, value) then errors.native(state) end
end

return accumulating
