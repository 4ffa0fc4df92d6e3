-- `neap run`: steps a script's world, and says how it went.
local C = require("neap.base.native").C
local files = require "neap.base.files"
local limit = require "neap.cli.limit"
local options = require "neap.cli.options"
local pacing = require "neap.base.pacing"
local progress = require "neap.cli.run.progress"
local recording = require "neap.cli.run.recording"
local replays = require "neap.cli.replays"
local saves = require "neap.cli.saves"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local status = require "neap.cli.status"
local table_rows = require "neap.cli.table_rows"
local text = require "neap.base.text"

local run = {}

local WORLD_OPTIONS = { "threads", "seed", "profile", "simd", "max_memory", "max_entities", "on_error", "deadline" }
local SIGNALLED = 128

---@param parser any
function run.declare(parser)
  local command = parser:command("run", "Run a script's world.")
  local function whole(...) return options.add_whole(command, ...) end
  script.declare(command)
  whole("--ticks", "How many ticks to run. (default: 600, or with --watch no end, or all of a --replay)", 0, 2 ^ 53)
  limit.declare(command)
  command:flag("--watch", "Reload the script, its modules and its packs when they are saved.")
  command:flag("--realtime", "Run 60 ticks a second, by the clock.")
  script.declare_start(command)
  command:flag("--hash", "Print the final state's hash, as the last line of stdout.")
  command:flag("--profile", "Report the time of each system and pack, on stderr.")
  options.add_output(command, "--trace", "Write what each thread does, as Chrome trace JSON for Perfetto.", "F.json")
  command:flag("--quiet", "Show no progress line or summary.")
  command:option("--simd", "The standard kernels' instruction set. (default: auto)"):choices { "auto", "baseline" }
  options.add_bytes(command, "--max-memory", "The most that the core may hold, such as 512M. (default: the machine's)")
  whole("--max-entities", "The most entities alive at once.", 1, 2 ^ 28 - 1)
  command
    :option("--on-error", "When a system fails, end the run, or switch the system off. (default: stop)")
    :choices { "stop", "disable" }
  options.add_deadline(command)
  saves.declare(command)
  replays.declare(command)
  recording.declare(command)
  table_rows.declare(command)
end

run.conflict = saves.conflict

---@class neap.Outcome
---@field ticks integer
---@field tick integer? the world's at the end
---@field seconds number
---@field failures integer
---@field shown table<neap.State, integer> how many failures of each
---@field stopped boolean?
---@field interrupted boolean?
---@field replay neap.Replay?
---@field stats neap.Stats?
---@field hash string?
---@field profile string?

local function show_failures(world, outcome)
  local failures, state = world:failures(), states.open(world, "failures")
  -- A reload starts the list afresh.
  for i = (outcome.shown[state] or 0) + 1, #failures do
    status.clear()
    io.stdout:flush()
    local undone = failures[i].undone and ('the patch of the pack "%s" is undone'):format(failures[i].undone)
    text.complain(("%s (%s)"):format(script.explain(failures[i].message), undone or "switched off"))
    outcome.failures = outcome.failures + 1
  end
  outcome.shown[state] = #failures
end

---@param watch neap.FileWatch?
---@return boolean stopped
local function stride(world, recorder, args, ticks, watch)
  local function step()
    local _, stopped = recorder.samples:step(math.min(ticks, saves.ticks_to_checkpoint(world, args)))
    if saves.is_checkpoint(world, args) then recorder:save() end
    return stopped
  end
  if not watch then return step() end
  local ok, result = watch:run(step)
  local is_endless = not (args.ticks or args["until"])
  if ok and result and is_endless and not C.neap_bridge_interrupted() then watch:pause "stopped by the script" end
  return ok and result and not watch.paused
end

