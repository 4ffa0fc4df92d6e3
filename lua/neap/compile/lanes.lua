-- Gathers from captured tables whose places depend only on integer or string fields, as in `kinds[e.Unit.kind].speed`.
--
-- A vector loop works such a place out for each lane in the processor's integer registers, which are otherwise idle, by
-- the scalar loop's own C. The C compiler drops the vector forms that this leaves unused, and shares repeated steps.
-- If the only field is a short enum, the read is instead made once for each of its values, as the batch begins.
local dump = require "neap.code.dump"
local operations = require "neap.compile.operations"

local lanes = {}

local STEPS = dump.set_of "add sub mul floor min max pick dense_key cell lt le eq all any negate"
local MOST_STEPS, MOST_CHOICES = 24, 8

local CHECK = "if (RARELY((uint64_t)%s + %d >= (uint32_t)int32_cell(params))) %s;"

---Lists an operand after those that it uses, and in `inputs` what those start from. False if they aren't all integers.
local function add_steps(group, operand, steps)
  local writer = group.writer
  if not group.names[operand] or steps[operand] then return true end
  if not (writer:ctype(operand) == "int" or writer:integer(operand)) then return false end
  steps[operand], steps.count = true, steps.count + 1
  if not group.varies[operand] or group.is_unstored[operand] or group.by_lane[operand] then
    table.insert(steps.inputs, operand)
  elseif not STEPS[operand.op] then
    return false
  else
    for _, source in ipairs(operand) do
      if steps.count > MOST_STEPS or not add_steps(group, source, steps) then return false end
    end
  end
  steps[#steps + 1] = operand
  return true
end

---The statements, and then the cell's C. A row that doesn't reach a read may have any place, so that is checked.
---@param check fun(read: neap.Operation): string? the C for a place outside the image, if there may be one
---@param given table<neap.Operation, string> the C for some of the inputs
local function statements(group, read, steps, check, given)
  local writer, code = group.writer, {}
  local function guard(step)
    local action = step.op == "cell" and check(step)
    if action then code[#code + 1] = CHECK:format(writer:name(step[1]), step.offset, action) end
  end
  for _, step in ipairs(steps) do
    if group.varies[step] then guard(step) end
    local value = given[step] or group.by_lane[step] or group.varies[step] and writer:code(step) or group.names[step]
    code[#code + 1] = ("const %s %s = %s;"):format(writer:ctype(step), writer:name(step), value)
  end
  guard(read)
  return table.concat(code, " "), ("params[(int64_t)%s + %d]"):format(writer:name(read[1]), read.offset)
end

local function choose_by_enum(group, read, steps, key)
  local writer, count = group.writer, #key.place.field.names
  local name = writer:name(read) .. "_choices"
  local code, cell = statements(group, read, steps, function() return "continue" end, { [key] = "k" })
  local loop = "double %s[%d] = {0};\nfor (int k = 0; k < %d; k++) { %s %s[k] = %s; }"
  table.insert(group.batch_lines, loop:format(name, MOST_CHOICES, count, code, name, cell))
  return ("choose_among(%s, %d, %s + i)"):format(name, count, operations.pointer(key.place))
end

---The C for the vector of doubles that a `cell` reads, or nil if its place can't be worked out so.
---@param group neap.VectorGroup
---@param read neap.Operation
---@return string?
function lanes.gather(group, read)
  local steps = { count = 0, inputs = {} }
  if not add_steps(group, read[1], steps) then return nil end
  local key = group.batch_lines and #steps.inputs == 1 and group.varies[steps.inputs[1]] and steps.inputs[1]
  local field = key and key.place and key.place.field
  if field and field.type == "enum" and field.count == 1 and #field.names <= MOST_CHOICES then
    return choose_by_enum(group, read, steps, key)
  end
  local function check(step) return group.reaches[step] ~= "all" and "goto scalar" or nil end
  return ("BY_LANE(%s %s;)"):format(statements(group, read, steps, check, {}))
end

return lanes
