-- Taking a served world to a tick of its history, and replaying that to find what last changed a field.
local C = require("neap.base.native").C
local aside = require "neap.serve.aside"
local entities = require "neap.serve.entities"
local errors = require "neap.base.errors"
local following = require "neap.inspect.following"
local http = require "neap.serve.http"
local pacing = require "neap.base.pacing"
local status = require "neap.serve.status"
local tables = require "neap.base.tables"

local rewind = {}

-- A search looks at no earlier stretch after the first of these times, and gives up after the second.
local SEARCH_SECONDS, LONGEST_SEARCH = 2, 15

local function replaying(server, body, ...)
  if server.driver then server.driver.commit() end
  server.is_replaying = true
  local ok, result = pcall(body, server, ...)
  server.is_replaying, server.tick, server.change = false, server.world.tick, server.change + 1
  if not ok then error(result, 0) end
  return result
end

local function restore(server, entry)
  if not tables.is_same(entry.params, server.params) then server.driver.set_params(entry.params) end
  server.world:restore(entry.snapshot)
  server.is_torn, server.needs_pin = nil, nil
  if server.problem and server.problem.ends_with_tick then server.problem = nil end
end

---@return boolean is_there false if the time has run out
local function step_to(world, tick, deadline)
  local pace = pacing.new()
  while world.tick < tick do
    local began = C.neap_bridge_now()
    if began > deadline then return false end
    pace:note(world:step(math.min(tick - world.tick, pace.stride)), C.neap_bridge_now() - began)
  end
  return true
end

-- A replay that ends as the run did would prove nothing, as a later tick may write over what differed on the way.
local function note_missed(server, tick, entry)
  local cause = server.driver and "the script has been changed since" or "the game changed its world, or may have"
  local note = "tick %.0f can't be reached, as %s; this is the snapshot of tick %.0f"
  status.add_note(server, note:format(tick, cause, entry.tick))
end

---Begins a rewind, which `go_on` finishes.
---@param server neap.Server
---@param tick any
---@param is_onwards boolean? if the tick can't be replayed, go to the snapshot after it, and not the one before
function rewind.seek(server, tick, is_onwards)
  local history = server.history
  errors.whole(tick, history:first(), history.last, "the tick")
  server:set_running(false)
  if tick == server.tick and not server.is_torn then return end
  if server.tick == history.last and not (server.is_torn or history.replays) then history:keep(server.params, true) end
  local entry = history.entries[history:find(tick)]
  if not entry then http.refuse(409, history.note or "there is no snapshot to go back to") end
  if not entry.replays and entry.tick < tick then
    entry = is_onwards and history.entries[history:find(tick) + 1] or entry
    note_missed(server, tick, entry)
  end
  local is_on_the_way = entry.replays and entry.tick <= server.tick and server.tick < tick and not server.is_torn
  if not is_on_the_way then replaying(server, restore, entry) end
  server.seeking = entry.replays and server.tick < tick and tick or nil
  server.pace.stride = 1
end

local function step_towards(server)
  local began, pace = C.neap_bridge_now(), server.pace
  local ran = server.world:step(math.min(server.seeking - server.world.tick, pace.stride))
  pace:note(ran, C.neap_bridge_now() - began)
  server:keep_up(C.neap_bridge_now())
end

---Replays for a moment.
---@param server neap.Server
function rewind.go_on(server)
  local ok, problem = pcall(replaying, server, step_towards)
  if not ok or server.tick >= server.seeking then server.seeking = nil end
  if ok then return end
  server.is_torn, server.needs_pin = true, true
  status.set_problem(server, "tick", problem)
end

---Steps up to a tick, and returns the last change on the way.
local function follow_field(server, read, last, deadline)
  local world, value, found = server.world, read(), nil
  following.start(server.state, function(culprit, _, system)
    local now = read()
    if now == value then return end
    found, value = { found = true, tick = world.tick + 1, by = culprit, system = system, from = value, to = now }, now
  end)
  local ok, result = pcall(step_to, world, last, deadline)
  following.stop(server.state)
  if not ok then error(result, 0) end
  if not result then http.refuse(409, "the replay takes too long; rewind to nearer the change, and ask there") end
  return found
end

---Replays the stretches between snapshots, latest first. Each must end as the next began, or else no system did it.
local function search(server, read)
  local world, history, began = server.world, server.history, C.neap_bridge_now()
  local since, value = world.tick, read()
  for at = history:find(since - 1), 1, -1 do
    local entry = history.entries[at]
    local is_other_code = server.driver and not entry.replays or not tables.is_same(entry.params, server.params)
    if is_other_code or C.neap_bridge_now() - began > SEARCH_SECONDS then break end
    world:restore(entry.snapshot)
    local before = read()
    local found = follow_field(server, read, since, began + LONGEST_SEARCH)
    if read() ~= value then
      -- A replay lacks a game's input, so it may end with a value that the field never had.
      local by, from = "the game, or an edit", before
      if server.driver then
        by, from = "an edit", read()
      end
      return { found = true, since = entry.tick, tick = since, by = by, from = from, to = value }
    end
    since, value = entry.tick, before
    if found then
      found.since = since
      return found
    end
  end
  return { found = false, since = since }
end

---@param server neap.Server
---@param query table
---@return table
function rewind.blame(server, query)
  local subject = entities.subject(server, query)
  local function read() return entities.text_of(server, subject) end
  return replaying(server, function() return aside(server.state, search, server, read) end)
end

return rewind
