-- When the Lua bodies of systems and observers are compiled: at once if they ask, and else once they have shown to be
-- busy. A body whose captures change their shape goes back to Lua, and is compiled again.
--
-- The stages are check.lua, emit.lua and libraries.lua. They are loaded at first need.
local auto_parallel = require "neap.compile.auto_parallel"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local slices = require "neap.compile.slices"
local C = require("neap.base.native").C

---A body that is being timed, and will be compiled if it turns out to be worth it.
---@class neap.Candidate
---@field system neap.System
---@field seconds number that it has run for
---@field busy_seconds number from which on it counts as busy
---@field runs integer
---@field recent number? the seconds of a run, in an average that forgets the first ones, which LuaJIT spends tracing
---@field short_runs integer how many of its last timed runs have been short, in a row
---@field untimed integer how many more runs go untimed
---@field work thread? translates it, waits for its library and builds its image, a little between each two ticks
---@field is_building boolean? that is waiting for the library

---@class neap.Compiler
---@field tries boolean the world's option
---@field candidates neap.Candidate[]
---@field has_busy boolean? one of them is busy, or runs where it can't be timed
---@field unmet neap.Candidate[] those that are new since the last step
---@field unchecked neap.System[] compiled from tables that a setup or a load may yet change
---@field stale neap.System[] compiled, but running as Lua
---@field steady table<neap.System, integer> compiled, each with the library.assignments that it was last checked for
---@field watched integer how many compiled bodies could become so
---@field stride integer the ticks to step before looking at the candidates again
---@field began number? when the present stride did, if it is timed
---@field polled number
---@field unseen number the time stepped since then, which stands in for that of a parallel body
---@field unseen_ticks integer

---@class neap.Compiled
---@field library neap.Library
---@field image neap.DataImage
---@field is_watched boolean what it captures can change
---@field stale string? why it runs as Lua
---@field lua_seconds number? that a run took before it was compiled unasked
---@field is_guessed boolean? that was not timed
---@field excess number by how much keeping the image up to date has lately cost more than that

---@class neap.System
---@field setbacks integer? how often it has had to be compiled again
---@field shape_hints table?
---@field warned table<string, true>?

local compile = {
  ---The core's reason for the main thread, if it has no other.
  ONLY_LUA = "its body is Lua",
}

-- Seconds of a body's own time, which is about what translating it costs.
local WORTH_LOOKING_UP = 0.002
-- For a `run` body or an observer. Most do so little that LuaJIT's tracing is the greater part of their time.
local WORTH_LOOKING_UP_ON_MAIN = 0.02
-- LuaJIT would trace a body with this many rows in its first run, which costs more than looking for a note.
local WORTH_A_GLANCE = 256
local STRIDE_SECONDS, LONGEST_STRIDE = 0.004, 4096
-- Between two ticks, translating takes this long, or this share of the ticks' own time if that is more.
local SLICE_SECONDS, SLICE_SHARE = 0.002, 0.25
-- A step with this many ticks to go is no frame of a game, so it can spare a larger share.
local LONG_STEP, LONG_STEP_SHARE = 100, 4
-- Timing would slow a body that takes less than SHORT_SECONDS. After SHORT_RUNS such runs, one in SAMPLE_RUNS is timed.
local SHORT_SECONDS, SHORT_RUNS, SAMPLE_RUNS = 1e-5, 100, 31
local MOST_EXCESS, SETBACKS_IF_TOO_LARGE = 0.05, 12
-- A body with a heavy image stays Lua for this many runs, or seconds, so that it is known what the Lua costs.
local RUNS_IF_HEAVY, SECONDS_IF_HEAVY = 24, 0.1
-- For a body that was compiled before it had run: about the least that a row takes as Lua.
local LEAST_ROW_SECONDS = 1e-8
local TOO_LARGE = "checking the tables that it captures takes longer than its Lua; mark large ones with neap.constant"
local REPLACED = "%s was replaced during a tick, but %s is compiled and may have gone on with the old one; "
  .. "assign to it by name, as in `%s = f`, or give that system compile = false"

local now = C.neap_bridge_now

local function kernels() return require "neap.compile.kernels" end
local function libraries() return require "neap.compile.libraries" end

local function spec_of(system) return system.state.declared[system.name].spec end

---@param tries boolean?
---@return neap.Compiler
function compile.new(tries)
  local compiler = { tries = tries ~= false, watched = 0, stride = 1, polled = 0, unseen = 0 }
  compiler.candidates, compiler.unmet, compiler.unchecked, compiler.stale = {}, {}, {}, {}
  compiler.auto_parallel, compiler.unseen_ticks, compiler.steady = {}, 0, {}
  return compiler
end

