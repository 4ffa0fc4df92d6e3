-- The snapshots that a rewind starts from, within a budget of memory. A tick is reached by restoring the latest that is
-- not after it, and stepping. So an edit, which stepping wouldn't repeat, is followed by a snapshot that is pinned.
local C = require("neap.base.native").C
local saving = require "neap.world.saving"
local text = require "neap.base.text"

---@class neap.HistoryEntry
---@field tick integer
---@field snapshot neap.Snapshot
---@field params table those that the page had set
---@field replays boolean stepping from it gives what happened: the code is the same, and no host has had a hand in it
---@field is_pinned boolean it goes only with all before it

---@class neap.History
---@field world neap.World
---@field budget integer
---@field replays boolean for the entries to come
---@field entries neap.HistoryEntry[] by tick
---@field bytes integer
---@field size integer of the latest snapshot
---@field last integer the latest tick that has been run
---@field taken_at number when a snapshot was last tried
---@field cost number the seconds that it took
---@field note string? why the last one was not kept
local History = {}
History.__index = History

local MOST_ENTRIES = 2000

local function take_out(self, at)
  local entry = table.remove(self.entries, at)
  self.bytes = self.bytes - entry.snapshot.size
  return entry.snapshot
end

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

local function note_too_large(self)
  local note = "a snapshot takes %s, and the history may take %s; allow more to rewind"
  self.note = note:format(text.counted(self.size, "byte"), text.grouped(self.budget))
end

local function add(self, params, is_pinned)
  local entries, tick, reused = self.entries, self.world.tick, nil
  local may_drop_oldest = is_pinned or not self.replays
  while entries[1] and (self.bytes + self.size > self.budget or #entries >= MOST_ENTRIES) do
    local at = least_needed(self) or (may_drop_oldest or entries[2]) and 1
    if not at then return end
    if reused then saving.discard(reused) end
    reused = take_out(self, at)
  end
  local snapshot = self.world:snapshot(reused)
  local entry = { tick = tick, snapshot = snapshot, params = params, replays = self.replays }
  entry.is_pinned = is_pinned and self.replays
  table.insert(entries, self:find(tick) + 1, entry)
  self.size, self.bytes, self.note = snapshot.size, self.bytes + snapshot.size, nil
  if self.size > self.budget then
    note_too_large(self)
    saving.discard(take_out(self, self:find(tick)))
    return is_pinned and self:forget_after(-1)
  end
  while self.bytes > self.budget do
    saving.discard(take_out(self, least_needed(self, entry) or 1))
  end
end

---Takes a snapshot of the world as it is.
---@param params table
---@param is_pinned boolean stepping from an earlier one would not give this state
function History:keep(params, is_pinned)
  local at, began = self:find(self.world.tick), C.neap_bridge_now()
  local has_one = at > 0 and self.entries[at].tick == self.world.tick
  if self.budget == 0 or has_one and not is_pinned then return end
  if has_one then saving.discard(take_out(self, at)) end
  local ok, problem = pcall(add, self, params, is_pinned)
  if not ok then self.note = "the world can't be saved: " .. tostring(problem) end
  if not ok and is_pinned then self:forget_after(-1) end
  self.taken_at = C.neap_bridge_now()
  self.cost = self.taken_at - began
end

---@param tick integer
function History:forget_after(tick)
  for at = #self.entries, self:find(tick) + 1, -1 do
    saving.discard(take_out(self, at))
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
