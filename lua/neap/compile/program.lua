-- The checked form of a body: a list of operations on doubles and conditions, each assigned once,
-- with labels and jumps between them; and the lists that its kernel will declare.
local bit = require "bit"
local numbers = require "neap.base.numbers"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

---@class neap.Operation
---@field op string
---@field [integer] neap.Operand
---@field known number?
---@field range neap.Range? that its result is sure to be in
---@field present { path: string, number: number, pin: fun() }? what a param holds now, and how to have it stay so
---@field fits "int32"|"int64"|nil its result is a whole number, below 2^31 or 2^40 in size, whose sign at 0 is unused
---@field [string] any what its kind of operation needs

---An entry of one of the kernel's lists.
---@class neap.Place
---@field list "columns"|"resources"|"lookups"
---@field number integer from 0
---@field schema neap.Schema
---@field field neap.Field?
---@field access string
---@field id neap.Operation? for a component that is looked up, the param that holds its id
---@field whole neap.Place? for a field that is looked up, its component's entry

---How many of the last values a call did not give, and the most that that can be.
---@alias neap.Ragged { missing: neap.Operand, most: integer }

---@class neap.Results
---@field [integer] neap.Value
---@field ragged neap.Ragged? if some of the last values are only there to fill the list

---@class neap.Edge
---@field jump neap.Operation
---@field slots table<integer, neap.Value>
---@field records neap.Records

---The tables and closed variables whose fields are kept in the kernel's own variables. A change makes a new copy.
---@alias neap.Records table<neap.Object, table<any, neap.Value>>

---@class neap.Program
---@field code neap.Operation[] for each row
---@field head neap.Operation[] once for a batch
---@field columns neap.Place[]
---@field resources neap.Place[]
---@field lookups neap.Place[]
---@field places table<string, neap.Place>
---@field bundles { prefab: string?, items: { schema: neap.Schema, field: neap.Field? }[] }[]
---@field tables number[][]
---@field params number[] the start of what the kernel captures: see image.lua
---@field files string[] the names of the files that its failures begin with; see file_marker in checker.lua
---@field ids table<string, integer> of strings
---@field texts string[] by id
---@field tags table<neap.Object, integer>
---@field tag_count integer
---@field records neap.Records at the point that has been reached
---@field record_order table<any, any> each object that has had a record: a list, and a set
---@field spawns_now boolean?
---@field edits boolean? its system has `edit`
---@field is_once boolean? it is a `run` body, whose kernel makes up one row with no entity
---@field is_single boolean? each call of its kernel is for one row
---@field over neap.Over? if its rows are the cells of a grid
---@field uses_grids boolean?
---@field sequences neap.Sequence[]?
---@field needs_thread boolean? it reads the C variable `thread`, though it may have no lookups
---@field includes string[]? headers that its operations need
---@field any_order boolean? see ancestors.lua
---@field batch_lines string[]?
---@field row_lines string[]?
---@field opening_lines string[] C for the start of a batch
---@field closing_lines string[] and for its end, unless it fails
local Program = {}
Program.__index = Program

local LONGEST_CHAIN = 8
local LISTS =
  "code head columns resources lookups places bundles tables params files ids texts tags records record_order"


---The operations by which a coordinate or a loop's bound can be worked out ahead, from numbers that are known.
Program.ARITHMETIC = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = numbers.product,
  div = function(a, b) return a / b end,
  neg = numbers.negated,
  floor = math.floor,
}

---Those that `op` works out at once for constants.
local FOLDS = {
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  eq = function(a, b) return a == b end,
}
for op in ("add sub mul neg"):gmatch "%S+" do
  FOLDS[op] = Program.ARITHMETIC[op]
end
Program.FOLDS = FOLDS

---@return neap.Program
function Program.new()
  ---@type table<string, any>
  local program = { tag_count = 0, opening_lines = {}, closing_lines = {} }
  for list in LISTS:gmatch "%S+" do
    program[list] = {}
  end
  program.params[1] = 0 -- for the image's size
  return setmetatable(program, Program)
end