---Whether a declaration has a Lua body of a kind that can be compiled.
---@param declared neap.Declared
---@return boolean
function compile.applies(declared)
  local spec = declared.spec
  return not (spec.kernel or spec.members or spec.tail or declared.declare_in_core)
end

local function is_barely_timed(candidate)
  return candidate.recent and candidate.runs < RUNS_IF_HEAVY and candidate.seconds < SECONDS_IF_HEAVY
end

local function is_busy(candidate) return candidate.seconds >= candidate.busy_seconds end

---Runs a candidate, and adds up its time.
---@param system neap.System
---@param run fun(system: neap.System)
function compile.timed(system, run)
  local candidate = assert(system.candidate)
  if candidate.untimed > 0 then
    candidate.untimed = candidate.untimed - 1
    return run(system)
  end
  local began = now()
  run(system)
  local seconds = now() - began
  candidate.short_runs = seconds < SHORT_SECONDS and candidate.short_runs + 1 or 0
  local runs = candidate.short_runs > SHORT_RUNS and SAMPLE_RUNS or 1
  -- The first run of a `run` body or an observer often sets a world up, and says nothing of those to come.
  if candidate.runs == 0 and not spec_of(system).each then seconds = 0 end
  candidate.recent = 0.75 * (candidate.recent or seconds) + 0.25 * seconds
  candidate.seconds, candidate.runs, candidate.untimed =
    candidate.seconds + seconds * runs, candidate.runs + runs, runs - 1
  if is_busy(candidate) then system.state.compiler.has_busy = true end
end

local function changed_shape(image) return image.misfit .. " has changed its shape since the body was compiled" end

---Before a run of a compiled body: brings what it captures up to date. False if it must run as Lua.
---@param system neap.System
---@return boolean
function compile.refresh(system)
  local compiled = assert(system.compiled)
  if compiled.stale then return false end
  local began = compiled.lua_seconds and now()
  if not compiled.image:refresh() then
    compiled.stale = changed_shape(compiled.image)
  elseif began then
    compiled.excess = math.max(0, compiled.excess + (now() - began) - compiled.lua_seconds)
    if compiled.excess > MOST_EXCESS then
      compiled.stale = TOO_LARGE
      system.setbacks = (system.setbacks or 0) + (compiled.is_guessed and 0 or SETBACKS_IF_TOO_LARGE)
    end
  end
  if compiled.stale then table.insert(system.state.compiler.stale, system) end
  return not compiled.stale
end

---@return neap.Kernel? kernel loaded, with its image up to date
---@return string? problem
local function build_now(system, spec)
  local kernel, loaded, problem = kernels().find(system, spec)
  if kernel and not loaded then
    problem = select(2, current.excused(system.state, libraries().build, system.state, kernel.library))
  end
  if problem or not kernel then return nil, problem end
  if kernel.image:refresh() then return kernel end
  return nil, changed_shape(kernel.image)
end

---Builds the kernel of a system with compile = true, before anything is declared, or raises.
---@param state neap.State
---@param declared neap.Declared
---@param describe fun(state: neap.State, declared: neap.Declared): neap.System
---@return neap.Kernel?
function compile.ahead(state, declared, describe)
  local spec = declared.spec
  if spec.compile ~= true then return nil end
  if not compile.applies(declared) then
    errors.fail("%s has compile = true, which only a Lua body takes", declared.who)
  end
  if not kernels().is_sound(state, declared) then errors.native(state) end
  local kernel, problem = build_now(describe(state, declared), spec)
  if not problem then return kernel end
  local where, reason = problem:match "^([^\n]-:%d+: )(.*)$"
  -- A line in the C compiler's report is not one of the script's.
  where = where and not where:find "^the C compiler " and where
  if where then error(("%s%s can't be compiled: %s"):format(where, declared.who, reason), 0) end
  errors.fail("%s can't be compiled: %s", declared.who, problem)
end

local function nominate(system)
  local compiler = system.state.compiler
  local busy_seconds = (spec_of(system).each and WORTH_LOOKING_UP or WORTH_LOOKING_UP_ON_MAIN)
    * 2 ^ (system.setbacks or 0)
  system.candidate =
    { system = system, seconds = 0, busy_seconds = busy_seconds, runs = 0, short_runs = 0, untimed = 0 }
  table.insert(compiler.candidates, system.candidate)
  compiler.has_busy = compiler.has_busy or system.parallel ~= nil
end

local function dismiss(system)
  local compiler = system.state.compiler
  for i = #compiler.candidates, 1, -1 do
    if compiler.candidates[i].system == system then table.remove(compiler.candidates, i) end
  end
  system.candidate = nil
end

