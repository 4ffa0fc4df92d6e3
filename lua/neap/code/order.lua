-- `pairs` and `next` in key order: false, true, numbers, strings by their bytes, and then other keys by address.
--
-- Sorting is the cost, so each table's sorted keys are cached. A cached list is used only after a check that it holds
-- exactly the table's keys, so nothing depends on what is cached.
local handles = require "neap.data.handles"
local key_fingerprint = require("neap.base.native").core.key_fingerprint

local order = {}

local next, rawget, type, sort = next, rawget, type, table.sort

local RANKS = { boolean = 1, number = 2, string = 3 }
local OTHER = 4

local function precedes(a, b)
  local rank, other = RANKS[type(a)] or OTHER, RANKS[type(b)] or OTHER
  if rank ~= other then return rank < other end
  if rank == 1 then return b and not a end
  if rank == OTHER then return ("%p"):format(a) < ("%p"):format(b) end
  return a < b
end

local function sort_keys(keys)
  local kind = type(keys[1])
  local is_simple = kind == "number" or kind == "string"
  for i = 2, #keys do
    if type(keys[i]) ~= kind then is_simple = false end
  end
  sort(keys, not is_simple and precedes or nil)
end

-- For a key list that has been updated before, the same keys as a set.
local sets = setmetatable({}, { __mode = "k" })

local function place_among(keys, key, low, high)
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if precedes(key, keys[middle]) then
      high = middle - 1
    else
      low = middle
    end
  end
  return low
end