---@param operation neap.Operation
---@return neap.Operation
function Program:add(operation)
  self.code[#self.code + 1] = operation
  return operation
end

---Adds an operation whose result is the same for every row.
---@param operation neap.Operation
---@return neap.Operation
function Program:hoist(operation)
  self.head[#self.head + 1] = operation
  return operation
end

---@param op string
---@param ... neap.Operand
---@return neap.Operand
function Program:op(op, ...)
  local a, b = ...
  if FOLDS[op] and type(a) == "number" and type(b) ~= "table" then return FOLDS[op](a, b) end
  if op == "eq" and type(b) == "number" and a.op == "pick" and type(a[2]) == "number" and type(a[3]) == "number" then
    return self:any(self:all(a[1], a[2] == b), a[3] == b and self:negate(a[1]))
  end
  return self:add { op = op, ... }
end

---@param a neap.Operand
---@param b neap.Operand
---@return neap.Operand
function Program:all(a, b)
  if type(a) == "boolean" then return a and b end
  if type(b) == "boolean" then return b and a end
  return self:add { op = "all", a, b }
end

---@param a neap.Operand
---@param b neap.Operand
---@return neap.Operand
function Program:any(a, b)
  if a == true or b == true then return true end
  return a and b and self:add { op = "any", a, b } or a or b
end

---@param condition neap.Operand
---@return neap.Operand
function Program:negate(condition)
  if type(condition) ~= "table" then return not condition end
  return condition.op == "negate" and condition[1] or self:add { op = "negate", condition }
end

---@param condition neap.Operand
---@param yes neap.Operand
---@param no neap.Operand
---@return neap.Operand
function Program:pick(condition, yes, no)
  if condition == true or tables.is_identical(yes, no) then return yes end
  return condition and self:add { op = "pick", condition, yes, no } or no
end

---The number that stands for one of a value's alternatives.
---@param alternative integer|neap.Object
---@return integer
function Program:tag_of(alternative)
  if type(alternative) == "number" then return alternative end
  if not self.tags[alternative] then
    self.tags[alternative], self.tag_count = types.OBJECT + self.tag_count, self.tag_count + 1
  end
  return self.tags[alternative]
end

---@param value neap.Value
---@return neap.Operand
function Program:tag(value)
  if value.kinds == types.OBJECT then return value.object and self:tag_of(value.object) or assert(value.tag) end
  return bit.band(value.kinds, value.kinds - 1) == 0 and value.kinds or assert(value.tag)
end

---Whether a value is of one of these kinds, or else is this object.
---@param value neap.Value
---@param which integer|neap.Object
---@return neap.Operand
function Program:is(value, which)
  if value.unknown then error(types.unknown) end
  if type(which) == "table" then
    return types.holds(value, which)
      and (types.sole_object(value) ~= nil or self:op("eq", value.tag, self:tag_of(which)))
  end
  ---@cast which integer
  local sides = { [true] = {}, [false] = {} }
  for _, alternative in ipairs(types.alternatives(value)) do
    local kind = type(alternative) == "number" and alternative or types.OBJECT
    table.insert(sides[bit.band(kind, which) ~= 0], alternative)
  end
  local side = #sides[true] <= #sides[false]
  ---@type neap.Operand
  local condition = false
  for _, alternative in ipairs(sides[side]) do
    condition = self:any(condition, self:op("eq", value.tag, self:tag_of(alternative)))
  end
  if side then return condition end
  return self:negate(condition)
end

---One of two values.
---@param condition neap.Operand
---@param yes neap.Value
---@param no neap.Value
---@return neap.Value
function Program:either(condition, yes, no)
  if type(condition) == "boolean" then return condition and yes or no end
  local value = types.union(yes, no)
  if value.unknown then return value end
  value.tag = self:pick(condition, self:tag(yes), self:tag(no))
  value.data = types.must(no, types.SIMPLE) and yes.data or self:pick(condition, yes.data, no.data)
  return value
end

---@param condition neap.Operand
---@return neap.Value
function Program:boolean(condition)
  local yes, no = types.single(types.TRUE), types.single(types.FALSE)
  return self:either(condition, yes, no)
end

---The number that stands for a string.
---@param text string
---@return integer
function Program:id(text)
  if not self.ids[text] then
    self.texts[#self.texts + 1], self.ids[text] = text, #self.texts + 1
  end
  return self.ids[text]
end

---@param constant nil|boolean|number|string
---@return neap.Value
function Program:constant(constant)
  if type(constant) == "number" then return types.number(constant) end
  if type(constant) == "string" then return types.string(constant, self:id(constant)) end
  return constant == nil and types.none or self:boolean(constant == true)
end

---The element of a list of constants, from 0.
---@param values number[]
---@param index neap.Operand which is in range
---@return neap.Operand
function Program:element(values, index)
  self.tables[#self.tables + 1] = values
  return self:add { op = "element", index, table = #self.tables }
end

---The number of `to` at the place where `from`, which ascends, has the operand.
---@param operand neap.Operand
---@param from integer[]
---@param to integer[]
---@return neap.Operand
function Program:map(operand, from, to)
  local shifts, dense = true, {}
  for i = 1, #from do
    shifts = shifts and to[i] - from[i] == to[1] - from[1]
  end
  if #from <= 1 then return to[1] or 0 end
  if shifts then return self:op("add", operand, to[1] - from[1]) end
  if #from <= LONGEST_CHAIN then
    ---@type neap.Operand
    local result = to[1]
    for i = 2, #from do
      result = self:pick(self:op("eq", operand, from[i]), to[i], result)
    end
    return result
  end
  for i = 1, #from do
    for at = #dense + 1, from[i] - from[1] + 1 do
      dense[at] = to[i]
    end
  end
  return self:element(dense, self:op("sub", operand, from[1]))
end

---The number that Lua has for an entity that is alive, or that this run has spawned.
---@param entity neap.Operation
---@return neap.Value
function Program:id_value(entity) return types.number(self:add { op = "number", entity, is_sound = true }) end

---The entity that a number stands for, or none.
---@param number neap.Operand
---@param is_sought boolean? it is only looked up, so any bits that are no entity's will do for none
---@return neap.Operand
function Program:entity(number, is_sought)
  if type(number) == "table" and number.is_sound then return number[1] end
  return self:add { op = "entity", number, is_sought = is_sought }
end

---@param initial number
---@return neap.Operation
function Program:param(initial)
  self.params[#self.params + 1] = initial
  return self:hoist { op = "param", number = #self.params }
end

---@param list "columns"|"resources"|"lookups"
---@param access string
---@param schema neap.Schema
---@param field neap.Field?
---@return neap.Place
function Program:place(list, access, schema, field)
  local key = table.concat({ list, access, field and field.path or schema.name }, " ")
  if not self.places[key] then
    self.places[key] = { list = list, number = #self[list], schema = schema, field = field, access = access }
    table.insert(self[list], self.places[key])
  end
  return self.places[key]
end

---Gives an object a record with these fields, or with nil takes its record away.
---@param object neap.Object with `keys`, the list of all that its record has had
---@param fields table<any, neap.Value>?
function Program:set_record(object, fields)
  if not self.record_order[object] then
    self.record_order[object], self.record_order[#self.record_order + 1] = true, object
  end
  self.records = tables.shallow(self.records)
  self.records[object] = fields
end

---@param object neap.Object
---@param key any
---@param value neap.Value
function Program:set_field(object, key, value)
  local fields = tables.shallow(self.records[object] or {})
  fields[key] = value
  Program.note_key(object, key)
  self:set_record(object, fields)
end

---@param object neap.Object
---@param key any
function Program.note_key(object, key)
  object.keys, object.has_key = object.keys or {}, object.has_key or {}
  if object.has_key[key] then return end
  object.keys[#object.keys + 1], object.has_key[key] = key, true
end

---Jumps, if the condition holds, to a label that is yet to be chosen.
---@param condition neap.Operand
---@param slots table<integer, neap.Value> the values that go along
---@return neap.Edge
function Program:leave(condition, slots)
  return { jump = self:add { op = "jump", condition, moves = {} }, slots = slots, records = self.records }
end

---@param edge neap.Edge
---@param variable neap.Operand a "phi", or a constant that needs no move
---@param operand neap.Operand
function Program.move(edge, variable, operand)
  if type(variable) ~= "table" then return end
  table.insert(edge.jump.moves, { variable, operand })
  variable[#variable + 1] = operand
end

local function join_operands(edges, operands)
  local differ = false
  for i = 2, #edges do
    differ = differ or not tables.is_identical(operands[1], operands[i])
  end
  if not differ then return operands[1] end
  local variable = { op = "phi" }
  for i, edge in ipairs(edges) do
    Program.move(edge, variable, operands[i])
  end
  return variable
end

---The value that is `values[i]` after `edges[i]`.
local function join(self, edges, values)
  local first = values[1]
  local value, one_tag = first, first.tag ~= nil
  for i = 2, #edges do
    if values[i] ~= first then value = types.union(value, values[i]) end
    one_tag = one_tag and values[i].tag == first.tag
  end
  if value == first or value.unknown then return value end
  local tags, data = {}, {}
  for i, each in ipairs(values) do
    tags[i], data[i] = self:tag(each), each.data
    if types.is_outdated(each, edges[i].records) then value.origin = types.LOST end
  end
  value.tag, value.data = one_tag and first.tag or join_operands(edges, tags), join_operands(edges, data)
  return value
end

---An object that has no record on some edge was not made on that path, so nothing there can refer to it.
local function join_record(self, all_edges, object)
  local edges, differ = {}, false
  for _, edge in ipairs(all_edges) do
    if edge.records[object] then edges[#edges + 1] = edge end
    differ = differ or edge.records[object] and edge.records[object] ~= edges[1].records[object]
  end
  if not differ then return edges[1] and edges[1].records[object] end
  local fields = {}
  for _, key in ipairs(object.keys or {}) do
    local values = {}
    for i, edge in ipairs(edges) do
      values[i] = edge.records[object][key] or types.none
    end
    fields[key] = join(self, edges, values)
  end
  return fields
end

local function join_records(self, edges)
  local differ, records = false, {}
  for _, edge in ipairs(edges) do
    differ = differ or edge.records ~= edges[1].records
  end
  if not differ then return edges[1].records end
  for _, object in ipairs(self.record_order) do
    records[object] = join_record(self, edges, object)
  end
  return records
end

---Starts the label at which these edges meet, and gives the values there. A slot that some edge lacks is dead.
---@param edges neap.Edge[]
---@return table<integer, neap.Value>
---@return neap.Operation label
function Program:meet(edges)
  local label, slots = self:add { op = "label", jumps = {} }, {}
  for i, edge in ipairs(edges) do
    edge.jump.label, label.jumps[i] = label, edge.jump
  end
  for slot = 0, table.maxn(edges[1].slots) do
    local values = {}
    for _, edge in ipairs(edges) do
      values[#values + 1] = edge.slots[slot]
    end
    slots[slot] = #values == #edges and join(self, edges, values) or nil
  end
  self.records = join_records(self, edges)
  return slots, label
end

---As `meet`, for edges whose slots are lists of results. Short lists are filled with nil, and the result is then
---`ragged`.
---@param edges neap.Edge[]
---@return neap.Results
function Program:meet_results(edges)
  local count, most, missing, filled = 0, 0, {}, {}
  for _, edge in ipairs(edges) do
    count = math.max(count, #edge.slots)
  end
  for i, edge in ipairs(edges) do
    local ragged = (edge.slots --[[@as neap.Results]]).ragged or { missing = 0, most = 0 }
    missing[i], filled[i] = ragged.missing, count - #edge.slots
    most, edge.slots = math.max(most, ragged.most + filled[i]), { unpack(edge.slots) }
    for at = #edge.slots + 1, count do
      edge.slots[at] = types.none
    end
  end
  local results = self:meet(edges) --[[@as neap.Results]]
  if most == 0 then return results end
  results.ragged =
    { missing = self:op("add", join_operands(edges, missing), join_operands(edges, filled)), most = most }
  return results
end

---The results from one of them on.
---@param results neap.Results
---@param first integer
---@return neap.Results
function Program:results_from(results, first)
  local rest, ragged = { unpack(results, first) }, results.ragged
  if ragged and ragged.most > #rest then ragged = { missing = self:op("min", ragged.missing, #rest), most = #rest } end
  rest.ragged = rest[1] and ragged
  return rest
end

return Program
