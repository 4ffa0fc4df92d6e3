-- Reading a function: its instructions, constants, lines, names and upvalues.
--
-- The instructions come from string.dump, which undoes what the JIT has patched into them.
local bit = require "bit"
local ffi = require "ffi"
local util = require "jit.util"

---@class neap.Instruction
---@field op string
---@field a integer
---@field b integer
---@field c integer
---@field d integer
---@field line integer
---@field target integer? where it jumps

---@class neap.Prototype
---@field fn function
---@field code neap.Instruction[]
---@field loops table<integer, true> where jumps go back to
---@field params integer
---@field variadic boolean
---@field gap integer from a call's function to its first argument
---@field locals { name: string, from: integer, to: integer }[]
---@field file string as Neap's errors name it
---@field short string as Lua's errors name it
---@field line integer

local bytecode = {}

local FORMAT, TWO_SLOT_FRAMES, STRIPPED, FIRST_LETTER = 2, 8, 2, 7
local NAMES = [[
  ISLT ISGE ISLE ISGT ISEQV ISNEV ISEQS ISNES ISEQN ISNEN ISEQP ISNEP ISTC ISFC IST ISF ISTYPE ISNUM MOV NOT UNM LEN
  ADDVN SUBVN MULVN DIVVN MODVN ADDNV SUBNV MULNV DIVNV MODNV ADDVV SUBVV MULVV DIVVV MODVV POW CAT
  KSTR KCDATA KSHORT KNUM KPRI KNIL UGET USETV USETS USETN USETP UCLO FNEW
  TNEW TDUP GGET GSET TGETV TGETS TGETB TGETR TSETV TSETS TSETB TSETM TSETR
  CALLM CALL CALLMT CALLT ITERC ITERN VARG ISNEXT RETM RET RET0 RET1
  FORI JFORI FORL IFORL JFORL ITERL IITERL JITERL LOOP ILOOP JLOOP JMP]]

local function set_of(words)
  local set, list = {}, {}
  for word in words:gmatch "%S+" do
    set[word], list[#list + 1] = true, word
  end
  return set, list
end

local _, OPS = set_of(NAMES)
local JUMPS = set_of "JMP UCLO ISNEXT FORI FORL ITERL"
local WRITES_FROM_A = set_of "KNIL TSETM CALLM CALL CALLMT CALLT ITERC ITERN VARG ISNEXT RETM FORI FORL ITERL"
local WRITES_A = set_of("ISTC ISFC UGET FNEW TNEW TDUP GGET TGETV TGETS TGETB " .. NAMES:match "MOV.*KPRI")

local function leb128(bytes, at)
  local value, scale = 0, 1
  while bytes:byte(at) >= 128 do
    value, scale, at = value + (bytes:byte(at) - 128) * scale, scale * 128, at + 1
  end
  return value + bytes:byte(at) * scale, at + 1
end

---The bounds of the function itself, which follows those that it defines.
local function last_prototype(bytes, at)
  while true do
    local size, first = leb128(bytes, at)
    at = first + size
    if bytes:byte(at) == 0 then return first, at end
  end
end

local function read_locals(bytes, at, upvalues)
  for _ = 1, upvalues do
    at = bytes:find("\0", at, true) + 1
  end
  local locals, from = {}, 0
  while bytes:byte(at) ~= 0 do
    local stop = bytes:byte(at) < FIRST_LETTER and at or bytes:find("\0", at, true)
    local gap, length_at = leb128(bytes, stop + 1)
    local length, after = leb128(bytes, length_at)
    locals[#locals + 1] = { name = bytes:sub(at, stop - 1), from = from + gap, to = from + gap + length }
    from, at = from + gap, after
  end
  return locals
end

local function read_code(prototype, bytes, at, count)
  for pc = 1, count do
    local op, a, c, b = bytes:byte(at + pc * 4 - 4, at + pc * 4 - 1)
    local line = util.funcinfo(prototype.fn, pc).currentline
    local instruction = { op = OPS[op + 1] or "?", a = a, b = b, c = c, d = b * 256 + c, line = line }
    if JUMPS[instruction.op] then
      instruction.target = pc + 1 + instruction.d - 0x8000
      -- A generic `for` starts with a jump to its end. It is read as if that jump took each step.
      if instruction.op == "ITERL" then instruction.target = instruction.target - 1 end
      if instruction.target <= pc then prototype.loops[instruction.target] = true end
    end
    prototype.code[pc] = instruction
  end
end

---@param fn function written in Lua
---@return neap.Prototype? prototype nil if this LuaJIT's bytecode is of another format
function bytecode.read(fn)
  local bytes, info, source = string.dump(fn), util.funcinfo(fn), debug.getinfo(fn, "S")
  local flags, at = leb128(bytes, 5)
  if bytes:byte(4) ~= FORMAT or not ffi.abi "le" or bit.band(flags, STRIPPED) ~= 0 then return nil end
  local name_size, name_at = leb128(bytes, at)
  local first, stop = last_prototype(bytes, name_at + name_size)
  local sizes = {}
  at = first + 4
  for i = 1, 6 do
    if i <= 4 or sizes[4] > 0 then
      sizes[i], at = leb128(bytes, at)
    end
  end
  local count, debug_size, lines = sizes[3], sizes[4], sizes[6]
  local prototype = {
    fn = fn,
    code = {},
    loops = {},
    locals = {},
    params = info.params,
    variadic = info.isvararg,
    gap = bit.band(flags, TWO_SLOT_FRAMES) ~= 0 and 2 or 1,
    file = source.source:match "^@(.*)" or source.short_src,
    short = source.short_src,
    line = source.linedefined,
  }
  read_code(prototype, bytes, at, count)
  if debug_size > 0 then
    local line_size = lines < 256 and 1 or lines < 65536 and 2 or 4
    prototype.locals = read_locals(bytes, stop - debug_size + count * line_size, info.upvalues)
  end
  return prototype
end

---@param prototype neap.Prototype
---@param index integer
---@return number
function bytecode.number(prototype, index) return util.funck(prototype.fn, index) end

---A string, or the template of a table constructor.
---@param prototype neap.Prototype
---@param index integer
---@return any
function bytecode.constant(prototype, index) return util.funck(prototype.fn, -index - 1) end

local function local_name(prototype, pc, slot)
  for _, variable in ipairs(prototype.locals) do
    if variable.from <= pc and pc < variable.to then
      if slot == 0 then return variable.name end
      slot = slot - 1
    end
  end
end

---What Lua's own errors call the value in a slot.
---@param prototype neap.Prototype
---@param pc integer
---@param slot integer
---@return string? kind such as "local" or "field"
---@return string? name
function bytecode.slot_name(prototype, pc, slot)
  local name = local_name(prototype, pc, slot)
  if name then return "local", name end
  for at = pc - 1, 1, -1 do
    local ins = prototype.code[at]
    if WRITES_FROM_A[ins.op] and slot >= ins.a and (ins.op ~= "KNIL" or slot <= ins.d) then return nil end
    if WRITES_A[ins.op] and ins.a == slot then
      if ins.op == "MOV" then return bytecode.slot_name(prototype, at, ins.d) end
      if ins.op == "GGET" then return "global", bytecode.constant(prototype, ins.d) end
      if ins.op == "TGETS" then return "field", bytecode.constant(prototype, ins.c) end
      if ins.op == "UGET" then return "upvalue", (debug.getupvalue(prototype.fn, ins.d + 1)) end
      return nil
    end
  end
end

return bytecode
