-- The options --record and --replay, of `neap run` and `neap repl`.
local manifest = require "neap.packs.manifest"
local options = require "neap.cli.options"
local tables = require "neap.base.tables"

local replays = {}

---@param command any
function replays.declare(command)
  local description = "Write the state, each change between ticks, and hashes, for --replay."
  options.add_output(command, "--record", description, "FILE")
  options.add_whole(command, "--hash-every", "The ticks between a record's hashes. (default: by size)", 1, 2 ^ 53)
  command:option("--replay", "Play a record, with its seed, params and packs."):argname("FILE"):convert(options.record)
end

---What is wrong with these options together, if anything.
---@param args table
---@return string?
function replays.conflict(args)
  if args.hash_every and not args.record then return "--hash-every needs --record FILE, to know where to write" end
  if args.to and not args.replay then return "--to needs --replay FILE, to know what to play" end
  for _, other in ipairs(args.replay and { "seed", "load", "watch", "record" } or {}) do
    if args[other] then return ("a replay only repeats its record; leave out --%s or --replay"):format(other) end
  end
end

local function read_header(path)
  local reader = require("neap.replay.file").open(path)
  local header = require("neap.replay.identity").read(reader)
  reader:close()
  return header
end

---Gives a world's options what the record's world had.
---@param args table
---@param settings table
function replays.configure(args, settings)
  local header = read_header(args.replay)
  settings.seed, settings.dt, settings.on_error = header.seed, header.dt, settings.on_error or header.on_error
  for name, value in pairs(header.params) do
    if settings.params[name] == nil then settings.params[name] = value end
  end
end

---Loads the record's packs, and each --pack.
---@param world neap.World
---@param args table
function replays.add_packs(world, args)
  local requests = tables.shallow(args.pack)
  for _, name in ipairs(tables.sorted_keys(read_header(args.replay).packs)) do
    -- A path would let a record choose any code to run.
    if manifest.is_name(name) then requests[#requests + 1] = name end
  end
  local done, problem = pcall(world.pack_all, world, false, unpack(requests))
  if done then return end
  local advice = tostring(problem):find(": it is not in ", 1, true) and "; give its path with --pack" or ""
  error(("can't replay '%s': %s%s"):format(args.replay, problem, advice), 0)
end

---Plays the record up to a tick.
---@param world neap.World
---@param args table
---@return neap.Replay
function replays.begin(world, args) return world:replay(args.replay, { to = args.to or 0 }) end

---Calls `body`, and records it if --record is given.
---@param world neap.World
---@param args table
---@param body fun()
function replays.record(world, args, body)
  local recording = args.record and world:record(args.record, { hash_every = args.hash_every })
  body()
  if recording then recording:stop() end
end

return replays
