-- The methods of a checker that make the kernel fail as Lua would, with Lua's own words.
local bytecode = require "neap.code.bytecode"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

---@class neap.Checker
local Checker = require "neap.compile.checker"

local EXAMPLES = { [types.FALSE] = false, [types.TRUE] = true, [types.NUMBER] = Checker.BLANKS[1], table = {} }
EXAMPLES["function"] = print

-- By the first letters of the instructions that call them. Those of arithmetic have their instructions' names.
local METAMETHODS = { TGET = "__index", TSET = "__newindex", CAT = "__concat", ISEQ = "__eq", ISNE = "__eq" }
METAMETHODS.ISLT, METAMETHODS.ISGE, METAMETHODS.ISLE, METAMETHODS.ISGT = "__lt", "__lt", "__le", "__le"

---Fails the row if the condition holds.
---@param condition neap.Operand
---@param message neap.Message
---@return neap.Operation?
function Checker:fail(condition, message)
  if not condition then return end
  if self.caught then return strings.fail(self, condition, message) or {} end
  local operation = { op = "fail", condition, texts = { "" } }
  for _, part in ipairs(message) do
    if type(part) == "string" then
      operation.texts[#operation] = operation.texts[#operation] .. part
      -- The engine takes a message as a C string.
      if part:find "%z" then break end
    else
      ---@cast part any
      operation[#operation + 1], operation.texts[#operation + 1] = part, ""
    end
  end
  self:add(operation)
  if condition == true then error(Checker.DEAD_END) end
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

---A Lua value that errors describe as they would this alternative.
---@param alternative integer|neap.Object
---@return any
function Checker:example(alternative)
  if type(alternative) == "number" then return alternative == types.STRING and "text" or EXAMPLES[alternative] end
  return EXAMPLES[alternative.type] or self:refuse("%s can't be used in this way in a compiled body", alternative.label)
end

---Lua would use what a script has added to the metatable of strings, in place of failing.
local function check_string_metatable(self)
  for key in pairs(debug.getmetatable "") do
    if key ~= "__index" and key ~= "__metatable" then
      self:refuse("strings have been given %s, which can't be compiled; call a function instead", tostring(key))
    end
  end
end

local function fail_for_strings(self, value, complain, name)
  if name == "short" then check_string_metatable(self) end
  local is_string = self:is(value, types.STRING)
  if name == "short" then return self:fail(is_string, { self:where "short", complain "text" }) end
  local texts = self:strings(value)
  if not texts then
    self:refuse "a string that is made as the body runs can't be used here; use tonumber, or a table"
  end
  for i, text in ipairs(texts) do
    self:fail_with(self:all(is_string, i == #texts or self:op("eq", value.data, self:id(text))), complain(text))
  end
end

---The value with a number in place of a string that reads as one, as Lua takes it where it wants a number.
local function coerce(self, value)
  local texts = self:strings(value)
  local is_numeric = not texts
  for _, text in ipairs(texts or {}) do
    is_numeric = is_numeric or tonumber(text) ~= nil
  end
  if not is_numeric then return value end
  return self:branch(self:is(value, types.STRING), function()
    local text = types.narrow(value, types.STRING)
    local number = types.text(text) and self:constant(tonumber(types.text(text))) or strings.to_number(self, text, 10)
    return self:either(self:is(number, types.NIL), text, types.narrow(number, types.NUMBER))
  end, function() return types.narrow(value, types.ANY - types.STRING) end)
end

---Narrows a value to the kinds that an operation takes. For any other, the kernel fails as Lua does.
---@param value neap.Value
---@param mask integer
---@param complain fun(example: any): string
---@param name "short"|nil for an error of Lua's own
---@return neap.Value
function Checker:expect(value, mask, complain, name)
  if value.unknown then error(types.unknown) end
  if name and mask == types.NUMBER and types.may(value, types.STRING) then value = coerce(self, value) end
  for _, alternative in ipairs(types.alternatives(types.narrow(value, types.ANY - mask))) do
    if alternative == types.STRING then
      fail_for_strings(self, value, complain, name)
    elseif name then
      self:fail(self:is(value, alternative), { self:where(name), complain(self:example(alternative)) })
    else
      self:fail_with(self:is(value, alternative), complain(self:example(alternative)), value.data)
    end
  end
  if not types.may(value, mask) then error(Checker.DEAD_END) end
  return types.narrow(value, mask)
end

---Fails as one of Lua's own instructions does.
---@param text string
function Checker:raise(text) self:fail(true, { self:instruction_place(), text }) end

---What Lua's errors call the value in a slot.
---@param slot integer?
---@return string? kind such as "local" or "field"
---@return string? name
function Checker:slot_name(slot)
  local prototype = self.frame.prototype
  if slot and not prototype.is_library then
    return bytecode.slot_name(prototype.bytecode, prototype.live, self.frame.pc, slot)
  end
end

---Fails as Lua does where a value of one alternative is no use for an action such as "index".
---@param value neap.Value
---@param action string
---@param slot integer? where the value is
function Checker:raise_type_error(value, action, slot)
  if value.kinds == types.STRING then check_string_metatable(self) end
  local given, kind, name = type(self:example(value.object or value.kinds)), self:slot_name(slot)
  if not kind then self:raise(("attempt to %s a %s value"):format(action, given)) end
  self:raise(("attempt to %s %s '%s' (a %s value)"):format(action, kind, name, given))
end

---What Lua's errors call the function that a frame is calling.
---@param frame neap.Frame
---@return string? kind
---@return string? name
function Checker.callee_name(frame)
  local prototype = frame.prototype
  local ins = prototype.code[frame.pc]
  if prototype.is_library then return nil end
  if ins.op == "ITERC" then return nil, "(for generator)" end
  if ins.op:find "^CALL" then return bytecode.slot_name(prototype.bytecode, prototype.live, frame.pc, ins.a) end
  return nil, METAMETHODS[ins.op:sub(1, 4)] or ("__" .. ins.op:sub(1, 3):lower())
end

---Lua's error for an argument of one of its library functions, without the place.
---@param at integer
---@param problem string
---@return string
function Checker:bad_argument(at, problem)
  -- After a tail call, the function has the name of the one that made it.
  local kind, name = Checker.callee_name(self.frame.leaving and self.frame.caller or self.frame)
  if kind == "method" and at == 1 then return ("calling '%s' on bad self"):format(name) end
  return ("bad argument #%d to '%s' (%s)"):format(kind == "method" and at - 1 or at, name or "?", problem)
end

---An argument of one of Lua's library functions, without which that fails.
---@param arguments neap.Results
---@param at integer
---@param problem string?
---@return neap.Value
function Checker:given(arguments, at, problem)
  local ragged, after = arguments.ragged, #arguments - at
  local is_missing = after < 0 or ragged ~= nil and ragged.most > after and self:op("lt", after, ragged.missing)
  self:fail(is_missing, is_missing and { self:where "short", self:bad_argument(at, problem or "value expected") } or {})
  return arguments[at]
end

---Narrows an argument of one of Lua's library functions.
---@param arguments neap.Results
---@param at integer
---@param mask integer
---@param expected string the type's name
---@return neap.Value
function Checker:argument(arguments, at, mask, expected)
  local function complain(example) return self:bad_argument(at, expected .. " expected, got " .. type(example)) end
  return self:expect(self:given(arguments, at, expected .. " expected, got no value"), mask, complain, "short")
end
