-- Runs a busy `each` body that isn't compiled on all threads, unasked.
--
-- The body must be proved pure (sharing/purity/), and the world's ticks must then be measured to be shorter. If what it
-- captures changes so that the proof lapses, that run is on the main thread, and the body starts over. None of this can
-- change a result, so it may go by the clock.
local capture = require "neap.sharing.capture"
local parallel = require "neap.sharing.parallel"
local reach = require "neap.code.reach"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.AutoParallel
---@field system neap.System
---@field setbacks integer how often it has gone back to the main thread
---@field runs integer in the present window: busy ones that were timed, or parallel ones
---@field seconds number that the window's ticks took
---@field ticks integer in the window
---@field lua_seconds number? of its quickest run on the main thread
---@field tick_seconds number? of a tick while it was there, until its trial has ended
---@field is_warm boolean? the first window of its trial is over, in which the threads load and trace it
---@field excess number by how much copying its captures has lately cost more than `lua_seconds`
---@field capture neap.Capture? kept for good, as the threads keep their copies
---@field proof neap.Proof? while it is parallel
---@field lapse string? why it must go back to the main thread

---@class neap.System
---@field auto_parallel neap.AutoParallel?
---@field is_sampled boolean? its next run is to be timed
---@field is_pure boolean? so other threads get ordinary copies of its tables
---@field not_parallel string? why

---@class neap.Compiler
---@field auto_parallel neap.AutoParallel[]
---@field threads integer?

local auto_parallel = {}

-- A shorter run can't pay for waking the other threads.
local BUSY_SECONDS = 1e-4
-- A window of measurement has at least so many runs and seconds. Each setback doubles those on the main thread.
local WINDOW_RUNS, WINDOW_SECONDS = 8, 0.03
local MOST_EXCESS = 0.05

-- Proving a body and copying its captures happen between two ticks, so their size is capped.
local MOST_VALUES, VALUES_FOR_A_TABLE = 50000, 20

local now = C.neap_bridge_now

local function purity() return require "neap.sharing.purity" end

local function is_eligible(spec)
  return spec.each and spec.parallel == nil and not (spec.thread or spec.tail) and spec.phase ~= "manual"
end

local function restart(self)
  self.runs, self.seconds, self.ticks = 0, 0, 0
end

---Starts to watch a body that won't be compiled.
---@param system neap.System
function auto_parallel.consider(system)
  local state = system.state
  if system.auto_parallel or state.options.threads == 1 or not is_eligible(state.declared[system.name].spec) then
    return
  end
  system.auto_parallel = { system = system, setbacks = 0, excess = 0, runs = 0, seconds = 0, ticks = 0 }
  table.insert(state.compiler.auto_parallel, system.auto_parallel)
end

local function stop_watching(self)
  local list = self.system.state.compiler.auto_parallel
  for i = #list, 1, -1 do
    if list[i] == self then table.remove(list, i) end
  end
end

---Lets go of a system that the core no longer has, or that has been compiled.
---@param system neap.System
function auto_parallel.forget(system)
  local self = system.auto_parallel
  if not self then return end
  stop_watching(self)
  if self.capture then parallel.forget(system.state, system) end
  system.auto_parallel, system.parallel, system.is_sampled = nil, nil, nil
end

---Runs a body that `is_sampled`, and times it.
---@param system neap.System
---@param run fun(system: neap.System)
function auto_parallel.timed(system, run)
  local self, began = assert(system.auto_parallel), now()
  system.is_sampled = nil
  run(system)
  local seconds = now() - began
  if seconds < BUSY_SECONDS then return restart(self) end
  self.lua_seconds, self.runs = self.runs > 0 and math.min(self.lua_seconds, seconds) or seconds, self.runs + 1
end

local function without_preamble(problem) return (tostring(problem):gsub("^.-can't be parallel: ", "")) end

