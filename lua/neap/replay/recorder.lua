-- Writes a record. There are four ways into a world between ticks, and each is followed at the one place that it has.
--
-- A method passes states.open, a view's write passes its accessor, a random number moves a counter, and a change to Lua
-- data alters a fingerprint. Whatever can't be written as the change itself makes the record "stale", and the whole
-- state is then written before the next tick.
local World = require "neap.world.class"
local disk = require "neap.base.disk"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local face = require "neap.world.face"
local file = require "neap.replay.file"
local files = require "neap.base.files"
local follow_lua_data = require "neap.variables.lua_data"
local identity = require "neap.replay.identity"
local methods = require "neap.replay.methods"
local names = require "neap.systems.names"
local states = require "neap.data.state"
local text = require "neap.base.text"
local transfer = require "neap.variables.transfer"
local writes = require "neap.replay.writes"
local C = require("neap.base.native").C

---@class neap.Recording: neap.Journal
---@field state neap.State
---@field path string
---@field handle file*? nil once the record has ended
---@field problem string? why it can't be written, until that has been raised
---@field every integer? the ticks between hashes, if the host has chosen
---@field entries string[] that are not yet in the file
---@field size integer their bytes
---@field writes neap.Writes
---@field data neap.LuaData
---@field tick integer as the record has it
---@field draws integer likewise
---@field failures integer likewise
---@field fixed_rows number what a hash costs besides entities and Lua data
---@field next_hash integer a tick
---@field runs integer the manual runs since the last tick
---@field most_runs integer the most that have come before a tick
---@field is_stale boolean
---@field stale_count integer
---@field is_ticking boolean
---@field calling string? the method that is being recorded
---@field has_stored boolean? that has given a table to an object field
local Recording = {}
Recording.__index = Recording

local FRAME_BYTES, ROWS_A_TICK, ASYNC_GAP, MANY_STATES = 2 ^ 20, 1000, 60, 100

local function detach(self)
  local state = self.state
  state.journal, state.recorder, self.handle = nil, nil, nil
  if state.objects then state.objects.on_store = nil end
  debug.getmetatable(state.world).__index = face.METHODS
end

local function write_frame(self, start)
  local frame = file.frame(table.concat(self.entries))
  self.entries, self.size = {}, 0
  if not frame then error(("can't write %s: the world's state is over 1 GiB"):format(self.path), 0) end
  files.put(self.path, self.handle, (start or "") .. frame, true)
end

