-- The `ctx` that a Lua system's body gets.
local accumulating = require "neap.access.accumulating"
local arguments = require "neap.data.arguments"
local bundles = require "neap.data.bundles"
local chance = require "neap.access.chance"
local delays = require "neap.data.delays"
local errors = require "neap.base.errors"
local fast_paths = require "neap.bodies.fast_paths"
local grids = require "neap.access.grids"
local literals = require "neap.data.literals"
local marks = require "neap.data.marks"
local objects = require "neap.data.objects"
local queries = require "neap.access.queries"
local rays = require "neap.access.rays"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local searching = require "neap.access.searching"
local submitting = require "neap.bodies.submitting"
local views = require "neap.access.views"
local C = require("neap.base.native").C
local Reference = require("neap.data.handles").Reference

---@class neap.Context: neap.Searching, neap.Chance
---@field dt number the time that this run covers
---@field tick integer the first is 1
---@field time number the tick times the world's dt; in an `on` system, the event's own moment
---@field res table<string, any> the resources that the system declares
---@field input any what world:run was given
---@field thread any on a named thread, what its `init` returned
local Context = {}

-- A ctx's locked metatable keeps its system under this key, so that no script can reach one or forge one.
local KEY, get_metatable = {}, debug.getmetatable
local context = {}

local function misuse(system)
  if not system then errors.fail "call ctx's methods with a colon, as in ctx:random()" end
  errors.fail("this ctx was kept past the run of %s; use the one that each run is given", system.who)
end

local function system_of(ctx)
  local meta = type(ctx) == "table" and get_metatable(ctx)
  return meta and rawget(meta, KEY) or nil
end

---The system of a `ctx` whose run is in progress.
---@param ctx any
---@return neap.System
---@return neap.State
local function enter(ctx)
  local system = system_of(ctx)
  if not system or system.state.running ~= system then misuse(system) end
  ---@cast system neap.System
  return system, system.state
end

local function command(state, action, id, bundle)
  local result = C.neap_bridge_command(state.bridge, action, id, bundle, state.numbers)
  if result < 0 then errors.native(state) end
  return result
end

---@param values table|string components, or a prefab's name
---@param overrides table?
---@return number placeholder
function Context:spawn(values, overrides)
  local _, state = enter(self)
  return (command(state, C.NEAP_BRIDGE_SPAWN, 0, bundles.entity(state, values, overrides)))
end

---As spawn, under `edit`, but the rest of this run's lookups and searches see the entity.
---@param values table|string components, or a prefab's name
---@param overrides table?
---@return number placeholder
function Context:spawn_now(values, overrides)
  local system, state = enter(self)
  rules.spawn_now(system)
  local placeholder = C.neap_bridge_spawn_now(state.bridge, bundles.entity(state, values, overrides), state.numbers)
  if placeholder < 0 then errors.native(state) end
  objects.copy_templates(state, placeholder)
  return placeholder
end

---@param id number
function Context:despawn(id)
  local _, state = enter(self)
  command(state, C.NEAP_BRIDGE_DESPAWN, arguments.id(id), 0)
end

---@param id number
---@param name string
---@param values table?
function Context:add(id, name, values)
  local _, state = enter(self)
  command(state, C.NEAP_BRIDGE_ADD, arguments.id(id), bundles.single(state, "component", name, values))
end

---@param id number
---@param name string
---@param values table
function Context:set(id, name, values)
  local _, state = enter(self)
  if type(values) == "nil" then errors.fail "set needs a table of the fields to write" end
  command(state, C.NEAP_BRIDGE_SET, arguments.id(id), bundles.single(state, "component", name, values))
end

---@param id number
---@param name string
function Context:remove(id, name)
  local _, state = enter(self)
  command(state, C.NEAP_BRIDGE_REMOVE, arguments.id(id), bundles.single(state, "component", name))
end

---@param id number?
---@return boolean
function Context:alive(id)
  local _, state = enter(self)
  return (C.neap_bridge_alive(state.bridge, arguments.asked_id(state, id)))
end

---@return { id: integer, writes: boolean, kind: integer }
local function prepare_lookup(system, name)
  local schema = schemas.find(system.state, name, "component")
  local writes = rules.lookup(system, name)
  system.found[name] = { id = schema.id, writes = writes, kind = views.reference(system.state, schema, writes).kind }
  return system.found[name]
end

---A view of another entity's component, or nil if that is dead or lacks it.
---@param id number?
---@param name string
---@return any
function Context:get(id, name)
  local system, state = enter(self)
  local lookup = system.found[name] or prepare_lookup(system, name)
  local columns = C.neap_bridge_locate(state.bridge, arguments.asked_id(state, id), lookup.id, lookup.writes)
  if columns == nil then return nil end
  return (Reference(columns, state.bridge.found_row, lookup.kind, state.serial, id))
end

---@param id number?
---@param name string
---@return boolean
function Context:has(id, name)
  local system, state = enter(self)
  local lookup = system.found[name] or prepare_lookup(system, name)
  return C.neap_bridge_locate(state.bridge, arguments.asked_id(state, id), lookup.id, false) ~= nil
end

---A view of the cell at a point, or nil outside a grid that doesn't wrap.
---@param name string
---@param x number
---@param y number
---@param z number?
---@return any
function Context:cell(name, x, y, z) return (grids.system_cell(enter(self), name, x, y, z)) end

