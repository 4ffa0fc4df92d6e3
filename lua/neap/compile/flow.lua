-- Following a function's paths, in the order of its instructions, and joining them where they meet.
local closures = require "neap.compile.closures"
local dump = require "neap.code.dump"
local loops = require "neap.compile.loops"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

local flow = {}

local DEEPEST = 32

-- A function may be inlined within itself this often, as one that only swaps its arguments round is.
local MOST_REENTRIES = 2

-- These can't call a closure of the frame's, or else its variables are closed by then.
local LENDS_NOTHING =
  dump.set_of "UCLO RET RET0 RET1 RETM CALLT CALLMT MOV KSTR KNUM KSHORT KPRI KNIL FNEW LOOP FORI FORL"

---@param checker neap.Checker
---@param slot integer
---@param value neap.Value
function flow.set(checker, slot, value)
  closures.reclaim(checker)
  checker.frame.slots[slot] = value
end

---Goes to an instruction if the condition holds.
---@param checker neap.Checker
---@param target integer
---@param condition neap.Operand
---@param change fun(slots: table<integer, neap.Value>)? what is different on that path
function flow.jump(checker, target, condition, change)
  closures.reclaim(checker)
  if not condition then return end
  local frame = checker.frame
  local slots = tables.shallow(frame.slots --[[@as table]])
  if change then change(slots) end
  if target > frame.pc then
    frame.arriving[target] = frame.arriving[target] or {}
    table.insert(frame.arriving[target], checker:leave(condition, slots))
  elseif unrolling.ends_turn(frame) then
    frame.pc, frame.unrolled.turn = target - 1, frame.unrolled.turn + 1
    return
  elseif frame.headers[target] then
    loops.repeat_if(checker, frame.headers[target], condition, slots)
  else
    checker:refuse "this goto enters a loop from below; use while or for"
  end
  if condition == true then frame.slots = nil end
end

---Returns from the present function.
---@param checker neap.Checker
---@param results neap.Results
function flow.finish(checker, results)
  local frame = checker.frame
  local slots = { ragged = not frame.wanted and results.ragged or nil }
  for i = 1, frame.wanted or #results do
    slots[i] = results[i] or types.none
  end
  table.insert(frame.returns, checker:leave(true, slots))
  frame.slots = nil
end

local function step(checker, frame)
  local arriving, memory = frame.arriving[frame.pc], checker.memory
  if arriving then
    if frame.slots then arriving[#arriving + 1] = checker:leave(true, frame.slots) end
    frame.slots, frame.spread = checker:meet(arriving), frame.spreads[frame.pc]
    frame.arriving[frame.pc] = nil
  end
  if not frame.slots then return end
  local starts_turn, is_skipped = unrolling.visit(checker)
  if is_skipped then flow.jump(checker, frame.unrolled.last, is_skipped) end
  if not frame.slots then return end
  if frame.prototype.loops[frame.pc] and not starts_turn then frame.headers[frame.pc] = loops.enter(checker) end
  frame.counts = {}
  checker:spend()
  local ins = frame.prototype.code[frame.pc]
  if not LENDS_NOTHING[ins.op] then closures.lend(checker) end
  local outcome = checker:attempt(memory.instructions[ins.op], checker, ins, frame)
  frame.leaving = nil
  if outcome == "dead" then
    frame.slots, frame.lent = nil, nil
  elseif outcome == "refused" then
    checker:attempt(memory.instructions.go_on_unknown, checker, ins, frame)
  end
  closures.reclaim(checker)
end

local function check_depth(checker, prototype)
  local outer, reentries = checker.frame, 0
  if outer.depth == DEEPEST then checker:refuse("calls are nested more than %d deep; flatten some", DEEPEST) end
  while outer do
    outer, reentries = outer.outer, reentries + (outer.prototype == prototype and 1 or 0)
  end
  if reentries <= MOST_REENTRIES then return end
  checker:refuse(
    "%s calls itself here; use a loop and a list",
    select(2, checker.callee_name(checker.frame)) or "a function"
  )
end

---Inlines a call of a Lua function.
---@param checker neap.Checker
---@param callee neap.Object with a `prototype`
---@param arguments neap.Results
---@param wanted integer? how many results; nil for all
---@return neap.Results
function flow.call(checker, callee, arguments, wanted)
  local outer, prototype = checker.frame, callee.prototype
  local frame =
    { callee = callee, prototype = prototype, pc = 0, slots = {}, arriving = {}, headers = {}, returns = {} }
  frame.wanted, frame.path, frame.depth, frame.outer, frame.spreads = wanted, checker.root_path, 1, outer, {}
  if outer then
    check_depth(checker, prototype)
    frame.path, frame.depth = checker:site(tostring(prototype.number)), outer.depth + 1
    frame.caller = not outer.leaving and outer or outer.caller
  end
  for i = 1, prototype.bytecode.params do
    frame.slots[i - 1] = arguments[i] or types.none
  end
  frame.varargs = checker:results_from(arguments, prototype.bytecode.params + 1)
  local choices = checker.choices
  checker.frame, checker.choices = frame, 0
  while frame.pc < #prototype.code do
    frame.pc = frame.pc + 1
    step(checker, frame)
  end
  checker.frame, checker.choices = outer, choices
  if not frame.returns[1] then error(checker.DEAD_END) end
  return checker:meet_results(frame.returns)
end

return flow
