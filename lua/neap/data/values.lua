-- Between Lua values and the numbers in which they cross to the core.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local handles = require "neap.data.handles"
local objects = require "neap.data.objects"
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
  local kind = type(list)
  if kind == "table" then
    values.check_indexes(field, list)
  elseif not handles.field_of(list) or #list > field.count then
    values.refuse_list(field, list)
  end
  local given = kind == "table" and field.count or #list
  for i = 1, field.count do
    local value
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

---@param schema neap.Schema
---@param name any
function values.refuse_field(schema, name)
  errors.fail("%s has no field %s%s", schema.name, errors.show(name), errors.suggest(name, schema.named))
end

---A plain table of the schema's fields, from the state's numbers.
---@param state neap.State
---@param schema neap.Schema
---@return table
function values.table(state, schema)
  local numbers, result = state.numbers, {}
  for _, field in ipairs(schema.fields) do
    if field.is_array then
      local list = {}
      for i = 1, field.count do
        list[i] = values.decode(state, field, numbers[field.first + i - 1])
      end
      result[field.name] = list
    else
      result[field.name] = values.decode(state, field, numbers[field.first])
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
