-- `neap.lockstep`: one world on several peers, which exchange only their inputs. This file has the options and the loop
-- of a session; host.lua and guest.lua have the two sides of its protocol, and timeline.lua has the rollback.
require "neap" -- first, as the handshake needs a world with all its methods

local errors = require "neap.base.errors"
local guest = require "neap.lockstep.guest"
local handshake = require "neap.lockstep.handshake"
local host = require "neap.lockstep.host"
local inputs = require "neap.lockstep.inputs"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local tables = require "neap.base.tables"
local wire = require "neap.lockstep.wire"
local C = require("neap.base.native").C

local lockstep = {}

---@class neap.LockstepOptions
---@field send (fun(bytes: string, address: any))? sends a packet. A guest's has no address, as all go to the host
---@field input (fun(tick: integer): table?)? gives this player's fields of `Input`, once for each tick
---@field on_tick (fun(tick: integer, is_rerun: boolean): any)? after each tick that runs, predicted or not
---@field on_confirm (fun(tick: integer, result: any))? once for each tick, with what `on_tick` last returned for it
---@field on_close (fun(reason: string))? when the session ends by itself. Without it, `update` raises the reason
---@field on_leave (fun(address: any, reason: string?, player: integer?))? on a host, when a guest is gone or
---refused. `reason` is nil if it chose to leave. Without this function, a reason goes to stderr
---@field delay integer? the ticks before an input takes effect; by default 2
---@field max_prediction integer? the ticks that may run on guessed inputs; by default 20. With 0 it never rolls back
---@field timeout number? the seconds of silence after which a peer is given up; by default 5. One `update` counts for
---at most 0.25 s of them
---@field packet_size integer? the most bytes that `send` is given; by default 1,200
---@field max_players integer? on a host; by default 8
---@field hash_every integer? on a host, the ticks between the hashes that are compared; by default 1. Each of those
---takes a hash and a snapshot, and other ticks a snapshot only before a predicted one. A sole peer takes neither
---@field max_size integer? on a guest, the most bytes of the host's world; by default 256 MiB

---@class neap.LockstepSession
---@field status "joining"|"playing"|"waiting"|"closed"
---@field player integer? this peer's number, once it has one. The host's is 1, and a guest's the lowest that is free
---@field confirmed integer the last tick that can't be rolled back. Those after it, up to `world.tick`, are predicted
---@field reason string? why it has closed, unless `close` did that
---@field desync { tick: integer, field: string? }? where this peer's world first differed from the host's
local Session = {}
Session.__index = Session

---@class neap.LockstepRole
---@field session neap.LockstepState
---@field settings table
---@field timeline neap.Timeline
---@field player integer?
---@field next_input integer? the tick of its next input, once it plays
---@field bye string? what it tells the peers, once it has closed

---@class neap.LockstepState
---@field world neap.World
---@field settings table the options, with their defaults
---@field state neap.State which a reload replaces
---@field schema neap.Schema
---@field terms neap.LockstepTerm[]
---@field role any
---@field due number the ticks that time has made due
---@field is_closed boolean?
---@field is_busy boolean? an update is running
---@field stopped boolean a tick that stops was confirmed in the last one
---@field is_waiting boolean? the last tick that was due could not run
---@field on_confirm fun(tick: integer, frame: neap.InputFrame)
---@field finish fun(reason: string?, desync: table?)

-- The new ticks of one update, and those for a guest that is joining.
local MOST_TICKS, MOST_CATCHING_UP = 8, 64
-- A long frame is this peer's own fault, so it counts for little towards another's timeout.
local LONGEST_FRAME = 0.25

---For each number: its default, its least and its most.
local NUMBERS = {
  delay = { 2, 0, 60 },
  max_prediction = { 20, 0, 120 },
  packet_size = { 1200, 128, wire.MOST_PACKET_BYTES },
  max_players = { 8, 1, wire.MOST_PLAYERS },
  hash_every = { 1, 1, wire.MOST_HASH_EVERY },
  max_size = { 2 ^ 28, 1, 2 ^ 30 },
}
local KEYS = { timeout = "number" }
for name in ("send input on_tick on_confirm on_close on_leave"):gmatch "%S+" do
  KEYS[name] = "function"
