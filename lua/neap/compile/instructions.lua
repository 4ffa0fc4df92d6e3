-- What each of LuaJIT's instructions does to the values in a frame, and adds to the program.
--
-- An object takes part through its own functions: `index`, `assign`, `length`, `call` and `next`.
local bit = require "bit"
local bytecode = require "neap.code.bytecode"
local captures = require "neap.compile.captures"
local flow = require "neap.compile.flow"
local library = require "neap.compile.library"
local literals = require "neap.compile.literals"
local reach = require "neap.code.reach"
local types = require "neap.compile.types"
local ANY, NUMBER, OBJECT, TABLE = types.ANY, types.NUMBER, types.OBJECT, types.TABLE

---@type table<string, fun(checker: neap.Checker, ins: table, frame: neap.Frame)>
local instructions = {}

local REFUSALS = {
  FNEW = "a function is made here; define it outside the body",
  VARG = "... can't be compiled; name the arguments",
  KCDATA = "a 64-bit or complex literal can't be compiled",
}
setmetatable(instructions, {
  __index = function(_, op)
    return function(checker) checker:refuse("%s", REFUSALS[op] or ("this can't be compiled (%s)"):format(op)) end
  end,
})

local function text(checker, index) return checker:constant(bytecode.constant(checker.frame.prototype.fn, index)) end
local function number(checker, index) return types.number(bytecode.number(checker.frame.prototype.fn, index)) end
local function primitive(_, index) return types.single(2 ^ index) end
local function slot(checker, index) return checker:get(index) end

-- ---- Constants and captures ----

for op, read in pairs { KSTR = text, KNUM = number, KPRI = primitive, MOV = slot } do
  instructions[op] = function(checker, ins, frame) frame.slots[ins.a] = read(checker, ins.d) end
end

function instructions.KSHORT(_, ins, frame) frame.slots[ins.a] = types.number((ins.d + 0x8000) % 0x10000 - 0x8000) end

function instructions.KNIL(_, ins, frame)
  for at = ins.a, ins.d do
    frame.slots[at] = types.none
  end
end

function instructions.UGET(checker, ins, frame)
  frame.slots[ins.a] = captures.upvalue(checker, frame.prototype.fn, ins.d + 1)
end

function instructions.GGET(checker, ins, frame)
  frame.slots[ins.a] = captures.global(checker, frame.prototype.fn, bytecode.constant(frame.prototype.fn, ins.d))
end

local function refuse_assignment(checker, name)
  checker:refuse("it assigns %s, which all rows share; use a resource or ctx:reduce", name)
end

function instructions.GSET(checker, ins, frame)
  refuse_assignment(checker, "the global " .. bytecode.constant(frame.prototype.fn, ins.d))
end

for _, op in ipairs { "USETV", "USETS", "USETN", "USETP" } do
  instructions[op] = function(checker, ins, frame)
    refuse_assignment(checker, "the captured variable " .. reach.upvalues(frame.prototype.fn)[ins.a + 1].name)
  end
end

-- ---- Arithmetic ----

local function term(checker, index) return checker:operand(index, NUMBER, "perform arithmetic on").data end

local function arithmetic(checker, op, left, right) return types.number(checker:op(op, left, right)) end

for _, name in ipairs { "ADD", "SUB", "MUL", "DIV", "MOD" } do
  local op = name:lower()
  instructions[name .. "VN"] = function(checker, ins, frame)
    frame.slots[ins.a] = arithmetic(checker, op, term(checker, ins.b), number(checker, ins.c).data)
  end
  instructions[name .. "NV"] = function(checker, ins, frame)
    frame.slots[ins.a] = arithmetic(checker, op, number(checker, ins.c).data, term(checker, ins.b))
  end
  instructions[name .. "VV"] = function(checker, ins, frame)
    frame.slots[ins.a] = arithmetic(checker, op, term(checker, ins.b), term(checker, ins.c))
  end
end

function instructions.POW(checker, ins, frame)
  frame.slots[ins.a] = types.number(library.power(checker, term(checker, ins.b), term(checker, ins.c)))
