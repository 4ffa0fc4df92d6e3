-- The C for each operation of a program.
--
-- Every identifier is made from a number, and a script's text only ever becomes a string literal in
-- which each byte is a letter, a digit or an escape.
local field_types = require "neap.data.field_types"

local operations = {}

---@class neap.Form
---@field type string? of the result
---@field code string|fun(operation: neap.Operation, operands: string[]): string in which $1 is the first operand
---@field cheap boolean? it may be computed for a row that doesn't need it, and in vectors
---@field pure boolean? it is costly, but depends on its operands alone and is safe for any
---@field acts boolean? it must stay even if nothing uses its result

---@type table<string, neap.Form>
local FORMS = {}
operations.FORMS = FORMS

---Gives operations their C. It may use `batch`, `run`, `params` and the batch's row `i`. Unless it is cheap or pure, it
---may also `return` once the run has failed. A script's text must go through `operations.literal`, which escapes `$`.
---@param type string? the C type of their results
---@param traits "cheap"|"pure"|"acts"|nil see neap.Form
---@param codes table<string, string|fun(operation: neap.Operation, operands: string[]): string>
function operations.define(type, traits, codes)
  for op, code in pairs(codes) do
    FORMS[op] =
      { type = type, code = code, cheap = traits == "cheap", pure = traits == "pure", acts = traits == "acts" }
  end
end

local define = operations.define

---The C for an operation, given the C for each of its operands.
---@param code string|fun(operation: neap.Operation, operands: string[]): string
---@param operation neap.Operation
---@param operands string[]
---@return string
function operations.expand(code, operation, operands)
  if type(code) == "function" then code = code(operation, operands) end
  return (code:gsub("%$(%d+)", function(i) return operands[tonumber(i)] end))
end

---@param text string
---@return string
function operations.literal(text)
  return '"' .. text:gsub("[^A-Za-z0-9 .,:;_-]", function(byte) return ("\\%03o"):format(byte:byte()) end) .. '"'
end

---@param constant number|boolean
---@return string
function operations.constant(constant)
  if type(constant) == "boolean" then return constant and "1" or "0" end
  if constant ~= constant then return "NOT_A_NUMBER" end
  local size = math.abs(constant)
  local digits = size == math.huge and "INF" or (size < 1e9 and size % 1 == 0 and "%.1f" or "%a"):format(size)
  return (constant < 0 or 1 / constant < 0) and "(-" .. digits .. ")" or digits
end

---A double as a field holds it. GCC 12 would take an integer that is read back for the truncated
---double, which may be -0, so it is joined with a zero that the C compiler can't see.
---@param field neap.Field
---@param number string
---@return string
function operations.stored(field, number)
  local storage = field_types.of(field)
  if not storage.low then return ("(%s)%s"):format(storage.ctype, number) end
  return ("(%s)((%s)saturate(%s, %d, %d) | zero)"):format(
    storage.ctype,
    storage.ctype,
    number,
    storage.low,
    storage.high
  )
end

---The name of the pointer to a column, or to the field of a resource or a grid.
---@param place neap.Place
---@return string
function operations.pointer(place) return place.list:sub(1, 1) .. place.number end

---The cell that a load or a store means.
---@param operation neap.Operation
---@param operands string[]
---@return string
function operations.cell(operation, operands)
  local place, element = operation.place, ("(size_t)(int32_t)%s"):format(operands[1])
  if type(operation[1]) == "number" then element = ("%d"):format(operation[1]) end
  if place.list == "lookups" and place.schema.kind == "grid" then
    local cell = operands[operation.op == "store" and 3 or 2]
    element = ("(size_t)(int32_t)%s * %d + %s"):format(cell, place.field.count, element)
  elseif place.list == "lookups" then
    local field = place.field --[[@as neap.Field]]
    local entity = operands[operation.op == "store" and 3 or 2]
    local column = ("column_of(run, %s, %d)"):format(entity, place.number)
    if place.schema.sparse then
      local size = ("sizeof(%s) * %d"):format(field_types.of(field).ctype, field.count)
      column = ("member_field(run, %s, %d, %d, %s)"):format(entity, place.number, field.index, size)
    elseif not place.schema.shared then
      element = ("row_of(run, %s) * %d + %s"):format(entity, field.count, element)
    end
    return ("((%s *)%s)[%s]"):format(field_types.of(field).ctype, column, element)
  end
  if place.list == "columns" then element = ("at * %d + %s"):format(place.field.count, element) end
  return ("%s[%s]"):format(operations.pointer(place), element)
end

---The C that reads a cell of the image, as captures.lua's `load` has described it.
local function image_cell(operation, index)
  return (operation.fits and operation.fits .. "_cell(params + %s)" or "params[%s]"):format(index)
end

