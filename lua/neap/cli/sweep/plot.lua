-- The plot of `neap sweep`: what it shows follows from which params vary. It is made from the kept runs, in the order
-- of their numbers, so it is the same however they were spread out.
local ffi = require "ffi"
local plots = require "neap.cli.plots"
local results = require "neap.cli.sweep.results"
local spreads = require "neap.cli.sweep.spreads"
local text = require "neap.base.text"

local plot = {}

local MOST_POINTS, MOST_MARKERS, MOST_LINES, MOST_DOTS, MOST_BINS, MOST_BARS = 1000, 40, 50, 2000, 12, 40
local MOST_COLUMNS, NAN, GREY = 4, 0 / 0, { 140, 140, 140 }

---@class neap.Finals the last row of each run that didn't fail
---@field sweep neap.Sweep
---@field names string[]
---@field runs integer[]
---@field values any[] for each metric, an array by the place in `runs`
---@field last integer the latest tick
---@field owners table<string, string> the metric that each column is of
---@field dt number?

---Calls `visit` with each of a run's rows, as the tick and a cell for each of the names.
local function each_row(sweep, run, result, column, visit)
  results.read(sweep.folder:file(run), function(cells)
    local row = {}
    for i, name in ipairs(result.names) do
      row[column[name]] = cells[1 + i]
    end
    visit(tonumber(cells[1]), row)
  end)
end