local function release(state, compiled, kernel)
  state.compiler.watched = state.compiler.watched - (compiled.is_watched and 1 or 0)
  libraries().release(state, compiled.library, kernel and kernel.library)
end

---@return string? problem
local function install(system, kernel)
  local state, candidate, old = system.state, system.candidate, system.compiled
  system.not_compiled = kernels().install(system, kernel)
  if candidate then dismiss(system) end
  if system.not_compiled then return system.not_compiled end
  auto_parallel.forget(system)
  if old then release(state, old, kernel) end
  state.compiler.watched = state.compiler.watched + (system.compiled.is_watched and 1 or 0)
  system.compiled.lua_seconds = candidate and candidate.recent
  state.compiler.steady[system] = 0
end

---Compiles a body now, and waits for that.
---@param system neap.System
---@return string? problem
function compile.now(system)
  local kernel, problem = build_now(system, spec_of(system))
  return problem or install(system, kernel)
end

---Takes in a system that has just been declared, and to which compiling `applies`.
---@param system neap.System
---@param spec table
---@param kernel neap.Kernel? from `ahead`
function compile.adopt(system, spec, kernel)
  local compiler = system.state.compiler
  if kernel then
    if install(system, kernel) then errors.fail("%s runs as Lua: %s", system.who, system.not_compiled) end
    if system.compiled.is_watched then table.insert(compiler.unchecked, system) end
  elseif spec.compile == false or not compiler.tries then
    system.not_compiled = spec.compile == false and "it has compile = false" or "compiling is turned off"
    auto_parallel.consider(system)
  else
    nominate(system)
    if spec.each then table.insert(compiler.unmet, system.candidate) end
  end
end

---Lets go of a system that the core no longer has.
---@param system neap.System
---@param kernel neap.Kernel? that its successor will run
function compile.forget(system, kernel)
  if system.candidate then dismiss(system) end
  auto_parallel.forget(system)
  system.state.compiler.steady[system] = nil
  if system.compiled then release(system.state, system.compiled, kernel) end
end

---Each setback doubles the time that a body must run for before it is tried again.
local function set_back(system, reason)
  system.setbacks, system.not_compiled = (system.setbacks or 0) + 1, reason
  if system.candidate then dismiss(system) end
  if system.state.compiler.tries then nominate(system) end
end

local function replace_stale(state)
  local stale = state.compiler.stale
  state.compiler.stale = {}
  for _, system in ipairs(stale) do
    local compiled = state.named[system.name] == system and system.compiled
    if compiled and compiled.stale and (not spec_of(system).compile or compile.now(system)) and system.run_as_lua() then
      system.compiled, state.compiler.steady[system] = nil, nil
      release(state, compiled)
      set_back(system, compiled.stale)
    end
  end
end

---Finds the bodies with a part of the library built in that has been replaced, or that new code may replace.
---@return string? name of one that has been replaced, although its body has not been checking it
---@return neap.System?
local function find_unsteady(state)
  local compiler, found, user = state.compiler, nil, nil
  for system, checked in pairs(compiler.steady) do
    local compiled = assert(system.compiled)
    local replaced = not compiled.stale and compiled.image:find_replaced()
    local name = replaced or checked < library.assignments and not compiled.stale and compiled.image:find_assigned()
    compiler.steady[system] = library.assignments
    if name then
      compiled.stale = name .. " is replaced by the script"
      table.insert(compiler.stale, system)
    end
    if replaced then
      found, user = replaced, system
    end
  end
  return found, user
end

---Before bodies run, after the host or a script may have replaced one of Lua's functions. The world must be idle.
---@param state neap.State
function compile.check_library(state)
  find_unsteady(state)
  if state.compiler.stale[1] then replace_stale(state) end
end

---A candidate's `work`.
---@return neap.Kernel? kernel loaded
---@return string? problem
local function prepare(candidate)
  local system = candidate.system
  local kernel, loaded, problem = kernels().find(system, spec_of(system))
  while kernel and not problem do
    if loaded then
      candidate.is_building = nil
      kernel.image:refresh()
      while (kernel.image.weight or 0) > kernels().HEAVY and is_barely_timed(candidate) do
        coroutine.yield()
      end
      -- If those paused, another system with the same library may have unloaded it.
      if libraries().find(system.state, kernel.library) then return kernel end
    end
    if candidate.is_building then coroutine.yield() end
    candidate.is_building = true
    loaded, problem = libraries().advance(system.state, kernel.library, candidate.seconds)
  end
  return nil, problem
end

