-- Tables that a body makes. None exists in the kernel: each is a list of the values put into it,
-- which a command, an event or an assignment takes apart again.
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

local literals = {}

local function key_of(checker, key)
  local known = types.text(key) or key.kinds == types.NUMBER and types.known(key.data)
  if not known or known ~= known then checker:refuse "a table that is made here must have constant keys" end
  return known
end

local function index(checker, literal, key) return literal.object.entries[key_of(checker, key)] or types.none end

local make

-- Storing makes a new object, so that paths which stored different things don't join unnoticed.
local function assign(checker, literal, key, value)
  local old, slots = literal.object, checker.frame.slots
  if old.frame ~= checker.frame or old.is_held then
    checker:refuse "a table can only be changed by the function that made it, before it is put in another"
  end
  local entries = {}
  for name, held in pairs(old.entries) do
    entries[name] = held
  end
  entries[key_of(checker, key)] = value.kinds ~= types.NIL and value or nil
  if value.object and value.object.entries then value.object.is_held = true end
  local changed = make(checker, entries)
  for slot, held in pairs(slots) do
    if held.object == old then slots[slot] = held.kinds == types.OBJECT and changed or types.mixed end
  end
end

function make(checker, entries)
  return types.object { label = "a table", entries = entries, frame = checker.frame, index = index, assign = assign }
end

---@param checker neap.Checker
---@param template table the constructor's constants; a table in it marks a key that is set later
---@return neap.Value
function literals.new(checker, template)
  local entries = {}
  for _, key in ipairs(tables.sorted_keys(template)) do
    if type(template[key]) ~= "table" then entries[key] = checker:constant(template[key]) end
  end
  return make(checker, entries)
end

return literals
