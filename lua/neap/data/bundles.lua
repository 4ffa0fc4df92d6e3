-- Encodes a script's table of components for the core, as a bundle and an array of numbers. A bundle is the core's id
-- for a list of components and fields, and their values go in `state.numbers`.
--
-- Bundles are cached in a trie. The table's keys, in `pairs` order, are a path in it, and each node holds the offset of
-- its field's numbers. That order differs between processes, but no result depends on it.
local errors = require "neap.base.errors"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local unrolled_pairs = require "neap.data.unrolled_pairs"
local values = require "neap.data.values"
local C = native.C

---@class neap.BundleNode
---@field parent neap.BundleNode?
---@field prefab string?
---@field schema neap.Schema the newest on the path
---@field field neap.Field?
---@field group neap.Schema|neap.Group whose member the next key names
---@field list neap.Member? whose last column this is
---@field is_step boolean? it only enters or leaves a group
---@field out neap.BundleNode? the step that leaves the group
---@field is_number boolean a single plain number: the fast case
---@field at integer where the field's numbers go
---@field size integer the numbers so far
---@field schemas table<string, neap.BundleNode>
---@field fields table<string, neap.BundleNode>
---@field id integer|false the core's bundle, once needed
---@field encoders table<string, function>? see literals.lua

---@class neap.State
---@field encoded neap.BundleNode|false

local bundles = {}

---Stands for a table whose numbers are in place already, and whose node is `state.encoded`.
local ENCODED = {}
bundles.ENCODED = ENCODED

---@param prefab string?
---@return neap.BundleNode
function bundles.root(prefab)
  return { prefab = prefab, is_number = false, at = 0, size = 0, schemas = {}, fields = {}, id = false }
end

local function child(parent, schema, field)
  local node = bundles.root(parent.prefab)
  node.parent, node.schema, node.field, node.group = parent, schema, field, field and parent.group or schema
  node.at, node.size = parent.size, parent.size + (field and field.count or 0)
  node.is_number = field ~= nil and field.is_number and not field.is_array
  return node
end

---@param state neap.State
---@param node neap.BundleNode
---@param name any
---@param kind string
---@return neap.BundleNode
local function with_schema(state, node, name, kind)
  local found = node.schemas[name]
  if found and found.schema.kind == kind then return found end
  if type(name) == "number" then errors.fail "values go by name, as in { Position = { x = 1 }, Frozen = true }" end
  node.schemas[name] = child(node, schemas.find(state, name, kind))
  return node.schemas[name]
end

bundles.with_schema = with_schema

local function step(parent, group)
  local node = child(parent, parent.schema)
  node.group, node.is_step = group, true
  return node
end

local function new_field(state, node, name)
  local member = node.group.keyed[name] or values.refuse_field(node.group, name) --[[@as any]]
  local made = node
  for _, field in ipairs(member.columns or {}) do
    made = child(made, node.schema, field)
  end
  made = member.is_list and made or member.members and step(node, member) or child(node, node.schema, member)
  made.list = member.is_list and member or nil
  values.reserve(state, made.size)
  node.fields[name] = made
  return made
end

---@param state neap.State
---@param node neap.BundleNode
---@param name any
---@return neap.BundleNode
function bundles.with_field(state, node, name) return node.fields[name] or new_field(state, node, name) end

---@param last neap.BundleNode
---@param entered neap.BundleNode the step into the group
---@return neap.BundleNode
function bundles.out_of_group(last, entered)
  last.out = last.out or step(last, entered.parent.group)
  return last.out
end

local put_members

