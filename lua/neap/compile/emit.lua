-- A program as the C source of a pack with one kernel. The build defines its name, as NAME.
local ancestors = require "neap.compile.ancestors"
local field_types = require "neap.data.field_types"
local files = require "neap.base.files"
local operations = require "neap.compile.operations"
local recording = require "neap.compile.recording"
local rows = require "neap.compile.rows"
local slices = require "neap.compile.slices"

local FOLDER = debug.getinfo(1, "S").source:match "^@(.*)emit%.lua$"

local function header(name) return assert(files.read(FOLDER .. name)) end

local function column(schema, field, access)
  local name = field and field.path .. (field.is_array and ("[%d]"):format(field.count) or "") or schema.name
  if field and field.element then
    name, field = name .. "[]", field.element
  end
  return ("{%s, NEAP_%s, NEAP_%s}, "):format(operations.literal(name), field and field.type:upper() or "TAG", access)
end

local function columns(items, access)
  local entries = {}
  for i, item in ipairs(items) do
    entries[i] = column(item.schema, item.field, access or item.access)
  end
  return "(const neap_column[]){" .. table.concat(entries) .. "{0}}"
end

local function write_types(program, add)
  for i, numbers in ipairs(program.tables) do
    local constants = {}
    for at, number in ipairs(numbers) do
      slices.pause()
      constants[at] = operations.constant(number)
    end
    add("static const double table%d[] = {%s};", i, table.concat(constants, ", "))
  end
  for i, bundle in ipairs(program.bundles) do
    local members = {}
    for at, item in ipairs(bundle.items) do
      local field = item.field
      members[at] = field and ("%s f%d[%d]; "):format(field_types.of(field).ctype, at, field.count) or ""
    end
    if table.concat(members) ~= "" then add("struct bundle%d { %s};", i - 1, table.concat(members)) end
  end
end

---Compilers heed `restrict` best on parameters, so the loops are in a function that takes the pointers.
---A body that edits can reach its own row by a lookup or a search as well, and one that takes any order by `e.up`.
local function signature(program)
  local pointer = (program.edits or program.any_order) and "%s *%s" or "%s *restrict %s"
  local parameters = {
    "const neap_batch *batch, const compiled_run *restrict run, size_t count",
    "const neap_entity *entities, const double *restrict params",
  }
  -- With no rows the count is 0, which the C compiler must not know: see operations.stored.
  local rows_given = program.is_once and "batch->count + 1, (const neap_entity[]){0}" or "batch->count, batch->entities"
  local arguments = { "batch, run", rows_given, "run->params" }
  for _, list in ipairs { "columns", "resources" } do
    for _, place in ipairs(program[list]) do
      local ctype = place.field and field_types.of(place.field).ctype or "uint8_t"
      if program.any_order and place.access == "UP" then ctype = "const ancestor" end
      parameters[#parameters + 1] = pointer:format(ctype, operations.pointer(place))
      arguments[#arguments + 1] = ("batch->%s[%d]"):format(list, place.number)
    end
  end
  for _, place in ipairs(program.lookups) do
    if place.field and place.schema.kind == "grid" then
      parameters[#parameters + 1] = pointer:format(field_types.of(place.field).ctype, operations.pointer(place))
      arguments[#arguments + 1] = ("batch->grids[%d].values"):format(place.number)
    end
  end
  return table.concat(parameters, ", "), table.concat(arguments, ", ")
end

local function write_run(program, add)
  local parameters, arguments = signature(program)
  local lines, is_vectorised, lane = rows(program)
  if program.uses_grids then add("%s", header "grids.h") end
  if lane then add("typedef %s lane_type;", lane) end
  if is_vectorised then add("%s\n%s", header(lane and "narrow.h" or "vectors.h"), header "groups.h") end
  add("static void run_rows(%s) {\n%s\n}", parameters, table.concat(lines, "\n"))
  add "static void run_batch(const neap_batch *batch) {"
  add("const compiled_run *run = batch->user;\nrun_rows(%s);\n}", arguments)
end

local function write_kernel(program, add)
  add 'static const neap_kernel kernels[] = {{.name = "each", .run = run_batch,'
  for _, list in ipairs { "columns", "resources", "lookups" } do
    add(".%s = %s,", list, columns(program[list]))
  end
  add ".bundles = (const neap_bundle[]){"
  for _, bundle in ipairs(program.bundles) do
    add("{%s, %s},", columns(bundle.items, "WRITE"), bundle.prefab and operations.literal(bundle.prefab) or "NULL")
  end
  add "{0}}}, {0}};\nNEAP_PACK(NAME, kernels)"
end

local function names(list)
  local literals = {}
  for i, name in ipairs(list or {}) do
    literals[i] = operations.literal(name) .. ", "
  end
  return "(const char *const[]){" .. table.concat(literals) .. "NULL}"
end

local function write_sequences(program, add)
  add("%s", header "sequences.h")
  add '__attribute__((visibility("default"))) const sequence_def neap_sequences[] = {'
  for _, sequence in ipairs(program.sequences) do
    local name = sequence.name and operations.literal(sequence.name) or "NULL"
    local with, without, any = names(sequence.with), names(sequence.without), names(sequence.any)
    add("{SEQUENCE_%s, %s, %s, %s, %s, %s},", sequence.kind, name, with, without, any, names(sequence.where))
  end
  add "{0}};"
end

local function makes_gone(program)
  for _, operation in ipairs(program.code) do
    if operation.op == "despawn" then return program.edits end
  end
end

---Puts the names of the program's files after its other params, and returns where they start.
local function add_file_names(program)
  local params, start = program.params, #program.params
  for _, name in ipairs(program.files) do
    for i = 1, #name + 1 do
      params[#params + 1] = name:byte(i) or 0
    end
  end
  return start
end

---@param program neap.Checker
---@return string
return function(program)
  ancestors.read_in_place(program)
  local lines = {
    "#define FILES_AT " .. add_file_names(program),
    "#define FILE_COUNT " .. #program.files,
    "#define EDITS " .. (program.edits and 1 or 0),
    "#define LOOKUPS " .. #program.lookups,
    "#define MAKES_GONE " .. (makes_gone(program) and 1 or 0),
    "#define SPAWNS_NOW " .. (program.spawns_now and 1 or 0),
    header "prelude.h",
    header "lookups.h",
  }
  for _, name in ipairs(program.includes or {}) do
    lines[#lines + 1] = header(name)
  end
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  if recording.declarations(program)[1] then add("%s", header "recording.h") end
  if program.sequences then write_sequences(program, add) end
  if program.any_order then add '__attribute__((visibility("default"))) const bool neap_any_order = true;' end
  write_types(program, add)
  write_run(program, add)
  write_kernel(program, add)
  return table.concat(lines, "\n") .. "\n"
end
