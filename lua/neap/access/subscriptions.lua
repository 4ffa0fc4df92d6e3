-- Subscriptions. Each keeps a copy of the value that its listener last got, and compares the world's with that.
local errors = require "neap.base.errors"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = require("neap.base.native").C

---One of `resource`, `entity`, `count` and `select`.
---@class neap.Subject
---@field resource string?
---@field entity number?
---@field read string[]? the entity's components
---@field count table? a query
---@field select table? a query

---@class neap.Subscription
---@field kind string
---@field what neap.Subject
---@field listener fun(value: any)? nil once it has ended
---@field is_code boolean a script or a pack made it while declaring, so it goes with that code
---@field last any
---@field version number? of what a `select` reads, when it was last read

---@class neap.State
---@field subscriptions neap.Subscription[]? those that have ended stay until the next notice
---@field is_notifying boolean?
---@field notifies_again boolean? a listener has stepped, run or loaded the world
---@field is_held boolean? see subscriptions.hold

local subscriptions = {}

local MOST_ROUNDS = 1000
local KEYS = { resource = "string", entity = "number", read = "table", count = "table", select = "table" }

local function read_entity(world, id, lists)
  local row = { id = id }
  for _, names in pairs(lists) do
    for _, name in ipairs(names) do
      row[name] = world:get(id, name)
    end
  end
  return row
end

---@type table<string, fun(state: neap.State, what: any): any>
local READERS = {}

function READERS.resource(state, what)
  local schema = schemas.find(state, what.resource, "resource")
  C.neap_bridge_read_resource(state.bridge, schema.id, state.numbers)
  return values.table(state, schema)
end

function READERS.entity(state, what)
  local row = read_entity(state.world, what.entity, { what.read })
  return state.world:alive(what.entity) and row or nil
end

function READERS.count(state, what) return state.world:count(what.count) end

