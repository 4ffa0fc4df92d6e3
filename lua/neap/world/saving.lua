-- A world's methods for saves and snapshots.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local marks = require "neap.data.marks"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local states = require "neap.data.state"
local variables = require "neap.variables"
local C, core = native.C, native.core

---@class neap.World
local World = require "neap.world.class"

---@class neap.Snapshot
---@field tick integer the world's, when it was taken
---@field size integer in bytes

local saving = {}

-- For each snapshot, the core's, out of the script's reach.
local held = setmetatable({}, { __mode = "k" })

local function release(holder) C.neap_snapshot_free(holder[0]) end

---@return any
local function holder_of(snapshot, method)
  return held[snapshot] or errors.fail("world:%s takes what world:snapshot gave, not %s", method, errors.show(snapshot))
end

local function checked_path(path)
  if type(path) ~= "string" or path == "" or path:find "%z" then
    errors.fail("a save's path must be the name of a file, not %s", errors.show(path))
  end
  return path
end

-- A save stands for a world whose setups have run.
local function started(world, method)
  if states.idle(world, method).setups[1] then world:start() end
  return states.idle(world, method)
end

local function take_report(state) return require("neap.variables.transfer").finish(state) end

---Calls what on_load was given. Its random numbers are not the world's own, which a load must leave as they were.
---@param state neap.State
function saving.call_hooks(state)
  for i, hook in ipairs(state.load_hooks or {}) do
    local stream = ("on_load %d %.0f"):format(i, state.world.tick)
    current.call(state, { deadlines = current.PATIENCE, stream = stream }, hook, state.world)
  end
end

local function finish_load(world, state, problem, status)
  local lines = take_report(state)
  if problem and status ~= C.NEAP_FAILED then errors.fail("%s", problem) end
  world.tick = states.tick(state)
  state.setups = {}
  objects.collect(state, true)
  if problem then error(problem, 0) end
  local report = {}
  for line in ffi.string(C.neap_world_load_report(state.handle)):gmatch "[^\n]+" do
    report[#report + 1] = line
  end
  for _, line in ipairs(lines) do
    report[#report + 1] = line
  end
  saving.call_hooks(state)
  return report
end

---Runs the pending setups, then writes all that the next tick depends on.
---@param path string
---@return string[] report a line for each variable or field that holds something that can't be saved
function World:save(path)
  checked_path(path)
  local state = started(self, "save")
  local problem = core.save(state.link, state.dispatch, path)
  if problem then errors.fail("%s", problem) end
  return (take_report(state))
end

---Puts a save's state in place of the world's. The pending setups never run.
---@param path string
---@return string[] report a line for each thing that was dropped, altered or carried along
function World:load(path)
  local state = states.idle(self, "load")
  state.variables.anchored = nil
  return finish_load(self, state, core.load(state.link, state.dispatch, checked_path(path)))
end

---A save in memory.
---@param reused neap.Snapshot? one to write over and return, which is faster than making another
---@return neap.Snapshot
function World:snapshot(reused)
  local state = started(self, "snapshot")
  local holder = reused ~= nil and holder_of(reused, "snapshot") or ffi.gc(ffi.new "neap_snapshot *[1]", release)
  local problem = core.snapshot(state.link, state.dispatch, holder)
  if problem then errors.fail("%s", problem) end
  local snapshot = reused or marks.put("engine", setmetatable({}, {}))
  held[snapshot] = holder
  getmetatable(snapshot).anchored = select(2, take_report(state))
  snapshot.tick, snapshot.size = self.tick, tonumber(C.neap_snapshot_size(holder[0])) --[[@as integer]]
  -- The collector can't see how much a snapshot holds.
  if not reused then collectgarbage("step", snapshot.size / 1024) end
  return snapshot
end

---As `load`, from a snapshot of this world or any other.
---@param snapshot neap.Snapshot
---@return string[] report
function World:restore(snapshot)
  local state = states.idle(self, "restore")
  local holder = holder_of(snapshot, "restore")
  state.variables.anchored = getmetatable(snapshot).anchored
  return finish_load(self, state, core.restore(state.link, state.dispatch, holder))
end

---Has a function run after each load and restore: the place to rebuild what a save leaves out.
---@param body fun(world: neap.World)
function World:on_load(body)
  local state = states.idle(self, "on_load")
  errors.expect(body, "function", "what on_load runs")
  state.load_hooks = state.load_hooks or {}
  table.insert(state.load_hooks, variables.adopt(state, variables.numbered(state, "on_load"), body, true))
end

return saving
