-- Checking and typing a system's body, or an observer's two, which gives a program or the lines that don't fit.
--
-- A pass follows the body on some guesses: what its loops change, what its tables hold, and which of those need no
-- memory. Each guess that proves wrong is widened, until a pass finds that all of them hold.
local Checker = require "neap.compile.checker"
local captures = require "neap.compile.captures"
local entity = require "neap.compile.entity"
local errors = require "neap.base.errors"
local flow = require "neap.compile.flow"
local grids = require "neap.compile.grids"
local heap = require "neap.compile.heap"
local instructions = require "neap.compile.instructions"
local list_records = require "neap.compile.list_records"
local methods = require "neap.compile.methods"
local operations = require "neap.compile.operations"
local sequences = require "neap.compile.sequences"
local types = require "neap.compile.types"
local where = require "neap.access.where"

require "neap.compile.failures"

---What outlasts a pass.
---@class neap.Memory
---@field spec table as declared
---@field hints table<string, table> what earlier checks have seen in captured data: see shapes.lua
---@field exact boolean captured booleans and nils are taken to stay as they are
---@field inexact boolean? some have not been
---@field unrolls boolean loops may be unrolled
---@field has_unrolled boolean? some have been
---@field has_asked_for_key boolean? see unrolling.ask_for_key
---@field makes_gone boolean? the body edits and despawns
---@field spawns_now boolean?
---@field instructions table<string, function>
---@field loops table<string, table>
---@field objects table<any, any>
---@field prototypes table<any, neap.Prototype>
---@field class_count integer

local MOST_PASSES, MOST_STEPS_IN_ALL = 100, 400000

operations.define("int", nil, { is_exit = "run->calls->is_exit(batch)", is_change = "run->calls->is_change(batch)" })
operations.define("int", "cheap", { is_skipped = "thread.mask && !thread.mask[i]" })

local function obstruct(checker, fn, text)
  local info = debug.getinfo(fn, "S")
  local place = info.linedefined > 0 and errors.file_of(info) .. ":" .. info.linedefined or checker.system.source
  table.insert(checker.obstacles, (place and place .. ": " or "") .. text)
end

---The event that an `on` system is called for. It is made before the body, in a frame of its own.
local function event_of(checker, body)
  checker.frame = { prototype = body.prototype, pc = 0, depth = 0, path = "event/", counts = {}, slots = {} }
  local _, event = checker:attempt(sequences.handled_event, checker)
  checker.frame = nil
  return event or types.unknown
end

---Follows one of the system's functions.
---@param path string tells it from the observer's others
---@return neap.Results? results nil if no path returns
local function follow(checker, fn, path, arguments, wanted)
  if not fn then return {} end
  local body = captures.function_object(checker, fn)
  if not body.prototype then return obstruct(checker, fn, "its body is not Lua whose bytecode can be read") end
  if checker.system.on then arguments[2] = event_of(checker, body) end
  checker.root_path = path
  local ok, result = pcall(flow.call, checker, body, arguments, wanted)
  if not ok and result ~= Checker.DEAD_END then error(result, 0) end
  return ok and result or nil
end

local function follow_run(checker, fn)
  local is_manual = checker.memory.spec.phase == "manual"
  local result = (follow(checker, fn, "", { methods.CONTEXT }, is_manual and 1 or 0) or {})[1]
  if result and not result.unknown and result.kinds ~= types.NIL then
    obstruct(checker, fn, "it returns a result to world:run, which only Lua can; write that to a resource")
  end
end

---One program has all the functions, so that they share their captures, and each sees what the other has despawned.
local function follow_observer(checker, enter, exit, change)
  local arguments = { entity.own(checker), methods.CONTEXT }
  local to_exit = checker:leave(checker:op "is_exit", {})
  local to_change = change and checker:leave(checker:op "is_change", {})
  follow(checker, enter, "", arguments, 0)
  local to_end, from_change = checker:leave(true, {}), nil
  if change then
    checker:meet { to_change }
    follow(checker, change, "change/", arguments, 0)
    from_change = checker:leave(true, {})
  end
  checker:meet { to_exit }
  follow(checker, exit, "exit/", arguments, 0)
  checker:meet { to_end }
  if change then checker:meet { from_change } end
end

---Whether the engine may hand the body rows that fail its `where`: see selection_start_where.
local function may_skip(checker, spec)
  local names = where.names(spec.where)
  for _, name in ipairs(names) do
    if not checker.state.schemas[name].shared then return true end
  end
  return names[1] and (spec.added or spec.changed or spec.removed or spec.order or spec.phase == "manual")
end

local function follow_system(checker, system)
  if not system.style then return follow_run(checker, system.body) end
  if system.style == "observing" then return follow_observer(checker, system.body, system.exit, system.change) end
  local arguments = { (system.over and grids or entity).own(checker), methods.CONTEXT }
  local skips = may_skip(checker, checker.memory.spec)
  local to_end = skips and checker:leave(checker:add { op = "is_skipped" }, {})
  checker.needs_thread = checker.needs_thread or skips and true
  follow(checker, system.body, "", arguments, 0)
  if skips then checker:meet { to_end } end
end

local function pass(system, memory)
  local checker = Checker.new(system, memory)
  local ok, problem = pcall(follow_system, checker, system)
  if not ok and problem ~= Checker.GIVE_UP then error(problem, 0) end
  if problem == Checker.GIVE_UP then checker.widened = false end
  if checker.forgets_loops then memory.loops = {} end
  return checker
end

local function settle(system, memory)
  local steps = 0
  for _ = 1, MOST_PASSES do
    local checker = pass(system, memory)
    if not checker.widened then return checker end
    steps = steps + checker.steps
    if steps > MOST_STEPS_IN_ALL then break end
  end
  local checker = Checker.new(system, memory)
  obstruct(
    checker,
    system.body or system.exit or system.change,
    "its loops and tables are too tangled to type; split the system"
  )
  return checker
end

---@return neap.Memory
local function new_memory(system, spec, exact, unrolls)
  return {
    spec = spec,
    hints = system.shape_hints,
    exact = exact,
    unrolls = unrolls,
    instructions = instructions,
    loops = {},
    objects = { [system.state.world] = methods.WORLD },
    prototypes = {},
    class_count = 0,
  }
end

---If the body doesn't fit for every value of the booleans that it captures, it may for those that they have now: a
---debugging flag that is off hides what can't be compiled.
---@param system neap.System
---@param spec table as declared
---@return neap.Checker program which is of use only if it has no `obstacles`
return function(system, spec)
  system.shape_hints = system.shape_hints or {}
  local checker
  for _, exact in ipairs { false, true } do
    checker = settle(system, new_memory(system, spec, exact, true))
    if checker.obstacles[1] and checker.memory.has_unrolled then
      checker = settle(system, new_memory(system, spec, exact, false))
    end
    if not (checker.obstacles[1] and checker.memory.inexact) then break end
  end
  if not checker.obstacles[1] then list_records.finish(checker) end
  if not checker.obstacles[1] then heap.finish(checker) end
  return checker
end
