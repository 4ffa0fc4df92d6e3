-- The functions of `string` that take no pattern or format, and `tonumber`.
local arguments = require "neap.compile.library.arguments"
local operations = require "neap.compile.operations"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NUMBER, STRING = types.NUMBER, types.STRING

local HEADER, MOST_BYTES = "string_functions.h", 64

operations.define("double", nil, {
  string_byte = "(uint8_t)string_text(&heap, $1).bytes[whole($2)]",
  string_change = function(operation) return ("CHECKED(string_change(&heap, $1, '%s'))"):format(operation.how) end,
  string_repeat = "CHECKED(string_repeat(&heap, $1, $2, $3))",
  string_of_bytes = function(_, codes)
    local bytes = table.concat(codes, ", (uint8_t)")
    return ("CHECKED(string_of_bytes(&heap, (const char[]){(uint8_t)%s}, %d))"):format(bytes, #codes)
  end,
})

local function define(name, ...) arguments.define_pure("string." .. name, string[name], ...) end

define(
  "len",
  function(checker, given) return { types.number(strings.length(checker, arguments.string(checker, given, 1))) } end
)

for _, name in ipairs { "upper", "lower", "reverse" } do
  define(name, function(checker, given)
    local text = arguments.string(checker, given, 1)
    return { strings.make(checker, { op = "string_change", text.data, how = name:sub(1, 1) }, HEADER) }
  end)
end

define("rep", function(checker, given)
  local text, count = arguments.string(checker, given, 1), arguments.integer(checker, given, 2)
  local separator = arguments.string(checker, given, 3, "")
  return { strings.make(checker, { op = "string_repeat", text.data, count, separator.data }, HEADER) }
end)

define("char", function(checker, given)
  local operation = { op = "string_of_bytes" }
  for i = 1, #given do
    operation[i] = arguments.integer(checker, given, i)
    arguments.fail(checker, checker:negate(checker:op("among", operation[i], 0, 255)), i, "invalid value")
  end
  return { given[1] and strings.make(checker, operation, HEADER) or checker:constant "" }
end, true)

---The offsets in a string from its place `first` to just after its place `last`.
local function span(checker, text, first, last)
  local length = strings.length(checker, text)
  return strings.offset(checker, first, length),
    checker:op(
      "min",
      length,
      checker:pick(checker:op("lt", last, 0), checker:op("add", checker:op("add", last, 1), length), last)
    )
end

define("sub", function(checker, given)
  local text, first = arguments.string(checker, given, 1), arguments.integer(checker, given, 2)
  return { strings.slice(checker, text, span(checker, text, first, arguments.integer(checker, given, 3, -1))) }
end)

define("byte", function(checker, given, wanted)
  local text, first = arguments.string(checker, given, 1), arguments.integer(checker, given, 2, 1)
  local last = arguments.integer(checker, given, 3, first)
  local count = first == last and 1 or wanted
  if not count and type(first) == "number" and type(last) == "number" and first * last > 0 then
    count = last - first + 1
  end
  if not count or count > MOST_BYTES then
    checker:refuse "how many values byte gives here is only known as the body runs; take them one at a time"
  end
  local results, from, to = {}, span(checker, text, first, last)
  for i = 1, count do
    local at = checker:op("add", from, i - 1)
    local function read() return types.number(strings.read(checker, { op = "string_byte", text.data, at })) end
    results[i] = checker:branch(checker:op("lt", at, to), read, function() return types.none end)
  end
  local missing = checker:op("sub", count, checker:op("max", checker:op("sub", to, from), 0))
  results.ragged = count > 0 and { missing = checker:op("max", missing, 0), most = count } or nil
  return results
end)

arguments.define_pure("tonumber", tonumber, function(checker, given)
  local base = arguments.integer(checker, given, 2, 10)
  local function in_decimal()
    return checker:dispatch(checker:given(given, 1), function(value)
      if value.object and value.object.is_opaque then checker:example(value.object) end
      return {
        value.kinds == STRING and strings.to_number(checker, value, 10)
          or value.kinds == NUMBER and value
          or types.none,
      }
    end)[1]
  end
  return {
    checker:branch(checker:op("eq", base, 10), in_decimal, function()
      local text = arguments.string(checker, given, 1)
      arguments.fail(checker, checker:negate(checker:op("among", base, 2, 36)), 2, "base out of range")
      return strings.to_number(checker, text, base)
    end),
  }
end)
