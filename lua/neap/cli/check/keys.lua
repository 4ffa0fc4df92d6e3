-- The order in which `pairs` and `next` give keys that are tables, for `neap check`.
--
-- Normally such keys are ordered by address, which two processes may happen to share, so a script that depends on the
-- order would only be caught by luck. Here they are ordered by their contents, which gives the same order in every
-- process but the one that reverses it. Functions, coroutines and the like count as tables.
local errors = require "neap.base.errors"
local order = require "neap.code.order"
local tables = require "neap.base.tables"
local PLAIN = tables.PLAIN

local keys = {}

local DEPTH, MOST_PLACES = 3, 10
-- The most entries that a table may have to be described, by the depth that is left.
local MOST_ENTRIES = { 16, 32, 1024 }

local sorted_keys, usual_pairs, usual_next = order.keys, order.pairs, order.next

local describe

local function describe_function(fn, depth)
  local info = debug.getinfo(fn, "Su")
  local parts = { info.short_src, info.linedefined }
  for i = 1, info.nups do
    parts[#parts + 1] = describe(select(2, debug.getupvalue(fn, i)), depth - 1)
  end
  return table.concat(parts, ",")
end

---A text for a value's contents, to a limited depth, with no address in it.
function describe(value, depth)
  local kind = type(value)
  if kind == "number" then return ("%a"):format(value) end
  if PLAIN[kind] then return tostring(value) end
  if depth > 0 and kind == "function" then return describe_function(value, 1) end
  if depth == 0 or kind ~= "table" then return kind end
  local count = 0
  for _ in next, value do
    if count == MOST_ENTRIES[depth] then return "large" end
    count = count + 1
  end
  local function text_of(key, item) return describe(key, 0) .. "=" .. describe(item, depth - 1) end
  return "{" .. tables.canonical_text(value, text_of) .. "}"
end

-- A key keeps the rank that it first had, as it would its address.
local ranks = setmetatable({}, { __mode = "k" })
local is_reversed, places = false, {}

local function precedes(a, b)
  if is_reversed then return ranks[b] < ranks[a] end
  return ranks[a] < ranks[b]
end

local function note_place()
  local place = #places < MOST_PLACES and (errors.where() or "an unknown place")
  for _, known in ipairs(places) do
    if known == place then return end
  end
  places[#places + 1] = place or nil
end

---A table's keys in order, and the position of the first that is a table. Nil if fewer than two are tables.
local function arrange(map)
  local usual, count = sorted_keys(map)
  if not usual or count < 2 or PLAIN[type(usual[count - 1])] then return nil end
  note_place()
  local all, others = {}, {}
  for _, key in ipairs(usual) do
    if PLAIN[type(key)] then
      all[#all + 1] = key
    else
      others[#others + 1] = key
      ranks[key] = ranks[key] or ("%s %s %p"):format(describe(key, DEPTH), describe(rawget(map, key), DEPTH), key)
    end
  end
  table.sort(others, precedes)
  local first = #all + 1
  for i, key in ipairs(others) do
    all[first + i - 1] = key
  end
  return all, first
end

local function step(walk)
  for at = walk.at + 1, #walk.keys do
    local key = walk.keys[at]
    local value = rawget(walk.map, key)
    walk.at = at
    if value ~= nil then return key, value end
  end
  return nil
end

local function arranged_pairs(map)
  local is_raw = type(map) == "table" and not rawget(debug.getmetatable(map) or ranks, "__pairs")
  local all = is_raw and arrange(map)
  if not all then return usual_pairs(map) end
  return step, { map = map, keys = all, at = 0 }
end

-- For each table, the traversal that calls of `next` are assumed to continue.
local walks = {}

---A traversal positioned at the key `after`, which may since have been removed.
local function resume(map, after)
  local walk = walks[map]
  if walk and rawequal(walk.keys[walk.at], after) then return walk end
  local all, first = arrange(map)
  if not all then
    all, first = sorted_keys(map) or {}, 1
  end
  walk = { map = map, keys = all, at = first - 1 }
  for at = first, #all do
    if PLAIN[type(all[at])] or not (ranks[all[at]] and precedes(after, all[at])) then walk.at = at end
  end
  return walk
end

local function arranged_next(map, after)
  if type(map) ~= "table" then return usual_next(map, after) end
  local walk
  if ranks[after] then
    walk = resume(map, after)
  else
    local key, value = usual_next(map, after)
    if key == nil then return nil end
    if PLAIN[type(key)] then return key, value end
    local all, first = arrange(map)
    walk = { map = map, keys = all or { key }, at = all and first - 1 or 0 }
  end
  walks[map] = walk
  return step(walk)
end

---Replaces world code's `pairs` and `next` in this Lua state. No module that uses them may have been loaded yet.
---@param reversed boolean?
---@return string[] places is filled with the source lines that traverse a table keyed by tables
function keys.take_over(reversed)
  assert(not package.loaded["neap.code.library"], "world code has its pairs already")
  local forget = order.forget
  is_reversed = reversed == true
  rawset(order, "pairs", arranged_pairs)
  rawset(order, "next", arranged_next)
  rawset(order, "forget", function()
    if next(walks) then walks = {} end
    forget()
  end)
  return places
end

return keys
