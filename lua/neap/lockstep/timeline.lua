-- The players' inputs by tick, and a world that is run from them. Where a player's input has not come, the last one is
-- guessed to go on; when a guess proves wrong, the world is rolled back and run again. A tick is confirmed once it has
-- run with every player's real input.
--
-- Player 1 is the host. A player joins on the tick after the host's last input, and leaves on the tick after its own
-- last, so neither can fall on a tick that any peer has confirmed.
local inputs = require "neap.lockstep.inputs"
local states = require "neap.data.state"
local wire = require "neap.lockstep.wire"

local timeline = {}

-- Of the snapshots of confirmed ticks, which are kept to find the field in a desync.
local MOST_KEPT, MOST_KEPT_BYTES = 128, 2 ^ 28

---@class neap.InputFrame
---@field inputs table<integer, string> by player
---@field joins table<integer, true>
---@field leaves table<integer, true>
---@field result any what on_tick returned
---@field stopped boolean?

---@class neap.Timeline
---@field world neap.World
---@field settings table the session's options
---@field on_confirm fun(tick: integer, frame: neap.InputFrame)
---@field tick integer the world's, as this left it
---@field confirmed integer
---@field reached integer the latest tick that has ever run
---@field frames table<integer, neap.InputFrame> from the confirmed tick on
---@field last table<integer, integer> for each player who has not left, the tick of the last input
---@field latest table<integer, string> and that input
---@field receipt integer? on a guest that plays, the last tick whose input the host has from it
---@field left table<integer, integer> the tick on which each number was last given up
---@field wrong integer? the first tick that ran on a wrong guess
---@field blocked integer? a tick that failed on the present guesses
---@field failure string? of a tick that was no guess, or of a snapshot
---@field is_over boolean?
---@field hash_every integer? nil while no other peer compares hashes
---@field hashes table<integer, string>
---@field saved table<integer, neap.Snapshot> the world after each tick
---@field agreed integer no desync can be found up to this tick
local Timeline = {}
Timeline.__index = Timeline

---@param world neap.World
---@param settings table
---@param on_confirm fun(tick: integer, frame: neap.InputFrame)
---@return neap.Timeline
function timeline.new(world, settings, on_confirm)
  local tick = world.tick
  local self = { world = world, settings = settings, on_confirm = on_confirm, schemas = states.of(world).schemas }
  self.tick, self.confirmed, self.reached, self.agreed, self.oldest = tick, tick, tick, tick, tick
  self.frames, self.last, self.latest, self.left, self.highest, self.decoded = {}, {}, {}, {}, 1, {}
  self.hashes, self.saved, self.spare = {}, {}, {}
  return setmetatable(self, Timeline)
end

-- ---- Inputs ----

local function frame_of(self, tick)
  self.frames[tick] = self.frames[tick] or { inputs = {}, joins = {}, leaves = {} }
  return self.frames[tick]
end

local function correct(self, tick)
  self.blocked = nil
  if tick <= self.tick then self.wrong = math.min(self.wrong or tick, tick) end
end

---Notes a player who is in the world already.
---@param player integer
function Timeline:seat(player)
  self.last[player], self.latest[player], self.highest = self.confirmed, inputs.EMPTY, math.max(self.highest, player)
end

---@param player integer
---@return integer tick
function Timeline:join(player)
  local tick = (self.last[1] or self.confirmed) + 1
  self:seat(player)
  self.last[player], frame_of(self, tick).joins[player] = tick - 1, true
  correct(self, tick)
  return tick
end

---@param player integer
function Timeline:leave(player)
  -- A script that spawns for a player who joins can't despawn that on the same tick.
  if frame_of(self, self.last[player] + 1).joins[player] then self:add(player, inputs.EMPTY) end
  local tick = self.last[player] + 1
  self.last[player], self.left[player], frame_of(self, tick).leaves[player] = nil, tick, true
  correct(self, tick)
end

---Takes a player's next input.
---@param player integer
---@param bytes string
function Timeline:add(player, bytes)
  local tick = self.last[player] + 1
  if bytes ~= self.latest[player] then correct(self, tick) end
  self.last[player], self.latest[player], frame_of(self, tick).inputs[player] = tick, bytes, bytes
end

---After a reload, encodes the waiting inputs as the new `Input` has them, or else as empty.
---@param state neap.State
function Timeline:translate(state)
  for _, frame in pairs(self.frames) do
    for player, bytes in pairs(frame.inputs) do
      local ok, encoded = pcall(inputs.encode, state, inputs.decode(self.schemas.Input, bytes))
      frame.inputs[player] = ok and encoded or inputs.EMPTY
    end
  end
  self.schemas, self.decoded = state.schemas, {}
end

---The last tick for which every input has come, both here and to the host.
---@return integer
function Timeline:known()
  local known = self.last[1] or self.confirmed
  for player = 2, self.highest do
    known = math.min(known, self.last[player] or known)
  end
  return math.min(known, self.receipt or known)
