-- The values that go round a loop.
--
-- A loop is entered on a guess of what it changes. Each jump back corrects the guess, which is kept from pass to pass.
-- A holder is a slot, or a field of a record; one that the guess says may vary becomes a variable of the kernel.
--
-- A constructor in a loop has one record, which each turn fills anew. So a table that outlives its turn, as in
-- `sum = sum + v`, is copied to a record that belongs to its holder. If two holders share it, it goes on the heap.
local dump = require "neap.code.dump"
local records = require "neap.compile.records"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

---@class neap.LoopHeader
---@field label neap.Operation
---@field guess table<any, table<any, neap.Value>> what each holder that varies may be, by group and key
---@field carriers table the records for tables that outlive a turn: a list, and by group and key
---@field groups table<any, table<any, neap.Value>> the values there: the slots, and each record
---@field order any[] of the groups
---@field varying table<any, any> the values that are variables of the kernel: a list, and a set
---@field varargs neap.Results those of its frame
---@field first integer where in the program it starts
---@field last integer? and where its last jump back is

local loops = {}

local SLOTS = {}

local function keys_of(header, group)
  if group ~= SLOTS then return group.keys or {} end
  local keys = {}
  for slot = 0, table.maxn(header.groups[SLOTS]) do
    keys[#keys + 1] = header.groups[SLOTS][slot] and slot
  end
  return keys
end

local function move_into(checker, edge, variable, value)
  if variable.unknown then return end
  if types.is_outdated(value, edge.records) then checker:attempt(types.LOST.resolve, checker) end
  checker.move(edge, variable.tag, checker:tag(value))
  checker.move(edge, variable.data, value.data)
end

local function vary(checker, header, edge, group)
  local guess, values = header.guess[group], tables.shallow(header.groups[group])
  for _, key in ipairs(keys_of(header, group)) do
    if guess[key] then
      local initial = values[key] or types.none
      local variable = types.union(guess[key], group.is_carrier and not edge.records[group] and guess[key] or initial)
      if not variable.unknown then
        variable.tag, variable.data = #types.alternatives(variable) > 1 and { op = "phi" } or nil, { op = "phi" }
      end
      move_into(checker, edge, variable, initial)
      values[key], header.varying[variable], header.varying[#header.varying + 1] = variable, true, variable
    end
  end
  header.groups[group] = values
  if group ~= SLOTS then checker:set_record(group, values) end
end

---Numbers that the loop assigns vary. Without this, what follows `while i < 10` would be out of reach for a pass.
local function first_guess(frame, slots)
  local guess = {}
  for pc = frame.pc, frame.prototype.loops[frame.pc] or 0 do
    local ins = frame.prototype.code[pc]
    for slot = ins.a, ins.op == "FORL" and ins.a + 3 or ins.a, 3 do
      local is_assigned = ins.op == "FORL" or dump.WRITES_A[ins.op]
      if is_assigned and slots[slot] and slots[slot].kinds == types.NUMBER then guess[slot] = types.number(0) end
    end
  end
  return { [SLOTS] = guess }
end

---Starts the loop that begins at the frame's instruction.
---@param checker neap.Checker
---@return neap.LoopHeader
function loops.enter(checker)
  local frame, memory = checker.frame, checker.memory
  local key, slots = frame.path .. frame.pc .. unrolling.turns(frame), tables.shallow(frame.slots --[[@as table]])
  if frame.prototype.bytecode.first_line then
    for slot = select(2, dump.local_at(frame.prototype.bytecode, frame.pc)), table.maxn(slots) do
      slots[slot] = nil
    end
  end
  memory.loops[key] = memory.loops[key] or { guess = first_guess(frame, slots), carriers = {} }
  local edge = checker:leave(true, slots)
  local header = { guess = memory.loops[key].guess, carriers = memory.loops[key].carriers, varying = {} }
  header.label, header.first = select(2, checker:meet { edge }), #checker.code
  for _, carrier in ipairs(header.carriers) do
    checker:set_record(carrier, {})
  end
  header.groups, header.order = tables.shallow(checker.records), { SLOTS }
  header.groups[SLOTS] = slots
  for _, object in ipairs(checker.record_order) do
    header.order[#header.order + 1] = checker.records[object] and object
  end
  for _, group in ipairs(header.order) do
    if header.guess[group] then vary(checker, header, edge, group) end
  end
  frame.slots = tables.shallow(header.groups[SLOTS])
  header.label.header, header.varargs = header, frame.varargs
  checker.loop_headers = checker.loop_headers or {}
  table.insert(checker.loop_headers, header)
  return header
end

---Whether an object's record is made or filled anew in each turn.
local function is_of_turn(checker, header, object)
  return header.carriers[object] or checker.records[object] ~= nil and not header.groups[object]
end

local function carrier_for(checker, header, group, key)
  local carriers = header.carriers
  carriers.held = carriers.held or {}
  carriers.held[group] = carriers.held[group] or {}
  if not carriers.held[group][key] then
    local carrier = records.carrier()
    carriers.held[group][key], carriers[#carriers + 1], carriers[carrier] = carrier, carrier, true
    checker.widened = true
  end
  return carriers.held[group][key]
end

---The value with a carrier in place of the tables of this turn, and the carrier's fields.
local function carry(checker, header, value, passing, carrier)
  local fields, tests, is_passing = {}, {}, false --[[@as neap.Operand]]
  for _, object in ipairs(passing) do
    records.merge_sites(carrier, object)
    tests[object] = checker:is(value, object)
    is_passing = checker:any(is_passing, tests[object])
    for _, key in ipairs(object.keys or {}) do
      checker.note_key(carrier, key)
    end
  end
  for _, key in ipairs(carrier.keys or {}) do
    for _, object in ipairs(passing) do
      local field = checker:current(checker.records[object][key] or types.none)
      fields[key] = fields[key] and checker:either(tests[object], field, fields[key]) or field
      for _, inner in ipairs(field.objects or {}) do
        if is_of_turn(checker, header, inner) then records.move_to_heap(checker, inner) end
      end
    end
  end
  local others = {}
  for _, object in ipairs(value.objects) do
    others[#others + 1] = not is_of_turn(checker, header, object) and object or nil
  end
  local rest = types.narrow(value, types.ANY, others)
  return rest.kinds == 0 and types.object(carrier) or checker:either(is_passing, types.object(carrier), rest), fields
end

---The values of all groups as they go into the next turn.
local function next_turn(checker, header, slots)
  local after, holders = {}, {}
  for _, group in ipairs(header.order) do
    local values = group == SLOTS and slots or checker.records[group]
    -- A record that this path leaves alone may still hold a carrier, whose fields must go round.
    if not header.carriers[group] and (values ~= header.groups[group] or header.guess[group]) then
      after[group] = tables.shallow(values or {})
      for _, key in ipairs(keys_of(header, group)) do
        local value, passing = after[group][key] or types.none, {}
        for _, object in ipairs(value.objects or {}) do
          if is_of_turn(checker, header, object) then
            if holders[object] or not object.sites then records.move_to_heap(checker, object) end
            passing[#passing + 1], holders[object] = object, true
          end
        end
        if passing[1] then
          local carrier = carrier_for(checker, header, group, key)
          after[group][key], after[carrier] = carry(checker, header, value, passing, carrier)
        end
      end
    end
  end
  return after
end

local function close(checker, header, edge, group, values)
  local is_carrier = header.carriers[group]
  for _, key in ipairs(keys_of(header, group)) do
    local before = (header.groups[group] or {})[key]
    local after = values[key] or (group == SLOTS and types.unknown or types.none)
    local fits = types.covers(before or types.none, after)
    if fits and before and header.varying[before] and (header.guess[group] or {})[key] then
      move_into(checker, edge, before, after)
    elseif not (before or types.none).unknown then
      before = before or is_carrier and after or types.none
      local is_same = fits and before.origin == after.origin and checker:tag(before) == checker:tag(after)
      if is_carrier or not (is_same and tables.is_identical(before.data, after.data)) then
        header.guess[group] = header.guess[group] or {}
        header.guess[group][key], checker.widened =
          checker:widen(header.guess[group][key] or before, types.union(before, after)), true
      end
    end
  end
end

---Jumps back to a loop's start if the condition holds.
---@param checker neap.Checker
---@param header neap.LoopHeader
---@param condition neap.Operand
---@param slots table<integer, neap.Value>
function loops.repeat_if(checker, header, condition, slots)
  local _, after = checker:attempt(next_turn, checker, header, slots)
  local edge = checker:leave(condition, slots)
  edge.jump.label, header.label.is_loop, header.last = header.label, true, #checker.code
  for _, list in ipairs { header.order, header.carriers } do
    for _, group in ipairs(after and list or {}) do
      if after[group] then close(checker, header, edge, group, after[group]) end
      after[group] = nil
    end
  end
end

---Compiles a `while` loop that is within the present instruction. What it carries from turn to turn is in records.
---@param checker neap.Checker
---@param test fun(): neap.Operand
---@param turn fun()
function loops.generate(checker, test, turn)
  local frame = checker.frame
  checker.frame = setmetatable({ slots = {}, path = checker:site "loop", counts = {} }, { __index = frame })
  local header = loops.enter(checker)
  local exit = checker:leave(checker:negate(test()), {})
  local outcome = checker:attempt(turn)
  if outcome == "done" then loops.repeat_if(checker, header, true, {}) end
  checker.frame = frame
  checker:meet { exit }
  if outcome == "refused" then error(types.unknown) end
end

---A number that a loop of `generate` can change.
---@param checker neap.Checker
---@param initial neap.Operand
---@return { get: (fun(): neap.Operand), set: fun(number: neap.Operand) }
function loops.counter(checker, initial)
  local holder, counter = checker:unique(checker:site "counter", { label = "a counter" }), {}
  function counter.get() return checker.records[holder][1].data end
  function counter.set(number) checker:set_field(holder, 1, types.number(number)) end
  counter.set(initial)
  return counter
end

---Compiles a loop over the keys of a table or a view, in the order of `pairs`.
---@param checker neap.Checker
---@param value neap.Value of one object
---@param visit fun(key: neap.Value)
function loops.each_key(checker, value, visit)
  local object, entry = assert(value.object), {}
  local keys, place = object.walk(checker, value), loops.counter(checker, 0)
  loops.generate(checker, function()
    entry = object.step(checker, value, keys, place.get())
    return checker:negate(checker:is(entry[1], types.NIL))
  end, function()
    visit(types.not_nil(entry[1]))
    place.set(entry[3].data)
  end)
end

return loops
