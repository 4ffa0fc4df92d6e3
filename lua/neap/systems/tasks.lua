-- Declaring tasks.
local closures = require "neap.sharing.closures"
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local parallel = require "neap.sharing.parallel"
local schemas = require "neap.data.schemas"
local specs = require "neap.bodies.specs"
local tables = require "neap.base.tables"
local variables = require "neap.variables"
local C = native.C

---@class neap.State
---@field tasks table<string, neap.DeclaredTask>?

---@class neap.DeclaredTask
---@field spec table
---@field source string?
---@field pack string? that declared it, if one did

local tasks = {}

local KEYS = {
  run = "function",
  kernel = "string",
  params = "table",
  input = "table",
  result = "string",
  queue = "number",
  deadline = true,
}

local function check(spec, who)
  errors.keys(spec, KEYS, who)
  if (spec.run == nil) == (spec.kernel == nil) then errors.fail("%s needs exactly one body: run or kernel", who) end
  if spec.run and spec.params then errors.fail("%s has params, which only a kernel takes; use Lua locals", who) end
  if spec.kernel and spec.input then errors.fail("%s takes its input from the kernel's columns; drop input", who) end
end

local function read_input(state, spec, who)
  local schema, def = schemas.read(state, "event", "input", spec.input, {})
  for _, field in ipairs(schema.fields) do
    if field.defaults then errors.fail("%s: %s can't have a default; one that is left out is 0", who, field.path) end
  end
  return parallel.describe(schema), def
end

---@param state neap.State
---@param name string
---@param declared neap.DeclaredTask
function tasks.send(state, name, declared)
  local who, spec, source = ('task "%s"'):format(errors.name(name, "a task's name")), declared.spec, declared.source
  check(spec, who)
  local packed = spec.run and closures.capture(variables.adopt(state, who, spec.run), who)
  local code, input = { form = "task", name = name, who = who, source = source }, nil
  if spec.input then
    code.input, input = read_input(state, spec, who)
  end
  local params, held = specs.params(spec.params, who)
  local def = native.struct("neap_task_def", {
    name = name,
    kernel = spec.kernel and errors.name(spec.kernel, who .. ": kernel"),
    params = params,
    result = spec.result and errors.name(spec.result, who .. ": result"),
    queue = spec.queue and errors.whole(spec.queue, 1, 2 ^ 32 - 1, who .. ": queue"),
    deadline = specs.own_deadline(spec, who),
    source = source,
  }, { held, input })
  local number = packed and state.system_count + 1 or 0
  closures.start(state)
  if not C.neap_bridge_task(state.bridge, def, number, input and input.fields) then errors.native(state) end
  state.tasks = state.tasks or {}
  state.tasks[name] = declared
  if not packed then return end
  code.schema, state.system_count = parallel.describe(state.schemas[spec.result]), number
  ---@type any
  local stand_in = { task = name, prepare = function() closures.refresh(state, packed, code) end }
  state.systems[-number] = stand_in
end

---@param state neap.State
---@param name string
---@param spec any
function tasks.declare(state, name, spec)
  local rival = state.pack and state.tasks and state.tasks[name]
  if rival and rival.pack and rival.pack ~= state.pack then
    local message = 'there is already a task "%s", of the pack "%s"; call this one "%s:%s"'
    errors.fail(message, name, rival.pack, state.pack, name)
  end
  tasks.send(state, name, { spec = tables.shallow(spec), source = errors.where(), pack = state.pack })
end

local function forget(state, name)
  state.tasks[name] = nil
  for number, system in pairs(state.systems) do
    if rawget(system, "task") == name then state.systems[number] = nil end
  end
end

---@param state neap.State
---@param name string
function tasks.remove(state, name)
  errors.check(state, C.neap_world_remove_task(state.handle, errors.name(name, "a task's name")))
  forget(state, name)
end

---Removes those that a pack declared. One may have gone already, with the pack of its kernel.
---@param state neap.State
---@param pack string
function tasks.remove_of(state, pack)
  for name, declared in pairs(state.tasks or {}) do
    if declared.pack == pack then
      C.neap_world_remove_task(state.handle, name)
      forget(state, name)
    end
  end
end

return tasks
