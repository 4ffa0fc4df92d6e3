-- What is known of a Lua value at one point of a body.
--
-- A value has alternatives: nil, false, true, a number, a string, or one of some objects. An object is anything that
-- the compiler tells apart by itself, such as a view, a function or the tables that one constructor makes. Two operands
-- hold the value when the kernel runs: `tag` says which alternative it is, and `data` is its number, the id of its
-- string, or whatever its object needs to find it.
local bit = require "bit"
local band, bor = bit.band, bit.bor

---@alias neap.Operand number|boolean|neap.Operation a constant, or the operation that computes it

---@class neap.Value
---@field kinds integer
---@field tag neap.Operand? needed only if it has several alternatives; see Program:tag
---@field data neap.Operand
---@field strings table<string|table, true>? that it may be: texts, places in captured data, and types.COMPUTED
---@field objects neap.Object[]? that it may be
---@field object neap.Object? the same, if there is only one
---@field enum neap.Field? the field that it has just been read from
---@field enum_number neap.Operand? and what that held
---@field parts neap.Message? what `..` joined to make it
---@field type_of neap.Value? the value whose `type` it is
---@field split (fun(name: string): neap.Value, neap.Value)? that value where this is `name`, and where it is not
---@field origin table? where the view of a list or a group was read: see replacing.lua
---@field as_of table? the record of that origin when this value was made from it
---@field joins integer? in a guess, how often `..` has added to its strings
---@field unknown boolean? it is the result of something that can't be compiled

---What a body can do with an object. Each function takes the checker and the value first.
---@class neap.Object
---@field label string for messages
---@field type string? what Lua's `type` says
---@field key function? a captured function as the body holds it, where `fn` may be the one that it wraps
---@field [string] any

local types = { NIL = 1, FALSE = 2, TRUE = 4, NUMBER = 8, STRING = 16, OBJECT = 32, ANY = 63 }
types.FALSY = types.NIL + types.FALSE
types.BOOLEAN = types.FALSE + types.TRUE
types.SIMPLE = types.NIL + types.BOOLEAN

---Among a value's strings: any at all, since the kernel makes it or reads it from a field.
types.COMPUTED = {}

---@param kind integer
---@param data neap.Operand?
---@return neap.Value
function types.single(kind, data) return { kinds = kind, data = data or 0 } end

types.none = types.single(types.NIL)
types.unknown = { kinds = types.ANY, tag = 0, data = 0, unknown = true }

---@param data neap.Operand
---@return neap.Value
function types.number(data) return types.single(types.NUMBER, data) end

---@param source string|table one of a value's `strings`
---@param id neap.Operand
---@return neap.Value
function types.string(source, id) return { kinds = types.STRING, data = id, strings = { [source] = true } } end

---@param object neap.Object
---@param data neap.Operand?
---@return neap.Value
function types.object(object, data)
  return { kinds = types.OBJECT, data = data or 0, object = object, objects = { object } }
end

---@param value neap.Value
---@param mask integer
---@return boolean
function types.may(value, mask) return band(value.kinds, mask) ~= 0 end

---@param value neap.Value
---@param mask integer
---@return boolean
function types.must(value, mask) return band(value.kinds, mask) == value.kinds end

