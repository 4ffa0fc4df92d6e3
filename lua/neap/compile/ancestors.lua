-- `e.up` in a body that may take its rows in any order that has parents first: see `ancestor` in compiled.h.
--
-- Such a body goes through whole trees as they lie in memory, and reads each parent where it has just written it. It
-- has no vector loop, so one that calls costly functions does better with a level at a time.
local field_types = require "neap.data.field_types"
local operations = require "neap.compile.operations"

local ancestors = {}

local ORDERLESS = { store = true, label = true, jump = true, draw = true }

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

local function takes_any_order(program)
  local has_ancestors = false
  for _, place in ipairs(program.columns) do
    if place.field and place.field.element then return false end
    has_ancestors = has_ancestors or place.access == "UP"
  end
  if not has_ancestors or program.edits or program.is_single then return false end
  for _, list in ipairs { program.head, program.code } do
    for _, operation in ipairs(list) do
      local form = operations.FORMS[operation.op]
      if operation.is_loop or not (ORDERLESS[operation.op] or form and form.cheap) then return false end
    end
  end
  return true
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
