-- Declaring components, resources and events, and finding them by name.
local errors = require "neap.base.errors"
local extensions = require "neap.data.extensions"
local ffi = require "ffi"
local field_specs = require "neap.data.field_specs"
local field_types = require "neap.data.field_types"
local groups = require "neap.data.groups"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local pack_data = require "neap.data.pack_data"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = native.C

---@class neap.Field
---@field name string with dots if it is nested
---@field path string "Schema.field"
---@field key string in its group
---@field keys string[] that lead to it from its schema
---@field type string
---@field is_number boolean
---@field is_array boolean
---@field count integer
---@field index integer among the fields, from 0
---@field first integer among the schema's numbers, from 0
---@field offset integer in a record
---@field names string[] an enum's
---@field numbers table<string, integer> an enum's
---@field defaults any[]? for each element
---@field was string[] its earlier names
---@field owner neap.Schema
---@field element neap.Field? a list's: it describes one element
---@field records string? the name of the list of records that it holds a member of
---@field column integer? its place among the `columns` of that list, or of itself
---@field is_list boolean? it is a list by itself
---@field columns neap.Field[]? and then only itself

---@class neap.Schema
---@field name string
---@field kind string
---@field id integer
---@field fields neap.Field[] sorted by name
---@field named table<string, neap.Field>
---@field members neap.Member[] see groups.lua
---@field keyed table<string, neap.Member>
---@field groups neap.Group[]
---@field has_records boolean? one of its lists is of records
---@field shared boolean
---@field sparse boolean?
---@field symmetric boolean? a relation's
---@field transient boolean?
---@field within string?
---@field pack string? that declared it first
---@field spec table? an index's, as declared
---@field was string[]?
---@field source string? where it was declared
---@field specs table<string, table> its fields as they were declared, flattened
---@field added neap.Additions? what world:extend has added to those
---@field version integer? tells it from the others that have had its id
---@field parts neap.Field[] an index's: those of its space, and then of its key
---@field axes integer how many of them are its space's
---@field extents number[] an index's `wrap`
---@field searches table<string, function>? see access/places.lua
---@field size integer[] a grid's, for each of its axes
---@field wrap boolean? a grid's
---@field readable neap.Accessor? for references
---@field writable neap.Accessor?
---@field strict table? the metatable of an event's values

local schemas = {}

---The core's bit for each kind.
local KINDS = { component = 1, resource = 2, event = 4, relation = 8, index = 16, grid = 32 }

local ARRAY_LIMIT = 2 ^ 20
local OPTIONS = {
  component = { within = "string", shared = "boolean", sparse = "boolean", transient = "boolean", was = true },
  resource = { transient = "boolean", was = true },
  event = { transient = "boolean", was = true },
}

local function read_enum(field, spec)
  field.names, field.numbers = {}, {}
  for i = 2, #spec do
    if field.type ~= "enum" then
      errors.fail('%s: only an enum lists values; write { "%s", count = n } for an array', field.path, field.type)
    end
    field.names[i - 1] = errors.name(spec[i], "each value of " .. field.path)
    field.numbers[spec[i]] = i - 2
  end
end