define("double", "cheap", {
  add = "$1 + $2",
  sub = "$1 - $2",
  mul = "$1 * $2",
  div = "$1 / $2",
  mod = "$1 - __builtin_floor($1 / $2) * $2",
  neg = "-$1",
  min = "$1 < $2 ? $1 : $2",
  max = "$1 > $2 ? $1 : $2",
  pick = "$1 ? $2 : $3",
  abs = "__builtin_fabs($1)",
  floor = "__builtin_floor($1)",
  ceil = "__builtin_ceil($1)",
  trunc = "__builtin_trunc($1)",
  sqrt = "__builtin_sqrt($1)",
  number = "(int64_t)$1",
  frombit = "(int32_t)$1",
  dt = "batch->dt",
  tick = "(double)batch->tick",
  time = "batch->time",
  param = function(operation) return image_cell(operation, operation.number - 1) end,
  cell = function(operation) return image_cell(operation, "(int32_t)$1 + " .. operation.offset) end,
  dense_key = "dense_key(whole_key($1), $2, $3)",
  load = operations.cell,
})

define("int", "cheap", {
  lt = "$1 < $2",
  le = "$1 <= $2",
  eq = "$1 == $2",
  all = "$1 & $2",
  any = "$1 | $2",
  negate = "!$1",
  is_hole = "bits_of($1) == HOLE",
  present = function(operation)
    local place = operation.place
    return operations.pointer(place) .. (place.access == "UP" and "[at] != 0" or " != NULL")
  end,
})

define("uint32_t", "cheap", {
  tobit = "tobit($1)",
  band = "$1 & $2",
  bor = "$1 | $2",
  bxor = "$1 ^ $2",
  bnot = "~$1",
  lshift = "$1 << ($2 & 31)",
  rshift = "$1 >> ($2 & 31)",
  arshift = "(int32_t)$1 >> ($2 & 31)",
})

define("neap_entity", "cheap", { own = "entities[i]" })
define(nil, "acts", {
  store = function(operation, operands)
    return operations.cell(operation, operands) .. " = " .. operations.stored(operation.place.field, operands[2])
  end,
})

for name in ("exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh"):gmatch "%S+" do
  define("double", "pure", { [name] = ("UNARY(%s, $1)"):format(name) })
end

define("double", "pure", {
  atan2 = "BINARY(atan2, $1, $2)",
  pow = "BINARY(pow, $1, $2)",
  fmod = "fmod($1, $2)",
  mantissa = "mantissa($1)",
  exponent = "exponent($1)",
  fraction = "fraction($1)",
  ldexp = "ldexp($1, (int)saturate($2, INT32_MIN, INT32_MAX))",
})

define("double", nil, {
  element = function(operation) return ("table%d[(int32_t)$1]"):format(operation.table) end,
  carried = function(operation) return ("$1.carried ? $1.carried[%d][$1.at - 1] : 0"):format(operation.column) end,
  fetch = function(operation, operands) return "$3.carried ? $4 : " .. operations.cell(operation, operands) end,
  offset = function(operation) return ("$1.offsets[%d][$1.at - 1]"):format(operation.axis - 1) end,
})

define("neap_entity", nil, { entity = "entity($1)" })
define("int", nil, {
  among = "among($1, $2, $3)",
  foreign = "foreign(run, entity($1))",
  expired = "expired(run, entity($1))",
  alive = "is_alive(run, &thread, $1)",
  is_there = "is_there(&thread, $1)",
  more = function(operation)
    local search = operation[1]
    if not search.is_paged then return "more(&thread, &$1)" end
    return ("more_paged(batch, run, &thread, &$1, &$1_rest, %d, %s)"):format(
      search.place.number,
      search.is_nested or false
    )
  end,
  some = "$1 != 0",
  has = function(operation)
    local place = operation.place
    local test = ("%s(run, &thread, $1, %d)"):format(place.schema.sparse and "has_sparse" or "has", place.number)
    if operation.prefetch then test = ("({ %s %s; })"):format(operation.prefetch, test) end
    return operation[2] and "$2.carried || " .. test or test
  end,
})

define(
  "double",
  "acts",
  { draw = "draws++ < DRAWN ? drawn[draws - 1][i - block] : draw(seed ^ entities[i], draws - 1)" }
)
define("neap_entity", "acts", { take = "$1.entities[$1.at++]" })

---How a value joins a reduction's total, by the resource's access.
operations.FOLDS =
  { SUM = "total += $1", MIN = "total = $1 < total ? $1 : total", MAX = "total = $1 > total ? $1 : total" }

local function list(items, from, to) return "(const double[]){" .. table.concat(items, ", ", from, to) .. "}" end

