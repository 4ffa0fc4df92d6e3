-- Spawns an entity for each row of a file, or none at all.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local fields = require "neap.csv.fields"
local keys = require "neap.csv.keys"
local native = require "neap.base.native"
local new_table = require "table.new"
local objects = require "neap.data.objects"
local reader = require "neap.csv.reader"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local C = native.C

local OPTIONS = tables.shallow(reader.OPTIONS)
OPTIONS.key, OPTIONS.prefab, OPTIONS.ids = "string", "string", "table"

---@class neap.CsvSpawn
---@field state neap.State
---@field options table
---@field schemas neap.Schema[]
---@field has table<neap.Schema, true> the same, as a set
---@field wholes neap.Schema[] those of which every field that has a column is read
---@field targets neap.CsvTarget[]
---@field spawned number[] in the file's order
---@field ids table<any, number> by key
---@field waiting any[] four items for each entity field that names a row of this file

local function add_component(self, name, given)
  local schema = schemas.find(self.state, name, "component")
  if not self.has[schema] then
    self.schemas[#self.schemas + 1], self.has[schema] = schema, true
  end
  if given == true then return table.insert(self.wholes, schema) end
  if type(given) ~= "table" then
    errors.fail('%s takes the fields to read, as in { "age", income = "Income" }, or true for all', name)
  end
  fields.add_named(self.targets, schema, given)
end

local function add_listed(self, entry)
  errors.expect(entry, "string", "each component in the list of spawn_csv")
  local name, field = entry:match "^([^.]*)%.(.*)$"
  if self.state.schemas[entry] or not name then return add_component(self, entry, true) end
  add_component(self, name, { field })
end

local function read_spec(self, spec)
  if type(spec) == "string" then spec = { spec } end
  errors.expect(spec, "table", 'what to spawn, such as { Person = { "age" } },')
  for _, key in ipairs(tables.sorted_keys(spec)) do
    local value, is_known, is_text = spec[key], self.state.schemas[key], type(spec[key]) == "string"
    if type(key) == "number" then
      add_listed(self, value)
    elseif not is_known and (OPTIONS[key] or is_text) or OPTIONS[key] and is_text then
      self.options[key] = value
    elseif value ~= false then
      add_component(self, key, value)
    end
  end
  errors.keys(self.options, OPTIONS, "the options of spawn_csv")
  for _, schema in ipairs(self.wholes) do
    fields.add_all(self.targets, schema)
  end
end

-- A component that is to be read whole, and has no column at all, is more likely misspelt than meant.
local function check_wholes(self, file, bound)
  for _, schema in ipairs(bound.targets[1] and {} or self.wholes) do
    if schema.fields[1] then file:column(schema.fields[1].name, schema.fields[1].path) end
  end
end

---An entity field names a row of another file at once. One of this file may be yet to come.
local function entity_finder(self, file)
  local waiting, options = self.waiting, self.options
  return function(row, target)
    if keys.is_missing(file, row, target.column, options.ids) then return 0 end
    if options.ids then return keys.id(file, row, target.column, options.ids) end
    if not options.key then
      file:refuse(row, target.column, "%s is to name an entity, which needs the option key or ids")
    end
    local at = #waiting
    waiting[at + 1], waiting[at + 2] = #self.spawned + row + 1, target
    waiting[at + 3], waiting[at + 4] = keys.of(file, row, target.column), file.csv.rows[row].line
    return 0
  end
end

local function fill_waiting(self, file)
  local state, waiting, bundles = self.state, self.waiting, {}
  for at = 1, #waiting, 4 do
    if not self.ids[waiting[at + 2]] then
      file:fail(waiting[at + 3], waiting[at + 1].column, "no row has the key %s", errors.show(waiting[at + 2]))
    end
  end
  for at = 1, #waiting, 4 do
    local id, target = self.spawned[waiting[at]], waiting[at + 1]
    local field = target.field
    local bundle = bundles[field]
      or C.neap_bridge_bundle(state.bridge, native.list("int32_t", { field.owner.id, field.index }), 1, nil)
    bundles[field] = bundle
    C.neap_bridge_read(state.bridge, id, field.owner.id, state.numbers)
    local numbers = state.numbers + field.first
    numbers[target.element - 1] = self.ids[waiting[at + 2]]
    if bundle < 0 or C.neap_bridge_apply_now(state.bridge, C.NEAP_BRIDGE_SET, id, bundle, numbers) < 0 then
      errors.native(state)
    end
  end
end

---Spares the table of ids from growing. Keys that count up from 0 or 1 go in its array.
local function new_ids(file, column, count)
  local rows, last = file:estimate_rows(), keys.of(file, count - 1, column)
  local is_counting = type(last) == "number" and last <= count * 2
  return new_table(is_counting and rows or 0, is_counting and 0 or rows)
end

local function add_keys(self, file, column, made, count)
  local ids = self.ids
  for row = 0, count - 1 do
    local key = keys.of(file, row, column)
    if not key then
      return file:fail(file.csv.rows[row].line, column, "the key is empty; give each row one of its own")
    end
    if ids[key] then file:refuse(row, column, "an earlier row has the key %s too; give each row one of its own") end
    ids[key] = made[row]
  end
end

local function spawn_rows(self, file)
  local state, options, spawned = self.state, self.options, self.spawned
  local key = options.key and file:column(options.key, "the key")
  local bound = fields.bind(state, file, self.schemas, self.targets, options.prefab)
  check_wholes(self, file, bound)
  for _, target in ipairs(bound.targets) do
    if target.field.type == "entity" and target.field.owner.shared and not options.ids then
      errors.fail("%s is shared, so it can name only the entities of the option ids", target.field.path)
    end
  end
  bound.find_entity = entity_finder(self, file)
  file:each_block(function(count)
    local made, before = ffi.new("double[?]", count), #spawned
    local done = C.neap_bridge_spawn_rows(state.bridge, bound.bundle, bound:read(count), bound.stride, count, made)
    for row = 0, done - 1 do
      spawned[before + row + 1] = made[row]
    end
    if done < count then file:refuse_by_core(done, state) end
    if key and before == 0 then self.ids = new_ids(file, key, count) end
    if key then add_keys(self, file, key, made, count) end
  end)
  fill_waiting(self, file)
end

---@param state neap.State
---@param path string
---@param spec any
---@return table<any, number> ids by key, or else by the number of the row
return function(state, path, spec)
  local self = { state = state, options = {}, schemas = {}, has = {}, wholes = {}, targets = {} }
  self.spawned, self.ids, self.waiting = {}, {}, {}
  read_spec(self, spec)
  local names = fields.required_names(self.targets)
  names[#names + 1] = self.options.key
  local slots = C.neap_bridge_slot_count(state.bridge)
  local function spawn(file) spawn_rows(self, file) end
  local ok, problem = pcall(reader.with, path, self.options, { names = names }, spawn)
  for row = ok and 0 or #self.spawned, 1, -1 do
    C.neap_bridge_unspawn_last(state.bridge, self.spawned[row], slots)
  end
  if not ok then error(problem, 0) end
  objects.copy_templates(state)
  return self.options.key and self.ids or self.spawned
end