local function read_defaults(field, default)
  if rawequal(default, nil) then return end
  local is_list = field.is_array and type(default) == "table"
  if is_list and #default > field.count then
    errors.fail("%s has %d defaults for %d elements", field.path, #default, field.count)
  end
  field.defaults = {}
  for i = 1, field.count do
    if is_list then
      field.defaults[i] = rawget(default, i)
    else
      field.defaults[i] = default
    end
  end
end

---@return neap.Field
local function read_field(owner, name, spec)
  local path = owner .. "." .. name
  if not field_types.named[spec[1]] then
    errors.fail("%s has the unknown type %s%s", path, errors.show(spec[1]), errors.suggest(spec[1], field_types.named))
  end
  local known = { count = "number", default = true, was = true, of = spec[1] == "list" or nil }
  known.records = known.of
  for i = 1, #spec do
    known[i] = true
  end
  errors.keys(spec, known, path)
  local field = {
    name = name,
    path = path,
    type = spec[1],
    is_number = field_types.named[spec[1]].is_number,
    is_array = spec.count ~= nil,
    was = spec.was,
    count = errors.whole(spec.count or 1, 1, ARRAY_LIMIT, "the count of " .. path),
  }
  read_enum(field, spec)
  if spec.of then
    field.element, field.records = read_field(owner, name, spec.of), spec.records
  else
    read_defaults(field, spec.default)
  end
  return field
end

local function list_def(state, field, default)
  local element, list = field.element, field.records and groups.find(field.owner, field.records) or field
  local numbers, count = values.encode_list(state, list, default or {})
  local def = { name = field.name, type = C.NEAP_LIST, of = field_types.of(element).id, records = field.records }
  def.values = element.type == "enum" and native.list("const char *", element.names) or nil
  def.count, def.initial, def.initials = count, values.initial(state, element), ffi.new("double[?]", count + 1)
  ffi.copy(def.initials, numbers + (field.column - 1) * count, count * 8)
  return def
end

local function field_def(state, kind, field)
  local def = { name = field.name, type = field_types.of(field).id, count = field.is_array and field.count or 0 }
  if field.type == "object" then state.objects = state.objects or objects.new() end
  if field.type == "enum" then def.values = native.list("const char *", field.names) end
  if field.defaults then
    def.initials = ffi.new("double[?]", field.count)
    -- A resource is the only one of its kind, so it needs no copy.
    for i = 1, field.type == "object" and kind ~= "resource" and field.count or 0 do
      field.defaults[i] = objects.template(state, field.defaults[i])
    end
    values.encode_array(state, field, field.defaults, def.initials, 0)
  end
  return def
end

---Gives a schema its fields, from its `specs` and what is `added`, and returns their C definitions.
---@param state neap.State
---@param schema table
---@return table[]
function schemas.read_fields(state, schema)
  local specs, defs, first = extensions.apply(schema.specs, schema.added), {}, 0
  schema.fields = {}
  for i, key in ipairs(tables.sorted_keys(specs)) do
    local field = read_field(schema.name, key, specs[key])
    field.index, field.first, first = i - 1, first, first + field.count
    schema.fields[i] = field
  end
  for i, field in ipairs(groups.build(schema).fields) do
    defs[i] = field.element and list_def(state, field, specs[field.name].default)
      or field_def(state, schema.kind, field)
  end
  return defs
end

---Reads a table of fields, and gives the schema, still to be enrolled, and its C definition.
---@param state neap.State
---@param kind string
---@param name any
---@param specs any
---@param options table
---@param added neap.Additions?
---@return neap.Schema
---@return any
function schemas.read(state, kind, name, specs, options, added)
  errors.name(name, "the " .. kind .. "'s name")
  errors.expect(specs, "table", "the fields of " .. name)
  local schema = { name = name, kind = kind, source = errors.where() }
  schema.transient, schema.within = options.transient, options.within
  schema.sparse = kind == "component" and (options.sparse or options.transient) or nil
  schema.shared = not schema.sparse and options.shared or false
  schema.was, schema.specs = field_specs.old_names(options.was, name, name), field_specs.flatten(name, specs)
  schema.added = added
  local defs = schemas.read_fields(state, schema)
  local members = {
    name = name,
    fields = native.list("neap_field_def", defs),
    within = options.within and errors.name(options.within, "within"),
    shared = options.shared,
    sparse = options.sparse,
    transient = options.transient,
    source = schema.source,
  }
  return schema, native.struct("neap_data_def", members, defs)
end

---Asks the core where the fields of a schema with an id lie, and makes room for their numbers.
---@param state neap.State
---@param schema neap.Schema
function schemas.locate_fields(state, schema)
  for _, field in ipairs(schema.fields) do
    field.offset = C.neap_bridge_offset(state.bridge, schema.id, field.index)
    values.reserve(state, field.first + field.count)
  end
end

local function add_old_names(state, schema)
  for _, named in ipairs { schema, unpack(schema.fields) } do
    for _, old in ipairs(named.was or {}) do
      errors.check(state, C.neap_world_was(state.handle, named.path or named.name, old))
    end
  end
end

local function enrol(state, schema)
  schemas.locate_fields(state, schema)
  state.schema_count = state.schema_count + 1
  state.schemas[schema.name], schema.version = schema, state.schema_count
end

---Records a schema whose fields the core has just changed.
---@param state neap.State
---@param schema neap.Schema
function schemas.replace(state, schema)
  enrol(state, schema)
  add_old_names(state, schema)
end

---Records a schema that the core has accepted, unless it has been declared before.
---@param state neap.State
---@param schema neap.Schema
function schemas.register(state, schema)
  add_old_names(state, schema)
  if schema.kind ~= "index" then pack_data.note(state, schema.name) end
  if state.schemas[schema.name] then return end
  schema.id, schema.pack = C.neap_bridge_schema(state.bridge, schema.name, KINDS[schema.kind]), state.pack
  enrol(state, schema)
end

---@param state neap.State
---@param kind "component"|"resource"|"event"
---@param name any
---@param specs any
---@param options any
function schemas.declare(state, kind, name, specs, options)
  options = errors.options(options, OPTIONS[kind], errors.show(name))
  if options.transient and options.sparse == false then
    errors.fail("%s is transient, and a transient component is always sparse; drop sparse = false", errors.show(name))
  end
  local known = state.schemas[name]
  local schema, def = schemas.read(state, kind, name, specs == nil and {} or specs, options, known and known.added)
  errors.check(state, C["neap_world_" .. kind](state.handle, def))
  schemas.register(state, schema)
end

---@param state neap.State
---@param name any
---@param kind string
---@return neap.Schema
function schemas.find(state, name, kind)
  local schema = state.schemas[name]
  if schema and schema.kind == kind then return schema end
  C.neap_bridge_schema(state.bridge, errors.name(name, "the " .. kind .. "'s name"), KINDS[kind])
  errors.native(state)
  return schema
end

local function by_name(a, b) return a.name < b.name end

---The schemas of a kind, or all, in the order of their names.
---@param state neap.State
---@param kind string?
---@return neap.Schema[]
function schemas.list(state, kind)
  local list = {}
  for _, schema in pairs(state.schemas) do
    if not kind or schema.kind == kind then list[#list + 1] = schema end
  end
  table.sort(list, by_name)
  return list
end

return schemas
