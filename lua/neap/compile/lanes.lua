-- Gathers from captured tables whose places depend only on integer fields, as in `kinds[e.Unit.kind].speed`.
--
-- A vector loop works such a place out for each lane in the processor's integer registers, which are otherwise idle, by
-- the scalar loop's own C. The C compiler drops the vector forms that this leaves unused, and shares repeated steps.
local dump = require "neap.code.dump"

local lanes = {}

local STEPS = dump.set_of "add sub mul floor min max pick dense_key cell lt le eq all any negate"
local MOST_STEPS = 24

---A row that doesn't reach a read may have any place. If that is outside the image, the group is dropped.
local function check_place(group, read, steps)
  if group.reaches[read] == "all" then return end
  local check = "if (RARELY((uint64_t)%s + %d >= (uint32_t)int32_cell(params))) goto scalar;"
  steps[#steps + 1] = check:format(group.writer:name(read[1]), read.offset)
end

---Adds the C for an operand, after that for those which it uses. False if it can't be had in integers.
local function add_steps(group, operand, steps)
  local writer = group.writer
  if not group.names[operand] or steps[operand] then return true end
  local ctype, code = writer:ctype(operand), group.names[operand]
  if not (ctype == "int" or writer:integer(operand)) then return false end
  if group.varies[operand] then
    if not (STEPS[operand.op] or group.is_unstored[operand]) then return false end
    steps[operand], steps.count = true, steps.count + 1
    for _, source in ipairs(operand) do
      if steps.count > MOST_STEPS or not add_steps(group, source, steps) then return false end
    end
    if operand.op == "cell" then check_place(group, operand, steps) end
    code = writer:code(operand)
  end
  steps[operand], steps[#steps + 1] = true, ("const %s %s = %s;"):format(ctype, writer:name(operand), code)
  return true
end

---The C for the vector of doubles that a `cell` reads, or nil if its place can't be worked out so.
---@param group neap.Group
---@param read neap.Operation
---@return string?
function lanes.gather(group, read)
  local steps = { count = 0 }
  if not add_steps(group, read[1], steps) then return nil end
  check_place(group, read, steps)
  local cell = ("params[(int64_t)%s + %d]"):format(group.writer:name(read[1]), read.offset)
  return ("BY_LANE(%s %s;)"):format(table.concat(steps, " "), cell)
end

return lanes
