-- The body of the vector loop, which takes a group of LANES rows at a time. vectors.h has its C helpers.
--
-- Each value is a vector with a lane for each row, and a mask says which rows reach each point. So both sides of a
-- branch are computed, unless a side is costly and no row takes it. Nothing is stored or reduced until the group's end.
--
-- Commands, searches, lookups, loops and failures have no vector form. If any row reaches one, the group is dropped by
-- `goto scalar`, and the scalar loop does those rows from the start. Effects therefore always happen in row order.
--
-- A body that stores nothing on its way to those is only sifted here: the rows that reach one are noted in `leaving`,
-- and the scalar loop does those alone.
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local lanes = require "neap.compile.lanes"
local operations = require "neap.compile.operations"
local slices = require "neap.compile.slices"
local FORMS = operations.FORMS

local ALL = "ALL_LANES"

-- Testing whether any row takes a branch can be mispredicted, so it must spare work of at least this cost.
local WORTH_SKIPPING = 32
local COSTS = { div = 5, mod = 8, sqrt = 8, cell = 6, element = 6, draw = 24, jump = 2, label = 0 }

-- A larger body takes too long to build twice over.
local MOST_OPERATIONS = 3000

local MOST_DRAWN = 8

local TYPES = { double = "doubles", int = "words", uint32_t = "words", neap_entity = "words" }
local SPREADS = { double = "spread(%s)", int = "spread_word(-(uint64_t)(%s != 0))" }

-- Each is safe for any lane, whether or not its row reaches it.
---@type table<string, string|function>
local CODES = {
  add = "$1 + $2",
  sub = "$1 - $2",
  mul = "$1 * $2",
  div = "$1 / $2",
  mod = "$1 - vector_floor($1 / $2) * $2",
  neg = "-$1",
  dense_key = "choose((words)($2 <= $1) & (words)($1 < $3) & (words)(vector_floor($1) == $1), $1, $3)",
  abs = "(doubles)((words)$1 & ~SIGN)",
  pick = "choose($1, $2, $3)",
  lt = "(words)($1 < $2)",
  le = "(words)($1 <= $2)",
  eq = "(words)($1 == $2)",
  all = "$1 & $2",
  any = "$1 | $2",
  negate = "~$1",
  is_hole = "(words)((words)$1 == HOLE)",
  band = "$1 & $2",
  bor = "$1 | $2",
  bxor = "$1 ^ $2",
  bnot = "$1 ^ UINT32_MAX",
  lshift = "$1 << ($2 & 31) & UINT32_MAX",
  rshift = "$1 >> ($2 & 31)",
  arshift = "vector_arshift($1, $2 & 31)",
  -- A string with no id is 0 here. Only scalar operations could tell it from another such.
  string_of_handle = "$1",
  own = "load_ids(entities + i, 1)",
  is_skipped = "thread.mask ? unset_lanes(thread.mask + i) : NO_LANES",
  foreign = "is_outside($1, run->placeholders.first, run->placeholders.own_begin, run->placeholders.own_end)",
  expired = "is_outside($1, run->placeholders.wrapped_end, run->placeholders.phase_begin, run->placeholders.phase_end)",
}

for name in ("min max floor ceil trunc sqrt tobit frombit number entity among"):gmatch "%S+" do
  CODES[name] = function(_, operands) return ("vector_%s(%s)"):format(name, table.concat(operands, ", ")) end
end

local ENGINE_FUNCTIONS = {}
for name in ("sin cos tan exp log log2 log10 atan2 pow"):gmatch "%S+" do
  ENGINE_FUNCTIONS[name] = true
end

