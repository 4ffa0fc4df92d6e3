-- Showing values as text: `tostring`, `string.format`, `bit.tohex`, `print` and `io.write`.
local arguments = require "neap.compile.library.arguments"
local captures = require "neap.compile.captures"
local heap = require "neap.compile.heap"
local library = require "neap.compile.library"
local operations = require "neap.compile.operations"
local operators = require "neap.compile.operators"
local stock = require("neap.code.library").stock
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NIL, NUMBER, STRING, OBJECT = types.NIL, types.NUMBER, types.STRING, types.OBJECT

---What `tostring` gives, but that a number stays one.
local function shown(checker, any)
  if types.must(any, NUMBER + STRING) then return any end
  return checker:dispatch(any, function(value)
    if types.must(value, NUMBER + STRING) then return { value } end
    if not value.object then return { checker:constant(tostring(checker:example(value.kinds))) } end
    local handler = operators.metamethod(checker, value, "__tostring")
    if types.may(handler, NIL) then
      checker:refuse("tostring of %s shows its address; show its fields", value.object.label)
    end
    local result = operators.call(checker, handler, { value }, 1)[1] or types.none
    if result.kinds ~= STRING then checker:refuse "this table's __tostring may not return a string; have it do so" end
    return { result }
  end)[1]
end

library.define(
  "tostring",
  function(checker, given) return { strings.of(checker, shown(checker, checker:given(given, 1))) } end
)

-- ---- Formats ----

-- As in digits.h.
local FLAGS = { ["-"] = 1, ["+"] = 2, [" "] = 4, ["0"] = 8, ["#"] = 16 }

local FORMS = { c = "byte", s = "string", q = "quoted" }
for letter in ("diouxXeEfFgG"):gmatch "." do
  FORMS[letter] = letter:find "[eEfFgG]" and "float" or "integer"
end

operations.define("double", nil, {
  string_format = function(operation, operands)
    local lines = {}
    for i, how in ipairs(operation.conversions) do
      local conversion = ("(conversion){'%s', %d, %d, %d}"):format(how.letter, how.flags, how.width, how.precision)
      lines[i] = ("format_%s(&heap, made, %s, %s); "):format(FORMS[how.letter], conversion, operands[i])
    end
    return ("({ const size_t made = string_begin(&heap); %sCHECKED(string_end(&heap, made)); })"):format(
      table.concat(lines)
    )
  end,
})

local PLAIN = { letter = "s", flags = 0, width = 0, precision = -1 }

---The conversion at a place in a format, and the place after it.
local function read_conversion(checker, format, at)
  local flags, width, point, precision, letter, after = format:match("^([-+ 0#]*)(%d?%d?)(%.?)(%d?%d?)(.?)()", at)
  if not FORMS[letter] or point == "" and precision ~= "" then
    checker:refuse("string.format can't be compiled for %%%s; use another conversion", format:sub(at, after - 1))
  end
  local how = { letter = letter, flags = strings.ROUNDING, width = tonumber(width) or 0 }
  how.precision = point == "" and -1 or tonumber(precision) or 0
  for flag, number in pairs(FLAGS) do
    how.flags = how.flags + (flags:find(flag, 1, true) and number or 0)
  end
  return how, after
end

local function format_with(checker, format, given)
  local operation, at, taken = { op = "string_format", conversions = {} }, 1, 1
  local function add(how, operand)
    operation[#operation + 1], operation.conversions[#operation + 1] = operand, how
  end
  while at <= #format do
    local literal = format:match("^[^%%]+", at) or format:match("^%%(%%)", at)
    if literal then
      add(PLAIN, checker:id(literal))
      at = at + (literal == "%" and 2 or #literal)
    else
      local how
      how, at = read_conversion(checker, format, at + 1)
      taken = taken + 1
      checker:given(given, taken)
      if how.letter == "s" or how.letter == "q" then
        add(how, strings.of(checker, shown(checker, given[taken])).data)
      else
        add(how, (how.letter == "c" and arguments.integer or arguments.number)(checker, given, taken))
      end
    end
  end
  return { strings.make(checker, operation, "digits.h", "format.h") }
end

arguments.define_pure("string.format", string.format, function(checker, given)
  local format = strings.listed(checker, arguments.string(checker, given, 1), "format")
  return checker:by_name(format, function(one) return format_with(checker, types.text(one), given) end)
end)

library.define("bit.tohex", function(checker, given)
  local bits = checker:add { op = "number", checker:op("tobit", arguments.number(checker, given, 1)) }
  local digits = not given[2] and 8 or types.known(arguments.number(checker, given, 2)) or math.huge
  if not (digits % 1 == 0 and math.abs(digits) <= 8) then
    checker:refuse "bit.tohex needs a constant count of digits here, from -8 to 8"
  end
  local format = ("%%.%d%s"):format(math.abs(digits), digits < 0 and "X" or "x")
  return format_with(checker, format, { given[1], types.number(checker:op("mod", bits, 16 ^ math.abs(digits))) })
end, true)

-- ---- Output ----

operations.define(nil, "acts", {
  print = function(_, parts) return "if (!string_print(&heap, run, i, " .. strings.begun(parts) .. ")) return" end,
})

---Prints some strings and numbers, and gives an empty list for the next.
local function flush(checker, parts)
  if not parts[1] then return parts end
  local operation = { op = "print" }
  for i, part in ipairs(parts) do
    operation[i * 2 - 1], operation[i * 2] = checker:tag(part), part.data
  end
  heap.include(checker, "digits.h", "format.h")
  strings.read(checker, operation)
  checker.plan.prints = true
  return {}
end

---Refuses unless a function is LuaJIT's own, and something that it depends on is as usual. A later change to that sends
---the body back to Lua.
local function expect_usual(checker, name, setting, read, usual)
  local is_builtin = require("jit.util").funcinfo(stock[name]).ffid
  if not is_builtin then checker:refuse("the host has replaced %s; move the call to a system of its own", name) end
  if read() ~= usual then checker:refuse("%s has been changed; move %s to a system of its own", setting, name) end
  captures.variable(checker, read, setting, read)
end

local function host_tostring() return rawget(_G, "tostring") end

library.define("print", function(checker, given)
  expect_usual(checker, "print", "the host's tostring", host_tostring, stock.tostring)
  local parts = {}
  for i, value in ipairs(given) do
    -- A __tostring may fail or print, when the values before it have been written.
    if types.may(value, OBJECT) then parts = flush(checker, parts) end
    parts[#parts + 1] = i > 1 and checker:constant "\t" or nil
    table.insert(parts, shown(checker, value))
  end
  table.insert(parts, checker:constant "\n")
  flush(checker, parts)
end, true)

local function default_output() return stock["io.output"]() end

library.define("io.write", function(checker, given)
  expect_usual(checker, "io.write", "io.output()", default_output, io.stdout)
  local parts = {}
  for i, value in ipairs(given) do
    if not types.must(value, NUMBER + STRING) then parts = flush(checker, parts) end
    table.insert(parts, checker:argument(given, i, NUMBER + STRING, "string"))
  end
  flush(checker, parts)
  return { types.object(captures.function_object(checker, io.stdout)) }
end, true)
