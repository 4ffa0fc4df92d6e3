-- Lua's operators on any values: indexing, calling, arithmetic, comparing and joining, each with its metamethods.
--
-- A table's object has `rawget`, `rawset`, `length` and `metatable`. A view's has `index`, `assign` and `length`, and a
-- function's has a `prototype` or a `call`. A `slot` is where an operand lies, by which an error names it.
local captures = require "neap.compile.captures"
local flow = require "neap.compile.flow"
local library = require "neap.compile.library"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NIL, NUMBER, STRING, OBJECT = types.NIL, types.NUMBER, types.STRING, types.OBJECT

local operators = {}

local LONGEST_CHAIN = 16

-- Whether this LuaJIT was built to honour `__len` for tables.
local HAS_LEN = #setmetatable({}, { __len = function() return 1 end }) == 1

local function not_nil(value) return types.narrow(value, types.ANY - NIL) end

---The value's object, if it is surely a table.
---@param value neap.Value
---@return neap.Object?
function operators.table_of(value)
  return value.kinds == OBJECT and value.object and value.object.rawget and value.object
end

---Of a value that has one alternative.
---@param checker neap.Checker
---@param value neap.Value
---@param name string
---@return neap.Value
function operators.metamethod(checker, value, name)
  if not operators.table_of(value) then return types.none end
  return checker:dispatch(value.object.metatable(checker, value), function(metatable)
    if metatable.kinds == NIL then return { metatable } end
    if not operators.table_of(metatable) then checker:refuse("the metatable here is %s", metatable.object.label) end
    return { metatable.object.rawget(checker, metatable, checker:constant(name)) }
  end)[1]
end

---Runs `found` with the first of two values' metamethods that is there, or else `missing`.
local function with_metamethod(checker, name, left, right, found, missing)
  local handler = operators.metamethod(checker, left, name)
  return checker:branch(checker:is(handler, NIL), function()
    if right then return with_metamethod(checker, name, right, nil, found, missing) end
    return missing()
  end, function() return found(not_nil(handler)) end)
end

local function refuse_use(checker, value, action, slot)
  local _, name = checker:slot_name(slot)
  local label = value.object.label
  if value.object.is_opaque then
    checker:refuse(
      "it uses %s, which only Lua can; copy what it needs into a table",
      name and name ~= label and ("%s, %s"):format(name, label) or label
    )
  end
  if value.object.type ~= "function" then checker:refuse("a compiled body can't %s %s", action, label) end
end

---Fails as Lua does, unless the value is one whose errors are its own.
local function misuse(checker, value, action, slot)
  if value.object and not value.object.rawget then refuse_use(checker, value, action, slot) end
  checker:raise_type_error(value, action, slot)
end

-- ---- Calls ----

