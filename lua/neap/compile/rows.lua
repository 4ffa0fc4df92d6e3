-- The C loop over a batch's rows, in one of two shapes.
--
-- The plain shape follows the program's jumps. The flat one is for a program with no loops and no
-- effects but its stores: it loads every cell, computes both sides of each branch, selects, and
-- stores every cell, which leaves a C compiler nothing in the way of vectors.
local field_types = require "neap.data.field_types"
local operations = require "neap.compile.operations"
local FORMS = operations.FORMS

local rows = {}

---@class neap.Writer
---@field live table<neap.Operation, true> the operations that matter
---@field names table<neap.Operation, string>
---@field lines string[]
---@field count integer
local Writer = {}
Writer.__index = Writer

local function find_live(program)
  local live, waiting = {}, {}
  for _, list in ipairs { program.head, program.code } do
    for _, operation in ipairs(list) do
      if not FORMS[operation.op] or FORMS[operation.op].acts then waiting[#waiting + 1] = operation end
    end
  end
  while waiting[1] do
    local operation = table.remove(waiting)
    if type(operation) == "table" and not live[operation] then
      live[operation] = true
      for i = 1, #operation do
        waiting[#waiting + 1] = operation[i]
      end
    end
  end
  return live
end

function Writer:line(format, ...) self.lines[#self.lines + 1] = format:format(...) end

---@param lines string[]?
function Writer:lines_of(lines)
  for _, line in ipairs(lines or {}) do
    self:line("%s", line)
  end
end

function Writer:name(operand)
  if type(operand) ~= "table" then return operations.constant(operand) end
  if not self.names[operand] then
    self.count = self.count + 1
    self.names[operand] = "v" .. self.count
  end
  return self.names[operand]
end

function Writer:operands(operation)
  local operands = {}
  for i = 1, #operation do
    operands[i] = self:name(operation[i])
  end
  return operands
end

function Writer:code(operation)
  local code, operands = FORMS[operation.op].code, self:operands(operation)
  if type(code) == "function" then code = code(operation, operands) end
  return (code:gsub("%$(%d+)", function(i) return operands[tonumber(i)] end))
end

function Writer:define(operation, code)
  self:line("const %s %s = %s;", FORMS[operation.op].type, self:name(operation), code or self:code(operation))
end

---@param program neap.Program
---@param lines string[]? statements to put first
---@return neap.Writer
local function start(program, lines)
  local writer = setmetatable({ live = find_live(program), names = {}, lines = {}, count = 0 }, Writer)
  writer:line "size_t i = 0;"
  writer:line "const int zero = count >> 31;"
  if program.lookups[1] then writer:line "const compiled_thread thread = run->calls->thread(batch);" end
  writer:lines_of(lines)
  for _, operation in ipairs(program.head) do
    if operation.op == "fail" then
      writer:line("%s", writer:code(operation))
    elseif writer.live[operation] then
      writer:define(operation)
    end
  end
  return writer
end

-- ---- The plain shape ----

local function live_moves(writer, jump)
  local moves = {}
  for _, move in ipairs(jump.moves) do
    if writer.live[move[1]] then moves[#moves + 1] = move end
  end
  return moves
end

-- The moves are made all at once: one may read what another writes.
local function write_jump(writer, jump)
  local reads, writes = {}, {}
  for i, move in ipairs(live_moves(writer, jump)) do
    reads[i] = ("const double m%d = %s; "):format(i, writer:name(move[2]))
    writes[i] = ("%s = m%d; "):format(writer:name(move[1]), i)
  end
  local moves = table.concat(reads) .. table.concat(writes)
  writer:line("if (%s) { %sgoto %s; }", writer:name(jump[1]), moves, writer:name(jump.label))
end

---Marks the searches whose results are still in use when another is made.
local function mark_nested(program)
  local driven, latest, loop = {}, nil, nil
  for _, operation in ipairs(program.code) do
    if operation.op == "first" or FORMS[operation.op] and FORMS[operation.op].type == "search" then
      latest = operation
    end
    if operation.is_loop then loop = operation end
    if operation.op == "more" and loop then driven[loop] = driven[loop] or operation[1] end
    local search = operation.op == "jump" and driven[operation.label]
    if search and search ~= latest then search.is_nested = true end
  end
end

---Whether the loop from `first` to `last` has another way out than its search's running out.
local function has_second_exit(code, places, first, last)
  local exits = code[last][1] == true and 0 or 1
  for at = first, last do
    local target = code[at].op == "jump" and places[code[at].label]
    if target and (target < first or target > last) then exits = exits + 1 end
  end
  return exits > 1
end

---Marks the searches to take a page at a time: those whose loop may be left early. A search inside the loop may change
---a live index, and so its later pages.
local function mark_paged(program)
  local code, places, ends, header = program.code, {}, {}, nil
  for at, operation in ipairs(code) do
    places[operation] = at
    if operation.op == "jump" then ends[operation.label] = at end
  end
  for _, operation in ipairs(code) do
    if operation.op == "label" then header = operation end
    if operation.op == "more" then
      local search = operation[1]
      local may_change = search.is_nested and program.edits and search.place.schema.kind == "index"
      -- A loop that always breaks has no jump back.
      local is_left = not (header and header.is_loop) or has_second_exit(code, places, places[header], ends[header])
      search.is_paged = is_left and not may_change
    end
  end
end

local function write_plain(writer, operation)
  local form, name = FORMS[operation.op], writer:name(operation)
  if operation.op == "label" then
    writer:line("%s:%s;", name, operation.is_loop and " turns++" or "")
  elseif operation.op == "jump" then
    write_jump(writer, operation)
  elseif form.type == "search" then
    if operation.is_paged then
      writer:line "*thread.wants_page = true;"
      writer:line("begin_paged(run, &thread, &%s, &%s_rest, %s);", name, name, writer:code(operation))
    else
      writer:line("begin(run, &%s, %s);", name, writer:code(operation))
    end
    if operation.is_nested then writer:line("if (!keep(batch, &%s)) return;", name) end
  else
    writer:line("%s%s;", form.type and name .. " = " or "", writer:code(operation))
    if operation.op == "spawn" then writer:line("if (!%s) return;", name) end
  end
end

---@param program neap.Program
---@return string[] lines
function rows.plain(program)
  local writer, declared = start(program, program.batch_lines), {}
  mark_nested(program)
  mark_paged(program)
  local function declare(operation, ctype)
    if ctype and writer.live[operation] and not declared[operation] then
      writer:line("%s %s = {0};", ctype, writer:name(operation))
      if operation.is_paged then writer:line("saved_search %s_rest;", writer:name(operation)) end
    end
    declared[operation] = true
  end
  for _, operation in ipairs(program.code) do
    declare(operation, FORMS[operation.op] and FORMS[operation.op].type)
    for _, move in ipairs(operation.moves or {}) do
      declare(move[1], "double")
    end
  end
  writer:line "for (uint64_t turns = 0; i < count; i++) {"
  writer:line "if (turns > TURNS_A_REPORT) { turns = 0; neap_progress(batch); }"
  writer:line "uint64_t draws = 0;"
  writer:lines_of(program.row_lines)
  for _, operation in ipairs(program.code) do
    if writer.live[operation] then write_plain(writer, operation) end
  end
  writer:line "}"
  return writer.lines
end

-- ---- The flat shape ----

local function fits_flat(operation)
  local op, place = operation.op, operation.place
  if op == "load" or op == "store" then
    return type(operation[1]) == "number" and (place.list == "columns" or place.list == "resources" and op == "load")
  end
  if op == "fail" then return operation.enum and operation.enum.list ~= "lookups" end
  return op == "jump" or op == "label" and not operation.is_loop or FORMS[op] and FORMS[op].cheap
end

---The cells that the program touches, in order, and by the operations that touch them.
local function find_cells(writer, program)
  local cells = {}
  for _, operation in ipairs(program.code) do
    if writer.live[operation] and (operation.op == "load" or operation.op == "store") then
      local code = operations.cell(operation, writer:operands(operation))
      if not cells[code] then
        cells[code] = { code = code, name = "cell" .. #cells, place = operation.place }
        cells[#cells + 1] = cells[code]
      end
      cells[operation], cells[code].stored = cells[code], cells[code].stored or operation.op == "store"
    end
  end
  return cells
end

local function load_cells(writer, cells, list)
  for _, cell in ipairs(cells) do
    local place = cell.place
    if place.list == list then
      local load = place.access == "OPTIONAL" and ("%s ? %s : 0"):format(operations.pointer(place), cell.code)
      writer:line("%s %s = %s;", field_types.of(place.field).ctype, cell.name, load or cell.code)
    end
  end
end

---`path` is the condition under which a row reaches this point, and the jumps still in the air.
local function write_label(writer, label, path)
  local taken, selected, order = {}, {}, {}
  for i, jump in ipairs(label.jumps) do
    taken[i] = writer:name(jump)
    for _, move in ipairs(live_moves(writer, jump)) do
      local earlier, value = selected[move[1]], writer:name(move[2])
      if not earlier then order[#order + 1] = move[1] end
      selected[move[1]] = earlier and ("(%s ? %s : %s)"):format(taken[i], value, earlier) or value
    end
  end
  for _, variable in ipairs(order) do
    writer:line("const double %s = %s;", writer:name(variable), selected[variable])
  end
  path.open = path.open - #taken
  path.reached = writer:name(label)
  writer:line("const int %s = %s;", path.reached, path.open == 0 and "1" or table.concat(taken, " | "))
end

local function write_flat(writer, operation, cells, path)
  local op, name = operation.op, writer:name(operation)
  if op == "label" then
    write_label(writer, operation, path)
  elseif op == "jump" then
    local condition = writer:name(operation[1])
    writer:line(
      "const int %s = %s & %s, %s_else = %s & !%s;",
      name,
      path.reached,
      condition,
      name,
      path.reached,
      condition
    )
    path.reached, path.open = name .. "_else", path.open + 1
  elseif op == "load" then
    writer:define(operation, cells[operation].name)
  elseif op == "cell" then
    local index = ("%s ? %s + %d : 0"):format(path.reached, writer:name(operation[1]), operation.offset)
    writer:define(operation, ("params[(int32_t)(%s)]"):format(index))
  elseif op == "store" then
    local cell, field = cells[operation].name, operation.place.field
    local ctype, stored = field_types.of(field).ctype, operations.stored(field, writer:name(operation[2]))
    writer:line("const %s %s = %s;", ctype, name, stored)
    writer:line("%s = %s ? %s : %s;", cell, path.reached, name, cell)
  elseif op ~= "fail" then
    writer:define(operation)
  end
end

---@param program neap.Program
---@return string[]? lines nil if the program doesn't have this shape
---@return neap.Place[]? enums the lines are right only if each of these holds one of its values
function rows.flat(program)
  local writer, enums = start(program), {}
  for _, operation in ipairs(program.code) do
    if writer.live[operation] and not fits_flat(operation) then return nil end
    if operation.enum and not enums[operation.enum] then
      enums[#enums + 1], enums[operation.enum] = operation.enum, true
    end
  end
  local cells, path = find_cells(writer, program), { reached = "1", open = 0 }
  load_cells(writer, cells, "resources")
  writer:line "for (; i < count; i++) {"
  load_cells(writer, cells, "columns")
  for _, operation in ipairs(program.code) do
    if writer.live[operation] then write_flat(writer, operation, cells, path) end
  end
  for _, cell in ipairs(cells) do
    if cell.stored then writer:line("%s = %s;", cell.code, cell.name) end
  end
  writer:line "}"
  return writer.lines, enums
end

return rows
