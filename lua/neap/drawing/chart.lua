-- Laying out a chart: panels in a grid, each with axes, a legend and its series. A painter draws it, as SVG or PNG.
-- Lengths are in the SVG's pixels, and y grows downwards.
local axes = require "neap.drawing.axes"
local font = require "neap.drawing.font"

---@alias neap.ChartPoint number[] x and y

---@class neap.TextStyle
---@field size number
---@field color neap.Color
---@field anchor number the share of the text that comes before its point: 0, 0.5 or 1
---@field upwards boolean?

---@class neap.Painter
---@field line fun(self: any, points: neap.ChartPoint[], color: neap.Color, width: number)
---@field dots fun(self: any, points: neap.ChartPoint[], color: neap.Color, width: number, opacity: number)
---@field band fun(self: any, upper: neap.ChartPoint[], lower: neap.ChartPoint[], color: neap.Color, opacity: number)
---@field text fun(self: any, line: string, x: number, y: number, style: neap.TextStyle)
---@field write fun(self: any, path: string)

---@class neap.Series
---@field name string? in the legend
---@field color neap.Color
---@field style "line"|"markers"|"points"|"scatter"|"bars" markers are on a line, and points have error bars instead
---@field points number[][] x, y and perhaps the spread on each side of y, by x. A y that is NaN leaves a gap

---@class neap.Panel
---@field x neap.AxisSpec
---@field y neap.AxisSpec panels that have the same table have the same range
---@field series neap.Series[]

---@class neap.Chart
---@field title string
---@field note string?
---@field panels neap.Panel[]
---@field columns integer?
---@field legend neap.Series[]? for all the panels, in place of one each

local chart = {}

chart.MOST_PANELS = 48

local INK, FAINT_INK, FRAME, GRID = { 34, 34, 34 }, { 95, 95, 95 }, { 120, 120, 120 }, { 230, 230, 230 }
local TITLE, NOTE = { size = 16, color = INK, anchor = 0 }, { size = 12, color = FAINT_INK, anchor = 0 }
local KEY, X_LABEL = { size = 13, color = INK, anchor = 0 }, { size = 13, color = INK, anchor = 0.5 }
local Y_LABEL = { size = 13, color = INK, anchor = 0.5, upwards = true }
local X_TICK, Y_TICK = { size = 11, color = FAINT_INK, anchor = 0.5 }, { size = 11, color = FAINT_INK, anchor = 1 }
local PAD, ROW, SWATCH, BELOW, RIGHT, BAND_OPACITY = 16, 20, 18, 48, 20, 0.2

---The number, or NaN if it can't be drawn. The limit leaves room to take differences.
---@param value number?
---@return number
function chart.drawable(value) return value and math.abs(value) <= 1e300 and value or 0 / 0 end

local function spread_of(point) return point[3] and point[3] <= 1e300 and point[3] or 0 end

---The least and greatest x, and y, that some series cover.
---@param list neap.Series[]
---@return { left: number, right: number, low: number, high: number }
function chart.extent(list)
  local extent = { left = math.huge, right = -math.huge, low = math.huge, high = -math.huge }
  for _, series in ipairs(list) do
    for _, point in ipairs(series.points) do
      extent.left, extent.right = math.min(extent.left, point[1]), math.max(extent.right, point[1])
      if point[2] == point[2] then
        extent.low = math.min(extent.low, point[2] - spread_of(point))
        extent.high = math.max(extent.high, point[2] + spread_of(point))
      end
    end
  end
  return extent
end

