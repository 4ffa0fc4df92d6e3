-- Declaring prefabs, and declaring them again when a mod patches one.
local bundles = require "neap.data.bundles"
local errors = require "neap.base.errors"
local field_specs = require "neap.data.field_specs"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

local prefabs = {}

local function send(state, name, spec, again)
  local components = tables.shallow(bundles.for_many(state, spec))
  local from = components.from
  components.from = nil
  local bundle = from == nil and bundles.entity(state, components)
    or bundles.entity(state, errors.name(from, "from"), components)
  if not C.neap_bridge_prefab(state.bridge, name, bundle, state.numbers, again) then errors.native(state) end
end

local function copy_value(member, value)
  if member.is_list then return tables.copy(handles.copy(value), field_specs.DEPTH_LIMIT + 1) end
  return member.is_array and tables.shallow(value) or value
end

---A copy that shares nothing that a patch could edit. Objects stay the very same values.
local function copy(state, spec)
  local result = {}
  for name, fields in pairs(spec) do
    local schema = type(fields) == "table" and state.schemas[name]
    result[name] = schema and groups.map(schema, fields, copy_value) or fields
  end
  return result
end

---Declares again the prefabs in a set, and those that are made from them: each once, and after its parent.
local function resend(state, changed)
  local children, tops = {}, {}
  for name, template in pairs(state.templates) do
    local parent = template.from
    if parent then
      children[parent] = children[parent] or {}
      children[parent][name] = true
    end
  end
  for name in pairs(changed) do
    local above = state.templates[name].from
    while above and not changed[above] do
      above = state.templates[above].from
    end
    tops[name] = not above or nil
  end
  local function send_all(names)
    for _, name in ipairs(tables.sorted_keys(names)) do
      send(state, name, state.templates[name], true)
      if children[name] then send_all(children[name]) end
    end
  end
  send_all(tops)
end

---The prefabs whose tables pass a test, as a set.
local function matching(state, test)
  local names = {}
  for name, template in pairs(state.templates) do
    if test(template, name) then names[name] = true end
  end
  return names
end

local function replace(state, name, spec)
  local ancestor = rawget(spec, "from")
  while state.templates[ancestor] do
    if ancestor == name then errors.fail('the prefab "%s" would be made from itself; change its from', name) end
    ancestor = state.templates[ancestor].from
  end
  send(state, name, spec, true)
  state.templates[name] = copy(state, spec)
  resend(state, matching(state, function(template) return template.from == name end))
end

---Declares a prefab. It stays when its pack is unloaded, so the same pack may declare it again.
---@param state neap.State
---@param name any
---@param spec any
function prefabs.declare(state, name, spec)
  errors.name(name, "a prefab's name")
  errors.expect(spec, "table", "the prefab " .. name)
  local pack = state.pack and state.packs.loaded[state.pack]
  local owner = pack and state.packs.prefabs[name]
  if owner and owner ~= pack and owner.name == state.pack then
    replace(state, name, spec)
  elseif owner and owner ~= pack then
    local message = 'there is already a prefab "%s", of the pack "%s"; patch that, or call this one "%s:%s"'
    errors.fail(message, name, owner.name, state.pack, name)
  else
    send(state, name, spec, false)
    state.templates[name] = copy(state, spec)
  end
  if pack then state.packs.prefabs[name] = pack end
end

---Patches a prefab. Prefabs that derive from it follow the change, and existing entities don't.
---@param state neap.State
---@param name string
---@param edit fun(spec: table)
---@param check fun() raises unless the world may still be changed
function prefabs.patch(state, name, edit, check)
  local spec = copy(state, state.templates[name])
  edit(spec)
  check()
  replace(state, name, spec)
end

---Declares again each prefab that has a component, whose fields have changed.
---@param state neap.State
---@param component string
function prefabs.refresh(state, component)
  resend(state, matching(state, function(template) return template[component] end))
end

local function overlay(group, values, given)
  for key, value in pairs(given) do
    local member = group.keyed[key]
    local is_group = member and member.members and not member.is_list and type(value) == "table"
    if is_group then
      values[key] = overlay(member, values[key] or {}, value)
    else
      values[key] = tables.plain(value, field_specs.DEPTH_LIMIT + 2)
    end
  end
  return values
end

---A plain copy of a prefab's components, with those of the prefabs that it is made from.
---@param state neap.State
---@param name string
---@return table<string, table>
function prefabs.values(state, name)
  local spec = state.templates[name]
  local values = spec.from and prefabs.values(state, spec.from) or {}
  for component, given in pairs(spec) do
    local schema = component ~= "from" and state.schemas[component]
    if schema then
      values[component] = given and overlay(schema, values[component] or {}, given == true and {} or given) or nil
    end
  end
  return values
end

---Undoes patches, by declaring each changed prefab again as it was.
---@param state neap.State
---@param templates table<string, table> as they were
function prefabs.restore(state, templates)
  local patched = matching(state, function(now, name) return templates[name] and templates[name] ~= now end)
  tables.raw_refill(state.templates, templates)
  resend(state, patched)
end

return prefabs
