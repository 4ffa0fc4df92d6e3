-- Lua's basic functions, but for those that go through a table.
local errors = require "neap.base.errors"
local inline = require "neap.compile.library.inline"
local library = require "neap.compile.library"
local operators = require "neap.compile.operators"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NIL, NUMBER, STRING = types.NIL, types.NUMBER, types.STRING

-- ---- Failing ----

-- Whether this LuaJIT's `assert` adds a place to the message that it is given.
local ASSERT_ADDS_PLACE = select(2, pcall(function() assert(false, "") end)) ~= ""

local function message_of(checker, value)
  if not types.must(value, NUMBER + STRING) then checker:refuse "this message may not be a string; give it one" end
  return strings.message(value)
end

---A message that Lua adds no place to gets one from Neap, unless it seems to have one.
local function placed(checker, message)
  if checker.caught then return message end
  local sample = {}
  for i, part in ipairs(message) do
    sample[i] = type(part) == "string" and part or type(part) == "table" and part.strings and "text" or "1"
  end
  return {
    errors.has_place(table.concat(sample)) and "" or checker.catch_place or checker:where "file",
    unpack(message),
  }
end

library.define("error", function(checker, arguments)
  local message = message_of(checker, arguments[1] or types.none)
  if checker.caught and arguments[1].kinds ~= STRING then
    checker:refuse "pcall may catch a number here; give error a string"
  end
  local level = arguments[2] and arguments[2].kinds == NUMBER and types.known(arguments[2].data)
  local frame = checker.frame
  local has_caller = frame.caller and not frame.caller.hides_caller and not frame.leaving
  if arguments[2] and not (level == 0 or level == 1 or level == 2 and has_caller) then
    checker:refuse "error's level must be 0, 1, or in a helper 2"
  end
  checker.frame = level == 2 and frame.caller or frame
  message = level == 0 and placed(checker, message) or { checker:where "short", unpack(message) }
  checker.frame = frame
  strings.fail(checker, true, message)
end)

library.define("assert", function(checker, arguments)
  local value = checker:given(arguments, 1)
  local fails, passed = checker:is(value, types.FALSY), types.narrow(value, types.ANY - types.FALSY)
  local message = fails and arguments[2] and arguments[2].kinds ~= NIL and message_of(checker, arguments[2])
  if message and ASSERT_ADDS_PLACE and checker.caught then
    -- It takes the message as a C string.
    local text = strings.of(checker, arguments[2])
    message = { strings.slice(checker, text, 0, strings.read(checker, { op = "string_c_length", text.data })) }
  end
  if message and not ASSERT_ADDS_PLACE then
    message = placed(checker, message)
  else
    message = { checker:where "short", unpack(message or { "assertion failed!" }) }
  end
  strings.fail(checker, fails, message)
  checker.refine(checker.frame.slots, value, passed)
  return { ragged = arguments.ragged, passed, unpack(arguments, 2) }
end)

local function protected(fn, ...) return true, fn(...) end

library.define("pcall", function(checker, arguments)
  checker:given(arguments, 1)
  local outer, exits, first = checker.caught, {}, #checker.code + 1
  checker.caught = exits
  local outcome, results = checker:attempt(inline, checker, protected, unpack(arguments))
  checker.caught = outer
  if outcome == "refused" then error(types.unknown) end
  if outcome == "done" then exits[#exits + 1] = checker:leave(true, results) end
  for at = first, #checker.code do
    -- A command can fail in the engine, where the kernel can't catch that.
    if checker.code[at].bundle then
      checker:refuse "pcall can't be compiled round a command; give the command after it"
    end
  end
  return exits[1] and checker:meet_results(exits) or error(checker.DEAD_END)
end, true)

-- ---- Types ----

local function type_name(checker, alternative)
  if type(alternative) == "table" and alternative.replaces then
    checker:refuse "type can't take a view; test for nil"
  end
  return type(checker:example(alternative))
end

library.define("type", function(checker, arguments)
  local value, name = checker:given(arguments, 1), nil
  for _, alternative in ipairs(types.alternatives(value)) do
    local one = checker:constant(type_name(checker, alternative))
    name = name and checker:either(checker:is(value, alternative), one, name) or one
  end
  name.type_of = value
  ---The value where its type is this one, and where it is not.
  function name.split(wanted)
    local masks, objects = { [true] = types.OBJECT, [false] = types.OBJECT }, { [true] = {}, [false] = {} }
    for _, alternative in ipairs(types.alternatives(value)) do
      local side = type_name(checker, alternative) == wanted
      masks[side] = masks[side] + (tonumber(alternative) or 0)
      objects[side][#objects[side] + 1] = type(alternative) == "table" and alternative or nil
    end
    return types.narrow(value, masks[true], objects[true]), types.narrow(value, masks[false], objects[false])
  end
  return { name }
end)

library.define(
  "rawequal",
  function(checker, arguments)
    return { checker:boolean(operators.raw_equal(checker, checker:given(arguments, 1), checker:given(arguments, 2))) }
  end
)

library.define("select", function(checker, arguments)
  local count = #arguments - 1
  if types.text(arguments[1]) == "#" then return { types.number(count) } end
  local at = checker:op("trunc", checker:argument(arguments, 1, NUMBER, "number").data)
  local known = types.known(arguments[1].data)
  local out_of_range = { checker:where "short", checker:bad_argument(1, "index out of range") }
  if known then
    known = math.modf(known)
    checker:fail(not (known >= 1 or known < 0 and known >= -count), out_of_range)
    return { unpack(arguments, (known < 0 and count + 1 + known or known) + 1) }
  end
  at = checker:pick(checker:op("lt", at, 0), checker:op("add", at, count + 1), at)
  checker:fail(checker:negate(checker:op("le", 1, at)), out_of_range)
  local results = { ragged = { missing = checker:op("min", checker:op("sub", at, 1), count), most = count } }
  for i = 1, count do
    results[i] = types.none
    for first = 1, count - i + 1 do
      results[i] = checker:either(checker:op("eq", at, first), arguments[first + i], results[i])
    end
  end
  return results
end, true)
