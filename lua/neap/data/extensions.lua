-- Merges what world:extend adds with a schema's own fields. All of them are in the flat form of field_specs.lua.
--
-- The result doesn't depend on the order of the extensions: fields are sorted by name anyway, and an enum's added
-- values follow its own in sorted order. So its own values keep the numbers that kernels know them by.
local errors = require "neap.base.errors"
local origin = require "neap.data.origin"
local tables = require "neap.base.tables"

---@class neap.Additions
---@field fields table<string, table>
---@field sources table<string, string> where each of those was added
---@field values table<string, table<string, true>> by field

local extensions = {}

---The part of a field's long form that lists an enum's values, if it has one.
local function enum_of(spec)
  local values = spec.of or spec
  return values[1] == "enum" and values or nil
end

local function with_values(spec, added)
  local copy = tables.copy(spec, 1)
  copy.of = tables.shallow(copy.of)
  local values, has = assert(enum_of(copy)), {}
  for i = 2, #values do
    has[values[i]] = true
  end
  for _, value in ipairs(tables.sorted_keys(added)) do
    if not has[value] then values[#values + 1] = value end
  end
  return copy
end

---@param specs table<string, table>
---@param added neap.Additions?
---@return table<string, table>
function extensions.apply(specs, added)
  if not added then return specs end
  local all = tables.shallow(added.fields)
  for name, spec in pairs(specs) do
    all[name] = spec
  end
  for name, values in pairs(added.values) do
    if all[name] and enum_of(all[name]) then all[name] = with_values(all[name], values) end
  end
  return all
end

local function is_alike(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  return origin.record(a).digest == origin.record(b).digest
end

local function without_was(spec)
  local copy = tables.shallow(spec)
  copy.was, copy.of = nil, copy.of and without_was(copy.of)
  return copy
end

---Whether an extension of an enum says nothing but its values, and what is so already.
local function only_adds_values(given, known)
  if given[1] ~= known[1] or given.of and not only_adds_values(given.of, known.of) then return false end
  for key, value in pairs(without_was(given)) do
    local present = key == "default" and known.default == nil and known[2] or known[key]
    if type(key) == "string" and key ~= "of" and not is_alike(value, present) then return false end
  end
  return true
end

local function is_within(name, group) return group ~= nil and name:sub(1, #group + 1) == group .. "." end

local function refuse(schema, name)
  local source = schema.added and schema.added.sources[name] or schema.source
  errors.fail(
    "%s.%s is already declared%s in another way, and an extension only adds; match it, or pick another name",
    schema.name,
    name,
    source and " at " .. source or ""
  )
end

---Checks that a field fits among the groups and lists that there are. A member of a list's records gets its default.
local function find_place(schema, all, name, spec)
  local default = spec.default
  for _, other in ipairs(schema.fields) do
    local known = all[other.name]
    if is_within(name, other.name) or is_within(other.name, name) then refuse(schema, other.name) end
    if is_within(name, known.records) or is_within(other.name, spec.records) then
      if known.records ~= spec.records then
        local advice = known.records and 'a list of records; add to it with { "list", of = {…} }' or "no list"
        errors.fail("%s.%s is %s", schema.name, known.records or spec.records, advice)
      end
      if spec.default ~= nil and not is_alike(spec.default, known.default) then
        errors.fail("an extension can't change the default of %s.%s; leave it out", schema.name, spec.records)
      end
      default = known.default
    end
  end
  spec.default = default
end

---Loading would give the new field the values of the one that its `was` names.
local function check_was(schema, all, name, spec)
  for _, old in ipairs(spec.was or {}) do
    if all[old] then
      local message = "`was` of %s.%s names %s, which is still a field, and an extension only adds; leave `was` out"
      errors.fail(message, schema.name, name, old)
    end
  end
end

---@param schema neap.Schema
---@param given table<string, table> the extension's fields
---@return neap.Additions? added all that is now added to the schema; nil if the extension has nothing new
---@return string[] paths of what the extension has beyond the schema's own: "Unit.armour", or "Unit.kind=dragon"
function extensions.add(schema, given)
  local added = tables.copy(schema.added or { fields = {}, sources = {}, values = {} }, 2)
  local all, paths, is_new = extensions.apply(schema.specs, schema.added), {}, false
  for _, name in ipairs(tables.sorted_keys(given)) do
    local spec, known, path = given[name], all[name], schema.name .. "." .. name
    if spec.records or not known then find_place(schema, all, name, spec) end
    if not schema.specs[name] then paths[#paths + 1] = path end
    if not known then
      check_was(schema, all, name, spec)
      added.fields[name], added.sources[name], is_new = spec, errors.where(), true
    elseif enum_of(known) and enum_of(spec) and only_adds_values(spec, known) then
      local field = schema.named[name]
      added.values[name] = tables.shallow(added.values[name] or {})
      local values = assert(enum_of(spec))
      for i = 2, #values do
        local value = errors.name(values[i], "each value of " .. path)
        if not (field.element or field).numbers[value] then
          added.values[name][value], is_new = true, true
        end
        if added.values[name][value] then paths[#paths + 1] = path .. "=" .. value end
      end
    elseif not is_alike(without_was(spec), without_was(known)) then
      refuse(schema, name)
    end
  end
  return is_new and added or nil, paths
end

return extensions
