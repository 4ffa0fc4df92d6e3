-- The snapshots that a rewind starts from, within a budget of memory. A tick is reached by restoring the latest that is
-- not after it, and stepping. So an edit, which stepping wouldn't repeat, is followed by a snapshot that is pinned.
local C = require("neap.base.native").C
local saving = require "neap.world.saving"
local states = require "neap.data.state"
local text = require "neap.base.text"

---@class neap.HistoryEntry
---@field tick integer
---@field snapshot neap.Snapshot
---@field room integer the most bytes that the snapshot has held, as it never gives any back
---@field bytes integer that, and the Lua tables that it keeps alive
---@field params table those that the page had set
---@field replays boolean stepping from it gives what happened: the code is the same, and no host has had a hand in it
---@field is_pinned boolean it goes only with all before it

---@class neap.History
---@field world neap.World
---@field budget integer
---@field replays boolean for the entries to come
---@field entries neap.HistoryEntry[] by tick
---@field bytes integer
---@field size integer the bytes that the latest entry needed
---@field last integer the latest tick that has been run
---@field taken_at number when a snapshot was last tried
---@field cost number the seconds that it took
---@field note string? why the last one was not kept, or what it lacks
local History = {}
History.__index = History

local MOST_ENTRIES, MOST_SLACK = 2000, 1.25

-- A snapshot waits for the tasks that are running. One that can be done without is given up after so many seconds.
local LONGEST_WAIT = 0.002

local function take_out(self, at)
  local entry = table.remove(self.entries, at)
  self.bytes = self.bytes - entry.bytes
  return entry
end

local function drop(self, at) saving.discard(take_out(self, at).snapshot) end

---The place of the latest entry that is not after a tick, or 0.
---@param tick integer
---@return integer
function History:find(tick)
  local at = #self.entries
  while at > 0 and self.entries[at].tick > tick do
    at = at - 1
  end
  return at
end

---The entry whose loss leaves the shortest gap for its distance, so that snapshots are dense near the present.
local function least_needed(self, spared)
  local entries, now, best, least = self.entries, self.world.tick, nil, math.huge
  for i = 2, #entries do
    local gap = (entries[i + 1] and entries[i + 1].tick or self.last) - entries[i - 1].tick
    local need = gap / (math.abs(now - entries[i].tick) + 1)
    if need < least and not entries[i].is_pinned and entries[i] ~= spared then
      best, least = i, need
    end
  end
  return best
end

local function note_too_large(self, bytes)
  local note = "a snapshot takes %s, and the history may take %s; allow more to rewind"
  self.note = note:format(text.counted(bytes, "byte"), text.grouped(self.budget))
end

---Takes entries out until another fits.
---@return boolean fits
---@return neap.HistoryEntry? spare one of them, whose snapshot is worth writing over
local function make_room(self, may_drop_only)
  local entries, spare = self.entries, nil
  while entries[1] and (self.bytes + self.size > self.budget or #entries >= MOST_ENTRIES) do
    if spare then saving.discard(spare.snapshot) end
    local at = least_needed(self) or (may_drop_only or entries[2]) and 1
    if not at then return false end
    spare = take_out(self, at --[[@as integer]])
  end
  if not spare or spare.room <= MOST_SLACK * self.size then return true, spare end
  saving.discard(spare.snapshot)
  return true
end

local function add(self, params, is_pinned)
  local fits, spare = make_room(self, is_pinned or not self.replays)
  if not fits then return end
  local snapshot, tick = self.world:snapshot(spare and spare.snapshot), self.world.tick
  local entry = { tick = tick, snapshot = snapshot, params = params, replays = self.replays }
  local in_lua, left_out = saving.lua_size(snapshot), saving.left_out(snapshot)
  entry.is_pinned, entry.room = is_pinned and self.replays, math.max(snapshot.size, spare and spare.room or 0)
  entry.bytes = entry.room + in_lua
  table.insert(self.entries, self:find(tick) + 1, entry)
  self.size, self.bytes = snapshot.size + in_lua, self.bytes + entry.bytes
  self.note = left_out and "a rewind is not exact; " .. left_out
  if entry.bytes > self.budget then
    note_too_large(self, entry.bytes)
    drop(self, self:find(tick))
    return is_pinned and self:forget_after(-1)
  end
  while self.bytes > self.budget do
    drop(self, least_needed(self, entry) or 1)
  end
end

---Takes a snapshot of the world as it is.
---@param params table
---@param is_pinned boolean stepping from an earlier one would not give this state
function History:keep(params, is_pinned)
  local at, began = self:find(self.world.tick), C.neap_bridge_now()
  local has_one = at > 0 and self.entries[at].tick == self.world.tick
  if self.budget == 0 or has_one and not is_pinned then return end
  if has_one then drop(self, at) end
  if is_pinned or C.neap_bridge_await_tasks(states.of(self.world).bridge, LONGEST_WAIT) then
    local ok, problem = pcall(add, self, params, is_pinned)
    if not ok then self.note = "the world can't be saved: " .. tostring(problem) end
    if not ok and is_pinned then self:forget_after(-1) end
  elseif not self.entries[1] then
    self.note = "there is no snapshot yet, as one would wait for the tasks that are running"
  end
  self.taken_at = C.neap_bridge_now()
  self.cost = self.taken_at - began
end

---@param tick integer
function History:forget_after(tick)
  for at = #self.entries, self:find(tick) + 1, -1 do
    drop(self, at)
  end
end

---After a reload, the snapshots so far can be restored, but no longer stepped from.
function History:outdate()
  for _, entry in ipairs(self.entries) do
    entry.replays, entry.is_pinned = false, false
  end
end

---@return integer tick the earliest that can be gone back to
function History:first() return self.entries[1] and self.entries[1].tick or self.last end

local history = {}

---@param world neap.World
---@param budget integer
---@param replays boolean
---@return neap.History
function history.new(world, budget, replays)
  local self = { world = world, budget = budget, replays = replays, entries = {}, bytes = 0, size = 0 }
  self.last, self.taken_at, self.cost = world.tick, -math.huge, 0
  self.note = budget == 0 and "the history may take no memory; allow it some to rewind" or nil
  return setmetatable(self, History)
end

return history