define(nil, "acts", {
  stop = "neap_stop(batch)",
  touch = "if (run->is_followed && !run->calls->touch(batch, $1)) return",
  edit = function(operation)
    local call = operation.place.schema.sparse and "run->calls->edit(batch" or "mark(batch, run, &marks"
    return ("if (RARELY(is_watching) && !%s, %d, $1)) return"):format(call, operation.place.number)
  end,
  cancel = "neap_cancel(batch, i, $1)",
  reduce = function(operation)
    return (operations.FOLDS[operation.place.access]:gsub("total", "total" .. operation.place.number))
  end,
  fail = function(operation, operands)
    local texts = {}
    for i, text in ipairs(operation.texts) do
      texts[i] = operations.literal(text)
    end
    local numbers = #operands > 1 and list(operands, 2, #operands) or "NULL"
    local call = "fail(batch, i, params, (const char *const[]){%s}, %s, %d)"
    return "if ($1) { " .. call:format(table.concat(texts, ", "), numbers, #operands - 1) .. "; return; }"
  end,
})

-- ---- Searches ----

local function define_search(op, arguments)
  local function code(operation, operands)
    return ("neap_%s(batch, %d, %s)"):format(op, operation.place.number, arguments(operation, operands))
  end
  define("search", "acts", { [op] = code })
end

---What an operand will be some rows on, if that is plain to see.
local function ahead(operand, name)
  if type(operand) ~= "table" or operand.op == "param" then return name end
  local place = operand.op == "load" and operand.place
  if not (place and place.list == "columns" and place.access ~= "OPTIONAL" and place.field.count == 1) then
    return nil
  end
  return operations.pointer(place) .. "[at + 8]"
end

define("search", "acts", {
  near = function(operation, operands)
    local call, later = ("neap_near(batch, %d, $1, $2, $3, $4)"):format(operation.place.number), {}
    for i = 1, 4 do
      later[i] = ahead(operation[i], operands[i])
      if not later[i] then return call end
    end
    local hint = ("neap_expect_near(batch, %d, %s)"):format(operation.place.number, table.concat(later, ", "))
    return ("(!EDITS && i + 8 < count ? %s : (void)0, %s)"):format(hint, call)
  end,
})

---@param parts string[] of the key, as integers
local function first(operation, parts, numbers)
  local number = operation.place.number
  local peek = ("peek(&thread, &board%d, (const int64_t[]){%s}, %d, &found)"):format(
    number,
    table.concat(parts, ", "),
    #parts
  )
  return ("({ neap_entity found; %s ? found : run->calls->first(batch, %d, %s); })"):format(peek, number, list(numbers))
end

define("neap_entity", "acts", {
  first = function(operation, operands)
    local parts = {}
    for i, operand in ipairs(operands) do
      parts[i] = ("board_part(%s)"):format(operand)
    end
    return first(operation, parts, operands)
  end,
  pick_one = function(operation, operands)
    return ("run->calls->pick(batch, %d, %s, $1, $2)"):format(operation.place.number, list(operands, 3, #operands))
  end,
})

define_search("find", function(_, operands) return list(operands, 1, #operands) .. ", " .. #operands end)
define_search("range", function(operation, operands)
  local low, high = unpack(operation.sizes)
  local from, to = low > 0 and list(operands, 1, low), high > 0 and list(operands, low + 1, low + high)
  return ("%s, %s, %d"):format(from or "NULL", to or "NULL", math.max(low, high))
end)

-- ---- Whole numbers ----

---The C for an operation whose numbers are all whole, and are given as integers. See integers.lua.
---@class neap.IntegerForm
---@field code string|fun(operation: neap.Operation, operands: string[]): string
---@field is_arithmetic boolean? it is right only if the result is known to be whole too
---@field first_number integer? with `last_number`, which of the operands are numbers, if not all
---@field last_number integer?
---@field otherwise neap.IntegerForm? for when fewer of them are whole

---@type table<string, neap.IntegerForm>
operations.INTEGER_FORMS = {
  pick = { code = FORMS.pick.code, is_arithmetic = true, first_number = 2 },
  dense_key = { code = "dense_key($1, $2, $3)", otherwise = { code = FORMS.dense_key.code, first_number = 2 } },
  store = {
    first_number = 2,
    last_number = 2,
    code = function(operation, operands)
      local storage = field_types.of(operation.place.field)
      local number = storage.low and ("clamp($2, %d, %d)"):format(storage.low, storage.high)
      return ("%s = %s"):format(
        operations.cell(operation, operands),
        number or storage.ctype == "float" and "(double)$2" or "$2"
      )
    end,
  },
}

for op, code in pairs {
  add = "(int64_t)$1 + $2",
  sub = "(int64_t)$1 - $2",
  mul = "(int64_t)$1 * $2",
  mod = "modulo($1, $2)",
  neg = "-(int64_t)$1",
  abs = "$1 < 0 ? -(int64_t)$1 : $1",
  floor = "$1",
  min = FORMS.min.code,
  max = FORMS.max.code,
} do
  operations.INTEGER_FORMS[op] = { code = code, is_arithmetic = true }
end

for op, code in pairs {
  lt = FORMS.lt.code,
  le = FORMS.le.code,
  eq = FORMS.eq.code,
  among = "$1 >= $2 && $1 <= $3",
  first = function(operation, operands) return first(operation, operands, operands) end,
  entity = function(operation) return operation.is_sought and "$1" or "whole_entity($1)" end,
  foreign = "foreign(run, $1)",
  expired = "expired(run, $1)",
  cell = function(operation) return image_cell(operation, "(int64_t)$1 + " .. operation.offset) end,
} do
  operations.INTEGER_FORMS[op] = { code = code }
end

return operations
