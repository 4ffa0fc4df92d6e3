-- Between Lua values and the numbers in which they cross to the core.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local objects = require "neap.data.objects"
local tables = require "neap.base.tables"
local whole_groups = require "neap.data.whole_groups"
local C = require("neap.base.native").C

local values = {}

---Ids lie below this. From it up are what ctx:spawn gives, until the sync point.
local FIRST_PLACEHOLDER = 2 ^ 46
values.FIRST_PLACEHOLDER = FIRST_PLACEHOLDER

local length = ffi.new "size_t[1]"

---@param field neap.Field
---@param value any
function values.refuse(field, value)
  errors.fail("%s takes %s, not %s", field.path, field_types.of(field).takes or "a number", errors.show(value))
end

---@param state neap.State
---@param field neap.Field
---@param value any
---@return number
local function encode_entity(state, field, value)
  if value == nil or value == false then return 0 end
  if type(value) ~= "number" or not (value >= 0 and value < 2 ^ 53 and value % 1 == 0) then
    values.refuse(field, value)
  end
  if value >= FIRST_PLACEHOLDER and not C.neap_bridge_check_entity(state.bridge, value) then errors.native(state) end
  return value
end

local function objects_of(state, field)
  if state.is_worker then errors.fail("%s is an object, which only the main thread can use", field.path) end
  return state.objects
end

