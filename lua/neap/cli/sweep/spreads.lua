-- Means and standard deviations of a sweep's results, in slots along a param or along time.
local grid = require "neap.cli.sweep.grid"
local plots = require "neap.cli.plots"
local tables = require "neap.base.tables"

local spreads = {}

---@alias neap.Spreads table<integer, { count: integer, seen: integer, x: number, mean: number, squares: number }>

---@return neap.Spreads
function spreads.new() return {} end

---Adds a value by Welford's method. NaN counts only towards where the slot is.
---@param self neap.Spreads
---@param slot integer
---@param x number
---@param value number
function spreads.add(self, slot, x, value)
  local sum = self[slot] or { count = 0, seen = 0, x = 0, mean = 0, squares = 0 }
  self[slot], sum.seen = sum, sum.seen + 1
  sum.x = sum.x + (x - sum.x) / sum.seen
  if value ~= value then return end
  local step = value - sum.mean
  sum.count = sum.count + 1
  sum.mean = sum.mean + step / sum.count
  sum.squares = sum.squares + step * (value - sum.mean)
end

---@param self neap.Spreads
---@return number[][] points x, the mean and the sample's standard deviation
function spreads.points(self)
  local points = {}
  for _, sum in pairs(self) do
    local deviation = math.sqrt(sum.squares / math.max(sum.count - 1, 1))
    points[#points + 1] = { sum.x, sum.count > 0 and sum.mean or 0 / 0, deviation }
  end
  table.sort(points, function(first, second) return first[1] < second[1] end)
  return points
end

---@class neap.Scale
---@field axis neap.AxisSpec
---@field param neap.Axis
---@field texts string[] the param's distinct values: numbers from the least, or other text as first given
---@field count integer of those
---@field place fun(run: integer): integer, number a run's slot, and its x

---Where a param's values lie along an axis. Past `most` of them, numbers go into that many bins.
---@param param neap.Axis
---@param most integer
---@return neap.Scale
function spreads.scale(param, most)
  local texts, xs, slots, is_numeric = {}, {}, {}, true
  local axis = { label = param.key, margin = 0.03, is_whole = true }
  for _, value in ipairs(param.values) do
    if not xs[value] then
      texts[#texts + 1], xs[value] = value, plots.number(tonumber(value) and value)
      is_numeric, axis.is_whole = is_numeric and xs[value] == xs[value], axis.is_whole and xs[value] % 1 == 0
    end
  end
  if is_numeric then
    table.sort(texts, function(a, b) return xs[a] < xs[b] or xs[a] == xs[b] and a < b end)
    local low, middle, high = xs[texts[1]], xs[texts[math.ceil(#texts / 2)]], xs[texts[#texts]]
    axis.is_log = texts[3] and low > 0 and high >= 100 * low and middle < high / 8
  else
    axis.names = tables.shallow(texts)
  end
  for i, value in ipairs(texts) do
    slots[value], xs[value] = i, not is_numeric and i or axis.is_log and math.log10(xs[value]) or xs[value]
  end
  local low, high = xs[texts[1]], xs[texts[#texts]]
  for _, value in ipairs(is_numeric and #texts > most and high > low and texts or {}) do
    slots[value] = math.min(math.floor((xs[value] - low) / (high - low) * most) + 1, most)
  end
  local function place(run)
    local value = grid.value(param, run)
    return slots[value], xs[value]
  end
  return { axis = axis, param = param, texts = texts, count = #texts, place = place }
end

return spreads
