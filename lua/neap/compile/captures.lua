-- What a body takes from outside: upvalues, globals, and the tables that they hold.
--
-- Numbers become the kernel's params, so that one library serves every value of them. Tables are
-- copied into the code, and the kernel is given up if one of them changes.
local errors = require "neap.base.errors"
local library = require "neap.compile.library"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

local captures = {}

local LONGEST_LIST, MOST_CHOICES = 65536, 256
local ASK = "; compile = true "

---A value that stays as it is now.
local function fixed(checker, value, name)
  local kind, own = type(value), library.find(checker, value)
  if own then return own end
  if kind == "function" then return types.object(checker:unique(value, { label = "a function", fn = value })) end
  if kind == "table" then
    if getmetatable(value) then checker:refuse("%s has a metatable, so it can't be copied", name) end
    checker:doubt("%s is a table, which could change" .. ASK .. "copies it", name)
    checker.copied[value] = true
  elseif kind ~= "nil" and kind ~= "boolean" and kind ~= "number" and kind ~= "string" then
    checker:refuse("%s is a %s, which only Lua can use", name, kind)
  end
  return checker:constant(value)
end

---What a capture may become, by what it is when the system is declared.
local KINDS =
  { ["nil"] = types.SIMPLE + types.NUMBER, boolean = types.SIMPLE, number = types.NUMBER, string = types.STRING }

local TAGS = { ["nil"] = types.NIL, number = types.NUMBER, string = types.STRING }

local function kind_of(value)
  if type(value) == "boolean" then return value and types.TRUE or types.FALSE end
  return TAGS[type(value)] or types.OBJECT
end