end
for name in pairs(NUMBERS) do
  KEYS[name] = "number"
end

-- The key of a session's neap.LockstepState.
local PRIVATE = {}

local function read_options(options, what)
  local settings = tables.shallow(errors.options(options, KEYS, what))
  for _, name in ipairs(tables.sorted_keys(NUMBERS)) do
    local default, least, most = unpack(NUMBERS[name])
    settings[name] = errors.whole(settings[name] or default, least, most, what .. ": " .. name)
  end
  settings.timeout = settings.timeout or 5
  if settings.timeout <= 0 or settings.timeout ~= settings.timeout then
    errors.fail("%s: timeout must be a number of seconds above 0, not %s", what, errors.show(settings.timeout))
  end
  return settings
end

local function show(session, self)
  local role = self.role
  session.player, session.confirmed = role.player, role.timeline and role.timeline.confirmed or session.confirmed
  session.status = self.is_closed and "closed"
    or not role.next_input and "joining"
    or self.is_waiting and "waiting"
    or "playing"
end

local function new_session(world, options, side, what)
  if not states.of(world) then errors.fail("%s takes a world first, not %s", what, errors.show(world)) end
  local settings, state = read_options(options, what), states.idle(world, "start")
  if state.options.on_error == "disable" then
    local cause = "what a failed system leaves may differ between peers"
    errors.fail('%s: the world has on_error = "disable", and %s; leave that option out', what, cause)
  end
  local self = { world = world, state = state, settings = settings, schema = inputs.schema(state), due = 0 }
  world:start()
  self.terms = handshake.terms(state)
  local session = setmetatable({ confirmed = world.tick, [PRIVATE] = self }, Session)
  function self.on_confirm(tick, frame)
    session.confirmed, self.stopped = tick, self.stopped or frame.stopped
    self.role:confirm(tick)
    if settings.on_confirm then settings.on_confirm(tick, frame.result) end
  end
  function self.finish(reason, desync)
    if self.is_closed then return end
    self.is_closed, session.status, session.reason, session.desync = true, "closed", reason, desync
    if self.role.timeline then self.role.timeline.is_over = true end
    self.role:close(reason)
  end
  self.role = side.new(self)
  show(session, self)
  return session
end

---Starts a game as player 1, from the world as it is. Others can join at any time.
---@param world neap.World
---@param options neap.LockstepOptions?
---@return neap.LockstepSession
function lockstep.host(world, options) return new_session(world, options, host, "lockstep.host") end

---Joins the game of the host that `send` reaches. The host's state takes the place of this world's.
---@param world neap.World
---@param options neap.LockstepOptions
---@return neap.LockstepSession
function lockstep.join(world, options)
  if type(options) ~= "table" or options.send == nil then
    errors.fail "lockstep.join needs a way to the host, as in lockstep.join(world, { send = function(bytes) … end })"
  end
  return new_session(world, options, guest, "lockstep.join")
end

---@return neap.LockstepState
local function state_of(session, method)
  local state = type(session) == "table" and session[PRIVATE] --[[@as any]]
  if not state then errors.fail("call it with a colon, as session:%s(…)", method) end
  return state
end

local function take_packet(role, bytes, address) role:receive(wire.open(bytes), address) end

---Takes a packet, which the next `update` acts on. It need not be trusted.
---@param bytes string
---@param address any on a host, who sent it: any value that can be a table's key, which `send` gets back
---@return boolean taken
---@return string? cause why it was refused
function Session:receive(bytes, address)
  local state = state_of(self, "receive")
  errors.expect(bytes, "string", "a packet")
  if state.role.links and (address == nil or address ~= address or not state.settings.send) then
    errors.fail "a host needs to answer: give it the option `send`, and call session:receive(bytes, address)"
  end
  return wire.try(take_packet, state.role, bytes, address)
end

local function forget_events(self)
  local state = states.of(self.world)
  if state.handle then C.neap_bridge_forget_events(state.bridge) end
end

