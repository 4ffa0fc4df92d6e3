-- The Lua values in `object` fields. The core stores a handle for each, and says on request which
-- handles it still holds. As with strings, asking waits until it has been paid for.
local bit = require "bit"
local ffi = require "ffi"
local C = require("neap.base.native").C

---@class neap.Objects
---@field values table<integer, any>
---@field handles table<any, integer>
---@field free integer[]
---@field limit integer the highest handle
---@field credit number
---@field cost number

local objects = {}

local CREDIT_AN_OBJECT, CREDIT_A_TICK = 8, 64
local NAN_KEY = {}

---@return neap.Objects
function objects.new() return { values = {}, handles = {}, free = {}, limit = 0, credit = 0, cost = 0 } end

local function key_of(value)
  if value ~= value then return NAN_KEY end
  return value
end

---@param self neap.Objects
---@param value any
---@return integer
function objects.handle(self, value)
  if rawequal(value, nil) then return 0 end
  local handle = self.handles[key_of(value)]
  if handle then return handle end
  handle = table.remove(self.free) or self.limit + 1
  self.limit = math.max(self.limit, handle)
  self.values[handle], self.handles[key_of(value)] = value, handle
  self.credit = self.credit + CREDIT_AN_OBJECT
  return handle
end

---Lets go of the values that the world no longer holds, if it is idle and it is time.
---@param state neap.State
---@param tick_passed boolean?
function objects.collect(state, tick_passed)
  local self = state.objects
  if not self or self.limit == #self.free or state.running or state.depth > 0 then return end
  if tick_passed then self.credit = self.credit + CREDIT_A_TICK end
  if self.credit <= self.cost then return end
  local size = math.floor(self.limit / 8) + 1
  local marks = ffi.new("uint8_t[?]", size)
  self.credit, self.cost = 0, C.neap_bridge_mark_objects(state.bridge, marks, size) + self.limit
  for handle = self.limit, 1, -1 do
    local value = self.values[handle]
    local held = bit.band(marks[bit.rshift(handle, 3)], bit.lshift(1, handle % 8)) ~= 0
    if not held and not rawequal(value, nil) then
      self.values[handle], self.handles[key_of(value)] = nil, nil
      self.free[#self.free + 1] = handle
    end
  end
end

---The same for strings too, after fields were written in place between ticks.
---@param state neap.State
function objects.tidy(state)
  C.neap_bridge_tidy(state.bridge)
  objects.collect(state)
end

return objects
