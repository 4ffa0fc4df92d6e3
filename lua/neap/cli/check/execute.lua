-- Runs a script for some ticks in one way, and records its hashes, for `neap check`. It has a process to itself: see
-- process.lua.
local C = require("neap.base.native").C
local bodies = require "neap.cli.check.bodies"
local ffi = require "ffi"
local pack_order = require "neap.cli.check.pack_order"
local script = require "neap.cli.script"
local states = require "neap.data.state"

---@class neap.CheckRequest
---@field args table the command line
---@field way neap.Way
---@field load string? a save to start from
---@field ticks integer
---@field save string? where to save at the end
---@field hash_log { save_after: integer, path: string }? hash after each system of the last tick, and save after one

---@class neap.CheckOutcome
---@field hashes string[] at the start, then after each tick
---@field runs { system: string, hash: string }[]
---@field bodies neap.Bodies?
---@field untimed { task: string, tick: integer }? the first task that was submitted without `ticks`
---@field unsaved string[]? what the save at the end could not hold
---@field walks string[] where it walks a table that is keyed by tables
---@field is_native boolean? it has a native pack
---@field stray neap.Stray?
---@field packs neap.PackNotes? if the way orders them
---@field stopped boolean?
---@field problem string? the error that ended it

-- An observer can run at every sync point.
local RUNS_A_SYSTEM = 64

local function step_with_hash_log(world, state, wanted, outcome)
  local capacity = (#world:plan() + 1) * RUNS_A_SYSTEM
  local runs = ffi.new("neap_logged_run[?]", capacity)
  ---@type any
  local hash_log = ffi.new("neap_hash_log", { runs, 0, capacity, wanted.save_after, wanted.path })
  C.neap_bridge_log_hashes(state.bridge, hash_log)
  local done, problem = pcall(world.step, world)
  C.neap_bridge_log_hashes(state.bridge, nil)
  for i = 1, hash_log.count do
    outcome.runs[i] = { system = ffi.string(runs[i - 1].system), hash = ffi.string(runs[i - 1].hash) }
  end
  if not done then error(problem, 0) end
  if hash_log.failed then error(states.core_error(state), 0) end
end

---@return neap.Stray?
local function find_stray()
  ---@type any
  local found = ffi.new "neap_stray"
  if not C.neap_bridge_stray(found) then return nil end
  return {
    system = ffi.string(found.system),
    kernel = ffi.string(found.kernel),
    array = ffi.string(found.array),
    tick = found.tick,
    index = found.index,
    length = found.length,
    is_count = found.is_count,
  }
end

local function play(world, request, outcome)
  local state = states.open(world, "step")
  if not request.way.jit then C.neap_bridge_interpret(state.bridge) end
  if request.load then world:load(request.load) end
  outcome.is_native = C.neap_bridge_has_native_packs(state.bridge)
  if outcome.packs then
    pack_order.note_declared(state, outcome.packs)
    pack_order.sort_setups(state, request.way.packs)
  end
  world:start()
  state.closers = {}
  outcome.bodies = bodies.prepare(state, request.way.compiles == "all")
  outcome.hashes[1] = world:hash()
  for tick = 1, request.ticks do
    local task = C.neap_bridge_untimed_task(state.bridge)
    if task ~= nil and not outcome.untimed then outcome.untimed = { task = ffi.string(task), tick = world.tick } end
    C.neap_bridge_force_parallel(state.bridge)
    if tick == request.ticks and request.hash_log then
      step_with_hash_log(world, state, request.hash_log, outcome)
    else
      outcome.stopped = select(2, world:step())
    end
    outcome.hashes[tick + 1] = world:hash()
    if outcome.stopped then break end
  end
  if request.save then outcome.unsaved = world:save(request.save) end
end

---@param request neap.CheckRequest
---@return neap.CheckOutcome
return function(request)
  local outcome = { hashes = {}, runs = {}, walks = {} }
  if not request.way.jit then jit.off() end
  if request.way.compiles == "none" then bodies.compile_none() end
  if request.way.unshared then bodies.share_none() end
  outcome.packs = request.way.packs and pack_order.take_over(request.way.packs.loading)
  request.args.no_compile = true
  local settings = { threads = request.way.threads, seed = request.args.seed }
  local function prepare(state)
    if request.way.guarded then C.neap_bridge_check_bounds(state.bridge, request.way.guarded == "end") end
  end
  local function body(world) play(world, request, outcome) end
  local done, problem = pcall(script.with_world, request.args, settings, body, prepare)
  outcome.stray = find_stray()
  outcome.problem = not done and tostring(problem) or nil
  return outcome
end
