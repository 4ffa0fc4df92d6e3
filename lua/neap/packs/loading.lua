-- Loads resolved packs into a world, and unloads them.
local adopt = require "neap.code.adopt"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local libraries = require "neap.packs.libraries"
local metrics = require "neap.access.metrics"
local native = require "neap.base.native"
local patches = require "neap.packs.patches"
local queries = require "neap.access.queries"
local resolve = require "neap.packs.resolve"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local tasks = require "neap.systems.tasks"
local upgrades = require "neap.packs.upgrades"
local variables = require "neap.variables"
local C = native.C

---@class neap.Packs
---@field loaded table<string, neap.Pack>
---@field order neap.Pack[] the same, as they were loaded
---@field unfinished neap.Pack[] those whose `finalize` has yet to run
---@field setups table<function, neap.Pack> the pack of each setup
---@field hooks table<function, string> the name of the pack that gave each to `on_load` or `on_close`
---@field prefabs table<string, neap.Pack> which declared each; it may since have been unloaded
---@field scripts table<string, string> the pack's name for each file that has declared anything

---@class neap.Pack
---@field has_spawned boolean? while it declared

---@class neap.State
---@field packs neap.Packs

local loading = {}

---Calls `body` so that the systems and setups that it declares are the pack's.
local function call_as(state, pack, how, body, ...)
  local outer, first = state.pack, #state.setups + 1
  state.pack = pack.name
  local ok, problem = pcall(current.call, state, how, body, state.world, ...)
  state.pack = outer
  for _, script in ipairs(pack.scripts) do
    state.packs.scripts[script] = pack.name
  end
  for i = first, #state.setups do
    local setup = state.setups[i]
    state.setups[i] = function()
      local done, cause = call_as(state, pack, {}, setup)
      if not done then errors.fail('a setup of the pack "%s" failed: %s', pack.name, cause) end
    end
    state.packs.setups[state.setups[i]] = pack
  end
  return ok, tostring(problem)
end

---Adds the pack's name after each location in a message that lies in another pack's file, so that a clash names both
---packs.
local function credit(state, pack, message)
  for script, name in pairs(state.packs.scripts) do
    if name ~= pack.name then
      message = message:gsub(script:gsub("%p", "%%%0") .. ":%d+", ('%%0 (pack "%s")'):format(name))
    end
  end
  return message
end

---Removes the hooks that a pack gave from a list, and returns them.
local function take_hooks(state, list, name)
  local taken = {}
  for i = #list, 1, -1 do
    if state.packs.hooks[list[i]] == name then table.insert(taken, 1, table.remove(list, i)) end
  end
  return taken
end

---Removes a pack's metrics, tables, views and hooks. Its `on_close` is called, as this is its last chance.
---@return any problem the first failure of that
local function remove_watchers(state, name)
  local first
  for _, hook in ipairs(take_hooks(state, state.closers, name)) do
    if state.started and state.handle then
      local ok, problem = pcall(current.call, state, { deadlines = current.SETUP_DEADLINES }, hook, state.world)
      if not ok then first = first or problem end
    end
  end
  take_hooks(state, state.load_hooks or {}, name)
  for hook, owner in pairs(state.packs.hooks) do
    if owner == name then state.packs.hooks[hook] = nil end
  end
  metrics.remove_of(state, name)
  for key, declared in pairs(state.data_tables or {}) do
    if declared.pack == name then state.data_tables[key] = nil end
  end
  for i = #(state.layers or {}), 1, -1 do
    if state.layers[i].pack == name then table.remove(state.layers, i) end
  end
  state.layers = state.layers and state.layers[1] and state.layers
  return first
end

---Removes all of a pack's code, even if its `on_close` or an observer's `exit` fails.
---@param state neap.State
---@param name string
---@return any problem the first such failure
function loading.remove(state, name)
  local packs, before, first = state.packs, ffi.new("size_t[1]", 2 ^ 53), remove_watchers(state, name)
  local pack = packs.loaded[name]
  if pack then patches.remove_of(state, name) end
  while state.handle do
    local system = native.text(C.neap_bridge_pack_system(state.bridge, name, before))
    if not system then break end
    local ok, problem = pcall(state.world.remove_system, state.world, system)
    state.origin.removed[system] = nil
    if not ok then first = first or problem end
  end
  if state.handle then tasks.remove_of(state, name) end
  for i = #state.setups, 1, -1 do
    if pack and packs.setups[state.setups[i]] == pack then table.remove(state.setups, i) end
  end
  if pack and pack.registered and state.handle then
    errors.check(state, C.neap_world_unload_pack(state.handle, name))
  end
  packs.loaded[name] = nil
  for _, list in ipairs { packs.order, packs.unfinished } do
    for i = #list, 1, -1 do
      if list[i] == pack then table.remove(list, i) end
    end
  end
  if state.migrations then
    state.migrations = tables.shallow(state.migrations)
    state.migrations[name] = nil
  end
  variables.forget_pack(state, name)
  return first
