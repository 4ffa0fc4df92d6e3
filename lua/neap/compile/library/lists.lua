-- The library's functions that go through a table: `pairs`, `ipairs`, `unpack`, metatables, raw access and `table`.
local arguments = require "neap.compile.library.arguments"
local inline = require "neap.compile.library.inline"
local library = require "neap.compile.library"
local operators = require "neap.compile.operators"
local records = require "neap.compile.records"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NIL, NUMBER, STRING, OBJECT = types.NIL, types.NUMBER, types.STRING, types.OBJECT

local MOST_UNPACKED = 64

local function table_argument(checker, given) return checker:argument(given, 1, OBJECT, "table") end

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
  library.define(name, function(checker, given, wanted)
    return each_table(
      checker,
      table_argument(checker, given),
      method,
      function(value, object) return run(checker, value, object, given, wanted) end
    )
  end, counts_arguments)
end

---The item at a number, with no metamethod; nil outside an array field.
local function item_at(checker, list, at)
  return each_table(checker, list, "length", function(value, object)
    if object.rawget then return { object.rawget(checker, value, types.number(at)) } end
    if object.list then return { object.index(checker, value, types.number(at)) } end
    local is_within = checker:all(checker:op("le", 1, at), checker:op("le", at, object.length(checker, value)))
    local function read() return object.index(checker, value, types.number(at)) end
    return { checker:branch(is_within, read, function() return types.none end) }
  end)[1]
end

-- ---- Loops ----

local IPAIRS = { label = "an iterator", goes_by = "ipairs" }

function IPAIRS.next(checker, list, control)
  local at = types.number(checker:add { op = "add", control.data, 1 })
  local item = item_at(checker, list, at.data)
  return checker:negate(checker:is(item, NIL)), function() return { at, types.not_nil(item) }, at end
end

library.define(
  "ipairs",
  function(checker, given) return { types.object(IPAIRS), table_argument(checker, given), types.number(0) } end
)

-- Its data is what the table's `walk` gave, and its control is how far it has got. A table's `step` gives the next key,
-- its value and the next control.
local PAIRS = { label = "an iterator", goes_by = "pairs" }

local function step(checker, map, walk, control)
  return each_table(checker, map, "step", function(value, object) return object.step(checker, value, walk, control) end)
end

function PAIRS.next(checker, map, control, iterator)
  local key, item, after = unpack(step(checker, map, iterator.data, control.data))
  return checker:negate(checker:is(key, NIL)), function() return { types.not_nil(key), types.not_nil(item) }, after end
end

define("pairs", "walk", function(checker, value, object)
  local iterator = types.object(PAIRS, object.walk(checker, value))
  -- Without its `origin`, since the walk is of no use for a copy.
  return { iterator, types.with(value, value.tag, value.data), types.number(0) }
end)

local function bisect(high, follows, entry)
  local low = 0
  while low < high do
    local middle = (low + high - (low + high) % 2) / 2
    if follows(middle) then
      high = middle
    else
      low = middle + 1
    end
  end
  return entry(low)
end

---Whether one key comes before another in the order of `pairs`.
local function precedes(checker, key, other)
  return checker:dispatch(key, function(a)
    return checker:dispatch(other, function(b)
      if a.kinds ~= b.kinds or types.may(a, types.SIMPLE) then return { checker:constant(a.kinds < b.kinds) } end
      return { checker:boolean(operators.order(checker, "lt", a, b)) }
    end)
  end)
end

local function entry_after(checker, value, object, key)
  if object.escape then object.escape(checker, value) end
  if object.after then return object.after(checker, value, key) end
  local walk = object.walk(checker, value)
  if key.kinds == NIL then return object.step(checker, value, walk, 0) end
  if not object.count then
    checker:refuse("next can't take %s and a key in a compiled body; use pairs", object.label)
  end
  local function entry(at) return object.step(checker, value, walk, at.data) end
  local function follows(at) return precedes(checker, key, entry(at)[1]) end
  return inline(checker, bisect, types.number(object.count(checker, value)), follows, entry)
end

define("next", "walk", function(checker, value, object, given)
  local after = given[2] or types.none
  if types.may(after, OBJECT) then checker:refuse "next can't take a table as its key in a compiled body; use pairs" end
  local key, item = unpack(entry_after(checker, value, object, after))
  return { ragged = { missing = checker:pick(checker:is(key, NIL), 1, 0), most = 1 }, key, item }
end)

-- ---- Metatables and raw access ----

define("setmetatable", "set_metatable", function(checker, value, object, given)
  local metatable = given[2] or types.unknown
  if not types.must(metatable, NIL + OBJECT) then checker:refuse "this metatable may not be a table; test it first" end
  if operators.metamethod(checker, value, "__metatable").kinds ~= NIL then
    checker:refuse "this table's metatable is protected"
  end
  object.set_metatable(checker, value, metatable)
  return { value }
end)

