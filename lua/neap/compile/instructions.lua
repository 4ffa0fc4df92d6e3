-- What each of LuaJIT's instructions does to the values in a frame, and adds to the program.
local bytecode = require "neap.code.bytecode"
local captures = require "neap.compile.captures"
local closures = require "neap.compile.closures"
local dump = require "neap.code.dump"
local flow = require "neap.compile.flow"
local maths = require "neap.compile.library.maths"
local operators = require "neap.compile.operators"
local reach = require "neap.code.reach"
local records = require "neap.compile.records"
local replacing = require "neap.compile.replacing"
local stored_tables = require "neap.code.stored_tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

require "neap.compile.library.basics"
require "neap.compile.library.format"
require "neap.compile.library.lists"
require "neap.compile.library.patterns"
require "neap.compile.library.strings"

local ANY, NUMBER = types.ANY, types.NUMBER
local set = flow.set

---@type table<string, fun(checker: neap.Checker, ins: table, frame: neap.Frame)>
local instructions = {}

function instructions.KCDATA(checker) checker:refuse "a 64-bit or complex literal can't be compiled; use a number" end

setmetatable(instructions, {
  __index = function(_, op)
    return function(checker) checker:refuse("this can't be compiled (%s)", op) end
  end,
})

local function constant(checker, index) return bytecode.constant(checker.frame.prototype.live, index) end
local function text(checker, index) return checker:constant(constant(checker, index)) end
local function number(checker, index) return types.number(bytecode.number(checker.frame.prototype.live, index)) end
local function primitive(_, index) return types.single(2 ^ index) end
local function slot(checker, index) return checker:get(index) end

-- ---- Constants, captures and closures ----

for op, read in pairs { KSTR = text, KNUM = number, KPRI = primitive, MOV = slot } do
  instructions[op] = function(checker, ins) set(checker, ins.a, read(checker, ins.d)) end
end

function instructions.KSHORT(checker, ins) set(checker, ins.a, types.number((ins.d + 0x8000) % 0x10000 - 0x8000)) end

function instructions.KNIL(checker, ins)
  for at = ins.a, ins.d do
    set(checker, at, types.none)
  end
end

function instructions.UGET(checker, ins, frame)
  local place = closures.upvalue(frame.callee, ins.d + 1)
  if place.fn then return set(checker, ins.a, captures.upvalue(checker, place.fn, place.place)) end
  local record = checker.records[place.record] or error(checker.DEAD_END)
  set(checker, ins.a, record[place.key] or types.none)
end

function instructions.GGET(checker, ins, frame)
  set(checker, ins.a, captures.global(checker, frame.callee.fn, constant(checker, ins.d)))
end

local function refuse_assignment(checker, name)
  checker:refuse("it assigns %s, which all rows share; use a local, a resource or ctx:reduce", name)
end

function instructions.GSET(checker, ins) refuse_assignment(checker, "the global " .. constant(checker, ins.d)) end

for op, read in pairs { USETV = slot, USETS = text, USETN = number, USETP = primitive } do
  instructions[op] = function(checker, ins, frame)
    local place = closures.upvalue(frame.callee, ins.a + 1)
    if place.fn then
      refuse_assignment(checker, "the captured variable " .. reach.upvalues(place.fn)[place.place].name)
    end
    checker:set_field(place.record, place.key, read(checker, ins.d))
  end
end

function instructions.FNEW(checker, ins) set(checker, ins.a, closures.make(checker, ins.child, ins.a)) end

function instructions.UCLO(checker, ins, frame)
  closures.close(checker, ins.a)
  frame.spreads[ins.target] = frame.spread
  if ins.target ~= frame.pc + 1 then flow.jump(checker, ins.target, true) end
end

-- ---- Arithmetic ----

local function define_arithmetic(op, metamethod, compute, operands_of)
  instructions[op] = function(checker, ins)
    set(checker, ins.a, operators.arithmetic(checker, metamethod, operands_of(checker, ins), compute))
  end
end

local function two_slots(checker, ins) return { checker:get(ins.b), checker:get(ins.c), slots = { ins.b, ins.c } } end
local function one_slot(checker, ins) return { checker:get(ins.d), checker:get(ins.d), slots = { ins.d, ins.d } } end

local OPERANDS = {
  VV = two_slots,
  VN = function(checker, ins) return { checker:get(ins.b), number(checker, ins.c), slots = { ins.b } } end,
  NV = function(checker, ins) return { number(checker, ins.c), checker:get(ins.b), slots = { [2] = ins.b } } end,
}

for _, name in ipairs { "add", "sub", "mul", "div", "mod" } do
  for suffix, operands_of in pairs(OPERANDS) do
    define_arithmetic(
      name:upper() .. suffix,
      "__" .. name,
      function(checker, a, b) return checker:op(name, a, b) end,
      operands_of
    )
  end
