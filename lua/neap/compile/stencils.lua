-- A body over a grid as it is for the interior of a line: the cells whose neighbours are all there, with no wrapping.
--
-- The program is copied with that assumed. What is the same for the whole line, or "uniform", is computed before the
-- line's loop. A number that is `c.x` plus something uniform is followed as that offset, so a cell at such an x and a
-- uniform y becomes a column with a pointer of its own. Each assumption narrows the interior. vectors.lua takes the
-- copy, and the scalar loop does the rest of the line with the program itself.
local Program = require "neap.compile.program"
local dump = require "neap.code.dump"
local operations = require "neap.compile.operations"
local slices = require "neap.compile.slices"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local ARITHMETIC = Program.ARITHMETIC

---A number that is `c.x + offset`, if `is_whole`. Both are uniform. It may be sure to be a cell's.
---@alias neap.Offset { offset: neap.Operand, is_whole: neap.Operand, is_cell: boolean? }

---Which rows get to a point: among those that have taken the same `way` at each test that is not uniform, all or none.
---@alias neap.Reach { way: table, condition: neap.Operand }

---@class neap.Interior: neap.Program its `head` is for each line
---@field over neap.Over the program's
---@field needed neap.Operand[] what the C round its loop uses
---@field sides table<neap.Schema, neap.Operation[]> likewise
---@field copies table<neap.Operation, neap.Operand>
---@field is_uniform table<neap.Operation, true>
---@field shared table<string, neap.Operation> the operations of the head, by their operands
---@field guesses table<neap.Operation, number> what a uniform number is likely to be
---@field offsets table<neap.Operation, neap.Offset>
---@field arriving table<neap.Operation, table[]> the jumps so far to each of the program's labels
---@field reach neap.Reach? nil if no row gets here
---@field holds neap.Operand whether the line has an interior
---@field from neap.Operand the x of its first cell
---@field to neap.Operand and of the one after its last
---@field pointers { place: neap.Place, source: neap.Place, offset: neap.Operand }[] the columns that it adds
local Interior = setmetatable({}, Program)
Interior.__index = Interior

local BOUND = 2 ^ 30
local INT32 = { low = -2 ^ 31, high = 2 ^ 31 - 1, is_whole = true }

-- For a line's first cell. The C compiler then sees that the cells beside one are at constant offsets from it.
local INT64 = { low = -2 ^ 40, high = 2 ^ 40, is_whole = true }

-- A test of x is settled if it changes this near an edge: so many cells, or this share of the line.
local MARGIN, MARGIN_SHARE = 8, 1 / 8

operations.define("double", nil, { line_cell = "first_cell + line.start", line_y = "line.y", line_z = "line.z" })
operations.define("double", nil, { whole = "(int32_t)saturate($1, -0x1p30, 0x1p30)" })
operations.INTEGER_FORMS.whole = { code = "clamp($1, -(1 << 30), 1 << 30)" }

-- These depend on their operands alone, and are safe for any.
local HOISTS = dump.set_of(
  "add sub mul div mod neg min max pick abs floor ceil trunc sqrt lt le eq all any negate among tobit frombit band bor "
    .. "bxor bnot lshift rshift arshift is_nan is_far is_inside wrap clip cell_number whole"
)

function Interior:uniform(operand) return type(operand) ~= "table" or self.is_uniform[operand] or false end

function Interior:guess(operand)
  if type(operand) ~= "table" then return operand end
  return operand.known or operand.present and operand.present.number or self.guesses[operand]
end

function Interior:hoist(operation)
  local key = { operation.op, ("%p"):format(operation.place) }
  for i = 1, #operation do
    key[i + 2] = type(operation[i]) == "table" and ("%p"):format(operation[i])
      or operations.constant(operation[i] --[[@as number]])
  end
  local name = table.concat(key, " ")
  if not self.shared[name] then
    self.shared[name], self.is_uniform[operation] = Program.hoist(self, operation), true
    local a, b = self:guess(operation[1]), self:guess(operation[2] or 0)
    local is_known = ARITHMETIC[operation.op] and types.known(operation[1]) and types.known(operation[2] or 0)
    operation.known = is_known and ARITHMETIC[operation.op](a, b) or nil
    self.guesses[operation] = ARITHMETIC[operation.op] and a and b and ARITHMETIC[operation.op](a, b) or nil
  end
  return self.shared[name]
end

function Interior:add(operation)
  local form = operations.FORMS[operation.op]
  ---@type any
  local hoists = HOISTS[operation.op] or form and form.pure and #operation > 0
  for i = 1, #operation do
    hoists = hoists and self:uniform(operation[i])
  end
  return hoists and self:hoist(operation) or Program.add(self, operation)
end

-- ---- Assuming ----

function Interior:assume(condition) self.holds = self:all(self.holds, condition) end

