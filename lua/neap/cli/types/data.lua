-- LuaLS definitions of what a script declares: a class for each component, resource, event, relation and grid, and an
-- alias for each kind of name. A script's text only ever goes into them through `word` and `literal`.
local field_types = require "neap.data.field_types"
local schemas = require "neap.data.schemas"
local system_names = require "neap.systems.names"
local tables = require "neap.base.tables"

local data = {}

local KINDS = { "component", "resource", "event", "relation", "index", "grid" }
-- Words that `@field` takes for a visibility.
local RESERVED = { public = true, protected = true, private = true, package = true }

---Any text as part of a type's or a file's name. No two give the same.
---@param text string
---@return string
function data.word(text)
  return (text:gsub("[^A-Za-z0-9_]", function(byte) return ("-%02x"):format(byte:byte()) end))
end

---@param text string
---@return string
function data.literal(text)
  return '"' .. text:gsub("[^%w _:.?-]", function(byte) return ("\\x%02x"):format(byte:byte()) end) .. '"'
end

local function key(name)
  return name:find "^[%a_][%w_]*$" and not RESERVED[name] and name or "[" .. data.literal(name) .. "]"
end

local function union(names)
  local literals = {}
  for i, name in ipairs(names) do
    literals[i] = data.literal(name)
  end
  return literals[1] and table.concat(literals, "|") or "string"
end

---The class of a schema's values, without the prefix.
---@param schema neap.Schema
---@return string
function data.class(schema) return schema.kind .. "." .. data.word(schema.name) end

-- A partial class asks for none of its parent's fields, so one class serves for a view and for the fields to write.
local function add_group(lines, group, name, class)
  for _, inner in ipairs(group.members) do
    local step = "." .. data.word(inner.key)
    if inner.members then add_group(lines, inner, name .. step, class .. step) end
  end
  lines[#lines + 1] = ("---@class $fields.%s"):format(name)
  for _, member in ipairs(group.members) do
    local field = member.element or member
    local one = member.members and ("$%s.%s"):format(class, data.word(member.key))
      or field.type == "enum" and union(field.names)
      or member.is_list and field.type == "entity" and "number"
      or field_types.of(field).annotation
      or "number"
    local note = field.type or member.is_list and "records" or "nested fields"
    if member.is_array or member.is_list then note = (member.is_list and "list" or member.count) .. " of " .. note end
    local whole = (member.is_array or member.is_list) and "(" .. one .. ")[]" or one
    lines[#lines + 1] = ("---@field %s %s # %s"):format(key(member.key), whole, note)
  end
  lines[#lines + 1] = ("\n---@class (partial) $%s: $fields.%s\n"):format(class, name)
end

local function add_class(lines, head, members, pattern)
  lines[#lines + 1] = "---@class $" .. head
  for _, schema in ipairs(members) do
    lines[#lines + 1] = ("---@field %s $" .. pattern):format(key(schema.name), data.class(schema))
  end
  lines[#lines + 1] = ""
end

local function add_names(lines, state)
  local function alias(name, names) lines[#lines + 1] = ("---@alias $%s %s"):format(name, union(names)) end
  for _, kind in ipairs(KINDS) do
    local names = {}
    for i, schema in ipairs(schemas.list(state, kind)) do
      names[i] = schema.name
    end
    alias(kind:gsub("^.", string.upper) .. "Name", names)
  end
  alias("SystemName", tables.sorted_keys(system_names.all(state)))
  alias("PrefabName", tables.sorted_keys(state.templates))
end

---@param state neap.State
---@param prefix string of every type's name
---@return string
function data.render(state, prefix)
  local lines, components = {}, schemas.list(state, "component")
  for _, kind in ipairs { "component", "resource", "event", "relation", "grid" } do
    for _, schema in ipairs(schemas.list(state, kind)) do
      add_group(lines, schema, data.word(schema.name), data.class(schema))
    end
  end
  add_class(lines, "Components", components, "%s")
  add_class(lines, "Values", components, "%s|true|nil")
  add_class(lines, "Grids", schemas.list(state, "grid"), "%s")
  add_class(lines, "Resources", schemas.list(state, "resource"), "%s")
  -- A body's first parameter has one type, whether it is an entity or a cell.
  if schemas.list(state, "grid")[1] then
    table.insert(lines, "---@class $Grids\n---@field x integer of a cell\n---@field y integer\n---@field z integer\n")
  end
  add_names(lines, state)
  return (table.concat(lines, "\n"):gsub("%$", prefix)) .. "\n\n"
end

return data
