-- The checked form of a body: a list of operations on doubles and conditions, each assigned once,
-- with labels and jumps between them; and the lists that its kernel will declare.
local bit = require "bit"
local types = require "neap.compile.types"

---@class neap.Operation
---@field op string
---@field [integer] neap.Operand
---@field known number?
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

---@class neap.Edge
---@field jump neap.Operation
---@field slots table<integer, neap.Value>

---@class neap.Program
---@field code neap.Operation[] for each row
---@field head neap.Operation[] once for a batch
---@field columns neap.Place[]
---@field resources neap.Place[]
---@field lookups neap.Place[]
---@field places table<string, neap.Place>
---@field bundles { prefab: string?, items: { schema: neap.Schema, field: neap.Field? }[] }[]
---@field tables number[][]
---@field params number[] the captured numbers
---@field readers fun(params: any, strangers: table)[] each reads a capture anew
---@field copied table<table, true> the captured tables that the kernel depends on
---@field pinned (fun(): boolean)[] each says whether a variable still has the table or function that was compiled in
---@field ids table<any, integer> of strings and captured tables
---@field id_count integer
---@field edits boolean? its system has `edit`
local Program = {}
Program.__index = Program

local LONGEST_CHAIN = 8

local FOLDS = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  neg = function(a) return -a end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  eq = function(a, b) return a == b end,
}

---@return neap.Program
function Program.new()
  ---@type table<string, any>
  local program = { id_count = 0 }
  for list in
    ("code head columns resources lookups places bundles tables params readers ids copied pinned"):gmatch "%S+"
  do
    program[list] = {}
  end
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
  if condition == true or types.same(yes, no) then return yes end
  return condition and self:add { op = "pick", condition, yes, no } or no
end

---Whether a value is of one of these kinds.
---@param value neap.Value
---@param mask integer
---@return neap.Operand
function Program:is(value, mask)
  if types.must(value, mask) then return true end
  ---@type neap.Operand
  local condition = false
  for _, kind in ipairs(types.list(bit.band(value.kinds, mask))) do
    condition = self:any(condition, self:op("eq", value.tag, kind))
  end
  return condition
end

---One of two values.
---@param condition neap.Operand
---@param yes neap.Value
---@param no neap.Value
---@return neap.Value
function Program:either(condition, yes, no)
  if type(condition) == "boolean" then return condition and yes or no end
  local value = types.union(yes, no)
  if value.mixed then return value end
  value.tag = self:pick(condition, types.tag(yes), types.tag(no))
  value.data = types.must(no, types.SIMPLE) and yes.data or self:pick(condition, yes.data, no.data)
  return value
end

---@param condition neap.Operand
---@return neap.Value
function Program:boolean(condition)
  local yes, no = types.single(types.TRUE), types.single(types.FALSE)
  return self:either(condition, yes, no)
end

---The number that stands for a string or a captured table.
---@param member string|table
---@return integer
function Program:id(member)
  if not self.ids[member] then
    self.id_count = self.id_count + 1
    self.ids[member] = self.id_count
  end
  return self.ids[member]
end

---The strings, or the captured tables, that a value may be, in the order of their ids.
---@param value neap.Value
---@param kind "string"|"table"
---@return any[]
function Program:members(value, kind)
  local members = {}
  for member in pairs(value.set or {}) do
    if type(member) == kind then members[#members + 1] = member end
  end
  table.sort(members, function(a, b) return self.ids[a] < self.ids[b] end)
  return members
end

---@param constant nil|boolean|number|string|table
---@return neap.Value
function Program:constant(constant)
  local kind = type(constant)
  if kind == "number" then return types.number(constant) end
  if kind == "nil" then return types.none end
  if kind == "boolean" then return self:boolean(constant == true) end
  local value = types.single(kind == "string" and types.STRING or types.TABLE, self:id(constant))
  value.set = { [constant] = true }
  return value
end

---The element of a list of constants, from 0.
---@param numbers number[]
---@param index neap.Operand which is in range
---@return neap.Operand
function Program:element(numbers, index)
  self.tables[#self.tables + 1] = numbers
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
---@return neap.Operand
function Program:entity(number)
  return type(number) == "table" and number.is_sound and number[1] or self:op("entity", number)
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

---Jumps, if the condition holds, to a label that is yet to be chosen.
---@param condition neap.Operand
---@param slots table<integer, neap.Value> the values that go along
---@return neap.Edge
function Program:leave(condition, slots)
  return { jump = self:add { op = "jump", condition, moves = {} }, slots = slots }
end

---@param edge neap.Edge
---@param variable neap.Operand a "phi", or a constant that needs no move
---@param operand neap.Operand
function Program.move(edge, variable, operand)
  if type(variable) ~= "table" then return end
  table.insert(edge.jump.moves, { variable, operand })
  variable[#variable + 1] = operand
end

local function join_operands(edges, operand_of)
  local first, differ = operand_of(edges[1]), false
  for i = 2, #edges do
    differ = differ or not types.same(first, operand_of(edges[i]))
  end
  if not differ then return first end
  local variable = { op = "phi" }
  for _, edge in ipairs(edges) do
    Program.move(edge, variable, operand_of(edge))
  end
  return variable
end

local function join(edges, slot)
  local first = edges[1].slots[slot]
  local value, one_tag = first, true
  for i = 2, #edges do
    local other = edges[i].slots[slot]
    if not other then return nil end
    if other ~= first then value = types.union(value, other) end
    one_tag = one_tag and other.tag == first.tag
  end
  if value == first or value.mixed then return value end
  value.tag = one_tag and first.tag or join_operands(edges, function(edge) return types.tag(edge.slots[slot]) end)
  value.data = join_operands(edges, function(edge) return edge.slots[slot].data end)
  return value
end

---Starts the label at which these edges meet, and gives the values there.
---@param edges neap.Edge[]
---@return table<integer, neap.Value>
---@return neap.Operation label
function Program:meet(edges)
  local label, slots = self:add { op = "label", jumps = {} }, {}
  for i, edge in ipairs(edges) do
    edge.jump.label, label.jumps[i] = label, edge.jump
  end
  for slot = 0, table.maxn(edges[1].slots) do
    slots[slot] = edges[1].slots[slot] and join(edges, slot)
  end
  return slots, label
end

---Runs the code of one function or the other, and gives its value.
---@param condition neap.Operand
---@param yes fun(): neap.Value?
---@param no fun(): neap.Value?
---@return neap.Value?
function Program:branch(condition, yes, no)
  if type(condition) == "boolean" then return (condition and yes or no)() end
  local skip = self:leave(self:negate(condition), {})
  local first = self:leave(true, { yes() })
  self:meet { skip }
  return self:meet({ first, self:leave(true, { no() }) })[1]
end

return Program
