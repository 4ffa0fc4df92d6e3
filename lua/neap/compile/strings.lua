-- Strings in a body: comparing, joining and measuring them. strings.h says how the kernel holds one.
local errors = require "neap.base.errors"
local heap = require "neap.compile.heap"
local operations = require "neap.compile.operations"
local types = require "neap.compile.types"

local strings = {}

-- Joining strings that are each one of a few gives one of a few, which can still be a name or a key.
local MOST_JOINED = 64

---The flag of digits.h that has it round a tie as this LuaJIT does.
strings.ROUNDING = ("%.0f"):format(2.5) == "3" and 32 or 0

---The C that begins a string with some strings and numbers, given the tag and the data of each.
---@param operands string[]
---@return string
function strings.begun(operands)
  local call = "string_begin_with(&heap, (const value[]){%s}, %d, %d)"
  return call:format(table.concat(operands, ", "), #operands / 2, strings.ROUNDING)
end

operations.define("int", nil, { string_equal = "string_equal(&heap, $1, $2)" })

operations.define("double", nil, {
  string_compare = "string_compare(&heap, $1, $2)",
  string_length = "string_text(&heap, $1).length",
  string_c_length = "__builtin_strlen(string_text(&heap, $1).bytes)",
  string_handle = "string_handle(&heap, cached_handles, $1)",
  id_of_handle = "id_of_handle(&heap, cached_ids, $1)",
  string_of_handle = "$1 != 0 ? $1 : CHECKED(string_copy(&heap, text_of_handle(&heap, $2)))",
  string_join = function(_, operands) return ("CHECKED(string_end(&heap, %s))"):format(strings.begun(operands)) end,
  string_of_list = "CHECKED(string_end(&heap, string_begin_with(&heap, table_items(&heap, $1), whole($2), $3)))",
  string_slice = "CHECKED(string_slice(&heap, $1, $2, $3))",
  string_to_number = "CHECKED(string_to_number_in(&heap, $1, $2))",
})

operations.define(nil, "acts", { raise = "fail_with_text(batch, i, params, string_text(&heap, $1).bytes); return" })

---Adds an operation that reads the bytes of strings.
---@param checker neap.Checker
---@param operation neap.Operation
---@return neap.Operation
function strings.read(checker, operation)
  checker.needs_texts = true
  return checker:add(operation)
end

---Adds an operation that makes a string.
---@param checker neap.Checker
---@param operation neap.Operation
---@param ... string the headers that it needs
---@return neap.Value
function strings.make(checker, operation, ...)
  heap.include(checker, ...)
  heap.allocate(checker)
  return types.string(types.COMPUTED, strings.read(checker, operation))
end

---The string in a field.
---@param checker neap.Checker
---@param handle neap.Operand
---@return neap.Value
function strings.of_handle(checker, handle)
  local id = checker:add { op = "id_of_handle", handle, fits = "int32" }
  return strings.make(checker, { op = "string_of_handle", id, handle })
end

---What a field holds for a string.
---@param checker neap.Checker
---@param value neap.Value
---@return neap.Operand
function strings.handle(checker, value)
  local data = value.data
  if type(data) == "table" and data.op == "string_of_handle" then return data[2] end
  return strings.read(checker, { op = "string_handle", data })
end

---What to compare with ids. For a field's string that spares copying a text which has no id.
---@param data neap.Operand a string's
---@return neap.Operand
function strings.id(data) return type(data) == "table" and data.op == "string_of_handle" and data[1] or data end

local function check_spelling(checker, value, other)
  local field, text = checker.enums[value.strings], types.text(other)
  if not field or not text or field.numbers[text] then return end
  local hint = errors.suggest(text, field.numbers)
  checker:warn("%s has no value %s, so it never equals that%s", field.path, errors.show(text), hint)
end

---Whether two values that are strings are equal. It may be asked of them where they are not strings.
---@param checker neap.Checker
---@param left neap.Value
---@param right neap.Value
---@param are_strings neap.Operand
---@return neap.Operand
function strings.equal(checker, left, right, are_strings)
  for _, pair in ipairs { { left, right }, { right, left } } do
    check_spelling(checker, pair[1], pair[2])
    local text = types.text(pair[2])
    if text and not types.can_be(pair[1], text) then return false end
  end
  if not (left.strings[types.COMPUTED] and right.strings[types.COMPUTED]) then
    return checker:all(are_strings, checker:op("eq", strings.id(left.data), strings.id(right.data)))
  end
  local a, b = checker:pick(are_strings, left.data, 1), checker:pick(are_strings, right.data, 0)
  return strings.read(checker, { op = "string_equal", a, b })
end

---@param checker neap.Checker
---@param op "lt"|"le"
---@param left neap.Value
---@param right neap.Value
---@return neap.Operand
function strings.order(checker, op, left, right)
  return checker:op(op, strings.read(checker, { op = "string_compare", left.data, right.data }), 0)
end

---@param checker neap.Checker
---@param value neap.Value
---@return neap.Operand
function strings.length(checker, value)
  local text = types.text(value)
  return text and #text or strings.read(checker, { op = "string_length", value.data })
end

---The texts that a value may be, if they are few and none is from captured data.
---@param checker neap.Checker
---@param value neap.Value
---@return string[]?
function strings.few_texts(checker, value)
  if value.kinds == types.NUMBER and type(value.data) == "number" then return { tostring(value.data) } end
  for source in pairs(value.strings or {}) do
    if type(source) ~= "string" then return nil end
  end
  return value.kinds == types.STRING and checker:strings(value) or nil
end

local function join_few(checker, parts, choices, at, prefix)
  if not parts[at] then
    checker.joined[prefix] = true
    return checker:constant(prefix)
  end
  local joined
  for _, text in ipairs(choices[at]) do
    local one = join_few(checker, parts, choices, at + 1, prefix .. text)
    joined = joined and checker:either(checker:op("eq", parts[at].data, checker:id(text)), one, joined) or one
  end
  return joined
end

---`..` of strings and numbers.
---@param checker neap.Checker
---@param parts neap.Value[]
---@return neap.Value
function strings.join(checker, parts)
  local choices, count, operation, message = {}, 1, { op = "string_join" }, {}
  for i, part in ipairs(parts) do
    choices[i] = strings.few_texts(checker, part)
    count = count * (choices[i] and #choices[i] or math.huge)
    operation[i * 2 - 1], operation[i * 2] = checker:tag(part), part.data
    for _, piece in ipairs(strings.message(part)) do
      message[#message + 1] = piece
    end
  end
  if count <= MOST_JOINED then return join_few(checker, parts, choices, 1, "") end
  local joined = strings.make(checker, operation, "digits.h")
  joined.parts = message
  return joined
end

---A string, or a number as a string.
---@param checker neap.Checker
---@param value neap.Value
---@return neap.Value
function strings.of(checker, value) return value.kinds == types.STRING and value or strings.join(checker, { value }) end

---The strings and numbers of a list that the body has made, joined.
---@param checker neap.Checker
---@param list neap.Value
---@param count neap.Operand
---@return neap.Value
function strings.of_list(checker, list, count)
  if list.object.escape then list.object.escape(checker, list) end
  return strings.make(checker, { op = "string_of_list", list.data, count, strings.ROUNDING }, "digits.h")
end

---The offset from 0 for a place in a string, which counts from 1, or from the end if it is negative.
---@param checker neap.Checker
---@param place neap.Operand
---@param length neap.Operand
---@return neap.Operand
function strings.offset(checker, place, length)
  return checker:op("max", checker:op("add", place, checker:pick(checker:op("lt", place, 0), length, -1)), 0)
end

---The bytes between two offsets, which are within the string unless the first is not less.
---@param checker neap.Checker
---@param value neap.Value
---@param from neap.Operand
---@param to neap.Operand
---@return neap.Value
function strings.slice(checker, value, from, to)
  return strings.make(checker, { op = "string_slice", value.data, from, to }, "string_functions.h")
end

---What `tonumber` gives for a string.
---@param checker neap.Checker
---@param value neap.Value
---@param base neap.Operand from 2 to 36
---@return neap.Value
function strings.to_number(checker, value, base)
  heap.include(checker, "string_functions.h")
  heap.allocate(checker)
  local at = strings.read(checker, { op = "string_to_number", value.data, base })
  local number = types.number(checker:add { op = "heap_cell", checker:op("add", at, 1) })
  return checker:either(checker:op("eq", at, 0), types.none, number)
end

---Refuses a string unless the compiler knows all that it may be.
---@param checker neap.Checker
---@param value neap.Value
---@param what string
---@return neap.Value
function strings.listed(checker, value, what)
  if checker:strings(value) then return value end
  return checker:refuse("this %s is made as the body runs; write it out, or choose it from a table", what) --[[@as any]]
end

---A string or a number as a message. One that is joined only for a failure is then not made for other rows.
---@param value neap.Value
---@return neap.Message
function strings.message(value)
  return value.parts or { value.kinds == types.NUMBER and value.data or types.text(value) or value }
end

---As Checker:fail, for a message that may have strings which only the kernel knows.
---@param checker neap.Checker
---@param condition neap.Operand
---@param message neap.Message
function strings.fail(checker, condition, message)
  local parts, is_plain = {}, true
  for i, part in ipairs(message) do
    local is_value = type(part) == "table" and part.kinds ~= nil
    parts[i] = is_value and part or type(part) == "string" and part or types.number(part --[[@as any]])
    is_plain = is_plain and not is_value
  end
  if is_plain and not checker.caught then return checker:fail(condition, message) end
  checker:branch(condition, function()
    for i, part in ipairs(parts) do
      parts[i] = type(part) == "string" and checker:constant(part) or part
    end
    local text = strings.join(checker, parts)
    if checker.caught then
      table.insert(checker.caught, checker:leave(true, { checker:constant(false), text }))
    else
      strings.read(checker, { op = "raise", text.data })
    end
    error(checker.DEAD_END)
  end, function() end)
end

return strings
