-- Searching indexes, and the iterators over what is found.
local C = require("neap.base.native").C
local commands = require "neap.compile.commands"
local fields = require "neap.compile.fields"
local indexes = require "neap.access.indexes"
local operators = require "neap.compile.operators"
local places = require "neap.compile.places"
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
  local spatial, by_key = index.axes > 0, method == "find" or method == "range"
  if spatial == by_key or method == "range" and not C.neap_bridge_index_is_sorted(checker.state.bridge, index.id) then
    local remedy = spatial and "use near" or not by_key and "use find" or "declare it with sorted = true"
    checker:refuse("the index %s can't be searched with %s; %s", index.name, method, remedy)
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

local function take(checker, found, offsets)
  local results = { checker:id_value(checker:add { op = "take", found }) }
  for axis = 1, offsets do
    results[axis + 1] = types.number(checker:add { op = "offset", found, axis = axis })
  end
  return results
end

local function loop_over(checker, found, offsets)
  local loops_before = #(checker.loop_headers or {})
  local function more(is_call)
    local new_loops = #(checker.loop_headers or {}) - loops_before
    -- Any other search overwrites the results. rows.lua finds those that are inside the search's own `for`.
    if checker.latest_search ~= found or new_loops > (is_call and 0 or 1) then found.is_nested = true end
    return checker:op("more", found)
  end
  return searches.iterator(checker, more, function() return take(checker, found, offsets) end)
end

local function by_place(checker, method, name, ...)
  local index = index_of(checker, name, method)
  return search(checker, "by_place", index, places.operands(checker, index, method, { ... })), index.axes
end

function METHODS.nearest(checker, ...)
  local found, axes = by_place(checker, "nearest", ...)
  local function has_found() return checker:op("has_found", found) end
  local function results(case) return case == 1 and take(checker, found, axes) or { types.none } end
  return unpack(checker:cases(2, has_found, results))
end

function METHODS.in_box(checker, ...) return loop_over(checker, by_place(checker, "in_box", ...), 0) end

function METHODS.along(checker, ...) return loop_over(checker, by_place(checker, "along", ...)) end

function METHODS.near(checker, name, ...)
  local index, given, operands = index_of(checker, name, "near"), { ... }, {}
  if #index.parts > index.axes then return loop_over(checker, by_place(checker, "near", name, ...)) end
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

local function is_list(value) return (types.sole_object(value) or {}).rawget ~= nil end

---The numbers for the first parts of a key, as many as a list has, up to `count`.
local function encode_list(checker, index, list, count)
  local length, operands = list.object.length(checker, list), {}
  for i = 1, count do
    local function encode()
      return types.number(fields.encode(checker, index.parts[i], operators.index(checker, list, types.number(i))))
    end
    operands[i] = checker:branch(checker:op("le", i, length), encode, function() return types.number(0) end).data
  end
  return operands, length
end

---A key is one value for each part, or one list.
local function encode_key(checker, name, ...)
  local index, given, key = index_of(checker, name, "find"), { ... }, {}
  if #given == 1 and is_list(given[1]) then
    local length
    key, length = encode_list(checker, index, given[1], #index.parts)
    local before, after = checker.quote(indexes.refuse_parts, index, 98765):match "^(.*)98765(.*)$"
    checker:fail(
      checker:negate(checker:op("eq", length, #index.parts)),
      { checker:where "file", before, length, after }
    )
  else
    if #given ~= #index.parts then checker:reject(indexes.refuse_parts, index, #given) end
    for i, part in ipairs(given) do
      key[i] = fields.encode(checker, index.parts[i], part)
    end
  end
  return index, key
end

function METHODS.find(checker, ...) return loop_over(checker, search(checker, "find", encode_key(checker, ...)), 0) end

local function id_or_nil(checker, found)
  return checker:either(checker:op("some", found), checker:id_value(found), types.none)
end

function METHODS.first(checker, ...) return id_or_nil(checker, search(checker, "first", encode_key(checker, ...))) end

function METHODS.pick(checker, ...)
  local index, key = encode_key(checker, ...)
  local operands = { places.asker(checker), checker:op "draw", unpack(key) }
  return id_or_nil(checker, search(checker, "pick_one", index, operands))
end

local function encode_bound(checker, index, bound)
  if bound.kinds == types.NIL then return {} end
  if not is_list(bound) then return { fields.encode(checker, index.parts[1], bound) } end
  local list = bound.object
  local length = list.fixed_length and list.fixed_length(checker, bound) or list.length(checker, bound)
  if type(length) ~= "number" or length > #index.parts then
    checker:refuse("write this bound as { … } in the call, with at most the %d parts of %s", #index.parts, index.name)
  end
  return (encode_list(checker, index, bound, length))
end

function METHODS.range(checker, name, low, high)
  local index, operands, sizes = index_of(checker, name, "range"), {}, {}
  for i, bound in ipairs { low or types.none, high or types.none } do
    local key = encode_bound(checker, index, bound)
    sizes[i] = #key
    for _, operand in ipairs(key) do
      operands[#operands + 1] = operand
    end
  end
  if sizes[1] > 0 and sizes[2] > 0 and sizes[1] ~= sizes[2] then
    checker:refuse "one bound has fewer parts than the other; fill it out with math.huge or -math.huge"
  end
  operands.sizes = sizes
  return loop_over(checker, search(checker, "range", index, operands), 0)
end

return searches
