-- Checking and converting the arguments of a library function, as Lua's library does.
local heap = require "neap.compile.heap"
local library = require "neap.compile.library"
local operations = require "neap.compile.operations"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"
local world_library = require "neap.code.library"

local NIL, NUMBER, STRING = types.NIL, types.NUMBER, types.STRING

local arguments = {}

-- A call whose string is one of so few is worked out for each, so that its result is one of a few too.
local MOST_FOLDED_NAMES = 16
local LONGEST_FOLDED, MOST_FOLDED_RESULTS = 1024, 64

operations.define("double", nil, { to_int32 = "(double)to_integer($1, INT32_MAX)" })

---Whether an optional argument is there.
---@param value neap.Value?
---@return boolean
function arguments.is_given(value) return value ~= nil and value.kinds ~= NIL end

---Fails the row, if the condition holds, as Lua does for a bad argument.
---@param checker neap.Checker
---@param condition neap.Operand
---@param at integer
---@param problem string
function arguments.fail(checker, condition, at, problem)
  checker:fail(condition, { checker:where "short", checker:bad_argument(at, problem) })
end

---Runs `convert` on an argument, unless it is nil or missing and there is a default.
local function or_default(checker, given, at, default, convert)
  if not default then return convert(given) end
  local value = given[at] or types.none
  return checker:branch(checker:is(value, NIL), function() return default end, function()
    local list = { unpack(given) }
    list[at] = types.not_nil(value)
    return convert(list)
  end)
end

---@param checker neap.Checker
---@param given neap.Results
---@param at integer
---@return neap.Operand
function arguments.number(checker, given, at) return checker:argument(given, at, NUMBER, "number").data end

---An argument as a 32-bit integer.
---@param checker neap.Checker
---@param given neap.Results
---@param at integer
---@param default neap.Operand?
---@return neap.Operand
function arguments.integer(checker, given, at, default)
  return or_default(checker, given, at, default and types.number(default), function(list)
    local number = arguments.number(checker, list, at)
    if type(number) == "number" and math.abs(number) < 2 ^ 31 then return types.number(math.modf(number) + 0.0) end
    heap.include(checker)
    return types.number(checker:add { op = "to_int32", number })
  end).data
end

---An argument as a string.
---@param checker neap.Checker
---@param given neap.Results
---@param at integer
---@param default string?
---@return neap.Value
function arguments.string(checker, given, at, default)
  return or_default(
    checker,
    given,
    at,
    default and checker:constant(default),
    function(list) return strings.of(checker, checker:argument(list, at, NUMBER + STRING, "string")) end
  )
end

local function pack(...) return { count = select("#", ...), ... } end

---The results of a call whose arguments are all constants, unless it fails or they are large.
local function fold(checker, stock, given)
  local constants = {}
  for i, value in ipairs(given) do
    constants[i] = types.text(value) or value.kinds == NUMBER and type(value.data) == "number" and value.data or nil
    if value.kinds == types.TRUE or value.kinds == types.FALSE then constants[i] = value.kinds == types.TRUE end
    if constants[i] == nil and value.kinds ~= NIL then return nil end
  end
  if stock == string.rep and (tonumber(constants[2]) or 0) > LONGEST_FOLDED then return nil end
  local own = world_library.values[world_library.names[stock]] or stock
  local made, results = pack(pcall(own, unpack(constants, 1, #given))), {}
  if not made[1] or made.count > MOST_FOLDED_RESULTS then return nil end
  for i = 2, made.count do
    if type(made[i]) == "string" and #made[i] > LONGEST_FOLDED then return nil end
    results[i - 1] = checker:constant(made[i])
  end
  return results
end

---The place of the only argument that isn't a constant, if it is one of a few strings.
local function only_choice(checker, given)
  local found
  for i, value in ipairs(given) do
    if not (types.text(value) or type(value.data) == "number" and #types.alternatives(value) == 1) then
      local texts = value.kinds == STRING and strings.few_texts(checker, value)
      if found or not texts or #texts > MOST_FOLDED_NAMES then return nil end
      found = i
    end
  end
  return found
end

---Defines a function whose results depend only on its arguments. A call with constants is made at once, by `stock`.
---@param name string
---@param stock function
---@param call fun(checker: neap.Checker, given: neap.Results, wanted: integer?): neap.Results?
---@param counts_arguments boolean?
function arguments.define_pure(name, stock, call, counts_arguments)
  library.define(name, function(checker, given, wanted)
    local function run(list) return not list.ragged and fold(checker, stock, list) or call(checker, list, wanted) end
    local at = not given.ragged and only_choice(checker, given)
    if not at then return run(given) end
    return checker:by_name(given[at], function(text)
      local list = { unpack(given) }
      list[at] = text
      return run(list)
    end)
  end, counts_arguments)
end

return arguments
