-- Reading events and links. They are sequences, as are a query's rows: the engine shows each run where they lie, and
-- the kernel walks them by itself. sequences.h has the cursors.
local commands = require "neap.compile.commands"
local elements = require "neap.compile.list_elements"
local field_types = require "neap.data.field_types"
local fields = require "neap.compile.fields"
local operations = require "neap.compile.operations"
local records = require "neap.compile.records"
local rules = require "neap.access.rules"
local searches = require "neap.compile.searches"
local types = require "neap.compile.types"
local values = require "neap.data.values"

---An entry of the kernel's `neap_sequences`: see neap/compiled.h.
---@class neap.Sequence
---@field kind "ROWS"|"COUNT"|"EVENTS"|"LINKS"|"CELLS"|"SHUFFLED_CELLS"
---@field name string?
---@field with string[]?
---@field without string[]?
---@field any string[]?
---@field where string[]?
---@field number integer? from 0

require "neap.compile.lists"

local sequences = { METHODS = {} }
local METHODS = sequences.METHODS

local LONGEST_COPY = 256

---The number of the kernel's sequence with this key.
---@param checker neap.Checker
---@param key string
---@param sequence neap.Sequence added if there is none yet
---@return integer
function sequences.number(checker, key, sequence)
  checker.sequences, checker.needs_thread = checker.sequences or {}, true
  local list = checker.sequences
  if not list[key] then
    sequence.number, list[#list + 1], list[key] = #list, sequence, sequence
  end
  return list[key].number
end

---As operations.define. In the C, `$view` is the view of the operation's `sequence`, and `$name` its member `name`.
---@param type string?
---@param traits "acts"|nil
---@param codes table<string, string>
function sequences.define(type, traits, codes)
  for op, code in pairs(codes) do
    code = code:gsub("%$view", "(run->sequences + $sequence)")
    operations.define(type, traits, { [op] = function(operation) return (code:gsub("%$(%a+)", operation)) end })
  end
end

local define = sequences.define

define("event_cursor", "acts", { events_begin = "events_begin($view)" })
define("link_cursor", "acts", { links_begin = "links_begin($view, $2, $1, $side)" })
define("int", nil, { events_more = "$1.at < $1.count", links_more = "links_more(&thread, &$1, $side)" })
define("neap_entity", "acts", { links_take = "links_take(&$1, $side)" })
define("uint32_t", nil, { link_taken = "$1.taken", link_find = "run->calls->link($view->relation, $1, $2)" })
define("const uint8_t *", "acts", { events_take = "$1.records + $1.at++ * $1.size" })
define("const uint8_t *", nil, { link_payload = "link_payload($view, $1)", handled_event = "run->event" })
define("double", nil, { degree = "run->calls->degree(batch, $view->relation, $1)" })
define("double", nil, { record_load = "((const $ctype *)($1 + $offset))[$element]" })

local function named(checker, kind, schema)
  return sequences.number(checker, schema.name, { kind = kind, name = schema.name })
end

-- ---- Copies of records ----

local function load(checker, record, field, element)
  local number = { op = "record_load", record, ctype = field_types.of(field).ctype, offset = field.offset }
  number.element = element
  return fields.decode(checker, field, checker:add(number))
end

local function put(checker, copy, key, item) copy.object.rawset(checker, copy, checker:constant(key), item) end

local function copy_list(checker, list, record)
  local handles = {}
  for i, column in ipairs(list.columns) do
    handles[i] = checker:add { op = "record_load", record, ctype = "neap_list", offset = column.offset, element = 0 }
  end
  return elements.copy(checker, list, handles)
end

local function copy_field(checker, field, record)
  fields.check_type(checker, field)
  if field.count > LONGEST_COPY then
    checker:refuse("%s is copied here, and has over %d values; keep it in a component", field.path, LONGEST_COPY)
  end
  local item = field.is_array and records.new(checker, {}) or load(checker, record, field, 0)
  for i = 1, field.is_array and field.count or 0 do
    put(checker, item, i, load(checker, record, field, i - 1))
  end
  return item
end

---A table of an event's or a payload's fields, as values.table makes it. The fields that go unused cost nothing.
local function copy_record(checker, group, record, metatable_of)
  local copy = records.new(checker, {})
  for _, member in ipairs(group.members) do
    local copy_member = member.is_list and copy_list or not member.members and copy_field
    local item = copy_member and copy_member(checker, member, record)
      or copy_record(checker, member, record, metatable_of)
    put(checker, copy, member.key, item)
  end
  if metatable_of then copy.object.set_metatable(checker, copy, metatable_of(checker, group)) end
  return copy
end

-- ---- Events ----

---The metatable of views.event, by which a misspelt field is an error.
local function strict_metatable(checker, schema)
  local index = { label = "an event's __index", type = "function" }
  function index.call(self, given)
    self:by_name(given[2], function(key)
      local name = types.text(key)
      if not name or schema.keyed[name] then return end
      local text = self.quote(values.refuse_field, schema, name)
      if self.choices == 0 or types.text(given[2]) then self:warn("%s", text) end
      self:fail_with(true, text)
    end)
    return { types.none }
  end
  local metatable = { label = "an event's metatable", type = "table" }
  function metatable.metatable() return types.none end
  function metatable.rawget(_, _, key) return types.text(key) == "__index" and types.object(index) or types.none end
  return types.object(checker:unique("metatable of " .. (schema.path or schema.name), metatable))
end

---The second argument of an `on` system's body.
---@param checker neap.Checker
---@return neap.Value
function sequences.handled_event(checker)
  local schema = checker.state.schemas[checker.system.on]
  return copy_record(checker, schema, checker:add { op = "handled_event" }, strict_metatable)
end

function METHODS.events(checker, name)
  local event = fields.name(checker, name, "the event's name", function(given) rules.consume(checker.system, given) end)
  fields.require_absent(checker, checker.state.schemas, event)
  checker:allow(rules.consume, event)
  local schema = checker.state.schemas[event]
  local cursor = checker:add { op = "events_begin", sequence = named(checker, "EVENTS", schema) }
  return searches.iterator(
    checker,
    function() return checker:op("events_more", cursor) end,
    function() return { copy_record(checker, schema, checker:op("events_take", cursor), strict_metatable) } end,
    {}
  )
end

-- ---- Links ----

local function copy_payload(checker, relation, link)
  local sequence = named(checker, "LINKS", relation)
  return copy_record(checker, relation, checker:add { op = "link_payload", link, sequence = sequence })
end

for method, side in pairs { targets = 0, sources = 1 } do
  METHODS[method] = function(checker, id, name)
    local relation = commands.named(checker, name, "relation")
    local entity, sequence = checker:entity(commands.asked_id(checker, id)), named(checker, "LINKS", relation)
    local cursor = { op = "links_begin", entity, commands.is_alive(checker, entity), sequence = sequence, side = side }
    checker:add(cursor)
    local function more() return checker:add { op = "links_more", cursor, side = side } end
    return searches.iterator(checker, more, function(wanted)
      local other = checker:id_value(checker:add { op = "links_take", cursor, side = side, has_row = true })
      if wanted == 1 or not relation.fields[1] then return { other } end
      return { other, copy_payload(checker, relation, checker:op("link_taken", cursor)) }
    end)
  end
end

function METHODS.degree(checker, id, name)
  local sequence = named(checker, "LINKS", commands.named(checker, name, "relation"))
  return types.number(
    checker:add { op = "degree", checker:entity(commands.asked_id(checker, id)), sequence = sequence }
  )
end

function METHODS.related(checker, source, name, target)
  local relation = commands.named(checker, name, "relation")
  local link = { op = "link_find", sequence = named(checker, "LINKS", relation) }
  link[1] = checker:entity(commands.asked_id(checker, source))
  link[2] = checker:entity(commands.asked_id(checker, target))
  checker:add(link)
  local function payload() return copy_payload(checker, relation, link) end
  return checker:branch(checker:op("some", link), payload, function() return types.none end)
end

return sequences
