-- `neap repl`: a prompt on a script's live world. Each line is a command, or else Lua.
local commands = require "neap.cli.repl.commands"
local complete = require "neap.cli.repl.complete"
local debug_hooks = require "neap_core.debug_hooks"
local evaluate = require "neap.cli.repl.evaluate"
local format = require "neap.inspect.format"
local input = require "neap.cli.repl.input"
local native = require "neap.base.native"
local options = require "neap.cli.options"
local outputs = require "neap.cli.run.outputs"
local replays = require "neap.cli.replays"
local saves = require "neap.cli.saves"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local stepper = require "neap.cli.repl.stepper"
local text = require "neap.base.text"
local watches = require "neap.cli.repl.watches"

local repl = {}

---@class neap.Session: neap.Inspected
---@field args table
---@field globals table of what is typed
---@field input neap.Input
---@field watches neap.Watch[]
---@field changes integer that the watches have seen since the line was typed
---@field unshown integer? how many of those changes were too many to show
---@field place string? in a paused tick, the system or sync point that has just run
---@field plan neap.PlanEntry[]? as it was before the pause
---@field broken_off boolean? Ctrl-C came during the paused tick
---@field replay neap.Replay?
---@field ended boolean?

---@param parser any
function repl.declare(parser)
  local command = parser:command("repl", "Step, inspect and change a script's world at a prompt.")
  script.declare(command)
  script.declare_start(command)
  replays.declare(command)
  options.add_whole(command, "--to", "The tick of the --replay to open the prompt at. (default: its first)", 0, 2 ^ 53)
end

repl.conflict = saves.conflict

local function prompt_of(session)
  if not session.place then return ("tick %.0f> "):format(session.world.tick) end
  return ("tick %.0f, after %s> "):format(session.world.tick + 1, text.printable(session.place))
end

local function explain(problem)
  if type(problem) == "table" and rawget(problem, "message") == nil then
    return "an error: " .. format.value(problem, format.FULL)
  end
  local ok, message = pcall(script.explain, problem)
  return ok and message or "an error that can't be shown"
end

local function run_line(session, line)
  local command, rest = commands.find(line)
  if command then return command.run(session, rest) end
  evaluate.line(session, line, commands.named)
end

local function serve(session)
  while not session.ended do
    local line = session.input:read(prompt_of(session))
    if line == nil then break end
    if line and line:find "%S" then
      debug_hooks.catch_interrupt(session.state.vm)
      local ok, problem = pcall(run_line, session, line)
      -- The terminal has echoed ^C.
      if session.input.editor and debug_hooks.interrupted() and not ok then format.warn "" end
      watches.end_line(session)
      if not ok then format.warn(explain(problem)) end
      session.broken_off = session.broken_off or debug_hooks.interrupted()
    end
  end
end

local function run_prompt(session)
  debug_hooks.catch_interrupt(session.state.vm)
  local ok, problem = pcall(serve, session)
  debug_hooks.catch_interrupt(nil)
  if not ok then error(problem, 0) end
end

local function open(world, args)
  local replay = args.replay and replays.begin(world, args)
  saves.load(world, args)
  world:start()
  local session = setmetatable({ args = args, world = world, watches = {}, changes = 0, replay = replay }, {
    __index = function(_, key) return key == "state" and states.open(world, "step") or nil end,
  })
  session.globals = setmetatable({ world = world, neap = require "neap" }, {
    __index = function(_, name)
      local value = _G[name]
      if value == nil then value = rawget(session.state.scope.globals, name) end
      return value
    end,
  })
  session.input = input.open(function(typed) return complete.line(session, typed) end)
  if session.input.editor then
    local entities = text.counted(world:stats().entities, "entity", "entities")
    format.warn(("neap %s, %s: %s. Type help, or any Lua."):format(native.core.version, args.script, entities))
  end
  outputs.claim(args, function()
    replays.record(world, args, function() stepper.host(session, run_prompt) end)
  end)
end

---@param args table
---@return integer code
function repl.run(args)
  script.with_world(args, { threads = args.threads, seed = args.seed }, function(world) open(world, args) end)
  return 0
end

return repl
