-- The elements of list fields. A list is known by its `handles`, one for each of its columns, which are loaded and
-- stored as any field is. A write gives the handle to store. Places are counted from 0.
local C = require("neap.base.native").C
local field_types = require "neap.data.field_types"
local fields = require "neap.compile.fields"
local heap = require "neap.compile.heap"
local inline = require "neap.compile.library.inline"
local operations = require "neap.compile.operations"
local records = require "neap.compile.records"
local types = require "neap.compile.types"

local elements = {}

---As operations.define. In the C, `$ctype`, `$type` and `$kind` describe the operation's `column`, whose default is $2.
---@param type string?
---@param traits "acts"|nil
---@param codes table<string, string>
function elements.define(type, traits, codes)
  for op, code in pairs(codes) do
    local function expand(operation)
      local field = operation.column
      local element, name = field.element, field.records and field.owner.name .. "." .. field.records or field.path
      local words = { ctype = field_types.of(element).ctype, type = element.type:upper(), number = field.column - 1 }
      words.kind = ("&(const list_kind){%s, NEAP_%s, $2}"):format(operations.literal(name), words.type)
      words.stored = operations.stored(element, "number")
      return (code:gsub("%$(%a+)", words))
    end
    operations.define(type, traits, { [op] = expand })
  end
end

local SPLICE = "run->calls->splice(batch, $kind, &handle, (list_edit){%s})"

local function write(edit, then_, first)
  local start = "({ neap_list handle = (neap_list)$1; $ctype *to = %s; if (!to && !(to = %s)) return; %s; handle; })"
  return start:format(first or "NULL", SPLICE:format(edit), then_)
end

elements.define("double", nil, {
  list_count = "(int32_t)LIST_OF($1, $type)->count",
  list_get = "LIST_GET($ctype, $type, $1, $3, $2)",
})

elements.define("double", "acts", {
  list_put = write(
    "$3, 1, 1",
    "const double number = $4; *to = $stored",
    "list_write_in_place(LIST_OF($1, $type), $3, sizeof *to)"
  ),
  list_open = write("$3, 0, 1", ""),
  list_remove = write(
    "$3, 1, 0",
    "",
    "list_remove_in_place(LIST_OF($1, $type), $3, sizeof *to) ? (void *)&handle : NULL"
  ),
  list_fill = write(
    "0, UINT32_MAX, $3",
    "for (size_t n = 0; n < whole($3); n++) { const double number = heap.cells[whole($4) + n * whole($5) + $number]; "
      .. "to[n] = $stored; }"
  ),
})

operations.define("double", "acts", { list_copy = "list_copy(run, (neap_list)$1)" })

---The number that an element has by default.
---@param checker neap.Checker
---@param column neap.Field
---@return neap.Operand
function elements.initial(checker, column)
  local element = column.element --[[@as neap.Field]]
  if element.type ~= "string" then
    return C.neap_bridge_list_get(checker.state.bridge, column.owner.id, column.index, 0, 0)
  end
  return element.defaults and fields.encode(checker, element, checker:constant(element.defaults[1])) or 0
end

---Adds one of the operations of `elements.define`.
---@param checker neap.Checker
---@param op string
---@param column neap.Field
---@param handle neap.Operand
---@param ... neap.Operand from the third on
---@return neap.Operation
function elements.add(checker, op, column, handle, ...)
  heap.include(checker, "lists.h")
  return checker:add { op = op, column = column, handle, elements.initial(checker, column), ... }
end

---The length of the longest column.
---@param checker neap.Checker
---@param list neap.Member
---@param handles neap.Operand[]
---@return neap.Operand
function elements.count(checker, list, handles)
  local count
  heap.include(checker, "lists.h")
  for i, column in ipairs(list.columns) do
    local own = checker:add { op = "list_count", column = column, handles[i], fits = "int32" }
    count = count and checker:op("max", own, count) or own
  end
  return count
end

---The numbers of one element, for each column.
---@param checker neap.Checker
---@param list neap.Member
---@param handles neap.Operand[]
---@param at neap.Operand
---@return neap.Operation[]
function elements.numbers(checker, list, handles, at)
  local numbers = {}
  for i, column in ipairs(list.columns) do
    numbers[i] = elements.add(checker, "list_get", column, handles[i], at)
  end
  return numbers
end

---As values.decode_item.
---@param checker neap.Checker
---@param member any
---@param numbers neap.Operation[]
---@return neap.Value
function elements.decode(checker, member, numbers)
  if not member.members then return fields.decode(checker, member.element, numbers[member.column]) end
  local record = records.new(checker, {})
  for _, inner in ipairs(member.members) do
    record.object.rawset(checker, record, checker:constant(inner.key), elements.decode(checker, inner, numbers))
  end
  return record
end

local function copy(count, item)
  local items = {}
  for at = 1, count do
    items[at] = item(at - 1)
  end
  return items
end

---A plain table of a list, as values.read_list makes it.
---@param checker neap.Checker
---@param list neap.Member
---@param handles neap.Operand[]
---@return neap.Value
function elements.copy(checker, list, handles)
  local function item(at)
    local numbers = elements.numbers(checker, list, handles, at.data)
    return { elements.decode(checker, list, numbers) }
  end
  return inline(checker, copy, types.number(elements.count(checker, list, handles)), item)[1]
end

---The handles of a list.
---@param checker neap.Checker
---@param list neap.Value the view of one
---@return neap.Operand[]
function elements.handles(checker, list)
  local object, handles = list.object, {}
  ---@cast object neap.Object
  for i, column in ipairs(object.list.columns) do
    handles[i] = fields.load_number(checker, list, object.view, column, 0)
  end
  return handles
end

---Writes to one column by an operation of `elements.define`. Another entity is marked as changed first, by a store
---that changes nothing.
---@param checker neap.Checker
---@param list neap.Value
---@param op string
---@param column neap.Field
---@param ... neap.Operand
function elements.write(checker, list, op, column, ...)
  local view = list.object.view
  local handle = fields.load_number(checker, list, view, column, 0)
  if view.list == "lookups" or view.entity then fields.store(checker, list, view, column, 0, handle) end
  fields.store(checker, list, view, column, 0, elements.add(checker, op, column, handle, ...))
end

return elements
