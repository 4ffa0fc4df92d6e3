-- `ctx:accumulate`: what a system may accumulate into, and the checks of the call, which compiled bodies share.
local arguments = require "neap.data.arguments"
local errors = require "neap.base.errors"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---A key of a system's `accumulate`.
---@class neap.Accumulation
---@field number integer the core's

local accumulating = {}

---@param spec table a declaration whose names all exist
---@return table<string, neap.Accumulation>
function accumulating.grants(spec)
  local granted = {}
  for i, target in ipairs(tables.sorted_keys(spec.accumulate or {})) do
    granted[target] = { number = i - 1 }
  end
  return granted
end

---The access rule: see rules.lua.
---@param system neap.Grants
---@param target any
---@return neap.Accumulation
function accumulating.rule(system, target)
  local into = system.accumulations[target]
  if into then return into end
  if type(target) ~= "string" then
    errors.fail('accumulate takes a field first, as in ctx:accumulate("Health.hp", id, -1), not %s', errors.show(target))
  end
  local advice = ('; add [%s] = "sum", "min" or "max"'):format(errors.show(target))
  local hint = not system.is_terse and next(system.accumulations) and errors.suggest(target, system.accumulations)
  errors.fail("%s has no %s in accumulate = {…}%s", system.who, errors.show(target), hint or advice)
  return into
end

---@param value any
---@param target string
function accumulating.refuse_value(value, target) errors.expect(value, "number", "what is accumulated into " .. target) end

---@param system neap.System
---@param target any
---@param id any
---@param value any
function accumulating.call(system, target, id, value)
  local state, into = system.state, system.accumulations[target] or accumulating.rule(system, target)
  id = arguments.asked_id(state, id)
  if type(value) ~= "number" then accumulating.refuse_value(value, target) end
  if not C.neap_bridge_accumulate(state.bridge, into.number, id, value) then errors.native(state) end
end

return accumulating