end

for op, name in pairs(require("neap.code.arithmetic").BIT_OPERATORS) do
  instructions[op] = function(checker, ins, frame)
    local operands = op == "BNOT" and { ins.d } or { ins.b, ins.c }
    for i, index in ipairs(operands) do
      operands[i] = checker:op("tobit", checker:operand(index, NUMBER, "perform arithmetic on").data)
    end
    frame.slots[ins.a] = types.number(checker:add { op = "frombit", checker:op(name, unpack(operands)) })
  end
end

function instructions.UNM(checker, ins, frame)
  frame.slots[ins.a] = types.number(checker:op("neg", term(checker, ins.d)))
end

function instructions.NOT(checker, ins, frame)
  frame.slots[ins.a] = checker:boolean(checker:is(checker:get(ins.d), types.FALSY))
end

function instructions.CAT(checker, ins, frame)
  local parts = {}
  for at = ins.b, ins.c do
    parts[#parts + 1] = checker:get(at)
  end
  frame.slots[ins.a] = library.concatenate(checker, parts)
end

-- ---- Tests, each of which governs the jump after it ----

local function narrow(slots, value, mask)
  local narrowed = types.narrow(value, mask)
  for at, held in pairs(slots) do
    if held == value then slots[at] = narrowed end
  end
end

---With `value`, the jump is taken just when that is of the kinds in `mask`.
local function decide(checker, frame, condition, value, mask, copy_to)
  flow.jump(checker, frame.prototype.code[frame.pc + 1].target, condition, value and function(slots)
    slots[copy_to or -1] = copy_to and value
    narrow(slots, value, mask)
  end)
  if frame.slots and value then narrow(frame.slots, value, ANY - mask) end
  -- Other paths may arrive at the jump itself, so this one goes round it.
  if frame.slots and frame.arriving[frame.pc + 1] then
    flow.jump(checker, frame.pc + 2, true)
  elseif not frame.arriving[frame.pc + 1] then
    frame.pc = frame.pc + 1
  end
end

local function test_kind(checker, frame, value, mask, copy_to)
  decide(checker, frame, checker:is(value, mask), value, mask, copy_to)
end

local TYPE_NAMES = { [types.NIL] = "nil", [types.BOOLEAN] = "boolean", [NUMBER] = "number" }

local function order(checker, op, left, right)
  for _, value in ipairs { left, right } do
    if not (types.must(value, types.SIMPLE + NUMBER) and types.may(value, NUMBER)) then
      checker:refuse "only numbers can be compared with <, <=, > and >="
    end
  end
  for _, a in ipairs { types.NIL, types.BOOLEAN, NUMBER } do
    for _, b in ipairs { types.NIL, types.BOOLEAN, NUMBER } do
      if (a ~= NUMBER or b ~= NUMBER) and types.may(left, a) and types.may(right, b) then
        local what = (a == b and "two %s values" or "%s with %s"):format(TYPE_NAMES[a], TYPE_NAMES[b])
        local condition = checker:all(checker:is(left, a), checker:is(right, b))
        checker:fail(condition, { checker:where "short", "attempt to compare ", what })
      end
    end
  end
  return checker:op(op, left.data, right.data)
end

local function equal(checker, left, right)
  ---@type neap.Operand
  local condition = false
  for _, kind in ipairs(types.list(bit.band(left.kinds, right.kinds))) do
    local both = checker:all(checker:is(left, kind), checker:is(right, kind))
    if kind >= NUMBER then both = checker:all(both, checker:op("eq", left.data, right.data)) end
    condition = checker:any(condition, both)
  end
  for _, pair in ipairs { { left, right }, { right, left } } do
    if types.may(pair[1], OBJECT) and not types.must(pair[2], types.SIMPLE) then
      checker:refuse "a view, function or joined string can only be compared with nil; compare ids or fields"
    end
  end
  return condition
end

local function define_test(yes, no, test)
  instructions[yes] = function(checker, ins, frame) decide(checker, frame, test(checker, ins)) end
  instructions[no] = function(checker, ins, frame) decide(checker, frame, checker:negate(test(checker, ins))) end
end

for _, test in ipairs { { "ISLT", "ISGE", "lt" }, { "ISLE", "ISGT", "le" } } do
  define_test(
    test[1],
    test[2],
    function(checker, ins) return order(checker, test[3], checker:get(ins.a), checker:get(ins.d)) end
  )
end

for suffix, read in pairs { V = slot, S = text, N = number } do
  define_test(
    "ISEQ" .. suffix,
    "ISNE" .. suffix,
    function(checker, ins) return equal(checker, checker:get(ins.a), read(checker, ins.d)) end
  )
end

function instructions.ISEQP(checker, ins, frame) test_kind(checker, frame, checker:get(ins.a), 2 ^ ins.d) end
function instructions.ISNEP(checker, ins, frame) test_kind(checker, frame, checker:get(ins.a), ANY - 2 ^ ins.d) end

for op, mask in pairs { IST = ANY - types.FALSY, ISF = types.FALSY } do
  instructions[op] = function(checker, ins, frame) test_kind(checker, frame, checker:get(ins.d), mask) end
  instructions[op .. "C"] = function(checker, ins, frame) test_kind(checker, frame, checker:get(ins.d), mask, ins.a) end
end

-- ---- Tables and views ----

---@return neap.Value
---@return function
local function container(checker, index, action, method)
  local value = checker:operand(index, OBJECT + TABLE, action)
  if value.kinds == TABLE then return value, captures.TABLE[method] end
  if value.kinds ~= OBJECT or not value.object[method] then
    checker:refuse("a compiled body can't %s %s", action, value.object.label)
  end
  return value, value.object[method]
end

for suffix, read in pairs { V = slot, S = text, B = function(_, index) return types.number(index) end } do
  instructions["TGET" .. suffix] = function(checker, ins, frame)
    local value, index = container(checker, ins.b, "index", "index")
    narrow(frame.slots, frame.slots[ins.b], value.kinds)
    frame.slots[ins.a] = index(checker, value, read(checker, ins.c))
  end
  instructions["TSET" .. suffix] = function(checker, ins)
    local value, assign = container(checker, ins.b, "index", "assign")
    assign(checker, value, read(checker, ins.c), checker:get(ins.a))
  end
end

function instructions.LEN(checker, ins, frame)
  local value, length = container(checker, ins.d, "get length of", "length")
  frame.slots[ins.a] = types.number(length(checker, value))
end

function instructions.TNEW(checker, ins, frame) frame.slots[ins.a] = literals.new(checker, {}) end

function instructions.TDUP(checker, ins, frame)
  frame.slots[ins.a] = literals.new(checker, bytecode.constant(frame.prototype.fn, ins.d))
end

function instructions.TSETM(checker, ins, frame)
  local first = bytecode.number(frame.prototype.fn, ins.d) - 2 ^ 52
  for i = 0, frame.spread - 1 do
    local literal = checker:get(ins.a - 1)
    literal.object.assign(checker, literal, types.number(first + i), checker:get(ins.a + i))
  end
end

-- ---- Calls ----

local function gather(checker, first, count)
  local values = {}
  for i = 1, count do
    values[i] = checker:get(first + i - 1)
  end
  return values
end

local function call(checker, ins, frame, count, wanted)
  local callee = checker:operand(ins.a, OBJECT, "call").object --[[@as table]]
  local arguments = gather(checker, ins.a + bytecode.GAP, count)
  if callee.call then return callee.call(checker, arguments) end
  local prototype = callee.fn and flow.prototype(checker, callee.fn)
  if not prototype then
    local _, name = bytecode.slot_name(frame.prototype.fn, frame.pc, ins.a)
    checker:refuse("it calls %s, which can't be compiled", name or callee.label)
  end
  return flow.call(checker, prototype --[[@as neap.Prototype]], arguments, wanted, instructions)
end

local function deliver(frame, first, results, wanted)
  for at = first, table.maxn(frame.slots) do
    frame.slots[at] = nil
  end
  frame.spread = #results
  for i = 1, wanted or #results do
    frame.slots[first + i - 1] = results[i] or types.none
  end
end

local function call_and_keep(checker, ins, frame, count)
  local wanted = ins.b > 0 and ins.b - 1 or nil
  local results = call(checker, ins, frame, count, wanted)
  if results then return deliver(frame, ins.a, results, wanted) end
  frame.slots = nil
end

local function call_and_return(checker, ins, frame, count)
  frame.leaving = true
  local results = call(checker, ins, frame, count, frame.wanted)
  frame.leaving = nil
  if results then flow.finish(checker, results) end
  frame.slots = nil
end

function instructions.CALL(checker, ins, frame) call_and_keep(checker, ins, frame, ins.c - 1) end
function instructions.CALLM(checker, ins, frame) call_and_keep(checker, ins, frame, ins.c + frame.spread) end
function instructions.CALLT(checker, ins, frame) call_and_return(checker, ins, frame, ins.d - 1) end
function instructions.CALLMT(checker, ins, frame) call_and_return(checker, ins, frame, ins.d + frame.spread) end

function instructions.RET(checker, ins) flow.finish(checker, gather(checker, ins.a, ins.d - 1)) end
function instructions.RETM(checker, ins, frame) flow.finish(checker, gather(checker, ins.a, ins.d + frame.spread)) end
instructions.RET0, instructions.RET1 = instructions.RET, instructions.RET

-- ---- Loops ----

function instructions.LOOP() end

local function goes_on(checker, base)
  local at, limit, step = checker:get(base).data, checker:get(base + 1).data, checker:get(base + 2).data
  local known = types.known(step)
  if known and known > 0 then return checker:op("le", at, limit) end
  if known and known < 0 then return checker:op("le", limit, at) end
  local down = checker:op("lt", step, 0)
  local up = checker:all(checker:negate(down), checker:op("le", at, limit))
  return checker:any(up, checker:all(down, checker:op("le", limit, at)))
end

function instructions.FORI(checker, ins, frame)
  for i, part in ipairs { "initial value", "limit", "step" } do
    local function complain() return ("'for' %s must be a number"):format(part) end
    frame.slots[ins.a + i - 1] = checker:expect(checker:get(ins.a + i - 1), NUMBER, complain, "short")
  end
  frame.slots[ins.a + 3] = frame.slots[ins.a]
  flow.jump(checker, ins.target, checker:negate(goes_on(checker, ins.a)))
end

function instructions.FORL(checker, ins, frame)
  local at = types.number(checker:add { op = "add", checker:get(ins.a).data, checker:get(ins.a + 2).data })
  frame.slots[ins.a], frame.slots[ins.a + 3] = at, at
  flow.jump(checker, ins.target, goes_on(checker, ins.a))
end

---Takes the next values of a generic `for`, or else goes on after the loop.
local function iterate(checker, frame, pc)
  local ins = frame.prototype.code[pc]
  local iterator = checker:get(ins.a - 3)
  if not (iterator.kinds == OBJECT and iterator.object.next) then
    checker:refuse "a compiled `for … in` takes one of ctx's searches, or ipairs of a captured table"
  end
  local more, take = iterator.object.next(checker, checker:get(ins.a - 2), checker:get(ins.a - 1))
  flow.jump(checker, pc + 2, checker:negate(more))
  if not frame.slots then return end
  local results, control = take(ins.b - 1)
  deliver(frame, ins.a, results, ins.b - 1)
  frame.slots[ins.a - 1] = control
end

function instructions.ITERC() end
function instructions.ITERL(checker, ins) flow.jump(checker, ins.target, true) end

function instructions.JMP(checker, ins, frame)
  local code = frame.prototype.code
  if code[ins.target].op == "ITERC" and code[ins.target + 1].target == frame.pc then
    return iterate(checker, frame, ins.target)
  end
  flow.jump(checker, ins.target, true)
end

return instructions
