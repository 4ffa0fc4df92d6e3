-- Chooses how many ticks to step in one call: few enough to check often for Ctrl-C, changed files and requests or, in
-- real time, those that are due.
local C = require("neap.base.native").C

---@class neap.Pace
---@field realtime boolean
---@field interval number the seconds between ticks, in real time
---@field stride integer
---@field due number when the next tick is, by the clock
local Pace = {}
Pace.__index = Pace

local STRIDE_SECONDS, LONGEST_STRIDE = 0.02, 4096

-- The most ticks by which a run may lag the clock. As in world:advance, the rest are dropped.
local MOST_OWED = 8

-- Where ticks are so frequent that a sleep outlasts those, the lag is measured in seconds.
local LEAST_LAG = 0.1

---Sleeps until a tick is due. 0 if Ctrl-C came first.
---@return integer ticks
function Pace:wait()
  if not self.realtime then return self.stride end
  io.stdout:flush()
  while C.neap_bridge_now() < self.due do
    if C.neap_bridge_interrupted() then return 0 end
    C.neap_bridge_sleep(math.max(0, self.due - C.neap_bridge_now()))
  end
  return self:owed()
end

---The ticks that are due now.
---@return integer ticks
function Pace:owed()
  if not self.realtime then return self.stride end
  local now = C.neap_bridge_now()
  if now < self.due then return 0 end
  self.due = math.max(self.due, now - math.max((MOST_OWED - 1) * self.interval, LEAST_LAG))
  return math.min(math.floor((now - self.due) / self.interval) + 1, self.stride)
end

---@param ticks integer that were stepped
---@param seconds number that they took
function Pace:note(ticks, seconds)
  local fitting = math.floor(STRIDE_SECONDS * ticks / math.max(seconds, 1e-9))
  self.stride = math.max(1, math.min(fitting, self.stride * 2, LONGEST_STRIDE))
  self.due = self.due + ticks * self.interval
end

---Forgets the time that has passed, and how long ticks take.
function Pace:restart()
  self.stride, self.due = 1, C.neap_bridge_now() + self.interval
end

local pacing = {}

---@param realtime boolean?
---@return neap.Pace
function pacing.new(realtime)
  local pace = setmetatable({ realtime = realtime or false, interval = 1 / 60 }, Pace)
  pace:restart()
  return pace
end

return pacing
