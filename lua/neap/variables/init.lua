-- Makes a script's variables part of its world's state. This module records the roots that declaring gives the world,
-- and takes the baseline from them when declaring ends: see baseline.lua.
--
-- They are the locals and globals of the files that Neap loads, and the locals inside a function given to `use`, with
-- those of a file that returns it. transfer.lua saves, hashes and restores them.
local adopt = require "neap.code.adopt"
local baseline = require "neap.variables.baseline"
local current = require "neap.code.current"
local environment = require "neap.code.environment"
local tables = require "neap.base.tables"

---@class neap.Variables
---@field baseline neap.Baseline
---@field roots table<string, neap.Root> by group and label
---@field given table<string, any> by the host, outside any script; weak
---@field counts table<string, table<string, integer>> by group and kind: the functions that have no names
---@field depth integer of declarations in progress
---@field is_dirty boolean? they had changed when the outermost began
---@field is_redeclaring boolean? what is being declared has its roots already
---@field is_setting_up boolean?
---@field has_forgotten boolean? a pack was unloaded since the baseline was taken
---@field is_suspended boolean? new code is being loaded for another state, so the baseline stays

---@class neap.State
---@field variables neap.Variables
---@field deadlines number? how many deadlines declaring may take, if not the usual number

local variables = {}

local STAGES = baseline.STAGES

---@return neap.Variables
function variables.new()
  local given = setmetatable({}, { __mode = "v" })
  return { baseline = baseline.new(), roots = {}, given = given, counts = {}, depth = 0, setup_names = {} }
end

local function group_of(state) return state.pack and ('the pack "%s"'):format(state.pack) or "script" end

variables.group_of = group_of

---Has `add` extend the baseline, and gives what it adds any loaded values that were carried for that.
local function add_late(state, add)
  local self = state.variables
  if self.baseline.carried[1] and not self.loading then return require("neap.variables.transfer").rebase(state, add) end
  add()
end

---Has the locals of setups count among the variables: see setup_locals.lua.
---@param state neap.State
---@param names neap.Name[] those so far
function variables.hold_setup_locals(state, names)
  local self = state.variables
  local root = { group = "script", label = "the locals of setups", value = {}, stage = STAGES.acts }
  self.roots["script\0" .. root.label], self.setup_locals = root, root.value
  add_late(state, function() baseline.extend(self.baseline, { root }, state.hosts or {}) end)
  self.setup_names = names
  baseline.add_setups(self.baseline, names, state.hosts or {})
end

---Adds a value from which the baseline's walk starts.
---@param state neap.State
---@param label string the same in every process
---@param value any
---@param stage "exports"|"acts"|"watches"|"rest"
function variables.add_root(state, label, value, stage)
  local self, group = state.variables, group_of(state)
  if tables.PLAIN[type(value)] or self.is_redeclaring then return end
  if self.depth > 0 then
    self.roots[group .. "\0" .. label] = { group = group, label = label, value = value, stage = STAGES[stage] }
  elseif current.state ~= state then
    self.given[label] = adopt.hosts(state, value)
  elseif self.is_setting_up and stage == "acts" and type(value) == "function" and not label:find "^setup " then
    if not self.setup_locals then variables.hold_setup_locals(state, {}) end
    self.setup_bodies = self.setup_bodies or {}
    self.setup_bodies[state.pack and label .. " of " .. group or label] = value
  end
end

---Adopts a function that the world stores, and adds it as a root. Returns the adopted copy. Anything else comes back as
---it is.
---@generic T
---@param state neap.State
---@param label string
---@param body T
---@param only_watches boolean? it can't change what a tick computes
---@return T
function variables.adopt(state, label, body, only_watches)
  if type(body) ~= "function" then return body end
  body = adopt.given(state, body)
  variables.add_root(state, label, body, only_watches and "watches" or "acts")
  return body
end

---A label for one more of the functions of a kind, such as "setup".
---@param state neap.State
---@param kind string
---@return string
function variables.numbered(state, kind)
  local all, group = state.variables.counts, group_of(state)
  all[group] = all[group] or {}
  all[group][kind] = (all[group][kind] or 0) + 1
  return ("%s %d"):format(kind, all[group][kind])
end

local function last_root(group, label, item)
  return { group = group, label = label, value = item, stage = STAGES.rest }
end

