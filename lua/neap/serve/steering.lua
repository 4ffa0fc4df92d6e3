-- The requests that change a served world, or how it runs. Each takes the server and the request's JSON.
local entities = require "neap.serve.entities"
local errors = require "neap.base.errors"
local http = require "neap.serve.http"
local params = require "neap.world.params"
local rewind = require "neap.serve.rewind"
local tables = require "neap.base.tables"

---@type table<string, fun(server: neap.Server, given: table)>
local steering = {}

local SLOWEST, FASTEST = 1e-6, 1e9

function steering.run(server) server:set_running(true) end

function steering.pause(server) server:set_running(false) end

function steering.dismiss(server) server.problem = nil end

function steering.speed(server, given)
  local speed = given.speed
  if type(speed) ~= "number" or not (speed == 0 or speed >= SLOWEST and speed <= FASTEST) then
    errors.fail("speed must be from %g to %g, or 0 for no limit, not %s", SLOWEST, FASTEST, errors.show(speed))
  end
  server:set_speed(speed)
end

function steering.step(server, given)
  local ticks = server.wanted + errors.whole(given.ticks or 1, 1, 2 ^ 52, "ticks")
  server:set_running(false)
  server.wanted = ticks
end

function steering.next(server)
  server:set_running(false)
  server.by_system = true
end

function steering.seek(server, given) rewind.seek(server, given.tick, given.onwards == true) end

local function edit(server, change, ...)
  if server.driver and not server.within then server.driver.commit() end
  change(...)
  server:edited()
end

function steering.set(server, given) edit(server, entities.set, server, given) end

function steering.enable(server, given)
  errors.expect(given.on, "boolean", "on")
  edit(server, server.world.enable, server.world, errors.name(given.system, "system"), given.on)
end

---@return neap.Driver
local function driver_of(server)
  if not server.driver then http.refuse(409, "a game makes its own world; for params and restarts, use neap serve") end
  return server.driver
end

---The page's params, with these changes.
local function with_params(server, changes)
  local all, known = tables.shallow(server.params), server.is_started and server.state.params or {}
  errors.expect(changes, "table", "params")
  for name, value in pairs(changes) do
    if not known[name] then errors.fail("unknown param %s%s", errors.show(name), errors.suggest(name, known)) end
    if not tables.PLAIN[type(value)] then errors.fail('the param "%s" takes a number, a string or a boolean', name) end
    all[name] = params.check(name, known[name], value)
  end
  return all
end

function steering.param(server, given)
  local driver, name = driver_of(server), errors.name(given.name, "name")
  if given.value == nil then errors.fail('the param "%s" needs a value', name) end
  edit(server, driver.set_params, with_params(server, { [name] = given.value }))
end

function steering.restart(server, given)
  local driver, seed = driver_of(server), given.seed ~= nil and errors.whole(given.seed, -2 ^ 53, 2 ^ 53, "seed") or nil
  -- The page's params may be why there is no world.
  driver.restart(seed, server.is_started and with_params(server, given.params or {}) or {})
  server.is_restarting = true
end

return steering
