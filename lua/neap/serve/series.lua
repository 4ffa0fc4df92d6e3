-- The metrics' values over a run, for the page's plots and its CSV. A very long run keeps every second row.
local C = require("neap.base.native").C
local csv = require "neap.base.csv"
local json = require "neap.base.json"
local metrics = require "neap.access.metrics"
local tables = require "neap.base.tables"

---@class neap.MetricRows
---@field ticks integer[]
---@field names string[] of the present code's columns; the values of others are kept in case they come back
---@field owners table<string, string> the metric of each column
---@field columns table<string, table<integer, number|string|boolean>>
---@field every integer the least ticks between rows
---@field era integer moves on when rows change or go, and not when they are added
---@field taken_at number
---@field cost number the seconds that the last row took
local Series = {}
Series.__index = Series

local MOST_VALUES, MOST_SENT = 2 ^ 21, 4000

local last_era = 0

local function next_era()
  last_era = last_era + 1
  return last_era
end

local function halve(self)
  local last = #self.ticks
  local function thinned(column)
    local kept = {}
    for row = 1, last, 2 do
      kept[(row + 1) / 2] = column[row]
    end
    return kept
  end
  self.ticks, self.every, self.era = thinned(self.ticks), 2 * self.every, next_era()
  for name, column in pairs(self.columns) do
    self.columns[name] = thinned(column)
  end
end

local function follow_names(self, state)
  local names = metrics.names(state)
  if tables.is_same(names, self.names) then return end
  self.names, self.era = names, next_era()
  for _, name in ipairs(names) do
    self.columns[name], self.owners[name] = self.columns[name] or {}, state.metric_names[name].name
  end
end

---Adds a row for the present tick, unless it is too soon.
---@param state neap.State
---@param is_new_code boolean? it may have new metrics, which a row that the tick has already gains
function Series:measure(state, is_new_code)
  local row, tick = #self.ticks + 1, state.world.tick
  follow_names(self, state)
  if is_new_code and self.ticks[row - 1] == tick then
    row = row - 1
  elseif row > 1 and tick < self.ticks[row - 1] + self.every then
    return
  end
  local began, values = C.neap_bridge_now(), metrics.take_all(state)
  for _, name in ipairs(self.names) do
    if self.columns[name][row] == nil then self.columns[name][row] = values[name] end
  end
  self.ticks[row] = tick
  if row * (#self.names + 1) > MOST_VALUES and row > MOST_SENT then halve(self) end
  self.taken_at = C.neap_bridge_now()
  self.cost = self.taken_at - began
end

local function rows_until(self, tick)
  local row = #self.ticks
  while row > 0 and self.ticks[row] > tick do
    row = row - 1
  end
  return row
end

---@param tick integer
function Series:forget_after(tick)
  for row = #self.ticks, rows_until(self, tick) + 1, -1 do
    self.ticks[row], self.era = nil, next_era()
    for _, column in pairs(self.columns) do
      column[row] = nil
    end
  end
end

---The rows that a page lacks.
---@param era number? that it has
---@param since number? the tick of its last row
---@param tick integer the world's
---@return table
function Series:describe(era, since, tick)
  local halvings = math.max(math.ceil(math.log(#self.ticks / MOST_SENT, 2)), 0)
  local stride, reply = 2 ^ halvings, { era = self.era * 64 + halvings, ticks = {}, series = {} }
  local first = era == reply.era and since and math.ceil(rows_until(self, since) / stride) * stride + 1 or 1
  for row = first, #self.ticks, stride do
    table.insert(reply.ticks, self.ticks[row])
  end
  local present = rows_until(self, tick)
  for i, name in ipairs(self.names) do
    local column, values = self.columns[name], {}
    for row = first, #self.ticks, stride do
      local value = column[row]
      if type(value) == "boolean" then value = value and 1 or 0 end
      values[#values + 1] = type(value) == "number" and math.abs(value) < math.huge and value or json.NULL
    end
    reply.series[i] = { name = name, metric = self.owners[name], values = values, last = column[present] }
  end
  return reply
end

---@return string
function Series:csv()
  local lines = { csv.line({ "tick", unpack(self.names) }, "") }
  for row, tick in ipairs(self.ticks) do
    local cells = { csv.cell(tick) }
    for i, name in ipairs(self.names) do
      cells[i + 1] = csv.cell(self.columns[name][row])
    end
    lines[row + 1] = table.concat(cells, ",")
  end
  return table.concat(lines, "\n") .. "\n"
end

local series = {}

---@return neap.MetricRows
function series.new()
  local self = { ticks = {}, names = {}, columns = {}, every = 1, era = next_era(), taken_at = -math.huge, cost = 0 }
  self.owners = {}
  return setmetatable(self, Series)
end

return series
