-- Checks the arguments that world and `ctx` methods have in common.
local errors = require "neap.base.errors"
local C = require("neap.base.native").C
local FIRST_PLACEHOLDER = require("neap.data.values").FIRST_PLACEHOLDER

local arguments = {}

local floor = math.floor

---Checks the id of an entity that is to be changed. A number that is no id counts as a dead entity.
---@param id any
---@return number
function arguments.id(id)
  if type(id) ~= "number" then errors.fail("an id is a number, not %s", errors.show(id)) end
  return id
end

---Checks an id that may be nil, as an empty entity field is, and converts nil to 0.
---@param id any
---@return number
function arguments.maybe_id(id)
  if rawequal(id, nil) then return 0 end
  return arguments.id(id)
end

---As maybe_id, but refuses a placeholder whose phase is over.
---@param state neap.State
---@param id any
---@return number
function arguments.asked_id(state, id)
  id = arguments.maybe_id(id)
  if id >= FIRST_PLACEHOLDER and not C.neap_bridge_check_lookup(state.bridge, id) then errors.native(state) end
  return id
end

local BAD_BOUNDS = "random needs an interval with whole bounds, of from 1 to 2^53 numbers, not %s to %s; "
  .. "for a fraction between a and b, write a + random() * (b - a)"

---@param bound any
function arguments.refuse_bound(bound) errors.fail("random takes numbers, not %s", errors.show(bound)) end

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
  if type(m) ~= "number" or type(n) ~= "number" then arguments.refuse_bound(type(m) == "number" and n or m) end
  if not (m == floor(m) and n == floor(n) and m <= n and n - m < 2 ^ 53) then errors.fail(BAD_BOUNDS, m, n) end
  return m + floor(C.neap_bridge_random(state.bridge) * (n - m + 1))
end

return arguments
