-- Iterators over what a search found. Each has its own copy of the results, so loops can nest, and
-- the world can change under them.
--
-- They are pooled, so that a search makes no garbage. One that a `for` drives goes back when it runs
-- out or, if the loop was broken off, when the system moves to another row. One that is called by
-- hand may be kept, so it never goes back. A `for` is told by the number of the loan that it passes.
local errors = require "neap.errors"
local ffi = require "ffi"
local C = require("neap.native").C

---@class neap.Found
---@field spare table[] iterators' frames
---@field spare_count integer
---@field lent table[] those taken on this row
---@field lent_count integer
---@field row integer
---@field serial integer

local found = {}

local MOST_LENT = 16

---@return neap.Found
function found.pool() return { spare = {}, spare_count = 0, lent = {}, lent_count = 0, row = -1, serial = 0 } end

local function give_back(pool, frame)
  frame.driven, frame.at, frame.stop, frame.loan = false, 0, 0, frame.loan + 1
  pool.spare_count = pool.spare_count + 1
  pool.spare[pool.spare_count] = frame
end

local function finish(pool, frame)
  if not frame.driven or pool.lent[pool.lent_count] ~= frame then return end
  pool.lent_count = pool.lent_count - 1
  give_back(pool, frame)
end

local function new_frame(state)
  local frame = { numbers = ffi.new "double[32]", capacity = 32, at = 0, stop = 0, width = 1, driven = false }
  frame.loan = 1
  local pool, bridge = state.found, state.bridge
  local function iterate(driver)
    local at, numbers, width = frame.at, frame.numbers, frame.width
    frame.driven = driver == frame.loan
    if not frame.driven and type(driver) == "number" then
      errors.fail "this loop over a search was left asleep past its row; collect the ids before yielding"
    end
    if at >= frame.stop then
      finish(pool, frame)
      return nil
    end
    frame.at = at + width
    if bridge.anyone_gone ~= 0 and not C.neap_bridge_alive(bridge, numbers[at]) then
      while at < frame.stop and not C.neap_bridge_alive(bridge, numbers[at]) do
        at = at + width
      end
      frame.at = at
      return iterate(driver)
    end
    if width == 1 then return numbers[at] end
    if width == 3 then return numbers[at], numbers[at + 1], numbers[at + 2] end
    return numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3]
  end
  frame.iterate = iterate
  return frame
end

local function reclaim_last(pool)
  local frame = pool.lent[pool.lent_count]
  pool.lent[pool.lent_count], pool.lent_count = false, pool.lent_count - 1
  if frame.driven then give_back(pool, frame) end
end

-- One broken loop a row is usual, and handling it without a Lua loop keeps the caller's trace whole.
local function reclaim(state, pool)
  local row = C.neap_bridge_row(state.bridge)
  if row == pool.row and state.serial == pool.serial then return end
  if pool.lent_count > 0 and pool.serial ~= 0 then reclaim_last(pool) end
  while pool.lent_count > 0 and pool.serial ~= 0 do
    reclaim_last(pool)
  end
  pool.row, pool.serial, pool.lent_count = row, state.serial, 0
end

---An iterator over the core's last search.
---@param state neap.State
---@param count integer what the search returned
---@param offsets integer how many come with each id
---@return function
---@return integer
function found.iterator(state, count, offsets)
  if count < 0 then errors.native(state) end
  local pool = state.found
  if state.running then
    reclaim(state, pool)
  elseif pool.serial ~= 0 then
    pool.serial, pool.lent_count = 0, 0
  end
  local frame = pool.spare[pool.spare_count]
  if frame then
    pool.spare_count = pool.spare_count - 1
  else
    frame = new_frame(state)
  end
  local size = count * (offsets + 1)
  if size > frame.capacity then
    frame.numbers, frame.capacity = ffi.new("double[?]", size * 2), size * 2
  end
  C.neap_bridge_take_found(state.bridge, frame.numbers, offsets)
  frame.at, frame.stop, frame.width = 0, size, offsets + 1
  pool.lent_count = math.min(pool.lent_count + 1, MOST_LENT)
  pool.lent[pool.lent_count] = frame
  return frame.iterate, frame.loan
end

return found
