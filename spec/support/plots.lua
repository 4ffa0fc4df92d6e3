-- Reads a plot's SVG back into the values that it shows, as a person would: by the labels of its axes.
local support = require "spec.support"

local plots = {}

local GRID, FRAME = "#e6e6e6", "#787878"

local function number(label) return tonumber((label:gsub("−", "-"):gsub(",", ""))) end

local function value_at(ticks, place)
  local first, last = ticks[1], ticks[#ticks]
  if not (first and first.value and last.value) then return place end
  return first.value + (place - first.place) / (last.place - first.place) * (last.value - first.value)
end

local function values(panel, text, pattern)
  local points = {}
  for x, y in text:gmatch(pattern) do
    points[#points + 1] = { value_at(panel.x, tonumber(x)), value_at(panel.y, tonumber(y)) }
  end
  return points
end

---@return table plot with `lines`, `bands` and `dots`, each a list of lists of points; `texts`, joined by "|"; `panels`
function plots.read(path)
  local plot, texts, panel, tick = { lines = {}, bands = {}, dots = {}, panels = 0 }, {}, nil, nil
  for element in support.read(path):gmatch "[^\n]+" do
    local color, label = element:match 'stroke="(#%x+)"', element:match "^<text.->(.*)</text>$"
    local x, y, more = element:match 'points="(%S+),(%S+) [^%s"]+( ?)'
    if label then
      texts[#texts + 1] = label
      if tick then tick.value = number(label) end
      tick = nil
    elseif color == GRID then
      if not panel or panel.is_framed then panel = { x = {}, y = {} } end
      tick = { place = tonumber(y) }
      table.insert(panel.y, tick)
    elseif color == FRAME and more == "" then
      tick = { place = tonumber(x) }
      table.insert(panel.x, tick)
    elseif color == FRAME then
      panel.is_framed, plot.panels = true, plot.panels + 1
    elseif panel and element:find "^<poly" and not element:find 'width="3"' then
      table.insert(color and plot.lines or plot.bands, values(panel, element:match 'points="(.-)"', "(%S+),(%S+)"))
    elseif panel and element:find "^<g" then
      table.insert(plot.dots, values(panel, element, 'cx="(.-)" cy="(.-)"'))
    end
  end
  plot.texts = "|" .. table.concat(texts, "|") .. "|"
  return plot
end

---Points as text, with each value rounded to a multiple of a step.
function plots.show(points, step)
  local parts = {}
  for i, point in ipairs(points) do
    local x, y = math.floor(point[1] / step + 0.5) * step, math.floor(point[2] / step + 0.5) * step
    parts[i] = ("%g,%g"):format(x, y)
  end
  return table.concat(parts, " ")
end

return plots