---The keys of `map`, given those that it had before. Only the new ones are sorted.
local function update(map, old)
  local kept, count, known, new = {}, 0, sets[old] or {}, {}
  for i = 1, #old do
    local key = old[i]
    if rawget(map, key) == nil then
      known[key] = nil
    else
      count = count + 1
      kept[count], known[key] = key, true
    end
  end
  for key in next, map do
    if not known[key] then new[#new + 1] = key end
  end
  sort_keys(new)
  if count == 0 then return new end
  local keys, done = {}, 0
  for j = 1, #new + 1 do
    local last = j > #new and count or place_among(kept, new[j], done, count)
    for i = done + 1, last do
      keys[i + j - 1] = kept[i]
    end
    keys[last + j], done = new[j], last
    if j <= #new then known[new[j]] = true end
  end
  sets[old], sets[keys] = nil, known
  return keys
end

local function fits(keys, map, count)
  if not keys or #keys ~= count then return false end
  for i = 1, count do
    if rawget(map, keys[i]) == nil then return false end
  end
  return true
end

-- The cached key lists: by table, and by first key for short-lived tables that all have the same keys.
local by_table = setmetatable({}, { __mode = "kv" })
local by_first_key = setmetatable({}, { __mode = "kv" })
-- For each long list, the fingerprint of its keys, which is quicker to check.
local fingerprints = setmetatable({}, { __mode = "k" })
local NONE, FEW = {}, 64

---A table's keys in order. The list must not be changed.
---@param map table
---@param once boolean? the table is not expected to be asked about again soon
---@return any[]? keys nil if they are 1 to `count`
---@return integer count
local function keys_of(map, once)
  local known = by_table[map]
  local fingerprint = known and #known > FEW and key_fingerprint(map)
  if fingerprint and fingerprints[known] == fingerprint then return known, #known end
  local count, in_place = 0, 0
  for key in next, map do
    count = count + 1
    if key == count then in_place = in_place + 1 end
  end
  if in_place == count then return nil, count end
  local first = next(map) --[[@as any]]
  local keys = by_first_key[first]
  if count <= FEW and fits(keys, map, count) then return keys, count end
  keys = fits(known, map, count) and known or update(map, known or NONE)
  by_first_key[first], keys.__metatable = keys, false
  if not once or count > FEW then by_table[map] = keys end
  if count > FEW then fingerprints[keys] = fingerprint or key_fingerprint(map) end
  return keys, count
end

order.keys = keys_of

-- The state of a traversal is a list with these slots, which is faster to make than a table with named fields. A
-- script holds it, so the keys, which Neap's own code shares, are its locked metatable.
local MARK, MAP, COUNT, AT, LAST = 1, 2, 3, 4, 5
local WALK, keys_in, setmetatable = newproxy(false), debug.getmetatable, setmetatable

-- See library.lua for why setmetatable is never given nil.
local function new_walk(map, keys, count, at)
  local walk = { WALK, map, count, at, nil }
  return keys and setmetatable(walk, keys) or walk
end

local function key_at(walk, at)
  local keys = keys_in(walk)
  if keys then return keys[at] end
  return at
end

local function step(walk)
  local at = walk[AT] + 1
  if at > walk[COUNT] then return nil end
  local key = key_at(walk, at)
  walk[AT], walk[LAST] = at, key
  local value = rawget(walk[MAP], key)
  if value ~= nil then return key, value end
  return step(walk)
end

---What `pairs` returns. Scripts also call that as `next`: with the table itself, or with a key of their choice.
local function iterate(walk, after)
  if type(walk) ~= "table" or rawget(walk, MARK) ~= WALK then return order.next(walk, after) end
  if not rawequal(after, walk[LAST]) then return order.next(walk[MAP], after) end
  return step(walk)
end

local function start_view(view, keys, count, at)
  return setmetatable({ view = view, count = count, at = at }, { keys = keys, __metatable = false })
end

local function step_view(walk)
  for at = walk.at + 1, walk.count do
    local key = keys_in(walk).keys[at]
    walk.at = at
    if walk.view[key] ~= nil then return key, walk.view[key] end
  end
end

-- Whether this LuaJIT was built to honour `__pairs`.
local HAS_METAMETHOD = pairs(setmetatable({}, { __pairs = function() end })) == nil

---Keys that are added during the loop are not visited.
---@param map any
---@return function
---@return any
---@return any
function order.pairs(map)
  if type(map) ~= "table" then
    local keys, count = handles.keys(map)
    if keys then return step_view, start_view(map, keys, count, 0) end
    return pairs(map)
  end
  if HAS_METAMETHOD and rawget(debug.getmetatable(map) or NONE, "__pairs") then return pairs(map) end
  local keys, count = keys_of(map)
  return iterate, new_walk(map, keys, count, 0)
end

-- For each table, the traversal that calls of `next` are assumed to continue: its keys, and the last one returned.
local walks

---Forgets the traversals of `next`, so that no run of a body depends on an earlier one.
function order.forget() walks = nil end

local function first_entry(map)
  local least = next(map)
  if least == nil then return nil end
  for key in next, map do
    local kind = type(key)
    if kind == type(least) and (kind == "number" or kind == "string") then
      if key < least then least = key end
    elseif precedes(key, least) then
      least = key
    end
  end
  return least, rawget(map, least)
end

local PLACES = setmetatable({}, { __index = function(_, place) return place end })

local function start_walk(map, after)
  local keys, count = keys_of(map)
  return new_walk(map, keys, count, place_among(keys or PLACES, after, 0, count))
end

---@param map any
---@param after any
---@return any key
---@return any value
function order.next(map, after)
  if type(map) ~= "table" then
    local keys, count = handles.keys(map)
    if not keys then return next(map, after) end
    local walk = start_view(map, keys, count, type(after) == "number" and math.max(after, 0) or 0)
    while after ~= nil and keys[walk.at] ~= after and walk.at < count do
      walk.at = walk.at + 1
    end
    return step_view(walk)
  end
  walks = walks or {}
  if after == nil then
    walks[map] = nil
    return first_entry(map)
  end
  local walk = walks[map]
  if not (walk and rawequal(walk[LAST], after)) then walk = start_walk(map, after) end
  local key, value = step(walk)
  walks[map] = key ~= nil and walk or nil
  return key, value
end

---`next(map)` where its result is only tested. That needs no order, and so no look at every key.
---@param map any
---@return any
function order.any(map)
  if type(map) ~= "table" then return order.next(map) end
  if rawget(map, false) ~= nil then return false end
  return (next(map))
end

return order
