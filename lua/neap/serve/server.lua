-- A served world. World:step and World:advance call it before and after their ticks; it then answers requests, decides
-- how many ticks may run, and keeps the metrics and the history. It never changes the world unasked.
--
-- Under `neap serve` a driver owns the world, and steps it as `turn` says. A game steps it as it likes, and is held up
-- only while the page has paused it.
local C = require("neap.base.native").C
local current = require "neap.code.current"
local declaration_log = require "neap.reload.declaration_log"
local following = require "neap.inspect.following"
local history = require "neap.serve.history"
local http = require "neap.serve.http"
local pacing = require "neap.base.pacing"
local plan = require "neap.serve.plan"
local rewind = require "neap.serve.rewind"
local routes = require "neap.serve.routes"
local series = require "neap.serve.series"
local states = require "neap.data.state"
local status = require "neap.serve.status"

---@class neap.Driver
---@field script string
---@field restart fun(seed: integer?, params: table) has the world replaced, after this turn
---@field set_params fun(params: table) reloads the script with them
---@field commit fun() gives up going back to the code from before a reload
---@field is_behind boolean? the code that runs is older than the files, as theirs has failed
---@field is_needed fun(): boolean a paused tick must end, for Ctrl-C or a saved file

---@class neap.Server: neap.Inspected
---@field http neap.Http
---@field budget integer for the history
---@field driver neap.Driver? nil in a game
---@field is_started boolean the world has begun, and `state` and what follows are its
---@field history neap.History
---@field series neap.MetricRows
---@field frames neap.Frames?
---@field timing neap.Timing?
---@field tick integer the world's, as this last left it
---@field params table<string, any> that the page has set; replaced and never changed, as the history shares it
---@field pace neap.Pace
---@field running boolean
---@field stopped boolean?
---@field speed number? times real time, or 0 for no limit; nil leaves it to the game
---@field is_advanced boolean? the game uses world:advance
---@field wanted integer ticks that the page has asked for, and that have yet to run
---@field by_system boolean pause after the next system
---@field within string? what a paused tick has just run
---@field seeking integer? the tick that a rewind is making for
---@field is_replaying boolean
---@field is_restarting boolean?
---@field is_torn boolean? a tick has failed, and is half done
---@field needs_pin boolean? stepping would not repeat the tick that is under way
---@field began number? when the present ticks did
---@field is_following boolean?
---@field failures integer how many of the world's have been shown
---@field metrics_failed boolean?
---@field change integer
---@field outline integer
---@field problem table?
---@field notes { id: integer, text: string }[]
---@field meter { since: number, ticks: integer, rate: number }
---@field heard_at number when a request last came
---@field idle_at number when there was last time to spare
---@field postponed neap.Request? waits for a paused tick to end
---@field held neap.Request[] for frames, which wait until they can be afforded
---@field awaiting { request: neap.Request, deadline: number }[] get the state, once what they asked for is done
local Server = {}
Server.__index = Server

local DEFAULT_BUDGET = 2 ^ 29

-- In seconds. A page that has been silent for so long no longer watches, and no longer keeps a game paused.
local WATCHING, VANISHED = 3, 10
local LONGEST_WAIT, LONGEST_ANSWERING = 0.05, 0.01

-- The shares of the time that snapshots may take with a browser, and that they and the metrics may each take with none.
local WATCHED_SHARE, UNWATCHED_SHARE = 0.01, 0.002
local SNAPSHOT_GAP, UNWATCHED_GAP = 0.1, 0.05

local now = C.neap_bridge_now

-- ---- What is kept ----

---Whether the metrics can be afforded on every tick.
local function is_at_leisure(self, time) return time - self.heard_at < WATCHING or time - self.idle_at < 1 end

local function measure(self, is_new_code)
  if self.metrics_failed then return end
  local ok, problem = pcall(self.series.measure, self.series, self.state, is_new_code)
  self.metrics_failed = not ok
  if not ok then status.set_problem(self, "tick", problem) end
end

---Takes a snapshot, if enough time has passed to pay for it.
---@param time number
function Server:keep_up(time)
  local past, is_watched = self.history, time - self.heard_at < WATCHING
  local gap = past.replays and SNAPSHOT_GAP or is_watched and 0 or UNWATCHED_GAP
  if time - past.taken_at < math.max(past.cost / (is_watched and WATCHED_SHARE or UNWATCHED_SHARE), gap) then return end
  past:keep(self.params, false)
end

