-- Rewrites a function's bytecode as world code. The result computes what the original does, but that:
--
-- * `^` and the bit operators call Neap's own functions, and the step of a numeric `for` is never -0 or a negative NaN;
-- * where LuaJIT keeps integers apart, a product or a negation is of doubles, so that it can be -0;
-- * a numeric `for` never starts at -0, and ends at a NaN, also in a trace;
-- * a string's methods, such as `sub`, are those of the world's library;
-- * each loop reads a flag, so that a trace of it exits once its deadline has passed;
-- * the table constructor of a command is flattened, as flatten.lua says;
-- * a local table that is stored in a field and then changed gives way to the view, as stored_tables.lua says;
-- * each callee is first looked up in a table, which gives the world's form of a host's function.
--
-- The added code reaches what it needs through hidden upvalues, which come before the function's own.
local conversions = require "neap.code.conversions"
local dump = require "neap.code.dump"
local flatten = require "neap.code.flatten"
local numbers = require "neap.base.numbers"
local stored_tables = require "neap.code.stored_tables"
local tables = require "neap.base.tables"

local rewrite = {}

-- As in dump.lua, traces would cost more than they save.
jit.off(true, true)

---The hidden upvalues: the table of helpers, a table for the poll's dummy stores, and two tables that map callees.
rewrite.HIDDEN = { "(helpers)", "(sink)", "(callees)", "(upvalue callees)" }
local HELPERS, SINK, CALLEES, UPVALUE_CALLEES = 0, 1, 2, 3

---The places in the table of helpers. `TESTED` maps callees whose result is only tested, and `METHODS` those of
---strings.
rewrite.FLAG, rewrite.STEP, rewrite.TESTED, rewrite.START, rewrite.METHODS = 0, 1, 2, 11, 12

---The places of the helpers that stand in for operators.
rewrite.OPERATORS = { POW = 3, BNOT = 4, BAND = 5, BOR = 6, BXOR = 7, BSHL = 8, BSHR = 9, BSAR = 10 }
if numbers.ARE_DUAL then rewrite.OPERATORS.MULVV, rewrite.OPERATORS.UNM = 13, 14 end

---The place of the helper that tells whether a numeric `for` has no turn.
rewrite.IS_EMPTY = 15

---The places of literals.helpers and stored_tables.after.
rewrite.LITERALS, rewrite.STORED = 16, 17

---The methods of strings that world code has its own of.
rewrite.OWN_METHODS = dump.set_of("sub byte " .. conversions.METHODS)

local HAS_CHILD, CHILD_CONSTANT, MOST_SLOTS = 1, "\0", 250
local TESTS, CALLS = dump.TESTS, dump.CALLS
local COPYING_TESTS = dump.set_of "ISTC ISFC"
local ENDS = dump.set_of "RET RET0 RET1 RETM CALLT CALLMT"
local SETS_UPVALUE = dump.set_of "USETV USETS USETN USETP"
local NAMED_LOADS = dump.set_of "MOV GGET UGET TGETS"
local LIBRARIES = dump.set_of "math bit string table"
local UNARY, SCALINGS = dump.set_of "BNOT UNM", dump.set_of "MULVN MULNV"
local NUMBERS = dump.set_of "KSHORT KNUM"
local b_of, c_of, max, min = dump.b, dump.c, math.max, math.min

-- ---- Free slots ----

---The first free slot after an instruction: for the next one, and for where it jumps. Nil where it doesn't go.
local function tops_after(ins, top)
  local op, a = ins.op, ins.a
  if op == "JMP" or op == "ISNEXT" then return nil, min(top, a) end
  if op == "UCLO" then return nil, top end
  if op == "FORI" then return a + 4, a end
  if op == "FORL" then return a, a + 4 end
  if op == "ITERL" then return a - 3, top end
  if op == "LOOP" then return min(top, a) end
  if op == "CAT" then return max(b_of(ins), a + 1) end
  if op == "KNIL" then return max(top, ins.d + 1) end
  if op == "VARG" then return max(top, a + b_of(ins) - 1) end
  if ENDS[op] then return nil end
  if CALLS[op] or op == "ITERC" or op == "ITERN" then return a + max(b_of(ins) - 1, 0) end
  return dump.WRITES_A[op] and max(top, a + 1) or top
end

