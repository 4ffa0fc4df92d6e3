-- Plays a record. The whole file is checked first. Then, before the world runs each tick, this makes the changes that
-- were recorded there, and after the tick it compares any hash.
local World = require "neap.world.class"
local errors = require "neap.base.errors"
local file = require "neap.replay.file"
local identity = require "neap.replay.identity"
local methods = require "neap.replay.methods"
local native = require "neap.base.native"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local text = require "neap.base.text"
local transfer = require "neap.variables.transfer"
local writes = require "neap.replay.writes"
local C, printable = native.C, text.printable

---@class neap.Replay
---@field first integer the tick at which the record begins
---@field last integer the tick at which it ends
---@field ticks integer how many have been replayed
---@field is_over boolean
---@field ending string? why the record ends early: it was cut short, a tick failed, or the code was changed

---@class neap.Player: neap.Journal
---@field state neap.State
---@field reader neap.RecordReader
---@field replay neap.Replay
---@field spans integer how many entries of ticks have yet to begin
---@field restores { tick: integer, span: integer }[] the states, but those that a later one goes back past, each with
---how many entries of ticks precede it
---@field begun integer how many entries of ticks have begun
---@field next_restore integer the first of `restores` that is still to come
---@field span { last: integer, hash: string|false, landings: number[], at: integer }? the one that has begun
---@field tick integer the world's, as this last left it
---@field agreed integer the last tick whose hash was right
---@field runs integer the manual runs that have been repeated since the last tick
---@field last_runs integer how many follow the record's last tick
---@field is_cut boolean
---@field owed number ticks of real time, for `advance`
local Player = {}
Player.__index = Player

-- ---- Checking the file ----

local function is_count(value) return type(value) == "number" and value >= 0 and value <= 2 ^ 53 and value % 1 == 0 end
local function is_text(value) return type(value) == "string" end
local function is_table(value) return type(value) == "table" end
local function is_hash(value) return value == false or is_text(value) and value:find "^%x+$" ~= nil end
local function is_call(name) return methods[name] == "changes" or methods[name] == "runs" end

local function is_landings(list)
  for _, number in ipairs(is_table(list) and list or {}) do
    if not is_count(number) then return false end
  end
  return list == nil or is_table(list)
end

-- A test for each value of each kind of entry.
local SHAPES = {
  state = { is_text, is_hash, is_count },
  call = { is_call },
  writes = { is_text, is_table, is_table, is_table },
  draws = { is_count },
  variables = { is_text },
  turn = { is_hash },
  ticks = { is_count, is_count, is_hash, is_landings },
  ["end"] = { is_hash, function(cause) return cause == false or is_text(cause) end },
}

local function next_entry(reader)
  local entry = reader:next()
  for i, test in ipairs(entry and (SHAPES[entry[1]] or { is_call }) or {}) do
    ---@cast entry table
    if not (SHAPES[entry[1]] and test(entry[i + 1])) then reader:damaged "an entry makes no sense" end
  end
  return entry
end