local function add_bytes(self, bytes)
  self.entries[#self.entries + 1], self.size = bytes, self.size + #bytes
end

local function add(self, entry)
  local bytes = file.encode(entry)
  if bytes then add_bytes(self, bytes) end
  return bytes ~= nil
end

---Calls a function that writes. If it fails, the record ends where it is, and the world goes on.
local function try(self, write, ...)
  local done, problem = pcall(write, self, ...)
  if done then return end
  local cause = tostring(problem)
  if not cause:find "^can't write " then cause = ("can't write %s: %s"):format(self.path, cause) end
  self.problem = ("%s; the record has ended, and the world is unharmed"):format(cause)
  self.handle:close()
  self.handle, self.is_stale = nil, true
end

-- ---- Changes ----

---A hash takes time for each row, so this keeps its cost for each tick the same in a world of any size.
local function choose_gap(self)
  local state = self.state
  if self.every then return self.every end
  local rows = tonumber(C.neap_world_stats(state.handle).entities) + 16 * #self.data.tables + self.fixed_rows
  return math.floor(rows / ROWS_A_TICK) + 1
end

local function count_fixed_rows(state)
  local rows, is_async = 0, next(state.tasks or {})
  for _, schema in pairs(state.schemas) do
    if schema.kind == "grid" then rows = rows + schema.size[1] * schema.size[2] * (schema.size[3] or 1) / 4 end
  end
  for _, declared in pairs(state.declared) do
    is_async = is_async or declared.resend
  end
  -- A hash waits for work in the background.
  return rows + (is_async and ASYNC_GAP * ROWS_A_TICK or 0)
end

local function add_state(self)
  local state, world = self.state, self.state.world
  -- The changes that led here may be incomplete, and are of no use.
  self.entries, self.size = {}, 0
  if not add(self, { "state", world:snapshot():bytes(), world:hash(), world.tick }) then
    error("the state is over 1 GiB", 0)
  end
  self.data:reset()
  self.tick, self.draws, self.failures = states.tick(state), C.neap_bridge_draws(state.bridge), #world:failures()
  self.writes, self.is_stale, self.next_hash = writes.new(), false, self.tick + choose_gap(self)
end

local function add_writes(self)
  local written = self.writes
  if self.is_stale or not written[1] then return end
  self.writes = writes.new()
  self.is_stale = not writes.take(written, self.state, function(entry) return add(self, entry) end)
end

---Adds all that has changed, for code that is about to run.
local function add_unseen(self)
  local draws = C.neap_bridge_draws(self.state.bridge)
  add_writes(self)
  if draws ~= self.draws then add(self, { "draws", draws }) end
  self.draws = draws
  if self.is_stale or not self.data:has_changed() then return end
  -- Objects may share tables with each other and with variables, which only a whole state keeps.
  self.is_stale = self.data.has_objects or not add(self, { "variables", transfer.extract(self.state, false).bytes })
end

local function warn_if_bulky(self)
  self.stale_count = self.stale_count + 1
  if self.stale_count ~= MANY_STATES then return end
  local line = "%s: the record has needed the whole state %d times, which is slow and large; between ticks, give "
    .. "the world only plain values, and don't restore it or change its objects in place"
  text.complain(line:format(self.path, MANY_STATES))
end

local function catch_up(self)
  self.is_stale = self.is_stale or self.tick ~= states.tick(self.state)
  add_unseen(self)
  if not self.is_stale then return end
  add_state(self)
  warn_if_bulky(self)
end

---Called by a view, before it writes.
---@param schema neap.Schema
---@param member neap.Member
---@param row number
function Recording:note(schema, member, row)
  if self.state.running or self.is_stale then return end
  self.is_stale = self.is_ticking
  writes.note(self.writes, schema, member, row)
end

local function note_object(self, value)
  local is_shared, state = self.data:add_object(value), self.state
  self.has_stored = self.has_stored or type(value) == "table"
  -- A call's arguments have been looked at already, and the copies of a template may share.
  local is_by_view = not self.calling or state.depth > 0
  if is_shared and is_by_view and not (state.running or self.is_ticking) then self.is_stale = true end
end

---Called before any subscriber is. What the bodies did to Lua data, a replay will do too.
function Recording:after_bodies()
  if not self.is_stale then self.data:has_changed() end
end

local function end_call(self, outer, place, may_fail_late, is_shared, ok, ...)
  local name = self.calling
  local runs = methods[name] == "runs"
  self.calling = outer
  if not ok and not may_fail_late then self.entries[place] = "" end
  self.is_stale = self.is_stale or not ok and may_fail_late or is_shared and (runs or self.has_stored) or false
  if runs and name ~= "run" then self:after_bodies() end
  if self.size > FRAME_BYTES and not (self.is_stale or outer) then try(self, write_frame) end
  if not ok then error(..., 0) end
  return ...
end

local function call(self, name, world, ...)
  local state, runs = self.state, methods[name] == "runs"
  if name == "run" and state.setups[1] and state.depth == 0 then world:start() end
  if state.running or self.is_stale or self.is_ticking or not self.handle then return World[name](world, ...) end
  (runs and add_unseen or add_writes)(self)
  local entry, has_fill = { "call", name, ... }, false
  -- A replay calls as the game, to which a pack's bare name may mean another system.
  if runs or name == "enable" or name == "post" then entry[3] = names.guess(state, entry[3]) end
  for i = 5, name == "spawn_many" and 6 or 0 do
    if type(entry[i]) == "function" then
      entry[i], has_fill = nil, true
    end
  end
  local bytes, is_shared = file.encode(entry, self.data.known)
  if not bytes then return World[name](world, ...) end
  add_bytes(self, bytes)
  local outer = self.calling
  self.calling, self.has_stored = name, outer and self.has_stored
  return end_call(self, outer, #self.entries, runs or has_fill, is_shared, pcall(World[name], world, ...))
end

---A turn-based game may never step, so each run is written at once. While no ticks come, runs get the hashes.
local function add_turn(self)
  self.runs = self.runs + 1
  local is_due = self.runs > self.most_runs and self.runs % choose_gap(self) == 0
  if is_due then catch_up(self) end
  if self.is_stale then return end
  add(self, { "turn", is_due and self.state.world:hash() })
  write_frame(self)
end

local function end_run(self, ...)
  local state = self.state
  local is_nested = self.calling or self.is_ticking or state.running or state.depth > 0 or state.paused
  if is_nested or not self.handle then return ... end
  try(self, add_turn)
  if not self.handle then self:stop() end
  return ...
end

-- The methods of a world while it is recorded.
local RECORDED = setmetatable({}, { __index = face.METHODS })
for name, kind in pairs(methods) do
  if kind == "changes" or kind == "runs" then
    RECORDED[name] = function(world, ...)
      local state = states.of(world)
      if not (state and state.recorder) then return World[name](world, ...) end
      if name == "run" then return end_run(state.recorder, call(state.recorder, name, world, ...)) end
      return call(state.recorder, name, world, ...)
    end
  end
end

-- ---- The end ----

local function add_end(self, cause, has_failed)
  if not has_failed then catch_up(self) end
  add(self, { "end", not has_failed and self.state.world:hash(), cause or false })
  write_frame(self)
end

---@return string? problem
local function finish(self, cause, has_failed)
  if self.handle then try(self, add_end, cause, has_failed) end
  if self.handle then self.handle:close() end
  if self.state.recorder == self then detach(self) end
  local problem = self.problem
  self.problem = nil
  if cause and not problem then
    text.complain(("%s: the record ends at tick %.0f, as %s"):format(self.path, self.tick, cause))
  end
  return problem
end

---Ends the record, and raises if it could not be written. Stopping twice is harmless.
function Recording:stop()
  if self.state.recorder ~= self then return end
  states.idle(self.state.world, "record")
  local problem = finish(self)
  if problem then error(problem, 0) end
end

---Called as each method of the world begins.
---@param name string
function Recording:enter(name)
  local kind, state = methods[name], self.state
  if state.running then return end
  -- A field that one loop writes and the next puts back counts as changed.
  if name == "each" then add_writes(self) end
  if kind == "passes" or name == self.calling then return end
  if kind == "changes" or kind == "runs" or kind == "replaces" then
    self.is_stale = true
  elseif state.depth == 0 and not (state.paused or state.measuring) then
    local where = errors.where()
    local cause = ("world:%s changes the code, which a record can't hold%s"):format(
      name,
      where and " (" .. where .. ")" or ""
    )
    local problem = finish(self, name ~= "close" and cause or nil)
    if problem then text.complain(problem) end
  end
end

-- ---- Ticks ----

local function begin_ticks(self)
  catch_up(self)
  C.neap_bridge_note_landings(self.state.bridge)
end

function Recording:before_ticks(count)
  if self.handle then try(self, begin_ticks) end
  self.is_ticking = true
  return self.handle and math.max(math.min(count, self.next_hash - self.tick), math.min(count, 1)) or count
end

local numbers = ffi.new "const double *[1]"

local function add_ticks(self, has_failed)
  local state, landings = self.state, {}
  local tick = states.tick(state)
  for i = 1, C.neap_bridge_end_landings(state.bridge, numbers) do
    landings[i] = numbers[0][i - 1]
  end
  -- A system that fails leaves its fields unspecified, and a hang may not come again.
  self.is_stale = self.is_stale or C.neap_world_failure(state.handle, self.failures) ~= nil
  self.data:has_changed()
  local hash = tick >= self.next_hash and not (self.is_stale or has_failed) and state.world:hash()
  if hash then self.next_hash = tick + choose_gap(self) end
  local count = tick - self.tick + (has_failed and 1 or 0)
  if count > 0 then add(self, { "ticks", self.tick, count, hash, landings[1] and landings }) end
  self.tick = tick
  if count == 0 then return end
  self.runs, self.most_runs = 0, math.max(self.most_runs, self.runs)
  write_frame(self)
end

function Recording:after_ticks(failure)
  self.is_ticking = false
  if self.handle then try(self, add_ticks, failure ~= nil) end
  if not self.handle then return finish(self) end
  if failure then return finish(self, ("tick %.0f failed"):format(self.tick + 1), true) end
end

local function write_start(self)
  add_state(self)
  table.insert(self.entries, 1, assert((file.encode(identity.of(self.state)))))
  write_frame(self, file.START)
end

---@param state neap.State of a world that is idle and started
---@param path string
---@param every integer?
---@return neap.Recording
return function(state, path, every)
  local self = setmetatable({ state = state, path = path, every = every, entries = {}, size = 0 }, Recording)
  self.stale_count, self.runs, self.most_runs = 0, 0, 0
  self.data, self.fixed_rows, self.is_ticking = follow_lua_data(state), count_fixed_rows(state), false
  local done, problem = pcall(function()
    -- A world that can't be saved leaves the file as it was.
    state.world:hash()
    self.handle = files.check(path, disk.open(path, "wb"))
    write_start(self)
  end)
  if not done and self.handle then self.handle:close() end
  if not done then errors.fail("%s", problem) end
  if state.objects then
    function state.objects.on_store(value) note_object(self, value) end
  end
  state.journal, state.recorder, debug.getmetatable(state.world).__index = self, self, RECORDED
  return self
end