end

define_arithmetic("POW", "__pow", maths.power, two_slots)
define_arithmetic("UNM", "__unm", function(checker, a) return checker:op("neg", a) end, one_slot)

for op, name in pairs(require("neap.code.arithmetic").BIT_OPERATORS) do
  define_arithmetic(op, "(none)", function(checker, a, b)
    local second = op ~= "BNOT" and checker:op("tobit", b) or nil
    return checker:add { op = "frombit", checker:add { op = name, checker:op("tobit", a), second } }
  end, op == "BNOT" and one_slot or two_slots)
end

function instructions.NOT(checker, ins)
  set(checker, ins.a, checker:boolean(checker:is(checker:get(ins.d), types.FALSY)))
end

function instructions.CAT(checker, ins) set(checker, ins.a, operators.concatenate(checker, ins.b, ins.c)) end

-- ---- Tests, each of which governs the jump after it ----

---With `value`, that is known to be `yes` where the jump is taken, and `no` where it is not.
local function decide(checker, frame, condition, value, yes, no, copy_to)
  flow.jump(checker, frame.prototype.code[frame.pc + 1].target, condition, value and function(slots)
    slots[copy_to or -1] = copy_to and value
    checker.refine(slots, value, yes)
  end)
  if frame.slots and value then checker.refine(frame.slots, value, no) end
  -- Other paths may arrive at the jump itself, so this one goes round it.
  if frame.slots and frame.arriving[frame.pc + 1] then
    flow.jump(checker, frame.pc + 2, true)
  elseif not frame.arriving[frame.pc + 1] then
    frame.pc = frame.pc + 1
  end
end

local function test_kind(checker, frame, value, mask, copy_to)
  decide(
    checker,
    frame,
    checker:is(value, mask),
    value,
    types.narrow(value, mask),
    types.narrow(value, ANY - mask),
    copy_to
  )
end

local function define_test(yes, no, test)
  instructions[yes] = function(checker, ins, frame) decide(checker, frame, test(checker, ins)) end
  instructions[no] = function(checker, ins, frame)
    local condition, value, when_true, when_false = test(checker, ins)
    decide(checker, frame, checker:negate(condition), value, when_false, when_true)
  end
end

for _, test in ipairs { { "ISLT", "ISGE", "lt" }, { "ISLE", "ISGT", "le" } } do
  define_test(
    test[1],
    test[2],
    function(checker, ins) return operators.order(checker, test[3], checker:get(ins.a), checker:get(ins.d)) end
  )
end

for suffix, read in pairs { V = slot, N = number } do
  define_test(
    "ISEQ" .. suffix,
    "ISNE" .. suffix,
    function(checker, ins) return operators.equal(checker, checker:get(ins.a), read(checker, ins.d)) end
  )
end

-- `type(x) == "number"` tells what x is.
define_test("ISEQS", "ISNES", function(checker, ins)
  local value, other = checker:get(ins.a), text(checker, ins.d)
  local condition = operators.equal(checker, value, other)
  if not value.type_of then return condition, value, other, value end
  return condition, value.type_of, value.split(constant(checker, ins.d))
end)

function instructions.ISEQP(checker, ins, frame) test_kind(checker, frame, checker:get(ins.a), 2 ^ ins.d) end

function instructions.ISNEP(checker, ins, frame) test_kind(checker, frame, checker:get(ins.a), ANY - 2 ^ ins.d) end

for op, mask in pairs { IST = ANY - types.FALSY, ISF = types.FALSY } do
  instructions[op] = function(checker, ins, frame) test_kind(checker, frame, checker:get(ins.d), mask) end
  instructions[op .. "C"] = function(checker, ins, frame) test_kind(checker, frame, checker:get(ins.d), mask, ins.a) end
end

-- ---- Tables and views ----

---A value that has been indexed is no nil.
local function note_indexed(checker, frame, value)
  checker.refine(frame.slots, value, types.narrow(value, types.STRING + types.OBJECT))
end

---Whether all the objects that a value may be pass a test, and whether any does.
local function test_objects(value, test)
  local all, any = true, false
  for _, object in ipairs(value.objects or {}) do
    all, any = all and test(object), any or test(object)
  end
  return all, any
end

local function is_view(object) return object.assign end
local function is_table(object) return object.type == "table" end

---As stored_tables.after.
local function follow_stored(checker, ins, key, is_spent)
  local all_views, any_view = test_objects(checker:get(ins.b), is_view)
  local all_tables, any_table = test_objects(checker:get(ins.a), is_table)
  if not (any_view and any_table) then return end
  local view = operators.index(checker, checker:get(ins.b), key, ins.b)
  local function takes_over(part) return is_spent or part.view and part.list or part.whole or part.of end
  local all_take, any_takes = test_objects(view, takes_over)
  if not any_takes then return end
  if not (all_views and all_tables and all_take) then
    checker:refuse "it changes a table that it may have stored in a field; store it once it is complete"
  end
  set(checker, ins.a, replacing.note_read(checker, types.narrow(view, types.OBJECT)))
