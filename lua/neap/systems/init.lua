-- Systems and observers with Lua bodies: declaring, patching and forgetting them.
local compile = require "neap.compile"
local errors = require "neap.base.errors"
local named_threads = require "neap.systems.named_threads"
local names = require "neap.systems.names"
local native = require "neap.base.native"
local parallel = require "neap.sharing.parallel"
local rules = require "neap.access.rules"
local schedules = require "neap.systems.schedules"
local specs = require "neap.bodies.specs"
local tables = require "neap.base.tables"
local variables = require "neap.variables"
local C = native.C

---@class neap.System: neap.Grants
---@field name string
---@field source string?
---@field is_sandboxed boolean? in a worker Lua state: its body has a sandboxed pack's code
---@field number integer
---@field body function?
---@field exit function?
---@field change function?
---@field style neap.LoopStyle? nil for a `run` body
---@field takes_event boolean? its body is `on` one, and has a parameter for it
---@field found table<string, table> caches what ctx:get needs for each component
---@field ctx neap.Context? made at its first run, as is the loop
---@field loop neap.Loop?
---@field parallel neap.Capture?
---@field run_as_lua fun(): boolean puts the body back as it was declared, in place of its kernel
---@field prepare function? readies a body that runs in another Lua state
---@field thread string?
---@field input any for a manual run
---@field last_input any[]? holds the last one weakly, for the compiler to see its shape
---@field result any of a manual run
---@field candidate neap.Candidate?
---@field compiled neap.Compiled?
---@field not_compiled string? why

local systems = {}

local function style_of(spec, observes)
  if observes then return "observing" end
  if spec.run then return nil end
  return (spec.order or spec.edit) and "editing" or "plain"
end

local function describe(state, declared)
  local spec = declared.spec
  local system = rules.grants(state, spec, declared.who) --[[@as neap.System]]
  system.name, system.source, system.found = spec.name, declared.source, {}
  system.body, system.exit, system.change = spec.each or spec.run or spec.enter, spec.exit, spec.change
  system.style, system.thread = style_of(spec, declared.observes), spec.thread
  return system
end

---@class neap.Declared
---@field spec table
---@field who string
---@field observes boolean
---@field source string?
---@field pack string?
---@field declare_in_core? fun(def: any, number: integer): boolean declares it, if it is a background system
---@field resend? fun(spec: table, is_patch: boolean) and declares it again

---@param state neap.State
---@param name string
---@param kernel neap.Kernel? what is compiled for the system that takes its place
function systems.forget(state, name, kernel)
  local system = state.named[name]
  if system then compile.forget(system, kernel) end
  if system and system.parallel then parallel.forget(state, system) end
  if system then state.systems[system.number] = nil end
  state.named[name], state.declared[name], state.members = nil, nil, nil
  if state.schedules then state.schedules[name] = nil end
end

local function declare_in_core(state, declared, number, shared, patch)
  local spec = declared.spec
  return specs.with_def(declared, function(def)
    if spec.kernel or spec.members then
      return (patch and C.neap_world_patch_system or C.neap_world_system)(state.handle, def) == 0
    end
    if declared.declare_in_core then return declared.declare_in_core(def, number) end
    if spec.thread then return named_threads.declare(state, def, number, declared, patch) end
    if shared then
      local follows = shared.can_change
      return C.neap_bridge_parallel_system(state.bridge, def, number, follows, patch, parallel.PATH, parallel.CPATH)
    end
    return C.neap_bridge_system(state.bridge, def, number, spec.run ~= nil, declared.observes, patch)
  end)
end

---Adopts one of a system's functions. Saves find variables by its label. That has the bare name, unless whoever
---declares has used that for another system.
---@param state neap.State
---@param declared { spec: table, who: string, pack: string? }
---@param key string
function systems.adopt(state, declared, key)
  local spec, who = declared.spec, declared.who
  if not spec[key] or state.variables.is_redeclaring then return end
  local label = ('%s of %s"%s"'):format(key, who:match '^[^"]*', names.bare(spec.name, declared.pack))
  local id = (state.pack or "") .. "/" .. label
  state.labels = state.labels or {}
  if not state.declared[state.labels[id] or ""] then state.labels[id] = spec.name end
  if state.labels[id] ~= spec.name then label = ("%s of the other %s"):format(key, who) end
  spec[key] = variables.adopt(state, label, spec[key])
