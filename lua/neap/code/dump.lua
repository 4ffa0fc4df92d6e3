-- LuaJIT's bytecode dumps: parsing one into a tree of functions, and writing a tree back.
local bit = require "bit"
local buffer = require "string.buffer"

---@class neap.Instruction
---@field op string
---@field a integer
---@field d integer operands B and C together
---@field line integer
---@field target integer? where it jumps
---@field child integer? which of the `children` it makes

---One function's code, shared by all closures of it.
---@class neap.Bytecode
---@field flags integer
---@field params integer
---@field slots integer the size of its frame
---@field code neap.Instruction[]
---@field upvalues { name: string, is_local: boolean, index: integer, marks: integer }[] places in the parent
---@field locals { name: string, from: integer, to: integer }[]
---@field constants string as dumped
---@field object_count integer of the constants
---@field number_count integer
---@field first_line integer? nil if it was stripped
---@field line_count integer?
---@field children neap.Bytecode[] in the order in which it makes them
---@field header string of the dump, with the chunk's name

local dump = {}

-- A function is parsed or written sooner than a trace of that could be compiled.
jit.off(true, true)

local FORMAT, FIRST_LETTER, JUMP_BIAS, STRING_CONSTANT = 2, 7, 0x8000, 5
local LOCAL, IMMUTABLE = 0x8000, 0x4000

---The names of the instructions, in the order of their numbers.
dump.NAMES = [[
  ISLT ISGE ISLE ISGT ISEQV ISNEV ISEQS ISNES ISEQN ISNEN ISEQP ISNEP ISTC ISFC IST ISF ISTYPE ISNUM MOV NOT UNM LEN
  ADDVN SUBVN MULVN DIVVN MODVN ADDNV SUBNV MULNV DIVNV MODNV ADDVV SUBVV MULVV DIVVV MODVV POW CAT
  KSTR KCDATA KSHORT KNUM KPRI KNIL UGET USETV USETS USETN USETP UCLO FNEW
  TNEW TDUP GGET GSET TGETV TGETS TGETB TGETR TSETV TSETS TSETB TSETM TSETR
  CALLM CALL CALLMT CALLT ITERC ITERN VARG ISNEXT RETM RET RET0 RET1
  FORI JFORI FORL IFORL JFORL ITERL IITERL JITERL LOOP ILOOP JLOOP JMP BNOT BAND BOR BXOR BSHL BSHR BSAR]]

---@param words string
---@return table<string, integer> set with each word's place, from 0
function dump.set_of(words)
  local set, count = {}, 0
  for word in words:gmatch "%S+" do
    set[word], count = count, count + 1
  end
  return set
end

local NUMBERS, OPS = dump.set_of(dump.NAMES), {}
for name, number in pairs(NUMBERS) do
  OPS[number] = name
end
local JUMPS = dump.set_of "JMP UCLO ISNEXT FORI FORL ITERL LOOP"
dump.TESTS, dump.CALLS = dump.set_of(dump.NAMES:match "ISLT.*ISF "), dump.set_of "CALL CALLM CALLT CALLMT"

---The instructions that write slot A and no other.
dump.WRITES_A = dump.set_of(
  "ISTC ISFC UGET FNEW TNEW TDUP GGET TGETV TGETS TGETB TGETR "
    .. dump.NAMES:match "MOV.*KPRI"
    .. dump.NAMES:match " BNOT.*"
)

---@param instruction neap.Instruction
---@return integer
function dump.b(instruction) return bit.rshift(instruction.d, 8) end

---@param instruction neap.Instruction
---@return integer
function dump.c(instruction) return bit.band(instruction.d, 255) end

---The local variable in a slot at an instruction, and how many are in scope there. Stripped bytecode has none.
---@param fn neap.Bytecode
---@param pc integer
---@param slot integer?
---@return { name: string, from: integer, to: integer }?, integer
function dump.local_at(fn, pc, slot)
  local found, count = nil, 0
  for _, variable in ipairs(fn.locals) do
    if variable.from <= pc and pc < variable.to then
      found, count = count == slot and variable or found, count + 1
    end
  end
  return found, count
end

local function line_size(lines) return lines < 256 and 1 or lines < 65536 and 2 or 4 end

-- ---- Parsing ----

local function unreadable()
  local message = "this Neap can't read the bytecode of %s; use a later Neap"
  error(message:format(jit.version), 0)
end

local function leb128(bytes, at)
  local value, scale = 0, 1
  while bytes:byte(at) >= 128 do
    value, scale, at = value + (bytes:byte(at) - 128) * scale, scale * 128, at + 1
  end
  return value + bytes:byte(at) * scale, at + 1
end

local function little_endian(bytes, at, size)
  local low, high = bytes:byte(at, at + 1)
  if size == 4 then return low + high * 256 + little_endian(bytes, at + 2, 2) * 65536 end
  return size == 1 and low or low + high * 256
end

