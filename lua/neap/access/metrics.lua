-- Evaluates a world's metrics. While a metric or a view is evaluated, the world refuses every change.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local guard = require "neap.variables.guard"
local statistics = require "neap.access.statistics"
local tables = require "neap.base.tables"

---@class neap.Metric
---@field name string
---@field bare string as declared
---@field pack string?
---@field measure (fun(world: neap.World): any)?
---@field statistic neap.Statistic? in place of the function
---@field where string?

---@class neap.State
---@field metrics neap.Metric[]?
---@field metric_names table<string, neap.Metric>? by the names of their columns
---@field measuring string? who is reading, for messages

local metrics = {}

local KINDS = { number = true, string = true, boolean = true, ["nil"] = true }

local CHANGED = "it changed %s, which counts as the world's state, so that has been put back; to count between rows, "
  .. "let the system keep a total, and keep the last total in a variable of the metric's own; mark a cache or a "
  .. "scratch table with neap.transient"

local RESUMED = "it tried to resume a coroutine that counts as the world's state; let a system resume that, and keep "
  .. "what it yields in a variable"

---@class neap.Measurer
---@field who string
---@field functions function[] the script's, that it calls
---@field is_view boolean? what it changes is put back with no error, as a picture keeps no count

---Calls `body` with the world closed to changes, and with a random stream of its own.
---@param state neap.State
---@param reader neap.Measurer
---@param body fun(world: neap.World): any
---@return any
function metrics.read_only(state, reader, body)
  local outer, who = state.measuring, reader.who
  local after = not outer and guard.before(state, reader.functions)
  state.measuring = who
  local stream = ("%s %.0f"):format(reader.is_view and "view" or who, state.world.tick)
  local how = { deadlines = current.SETUP_DEADLINES, stream = stream }
  local done, result = pcall(current.call, state, how, body, state.world)
  local changed, has_resumed
  if after then
    changed, has_resumed = after()
  end
  state.measuring = outer
  if has_resumed then
    done, result = false, RESUMED
  elseif done and changed and not reader.is_view then
    done, result = false, CHANGED:format(changed)
  end
  if not done then error(("%s failed at tick %.0f: %s"):format(who, state.world.tick, tostring(result)), 0) end
  return result
end

---@param state neap.State
---@param metric neap.Metric
---@return string[]
function metrics.columns(state, metric)
  return metric.statistic and statistics.columns(state, metric.statistic, metric.name) or { metric.name }
end

local function in_full(metric)
  local copy = tables.shallow(metric)
  copy.name = metric.pack and metric.pack .. "/" .. metric.bare or metric.bare
  return copy
end

---Adds a metric, or raises with nothing changed. Where several have one name, each pack's is called `pack/name`.
---@param state neap.State
---@param metric neap.Metric
---@return neap.Metric added
function metrics.add(state, metric)
  local list, named, changed, own, is_shared = state.metrics or {}, state.metric_names or {}, {}, {}, false
  for i, other in ipairs(list) do
    local is_namesake = other.bare == metric.bare and other.pack ~= metric.pack
    if is_namesake and other.pack and other.name == other.bare then changed[i] = in_full(other) end
    is_shared = is_shared or is_namesake
  end
  changed[#list + 1] = is_shared and in_full(metric) or metric
  for _, at in ipairs(tables.sorted_keys(changed)) do
    for _, column in ipairs(list[at] and metrics.columns(state, list[at]) or {}) do
      own[column] = false
    end
    for _, column in ipairs(metrics.columns(state, changed[at])) do
      local earlier = own[column] or own[column] == nil and named[column]
      if earlier then errors.fail("metric %s is already declared, at %s", errors.show(column), earlier.where or "?") end
      own[column] = changed[at]
    end
  end
  for at, each in pairs(changed) do
    list[at] = each
  end
  for column, each in pairs(own) do
    named[column] = each or nil
  end
  state.metrics, state.metric_names = list, named
  return list[#list]
end

---Removes a pack's metrics. The others keep their names.
---@param state neap.State
---@param pack string
function metrics.remove_of(state, pack)
  for i = #(state.metrics or {}), 1, -1 do
    if state.metrics[i].pack == pack then table.remove(state.metrics, i) end
  end
  for column, metric in pairs(state.metric_names or {}) do
    if metric.pack == pack then state.metric_names[column] = nil end
  end
end

---The names of all the metrics' columns, in order.
---@param state neap.State
---@return string[]
function metrics.names(state)
  local names = {}
  for _, metric in ipairs(state.metrics or {}) do
    for _, name in ipairs(metrics.columns(state, metric)) do
      names[#names + 1] = name
    end
  end
  return names
end

---@return any[] values one for each of its columns
local function take(state, metric)
  if metric.statistic then return statistics.take(state, metric.statistic) end
  local who = "metric " .. errors.show(metric.name)
  local value = metrics.read_only(state, { who = who, functions = { metric.measure } }, metric.measure)
  if KINDS[type(value)] then return { value } end
  local message = "%s%s returned %s; return a number, a string, a boolean or nil"
  error(message:format(metric.where and metric.where .. ": " or "", who, errors.show(value)), 0)
end

---The present value of every column, by name.
---@param state neap.State
---@return table<string, number|string|boolean>
function metrics.take_all(state)
  local values = {}
  for _, metric in ipairs(state.metrics or {}) do
    local taken = take(state, metric)
    for i, name in ipairs(metrics.columns(state, metric)) do
      values[name] = taken[i]
    end
  end
  return values
end

return metrics