library.define("getmetatable", function(checker, given)
  return checker:dispatch(given[1] or types.unknown, function(value)
    if types.must(value, types.SIMPLE + NUMBER) then return { types.none } end
    if not operators.table_of(value) then
      checker:refuse "getmetatable can only take a table or a number in a compiled body"
    end
    local shown = operators.metamethod(checker, value, "__metatable")
    return { checker:either(checker:is(shown, NIL), value.object.metatable(checker, value), types.not_nil(shown)) }
  end)
end)

define(
  "rawget",
  "rawget",
  function(checker, value, object, given) return { object.rawget(checker, value, given[2] or types.none) } end
)

define("rawset", "rawset", function(checker, value, object, given)
  object.rawset(checker, value, given[2] or types.none, given[3] or types.none)
  return { value }
end)

-- ---- Lists ----

local function unpack_list(checker, value, object, given, wanted)
  local first = arguments.is_given(given[2]) and arguments.integer(checker, given, 2) or 1
  local last = arguments.is_given(given[3]) and arguments.integer(checker, given, 3)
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

local function copy_view(view, count)
  local list = {}
  for at = 1, count do
    list[at] = view[at]
  end
  return list
end

---An array or list field's elements in a table, as code/lists.lua makes one. Any other table comes back as it is.
local function plain(checker, value)
  local object = value.object
  return object.is_array and inline(checker, copy_view, value, types.number(object.length(checker, value)))[1] or value
end

---The length that `table` finds. In a field, only a missing entity is a nil.
local function length_of(checker, value)
  local list = (value.object.field or (value.object.list or {}).element or {}).type == "entity"
      and plain(checker, value)
    or value
  return list.object.length(checker, list)
end

define("table.getn", "length", function(checker, value) return { types.number(length_of(checker, value)) } end)

---Defines a function that changes a list. An array field is changed through a copy, and gives one result.
local function define_change(name, change, counts_arguments)
  define(name, "length", function(checker, value, object, given, wanted)
    local function stock(items) return change(checker, items, items.object, given) end
    if object.CHANGES then return object.CHANGES[name](checker, value, given, wanted, stock) end
    if object.of then checker:refuse("%s can't take a record of %s", name, object.label) end
    local list = plain(checker, value)
    if not list.object.is_on_heap then list.object.remove(checker, list) end
    local results, field = change(checker, list, list.object, given), object.field
    if not field then return results end
    local text = "a view of %s has a fixed length of %d, so nothing can be added to it; assign to an element"
    local beyond = item_at(checker, list, field.count + 1)
    checker:fail_with(checker:negate(checker:is(beyond, NIL)), text:format(field.path, field.count))
    local elements = records.new(checker, {})
    for at = 1, field.count do
      elements.object.rawset(checker, elements, types.number(at), item_at(checker, list, at))
    end
    object.assign_all(checker, value, elements)
    return { results and results[1] or types.none }
  end, counts_arguments)
end

define_change("table.insert", function(checker, value, object, given)
  if #given == 3 then return object.insert(checker, value, arguments.integer(checker, given, 2), given[3]) end
  if #given ~= 2 then checker:fail(true, { checker:where "short", "wrong number of arguments to 'insert'" }) end
  object.rawset(checker, value, types.number(checker:op("add", object.length(checker, value), 1)), given[2])
end, true)

define_change("table.remove", function(checker, value, object, given)
  local length = object.length(checker, value)
  local at = arguments.integer(checker, given, 2, length)
  local is_within = checker:all(checker:op("le", 1, at), checker:op("le", at, length))
  local removed = checker:either(is_within, item_at(checker, value, at), types.none)
  object.remove(checker, value, at)
  return { ragged = { missing = checker:pick(is_within, 0, 1), most = 1 }, removed }
end)

---Raw access, for the inlined functions.
local function accessors(checker)
  return function(list, at) return { item_at(checker, list, at.data) } end, function(list, at, item)
    list.object.rawset(checker, list, at, item)
  end
end

---A quicksort that makes the same comparisons and swaps as LuaJIT's, so that equal items end in the same order.
local function sort(list, high, less, fail, get, set)
  local function order(first, second)
    local a, b = get(list, first), get(list, second)
    if not less(b, a) then return false end
    set(list, first, b)
    set(list, second, a)
    return true
  end
  local function swap(first, second)
    local a, b = get(list, first), get(list, second)
    set(list, first, b)
    set(list, second, a)
  end
  local low, waiting, depth = 1, {}, 0
  while true do
    local middle = (low + high - (low + high) % 2) / 2
    if high > low then order(low, high) end
    if high > low + 1 and not order(low, middle) then order(middle, high) end
    if high > low + 2 then
      local pivot, up, down = get(list, middle), low + 1, high - 2
      swap(middle, high - 1)
      while true do
        while less(get(list, up), pivot) do
          up = up < high and up + 1 or fail()
        end
        while less(pivot, get(list, down)) do
          down = down > low and down - 1 or fail()
        end
        if down < up then break end
        swap(up, down)
        up, down = up + 1, down - 1
      end
      swap(high - 1, up)
      -- The shorter side goes first.
      depth = depth + 2
      if up - low < high - up then
        waiting[depth - 1], waiting[depth], high = up + 1, high, up - 1
      else
        waiting[depth - 1], waiting[depth], low = low, up - 1, up + 1
      end
    elseif depth > 0 then
      low, high, depth = waiting[depth - 1] + 0, waiting[depth] + 0, depth - 2
    else
      return
    end
  end
