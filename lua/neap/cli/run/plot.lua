-- The plot of `neap run`. Rows are kept in a fixed number of buckets, which are merged in pairs when they run out. A
-- bucket keeps each metric's least and greatest value, so no peak is lost however long the run is.
local csv = require "neap.base.csv"
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local plots = require "neap.cli.plots"
local sampler = require "neap.cli.sampler"

---@class neap.RunPlot
---@field world neap.World
---@field args table
---@field names string[]
---@field owners table<string, string>
---@field buckets any for each bucket and metric: the tick and the value of its least, and then of its greatest
---@field rows integer so far
---@field width integer rows to a bucket
local Plot = {}
Plot.__index = Plot

local BUCKETS, ENTRY_BYTES, NAN = 2048, 4 * 8, 0 / 0

local function widen(entry, tick, value)
  if value ~= value then return end
  local is_empty = entry[1] ~= entry[1]
  if is_empty or value < entry[1] then
    entry[0], entry[1] = tick, value
  end
  if is_empty or value >= entry[3] then
    entry[2], entry[3] = tick, value
  end
end

function Plot:entry(bucket, metric) return self.buckets[bucket * #self.names + metric - 1] end

function Plot:halve()
  for bucket = 0, BUCKETS / 2 - 1 do
    for metric = 1, #self.names do
      local merged, second = self:entry(bucket, metric), self:entry(2 * bucket + 1, metric)
      if bucket > 0 then ffi.copy(merged, self:entry(2 * bucket, metric), ENTRY_BYTES) end
      widen(merged, second[0], second[1])
      widen(merged, second[2], second[3])
    end
  end
  self.width = 2 * self.width
end

---@param cells string[] the tick, then the metrics
function Plot:add(cells)
  if self.rows == BUCKETS * self.width then self:halve() end
  local tick, bucket = tonumber(cells[1]), math.floor(self.rows / self.width)
  for metric = 1, #self.names do
    local entry = self:entry(bucket, metric)
    if self.rows % self.width == 0 then
      entry[0], entry[1], entry[2], entry[3] = tick, NAN, tick, NAN
    end
    widen(entry, tick, plots.number(cells[metric + 1]))
  end
  self.rows = self.rows + 1
end

---Adds the rows that a run's CSV has from before a tick.
---@param path string
---@param tick integer
function Plot:add_earlier(path, tick)
  local file = assert(disk.open(path, "rb"))
  local reader = csv.reader(file)
  local row = csv.read_row(reader) and csv.read_row(reader)
  while row and (tonumber(row:match "^%d+") or tick) < tick do
    self:add(csv.split(row))
    row = csv.read_row(reader)
  end
  file:close()
end

---Makes the rows from now on provisional, and returns a function that keeps or discards them.
---@return fun(keep: boolean)
function Plot:mark()
  local bytes, rows, width = ffi.string(self.buckets, ffi.sizeof(self.buckets)), self.rows, self.width
  return function(keep)
    if keep then return end
    ffi.copy(self.buckets, bytes, #bytes)
    self.rows, self.width = rows, width
  end
end

function Plot:write()
  local world, args = self.world, self.args
  local axis, unit = plots.time_axis(args, world.dt)
  local list = {}
  for metric, name in ipairs(self.names) do
    local points = {}
    for bucket = 0, math.ceil(self.rows / self.width) - 1 do
      local entry = self:entry(bucket, metric)
      local first = entry[0] <= entry[2] and 0 or 2
      points[#points + 1] = { entry[first] * unit, entry[first + 1] }
      if entry[0] ~= entry[2] then points[#points + 1] = { entry[2 - first] * unit, entry[3 - first] } end
    end
    list[metric] = { name = name, style = "line", points = points }
  end
  local notes = { ("seed %.0f"):format(world.seed) }
  for _, assignment in ipairs(args.set) do
    notes[#notes + 1] = assignment.key .. " = " .. assignment.value
  end
  plots.write(args, { note = table.concat(notes, ", "), panels = plots.panels(list, self.owners, axis) })
end

local plot = {}

---@param world neap.World
---@param args table
---@param names string[] of the metrics' columns
---@return neap.RunPlot
function plot.new(world, args, names)
  if not names[1] then error("there is nothing to plot; declare what to measure with world:metric", 0) end
  files.check_writable(args.plot)
  names = plots.first(names, plots.MOST_METRICS, "metrics")
  local self = { world = world, args = args, names = names, owners = sampler.owners(world, names), rows = 0, width = 1 }
  self.buckets = ffi.new("double[?][4]", BUCKETS * #names)
  return setmetatable(self, Plot)
end

return plot