local function encode(value, ids, strangers)
  local kind = type(value)
  if kind == "number" then return types.NUMBER, value end
  if kind == "string" then
    if not ids[value] and not strangers[value] then
      strangers[#strangers + 1], strangers[value] = value, -#strangers - 1
    end
    return types.STRING, ids[value] or strangers[value]
  end
  return kind_of(value), 0
end

---A value that is read anew before each run.
local function changing(checker, read, name)
  local first = read()
  checker:doubt("%s could change" .. ASK .. "reads it before each run", name)
  local allowed = KINDS[type(first)]
  if not allowed then
    table.insert(checker.pinned, function() return rawequal(read(), first) end)
    return fixed(checker, first, name)
  end
  local tag, data, ids = checker:param(0), checker:param(0), checker.ids
  local value = { kinds = allowed, tag = tag, data = data }
  if allowed == types.STRING then
    value.set, value.open = {}, true
  end
  table.insert(checker.pinned, function() return types.may(value, kind_of(read())) end)
  table.insert(checker.readers, function(params, strangers)
    params[tag.number], params[data.number] = encode(read(), ids, strangers)
  end)
  return value
end

---@param checker neap.Checker
---@param fn function
---@param place integer among the function's own, from 1
---@return neap.Value
function captures.upvalue(checker, fn, place)
  local upvalue = reach.upvalues(fn)[place]
  local index, name, value = upvalue.index, upvalue.name, upvalue.value
  local key = debug.upvalueid(fn, index)
  if checker.captured[key] then return checker.captured[key] end
  name = "the captured variable " .. name
  if not reach.is_fixed(fn, index) then
    checker.captured[key] = changing(checker, function() return reach.upvalue(fn, index) end, name)
  elseif type(value) == "number" then
    checker.captured[key] = types.number(checker:param(value))
    checker.captured[key].data.known = value
  else
    checker.captured[key] = fixed(checker, value, name)
  end
  return checker.captured[key]
end

---@param checker neap.Checker
---@param fn function
---@param name string
---@return neap.Value
function captures.global(checker, fn, name)
  local globals = getfenv(fn)
  local key = ("%p %s"):format(globals, name)
  local function read() return reach.global(fn, name) end
  if not pcall(function() return globals[name] end) then checker:refuse("the global %s can't be read", name) end
  local value = read()
  if type(value) == "function" and not reach.is_open(value) or library.GLOBALS[name] then
    -- Any other C function is refused when it is called, which says more than a word about globals.
    local own = library.find(checker, value)
    if own and library.GLOBALS[name] or not own and type(value) == "function" then
      return fixed(checker, value, name)
    end
  end
  checker.captured[key] = checker.captured[key] or changing(checker, read, "the global " .. name)
  return checker.captured[key]
end

local function entry(checker, source, key) return fixed(checker, source[key], "the entry " .. errors.show(key)) end

local function by_number(checker, source, key)
  if types.known(key) then return entry(checker, source, types.known(key)) end
  local low, high = 1, 0
  for at in pairs(source) do
    if type(at) == "number" then
      low, high = math.min(low, at), math.max(high, at % 1 == 0 and at or math.huge)
    end
  end
  if high - low >= LONGEST_LIST then
    checker:refuse("a captured table's number keys must be whole, and span at most %d", LONGEST_LIST)
  end
  local tags, numbers, value = {}, {}, types.none
  for at = low, high + 1 do
    local element = entry(checker, source, at)
    if element.object then checker:refuse "a captured table's functions must be chosen by a constant key" end
    tags[#tags + 1], numbers[#numbers + 1] = element.kinds, element.data
    if not types.covers(value, element) then value = types.union(value, element) end
  end
  if value == types.none then return value end
  local at = checker:pick(checker:op("among", key, low, high), checker:op("sub", key, low), #tags - 1)
  value.tag, value.data = checker:element(tags, at), checker:element(numbers, at)
  return value
end

local function by_text(checker, source, key)
  local names, value = checker:members(key, "string"), nil
  if key.open then
    names, value = tables.sorted_keys(source), types.none
  end
  if #names > MOST_CHOICES then checker:refuse("a key may be one of at most %d strings", MOST_CHOICES) end
  for _, name in ipairs(names) do
    if type(name) == "string" then
      local found = entry(checker, source, name)
      value = value and checker:either(checker:op("eq", key.data, checker:id(name)), found, value) or found
    end
  end
  return value
end

local function by_key(checker, source, key)
  local value
  for _, kind in ipairs(types.list(key.kinds)) do
    if kind > types.STRING then checker:refuse "a captured table's key must be a number, a string or a boolean" end
    local found = kind == types.NUMBER and by_number(checker, source, key.data)
      or kind == types.STRING and by_text(checker, source, key)
      or kind == types.NIL and types.none
      or entry(checker, source, kind == types.TRUE)
    value = value and checker:either(checker:is(key, kind), found, value) or found
  end
  return value
end

---Applies `read` to whichever table the value turns out to be.
local function from_each(checker, choice, read)
  local members, value = checker:members(choice, "table"), nil
  if #members > MOST_CHOICES then checker:refuse("a value may be one of at most %d captured tables", MOST_CHOICES) end
  for _, source in ipairs(members) do
    local found = read(source)
    value = value and checker:either(checker:op("eq", choice.data, checker:id(source)), found, value) or found
  end
  return value
end

---What a body can do with a captured table.
captures.TABLE = {
  index = function(checker, choice, key)
    return from_each(checker, choice, function(source) return by_key(checker, source, key) end)
  end,
  length = function(checker, choice)
    return from_each(checker, choice, function(source) return types.number(#source) end).data
  end,
  assign = function(checker) checker:refuse "it changes a captured table, which all rows share; use a resource" end,
}

local LIST_ITERATOR = { label = "an iterator" }

function LIST_ITERATOR.next(checker, list, control)
  local at = types.number(checker:add { op = "add", control.data, 1 })
  local element = captures.TABLE.index(checker, list, at)
  return checker:negate(checker:is(element, types.NIL)),
    function() return { at, types.narrow(element, types.ANY - types.NIL) }, at end
end

library.define("ipairs", function(checker, arguments)
  local list = arguments[1] or types.none
  if list.kinds ~= types.TABLE then
    checker:refuse "ipairs can only be compiled for a captured table; use a numeric for"
  end
  return { types.object(LIST_ITERATOR), list, types.number(0) }
end)

return captures