local function parse_names(fn, bytes, at)
  for _, upvalue in ipairs(fn.upvalues) do
    local stop = bytes:find("\0", at, true)
    upvalue.name, at = bytes:sub(at, stop - 1), stop + 1
  end
  local from = 0
  while bytes:byte(at) ~= 0 do
    -- A loop's hidden variables are named by one low byte.
    local is_hidden = bytes:byte(at) < FIRST_LETTER
    local stop = is_hidden and at or bytes:find("\0", at, true)
    local gap, length_at = leb128(bytes, stop + 1)
    local length, after = leb128(bytes, length_at)
    from = from + gap
    fn.locals[#fn.locals + 1] = { name = bytes:sub(at, is_hidden and at or stop - 1), from = from, to = from + length }
    at = after
  end
end

local function parse_code(fn, bytes, at, count, lines_at)
  local size, made = fn.first_line and line_size(fn.line_count), 0
  for pc = 1, count do
    local number, a, c, b = bytes:byte(at + pc * 4 - 4, at + pc * 4 - 1)
    local op, d = OPS[number] or unreadable(), b * 256 + c
    local line = size and fn.first_line + little_endian(bytes, lines_at + (pc - 1) * size, size) or 0
    fn.code[pc] = { op = op, a = a, d = d, line = line }
    if JUMPS[op] then fn.code[pc].target = pc + 1 + d - JUMP_BIAS end
    if op == "FNEW" then
      made = made + 1
      fn.code[pc].child = made
    end
  end
  return made
end

local function parse_function(bytes, at, stop, stack)
  local flags, params, slots, upvalue_count = bytes:byte(at, at + 3)
  local fn = { flags = flags, params = params, slots = slots, code = {}, upvalues = {}, locals = {}, children = {} }
  local count, debug_size
  fn.object_count, at = leb128(bytes, at + 4)
  fn.number_count, at = leb128(bytes, at)
  count, at = leb128(bytes, at)
  debug_size, at = leb128(bytes, at)
  if debug_size > 0 then
    fn.first_line, at = leb128(bytes, at)
    fn.line_count, at = leb128(bytes, at)
  end
  for i = parse_code(fn, bytes, at, count, stop - debug_size), 1, -1 do
    fn.children[i] = table.remove(stack)
  end
  at = at + count * 4
  for i = 1, upvalue_count do
    local word = little_endian(bytes, at + i * 2 - 2, 2)
    fn.upvalues[i] = { name = "", is_local = word >= LOCAL, index = word % 256, marks = bit.band(word, IMMUTABLE) }
  end
  fn.constants = bytes:sub(at + upvalue_count * 2, stop - debug_size - 1)
  if debug_size > 0 then parse_names(fn, bytes, stop - debug_size + count * line_size(fn.line_count)) end
  return fn
end

---The code comes from string.dump, which undoes what the JIT has patched into it.
---@param fn function written in Lua
---@return neap.Bytecode
function dump.parse(fn)
  local bytes, stack = string.dump(fn), {}
  if bytes:byte(4) ~= FORMAT then unreadable() end
  local name_size, name_at = leb128(bytes, (select(2, leb128(bytes, 5))))
  local at = name_at + name_size
  local header = bytes:sub(1, at - 1)
  while bytes:byte(at) ~= 0 do
    local size, first = leb128(bytes, at)
    at = first + size
    local parsed = parse_function(bytes, first, at, stack)
    parsed.header, stack[#stack + 1] = header, parsed
  end
  return stack[1]
end

-- ---- Writing ----

local char, floor = string.char, math.floor

local function put_leb128(out, number)
  while number >= 128 do
    out:put(char(number % 128 + 128))
    number = floor(number / 128)
  end
  return out:put(char(number))
end

---Gives a function one more constant, and returns its number. They are dumped from the last.
---@param fn neap.Bytecode
---@param text string
---@return integer
function dump.add_string(fn, text)
  fn.constants = put_leb128(buffer.new(), STRING_CONSTANT + #text):put(text, fn.constants):tostring()
  fn.object_count = fn.object_count + 1
  return fn.object_count - 1
end

local function put_little_endian(out, number, size)
  out:put(char(number % 256))
  if size > 1 then put_little_endian(out, floor(number / 256), size - 1) end
end

local function write_debug(fn)
  local out, size, from = buffer.new(), line_size(fn.line_count), 0
  for _, instruction in ipairs(fn.code) do
    put_little_endian(out, instruction.line - fn.first_line, size)
  end
  for _, upvalue in ipairs(fn.upvalues) do
    out:put(upvalue.name, "\0")
  end
  for _, variable in ipairs(fn.locals) do
    out:put(variable.name, variable.name:byte() < FIRST_LETTER and "" or "\0")
    put_leb128(put_leb128(out, variable.from - from), variable.to - variable.from)
    from = variable.from
  end
  return out:put "\0"
end

local function write_function(whole, fn)
  for _, child in ipairs(fn.children) do
    write_function(whole, child)
  end
  local out, names = buffer.new(), fn.first_line and write_debug(fn) or ""
  out:put(char(fn.flags, fn.params, fn.slots, #fn.upvalues))
  for _, number in ipairs { fn.object_count, fn.number_count, #fn.code, #names, fn.first_line, fn.line_count } do
    put_leb128(out, number)
  end
  for pc, instruction in ipairs(fn.code) do
    local d = instruction.target and instruction.target - pc - 1 + JUMP_BIAS or instruction.d
    if d < 0 or d > 0xffff then error({ line = instruction.line }, 0) end
    out:put(char(NUMBERS[instruction.op], instruction.a, d % 256, floor(d / 256)))
  end
  for _, upvalue in ipairs(fn.upvalues) do
    put_little_endian(out, upvalue.index + upvalue.marks + (upvalue.is_local and LOCAL or 0), 2)
  end
  out:put(fn.constants, names)
  put_leb128(whole, #out):put(out)
end

---Raises `{ line = }` if a jump is too long for its instruction.
---@param fn neap.Bytecode
---@return string
function dump.write(fn)
  local whole = buffer.new():put(fn.header)
  write_function(whole, fn)
  return whole:put("\0"):tostring()
end

return dump
