-- Tables that a body makes and that need memory: lists, sets, and tables that are put in those. heap.h has the memory,
-- which is emptied for each row, and for each turn of a loop that keeps no table from it.
--
-- What the tables of one constructor may hold is a guess, which every store widens.
local operations = require "neap.compile.operations"
local types = require "neap.compile.types"

local heap = {}

operations.define("double", "acts", {
  table_new = function(operation)
    return ("CHECKED(table_new(&heap, %s))"):format(operation.object.is_measured and "$1, lua_nodes_for($2)" or "0, -1")
  end,
  table_after = "CHECKED(table_after(&heap, $1, (value){$2, $3}))",
  table_keys = "CHECKED(table_keys(&heap, $1))",
})

operations.define("double", nil, {
  heap_mark = "heap.used",
  heap_cell = "heap.cells[(size_t)$1]",
  table_find = "table_find(&heap, $1, (value){$2, $3})",
  table_length = "table_border(&heap, $1)",
  table_next = "table_next(&heap, $1, $2, $3)",
})

operations.define(nil, "acts", {
  heap_pin = "if (heap.used != $2) $1 = heap.used",
  heap_release = function(_, operands)
    if not operands[2] then return "heap.used = (size_t)$1" end
    local ids = {}
    for i = 2, #operands, 2 do
      ids[#ids + 1] = ("%s == TAG_STRING ? &%s : &(double){0}"):format(operands[i], operands[i + 1])
    end
    return ("release_but_strings(&heap, whole($1), (double *const[]){%s}, %d)"):format(table.concat(ids, ", "), #ids)
  end,
  table_set = "CHECKED(table_set(&heap, $1, (value){$2, $3}, (value){$4, $5}))",
  table_insert = "CHECKED(table_insert(&heap, $1, $2, (value){$3, $4}))",
  table_reserve = "if ($2) lua_reserve(&heap, $1, $3)",
  table_clear = "table_clear(&heap, $1)",
  table_remove = "CHECKED(table_remove(&heap, $1, $2))",
})

-- A metatable is kept under the tag of `true` and the data 0. A boolean key has the data 1.
local METATABLE, NUMBERS, ANY_STRING, OTHERS, KEYS = types.single(types.TRUE), {}, {}, {}, {}

-- Stands in a key for a captured table of any class.
local CAPTURED = {}

---Notes that the kernel needs a heap, and that the operation which comes next takes memory from it.
---@param checker neap.Checker
function heap.allocate(checker)
  checker.allocations = checker.allocations or {}
  checker.allocations[#checker.code + 1] = true
end

-- Each may use those before it.
local HEADERS =
  { "heap.h", "strings.h", "tables.h", "digits.h", "format.h", "string_functions.h", "patterns.h", "lists.h" }

---Notes that the kernel needs these of the headers, and a heap.
---@param checker neap.Checker
---@param ... string
function heap.include(checker, ...)
  checker.heap_headers = checker.heap_headers or {}
  for _, name in ipairs { ... } do
    checker.heap_headers[name] = true
  end
end

local function widen(checker, object, part, value)
  local held = object.holds[part]
  if held and types.covers(held, value) then return end
  object.holds[part], checker.widened = checker:widen(held or value, value), true
  if not held and type(part) == "string" then table.insert(object.names, part) end
end

---The parts of a table that a key may lead to. A string that is one of a few has a part of its own.
local function parts_of(checker, object, key, writing)
  ---@type any[]
  local parts = { types.may(key, types.NUMBER) and NUMBERS or nil }
  parts[#parts + 1] = types.may(key, types.BOOLEAN + types.OBJECT) and OTHERS or nil
  if not types.may(key, types.STRING) then return parts end
  local text = types.text(types.narrow(key, types.STRING))
  if not (text and writing) then parts[#parts + 1] = ANY_STRING end
  for _, name in ipairs(text and { text } or not writing and object.names or {}) do
    parts[#parts + 1] = name
  end
  checker.needs_texts = checker.needs_texts or key.strings[types.COMPUTED]
  return parts
end

local function read(checker, value, key, parts)
  local like = types.none
  for _, part in ipairs(parts) do
    like = types.union(like, value.object.holds[part] or like)
  end
  if like.kinds == types.NIL then return types.none end
  local at = checker:add { op = "table_find", value.data, checker:tag(key), key.data, fits = "int64" }
  return types.with(
    like,
    checker:add { op = "heap_cell", at, fits = "int32" },
    checker:add { op = "heap_cell", checker:op("add", at, 1) }
  )
end

---Notes a change to a table, and what is put in it.
local function admit(checker, object, parts, item)
  if item.unknown then error(types.unknown) end
  if object.check_write then object.check_write(checker, object) end
  for _, inner in ipairs(item.objects or {}) do
    if inner.note_listed then inner.note_listed(checker, inner) end
    if inner.escape then inner.escape(checker, types.object(inner)) end
    inner.is_listed = inner.is_closure
    if inner.upvalues and inner.upvalues[1] or inner.next then
      checker:refuse("%s that is made here is put in a list; make it outside the body", inner.label)
    end
  end
  for _, part in ipairs(item.kinds ~= types.NIL and parts or {}) do
    widen(checker, object, part, item)
  end
  heap.allocate(checker)
  checker.heap_stores = checker.heap_stores or {}
  checker.heap_stores[#checker.code + 1] = object
end

---The key in a form whose tag and data are equal only for the same key.
local function stored_key(checker, key, writing)
  if not key.unknown and not types.may(key, types.BOOLEAN + types.OBJECT) then return key end
  return checker:dispatch(key, function(one)
    local object = one.object
    if not object then return { types.may(one, types.BOOLEAN) and types.single(one.kinds, 1) or one } end
    if object.identity then return { types.object(CAPTURED, object.identity(checker, one)) } end
    if object.escape and writing then object.escape(checker, one) end
    if not object.type or object.is_closure then
      checker:refuse("%s can't be a key in a compiled body; use an id or a number", object.label)
    end
    return { object.is_on_heap and one or types.object(object) }
  end)[1]
end

local Table = { label = "a table", type = "table", is_on_heap = true }
Table.__index = Table

function Table.rawget(checker, value, key)
  key = stored_key(checker, key, false)
  return read(checker, value, key, parts_of(checker, value.object, key, false))
end

function Table.rawset(checker, value, key, item)
  key = stored_key(checker, key, true)
  local where = checker:where "short"
  checker:fail(checker:is(key, types.NIL), { where, "table index is nil" })
  key = types.not_nil(key)
  local is_nan = not types.constant_key(key) and checker:negate(checker:op("eq", key.data, key.data))
  checker:fail(is_nan, { where, "table index is NaN" })
  admit(checker, value.object, parts_of(checker, value.object, key, true), item)
  widen(checker, value.object, KEYS, key)
  checker:add { op = "table_set", value.data, checker:tag(key), key.data, checker:tag(item), item.data }
end

function Table.length(checker, value)
  value.object.is_measured = true
  return checker:add { op = "table_length", value.data, fits = "int64" }
end

---Before the results of a call are put at the end of a constructor, from the key `first` on.
function Table.reserve(checker, value, first, count)
  checker:add { op = "table_reserve", value.data, count, checker:op("add", count, first) }
end

function Table.clear(checker, value)
  admit(checker, value.object, {}, types.none)
  checker:add { op = "table_clear", value.data }
end

function Table.metatable(checker, value) return read(checker, value, METATABLE, { METATABLE }) end

function Table.set_metatable(checker, value, item)
  admit(checker, value.object, { METATABLE }, item)
  checker:add { op = "table_set", value.data, types.TRUE, 0, checker:tag(item), item.data }
end

function Table.insert(checker, value, at, item)
  value.object.is_measured = true
  admit(checker, value.object, { NUMBERS }, item)
  widen(checker, value.object, KEYS, types.number(0))
  checker:add { op = "table_insert", value.data, at, checker:tag(item), item.data }
end

function Table.remove(checker, value, at)
  admit(checker, value.object, {}, types.none)
  checker:add { op = "table_remove", value.data, at }
end

function Table.entries(checker, value)
  local object, entries = value.object, {}
  if object.holds[ANY_STRING] or object.holds[NUMBERS] or object.holds[OTHERS] then
    local names = not (object.holds[NUMBERS] or object.holds[OTHERS]) and checker:strings(object.holds[KEYS])
    if not names then checker:refuse "the keys of this table are only known as the body runs; give it constant ones" end
    object = { names = names }
  end
  for _, name in ipairs(object.names) do
    entries[name] = Table.rawget(checker, value, checker:constant(name))
  end
  return entries
end

local function begin_walk(checker, value)
  if value.object.holds[OTHERS] then
    checker:refuse "pairs can't be compiled for a table whose keys are tables or booleans; keep a list of them too"
  end
  checker.needs_texts = checker.needs_texts or types.may(value.object.holds[KEYS] or types.none, types.STRING)
  heap.allocate(checker)
end

function Table.walk(checker, value)
  begin_walk(checker, value)
  return checker:add { op = "table_keys", value.data }
end

---What `next` gives for a key, which is no object.
function Table.after(checker, value, key)
  begin_walk(checker, value)
  -- The table keeps the list of its keys.
  if key.kinds ~= types.NIL then admit(checker, value.object, {}, types.none) end
  local at = checker:add { op = "table_after", value.data, checker:tag(key), key.data }
  local like = types.union(types.none, value.object.holds[KEYS] or types.none)
  key =
    types.with(like, checker:add { op = "heap_cell", at }, checker:add { op = "heap_cell", checker:op("add", at, 1) })
  return { key, Table.rawget(checker, value, key) }
end

function Table.step(checker, value, keys, after)
  local at = checker:add { op = "table_next", value.data, keys, after }
  local list = types.object({ label = "a list", holds = { [NUMBERS] = value.object.holds[KEYS] } }, keys)
  local key = read(checker, list, types.number(at), { NUMBERS })
  return { key, Table.rawget(checker, value, key), types.number(at) }
end

---@param checker neap.Checker
---@param site table the constructor
---@param array neap.Operand the size of LuaJIT's array part for it
---@param nodes neap.Operand how many keys its hash part has room for
---@return neap.Value
function heap.new(checker, site, array, nodes)
  site.table = site.table or setmetatable({ holds = {}, names = {} }, Table)
  heap.allocate(checker)
  heap.include(checker, "tables.h")
  site.table.made_at = #checker.code + 1
  return types.object(site.table, checker:add { op = "table_new", array, nodes, object = site.table })
end

---The heap's objects that the values at a loop's start may lead to. Their tables may be older than the turn.
local function reachable_at(header)
  local found = {}
  local function visit(values)
    for _, value in pairs(values) do
      for _, object in ipairs(value.objects or {}) do
        if object.is_on_heap and not found[object] then
          found[object] = true
          visit(object.holds)
        end
      end
    end
  end
  visit { unpack(header.varargs) }
  for _, values in pairs(header.groups) do
    visit(values)
  end
  return found
end

local function is_computed(value) return value.strings and value.strings[types.COMPUTED] end

---Whether a table may hold a string or a table that is on the heap.
local function points_to_heap(object)
  for _, value in pairs(object.holds) do
    if is_computed(value) then return true end
    for _, inner in ipairs(value.objects or {}) do
      if inner.is_on_heap then return true end
    end
  end
  return false
end

---The places of a loop's stores to tables from before it. Nil if a turn takes nothing else from the heap, or if the
---next may use a table that it took. `places` says where in the program each operation is.
local function plan_release(checker, header, places)
  local at, last, allocates, older, stores = header.first, header.last, false, nil, {}
  while at < last do
    at = at + 1
    local operation, changed = checker.code[at], checker.heap_stores and checker.heap_stores[at]
    -- An inner loop may jump back to this one from its start, and so end later.
    last = math.max(last, operation.header and operation.header.last or 0)
    -- A goto into the loop would miss the mark.
    if operation.jumps and places[operation.jumps[1]] < header.first then return nil end
    if changed and (changed.made_at < header.first or changed.made_at > last) then
      if points_to_heap(changed) then return nil end
      stores[#stores + 1] = at
    else
      older = older or changed and reachable_at(header)
      if changed and older[changed] then return nil end
      allocates = allocates or checker.allocations[at]
    end
  end
  for _, variable in ipairs(header.varying) do
    for _, object in ipairs(variable.objects or {}) do
      if object.next or object.is_on_heap and object.made_at > header.first and object.made_at <= last then
        return nil
      end
    end
  end
  return allocates and stores or nil
end

---The operation that releases the heap down to a mark, but for the strings that a loop carries.
local function release_for(checker, header, mark)
  local release = { op = "heap_release", mark }
  for _, variable in ipairs(header.varying) do
    if is_computed(variable) then
      release[#release + 1], release[#release + 2], variable.data.is_moved = checker:tag(variable), variable.data, true
    end
  end
  return release
end

---Marks the heap before each loop that can release it at the start of a turn. The mark moves up past an older table
---that has grown.
local function add_releases(checker)
  local before, after, places, code = {}, {}, {}, {}
  for at, operation in ipairs(checker.code) do
    before[at], after[at], places[operation] = {}, {}, at
  end
  for _, header in ipairs(checker.loop_headers) do
    local stores, mark = header.last and plan_release(checker, header, places), { op = "heap_mark" }
    if stores then
      -- The jump into a loop comes just before its label.
      table.insert(before[header.first - 1], mark)
      after[header.first] = { release_for(checker, header, mark) }
    end
    for _, at in ipairs(stores or {}) do
      before[at][1] = before[at][1] or { op = "heap_mark" }
      table.insert(after[at], { op = "heap_pin", mark, before[at][1] })
    end
  end
  for at, operation in ipairs(checker.code) do
    for _, list in ipairs { before[at], { operation }, after[at] } do
      table.move(list, 1, #list, #code + 1, code)
    end
  end
  checker.code = code
end

---Gives a checked program its heap, if it needs one.
---@param checker neap.Checker
function heap.finish(checker)
  if not (checker.allocations or checker.needs_texts or checker.heap_headers) then return end
  heap.include(checker, "heap.h", "strings.h")
  checker.includes = checker.includes or {}
  for _, name in ipairs(HEADERS) do
    checker.includes[#checker.includes + 1] = checker.heap_headers[name] and name
  end
  if checker.allocations and checker.loop_headers then add_releases(checker) end
  checker.plan.texts = checker.needs_texts and checker:param(0).number or nil
  local texts = checker.plan.texts and ("params + (size_t)params[%d]"):format(checker.plan.texts - 1) or "NULL"
  checker.batch_lines = {
    "double first_cells[FIRST_CELLS];",
    "uint64_t cached_ids[CACHED_IDS] = {0}, cached_handles[CACHED_IDS] = {0};",
    ("heap heap = heap_start(batch, first_cells, %s);"):format(texts),
  }
  checker.row_lines = { "heap_empty(&heap);" }
end

return heap
