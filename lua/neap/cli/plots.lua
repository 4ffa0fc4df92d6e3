-- What the plots of `neap run` and `neap sweep` share: the colours, and which metrics go in one panel.
local chart = require "neap.drawing.chart"
local colors = require "neap.drawing.colors"
local paths = require "neap.base.paths"
local text = require "neap.base.text"

local plots = {}

plots.MOST_METRICS = 240

-- For a white page, and told apart also by most who are colour-blind.
local DISTINCT =
  { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#882255", "#999933", "#999999" }
local RAMP = { "#46106b", "#355f8d", "#21918c", "#5ec962", "#d9b300" }

plots.MOST_DISTINCT = #DISTINCT

-- Metrics share a panel only if each spans this much of its height.
local LEAST_SHARE = 1 / 8

local BOOLEANS = { ["true"] = 1, ["false"] = 0 }

---The colour of one of several series, which past a few go in order along a ramp.
---@param number integer
---@param count integer
---@return neap.Color
function plots.color(number, count)
  if count <= #DISTINCT then return colors.read(DISTINCT[number], "a colour") end
  local along = (number - 1) / (count - 1) * (#RAMP - 1)
  local stop = math.min(math.floor(along), #RAMP - 2)
  return colors.mix(colors.read(RAMP[stop + 1], "a colour"), colors.read(RAMP[stop + 2], "a colour"), along - stop)
end

---A CSV cell's number, or NaN.
---@param cell string?
---@return number
function plots.number(cell) return chart.drawable(BOOLEANS[cell] or tonumber(cell or "")) end

---The first of a list, if it is too long to draw, with a message.
---@generic T
---@param list T[]
---@param most integer
---@param what string
---@return T[]
function plots.first(list, most, what)
  if #list <= most then return list end
  text.complain(("the plot has only the first %d of %s %s"):format(most, text.grouped(#list), what))
  return { unpack(list, 1, most) }
end

local function fit_together(members)
  local low, high = math.huge, -math.huge
  for _, member in ipairs(members) do
    low, high = math.min(low, member.low), math.max(high, member.high)
  end
  for _, member in ipairs(members) do
    local size = member.high > member.low and member.high - member.low or math.abs(member.high)
    if size > 0 and size < (high - low) * LEAST_SHARE then return false end
  end
  return #members <= #DISTINCT
end

---A panel for each set of metrics that are of a like size. The columns of one metric stay together. Metrics with no
---number are left out.
---@param list neap.Series[] one for each metric, with no colour yet
---@param owners table<string, string> the metric that each column is of
---@param x neap.AxisSpec
---@return neap.Panel[]
function plots.panels(list, owners, x)
  local families, by_owner = {}, {}
  for _, series in ipairs(list) do
    local extent, owner = chart.extent { series }, owners[series.name] or series
    if extent.low <= extent.high then
      local family = by_owner[owner] or { low = extent.low, high = extent.high, name = owners[series.name] }
      if not family[1] then families[#families + 1] = family end
      by_owner[owner], family[#family + 1] = family, series
      family.low, family.high = math.min(family.low, extent.low), math.max(family.high, extent.high)
    end
  end
  local panels = {}
  for _, family in ipairs(families) do
    local home
    for _, panel in ipairs(family[2] and {} or panels) do
      if not home and panel.members and fit_together { family, unpack(panel.members) } then home = panel end
    end
    if not home then
      home = { x = x, y = { margin = 0.04 }, series = {}, members = not family[2] and {} or nil }
      panels[#panels + 1] = home
    end
    home.y.label = not home.series[1] and family.name or nil
    if home.members then table.insert(home.members, family) end
    for _, series in ipairs(family) do
      table.insert(home.series, series)
    end
  end
  for _, panel in ipairs(panels) do
    for i, series in ipairs(panel.series) do
      series.color = plots.color(i, #panel.series)
    end
  end
  return panels
end

---The axis of time, and what a tick is on it. It is in seconds if --until is.
---@param args table
---@param dt number?
---@return neap.AxisSpec
---@return number
function plots.time_axis(args, dt)
  if args["until"] and dt then return { label = "time (s)" }, dt end
  return { label = "tick", is_whole = true }, 1
end

---@param args table
---@param figure { note: string?, panels: neap.Panel[], columns: integer?, legend: neap.Series[]? }
function plots.write(args, figure)
  local panels = plots.first(figure.panels, chart.MOST_PANELS, "panels")
  if not panels[1] then
    text.complain "no metric gave a number, so the plot is empty"
    panels[1] = { x = {}, y = {}, series = {} }
  end
  local whole = { title = paths.name(args.script):gsub("%.lua$", ""), note = figure.note, panels = panels }
  whole.columns, whole.legend = figure.columns, figure.legend
  chart.write(whole, args.plot)
end

return plots
