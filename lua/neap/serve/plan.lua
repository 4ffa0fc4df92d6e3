-- The plan for the page: what each thread did in a recent tick, and each system's time of late. Ticks are timed only
-- while a browser watches, and of a run only a few each second, as each batch that is timed takes a lock.
local C = require("neap.base.native").C
local ffi = require "ffi"
local json = require "neap.base.json"

---@class neap.Timing
---@field is_on boolean
---@field is_kept boolean? the ticks that are under way go into the timeline
---@field kept_at number when some last did
---@field entries neap.PlanEntry[] as last read, since a paused tick can't be asked
---@field totals table<string, neap.PlanEntry> the same by name
---@field means table<string, number> the seconds of a run

local plan = {}

local MOST_SPANS, KEPT_GAP = 2048, 0.05
local COPIED = "name phase stage group pack source enabled where why not_compiled will_compile runs rows waits"

---Reads the plan, and with it the time that each system's runs have taken since that was last done.
local function refresh(server, timing)
  timing.entries = server.world:plan()
  for _, entry in ipairs(timing.entries) do
    local before = timing.is_on and timing.totals[entry.name]
    if before and entry.runs > before.runs then
      timing.means[entry.name] = (entry.seconds - before.seconds) / (entry.runs - before.runs)
    end
    timing.totals[entry.name] = entry
  end
end

local function timing_of(server)
  server.timing = server.timing or { is_on = false, kept_at = 0, entries = {}, totals = {}, means = {} }
  return server.timing
end

---@param server neap.Server
---@param is_on boolean
---@param time number
function plan.set_timed(server, is_on, time)
  local timing = timing_of(server)
  timing.is_kept = is_on and (not server.running or time - timing.kept_at > KEPT_GAP)
  C.neap_bridge_keep_timeline(server.state.bridge, timing.is_kept)
  if timing.is_on == is_on then return end
  -- A plan that can't be made is the step's to report.
  pcall(refresh, server, timing)
  timing.is_on = is_on
end

---Called after ticks have run.
---@param server neap.Server
---@param time number
function plan.note_ticks(server, time)
  if server.timing and server.timing.is_kept then server.timing.kept_at = time end
end

local function add_spans(server, reply)
  local spans, lanes = ffi.new("neap_timeline_span[?]", MOST_SPANS), {}
  local count = C.neap_bridge_read_timeline(server.state.bridge, spans, MOST_SPANS)
  for i = 1, server.world:stats().threads do
    reply.threads[i] = i == 1 and "main" or "worker " .. i - 1
    lanes[reply.threads[i]] = i - 1
  end
  if count == 0 then return end
  local tick = spans[count - 1]
  reply.tick, reply.seconds = tick.tick, tick["end"] - tick.start
  for i = 0, count - 2 do
    local thread, name = ffi.string(spans[i].thread), ffi.string(spans[i].name)
    local start, finish = math.max(spans[i].start, tick.start), spans[i]["end"]
    if finish > start then
      lanes[thread] = lanes[thread] or #reply.threads
      reply.threads[lanes[thread] + 1] = thread
      local span = { thread = lanes[thread], name = name, start = start - tick.start, seconds = finish - start }
      span.system = ffi.string(spans[i].kind) ~= "sync" and (name:match "^(.-) %+ " or name) or nil
      table.insert(reply.spans, span)
    end
  end
end

---@param server neap.Server
---@return table
function plan.describe(server)
  local timing, reply = timing_of(server), { threads = {}, seconds = 0, spans = {}, systems = {} }
  if not server.within then refresh(server, timing) end
  for i, entry in ipairs(timing.entries) do
    local system = { body = entry.body or entry.kernel and "kernel" or "other", uses = json.object(entry.uses) }
    for key in COPIED:gmatch "%S+" do
      system[key] = entry[key]
    end
    reply.systems[i], system.seconds = system, timing.means[entry.name] or 0
  end
  add_spans(server, reply)
  return reply
end

return plan
