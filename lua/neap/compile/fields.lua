-- Views, and reading and writing their fields: of `e`, its ancestors, resources and other entities.
local C = require("neap.base.native").C
local captures = require "neap.compile.captures"
local ffi = require "ffi"
local loops = require "neap.compile.loops"
local operations = require "neap.compile.operations"
local operators = require "neap.compile.operators"
local records = require "neap.compile.records"
local rules = require "neap.access.rules"
local slices = require "neap.compile.slices"
local strings = require "neap.compile.strings"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local values = require "neap.data.values"

local fields = {}

---What lists.lua adds, which builds on this module.
---@type any
fields.lists = nil

---And what replacing.lua adds.
---@type any
fields.replacing = nil

local LONGEST_COPY, LONGEST_LOOK_BACK = 256, 32

operations.define("int", nil, { is_plain_list = "!table_part(&heap, $1, PAIR_COUNT)" })

---Refuses a field that a kernel can't use.
---@param checker neap.Checker
---@param field neap.Field
function fields.check_type(checker, field)
  if field.type ~= "object" then return end
  checker:refuse("%s is an object field, which only Lua can use; keep what this body needs in other fields", field.path)
end

---The text of a key or an argument that `by_name` has been through. For what is no string, the kernel fails.
---@param checker neap.Checker
---@param value neap.Value?
---@param what string
---@param raise fun(example: any) fails as the runtime does for such a value
---@return string
function fields.name(checker, value, what, raise)
  local function complain(example) return checker.quote(raise, example) end
  return checker:name(checker:expect(value or types.none, types.STRING, complain), what)
end

---A kernel that fails for a name which is not declared is wrong once it is. So it then runs only while that holds.
---@param checker neap.Checker
---@param declared table<string, any>
---@param name any
function fields.require_absent(checker, declared, name)
  if declared[name] or checker.choices == 0 then return end
  local function read() return declared[name] and "" end
  captures.variable(checker, ("%p %s"):format(declared, name), tostring(name), read)
end

---Fails the row if a number is the placeholder of another run.
---@param checker neap.Checker
---@param id neap.Operand
---@param test "expired"|nil to let those of this phase pass
function fields.check_placeholder(checker, id, test)
  if type(id) == "table" and id.is_sound or id == 0 then return end
  ---@type any
  local problem = ffi.new "neap_error"
  C.neap_bridge_foreign_placeholder(problem)
  checker:fail_with(checker:op(test or "foreign", id), ffi.string(problem.message))
end

