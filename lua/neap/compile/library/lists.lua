-- The library's functions that go through a table: `pairs`, `ipairs`, `unpack`, metatables, raw access and `table`.
local library = require "neap.compile.library"
local operators = require "neap.compile.operators"
local types = require "neap.compile.types"

local NIL, NUMBER, OBJECT = types.NIL, types.NUMBER, types.OBJECT

local MOST_UNPACKED = 64

local function not_nil(value) return types.narrow(value, types.ANY - NIL) end

local function table_argument(checker, arguments) return checker:argument(arguments, 1, OBJECT, "table") end

---Runs `run` on each table that a value may be. It gets the object too, which must have this method.
local function each_table(checker, value, method, run)
  return checker:dispatch(value, function(one)
    if not one.object[method] then
      checker:refuse("this function can't take %s in a compiled body; use a numeric for", one.object.label)
    end
    return run(one, one.object)
  end)
end

local function define(name, method, run, counts_arguments)
  library.define(name, function(checker, arguments, wanted)
    return each_table(
      checker,
      table_argument(checker, arguments),
      method,
      function(value, object) return run(checker, value, object, arguments, wanted) end
    )
  end, counts_arguments)
end

---The item at a number, with no metamethod; nil outside an array field.
local function item_at(checker, list, at)
  return each_table(checker, list, "length", function(value, object)
    if object.rawget then return { object.rawget(checker, value, types.number(at)) } end
    local is_within = checker:all(checker:op("le", 1, at), checker:op("le", at, object.length(checker, value)))
    local function read() return object.index(checker, value, types.number(at)) end
    return { checker:branch(is_within, read, function() return types.none end) }
  end)[1]
end

-- ---- Loops ----

local IPAIRS = { label = "an iterator" }

function IPAIRS.next(checker, list, control)
  local at = types.number(checker:add { op = "add", control.data, 1 })
  local item = item_at(checker, list, at.data)
  return checker:negate(checker:is(item, NIL)), function() return { at, not_nil(item) }, at end
end

library.define(
  "ipairs",
  function(checker, arguments) return { types.object(IPAIRS), table_argument(checker, arguments), types.number(0) } end
)

-- Its data is what the table's `walk` gave, and its control is how far it has got. A table's `step` gives the next key,
-- its value and the next control.
local PAIRS = { label = "an iterator" }

local function step(checker, map, walk, control)
  return each_table(checker, map, "step", function(value, object) return object.step(checker, value, walk, control) end)
end

function PAIRS.next(checker, map, control, iterator)
  local key, item, after = unpack(step(checker, map, iterator.data, control.data))
  return checker:negate(checker:is(key, NIL)), function() return { not_nil(key), not_nil(item) }, after end
end

define("pairs", "walk", function(checker, value, object)
  local iterator = types.object(PAIRS, object.walk(checker, value))
  return { iterator, value, types.number(0) }
end)

define("next", "walk", function(checker, value, object, arguments)
  if arguments[2] and arguments[2].kinds ~= NIL then checker:refuse "next with a key can't be compiled; use pairs" end
  local key, item = unpack(step(checker, value, object.walk(checker, value), 0))
  return { ragged = { missing = checker:pick(checker:is(key, NIL), 1, 0), most = 1 }, key, item }
end)

-- ---- Metatables and raw access ----

define("setmetatable", "set_metatable", function(checker, value, object, arguments)
  local metatable = arguments[2] or types.unknown
  if not types.must(metatable, NIL + OBJECT) then checker:refuse "this metatable may not be a table; test it first" end
  if operators.metamethod(checker, value, "__metatable").kinds ~= NIL then
    checker:refuse "this table's metatable is protected"
  end
  object.set_metatable(checker, value, metatable)
  return { value }
end)

library.define("getmetatable", function(checker, arguments)
  return checker:dispatch(arguments[1] or types.unknown, function(value)
    if types.must(value, types.SIMPLE + NUMBER) then return { types.none } end
    if not operators.table_of(value) then
      checker:refuse "getmetatable can only take a table or a number in a compiled body"
    end
    local shown = operators.metamethod(checker, value, "__metatable")
    return { checker:either(checker:is(shown, NIL), value.object.metatable(checker, value), not_nil(shown)) }
  end)
end)

define(
  "rawget",
  "rawget",
  function(checker, value, object, arguments) return { object.rawget(checker, value, arguments[2] or types.none) } end
)

define("rawset", "rawset", function(checker, value, object, arguments)
  object.rawset(checker, value, arguments[2] or types.none, arguments[3] or types.none)
  return { value }
end)

-- ---- Lists ----

local function whole_argument(checker, arguments, at)
  local number = checker:argument(arguments, at, NUMBER, "number").data
  return type(number) == "number" and math.modf(number) or checker:op("trunc", number)
end

local function is_given(argument) return argument ~= nil and argument.kinds ~= NIL end

local function unpack_list(checker, value, object, arguments, wanted)
  local first = is_given(arguments[2]) and whole_argument(checker, arguments, 2) or 1
  local last = is_given(arguments[3]) and whole_argument(checker, arguments, 3)
    or not wanted and object.fixed_length and object.fixed_length(checker, value)
    or object.length(checker, value)
  local count = checker:op("add", checker:op("sub", last, first), 1)
  count = type(count) == "number" and math.min(count, wanted or count) or wanted
  if not count or count > MOST_UNPACKED then
    checker:refuse "how many values unpack gives here is only known as the body runs; assign them to locals first"
  end
  local results = {}
  for i = 1, count do
    local at = checker:op("add", first, i - 1)
    local function read() return item_at(checker, value, at) end
    results[i] = checker:branch(checker:op("le", at, last), read, function() return types.none end)
  end
  return results
end

define("unpack", "length", unpack_list)
define("table.unpack", "length", unpack_list)

define(
  "table.getn",
  "length",
  function(checker, value, object) return { types.number(object.length(checker, value)) } end
)

define("table.insert", "insert", function(checker, value, object, arguments)
  if #arguments == 3 then return object.insert(checker, value, whole_argument(checker, arguments, 2), arguments[3]) end
  if #arguments ~= 2 then checker:fail(true, { checker:where "short", "wrong number of arguments to 'insert'" }) end
  if object.is_captured then object.insert(checker, value) end
  object.rawset(checker, value, types.number(checker:op("add", object.length(checker, value), 1)), arguments[2])
end, true)

define("table.remove", "remove", function(checker, value, object, arguments)
  if not object.is_on_heap then object.remove(checker, value) end
  local length = object.length(checker, value)
  local at = is_given(arguments[2]) and whole_argument(checker, arguments, 2) or length
  local is_within = checker:all(checker:op("le", 1, at), checker:op("le", at, length))
  local removed = checker:either(is_within, item_at(checker, value, at), types.none)
  object.remove(checker, value, at)
  return { ragged = { missing = checker:pick(is_within, 0, 1), most = 1 }, removed }
end)
