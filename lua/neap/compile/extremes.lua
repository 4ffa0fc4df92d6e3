-- Showing that a math.min or math.max has one answer, whichever way round LuaJIT takes its arguments.
--
-- It has, unless one is NaN or they are 0 and -0. That is asked once a body's loops are complete. A value that goes
-- round a loop is free of either if all that goes into it is.
local types = require "neap.compile.types"

local extremes = {}

local NEVER_ODD = { number = true, tick = true, draw = true }
local KEEPS_ZERO = { phi = true, min = true, max = true, floor = true }

-- Each gives the operands that must be as free as the operation, or nil if that would not be enough.

local function sources_of_nan(operation)
  local op, a, b = operation.op, operation[1], operation[2]
  if op == "offset" then return {} end
  if KEEPS_ZERO[op] or op == "abs" or op == "neg" or op == "ceil" then return operation end
  if op ~= "add" and op ~= "sub" then return nil end
  -- Only two infinities make a NaN.
  if (types.bound(b) or math.huge) < math.huge then return { a } end
  return (types.bound(a) or math.huge) < math.huge and { b } or nil
end

local function sources_of_negative_zero(operation)
  local op, a, b = operation.op, operation[1], operation[2]
  if op == "abs" or op == "add" and (types.bound(a) or types.bound(b)) then return {} end
  if op == "add" or op == "sub" then return { a } end
  return KEEPS_ZERO[op] and operation or nil
end

local function is_free(operands, sources_of)
  local waiting, seen = { operands[1], operands[2] }, {}
  while waiting[1] do
    local operand = table.remove(waiting)
    if not (types.bound(operand) or seen[operand]) then
      if types.known(operand) then return false end
      local sources = NEVER_ODD[operand.op] and {}
        or operand.op == "pick" and { operand[2], operand[3] }
        or sources_of(operand)
      if not sources then return false end
      seen[operand] = true
      for _, source in ipairs(sources) do
        waiting[#waiting + 1] = source
      end
    end
  end
  return true
end

---@param doubted { operation: neap.Operation, refusal: string }[]
---@return string? refusal of the first that may have two answers
function extremes.refusal(doubted)
  for _, each in ipairs(doubted) do
    local operation = each.operation
    local one_is_not_zero = (types.known(operation[1]) or 0) ~= 0 or (types.known(operation[2]) or 0) ~= 0
    local zeros_agree = one_is_not_zero or is_free(operation, sources_of_negative_zero)
    if not (zeros_agree and is_free(operation, sources_of_nan)) then return each.refusal end
  end
end

return extremes
