-- Reads a function's bytecode for what it does with names from outside it.
--
-- Registers are followed only along straight lines, so a change to a captured table can slip by.
-- The copy that the body gets is read-only all the same.
local bit = require "bit"
local library = require "neap.sharing.library"
---@type any
local util = require "jit.util"
local bcnames = require("jit.vmdef").bcnames

---@class neap.Origin
---@field name string as the script spells it
---@field value any

---@class neap.Scanner
---@field outer table<string, neap.Origin> upvalues from outside the function, by name
---@field environment table
---@field global fun(name: string, where: string)
---@field refuse fun(where: string, format: string, ...: any)

local scan = {}

local CALLS = { CALL = true, CALLM = true, CALLT = true, CALLMT = true }
local FIRST_ARGUMENT = require("ffi").abi "gc64" and 2 or 1

local function decode(code, pc)
  local instruction, mode = util.funcbc(code, pc)
  local op = bit.band(instruction, 0xff) * 6
  return {
    name = bcnames:sub(op + 1, op + 6):gsub(" ", ""),
    a = bit.band(bit.rshift(instruction, 8), 0xff),
    b = bit.rshift(instruction, 24),
    c = bit.band(bit.rshift(instruction, 16), 0xff),
    d = bit.rshift(instruction, 16),
    -- LuaJIT's operand modes: 1 is a register that is written, and 2 the first of several.
    writes = bit.band(mode, 7) == 1 or bit.band(mode, 7) == 2,
  }
end

local function place(code, pc)
  local info = util.funcinfo(code, pc)
  return (info.source:match "^[@=](.*)" or info.loc:match "^(.*):") .. ":" .. info.currentline
end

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
  local name, allowed = library.name_of(origin.value)
  if not name or allowed then return end
  scanner.refuse(where, "it uses %s; %s", name, library.REFUSED[name] or "do that in a system that is not parallel")
end

---Where the value that an instruction loads comes from, if from outside.
local function origin_of(scanner, code, op, registers, where)
  if op.name == "MOV" then return registers[op.d] end
  if op.name == "UGET" then return scanner.outer[util.funcuvname(code, op.d)] end
  if op.name == "TGETS" then return member(registers[op.b], util.funck(code, -op.c - 1)) end
  if op.name == "TGETB" then return member(registers[op.b], op.c) end
  if op.name == "TGETV" then return member(registers[op.b]) end
  if op.name ~= "GGET" then return nil end
  local name = util.funck(code, -op.d - 1)
  scanner.global(name, where)
  return { name = name, value = scanner.environment[name] }
end

local function check_store(scanner, code, op, registers, where)
  local advice = "which each thread would do to its own copy; keep that state in a component, or use ctx:reduce"
  if op.name == "GSET" then
    scanner.refuse(where, "it assigns the global %s, %s", util.funck(code, -op.d - 1), advice)
  elseif op.name:find "^USET" and scanner.outer[util.funcuvname(code, op.a)] then
    scanner.refuse(where, "it assigns the upvalue %s, %s", util.funcuvname(code, op.a), advice)
  elseif op.name:find "^TSET[VSB]" then
    check_change(scanner, registers[op.b], where)
  elseif CALLS[op.name] and registers[op.a] and library.CHANGING[library.name_of(registers[op.a].value) or ""] then
    check_change(scanner, registers[op.a + FIRST_ARGUMENT], where)
  end
end

---A function made inside another has from outside only what its parent has.
local function inner_scanner(scanner, parent)
  local outer = {}
  for i = 0, util.funcinfo(parent).upvalues - 1 do
    local name = util.funcuvname(parent, i)
    outer[name] = scanner.outer[name]
  end
  return setmetatable({ outer = outer }, { __index = scanner })
end

---@param scanner neap.Scanner
---@param code any a Lua function, or the prototype of one made inside it
function scan.check(scanner, code)
  local registers = {}
  for pc = 1, util.funcinfo(code).bytecodes - 1 do
    local op, where = decode(code, pc), place(code, pc)
    check_store(scanner, code, op, registers, where)
    local origin = origin_of(scanner, code, op, registers, where)
    if origin then check_use(scanner, origin, where) end
    if op.name == "FNEW" then scan.check(inner_scanner(scanner, code), util.funck(code, -op.d - 1)) end
    if op.name:find "^CALL" or op.name:find "^ITER" or op.name == "KNIL" or op.name == "VARG" then
      for register in pairs(registers) do
        if register >= op.a then registers[register] = nil end
      end
    elseif op.writes then
      registers[op.a] = origin
    end
  end
end

return scan
