-- Unrolls the short loops that look at the cells of a grid or a captured map, so that each turn's neighbour is at an
-- offset that the compiler can see: `for dx = -1, 1`, and `ipairs` or `pairs` over a list of offsets. Also those of
-- `pairs` that would put a table on the heap only because their keys vary, as in a function that copies or merges.
--
-- One pass finds such loops, and the next follows each turn as code of its own. A bound or a length that comes from
-- captured data is pinned: the kernel runs only while it stays as it is.
local order = require "neap.code.order"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local ARITHMETIC = require("neap.compile.program").ARITHMETIC

---A loop of a frame that is being unrolled.
---@class neap.Unrolled
---@field first integer the instruction that each turn starts at
---@field last integer the one that jumps back there
---@field turn integer from 1
---@field turns integer
---@field origin neap.Operation? what the variable of a numeric `for` is counted from, if not from 0
---@field within neap.Operand[]? the real bounds, if they may leave some turns out
---@field outer neap.Unrolled?

local unrolling = {}

-- Of one loop; and of nested loops together, where the body may be vectorised and where it can't be.
local MOST_TURNS, MOST_COPIES, MOST_SCALAR_COPIES = 27, 125, 27

-- A bound or a set of keys is not pinned again once it has had more values than this, over all the times that the body
-- was compiled.
local MOST_PINNED_VALUES = 3

---Has the loops round the present instruction unrolled from the next pass on, if they turn out to be short. A loop is
---worth it only if those within it are unrolled, so each pass goes one loop further out.
---@param checker neap.Checker
function unrolling.ask(checker)
  local frame, copies = checker.memory.unrolls and checker.frame, 1
  while frame and not frame.hides_caller do
    local code, loop = frame.prototype.code, frame.unrolled
    for first = frame.pc, 1, -1 do
      local last = frame.prototype.loops[first]
      if last and frame.pc <= last then
        if not code[last].unrolls then
          code[last].unrolls, checker.widened, checker.forgets_loops = copies, true, true
        end
        if not (loop and loop.first == first) then return end
        copies, loop = copies * loop.turns, loop.outer
      end
    end
    frame = frame.outer
  end
end

local KEY_DEPTH = 6

---Whether a number comes from a field plus something that is no constant, as in `(e.Tile.y + dy) * WIDTH + x`.
local function is_offset(operand, depth, has_step)
  if type(operand) ~= "table" or depth == 0 then return false end
  if operand.op == "load" or operand.op == "row_load" then return has_step end
  if not (ARITHMETIC[operand.op] or operand.op == "mod") then return false end
  has_step = has_step or operand.op == "add" and type(operand[1]) == "table" and type(operand[2]) == "table"
  return is_offset(operand[1], depth - 1, has_step) or is_offset(operand[2], depth - 1, has_step)
end

---As `ask`, if a key of a captured array looks like a neighbour's. The gain is less than for a grid, so it is not worth
---compiling a body again more than once.
---@param checker neap.Checker
---@param key neap.Operand
function unrolling.ask_for_key(checker, key)
  local system = checker.system
  if system.setbacks or system.compiled or not is_offset(key, KEY_DEPTH, false) then return end
  checker.memory.has_asked_for_key = true
  unrolling.ask(checker)
end

---Ends the present path if it is in a loop of `pairs` that has yet to be asked for.
---@param checker neap.Checker
function unrolling.ask_for_pairs(checker)
  local frame = checker.frame
  for first = checker.memory.unrolls and frame.pc or 0, 1, -1 do
    local last = frame.prototype.loops[first]
    local back = last and frame.pc <= last and frame.prototype.code[last]
    local iterator = back and back.op == "ITERL" and not back.unrolls and frame.slots[back.a - 3]
    if iterator and (types.sole_object(iterator) or {}).goes_by == "pairs" then
      back.unrolls, checker.widened, checker.forgets_loops = 1, true, true
      error(types.unknown)
    end
  end
end

---Asks for the generic `for` that starts after the present instruction. False if there is none.
---@param checker neap.Checker
---@return boolean
function unrolling.ask_for_next(checker)
  local frame = checker.frame
  local back = checker.memory.unrolls and frame.prototype.code[frame.prototype.loops[frame.pc + 1]]
  if not (back and back.op == "ITERL") then return false end
  back.unrolls = back.unrolls or 1
  return true