---The modules of the script and of each pack, by group.
---@param state neap.State
---@return table<string, table<string, neap.Module>>
function variables.modules(state)
  local all = { script = state.scope and state.scope.modules }
  for name, pack in pairs(state.packs.loaded) do
    all[group_of { pack = name }] = pack.modules
  end
  return all
end

local function add_late_module(state, group, name, module)
  local base, label = state.variables.baseline, baseline.module_label(name)
  local roots = { last_root(group, label, module.value) }
  for key, value in pairs(module.defined) do
    roots[#roots + 1] = last_root(group, ("%s, global %s"):format(label, key), value)
  end
  baseline.extend(base, roots, state.hosts or {})
  table.insert(base.late, base.roots[group .. "\0" .. label])
end

---Takes a new baseline, in which the variables' present values count as declared.
---@param state neap.State
function variables.take_baseline(state)
  local self, scope, roots, late = state.variables, state.scope, {}, {}
  for _, root in pairs(self.roots) do
    roots[#roots + 1] = root
  end
  roots[#roots + 1] = scope and last_root("script", "globals", scope.globals)
  for group, modules in pairs(variables.modules(state)) do
    for name, module in pairs(modules) do
      if module.late then
        late[#late + 1] = { group = group, name = name, module = module }
      elseif module.value ~= nil then
        roots[#roots + 1] = last_root(group, baseline.module_label(name), module.value)
      end
    end
  end
  self.baseline, self.has_forgotten = baseline.new(), nil
  baseline.extend(self.baseline, roots, state.hosts or {})
  table.sort(late, function(a, b) return a.module.late < b.module.late end)
  for _, each in ipairs(late) do
    add_late_module(state, each.group, each.name, each.module)
  end
  baseline.add_setups(self.baseline, self.setup_names, state.hosts or {})
end

---Gives names to the host's things that its own systems reach, such as the classes of objects.
---@param state neap.State
function variables.name_hosts(state)
  local self, roots = state.variables, {}
  for label, value in pairs(self.given) do
    if not self.baseline.roots["the host\0" .. label] then
      table.insert(roots, { group = "the host", label = label, value = value, stage = STAGES.rest, is_hosts = true })
    end
  end
  if roots[1] then baseline.extend(self.baseline, roots, state.hosts or {}) end
end

local late_count = 0

---The state's `on_module` hook. A module that is first required while the world runs is added to the baseline at once,
---and gets any loaded values that were carried for it.
---@param state neap.State
---@param name string
---@param module neap.Module
---@param pack string? whose own module it is
function variables.note_module(state, name, module, pack)
  local self = state.variables
  if self.depth > 0 then return end
  late_count = late_count + 1
  module.late = late_count
  add_late(state, function() add_late_module(state, group_of { pack = pack }, name, module) end)
end

---Forgets a pack's functions. Its variables are carried once the baseline is next taken.
---@param state neap.State
---@param pack string
function variables.forget_pack(state, pack)
  local self, group = state.variables, group_of { pack = pack }
  for id, root in pairs(self.roots) do
    if root.group == group then self.roots[id] = nil end
  end
  self.counts[group], self.has_forgotten = nil, true
end

---Has the variables of the packs that were unloaded be carried from now on.
---@param state neap.State
function variables.carry_forgotten(state)
  local self = state.variables
  if not self.has_forgotten or self.depth > 0 then return end
  require("neap.variables.transfer").rebase(state, variables.take_baseline)
end

local function finish(state, self, ok, ...)
  self.depth = self.depth - 1
  if state.scope then environment.publish_methods(state.scope.globals) end
  if self.depth == 0 and state.handle and not self.is_suspended then
    -- Changes made since the last baseline must stay changes, so they are set aside while the new one is taken.
    if self.is_dirty then
      require("neap.variables.transfer").rebase(state, variables.take_baseline)
    else
      variables.take_baseline(state)
    end
  end
  if not ok then error(..., 0) end
  return ...
end

---Calls code that declares, and then adds what it left to the baseline.
---@param state neap.State
---@param how neap.Call
---@param body function
---@param ... any
---@return any ...
function variables.declare(state, how, body, ...)
  local self = state.variables
  if self.depth == 0 then
    local changed, assigned = baseline.changes(self.baseline)
    self.is_dirty = next(changed) ~= nil or next(assigned) ~= nil or self.baseline.carried[1] ~= nil
  end
  self.depth = self.depth + 1
  return finish(state, self, pcall(current.call, state, how, body, ...))
end

return variables
