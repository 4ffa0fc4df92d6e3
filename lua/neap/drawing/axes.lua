-- A chart's axis: the range that it shows, and its labelled ticks.
local text = require "neap.base.text"

---@class neap.AxisSpec
---@field label string?
---@field names string[]? of the categories at 1, 2 and so on
---@field is_log boolean? its values are logarithms to base 10
---@field is_whole boolean? it has no ticks between whole numbers
---@field margin number? to leave at each end, as a share of the range
---@field headroom number? more to leave at the high end

---@class neap.ChartAxis
---@field low number
---@field high number
---@field ticks { at: number, label: string }[]

local axes = {}

local function round_step(least)
  local power = 10 ^ math.floor(math.log10(least))
  for _, factor in ipairs { 1, 2, 5 } do
    if factor * power >= least then return factor * power end
  end
  return 10 * power
end

local function label(value, step, greatest)
  local places = -math.floor(math.log10(step) + 1e-9)
  if value == 0 then return "0" end
  if greatest >= 1e9 or greatest < 1e-4 then
    local digits = math.max(0, math.floor(math.log10(greatest) + 1e-9) + places)
    return (("%." .. digits .. "e"):format(value):gsub("e%+?(%-?)0*", "e%1"):gsub("%-", "−"))
  end
  local digits = places > 0 and ("%." .. places .. "f"):format(math.abs(value)) or text.grouped(math.abs(value))
  return (value < 0 and "−" or "") .. digits
end

---@param spec neap.AxisSpec
---@param low number of the values; above `high` if there are none
---@param high number
---@param most integer ticks, about
---@return neap.ChartAxis
function axes.make(spec, low, high, most)
  if spec.names then
    local ticks = {}
    for i = 1, #spec.names, math.ceil(#spec.names / (2 * most)) do
      ticks[#ticks + 1] = { at = i, label = spec.names[i] }
    end
    return { low = 0.5, high = #spec.names + 0.5, ticks = ticks }
  end
  if low > high then
    low, high = 0, 1
  end
  local greatest = math.max(-low, high)
  if high - low <= math.max(greatest * 1e-12, 1e-290) then
    local reach = greatest > 1e-280 and greatest / 10 or 1
    reach = spec.is_whole and math.max(reach, 1) or reach
    low, high = low == 0 and 0 or low - reach, high + reach
  end
  local margin = (high - low) * (spec.margin or 0)
  local self = { low = low - margin, high = high + margin + (high - low) * (spec.headroom or 0), ticks = {} }
  local step = math.max(round_step((high - low) / most), (spec.is_whole or spec.is_log) and 1 or 0)
  for i = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) do
    local at = i * step
    local shown = spec.is_log and label(10 ^ at, 10 ^ at, 10 ^ at) or label(at, step, math.max(-self.low, self.high))
    self.ticks[#self.ticks + 1] = { at = at, label = shown }
  end
  return self
end

return axes