---The first free slot before each reachable instruction. It must be exact, not only large enough: the JIT treats every
---slot below a written one as a value, and a call leaves frame data in the slots above its results.
local function find_tops(fn)
  local code, tops, again = fn.code, { fn.params }, true
  local function arrive(from, pc, top)
    if not top or top >= (tops[pc] or math.huge) then return end
    tops[pc], again = top, again or pc <= from
  end
  while again do
    again = false
    for pc, ins in ipairs(code) do
      if tops[pc] then
        local onward, jumping = tops_after(ins, tops[pc])
        -- The jump of `x or y` carries a copy of x, in a slot that its own operand counts as free.
        local test = code[pc - 1]
        if jumping and test and COPYING_TESTS[test.op] then jumping = max(jumping, test.a + 1) end
        arrive(pc, pc + 1, onward)
        arrive(pc, ins.target, jumping)
        if TESTS[ins.op] then arrive(pc, pc + 2, tops[pc]) end
      end
    end
  end
  return tops
end

-- ---- What is added ----

local function op2(op, a, d) return { op = op, a = a, d = d } end
local function op3(op, a, b, c) return op2(op, a, b * 256 + c) end
local function skip(top, count) return { op = "JMP", a = top, d = 0, skips = count } end

local function helper(top, place) return op2("UGET", top, HELPERS), op3("TGETB", top, top, place) end

-- The instructions that poll the deadline flag. A trace guards the type of each load, so it exits when the flag turns
-- from false to true. The last store, to a table that may alias the helpers, stops LuaJIT from hoisting the load out of
-- the loop. The store before it, of another value, stops LuaJIT from removing the last as redundant.
local function poll(top)
  local get_helpers, get_flag = helper(top, rewrite.FLAG)
  return {
    get_helpers,
    get_flag,
    op2("UGET", top + 1, SINK),
    op2("KSHORT", top + 2, 0),
    op3("TSETB", top + 2, top + 1, rewrite.FLAG),
    op3("TSETB", top, top + 1, rewrite.FLAG),
  }
end