local function run_ticks(self, seconds, elapsed)
  local role, line, settings, ran = self.role, self.role.timeline, self.settings, 0
  line:settle()
  -- The host has had the events of the ticks that ran again.
  forget_events(self)
  self.due = role:pace(self.due + math.min(seconds / self.world.dt, MOST_TICKS), elapsed)
  while self.due >= 1 and not line.is_over and ran < (role.next_input and MOST_TICKS or MOST_CATCHING_UP) do
    while role.next_input and role.next_input <= line.tick + 1 + settings.delay do
      local input = settings.input and settings.input(role.next_input)
      if line.is_over then return ran end
      role:submit(inputs.encode(states.of(self.world), input))
      role.next_input = role.next_input + 1
    end
    self.due = self.due - 1
    self.is_waiting = not line:step()
    if self.is_waiting then
      self.due = 1
      break
    end
    ran = ran + 1
  end
  return ran
end

local function follow_reload(self)
  local role, state = self.role, states.of(self.world)
  if not role.links or role.links[1] then return self.finish "the world's code was reloaded, and its peers' was not" end
  self.schema, self.terms, self.state = inputs.schema(state), handshake.terms(state), state
  role.timeline:translate(state)
end

local function update(self, seconds)
  local role, elapsed, ran = self.role, math.min(seconds, LONGEST_FRAME), 0
  forget_events(self)
  if states.of(self.world) ~= self.state then follow_reload(self) end
  if self.is_closed then return 0 end
  role:read(elapsed)
  if role.timeline and not role.timeline.is_over then ran = run_ticks(self, seconds, elapsed) end
  self.due = math.min(self.due, 1)
  if role.timeline and role.timeline.failure then self.finish(role.timeline.failure) end
  if not self.is_closed then role:flush(self.due) end
  return ran
end

---Acts on the packets that have come, rolls back if need be, runs the ticks that are due, and sends. Call it once a
---frame, in place of `world:advance`. A guest follows the host's clock, by running up to a quarter faster or slower.
---
---In `on_tick`, `world:events` gives that tick's events. After this call it gives those of the new ticks, and none of a
---tick that ran again. Subscribers are called once, as this ends. A tick that fails on a guess is undone, and waits for
---its real inputs.
---@param seconds number since the last call
---@return integer ran new ticks
---@return number fraction of the next tick that has passed, from 0 to 1
---@return boolean stopped a tick that called `ctx:stop` was confirmed
function Session:update(seconds, ...)
  local state = state_of(self, "update")
  if type(seconds) ~= "number" or seconds < 0 or seconds ~= seconds then
    errors.fail("session:update takes the seconds that have passed, not %s", errors.show(seconds))
  end
  if type((...)) == "table" then
    errors.fail "session:update takes no input; give the option `input`, a function that returns it"
  end
  if state.is_busy then errors.fail "session:update can't be called from one of the session's own callbacks" end
  if state.is_closed then return 0, 0, false end
  local line = state.role.timeline
  states.idle(state.world, "step")
  if line and line.tick ~= state.world.tick then
    errors.fail(
      "the world is at tick %.0f, and its session left it at %.0f; only session:update may step or restore it",
      state.world.tick,
      line.tick
    )
  end
  state.is_busy, state.stopped = true, false
  local ok, result = subscriptions.hold(states.of(state.world), update, state, seconds)
  state.is_busy = false
  if state.is_closed and state.role.timeline then state.role.timeline:close() end
  show(self, state)
  if not ok then error(result, 0) end
  local has_told, problem = pcall(subscriptions.notify, states.of(state.world))
  if self.reason and not state.settings.on_close then errors.fail("the lockstep session has ended: %s", self.reason) end
  if self.reason then state.settings.on_close(self.reason) end
  if not has_told then error(problem, 0) end
  return result, state.due, state.stopped
end

---Tells the other peers, and puts the world back at the last confirmed tick. Closing twice is harmless.
function Session:close()
  local state = state_of(self, "close")
  if state.is_closed then return end
  state.finish()
  if state.role.timeline and not state.is_busy then state.role.timeline:close() end
end

return lockstep