local function captures_too_much(system)
  local count, seen = 0, {}
  local function follow(value)
    if count > MOST_VALUES or type(value) ~= "table" and type(value) ~= "function" or seen[value] then return end
    seen[value], seen[#seen + 1], count = true, value, count + VALUES_FOR_A_TABLE
  end
  follow(system.body)
  for _, value in ipairs(seen) do
    if type(value) == "table" and reach.is_data(value) then
      follow(debug.getmetatable(value))
      for key, item in next, value do
        count = count + 1
        if count > MOST_VALUES then return true end
        follow(key)
        follow(item)
      end
    elseif type(value) == "function" and reach.is_open(value) then
      for _, variable in ipairs(reach.variables(value)) do
        follow(variable.value)
      end
    end
  end
  return count > MOST_VALUES
end

---@return neap.Proof? proof
---@return neap.Capture|string capture or why there is no proof
local function prove(system, known)
  if captures_too_much(system) then
    return nil, "it captures too much to copy between two ticks; give it parallel = true if the wait is worth it"
  end
  local proof, reason = purity().prove(system)
  if not proof then return nil, assert(reason) end
  if known then return proof, known end
  local ok, made = pcall(capture.make, system.body, system.who, "parallel")
  if ok then return proof, made end
  return nil, without_preamble(made)
end

---Has a body that is being watched run in parallel from now on, with no trial. The world must be idle.
---@param system neap.System
---@return string? problem
function auto_parallel.start(system)
  local self, state = assert(system.auto_parallel), system.state
  local proof, made = prove(system, self.capture)
  if not proof then return tostring(made) end
  ---@cast made neap.Capture
  self.capture, system.parallel, system.is_pure, made.on_describe = made, made, true, nil
  local ok, problem = pcall(parallel.prepare, system)
  if not (ok and C.neap_bridge_parallel_swap(state.bridge, system.name, parallel.PATH, parallel.CPATH)) then
    system.parallel = nil
    return ok and states.core_error(state) or without_preamble(problem)
  end
  function made.on_describe(node)
    if not (self.lapse or purity().allows(proof, node.value)) then
      self.lapse = node.name .. " has changed its shape"
    end
  end
  self.proof, self.excess, system.not_parallel, system.is_sampled = proof, 0, nil, nil
  restart(self)
end

---Before a parallel run: brings the threads' copies up to date. False if the run must be on the main thread.
---@param system neap.System
---@return boolean
function auto_parallel.refresh(system)
  local self, began = assert(system.auto_parallel), now()
  if self.lapse then return false end
  local ok, problem = pcall(parallel.prepare, system)
  self.runs, self.excess = self.runs + 1, math.max(0, self.excess + (now() - began) - (self.lua_seconds or math.huge))
  self.lapse = self.lapse
    or not ok and without_preamble(problem)
    or not purity().is_current(self.proof) and "what its proof rests on has changed"
    or self.excess > MOST_EXCESS and "copying the tables that it captures takes longer than it does"
    or nil
  return not self.lapse
end

local function go_back(self)
  local system = self.system
  if not system.run_as_lua() then return end
  system.parallel, system.not_parallel, self.setbacks = nil, self.lapse, self.setbacks + 1
  self.proof, self.lapse, self.tick_seconds, self.capture.on_describe = nil, nil, nil, nil
  restart(self)
end

---Acts on a window that is full. Says whether that began or ended a trial, which changes the other bodies' ticks too.
local function end_window(self)
  local tick_seconds = self.seconds / self.ticks
  restart(self)
  if not self.proof then
    self.system.not_parallel = auto_parallel.start(self.system)
    if not self.proof then return stop_watching(self) end
    self.tick_seconds, self.is_warm = tick_seconds, false
  elseif not self.is_warm then
    self.is_warm = true
  elseif tick_seconds < self.tick_seconds then
    self.tick_seconds = nil
  else
    self.lapse = "the ticks were no shorter with it on all threads"
    go_back(self)
  end
  return true
end

---Moves the bodies along. The world must be idle.
---@param state neap.State
---@param seconds number that the ticks since the last call took
---@param ticks integer
function auto_parallel.settle(state, seconds, ticks)
  local compiler, trial, ready = state.compiler, nil, nil
  compiler.threads = compiler.threads or state.world:stats().threads
  if compiler.threads == 1 then compiler.auto_parallel = {} end
  for _, self in ipairs(compiler.auto_parallel) do
    if self.lapse then go_back(self) end
    if self.runs > 0 then
      self.seconds, self.ticks = self.seconds + seconds, self.ticks + ticks
    end
    local length = self.proof and 1 or 2 ^ self.setbacks
    local is_full = self.runs >= WINDOW_RUNS * length and self.seconds >= WINDOW_SECONDS * length and self.ticks > 0
    self.system.is_sampled, trial = not self.proof or nil, self.tick_seconds and self or trial
    if is_full and (self.tick_seconds or not (self.proof or ready)) then ready = self end
  end
  -- One trial at a time, so that a change in the ticks has one cause.
  if ready and ready == (trial or ready) and end_window(ready) then
    for _, self in ipairs(compiler.auto_parallel) do
      restart(self)
    end
  end
end

---Adds to the plan's entry for a body that isn't compiled whether it will go parallel, or why not.
---@param system neap.System
---@param entry neap.PlanEntry
function auto_parallel.explain(system, entry)
  local spec, self = system.state.declared[system.name].spec, system.auto_parallel
  if entry.body == "compiled" or entry.will_compile or system.parallel then return end
  if spec.each and spec.parallel == false then entry.not_parallel = "it has parallel = false" end
  if not is_eligible(spec) then return end
  entry.not_parallel = system.not_parallel
  if entry.not_parallel then return end
  local proof, reason = prove(system, self and self.capture)
  entry.will_parallel, entry.not_parallel = proof and true, not proof and tostring(reason) or nil
end

return auto_parallel