end

---@return string? problem
local function register(state, pack)
  local opened = pack.opened
  pack.opened, pack.declared_from = nil, #pack.scripts
  state.packs.loaded[pack.name] = pack
  table.insert(state.packs.order, pack)
  if pack.finalize then table.insert(state.packs.unfinished, pack) end
  if not opened then return end
  pack.registered = C.neap_bridge_pack_register(state.bridge, opened)
  if not pack.registered then return states.core_error(state) end
end

---Makes each function under `migrate` run as the pack's.
local function adopt_migrations(state, pack)
  for _, migration in ipairs(pack.migrations or {}) do
    local body = variables.adopt(state, "migration " .. migration.version, migration.body, true)
    function migration.body(_, old)
      local ok, problem = call_as(state, pack, {}, body, old)
      if not ok then error(problem, 0) end
    end
  end
end

---@param hook "declare"|"finalize"
---@return string? problem
local function declare(state, pack, hook)
  if not (pack[hook] or pack.exports or pack.migrations and pack.migrations[1]) then return end
  local how = { deadlines = 1, stream = (hook == "declare" and "pack " or "finalize ") .. pack.name, declares = true }
  local count = queries.count(state)
  local ok, problem = call_as(state, pack, how, function(world)
    variables.add_root(state, "globals", pack.globals, "rest")
    variables.add_root(state, "exports", pack.exports, "exports")
    if hook == "declare" then adopt_migrations(state, pack) end
    if pack[hook] then adopt.given(state, pack[hook])(world) end
  end)
  pack.declared_from = #pack.scripts
  pack.has_spawned = pack.has_spawned or state.handle and queries.count(state) > count
  if ok then return end
  if not pack.library and problem:find(('unknown kernel "%s.'):format(pack.name), 1, true) then
    local path = libraries.path(pack, "baseline")
    return ("it runs a kernel of its own, but %s is missing; copy the whole pack"):format(path)
  end
  return ("its %s failed: %s"):format(hook, credit(state, pack, problem))
end

---Loads the kernels of any of these packs that have been unloaded, to undo a failed declaration.
---@param state neap.State
---@param packs table<string, neap.Pack>
function loading.bring_back(state, packs)
  for name, pack in pairs(packs) do
    if pack.registered and not state.packs.loaded[name] then
      errors.check(state, C.neap_world_load_pack(state.handle, pack.library))
    end
  end
end

---Unloads the kernels of all packs but these. No system may still use them.
---@param state neap.State
---@param packs table<string, neap.Pack>
function loading.keep_only(state, packs)
  for name, pack in pairs(state.packs.loaded) do
    if pack.registered and not packs[name] then errors.check(state, C.neap_world_unload_pack(state.handle, name)) end
  end
end

---Loads the packs and what they depend on. If it raises, what they have done is left for the caller to undo.
---@param state neap.State
---@param requests string[]
---@param folder string? to look in first
function loading.load(state, requests, folder)
  local packs = resolve.packs(state, state.packs.loaded, requests, folder)
  local function check(pack, problem)
    if not problem then return end
    for _, each in ipairs(packs) do
      resolve.close(each)
    end
    errors.fail('can\'t load the pack "%s": %s', pack.name, problem)
  end
  for _, pack in ipairs(packs) do
    check(pack, state.pack and ('"%s" asks for it while declaring; list it under depends instead'):format(state.pack))
    check(pack, upgrades.check_late(state, pack))
    check(pack, register(state, pack))
  end
  for _, pack in ipairs(packs) do
    check(pack, declare(state, pack, "declare"))
  end
end

---Calls each `finalize` that is waiting. If it raises, what they have done is left for the caller to undo.
---@param state neap.State
function loading.finalize(state)
  local waiting = state.packs.unfinished
  while waiting[1] do
    local pack = table.remove(waiting, 1)
    local problem = declare(state, pack, "finalize")
    if problem then errors.fail('can\'t load the pack "%s": %s', pack.name, problem) end
  end
end

return loading
