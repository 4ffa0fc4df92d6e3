-- The views of list fields, and whole lists as values, as in access/lists.lua and data/values.lua.
local C = require("neap.base.native").C
local elements = require "neap.compile.list_elements"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local fields = require "neap.compile.fields"
local heap = require "neap.compile.heap"
local inline = require "neap.compile.library.inline"
local list_records = require "neap.compile.list_records"
local loops = require "neap.compile.loops"
local operations = require "neap.compile.operations"
local operators = require "neap.compile.operators"
local runtime = require "neap.access.lists"
local types = require "neap.compile.types"
local values = require "neap.data.values"

local lists = {}

local NIL, NUMBER, OBJECT = types.NIL, types.NUMBER, types.OBJECT

operations.define("double", nil, { array_length = "table_length(&heap, $1)" })
operations.define("double", "acts", { stage_new = "CHECKED(heap_take(&heap, whole($1)))" })
operations.define(nil, "acts", { stage_put = "heap.cells[whole($1) + whole($2)] = $3" })

local function nothing() end

local function none() return types.none end

-- ---- Encoding ----

---The numbers of one element, for each column, as values.encode_item gives them.
local function encode_item(checker, list, item)
  local function complain(example) return checker.quote(values.each_column, list, example, nothing) end
  if not list.members then
    if list.element.type == "entity" then item = checker:expect(item, types.ANY - types.FALSY, complain) end
    return { fields.encode(checker, list.element, item) }
  end
  local results = checker:dispatch(checker:expect(item, OBJECT, complain), function(one)
    local numbers = {}
    list_records.note_copy(checker, one)
    fields.each_encoded(checker, list, one, function(column, number)
      local function initial() return types.number(elements.initial(checker, column)) end
      local function given() return types.number(number.data) end
      numbers[column.column] = checker:branch(checker:is(number, NIL), initial, given)
    end)
    return numbers
  end)
  local numbers = {}
  for i, result in ipairs(results) do
    numbers[i] = result.data
  end
  return numbers
end

local function count_items(given, item)
  local count = 0
  while item(given, count + 1) ~= nil do
    count = count + 1
  end
  return count
end

local function check_keys(checker, list, given, count)
  loops.each_key(checker, given, function(any)
    checker:dispatch(any, function(key)
      checker:by_name(key, function(one)
        local is_number = one.kinds == NUMBER
        local shown = is_number and checker.BLANKS[2] or types.text(one) or checker:example(one.object or one.kinds)
        local text = checker.quote(values.refuse_keys, list, checker.BLANKS[1], shown)
        checker:fail_with(
          not is_number or checker:negate(checker:op("among", one.data, 1, count)),
          text,
          count,
          one.data
        )
      end)
    end)
  end)
end

---The length of a table whose fields are the kernel's variables, if it is surely a list.
local function known_length(checker, given)
  if not given.object.sites then return nil end
  local entries, count = given.object.entries(checker, given), 0
  while entries[count + 1] and not types.may(entries[count + 1], NIL) do
    count, entries[count + 1] = count + 1, nil
  end
  return next(entries) == nil and count or nil
end

---As values.list_length.
local function length_of(checker, list, given)
  local function complain(example) return checker.quote(values.list_length, list, example) end
  local object = checker:expect(given, OBJECT, complain).object --[[@as neap.Object]]
  if object.is_array then return object.length(checker, given) end
  if not (object.rawget and object.walk) then checker:refuse("%s takes a list, not %s", list.path, object.label) end
  local known = known_length(checker, given)
  if known then return known end
  local function item(source, at) return { source.object.rawget(checker, source, at) } end
  local count = inline(checker, count_items, given, item)[1].data
  local is_plain = object.is_on_heap
    and checker:all(
      checker:op("is_plain_list", given.data),
      checker:op("eq", checker:op("array_length", given.data), count)
    )
  checker:branch(is_plain or false, nothing, function() check_keys(checker, list, given, count) end)
  return count
end

local function each_item(given, count, put)
  for at = 1, count do
    put(at, given[at])
  end
end

---Puts the numbers of a whole list on the heap, element by element. Returns where they are, and how many elements.
local function stage(checker, list, given)
  local count, width = length_of(checker, list, given), #list.columns
  if count == 0 then return 0, 0 end
  local size = checker:op("mul", count, width)
  heap.allocate(checker)
  local start = checker:op("stage_new", size)
  local function put(at, item)
    local first = checker:op("mul", checker:op("sub", at.data, 1), width)
    for i, number in ipairs(encode_item(checker, list, item)) do
      checker:op("stage_put", start, checker:op("add", first, i - 1), number)
    end
  end
  if not given.object.sites then
    inline(checker, each_item, given, types.number(count), put)
    return start, count
  end
  for at = 1, count do
    checker:spend()
    put(types.number(at), operators.index(checker, given, types.number(at)))
  end
  return start, count
