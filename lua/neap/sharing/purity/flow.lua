-- One pass of the purity proof over one function's bytecode, with a set of atoms in each register.
--
-- Registers are followed along each path. Tables, arguments, results and the variables that closures share are not:
-- each has one set, which only grows. Passes are repeated until no set does.
local atoms = require "neap.sharing.purity.atoms"
local bytecode = require "neap.code.bytecode"
local captured = require "neap.sharing.purity.captured"
local dump = require "neap.code.dump"
local errors = require "neap.base.errors"
local operations = require "neap.sharing.purity.operations"
local tables = require "neap.base.tables"

---@class neap.Pass
---@field proof neap.Proof
---@field fn neap.Atom
---@field registers table<integer, neap.Atoms> by slot. The key -1 - slot is set while a closure shares that slot
---@field pc integer
---@field multiple neap.Tuple what the last call or `...` gave

jit.off(true, true)

local NONE, TEXT, GAP = atoms.NONE, atoms.TEXT, bytecode.GAP
local union, grow, refuse, b_of, c_of = atoms.union, atoms.grow, atoms.refuse, dump.b, dump.c

local ENDS = dump.set_of "RET RET0 RET1 RETM CALLT CALLMT JMP UCLO ISNEXT"
local SHARED = TEXT.alone

local function get(pass, slot)
  local set = pass.registers[slot] or NONE
  return pass.registers[-1 - slot] and union(set, pass.fn.shared[slot]) or set
end

local function set(pass, slot, value)
  pass.registers[slot] = value and value[1] and value or nil
  if pass.registers[-1 - slot] then grow(pass.proof, pass.fn.shared, slot, value) end
end

---The registers from `first`, and then what the last call gave if `is_open`.
local function gather(pass, first, count, is_open)
  local tuple = {}
  for i = 1, count do
    tuple[i] = get(pass, first + i - 1)
  end
  for i, value in ipairs(is_open and pass.multiple or NONE) do
    tuple[count + i] = value
  end
  tuple.rest = is_open and pass.multiple.rest or nil
  local previous = not pass.fn.entries[pass.pc] and pass.fn.code.code[pass.pc - 1]
  tuple.sure = previous and previous.op == "TNEW" and previous.a - first + 1 or nil
  return tuple
end

local function scatter(pass, ins, tuple)
  pass.multiple = tuple
  for i = 1, b_of(ins) - 1 do
    set(pass, ins.a + i - 1, atoms.at(tuple, i))
  end
end

local function constant(pass, index) return bytecode.constant(pass.fn.live, index) end

local function text(pass, index) return operations.text(pass.proof, constant(pass, index)) end

local function give_back(pass, tuple)
  if atoms.merge(pass.fn.results, tuple, 1) then pass.proof.has_grown = true end
end

---What each instruction does. One that writes slot A returns the value.
---@type table<string, fun(pass: neap.Pass, ins: neap.Instruction, proof: neap.Proof): neap.Atoms?>
local steps = {}

local function define(names, step)
  for name in names:gmatch "%S+" do
    steps[name] = step
  end
end

define("ISEQS ISNES ISEQN ISNEN ISEQP ISNEP ISTC ISFC IST ISF LOOP JMP ISNEXT RET0", function() end)
define("NOT KSHORT KNUM KPRI", function() return NONE end)
define(
  "ISLT ISGE ISLE ISGT",
  function(pass, ins, proof) operations.order(proof, get(pass, ins.a), get(pass, ins.d)) end
)
define("ISEQV ISNEV", function(pass, ins, proof) operations.equate(proof, get(pass, ins.a), get(pass, ins.d)) end)
define("FORI FORL", function(pass, ins) set(pass, ins.a + 3, NONE) end)

function steps.ITERL(pass, ins) set(pass, ins.a - 1, get(pass, ins.a)) end
function steps.MOV(pass, ins) return get(pass, ins.d) end
function steps.KSTR(pass, ins) return text(pass, ins.d) end
function steps.LEN(pass, ins, proof) return operations.length(proof, get(pass, ins.d)) end
function steps.UNM(pass, ins, proof) return operations.operate(proof, "__unm", get(pass, ins.d), get(pass, ins.d)) end

function steps.KNIL(pass, ins)
  for slot = ins.a, ins.d do
    set(pass, slot, NONE)
  end