---@class neap.VectorGroup
---@field writer neap.Writer
---@field lines string[]
---@field declarations string[]
---@field batch_lines string[]? C for the start of a batch, after the head
---@field names table<neap.Operation, string> of what is computed in this loop
---@field varies table<neap.Operation, true> those of them that are vectors; the rest are the same for every row
---@field floats table<neap.Operation, string> those whose rounding to f32 can be computed in f32, and the name of that
---@field reached string? the mask of the rows that reach this point; nil if none can
---@field reaches table<neap.Operation, "all"|"some"> the rows that can get to each operation that it has a form for
---@field is_unstored table<neap.Operation, boolean> whether a load gives what its column holds as the group begins
---@field by_lane table<neap.Operation, string> the C for one lane, of those that are also kept as integers
---@field waiting table<neap.Operation, true> the labels ahead that rows have jumped to
---@field sifts boolean?
---@field has_sifted boolean? some rows may have left by now
---@field drawn integer how many random numbers are made ahead for each row
---@field draws_differ boolean? rows may have drawn different counts of them by now
---@field cells table the stores so far, in order and by their cell's address
---@field reductions table[] likewise, in order
local Group = {}
Group.__index = Group

function Group:line(format, ...) self.lines[#self.lines + 1] = format:format(...) end

---Every variable starts each group as zero, since its assignment may be skipped.
function Group:declare(ctype)
  local name = "w" .. #self.declarations
  self.declarations[#self.declarations + 1] = ("%s %s = {0};"):format(ctype, name)
  return name
end

function Group:variable(ctype, code)
  local name = self:declare(ctype)
  self:line("%s = %s;", name, code)
  return name
end

function Group:define(operation, code)
  self.names[operation], self.varies[operation] = self:variable(TYPES[FORMS[operation.op].type], code), true
end

local function type_of(operand)
  if type(operand) ~= "table" then return type(operand) == "boolean" and "int" or "double" end
  return FORMS[operand.op] and FORMS[operand.op].type or "double"
end

---An operand in the row `lane`.
function Group:scalar(operand)
  local name = self.names[operand] or self.writer:value(operand)
  if not self.varies[operand] then return name end
  return (type_of(operand) == "int" and "(%s[lane] != 0)" or "((" .. type_of(operand) .. ")%s[lane])"):format(name)
end

function Group:vector(operand)
  if self.varies[operand] then return self.names[operand] end
  return (SPREADS[type_of(operand)] or "spread_word(%s)"):format(self:scalar(operand))
end

---@param method fun(group: neap.VectorGroup, operand: neap.Operand): string Group.scalar or Group.vector
function Group:expand(code, operation, method)
  local operands = {}
  for i = 1, #operation do
    operands[i] = method(self, operation[i])
  end
  return operations.expand(code, operation, operands)
end

function Group:define_uniform(operation, guard)
  local code = self:expand(FORMS[operation.op].code, operation, Group.scalar)
  self.names[operation] = self:variable(FORMS[operation.op].type, (guard or "%s"):format(code))
end

---The rows that reach this point and meet a condition.
function Group:meeting(condition)
  if condition == true then return self.reached end
  return self:variable("words", ("%s & %s"):format(self.reached, self:vector(condition)))
end

---The value for the rows that reach this point, and `otherwise` for the rest.
function Group:masked(value, otherwise)
  return self.reached == ALL and value or ("choose(%s, %s, %s)"):format(self.reached, value, otherwise)
end

-- ---- Operations ----

---@type table<string, fun(group: neap.VectorGroup, operation: neap.Operation)>
local WRITERS = {}

---Does an operation's scalar form for each row that reaches it.
local function write_by_lane(group, operation)
  local form = FORMS[operation.op]
  local code = group:expand(form.code, operation, Group.scalar)
  if form.type == "int" then code = ("-(uint64_t)((%s) != 0)"):format(code) end
  group:define(operation, ("(%s){0}"):format(TYPES[form.type]))
  local loop = "EACH_LANE(%s) { const size_t i = group + lane, at = i; %s[lane] = %s; }"
  group:line(loop, group.reached, group.names[operation], code)
end

function WRITERS.jump(group, jump)
  local taken, label = group:meeting(jump[1]), jump.label
  for _, move in ipairs(group.writer:moves(jump)) do
    local phi, value = move[1], group:vector(move[2])
    if group.names[phi] then value = ("choose(%s, %s, %s)"):format(taken, value, group.names[phi]) end
    group.names[phi], group.varies[phi] = group.names[phi] or group:declare "doubles", true
    group:line("%s = %s;", group.names[phi], value)
  end
  group.names[label], group.waiting[label] = group.names[label] or group:declare "words", true
  group:line("%s |= %s;", group.names[label], taken)
  group.reached = jump[1] ~= true and group:variable("words", ("%s ^ %s"):format(group.reached, taken)) or nil
end

function WRITERS.fail(group, failure) group:line("if (lane_bits(%s)) goto scalar;", group:meeting(failure[1])) end

local function column_of(operation)
  local place = operation.place
  local address = ("%s + i * %d + %d, %d"):format(
    operations.pointer(place),
    place.field.count,
    operation[1],
    place.field.count
  )
  return address, field_types.of(place.field).ctype
end

function WRITERS.load(group, load)
  if load.place.list == "resources" then return group:define_uniform(load) end
  local address, ctype = column_of(load)
  local cell, code = group.cells[address], ("load_%s(%s)"):format(ctype, address)
  if load.place.access == "OPTIONAL" then
    code = ("%s ? %s : spread(0)"):format(operations.pointer(load.place), code)
  end
  if ctype == "float" and not cell and load.place.access ~= "OPTIONAL" then
    group.floats[load] = group:variable("floats", ("load_floats(%s)"):format(address))
  end
  group.is_unstored[load] = not cell and load.place.access ~= "OPTIONAL"
  local stored = cell and ("stored_%s(%s)"):format(ctype, cell.value)
  group:define(
    load,
    not cell and code or cell.mask and ("choose(%s, %s, %s)"):format(cell.mask, stored, code) or stored
  )
end

---A cell has a `mask` of the rows that have stored to it, unless they all have.
function WRITERS.store(group, store)
  local address, ctype = column_of(store)
  local cell, value = group.cells[address], group:vector(store[2])
  if cell then
    value = group:masked(value, cell.value)
  else
    cell = { address = address, ctype = ctype, value = group:declare "doubles", mask = group:declare "words" }
    group.cells[#group.cells + 1], group.cells[address] = cell, cell
  end
  group:line("%s = %s;", cell.value, value)
  cell.mask = group.reached ~= ALL and cell.mask or nil
  cell.floats = ctype == "float" and group.reached == ALL and group.floats[store[2]]
  if cell.mask then group:line("%s |= %s;", cell.mask, group.reached) end
end

function WRITERS.own_x(group, x) group:define(x, "count_from(i - line.start)") end

function WRITERS.present(group, test)
  if test.place.access ~= "UP" then return group:define_uniform(test) end
  group:define(test, ("(words)(load_uint8_t(%s + i, 1) != 0)"):format(operations.pointer(test.place)))
end

---The index is valid only for the rows that reach it. The others read at index 0, for which image.lua leaves room.
local function write_gather(group, operation, list, offset)
  if not group.varies[operation[1]] then
    return group:define_uniform(
      operation,
      group.reached ~= ALL and ("lane_bits(%s) ? %%s : 0"):format(group.reached) or nil
    )
  end
  local code = operation.op == "cell" and lanes.gather(group, operation)
    or ("gather(%s + %d, %s)"):format(list, offset, group:masked(group:vector(operation[1]), "spread(0)"))
  group:define(operation, operation.fits and code .. " - WHOLE" or code)
end

---It is safe for any handle.
function WRITERS.id_of_handle(group, id)
  local load = id[1] --[[@as neap.Operation]]
  local handle = group.is_unstored[load] and group.writer:code(load) or group:scalar(load)
  local code = operations.expand(FORMS[id.op].code, id, { handle })
  group.by_lane[id] = group:declare "lane_ints" .. ".of[lane]"
  group:define(id, ("BY_LANE(%s = %s;)"):format(group.by_lane[id], code))
end

function WRITERS.string_handle(group, handle)
  local ids = group:variable("doubles", group:masked(group:vector(handle[1]), "spread(0)"))
  group:line("if (lane_bits(%s & (words)(%s == 0))) goto scalar;", group.reached, ids)
  local code = operations.expand(FORMS[handle.op].code, handle, { ids .. "[lane]" })
  group:define(handle, ("BY_LANE(%s;)"):format(code))
end

---It is safe only for the rows that reach it.
WRITERS.search_keys = write_by_lane

function WRITERS.cell(group, cell) write_gather(group, cell, "params", cell.offset) end
function WRITERS.element(group, element) write_gather(group, element, "table" .. element.table, 0) end

---The numbers that every row draws are made ahead, in `drawn`.
function WRITERS.draw(group, draw)
  if group.reached == ALL and not group.draws_differ and group.drawn < MOST_DRAWN then
    group:define(draw, ("load_double(&drawn[%d][i - block], 1)"):format(group.drawn))
    group.drawn = group.drawn + 1
  else
    group.draws_differ = true
    group:define(draw, "to_unit(vector_mix(vector_mix(load_ids(entities + i, 1) ^ seed) + draws))")
  end
  group:line("draws += %s & DRAW_STEP;", group.reached)
end

---A row that doesn't reach it folds a value that changes no total.
function WRITERS.reduce(group, reduce)
  local neutral = ({ SUM = "spread(-0.0)", MIN = "spread(INF)", MAX = "spread(-INF)" })[reduce.place.access]
  local value, mask = group:variable("doubles", group:vector(reduce[1])), group.reached
  if mask ~= ALL then value = ("choose(%s, %s, %s)"):format(group:variable("words", mask), value, neutral) end
  table.insert(group.reductions, operations.expand(FORMS.reduce.code, reduce, { value .. "[lane]" }))
end

local ROUNDS_ALIKE = { add = true, sub = true, mul = true, div = true }

---The C of an operand that is exactly an f32: a cell's value, or such a constant.
---@return string|false|nil
local function exact_floats(group, operand)
  if type(operand) == "table" then return operand.op == "load" and group.floats[operand] end
  return tonumber(ffi.new("float", operand)) == operand and ("(float)%s"):format(group:scalar(operand))
end

---One such operation on two f32s gives the same f32 whether or not it is first rounded to a double.
local function note_floats(group, operation)
  if not ROUNDS_ALIKE[operation.op] then return end
  local a, b = exact_floats(group, operation[1]), exact_floats(group, operation[2])
  if a and b then
    group.floats[operation] = group:variable("floats", operations.expand(CODES[operation.op], operation, { a, b }))
  end
end

local function write_value(group, operation)
  local op, form, varies = operation.op, FORMS[operation.op], #operation == 0
  for i = 1, #operation do
    varies = varies or group.varies[operation[i]]
  end
  if not varies and (CODES[op] or form.pure) then
    group:define_uniform(operation)
  elseif op == "floor" and group.writer:integer(operation[1]) then
    group:define(operation, group:vector(operation[1]))
  elseif CODES[op] then
    group:define(operation, group:expand(CODES[op], operation, Group.vector))
    note_floats(group, operation)
  elseif ENGINE_FUNCTIONS[op] then
    local call = #operation == 1 and "VECTOR_UNARY(%s, %s, $1)" or "VECTOR_BINARY(%s, %s, $1, $2)"
    group:define(operation, group:expand(call:format(op, group.reached), operation, Group.vector))
  else
    write_by_lane(group, operation)
  end
end

local function has_vector_form(operation)
  local op, place, form = operation.op, operation.place, FORMS[operation.op]
  if op == "load" or op == "store" then
    return type(operation[1]) == "number" and (place.list == "columns" or place.list == "resources" and op == "load")
  end
  if op == "fail" then return operation[1] ~= true end
  if op == "label" or op == "jump" then return not (operation.label or operation).is_loop end
  return WRITERS[op] or CODES[op] or (form.cheap or form.pure) and TYPES[form.type]
end

-- ---- Control ----

---The live code, cut after each jump and before each label. A block has the `cost` of its operations, and `is_scalar`
---if one of them has no vector form.
local function blocks_of(writer, code)
  local blocks, block, size = {}, nil, 0
  for _, operation in ipairs(code) do
    local op = operation.op
    if writer.live[operation] then
      if not block or op == "label" then
        block = { cost = 0, label = op == "label" and operation or nil }
        blocks[#blocks + 1] = block
      end
      if op ~= "label" then block[#block + 1] = operation end
      block.cost, size = block.cost + (COSTS[op] or FORMS[op].pure and WORTH_SKIPPING or 1), size + 1
      block.is_scalar = block.is_scalar or not has_vector_form(operation)
      if op == "jump" then block = nil end
    end
  end
  return size <= MOST_OPERATIONS and blocks or nil
end

---Skips to the next label that rows are waiting at, if no row reaches this block and that spares enough work.
local function write_skip(group, blocks, first)
  local cost, last = 0, blocks[first][#blocks[first]]
  for at = first, #blocks do
    local label = blocks[at].label
    if at > first and group.waiting[label] then
      -- A block that only tests a further condition leaves it to the next.
      local only_tests = last and last.label == label and last[1] ~= true and blocks[first].cost < WORTH_SKIPPING
      if cost < WORTH_SKIPPING or only_tests then return end
      return group:line("if (!lane_bits(%s)) goto %s_label;", group.reached, group.names[label])
    end
    if not blocks[at].is_scalar then cost = cost + blocks[at].cost end
  end
end

local function write_block(group, blocks, at)
  local block, label = blocks[at], blocks[at].label
  if label and group.reached then WRITERS.jump(group, { op = "jump", true, label = label, moves = {} }) end
  if group.waiting[label] then
    group.waiting[label] = nil
    group.reached = (group.has_sifted or next(group.waiting)) and group.names[label] or ALL
    group:line("%s_label:;", group.names[label])
  end
  if not group.reached then return end
  if block.is_scalar then
    group:line(group.sifts and "leaving |= %s;" or "if (lane_bits(%s)) goto scalar;", group.reached)
    group.reached, group.has_sifted = nil, group.sifts
    return
  end
  if group.reached ~= ALL then write_skip(group, blocks, at) end
  for _, operation in ipairs(block) do
    group.reaches[operation] = group.reached == ALL and "all" or "some"
    slices.pause();
    (WRITERS[operation.op] or write_value)(group, operation)
  end
end

local function write_blocks(writer, blocks, is_whole, sifts)
  ---@type any
  local group = setmetatable({ writer = writer, reached = ALL, drawn = 0, sifts = sifts }, Group)
  local lists = "lines declarations names varies floats reaches is_unstored by_lane waiting cells reductions"
  for list in lists:gmatch "%S+" do
    group[list] = {}
  end
  group.batch_lines = is_whole and {} or nil
  for at = 1, #blocks do
    write_block(group, blocks, at)
  end
  return group
end

---@param program neap.Program
---@param writer neap.Writer which has named the program's head
---@param is_whole boolean? it is a whole body over entities, whose loop may sift rows and have `batch_lines`
---@return string[]? lines nil if no row could get through them
---@return integer? drawn how many random numbers they need made ahead for each row
---@return neap.VectorGroup?
return function(program, writer, is_whole)
  local blocks = not (program.edits or program.is_single or program.any_order) and blocks_of(writer, program.code)
  if not blocks then return nil end
  local group = write_blocks(writer, blocks, is_whole)
  if is_whole and not (group.cells[1] or group.reductions[1]) then group = write_blocks(writer, blocks, true, true) end
  if not group.reached then return nil end
  for _, cell in ipairs(group.cells) do
    if cell.floats then
      group:line("store_floats(%s, %s);", cell.address, cell.floats)
    else
      group:line(
        "store_%s(%s, %s, %s);",
        cell.ctype,
        cell.address,
        cell.mask and "&" .. cell.mask or "NULL",
        cell.value
      )
    end
  end
  if group.reductions[1] then
    group:line("for (int lane = 0; lane < LANES; lane++) { %s; }", table.concat(group.reductions, "; "))
  end
  return {
    "const size_t group = i;",
    "words draws = {0};",
    table.concat(group.declarations, "\n"),
    table.concat(group.lines, "\n"),
  },
    group.drawn,
    group
end
