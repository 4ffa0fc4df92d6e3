-- Evaluates a world's metrics. While a metric or a view is evaluated, the world refuses every change.
local current = require "neap.code.current"
local errors = require "neap.base.errors"

---@class neap.Metric
---@field name string
---@field measure fun(world: neap.World): any
---@field where string?

---@class neap.State
---@field metrics neap.Metric[]?
---@field metric_names table<string, neap.Metric>?
---@field measuring string? who is reading, for messages

local metrics = {}

local KINDS = { number = true, string = true, boolean = true, ["nil"] = true }

---Calls `body` with the world closed to changes.
---@param state neap.State
---@param who string
---@param stream string names a random stream for the body, so that it doesn't use up the world's
---@param body fun(world: neap.World): any
---@return any
function metrics.read_only(state, who, stream, body)
  local outer = state.measuring
  state.measuring = who
  local how = { deadlines = current.SETUP_DEADLINES, stream = ("%s %.0f"):format(stream, state.world.tick) }
  local done, result = pcall(current.call, state, how, body, state.world)
  state.measuring = outer
  if not done then error(("%s failed at tick %.0f: %s"):format(who, state.world.tick, tostring(result)), 0) end
  return result
end

---@param state neap.State
---@param metric neap.Metric
---@return number|string|boolean|nil
function metrics.take(state, metric)
  local who = "metric " .. errors.show(metric.name)
  local value = metrics.read_only(state, who, who, metric.measure)
  if KINDS[type(value)] then return value end
  local message = "%s%s returned %s; return a number, a string, a boolean or nil"
  error(message:format(metric.where and metric.where .. ": " or "", who, errors.show(value)), 0)
end

return metrics
