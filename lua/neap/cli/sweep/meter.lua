-- How far a sweep has come: a bar on a terminal, and its first failures anywhere.
local status = require "neap.cli.status"
local text = require "neap.base.text"
local C = require("neap.base.native").C

---@class neap.Meter
---@field total integer
---@field before integer the runs that were done at the start
---@field done integer
---@field failed integer since the start
---@field began number
---@field drawn_at number?
---@field visible boolean
local Meter = {}
Meter.__index = Meter

local BAR, REDRAW_SECONDS, FAILURES_SHOWN = 24, 0.1, 5

local function span(seconds)
  seconds = math.ceil(seconds)
  if seconds < 60 then return ("%d s"):format(seconds) end
  if seconds < 3600 then return ("%d min %d s"):format(seconds / 60, seconds % 60) end
  return ("%d h %d min"):format(seconds / 3600, seconds % 3600 / 60)
end

function Meter:clear()
  status.clear()
  self.drawn_at = nil
end

function Meter:draw()
  local now = C.neap_bridge_now()
  if not self.visible or self.drawn_at and now - self.drawn_at < REDRAW_SECONDS then return end
  local filled, new = math.floor(BAR * self.done / math.max(self.total, 1)), self.done - self.before
  local line = ("[%s%s] %s of %s"):format(
    ("#"):rep(filled),
    ("-"):rep(BAR - filled),
    text.grouped(self.done),
    text.counted(self.total, "run")
  )
  if self.failed > 0 then line = ("%s, %s failed"):format(line, text.grouped(self.failed)) end
  if new > 0 then line = ("%s, %s left"):format(line, span((self.total - self.done) * (now - self.began) / new)) end
  status.show(line)
  self.drawn_at = now
end

---@param run integer
---@param failure string?
function Meter:count(run, failure)
  self.done, self.failed = self.done + 1, self.failed + (failure and 1 or 0)
  if not failure or self.failed > FAILURES_SHOWN then return end
  self:clear()
  io.stderr:write(("neap: run %d failed: %s\n"):format(run, text.printable(failure)))
end

local meter = {}

---@param done integer
---@param total integer
---@param quiet boolean?
---@return neap.Meter
function meter.new(done, total, quiet)
  local visible = not quiet and status.is_possible()
  local self = { total = total, before = done, done = done, failed = 0, began = C.neap_bridge_now(), visible = visible }
  return setmetatable(self, Meter)
end

return meter