end

for op in dump.NAMES:match("ADDVN.*POW"):gmatch "%S+" do
  local name, form = "__" .. op:sub(1, 3):lower(), op:sub(4)
  steps[op] = function(pass, ins, proof)
    local variable = get(pass, b_of(ins))
    if form == "NV" then return operations.operate(proof, name, NONE, variable) end
    return operations.operate(proof, name, variable, form == "VN" and NONE or get(pass, c_of(ins)))
  end
end

define("BNOT BAND BOR BXOR BSHL BSHR BSAR", function(pass, ins, proof)
  local operands = ins.op == "BNOT" and get(pass, ins.d) or union(get(pass, b_of(ins)), get(pass, c_of(ins)))
  for _, atom in ipairs(operands) do
    if operations.metatables(proof, atom)[1] then refuse(proof, "it may use a bit operator on a table") end
  end
  return NONE
end)

function steps.CAT(pass, ins, proof)
  local result = get(pass, c_of(ins))
  for slot = c_of(ins) - 1, b_of(ins), -1 do
    result = union(TEXT.alone, operations.operate(proof, "__concat", get(pass, slot), result))
  end
  return result
end

-- ---- Variables ----

---Where an upvalue is: in a slot of a function that the body runs, or among the outermost function's upvalues.
local function upvalue(fn, index) return fn.upvalues and fn.upvalues[index + 1] or { index = index + 1 } end

function steps.UGET(pass, ins, proof)
  local place = upvalue(pass.fn, ins.d)
  if place.shared then return place.shared[place.slot] or NONE end
  return captured.read(proof, pass.fn.outermost, place.index)
end

define("USETV USETS USETN USETP", function(pass, ins, proof)
  local place = upvalue(pass.fn, ins.a)
  if not place.shared then
    refuse(proof, "it assigns the captured variable %s", pass.fn.code.upvalues[ins.a + 1].name or "?")
  end
  local value = ins.op == "USETV" and get(pass, ins.d) or ins.op == "USETS" and text(pass, ins.d) or NONE
  grow(proof, place.shared, place.slot, value)
end)

function steps.GGET(pass, ins, proof) return captured.read(proof, pass.fn.outermost, constant(pass, ins.d)) end
function steps.GSET(pass, ins, proof) refuse(proof, "it assigns the global %s", constant(pass, ins.d)) end

local function new_closure(fn, ins)
  local live = bytecode.constant(fn.live, ins.d)
  local closure =
    { kind = "function", code = fn.code.children[ins.child], live = live, outermost = fn.outermost, upvalues = {} }
  for i, place in ipairs(closure.code.upvalues) do
    closure.upvalues[i] = place.is_local and { shared = fn.shared, slot = place.index } or upvalue(fn, place.index)
  end
  return atoms.new(closure)
end

function steps.FNEW(pass, ins, proof)
  local fn = pass.fn
  fn.made[pass.pc] = fn.made[pass.pc] or new_closure(fn, ins)
  for _, place in ipairs(fn.made[pass.pc].code.upvalues) do
    if place.is_local then
      -- A local function shares the slot that it is about to be put in.
      if place.index ~= ins.a or pass.registers[-1 - place.index] then
        grow(proof, fn.shared, place.index, pass.registers[place.index])
      end
      pass.registers[-1 - place.index] = SHARED
    end
  end
  return fn.made[pass.pc].alone
end

function steps.UCLO(pass, ins)
  for slot = ins.a, pass.fn.code.slots do
    if pass.registers[-1 - slot] then
      pass.registers[slot], pass.registers[-1 - slot] = get(pass, slot), nil
    end
  end
end

-- ---- Tables ----

define("TNEW TDUP", function(pass, ins, proof)
  local made = pass.fn.made
  if made[pass.pc] then return made[pass.pc].alone end
  made[pass.pc] = atoms.new { kind = "made", fields = {} }
  for key, value in pairs(ins.op == "TDUP" and constant(pass, ins.d) or NONE) do
    local name = type(key) == "string" and operations.text(proof, key)
    operations.store(
      proof,
      made[pass.pc].alone,
      name or NONE,
      type(value) == "string" and TEXT.alone or NONE,
      name and { key } or nil
    )
  end
  return made[pass.pc].alone
end)

