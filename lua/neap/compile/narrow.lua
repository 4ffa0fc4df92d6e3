-- Finds whether a vector loop gives the same with small integers for its lanes, of which a vector holds many more.
--
-- That is so if it only counts, compares and chooses, and every number fits. Such operations can't tell -0 from 0.
-- narrow.h then stands in for vectors.h.
local dump = require "neap.code.dump"
local integers = require "neap.compile.integers"
local types = require "neap.compile.types"

local LANES = { { "int8_t", 2 ^ 7 }, { "int16_t", 2 ^ 15 }, { "int32_t", 2 ^ 31 } }

local ON_MASKS = dump.set_of "all any negate"
local COMPARES = dump.set_of "lt le eq"

local function span(...) return { low = math.min(...), high = math.max(...), is_whole = true } end

local function either(a, b) return span(a.low, a.high, b.low, b.high) end

---@type table<string, fun(a: neap.Range, b: neap.Range): neap.Range>
local RULES = {
  add = function(a, b) return span(a.low + b.low, a.high + b.high) end,
  sub = function(a, b) return span(a.low - b.high, a.high - b.low) end,
  mul = function(a, b) return span(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high) end,
  neg = function(a) return span(-a.low, -a.high) end,
  floor = function(a) return a end,
  min = either,
  max = either,
  pick = either,
}

---A bool is only ever compared with 0, which any lane can do for any byte.
local function of_field(field) return field.type == "bool" and span(0, 1) or integers.of_field(field) end

---Makes the uniform operand of a comparison an integer that gives the same outcomes.
---@param range neap.Range one wider at each end than the other operand's, so NaN can be the end that never passes
local function round_threshold(program, comparison, at, range)
  local op, number = comparison.op, comparison[at]
  local whole = program:op(op == (at == 2 and "lt" or "le") and "ceil" or "floor", number)
  if op == "eq" then whole = program:pick(program:op("eq", whole, number), whole, range.low) end
  if at == 1 then whole = program:op("min", whole, range.high) end
  comparison[at] = program:op("min", program:op("max", whole, range.low), range.high)
end

---It may change the program, whose vector loop must then be written again.
---@param program neap.Interior
---@param writer neap.Writer
---@param group neap.VectorGroup its vector loop
---@return string? ctype of a lane
return function(program, writer, group)
  ---@type table, any, table
  local ranges, all, thresholds = {}, span(0, 1), {}
  ---The range of a number that a lane must hold, which is noted. Nil if it may not be whole.
  local function use(operand)
    local known = types.known(operand)
    local range = ranges[operand]
    if not group.varies[operand] then
      range = known and known % 1 == 0 and span(known) or integers.range(writer.ranges, operand)
    end
    all = all and range and range.is_whole and either(all, range)
    return all and range
  end
  local function fits(operation)
    local op, first = operation.op, operation.op == "pick" and 2 or 1
    if op == "jump" then
      for _, move in ipairs(group.reaches[operation] and writer:moves(operation) or {}) do
        local range = use(move[2])
        ranges[move[1]] = range and either(ranges[move[1]] or range, range)
      end
      return true
    end
    if op == "store" and group.reaches[operation] then
      ranges[operation] = of_field(operation.place.field)
      all = ranges[operation] and all and either(all, ranges[operation])
      return use(operation[2])
    end
    if not group.varies[operation] or ON_MASKS[op] then return true end
    if COMPARES[op] then
      local at = group.varies[operation[1]] and 2 or 1
      local range, other = use(operation[3 - at]), operation[at]
      if not range or group.varies[other] or types.known(other) and types.known(other) % 1 == 0 then
        return use(other)
      end
      thresholds[#thresholds + 1] = { operation, at, span(range.low - 1, range.high + 1) }
      all = either(all, thresholds[#thresholds][3])
      return true
    end
    local a, b = RULES[op] and use(operation[first]), RULES[op] and use(operation[first + 1] or 0)
    ranges[operation] = op == "load" and of_field(operation.place.field) or a and b and RULES[op](a, b)
    return use(operation)
  end
  for _, operation in ipairs(program.code) do
    if group.reductions[1] or not (fits(operation) and all) then return nil end
  end
  for _, lane in ipairs(LANES) do
    if -lane[2] <= all.low and all.high < lane[2] then
      for _, threshold in ipairs(thresholds) do
        round_threshold(program, unpack(threshold))
      end
      return lane[1]
    end
  end
end