---Places a legend's entries in rows, and returns them with their height.
local function lay_out_legend(list, width)
  local entries, x, y = {}, 0, 0
  for _, series in ipairs(list) do
    if series.name then
      local name = font.fit(series.name, KEY.size, width - SWATCH - 6)
      local length = SWATCH + 6 + font.width(name, KEY.size)
      if x > 0 and x + length > width then
        x, y = 0, y + ROW
      end
      entries[#entries + 1], x = { name = name, series = series, x = x, y = y }, x + length + 16
    end
  end
  return entries, entries[1] and y + ROW or 0
end

local function draw_legend(painter, entries, left, top)
  for _, entry in ipairs(entries) do
    local x, y = left + entry.x, top + entry.y + 8
    if entry.series.style == "scatter" or entry.series.style == "points" then
      painter:dots({ { x + SWATCH - 4, y } }, entry.series.color, 7, 1)
    else
      painter:line({ { x, y }, { x + SWATCH, y } }, entry.series.color, 3)
    end
    painter:text(entry.name, x + SWATCH + 6, y + 4.5, KEY)
  end
end

---A series' stretches between gaps, in the picture's coordinates.
local function stretches(series, to_x, to_y)
  local list, last = {}, nil
  for _, point in ipairs(series.points) do
    if point[2] == point[2] then
      if not last then list[#list + 1] = { middle = {}, upper = {}, lower = {} } end
      last = list[#list]
      local x, spread = to_x(point[1]), spread_of(point)
      table.insert(last.middle, { x, to_y(point[2]) })
      table.insert(last.upper, { x, to_y(point[2] + spread) })
      table.insert(last.lower, { x, to_y(series.style == "bars" and 0 or point[2] - spread) })
      last.is_wide = last.is_wide or spread > 0 or series.style == "bars"
    else
      last = nil
    end
  end
  return list
end

local function draw_spread(painter, series, stretch)
  if series.style ~= "points" and stretch.upper[2] then
    return painter:band(stretch.upper, stretch.lower, series.color, BAND_OPACITY)
  end
  for i, top in ipairs(stretch.upper) do
    local x, high, low = top[1], top[2], stretch.lower[i][2]
    local bar = { { x - 4, high }, { x + 4, high }, { x, high }, { x, low }, { x - 4, low }, { x + 4, low } }
    painter:line(bar, series.color, 1.25)
  end
end

local function draw_middle(painter, series, points)
  local style = series.style
  if style == "scatter" then return painter:dots(points, series.color, 4, #points > 300 and 0.25 or 0.5) end
  if style ~= "points" and points[2] then painter:line(points, series.color, style == "bars" and 1 or 1.75) end
  if style == "points" or style == "markers" then return painter:dots(points, series.color, 6, 1) end
  if not points[2] then painter:dots(points, series.color, 4, 1) end
end

local function crisp(at) return math.floor(at) + 0.5 end

local function draw_axes(painter, laid, box, to_x, to_y)
  local left, right, top, bottom = box.left, box.right, box.top, box.bottom
  for _, tick in ipairs(laid.y.ticks) do
    local y = crisp(to_y(tick.at))
    painter:line({ { left, y }, { right, y } }, GRID, 1)
    painter:text(tick.label, left - 7, y + 4, Y_TICK)
  end
  local names, free = laid.panel.x.names, -math.huge
  for _, tick in ipairs(laid.x.ticks) do
    local x = crisp(to_x(tick.at))
    local label = names and font.fit(tick.label, X_TICK.size, (right - left) / #laid.x.ticks - 4) or tick.label
    local half = font.width(label, X_TICK.size) / 2
    painter:line({ { x, bottom }, { x, bottom + 4 } }, FRAME, 1)
    if x - half >= free then
      painter:text(label, math.min(x, right + RIGHT + PAD / 2 - half), bottom + 17, X_TICK)
      free = x + half + 4
    end
  end
  painter:line({ { left, top }, { left, bottom }, { right, bottom } }, FRAME, 1)
  painter:text(font.fit(laid.panel.x.label or "", X_LABEL.size, right - left), (left + right) / 2, bottom + 35, X_LABEL)
  local label = laid.panel.y.label and font.fit(laid.panel.y.label, Y_LABEL.size, bottom - top + 20)
  if label then painter:text(label, box.outer + 11, (top + bottom) / 2, Y_LABEL) end
end

local function draw_panel(painter, laid, box)
  local x, y = laid.x, laid.y
  local function to_x(value) return box.left + (value - x.low) / (x.high - x.low) * (box.right - box.left) end
  local function to_y(value) return box.bottom - (value - y.low) / (y.high - y.low) * (box.bottom - box.top) end
  draw_axes(painter, laid, box, to_x, to_y)
  local drawn = {}
  local all = laid.panel.series
  for i, series in ipairs(all) do
    -- Error bars stand side by side.
    local is_shifted = series.style == "points" and all[1].style == "points"
    local shift = is_shifted and (i - (#all + 1) / 2) * math.min(0.1, 0.7 / #all) or 0
    for _, stretch in ipairs(stretches(series, function(value) return to_x(value + shift) end, to_y)) do
      if stretch.is_wide then draw_spread(painter, series, stretch) end
      drawn[#drawn + 1] = { series, stretch.middle }
    end
  end
  for _, pair in ipairs(drawn) do
    draw_middle(painter, unpack(pair))
  end
end

---Gives each panel its axes. Returns those, and the room that all leave on the left, so that they line up.
local function make_axes(panels, width, height)
  local list, gutter, sharing = {}, 0, {}
  for _, panel in ipairs(panels) do
    sharing[panel.y] = sharing[panel.y] or {}
    for _, series in ipairs(panel.series) do
      table.insert(sharing[panel.y], series)
    end
  end
  for i, panel in ipairs(panels) do
    local own, extent = chart.extent(panel.series), chart.extent(sharing[panel.y])
    -- A range that nearly reaches zero is easier to read from there.
    local low = extent.low > 0 and extent.low < extent.high / 4 and 0 or extent.low
    list[i] = {
      panel = panel,
      x = axes.make(panel.x, own.left, own.right, math.max(6, math.floor(width / 80))),
      y = axes.make(panel.y, low, extent.high, math.floor(height / 28)),
    }
    for _, tick in ipairs(list[i].y.ticks) do
      gutter = math.max(gutter, font.width(tick.label, Y_TICK.size) + (panel.y.label and 30 or 10))
    end
  end
  return list, math.ceil(gutter)
end

---@param self neap.Chart
---@param path string that ends in .svg or .png
function chart.write(self, path)
  local count = #self.panels
  local columns = self.columns or count <= 3 and 1 or count <= 8 and 2 or 3
  local width, height = ({ 720, 440 })[columns] or 340, count == 1 and 340 or 190
  local list, gutter = make_axes(self.panels, width, height)
  local shared, shared_height = lay_out_legend(self.legend or {}, columns * width)
  local header = PAD + (self.note and 44 or 28)
  local top = header + shared_height + (shared[1] and 4 or 0)
  for first = 1, count, columns do
    local above, last = 0, math.min(first + columns - 1, count)
    for i = first, last do
      local entries, needed = lay_out_legend(self.legend and {} or list[i].panel.series, width - gutter - RIGHT)
      list[i].legend, list[i].top, above = entries, top, math.max(above, needed)
    end
    for i = first, last do
      local outer, inner_top = PAD + (i - first) * width, crisp(top + above + 4)
      list[i].box = { outer = outer, left = crisp(outer + gutter), right = crisp(outer + width - RIGHT) }
      list[i].box.top, list[i].box.bottom = inner_top, inner_top + height
    end
    top = top + above + 4 + height + BELOW
  end

  local format = path:lower():find "%.svg$" and require "neap.drawing.svg" or require "neap.drawing.png"
  local painter = format.new(columns * width + 2 * PAD, top + 4)
  painter:text(font.fit(self.title, TITLE.size, columns * width), PAD, PAD + 13, TITLE)
  if self.note then painter:text(font.fit(self.note, NOTE.size, columns * width), PAD, PAD + 31, NOTE) end
  draw_legend(painter, shared, PAD, header)
  for _, laid in ipairs(list) do
    draw_legend(painter, laid.legend, laid.box.left, laid.top)
    draw_panel(painter, laid, laid.box)
  end
  painter:write(path)
end

return chart