end

for suffix, read in pairs { V = slot, S = text, B = function(_, index) return types.number(index) end } do
  instructions["TGET" .. suffix] = function(checker, ins, frame)
    local container = checker:get(ins.b)
    local found = operators.index(checker, container, read(checker, ins.c), ins.b)
    note_indexed(checker, frame, container)
    set(checker, ins.a, replacing.note_read(checker, found))
  end
  instructions["TSET" .. suffix] = function(checker, ins, frame)
    operators.assign(checker, checker:get(ins.b), read(checker, ins.c), checker:get(ins.a), ins.b)
    note_indexed(checker, frame, checker:get(ins.b))
    local is_spent = stored_tables.of(frame.prototype.bytecode)[frame.pc]
    if is_spent ~= nil then follow_stored(checker, ins, read(checker, ins.c), is_spent) end
  end
end

function instructions.LEN(checker, ins) set(checker, ins.a, operators.length(checker, checker:get(ins.d), ins.d)) end

function instructions.TNEW(checker, ins)
  local array, bits = ins.d % 0x800, math.floor(ins.d / 0x800)
  set(checker, ins.a, records.new(checker, {}, array == 0x7ff and 0x801 or array, bits > 0 and 2 ^ bits or 0))
end

function instructions.TDUP(checker, ins)
  local template = constant(checker, ins.d)
  set(checker, ins.a, records.new(checker, template, bytecode.sizes(template)))
end

