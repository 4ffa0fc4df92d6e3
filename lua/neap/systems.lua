-- Systems and observers with Lua bodies: declaring them, and running one when the core asks.
local context = require "neap.context"
local errors = require "neap.errors"
local loops = require "neap.loops"
local native = require "neap.native"
local specs = require "neap.specs"
local states = require "neap.state"
local C, guard = native.C, native.core.guard

---@class neap.System
---@field state neap.State
---@field name string
---@field who string how messages name it
---@field source string?
---@field number integer
---@field body function?
---@field exit function?
---@field style neap.LoopStyle? nil for a `run` body
---@field terms neap.Term[]
---@field resources table<string, boolean> whether it writes each
---@field lookups table<string, boolean> whether it edits each
---@field up string[]?
---@field found table<string, table> the lookups that it has used
---@field emits table<string, true>
---@field consumes table<string, true>
---@field reductions table<string, integer>
---@field ctx neap.Context? made at its first run, as is the loop
---@field loop neap.Loop?
---@field input any for a manual run
---@field result any of a manual run

local systems = {}

local function mark(set, names, value, wanted)
  for _, name in ipairs(names or {}) do
    if not wanted or wanted(name) then set[name] = value end
  end
  return set
end

local function style_of(spec, observes)
  if observes then return "observing" end
  if spec.run then return nil end
  return spec.order and "ordered" or spec.edit and "editing" or "plain"
end

local function describe(state, declared)
  local spec = declared.spec
  local function is_resource(name) return state.schemas[name].kind == "resource" end
  local resources = mark(mark({}, spec.read, false, is_resource), spec.changed, false, is_resource)
  local reductions = {}
  for i, target in ipairs(errors.sorted_keys(spec.reduce or {})) do
    reductions[target] = i - 1
  end
  return {
    state = state,
    name = spec.name,
    who = declared.who,
    source = declared.source,
    body = spec.each or spec.run or spec.enter,
    exit = spec.exit,
    style = style_of(spec, declared.observes),
    terms = loops.terms(state, spec),
    resources = mark(resources, spec.write, true, is_resource),
    lookups = mark(mark({}, spec.lookup, false), spec.edit, true),
    up = spec.up,
    found = {},
    emits = mark({}, spec.emit, true),
    consumes = mark({}, spec.consume, true),
    reductions = reductions,
  }
end

---@class neap.Declared
---@field spec table
---@field who string
---@field observes boolean
---@field source string?
---@field pack string?

---@param state neap.State
---@param name string
function systems.forget(state, name)
  local system = state.named[name]
  if system then state.systems[system.number] = nil end
  state.named[name], state.declared[name] = nil, nil
end

local function send(state, declared, patch)
  local spec, number = declared.spec, state.system_count + 1
  local accepted = specs.with_def(declared, function(def)
    if spec.kernel then return (patch and C.neap_world_patch_system or C.neap_world_system)(state.handle, def) == 0 end
    return C.neap_bridge_system(state.bridge, def, number, spec.run ~= nil, declared.observes, patch)
  end)
  if not accepted then errors.native(state) end
  systems.forget(state, spec.name)
  state.declared[spec.name] = declared
  if spec.kernel then return end
  local system = describe(state, declared)
  system.number, state.system_count = number, number
  state.systems[number], state.named[spec.name] = system, system
end

---@param state neap.State
---@param spec any
---@param observes boolean
function systems.declare(state, spec, observes)
  local who = specs.check(spec, observes)
  local source = errors.where()
  send(state, { spec = specs.copy(spec), who = who, observes = observes, source = source, pack = state.pack }, false)
end

---@param state neap.State
---@param name string
---@param edit fun(spec: table)
---@param check fun() raises unless the world may still be changed
function systems.patch(state, name, edit, check)
  local declared = specs.shallow(state.declared[name])
  local spec = specs.copy(declared.spec)
  edit(spec)
  check()
  if spec.name ~= name then errors.fail("a patch can't rename %s; remove it and declare another", declared.who) end
  specs.check(spec, declared.observes)
  declared.spec = specs.copy(spec)
  send(state, declared, true)
end

---Makes sure that a failure says where it happened. It runs while the stack is still there.
local function locate(problem)
  local ok, message = pcall(tostring, problem)
  if not ok or type(message) ~= "string" then message = "an error that is " .. errors.show(problem) end
  if message:find "^[^\n]-:%d+: " then return message end
  local where = errors.where()
  return where and where .. ": " .. message or message
end

local function run(system)
  local state, bridge = system.state, system.state.bridge
  local ctx = system.ctx or context.make(system)
  system.ctx, ctx.dt, ctx.tick, ctx.input = ctx, bridge.dt, bridge.tick, system.input
  if not system.style then
    system.result = system.body(ctx)
    return
  end
  local loop = system.loop or loops.make(state, system.terms, system.style, system.who, system.up)
  system.loop = loop
  if not C.neap_bridge_loop_own(bridge, loop.cursor) then errors.native(state) end
  loop.run(system.body, ctx, system.exit)
  if not C.neap_bridge_end_loop(bridge) then errors.native(state) end
end

---The function that the core calls to run a system. After a failure the core closes its loop, so
---that the failure can still name the row.
---@param state neap.State
---@return fun(number: integer)
function systems.dispatcher(state)
  return function(number)
    local system = state.systems[number]
    state.world.tick = tonumber(C.neap_world_tick(state.handle)) --[[@as integer]]
    state.running, state.serial = system, states.next_serial()
    local ok, problem = guard(locate, run, system)
    state.running, state.serial, state.depth = false, 0, 0
    if ok then return end
    local placed = not system.source or problem:find "^[^\n]-:%d+: "
    C.neap_bridge_fail(state.bridge, placed and problem or system.source .. ": " .. problem)
  end
end

return systems