-- The helper returns nil for what is not two numbers. The original then runs, with its metamethods and its errors.
local function operator(top, ins)
  local stub = { helper(top, rewrite.OPERATORS[SCALINGS[ins.op] and "MULVV" or ins.op]) }
  for _, added in ipairs {
    op2("MOV", top + 2, UNARY[ins.op] and ins.d or b_of(ins)),
    op2(SCALINGS[ins.op] and "KNUM" or "MOV", top + 3, c_of(ins)),
    op3("CALL", top, 2, 3),
    op2("IST", 0, top),
    skip(top + 1, 2),
    op2(ins.op, ins.a, ins.d),
    skip(max(top, ins.a + 1), 1),
  } do
    stub[#stub + 1] = added
  end
  return stub, op2("MOV", ins.a, top)
end

local KEY_LOADS = { TSETV = "MOV", TSETS = "KSTR", TSETB = "KSHORT" }

local function store_table(top, ins, is_spent)
  local stub = { op2(ins.op, ins.a, ins.d), helper(top, rewrite.STORED) }
  stub[4], stub[5] = op2("MOV", top + 2, b_of(ins)), op2(KEY_LOADS[ins.op], top + 3, c_of(ins))
  stub[6], stub[7] = op2("MOV", top + 4, ins.a), op2("KPRI", top + 5, is_spent and 2 or 1)
  stub[8] = op3("CALL", top, 2, 5)
  return stub, op2("MOV", ins.a, top)
end

local function normalise(top, slot, place)
  local get_helpers, get_helper = helper(top, place)
  return { get_helpers, get_helper, op2("MOV", top + 2, slot), op3("CALL", top, 2, 2), op2("MOV", slot, top) }
end

-- A trace that was recorded leaving a `for` tests for "past the limit", and so takes a NaN into the body.
local function leave_at_nan(top, slot, loop)
  return { op2("ISNEV", slot, slot), { op = "JMP", a = top, d = 0, target = loop.target } }
end

-- On ARM, the LuaJIT of January 2023 takes one turn of an empty loop over fractions, once that loop has been traced.
local function leave_if_empty(top, loop)
  local stub = { helper(top, rewrite.IS_EMPTY) }
  for i = 0, 2 do
    stub[#stub + 1] = op2("MOV", top + 2 + i, loop.a + i)
  end
  stub[#stub + 1] = op3("CALL", top, 2, 4)
  stub[#stub + 1] = op2("IST", 0, top)
  stub[#stub + 1] = { op = "JMP", a = top, d = 0, target = loop.target }
  return stub
end

-- Replaces the list of a flattened constructor, which is a call's last argument, with what its helper gives.
local function finish_literal(callee, list, shape)
  local top = list + 1
  local stub = { helper(top, rewrite.LITERALS) }
  stub[3], stub[4] = op2("KSTR", top + 1, shape), op3("TGETV", top, top, top + 1)
  for i, slot in ipairs { callee, callee + 2, list - 1, list } do
    stub[#stub + 1] = op2("MOV", top + 1 + i, slot)
  end
  stub[#stub + 1] = op3("CALL", top, 2, 5)
  stub[#stub + 1] = op2("MOV", list, top)
  return stub
end

-- Looks up a callee. LuaJIT's errors name a callee from the last instruction that wrote its slot, so the original load,
-- with the MOV that marks a method call, is repeated as dead code after the lookup.
local function look_up(top, slot, stub, loads)
  stub[#stub + 1] = op3("TGETV", slot, top, slot)
  if loads[1] then stub[#stub + 1] = skip(top, #loads) end
  for _, ins in ipairs(loads) do
    stub[#stub + 1] = op2(ins.op, ins.a, ins.d)
  end
  return stub
end

-- Looks up the iterator of a generic `for`. LuaJIT's errors would name it from the last write of the first free slot,
-- so that write is one that gives no name.
local function look_up_iterator(top, slot)
  return { op2("UGET", top, CALLEES), op3("TGETV", top, top, slot), op2("MOV", slot, top) }
end

-- ---- Where it goes ----

---Where an instruction was written. A `return` that comes before a function's first closure is moved to the end, and a
---UCLO that jumps there takes its place.
local function written_at(code, pc)
  for at = 1, ENDS[code[pc].op] and pc - 1 or 0 do
    if code[at].op == "UCLO" and code[at].target == pc then return at end
  end
  return pc
end

local function find_callee(code, pc)
  local slot = code[pc].a
  for at = written_at(code, pc) - 1, 1, -1 do
    local op = code[at].op
    if op == "KNIL" and code[at].a <= slot and slot <= code[at].d then return nil end
    if code[at].a == slot and (dump.WRITES_A[op] or CALLS[op] or op == "VARG") then return at end
  end
end

---Whether a call with one argument has its result only tested, as in `if next(t) == nil`.
local function is_only_tested(code, pc)
  local call, use = code[pc], code[pc + 1]
  if call.op ~= "CALL" or call.d ~= 2 * 256 + 2 then return false end
  if use.op == "NOT" then return use.d == call.a and use.a <= call.a end
  local slot = (use.op == "IST" or use.op == "ISF") and use.d or (use.op == "ISEQP" or use.op == "ISNEP") and use.a
  return slot == call.a
end

local function is_local(fn, pc, slot) return dump.local_at(fn, pc, slot) or not fn.first_line end

---Whether a slot holds a local function that was made here, and so is world code.
local function holds_own_closure(fn, pc, slot)
  local variable = dump.local_at(fn, pc, slot)
  if not variable then return false end
  local made, before = fn.code[variable.from - 1], fn.code[variable.from - 2]
  if not (made and made.op == "FNEW" and made.a == slot) or before and before.op == "JMP" then return false end
  for at = variable.from, variable.to - 1 do
    if fn.code[at].a == slot and (dump.WRITES_A[fn.code[at].op] or fn.code[at].op == "VARG") then return false end
  end
  for _, child in ipairs(fn.children) do
    for _, upvalue in ipairs(child.upvalues) do
      if upvalue.is_local and upvalue.index == slot and upvalue.marks == 0 then return false end
    end
  end
  return true
end

---The instructions by which LuaJIT's errors name the value that one of them loads.
local function naming_loads(code, at)
  local load, before = code[at], code[at - 1]
  local is_method = load.op == "TGETS" and before and before.op == "MOV" and before.a == load.a + 2
  return is_method and { before, load } or NAMED_LOADS[load.op] and { load } or {}
end

local function add_method(plan, pc, load)
  local top = plan.tops[pc + 1]
  plan.add(pc + 1, look_up(top, load.a, { helper(top, rewrite.METHODS) }, naming_loads(plan.code, pc)))
end

local function add_call(plan, pc)
  local code, at = plan.code, find_callee(plan.code, pc)
  local load, top = code[at], at and plan.tops[at + 1]
  if not top or load.op == "FNEW" and not plan.targets[at + 1] then return end
  local loads = naming_loads(code, at)
  if loads[2] and written_at(code, pc) == pc then
    local list, shape = flatten.call(plan, pc, assert(at))
    if list and shape then plan.add(pc, finish_literal(code[pc].a, list, shape)) end
  end
  if
    is_only_tested(code, pc)
    and load.op ~= "TGETS"
    and plan.name_of(load) == "next"
    and not is_local(plan.fn, pc + 1, load.a)
  then
    plan.add(at + 1, look_up(top, load.a, { helper(top, rewrite.TESTED) }, loads))
  elseif plan.options.calls and not (load.op == "MOV" and holds_own_closure(plan.fn, at, load.d)) then
    -- A trace treats an upvalue as a constant, and is invalidated when a table moves that key. So such callees go in a
    -- separate table, which is seldom resized.
    local map = op2("UGET", top, load.op == "UGET" and UPVALUE_CALLEES or CALLEES)
    plan.add(at + 1, look_up(top, load.a, { map }, loads))
  end
end

---Whether a function could go on for ever by recursion, without overflowing the stack: by a tail call, or by two calls.
local function may_recur(code, live, options)
  local calls = 0
  for pc, ins in ipairs(code) do
    local at = CALLS[ins.op] and find_callee(code, pc)
    local owner = at and code[at].op == "TGETS" and code[at - 1]
    if at and not (owner and owner.op == "GGET" and LIBRARIES[options.constant(live, owner.d)]) then
      calls = calls + (ENDS[ins.op] and 2 or 1)
    end
  end
  return calls > 1
end

---Whether one of the values that a `for` starts with is a constant or a length.
local function is_plain_bound(plan, pc, slot)
  for at = pc - 1, 1, -1 do
    local ins = plan.code[at]
    if plan.targets[at + 1] then return false end
    if ins.a == slot then return NUMBERS[ins.op] or ins.op == "LEN" and slot < plan.code[pc].a + 2 end
  end
end

local function add_for(plan, pc, loop)
  if numbers.ARE_DUAL then plan.add(pc, leave_if_empty(loop.a + 3, loop)) end
  for slot = loop.a, loop.a + 1 do
    if not is_plain_bound(plan, pc, slot) then plan.add(pc, leave_at_nan(loop.a + 3, slot, loop)) end
  end
  if not is_plain_bound(plan, pc, loop.a) then plan.add(pc, normalise(plan.tops[pc], loop.a, rewrite.START)) end
  if is_plain_bound(plan, pc, loop.a + 2) then return end
  plan.add(pc, normalise(plan.tops[pc], loop.a + 2, rewrite.STEP))
  plan.add(pc + 1, leave_at_nan(loop.a + 4, loop.a, loop))
end

---Whether an instruction multiplies by a constant integer that could make a -0 of another.
local function may_scale_to_zero(plan, ins)
  local factor = numbers.ARE_DUAL and SCALINGS[ins.op] and plan.options.number(plan.live, c_of(ins))
  return factor and factor <= 0 and factor % 1 == 0
end

local function plan_instruction(plan, pc, ins)
  if ins.op == "TGETS" and rewrite.OWN_METHODS[plan.name_of(ins)] then add_method(plan, pc, ins) end
  local code, top, op = plan.code, plan.tops[pc], ins.op
  local is_spent = plan.stored_tables[pc]
  if is_spent ~= nil or rewrite.OPERATORS[op] or may_scale_to_zero(plan, ins) then
    local stub, last = (is_spent == nil and operator or store_table)(top, ins, is_spent)
    plan.add(pc, stub)
    last.line, code[pc] = ins.line, last
  elseif op == "FORI" then
    add_for(plan, pc, ins)
  elseif CALLS[op] then
    add_call(plan, pc)
  elseif op == "JMP" and plan.options.calls and (code[ins.target + 1] or {}).op == "ITERL" then
    if code[ins.target + 1].target == pc + 1 then plan.add(pc, look_up_iterator(top, code[ins.target].a - 3)) end
  end
end

---A copy of the instructions, with upvalue numbers shifted past the hidden ones. World code never runs the stock
---`next`, so the loops specialised for it become generic ones.
local function shifted(fn)
  local code, targets, loops = {}, {}, {}
  for pc, ins in ipairs(fn.code) do
    local op = ins.op == "ISNEXT" and "JMP" or ins.op == "ITERN" and "ITERC" or ins.op
    local a, d = ins.a + (SETS_UPVALUE[op] and #rewrite.HIDDEN or 0), ins.d + (op == "UGET" and #rewrite.HIDDEN or 0)
    code[pc] = { op = op, a = a, d = d, line = ins.line, target = ins.target }
    if ins.target and op ~= "LOOP" then
      targets[ins.target], loops[ins.target] = true, loops[ins.target] or ins.target <= pc
    end
  end
  return code, targets, loops
end

local function assemble(made, code, added)
  local starts, out = {}, {}
  for pc, ins in ipairs(code) do
    starts[pc] = #out + 1
    for _, extra in ipairs(added[pc] or {}) do
      extra.line, out[#out + 1] = ins.line, extra
      made.slots = max(made.slots, extra.a + 1)
    end
    out[#out + 1] = ins
  end
  starts[0], starts[#code + 1] = 0, #out + 1
  for pc, ins in ipairs(out) do
    ins.target = ins.skips and pc + 1 + ins.skips or ins.target and starts[ins.target]
  end
  local locals = {}
  for i, variable in ipairs(made.locals) do
    locals[i] = { name = variable.name, from = starts[variable.from], to = starts[variable.to] }
  end
  made.code, made.locals = out, locals
  if made.slots > MOST_SLOTS then error({ line = made.first_line or 0 }, 0) end
end

local function upvalues_of(fn, is_outermost)
  local upvalues = {}
  for i, name in ipairs(rewrite.HIDDEN) do
    upvalues[i] = { name = name, is_local = false, index = i - 1, marks = 0 }
  end
  for _, own in ipairs(fn.upvalues) do
    local upvalue = tables.shallow(own)
    if is_outermost then
      upvalue.is_local, upvalue.index, upvalue.marks = false, #upvalues, 0
    elseif not own.is_local then
      upvalue.index = own.index + #rewrite.HIDDEN
    end
    upvalues[#upvalues + 1] = upvalue
  end
  return upvalues
end

local function rewrite_function(fn, live, options, is_outermost)
  local made, added = tables.shallow(fn), {}
  local code, targets, loops = shifted(fn)
  local plan = { fn = fn, live = live, code = code, targets = targets, tops = find_tops(fn), options = options }
  plan.made, plan.stored_tables = made, stored_tables.of(fn)
  function plan.add(pc, stub)
    for _, ins in ipairs(added[pc] or {}) do
      stub[#stub + 1] = ins
    end
    added[pc] = stub
  end
  function plan.name_of(load)
    if load.op == "UGET" then return fn.upvalues[load.d + 1 - #rewrite.HIDDEN].name end
    if load.op == "TGETS" then return options.constant(live, c_of(load)) end
    return load.op == "GGET" and options.constant(live, load.d)
  end
  made.children = {}
  for pc, ins in ipairs(fn.code) do
    if plan.tops[pc] then plan_instruction(plan, pc, code[pc]) end
    if ins.child then
      made.children[ins.child] = rewrite_function(fn.children[ins.child], options.constant(live, ins.d), options)
    end
  end
  loops[1] = loops[1] or may_recur(fn.code, live, options)
  for pc = 1, options.polls and #code or 0 do
    if loops[pc] and plan.tops[pc] then plan.add(pc, poll(plan.tops[pc])) end
  end
  made.upvalues = upvalues_of(fn, is_outermost)
  assemble(made, code, added)
  return made
end

---@class neap.RewriteOptions
---@field polls boolean its loops can be interrupted
---@field calls boolean it may call a host's functions
---@field constant fun(live: any, index: integer): any
---@field number fun(live: any, index: integer): number

---The dump of a function that returns a new closure of the rewritten one on each call. The closures start with the
---upvalues of that function. Raises `{ line = }` if the result would be too large for LuaJIT.
---@param fn neap.Bytecode
---@param live any a closure or prototype with the same constants
---@param options neap.RewriteOptions
---@return string
function rewrite.factory(fn, live, options)
  local child = rewrite_function(fn, live, options, true)
  return dump.write {
    header = fn.header,
    flags = HAS_CHILD,
    params = 0,
    slots = 1,
    code = { op2("FNEW", 0, 0), op2("RET1", 0, 2) },
    upvalues = upvalues_of(fn, false),
    locals = {},
    constants = CHILD_CONSTANT,
    object_count = 1,
    number_count = 0,
    children = { child },
  }
end

return rewrite