---The kinds that a value may be but for OBJECT, and then its objects.
---@param value neap.Value
---@return (integer|neap.Object)[]
function types.alternatives(value)
  local list = {}
  for shift = 0, 4 do
    if band(value.kinds, 2 ^ shift) ~= 0 then list[#list + 1] = 2 ^ shift end
  end
  for _, object in ipairs(value.objects or {}) do
    list[#list + 1] = object
  end
  return list
end

---The one object that a value is sure to be, if there is one.
---@param value neap.Value
---@return neap.Object?
function types.sole_object(value) return value.kinds == types.OBJECT and value.object or nil end

---The same value, once it is known to be of these kinds, and among these objects if they are given.
---@param value neap.Value
---@param mask integer
---@param objects neap.Object[]?
---@return neap.Value
function types.narrow(value, mask, objects)
  if value.unknown or types.must(value, mask) and not objects then return value end
  objects = band(mask, types.OBJECT) ~= 0 and (objects or value.objects) or {}
  local narrow = { kinds = band(value.kinds, mask, types.ANY - types.OBJECT), tag = value.tag, data = value.data }
  if types.may(narrow, types.STRING) then narrow.strings = value.strings end
  if objects[1] then
    narrow.kinds, narrow.objects = narrow.kinds + types.OBJECT, objects
    narrow.object = not objects[2] and objects[1] or nil
  end
  return narrow
end

---The same value, once it is known not to be nil.
---@param value neap.Value
---@return neap.Value
function types.not_nil(value) return types.narrow(value, types.ANY - types.NIL) end

---The same value, once it is known to be this alternative.
---@param value neap.Value
---@param alternative integer|neap.Object
---@return neap.Value
function types.as(value, alternative)
  if type(alternative) == "number" then return types.narrow(value, alternative) end
  ---@cast alternative neap.Object
  return types.sole_object(value) and value or types.object(alternative, value.data)
end

---@param value neap.Value
---@param object neap.Object
---@return boolean
function types.holds(value, object)
  for _, held in ipairs(value.objects or {}) do
    if held == object then return true end
  end
  return false
end

local function has_strings(wide, value)
  if wide.strings == value.strings then return true end
  for source in pairs(value.strings or {}) do
    if not (wide.strings and wide.strings[source]) then return false end
  end
  return true
end

---Whether `wide` allows all that `value` may be.
---@param wide neap.Value
---@param value neap.Value
---@return boolean
function types.covers(wide, value)
  if wide.unknown or value.unknown then return wide.unknown or false end
  for _, object in ipairs(value.objects or {}) do
    if not types.holds(wide, object) then return false end
  end
  return types.must(value, wide.kinds) and has_strings(wide, value)
end

local function unite_strings(a, b)
  if has_strings(a, b) then return a.strings end
  if has_strings(b, a) then return b.strings end
  local strings = {}
  for _, value in ipairs { a, b } do
    for source in pairs(value.strings) do
      strings[source] = true
    end
  end
  return strings
end

---What either of two values may be. The operands are for the caller to fill in.
---@param a neap.Value
---@param b neap.Value
---@return neap.Value
function types.union(a, b)
  if a.unknown or b.unknown then return types.unknown end
  local union = { kinds = bor(a.kinds, b.kinds), tag = 0, data = 0, strings = unite_strings(a, b) }
  if types.may(union, types.OBJECT) then
    union.objects = { unpack(a.objects or {}) }
    for _, object in ipairs(b.objects or {}) do
      if not types.holds(a, object) then table.insert(union.objects, object) end
    end
    union.object = not union.objects[2] and union.objects[1] or nil
  end
  return union
end

---A value with the alternatives of another, and these operands.
---@param like neap.Value
---@param tag neap.Operand
---@param data neap.Operand
---@return neap.Value
function types.with(like, tag, data)
  return {
    kinds = like.kinds,
    strings = like.strings,
    objects = like.objects,
    object = like.object,
    tag = tag,
    data = data,
  }
end

---Whether a value is a view whose field may have been assigned to since it was last used: see replacing.lua.
---@param value neap.Value
---@param records neap.Records
---@return boolean
function types.is_outdated(value, records)
  local site = value.origin and value.origin.site
  if not site then return value.origin ~= nil end
  return records[site] ~= value.as_of and next(records[site] or {}) ~= nil
end

---Stands for the `origin` of a value that has been joined from such a view and another.
types.LOST = {}

function types.LOST.resolve(checker)
  checker:refuse "this view may have been replaced, and may come from several places; copy its values"
end

---The number that an operand has for good, if that is known now.
---@param operand neap.Operand
---@return number?
function types.known(operand)
  if type(operand) == "table" then return operand.known end
  return operand --[[@as number]]
end

---The one string that a value is, if it is.
---@param value neap.Value?
---@return string?
function types.text(value)
  if not value or value.kinds ~= types.STRING then return nil end
  local first = next(value.strings)
  return type(first) == "string" and next(value.strings, first) == nil and first or nil
end

---Whether a value may be this string.
---@param value neap.Value
---@param text string
---@return boolean
function types.can_be(value, text)
  for source in pairs(value.strings or {}) do
    if source == text or type(source) == "table" then return true end
  end
  return value.unknown or false
end

---The string or number that a value is for good, if it can be a table's key.
---@param value neap.Value
---@return string|number|nil
function types.constant_key(value)
  local key = types.text(value) or value.kinds == types.NUMBER and types.known(value.data) or nil
  return key == key and key or nil
end

return types
