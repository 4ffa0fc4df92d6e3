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
local KINDS = { NIL, types.FALSE, types.TRUE, NUMBER, STRING, OBJECT }

-- Whether this LuaJIT was built to honour `__len` for tables.
local HAS_LEN = #setmetatable({}, { __len = function() return 1 end }) == 1

---The value's object, if it is surely a table.
---@param value neap.Value
---@return neap.Object?
function operators.table_of(value)
  return value.kinds == OBJECT and value.object and value.object.rawget and value.object or nil
end

---@param checker neap.Checker
---@param value neap.Value
---@param name string
---@return neap.Value
function operators.metamethod(checker, value, name)
  local has_table = value.unknown
  for _, object in ipairs(value.objects or {}) do
    has_table = has_table or object.rawget
  end
  if not has_table then return types.none end
  return checker:dispatch(value, function(one)
    if not operators.table_of(one) then return { types.none } end
    return checker:dispatch(one.object.metatable(checker, one), function(metatable)
      if metatable.kinds == NIL then return { metatable } end
      if not operators.table_of(metatable) then checker:refuse("the metatable here is %s", metatable.object.label) end
      return { metatable.object.rawget(checker, metatable, checker:constant(name)) }
    end)
  end)[1]
end

---Runs `found` with the first of two values' metamethods that is there, or else `missing`.
local function with_metamethod(checker, name, left, right, found, missing)
  local first = operators.metamethod(checker, left, name)
  local handler = checker:branch(
    checker:is(first, NIL),
    function() return operators.metamethod(checker, right, name) end,
    function() return types.not_nil(first) end
  )
  return checker:branch(checker:is(handler, NIL), missing, function() return found(types.not_nil(handler)) end)
end

local function refuse_use(checker, value, action, slot)
  local _, name = checker:slot_name(slot)
  local label = value.object.label
  if value.object.is_opaque then
    checker:refuse(
      "it uses %s, which only Lua can; move that to a system of its own, or copy what it needs into a table",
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
    local remedy = name == "require" and "require the module outside the body" or "move that to a system of its own"
    checker:refuse("it calls %s, which can't be compiled; %s", name, remedy)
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

local function first_result(checker, fn, ...) return operators.call(checker, fn, { ... }, 1)[1] or types.none end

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
  end, function() return types.not_nil(found) end)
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
      checker:dispatch(types.not_nil(handler), function(one)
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
    return { HAS_LEN and with_metamethod(checker, "__len", value, types.none, call, raw) or raw() }
  end)[1]
end

-- ---- Arithmetic and joining ----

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

---A metamethod is inlined once for all the tables that may have it, or else its results would multiply.
local function binary(checker, name, mask, action, operands, compute)
  local left, right = operands[1], operands[2]
  local function plain() return compute(expect_both(checker, mask, action, { left, right }, operands.slots)) end
  if not types.may(left, OBJECT) and not types.may(right, OBJECT) then return plain() end
  local function call(handler)
    local a = types.may(right, OBJECT) and left or types.narrow(left, OBJECT)
    return first_result(checker, handler, a, types.may(left, OBJECT) and right or types.narrow(right, OBJECT))
  end
  return with_metamethod(checker, name, left, right, call, plain)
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

local function has_captured(value)
  for _, object in ipairs(value.objects) do
    if object.identity then return true end
  end
end

---The object with a tag and data that are the same for one captured table, whichever class it is seen in.
local function identified(checker, value)
  return checker:dispatch(
    value,
    function(one) return { one.object.identity and types.number(one.object.identity(checker, one)) or one } end
  )[1]
end

