-- Following a function's paths, in the order of its instructions, and joining them where they meet.
--
-- A loop is entered on the guess that it changes nothing. Each jump back corrects the guess, which
-- is kept from pass to pass and only ever widens, until a pass finds that it holds.
local bytecode = require "neap.code.bytecode"
local dump = require "neap.code.dump"
local reach = require "neap.code.reach"
local types = require "neap.compile.types"

---@class neap.Prototype
---@field fn function
---@field code { op: string, a: integer, b: integer, c: integer, d: integer, line: integer, target: integer? }[]
---@field loops table<integer, true> where jumps go back to
---@field params integer
---@field file string as Neap's errors name it
---@field short string as Lua's errors name it
---@field line integer

local flow = {}

local PLAIN_FORMS = { ISNEXT = "JMP", ITERN = "ITERC" }
local DEEPEST, MOST_STEPS = 32, 50000

local function copy(slots)
  local copied = {}
  for slot, value in pairs(slots) do
    copied[slot] = value
  end
  return copied
end

local function move_into(checker, edge, variable, value)
  if variable.mixed then return end
  checker.move(edge, variable.tag, types.tag(value))
  checker.move(edge, variable.data, value.data)
end

local function enter_loop(checker, frame)
  local key = frame.path .. frame.pc
  local guess = checker.memory.loops[key] or {}
  checker.memory.loops[key] = guess
  local edge = checker:leave(true, frame.slots)
  local slots, label = checker:meet { edge }
  local varying = {}
  for slot = 0, table.maxn(slots) do
    if slots[slot] and guess[slot] then
      local variable = types.union(guess[slot], slots[slot])
      if not variable.mixed then
        variable.tag = #types.list(variable.kinds) > 1 and { op = "phi" } or variable.kinds
        variable.data = { op = "phi" }
      end
      move_into(checker, edge, variable, slots[slot])
      slots[slot], varying[slot] = variable, true
    end
  end
  frame.slots, frame.headers[frame.pc] = copy(slots), { label = label, slots = slots, guess = guess, varying = varying }
end

local function repeat_loop(checker, header, edge)
  edge.jump.label, header.label.is_loop = header.label, true
  for slot = 0, table.maxn(header.slots) do
    local before, after = header.slots[slot], edge.slots[slot] or types.mixed
    local fits = not before or types.covers(before, after)
    if fits and header.varying[slot] then
      move_into(checker, edge, before, after)
    elseif before and not before.mixed then
      if not (fits and before.tag == after.tag and types.same(before.data, after.data)) then
        header.guess[slot], checker.widened = types.union(before, after), true
      end
    end
  end
end

---Goes to an instruction if the condition holds.
---@param checker neap.Checker
---@param target integer
---@param condition neap.Operand
---@param change fun(slots: table<integer, neap.Value>)? what is different on that path
function flow.jump(checker, target, condition, change)
  if not condition then return end
  local frame = checker.frame
  local slots = copy(frame.slots)
  if change then change(slots) end
  local edge = checker:leave(condition, slots)
  if condition == true then frame.slots = nil end
  if target > frame.pc then
    frame.arriving[target] = frame.arriving[target] or {}
    table.insert(frame.arriving[target], edge)
  elseif frame.headers[target] then
    repeat_loop(checker, frame.headers[target], edge)
  else
    checker:refuse "this goto enters a loop from below; use while or for"
  end
end

---Returns from the present function.
---@param checker neap.Checker
---@param results neap.Value[]
function flow.finish(checker, results)
  local frame, slots = checker.frame, {}
  for i = 1, frame.wanted or #results do
    slots[i] = results[i] or types.none
  end
  if frame.returns[1] and #frame.returns[1].slots ~= #slots then
    checker:refuse "this returns another number of values than an earlier return; put the call in parentheses"
  end
  table.insert(frame.returns, checker:leave(true, slots))
  frame.slots = nil
end

local function step(checker, frame, instructions)
  local arriving = frame.arriving[frame.pc]
  if arriving then
    if frame.slots then arriving[#arriving + 1] = checker:leave(true, frame.slots) end
    frame.slots = checker:meet(arriving)
  end
  if not frame.slots then return end
  if frame.prototype.loops[frame.pc] then enter_loop(checker, frame) end
  checker.steps = checker.steps + 1
  if checker.steps > MOST_STEPS then
    checker:refuse("with the functions that it calls, the body has over %d instructions; split the system", MOST_STEPS)
  end
  local instruction = frame.prototype.code[frame.pc]
  instructions[instruction.op](checker, instruction, frame)
end

-- A refusal ends only its path: it may be the fault of a guess that this pass goes on to correct.
local function walk(checker, frame, instructions)
  while frame.pc < #frame.prototype.code do
    frame.pc = frame.pc + 1
    local ok, problem = pcall(step, checker, frame, instructions)
    if not ok then
      if type(problem) ~= "table" then error(problem, 0) end
      checker.refusal = checker.refusal or problem.refusal
      checker.frame, frame.slots, frame.leaving = frame, nil, nil
    end
  end
end

---Inlines a call of a Lua function.
---@param checker neap.Checker
---@param prototype neap.Prototype
---@param arguments neap.Value[]
---@param wanted integer? how many results; nil for all
---@param instructions table<string, function>
---@return neap.Value[]? results nil if it never returns
function flow.call(checker, prototype, arguments, wanted, instructions)
  local outer = checker.frame
  local frame = { prototype = prototype, pc = 0, slots = {}, arriving = {}, headers = {}, returns = {}, spread = 0 }
  frame.wanted, frame.path, frame.depth, frame.outer = wanted, "", 1, outer
  if outer then
    frame.path, frame.depth = outer.path .. outer.pc .. "/", outer.depth + 1
    frame.caller = not outer.leaving and outer or outer.caller
  end
  while outer do
    if outer.prototype.fn == prototype.fn then checker:refuse "a function calls itself here; use a loop" end
    outer = outer.outer
  end
  if frame.depth > DEEPEST then checker:refuse("calls are nested more than %d deep", DEEPEST) end
  for i = 1, prototype.params do
    frame.slots[i - 1] = arguments[i] or types.none
  end
  checker.frame = frame
  walk(checker, frame, instructions)
  checker.frame = frame.outer
  if not frame.returns[1] then return nil end
  return (checker:meet(frame.returns))
end

local function read_prototype(fn)
  local code, source = bytecode.of(fn), debug.getinfo(fn, "S")
  local prototype = { fn = fn, code = {}, loops = {}, params = code.params, line = source.linedefined }
  prototype.file, prototype.short = source.source:match "^@(.*)" or source.short_src, source.short_src
  for pc, from in ipairs(code.code) do
    local ins = {
      op = PLAIN_FORMS[from.op] or from.op,
      a = from.a,
      b = dump.b(from),
      c = dump.c(from),
      d = from.d,
      line = from.line,
    }
    -- A generic `for` starts with a jump to its end. It is read as if that jump took each step.
    ins.target = from.op ~= "LOOP" and from.target and from.target - (from.op == "ITERL" and 1 or 0) or nil
    if ins.target and ins.target <= pc then prototype.loops[ins.target] = true end
    prototype.code[pc] = ins
  end
  return prototype
end

---@param checker neap.Checker
---@param fn function
---@return neap.Prototype?
function flow.prototype(checker, fn)
  local prototypes = checker.memory.prototypes
  prototypes[fn] = prototypes[fn] or reach.is_open(fn) and read_prototype(fn) or nil
  return prototypes[fn]
end

return flow