local function call_one(checker, callee, arguments, wanted, slot)
  local object = callee.object or {}
  if object.prototype then return flow.call(checker, object, arguments, wanted) end
  if object.call then
    for _, argument in ipairs(arguments) do
      if argument.unknown then error(types.unknown) end
    end
    local ragged = object.counts_arguments and arguments.ragged
    if not ragged then return object.call(checker, arguments, wanted) end
    return checker:cases(
      ragged.most + 1,
      function(i) return checker:op("eq", ragged.missing, i - 1) end,
      function(i) return object.call(checker, { unpack(arguments, 1, #arguments - i + 1) }, wanted) end
    )
  end
  if object.type == "function" then
    local name = library.name_of(object.fn) or select(2, checker:slot_name(slot)) or "a function"
    checker:refuse("it calls %s, which can't be compiled; move that to a system of its own", name)
  end
  local handler = operators.metamethod(checker, callee, "__call")
  return checker:dispatch(handler, function(one)
    if not (one.object and one.object.type == "function") then misuse(checker, callee, "call", slot) end
    return call_one(checker, one, { ragged = arguments.ragged, callee, unpack(arguments) }, wanted)
  end)
end

---@param checker neap.Checker
---@param callee neap.Value
---@param arguments neap.Results
---@param wanted integer? how many results; nil for all
---@param slot integer?
---@return neap.Results
function operators.call(checker, callee, arguments, wanted, slot)
  return checker:dispatch(callee, function(one)
    local results = call_one(checker, one, arguments, wanted, slot) or {}
    return wanted and { unpack(results, 1, math.min(wanted, #results)) } or results
  end)
end

local function first_result(checker, handler, ...) return operators.call(checker, handler, { ... }, 1)[1] or types.none end

-- ---- Indexing ----

local function index_view(checker, value, key, method, ...)
  local arguments, object = { ... }, value.object
  if object.is_array then return object[method](checker, value, key, ...) end
  return checker:by_name(key, function(name) return { object[method](checker, value, name, unpack(arguments)) } end)[1]
end

local function index_one(checker, value, key, slot, depth)
  if value.kinds == STRING then value = types.object(captures.function_object(checker, string)) end
  local object = value.object or {}
  if object.index then return index_view(checker, value, key, "index") end
  if object.members then
    return checker:by_name(
      key,
      function(name) return { captures.member(checker, object, checker:name(name, "this key")) } end
    )[1]
  end
  if not object.rawget then misuse(checker, value, "index", slot) end
  local found = object.rawget(checker, value, key)
  if found.unknown or not types.may(found, NIL) then return found end
  local handler = operators.metamethod(checker, value, "__index")
  if handler.kinds == NIL then return found end
  if depth == LONGEST_CHAIN then
    checker:refuse("__index leads through over %d tables; shorten the chain", LONGEST_CHAIN)
  end
  return checker:branch(checker:is(found, NIL), function()
    return checker:dispatch(handler, function(one)
      if one.kinds == NIL then return { one } end
      if one.object and one.object.type == "function" then return { first_result(checker, one, value, key) } end
      return { index_one(checker, one, key, nil, depth + 1) }
    end)[1]
  end, function() return not_nil(found) end)
end

---@param checker neap.Checker
---@param value neap.Value
---@param key neap.Value
---@param slot integer?
---@return neap.Value
function operators.index(checker, value, key, slot)
  return checker:dispatch(value, function(one) return { index_one(checker, one, key, slot, 1) } end)[1]
end

---@param checker neap.Checker
---@param container neap.Value
---@param key neap.Value
---@param item neap.Value
---@param slot integer?
---@param depth integer? how many `__newindex` tables have led here
function operators.assign(checker, container, key, item, slot, depth)
  checker:dispatch(container, function(value)
    local object = value.object or {}
    if object.assign then return index_view(checker, value, key, "assign", item) end
    if not object.rawset then misuse(checker, value, "index", slot) end
    local handler = operators.metamethod(checker, value, "__newindex")
    local is_new = handler.kinds ~= NIL and checker:is(object.rawget(checker, value, key), NIL)
    checker:branch(checker:all(is_new, checker:negate(checker:is(handler, NIL))), function()
      if depth == LONGEST_CHAIN then
        checker:refuse("__newindex leads through over %d tables; shorten the chain", LONGEST_CHAIN)
      end
      checker:dispatch(not_nil(handler), function(one)
        if one.object and one.object.type == "function" then
          return operators.call(checker, one, { value, key, item }, 0)
        end
        operators.assign(checker, one, key, item, nil, (depth or 1) + 1)
      end)
    end, function() object.rawset(checker, value, key, item) end)
  end)
end

---@param checker neap.Checker
---@param container neap.Value
---@param slot integer?
---@return neap.Value
function operators.length(checker, container, slot)
  return checker:dispatch(container, function(value)
    if value.kinds == STRING then return { types.number(strings.length(checker, value)) } end
    if not (value.object and value.object.length) then misuse(checker, value, "get length of", slot) end
    local function raw() return types.number(value.object.length(checker, value)) end
    local function call(handler) return first_result(checker, handler, value, value) end
    return { HAS_LEN and with_metamethod(checker, "__len", value, nil, call, raw) or raw() }
  end)[1]
end

-- ---- Arithmetic and joining ----

local function each_pair(checker, left, right, run)
  return checker:dispatch(left, function(a)
    return checker:dispatch(right, function(b) return { run(a, b) } end)
  end)[1]
end

---Narrows both operands to a mask, failing as Lua does for the first that is outside it.
local function expect_both(checker, mask, action, values, slots)
  local narrowed = {}
  for i, value in ipairs(values) do
    narrowed[i] = checker:expect(value, mask, function(example)
      local kind, name = checker:slot_name(slots[i])
      if not kind then return ("attempt to %s a %s value"):format(action, type(example)) end
      return ("attempt to %s %s '%s' (a %s value)"):format(action, kind, name, type(example))
    end, "short")
  end
  return unpack(narrowed)
end

local function binary(checker, name, mask, action, operands, compute)
  local left, right, slots = operands[1], operands[2], operands.slots
  if not types.may(left, OBJECT) and not types.may(right, OBJECT) then
    return compute(expect_both(checker, mask, action, { left, right }, slots))
  end
  return each_pair(checker, left, right, function(a, b)
    local function call(handler) return first_result(checker, handler, a, b) end
    return with_metamethod(
      checker,
      name,
      a,
      b,
      call,
      function() return compute(expect_both(checker, mask, action, { a, b }, slots)) end
    )
  end)
end

---@param checker neap.Checker
---@param name string of the metamethod
---@param operands { [1]: neap.Value, [2]: neap.Value, slots: integer[] }
---@param compute fun(checker: neap.Checker, a: neap.Operand, b: neap.Operand): neap.Operand
---@return neap.Value
function operators.arithmetic(checker, name, operands, compute)
  return binary(
    checker,
    name,
    NUMBER,
    "perform arithmetic on",
    operands,
    function(a, b) return types.number(compute(checker, a.data, b.data)) end
  )
end

---`..` of the values in some slots, which goes from the right.
---@param checker neap.Checker
---@param first integer
---@param last integer
---@return neap.Value
function operators.concatenate(checker, first, last)
  local parts = { checker:get(last) }
  local function is_plain(value) return not value.unknown and types.must(value, NUMBER + STRING) end
  local function joined() return parts[2] and strings.join(checker, parts) or parts[1] end
  for slot = last - 1, first, -1 do
    local left = checker:get(slot)
    if is_plain(left) and is_plain(parts[1]) then
      table.insert(parts, 1, left)
    else
      local operands = { left, joined(), slots = { slot, slot + 1 } }
      parts = {
        binary(
          checker,
          "__concat",
          NUMBER + STRING,
          "concatenate",
          operands,
          function(a, b) return strings.join(checker, { a, b }) end
        ),
      }
    end
  end
  return joined()
end

-- ---- Comparing ----

local function truth(checker, value) return checker:negate(checker:is(value, types.FALSY)) end

local function same_object(checker, a, b)
  local object, other = a.object, b.object
  if not (object.type and other.type) then
    checker:refuse("%s can only be compared with nil; compare ids or fields", (object.type and other or object).label)
  end
  if object.identity and other.identity and not (object == other and object.class.is_single) then
    return checker:op("eq", object.identity(checker, a), other.identity(checker, b))
  end
  return object == other and (not object.is_on_heap or checker:op("eq", a.data, b.data))
end

---A value as one of its objects that are not functions, and whether it is one of those.
local function without_functions(checker, value)
  local objects, is_one = {}, false --[[@as neap.Operand]]
  for _, object in ipairs(value.objects) do
    if object.type ~= "function" then
      objects[#objects + 1], is_one = object, checker:any(is_one, checker:is(value, object))
    end
  end
  return types.narrow(value, OBJECT, objects), is_one
end

---A function is known by its tag alone, so there is no need to try each pair of those.
local function compare_objects(checker, left, right, are_objects, test)
  if left.unknown or right.unknown then error(types.unknown) end
  local a, is_a = without_functions(checker, left)
  local b, is_b = without_functions(checker, right)
  local function compare() return each_pair(checker, a, b, test) end
  local same = truth(checker, checker:branch(checker:all(is_a, is_b), compare, function() return types.none end))
  if #(a.objects or {}) == #left.objects then return same end
  local is_function = checker:all(are_objects, checker:negate(is_a))
  return checker:any(same, checker:all(is_function, checker:op("eq", checker:tag(left), checker:tag(right))))
end

---`rawequal`, or with `objects_equal` another test for two objects.
---@param checker neap.Checker
---@param left neap.Value
---@param right neap.Value
---@param objects_equal (fun(a: neap.Value, b: neap.Value): neap.Value)?
---@return neap.Operand
function operators.raw_equal(checker, left, right, objects_equal)
  ---@type neap.Operand
  local condition = false
  for _, kind in ipairs { NIL, types.FALSE, types.TRUE, NUMBER, STRING, OBJECT } do
    local both = types.may(left, kind)
      and types.may(right, kind)
      and checker:all(checker:is(left, kind), checker:is(right, kind))
    if both and kind == NUMBER then
      both = checker:all(both, checker:op("eq", left.data, right.data))
    elseif both and kind == STRING then
      both = strings.equal(checker, types.narrow(left, kind), types.narrow(right, kind), both)
    elseif both and kind == OBJECT then
      local test = objects_equal or function(a, b) return checker:boolean(same_object(checker, a, b)) end
      both = compare_objects(checker, left, right, both, test)
    end
    condition = checker:any(condition, both)
  end
  return condition
end

---Calls the metamethod that two tables share, or else `missing`.
local function compare_by(checker, name, a, b, missing)
  local handler, other = operators.metamethod(checker, a, name), operators.metamethod(checker, b, name)
  local is_shared = checker:all(checker:negate(checker:is(handler, NIL)), operators.raw_equal(checker, handler, other))
  return checker:branch(is_shared, function() return first_result(checker, not_nil(handler), a, b) end, missing)
end

---@param checker neap.Checker
---@param left neap.Value
---@param right neap.Value
---@return neap.Operand
function operators.equal(checker, left, right)
  return operators.raw_equal(checker, left, right, function(a, b)
    return checker:branch(same_object(checker, a, b), function() return checker:constant(true) end, function()
      return compare_by(checker, "__eq", a, b, function() return types.none end)
    end)
  end)
end

local function order_one(checker, op, a, b)
  if a.kinds == NUMBER and b.kinds == NUMBER then return checker:boolean(checker:op(op, a.data, b.data)) end
  if a.kinds == STRING and b.kinds == STRING then return checker:boolean(strings.order(checker, op, a, b)) end
  local function raise()
    local left, right = type(checker:example(a.object or a.kinds)), type(checker:example(b.object or b.kinds))
    checker:raise("attempt to compare " .. (left == right and "two %s values" or "%s with %s"):format(left, right))
  end
  return compare_by(
    checker,
    "__" .. op,
    a,
    b,
    op == "lt" and raise
      or function() return checker:boolean(checker:negate(truth(checker, compare_by(checker, "__lt", b, a, raise)))) end
  )
end

---@param checker neap.Checker
---@param op "lt"|"le"
---@param left neap.Value
---@param right neap.Value
---@return neap.Operand
function operators.order(checker, op, left, right)
  if not (types.must(left, types.SIMPLE + NUMBER) and types.must(right, types.SIMPLE + NUMBER)) then
    return truth(checker, each_pair(checker, left, right, function(a, b) return order_one(checker, op, a, b) end))
  end
  for _, a in ipairs(types.alternatives(left)) do
    for _, b in ipairs(types.alternatives(right)) do
      if a ~= NUMBER or b ~= NUMBER then
        local first, second = type(checker:example(a)), type(checker:example(b))
        local what = (first == second and "two %s values" or "%s with %s"):format(first, second)
        checker:fail(
          checker:all(checker:is(left, a), checker:is(right, b)),
          { checker:where "short", "attempt to compare ", what }
        )
      end
    end
  end
  if not (types.may(left, NUMBER) and types.may(right, NUMBER)) then error(checker.DEAD_END) end
  return checker:op(op, left.data, right.data)
end

return operators
