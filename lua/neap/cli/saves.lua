-- The part of a command that loads a save at the start, and writes them on the way and at the end.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local options = require "neap.cli.options"
local outputs = require "neap.cli.run.outputs"
local replays = require "neap.cli.replays"
local text = require "neap.base.text"

local saves = {}

-- Checks the --save path at the start, so that a long run doesn't fail only when it ends.
local function destination(path)
  local named, problem = options.output "--save"(path)
  if not named then return nil, problem end
  path = named
  if (disk.attributes(path, "mode") or "file") ~= "file" then
    return nil, ("--save must be a plain file, which '%s' is not"):format(path)
  end
  local folder = path:match "^.*/" or "."
  if disk.attributes(folder, "mode") ~= "directory" then
    return nil, ("can't save to '%s': there is no folder '%s'"):format(path, folder)
  end
  if disk.symlinkattributes(path, "mode") == "link" then return path end
  local test_folder, cause = files.make_private(path .. ".")
  if not test_folder then return nil, ("can't save to '%s': %s"):format(path, cause) end
  disk.remove(test_folder)
  return path
end

---Adds --save and --checkpoint to a command.
---@param command any
function saves.declare(command)
  command
    :option("--save", "Save the world at the end, also after Ctrl-C, SIGTERM or SIGHUP.")
    :argname("FILE")
    :convert(destination)
  options.add_whole(command, "--checkpoint", "Also write the --save file after every Nth tick.", 1, 2 ^ 53)
end

---What is wrong with these options together, if anything.
---@param args table
---@return string?
function saves.conflict(args)
  if args.checkpoint and not args.save then return "--checkpoint needs --save FILE, to know where to write" end
  if args.load and args.seed then return "a save has its own seed; leave out --seed or --load" end
  if args.load and args.film and disk.attributes(args.film, "mode") == "file" then
    return ("a film can't be continued, and '%s' would be lost; name another --film, or delete it"):format(args.film)
  end
  return replays.conflict(args)
end

local function report(path, line) io.stderr:write("neap: ", text.printable(path), ": ", text.printable(line), "\n") end

---@param world neap.World
---@param args table
function saves.load(world, args)
  for _, line in ipairs(args.load and world:load(args.load) or {}) do
    report(args.load, line)
  end
end

local said = {}

---Writes the --save file, and says once what it can't hold.
---@param world neap.World
---@param args table
---@param rows neap.Rows? the CSV that goes with it
---@param tables neap.TableFile[]?
function saves.save(world, args, rows, tables)
  local lines = world:save(args.save)
  outputs.note_rows(args.save, rows, tables)
  for _, line in ipairs(lines) do
    if not said[line] then report(args.save, line) end
    said[line] = true
  end
end

---How many ticks may pass before the next checkpoint.
---@param world neap.World
---@param args table
---@return number
function saves.ticks_to_checkpoint(world, args)
  return args.checkpoint and args.checkpoint - world.tick % args.checkpoint or math.huge
end

---@param world neap.World
---@param args table
---@return boolean
function saves.is_checkpoint(world, args) return args.checkpoint ~= nil and world.tick % args.checkpoint == 0 end

return saves