end

---@class neap.State
---@field labels table<string, string>? the system that each pack has used each label for

local function send(state, declared, patch)
  local spec, number = declared.spec, state.system_count + 1
  for _, key in ipairs(declared.declare_in_core and {} or { "each", "run", "enter", "exit", "change" }) do
    systems.adopt(state, declared, key)
  end
  local shared = spec.thread and not spec.kernel and named_threads.check(state, declared)
    or spec.parallel and parallel.check(declared)
    or nil
  local kernel = compile.ahead(state, declared, describe)
  if not declare_in_core(state, declared, number, shared, patch) then errors.native(state) end
  systems.forget(state, spec.name, kernel)
  state.declared[spec.name] = declared
  if spec.members then
    state.schedules = state.schedules or {}
    state.schedules[spec.name] = true
  end
  if spec.kernel or spec.members then return end
  local system = describe(state, declared)
  system.number, system.parallel, state.system_count = number, shared, number
  system.prepare = shared and (spec.tail and named_threads.prepare_tail or parallel.prepare)
  function system.run_as_lua() return declare_in_core(state, declared, number, shared, true) end
  state.systems[number], state.named[spec.name] = system, system
  if compile.applies(declared) then return compile.adopt(system, spec, kernel) end
  system.not_compiled = spec.tail and "it is a tail" or nil
end

systems.send = send

---A new system's table, with its full name. One with no good name comes back as it is, to be refused.
---@param state neap.State
---@param spec any
---@return any
function systems.with_full_name(state, spec)
  if type(spec) ~= "table" or type(spec.name) ~= "string" or not state.pack then return spec end
  local copy = tables.shallow(spec)
  copy.name = names.full(state, spec.name)
  return copy
end

---@param state neap.State
---@param spec any
---@param observes boolean
function systems.declare(state, spec, observes)
  spec = systems.with_full_name(state, spec)
  local who = specs.check(spec, observes)
  local source = errors.where()
  local declared = { spec = specs.copy(spec), who = who, observes = observes, source = source, pack = state.pack }
  schedules.send(state, declared, false, send)
end

---@param state neap.State
---@param name any
---@param members any
function systems.declare_schedule(state, name, members)
  local spec = systems.with_full_name(state, { name = name, members = members })
  local who, source = schedules.check(spec), errors.where()
  local declared = { spec = specs.copy(spec), who = who, observes = false, source = source, pack = state.pack }
  schedules.send(state, declared, false, send)
end

---Lets the schedules that list a removed system go on without it.
---@param state neap.State
---@param name string
function systems.excuse(state, name) schedules.excuse(state, name, send) end

---Declares a system again, with its table as `edit` leaves a copy of it. If that is refused, the old one stays.
---@param state neap.State
---@param name string
---@param edit fun(spec: table)
function systems.rewrite(state, name, edit)
  local declared = tables.shallow(state.declared[name])
  local spec = specs.copy(declared.spec)
  edit(spec)
  if declared.resend then return declared.resend(spec, true) end
  if declared.spec.members then
    schedules.check(spec)
  else
    specs.check(spec, declared.observes)
  end
  declared.spec = specs.copy(spec)
  schedules.send(state, declared, true, send)
end

---Lets a patch edit a system's table. This is the one place where code is handed the bodies that another has declared.
local function hand_over(declared, spec, edit)
  local bare = names.bare(spec.name, declared.pack)
  spec.name = bare
  edit(spec)
  if spec.name == bare then spec.name = declared.spec.name end
end

---@param state neap.State
---@param name string
---@param edit fun(spec: table)
---@param check fun() raises unless the world may still be changed
function systems.patch(state, name, edit, check)
  local declared = state.declared[name]
  systems.rewrite(state, name, function(spec)
    hand_over(declared, spec, edit)
    check()
    if spec.name ~= name then errors.fail("a patch can't rename %s; remove it and declare another", declared.who) end
    names.qualify(state, declared, spec)
  end)
end

return systems