end

define_change("table.sort", function(checker, value, object, given)
  local where, length = checker:where "short", types.number(object.length(checker, value))
  local function fail() checker:fail(true, { where, "invalid order function for sorting" }) end
  local function less(a, b) return { checker:boolean(operators.order(checker, "lt", a, b)) } end
  checker:dispatch(given[2] or types.none, function(order)
    local kind = type(checker:example(order.object or order.kinds))
    arguments.fail(checker, kind ~= "nil" and kind ~= "function", 2, "function expected, got " .. kind)
    inline(checker, sort, value, length, order.object and order or less, fail, accessors(checker))
  end)
end)

local function move(source, first, last, to, target, is_apart, get, set)
  local from, till, by = last, first, -1
  if to > last or to <= first or is_apart then
    from, till, by = first, last, 1
  end
  for at = from, till, by do
    set(target, at + to - first, get(source, at))
  end
end

define("table.move", "length", function(checker, value, _, given)
  local first, last, to =
    arguments.integer(checker, given, 2), arguments.integer(checker, given, 3), arguments.integer(checker, given, 4)
  local targets = arguments.is_given(given[5]) and checker:argument(given, 5, NIL + OBJECT, "table") or types.none
  return checker:dispatch(targets, function(target)
    target = target.object and target or value
    if not target.object.rawset then
      checker:refuse("table.move can't write to %s in a compiled body; use a numeric for", target.object.label)
    end
    local is_apart =
      checker:boolean(not value.object.rawget or checker:negate(operators.raw_equal(checker, value, target)))
    inline(
      checker,
      move,
      value,
      types.number(first),
      types.number(last),
      types.number(to),
      target,
      is_apart,
      accessors(checker)
    )
    return { target }
  end)
end)

local function maxn(advance)
  local most, key, at = 0, advance(0)
  while key do
    most = key > most and key or most
    key, at = advance(at)
  end
  return most
end

define("table.maxn", "length", function(checker, value)
  local list = plain(checker, value)
  local walk = list.object.walk(checker, list)
  return inline(checker, maxn, function(at)
    local key, _, after = unpack(list.object.step(checker, list, walk, at.data))
    local number = types.number(checker:pick(checker:is(key, NUMBER), key.data, 0))
    return { checker:either(checker:is(key, NIL), types.none, number), after }
  end)
end)

library.define("table.new", function(checker, given)
  local array, nodes = arguments.integer(checker, given, 1), arguments.integer(checker, given, 2)
  local fits = checker:all(checker:op("le", array, 2 ^ 27), checker:op("among", nodes, 0, 2 ^ 26))
  checker:fail_with(checker:negate(fits), "table overflow")
  return { records.new(checker, {}, checker:pick(checker:op("lt", 0, array), checker:op("add", array, 1), 0), nodes) }
end)

define("table.clear", "clear", function(checker, value, object) object.clear(checker, value) end)

local function concat(first, last, separator, item, join)
  local pieces, count = {}, 0
  for at = first, last do
    pieces[count + 1], pieces[count + 2], count = item(at), separator, count + 2
  end
  return join(pieces, count > 0 and count - 1 or 0)
end

define("table.concat", "length", function(checker, value, _, given)
  local separator, where = arguments.string(checker, given, 2, ""), checker:where "short"
  local first = arguments.integer(checker, given, 3, 1)
  local last = arguments.integer(checker, given, 4, length_of(checker, value))
  local function item(at)
    local found = item_at(checker, value, at.data)
    for _, alternative in ipairs(types.alternatives(types.narrow(found, types.SIMPLE + OBJECT))) do
      local problem = ("invalid value (%s) at index "):format(type(checker:example(alternative)))
      checker:fail(checker:is(found, alternative), { where, problem, at.data, " in table for 'concat'" })
    end
    return { types.may(found, NUMBER + STRING) and types.narrow(found, NUMBER + STRING) or error(checker.DEAD_END) }
  end
  local function join(list, count) return { strings.of_list(checker, list, count.data) } end
  return inline(checker, concat, types.number(first), types.number(last), separator, item, join)
end)