---Makes the present tick the last, and forgets what followed it.
local function branch(self)
  self.history:forget_after(self.tick)
  self.series:forget_after(self.tick)
  self.history.last = self.tick
end

---To be called when the world has been changed by anything but a tick.
function Server:edited()
  self.change, self.seeking = self.change + 1, nil
  if not self.within then branch(self) end
  self.needs_pin = self.within ~= nil or self.is_torn
  if not self.needs_pin then self.history:keep(self.params, true) end
end

---Goes on with the state that a reload has made.
function Server:adopt()
  self.state, self.tick, self.failures = states.of(self.world), self.world.tick, 0
  self.outline, self.frames, self.timing, self.metrics_failed = self.outline + 1, nil, nil, nil
end

---Notices that the world has started, been reloaded, or been taken to another tick by its host.
---@return boolean is_ready false while the world's own code is running, or before it has started
function Server:catch_up()
  local state = states.of(self.world)
  if not (state and state.started) or self.is_replaying then return false end
  if current.state == state or state.is_notifying or declaration_log.of(state).busy > 0 then return false end
  if state == self.state and self.tick == self.world.tick then return true end
  if not self.is_started then
    self.is_started, self.history = true, history.new(self.world, self.budget, self.driver ~= nil)
    self.idle_at = self.driver and now() or -math.huge
  end
  local is_new_code = state ~= self.state
  if is_new_code then
    self.history:outdate()
    self:adopt()
  end
  -- A game that rolls back does so in every frame, so it gets no snapshot of its own.
  self.tick, self.change = self.world.tick, self.change + 1
  if self.driver then self:edited() end
  branch(self)
  if not self.history.entries[1] then self:keep_up(now()) end
  measure(self, is_new_code)
  return true
end

---@param world neap.World?
function Server:attach(world)
  if self.is_started then self.history:forget_after(-1) end
  self.world, self.state = world --[[@as any]], nil
  self.is_started, self.series, self.frames, self.timing = false, series.new(), nil, nil
  self.wanted, self.by_system, self.seeking, self.stopped, self.is_torn, self.needs_pin = 0, false, nil, nil, nil, nil
  self.change, self.outline, self.is_restarting = self.change + 1, self.outline + 1, nil
end

-- ---- Steering ----

---@param running boolean
function Server:set_running(running)
  self.running, self.wanted, self.by_system, self.seeking, self.stopped = running, 0, false, nil, nil
  self.change, self.meter = self.change + 1, { since = now(), ticks = 0, rate = 0 }
  self.pace.due = now()
end

---@param speed number
function Server:set_speed(speed)
  self.speed, self.pace.due = speed, now()
end

local function is_busy(self) return self.wanted > 0 or self.by_system or self.seeking or self.is_restarting end

local function resume_if_left(self)
  if self.driver or self.running and not self.speed then return end
  if now() - self.heard_at < VANISHED and not C.neap_bridge_interrupted() then return end
  self.speed = nil
  self:set_running(true)
end

---Answers the requests that wait. A flood of them gets only so much time.
---@param seconds number to wait for the first
function Server:answer(seconds)
  if self.awaiting[1] then routes.reply_to_awaiting(self, is_busy(self)) end
  if self.held[1] then routes.reply_to_held(self, seconds > 0 and self.driver ~= nil) end
  local request = not self.within and self.postponed or self.http:take(seconds)
  local deadline = request and now() + LONGEST_ANSWERING
  while request do
    self.postponed, self.heard_at = nil, now()
    routes.handle(self, request)
    routes.reply_to_awaiting(self, is_busy(self))
    if self.postponed or self.awaiting[1] or now() > deadline then return end
    request = self.http:take(0)
  end
end

local function owed(self)
  local pace = self.pace
  if self.seeking or self.is_restarting or self.postponed or not self.is_started then return 0 end
  if self.by_system then return 1 end
  if not self.running then return math.min(self.wanted, pace.stride) end
  pace.realtime = (self.speed or 0) > 0
  if pace.realtime then pace.interval = self.state.dt / self.speed end
  return pace:owed()
end

---Answers requests, and waits a moment for some if nothing is due.
---@return integer ticks that should run now
function Server:turn()
  local wait = 0
  if owed(self) == 0 and not (self.seeking or self.postponed) then
    self.idle_at = now()
    wait = self.running and self.is_started and math.min(self.pace.due - self.idle_at, LONGEST_WAIT) or LONGEST_WAIT
  end
  self:answer(wait)
  if self.seeking then rewind.go_on(self) end
  resume_if_left(self)
  return owed(self)