local function note_restore(self, tick)
  local restores = self.restores
  while restores[1] and restores[#restores].tick >= tick do
    restores[#restores] = nil
  end
  restores[#restores + 1] = { tick = tick, span = self.spans }
end

local function survey(self)
  local reader, replay, tick, last = self.reader, self.replay, nil, nil
  for entry in next_entry, reader do
    local kind = entry[1]
    local is_astray = kind == "ticks" and (entry[2] ~= tick or entry[3] == 0) or not tick and kind ~= "state"
    if is_astray or last == "end" then reader:damaged "its entries are out of order" end
    tick, last = kind == "state" and entry[4] or kind == "ticks" and tick + entry[3] or tick, kind
    if kind == "ticks" or kind == "turn" or kind == "end" then replay.last = tick end
    if kind == "state" then note_restore(self, tick) end
    if kind == "turn" then self.last_runs = self.last_runs + 1 end
    if kind == "ticks" then
      self.spans, self.last_runs = self.spans + 1, 0
    end
    if kind == "end" and entry[3] then replay.ending = printable(entry[3]) end
  end
  if not tick then reader:refuse "it was cut short before its first tick, so it has nothing to replay" end
  self.is_cut = last ~= "end"
  if self.is_cut then replay.ending = "it was cut short: its host was killed, or never closed the world" end
  reader:rewind()
  reader:next()
end

-- ---- Entries ----

local function leave(self)
  self.reader:close()
  self.replay.is_over = true
  if self.state.journal == self then self.state.journal = nil end
end
Player.leave = leave

local function differ(self, tick, how)
  local where = ("at tick %.0f"):format(tick)
  if tick > self.agreed + 1 then where = ("in a tick from %.0f to %.0f"):format(self.agreed + 1, tick) end
  if self.runs > 0 then where = ("%s, by run %d after tick %.0f"):format(where, self.runs, self.tick) end
  local advice = "unless the world was changed meanwhile, look for input that the record can't see, or run `neap check`"
  error(("the replay of '%s' differs %s: %s; %s"):format(self.reader.path, where, how, advice), 0)
end

local function compare(self, recorded)
  if not recorded then return end
  local hash, tick = self.state.world:hash(), states.tick(self.state)
  if hash ~= recorded then differ(self, tick, ("the hash is %s, and was %s"):format(hash, recorded)) end
  self.agreed = tick
end

local APPLY = { writes = writes.apply }

function APPLY.state(state, entry)
  local world, hooks, options = state.world, state.load_hooks, { max_size = state.options.max_memory or (2 ^ 53) }
  world:restore(entry[2], options)
  if not hooks or world:hash() == entry[3] then return end
  -- What on_load did to the recorded world is in the state already.
  state.load_hooks = nil
  local done, problem = pcall(world.restore, world, entry[2], options)
  state.load_hooks = hooks
  if not done then error(problem, 0) end
end

function APPLY.call(state, entry) World[entry[2]](state.world, entry[3], entry[4], entry[5], entry[6]) end

function APPLY.draws(state, entry) C.neap_bridge_set_draws(state.bridge, entry[2]) end

function APPLY.variables(state, entry)
  transfer.reapply(state, { bytes = entry[2] } --[[@as any]], true)
end

local function apply(self, entry)
  local done, problem = pcall(APPLY[entry[1]], self.state, entry)
  if not done then differ(self, self.tick + 1, "a recorded change failed: " .. printable(tostring(problem))) end
  if entry[1] ~= "state" then return end
  self.tick = states.tick(self.state)
  self.agreed = self.tick
  compare(self, entry[3])
end

---Makes the changes up to the next entry of that kind, and returns that.
local function apply_until(self, kind)
  for entry in next_entry, self.reader do
    if entry[1] == "turn" then
      self.runs = self.runs + 1
      compare(self, entry[2])
    end
    if entry[1] == kind then return entry end
    if APPLY[entry[1]] then apply(self, entry) end
  end
  self.reader:refuse "it has been written over since the replay began"
end

local function finish(self)
  -- The changes between the last run and a cut may be only some of those that were made together.
  for _ = 1, self.last_runs do
    apply_until(self, "turn")
  end
  if not self.is_cut then compare(self, apply_until(self, "end")[2]) end
  leave(self)
  local ending = self.replay.ending
  if not ending then return end
  text.complain(("%s: the record ends at tick %.0f, as %s"):format(self.reader.path, self.tick, ending))
end

---A record is only for the code that it was made with.
---@param name string
function Player:enter(name)
  if methods[name] or self.state.running or self.state.depth > 0 or self.state.paused then return end
  leave(self)
  if name == "close" then return end
  local line = "%s: the replay ends at tick %.0f, as world:%s changes the code"
  text.complain(line:format(self.reader.path, self.tick, name))
end

-- ---- Ticks ----

local function begin_ticks(self, count)
  local state = self.state
  if states.tick(state) ~= self.tick then differ(self, self.tick, "the world has been taken to another tick") end
  if not self.span then
    local entry = apply_until(self, "ticks")
    self.span = { last = entry[2] + entry[3], hash = entry[4], landings = entry[5] or {}, at = 1 }
    self.spans, self.begun, self.runs = self.spans - 1, self.begun + 1, 0
  end
  local span, due = self.span, {}
  count = math.min(count, span.last - self.tick)
  for i = span.at, #span.landings - 1, 2 do
    if span.landings[i] > self.tick + count then break end
    if span.landings[i] <= self.tick then span.at = i + 2 end
    if span.landings[i] > self.tick then
      due[#due + 1], due[#due + 2] = span.landings[i], span.landings[i + 1]
    end
  end
  if not C.neap_bridge_give_landings(state.bridge, native.list("double", due), #due) then errors.native(state) end
  return count
end

function Player:before_ticks(count)
  if count == 0 then return 0 end
  local done, result = subscriptions.hold(self.state, begin_ticks, self, count)
  if done then return result end
  leave(self)
  self.state.journal_problem = result
  error(result, 0)
end

local function end_ticks(self)
  local span = self.span
  if not span or self.tick < span.last then return end
  self.span = nil
  compare(self, span.hash)
  if self.spans > 0 then return end
  finish(self)
  self.state.bridge.stopped = true
end

function Player:after_ticks(failure)
  local tick = states.tick(self.state)
  C.neap_bridge_end_landings(self.state.bridge, nil)
  self.replay.ticks, self.tick = self.replay.ticks + tick - self.tick, tick
  if failure then return leave(self) end
  local done, problem = subscriptions.hold(self.state, end_ticks, self)
  if done then return nil end
  leave(self)
  return problem
end

---The earliest tick that the rest of the record restores. The world's ticks past that one will be undone.
---@return number
function Player:earliest_restore()
  local restores, begun = self.restores, math.max(self.begun, 1)
  while restores[self.next_restore] and restores[self.next_restore].span < begun do
    self.next_restore = self.next_restore + 1
  end
  return restores[self.next_restore] and restores[self.next_restore].tick or math.huge
end

---As world:advance, which would run its ticks with no changes between them.
---@param seconds number
---@param most integer
---@return integer ran
---@return number fraction
---@return boolean stopped
function Player:advance(seconds, most)
  if not (seconds >= 0 and seconds < math.huge) then
    errors.fail("advance takes the seconds that have passed, not %g", seconds)
  end
  local owed = self.owed + seconds / self.state.dt
  local due = math.floor(owed + 1e-9)
  self.owed = math.max(owed - due, 0)
  local ran, stopped = self.state.world:step(math.min(due, most > 0 and most or 8))
  return ran, self.owed, stopped
end

local function begin(self, header)
  local state, reader, world = self.state, self.reader, self.state.world
  local cause = identity.compare(state, header)
  if cause then reader:refuse("%s", printable(cause)) end
  survey(self)
  -- Setups make what a state can't hold, such as coroutines.
  if header.tick == 0 or identity.compare_declared(state, header) then world:start() end
  cause = identity.compare_declared(state, header)
  if cause then reader:refuse("%s", printable(cause)) end
  local entry = assert(next_entry(reader))
  if not (header.tick == 0 and world:snapshot():bytes() == entry[2]) then
    local done, problem = pcall(APPLY.state, state, entry)
    if not done then reader:refuse("%s", problem) end
  end
  self.tick = states.tick(state)
  self.agreed = self.tick
  compare(self, entry[3])
  state.journal = self
  if self.spans == 0 then finish(self) end
end

---Puts the world in the record's first state. Its ticks then follow the record.
---@param state neap.State
---@param path string
---@return neap.Replay
return function(state, path)
  local reader = file.open(path)
  local header = identity.read(reader)
  local self = setmetatable({ state = state, reader = reader, spans = 0, runs = 0, last_runs = 0, owed = 0 }, Player)
  self.restores, self.next_restore, self.begun = {}, 1, 0
  self.replay = { first = header.tick, last = header.tick, ticks = 0, is_over = false }
  local done, problem = pcall(begin, self, header)
  if done then return self.replay end
  leave(self)
  error(problem, 0)
end
