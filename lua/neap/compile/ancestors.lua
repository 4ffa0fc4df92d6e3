-- `e.up` in a body that may take its rows in any order that has parents first: see `ancestor` in compiled.h.
--
-- Such a body goes through whole trees as they lie in memory, and reads each parent where it has just written it. It
-- has no vector loop, so one that calls costly functions does better with a level at a time.
local field_types = require "neap.data.field_types"
local operations = require "neap.compile.operations"
local tables = require "neap.base.tables"

local ancestors = {}

operations.define("int", "cheap", {
  has_ancestor = function(operation) return operations.pointer(operation.place) .. "[at].column != 0" end,
})

operations.define("double", "cheap", {
  load_above = function(operation)
    local field = operation.place.field --[[@as neap.Field]]
    local format = "ABOVE(%s, %s[at], %d, %d, $1)"
    return format:format(field_types.of(field).ctype, operations.pointer(operation.whole), field.index, field.count)
  end,
})

---The component whose presence a condition tests, and whether it holds if that is there.
local function tested_by(condition)
  local is_negated = type(condition) == "table" and condition.op == "negate"
  local test = is_negated and condition[1] or condition
  if type(test) == "table" and test.op == "present" then return test.place, not is_negated end
end

local function with(known, place)
  local more = tables.shallow(known)
  more[place] = true
  return more
end

---Notes that a label may be reached with just these components known to be present.
local function arrive(arrivals, label, known)
  local common = {}
  for place in pairs(known) do
    common[place] = not arrivals[label] or arrivals[label][place] or nil
  end
  arrivals[label] = common
end

---Whether each operation is cheap, writes only its own row, and can't fail. In `e.up.A and e.up.A.x`, the second
---`e.up.A` can't be nil.
local function is_orderless(code)
  local arrivals, known = {}, {} ---@type table<any, table>, table?
  for _, operation in ipairs(code) do
    local op, form = operation.op, operations.FORMS[operation.op]
    local place, if_present = tested_by(operation[1])
    if op == "label" then
      if operation.is_loop then return false end
      if known then arrive(arrivals, operation, known) end
      known = arrivals[operation]
    elseif op == "jump" and known then
      local is_sure = operation[1] == true or known[place] and if_present
      if is_sure or not known[place] then
        arrive(arrivals, operation.label, if_present and with(known, place) or known)
      end
      known = not is_sure and (place and not if_present and with(known, place) or known) or nil
    elseif op == "fail" then
      if known and (if_present or not known[place]) then return false end
    elseif op == "store" then
      if operation.place.list ~= "columns" then return false end
    elseif not (op == "jump" or op == "draw" or form and form.cheap) then
      return false
    end
  end
  return true
end

local function takes_any_order(program)
  local has_ancestors = false
  for _, place in ipairs(program.columns) do
    if place.field and place.field.element then return false end
    has_ancestors = has_ancestors or place.access == "UP"
  end
  return has_ancestors
    and not (program.edits or program.is_single)
    and is_orderless(program.head)
    and is_orderless(program.code)
end

---If the program can take any order, sets its `any_order` and has it read its ancestors in place.
---@param program neap.Checker
function ancestors.read_in_place(program)
  program.any_order = program.any_order or takes_any_order(program)
  for _, operation in ipairs(program.any_order and program.code or {}) do
    local place = operation.place
    if place and place.access == "UP" and operation.op == "present" then
      operation.op = "has_ancestor"
    elseif place and place.access == "UP" and operation.op == "load" then
      operation.op, operation.whole = "load_above", program:place("columns", "UP", place.schema)
    end
  end
end

return ancestors