local function glance_at_unmet(state)
  for _, candidate in ipairs(state.compiler.unmet) do
    local system = candidate.system
    local rows = system.candidate and C.neap_bridge_system_rows(state.bridge, system.name) or 0
    local kernel = rows >= WORTH_A_GLANCE and kernels().noted(system, spec_of(system))
    if kernel and not install(system, kernel) and not system.compiled.lua_seconds then
      system.compiled.lua_seconds, system.compiled.is_guessed = rows * LEAST_ROW_SECONDS, true
    end
  end
  state.compiler.unmet = {}
end

---How many of the ticks that are left to step before calling `settle`. The world must be idle.
---@param state neap.State
---@param left integer
---@return integer
function compile.stride(state, left)
  local compiler = state.compiler
  while compiler.unchecked[1] do
    local system = table.remove(compiler.unchecked)
    if state.named[system.name] == system then compile.refresh(system) end
  end
  compile.check_library(state)
  if compiler.unmet[1] then glance_at_unmet(state) end
  local may_need_a_break = left > 1 and (compiler.candidates[1] or compiler.watched > 0)
  compiler.began = (may_need_a_break or compiler.has_busy or compiler.auto_parallel[1]) and now() or nil
  return compiler.began and math.min(left, compiler.stride) or left
end

local function move_along(candidate, until_time)
  local system = candidate.system
  candidate.work = candidate.work or coroutine.create(function() return prepare(candidate) end)
  local kernel, problem = slices.resume(candidate.work, until_time)
  if problem then
    system.not_compiled = problem
    dismiss(system)
    auto_parallel.consider(system)
  elseif kernel and kernel.image:refresh() then
    install(system, kernel)
  elseif kernel then
    set_back(system, changed_shape(kernel.image))
  end
end

---Moves the candidates along. The world must be idle.
---@param state neap.State
---@param ticks integer stepped since `stride`
---@param left integer? the ticks that the step has still to run
function compile.settle(state, ticks, left)
  local compiler = state.compiler
  local replaced, user = find_unsteady(state)
  if compiler.stale[1] then replace_stale(state) end
  if user then errors.fail(REPLACED, replaced, user.who, replaced) end
  if not (compiler.began or compiler.has_busy) then return end
  local time = now()
  if ticks > 0 and compiler.began then
    compiler.unseen, compiler.unseen_ticks = compiler.unseen + (time - compiler.began), compiler.unseen_ticks + ticks
    local fitting = math.floor(STRIDE_SECONDS * ticks / math.max(time - compiler.began, 1e-9))
    compiler.stride = math.max(1, math.min(fitting, ticks * 2, LONGEST_STRIDE))
  end
  if time - compiler.polled < STRIDE_SECONDS / 2 then return end
  compiler.polled = time
  local share = (left or 0) >= LONG_STEP and LONG_STEP_SHARE or SLICE_SHARE
  local until_time = time + math.max(SLICE_SECONDS, compiler.unseen * share)
  compiler.has_busy = false
  for i = #compiler.candidates, 1, -1 do
    local candidate = compiler.candidates[i]
    if candidate.system.parallel then candidate.seconds = candidate.seconds + compiler.unseen end
    if is_busy(candidate) or candidate.system.parallel then compiler.has_busy = true end
    -- Asking after a build is quick, so it may follow a full slice. Starting or loading one may not be.
    local latest = until_time + (candidate.is_building and SLICE_SECONDS or 0)
    if is_busy(candidate) and now() < latest then move_along(candidate, until_time) end
  end
  if compiler.auto_parallel[1] then auto_parallel.settle(state, compiler.unseen, compiler.unseen_ticks) end
  compiler.unseen, compiler.unseen_ticks = 0, 0
end

---Adds to the plan's entry for a Lua system how it runs, and what keeps it from being compiled.
---@param system neap.System
---@param entry neap.PlanEntry
function compile.explain(system, entry)
  local compiled, spec = system.compiled, spec_of(system)
  entry.body = compiled and not compiled.stale and "compiled" or entry.body
  entry.not_compiled = compiled and compiled.stale or system.not_compiled
  if not compile.applies(system.state.declared[system.name]) then return end
  local translation = kernels().translate(system, spec)
  entry.minor = translation.is_minor and not compiled or nil
  entry.warnings = translation.warnings[1] and translation.warnings
  if compiled or not system.candidate and (spec.compile == false or not system.state.compiler.tries) then return end
  entry.obstacles = translation.obstacles[1] and translation.obstacles
  if not system.candidate then return end
  local problem = translation.obstacles[1] or select(2, libraries().of(system.state, translation.source))
  problem = problem or system.not_compiled == TOO_LARGE and TOO_LARGE or nil
  entry.not_compiled, entry.will_compile = problem, not problem or nil
  if not problem and translation.has_ordered_loop and entry.why == compile.ONLY_LUA then
    entry.why = "it has a loop with an order"
  end
end

return compile