local function key_of(pass, ins)
  local form, c = ins.op:sub(-1), c_of(ins)
  if form == "S" then return text(pass, c), { constant(pass, c) } end
  return form == "V" and get(pass, c) or NONE
end

define(
  "TGETV TGETS TGETB",
  function(pass, ins, proof) return operations.index(proof, get(pass, b_of(ins)), key_of(pass, ins)) end
)

define("TSETV TSETS TSETB", function(pass, ins, proof)
  local key_set, keys = key_of(pass, ins)
  operations.store(proof, get(pass, b_of(ins)), key_set, get(pass, ins.a), keys)
end)

function steps.TSETM(pass, ins, proof)
  local values = atoms.from(pass.multiple, 1)
  operations.store(proof, get(pass, ins.a - 1), NONE, values)
end

-- ---- Calls ----

define("CALL CALLM", function(pass, ins, proof)
  local is_open = ins.op == "CALLM"
  local arguments = gather(pass, ins.a + GAP, c_of(ins) - (is_open and 0 or 1), is_open)
  scatter(pass, ins, operations.call(proof, get(pass, ins.a), arguments))
end)

define("CALLT CALLMT", function(pass, ins, proof)
  local is_open = ins.op == "CALLMT"
  give_back(
    pass,
    operations.call(proof, get(pass, ins.a), gather(pass, ins.a + GAP, ins.d - (is_open and 0 or 1), is_open))
  )
end)

define(
  "ITERC ITERN",
  function(pass, ins, proof)
    scatter(pass, ins, operations.call(proof, get(pass, ins.a - 3), gather(pass, ins.a - 2, 2)))
  end
)

function steps.VARG(pass, ins) scatter(pass, ins, pass.fn.varargs) end
function steps.RETM(pass, ins) give_back(pass, gather(pass, ins.a, ins.d, true)) end
define("RET RET1", function(pass, ins) give_back(pass, gather(pass, ins.a, ins.d - 1)) end)

-- ---- Paths ----

---Adds the registers to those that an instruction starts with. Says whether that changed them.
local function join(fn, target, registers)
  local known, has_grown = fn.entries[target] or {}, not fn.entries[target]
  fn.entries[target] = known
  for slot, value in pairs(registers) do
    local old = known[slot] or NONE
    known[slot] = union(old, value)
    has_grown = has_grown or known[slot] ~= old
  end
  return has_grown
end

local function jump(pass, ins, test)
  local registers = pass.registers
  if test and (test.op == "ISTC" or test.op == "ISFC") then
    pass.registers = tables.shallow(registers)
    set(pass, test.a, get(pass, test.d))
  end
  if join(pass.fn, ins.target, pass.registers) and ins.target <= pass.pc then pass.proof.has_grown = true end
  pass.registers = registers
end

---Runs one instruction, and says whether the next can follow it.
local function run(pass, ins, previous)
  local proof, test = pass.proof, previous and dump.TESTS[previous.op] and previous
  local untaken = test and ins.op == "UCLO" and tables.shallow(pass.registers)
  proof.line, proof.steps = ins.line, proof.steps + 1
  local step = steps[ins.op] or refuse(proof, "it has an instruction that the proof doesn't know, %s", ins.op)
  local value = step(pass, ins, proof)
  if value then set(pass, ins.a, value) end
  if ins.target and ins.op ~= "LOOP" then jump(pass, ins, test) end
  pass.registers = untaken or pass.registers
  return test or not ENDS[ins.op]
end

---@param proof neap.Proof
---@param fn neap.Atom a function that has been called
return function(proof, fn)
  fn.entries, fn.shared, fn.made = fn.entries or {}, fn.shared or {}, fn.made or {}
  proof.file = errors.file_of(debug.getinfo(fn.outermost.live, "S"))
  local pass, is_reached = { proof = proof, fn = fn, registers = {}, multiple = NONE }, true
  for i = 1, fn.code.params do
    set(pass, i - 1, fn.arguments[i])
  end
  for pc, ins in ipairs(fn.code.code) do
    if fn.entries[pc] then
      if is_reached then join(fn, pc, pass.registers) end
      pass.registers, is_reached = tables.shallow(fn.entries[pc]), true
    end
    pass.pc = pc
    is_reached = is_reached and run(pass, ins, fn.code.code[pc - 1])
  end
end
