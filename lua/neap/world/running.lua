-- A world's methods for running scripts, ticks and manual systems, and for closing.
local adopt = require "neap.code.adopt"
local checkpoint = require "neap.world.checkpoint"
local compile = require "neap.compile"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local failed_patches = require "neap.packs.failed_patches"
local manual = require "neap.systems.manual"
local names = require "neap.systems.names"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local resuming = require "neap.world.resuming"
local script_file = require "neap.variables.script_file"
local setups = require "neap.world.setups"
local states = require "neap.data.state"
local stepping = require "neap.world.stepping"
local subscriptions = require "neap.access.subscriptions"
local systems = require "neap.systems"
local text = require "neap.base.text"
local variables = require "neap.variables"
local C, core = native.C, native.core

---@class neap.World
local World = require "neap.world.class"

local AS_SETUP = { deadlines = current.SETUP_DEADLINES }

-- Failures and faults in the plan already carry their own file and line.
local function raise(message)
  if errors.has_place(message) then error(message, 0) end
  errors.fail("%s", message)
end

---Lets a script or a mod declare its things. If it raises, the world is as it was.
---@param script fun(world: neap.World)|string a script, or its path: in the working directory, or beside the caller
---@return neap.World
function World:use(script)
  local state = states.idle(self, "use")
  if type(script) ~= "function" then
    errors.fail("a script must return a function(world), not %s", errors.show(script))
  end
  ---@cast script function
  local body = adopt.given(state, script_file.claim(state, script))
  table.insert(state.script_files, debug.getinfo(script, "S").source:match "^@(.*)" or "")
  checkpoint.declare(state, function()
    local how = { stream = variables.numbered(state, "script"), declares = true }
    how.deadlines = state.deadlines or current.SETUP_DEADLINES
    current.call(state, how, body, self)
  end)
  return self
end

