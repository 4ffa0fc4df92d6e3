-- Arguments that the world and `ctx` take alike.
local errors = require "neap.base.errors"
local C = require("neap.base.native").C

local arguments = {}

local floor, ceil = math.floor, math.ceil

---An id that a change needs. A number that is no id counts as a dead entity.
---@param id any
---@return number
function arguments.id(id)
  if type(id) ~= "number" then errors.fail("an id is a number, not %s", errors.show(id)) end
  return id
end

---An id that is only asked about, which may be the nil of an empty entity field.
---@param id any
---@return number
function arguments.maybe_id(id)
  if rawequal(id, nil) then return 0 end
  return arguments.id(id)
end

---As math.random, from the world's stream or the running system's.
---@param state neap.State
---@param m any
---@param n any
---@return number
function arguments.random(state, m, n)
  if m == nil and n == nil then return (C.neap_bridge_random(state.bridge)) end
  if n == nil then
    m, n = 1, m
  end
  if type(m) ~= "number" or type(n) ~= "number" then
    errors.fail("random takes numbers, not %s", errors.show(type(m) == "number" and n or m))
  end
  local low, high = ceil(m), floor(n)
  if not (low <= high and high - low < 2 ^ 53) then
    errors.fail("random needs an interval with from 1 to 2^53 whole numbers, not %s to %s", m, n)
  end
  return low + floor(C.neap_bridge_random(state.bridge) * (high - low + 1))
end

return arguments