end

local function hold_tick(self)
  repeat
    self:answer(LONGEST_WAIT)
    resume_if_left(self)
  until self.running or is_busy(self) or self.postponed or self.driver and self.driver.is_needed()
end

local function follow(self)
  self.is_following = true
  following.start(self.state, function(_, is_stop, system)
    if not (is_stop and self.by_system) then return end
    self.by_system, self.within, self.change = false, system or "a sync point", self.change + 1
    following.pause(self.state, hold_tick, self)
    self.within = nil
  end)
end

-- ---- What the world calls ----

local function begin_ticks(self, can_follow)
  local time = now()
  if self.tick < self.history.last then
    local entry = self.history.entries[self.history:find(self.tick)]
    branch(self)
    if entry and self.history.replays and not entry.replays then self:edited() end
  end
  plan.set_timed(self, time - self.heard_at < WATCHING, time)
  if self.by_system and can_follow then follow(self) end
  self.began = time
  return time
end

---@param left integer ticks
---@param is_async boolean?
---@return integer ticks how many of them may run before the next call
function Server:before_ticks(left, is_async)
  if not self:catch_up() then return left end
  if left == 0 then return 0 end
  local ticks = self.driver and left or 0
  while ticks == 0 do
    ticks = self:turn()
  end
  return is_at_leisure(self, begin_ticks(self, not is_async)) and 1 or math.min(left, ticks)
end

---For a later call of world:serve.
function Server:visit()
  if self.driver or not self:catch_up() then return end
  if self.running then self.change = self.change + 1 end
  self:answer(0)
  if self.seeking then rewind.go_on(self) end
  resume_if_left(self)
end

---@param seconds number that have passed
---@return number seconds that the world should take to have passed
function Server:before_advance(seconds)
  if not self:catch_up() then return seconds end
  self.is_advanced = true
  self:visit()
  if not (self.running or self.by_system or self.wanted > 0) then return 0 end
  begin_ticks(self, true)
  if not self.running then return self.state.dt end
  return self.speed == 0 and 8 * self.state.dt or seconds * (self.speed or 1)
end

---Notes that a tick has failed.
---@param problem any
function Server:fail(problem)
  self.is_torn, self.needs_pin = true, true
  status.set_problem(self, "tick", problem)
  if self.driver then self:set_running(false) end
end

local function note_ticks(self, ran, time)
  local meter, rows = self.meter, self.series
  self.history.last, self.is_torn, self.by_system = self.tick, nil, false
  self.wanted, meter.ticks = math.max(self.wanted - ran, 0), meter.ticks + ran
  if time - meter.since > 0.5 then
    meter.rate, meter.since, meter.ticks = meter.ticks / (time - meter.since), time, 0
  end
  plan.note_ticks(self, time)
  if self.problem and self.problem.ends_with_tick then self.problem = nil end
  if is_at_leisure(self, time) or time - rows.taken_at > math.max(rows.cost / UNWATCHED_SHARE, UNWATCHED_GAP) then
    measure(self)
  end
  if self.needs_pin then self:edited() end
  self:keep_up(time)
end

---@param problem string?
function Server:after_ticks(problem)
  local began, time, ran = self.began, now(), self.world.tick - (self.tick or 0)
  if not began then return end
  if self.is_following then following.stop(self.state) end
  self.began, self.is_following, self.tick = nil, nil, self.world.tick
  self.pace:note(ran, time - began)
  if ran > 0 or problem then self.change = self.change + 1 end
  if ran > 0 and not problem then note_ticks(self, ran, time) end
  if problem then
    self.history.last = self.tick
    self:fail(problem)
  elseif self.driver and self.state.bridge.stopped then
    self:set_running(false)
    self.stopped = true
  end
  if self.awaiting[1] then routes.reply_to_awaiting(self, is_busy(self)) end
end

function Server:close()
  self:attach(nil)
  self.http:close()
end

function Server:on_close()
  if not self.driver then self:close() end
end

local server = {}

---@param port integer
---@param budget integer?
---@return neap.Server
function server.open(port, budget)
  local self = setmetatable({ http = http.open(port), budget = budget or DEFAULT_BUDGET, pace = pacing.new() }, Server)
  self.change, self.outline, self.heard_at, self.idle_at, self.is_replaying = 0, 0, -math.huge, -math.huge, false
  self.params, self.notes, self.held, self.awaiting = {}, {}, {}, {}
  self:set_running(true)
  self:attach(nil)
  return self
end

return server
