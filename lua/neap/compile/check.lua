-- Checking and typing a system's `each` body, which gives a program or the lines that don't fit.
--
-- A pass follows the body on some guesses: what its loops change, what its tables hold, and which of those need no
-- memory. Each guess that proves wrong is widened, until a pass finds that all of them hold.
local Checker = require "neap.compile.checker"
local captures = require "neap.compile.captures"
local fields = require "neap.compile.fields"
local flow = require "neap.compile.flow"
local heap = require "neap.compile.heap"
local instructions = require "neap.compile.instructions"
local methods = require "neap.compile.methods"

---What outlasts a pass.
---@class neap.Memory
---@field spec table as declared
---@field pause fun()? called now and then, so that a long check can be put off
---@field hints table<string, table> what earlier checks have seen in captured data: see shapes.lua
---@field exact boolean captured booleans and nils are taken to stay as they are
---@field inexact boolean? some have not been
---@field instructions table<string, function>
---@field loops table<string, table>
---@field objects table<any, any>
---@field prototypes table<any, neap.Prototype>
---@field class_count integer

local MOST_PASSES, MOST_STEPS_IN_ALL = 100, 400000

local function pass(system, memory)
  local checker = Checker.new(system, memory)
  local body = captures.function_object(checker, system.body)
  if not body.prototype then
    checker.obstacles =
      { (system.source and system.source .. ": " or "") .. "its body is not Lua whose bytecode can be read" }
    return checker
  end
  local ok, problem = pcall(flow.call, checker, body, { fields.entity(checker), methods.CONTEXT }, 0)
  if not ok and problem ~= Checker.DEAD_END and problem ~= flow.GIVE_UP then error(problem, 0) end
  if problem == flow.GIVE_UP then checker.widened = false end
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
  local info = debug.getinfo(system.body, "S")
  local text = "%s:%d: its loops and tables are too tangled to type; split the system"
  return { obstacles = { text:format(info.source:match "^@(.*)" or info.short_src, info.linedefined) }, warnings = {} }
end

---If the body doesn't fit for every value of the booleans that it captures, it may for those that they have now: a
---debugging flag that is off hides what can't be compiled.
---@param system neap.System
---@param spec table as declared
---@param pause fun()?
---@return neap.Checker program which is of use only if it has no `obstacles`
return function(system, spec, pause)
  system.shape_hints = system.shape_hints or {}
  local checker
  for _, exact in ipairs { false, true } do
    ---@type neap.Memory
    local memory = {
      spec = spec,
      pause = pause,
      hints = system.shape_hints,
      exact = exact,
      instructions = instructions,
      loops = {},
      objects = {},
      prototypes = {},
      class_count = 0,
    }
    checker = settle(system, memory)
    if not (checker.obstacles[1] and memory.inexact) then break end
  end
  if not checker.obstacles[1] then heap.finish(checker) end
  return checker
end
