-- The C loops over a batch's rows. The scalar loop follows the program's jumps for one row at a time. If the program
-- has a vector loop (see vectors.lua), that goes first, and the scalar loop takes the rows that it leaves.
local Writer = require "neap.compile.writer"
local lines = require "neap.compile.lines"
local operations = require "neap.compile.operations"
local prefetch = require "neap.compile.prefetch"
local recording = require "neap.compile.recording"
local vector_loops = require "neap.compile.vector_loops"
local vectors = require "neap.compile.vectors"
local FORMS = operations.FORMS

-- The moves are made all at once: one may read what another writes.
local function write_jump(writer, jump)
  local reads, writes = {}, {}
  for i, move in ipairs(writer:moves(jump)) do
    local value = writer:integer(move[1]) and writer:integer(move[2]) or writer:value(move[2])
    reads[i] = ("const %s m%d = %s; "):format(writer:ctype(move[1]), i, value)
    writes[i] = ("%s = m%d; "):format(writer:name(move[1]), i)
  end
  local moves = table.concat(reads) .. table.concat(writes)
  writer:line("if (%s) { %sgoto %s; }", writer:name(jump[1]), moves, writer:name(jump.label))
end

local SIGNS = { add = "+", sub = "-" }

---The C for three operations that count, as in `if alike then n = n + 1 end`, with no branch; nil for any others. Such
---a test can seldom be predicted, and the C compiler removes the branch only at times.
local function counting(writer, skip, step, rejoin)
  if not (rejoin and skip.op == "jump" and SIGNS[step.op] and rejoin.op == "jump") then return nil end
  if rejoin[1] ~= true or rejoin.label ~= skip.label then return nil end
  if skip.vector_lines or step.vector_lines or rejoin.vector_lines then return nil end
  local skipped, taken = writer:moves(skip), writer:moves(rejoin)
  if #skipped ~= 1 or #taken ~= 1 then return nil end
  local count = taken[1][1]
  if skipped[1][1] ~= count or skipped[1][2] ~= step[1] or taken[1][2] ~= step then return nil end
  local from, amount = writer:integer(step[1]), writer:integer(step[2])
  if not (from and amount and writer:integer(step) and writer:integer(count)) then return nil end
  local change = ("%s (-(int64_t)!%s & %s)"):format(SIGNS[step.op], writer:name(skip[1]), amount)
  return ("%s = %s %s; goto %s;"):format(writer:name(count), from, change, writer:name(skip.label))
end

---Marks the searches whose results are still in use when another is made.
local function mark_nested(program)
  local driven, latest, loop = {}, nil, nil
  for _, operation in ipairs(program.code) do
    local op = operation.op
    if op == "first" or op == "pick_one" or FORMS[op] and FORMS[op].type == "search" then latest = operation end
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

local function write_operation(writer, operation)
  local form, name = FORMS[operation.op], writer:name(operation)
  writer:append(operation.vector_lines)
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
    if operation.op:find "^spawn" then writer:line("if (!%s) return;", name) end
  end
end

local function write_head(writer, program, needs_thread)
  -- What lookups read of a copy can stay in registers. `early` needs the engine's own.
  if program.lookups[1] and not program.spawns_now then writer:line "const compiled_run copy = *run;\nrun = &copy;" end
  writer:line "size_t i = 0;"
  writer:line "uint64_t turns = 0;"
  writer:line "const int zero = count >> 31;"
  writer:line "const uint64_t seed = batch->seed;"
  writer:line("const compiled_thread thread = %s;", needs_thread and "run->calls->thread(batch)" or "{0}")
  writer:line "const bool is_watching = run->is_watching;"
  writer:line "marks marks;\nif (is_watching) marks = (struct marks){0};"
  writer:line "const size_t slots_end = prefetch_end(run, &thread, count, MANY_SLOTS, VERY_MANY_SLOTS);"
  writer:line "const size_t fields_end = prefetch_end(run, &thread, count, VERY_MANY_SLOTS, SIZE_MAX);"
  local boards = {}
  for _, operation in ipairs(program.code) do
    local number = operation.op == "first" and operation.place.number
    if number and not boards[number] then
      boards[number] = true
      writer:line("const board board%d = run->calls->board(batch, %d);", number, number)
    end
  end
  writer:append(recording.declarations(program))
  writer:append(program.batch_lines)
  writer:append(program.opening_lines)
  writer:constants(program.head)
end

local function write_variables(writer, program)
  local declared = {}
  local function declare(operation)
    local ctype = writer:ctype(operation)
    if ctype and writer.live[operation] and not declared[operation] then
      writer:line("%s %s = {0};", ctype, writer:name(operation))
      if operation.is_paged then writer:line("saved_search %s_rest;", writer:name(operation)) end
    end
    declared[operation] = true
  end
  for _, operation in ipairs(program.code) do
    declare(operation)
    for _, move in ipairs(operation.moves or {}) do
      declare(move[1])
    end
  end
