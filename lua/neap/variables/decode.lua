-- Decodes what encode.lua wrote into an "image": a tree of descriptions that restore.lua applies and `neap inspect`
-- shows. Everything is checked, since the bytes may be damaged in any way.
local ffi = require "ffi"
local format = require "neap.variables.format"

---In an image a plain value stands for itself, and a table is one of these three.
---@alias neap.SavedValue nil|boolean|number|string|neap.SavedTable|neap.Name|{ unsaved: integer }

---@class neap.SavedTable
---@field number integer? of a table that declaring did not make
---@field name neap.Name? of one that it did, of which this holds the changes
---@field meta neap.SavedValue
---@field length integer the first of `values` are a list of so many, with no keys
---@field count integer of `values`
---@field keys neap.SavedValue[]
---@field values neap.SavedValue[]
---@field is_transient boolean?

---@class neap.Image
---@field names neap.Name[]
---@field objects { keys: number[], values: neap.SavedValue[] }
---@field variables { name: neap.Name, value: neap.SavedValue }[]
---@field changes neap.SavedTable[]
---@field tables neap.SavedTable[]
---@field notes string[]

local decode = {}

local TAGS, damaged = format.TAGS, format.damaged

---@class neap.Reader
---@field at integer
---@field count integer
---@field tags any
---@field numbers any
---@field halves any the same memory, 32 bits at a time
---@field texts string[]
---@field names neap.Name[]
---@field tables neap.SavedTable[]

---@return neap.Reader
local function reader(items, texts, names, tables)
  local self = { at = 0, count = items.count, tags = items.tags, numbers = items.numbers }
  self.halves, self.texts, self.names, self.tables = ffi.cast("const uint32_t *", items.numbers), texts, names, tables
  return self
end

local function take(self)
  local at = self.at
  if at >= self.count then damaged "it ends too soon" end
  self.at = at + 1
  local tag, high = self.tags[at], self.halves[at * 2 + 1] % 2 ^ 31
  -- LuaJIT stores its other values as NaNs, so a NaN from a file is never loaded as it is.
  if high > 0x7ff00000 or high == 0x7ff00000 and self.halves[at * 2] > 0 then
    return tag == TAGS.NUMBER and 0 / 0 or damaged "an item makes no sense"
  end
  local number = self.numbers[at]
  if tag == TAGS.NUMBER then return number end
  if tag == TAGS.NIL then return nil end
  if tag <= TAGS.TRUE then return tag == TAGS.TRUE end
  if tag == TAGS.UNSAVED then return { unsaved = number } end
  -- Tables are numbered as they are first met.
  if tag == TAGS.TABLE and number == #self.tables + 1 then self.tables[number] = { number = number } end
  local list = tag == TAGS.STRING and self.texts or tag == TAGS.TABLE and self.tables or tag == TAGS.NAME and self.names
  return list and list[number] or damaged "an item makes no sense"
end

local function is_name(value) return type(value) == "table" and value.kind ~= nil end

local function read_name(self)
  local name = { kind = format.KINDS[take(self) or 0] }
  local owner, key = take(self), take(self)
  local is_start = name.kind == "root" or name.kind == "variable"
  name.group, name.parent, name.key = is_start and owner or nil, not is_start and owner or nil, key
  if name.kind == "variable" then
    name.via, name.is_unique = take(self), take(self) == true
  elseif name.kind == "key" then
    name.hint = take(self)
    if name.hint and type(name.hint) ~= "string" then damaged "a name makes no sense" end
  end
  local fine = is_start and type(owner) == "string" and type(key) == "string"
    or name.kind == "metatable" and is_name(owner) and key == nil
    or name.kind == "key" and is_name(owner) and key ~= nil and key == key and (type(key) ~= "table" or is_name(key))
  if not fine or name.kind == "variable" and type(name.via) ~= "string" then damaged "a name makes no sense" end
  return name
end

local function read_entries(self, saved)
  saved.meta, saved.keys, saved.values = take(self), {}, {}
  local length = take(self)
  saved.is_transient = length == format.TRANSIENT
  saved.length = saved.is_transient and 0 or length
  local is_length = type(length) == "number" and saved.length >= 0 and length <= self.count and length % 1 == 0
  if not is_length or saved.meta ~= nil and type(saved.meta) ~= "table" then damaged "a table makes no sense" end
  local count = saved.length
  for i = 1, count do
    saved.values[i] = take(self)
  end
  for key in take, self do
    if key ~= key then damaged "a key is not a number" end
    count = count + 1
    saved.keys[count - saved.length], saved.values[count] = key, take(self)
  end
  saved.count = count
end

local function read_tables(self, image)
  for target in take, self do
    local saved = is_name(target) and { name = target } or target
    if type(saved) ~= "table" or saved.unsaved or saved.keys then damaged "a table makes no sense" end
    if saved.name then table.insert(image.changes, saved) end
    read_entries(self, saved)
  end
  for _, saved in ipairs(image.tables) do
    if not saved.keys then damaged "a table is missing" end
  end
end

---An image of variables that are as they were declared.
---@return neap.Image
function decode.blank()
  return { names = {}, objects = { keys = {}, values = {} }, variables = {}, changes = {}, tables = {}, notes = {} }
end

---@param data any a pointer or a string, aligned to 8
---@param size integer
---@return neap.Image
function decode.image(data, size)
  local image, texts, lists = decode.blank(), format.split(data, size, 2)
  local self = reader(lists[1], texts, image.names, {})
  while self.at < self.count do
    image.names[#image.names + 1] = read_name(self)
  end
  self = reader(lists[2], texts, image.names, image.tables)
  local objects = image.objects
  for key in take, self do
    if type(key) ~= "number" or not (key >= 1 and key % 1 == 0) then damaged "an object has no key" end
    ---@cast key number
    objects.keys[#objects.keys + 1] = key
    objects.values[#objects.keys] = take(self)
  end
  for name in take, self do
    if not (is_name(name) and name.kind == "variable") then damaged "a variable has no name" end
    table.insert(image.variables, { name = name, value = take(self) })
  end
  read_tables(self, image)
  while self.at < self.count do
    local line = take(self)
    if type(line) ~= "string" or line:find "%c" then damaged "a note is not a line of text" end
    table.insert(image.notes, line)
  end
  return image
end

return decode