end

local function is_small(number) return number % 1 == 0 and math.abs(number) < 2 ^ 31 end

local function may_pin(checker, path, value)
  local hints, key = checker.memory.hints, "pinned " .. path
  local hint = hints[key] or { count = 0 }
  if not tables.is_identical(hint.value or false, value) then hint.count = hint.count + 1 end
  hints[key], hint.value = hint, value
  return hint.count <= MOST_PINNED_VALUES
end

---The number that an operand has now, if it comes from constants and from params that can be pinned.
---@param pins function[] gets what pins those
local function number_of(checker, operand, pins)
  if types.known(operand) then return types.known(operand) end
  local present = operand.present
  if present then
    pins[#pins + 1] = present.pin
    return may_pin(checker, present.path, present.number) and present.number or nil
  end
  local a = ARITHMETIC[operand.op] and number_of(checker, operand[1], pins)
  local b = a and number_of(checker, operand[2] or 0, pins)
  return b and ARITHMETIC[operand.op](a, b)
end

---Whether the loop is closed by one jump, and has no variable that a closure would have to outlive.
local function is_plain(code, first, last)
  for pc = first, last - 1 do
    if code[pc].target == first or code[pc].op == "UCLO" then return false end
  end
  return true
end

local function begin(checker, first, turns)
  local frame, code = checker.frame, checker.frame.prototype.code
  local last, most =
    frame.prototype.loops[first], checker.over and not checker.edits and MOST_COPIES or MOST_SCALAR_COPIES
  if not (turns <= MOST_TURNS and turns * code[last].unrolls <= most and is_plain(code, first, last)) then
    return nil
  end
  frame.unrolled = { first = first, last = last, turn = 1, turns = turns, outer = frame.unrolled }
  checker.memory.has_unrolled = true
  return frame.unrolled
end

---A bound as a number; or, as in `c.x - 1`, as what it adds to a small whole number, and that.
local function bound_of(checker, operand, pins)
  local number = number_of(checker, operand, pins)
  if number or operand.range then return number or 0, not number and operand or nil end
  local sign = ({ add = 1, sub = -1 })[operand.op]
  local added = sign and number_of(checker, operand[2], pins)
  if not (added and is_small(added)) then return nil end
  local from, origin = bound_of(checker, operand[1], pins)
  return from and from + sign * added, origin
end

---The operand that a bound is at most, as with `math.min(c.x + 1, W - 1)`; or with "max", at least.
local function unclamped(checker, operand, op, pins)
  for at = 1, type(operand) == "table" and operand.op == op and 2 or 0 do
    local limit = number_of(checker, operand[at], pins)
    if limit and is_small(limit) and 1 / limit ~= -math.huge then return operand[3 - at] end
  end
  return operand
end

local function begin_numeric(checker, frame, ins)
  local given, bounds, origins, pins, is_clamped = {}, {}, {}, {}, false
  for i, clamp in ipairs { "max", "min", "" } do
    given[i] = checker:get(ins.a + i - 1).data
    local widest = unclamped(checker, given[i], clamp, pins)
    bounds[i], origins[i] = bound_of(checker, widest, pins)
    if not (bounds[i] and is_small(bounds[i])) then return end
    is_clamped = is_clamped or widest ~= given[i]
  end
  local turns = math.floor((bounds[2] - bounds[1]) / bounds[3]) + 1
  if origins[1] ~= origins[2] or origins[3] or bounds[3] == 0 or turns < 1 or is_clamped and bounds[3] ~= 1 then
    return
  end
  if not begin(checker, frame.pc + 1, turns) then return end
  frame.unrolled.origin, frame.unrolled.within = origins[1], is_clamped and given or nil
  for _, pin in ipairs(pins) do
    pin()
  end
  for i = 1, 3 do
    frame.slots[ins.a + i - 1] = types.number(bounds[i])
  end
end

---The keys that a loop would give now. Only a view, a table that is kept in variables, or the one table of its class
---has them.
local function keys_of(checker, how, list)
  local object, class, keys = list.object, list.object.class, {}
  if not object.rawget then return how == "pairs" and object.names or nil end
  if class and not class.is_single or not class and not object.sites then return nil end
  local map = class and class.members[1] or checker.records[object] or {}
  if how == "pairs" and not class then map = object.entries(checker, list) end
  local sorted, count = nil, #map
  if how == "pairs" then
    sorted, count = order.keys(map, true)
  end
  for i = 1, math.min(count, MOST_TURNS + 1) do
    keys[i] = i
    if sorted then keys[i] = sorted[i] end
    if type(keys[i]) ~= "number" and type(keys[i]) ~= "string" then return nil end
  end
  return (not class or may_pin(checker, class.node.path .. how, table.concat(keys, " "))) and keys or nil
end

local function begin_generic(checker, frame, base)
  local how, list = (types.sole_object(checker:get(base)) or {}).goes_by, checker:get(base + 1)
  local control = checker:get(base + 2)
  local keys = how and types.sole_object(list) and control.data == 0 and keys_of(checker, how, list)
  local loop = keys and begin(checker, frame.pc, #keys)
  if not (loop and keys) then return end
  local map = assert(list.object)
  local first_entries = how == "pairs" and map.rawget and map.entries(checker, list)
  local function next_item()
    local key = keys[loop.turn] or how == "ipairs" and loop.turn
    local item = key and (map.rawget or map.index)(checker, list, checker:constant(key)) or types.none
    local is_nil = checker:is(item, types.NIL)
    local function take() return { checker:constant(key), types.not_nil(item) }, control end
    if how == "pairs" and key then
      -- It visits the keys that a table had as the loop started, and still has.
      return true, take, checker:any(is_nil, first_entries and checker:is(first_entries[key], types.NIL) or false)
    end
    -- The body is then compiled again, with its loops as they are.
    if loop.turn > #keys and is_nil ~= true then checker:refuse "this table varies" end
    return checker:negate(is_nil), take
  end
  frame.slots[base] = types.object { label = "an iterator", next = next_item }
end

---Called before each instruction that a path reaches. Returns whether an unrolled loop's turn starts there.
---@param checker neap.Checker
---@return boolean
---@return neap.Operand? is_skipped whether that turn is one to leave out
function unrolling.visit(checker)
  local frame = checker.frame
  local pc, code, loops = frame.pc, frame.prototype.code, frame.prototype.loops
  while frame.unrolled and frame.unrolled.last < pc do
    frame.unrolled = frame.unrolled.outer
  end
  local loop, back = frame.unrolled, code[loops[pc]]
  if loop and loop.first == pc then
    if loop.origin then
      frame.slots[back.a + 3] = types.number(checker:op("add", loop.origin, frame.slots[back.a].data))
    end
    if not loop.within then return true end
    local at = frame.slots[back.a + 3].data
    return true, checker:negate(checker:all(checker:op("le", loop.within[1], at), checker:op("le", at, loop.within[2])))
  end
  if not (back and back.unrolls and back.op == "ITERL") then return false end
  checker:attempt(begin_generic, checker, frame, back.a - 3)
  return frame.unrolled ~= nil and frame.unrolled.first == pc
end

---Called as a numeric `for` starts.
---@param checker neap.Checker
---@param ins neap.PrototypeInstruction
function unrolling.start_for(checker, ins)
  local frame = checker.frame
  local back = frame.prototype.code[ins.target - 1]
  if back.unrolls and frame.prototype.loops[frame.pc + 1] == ins.target - 1 then begin_numeric(checker, frame, ins) end
end

---Whether the present instruction is the jump back of a loop that is being unrolled.
---@param frame neap.Frame
---@return boolean
function unrolling.ends_turn(frame) return frame.unrolled ~= nil and frame.unrolled.last == frame.pc end

---What tells the present turns from the others, for the names of what they make.
---@param frame neap.Frame
---@return string
function unrolling.turns(frame)
  local name, loop = "", frame.unrolled
  while loop do
    name, loop = name .. "#" .. loop.turn, loop.outer
  end
  return name
end

return unrolling
