-- `emit`, its options, which may delay an event, and `cancel`.
local bundles = require "neap.data.bundles"
local errors = require "neap.base.errors"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

local delays = {}

local OPTIONS = { after = true }

---@param options any that are no table
function delays.refuse_options(options)
  errors.fail("emit's options are a table, as in { after = 0.5 }, not %s", errors.show(options))
end

---@param after any
function delays.refuse(after)
  errors.fail("after must be a finite number of seconds, 0 or more, not %s", errors.show(after))
end

---@param options any
---@return number seconds
function delays.of(options)
  if type(options) == "nil" then return 0 end
  options = tables.thaw(options)
  if type(options) ~= "table" then delays.refuse_options(options) end
  -- A loop here would keep LuaJIT from tracing the body.
  if next(options) ~= "after" or next(options, "after") ~= nil then errors.keys(options, OPTIONS, "emit's options") end
  local after = rawget(options, "after")
  if type(after) == "nil" then return 0 end
  if not (type(after) == "number" and after >= 0 and after < math.huge) then delays.refuse(after) end
  return after
end

---Sends an event, for the world or for `ctx`.
---@param state neap.State
---@param act fun(state: neap.State, action: any, id: number, bundle: integer) sends one that has no delay
---@param name string
---@param values any
---@param options any
function delays.emit(state, act, name, values, options)
  local after, bundle = delays.of(options), bundles.single(state, "event", name, values)
  if after == 0 then
    act(state, C.NEAP_BRIDGE_EMIT, 0, bundle)
  elseif not C.neap_bridge_emit_after(state.bridge, bundle, state.numbers, after) then
    errors.native(state)
  end
end

---@param given any what `ctx:cancel` got in place of a name or a handle
function delays.refuse_cancel(given)
  local form = 'an event\'s name and the fields to match, as in ctx:cancel("Explode", { bomb = id })'
  errors.fail("cancel takes a task's handle, or %s, not %s", form, errors.show(given))
end

---A table with no fields matches nothing, as its one value may be an entity that is nil.
---@param state neap.State
---@param name any
---@param fields any
function delays.cancel(state, name, fields)
  local of_all = bundles.single(state, "event", name)
  local bundle = bundles.single(state, "event", name, fields)
  if bundle == of_all and fields and fields ~= true then return end
  if not C.neap_bridge_cancel_events(state.bridge, bundle, state.numbers) then errors.native(state) end
end

return delays
