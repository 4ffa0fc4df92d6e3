-- Tables that a body makes and that need no memory: each field is a variable of the kernel. That is so for as long as
-- the body writes only to constant keys. Otherwise the constructor is marked, and its tables are on the heap from the
-- next pass on.
local heap = require "neap.compile.heap"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

local records = {}

local METATABLE = {}

-- Reading by a key that only the kernel knows tests each entry in turn.
local MOST_TESTED = 16

---Marks an object's constructors, and ends the present path. Only tables can go on the heap.
---@param checker neap.Checker
---@param object neap.Object
function records.move_to_heap(checker, object)
  if not object.sites then
    checker:refuse("%s is kept past its turn of a loop, or put in a list; make it outside the body", object.label)
  end
  for site in pairs(object.sites) do
    site.on_heap = true
  end
  checker.widened, checker.forgets_loops = true, true
  error(types.unknown)
end

local function escape(checker, value) records.move_to_heap(checker, value.object) end

---A guess may name a table that no path here has made.
local function fields_of(checker, value) return checker.records[value.object] or error(checker.DEAD_END) end

---The keys at which the table may have a value.
local function keys_of(checker, value)
  local fields, keys = fields_of(checker, value), {}
  for _, key in ipairs(value.object.keys or {}) do
    if key ~= METATABLE and fields[key] and fields[key].kinds ~= types.NIL then keys[#keys + 1] = key end
  end
  return keys
end

local Record = { label = "a table", type = "table", escape = escape, step = escape, insert = escape, remove = escape }
Record.__index, Record.clear = Record, escape

---Only a loop that is not unrolled takes a `step`.
function Record.walk(checker, value) return unrolling.ask_for_next(checker) and 0 or escape(checker, value) end

function Record.rawget(checker, value, key)
  local fields, constant, found = fields_of(checker, value), types.constant_key(key), types.none
  if constant then return checker:current(fields[constant] or found) end
  local keys = keys_of(checker, value)
  if #keys > MOST_TESTED then escape(checker, value) end
  for _, known in ipairs(keys) do
    local candidate = checker:constant(known)
    local is_it = (type(known) ~= "string" or types.can_be(key, known))
      and checker:all(checker:is(key, candidate.kinds), checker:op("eq", key.data, candidate.data))
    found = checker:either(is_it, checker:current(fields[known]), found)
  end
  return found
end

function Record.rawset(checker, value, key, item)
  fields_of(checker, value)
  if value.object.check_write then value.object.check_write(checker, value.object) end
  if not types.constant_key(key) then unrolling.ask_for_pairs(checker) end
  checker:set_field(value.object, types.constant_key(key) or escape(checker, value), item)
end

function Record.length(checker, value)
  local fields, count = fields_of(checker, value), 0
  while fields[count + 1] and not types.may(fields[count + 1], types.NIL) do
    count = count + 1
  end
  for _, key in ipairs(keys_of(checker, value)) do
    if type(key) == "number" and key > count then escape(checker, value) end
  end
  return count
end

function Record.metatable(checker, value) return fields_of(checker, value)[METATABLE] or types.none end

function Record.set_metatable(checker, value, metatable) checker:set_field(value.object, METATABLE, metatable) end

function Record.entries(checker, value)
  local entries = {}
  for _, key in ipairs(keys_of(checker, value)) do
    entries[key] = checker:current(fields_of(checker, value)[key])
  end
  return entries
end

---A table that is known only as one that some constructors make.
---@return neap.Object
function records.carrier() return setmetatable({ sites = {}, is_carrier = true }, Record) end

---@param carrier neap.Object
---@param object neap.Object
function records.merge_sites(carrier, object)
  for site in pairs(object.sites) do
    carrier.sites[site] = true
  end
end

---A new table, for the present instruction.
---@param checker neap.Checker
---@param template table the constructor's constants; a table in it marks a key that is set later
---@param array neap.Operand? see heap.new
---@param nodes neap.Operand?
---@return neap.Value
function records.new(checker, template, array, nodes)
  local site = checker:unique(checker:site "table", {})
  site.record = site.record or setmetatable({ sites = { [site] = true } }, Record)
  local value = site.on_heap and heap.new(checker, site, array or 0, nodes or 0) or types.object(site.record)
  local fields = {}
  if not site.on_heap then checker:set_record(site.record, fields) end
  for _, key in ipairs(tables.sorted_keys(template)) do
    checker:spend()
    if type(template[key]) ~= "table" then
      if site.on_heap or type(key) == "boolean" then
        value.object.rawset(checker, value, checker:constant(key), checker:constant(template[key]))
      else
        fields[key] = checker:constant(template[key])
        checker.note_key(site.record, key)
      end
    end
  end
  return value
end

return records
