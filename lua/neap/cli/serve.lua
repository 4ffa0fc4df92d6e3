-- `neap serve`: runs a script's world as a page in the browser says, and reloads it when it is saved.
require "neap" -- first, as hot_reload needs a world with all its methods

local C = require("neap.base.native").C
local hot_reload = require "neap.reload.hot_reload"
local http = require "neap.serve.http"
local options = require "neap.cli.options"
local params = require "neap.world.params"
local saves = require "neap.cli.saves"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local status = require "neap.serve.status"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local serve = {}

local function read_speed(word)
  local speed = word == "max" and 0 or tonumber(word)
  if speed and (speed == 0 or speed >= 1e-6 and speed <= 1e9) then return speed end
  return nil, ("--speed must be a positive number, or max, not '%s'"):format(word)
end

---@param parser any
function serve.declare(parser)
  local command = parser:command("serve", "Watch, steer and rewind a script's world in the browser.")
  script.declare(command)
  options.add_whole(command, "--port", "The port to listen on. (default: any that is free)", 0, 65535)
  command:flag("--paused", "Wait at the first tick.")
  command:option("--speed", "Times real time, or max. (default: 1)"):argname("X"):convert(read_speed)
  command
    :option("--history", "The memory that snapshots for rewinding may take. (default: 512M)")
    :argname("SIZE")
    :convert(function(word)
      if word == "0" then return 0 end
      return options.bytes "--history"(word)
    end)
  script.declare_start(command)
end

serve.conflict = saves.conflict

---Puts the page's params over those that the world was made with.
local function give_params(state, own, before, after)
  for name in pairs(before) do
    params.give(state, name, own[name])
  end
  for name, value in pairs(after) do
    params.give(state, name, value)
  end
end

---@return neap.Driver
---@return fun(): boolean has_changed whether files have
local function new_driver(server, watch, own, next_run)
  local world, is_changed = watch.world, false
  local driver = { script = watch.args.script }
  function driver.commit() watch:accept() end
  function driver.restart(seed, given)
    next_run.seed, next_run.params = seed, given
  end
  function driver.is_needed()
    is_changed = is_changed or watch.poll()
    return is_changed or C.neap_bridge_interrupted()
  end
  function driver.set_params(given)
    if driver.is_behind then
      http.refuse(409, "another param would reload the saved script, which has failed; fix it and save, or restart")
    end
    watch:accept()
    give_params(states.of(world), own, server.params, given)
    if not watch:attempt(hot_reload.call_hooks, 1) then
      give_params(states.of(world), own, given, server.params)
      error(server.problem.message, 0)
    end
    watch:accept()
    server.params = given
    server:adopt()
  end
  return driver, function()
    local result = is_changed or watch.poll()
    is_changed = false
    return result
  end
end

---A param that the page has set may be gone from the script, which is no mistake.
local function start(server, watch, own)
  local world = watch.world
  local state = states.of(world)
  for name, value in pairs(server.params) do
    params.give(state, name, value)
    state.chosen[name] = own[name] ~= nil or nil
  end
  if not watch:attempt(function() saves.load(world, watch.args) end) then return end
  watch:accept()
  local asked = {}
  for name, value in pairs(server.params) do
    if states.of(world).params[name] then asked[name] = value end
  end
  give_params(states.of(world), own, server.params, asked)
  server.params, server.problem = asked, nil
  server.pace:restart()
end

---A failure pauses the run. If the code is newly reloaded, the world also goes back to before that.
local function step(server, watch, ticks)
  local ok, problem = pcall(watch.world.step, watch.world, ticks)
  if ok then return end
  text.complain(script.explain(problem))
  server:fail(problem)
  if not watch:reject() then return end
  server.is_torn, server.problem.ends_with_tick, server.driver.is_behind = nil, nil, true
  status.add_note(server, ("back to tick %.0f, and the code from before the reload"):format(watch.world.tick))
end

local function drive(server, world, args, next_run)
  local watch, own = require("neap.cli.run.watch").new(world, args), tables.shallow(states.of(world).given)
  local has_changed
  server.driver, has_changed = new_driver(server, watch, own, next_run)
  function watch.on_problem(message) status.set_problem(server, "load", message) end
  function watch.on_reload(report)
    server.problem, server.driver.is_behind = nil, nil
    for _, line in ipairs { ("reloaded after tick %.0f"):format(world.tick), unpack(report) } do
      status.add_note(server, line)
    end
  end
  states.of(world).server = server
  server:attach(world)
  start(server, watch, own)
  while not (next_run.params or C.neap_bridge_interrupted()) do
    server:catch_up()
    local ticks = server:turn()
    if ticks > 0 then step(server, watch, ticks) end
    watch:mature()
    local is_changed = has_changed()
    if is_changed and server.is_started then
      server.driver.is_behind = true
      watch:reload()
    elseif is_changed then
      start(server, watch, own)
    end
  end
end

---@param args table
---@return integer code
function serve.run(args)
  local server = require("neap.serve.server").open(args.port or 0, args.history)
  args.watch = true
  server:set_speed(args.speed or 1)
  server:set_running(not args.paused)
  local ok, problem = pcall(function()
    local is_first = true
    repeat
      local next_run = {}
      script.with_world(args, { threads = args.threads, seed = args.seed }, function(world)
        C.neap_bridge_catch_interrupt(states.of(world).bridge)
        if is_first then io.stdout:write(server.http.url, "\n") end
        io.stdout:flush()
        local done, failure = pcall(drive, server, world, args, next_run)
        C.neap_bridge_catch_interrupt(nil)
        if not done then error(failure, 0) end
        -- Another seed can't go on from a save.
        if next_run.seed and next_run.seed ~= world.seed then
          args.seed, args.load = next_run.seed, nil
        end
      end)
      is_first, server.params = false, next_run.params or {}
    until not next_run.params
  end)
  server:close()
  if not ok then error(problem, 0) end
  return 0
end

return serve
