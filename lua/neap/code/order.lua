-- `pairs` and `next` in key order: false, true, numbers, strings by their bytes, and then other keys by address.
--
-- Sorting is the cost, so each table's sorted keys are cached. A cached list is used only after a check that it holds
-- exactly the table's keys, so nothing depends on what is cached.
local handles = require "neap.data.handles"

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

---The keys of `map`, given those that it had before. Only the new ones are sorted.
local function update(map, old)
  local kept, known, new = {}, {}, {}
  for i = 1, #old do
    if rawget(map, old[i]) ~= nil then
      kept[#kept + 1], known[old[i]] = old[i], true
    end
  end
  for key in next, map do
    if not known[key] then new[#new + 1] = key end
  end
  sort_keys(new)
  local keys, i, j = {}, 1, 1
  for at = 1, #kept + #new do
    if j > #new or i <= #kept and precedes(kept[i], new[j]) then
      keys[at], i = kept[i], i + 1
    else
      keys[at], j = new[j], j + 1
    end
  end
  return keys
end

local function fits(keys, map, count)
  if not keys or #keys ~= count then return false end
  for i = 1, count do
    if rawget(map, keys[i]) == nil then return false end
  end
  return true
end

-- By the table; and by its first key, for tables that are made again and again with the same keys.
local by_table = setmetatable({}, { __mode = "kv" })
local by_first_key = setmetatable({}, { __mode = "kv" })
local NONE, FEW = {}, 64

---A table's keys in order. The list must not be changed.
---@param map table
---@param once boolean? the table is not expected to be asked about again soon
---@return any[]? keys nil if they are 1 to `count`
---@return integer count
local function keys_of(map, once)
  local count, is_list = 0, true
  for key in next, map do
    count = count + 1
    is_list = is_list and key == count
  end
  if is_list then return nil, count end
  local first = next(map) --[[@as any]]
  local keys = by_first_key[first]
  if fits(keys, map, count) then return keys, count end
  keys = by_table[map]
  if fits(keys, map, count) then return keys, count end
  keys = update(map, keys or NONE)
  by_first_key[first] = keys
  if not once or count > FEW then by_table[map] = keys end
  return keys, count
end

order.keys = keys_of

local function step(walk)
  local at, keys = walk.at + 1, walk.keys
  if at > walk.count then return nil end
  local key = at
  if keys then key = keys[at] end
  walk.at = at
  local value = rawget(walk.map, key)
  if value ~= nil then return key, value end
  return step(walk)
end

---What `pairs` returns. Scripts also call that as `next`: with the table itself, or with a key of their choice.
local function iterate(walk, after)
  if type(walk) ~= "table" or rawget(walk, "iterate") ~= iterate then return order.next(walk, after) end
  if not rawequal(after, walk.last) then return order.next(walk.map, after) end
  local key, value = step(walk)
  walk.last = key
  return key, value
end

local function step_view(walk)
  for at = walk.at + 1, #walk.keys do
    local key = walk.keys[at]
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
    local keys = handles.keys(map)
    if keys then return step_view, { view = map, keys = keys, at = 0 } end
    return pairs(map)
  end
  if HAS_METAMETHOD and rawget(debug.getmetatable(map) or NONE, "__pairs") then return pairs(map) end
  local keys, count = keys_of(map)
  return iterate, { iterate = iterate, map = map, keys = keys, count = count, at = 0, last = nil }
end

-- The loop that `next` is taken to be in, for each table: the keys as they were, and the last that was given.
local walks

---Ends all such loops, so that none depends on an earlier run of a body.
function order.forget() walks = nil end

local function first_entry(map)
  local least
  for key in next, map do
    if least == nil or precedes(key, least) then least = key end
  end
  if least == nil then return nil end
  return least, rawget(map, least)
end

local function start_walk(map, after)
  local keys, count = keys_of(map)
  local low, high = 0, count
  while low < high do
    local middle, key = math.ceil((low + high) / 2), nil
    if keys then key = keys[middle] end
    if precedes(after, key == nil and middle or key) then
      high = middle - 1
    else
      low = middle
    end
  end
  return { map = map, keys = keys, count = count, at = low }
end

---@param map any
---@param after any
---@return any key
---@return any value
function order.next(map, after)
  if type(map) ~= "table" then
    local keys = handles.keys(map)
    if not keys then return next(map, after) end
    local walk = { view = map, keys = keys, at = 0 }
    while after ~= nil and keys[walk.at] ~= after and walk.at < #keys do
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
  if not (walk and rawequal(walk.last, after)) then walk = start_walk(map, after) end
  local key, value = step(walk)
  walk.last, walks[map] = key, key ~= nil and walk or nil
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
