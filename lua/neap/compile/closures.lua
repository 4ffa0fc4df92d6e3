-- Functions that a body makes, and the variables that they capture. None exists in the kernel, as each call is inlined.
--
-- A captured variable that is never assigned is copied into the closure's record. One that is assigned stays in its
-- frame's slot. It is lent to a record of its own for the length of each instruction, in case that calls the closure,
-- and for good when its scope ends.
local prototypes = require "neap.compile.prototypes"
local types = require "neap.compile.types"

---Where a function's upvalue is: in a record, or in a function from outside the body.
---@alias neap.UpvaluePlace { record: neap.Object?, key: integer?, fn: function?, place: integer? }

local closures = {}

local function variable_object(checker, frame, variable)
  return checker:unique(("%s%p"):format(frame.path, variable), { label = variable.name })
end

local function lend(checker, frame, variable)
  local object = variable_object(checker, frame, variable)
  checker:set_field(object, 1, checker:get(variable.slot))
  return object
end

---Before an instruction that may call a function.
---@param checker neap.Checker
function closures.lend(checker)
  local frame = checker.frame
  for _, variable in ipairs(frame.prototype.shared) do
    if variable.from <= frame.pc and frame.pc < variable.to then
      frame.lent = frame.lent or {}
      table.insert(frame.lent, { variable.slot, lend(checker, frame, variable), checker:get(variable.slot) })
    end
  end
end

---Takes back what was lent, before the instruction sets a slot or jumps. Safe to repeat.
---@param checker neap.Checker
function closures.reclaim(checker)
  local frame = checker.frame
  for _, loan in ipairs(frame.lent or {}) do
    local slot, object, before = unpack(loan)
    local now = checker.records[object][1]
    if frame.slots and now ~= before then frame.slots[slot] = now end
    checker:set_record(object, nil)
  end
  frame.lent = nil
end

---Ends the scope of the variables from a slot up.
---@param checker neap.Checker
---@param first integer
function closures.close(checker, first)
  local frame = checker.frame
  for _, variable in ipairs(frame.prototype.shared) do
    if variable.slot >= first and variable.from <= frame.pc and frame.pc <= variable.to then
      lend(checker, frame, variable)
    end
  end
end

---@param callee neap.Object
---@param place integer from 1
---@return neap.UpvaluePlace
function closures.upvalue(callee, place)
  return callee.upvalues and callee.upvalues[place] or { fn = callee.fn, place = place }
end

---@param checker neap.Checker
---@param prototype neap.Prototype
---@param slot integer where the closure will be
---@return neap.Value
function closures.make(checker, prototype, slot)
  local frame = checker.frame
  local closure = checker:unique(checker:site "closure", { label = "a function", type = "function", is_closure = true })
  local value = types.object(closure)
  closure.prototype, closure.fn, closure.upvalues = prototype, frame.callee.fn, {}
  checker:set_record(closure, {})
  for i, upvalue in ipairs(prototype.bytecode.upvalues) do
    if not upvalue.is_local then
      closure.upvalues[i] = closures.upvalue(frame.callee, upvalue.index + 1)
    elseif upvalue.marks ~= 0 then
      checker:set_field(closure, i, upvalue.index == slot and value or checker:get(upvalue.index))
      closure.upvalues[i] = { record = closure, key = i }
    else
      local variable = prototypes.shared_local(frame.prototype, frame.pc, upvalue.index)
      if not variable then
        checker:refuse "this closure assigns a variable, and its bytecode is stripped; load its source"
      end
      closure.upvalues[i] = { record = variable_object(checker, frame, variable), key = 1 }
    end
  end
  return value
end

return closures