---@return neap.Finals
local function read_finals(sweep, summary, first, stride)
  local finals = { sweep = sweep, runs = {}, values = {}, owners = {}, last = 0 }
  finals.names = plots.first(summary.names, plots.MOST_METRICS, "metrics")
  for metric = 1, #finals.names do
    finals.values[metric] = ffi.new("double[?]", summary.runs + 1, NAN)
  end
  for run = first, sweep.grid.runs, stride do
    local result, final = assert(sweep.folder:result(run)), {}
    if not result.failure then
      each_row(sweep, run, result, summary.column, function(tick, row)
        finals.last, final = math.max(finals.last, tick), row
      end)
      finals.runs[#finals.runs + 1], finals.dt = run, result.dt
      for name, owner in pairs(result.owners or {}) do
        finals.owners[name] = owner
      end
      for metric, values in ipairs(finals.values) do
        values[#finals.runs] = plots.number(final[metric])
      end
    end
  end
  return finals
end

---@param finals neap.Finals
local function over_time(finals, column)
  local sweep, sums = finals.sweep, {}
  local step = sweep.args.every * math.max(1, math.ceil(finals.last / sweep.args.every / MOST_POINTS))
  local axis, unit = plots.time_axis(sweep.args, finals.dt)
  for metric = 1, #finals.names do
    sums[metric] = spreads.new()
  end
  for _, run in ipairs(finals.runs) do
    each_row(sweep, run, sweep.folder:result(run), column, function(tick, row)
      for metric, sum in ipairs((tick % step == 0 or tick == finals.last) and sums or {}) do
        spreads.add(sum, math.ceil(tick / step), tick * unit, plots.number(row[metric]))
      end
    end)
  end
  local list = {}
  for metric, name in ipairs(finals.names) do
    list[metric] = { name = name, style = "line", points = spreads.points(sums[metric]) }
  end
  return { panels = plots.panels(list, finals.owners, axis), note = "mean ± 1 sd of the runs that reached each tick" }
end

---The outline of a histogram. Whole numbers get bars of a whole width, with each number in the middle of its part.
local function bars(values, count)
  local low, high, is_whole, counts, points = math.huge, -math.huge, true, {}, {}
  for i = 1, count do
    local value = values[i]
    if value == value then
      low, high, is_whole = math.min(low, value), math.max(high, value), is_whole and value % 1 == 0
    end
  end
  if low > high then return nil end
  local number = math.min(math.ceil(2 * count ^ (1 / 3)), MOST_BARS)
  local width = high > low and math.max((high - low) / number, 1e-300) or math.abs(low) / 10
  if is_whole then
    width, low = math.ceil((high - low + 1) / number), low - 0.5
  elseif high == low then
    low = low - width / 2
  end
  number = math.max(1, math.min(math.ceil((high - low) / width), number))
  for i = 1, count do
    local bar = values[i] == values[i] and math.min(math.floor((values[i] - low) / width) + 1, number)
    if bar then counts[bar] = (counts[bar] or 0) + 1 end
  end
  for bar = 1, number do
    local left, right, height = low + (bar - 1) * width, low + bar * width, counts[bar] or 0
    for _, point in ipairs { { left, 0 }, { left, height }, { right, height }, { right, 0 } } do
      points[#points + 1] = point
    end
  end
  return points, is_whole
end

---@param finals neap.Finals
local function histograms(finals)
  local panels = {}
  for metric, name in ipairs(finals.names) do
    local points, is_whole = bars(finals.values[metric], #finals.runs)
    panels[#panels + 1] = points
      and {
        x = { label = name, margin = 0.04, is_whole = is_whole },
        y = { label = "runs", is_whole = true, headroom = 0.06 },
        series = { { color = plots.color(1, 1), style = "bars", points = points } },
      }
  end
  return { panels = panels, note = "values at the runs' last ticks" }
end

---A metric's mean and spread along a param: one series for each group that `group_of` gives, by default 1.
---@param finals neap.Finals
---@param scale neap.Scale
local function along(finals, metric, scale, group_of)
  local sums, list = {}, {}
  for i, run in ipairs(finals.runs) do
    local group = group_of and group_of(run) or 1
    local slot, x = scale.place(run)
    sums[group] = sums[group] or spreads.new()
    spreads.add(sums[group], slot, x, finals.values[metric][i])
  end
  for group, sum in pairs(sums) do
    local points = spreads.points(sum)
    local style = scale.axis.names and "points" or #points > MOST_MARKERS and "line" or "markers"
    list[group] = { points = points, style = style }
  end
  return list
end

local function caption(finals, summary)
  return (finals.sweep.grid.repeats > 1 and summary or "values") .. " at the runs' last ticks"
end

local function has_number(values, count)
  for i = 1, count do
    if values[i] == values[i] then return true end
  end
  return false
end

---@param finals neap.Finals
local function one_param(finals, scale)
  local list = {}
  for metric, name in ipairs(finals.names) do
    list[metric] = along(finals, metric, scale)[1] or { points = {} }
    list[metric].name = name
  end
  return { panels = plots.panels(list, finals.owners, scale.axis), note = caption(finals, "mean ± 1 sd") }
end

---A panel for each metric, with a line along one param for each combination of the others.
---@param finals neap.Finals
local function lines(finals, scale, others, count)
  local legend, panels, is_few = {}, {}, count <= plots.MOST_DISTINCT
  local function group_of(run)
    local group = 0
    for _, other in ipairs(others) do
      group = group * other.count + other.place(run) - 1
    end
    return group + 1
  end
  for group = 1, count do
    local rest, parts = group - 1, {}
    for i = #others, 1, -1 do
      parts[i] = others[i].axis.label .. " = " .. others[i].texts[rest % others[i].count + 1]
      rest = math.floor(rest / others[i].count)
    end
    local is_named = is_few or group == count or (group - 1) % math.ceil(count / 12) == 0
    legend[group] = { name = is_named and table.concat(parts, ", ") or nil, color = plots.color(group, count) }
  end
  for metric, name in ipairs(finals.names) do
    local by_group, list = along(finals, metric, scale, group_of), {}
    for group = 1, count do
      local series = by_group[group] or { points = {} }
      list[group], series.color = series, legend[group].color
      -- So many bands would hide the lines.
      for _, point in ipairs(is_few and {} or series.points) do
        point[3] = nil
      end
    end
    local panel = { x = scale.axis, y = { label = name, margin = 0.04 }, series = list }
    if has_number(finals.values[metric], #finals.runs) then panels[#panels + 1] = panel end
  end
  return { panels = panels, legend = legend, note = caption(finals, is_few and "mean ± 1 sd" or "mean") }
end

---A panel for each metric and param, with the runs as dots, whatever their other params.
---@param finals neap.Finals
local function each_param(finals, scales)
  local panels, runs, blue = {}, finals.runs, plots.color(1, 1)
  -- Steps of the golden ratio sample the runs evenly, and fall in with no param's cycle.
  local function is_shown(i) return i * 0.6180339887498949 % 1 < MOST_DOTS / #runs end
  for metric, name in ipairs(finals.names) do
    local values, y = finals.values[metric], { label = name, margin = 0.04 }
    for _, scale in ipairs(has_number(values, #runs) and scales or {}) do
      local dots, mean = { style = "scatter", color = GREY, points = {} }, along(finals, metric, scale)[1]
      for i, run in ipairs(runs) do
        if is_shown(i) and values[i] == values[i] then
          table.insert(dots.points, { select(2, scale.place(run)), values[i] })
        end
      end
      mean.color = blue
      panels[#panels + 1] = { x = scale.axis, y = y, series = { dots, mean } }
    end
  end
  local columns = #scales > 1 and math.ceil(#scales / math.ceil(#scales / MOST_COLUMNS)) or nil
  local legend = { { name = "runs", color = GREY, style = "scatter" }, { name = "mean ± 1 sd", color = blue } }
  return { panels = panels, columns = columns, legend = legend, note = "values at the runs' last ticks" }
end

---The best param for the x axis is one of numbers, with many of them.
local function rank(scale) return scale.axis.names and -1 / scale.count or scale.count end

---@param finals neap.Finals
local function choose(finals, column)
  local varied, widest, combinations, is_design = {}, nil, 1, false
  for _, param in ipairs(finals.sweep.grid.axes) do
    local own = spreads.scale(param, MOST_POINTS)
    if own.count > 1 then
      varied[#varied + 1], combinations, is_design = own, combinations * own.count, is_design or param.column ~= nil
      if not widest or rank(own) > rank(widest) then widest = own end
    end
  end
  if not widest then return finals.sweep.args.every and over_time(finals, column) or histograms(finals) end
  if not is_design and not varied[2] then return one_param(finals, widest) end
  local count, others, binned = combinations / widest.count, {}, {}
  for i, own in ipairs(varied) do
    if own ~= widest then others[#others + 1] = own end
    binned[i] = spreads.scale(own.param, math.max(3, math.min(MOST_BINS, math.floor(#finals.runs / 8))))
  end
  if is_design or count > (varied[3] and plots.MOST_DISTINCT or MOST_LINES) then return each_param(finals, binned) end
  return lines(finals, widest, others, count)
end

---Draws every `stride`th run from `first`, of which none may be missing.
---@param sweep neap.Sweep
---@param summary neap.SweepSummary
---@param first integer
---@param stride integer
function plot.write(sweep, summary, first, stride)
  local finals = read_finals(sweep, summary, first, stride)
  local figure = choose(finals, summary.column)
  local failed = summary.failed[1] and (", without %s that failed"):format(text.grouped(#summary.failed)) or ""
  figure.note = ("%s%s: %s"):format(text.counted(#finals.runs, "run"), failed, figure.note)
  for _, axis in ipairs(sweep.grid.axes) do
    if not axis.values[2] then figure.note = ("%s; %s = %s"):format(figure.note, axis.key, axis.values[1]) end
  end
  plots.write(sweep.args, figure)
end

return plot
