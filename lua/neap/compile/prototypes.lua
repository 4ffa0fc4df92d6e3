-- A function's bytecode, in the form that the compiler follows.
local bytecode = require "neap.code.bytecode"
local dump = require "neap.code.dump"
local errors = require "neap.base.errors"

---A local variable that a closure captures and some code assigns.
---@alias neap.SharedLocal { name: string, slot: integer, from: integer, to: integer }

---@class neap.PrototypeInstruction
---@field op string
---@field a integer
---@field b integer
---@field c integer
---@field d integer
---@field line integer
---@field target integer? where it jumps to
---@field child neap.Prototype? the function that it makes
---@field unrolls integer? it closes a loop that is worth unrolling, with so many turns unrolled within

---@class neap.Prototype
---@field bytecode neap.Bytecode
---@field live any a closure or a prototype of LuaJIT's, which has the constants
---@field code neap.PrototypeInstruction[]
---@field loops table<integer, integer> for each place that jumps go back to, the last of those
---@field shared neap.SharedLocal[]
---@field number integer among those of one body
---@field file string as Neap's errors name it
---@field short string as Lua's errors name it
---@field line integer
---@field is_library boolean? see library/inline.lua

local prototypes = {}

local PLAIN_FORMS = { ISNEXT = "JMP", ITERN = "ITERC" }

---The variable in a slot, if a closure made at `pc` shares it.
---@param prototype neap.Prototype
---@param pc integer
---@param slot integer
---@return neap.SharedLocal?
function prototypes.shared_local(prototype, pc, slot)
  -- A `local function` comes into scope just after it is made.
  local variable = dump.local_at(prototype.bytecode, pc, slot) or dump.local_at(prototype.bytecode, pc + 1, slot)
  if not variable then return nil end
  if not prototype.shared[variable] then
    prototype.shared[variable] = { name = variable.name, slot = slot, from = variable.from, to = variable.to }
    table.insert(prototype.shared, prototype.shared[variable])
  end
  return prototype.shared[variable]
end

local function read(memory, code, live, source)
  memory.prototypes.count = (memory.prototypes.count or 0) + 1
  local prototype =
    { bytecode = code, live = live, code = {}, loops = {}, shared = {}, number = memory.prototypes.count }
  prototype.file, prototype.short = errors.file_of(source), source.short_src
  prototype.line = code.first_line or 0
  for pc, from in ipairs(code.code) do
    local ins = { op = PLAIN_FORMS[from.op] or from.op, a = from.a, b = dump.b(from), c = dump.c(from), d = from.d }
    -- A generic `for` starts with a jump to its end. It is read as if that jump took each step.
    ins.line, ins.target =
      from.line, from.op ~= "LOOP" and from.target and from.target - (from.op == "ITERL" and 1 or 0) or nil
    if ins.target and ins.target <= pc then prototype.loops[ins.target] = pc end
    if from.child then
      ins.child = read(memory, code.children[from.child], bytecode.constant(live, ins.d), source)
      for _, upvalue in ipairs(ins.child.bytecode.upvalues) do
        if upvalue.is_local and upvalue.marks == 0 then prototypes.shared_local(prototype, pc, upvalue.index) end
      end
    end
    prototype.code[pc] = ins
  end
  return prototype
end

---@param memory neap.Memory
---@param fn function written in Lua
---@return neap.Prototype
function prototypes.of(memory, fn)
  local key = bytecode.prototype(fn)
  memory.prototypes[key] = memory.prototypes[key] or read(memory, bytecode.of(fn), fn, debug.getinfo(fn, "S"))
  return memory.prototypes[key]
end

return prototypes
