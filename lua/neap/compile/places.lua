-- The arguments of the searches in access/places.lua, and their C.
local C = require("neap.base.native").C
local ffi = require "ffi"
local fields = require "neap.compile.fields"
local operations = require "neap.compile.operations"
local runtime = require "neap.access.places"
local types = require "neap.compile.types"

local places = {}

local BAD_POINT, BAD_CORNER, BAD_SEGMENT, BAD_RADIUS, TOO_MANY_LAPS = 0, 1, 2, 3, 4
local LAP_LIMIT, NO_RADIUS = 16, types.STRING + types.BOOLEAN

-- The operands are three for each point, the radius, the asker, and the key's parts.
operations.define("search", "acts", {
  by_place = function(operation, operands)
    local parts = #operands - 8
    local key = parts > 0 and ("(const double[]){%s}"):format(table.concat(operands, ", ", 9)) or "NULL"
    local call = "batch->host->search(batch, %d, &(const neap_search){%s, %d, %s, {$1, $2, $3}, {$4, $5, $6}, $7, $8})"
    return call:format(operation.place.number, operation.kind, parts, key)
  end,
})
operations.define("int", nil, { has_found = "$1.count != 0" })

---As check_numbers in engine/kernel/search_place.c, whose errors would lack the script's line.
local function check_numbers(checker, index, method, operands)
  local function insist(holds, problem)
    checker:fail_with(checker:negate(holds), ffi.string(C.neap_bridge_place_problem(problem)))
  end
  local function is_finite(number) return checker:op("lt", checker:op("abs", number), math.huge) end
  ---@type neap.Operand
  local is_short = true
  for axis = 1, index.axes do
    local from, to, extent = operands[axis], operands[axis + 3], index.extents[axis] or 0
    if method == "nearest" then
      insist(is_finite(from), BAD_POINT)
    elseif method == "in_box" then
      insist(checker:any(checker:op("le", from, to), checker:op("lt", to, from)), BAD_CORNER)
    else
      local span = checker:op("sub", to, from)
      insist(is_finite(span), BAD_SEGMENT)
      if extent > 0 then
        is_short = checker:all(is_short, checker:op("le", checker:op("abs", span), extent * LAP_LIMIT))
      end
    end
  end
  insist(checker:op("le", 0, operands[7]), BAD_RADIUS)
  insist(is_short, TOO_MANY_LAPS)
end

---The entity of the body's row, or else that of the outermost `ctx:each`. A cell is none.
---@param checker neap.Checker
---@return neap.Operand
function places.asker(checker)
  if checker.system.over then return 0 end
  if not checker.is_once then return checker:add { op = "own" } end
  local loop = checker.outermost_loop
  return loop and loop.cursor and checker:add { op = "row_entity", loop.cursor } or 0
end

local function with_radius(checker, layout, given)
  local at = #layout.numbers
  local radius = given[at] or types.none
  if layout.may_skip_radius and types.may(radius, NO_RADIUS) then
    if not types.must(radius, NO_RADIUS) then checker:refuse "this may be the radius or the key; give nearest both" end
    table.insert(given, at, types.none)
    radius = types.none
  end
  given[at] = checker:either(checker:is(radius, types.NIL), types.number(math.huge), radius)
end

---The operands of a `by_place`, once the kernel has checked them.
---@param checker neap.Checker
---@param index neap.Schema
---@param method string
---@param given neap.Value[] the arguments after the index's name
---@return neap.Operation
function places.operands(checker, index, method, given)
  local layout = runtime.layout(index, method)
  local operands = {}
  for i = 1, 8 do
    operands[i] = 0 --[[@as neap.Operand]]
  end
  ---@type integer, neap.Operand
  local count, is_wrong = #layout.numbers, false
  if method == "nearest" then with_radius(checker, layout, given) end
  local function insist(at, kinds)
    local argument = given[at] or types.none
    if not types.may(argument, kinds) then checker:reject(runtime.refuse, index, method) end
    is_wrong = checker:any(is_wrong, checker:negate(checker:is(argument, kinds)))
    return argument.data
  end
  for i = 1, count do
    operands[i > layout.coordinates and 7 or i > layout.axes and i - layout.axes + 3 or i] = insist(i, types.NUMBER)
  end
  for i, field in ipairs(layout.key) do
    if field.type ~= "entity" then insist(count + i, types.ANY - types.NIL) end
  end
  insist(count + #layout.key + 1, types.NIL)
  checker:fail_with(is_wrong, checker.quote(runtime.refuse, index, method))
  for i, field in ipairs(layout.key) do
    operands[8 + i] = fields.encode(checker, field, given[count + i] or types.none)
  end
  if method ~= "near" then check_numbers(checker, index, method, operands) end
  operands.kind, operands[8] = layout.kind, method == "nearest" and places.asker(checker) or 0
  return operands
end

return places