---A uniform number as an integer, and whether that is the same. Nil if it is not likely to be.
---@return any whole
---@return any is_same
function Interior:whole(number)
  local guess = self:guess(number)
  if guess and not (guess % 1 == 0 and math.abs(guess) <= BOUND) then return nil end
  if type(number) == "number" then return number + 0, true end
  local whole = self:hoist { op = "whole", number, range = INT32 }
  self.guesses[whole] = guess
  return whole, self:op("eq", whole, number)
end

---A new operand for `c.x + offset`.
function Interior:at(offset, is_cell)
  local number = Program.add(self, { op = "add", self.copies[self.over.position[1]], offset })
  self.offsets[number] = { offset = offset, is_whole = true, is_cell = is_cell }
  return number
end

---Assumes that `c.x + offset` is from `low` on, and below `high`. Either may be nil.
function Interior:confine(x, low, high)
  self:assume(x.is_whole)
  if low then self.from = self:op("max", self.from, self:op("sub", low, x.offset)) end
  if high then self.to = self:op("min", self.to, self:op("sub", high, x.offset)) end
end

---Whether `c.x + offset` is `number + more` or above, if it can be assumed; else nil. `gap` is how many values from
---there on to leave out of the interior.
function Interior:reaches(x, number, more, gap)
  local width, guess = self.over.grid.size[1], self:guess(number)
  local whole, is_whole = self:whole(number)
  if not (guess and whole) then return nil end
  local edge, margin = guess + more - (self:guess(x.offset) or 0), math.max(MARGIN, width * MARGIN_SHARE)
  if margin < edge and edge < width - margin then return nil end
  local is_above = edge < width / 2
  self:assume(is_whole)
  self:confine(x, is_above and self:op("add", whole, more + (gap or 0)), not is_above and self:op("add", whole, more))
  return is_above
end

---The outcome of `lt`, `le` or `eq`, if it is uniform in the interior; else nil.
function Interior:compare(op, a, b)
  local left, right = self.offsets[a], self.offsets[b]
  if left and right then
    self:assume(self:all(left.is_whole, right.is_whole))
    return self:op(op, left.offset, right.offset)
  end
  local x, number = left or right, left and b or a
  if not (x and self:uniform(number)) then return nil end
  local is_above = self:reaches(x, number, op == (left and "le" or "lt") and 1 or 0, op == "eq" and 1 or 0)
  if is_above == nil then return nil end
  return op ~= "eq" and is_above == not left
end

-- ---- Operations ----

---Each gives what stands for a copied operation, or nil to keep the copy.
---@type table<string, fun(line: neap.Interior, copy: neap.Operation, a: any, b: any, c: any): neap.Operand?>
local RULES = {}

function RULES.own_x(line, copy)
  line.offsets[Program.add(line, copy)] = { offset = 0, is_whole = true }
  return copy
end

function RULES.own_y(line, copy) return line:hoist { op = "line_y", range = copy.range } end
function RULES.own_z(line, copy) return line:hoist { op = "line_z", range = copy.range } end

function RULES.own_cell(line) return line:at(line:hoist { op = "line_cell", range = INT64 }, true) end

function RULES.add(line, copy, a, b)
  if copy.op == "add" and line.offsets[b] then
    a, b = b, a
  end
  local x = line.offsets[a]
  if not (x and line:uniform(b)) then return nil end
  local whole, is_whole = line:whole(b)
  if not whole then return nil end
  line.offsets[Program.add(line, copy)] =
    { offset = line:op(copy.op, x.offset, whole), is_whole = line:all(x.is_whole, is_whole) }
  return copy
end

RULES.sub = RULES.add

function RULES.floor(line, copy, a)
  if not line.offsets[a] then return nil end
  line.offsets[Program.add(line, copy)] = line.offsets[a]
  return copy
end

---`(c.x + dx) % W`, and `(c.x + dx + W) % W`.
function RULES.mod(line, _, a, b)
  local x, width = line.offsets[a], line.over.grid.size[1]
  local guess = x and line:uniform(b) and line:guess(b)
  local divisor, is_whole = nil, nil
  if guess and guess >= math.max(1, width * (1 - MARGIN_SHARE)) then
    divisor, is_whole = line:whole(b)
  end
  local rounds = divisor and math.floor((width / 2 + (line:guess(x.offset) or 0)) / guess)
  if not (rounds and math.abs(rounds) <= 2) then return nil end
  local offset = x.offset
  for _ = 1, math.abs(rounds) do
    offset = line:op(rounds > 0 and "sub" or "add", offset, divisor)
  end
  local rest = line:at(offset)
  line:assume(line:all(x.is_whole, is_whole))
  line:confine(line.offsets[rest], 0, divisor)
  return rest
end

for _, op in ipairs { "lt", "le", "eq" } do
  RULES[op] = function(self, _, a, b) return self:compare(op, a, b) end
