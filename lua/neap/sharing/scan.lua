-- Scans a body's bytecode for what another thread can't do: assigning captured variables, changing captured tables, and
-- using libraries such as `io`.
--
-- Registers are tracked only through straight-line code, so a change to a captured table can be missed here. It then
-- fails at run time, because the body's copy is read-only.
local bytecode = require "neap.code.bytecode"
local dump = require "neap.code.dump"
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local reach = require "neap.code.reach"
local refusals = require "neap.sharing.refusals"

---@class neap.CapturedValue
---@field name string as the script spells it
---@field value any

---@class neap.Scanner
---@field fn function the outermost
---@field code neap.Bytecode
---@field live any a closure or a prototype of that
---@field outer neap.CapturedValue[] its upvalues that are from outside the outermost
---@field refuse fun(where: string, format: string, ...: any)

local scan = {}

local CALLS = dump.CALLS

local function member(origin, key)
  if not origin or type(origin.value) ~= "table" then return nil end
  if key == nil then return { name = origin.name .. "[…]", value = {} } end
  return { name = origin.name .. "." .. tostring(key), value = rawget(origin.value, key) }
end

local function check_change(scanner, origin, where)
  if not origin or type(origin.value) ~= "table" then return end
  scanner.refuse(
    where,
    "it changes the captured table %s, of which each thread has a copy; keep that state in a component or a "
      .. "reduction",
    origin.name
  )
end

local function check_use(scanner, origin, where)
  local name, advice = refusals.of_library(origin.value)
  if name then scanner.refuse(where, "it uses %s; %s", name, advice) end
end

---Where the value that an instruction loads comes from, if from outside.
local function origin_of(scanner, ins, registers)
  if ins.op == "MOV" then return registers[ins.d] end
  if ins.op == "UGET" then return scanner.outer[ins.d + 1] end
  if ins.op == "TGETS" then return member(registers[dump.b(ins)], bytecode.constant(scanner.live, dump.c(ins))) end
  if ins.op == "TGETB" then return member(registers[dump.b(ins)], dump.c(ins)) end
  if ins.op == "TGETV" then return member(registers[dump.b(ins)]) end
  if ins.op ~= "GGET" then return nil end
  local name = bytecode.constant(scanner.live, ins.d)
  return { name = name, value = reach.global(scanner.fn, name) }
end

local function check_store(scanner, ins, registers, where)
  local advice = "which each thread would do to its own copy; keep that state in a component, or use ctx:reduce"
    .. " (a thread's init returns what it builds, as ctx.thread)"
  if ins.op == "GSET" then
    scanner.refuse(where, "it assigns the global %s, %s", bytecode.constant(scanner.live, ins.d), advice)
  elseif ins.op:find "^USET" and scanner.outer[ins.a + 1] then
    scanner.refuse(where, "it assigns the upvalue %s, %s", scanner.outer[ins.a + 1].name, advice)
  elseif ins.op:find "^TSET[VSB]" then
    check_change(scanner, registers[dump.b(ins)], where)
  elseif CALLS[ins.op] and registers[ins.a] and refusals.CHANGING[library.names[registers[ins.a].value]] then
    check_change(scanner, registers[ins.a + bytecode.GAP], where)
  end
end

local function check(scanner, file)
  local registers = {}
  for _, ins in ipairs(scanner.code.code) do
    local where = file .. ":" .. ins.line
    check_store(scanner, ins, registers, where)
    local origin = origin_of(scanner, ins, registers)
    if origin then check_use(scanner, origin, where) end
    if CALLS[ins.op] or ins.op:find "^ITER" or ins.op == "KNIL" or ins.op == "VARG" then
      for register in pairs(registers) do
        if register >= ins.a then registers[register] = nil end
      end
    elseif dump.WRITES_A[ins.op] then
      registers[ins.a] = origin
    end
  end
  -- A function made inside another has from outside only what its parent has.
  bytecode.each_child(scanner.code, scanner.live, function(child, live)
    local outer = {}
    for i, upvalue in ipairs(child.upvalues) do
      outer[i] = not upvalue.is_local and scanner.outer[upvalue.index + 1] or nil
    end
    check({ fn = scanner.fn, code = child, live = live, outer = outer, refuse = scanner.refuse }, file)
  end)
end

---@param fn function
---@param refuse fun(where: string, format: string, ...: any)
function scan.check(fn, refuse)
  local scanner = { fn = fn, code = bytecode.of(fn), live = fn, outer = reach.upvalues(fn), refuse = refuse }
  check(scanner, errors.file_of(debug.getinfo(fn, "S")))
end

return scan
