-- Flattens the table that declares a schema's fields: each nested field gets a dotted name and a long form of its own.
--
-- A table with a first element is a long form, such as `{ "f32", default = 1 }`, and any other is a group. So a
-- group's members may be named like the long form's keys. A list of records becomes a list for each member.
local errors = require "neap.base.errors"
local field_types = require "neap.data.field_types"
local tables = require "neap.base.tables"

local field_specs = {}

local DEPTH_LIMIT = 32
field_specs.DEPTH_LIMIT = DEPTH_LIMIT

local function is_group(spec) return type(spec) == "table" and rawget(spec, 1) == nil end

local function declares(spec)
  return is_group(spec) or field_types.named[type(spec) == "table" and spec[1] or spec] ~= nil
end

---Checks a `was`, and gives it as a list.
---@param was any
---@param path string
---@param name string the present one
---@param is_field boolean?
---@return string[]
function field_specs.old_names(was, path, name, is_field)
  local what = ("`was` of %s"):format(path)
  local names = type(was) == "table" and errors.names(was, what) or { was ~= nil and errors.name(was, what) or nil }
  for _, old in ipairs(names) do
    local parts = is_field and old:gsub("([^.])%.%f[^.%z]", "%1") or old
    if old == name or parts:find "[^%w_:\128-\255-]" then
      errors.fail("%s must be an earlier name of it, not %s", what, errors.show(old))
    end
  end
  return names
end

---All the dotted names that a member may have had. An earlier name with no dot is that of a member of the same group,
---or else of a field that was not nested.
local function earlier_names(walk, above, key, was)
  local name = above.prefix .. key
  local own, names = field_specs.old_names(was, walk.owner .. "." .. name, name, true), {}
  for _, prefix in ipairs { above.prefix, unpack(above.earlier) } do
    for _, old in ipairs { key, unpack(own) } do
      if not old:find(".", 1, true) and prefix .. old ~= name then names[#names + 1] = prefix .. old end
    end
  end
  for _, old in ipairs(own) do
    if old:find(".", 1, true) or above.depth > 0 and walk.specs[old] == nil then names[#names + 1] = old end
  end
  return names
end

local ADVICE = {
  count = 'an array starts with its type, as in { "f32", count = 4 }, and records go in { "list", of = {…} }',
  default = 'a default follows a field\'s type, as in { "f32", default = 1 }',
}

local function check_member(walk, above, key, spec)
  local owner = (walk.owner .. "." .. above.prefix):sub(1, -2)
  errors.name(key, "each field name of " .. owner .. ', as in { x = "f32" },')
  if key:find(".", 1, true) then
    errors.fail('%s: bad field name %s; nest fields as in { home = { x = "f32" } }', owner, errors.show(key))
  end
  if above.depth > 0 and ADVICE[key] and type(spec) ~= "table" and not declares(spec) then
    errors.fail("%s has the %s %s but no type; %s", owner, key, errors.show(spec), ADVICE[key])
  end
  if above.depth > DEPTH_LIMIT then
    errors.fail("%s has fields nested over %d deep; does a table hold itself?", walk.owner, DEPTH_LIMIT)
  end
end

local add_members

local function add_group(walk, above, key, spec, list)
  local members, was = tables.shallow(spec), list and list.was
  if not (list or declares(members.was)) then
    members.was, was = nil, members.was
  end
  if next(members) == nil then
    local advice = 'write { "list", of = "f32" } for a list, { x = "f32" } for nested fields, or "object" for any table'
    errors.fail("%s.%s%s has no type; %s", walk.owner, above.prefix, key, advice)
  end
  local group = { prefix = above.prefix .. key .. ".", earlier = {}, depth = above.depth + 1 }
  group.list = above.list or list and { records = above.prefix .. key, default = list.default }
  for i, name in ipairs(earlier_names(walk, above, key, was)) do
    group.earlier[i] = name .. "."
  end
  add_members(walk, group, members)
end

local LIST_KEYS = { true, of = true, default = "table", was = true }

local function check_list(path, above, spec)
  if spec.of == nil then
    errors.fail(
      '%s needs the type of its elements, as in { "list", of = "f32" } or { "list", of = { x = "f32" } }',
      path
    )
  end
  errors.keys(spec, LIST_KEYS, path)
  if above.list then errors.fail("%s is a list within a list; make its elements entities, or use an object", path) end
end

local function check_element(path, spec)
  if spec[1] == "list" or spec[1] == "object" then
    errors.fail(
      '%s is in a list, which can\'t hold a%s; use an "object" in place of the list',
      path,
      spec[1] == "list" and " list" or "n object"
    )
  end
  if spec.count then errors.fail("%s is in a list, which can't hold an array; use nested fields", path) end
end

local function long_form(spec) return type(spec) == "table" and tables.shallow(spec) or { spec } end

local function add_field(walk, above, key, spec)
  local path = walk.owner .. "." .. above.prefix .. key
  if spec[1] == "list" or type(spec[1]) == "table" then check_list(path, above, spec) end
  if spec[1] == "list" and is_group(spec.of) then return add_group(walk, above, key, spec.of, spec) end
  if above.list then
    spec = { "list", of = spec, was = spec.was, records = above.list.records, default = above.list.default }
  end
  if spec[1] == "list" then
    spec.of = long_form(spec.of)
    check_element(path, spec.of)
  end
  walk.flat[above.prefix .. key], spec.was = spec, earlier_names(walk, above, key, spec.was)
end

function add_members(walk, above, specs)
  for _, key in ipairs(tables.sorted_keys(specs)) do
    local spec = specs[key]
    check_member(walk, above, key, spec)
    if is_group(spec) then
      add_group(walk, above, key, spec)
    else
      add_field(walk, above, key, long_form(spec))
    end
  end
end

---@param owner string the schema's name
---@param specs table
---@return table<string, table> flat by dotted name, each with `was` as a list
function field_specs.flatten(owner, specs)
  local walk = { owner = owner, specs = specs, flat = {} }
  add_members(walk, { prefix = "", earlier = {}, depth = 0 }, specs)
  return walk.flat
end

local function add(specs, name, spec)
  local key, rest = name:match "^(.-)%.(.*)"
  specs[key or name] = specs[key or name] or key and {} or spec
  if key and is_group(specs[key]) then return add(specs[key], rest, spec) end
  return not key and specs[name] or nil
end

---Adds one of the long forms that `flatten` gives to a table that declares fields, unless another has its place.
---@param specs table
---@param name string
---@param spec table
function field_specs.add(specs, name, spec)
  local list = add(specs, spec.records or name, spec.records and { "list", of = {} } or spec)
  if spec.records and list and list[1] == "list" and is_group(list.of) then
    add(list.of, name:sub(#spec.records + 2), spec.of)
  end
end

return field_specs
