-- When `each` bodies are compiled: at once if they ask, and else once they have shown to be busy.
--
-- The stages are check.lua, emit.lua and job.lua. They are loaded at first need.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---A body that is being timed, and will be compiled if it turns out to be worth it.
---@class neap.Candidate
---@field system neap.System
---@field seconds number that it has run for
---@field kernel neap.Kernel?

---@class neap.Compiler
---@field tries boolean the world's option
---@field candidates neap.Candidate[]
---@field unmet neap.Candidate[] those that are new since the last step
---@field unchecked neap.System[] compiled from tables that a setup or a load may yet change
---@field stride integer the ticks to step before looking at the candidates again
---@field began number when the present stride did
---@field polled number
---@field unseen number the time stepped since then, which stands in for that of a parallel body

---@class neap.Compiled
---@field library neap.Library
---@field params any
---@field refresh fun(): true? reads the captures anew, and says if the body must run as Lua
---@field is_current? fun(): boolean whether the tables and functions that were compiled in are as they were
---@field is_stale boolean? they have not been, so it runs as Lua

local compile = {}

-- Seconds of a body's own time, which is about what translating it costs.
local WORTH_LOOKING_UP = 0.002
-- LuaJIT would trace a body with this many rows in its first run, which costs more than looking for a note.
local WORTH_A_GLANCE = 256
local STRIDE_SECONDS, LONGEST_STRIDE = 0.004, 4096

local now = C.neap_bridge_now

local function kernels() return require "neap.compile.kernels" end
local function libraries() return require "neap.compile.libraries" end

---@param tries boolean?
---@return neap.Compiler
function compile.new(tries)
  return {
    tries = tries ~= false,
    candidates = {},
    unmet = {},
    unchecked = {},
    stride = 1,
    began = 0,
    polled = 0,
    unseen = 0,
  }
end

---Runs a candidate, and adds up its time.
---@param system neap.System
---@param run fun(system: neap.System)
function compile.timed(system, run)
  local candidate, began = assert(system.candidate), now()
  run(system)
  candidate.seconds = candidate.seconds + (now() - began)
end

---Builds the kernel of a system with compile = true, before anything is declared, or raises.
---@param state neap.State
---@param declared neap.Declared
---@param describe fun(state: neap.State, declared: neap.Declared): neap.System
---@return neap.Kernel?
function compile.ahead(state, declared, describe)
  local spec = declared.spec
  if spec.compile ~= true then return nil end
  if not spec.each then errors.fail("%s has compile = true, which only an `each` body takes", declared.who) end
  if not kernels().is_sound(state, declared) then errors.native(state) end
  local kernel, loaded, problem = kernels().find(describe(state, declared), spec)
  if kernel and not loaded then
    problem = select(2, current.excused(state, libraries().build, state, kernel.library))
  end
  if not problem then return kernel end
  local where, reason = problem:match "^([^\n]-:%d+: )(.*)$"
  if where then error(("%s%s can't be compiled: %s"):format(where, declared.who, reason), 0) end
  errors.fail("%s can't be compiled: %s", declared.who, problem)
end

---Takes in a system that has just been declared.
---@param system neap.System
---@param spec table
---@param kernel neap.Kernel? from `ahead`
function compile.adopt(system, spec, kernel)
  local compiler = system.state.compiler
  if kernel then
    system.not_compiled = kernels().install(system, kernel)
    if system.not_compiled then errors.fail("%s runs as Lua: %s", system.who, system.not_compiled) end
    if kernel.is_current then table.insert(compiler.unchecked, system) end
  elseif spec.each and (spec.compile == false or not compiler.tries) then
    system.not_compiled = spec.compile == false and "it has compile = false" or "compiling is turned off"
  elseif spec.each then
    system.candidate = { system = system, seconds = 0 }
    table.insert(compiler.candidates, system.candidate)
    table.insert(compiler.unmet, system.candidate)
  end
end

local function dismiss(system)
  local compiler = system.state.compiler
  for i = #compiler.candidates, 1, -1 do
    if compiler.candidates[i].system == system then table.remove(compiler.candidates, i) end
  end
  system.candidate = nil
