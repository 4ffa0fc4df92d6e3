-- How a host follows a world without taking part in it: subscriptions, and the last step's events.
local errors = require "neap.base.errors"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local views = require "neap.access.views"
local C = require("neap.base.native").C

---@class neap.World
local World = require "neap.world.class"

---Calls `listener` with a copy of a value at once, and after each step, run or load that has changed it.
---A step of many ticks gives one call, and the host's own changes are told after its next step. If `listener` steps
---or runs the world, all are told again before the first call returns.
---@param what neap.Subject
---@param listener fun(value: any)
---@return fun() unsubscribe
function World:subscribe(what, listener)
  local state = states.idle(self, "subscribe")
  errors.expect(listener, "function", "what subscribe calls")
  return subscriptions.add(state, what, listener)
end

---Copies of the events of the last `step` or `advance`, as a list that a `for` can also take by itself.
---@param name string
---@return table[]|fun(): table?
function World:events(name)
  local state = states.outside(self, "events", "ctx:events")
  local schema, list, at = schemas.find(state, name, "event"), {}, 0
  if not C.neap_bridge_check_shown(state.bridge, schema.id, state.is_held or false) then errors.native(state) end
  while C.neap_bridge_shown_event(state.bridge, schema.id, state.is_held or false, #list, state.numbers) do
    list[#list + 1] = views.event(state, schema)
  end
  local function take(_, _, last)
    at = last and at + 1 or 1
    return list[at]
  end
  return setmetatable(list, { __call = take })
end
