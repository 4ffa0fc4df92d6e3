-- Searching indexes and relations, and the loops over what is found.
local C = require("neap.base.native").C
local commands = require "neap.compile.commands"
local fields = require "neap.compile.fields"
local rules = require "neap.access.rules"
local types = require "neap.compile.types"

local searches = { METHODS = {} }
local METHODS = searches.METHODS

---Something that the system has under `lookup` or `edit`.
---@param checker neap.Checker
---@param name neap.Value?
---@param kind string
---@return neap.Schema
function searches.declared(checker, name, kind)
  local schema = commands.schema(checker, checker:name(name, "the " .. kind .. "'s name"), kind)
  checker:allow(rules.lookup, schema.name)
  return schema
end

local function search(checker, op, schema, operands)
  operands.op, operands.place = op, checker:place("lookups", "READ", schema)
  checker.latest_search = operands
  return checker:add(operands)
end

local function index_of(checker, name, method)
  local index = searches.declared(checker, name, "index")
  local spatial = C.neap_bridge_index_is_spatial(checker.state.bridge, index.id)
  if
    spatial ~= (method == "near")
    or method == "range" and not C.neap_bridge_index_is_sorted(checker.state.bridge, index.id)
  then
    checker:refuse("the index %s can't be searched with %s", index.name, method)
  end
  return index
end

local function loop_over(checker, found, offsets)
  local iterator, is_taken = checker:unique(checker:site "search", { label = "a search" }), false
  local loops_before = #(checker.loop_headers or {})
  local function take(wanted)
    if wanted > 1 and found.place.schema.kind == "relation" and found.place.schema.fields[1] then
      checker:refuse "a link's payload can't be read in a compiled body"
    end
    local results = { checker:id_value(checker:add { op = "take", found }) }
    for axis = 1, offsets do
      results[axis + 1] = types.number(checker:add { op = "offset", found, axis = axis })
    end
    return results, types.none
  end
  function iterator.next()
    if is_taken or checker.latest_search ~= found or #checker.loop_headers > loops_before + 1 then
      checker:refuse "a search is kept for later here; make it in the `for` that goes through it"
    end
    is_taken = true
    return checker:op("more", found), take
  end
  return types.object(iterator)
end

function METHODS.near(checker, name, ...)
  local index, given, operands = index_of(checker, name, "near"), { ... }, {}
  for i = 1, #index.parts + 1 do
    if #given ~= #index.parts + 1 or given[i].kinds ~= types.NUMBER then
      checker:refuse("near takes %d numbers for the index %s; test any that may be nil", #index.parts + 1, index.name)
    end
    operands[i] = given[i].data
  end
  if #index.parts == 2 then table.insert(operands, 3, 0) end
  return loop_over(checker, search(checker, "near", index, operands), #index.parts)
end

---The parts of a key: one value for each, or one list.
local function key_of(checker, index, given)
  local list, operands = #given == 1 and (types.sole_object(given[1]) or {}).entries, {}
  list = list and list(checker, given[1])
  for i, part in ipairs(list or given) do
    if not index.parts[i] or list and types.may(part, types.NIL) then
      checker:refuse("the index %s has a key of %d parts, none of which may be nil in a list", index.name, #index.parts)
    end
    operands[i] = fields.encode(checker, index.parts[i], part)
  end
  return operands
end

local function find(checker, op, name, ...)
  local index = index_of(checker, name, "find")
  local key = key_of(checker, index, { ... })
  if #key ~= #index.parts then checker:refuse("the index %s has a key of %d parts", index.name, #index.parts) end
  return search(checker, op, index, key)
end

function METHODS.find(checker, ...) return loop_over(checker, find(checker, "find", ...), 0) end

function METHODS.first(checker, ...)
  local found = find(checker, "first", ...)
  return checker:either(checker:op("some", found), checker:id_value(found), types.none)
end

function METHODS.range(checker, name, ...)
  local index, operands, sizes = index_of(checker, name, "range"), {}, {}
  for i = 1, 2 do
    local bound = select(i, ...) or types.none
    if bound.kinds ~= types.NIL and types.may(bound, types.NIL) then
      checker:refuse "a bound may be nil; test it first"
    end
    local key = bound.kinds == types.NIL and {} or key_of(checker, index, { bound })
    sizes[i] = #key
    for _, operand in ipairs(key) do
      operands[#operands + 1] = operand
    end
  end
  if sizes[1] > 0 and sizes[2] > 0 and sizes[1] ~= sizes[2] then
    checker:refuse "both bounds must have as many parts"
  end
  operands.sizes = sizes
  return loop_over(checker, search(checker, "range", index, operands), 0)
end

for _, op in ipairs { "targets", "sources" } do
  METHODS[op] = function(checker, id, name)
    local relation = searches.declared(checker, name, "relation")
    local number = commands.maybe_id(checker, id)
    fields.check_placeholder(checker, number, "expired")
    return loop_over(checker, search(checker, op, relation, { checker:entity(number) }), 0)
  end
end

return searches
