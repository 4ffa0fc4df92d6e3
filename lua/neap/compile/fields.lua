-- Views, and reading and writing their fields: of `e`, its ancestors, resources and other entities.
local C = require("neap.base.native").C
local errors = require "neap.base.errors"
local ffi = require "ffi"
local rules = require "neap.access.rules"
local strings = require "neap.compile.strings"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local values = require "neap.data.values"

local fields = {}

local LONGEST_COPY, LONGEST_LOOK_BACK = 256, 32

local function refuse_object(checker, field)
  checker:refuse("%s is an object field, which only Lua can use; keep what this body needs in other fields", field.path)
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

local function encode_string(checker, value)
  local text = types.text(value)
  return text and checker:add { op = "intern", text = text }
    or strings.read(checker, { op = "string_handle", value.data })
end

local TAKES = { bool = types.BOOLEAN, entity = types.NUMBER + types.FALSY, enum = types.STRING, string = types.STRING }

---The number that is stored for a value, as values.encode gives it.
---@param checker neap.Checker
---@param field neap.Field
---@param value neap.Value
---@return neap.Operand
function fields.encode(checker, field, value)
  local function complain(example) return checker.quote(values.refuse, field, example) end
  if field.type == "object" then refuse_object(checker, field) end
  value = checker:expect(value, TAKES[field.type] or types.NUMBER, complain)
  if field.is_number then return value.data end
  if field.type == "bool" then return checker:pick(checker:is(value, types.TRUE), 1, 0) end
  if field.type == "enum" then return encode_enum(checker, field, value) end
  if field.type == "string" then return encode_string(checker, value) end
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
  for i, name in ipairs(field.names) do
    from[i], to[i], value.strings[name] = i - 1, checker:id(name), true
  end
  local text = checker.quote(values.decode, checker.state, field, 98765)
  local before, after = text:match "^(.-)98765(.*)$"
  local failure = checker:fail(checker:op("le", #field.names, number), { checker:where "file", before, number, after })
  failure.enum = number.place
  value.data = checker:map(number, from, to)
  return value
end

local function place_of(checker, view, field)
  if field.type == "object" then refuse_object(checker, field) end
  local place = checker:place(view.list, view.access, view.schema, field)
  place.whole = view.list == "lookups" and checker:place("lookups", "READ", view.schema) or nil
  return place
end

local function load(checker, owner, view, field, element)
  local number = { op = "load", element, place = place_of(checker, view, field) }
  number[2] = view.list == "lookups" and checker:entity(owner.data) or nil
  checker:add(number)
  if field.is_number then return types.number(number) end
  if field.type == "enum" then return decode_enum(checker, field, number) end
  if field.type == "string" then return strings.make(checker, { op = "string_of_handle", number }) end
  local set = checker:negate(checker:op("eq", number, 0))
  return field.type == "bool" and checker:boolean(set) or checker:either(set, types.number(number), types.none)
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
  local place = place_of(checker, view, field)
  local other = place.whole and checker:entity(owner.data) or nil
  if other then checker:add { op = "edit", other, place = place.whole } end
  checker:add { op = "store", element, number, other, place = place }
  if checker.followed[view.schema.name] and (other or not has_touched_own(checker.code)) then
    checker:op("touch", other or checker:add { op = "own" })
  end
end

local function check_writable(checker, view, field)
  place_of(checker, view, field)
  if view.access ~= "WRITE" then checker:allow(rules.refuse_write, view.schema, field) end
end

local function element_of(checker, field, key)
  local function complain(example) return checker.quote(values.refuse_index, field, example) end
  local index = checker:expect(key, types.NUMBER, complain).data
  local known = types.known(index)
  if known and known >= 1 and known <= field.count and known % 1 == 0 then return known - 1 end
  checker:fail_with(checker:negate(checker:op("among", index, 1, field.count)), complain(checker.BLANKS[1]), index)
  return checker:op("sub", index, 1)
end

local function array_of(checker, view, field)
  return checker:unique(("%p %s"):format(view, field.name), {
    label = field.path,
    field = field,
    is_array = true,
    fixed_length = function() return field.count end,
    length = function() return field.count end,
    index = function(self, array, key) return load(self, array, view, field, element_of(self, field, key)) end,
    assign = function(self, array, key, value)
      check_writable(self, view, field)
      local element = element_of(self, field, key)
      store(self, array, view, field, element, fields.encode(self, field, value))
    end,
  })
end

local function encode_list(checker, field, value)
  local list, numbers = value.object or {}, {}
  if not (list.entries or list.field and list.field.count <= field.count) or field.count > LONGEST_COPY then
    checker:refuse("%s takes { … } or an array that fits, of at most %d values", field.path, LONGEST_COPY)
  end
  local entries = list.entries and list.entries(checker, value)
  for _, key in ipairs(tables.sorted_keys(entries or {})) do
    checker:branch(
      checker:is(entries[key], types.NIL),
      function() end,
      function() element_of(checker, field, checker:constant(key)) end
    )
  end
  for i = 1, field.count do
    local given = entries and entries[i]
      or not entries and i <= list.field.count and list.index(checker, value, types.number(i))
      or types.none
    local default = field.defaults and field.defaults[i]
    local function encoded(element) return types.number(fields.encode(checker, field, element)) end
    numbers[i] = checker:branch(
      checker:is(given, types.NIL),
      function() return default == nil and types.number(0) or encoded(checker:constant(default)) end,
      function() return encoded(types.narrow(given, types.ANY - types.NIL)) end
    )
  end
  return numbers
end

---The numbers for a whole field: one, or an array's, as values.encode_array gives them.
---@param checker neap.Checker
---@param field neap.Field
---@param value neap.Value
---@return neap.Operand[]
function fields.encode_all(checker, field, value)
  if not field.is_array then return { fields.encode(checker, field, value) } end
  local numbers = {}
  for i, number in ipairs(checker:dispatch(value, function(list) return encode_list(checker, field, list) end)) do
    numbers[i] = number.data
  end
  return numbers
end

---@param checker neap.Checker
---@param schema neap.Schema
---@param name any
---@return neap.Field
function fields.find(checker, schema, name)
  return schema.named[name] or checker:reject(values.refuse_field, schema, name) --[[@as any]]
end

local function named_field(checker, schema, key)
  local function complain(example) return checker.quote(values.refuse_field, schema, example) end
  return fields.find(checker, schema, checker:name(checker:expect(key, types.STRING, complain), "a field's name"))
end

local function index_view(checker, owner, key)
  local view = owner.object
  local field = named_field(checker, view.schema, key)
  if field.is_array then return types.object(array_of(checker, view, field), owner.data) end
  return load(checker, owner, view, field, 0)
end

local function assign_view(checker, owner, key, value)
  local view = owner.object
  local field = named_field(checker, view.schema, key)
  check_writable(checker, view, field)
  for i, number in ipairs(fields.encode_all(checker, field, value)) do
    store(checker, owner, view, field, i - 1, number)
  end
end

---@param checker neap.Checker
---@param list "columns"|"resources"|"lookups"
---@param access string
---@param schema neap.Schema
---@return table
function fields.view(checker, list, access, schema)
  local view = { label = schema.name, list = list, access = access, schema = schema }
  view.index, view.assign = index_view, assign_view
  return checker:unique(table.concat({ list, access, schema.name }, " "), view)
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
    checker:refuse("what is given to %s may not be a table or a view; test it first", what)
  end
  local entries = source.entries and source.entries(checker, value) or {}
  for _, field in ipairs(source.schema and source.schema.fields or {}) do
    entries[field.name] = index_view(checker, value, checker:constant(field.name))
  end
  return tables.sorted_keys(entries), entries
end

local function assign_fields(checker, owner, value)
  local names, entries = fields.given(checker, value, owner.object.label)
  for _, name in ipairs(names) do
    local given = entries[name]
    checker:branch(not value.object.schema and checker:is(given, types.NIL), function() end, function()
      if not value.object.schema then given = types.narrow(given, types.ANY - types.NIL) end
      assign_view(checker, owner, checker:constant(name), given)
    end)
  end
end

---`e.Position = { x = 1 }`, and the like for a resource.
local function assign_whole(checker, container, key, value)
  local owner = container.object.index(checker, container, key)
  if not (types.sole_object(owner) or {}).schema then checker:refuse "this can't be assigned to; assign its fields" end
  value = checker:expect(value, types.OBJECT, function(example)
    local text = "%s takes a table of its fields, not %s; to add or remove it, use a command"
    return text:format(owner.object.label, errors.show(example))
  end)
  checker:dispatch(value, function(one) assign_fields(checker, owner, one) end)
end

local function if_present(checker, view)
  local present = checker:add { op = "present", place = checker:place("columns", view.access, view.schema) }
  return checker:either(present, types.object(view), types.none)
end

local ANCESTORS = { label = "e.up" }

function ANCESTORS.index(checker, _, key)
  local name = checker:name(key, "a component's name")
  checker:allow(rules.ancestor, name)
  if checker.system.lookups[name] then checker:refuse("it edits %s, so e.up's copy of that could be stale", name) end
  return if_present(checker, fields.view(checker, "columns", "UP", checker.state.schemas[name]))
end

local ENTITY = { label = "e", assign = assign_whole }

function ENTITY.index(checker, _, key)
  local name = checker:name(key, "a component's name")
  if name == "id" then return checker:id_value(checker:add { op = "own" }) end
  if name == "up" and checker.system.up then return types.object(ANCESTORS) end
  local term = checker:allow(rules.component, name)
  local access = term.writes and "WRITE" or term.optional and "OPTIONAL" or "READ"
  local view = fields.view(checker, "columns", access, term.schema)
  return term.optional and if_present(checker, view) or types.object(view)
end

---The body's first argument.
---@param checker neap.Checker
---@return neap.Value
function fields.entity(checker)
  -- An enum whose strings have consecutive ids is read and written by one addition.
  for _, term in ipairs(checker.system.terms) do
    for _, field in ipairs(term.schema.fields) do
      for _, name in ipairs(field.names) do
        checker:id(name)
      end
    end
  end
  return types.object(ENTITY)
end

---`ctx.res`.
fields.RESOURCES = { label = "ctx.res", assign = assign_whole }

function fields.RESOURCES.index(checker, _, key)
  local name = checker:name(key, "a resource's name")
  local writes = checker:allow(rules.resource, name)
  return types.object(fields.view(checker, "resources", writes and "WRITE" or "READ", checker.state.schemas[name]))
end

return fields
