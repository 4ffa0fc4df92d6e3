-- Checking and typing a system's `each` body, which gives a program or the line that doesn't fit.
local Checker = require "neap.compile.checker"
local fields = require "neap.compile.fields"
local flow = require "neap.compile.flow"
local instructions = require "neap.compile.instructions"
local methods = require "neap.compile.methods"

local MOST_PASSES = 100

local function at_declaration(system, reason) return (system.source and system.source .. ": " or "") .. reason end

local function pass(system, asked, memory)
  local checker = Checker.new(system, asked, memory)
  local prototype = flow.prototype(checker, system.body)
  if not prototype then
    checker.refusal = at_declaration(system, "its body is not Lua whose bytecode can be read")
    return checker
  end
  flow.call(checker, prototype, { fields.entity(checker), methods.CONTEXT }, 0, instructions)
  if checker.widened and memory.passes == MOST_PASSES then
    checker.widened = false
    checker.refusal = ("%s:%d: its loops are too tangled to type"):format(prototype.file, prototype.line)
  end
  return checker
end

---@param system neap.System
---@param spec table as declared; compile = true allows captures that can change
---@return neap.Checker? program
---@return string? refusal
return function(system, spec)
  local memory = { spec = spec, loops = {}, objects = {}, prototypes = {}, passes = 0 }
  while true do
    memory.passes = memory.passes + 1
    local checker = pass(system, spec.compile == true, memory)
    if not checker.widened then return not checker.refusal and checker or nil, checker.refusal end
  end
end
