-- Makes declaring atomic: if a script or a pack raises, the world is rolled back. This module restores the Lua state,
-- systems, tasks and packs, and engine/persist/checkpoint.h restores the data and the other declarations.
local errors = require "neap.base.errors"
local extending = require "neap.world.extending"
local loading = require "neap.packs.loading"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local prefabs = require "neap.data.prefabs"
local states = require "neap.data.state"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local tasks = require "neap.systems.tasks"
local variables = require "neap.variables"
local C, core = native.C, native.core

---@class neap.State
---@field has_checkpoint boolean?
---@field mod_list "awaited"|"loaded"|nil the command line's, which follows the script; until then no pack is finalized

local checkpoint = {}

-- The state's fields that declaring can change, each with how many levels deep it must be copied.
local STATE_KEYS =
  { camera = 0, subscriptions = 1, started = 0, drew_declaring = 0, migrations = 0, pack_setups = 1, packs = 2 }
for key in ("templates setups closers load_hooks metrics metric_names data_tables layers params"):gmatch "%S+" do
  STATE_KEYS[key] = 1
end
STATE_KEYS.thread_inits, STATE_KEYS.pack_data = 1, 2
STATE_KEYS.phases, STATE_KEYS.patches = 1, 2
local VARIABLES_KEYS = { roots = 1, counts = 2, setup_names = 1 }
-- Likewise in reload/declaration_log.lua's log, and in its entry for the script that is declaring.
local LOG_KEYS, SCRIPT_KEYS = { begun = 0, switches = 1 }, { entries = 1 }

---Restores a table's contents in place, since others may hold a reference to it.
local function refill(target, saved, depth)
  if depth == 0 or type(target) ~= "table" or type(saved) ~= "table" then return saved end
  for key in pairs(target) do
    if saved[key] == nil then target[key] = nil end
  end
  for key, item in pairs(saved) do
    target[key] = refill(target[key], item, depth - 1)
  end
  return target
end

---@return fun() put_back
local function note(owner, keys)
  local saved = {}
  for key, depth in pairs(keys) do
    saved[key] = tables.copy(owner[key], depth)
  end
  return function()
    for key, depth in pairs(keys) do
      owner[key] = refill(owner[key], saved[key], depth)
    end
  end
end

local function take(state)
  local log = state.declaration_log or {}
  return {
    variables = require("neap.variables.transfer").extract(state, true),
    modules = tables.shallow(state.scope and state.scope.modules or {}),
    declared = tables.shallow(state.declared),
    tasks = tables.shallow(state.tasks or {}),
    templates = tables.shallow(state.templates),
    schemas = tables.shallow(state.schemas),
    packs = tables.shallow(state.packs.loaded),
    put_state_back = note(state, STATE_KEYS),
    put_roots_back = note(state.variables, VARIABLES_KEYS),
    put_log_back = note(log, LOG_KEYS),
    put_script_back = note(log.script or {}, SCRIPT_KEYS),
  }
end

---Removes the systems and tasks that are new, and each system that can't be patched back to its old declaration.
local function remove_new(state, before)
  for _, name in ipairs(tables.sorted_keys(state.declared)) do
    local now, was = state.declared[name], before.declared[name]
    if
      now ~= was and not (was and was.observes == now.observes and not (was.declare_in_core or now.declare_in_core))
    then
      core.remove_system(state.vm, state.dispatch, name)
      systems.forget(state, name)
    end
  end
  for _, name in ipairs(tables.sorted_keys(state.tasks or {})) do
    if state.tasks[name] ~= before.tasks[name] then tasks.remove(state, name) end
  end
end

local function declare_old(state, before)
  for _, name in ipairs(tables.sorted_keys(before.declared)) do
    local was, now = before.declared[name], state.declared[name]
    if was ~= now and was.resend then was.resend(was.spec, false) end
    if was ~= now and not was.resend then systems.send(state, was, now ~= nil) end
  end
  for _, name in ipairs(tables.sorted_keys(before.tasks)) do
    if not state.tasks[name] then tasks.send(state, name, before.tasks[name]) end
  end
end

local function restore(state, before, saved)
  before.put_log_back()
  before.put_script_back()
  remove_new(state, before)
  loading.bring_back(state, before.packs)
  prefabs.restore(state, before.templates)
  declare_old(state, before)
  loading.keep_only(state, before.packs)
  extending.undo(state, before.schemas)
  if not C.neap_bridge_checkpoint_restore(state.bridge, saved) then errors.native(state) end
  before.put_state_back()
  refill(state.schemas, before.schemas, 1)
  before.put_roots_back()
  extending.clear_caches(state)
  states.show_origin(state)
  for name in pairs(state.scope and state.scope.modules or {}) do
    if not before.modules[name] then
      state.scope.modules[name], package.loaded[name] = nil, nil
    end
  end
  require("neap.variables.transfer").reapply(state, before.variables, true)
  objects.copy_templates(state)
end

---Packs are finalized as the outermost declaration ends, so that they see all that a script goes on to declare. What
---they do is no part of that script, so it is kept out of the log.
local function declare_and_finalize(state, body, is_outermost)
  body()
  if not (is_outermost and state.handle) or state.mod_list == "awaited" then return end
  local log = state.declaration_log or {}
  local was_inside = log.inside
  log.inside = true
  local ok, problem = pcall(loading.finalize, state)
  log.inside = was_inside
  if not ok then error(problem, 0) end
end

---Calls `body` with a checkpoint of the core's, and whether there is another already.
local function with_checkpoint(state, body)
  local saved, is_nested = C.neap_bridge_checkpoint(state.bridge), state.has_checkpoint
  if saved == nil then errors.native(state) end
  state.has_checkpoint = true
  local ok, problem = pcall(body, saved, is_nested)
  state.has_checkpoint = is_nested
  C.neap_bridge_checkpoint_free(state.bridge, saved)
  if not ok then error(problem, 0) end
end

local function attempt(state, body)
  local before = take(state)
  with_checkpoint(state, function(saved, is_nested)
    local ok, problem = pcall(declare_and_finalize, state, body, not is_nested)
    if not ok and state.handle then
      local undone, cause = extending.try_undoing(state, restore, state, before, saved)
      if not undone then problem = ("%s\nand what it did could not all be undone: %s"):format(problem, cause) end
    end
    if not ok then error(problem, 0) end
  end)
end

---Calls a function, and then puts back the world's data and variables. What it has declared stays.
---@param state neap.State
---@param body fun()
function checkpoint.keep_data(state, body)
  local transfer = require "neap.variables.transfer"
  local held = transfer.extract(state, true)
  with_checkpoint(state, function(saved)
    local ok, problem = pcall(body)
    if state.handle then
      if not C.neap_bridge_checkpoint_restore_data(state.bridge, saved) then errors.native(state) end
      states.show_origin(state)
      transfer.reapply(state, held, true)
      objects.copy_templates(state)
    end
    if not ok then error(problem, 0) end
  end)
end

---Calls a function that declares. If it raises, so does this, with the world as it was.
---@param state neap.State
---@param body fun()
function checkpoint.declare(state, body) variables.declare(state, {}, attempt, state, body) end

return checkpoint
