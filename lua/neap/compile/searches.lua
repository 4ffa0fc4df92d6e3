-- Searching indexes, and the iterators over what is found.
local C = require("neap.base.native").C
local commands = require "neap.compile.commands"
local fields = require "neap.compile.fields"
local indexes = require "neap.access.indexes"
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
  local schema = commands.named(checker, name, kind)
  checker:allow(rules.lookup, schema.name, kind == "index" and "searches " or nil)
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

---An iterator whose cursor is a variable of the kernel. A `for` can drive it, or the body can call it.
---@param checker neap.Checker
---@param more fun(is_call: boolean?): neap.Operand
---@param take fun(wanted: integer?): neap.Results
---@param last neap.Results? what a call returns after the last; a nil by default
---@return neap.Value
function searches.iterator(checker, more, take, last)
  local iterator = checker:unique(checker:site "iterator", { label = "an iterator", type = "function" })
  -- With a record, one that is kept until its cursor begins again is noticed: see loops.lua.
  checker:set_record(iterator, {})
  function iterator.next()
    return more(), function(wanted) return take(wanted), types.none end
  end
  function iterator.call(_, given, wanted)
    if given[1] and types.may(given[1], types.NUMBER) then checker:refuse "call this iterator with no arguments" end
    local function results(case) return case == 1 and take(wanted) or last or { types.none } end
    return checker:cases(2, function() return more(true) end, results)
  end
  return types.object(iterator)
end

local function loop_over(checker, found, offsets)
  local loops_before = #(checker.loop_headers or {})
  local function more(is_call)
    local new_loops = #(checker.loop_headers or {}) - loops_before
    -- Any other search overwrites the results. rows.lua finds those that are inside the search's own `for`.
    if checker.latest_search ~= found or new_loops > (is_call and 0 or 1) then found.is_nested = true end
    return checker:op("more", found)
  end
  return searches.iterator(checker, more, function()
    local results = { checker:id_value(checker:add { op = "take", found }) }
    for axis = 1, offsets do
      results[axis + 1] = types.number(checker:add { op = "offset", found, axis = axis })
    end
    return results
  end)
end

function METHODS.near(checker, name, ...)
  local index, given, operands = index_of(checker, name, "near"), { ... }, {}
  local is_flat = #index.parts < 3
  local text = checker.quote(indexes.refuse_near, index)
  local is_wrong = is_flat and checker:negate(checker:is(given[4] or types.none, types.NIL))
  for i = 1, #index.parts + 1 do
    local argument = given[i] or types.none
    if not types.may(argument, types.NUMBER) or is_wrong == true then checker:reject(indexes.refuse_near, index) end
    is_wrong, operands[i] = checker:any(is_wrong, checker:negate(checker:is(argument, types.NUMBER))), argument.data
  end
  checker:fail_with(is_wrong, text)
  if is_flat then table.insert(operands, 3, 0) end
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

return searches