function READERS.select(state, what)
  local query, rows = what.select, {}
  state.world:each(query, function(e) rows[#rows + 1] = e.id end)
  for i, id in ipairs(rows) do
    rows[i] = read_entity(state.world, id, { query.read, query.optional, query.any })
  end
  return rows
end

---What a selection depends on, as a number; or nil if the engine can't see all of that.
local function version_of(state, query)
  local sum
  for key, names in pairs(query) do
    for _, name in ipairs(type(names) == "table" and names or { names }) do
      local schema = state.schemas[name]
      if key == "order" or not schema then return nil end
      for _, field in ipairs(schema.fields) do
        if field.type == "object" then return nil end
      end
      sum = (sum or 0) + C.neap_bridge_component_version(state.bridge, schema.id)
    end
  end
  return sum
end

---An `object` field may hold tables that are shared, or in a cycle. One with a metatable counts as a single value.
local function is_plain(value) return type(value) == "table" and not getmetatable(value) end

local function copy(value, copies)
  if not is_plain(value) then return value end
  if copies[value] then return copies[value] end
  local made = {}
  copies[value] = made
  for key, item in pairs(value) do
    made[key] = copy(item, copies)
  end
  return made
end

local function is_same(kept, value, compared)
  if not (is_plain(kept) and is_plain(value)) then return tables.is_identical(kept, value) end
  if compared[kept] then return compared[kept] == value end
  compared[kept] = value
  for key, item in pairs(value) do
    if not is_same(kept[key], item, compared) then return false end
  end
  for key in pairs(kept) do
    if value[key] == nil then return false end
  end
  return true
end

---@param state neap.State
---@param subscription neap.Subscription
---@param is_first boolean?
local function update(state, subscription, is_first)
  local what, listener = subscription.what, subscription.listener
  if not listener then return end
  -- It stays ended if it can't be read, as when a reload has taken its data away.
  subscription.listener = nil
  local version = what.select and version_of(state, what.select)
  local value = subscription.last
  if not version or version ~= subscription.version then value = READERS[subscription.kind](state, what) end
  subscription.listener, subscription.version = listener, version
  if not is_first and (rawequal(value, subscription.last) or is_same(subscription.last, value, {})) then return end
  subscription.last = copy(value, {})
  listener(value)
end

local function kept(list, keeps)
  local rest = {}
  for _, subscription in ipairs(list or {}) do
    if keeps(subscription) then rest[#rest + 1] = subscription end
  end
  return rest[1] and rest or nil
end

local function is_live(subscription) return subscription.listener ~= nil end

local function kind_of(what)
  local forms = "{ resource = name }, { entity = id, read = {…} }, { count = query } and { select = query }"
  if type(what) ~= "table" then errors.fail("subscribe takes one of %s, not %s", forms, errors.show(what)) end
  if what.event then errors.fail "events are not subscribed to; read world:events(name) after each step" end
  errors.keys(what, KEYS, "what is subscribed to")
  local kinds = kept(tables.sorted_keys(what), function(key) return key ~= "read" end) or {}
  if #kinds ~= 1 or (kinds[1] == "entity") ~= (what.read ~= nil) then
    errors.fail("subscribe takes one of %s", forms)
  end
  if what.read then errors.names(what.read, "read") end
  local query = what.select or {}
  if query.write or query.over or query.order == "shuffle" then
    errors.fail "a selection only reads entities, so its query takes no write, over or shuffle"
  end
  return kinds[1]
end

---@param state neap.State
---@param what neap.Subject
---@param listener fun(value: any)
---@return fun() unsubscribe
function subscriptions.add(state, what, listener)
  local made = { kind = kind_of(what), what = copy(what, {}), listener = listener, is_code = state.variables.depth > 0 }
  update(state, made, true)
  local list = state.subscriptions or {}
  list[#list + 1], state.subscriptions = made, list
  return function()
    made.listener, made.last = nil, nil
  end
end

---@return { [1]: any }? problem the first error that a listener raised
local function update_all(state)
  local list, has_ended, first = state.subscriptions or {}, false, nil
  for i = 1, #list do
    -- A listener may close the world, or reload it.
    local now = states.of(state.world)
    if not now.handle then break end
    local ok, problem = pcall(update, now, list[i])
    first, has_ended = first or not ok and { problem } or nil, has_ended or not is_live(list[i])
  end
  if has_ended then state.subscriptions = kept(state.subscriptions, is_live) end
  return first
end

---Calls the listeners whose values have changed. If one raises, the rest are still called, and then this raises.
---@param state neap.State
function subscriptions.notify(state)
  if not state.subscriptions or state.is_held then return end
  state.notifies_again = true
  if state.is_notifying then return end
  state.is_notifying = true
  local first, rounds = nil, 0
  while state.notifies_again and rounds < MOST_ROUNDS do
    state.notifies_again, rounds = nil, rounds + 1
    local problem = update_all(state)
    first = first or problem
  end
  state.is_notifying = nil
  if first then error(first[1], 0) end
  if not state.notifies_again then return end
  errors.fail(
    "subscribers have stepped or run the world, and so called each other, %d times; add a test that ends it",
    rounds
  )
end

local function release(state, was_held, ...)
  state.is_held = was_held
  return ...
end

---As pcall, for work that is one step to the host though it may step, run and restore many times. Meanwhile no listener
---is called, the events of all its steps add up, and `world:events` gives those of the last tick.
---@param state neap.State
---@param work function
---@param ... any
---@return boolean ok
---@return any ...
function subscriptions.hold(state, work, ...)
  local was_held = state.is_held
  state.is_held = true
  return release(state, was_held, pcall(work, ...))
end

---Gives the state that a reload has made the subscriptions of the old one, but for those of its code.
---@param old neap.State
---@param new neap.State
function subscriptions.pass_on(old, new)
  local list = tables.shallow(new.subscriptions or {})
  for _, subscription in ipairs(old.subscriptions or {}) do
    subscription.version = nil
    if not subscription.is_code then list[#list + 1] = subscription end
  end
  new.subscriptions = kept(list, is_live)
end

return subscriptions
