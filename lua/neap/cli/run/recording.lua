-- What `neap run` records: the metrics in a CSV file or a plot, a picture of the last tick, a film, and saves.
local csv = require "neap.base.csv"
local files = require "neap.base.files"
local options = require "neap.cli.options"
local outputs = require "neap.cli.run.outputs"
local sampler = require "neap.cli.sampler"
local saves = require "neap.cli.saves"
local states = require "neap.data.state"
local table_files = require "neap.cli.run.table_files"

local recording = {}

---@param command any
function recording.declare(command)
  options.add_output(command, "--csv", "Write the metrics to this file, or with - to stdout.", "FILE")
  local every = "The ticks between rows of the CSV, points of the plot and frames of the film. (default: 1)"
  options.add_whole(command, "--every", every, 1, 2 ^ 53)
  options.add_output(command, "--plot", "Plot the metrics over time, as SVG or PNG.", "FILE", ".svg", ".png")
  options.add_output(command, "--picture", "Draw the views after the last tick.", "F.png", ".png")
  options.add_output(command, "--film", "Draw the views as the world runs.", "F.gif", ".gif")
end

---@return neap.Rows
---@return fun() begin
---@return fun(cells: string[]) add_row
local function open_table(world, args, names, row)
  if not names[1] then io.stderr:write "neap: the script declares no world:metric, so the CSV has only ticks\n" end
  local header = (names[1] and "tick," or "tick") .. csv.line(names)
  local function line(cells) return table.concat(cells or row(), ",") .. "\n" end
  local resumed = args.load
    and { path = args.load, tick = world.tick, rows = outputs.noted_rows(args.load), row = line }
  local file = require("neap.cli.run.rows").open(args.csv, args.every or 1, args.load ~= nil)
  return file, function() file:begin(header, resumed) end, function(cells) file:add(world.tick, line(cells)) end
end

---@class neap.Recorder
---@field world neap.World
---@field args table
---@field samples neap.Sampler steps the world. Its `problem` is a file that can't be written.
---@field rows neap.Rows?
---@field plot neap.RunPlot?
---@field movie neap.Film?
---@field tables neap.TableFile[]
---@field saved integer how many times
local Recorder = {}
Recorder.__index = Recorder

function Recorder:save()
  saves.save(self.world, self.args, self.rows, self.tables)
  self.saved = self.saved + 1
end

---Calls a function that writes to a file. A write error is stored and not raised, so that the run can stop cleanly and
---be saved.
---@param name string
---@param write function
function Recorder:try(name, write, ...)
  local done, problem = pcall(write, ...)
  if done then return end
  if not tostring(problem):find(("can't write %s: "):format(name), 1, true) then error(problem, 0) end
  self.samples.problem = self.samples.problem or problem
end

---@param write fun(file: neap.TableFile, ...)
function Recorder:try_tables(write, ...)
  for _, file in ipairs(self.tables) do
    if file.rows then self:try(file.rows.name, write, file, ...) end
  end
end

---Makes all that is recorded from now on provisional. Returns a function that keeps or discards it.
---@return fun(keep: boolean)
function Recorder:mark()
  local recorded, saved, rows, movie = self.samples.recorded, self.saved, self.rows, self.movie
  local settle_rows, settle_frames = rows and rows:mark(), movie and require("neap.drawing.film").mark(movie)
  local settle_plot = self.plot and self.plot:mark()
  local settle_table = {}
  self:try_tables(function(file) settle_table[file] = file.rows:mark() end)
  return function(keep)
    self:try_tables(function(file) settle_table[file](keep) end)
    if settle_plot then settle_plot(keep) end
    if rows and settle_rows then self:try(rows.name, settle_rows, keep) end
    if movie and settle_frames then self:try(movie.path, settle_frames, keep) end
    if keep then return end
    self.samples.recorded = recorded
    if self.saved > saved then self:save() end
  end
end

---@return neap.Recorder
local function open(world, args)
  local state = states.open(world, "step")
  if args.picture and require("neap.drawing.scene").new(state) then files.check_writable(args.picture) end
  local film = args.film and require "neap.drawing.film"
  local self = setmetatable({ world = world, args = args, saved = 0, tables = table_files.find(world, args) }, Recorder)
  self.movie = args.film and film.new(state, args.film)
  if self.movie then files.check_writable(args.film) end
  local names, row = sampler.columns(world)
  self.plot = args.plot and require("neap.cli.run.plot").new(world, args, names)
  local begin, add_row
  if args.csv then
    self.rows, begin, add_row = open_table(world, args, names, row)
  end
  for _, file in ipairs(self.tables) do
    table_files.open(file, args)
  end
  local is_sampled = self.rows or self.plot or self.movie or self.tables[1]
  self.samples = sampler.new(world, is_sampled and (args.every or 1), function()
    local cells = (self.rows or self.plot) and row()
    if self.rows then self:try(self.rows.name, add_row, cells) end
    if self.plot and cells then self.plot:add(cells) end
    if self.movie then self:try(args.film, film.add_frame, self.movie) end
    self:try_tables(table_files.add, world.tick)
  end)
  self:try_tables(table_files.begin, world, args)
  if self.rows then self:try(self.rows.name, begin) end
  if self.plot and args.load and self.rows and self.rows.is_plain then self.plot:add_earlier(args.csv, world.tick) end
  return self
end

---@param self neap.Recorder
local function finish(self)
  local args, samples = self.args, self.samples
  if args.save then self:save() end
  samples:sample()
  if not samples.problem then self:try_tables(table_files.add, self.world.tick, true) end
  if args.save and self.tables[1] then outputs.note_rows(args.save, self.rows, self.tables) end
  if samples.problem and args.save then
    samples.problem = ("%s; the run is saved in %s, at tick %.0f"):format(samples.problem, args.save, self.world.tick)
  end
  if args.picture and not samples.problem then self.world:picture(args.picture) end
end

---Calls `body` to step the started world, and records what the options ask for. The files are closed, and whole, also
---when that fails.
---@param world neap.World
---@param args table
---@param body fun(recorder: neap.Recorder)
function recording.during(world, args, body)
  outputs.claim(args, function()
    local self = open(world, args)
    local done, problem = pcall(function()
      body(self)
      finish(self)
    end)
    self:try_tables(function(file) file.rows:close() end)
    if self.rows then self:try(self.rows.name, self.rows.close, self.rows) end
    if self.movie then self:try(args.film, require("neap.drawing.film").close, self.movie) end
    if self.plot and self.plot.rows > 0 then self:try(args.plot, self.plot.write, self.plot) end
    local unwritten = self.samples.problem
    if not done then error(unwritten and ("%s\nneap: %s"):format(unwritten, tostring(problem)) or problem, 0) end
    if unwritten then error(unwritten, 0) end
  end)
end

return recording
