-- Iterators over the results of a search. Each has its own copy of the results, so loops can nest and the world can
-- change during one. Inside a system, the results are fetched a page at a time.
--
-- Iterators are pooled, so that a search makes no garbage. One that a `for` loop drives is reused once it is exhausted
-- or, after a `break`, once the system moves to another row. One that a script calls directly may be kept, so it is
-- never reused. To tell the two apart, each use has a serial number, its `loan`, which a `for` passes as the first
-- argument.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local C = require("neap.base.native").C

---@class neap.SearchIterator
---@field results any a neap_results *
---@field memory any what that points to
---@field numbers any what its `numbers` points to
---@field iterate function

local search_results = {}

local POOL_SIZE, WEAK_KEYS = 16, { __mode = "k" }
local type, alive, take_found = type, C.neap_bridge_alive, C.neap_bridge_take_found

local function make_room(iterator, size)
  local results, numbers = iterator.results, ffi.new("double[?]", size * 2 + 32)
  ffi.copy(numbers, results.numbers, results.stop * ffi.sizeof "double")
  iterator.numbers, results.numbers, results.capacity = numbers, numbers, size * 2 + 32
end

local function take_more(state, iterator, whole)
  local results = iterator.results
  if results.serial ~= state.serial or not state.running then
    errors.fail "this loop over a search has outlived the run that began it; collect the ids in that run"
  end
  local count = C.neap_bridge_more(state.bridge, results, whole)
  if count < 0 then errors.native(state) end
  local size = results.stop + count * results.width
  if size >= results.capacity then make_room(iterator, size) end
  C.neap_bridge_take_more(state.bridge, results)
end

---@return neap.SearchIterator
local function new_iterator(state)
  local bridge = state.bridge
  local memory = ffi.new "neap_results[1]"
  ---@type any
  local results = ffi.cast("neap_results *", memory)
  local iterator = { memory = memory, results = results }
  function iterator.iterate(driver)
    local at, numbers, width = results.at, results.numbers, results.width
    local driven = driver == results.loan
    results.driven = driven and 1 or 0
    if not driven and type(driver) == "number" then
      errors.fail "this loop over a search was left asleep past its row; collect the ids before yielding"
    end
    if bridge.anyone_gone ~= 0 and at < results.stop and not alive(bridge, numbers[at]) then
      repeat
        at = at + width
      until at >= results.stop or alive(bridge, numbers[at])
    end
    if at >= results.stop then
      if results.has_rest ~= 0 then
        results.at = at
        take_more(state, iterator, false)
        return iterator.iterate(driver)
      end
      -- Mentioning `iterator` makes it an upvalue, which keeps its memory alive as long as this function.
      results.at, results.spent = at, iterator and 1
      return nil
    end
    results.at = at + width
    if width == 1 then return numbers[at] end
    if width == 3 then return numbers[at], numbers[at + 1], numbers[at + 2] end
    return numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3]
  end
  return iterator
end

-- The iterator in this slot of the pool, or a new one; nil if the slot's loop may still be running.
local function take(state, serial, place)
  local iterator = state.found[place]
  if iterator then
    local results = iterator.results
    if results.spent ~= 0 and results.driven ~= 0 then return iterator end
    if results.serial == serial and (serial == 0 or results.row == C.neap_bridge_row(state.bridge)) then return nil end
    if results.driven ~= 0 and results.serial ~= 0 then return iterator end
  end
  state.found[place] = new_iterator(state)
  return state.found[place]
end

local function take_later(state, serial)
  for place = 3, POOL_SIZE do
    local iterator = take(state, serial, place)
    if iterator then return iterator end
  end
  state.found = {}
  return take(state, serial, 1)
end

---An iterator over the core's last search.
---@param state neap.State
---@param count integer what the search returned
---@param offsets integer how many come with each id
---@return function
---@return integer
function search_results.iterator(state, count, offsets)
  if count < 0 then errors.native(state) end
  local serial = state.running and state.serial or 0
  -- The first two slots are tried without a Lua loop, which would end the caller's trace.
  local iterator = take(state, serial, 1) or take(state, serial, 2) or take_later(state, serial)
  ---@cast iterator neap.SearchIterator
  local results, size = iterator.results, count * (offsets + 1)
  if size >= results.capacity then make_room(iterator, size) end
  take_found(state.bridge, results, offsets, serial)
  if results.has_rest ~= 0 and results.is_live ~= 0 then
    state.unfinished = state.unfinished or setmetatable({}, WEAK_KEYS)
    state.unfinished[iterator] = true
  end
  return iterator.iterate, results.loan
end

---Fetches the remaining pages for each unfinished loop over an index that the system edits. Call it before a search if
---`state.unfinished` is set, because a search updates such an index, which would change those pages.
---@param state neap.State
function search_results.finish_loops(state)
  if not C.neap_bridge_is_touched(state.bridge) then return end
  local row = C.neap_bridge_row(state.bridge)
  for iterator in pairs(state.unfinished) do
    local results = iterator.results
    if results.has_rest ~= 0 and results.is_live ~= 0 and results.serial == state.serial then
      if results.driven ~= 0 and results.row ~= row then
        results.loan = results.loan + 1
      else
        take_more(state, iterator, true)
      end
    end
  end
  state.unfinished = false
end

return search_results
