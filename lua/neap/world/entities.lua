-- A world's methods for entities, between ticks.
local adopt = require "neap.code.adopt"
local arguments = require "neap.data.arguments"
local bundles = require "neap.data.bundles"
local current = require "neap.code.current"
local chance = require "neap.access.chance"
local delays = require "neap.data.delays"
local errors = require "neap.base.errors"
local loops = require "neap.access.loops"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local queries = require "neap.access.queries"
local schemas = require "neap.data.schemas"
local searching = require "neap.access.searching"
local states = require "neap.data.state"
local values = require "neap.data.values"
local C = native.C

---@class neap.World
local World = require "neap.world.class"

-- For objects.copy_templates: the rows that spawn_many has just made.
local SPAWNED = -1

local function act(state, action, id, bundle)
  local result = C.neap_bridge_apply_now(state.bridge, action, id, bundle, state.numbers)
  if result < 0 then
    if id % 1 ~= 0 or id < 0 then errors.fail("%s is not an id, so it is not alive", id) end
    errors.native(state)
  end
  if not state.objects then return result end
  local touched = action == C.NEAP_BRIDGE_SPAWN and result or id
  if touched > 0 then objects.copy_templates(state, touched) end
  objects.collect(state)
  return result
end

---@param components table|string or a prefab's name
---@param overrides table?
---@return number id
function World:spawn(components, overrides)
  local state = states.idle(self, "spawn", "ctx:spawn")
  return (act(state, C.NEAP_BRIDGE_SPAWN, 0, bundles.entity(state, components, overrides)))
end

---The same as spawn, so that one function can take a world or a `ctx`.
---@param components table|string or a prefab's name
---@param overrides table?
---@return number id
function World:spawn_now(components, overrides)
  states.idle(self, "spawn_now", "ctx:spawn_now")
  return (self:spawn(components, overrides))
end

local function make_fill_loop(state, names)
  local terms = {}
  for i, name in ipairs(names) do
    local schema = state.schemas[name]
    terms[i] = { schema = schema, writes = not schema.shared, optional = false }
  end
  return loops.make(state, terms, "numbered", "spawn_many")
end

local function fill_spawned(state, fill)
  local names = {}
  repeat
    local name = native.text(C.neap_bridge_spawned_component(state.bridge, #names))
    names[#names + 1] = name
  until not name
  local loop = loops.cached(state, "fill " .. table.concat(names, ","), fill, make_fill_loop, names)
  current.call(state, {}, loops.drive, state, loop, adopt.callees[fill])
end

---Spawns in bulk. If `fill` raises an error, none are spawned.
---@param count integer
---@param components table|string or a prefab's name, which overrides may follow
---@param fill fun(e: any, i: integer)|table|nil
---@param fill_after_overrides fun(e: any, i: integer)?
function World:spawn_many(count, components, fill, fill_after_overrides)
  local state = states.idle(self, "spawn_many", "ctx:spawn")
  errors.whole(count, 0, 2 ^ 53, "the count of spawn_many")
  local overrides
  if type(components) == "string" and type(fill) ~= "function" then
    overrides, fill = fill, fill_after_overrides
  end
  if fill ~= nil then errors.expect(fill, "function", "what fills in spawn_many's rows") end
  local bundle = bundles.entity(state, bundles.for_many(state, components), bundles.for_many(state, overrides))
  if not C.neap_bridge_spawn_many(state.bridge, count, bundle, state.numbers) then errors.native(state) end
  objects.copy_templates(state, SPAWNED)
  if not fill then return end
  local ok, problem = pcall(fill_spawned, state, fill)
  if ok then return end
  C.neap_bridge_unspawn(state.bridge)
  error(problem, 0)
end

---@param id number
function World:despawn(id)
  local state = states.idle(self, "despawn", "ctx:despawn")
  act(state, C.NEAP_BRIDGE_DESPAWN, arguments.id(id), 0)
end

---Adds the component if it is absent, then writes the given fields.
---@param id number
---@param name string
---@param fields table?
function World:add(id, name, fields)
  local state = states.idle(self, "add", "ctx:add")
  act(state, C.NEAP_BRIDGE_ADD, arguments.id(id), bundles.single(state, "component", name, fields))
end

---@param id number
---@param name string
---@param fields table
function World:set(id, name, fields)
  local state = states.outside(self, "set", "ctx:set")
  states.check_unmeasured(state, "world:set")
  local schema = schemas.find(state, name, "component")
  if schema.shared then states.idle(self, "set") end
  if rawequal(fields, nil) then errors.fail "set needs a table of the fields to write" end
  act(state, C.NEAP_BRIDGE_SET, arguments.id(id), bundles.single(state, "component", name, fields))
  if state.depth > 0 and schema.has_records then state.era = state.era + 1 end
end

---@param id number
---@param name string
function World:remove(id, name)
  local state = states.idle(self, "remove", "ctx:remove")
  act(state, C.NEAP_BRIDGE_REMOVE, arguments.id(id), bundles.single(state, "component", name))
end

---Queues an event for the next tick, or for the first whose time reaches `world.time + after`.
---@param name string
---@param fields table?
---@param options { after: number? }?
function World:emit(name, fields, options)
  local state = states.outside(self, "emit", "ctx:emit")
  states.check_unmeasured(state, "world:emit")
  delays.emit(state, act, name, fields, options)
end

---Takes back the delayed events that have these fields.
---@param name string
---@param fields table? without it, all the delayed events of that name go
function World:cancel(name, fields)
  local state = states.outside(self, "cancel", "ctx:cancel")
  states.check_unmeasured(state, "world:cancel")
  delays.cancel(state, name, fields)
end

---A plain copy of the component, or nil.
---@param id number?
---@param name string
---@return table?
function World:get(id, name)
  local state = states.outside(self, "get", "ctx:get")
  local schema = schemas.find(state, name, "component")
  if not C.neap_bridge_read(state.bridge, arguments.asked_id(state, id), schema.id, state.numbers) then return nil end
  return (values.table(state, schema))
end

---@param id number?
---@param name string
---@return boolean
function World:has(id, name)
  local state = states.outside(self, "has", "ctx:has")
  local schema = schemas.find(state, name, "component")
  return C.neap_bridge_locate(state.bridge, arguments.asked_id(state, id), schema.id, false) ~= nil
end

---@param id number?
---@return boolean
function World:alive(id)
  local state = states.outside(self, "alive", "ctx:alive")
  return (C.neap_bridge_alive(state.bridge, arguments.asked_id(state, id)))
end

---@param query table?
---@return integer
function World:count(query) return (queries.count(states.outside(self, "count", "ctx:count"), query)) end

---@param query table
---@param body fun(e: any)
function World:each(query, body)
  local state = states.outside(self, "each", "ctx:each")
  queries.each(state, query, body)
  objects.tidy(state)
end

local function before_draw(self, method)
  local state = states.outside(self, method, "ctx:" .. method)
  states.check_unmeasured(state, "world:" .. method)
  return state
end

chance.install(World, before_draw)

---As math.random, from the seed.
---@param m number?
---@param n number?
---@return number
function World:random(m, n) return (arguments.random(before_draw(self, "random"), m, n)) end

-- A search interns the strings of its key.
local function before_search(self, method)
  local state = states.outside(self, method, "ctx:" .. method)
  objects.tidy(state)
  return state
end

local function before_change(self, method) return (states.idle(self, method, "ctx:" .. method)) end

local function before_pick(self, method)
  local state = before_draw(self, method)
  objects.tidy(state)
  return state
end

searching.install(World, before_search, before_change, before_pick)