---The first cell on a segment whose field is true or not 0, as `x, y, t`; or nil. With three axes, each has a `z`.
---@param field string as in "Map.wall"
---@param ... number `x0, y0, x1, y1`
---@return any ... `t`, from 0 to 1, is where the segment enters the cell
function Context:raycast(field, ...)
  local system, state = enter(self)
  return rays.cast(state, system, field, ...)
end

---How many cells a grid has along each of its axes.
---@param name string
---@return integer width
---@return integer height
---@return integer? depth only with three axes
function Context:size(name)
  local _, state = enter(self)
  return grids.size(state, name)
end

---As math.random, keyed on the seed, tick, system name, entity and draw.
---@param m number?
---@param n number?
---@return number
function Context:random(m, n)
  local _, state = enter(self)
  return (arguments.random(state, m, n))
end

---Ends the run after this tick.
function Context:stop()
  local _, state = enter(self)
  C.neap_bridge_stop(state.bridge)
end

---@param query table over components declared under `lookup` or `edit`
---@param body fun(e: any, ctx: neap.Context)
function Context:each(query, body)
  local _, state = enter(self)
  queries.each(state, query, body, self)
end

---@param query table
---@return integer
function Context:count(query)
  local _, state = enter(self)
  return (queries.count(state, query))
end

---@param name string
---@param values table?
---@param options { after: number? }? the seconds to delay it by
function Context:emit(name, values, options)
  local system, state = enter(self)
  rules.emit(system, name)
  delays.emit(state, command, name, values, options)
end

---Iterates over copies of the events that this run consumes.
---@param name string
---@return fun(): table?
function Context:events(name)
  local system, state = enter(self)
  rules.consume(system, name)
  local schema, serial, index = state.schemas[name], state.serial, -1
  return function()
    if state.serial ~= serial then misuse(system) end
    index = index + 1
    if C.neap_bridge_event(state.bridge, schema.id, index, state.numbers) then return views.event(state, schema) end
  end
end

---@param target string a key of the system's `reduce`
---@param value number
function Context:reduce(target, value)
  local system, state = enter(self)
  local reduction = rules.reduce(system, target)
  if type(value) ~= "number" then errors.expect(value, "number", "what is reduced into " .. target) end
  C.neap_bridge_reduce(state.bridge, reduction, value)
end

---Folds a number into a field of another entity, or of a cell, as the run ends.
---Each call takes 16 bytes until then, or 32 if a change filter names the component.
---@param target string a key of the system's `accumulate`
---@param id_or_x number?
---@param value_or_y number
---@param value_or_z number?
---@param value number?
function Context:accumulate(target, id_or_x, value_or_y, value_or_z, value)
  accumulating.call((enter(self)), target, id_or_x, value_or_y, value_or_z, value)
end

---Starts a task at the end of the phase. A request with no `ticks` takes its turn as if it had 60.
---@param name string
---@param input any plain data, copied now
---@param options { entity: number?, ticks: integer? }?
---@return number handle
function Context:submit(name, input, options)
  local _, state = enter(self)
  return (submitting.submit(state, name, input, options))
end

---Takes back the delayed events that have these fields, or drops a task's result, unless that has been delivered.
---@param name_or_handle string|number
---@param fields table? without it, all the delayed events of that name go
function Context:cancel(name_or_handle, fields)
  local system, state = enter(self)
  if type(name_or_handle) == "string" then
    rules.emit(system, name_or_handle)
    delays.cancel(state, name_or_handle, fields)
  elseif type(name_or_handle) ~= "number" then
    delays.refuse_cancel(name_or_handle)
  elseif not C.neap_bridge_cancel(state.bridge, name_or_handle) then
    errors.native(state)
  end
end

-- A ctx that was kept may be of a world that has been closed.
local function running_state(ctx)
  local system = system_of(ctx)
  return system and system.state.running == system and system.state or nil
end

local function start_of_entity(ctx, prefab)
  local state = running_state(ctx)
  return state, state and (rawequal(prefab, ctx) and state.bundles or state.prefabs[prefab])
end

local function start_of_fields(ctx, name)
  local state = running_state(ctx)
  return state, state and state.bundles.schemas[name]
end

for method in ("spawn spawn_now add set emit"):gmatch "%S+" do
  literals.METHODS[Context[method]] = method:find "^spawn" and start_of_entity or start_of_fields
end

local function state_of(ctx)
  local _, state = enter(ctx)
  return state
end
searching.install(Context, state_of, state_of, state_of)
chance.install(Context, state_of)

---Raises the error for a member that a `ctx` lacks.
---@param key any
function context.refuse_member(key)
  if key == "thread" then errors.fail 'ctx has no "thread" here; that is what the init of a body\'s thread returns' end
  local known = { dt = true, tick = true, time = true, res = true, input = true }
  for name in pairs(Context) do
    known[name] = true
  end
  errors.fail("ctx has no %s%s", errors.show(key), errors.suggest(key, known))
end

setmetatable(Context, {
  __index = function(_, key)
    if key ~= "input" then context.refuse_member(key) end
  end,
})

---@param system neap.System
---@return neap.Context
function context.make(system)
  local ctx = { dt = 0, tick = 0, time = 0, res = views.system_resources(system.state, system) }
  if next(system.lookups) then fast_paths.install(ctx, Context, system) end
  local meta = marks.put("engine", { [KEY] = system, __index = Context, __metatable = "neap ctx" })
  return marks.put("engine", setmetatable(ctx, meta))
end

return context
