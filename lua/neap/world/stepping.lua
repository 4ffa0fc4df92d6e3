-- What world:step_async returns. While the host runs beside the tick, the state has no `handle`, so the world's methods
-- and views refuse as those of a closed world do. It has one again for each part of the tick that runs in Lua.
local World = require "neap.world.class"
local core = require("neap.base.native").core
local errors = require "neap.base.errors"
local marks = require "neap.data.marks"

local stepping = {}

---@class neap.Step
---@field private state neap.State
---@field private finish fun(problem: string?): integer, boolean
---@field private outcome any[]? what pcall gave for `finish`
local Step = {}
local META = { __index = Step }

local function shut(state, ...)
  state.handle = nil
  return ...
end

local function visit(state, call)
  state.handle = state.bridge.world
  return shut(state, call(state.vm, state.dispatch))
end

local function check(step, name)
  if getmetatable(step) ~= META then errors.fail("call it with a colon, as step:%s()", name) end
  if not step.outcome and step.state.handle then errors.fail("a tick can't call %s() on itself", name) end
end

---Finishes the tick, and returns or raises what world:step would have. Calling it again does the same.
---@return integer ran
---@return boolean stopped
function Step:wait()
  check(self, "wait")
  if not self.outcome then
    local state = self.state
    local problem = visit(state, core.step_wait)
    state.handle, state.stepping = state.bridge.world, nil
    -- For a subscriber that asks.
    self.outcome = { true, 1, state.bridge.stopped }
    self.outcome = { pcall(self.finish, problem) }
  end
  if not self.outcome[1] then error(self.outcome[2], 0) end
  return self.outcome[2], self.outcome[3]
end

---Runs any Lua that the tick is waiting for, and says whether it has ended. If it has, and has not failed, the world is
---open again.
---@return boolean
function Step:done()
  check(self, "done")
  if self.outcome then return true end
  local is_done, succeeded = visit(self.state, core.step_done)
  if succeeded then self:wait() end
  return is_done
end

---@param state neap.State of a world that is ready to step
---@param finish fun(problem: string?): integer, boolean called once the tick has ended
---@return neap.Step
function stepping.start(state, finish)
  local step = marks.put("engine", setmetatable({ state = state, finish = finish }, META))
  state.stepping = step
  visit(state, core.step_async)
  return step
end

---Finishes the tick and closes the world, and then raises the first failure of either.
---@param state neap.State
function stepping.close(state)
  local has_stepped, problem = pcall(Step.wait, state.stepping)
  local has_closed, later = pcall(World.close, state.world)
  if not has_stepped then error(problem, 0) end
  if not has_closed then error(later, 0) end
end

return stepping