---@param watch neap.FileWatch?
local function step_all(world, recorder, args, outcome, watch)
  local replay = outcome.replay
  local total, first = limit.ticks(world, args) or (watch or replay) and math.huge or limit.DEFAULT_TICKS, world.tick
  if replay and replay.is_over then total = 0 end
  local pace = pacing.new(args.realtime)
  local began = C.neap_bridge_now()
  repeat
    local ticks = total > 0 and math.min(pace:wait(), total - outcome.ticks) or 0
    local tick, time = world.tick, C.neap_bridge_now()
    outcome.stopped = stride(world, recorder, args, ticks, watch)
    local now = C.neap_bridge_now()
    pace:note(math.max(0, world.tick - tick), now - time)
    outcome.ticks, outcome.seconds = replay and replay.ticks or world.tick - first, now - began
    -- The host that was recorded may have gone on after a stop.
    if replay then outcome.stopped = replay.is_over end
    show_failures(world, outcome)
    progress.update(world, outcome.ticks, total, outcome.seconds)
    local is_over = outcome.ticks == total and not (watch and watch.paused)
      or outcome.stopped
      or recorder.samples.problem
    if watch and not is_over and watch:check_files() then
      pace:restart()
      began = began + (C.neap_bridge_now() - now)
    end
    outcome.interrupted = C.neap_bridge_interrupted()
  until is_over or outcome.interrupted
end

local function record(world, args, outcome, watch)
  recording.during(world, args, function(recorder)
    if watch then watch.mark = function() return recorder:mark() end end
    -- A record that can't be written ends the run as any other file does.
    recorder:try(
      args.record or "",
      replays.record,
      world,
      args,
      function() step_all(world, recorder, args, outcome, watch) end
    )
  end)
end

local function watch_and_record(world, args, outcome)
  local watch = require("neap.cli.run.watch").new(world, args)
  outcome.interrupted = not watch:start(function() saves.load(world, args) end)
  if not outcome.interrupted then record(world, args, outcome, watch) end
end

---@return neap.Outcome
local function simulate(world, args)
  local replay = args.replay and replays.begin(world, args)
  if not (args.watch or replay) then
    saves.load(world, args)
    world:start()
  end
  local outcome = { ticks = 0, seconds = 0, failures = 0, shown = setmetatable({}, { __mode = "k" }) }
  outcome.replay = replay
  C.neap_bridge_catch_interrupt(states.open(world, "step").bridge)
  if args.save then C.neap_bridge_catch_broken_pipe() end
  local done, problem = pcall(args.watch and watch_and_record or record, world, args, outcome)
  C.neap_bridge_catch_interrupt(nil)
  status.clear()
  if not done then error(problem, 0) end
  outcome.tick = world.tick
  outcome.stats = world:stats()
  outcome.hash = args.hash and world:hash()
  outcome.profile = args.profile and require("neap.cli.run.profile").report(world, outcome.ticks)
  return outcome
end

local function summary(outcome)
  local stats = outcome.stats
  local line = ("%s in %s (%s), %s, %s, SIMD %s"):format(
    text.counted(outcome.ticks, "tick"),
    text.duration(outcome.seconds),
    text.rate(outcome.ticks, outcome.seconds),
    text.counted(stats.entities, "entity", "entities"),
    text.counted(stats.threads, "thread"),
    stats.simd
  )
  if outcome.replay then
    line = line .. ("; replayed to tick %.0f with no difference"):format(outcome.tick)
  elseif outcome.stopped and not outcome.interrupted then
    line = line .. "; stopped by the script"
  end
  if outcome.failures > 0 then line = line .. "; " .. text.counted(outcome.failures, "system") .. " failed" end
  return line .. "\n"
end

---@param args table
---@return integer code
function run.run(args)
  local settings = {}
  for _, key in ipairs(WORLD_OPTIONS) do
    settings[key] = args[key]
  end
  if not args.quiet then progress.enable() end
  C.neap_bridge_catch_size_limit()
  settings.trace = args.trace and require("neap").trace(args.trace)
  local done, outcome = pcall(script.with_world, args, settings, function(world) return simulate(world, args) end)
  if settings.trace then settings.trace:close() end
  if not done then error(outcome, 0) end
  files.check("to stdout", io.stdout:flush())
  if outcome.profile then io.stderr:write(outcome.profile) end
  if outcome.interrupted then text.complain(("interrupted after tick %.0f"):format(outcome.tick)) end
  if not args.quiet then io.stderr:write(summary(outcome)) end
  if outcome.hash then io.stdout:write(outcome.hash, "\n") end
  return outcome.interrupted and SIGNALLED + C.neap_bridge_interrupt_signal() or 0
end

return run