function instructions.TSETM(checker, ins, frame)
  local first, list, ragged =
    bytecode.number(frame.prototype.live, ins.d) - 2 ^ 52, checker:get(ins.a - 1), frame.spread.ragged
  local count = checker:op("sub", #frame.spread, ragged and ragged.missing or 0)
  local is_on_heap = list.object and list.object.is_on_heap
  if is_on_heap then list.object.reserve(checker, list, first, count) end
  for i, value in ipairs(frame.spread) do
    local function assign() operators.assign(checker, list, types.number(first + i - 1), value) end
    checker:branch(not is_on_heap or checker:op("le", i, count), assign, function() end)
  end
end

-- ---- Calls ----

---The values in some slots, and then those of `more`.
local function gather(checker, first, count, more)
  local values = { ragged = more and more.ragged }
  for i = 1, count do
    values[i] = checker:get(first + i - 1)
  end
  for i, value in ipairs(more or {}) do
    values[count + i] = checker:current(value)
  end
  return values
end

local function deliver(checker, first, results, wanted)
  local frame = checker.frame
  closures.reclaim(checker)
  for at = first, table.maxn(frame.slots) do
    frame.slots[at] = nil
  end
  frame.spread = results
  for i = 1, wanted or 0 do
    frame.slots[first + i - 1] = results[i] or types.none
    -- No row gets a value from `pairs` of a table that is only ever given nil.
    if frame.slots[first + i - 1].kinds == 0 then error(checker.DEAD_END) end
  end
end

local function wanted_by(ins) return ins.b > 0 and ins.b - 1 or nil end

local function call(checker, ins, count, more, wanted)
  return operators.call(checker, checker:get(ins.a), gather(checker, ins.a + bytecode.GAP, count, more), wanted, ins.a)
end

local function call_and_keep(checker, ins, count, more)
  deliver(checker, ins.a, call(checker, ins, count, more, wanted_by(ins)), wanted_by(ins))
end

local function call_and_return(checker, ins, frame, count, more)
  frame.leaving = true
  flow.finish(checker, call(checker, ins, count, more, frame.wanted))
end

function instructions.CALL(checker, ins) call_and_keep(checker, ins, ins.c - 1) end
function instructions.CALLM(checker, ins, frame) call_and_keep(checker, ins, ins.c, frame.spread) end
function instructions.CALLT(checker, ins, frame) call_and_return(checker, ins, frame, ins.d - 1) end
function instructions.CALLMT(checker, ins, frame) call_and_return(checker, ins, frame, ins.d, frame.spread) end

function instructions.VARG(checker, ins, frame)
  if not wanted_by(ins) then return deliver(checker, ins.a, frame.varargs) end
  for i = 1, wanted_by(ins) do
    set(checker, ins.a + i - 1, frame.varargs[i] or types.none)
  end
end

function instructions.RET(checker, ins) flow.finish(checker, gather(checker, ins.a, ins.d - 1)) end
function instructions.RETM(checker, ins, frame) flow.finish(checker, gather(checker, ins.a, ins.d, frame.spread)) end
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
  unrolling.start_for(checker, ins)
  -- As in world code, a loop never starts at -0.
  frame.slots[ins.a] = types.number(checker:op("add", frame.slots[ins.a].data, 0))
  frame.slots[ins.a + 3] = frame.slots[ins.a]
  flow.jump(checker, ins.target, checker:negate(goes_on(checker, ins.a)))
end

function instructions.FORL(checker, ins, frame)
  local from, step = checker:get(ins.a).data, checker:get(ins.a + 2).data
  local at = types.number(unrolling.ends_turn(frame) and from + step or checker:add { op = "add", from, step })
  frame.slots[ins.a], frame.slots[ins.a + 3] = at, at
  flow.jump(checker, ins.target, goes_on(checker, ins.a))
end

---The ITERC of the generic `for` that this instruction starts, if it starts one.
local function iteration_of(frame, ins)
  local code = frame.prototype.code
  return ins.op == "JMP"
    and code[ins.target].op == "ITERC"
    and code[ins.target + 1].target == frame.pc
    and code[ins.target]
end

---Lua reports an iterator's errors at the end of its loop.
local function call_iterator(checker, frame, pc, count, iterator, state, control)
  local start = frame.pc
  frame.pc = pc
  local outcome, results = checker:attempt(operators.call, checker, iterator, { state, control }, count)
  frame.pc = start
  checker.pass_on(outcome)
  local first = results[1] or types.none
  results[1] = types.not_nil(first)
  return checker:negate(checker:is(first, types.NIL)), function(_) return results, results[1] end
end

---Whether there is more, and a function for the values and the next control. An object with a `next` is an iterator of
---the compiler's own. An unrolled one may also say whether to skip this turn.
local function step_iterator(checker, frame, pc, count, iterator, state, control)
  local object, has_own = types.sole_object(iterator), false
  if object and object.next then return object.next(checker, state, control, iterator) end
  for _, alternative in ipairs(iterator.objects or {}) do
    has_own = has_own or alternative.next
  end
  if not has_own then return call_iterator(checker, frame, pc, count, iterator, state, control) end
  local merged = checker:dispatch(iterator, function(one)
    local more, take = step_iterator(checker, frame, pc, count, one, state, control)
    return checker:cases(2, function() return more end, function(case)
      if case == 2 then return {} end
      local results, next_control = take(count)
      return { next_control, unpack(results, 1, math.min(count, #results)) }
    end)
  end)
  local first = merged[2] or types.none
  merged[2] = types.not_nil(first)
  return checker:negate(checker:is(first, types.NIL)), function(_) return { unpack(merged, 2) }, merged[1] end
end

---Takes the next values of a generic `for`, or else goes on after the loop.
local function iterate(checker, frame, pc, ins)
  local more, take, is_skipped = step_iterator(checker, frame, pc, ins.b - 1, unpack(gather(checker, ins.a - 3, 3)))
  flow.jump(checker, pc + 2, checker:negate(more))
  if is_skipped then flow.jump(checker, pc + 1, is_skipped) end
  if not frame.slots then return end
  local results, next_control = take(ins.b - 1)
  deliver(checker, ins.a, results, ins.b - 1)
  frame.slots[ins.a - 1] = next_control
end

function instructions.ITERC() end

function instructions.ITERL(checker, ins) flow.jump(checker, ins.target, true) end

function instructions.JMP(checker, ins, frame)
  local iteration = iteration_of(frame, ins)
  if iteration then return iterate(checker, frame, ins.target, iteration) end
  flow.jump(checker, ins.target, true)
end

-- ---- After a refusal ----

local UNKNOWNS = {}
for i = 1, 250 do
  UNKNOWNS[i] = types.unknown
end

---Does what an instruction would, with unknown values, so that the rest of the body is checked too.
function instructions.go_on_unknown(checker, ins, frame)
  local op, iteration, either_way = ins.op, iteration_of(frame, ins), checker:add { op = "unknown" }
  if op:find "^IS" then
    decide(checker, frame, either_way, types.unknown, types.unknown, types.unknown, op:find "C$" and ins.a or nil)
  elseif iteration then
    flow.jump(checker, ins.target + 2, either_way)
    deliver(checker, iteration.a, UNKNOWNS, iteration.b - 1)
  elseif op == "FORI" then
    for at = ins.a, ins.a + 3 do
      frame.slots[at] = types.number(either_way)
    end
    flow.jump(checker, ins.target, either_way)
  elseif op == "CALL" or op == "CALLM" then
    deliver(checker, ins.a, { unpack(UNKNOWNS, 1, wanted_by(ins) or 8) }, wanted_by(ins))
  elseif op == "CALLT" or op == "CALLMT" then
    flow.finish(checker, { unpack(UNKNOWNS, 1, frame.wanted or 8) })
  elseif dump.WRITES_A[op] then
    set(checker, ins.a, types.unknown)
  end
end

return instructions
