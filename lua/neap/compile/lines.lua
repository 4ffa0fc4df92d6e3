-- What the C loops of rows.lua need for a body over a grid. They take its rows a line at a time, and the vector loop
-- takes only the line's interior: see stencils.lua.
local field_types = require "neap.data.field_types"
local narrow = require "neap.compile.narrow"
local operations = require "neap.compile.operations"
local stencils = require "neap.compile.stencils"
local vectors = require "neap.compile.vectors"

local lines = {}

local function has(program, op)
  for _, operation in ipairs(program.code) do
    if operation.op == op then return true end
  end
  return false
end

---As vectors.lua, for the interior. It must come before the program's head is written.
---@param program neap.Checker
---@param writer neap.Writer
---@return string[]? lines
---@return integer? drawn
function lines.vectorise(program, writer)
  local over = program.over
  writer.live[over.sides[1]], writer.live[over.sides[2]] = true, true
  if program.edits or program.memory.spec.order then return nil end
  local interior = stencils(program, writer.live)
  interior.needed = { interior.holds, interior.from, interior.to }
  for _, pointer in ipairs(interior.pointers) do
    table.insert(interior.needed, pointer.offset)
  end
  writer:include(interior)
  local code, drawn, group = vectors(interior, writer)
  over.interior = code and interior
  over.lane = group and not program.sequences and narrow(interior, writer, group) or nil
  if not over.lane then return code, drawn end
  writer:include(interior)
  return (vectors(interior, writer)), drawn
end

---@param writer neap.Writer
---@param program neap.Checker
---@return boolean has_keys it draws random numbers, so its rows must come in blocks
function lines.write_head(writer, program)
  local sides = program.over.sides
  writer:line("const bool IS_SHUFFLED = %s;", program.memory.spec.order and "!batch->has_cells" or "false")
  writer:line "const size_t first_cell = batch->cell;"
  writer:line(
    "grid_line line = {-(int64_t)batch->x, batch->y, batch->z, %s, %s};",
    writer:name(sides[1]),
    writer:name(sides[2])
  )
  if has(program, "draw") then writer:line "neap_entity keys[BLOCK_ROWS];" end
  return has(program, "draw")
end

---The C for the end of the rows to take next. A body that doesn't ask where it is has no use for lines.
---@param writer neap.Writer
---@param program neap.Checker
---@param limit string
---@return string
function lines.limit(writer, program, limit)
  for _, coordinate in ipairs(program.over.position) do
    if writer.live[coordinate] then return ("IS_SHUFFLED ? %s : line_end(&line, i, %s)"):format(limit, limit) end
  end
  return limit
end

---Writes what comes before the loops over the rows from `i` to `limit`.
---@param writer neap.Writer
---@param program neap.Checker
---@param has_keys boolean
function lines.write_line(writer, program, has_keys)
  local interior = program.over.interior
  if has_keys then writer:line "if (!IS_SHUFFLED) list_keys(keys, first_cell + i, limit - i), entities = keys - i;" end
  if not interior then return end
  local function whole(operand) return writer:integer(operand) or ("(int64_t)" .. writer:name(operand)) end
  writer:constants(interior.head)
  writer:line("const size_t from = row_within(&line, %s, i, limit);", whole(interior.from))
  writer:line(
    "const size_t to = %s ? row_within(&line, %s, from, limit) : from;",
    writer:name(interior.holds),
    whole(interior.to)
  )
  for _, pointer in ipairs(interior.pointers) do
    local field = assert(pointer.source.field)
    local name, source = operations.pointer(pointer.place), operations.pointer(pointer.source)
    local format = "const %s *const %s = %s + (%s - line.start) * %d;"
    writer:line(format, field_types.of(field).ctype, name, source, whole(pointer.offset), field.count)
  end
end

---Writes the vector loop, and sets `end` to where the scalar loop then stops. If it is harmless to do a row twice,
---groups may overlap: the second starts at an aligned cell, and the last takes the rows that are left over.
---@param writer neap.Writer
---@param program neap.Checker
---@param group string[]
function lines.write_vector_loop(writer, program, group)
  local overlaps = not (program.over.rereads or has(program, "reduce"))
  writer:line "size_t end = i < from ? from : limit;"
  writer:line "if (i >= from && i < to) {\nconst size_t start = i;"
  writer:line("size_t stop = %d && i + 8 * LANES < to ? i + LANES : to;", overlaps and 1 or 0)
  -- The asm keeps the C compiler from making one loop of the two, which it would optimise badly.
  writer:line 'again:\n__asm__("" : "+r"(i));'
  writer:line "for (; __builtin_expect(i + LANES <= stop, 1); i += LANES) {"
  writer:append(group)
  writer:line "}"
  if overlaps then
    writer:line "if (start < i && i < to) {\ni = stop < to ? i - (first_cell + i) %% LANES : to - LANES;"
    writer:line "stop = to;\ngoto again;\n}"
  end
  writer:line "scalar:\nend = scalar_end(&scalar_run, i - start, i, to);\nif (end == to) end = limit;\n}"
end

return lines
