-- Changes the fields of a schema that is in use, for world:extend. engine/persist/reshape.h converts the data, and this
-- module declares again all that has the old fields built in: prefabs, tasks and systems.
local errors = require "neap.base.errors"
local extensions = require "neap.data.extensions"
local field_specs = require "neap.data.field_specs"
local forward = require "neap.access.forward"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local pack_data = require "neap.data.pack_data"
local prefabs = require "neap.data.prefabs"
local schemas = require "neap.data.schemas"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local tasks = require "neap.systems.tasks"
local C = native.C

local extending = {}

local KINDS = { component = true, resource = true, event = true }
local ADVICE = {
  grid = "declare a second grid of the same size",
  relation = "declare a second relation",
  index = "extend the component that it holds",
}

---Clears all that is cached by name, since a name may now refer to something else.
---@param state neap.State
function extending.clear_caches(state)
  for _, cache in ipairs { state.queries, state.loops, state.prefabs, state.bundles.schemas } do
    tables.clear(cache)
  end
  state.bundles.encoders = nil
  local resources = forward.views(state)
  for name in pairs(resources) do
    if not state.schemas[name] then resources[name] = nil end
  end
  state.published_schemas = nil
end

---As pcall, for a function that puts the world back. It has room to, even if the world is at `max_memory`.
---@param state neap.State
---@param undo function
---@return boolean, any
function extending.try_undoing(state, undo, ...)
  local was_undoing = C.neap_bridge_overdraw(state.bridge, true)
  local undone, cause = pcall(undo, ...)
  C.neap_bridge_overdraw(state.bridge, was_undoing)
  return undone, cause
end

local function update_indexes(state, schema)
  for _, index in ipairs(schemas.list(state, "index")) do
    for i, part in ipairs(index.parts) do
      if part.owner.name == schema.name then
        index.parts[i], index.searches = schema.named[part.name] or part, nil
      end
    end
  end
end

---A Lua body that has run may have met any schema, by a spawn or a search.
local function is_stale(state, name, schema)
  local system = state.named[name]
  local is_shared = system and system.parallel and not system.parallel.base
  return is_shared
    or system and (system.ctx or system.compiled or system.candidate and system.candidate.work)
    or C.neap_bridge_system_uses(state.bridge, name, schema.id)
end

local function resend_systems(state, schema)
  local stale = {}
  for name, declared in pairs(state.declared) do
    stale[name] = is_stale(state, name, schema) and declared or nil
  end
  for _, name in ipairs(tables.sorted_keys(stale)) do
    if stale[name].resend then
      stale[name].resend(stale[name].spec, true)
    else
      systems.send(state, stale[name], true)
    end
  end
end

---@param state neap.State
---@param schema neap.Schema
---@param results table<string, neap.DeclaredTask> the tasks whose result it is
local function install(state, schema, results)
  local defs = schemas.read_fields(state, schema)
  local data = native.struct("neap_data_def", { fields = native.list("neap_field_def", defs) }, defs)
  if not C.neap_bridge_reshape(state.bridge, schema.id, data) then errors.native(state) end
  schemas.replace(state, schema)
  extending.clear_caches(state)
  update_indexes(state, schema)
  prefabs.refresh(state, schema.name)
  for _, name in ipairs(tables.sorted_keys(results)) do
    if state.tasks[name] then tasks.remove(state, name) end
    tasks.send(state, name, results[name])
  end
  resend_systems(state, schema)
end

---A schema like this one, with other additions and as yet no fields.
local function successor(schema, added)
  local made = { added = added }
  for key in ("name kind id shared sparse transient within pack was source specs"):gmatch "%S+" do
    made[key] = schema[key]
  end
  return made
end

---Gives a schema other additions. If something that uses it can't take those, this raises, and it is as it was.
local function reshape(state, old, added)
  local results = {}
  for name, task in pairs(state.tasks or {}) do
    if task.spec.result == old.name then results[name] = task end
  end
  forward.one(state, old.name)
  local reshaping = C.neap_bridge_reshape_begin(state.bridge, old.id)
  if reshaping == nil then errors.native(state) end
  local function attempt(additions)
    install(state, successor(old, additions), results)
    if not C.neap_bridge_reshape_finish(state.bridge, reshaping) then errors.native(state) end
  end
  state.variables.is_redeclaring = true
  local ok, problem = pcall(attempt, added)
  if not ok then
    local undone, cause = extending.try_undoing(state, attempt, old.added)
    if not undone then problem = ("%s\nand the world's entities could not be put back: %s"):format(problem, cause) end
  end
  state.variables.is_redeclaring = nil
  C.neap_snapshot_free(reshaping)
  if not ok then error(problem, 0) end
  objects.copy_templates(state)
end

local function find(state, name)
  local schema = state.schemas[errors.name(name, "the name of what to extend")]
  if schema and KINDS[schema.kind] then return schema end
  if schema then errors.fail("the %s %s can't be extended; %s", schema.kind, name, ADVICE[schema.kind]) end
  local advice = state.pack and "; list the pack that declares it under depends" or "; declare it first"
  local hint = errors.suggest(name, state.schemas)
  errors.fail('there is no component, resource or event "%s" to extend%s', name, hint:find "mean" and hint or advice)
end

---@param state neap.State
---@param name any
---@param specs any
---@return neap.Field[] fields that are new
function extending.extend(state, name, specs)
  local old, new = find(state, name), {}
  errors.expect(specs, "table", "the fields to add to " .. name)
  local added, paths = extensions.add(old, field_specs.flatten(name, specs))
  if added then reshape(state, old, added) end
  for _, path in ipairs(paths) do
    pack_data.note(state, path)
  end
  for _, field in ipairs(state.schemas[name].fields) do
    if not old.named[field.name] then new[#new + 1] = field end
  end
  return new
end

---Takes back the extensions that were made since the world had these schemas. No system, task or prefab may still
---need them. The table is brought up to date.
---@param state neap.State
---@param before table<string, neap.Schema>
function extending.undo(state, before)
  for _, name in ipairs(tables.sorted_keys(before)) do
    local now = state.schemas[name]
    if now.added ~= before[name].added then reshape(state, now, before[name].added) end
    before[name] = state.schemas[name]
  end
end

return extending