local function encode_enum(checker, field, value)
  if value.enum == field then return value.enum_number end
  local function complain(name) return checker.quote(values.encode, checker.state, field, name) end
  local from, to, names = {}, {}, checker:strings(value, field.names)
  if not names then
    checker:refuse("%s is an enum, and this string is made as the body runs; choose it from a table", field.path)
  end
  for _, name in ipairs(names) do
    if field.numbers[name] then
      from[#from + 1], to[#to + 1] = checker:id(name), field.numbers[name]
    elseif types.text(value) then
      checker:reject(values.encode, checker.state, field, name)
    else
      checker:fail_with(checker:op("eq", value.data, checker:id(name)), complain(name))
    end
  end
  return checker:map(value.data, from, to)
end

local TAKES = { bool = types.BOOLEAN, entity = types.NUMBER + types.FALSY, enum = types.STRING, string = types.STRING }

---The number that is stored for a value, as values.encode gives it.
---@param checker neap.Checker
---@param field neap.Field
---@param value neap.Value
---@return neap.Operand
function fields.encode(checker, field, value)
  local function complain(example) return checker.quote(values.refuse, field, example) end
  fields.check_type(checker, field)
  value = checker:expect(value, TAKES[field.type] or types.NUMBER, complain)
  if field.is_number then return value.data end
  if field.type == "bool" then return checker:pick(checker:is(value, types.TRUE), 1, 0) end
  if field.type == "enum" then return encode_enum(checker, field, value) end
  if field.type == "string" then return strings.handle(checker, value) end
  local id = checker:pick(checker:is(value, types.NUMBER), value.data, 0)
  if id ~= 0 and not (type(id) == "table" and id.is_sound) then
    checker:fail_with(checker:negate(checker:op("among", id, 0, 2 ^ 53 - 1)), complain(checker.BLANKS[1]), id)
  end
  fields.check_placeholder(checker, id)
  return id
end

local function decode_enum(checker, field, number)
  local from, to, value = {}, {}, types.single(types.STRING)
  value.strings, value.enum, value.enum_number = {}, field, number
  checker.enums[value.strings] = field
  for i, name in ipairs(field.names) do
    slices.pause()
    from[i], to[i], value.strings[name] = i - 1, checker:id(name), true
  end
  local text = checker.quote(values.decode, checker.state, field, 98765)
  local before, after = text:match "^(.-)98765(.*)$"
  checker:fail(checker:op("le", #field.names, number), { checker:where "file", before, number, after })
  value.data = checker:map(number, from, to)
  return value
end

---The value for a number that a field holds, as values.decode gives it.
---@param checker neap.Checker
---@param field neap.Field
---@param number neap.Operation
---@return neap.Value
function fields.decode(checker, field, number)
  if field.is_number then return types.number(number) end
  if field.type == "enum" then return decode_enum(checker, field, number) end
  if field.type == "string" then return strings.of_handle(checker, number) end
  local set = checker:negate(checker:op("eq", number, 0))
  return field.type == "bool" and checker:boolean(set) or checker:either(set, types.number(number), types.none)
end

---The entry of the kernel's lookups for a whole component.
---@param checker neap.Checker
---@param schema neap.Schema
---@return neap.Place
function fields.lookup_place(checker, schema) return checker:place("lookups", "READ", schema) end

local function place_of(checker, view, field)
  local place = checker:place(view.list, view.access, view.schema, field)
  place.whole = view.list == "lookups" and fields.lookup_place(checker, view.schema) or nil
  return place
end

local function load_number(checker, owner, view, field, element)
  fields.check_type(checker, field)
  if view.load then return view.load(checker, field, element, owner) end
  local number = { op = "load", element, place = place_of(checker, view, field) }
  number[2] = view.list == "lookups" and checker:entity(owner.data, true) or nil
  return checker:add(number)
end

local function load(checker, owner, view, field, element)
  return fields.decode(checker, field, load_number(checker, owner, view, field, element))
end

---Whether the row is sure to be the last that live indexes were told of, with no search since.
local function has_touched_own(code)
  for at = #code, math.max(#code - LONGEST_LOOK_BACK, 1), -1 do
    local operation = code[at]
    if operation.op == "touch" then return type(operation[1]) == "table" and operation[1].op == "own" end
    if operation.op == "label" or operation.place and operation.place.schema.kind == "index" then return false end
  end
  return false
end

---Live indexes hear of each write in the order that Lua would tell them, which decides the order of what they find.
local function store(checker, owner, view, field, element, number)
  if view.store then return view.store(checker, field, element, number, owner) end
  local place = place_of(checker, view, field)
  local other = place.whole and checker:entity(owner.data, true) or nil
  if other then checker:add { op = "edit", other, place = place.whole } end
  checker:add { op = "store", element, number, other, place = place }
  if checker.followed[view.schema.name] and not field.element and (other or not has_touched_own(checker.code)) then
    checker:op("touch", other or checker:add { op = "own" })
  end
end

local function check_writable(checker, view, field)
  fields.check_type(checker, field)
  if view.access == "WRITE" then return end
  if view.who then checker:reject(rules.refuse_write, view, view.schema, field, "write") end
  checker:allow(rules.refuse_write, view.schema, field, view.list == "lookups" and "edit" or "write")
end

fields.load_number, fields.store, fields.check_writable = load_number, store, check_writable

local function element_of(checker, field, key)
  local function complain(example) return checker.quote(values.refuse_index, field, example) end
  local index = checker:expect(key, types.NUMBER, complain).data
  local known = types.known(index)
  if known and known >= 1 and known <= field.count and known % 1 == 0 then return known - 1 end
  checker:fail_with(checker:negate(checker:op("among", index, 1, field.count)), complain(checker.BLANKS[1]), index)
  return checker:op("sub", index, 1)
end

-- ---- Arrays ----

local function walk() return 0 end

---For `pairs`: the first element after a place that is not nil, as only an entity can be.
local function step_array(checker, array, _, after)
  local object, place = array.object, loops.counter(checker, checker:op("add", after, 1))
  local function is_within() return checker:op("le", place.get(), object.field.count) end
  local function read() return object.index(checker, array, types.number(place.get())) end
  local function item()
    return checker:branch(is_within(), read, function() return types.none end)
  end
  if object.field.type == "entity" then
    local function is_hole() return checker:all(is_within(), checker:is(item(), types.NIL)) end
    loops.generate(checker, is_hole, function() place.set(checker:op("add", place.get(), 1)) end)
  end
  local at = types.number(place.get())
  return { checker:either(is_within(), at, types.none), item(), at }
end

---For `table.remove`, which first calls it with no place. The last element takes its default.
local function remove_element(checker, array, at)
  local object, field = array.object, array.object.field
  if field.type == "entity" or field.count > LONGEST_COPY then
    checker:refuse("table.remove can't take %s in a compiled body; move its elements in a loop", field.path)
  end
  if not at then return end
  local list, is_within =
    records.new(checker, {}), checker:all(checker:op("le", 1, at), checker:op("le", at, field.count))
  local item = object.index(checker, array, types.number(1))
  for i = 1, field.count do
    local following = i < field.count and object.index(checker, array, types.number(i + 1)) or types.none
    local moves = checker:all(is_within, checker:op("le", at, i))
    list.object.rawset(checker, list, types.number(i), checker:either(moves, following, item))
    item = following
  end
  object.assign_all(checker, array, list)
end

local function array_of(checker, group_view, field)
  local view = group_view.whole or group_view
  return checker:unique(("%p %s"):format(view, field.name), {
    label = field.path,
    view = group_view,
    field = field,
    is_array = true,
    fixed_length = function() return field.count end,
    length = function() return field.count end,
    walk = walk,
    step = step_array,
    remove = remove_element,
    index = function(self, array, key) return load(self, array, view, field, element_of(self, field, key)) end,
    assign = function(self, array, key, value)
      check_writable(self, view, field)
      local element = element_of(self, field, key)
      store(self, array, view, field, element, fields.encode(self, field, value))
    end,
    assign_all = function(self, array, list)
      check_writable(self, view, field)
      for i, number in ipairs(fields.encode_all(self, field, list)) do
        store(self, array, view, field, i - 1, number)
      end
    end,
  })
end

---As values.check_indexes.
local function check_indexes(checker, field, value)
  local list = value.object
  if not list.is_on_heap then
    local entries = list.entries(checker, value)
    for _, key in ipairs(tables.sorted_keys(entries)) do
      local function check() element_of(checker, field, checker:constant(key)) end
      checker:branch(checker:is(entries[key], types.NIL), function() end, check)
    end
    return
  end
  local fits = checker:op("le", list.length(checker, value), field.count)
  checker:branch(checker:all(fits, checker:op("is_plain_list", value.data)), function() end, function()
    loops.each_key(checker, value, function(key) element_of(checker, field, key) end)
  end)
end

local function encode_list(checker, field, value)
  local list, numbers = value.object or {}, {}
  if not (list.entries or list.field and list.field.count <= field.count) then
    local function complain(example) return checker.quote(values.refuse_list, field, example) end
    checker:expect(value, types.OBJECT, complain)
    checker:refuse("%s takes a list of at most %d values, not %s", field.path, field.count, list.label)
  end
  if field.count > LONGEST_COPY then
    checker:refuse("%s has over %d values, too many to give at once; write them in a loop", field.path, LONGEST_COPY)
  end
  if list.entries then check_indexes(checker, field, value) end
  for i = 1, field.count do
    local given = (list.entries or i <= list.field.count) and operators.index(checker, value, types.number(i))
      or types.none
    local default = field.defaults and field.defaults[i]
    local function encoded(element) return types.number(fields.encode(checker, field, element)) end
    numbers[i] = checker:branch(
      checker:is(given, types.NIL),
      function() return default == nil and types.number(0) or encoded(checker:constant(default)) end,
      function() return encoded(types.not_nil(given)) end
    )
  end
  return numbers
end

---The numbers for a whole field: one, an array's, or a list's handles.
---@param checker neap.Checker
---@param field neap.Field
---@param value neap.Value
---@return neap.Operand[]
function fields.encode_all(checker, field, value)
  if not (field.is_array or field.is_list) then return { fields.encode(checker, field.element or field, value) } end
  local function encode_array(list) return encode_list(checker, field, list) end
  local numbers = {}
  for i, number in
    ipairs(field.is_list and fields.lists.encode(checker, field, value) or checker:dispatch(value, encode_array))
  do
    numbers[i] = number.data
  end
  return numbers
end

-- ---- Views ----

---For `pairs`: the first of an object's `names` after a place whose value is not nil.
local function step_names(checker, value, _, after)
  local object, item =
    value.object, --[[@as neap.Object]]
    types.none
  local names = object.names
  local function is_next(i)
    local function read() return object.index(checker, value, checker:constant(names[i])) end
    item = checker:branch(checker:op("lt", after, i), read, function() return types.none end)
    return checker:negate(checker:is(item, types.NIL))
  end
  return checker:cases(#names + 1, is_next, function(i)
    if not names[i] then return { types.none, types.none, types.number(i) } end
    return { checker:constant(names[i]), types.not_nil(item), types.number(i) }
  end)
end

---Makes an object one that `pairs` goes through by these names, and whose length is 0.
---@param object table
---@param given string[]? by default, the keys of its `group`
---@return neap.Object
function fields.with_names(object, given)
  local names = given or {}
  for i, member in ipairs(not given and object.group.members or {}) do
    names[i] = member.key
  end
  object.names, object.walk, object.step, object.length = names, walk, step_names, function() return 0 end
  return object
end

---@param checker neap.Checker
---@param group neap.Schema|neap.Group
---@param name any
---@return any member
function fields.find(checker, group, name)
  local member = group.keyed[name]
  return member or checker:reject(values.refuse_field, group, name)
end

local function named_member(checker, view, key)
  local function refuse(given) values.refuse_field(view.group, given) end
  return fields.find(checker, view.group, fields.name(checker, key, "a field's name", refuse))
end

fields.named_member = named_member

local function group_of(checker, view, group)
  local whole = view.whole or view
  local key = ("%p %s"):format(whole, group.name)
  return fields.make_view(checker, key, { schema = whole.schema, group = group, whole = whole })
end

local function index_view(checker, owner, key)
  local view = owner.object
  local member = named_member(checker, view, key)
  if member.is_list then return fields.lists.view(checker, owner, member) end
  if member.members then return types.object(group_of(checker, view, member), owner.data) end
  if member.is_array then return types.object(array_of(checker, view, member), owner.data) end
  return load(checker, owner, view.whole or view, member, 0)
end

local function assign_view(checker, owner, key, value)
  local view = owner.object.whole or owner.object
  local member = named_member(checker, owner.object, key)
  if member.is_list or member.members then
    local target = index_view(checker, owner, key)
    fields.replacing.replace(checker, target, value)
    fields.replacing.note_stored(checker, value)
    return (member.is_list and target.object.replace or fields.assign_all)(checker, target, value)
  end
  check_writable(checker, view, member)
  if member.is_array then fields.replacing.replace(checker, index_view(checker, owner, key), value) end
  for i, number in ipairs(fields.encode_all(checker, member, value)) do
    store(checker, owner, view, member, i - 1, number)
  end
end

---The one view with this key. It has a `schema` and an `access`. Its data is in one of the kernel's lists, or else it
---has a `load` and a `store` for one number, and a `who` for errors. A view of nested fields has their `group`, and
---the `whole` view that it is part of.
---@param checker neap.Checker
---@param key string
---@param view table
---@return neap.Object
function fields.make_view(checker, key, view)
  view.group = view.group or view.schema
  view.label, view.index, view.assign = view.group.path or view.schema.name, index_view, assign_view
  return checker:unique(key, fields.with_names(view))
end

---@param checker neap.Checker
---@param list "columns"|"resources"|"lookups"
---@param access string
---@param schema neap.Schema
---@return neap.Object
function fields.view(checker, list, access, schema)
  local key = table.concat({ list, access, schema.name }, " ")
  return fields.make_view(checker, key, { list = list, access = access, schema = schema })
end

---The names and values of the fields that a table or a view gives.
---@param checker neap.Checker
---@param value neap.Value
---@param what string
---@return any[] names
---@return table<any, neap.Value>
function fields.given(checker, value, what)
  if value.unknown then error(types.unknown) end
  local source = types.sole_object(value) or {}
  if not (source.entries or source.schema) then
    checker:refuse("%s takes a table of its fields or a view, not %s", what, source.label)
  end
  local entries = source.entries and source.entries(checker, value) or {}
  for _, member in ipairs(source.schema and source.group.members or {}) do
    entries[member.key] = source.index(checker, value, checker:constant(member.key))
  end
  return tables.sorted_keys(entries), entries
end

---Fails the row unless a value for nested fields is a table or a view.
---@param checker neap.Checker
---@param group neap.Group
---@param value neap.Value
---@return neap.Value
function fields.expect_group(checker, group, value)
  return checker:expect(value, types.OBJECT, function(one) return checker.quote(values.refuse_group, group, one) end)
end

---Calls `visit(field, at)` for each field and list of a member, with the place before its numbers. Returns the last.
local function lay_out(member, at, visit, is_item)
  if member.members and (is_item or not member.is_list) then
    for _, inner in ipairs(member.members) do
      at = lay_out(inner, at, visit)
    end
    return at
  end
  if visit then visit(member, at) end
  return at + (member.is_list and #member.columns or math.min(member.count, LONGEST_COPY))
end

---The numbers of all a member's fields, as `lay_out` places them, with nil for those that are not given.
local function encode_member(checker, member, value, is_item)
  if not is_item then fields.replacing.note_stored(checker, value) end
  if member.is_list and not is_item then return fields.lists.encode(checker, member, value, true) end
  if not member.members then
    local results = {}
    for i, number in ipairs(fields.encode_all(checker, member, value)) do
      results[i] = types.number(number)
    end
    return results
  end
  return checker:dispatch(fields.expect_group(checker, member, value), function(one)
    local names, entries = fields.given(checker, one, member.path or member.name)
    local encoded, results = {}, {}
    for _, name in ipairs(names) do
      local function is_left_out() return not one.object.schema and checker:is(entries[name], types.NIL) end
      encoded[name] = checker:cases(2, is_left_out, function(case)
        if case == 1 then return {} end
        local given = one.object.schema and entries[name] or types.not_nil(entries[name])
        return encode_member(checker, fields.find(checker, member, name), given)
      end)
    end
    for _, inner in ipairs(member.members) do
      for i = 1, lay_out(inner, 0) do
        results[#results + 1] = encoded[inner.key] and encoded[inner.key][i] or types.none
      end
    end
    return results
  end)
end

---Encodes one record of a list, or a group within one. Then calls `visit` for each column, with nil if it is not given.
---@param checker neap.Checker
---@param group neap.Group
---@param value neap.Value
---@param visit fun(column: neap.Field, number: neap.Value)
function fields.each_encoded(checker, group, value, visit)
  local numbers = encode_member(checker, group, value, true)
  lay_out(group, 0, function(column, at) visit(column, numbers[at + 1]) end, true)
end

---As accessors.assign: nothing is written until all of it is known to fit.
---@param checker neap.Checker
---@param owner neap.Value a view
---@param value neap.Value
function fields.assign_all(checker, owner, value)
  local group, view = owner.object.group, owner.object.whole or owner.object
  local numbers = encode_member(checker, group, value)
  fields.replacing.replace_members(checker, owner, value)
  lay_out(group, 0, function(field, at)
    checker:branch(checker:is(numbers[at + 1], types.NIL), function() end, function()
      check_writable(checker, view, field)
      if field.is_list then
        local list = fields.lists.view(checker, owner, field)
        return list.object.store(checker, list, { unpack(numbers, at + 1, at + #field.columns) })
      end
      for i = 1, field.count do
        store(checker, owner, view, field, i - 1, numbers[at + i].data)
      end
    end)
  end)
end

return fields
