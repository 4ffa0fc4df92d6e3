-- The state of one pass over a body, with the two ways to object: refusing to compile it, and
-- making the kernel fail as Lua would.
local Program = require "neap.compile.program"
local bit = require "bit"
local bytecode = require "neap.code.bytecode"
local errors = require "neap.base.errors"
local types = require "neap.compile.types"

---One call of a function. Calls are inlined, so a function has a frame for each.
---@class neap.Frame
---@field prototype neap.Prototype
---@field caller neap.Frame? as Lua's stack has it, which a tail call leaves out
---@field outer neap.Frame? the frame that it is inlined in
---@field path string the calls that lead here
---@field depth integer
---@field pc integer
---@field slots table<integer, neap.Value>? nil where no path leads
---@field arriving table<integer, neap.Edge[]>
---@field headers table<integer, table>
---@field returns neap.Edge[]
---@field wanted integer? how many results the caller takes; nil for all
---@field spread integer the results of the last call that gave all
---@field leaving boolean? it is making a tail call

---@alias neap.Message (string|neap.Operand)[] text, and numbers to show in it

---@class neap.Checker: neap.Program
---@field system neap.System
---@field state neap.State
---@field asked boolean by compile = true
---@field frame neap.Frame
---@field memory table what outlasts the pass: see check.lua
---@field captured table<any, neap.Value>
---@field refusal string? the first
---@field widened boolean? a loop's types have grown, so there must be another pass
---@field steps integer
---@field followed table<string, true> the components whose writes a live index must hear of
local Checker = setmetatable({}, Program)
Checker.__index = Checker

---Numbers to give `quote` in place of those that only the kernel will know. The first is larger.
Checker.BLANKS = { 987654321.25, 123456789.25 }

local EXAMPLES = { [types.FALSE] = false, [types.TRUE] = true, [types.NUMBER] = 1, [types.STRING] = "text" }

---The one object for a key, so that values which hold it can be told to be the same.
---@param key any
---@param object table used if there is none yet
---@return table
function Checker:unique(key, object)
  self.memory.objects[key] = self.memory.objects[key] or object
  return self.memory.objects[key]
end

local function position(frame, name)
  local instruction = frame.prototype.code[frame.pc]
  return ("%s:%d: "):format(frame.prototype[name], instruction and instruction.line or frame.prototype.line)
end

---The start of a message that is raised here.
---@param name "file"|"short" how the file is named: Neap's errors use the first, and Lua's the second
---@return string
function Checker:where(name) return position(self.frame.leaving and self.frame.caller or self.frame, name) end

---@param format string
---@param ... any
---@return string
function Checker:objection(format, ...) return position(self.frame, "file") .. format:format(...) end

---@param format string
---@param ... any
function Checker:refuse(format, ...) error({ refusal = self:objection(format, ...) }, 0) end

---Refuses a capture that could change, unless compile = true has asked for it.
---@param format string
---@param ... any
function Checker:doubt(format, ...)
  if not self.asked then self:refuse(format, ...) end
end

---What one of the Lua runtime's own checks says, so that a kernel's errors can't drift from them.
---@param raise function which fails for these arguments
---@param ... any
---@return string
function Checker.quote(raise, ...)
  local _, message = pcall(raise, ...)
  local where = errors.where()
  return where and message:sub(#where + 3) or message
end

---Applies one of access/rules.lua to the system, and refuses to compile the body if the rule raises.
---@param rule function
---@param ... any the rule's arguments after the system
---@return any grant
function Checker:allow(rule, ...)
  local system = setmetatable({ who = "it", is_terse = true }, { __index = self.system })
  local ok, grant = pcall(rule, system, ...)
  if not ok then self:refuse("%s", Checker.quote(rule, system, ...)) end
  return grant
end

---Fails the row if the condition holds.
---@param condition neap.Operand
---@param message neap.Message
function Checker:fail(condition, message)
  if not condition then return end
  local operation = { op = "fail", condition, texts = { "" } }
  for _, part in ipairs(message) do
    if type(part) == "string" then
      operation.texts[#operation] = operation.texts[#operation] .. part
    else
      operation[#operation + 1], operation.texts[#operation + 1] = part, ""
    end
  end
  self:add(operation)
  return operation
end

---As `fail`, with one of Neap's errors, in which the operands take the places of the BLANKS.
---@param condition neap.Operand
---@param text string
---@param ... neap.Operand
function Checker:fail_with(condition, text, ...)
  ---@type neap.Message
  local message = { self:where "file" }
  for i, operand in ipairs { ... } do
    local from, to = text:find(tostring(Checker.BLANKS[i]), 1, true)
    if from then
      message[#message + 1], message[#message + 2], text = text:sub(1, from - 1), operand, text:sub(to + 1)
    end
  end
  message[#message + 1] = text
  return self:fail(condition, message)
end

---Narrows a value to the kinds that an operation takes. For nil and booleans the kernel fails as Lua
---does; any other kind is refused, as is a value that is never right.
---@param value neap.Value
---@param mask integer
---@param complain fun(example: any): string
---@param name "file"|"short"|nil
---@return neap.Value
function Checker:expect(value, mask, complain, name)
  for _, kind in ipairs(types.list(bit.band(value.kinds, bit.bnot(mask)))) do
    ---@type any
    local example = EXAMPLES[kind]
    if kind > types.STRING then example = {} end
    if kind == types.STRING then example = types.text(value) or example end
    if kind > types.TRUE or not types.may(value, mask) then self:refuse("%s", complain(example)) end
    self:fail(self:is(value, kind), { self:where(name or "file"), complain(example) })
  end
  return types.narrow(value, mask)
end

---@param slot integer
---@return neap.Value
function Checker:get(slot)
  local value = self.frame.slots[slot] or types.mixed
  if not value.mixed then return value end
  local _, name = bytecode.slot_name(self.frame.prototype.fn, self.frame.pc, slot)
  local advice = "use each in a branch of its own, and keep what a branch or a loop changes in locals, not in a table"
  self:refuse("%s is one of several views, tables or functions; %s", name or "a value", advice)
  return value
end

---The value in a slot, for an operation of Lua's own such as "index".
---@param slot integer
---@param mask integer
---@param action string
---@return neap.Value
function Checker:operand(slot, mask, action)
  local value = self:get(slot)
  if types.may(value, types.STRING) and action ~= "call" then
    self:refuse("a compiled body can't %s a string; it can only compare one, store it, or use it as a key", action)
  end
  return self:expect(value, mask, function(example)
    local kind, name = bytecode.slot_name(self.frame.prototype.fn, self.frame.pc, slot)
    if not kind then return ("attempt to %s a %s value"):format(action, type(example)) end
    return ("attempt to %s %s '%s' (a %s value)"):format(action, kind, name, type(example))
  end, "short")
end

---@param value neap.Value?
---@param what string
---@return string
function Checker:name(value, what)
  return types.text(value) or self:refuse("%s must be a string that never changes", what) --[[@as string]]
end

---@param system neap.System
---@param asked boolean
---@param memory table
---@return neap.Checker
function Checker.new(system, asked, memory)
  local checker = setmetatable(Program.new(), Checker) --[[@as neap.Checker]]
  checker.system, checker.state, checker.asked, checker.memory = system, system.state, asked, memory
  checker.captured, checker.steps, checker.followed = {}, 0, {}
  for name, edits in pairs(system.lookups) do
    checker.edits = checker.edits or edits
    for _, part in ipairs(edits and system.state.schemas[name].parts or {}) do
      checker.followed[part.path:match "^[^.]*"] = true
    end
  end
  return checker
end

return Checker