end

-- ---- Snapshots ----

local function save(self)
  if not self.saved[self.tick] then self.saved[self.tick] = self.world:snapshot(table.remove(self.spare)) end
end

local function release(self, tick)
  if #self.spare <= self.settings.max_prediction then self.spare[#self.spare + 1] = self.saved[tick] end
  self.saved[tick] = nil
end

local function go_back(self, tick)
  for later = tick + 1, self.tick do
    release(self, later)
    self.hashes[later] = nil
  end
  self.tick = tick
  self.world:restore(self.saved[tick])
end

local function forget(self)
  local confirmed = self.confirmed
  self.frames[confirmed - 1], self.hashes[confirmed - wire.MOST_BEHIND] = nil, nil
  if not self.hashes[confirmed - 1] then release(self, confirmed - 1) end
  while self.oldest < confirmed do
    local snapshot = self.saved[self.oldest]
    local kept = (confirmed - self.oldest) / (self.hash_every or 1)
    if snapshot and self.oldest > self.agreed and kept <= MOST_KEPT and kept * snapshot.size <= MOST_KEPT_BYTES then
      break
    end
    release(self, self.oldest)
    self.oldest = self.oldest + 1
  end
end

---The bytes of the world as it was after a confirmed tick, if that is still known.
---@param tick integer
---@return string?
function Timeline:bytes(tick)
  if tick == self.tick then save(self) end
  return tick <= self.confirmed and self.saved[tick] and self.saved[tick]:bytes() or nil
end

-- ---- Running ----

local function emit(self, name, player)
  local schema = self.schemas[name]
  if schema and schema.kind == "event" then self.world:emit(name, { player = player }) end
end

local function emit_input(self, player, bytes)
  local decoded = self.decoded[player]
  if not decoded or decoded.bytes ~= bytes then
    decoded = { bytes = bytes, input = inputs.decode(self.schemas.Input, bytes) }
    decoded.input.player, self.decoded[player] = player, decoded
  end
  self.world:emit("Input", decoded.input)
end

local function run(self, tick, frame)
  for player = 1, self.highest do
    if frame.joins[player] then emit(self, "Join", player) end
    local bytes = frame.inputs[player] or tick > (self.last[player] or tick) and self.latest[player]
    if bytes then emit_input(self, player, bytes) end
    if frame.leaves[player] then emit(self, "Leave", player) end
  end
  frame.result, frame.stopped = nil, select(2, self.world:step())
end

local function note_hash(self)
  self.hashes[self.tick] = wire.hash(self.world:hash())
  save(self)
end

-- The timeline can't go on without what these calls do.
local function must(self, action, ...)
  local ok, problem = pcall(action, self, ...)
  if not ok then
    self.is_over, self.failure = true, self.failure or tostring(problem)
  end
  return ok
end

local function confirm(self)
  while not self.is_over and self.confirmed < math.min(self.tick, self:known()) do
    self.confirmed = self.confirmed + 1
    forget(self)
    self.on_confirm(self.confirmed, self.frames[self.confirmed])
  end
end

---Runs the next tick, unless that is too far ahead of the inputs.
---@return boolean ran
function Timeline:step()
  local tick, known = self.tick + 1, self:known()
  local is_guess, frame = tick > known, frame_of(self, tick)
  if self.is_over or is_guess and (tick > known + self.settings.max_prediction or tick == self.blocked) then
    return false
  end
  if is_guess and not must(self, save) then return false end
  local ok, problem = pcall(run, self, tick, frame)
  if not ok then
    -- A failure on a guess may never really happen, so the tick waits for its inputs.
    self.blocked, self.is_over = tick, not is_guess
    self.failure = not is_guess and ("tick %.0f failed: %s"):format(tick, tostring(problem)) or nil
    if self.saved[self.tick] then must(self, go_back, self.tick) end
    return false
  end
  local is_rerun = tick <= self.reached
  self.tick, self.reached = tick, math.max(self.reached, tick)
  if self.hash_every and tick % self.hash_every == 0 and not must(self, note_hash) then return false end
  if self.settings.on_tick then frame.result = self.settings.on_tick(tick, is_rerun) end
  confirm(self)
  return true
end

---Corrects the world for the inputs that have come, and confirms what it can.
function Timeline:settle()
  local target, wrong = self.tick, self.wrong
  self.wrong = nil
  if wrong and not must(self, go_back, wrong - 1) then return end
  confirm(self)
  repeat
  until self.tick >= target or not self:step()
end

---Puts the world back at the last confirmed tick, and lets the snapshots go.
function Timeline:close()
  local is_open = states.of(self.world).handle
  if is_open and self.tick > self.confirmed and self.saved[self.confirmed] then must(self, go_back, self.confirmed) end
  self.is_over, self.saved, self.spare, self.frames, self.hashes = true, {}, {}, {}, {}
end

return timeline