local function put_field(state, node, name, value)
  node = node.fields[name] or new_field(state, node, name)
  if node.is_number and type(value) == "number" then
    state.numbers[node.at] = value
  elseif node.list then
    values.make_list(state, node.list, value, state.numbers, node.size - #node.list.columns)
  elseif node.is_step then
    return (bundles.out_of_group(put_members(state, node, value), node))
  elseif node.field.is_array then
    values.encode_array(state, node.field, value, state.numbers, node.at)
  else
    state.numbers[node.at] = values.encode(state, node.field, value)
  end
  return node
end

---@param schema neap.Schema
---@param given any
function bundles.refuse_fields(schema, given)
  errors.fail("%s takes a table of its fields, or true, not %s", schema.name, errors.show(given))
end

---@param name string of a component that is false among a prefab's overrides
function bundles.refuse_override(name)
  errors.fail("an override can't take %s from a prefab; remove it after the spawn", name)
end

local put_table = unrolled_pairs.make(put_field)

function put_members(state, node, given)
  given = tables.thaw(given)
  if type(given) == "table" then return (put_table(state, node, given)) end
  local source = handles.schema_of(given) --[[@as any]]
  if not source then (node.is_step and values.refuse_group or bundles.refuse_fields)(node.group, given) end
  for _, member in ipairs(source.members) do
    node = put_field(state, node, member.key, given[member.key])
  end
  return node
end

local function put_fields(state, node, given)
  if type(given) == "table" then return (put_table(state, node, given)) end
  return (given == true or given == nil) and node or put_members(state, node, given)
end

local function put_component(state, node, name, given)
  if given ~= false then return (put_fields(state, with_schema(state, node, name, "component"), given)) end
  if schemas.find(state, name, "component") and node.prefab then bundles.refuse_override(name) end
  return node
end

local put_components = unrolled_pairs.make(put_component)

local function make_bundle(state, leaf)
  local path, node = {}, leaf
  while node.parent do
    path[#path + 1], node = not node.is_step and node or nil, node.parent
  end
  local items = {}
  for i = #path, 1, -1 do
    items[#items + 1] = path[i].schema.id
    items[#items + 1] = path[i].field and path[i].field.index or -1
  end
  local id = C.neap_bridge_bundle(state.bridge, native.list("int32_t", items), #path, leaf.prefab)
  if id < 0 then errors.native(state) end
  leaf.id = id
  return id
end

---The bundle of one component or event with the given fields. Its numbers are left in the state.
---@param state neap.State
---@param kind string
---@param name any
---@param given any
---@return integer
function bundles.single(state, kind, name, given)
  local node = with_schema(state, state.bundles, name, kind)
  node = rawequal(given, ENCODED) and state.encoded or put_fields(state, node, given)
  return node.id or make_bundle(state, node)
end

local function with_templates(state, schema, given)
  return groups.map(schema, given, function(field, value)
    if field.type ~= "object" then return value end
    if not field.is_array then return objects.template(state, value) end
    local copy = tables.shallow(value)
    for i = 1, type(value) == "table" and field.count or 0 do
      copy[i] = objects.template(state, value[i])
      if copy[i] == nil and field.defaults then copy[i] = field.defaults[i] end
    end
    return copy
  end)
end

---The components that many entities start with, with a template for each plain table in an object field.
---@param state neap.State
---@param components any
---@return any
function bundles.for_many(state, components)
  if not state.objects or type(components) ~= "table" then return components end
  local copy = tables.shallow(components)
  for name, given in pairs(components) do
    local schema = state.schemas[name]
    if schema and type(given) == "table" then copy[name] = with_templates(state, schema, given) end
  end
  return copy
end

local function prefab_root(state, name)
  local root = bundles.root(errors.name(name, "a prefab's name"))
  make_bundle(state, root)
  state.prefabs[name] = root
  return root
end

---The bundle of a whole entity: `(components)`, `(prefab)` or `(prefab, overrides)`.
---@param state neap.State
---@param first any
---@param second any
---@return integer
function bundles.entity(state, first, second)
  local node, components = state.bundles, first
  if type(first) == "string" then
    node, components = state.prefabs[first] or prefab_root(state, first), second
  elseif second ~= nil then
    errors.fail "spawn takes one table of components, or a prefab's name and a table of overrides"
  end
  if rawequal(components, ENCODED) then
    node = state.encoded --[[@as neap.BundleNode]]
  elseif components ~= nil then
    components = tables.thaw(components)
    if type(components) ~= "table" then errors.expect(components, "table", "what to spawn") end
    node = put_components(state, node, components)
  end
  return node.id or make_bundle(state, node)
end

return bundles
