-- `neap run --watch`: reloads the script when its files change, and survives any error in it.
--
-- New code is provisional for its first ticks: the old world is kept, and a failure rolls back to it. Any later failure
-- pauses the run.
local C = require("neap.base.native").C
local file_watch = require "neap.base.file_watch"
local hot_reload = require "neap.reload.hot_reload"
local script = require "neap.cli.script"
local sources = require "neap.reload.sources"
local status = require "neap.cli.status"
local text = require "neap.base.text"

---@class neap.ProvisionalCode
---@field hot_reload neap.HotReload
---@field settle fun(keep: boolean)? keeps or discards the rows and frames recorded since the reload
---@field tick integer at which it began
---@field paused boolean whether the run was paused before the reload

---@class neap.FileWatch
---@field world neap.World
---@field args table
---@field path fun(): string
---@field poll fun(): boolean whether files have changed
---@field provisional neap.ProvisionalCode?
---@field mark? fun(): fun(keep: boolean) makes the `settle` of provisional code
---@field on_problem? fun(problem: any) is told why the script did not load
---@field on_reload? fun(report: string[])
---@field paused boolean
local Watch = {}
Watch.__index = Watch

local PROVISIONAL_TICKS = 300

local function say(format, ...)
  status.clear()
  io.stdout:flush()
  text.complain(format:format(...))
end

---Commits the provisional code, if there is any.
function Watch:accept()
  local provisional = self.provisional
  self.provisional = nil
  if not provisional then return end
  hot_reload.ready(self.world)
  if provisional.settle then provisional.settle(true) end
end

---@return boolean went_back
function Watch:reject()
  local provisional = self.provisional
  self.provisional = nil
  if not provisional then return false end
  -- The script may have reloaded the world itself.
  local goes_back = provisional.hot_reload.new.hot_reload == provisional.hot_reload
  if goes_back then
    provisional.hot_reload:abandon()
    self.paused = provisional.paused
  end
  if provisional.settle then provisional.settle(not goes_back) end
  return goes_back
end

---Reloads the script provisionally, and calls `prepare`. Returns the reload's report, or nil if it failed.
---@param prepare fun(world: neap.World)
---@param deadlines number? how many declaring may take
---@return string[]? report
function Watch:attempt(prepare, deadlines)
  self:accept()
  local world = self.world
  local how = { keeps_old = true, deadlines = deadlines, after = function() script.add_packs(world, self.args) end }
  ---@type neap.HotReload
  local made
  local ok, problem = pcall(function()
    made = hot_reload.begin(world, self.path(), how)
    self.provisional, self.paused = { hot_reload = made, tick = world.tick, paused = self.paused }, false
    self.provisional.settle = self.mark and self.mark()
    prepare(world)
    world:start()
  end)
  if ok then return made.report end
  self:reject()
  say("%s", script.explain(problem))
  if self.on_problem then self.on_problem(problem) end
  -- The error may be a missing pack, so watch for one to appear.
  file_watch.add(sources.packs_beside(self.path()))
end

---@return boolean changed false if Ctrl-C came first
function Watch:await()
  while not C.neap_bridge_interrupted() do
    if self.poll() then return true end
    C.neap_bridge_sleep(file_watch.POLL_SECONDS)
  end
  return false
end

---Declares the script on a blank world and starts it, as many times as that takes.
---@param prepare fun(world: neap.World) called ahead of the setups
---@return boolean started false if Ctrl-C came first
function Watch:start(prepare)
  while not self:attempt(prepare) do
    say "waiting for a change"
    if not self:await() then return false end
  end
  self:accept()
  return true
end

local function outlook(self) return self.paused and "waiting for a change" or "the last good code goes on" end

function Watch:reload()
  local report = self:attempt(hot_reload.call_hooks, 1)
  if not report then return say("not reloaded; %s", outlook(self)) end
  if not self.args.quiet then say("reloaded after tick %.0f", self.world.tick) end
  if self.on_reload then self.on_reload(report) end
  for _, line in ipairs(report) do
    say("%s", text.printable(line))
  end
end

---Commits provisional code that has run for long enough.
function Watch:mature()
  if self.provisional and self.world.tick - self.provisional.tick >= PROVISIONAL_TICKS then self:accept() end
end

---Called between steps. Reloads if files have changed, and waits for as long as the run is paused.
---@return boolean delayed
function Watch:check_files()
  self:mature()
  local changed = self.poll()
  if changed then self:reload() end
  while self.paused and self:await() do
    self:reload()
    changed = true
  end
  return changed
end

---@param problem any what a step raised
function Watch:recover(problem)
  say("%s", script.explain(problem))
  if self:reject() then return say("back to tick %.0f, from before the reload; %s", self.world.tick, outlook(self)) end
  self:pause "paused"
end

---Calls `step` as pcall does, and recovers from its failure.
---@param step fun(): boolean
---@return boolean ok
---@return any result
function Watch:run(step)
  local ok, result = pcall(step)
  if not ok then self:recover(result) end
  return ok, result
end

---@param why string
function Watch:pause(why)
  self.paused = true
  say("%s after tick %.0f; waiting for a change", why, self.world.tick)
end

local watch = {}

---@param world neap.World one on which nothing is declared
---@param args table
---@return neap.FileWatch
function watch.new(world, args)
  local self = { world = world, args = args, path = sources.anchor(args.script), paused = false }
  self.poll = file_watch.poller(function() io.stdout:flush() end)
  return setmetatable(self, Watch)
end

return watch
