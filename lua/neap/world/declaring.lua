-- A world's methods for declaring data and systems.
local bundles = require "neap.bundles"
local errors = require "neap.errors"
local ffi = require "ffi"
local native = require "neap.native"
local schemas = require "neap.schemas"
local states = require "neap.state"
local systems = require "neap.systems"
local C = native.C

---@class neap.World
local World = require "neap.world.class"

---With no fields, a tag.
---@param name string
---@param fields table?
---@param options { within: string?, shared: boolean?, transient: boolean? }?
function World:component(name, fields, options)
  schemas.declare(states.idle(self, "component"), "component", name, fields, options)
end

---@param name string
---@param fields table
---@param options { transient: boolean? }?
function World:resource(name, fields, options)
  schemas.declare(states.idle(self, "resource"), "resource", name, fields, options)
end

---@param name string
---@param fields table?
---@param options { transient: boolean? }?
function World:event(name, fields, options) schemas.declare(states.idle(self, "event"), "event", name, fields, options) end

---@param spec { with: string[]?, without: string[]?, derive: string }
function World:rule(spec)
  local state = states.idle(self, "rule")
  errors.keys(spec, { with = "table", without = "table", derive = "string" }, "a rule")
  local members = {
    with = native.list("const char *", errors.names(spec.with or {}, "a rule's with")),
    without = native.list("const char *", errors.names(spec.without or {}, "a rule's without")),
    derive = spec.derive and errors.name(spec.derive, "derive"),
  }
  errors.check(state, C.neap_world_rule(state.handle, ffi.new("neap_rule_def", members)))
end

---@param name string
---@param spec table components, and perhaps `from`, another prefab's name
function World:prefab(name, spec)
  local state = states.idle(self, "prefab")
  errors.name(name, "a prefab's name")
  errors.expect(spec, "table", "the prefab " .. name)
  local components = {}
  for key, value in pairs(spec) do
    if key ~= "from" then components[key] = value end
  end
  local bundle = spec.from == nil and bundles.entity(state, components)
    or bundles.entity(state, errors.name(spec.from, "from"), components)
  if not C.neap_bridge_prefab(state.bridge, name, bundle, state.numbers) then errors.native(state) end
end

---@param name string
---@param options { after: string?, before: string? }?
function World:phase(name, options)
  local state = states.idle(self, "phase")
  errors.name(name, "a phase's name")
  if options == nil then options = {} end
  errors.keys(options, { after = "string", before = "string" }, ('phase "%s"'):format(name))
  errors.check(state, C.neap_world_phase(state.handle, name, options.after, options.before))
end

---@param spec table
function World:system(spec) systems.declare(states.idle(self, "system"), spec, false) end

---@param spec table
function World:observe(spec) systems.declare(states.idle(self, "observe"), spec, true) end

---@param name string a system's or an observer's
---@param on boolean? by default true
function World:enable(name, on)
  local state = states.idle(self, "enable")
  if on ~= nil then errors.expect(on, "boolean", "enable's second argument") end
  errors.check(state, C.neap_world_enable(state.handle, errors.name(name, "a system's name"), on ~= false))
end
