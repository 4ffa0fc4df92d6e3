-- Reads and writes the fields that a person names, at the prompt or in the browser. It also works in a paused tick.
local errors = require "neap.base.errors"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local values = require "neap.data.values"
local views = require "neap.access.views"

---@class neap.Inspected
---@field world neap.World
---@field state neap.State the present one, which a reload replaces

local records = {}

---@class neap.Selection
---@field id number? an entity's; without one, `schema` is a resource or a grid
---@field at number[]? a cell's coordinates
---@field schema neap.Schema?
---@field field any a field or a group
---@field index integer? in an array or a list
---@field part any a member of the record at that index

---The field, group or list that a name such as "home.x" stands for.
---@param schema neap.Schema
---@param name string
---@return any
function records.member(schema, name)
  local member = groups.find(schema, name) or values.refuse_field(schema, name) --[[@as any]]
  local list = groups.find(schema, (member.fields and member.fields[1] or member).records or name) --[[@as any]]
  if list ~= member then errors.fail("%s is a list; name one record, as in %s[1]", list.path, list.path) end
  return member
end

---Narrows a subject that has a schema to what a path such as ".home.x" or ".slots[2]" names.
---@param subject neap.Selection
---@param path string
---@return neap.Selection
function records.narrow(subject, path)
  local name, index, part = path:match "^%.(.-)%[(%d+)%]%.?(.*)$"
  name = name or path:match "^%.(.*)"
  if not name then return subject end
  local field = records.member(subject.schema, name)
  subject.field, subject.index = field, tonumber(index)
  if not index then return subject end
  if not (field.is_array or field.is_list) then errors.fail("%s is not an array or a list", field.path) end
  if field.is_array and (subject.index < 1 or subject.index > field.count) then
    values.refuse_index(field, subject.index)
  end
  if part ~= "" then
    subject.part = groups.find(subject.schema, name .. "." .. part)
      or values.refuse_field(subject.schema, name .. "." .. part)
  end
  return subject
end

---What a subject with an index is called, and what describes it.
---@param subject neap.Selection
---@return string
---@return any
function records.element(subject)
  local field, part = subject.field, subject.part or subject.field
  return ("%s[%d]%s"):format(field.path, subject.index, part.path:sub(#field.path + 1)), part
end

---Where a subject with an index is in the value of its array or list: a table, if there is one, and a key.
---@param subject neap.Selection
---@param list table
---@return table?
---@return any
function records.slot(subject, list)
  ---@type any, any
  local holder, key = list, subject.index
  for depth = #subject.field.keys + 1, subject.part and #subject.part.keys or 0 do
    holder, key = holder and holder[key], subject.part.keys[depth]
  end
  return holder, key
end

---A plain copy of a resource or a cell, or of an entity's component if it has that.
---@param session neap.Inspected
---@param schema neap.Schema
---@param id number?
---@param at number[]?
---@return table?
function records.copy(session, schema, id, at)
  if at then return handles.copy_member(schema, session.world:cell(schema.name, unpack(at))) end
  if id then return (session.world:get(id, schema.name)) end
  return handles.copy_member(schema, session.world.res[schema.name])
end

---The table of fields to write so that the subject gets the value.
local function fields_of(subject, record, value)
  local field = subject.field
  if not field then return value end
  -- A table can't hold a nil, but false stands for no entity too.
  if rawequal(value, nil) and not (field.is_list and subject.index and not subject.part) then
    local part = subject.part and subject.part.element or subject.part or field
    if part.members then values.refuse_group(part, value) end
    if part.type ~= "entity" then values.refuse(part, value) end
    value = false
  end
  if not subject.index then return groups.only(field, value) end
  local holder, key = records.slot(subject, groups.value(record, field))
  if not holder then return errors.fail("%s has no element %d", field.path, subject.index) end
  holder[key] = value
  return groups.only(field, groups.value(record, field))
end

---@param session neap.Inspected
---@param subject neap.Selection
---@param value any
function records.write(session, subject, value)
  local world, id, name = session.world, subject.id, subject.schema.name
  local record = records.copy(session, subject.schema, id, subject.at)
  if not record then errors.fail("entity %.0f has no %s; add it with world:add", id, name) end
  local fields = fields_of(subject, record, value) --[[@as table]]
  if id then
    world:set(id, name, fields)
  elseif subject.at then
    views.assign(session.state, world:cell(name, unpack(subject.at)), name, fields)
  else
    world.res[name] = fields
  end
end

return records