end

local function write_scalar_loop(writer, program, head)
  writer:line("%s", head)
  writer:line "if (turns > TURNS_A_REPORT) { turns = 0; neap_progress(batch); }"
  if program.edits and not program.is_single then
    writer:line(program.over and "*thread.turn = i;" or "if (!begin_turn(&thread, i, entities[i])) continue;")
  end
  local is_ordered = program.edits and program.memory.spec.order
  writer:line("const size_t at = %s;", is_ordered and "thread.rows ? thread.rows[i] : i" or "i")
  writer:line "uint64_t draws = 0;"
  writer:append(program.row_lines)
  local code, at = program.code, 1
  while code[at] do
    local counted = counting(writer, code[at], code[at + 1], code[at + 2])
    if counted then
      writer:line("%s", counted)
    elseif writer.live[code[at]] then
      write_operation(writer, code[at])
    end
    at = at + (counted and 3 or 1)
  end
  writer:line "}"
end

---The vector loop marks which of some rows have anything to do, and the scalar loop then does those.
local function write_sifting(writer, program, group)
  writer:line "while (i < limit) {"
  writer:line "const size_t start = i, end = limit - i < SIFTED_ROWS ? limit : i + SIFTED_ROWS;"
  writer:line "uint64_t idle = 0;"
  writer:line "for (; !unsifted && i + LANES <= end; i += LANES) {\nwords leaving = {0};"
  writer:append(group)
  writer:line "idle |= (uint64_t)lane_bits(~leaving) << (i - start);\nscalar:;\n}"
  writer:line "uint64_t busy = end_sifting(&unsifted, idle, end - start);"
  write_scalar_loop(writer, program, "for (; busy; busy &= busy - 1) {\ni = start + __builtin_ctzll(busy);")
  writer:line "i = end;\n}"
end

---Writes the loops over the rows from `i` to `limit`.
local function write_loops(writer, program, group, sifts)
  if not group then return write_scalar_loop(writer, program, "for (; i < limit; i++) {") end
  if sifts then return write_sifting(writer, program, group) end
  writer:line "while (i < limit) {"
  if program.over then
    lines.write_vector_loop(writer, program, group)
  else
    writer:line "const size_t start = i;"
    writer:line "for (; i + LANES <= limit; i += LANES) {"
    writer:append(group)
    writer:line "}"
    writer:line "scalar:;"
    writer:line "const size_t end = scalar_end(&scalar_run, i - start, i, limit);"
  end
  write_scalar_loop(writer, program, "for (; i < end; i++) {")
  writer:line "}"
end

---The numbers of the resources that are reduced into.
local function reduced_by(program)
  local numbers = {}
  for _, place in ipairs(program.resources) do
    if operations.FOLDS[place.access] then numbers[#numbers + 1] = place.number end
  end
  return numbers
end

---A body takes its rows a block at a time if it reduces, with each total in a variable, or makes random numbers ahead.
---@param program neap.Checker
---@return string[] lines of the function that runs a batch
---@return boolean is_vectorised
---@return string? lane the C type of a lane, if that is an integer
return function(program)
  local writer, reduced = Writer.new(program), reduced_by(program)
  mark_nested(program)
  mark_paged(program)
  prefetch(program)
  local group, drawn, made = (program.over and lines.vectorise or vectors)(program, writer, not program.over)
  write_head(writer, program, program.lookups[1] or program.needs_thread or program.edits or reduced[1])
  writer:append(made and made.batch_lines)
  write_variables(writer, program)
  local has_vector_loops = vector_loops(program, writer)
  local draws_ahead = group and drawn > 0
  local has_keys = program.over ~= nil and lines.write_head(writer, program)
  if group then writer:line "size_t scalar_run = LANES, unsifted = 0;" end
  writer:line("enum { DRAWN = %d };\ndouble drawn[DRAWN][BLOCK_ROWS];", drawn or 0)
  writer:line "while (i < count) {"
  local limit = reduced[1] and "block_end(thread.first_row, i, count)"
    or (draws_ahead or has_keys) and "block_end(0, i, count)"
  if program.over then limit = lines.limit(writer, program, limit or "count") end
  writer:line("const size_t block = i, limit = %s;", limit or "count")
  if program.over then lines.write_line(writer, program, has_keys) end
  if draws_ahead then writer:line "draw_ahead(drawn, DRAWN, seed, entities + i, limit - i);" end
  for _, n in ipairs(reduced) do
    writer:line("double *const partial%d = run->calls->partial(batch, %d, i), total%d = *partial%d;", n, n, n, n)
  end
  write_loops(writer, program, group, made and made.has_sifted)
  for _, n in ipairs(reduced) do
    writer:line("*partial%d = total%d;", n, n)
  end
  writer:line "}"
  writer:append(program.closing_lines)
  return writer.lines, group ~= nil or has_vector_loops, program.over and program.over.lane
end