end

function RULES.pick(line, copy, condition, yes, no)
  if type(condition) == "boolean" or tables.is_identical(yes, no) then return line:pick(condition, yes, no) end
  local a, b = line.offsets[yes], line.offsets[no]
  if not (a and b and line:uniform(condition)) then return nil end
  line.offsets[Program.add(line, copy)] = line:either_offset(condition, a, b)
  return copy
end

function Interior:either_offset(condition, yes, no)
  return { offset = self:pick(condition, yes.offset, no.offset), is_whole = self:all(yes.is_whole, no.is_whole) }
end

function RULES.min(line, copy, a, b)
  local is_first = line:compare("lt", copy.op == "min" and a or b, copy.op == "min" and b or a)
  if type(is_first) == "boolean" then return is_first and a or b end
end

RULES.max = RULES.min

function RULES.all(line, _, a, b) return line:all(a, b) end
function RULES.any(line, _, a, b) return line:any(a, b) end
function RULES.negate(line, _, a) return line:negate(a) end

function RULES.is_nan(line, copy, a)
  if line.offsets[a] then
    line:assume(line.offsets[a].is_whole)
  elseif line:uniform(a) then
    line:assume(line:negate(line:add(copy)))
  else
    return nil
  end
  return false
end

RULES.is_far = RULES.is_nan

function RULES.wrap(line, _, a, side)
  if side == line.over.sides[2] and a == line.copies[line.over.position[2]] then return a end
  if not line.offsets[a] then return nil end
  line:confine(line.offsets[a], 0, side)
  return a
end

RULES.clip = RULES.wrap

function RULES.is_inside(line, copy, a)
  if line:uniform(a) then line:assume(line:add(copy)) end
  return (line:uniform(a) or line.offsets[a]) and true or nil
end

function RULES.cell_number(line, _, x, side, line_number)
  if not (line.offsets[x] and line:uniform(line_number)) then return nil end
  local is_own = side == line.over.sides[1]
    and not line.over.sides[3]
    and line_number == line.copies[line.over.position[2]]
  local first = line:hoist(
    is_own and { op = "line_cell", range = INT64 } or { op = "cell_number", 0, side, line_number, range = INT64 }
  )
  return line:at(line:op("add", first, line.offsets[x].offset), true)
end

---Adds an operation before another, or with nil at the end.
function Interior:insert(operation, before)
  local at = #self.code + 1
  while before and self.code[at] ~= before do
    at = at - 1
  end
  table.insert(self.code, at, operation)
  return operation
end

