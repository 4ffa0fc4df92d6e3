-- A world's methods for declaring data and systems.
local adopt = require "neap.code.adopt"
local errors = require "neap.base.errors"
local extending = require "neap.world.extending"
local failed_patches = require "neap.packs.failed_patches"
local indexes = require "neap.access.indexes"
local names = require "neap.systems.names"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local patches = require "neap.packs.patches"
local prefabs = require "neap.data.prefabs"
local relations = require "neap.access.relations"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local systems = require "neap.systems"
local variables = require "neap.variables"
local C = native.C

---@class neap.World
local World = require "neap.world.class"

-- An object in a default or a prefab is made by declaring, so a save can refer to it by name.
local function add_defaults(state, fields)
  for _, field in ipairs(fields) do
    for i = 1, field.type == "object" and field.defaults and field.count or 0 do
      local value = field.defaults[i]
      if objects.is_template(value) then value = value.source end
      variables.add_root(state, ("default %d of %s"):format(i, field.path), value, "acts")
    end
  end
end

local function add_prefab(state, name)
  if state.objects then variables.add_root(state, "prefab " .. errors.show(name), state.templates[name], "acts") end
end

local function declare(world, kind, name, fields, options)
  local state = states.idle(world, kind)
  schemas.declare(state, kind, name, fields, options)
  add_defaults(state, state.schemas[name].fields)
end

---@class neap.ComponentOptions
---@field within string?
---@field shared boolean?
---@field sparse boolean?
---@field transient boolean?
---@field was string|string[]|nil

---With no fields, a tag. A sparse one takes memory for its members, and 1 KiB for each 256 neighbouring ids among
---which it has any.
---@param name string
---@param fields table?
---@param options neap.ComponentOptions?
function World:component(name, fields, options) declare(self, "component", name, fields, options) end

---@param name string
---@param fields table
---@param options { transient: boolean?, was: string|string[]|nil }?
function World:resource(name, fields, options) declare(self, "resource", name, fields, options) end

---@param name string
---@param fields table?
---@param options { transient: boolean?, was: string|string[]|nil }?
function World:event(name, fields, options) declare(self, "event", name, fields, options) end

---Adds fields to a component, a resource or an event, and values to its enums. What exists gets their defaults.
---@param name string
---@param fields table
function World:extend(name, fields)
  local state = states.idle(self, "extend")
  add_defaults(state, extending.extend(state, name, fields))
end

---@param name string
---@param fields table?
---@param options { exclusive: boolean?, cascade: boolean?, symmetric: boolean?, was: string|string[]|nil }?
function World:relation(name, fields, options)
  local state = states.idle(self, "relation")
  relations.declare(state, name, fields, options)
  add_defaults(state, state.schemas[name].fields)
end

---Declares an index, which is built again when a field that it holds may have changed. From 32,768 rows the threads
---share that, in 16 bytes a row and 8 more for each part of the key and each carried field.
---
---`nearest`, `in_box`, `along` and searches by both place and key use a k-d tree of about 60 bytes an entity and 250 a
---key, which one thread builds at the first such search after a change. They are paid for whole. `nearest` is slowest
---when many entities are almost equally near, as on a ring.
---
---In a system, leaving a loop over any other search early costs about what was visited. The whole is paid for between
---ticks, in a kernel, and under `edit` when the row searches again after a write. So is `pick`, unless the keys are
---whole numbers that lie close together, and the system doesn't edit.
---@param name string
---@param spec table `key` and `sorted`, or `space`, `cell` and `wrap`; also `with` and `without`
function World:index(name, spec) indexes.declare(states.idle(self, "index"), name, spec) end

---@param spec { with: string[]?, without: string[]?, derive: string }
function World:rule(spec)
  local state = states.idle(self, "rule")
  errors.keys(spec, { with = "table", without = "table", derive = "string" }, "a rule")
  local members = {
    with = native.list("const char *", errors.names(spec.with or {}, "a rule's with")),
    without = native.list("const char *", errors.names(spec.without or {}, "a rule's without")),
    derive = spec.derive and errors.name(spec.derive, "derive"),
  }
  errors.check(state, C.neap_world_rule(state.handle, native.struct("neap_rule_def", members)))
end

---@param name string
---@param spec table components, and perhaps `from`, another prefab's name
function World:prefab(name, spec)
  local state = states.idle(self, "prefab")
  prefabs.declare(state, name, spec)
  add_prefab(state, name)
end

---Lets a mod edit a system, observer or prefab in place. A system keeps its position and what it
---has seen. If the result is refused, the old one stays.
---@param name string
---@param edit fun(spec: table) gets a copy of the table that it was declared with
function World:patch(name, edit)
  local state = states.idle(self, "patch")
  errors.name(name, "the name of what to patch")
  errors.expect(edit, "function", "a patch")
  local function check() states.idle(self, "patch") end
  local function in_place(spec)
    local result = adopt.given(state, edit)(spec)
    if type(result) ~= "table" or result == spec then return end
    errors.fail('the patch of "%s" returns a new table, which would be lost; change the one that it is given', name)
  end
  local system = names.meant(state, name)
  if state.declared[system] then
    patches.apply(state, "system", system, in_place, check)
    return failed_patches.watch(state)
  end
  if state.templates[name] then
    patches.apply(state, "prefab", name, in_place, check)
    return add_prefab(state, name)
  end
  local known = names.all(state)
  for prefab in pairs(state.templates) do
    known[prefab] = true
  end
  errors.fail('there is no system or prefab "%s" to patch%s', name, errors.suggest(name, known))
end

---@param name string
---@param options { after: string?, before: string? }?
function World:phase(name, options)
  local state = states.idle(self, "phase")
  errors.name(name, "a phase's name")
  if options == nil then options = {} end
  errors.keys(options, { after = "string", before = "string" }, ('phase "%s"'):format(name))
  local earlier = state.phases[name]
  if earlier and earlier.pack ~= state.pack then
    if earlier.after == options.after and earlier.before == options.before then return end
    local message = 'phase "%s" is already declared at %s with another after or before; match it or rename this one'
    errors.fail(message, name, earlier.source or "?")
  end
  errors.check(state, C.neap_world_phase(state.handle, name, options.after, options.before))
  state.phases[name] = { after = options.after, before = options.before, pack = state.pack, source = errors.where() }
end

---Declares a system. A change filter with a `where` takes 4 bytes for each entity, as does each name under `removed`.
---@param spec table
function World:system(spec) systems.declare(states.idle(self, "system"), spec, false) end

---Names a list of manual systems and other schedules, which world:run runs as one phase. A system that names no phase
---becomes manual by being listed.
---@param name string
---@param members string[] a name that ends with `?` may be absent
function World:schedule(name, members) systems.declare_schedule(states.idle(self, "schedule"), name, members) end

---@param spec table
function World:observe(spec) systems.declare(states.idle(self, "observe"), spec, true) end

---@param name string a system's or an observer's
---@param on boolean? by default true
function World:enable(name, on)
  local state = states.idle(self, "enable")
  if on ~= nil then errors.expect(on, "boolean", "enable's second argument") end
  name = names.meant(state, name)
  if state.variables.depth == 0 then
    return errors.check(state, C.neap_world_enable(state.handle, name, on ~= false))
  end
  if not C.neap_bridge_declare_switch(state.bridge, name, on ~= false) then errors.native(state) end
end
