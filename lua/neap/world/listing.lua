-- A world's methods that list what is declared, for a mod to look round. Each gives plain copies, sorted by name, and
-- works while the world is half declared, which `plan` doesn't.
local errors = require "neap.base.errors"
local names = require "neap.systems.names"
local patches = require "neap.packs.patches"
local prefabs = require "neap.data.prefabs"
local schemas = require "neap.data.schemas"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---@class neap.World
local World = require "neap.world.class"

local KINDS = { component = true, resource = true, event = true, relation = true, grid = true }

---@class neap.FieldEntry
---@field name string with dots if it is nested
---@field type string
---@field pack string? that added it by world:extend
---@field count integer? of an array
---@field of string? the type of a list's elements
---@field values string[]? an enum's
---@field default any for an array a list; never a table of an object field

local function default_of(field)
  if not field.defaults or field.type == "object" then return nil end
  return field.is_array and tables.shallow(field.defaults) or field.defaults[1]
end

local function extender(state, field)
  if field.owner.specs[field.name] then return nil end
  for _, pack in ipairs(tables.sorted_keys(state.pack_data or {})) do
    if state.pack_data[pack][field.path] then return pack end
  end
end

local function field_entry(state, field)
  local element = field.element or field
  return {
    name = field.name,
    type = field.type,
    pack = extender(state, field),
    count = field.is_array and field.count or nil,
    of = field.element and element.type,
    values = element.type == "enum" and tables.shallow(element.names) or nil,
    default = default_of(field),
  }
end

---@class neap.ComponentEntry
---@field name string
---@field pack string? that declared it first; nil for the game
---@field fields neap.FieldEntry[] by name
---@field within string?
---@field shared boolean
---@field sparse boolean
---@field transient boolean

---The components, or all of another kind of data.
---@param kind "component"|"resource"|"event"|"relation"|"grid"|nil
---@return neap.ComponentEntry[]
function World:components(kind)
  local state, list = states.outside(self, "components"), {}
  if kind ~= nil and not KINDS[kind] then
    errors.fail("world:components takes a kind of data, not %s%s", errors.show(kind), errors.suggest(kind, KINDS))
  end
  for i, schema in ipairs(schemas.list(state, kind or "component")) do
    list[i] = { name = schema.name, pack = schema.pack, fields = {}, within = schema.within }
    for _, key in ipairs { "shared", "sparse", "transient" } do
      list[i][key] = schema[key] or false
    end
    for at, field in ipairs(schema.fields) do
      list[i].fields[at] = field_entry(state, field)
    end
  end
  return list
end

---@class neap.PrefabEntry
---@field name string
---@field pack string?
---@field from string?
---@field components table<string, table> with the values that it gives, or has from those that it is made from
---@field patches neap.PatchEntry[]? oldest first
---@field conflicts neap.Conflict[]?

---@return neap.PrefabEntry[]
function World:prefabs()
  local state, list = states.outside(self, "prefabs"), {}
  for i, name in ipairs(tables.sorted_keys(state.templates)) do
    local pack = state.packs.prefabs[name]
    list[i] = { name = name, pack = pack and pack.name, from = state.templates[name].from }
    list[i].components = prefabs.values(state, name)
    list[i].patches, list[i].conflicts = patches.describe(state, "prefab", name)
  end
  return list
end

---Also has the other keys of the table that declared it, as patched, but for functions.
---`before` and `after` are lists, in which a group is as in `{ writers_of = "Unit" }`.
---@class neap.SystemEntry
---@field name string in full
---@field bare string without its pack's
---@field pack string? that declared it
---@field kind "system"|"observer"|"background"|"schedule"
---@field source string?
---@field enabled boolean
---@field phase string? nil for an observer
---@field patches neap.PatchEntry[]? oldest first
---@field conflicts neap.Conflict[]?
---@field [string] any

local function system_entry(state, name, declared)
  local entry = specs.plain(declared.spec)
  entry.kind = declared.observes and "observer"
    or declared.resend and "background"
    or entry.members and "schedule"
    or "system"
  entry.bare, entry.pack, entry.source = names.bare(name, declared.pack), declared.pack, declared.source
  entry.enabled = C.neap_bridge_system_is_on(state.bridge, name)
  entry.phase = not declared.observes and (entry.phase or entry.members and "manual" or "update") or nil
  entry.patches, entry.conflicts = patches.describe(state, "system", name)
  return entry
end

---The systems, observers and schedules.
---@return neap.SystemEntry[]
function World:systems()
  local state, list = states.outside(self, "systems"), {}
  for i, name in ipairs(tables.sorted_keys(state.declared)) do
    list[i] = system_entry(state, name, state.declared[name])
  end
  return list
end

---Also has the other keys of the table that declared it.
---@class neap.IndexEntry
---@field name string
---@field pack string?
---@field [string] any

---@return neap.IndexEntry[]
function World:indexes()
  local state, list = states.outside(self, "indexes"), {}
  for i, index in ipairs(schemas.list(state, "index")) do
    list[i] = tables.copy(index.spec, 2)
    list[i].name, list[i].pack = index.name, index.pack
  end
  return list
end
