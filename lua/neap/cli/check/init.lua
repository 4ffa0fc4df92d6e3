-- `neap check`: runs a script in several ways that must agree, and finds where one first doesn't.
local bounds = require "neap.cli.check.bounds"
local facts = require "neap.saved.facts"
local files = require "neap.base.files"
local options = require "neap.cli.options"
local process = require "neap.cli.check.process"
local script = require "neap.cli.script"
local shuffle = require "neap.cli.check.shuffle"
local text = require "neap.base.text"
local ways = require "neap.cli.check.ways"

local check = {}

local LISTED = 3

---@param parser any
function check.declare(parser)
  local command = parser:command("check", "Find where a script stops being repeatable.")
  script.declare(command)
  options.add_whole(command, "--ticks", "How many ticks to run each way.", 0, 2 ^ 31):default "100"
  options.add_whole(command, "--threads", "How many threads to compare with one.", 2, 1024):default "8"
  options.add_seed(command)
  command:flag("--shuffle-packs", "Also find packs that depend on an order that they don't declare.")
end

local function first_difference(a, b, key)
  for i = 1, math.max(#a, #b) do
    if not a[i] or not b[i] or key(a[i]) ~= key(b[i]) then return i end
  end
end

local function run_key(run) return run.system .. run.hash end

---Finds the first system run of a tick after which the two ways' hashes differ. Returns the system and the run's
---number.
local function find_system(setting, pair, tick)
  local runs = {}
  for side, way in ipairs(pair) do
    runs[side] = ways.run(setting, way, { ticks = tick, hash_log = { save_after = 0, path = "" } }).runs
  end
  local number = first_difference(runs[1], runs[2], run_key)
  if not number then return nil end
  local first, second = runs[1][number], runs[2][number]
  return (first or second).system, first and second and number
end

---Saves both sides after that run, or else after the tick, and compares the saves.
local function find_data(setting, pair, tick, number)
  local paths = { setting.folder .. "/first", setting.folder .. "/second" }
  for side, way in ipairs(pair) do
    local path = paths[side]
    local stretch = { ticks = tick, save = not number and path or nil }
    stretch.hash_log = number and { save_after = number, path = path }
    ways.run(setting, way, stretch)
    if not files.is_file(path) then return {}, 0 end
  end
  return facts.differences(paths, { entities = 1, variables = LISTED })
end

local function say_some(say, format, lines)
  for i = 1, math.min(#lines, LISTED) do
    say(format, text.printable(lines[i]))
  end
  if #lines > LISTED then say("  and %s like those", text.counted(#lines - LISTED, "other")) end
end

local function say_cause(way, outcome, say)
  if way.reversed then say_some(say, "  walked at: %s", outcome.walks) end
  if not (way.reloads and outcome.unsaved[1]) then return say("  likely cause: %s", way.cause) end
  say_some(say, "  likely cause: %s", outcome.unsaved)
  say "  keep that state as plain data, or rebuild it in world:on_load"
end

local function explain(setting, pair, tick, outcome, say)
  local system, number
  if tick > 0 and not outcome.altered then
    system, number = find_system(setting, pair, tick)
  end
  say("  tick: %.0f", tick)
  if system then
    say('  system: "%s"', text.printable(system))
  elseif tick == 0 or outcome.altered then
    say("  system: none, but %s", tick == 0 and "a setup" or "the load before that tick, or an on_load")
  else
    say "  system: not found, as the difference doesn't come when they run one at a time"
  end
  if outcome.problem then say("  error: %s", outcome.problem) end
  local differences, entities = find_data(setting, pair, tick, number)
  for i = 1, math.min(#differences, LISTED) do
    say("  %s", facts.contrast(differences[i]))
  end
  if entities > 1 then say("  and %s", text.counted(entities - 1, "more entity", "more entities")) end
  say_cause(pair[2], outcome, say)
end

---The reason to skip a way that would be no different from the first, or nil.
---@return string?
local function why_skipped(setting, way, args, base)
  if way.reversed then return not setting.has_walked and "none is walked" or nil end
  if way.unshared then return base.bodies.parallel == 0 and "none has parallel = true" or nil end
  if way.compiles == "none" and base.bodies.asking == 0 then return "none has compile = true" end
  if way.compiles ~= "all" then return nil end
  if args.no_compile then return "--no-compile was given" end
  local bodies = ways.run(setting, way, { ticks = 0 }).bodies
  if bodies and bodies.others == 0 then return "no more can be" .. (bodies.refusal and "; " .. bodies.refusal or "") end
end

local function agrees(setting, pair, base, say)
  local outcome = ways.run(setting, pair[2], { ticks = #base.hashes - 1, expected = base.hashes })
  local at = first_difference(base.hashes, outcome.hashes, tostring)
  say("%s: %s", pair[2].name, at and "DIFFERENT" or "the same")
  setting.has_walked = setting.has_walked or outcome.walks[1] ~= nil
  if not at then
    say_some(say, "  %s", outcome.unsaved or {})
    return true
  end
  if outcome.hashes[at] then outcome.problem = nil end
  local untimed = base.untimed
  if untimed and untimed.tick < at - 1 then
    say('  tick: %.0f\n  task: "%s"', at - 1, text.printable(untimed.task))
    say(
      "  likely cause: in tick %.0f it was submitted with no `ticks`, and so lands by the clock; give some",
      untimed.tick
    )
  else
    explain(setting, pair, at - 1, outcome, say)
  end
  return false
end

---As pcall, but Ctrl-C goes through.
local function attempt(...)
  local done, result = pcall(...)
  if not done and type(result) == "table" then error(result, 0) end
  return done, result
end

---A stray access may be why the first run failed, or its process died.
local function explain_failure(setting, args, problem, say)
  local searched, stray = attempt(bounds.find, setting, args)
  if not (searched and stray) then error(problem, 0) end
  bounds.report(stray, say)
  return 1
end

local function compare_all(setting, args, say)
  local list = ways.list(args.threads)
  local survived, base = attempt(ways.run, setting, list[1], { ticks = args.ticks })
  if not survived then return explain_failure(setting, args, base, say) end
  io.stderr:write(process.warnings(setting.folder))
  if base.problem and base.is_native then return explain_failure(setting, args, base.problem, say) end
  if base.problem then error(base.problem, 0) end
  setting.has_walked = base.walks[1] ~= nil
  say("%s %s: %s", text.counted(#base.hashes - 1, "tick"), list[1].name, base.hashes[#base.hashes])
  if base.is_native then
    local stray = bounds.find(setting, args)
    bounds.report(stray, say)
    if stray then return 1 end
  end
  for i = 2, #list do
    local reason = why_skipped(setting, list[i], args, base)
    if reason then
      say("%s: skipped, as %s", list[i].name, text.printable(reason))
    elseif not agrees(setting, { list[1], list[i] }, base, say) then
      return 1
    end
  end
  return args.shuffle_packs and not shuffle.run(setting, args.ticks, say) and 1 or 0
end

---@param args table
---@return integer code
function check.run(args)
  local function say(format, ...) files.put("to stdout", io.stdout, format:format(...) .. "\n", true) end
  return process.supervise(function(folder) return compare_all({ args = args, folder = folder }, args, say) end)
end

return check