---The column that is a grid's field from a cell on. Cells at constant offsets share one, which saves registers.
function Interior:pointer(source, offset)
  for _, pointer in ipairs(self.pointers) do
    if pointer.source == source and pointer.offset == offset then return pointer.place end
  end
  local place = { list = "columns", number = "_" .. #self.pointers, field = source.field, access = "READ" }
  table.insert(self.pointers, { place = place, source = source, offset = offset })
  return place
end

---A load from a cell. Where rows choose among cells, it loads from each and chooses among the values. What a row may
---have chosen instead is any number, so that is kept within the array. Nil if the load must be made row by row.
---@param before neap.Operation? where it goes
function Interior:load(load, cell, before)
  local source, x = load.place, self.offsets[cell]
  local function count()
    local width, height, depth = unpack(self.sides[source.schema])
    return self:hoist {
      op = "cell_number",
      0,
      width,
      self:hoist { op = "cell_number", 0, height, depth or 1 },
      range = INT32,
    }
  end
  if self:uniform(cell) then
    local within = self:op("min", self:op("max", cell, 0), self:op("sub", count(), 1))
    return self:hoist { op = "load", load[1], within, place = source }
  elseif x then
    if not x.is_cell then self:confine(x, 0, count()) end
    local offset, element = x.offset, load[1]
    if type(offset) == "table" and offset.op == "add" and type(offset[2]) == "number" then
      offset, element = offset[1], element + offset[2] * source.field.count
    end
    return self:insert({ op = "load", element, place = self:pointer(source, offset) }, before)
  elseif cell.op == "pick" then
    local yes, no = self:load(load, cell[2], before), self:load(load, cell[3], before)
    return yes and no and self:insert({ op = "pick", cell[1], yes, no }, before)
  end
  local key, phi = source.number .. " " .. load[1], { op = "phi" }
  if not cell.edges or cell.loads[key] ~= nil then return cell.edges and cell.loads[key] or nil end
  local values = {}
  for i, edge in ipairs(cell.edges) do
    values[#values + 1] = self:load(load, cell[i], edge.jump)
  end
  cell.loads[key] = #values == #cell.edges and phi
  for i, edge in ipairs(cell.loads[key] and cell.edges or {}) do
    Program.move(edge, phi, values[i])
  end
  return cell.loads[key] or nil
end

function RULES.load(line, copy, element, cell)
  local place = copy.place
  if type(element) ~= "number" then return nil end
  if place.list == "resources" and place.access == "READ" then return line:hoist(copy) end
  return place.list == "lookups" and place.schema.kind == "grid" and line:load(copy, cell) or nil
end

-- ---- Control ----

function Interior:copy_of(operand)
  local copy = self.copies[operand]
  if copy == nil then return operand end
  return copy
end

function Interior:jump(jump, condition)
  local reach = self.reach --[[@as neap.Reach]]
  local edge = { jump = Program.add(self, { op = "jump", condition, moves = {} }), values = {}, moves = jump.moves }
  for _, move in ipairs(jump.moves) do
    edge.values[move[1]] = self:copy_of(move[2])
  end
  if self:uniform(condition) then
    edge.reach = { way = reach.way, condition = self:all(reach.condition, condition) }
    self.reach = condition ~= true
        and { way = reach.way, condition = self:all(reach.condition, self:negate(condition)) }
      or nil
  else
    edge.reach, self.reach = { way = {}, condition = true }, { way = {}, condition = true }
  end
  self.arriving[jump.label] = self.arriving[jump.label] or {}
  table.insert(self.arriving[jump.label], edge)
end

---What stands for a phi. If the edges differ only by uniform tests, it may be uniform too, or an offset.
function Interior:join(phi, edges, is_one_way)
  local first = edges[1].values[phi]
  local is_same, is_uniform, is_offset = true, is_one_way, is_one_way
  for _, edge in ipairs(edges) do
    local value = edge.values[phi]
    is_same = is_same and tables.is_identical(value, first)
    is_uniform, is_offset = is_uniform and self:uniform(value), is_offset and self.offsets[value]
  end
  if is_same then return first end
  local copy, offset =
    is_uniform and first or { op = "phi", edges = edges, loads = {} }, is_offset and self.offsets[first] or nil
  for i, edge in ipairs(edges) do
    local condition, value = edge.reach.condition, edge.values[phi]
    if is_uniform then
      copy = self:pick(condition, value, copy)
    else
      Program.move(edge, copy, value)
      offset = offset and i > 1 and self:either_offset(condition, self.offsets[value], offset) or offset
    end
  end
  if offset then self.offsets[copy] = offset end
  return copy
end

function Interior:label(label)
  if self.reach then self:jump({ label = label, moves = {} }, true) end
  local edges = self.arriving[label]
  if not edges then return end
  ---@type table|false, neap.Operand
  local way, condition = edges[1].reach.way, false
  for _, edge in ipairs(edges) do
    way, condition = way == edge.reach.way and way, self:any(condition, edge.reach.condition)
  end
  if edges[2] or label.is_loop or edges[1].jump ~= self.code[#self.code] or edges[1].jump[1] ~= true then
    local copy = Program.add(self, { op = "label", is_loop = label.is_loop })
    for _, edge in ipairs(edges) do
      edge.jump.label = copy
    end
  else
    table.remove(self.code)
  end
  -- A loop has no vector form, so no row gets any further.
  if label.is_loop then return end
  self.reach = { way = way or {}, condition = not way or condition }
  for _, move in ipairs(edges[1].moves) do
    self.copies[move[1]] = self:join(move[1], edges, way and true)
  end
end

function Interior:copy(operation)
  local op, copy = operation.op, tables.shallow(operation)
  for i = 1, #operation do
    copy[i] = self:copy_of(operation[i])
  end
  if op == "jump" then return copy[1] and self:jump(operation, copy[1]) end
  if op == "fail" and not copy[1] then return end
  if op == "fail" and copy[1] == true then self.reach = nil end
  local result = RULES[op] and RULES[op](self, copy, copy[1], copy[2], copy[3])
  if result == nil and Program.FOLDS[op] then result = self:op(op, unpack(copy)) end
  if result == nil then result = self:add(copy) end
  self.copies[operation] = result
end

---@param program neap.Checker
---@param live table<neap.Operation, true>
---@return neap.Interior
return function(program, live)
  ---@type any
  local interior = setmetatable(Program.new(), Interior)
  for list in ("copies is_uniform shared guesses offsets arriving pointers"):gmatch "%S+" do
    interior[list] = {}
  end
  interior.over, interior.tables, interior.reach = program.over, program.tables, { way = {}, condition = true }
  interior.sides, interior.holds, interior.from, interior.to = program.sides, true, 0, 2 * BOUND - 1
  for _, operation in ipairs(program.head) do
    interior.is_uniform[operation] = true
  end
  for _, operation in ipairs(program.code) do
    slices.pause()
    if operation.op == "label" then
      interior:label(operation)
    elseif interior.reach and (live[operation] or operation == program.over.position[1]) then
      interior:copy(operation)
    end
  end
  return interior
end