---The number for one element of a field.
---@param state neap.State
---@param field neap.Field
---@param value any
---@return number
function values.encode(state, field, value)
  local kind, given = field.type, type(value)
  if field.is_number and given == "number" then return value end
  if kind == "entity" then return encode_entity(state, field, value) end
  if kind == "object" then return objects.handle(objects_of(state, field), value) end
  if kind == "bool" and given == "boolean" then return value and 1 or 0 end
  if kind == "enum" and given == "string" then
    local number = field.numbers[value]
    if number then return number end
    errors.fail("%s has no value %s%s", field.path, errors.show(value), errors.suggest(value, field.numbers))
  end
  if kind ~= "string" or given ~= "string" then values.refuse(field, value) end
  local handle = C.neap_bridge_intern(state.bridge, value, #value)
  if handle < 0 then errors.native(state) end
  return handle
end

---@param state neap.State
---@param field neap.Field
---@param number number
---@return any
function values.decode(state, field, number)
  local kind = field.type
  if field.is_number then return number end
  if kind == "bool" then return number ~= 0 end
  if kind == "entity" then return number ~= 0 and number or nil end
  if kind == "object" then return (objects.value(objects_of(state, field), number)) end
  if kind == "enum" then
    local name = field.names[number + 1]
    if not name then errors.fail("a kernel left %d in %s, which is past its values", number, field.path) end
    return name
  end
  local text = C.neap_world_text(state.handle, number, length)
  return ffi.string(text, length[0])
end

---The numbers of a whole array. Elements past the end of a short list take their defaults.
---@param state neap.State
---@param field neap.Field
---@param list any a table, or a view of an array
---@param numbers any
---@param at integer where the first goes
function values.encode_array(state, field, list, numbers, at)
  list = tables.thaw(list)
  local kind, source = type(list), handles.field_of(list)
  if kind == "table" then
    values.check_indexes(field, list)
  elseif not source or source.count > field.count then
    values.refuse_list(field, list)
  end
  local given = source and source.count or 0
  for i = 1, field.count do
    local value
    if kind == "table" then value = rawget(list, i) end
    if i <= given then value = list[i] end
    if rawequal(value, nil) and field.defaults then value = objects.instance(field.defaults[i]) end
    numbers[at + i - 1] = rawequal(value, nil) and 0 or values.encode(state, field, value)
  end
end

---@param field neap.Field
---@param list any
function values.refuse_list(field, list)
  errors.fail("%s takes a list of at most %d values, not %s", field.path, field.count, errors.show(list))
end

---@param field neap.Field
---@param index any
function values.refuse_index(field, index)
  errors.fail("%s has no element %s; its index runs from 1 to %d", field.path, errors.show(index), field.count)
end

---Raises unless each key of a list is an index of the array.
---@param field neap.Field
---@param list table
function values.check_indexes(field, list)
  for key in pairs(list) do
    if type(key) ~= "number" or not (key >= 1 and key <= field.count and key % 1 == 0) then
      values.refuse_index(field, key)
    end
  end
end

---@param group neap.Schema|neap.Group
---@param name any a member's key, or a field's dotted name
function values.refuse_field(group, name)
  local label, is_text = group.path or group.name, type(name) == "string"
  local found = is_text and groups.find(group --[[@as neap.Schema]], name)
  if found and found.members then
    errors.fail("%s has nested fields; name one of them, such as %s", found.path, found.fields[1].path)
  end
  if found then errors.fail("%s has no field %s; nest it, as in { a = { b = 1 } } or a.b", label, errors.show(name)) end
  if name == "after" and group.kind == "event" then
    errors.fail('%s has no field "after"; a delay goes last, as in emit("%s", {}, { after = 1 })', label, label)
  end
  local known = is_text and name:find(".", 1, true) and group.named or group.keyed
  errors.fail("%s has no field %s%s", label, errors.show(name), errors.suggest(name, known))
end

---@param group neap.Group
---@param given any
function values.refuse_group(group, given)
  errors.fail("%s takes a table of its fields, not %s", group.path, errors.show(given))
end

local function gather(group, given, visit, context)
  local source, left = handles.schema_of(given), 0
  given = tables.thaw(given)
  if not source and type(given) ~= "table" then values.refuse_group(group, given) end
  for key in pairs(source and source.keyed or given) do
    left = left + (group.keyed[key] and 0 or 1)
  end
  local keys = left > 0 and tables.sorted_keys(source and source.keyed or given)
  for i = 1, #(keys or group.members) do
    local key = keys and keys[i] or not keys and group.members[i].key
    local member = group.keyed[key] or values.refuse_field(group, key) --[[@as any]]
    local is_given = rawget(source and source.keyed or given, key) ~= nil
    if is_given and member.members and not member.is_list then
      gather(member, given[key], visit, context)
    elseif is_given then
      visit(member, given[key], context)
    end
  end
end

---Calls `visit(field, value, context)` for each field and list that a table or a view of a group gives, in the order
---of their keys. Raises at a key that the group lacks.
---@type fun(group: neap.Schema|neap.Group, given: any, visit: function, context: any)
values.each_given = gather

-- ---- Lists ----
-- A list is a field or a group with `is_list`. Its numbers lie column by column: all those of its first field,
-- and so on.

local SCRATCH_SIZE = 4096
local scratch = ffi.new("double[?]", SCRATCH_SIZE)

---Room that is good until it is next asked for.
local function room(count) return count <= SCRATCH_SIZE and scratch or ffi.new("double[?]", count) end

---The number for an element's default.
---@param state neap.State
---@param element neap.Field
---@return number
function values.initial(state, element)
  return element.defaults and values.encode(state, element, element.defaults[1]) or 0
end

local function put_member(field, value, to)
  to.numbers[to.at + (field.column - 1) * to.stride] = values.encode(to.state, field.element, value)
end

---Calls `visit(field, value, context)` for each column that an element of a list gives.
---@param list neap.Member
---@param item any
---@param visit fun(field: any, value: any, context: any)
---@param context any
function values.each_column(list, item, visit, context)
  if not list.members then
    if not item and list.element.type == "entity" then
      errors.fail("%s takes an id, not %s", list.path, tostring(item))
    end
    return visit(list, item, context)
  end
  if not handles.find(item) and type(tables.thaw(item)) ~= "table" then
    errors.fail("%s takes records, each a table of its fields, not %s", list.path, errors.show(item))
  end
  gather(list, item, visit, context)
end

local function put_item(state, list, item, numbers, at, stride)
  local source = type(item) == "cdata" and handles.find(item)
  if source and source.note_copy then source.note_copy() end
  if list.members and whole_groups.encoder(list, values.encode)(state, item, numbers, at, stride) then return end
  for i = 1, list.members and #list.columns or 0 do
    numbers[at + (i - 1) * stride] = values.initial(state, list.columns[i].element)
  end
  values.each_column(list, item, put_member, { state = state, numbers = numbers, at = at, stride = stride })
end

---The numbers of one element of a list, one for each column.
---@param state neap.State
---@param list neap.Member
---@param item any
---@return any numbers good until a list is next encoded or read
function values.encode_item(state, list, item)
  put_item(state, list, item, scratch, 0, 1)
  return scratch
end

---@param list neap.Member
---@param count number
---@param key any
function values.refuse_keys(list, count, key)
  local text = "%s takes a list with no holes and no other keys, but this has %s values and then the key %s"
  errors.fail(text, list.path, count, errors.show(key))
end

---Checks what is given for a whole list, and counts its elements.
---@param list neap.Member
---@param given any
---@return integer
function values.list_length(list, given)
  if type(given) ~= "table" then
    local source = handles.find(given)
    if source and (source.list or source.field) then return #given end
    errors.fail("%s takes a list, not %s", list.path, errors.show(given))
  end
  local count, keys = tables.length(given), 0
  for _ in next, given do
    keys = keys + 1
  end
  for _, key in ipairs(keys > count and tables.sorted_keys(given) or {}) do
    if type(key) ~= "number" or key < 1 or key > count or key % 1 ~= 0 then values.refuse_keys(list, count, key) end
  end
  return count
end

---@param state neap.State
---@param list neap.Member
---@param given any a table, or a view of a list or an array
---@return any numbers good until a list is next encoded or read
---@return integer count of elements
function values.encode_list(state, list, given)
  given = tables.thaw(given)
  local count = values.list_length(list, given)
  local numbers = room(count * #list.columns)
  for i = 1, count do
    put_item(state, list, given[i], numbers, i - 1, count)
  end
  return numbers, count
end

---Whether a list can take the handles of another as they are.
---@param list neap.Member
---@param source neap.Member
---@return boolean?
function values.suits(list, source)
  for _, field in ipairs(list.columns) do
    -- Each id has to be checked, since it may be another system's placeholder.
    if field.element.type == "entity" then return false end
  end
  local own, other = list.element, source.element
  return source == list or own and other and own.type == other.type and own.type ~= "enum"
end

---The accessor of a view whose handles suit a list as they are, if that is such a view.
---@param list neap.Member
---@param given any
---@return neap.Accessor?
function values.alike_list(list, given)
  local source = type(given) ~= "table" and handles.find(given) or nil
  return source and source.places and not source.forward and values.suits(list, source.list) and source or nil
end

---Gives each column of a list a new handle.
---@param state neap.State
---@param list neap.Member
---@param given any
---@param made any room for the handles
---@param at integer where the first goes
function values.make_list(state, list, given, made, at)
  local source, numbers, count = values.alike_list(list, given), nil, 0
  if not source then
    numbers, count = values.encode_list(state, list, given)
  end
  for i, field in ipairs(list.columns) do
    local handle = source and C.neap_bridge_list_copy(state.bridge, source.handle(given, i))
      or C.neap_bridge_list_make(state.bridge, field.owner.id, field.index, numbers + (i - 1) * count, count)
    if handle < 0 then errors.native(state) end
    made[at + i - 1] = handle
  end
end

---A plain copy of one element of a list, or of a group within it.
---@param state neap.State
---@param member any
---@param numbers any
---@param at integer where its number in the first column is
---@param stride integer from one column to the next
---@return any
function values.decode_item(state, member, numbers, at, stride)
  if not member.members then
    return (values.decode(state, member.element, numbers[at + (member.column - 1) * stride]))
  end
  local record = {}
  for _, inner in ipairs(member.members) do
    record[inner.key] = values.decode_item(state, inner, numbers, at, stride)
  end
  return record
end

---@param state neap.State
---@param list neap.Member
---@param numbers any
---@param count integer
---@return any[]
function values.decode_list(state, list, numbers, count)
  local items = {}
  for i = 1, count do
    items[i] = values.decode_item(state, list, numbers, i - 1, count)
  end
  return items
end

---A plain copy of a list.
---@param state neap.State
---@param list neap.Member
---@param held any its columns' handles, from 0
---@return any[]
function values.read_list(state, list, held)
  local bridge, count = state.bridge, 0
  for i, field in ipairs(list.columns) do
    count = math.max(count, C.neap_bridge_list_count(bridge, field.owner.id, field.index, held[i - 1]))
  end
  local numbers = room(count * #list.columns)
  for i, field in ipairs(list.columns) do
    C.neap_bridge_list_read(bridge, field.owner.id, field.index, held[i - 1], numbers + (i - 1) * count, count)
  end
  return (values.decode_list(state, list, numbers, count))
end

-- ---- Whole records ----

---A plain table of a group's fields, from the state's numbers.
---@param state neap.State
---@param group neap.Schema|neap.Group
---@return table
function values.table(state, group)
  local numbers, result = state.numbers, {}
  for _, member in ipairs(group.members) do
    if member.is_list then
      result[member.key] = values.read_list(state, member, numbers + member.columns[1].first)
    elseif member.members then
      result[member.key] = values.table(state, member --[[@as neap.Group]])
    elseif member.is_array then
      local list = {}
      for i = 1, member.count do
        list[i] = values.decode(state, member --[[@as neap.Field]], numbers[member.first + i - 1])
      end
      result[member.key] = list
    else
      result[member.key] = values.decode(state, member --[[@as neap.Field]], numbers[member.first])
    end
  end
  return result
end

---Makes room in the state's numbers, keeping those that are there.
---@param state neap.State
---@param count integer
function values.reserve(state, count)
  if count <= state.capacity then return end
  local grown = ffi.new("double[?]", count * 2)
  ffi.copy(grown, state.numbers, state.capacity * 8)
  state.numbers, state.capacity = grown, count * 2
end

return values
