-- Stepping from the prompt, by ticks or by systems.
--
-- The core can't return from the middle of a tick, so a paused tick stays on the C stack. The prompt is therefore a
-- coroutine. It yields to start or continue a tick, and the debug hook that the core calls after each system resumes
-- it. The tick computes what any other would, with its systems in the listed order.
local World = require "neap.world.class"
local debug_hooks = require "neap_core.debug_hooks"
local errors = require "neap.base.errors"
local following = require "neap.inspect.following"
local format = require "neap.inspect.format"
local subjects = require "neap.cli.repl.subjects"
local text = require "neap.base.text"
local watches = require "neap.cli.repl.watches"

local stepper = {}

-- The most ticks in one call of world:step. Ctrl-C normally stops that call, but is missed if it comes just as the call
-- begins.
local STRIDE = 4096
-- For a `next` of more systems than this, only the last is reported.
local MOST_REPORTED = 100

---@class neap.Stop where a tick has paused, or how it ended
---@field ended boolean?
---@field problem any
---@field stopped boolean?
---@field system string? that has just run; nil after a sync point
---@field rows integer?

---Calls a world method that runs systems, and checks the watches after each system.
local function followed(session, pause, method, ...)
  local world, state = session.world, session.state
  if state.running or state.depth > 0 or state.paused or not (pause or session.watches[1]) then return method(...) end
  watches.look_between(session)
  following.start(state, function(culprit, is_stop, name, rows)
    watches.look(session, world.tick + (method == World.run and 0 or 1), culprit)
    if pause and is_stop then pause { system = name, rows = rows } end
  end)
  local function finish(ok, ...)
    following.stop(state)
    if not ok then error((...), 0) end
    return ...
  end
  return finish(pcall(method, ...))
end

-- The Ctrl-C handler is detached meanwhile, because a reload replaces the core's world that it points to.
local function reload(session, reload_world, ...)
  debug_hooks.catch_interrupt(false)
  local ok, result = pcall(reload_world, ...)
  debug_hooks.catch_interrupt(session.state.vm)
  if not ok then error(result, 0) end
  watches.refresh(session)
  return result
end

local function wrap_methods(session)
  -- In the class, since a sandboxed pack can read all that is in the world's own table.
  local reload_world = World.reload
  rawset(World, "reload", function(world, ...)
    if world == session.world then return (reload(session, reload_world, world, ...)) end
    return reload_world(world, ...)
  end)
  for _, name in ipairs { "step", "advance", "run" } do
    rawset(session.world, name, function(...) return followed(session, nil, World[name], ...) end)
  end
  rawset(session.world, "close", function() errors.fail "the prompt needs its world; type quit to close both" end)
end

---Runs `run_prompt` as a coroutine, and the ticks that it asks for. A tick that it leaves paused is finished.
---@param session neap.Session
---@param run_prompt fun(session: neap.Session)
function stepper.host(session, run_prompt)
  local world, prompt, failure = session.world, coroutine.create(run_prompt), nil
  local function resume(value)
    if coroutine.status(prompt) == "dead" then return end
    local ok, problem = coroutine.resume(prompt, value)
    if not ok then failure = problem end
  end
  local function pause(stop)
    session.place = stop.system or "a sync point"
    following.pause(session.state, resume, stop)
    session.place = nil
  end
  wrap_methods(session)
  resume(session)
  while coroutine.status(prompt) ~= "dead" do
    local ok, result, stopped = pcall(followed, session, pause, World.step, world, 1)
    if not ok and coroutine.status(prompt) == "dead" then failure = failure or result end
    resume { ended = true, problem = not ok and result or nil, stopped = stopped and not session.broken_off }
  end
  for _, name in ipairs { "step", "advance", "run", "reload", "close" } do
    rawset(world, name, nil)
  end
  if failure then error(failure, 0) end
end

local function fail_tick(session, problem)
  if problem == session.state.journal_problem then error(problem, 0) end
  local message = "%s\ntick %.0f did not finish, and the next step goes on with it; disable NAME switches a system off"
  error(message:format(problem, session.world.tick + 1), 0)
end

---Goes on to the next pause, or to the end of the tick.
---@param session neap.Session
---@return neap.Stop
local function go_on(session)
  if not session.place then session.broken_off = false end
  local stop = coroutine.yield()
  if stop.problem then fail_tick(session, stop.problem) end
  return stop
end

local function report_end(session, stopped)
  local why = debug_hooks.interrupted() and " (interrupted)" or stopped and " (stopped by the script)" or ""
  if session.replay and session.replay.is_over then
    why, session.replay = " (the replay is over)", nil
  end
  if session.input.editor and debug_hooks.interrupted() then format.warn "" end
  local entities = text.counted(session.world:stats().entities, "entity", "entities")
  text.say("tick %.0f is done: %s%s", session.world.tick, entities, why)
end

local function report(session, stop)
  if stop.ended then return report_end(session, stop.stopped) end
  local tick = session.world.tick + 1
  if not stop.system then return text.say("tick %.0f: a sync point landed the commands", tick) end
  local rows = stop.rows and " on " .. text.counted(stop.rows, "entity", "entities") or ""
  text.say("tick %.0f: %s ran%s", tick, stop.system, rows)
end

---Runs whole ticks. A paused one counts as the first.
---@param session neap.Session
---@param count integer
function stepper.ticks(session, count)
  local world, stopped = session.world, false
  local last = world.tick + count
  while session.place do
    stopped = go_on(session).stopped
  end
  world:plan()
  while world.tick < last and not stopped and not debug_hooks.interrupted() do
    local ok, problem
    ok, problem, stopped = pcall(world.step, world, math.min(last - world.tick, STRIDE))
    if not ok then fail_tick(session, problem) end
  end
  report_end(session, stopped)
end

---Goes on until `is_goal`, Ctrl-C or the script's own stop, and says where that is.
---@param session neap.Session
---@param is_goal fun(stop: neap.Stop): boolean
function stepper.go_until(session, is_goal)
  session.plan = subjects.plan(session)
  local stop
  repeat
    stop = go_on(session)
  until is_goal(stop) or stop.stopped or stop.ended and debug_hooks.interrupted()
  report(session, stop)
end

---@param session neap.Session
---@param count integer
function stepper.systems(session, count)
  local left = count
  stepper.go_until(session, function(stop)
    left = left - 1
    local is_last = left == 0 or stop.stopped or stop.ended and debug_hooks.interrupted()
    if count <= MOST_REPORTED and not is_last then report(session, stop) end
    return left == 0
  end)
end

---@param session neap.Session
---@param name string
function stepper.through(session, name)
  local entry = subjects.system(session, name)
  if entry.phase == "manual" then errors.fail('%s is manual, so no tick runs it; use world:run "%s"', name, name) end
  if not entry.enabled then errors.fail("%s is off; enable it first", name) end
  stepper.go_until(session, function(stop) return stop.system == entry.name end)
end

return stepper