end

local function is_alike(list, given)
  local source = given.object and given.object.list
  return source and values.suits(list, source)
end

local function copy_handles(checker, given)
  local handles = {}
  heap.include(checker, "lists.h")
  for i, handle in ipairs(elements.handles(checker, given)) do
    handles[i] = types.number(checker:op("list_copy", handle))
  end
  return handles
end

---New handles for a whole list, as values.make_list gives them.
---@param checker neap.Checker
---@param list neap.Member
---@param value neap.Value
---@param copies boolean? each element is read, even from a list of the same kind
---@return neap.Value[]
function lists.encode(checker, list, value, copies)
  return checker:dispatch(value, function(given)
    if is_alike(list, given) and not (copies and list.members) then return copy_handles(checker, given) end
    local handles, start, count = {}, stage(checker, list, given)
    for i, column in ipairs(list.columns) do
      local made = count ~= 0 and elements.add(checker, "list_fill", column, 0, count, start, #list.columns)
      handles[i] = types.number(made or 0)
    end
    return handles
  end)
end

-- ---- Views ----

local List = { is_array = true }
List.__index = List

function List.length(checker, value)
  local handles = elements.handles(checker, value)
  return elements.count(checker, value.object.list, handles)
end

local function is_within(checker, index, count) return checker:op("among", index, 1, count) end

local function expect_key(checker, value, key, mask)
  return checker:expect(
    key,
    mask,
    function(example) return checker.quote(runtime.refuse_key, value.object.list, example) end
  )
end

local function plain_item(checker, value, index)
  local list, at = value.object.list, checker:op("sub", index, 1)
  return elements.decode(checker, list, elements.numbers(checker, list, elements.handles(checker, value), at))
end

function List.index(checker, value, key)
  key = expect_key(checker, value, key, NUMBER + NIL)
  local is_there = checker:all(checker:is(key, NUMBER), is_within(checker, key.data, List.length(checker, value)))
  if not value.object.list.members then
    return checker:branch(is_there, function() return plain_item(checker, value, key.data) end, none)
  end
  return checker:either(is_there, list_records.view(checker, value, checker:op("sub", key.data, 1)), types.none)
end

---Returns the length, and the index as a number.
local function begin_write(checker, value, key)
  fields.check_writable(checker, value.object.view, value.object.list)
  return List.length(checker, value), expect_key(checker, value, key, NUMBER).data
end

local function refuse_length(state, column)
  local place = ffi.new "uint32_t[1]"
  C.neap_bridge_list_prepare(state.bridge, column.owner.id, column.index, place, 0, 0, C.NEAP_LIST_LIMIT + 1)
  errors.native(state)
end

---Stores an element in place of the one at an index, or with `inserts` before it. With "last" it is known to append.
local function put(checker, value, index, count, item, inserts)
  local list, at = value.object.list, checker:op("sub", index, 1)
  if inserts ~= "last" then
    local text = checker.quote(runtime.refuse_index, list, unpack(checker.BLANKS))
    checker:fail_with(checker:negate(is_within(checker, index, checker:op("add", count, 1))), text, index, count)
  end
  local numbers = encode_item(checker, list, item)
  local is_inside = inserts ~= "last" and checker:op("le", index, count)
  local is_full = checker:all(checker:op("le", C.NEAP_LIST_LIMIT, count), inserts and true or checker:negate(is_inside))
  checker:fail_with(is_full, checker.quote(refuse_length, checker.state, list.columns[1]))
  checker:branch(is_inside, function()
    list_records.note(checker, value, "put", at, inserts and 0 or 1, 1)
    for _, column in ipairs(inserts and list.columns or {}) do
      elements.write(checker, value, "list_open", column, at)
    end
  end, nothing)
  for i, column in ipairs(list.columns) do
    elements.write(checker, value, "list_put", column, at, numbers[i])
  end
end

local function take(checker, value, index, is_wanted)
  local list, at = value.object.list, checker:op("sub", index, 1)
  local item = (is_wanted or not list.members) and plain_item(checker, value, index) or types.none
  list_records.note(checker, value, is_wanted and "take" or "put", at, 1, 0)
  for _, column in ipairs(list.columns) do
    elements.write(checker, value, "list_remove", column, at)
  end
  return item
end

local function check_hole(checker, value, index, count)
  local text = checker.quote(runtime.refuse_hole, value.object.list, checker.BLANKS[1])
  checker:fail_with(is_within(checker, index, count), text, index)
end

function List.assign(checker, value, key, item)
  local count, index = begin_write(checker, value, key)
  checker:branch(checker:is(item, NIL), function()
    check_hole(checker, value, index, checker:op("sub", count, 1))
    local is_last = checker:all(checker:op("eq", index, count), checker:op("lt", 0, count))
    checker:branch(is_last, function() take(checker, value, index) end, nothing)
  end, function() put(checker, value, index, count, types.not_nil(item)) end)
end

---Stores handles that the list may keep.
---@param checker neap.Checker
---@param value neap.Value
---@param handles neap.Value[]
function List.store(checker, value, handles)
  local object, numbers = assert(value.object), {}
  for i, handle in ipairs(handles) do
    numbers[i] = handle.data
  end
  list_records.note_whole(checker, value, "assign", elements.count(checker, object.list, numbers))
  for i, column in ipairs(object.list.columns) do
    fields.store(checker, value, object.view, column, 0, numbers[i])
  end
end

local function refill(checker, value, given, how)
  local list = value.object.list
  local start, count = stage(checker, list, given)
  list_records.note_whole(checker, value, how, count)
  for _, column in ipairs(list.columns) do
    elements.write(checker, value, "list_fill", column, count, start, #list.columns)
  end
end

function List.replace(checker, value, source)
  local list = value.object.list
  fields.check_writable(checker, value.object.view, list)
  checker:dispatch(source, function(given)
    if not is_alike(list, given) then return refill(checker, value, given, "assign") end
    local is_itself = list.members
      and given.object.list == list
      and checker:op("eq", list_records.place(checker, value), list_records.place(checker, given))
    checker:branch(is_itself or false, nothing, function() List.store(checker, value, copy_handles(checker, given)) end)
  end)
end

-- As in Lua, `pairs` stops at the length that the list had when it began.
List.walk = List.length

function List.step(checker, value, count, after)
  local place = loops.counter(checker, checker:op("add", after, 1))
  local function is_left() return checker:op("le", place.get(), count) end
  local function item() return List.index(checker, value, types.number(place.get())) end
  local function is_hole() return checker:all(is_left(), checker:is(item(), NIL)) end
  loops.generate(checker, is_hole, function() place.set(checker:op("add", place.get(), 1)) end)
  local at, is_there = types.number(place.get()), is_left()
  return { checker:either(is_there, at, types.none), checker:either(is_there, item(), types.none), at }
end

---The functions of `table` that a list has its own way of doing. `stock` does the same to a plain table.
---@type table<string, function>
List.CHANGES = {}

List.CHANGES["table.insert"] = function(checker, value, given)
  if #given ~= 2 and #given ~= 3 then checker:fail_with(true, "wrong number of arguments to 'insert'") end
  local count, index = begin_write(checker, value, given[3] and given[2] or types.number(0))
  local item = given[#given]
  index = given[3] and index or checker:op("add", count, 1)
  checker:branch(
    checker:is(item, NIL),
    function() check_hole(checker, value, index, count) end,
    function() put(checker, value, index, count, types.not_nil(item), given[3] and true or "last") end
  )
end

List.CHANGES["table.remove"] = function(checker, value, given, wanted)
  local key = given[2] or types.none
  local is_last = checker:is(key, NIL)
  local count, index = begin_write(checker, value, checker:either(is_last, types.number(0), types.not_nil(key)))
  index = checker:pick(is_last, count, index)
  local is_there = is_within(checker, index, count)
  local item = checker:branch(is_there, function() return take(checker, value, index, wanted ~= 0) end, none)
  return { ragged = { missing = checker:pick(is_there, 0, 1), most = 1 }, item }
end

List.CHANGES["table.sort"] = function(checker, value, given, _, stock)
  local list, order = value.object.list, given[2] or types.none
  for _, alternative in ipairs(types.alternatives(types.not_nil(order))) do
    if type(checker:example(alternative)) ~= "function" then checker:refuse "this order may not be a function" end
  end
  local items = elements.copy(checker, list, elements.handles(checker, value))
  fields.check_writable(checker, value.object.view, list)
  stock(items)
  local is_same = checker:op("eq", List.length(checker, value), items.object.length(checker, items))
  checker:fail_with(checker:negate(is_same), checker.quote(runtime.refuse_sort, list))
  refill(checker, value, items, "sort")
end

---The view of a list within a view.
---@param checker neap.Checker
---@param owner neap.Value
---@param list neap.Member
---@return neap.Value
function lists.view(checker, owner, list)
  local view = owner.object.whole or owner.object
  local object = setmetatable({ label = list.path, view = view, list = list }, List)
  return types.object(checker:unique(("%p %s"):format(view, list.name), object), owner.data)
end

fields.lists = lists

return lists