---Queues a function to run once, before the next tick.
---@param body fun(world: neap.World)
function World:setup(body)
  local state = states.idle(self, "setup")
  errors.expect(body, "function", "a setup")
  state.setups[#state.setups + 1] = variables.adopt(state, variables.numbered(state, "setup"), body)
end

---Runs the pending setups; or loads the save of the option `load`, with its report on stderr.
function World:start()
  local state = states.idle(self, "start")
  local path = state.pending_load
  for _, line in ipairs(path and World.load(self, path) or {}) do
    text.complain(path .. ": " .. line)
  end
  while state.setups[1] do
    local setup = table.remove(state.setups, 1)
    if resuming.take_setup(state, setup) then
      setups.run(state, setup)
    elseif setups.are_needed(state, state.origin, state.packs.setups[setup].name) then
      setups.redeclare(state, setup)
    end
  end
  for name in pairs(state.packs.loaded) do
    state.origin.packs[name] = nil
  end
  if not state.started then self:check_params() end
  state.started = true
end

---A setup may close the world, so it is checked again afterwards.
local function start_if_pending(world, state, method)
  failed_patches.settle(state)
  if state.started and not (state.setups[1] or state.pending_load) then return end
  world:start()
  states.idle(world, method)
end

---@param count integer? the ticks that were asked for; nil if the core chose
---@return integer ran
local function end_ticks(state, before, count, problem, left)
  states.show_time(state)
  failed_patches.settle(state)
  local ran = state.world.tick - before
  state.journal_problem = state.journal and state.journal:after_ticks(problem)
  if state.server then state.server:after_ticks(problem) end
  if problem then raise(problem) end
  if count or ran > 0 then
    objects.collect(state, true)
    compile.settle(state, count or ran, left)
  end
  if state.journal_problem then error(state.journal_problem, 0) end
  return ran
end

local function end_step(state, ran)
  local stopped = state.bridge.stopped
  subscriptions.notify(state)
  return ran, stopped
end

---Runs the pending setups, then that many ticks, or up to one in which a system stops the run.
---@param ticks integer? by default 1
---@return integer ran
---@return boolean stopped
function World:step(ticks)
  local state = states.idle(self, "step")
  local left = errors.whole(ticks == nil and 1 or ticks, 0, 2 ^ 53, "the number of ticks")
  start_if_pending(self, state, "step")
  if not state.is_held then C.neap_bridge_forget_events(state.bridge) end
  local ran = 0
  repeat
    local count = state.server and state.server:before_ticks(left) or left
    -- Only Lua can collect objects, so a world that has them returns from the core after each tick.
    count = compile.stride(state, state.objects and math.min(count, 1) or count)
    if state.journal then count = state.journal:before_ticks(count) end
    local before = states.tick(state)
    -- LuaJIT can't resume a trace at a call that takes all of another's results.
    local problem = core.step(state.vm, state.dispatch, count)
    -- The core returns early after a failure that may undo a patch.
    left = left - (state.undone_by and math.min(count, states.tick(state) - before) or count)
    ran = ran + end_ticks(state, before, count, problem, left)
  until left == 0 or state.bridge.stopped
  return end_step(state, ran)
end

---Runs the pending setups, and starts one tick. The world is closed to other calls until that has been waited for.
---It runs the Lua that the tick begins with, and returns once the tick has gone 0.1 ms without any. A world that is
---collected finishes its tick without Lua.
---@return neap.Step
function World:step_async(...)
  local state = states.idle(self, "step_async")
  if (... or 1) ~= 1 then errors.fail "world:step_async runs one tick, and takes no number; call it once for each" end
  if current.state == state or state.is_notifying then
    errors.fail "world:step_async is for a host, not for a world's own script or a subscriber; use step"
  end
  start_if_pending(self, state, "step_async")
  if state.server then state.server:before_ticks(1, true) end
  C.neap_bridge_forget_events(state.bridge)
  compile.stride(state, 1)
  if state.journal then state.journal:before_ticks(1) end
  local before = states.tick(state)
  return stepping.start(state, function(problem)
    -- The time that the host has spent beside the tick says nothing of the bodies.
    state.compiler.began = state.compiler.began and C.neap_bridge_now() - state.bridge.tick_seconds
    return end_step(state, end_ticks(state, before, 1, problem))
  end)
end

---Adds real time, and runs the ticks that are due and don't have to wait for async work.
---It spins for up to 0.25 ms for such work, and then keeps the time for the next call.
---@param seconds number
---@param max_ticks integer? by default 8; those past it are dropped
---@return integer ran
---@return number fraction of the next tick that has passed, from 0 to 1
---@return boolean stopped
function World:advance(seconds, max_ticks)
  local state = states.idle(self, "advance")
  errors.expect(seconds, "number", "the seconds that have passed")
  local most = max_ticks == nil and 0 or errors.whole(max_ticks, 1, 2 ^ 32 - 1, "max_ticks")
  start_if_pending(self, state, "advance")
  if state.server then seconds = state.server:before_advance(seconds) end
  if state.journal and state.journal.advance then return state.journal:advance(seconds, most) end
  compile.stride(state, 1)
  if state.journal then state.journal:before_ticks(0) end
  local before = states.tick(state)
  local problem = core.advance(state.vm, state.dispatch, seconds, most)
  local fraction = state.bridge.advanced.fraction
  local ran, stopped = end_step(state, end_ticks(state, before, nil, problem))
  return ran, fraction, stopped
end

---Runs a system of the "manual" phase, or a schedule, then a sync point.
---With a target it takes no longer in a large world, except to rebuild a changed index, to list the chunks again for
---`accumulate` or compiled lookups after rows have moved, and to search what it edits for placeholders if it spawns.
---@param name string
---@param input any becomes ctx.input
---@param options { target: number }? the one entity to run on
---@return any result what the body returned, with real ids; for a schedule, a table of those by the members' names
function World:run(name, input, options)
  local state = states.idle(self, "run")
  name = names.meant(state, name)
  local target = options ~= nil and manual.target(options) or nil
  if state.setups[1] or state.pending_load then self:start() end
  local members = manual.members(state, name)
  manual.give(members, input)
  compile.check_library(state)
  local problem = core.run(state.vm, state.dispatch, name, target)
  local result = manual.take(state, name, members, not problem)
  failed_patches.settle(state)
  if problem then raise(problem) end
  objects.collect(state, true)
  compile.settle(state, 0)
  if state.recorder then state.recorder:after_bodies() end
  subscriptions.notify(state)
  return result
end

---An observer's `exit` is first called for all that it has entered.
---@param name string
function World:remove_system(name)
  local state = states.idle(self, "remove_system")
  name = names.meant(state, name)
  local problem, status = core.remove_system(state.vm, state.dispatch, name)
  local declared = state.declared[name]
  if status ~= C.NEAP_NO_MEMORY then systems.forget(state, name) end
  if declared and not state.declared[name] then
    state.patches.system[name], state.patches.billed[name] = nil, nil
    systems.excuse(state, name)
  end
  if declared and state.variables.depth == 0 then state.origin.removed[name] = true end
  if problem then raise(problem) end
end

---Has a function run when the world is closed, while it can still be read: the place to print a
---result. It is not run for a world that never started.
---@param body fun(world: neap.World)
function World:on_close(body)
  local state = states.idle(self, "on_close")
  errors.expect(body, "function", "what on_close runs")
  body = variables.adopt(state, variables.numbered(state, "on_close"), body, true)
  state.closers[#state.closers + 1], state.packs.hooks[body] = body, state.pack
end

---Runs what on_close was given and the observers' `exit`, then stops the threads and frees the world,
---also if one of them fails. Closing twice is harmless.
function World:close()
  local closed = states.of(self)
  if closed and closed.stepping and not closed.handle then return stepping.close(closed) end
  if closed and not closed.handle then return end
  local state, first = states.idle(self, "close"), nil
  while state.closers[1] and state.started do
    local ok, problem = pcall(current.call, state, AS_SETUP, table.remove(state.closers, 1), self)
    first = first or not ok and { problem } or nil
  end
  if not state.handle then return end
  local problem = core.close(state.vm, state.dispatch)
  if state.server then state.server:on_close() end
  if state.monitor then World.close(state.monitor.world) end
  if state.stop_jit_notes then state.stop_jit_notes() end
  state.handle, state.objects, state.systems, state.named, state.loops = nil, nil, {}, {}, {}
  state.members = nil
  if first then error(first[1], 0) end
  if problem then raise(problem) end
end