---Of two values that are objects.
local function same_object(checker, a, b)
  for _, value in ipairs { a, b } do
    for _, object in ipairs(value.objects) do
      if object.is_listed and types.holds(a, object) and types.holds(b, object) then
        checker:refuse "functions that are made here and put in a list can't be compared; make them outside the body"
      end
      if not object.type then
        checker:refuse("%s can only be compared with nil; compare ids or fields", object.label)
      end
    end
  end
  if has_captured(a) and has_captured(b) and not (a.object and a.object == b.object and a.object.class.is_single) then
    a, b = identified(checker, a), identified(checker, b)
  end
  return checker:all(checker:op("eq", checker:tag(a), checker:tag(b)), checker:op("eq", a.data, b.data))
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
  for _, kind in ipairs(KINDS) do
    local both = types.may(left, kind)
      and types.may(right, kind)
      and checker:all(checker:is(left, kind), checker:is(right, kind))
    if both and kind == NUMBER then
      both = checker:all(both, checker:op("eq", left.data, right.data))
    elseif both and kind == STRING then
      both = strings.equal(checker, types.narrow(left, kind), types.narrow(right, kind), both)
    elseif both and kind == OBJECT then
      local test = objects_equal or function(a, b) return checker:boolean(same_object(checker, a, b)) end
      local function compare() return test(types.narrow(left, kind), types.narrow(right, kind)) end
      both = truth(checker, checker:branch(both, compare, function() return types.none end))
    end
    condition = checker:any(condition, both)
  end
  return condition
end

---Whether each object that a value may be has an `is_same`, as the view of a record does.
local function compares_itself(value)
  for _, object in ipairs(value.objects) do
    if not object.is_same then return false end
  end
  return true
end

---Calls the metamethod that two tables share, or else `missing`.
local function compare_by(checker, name, a, b, missing)
  local handler, other = operators.metamethod(checker, a, name), operators.metamethod(checker, b, name)
  local is_shared = checker:all(checker:negate(checker:is(handler, NIL)), operators.raw_equal(checker, handler, other))
  return checker:branch(is_shared, function() return first_result(checker, types.not_nil(handler), a, b) end, missing)
end

---@param checker neap.Checker
---@param left neap.Value
---@param right neap.Value
---@return neap.Operand
function operators.equal(checker, left, right)
  return operators.raw_equal(checker, left, right, function(a, b)
    if compares_itself(a) and compares_itself(b) then
      return checker:dispatch(a, function(one)
        return checker:dispatch(
          b,
          function(other) return { checker:boolean(one.object.is_same(checker, one, other)) } end
        )
      end)[1]
    end
    return checker:branch(same_object(checker, a, b), function() return checker:constant(true) end, function()
      return compare_by(checker, "__eq", a, b, function() return types.none end)
    end)
  end)
end

local function by_kind(checker, value, run)
  local kinds = {}
  for _, kind in ipairs(KINDS) do
    kinds[#kinds + 1] = types.may(value, kind) and kind or nil
  end
  local function test(i) return checker:is(value, kinds[i]) end
  return checker:cases(#kinds, test, function(i) return { run(types.narrow(value, kinds[i])) } end)[1]
end

---Runs `run` with the name of the type of a value that has one kind.
local function by_type_name(checker, value, run)
  local is_function = false --[[@as neap.Operand]]
  for _, object in ipairs(value.objects or {}) do
    if type(checker:example(object)) == "function" then
      is_function = checker:any(is_function, checker:is(value, object))
    end
  end
  local other = value.objects and "table" or type(checker:example(value.kinds))
  checker:branch(is_function, function() run "function" end, function() run(other) end)
end

---Of two values that each have one kind.
local function order_one(checker, op, a, b)
  if a.kinds == NUMBER and b.kinds == NUMBER then return checker:boolean(checker:op(op, a.data, b.data)) end
  if a.kinds == STRING and b.kinds == STRING then return checker:boolean(strings.order(checker, op, a, b)) end
  local function raise()
    by_type_name(checker, a, function(left)
      by_type_name(
        checker,
        b,
        function(right)
          checker:raise(
            "attempt to compare " .. (left == right and "two %s values" or "%s with %s"):format(left, right)
          )
        end
      )
    end)
  end
  local function by_less()
    return checker:boolean(checker:negate(truth(checker, compare_by(checker, "__lt", b, a, raise))))
  end
  return compare_by(checker, "__" .. op, a, b, op == "lt" and raise or by_less)
end

---@param checker neap.Checker
---@param op "lt"|"le"
---@param left neap.Value
---@param right neap.Value
---@return neap.Operand
function operators.order(checker, op, left, right)
  if left.unknown or right.unknown then error(types.unknown) end
  if left.kinds == NUMBER and right.kinds == NUMBER then return checker:op(op, left.data, right.data) end
  return truth(
    checker,
    by_kind(checker, left, function(a)
      return by_kind(checker, right, function(b) return order_one(checker, op, a, b) end)
    end)
  )
end

return operators
