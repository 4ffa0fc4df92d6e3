-- Nested fields. The core knows only flat fields, with dotted names such as "home.x". Lua sees the fields whose names
-- start alike as a group, such as `home`. A schema is the group of all its fields.
--
-- A list of records is a group too. Each of its fields is a list, which holds one member of every record.
local tables = require "neap.base.tables"

---@class neap.Group
---@field name string from its schema on, as "home"
---@field path string as "Unit.home"
---@field key string in the group above
---@field keys string[] that lead to it from its schema
---@field members neap.Member[] sorted by key
---@field keyed table<string, neap.Member>
---@field groups neap.Group[] those among its members, but for lists
---@field fields neap.Field[] at any depth, in the schema's order
---@field is_list boolean? it is a list of records, whose members these are
---@field columns neap.Field[]? a list's fields
---@field log neap.ListLog?
---@field replacements neap.Replacements?

---@alias neap.Member neap.Field|neap.Group only a group has `members`

local groups = {}

local function by_key(a, b) return a.key < b.key end

local function enrol(group, member)
  group.keyed[member.key], group.members[#group.members + 1] = member, member
  return member
end

local function subgroup(group, field, depth)
  local keys = { unpack(field.keys, 1, depth) }
  local made = { name = table.concat(keys, "."), key = keys[depth], keys = keys, members = {}, keyed = {}, fields = {} }
  made.path = field.path:sub(1, #field.path - #field.name) .. made.name
  if field.records == made.name then
    made.is_list, made.columns = true, made.fields
  end
  return enrol(group, made)
end

local function sort(group)
  table.sort(group.members, by_key)
  group.groups = {}
  for _, member in ipairs(group.members) do
    if member.members and not member.is_list then table.insert(group.groups, member) end
    if member.members then sort(member) end
  end
end

---Gives a schema that has its `fields` the tables by which they are found.
---@param schema table
---@return neap.Schema
function groups.build(schema)
  schema.named, schema.members, schema.keyed = {}, {}, {}
  for _, field in ipairs(schema.fields) do
    schema.named[field.name], field.keys, field.owner = field, {}, schema
    for key in field.name:gmatch "[^.]+" do
      field.keys[#field.keys + 1], field.key = key, key
    end
    local group = schema
    for depth = 1, #field.keys - 1 do
      group = group.keyed[field.keys[depth]] or subgroup(group, field, depth)
      table.insert(group.fields, field)
      if group.is_list then
        field.column, schema.has_records = #group.fields, true
      end
    end
    if field.element and not field.records then
      field.is_list, field.columns, field.column = true, { field }, 1
    end
    enrol(group, field)
  end
  sort(schema)
  return schema
end

---The field or group with a name such as "home.x", if there is one.
---@param schema neap.Schema
---@param name string
---@return neap.Member?
function groups.find(schema, name)
  ---@type any
  local member = schema
  for key in (name .. "."):gmatch "(.-)%." do
    member = member and member.keyed and member.keyed[key]
  end
  return member
end

---The fields and lists of a schema or a group, at any depth; or else just the field or list that is given.
---@param member any
---@param into any[]?
---@return any[]
function groups.leaves(member, into)
  into = into or {}
  if member.is_list or not member.members then into[#into + 1] = member end
  for _, inner in ipairs(not member.is_list and member.members or {}) do
    groups.leaves(inner, into)
  end
  return into
end

---A member's value in a table of its whole schema.
---@param record any
---@param member neap.Member
---@return any
function groups.value(record, member)
  for _, key in ipairs(member.keys) do
    if type(record) ~= "table" then return nil end
    record = record[key]
  end
  return record
end

---A table of a schema's fields that has only this member.
---@param member neap.Member
---@param value any
---@return table
function groups.only(member, value)
  for depth = #member.keys, 1, -1 do
    value = { [member.keys[depth]] = value }
  end
  return value
end

---A copy of a table of a group's fields, with `convert(member, value)` for each field and list that it has.
---@param group neap.Group|neap.Schema
---@param given table
---@param convert fun(member: any, value: any): any
---@return table
function groups.map(group, given, convert)
  local copy = tables.shallow(given)
  for _, member in ipairs(group.members) do
    local value = copy[member.key]
    if (member.is_list or not member.members) and value ~= nil then
      copy[member.key] = convert(member, value)
    elseif type(value) == "table" then
      copy[member.key] = groups.map(member --[[@as neap.Group]], value, convert)
    end
  end
  return copy
end

return groups
