-- What `neap run` records: the metrics in a CSV file, a picture of the last tick, and a film.
local csv = require "neap.cli.csv"
local files = require "neap.base.files"
local lfs = require "lfs"
local options = require "neap.cli.options"
local sampler = require "neap.cli.sampler"
local scene = require "neap.drawing.scene"
local states = require "neap.data.state"

local recording = {}

---@param command any
function recording.declare(command)
  command
    :option("--csv", "Write the metrics to this file, or with - to stdout.")
    :argname("FILE")
    :convert(options.output "--csv")
  options.add_whole(
    command,
    "--every",
    "The ticks between rows of the CSV, and frames of the film. (default: 1)",
    1,
    2 ^ 53
  )
  command
    :option("--picture", "Draw the views after the last tick.")
    :argname("F.png")
    :convert(options.output("--picture", ".png"))
  command
    :option("--film", "Draw the views as the world runs.")
    :argname("F.gif")
    :convert(options.output("--film", ".gif"))
end

---Finds out before the run what would otherwise fail after it, and leaves the file as it was.
local function check_writable(path)
  local existed = lfs.symlinkattributes(path)
  files.write(path, "", "ab")
  if not existed then os.remove(path) end
end

---@return neap.Rows
---@return fun() add_row
local function open_table(world, args)
  local names, row = sampler.columns(world)
  if not names[1] then io.stderr:write "neap: the script declares no world:metric, so the CSV has only ticks\n" end
  local header = (names[1] and "tick," or "tick") .. table.concat(csv.cells(names), ",") .. "\n"
  local file = require("neap.cli.run.rows").open(args.csv, header, args.every or 1, args.load and world.tick)
  return file, function() file:add(world.tick, table.concat(row(), ",") .. "\n") end
end

---Calls `body` with something that steps as the started world does, and records what the options
---ask for. The files are closed, and whole, also when that fails.
---@param world neap.World
---@param args table
---@param body fun(stepper: neap.Sampler, mark: fun(): fun()) `mark` gives a function that takes back the later rows
function recording.during(world, args, body)
  local state = states.open(world, "step")
  if args.picture and scene.new(state) then check_writable(args.picture) end
  local film = args.film and require "neap.drawing.film"
  local movie = args.film and film.new(state, args.film)
  if movie then check_writable(args.film) end
  local sheet, add_row
  if args.csv then
    sheet, add_row = open_table(world, args)
  end
  local samples = sampler.new(world, (sheet or movie) and (args.every or 1), function()
    if sheet then add_row() end
    if movie then film.add_frame(movie) end
  end)
  local function mark()
    local recorded, take_back = samples.recorded, sheet and sheet:mark()
    return function()
      samples.recorded = recorded
      if take_back then take_back() end
    end
  end
  local done, problem = pcall(function()
    body(samples, mark)
    samples:sample()
    if args.picture then world:picture(args.picture) end
    if sheet then sheet:close() end
  end)
  local closed, cause = true, nil
  if movie then
    closed, cause = pcall(film.close, movie)
  end
  if not (done and closed) then error(done and cause or problem, 0) end
end

return recording