end

---Lets go of a system that the core no longer has.
---@param system neap.System
---@param kernel neap.Kernel? that its successor will run
function compile.forget(system, kernel)
  if system.candidate then dismiss(system) end
  if system.compiled then libraries().release(system.state, system.compiled.library, kernel and kernel.library) end
end

---@return boolean loaded
---@return string? problem
local function progress(state, candidate)
  local system = candidate.system
  if not candidate.kernel then
    local kernel, loaded, problem = kernels().find(system, state.declared[system.name].spec)
    candidate.kernel = kernel
    if not kernel or loaded then return loaded, problem end
  end
  return libraries().advance(state, candidate.kernel.library, candidate.seconds)
end

local function glance_at_unmet(state)
  for _, candidate in ipairs(state.compiler.unmet) do
    local system = candidate.system
    if system.candidate and C.neap_bridge_system_rows(state.bridge, system.name) >= WORTH_A_GLANCE then
      local kernel = kernels().noted(system, state.declared[system.name].spec)
      if kernel and not kernels().install(system, kernel) then dismiss(system) end
    end
  end
  state.compiler.unmet = {}
end

---Compiles again each body whose captures have changed between its declaration and its first tick.
local function check_captures(state)
  local unchecked = state.compiler.unchecked
  state.compiler.unchecked = {}
  for _, system in ipairs(unchecked) do
    if state.named[system.name] == system and not (system.compiled.is_stale or system.compiled.is_current()) then
      local kernel, loaded = kernels().find(system, state.declared[system.name].spec)
      if kernel and (loaded or libraries().build(state, kernel.library)) then
        local old = tables.shallow(system)
        if not kernels().install(system, kernel) then compile.forget(old, kernel) end
      end
    end
  end
end

---How many of the ticks that are left to step before calling `settle`. The world must be idle.
---@param state neap.State
---@param left integer
---@return integer
function compile.stride(state, left)
  local compiler = state.compiler
  if compiler.unchecked[1] then check_captures(state) end
  if compiler.unmet[1] then glance_at_unmet(state) end
  if not compiler.candidates[1] then return left end
  compiler.began = now()
  return math.min(left, compiler.stride)
end

---Moves the candidates along. The world must be idle.
---@param state neap.State
---@param ticks integer stepped since `stride`
function compile.settle(state, ticks)
  local compiler = state.compiler
  if not compiler.candidates[1] then return end
  local time = now()
  if ticks > 0 then
    compiler.unseen = compiler.unseen + (time - compiler.began)
    local fitting = math.floor(STRIDE_SECONDS * ticks / math.max(time - compiler.began, 1e-9))
    compiler.stride = math.max(1, math.min(fitting, ticks * 2, LONGEST_STRIDE))
  end
  if time - compiler.polled < STRIDE_SECONDS / 2 then return end
  compiler.polled = time
  for i = #compiler.candidates, 1, -1 do
    local candidate = compiler.candidates[i]
    if candidate.system.parallel then candidate.seconds = candidate.seconds + compiler.unseen end
    if candidate.seconds >= WORTH_LOOKING_UP then
      local system, loaded, problem = candidate.system, progress(state, candidate)
      if loaded then problem = kernels().install(system, candidate.kernel) end
      if loaded or problem then dismiss(system) end
      system.not_compiled = problem
    end
  end
  compiler.unseen = 0
end

---Adds `body` and `not_compiled` to the plan's entry for a Lua system.
---@param system neap.System
---@param entry neap.PlanEntry
function compile.explain(system, entry)
  entry.body, entry.not_compiled = system.compiled and "compiled" or entry.body, system.not_compiled
  if system.compiled and system.compiled.is_stale then
    entry.body, entry.not_compiled =
      "parallel", "a table or a function that it captures has changed since it was compiled"
  end
  if not system.candidate then return end
  local _, problem = kernels().translate(system, system.state.declared[entry.name].spec)
  entry.not_compiled, entry.will_compile = problem, not problem or nil
end

return compile
