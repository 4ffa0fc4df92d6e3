-- Writes what a script's variables and a world's objects hold beyond the baseline. Equal data gives equal bytes.
local baseline = require "neap.variables.baseline"
local format = require "neap.variables.format"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local native = require "neap.base.native"
local order = require "neap.code.order"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

local encode = {
  ---The most that can be saved: values, each key being one; and bytes of text.
  LIMITS = { values = 2 ^ 26, text = 2 ^ 30 },
  ---Stands for nil in what is carried.
  GONE = newproxy(false),
}

local TAGS, PLAIN, put, type = format.TAGS, tables.PLAIN, format.put, type
local NAN = math.abs(0 / 0)
local KIND_NUMBERS = {}
for number, kind in ipairs(format.KINDS) do
  KIND_NUMBERS[kind] = number
end

---The very values that were written, with which they can be put back in this Lua state.
---@class neap.Anchors
---@field tables table[]
---@field unsaved any[]
---@field names any[]

---@class neap.Encoder: neap.Anchors
---@field baseline neap.Baseline
---@field mode "save"|"hash"|"carry"
---@field items neap.Items
---@field name_items neap.Items
---@field name_count integer
---@field texts string[]
---@field text_size integer
---@field numbers table<any, integer> of each text, table and name
---@field owners (neap.Name|integer)[] for each table, the variable or the object that it was found under
---@field owner_keys any[] and the key of that under which it was
---@field owner neap.Name|integer the present ones
---@field owner_key any
---@field signatures table<table, string>[] for each depth
---@field notes neap.Notes
---@field name_object fun(i: integer): string

-- ---- Values ----

local function place(self)
  local owner, key = self.owner, self.owner_key
  if type(owner) == "number" then return self.name_object(owner) end
  return names.show(owner, key ~= nil and names.step(key) or nil)
end

local function refuse(self, limit, what)
  local message = "the script's data is over the limit of %.0f %s, at %s; keep that in components, or exempt it with "
  error((message .. "neap.transient"):format(limit, what, place(self)), 0)
end

local function put_plain(self, items, value, kind)
  if kind == "number" then return put(items, TAGS.NUMBER, value == value and value or NAN) end
  if kind ~= "string" then return put(items, value and TAGS.TRUE or value == false and TAGS.FALSE or TAGS.NIL, 0) end
  if not self.numbers[value] then
    self.text_size = self.text_size + #value
    if self.text_size > encode.LIMITS.text then refuse(self, encode.LIMITS.text, "bytes of text") end
    self.texts[#self.texts + 1], self.numbers[value] = value, #self.texts + 1
  end
  put(items, TAGS.STRING, self.numbers[value])
end

local function define_name(self, name)
  local function put_part(part)
    if type(part) == "table" then return put(self.name_items, TAGS.NAME, self.numbers[part]) end
    put_plain(self, self.name_items, part, type(part))
  end
  put_part(KIND_NUMBERS[name.kind])
  put_part(name.group or name.parent)
  put_part(name.key)
  if name.kind == "variable" then
    -- Which system first leads to a variable is no part of the state.
    put_part(self.mode == "hash" and name.is_unique and "" or names.via(name))
    put_part(name.is_unique == true)
  end
  self.name_count = self.name_count + 1
  self.numbers[name], self.names[self.name_count] = self.name_count, name.value
end

local function put_name(self, name)
  if not self.numbers[name] then
    names.in_order(
      name,
      function(each) return self.numbers[each] end,
      function(each) define_name(self, each) end,
      false
    )
  end
  put(self.items, TAGS.NAME, self.numbers[name])
end

local library_names = setmetatable({}, {
  __index = function(known, key)
    known[key] = { kind = "root", group = "Lua", key = key, value = library.values[key] }
    return known[key]
  end,
})

local function name_of(self, value)
  local name = self.baseline.names[value] or self.baseline.carried_names[value]
  name = name or library.names[value] and library_names[library.names[value]]
  return name and unsaved.may_name(value) and name or nil
end

local function can_save(self, value)
  return PLAIN[type(value)] or unsaved.is_data(value) or name_of(self, value) or rawequal(value, encode.GONE)
end

local function put_unsaved(self, value)
  self.unsaved[#self.unsaved + 1] = value
  put(self.items, TAGS.UNSAVED, #self.unsaved)
  -- In one Lua state all is carried as it is, but for old code in a variable.
  local is_code = (type(value) == "function" or type(value) == "thread") and type(self.owner) == "table"
  if self.mode == "save" or is_code then unsaved.note(self.notes, self.owner, value, place, self) end
end

local function put_value(self, value)
  local kind, items = type(value), self.items
  if items.count > encode.LIMITS.values then refuse(self, encode.LIMITS.values, "values") end
  if PLAIN[kind] then return put_plain(self, items, value, kind) end
  if rawequal(value, encode.GONE) then return put(items, TAGS.NIL, 0) end
  local name = name_of(self, value)
  if name then return put_name(self, name) end
  if not unsaved.is_data(value) then return put_unsaved(self, value) end
  if not self.numbers[value] then
    local number = #self.tables + 1
    self.tables[number], self.numbers[value] = value, number
    self.owners[number], self.owner_keys[number] = self.owner, self.owner_key
  end
  put(items, TAGS.TABLE, self.numbers[value])
end

-- ---- Tables ----

local function put_metatable(self, map)
  local meta = debug.getmetatable(map)
  put_value(self, not marks.engine[meta] and meta or nil)
end

---What tells a key that is a table from the others, without its address. It looks only so deep, so cycles end.
local function signature(self, value, depth)
  if type(value) == "number" then return ("n%a"):format(value == value and value or NAN) end
  if PLAIN[type(value)] then return type(value) .. tostring(value) end
  local name = name_of(self, value)
  if name then return "a" .. names.rank(name) end
  if self.numbers[value] then return ("b%012d"):format(self.numbers[value]) end
  if depth == 0 or not unsaved.is_data(value) or marks.is_transient(value) then return "c" end
  local known = self.signatures[depth]
  if not known[value] then
    local parts = {}
    for key, entry in next, value do
      if can_save(self, key) and can_save(self, entry) then
        parts[#parts + 1] = signature(self, key, depth - 1) .. "=" .. signature(self, entry, depth - 1)
      end
    end
    table.sort(parts)
    known[value] = "c" .. native.digest(signature(self, debug.getmetatable(value), 0) .. table.concat(parts, "\0"))
  end
  return known[value]
end

local function in_signature_order(self, map, keys)
  local sorted, signatures, depth = {}, {}, #self.signatures
  for i, key in ipairs(keys) do
    sorted[i] = key
    signatures[key] = PLAIN[type(key)] and ("%012d"):format(i)
      or signature(self, key, depth) .. signature(self, rawget(map, key), depth)
  end
  table.sort(sorted, function(a, b) return signatures[a] < signatures[b] end)
  return sorted
end

local function has_odd_keys(keys) return keys and not PLAIN[type(keys[#keys])] end

---A hash leaves out what can't be saved, so that it is the same after a load.
local function put_entries(self, map, keys, count, is_change)
  local length, is_hash = 0, self.mode == "hash"
  while not is_change and length < count and (not keys or keys[length + 1] == length + 1) do
    if is_hash and not can_save(self, rawget(map, length + 1)) then break end
    length = length + 1
  end
  put_metatable(self, map)
  put(self.items, TAGS.NUMBER, length)
  for i = 1, length do
    put_value(self, rawget(map, i))
  end
  if has_odd_keys(keys) then keys = in_signature_order(self, map, keys) end
  for i = length + 1, count do
    local key = i
    if keys then key = keys[i] end
    local value = rawget(map, key)
    if is_change then self.owner_key = key end
    if not is_hash or can_save(self, value) and can_save(self, key) then
      put_value(self, key)
      put_value(self, value)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_table(self, number, keys, count)
  local map = self.tables[number]
  self.owner, self.owner_key = self.owners[number], self.owner_keys[number]
  put(self.items, TAGS.TABLE, number)
  if count then return put_entries(self, map, keys, count, false) end
  put_metatable(self, map)
  put(self.items, TAGS.NUMBER, format.TRANSIENT)
  put(self.items, TAGS.NIL, 0)
end

local function put_change(self, name, keys, count)
  self.owner, self.owner_key = name, nil
  put_name(self, name)
  put_entries(self, name.value, keys, count, true)
end

---A table whose keys are tables waits for the others, by which time most of those have numbers to be sorted by.
local function put_tables(self, waiting)
  local done, resumed = 0, 0
  while done < #self.tables or resumed < #waiting do
    if done < #self.tables then
      done = done + 1
      local keys, count
      if not marks.is_transient(self.tables[done]) then
        keys, count = order.keys(self.tables[done], true)
      end
      if has_odd_keys(keys) then
        waiting[#waiting + 1] = { put_table, done, keys, count }
      else
        put_table(self, done, keys, count)
      end
    else
      resumed = resumed + 1
      waiting[resumed][1](self, unpack(waiting[resumed], 2))
    end
  end
end

-- ---- The whole ----

---The differences of a table that are to be written, if any are.
local function written_keys(self, name, keys)
  for key in pairs(name.unnamed or {}) do
    keys[key] = rawget(name.value, key) ~= nil or nil
  end
  if self.mode ~= "hash" then return keys end
  for key in pairs(keys) do
    local is_saved = can_save(self, key) and can_save(self, rawget(name.value, key))
    if not is_saved or name.unhashed and name.unhashed[key] then keys[key] = nil end
  end
  return (next(keys) ~= nil or debug.getmetatable(name.value) ~= name.meta) and keys or nil
end

local function by_rank(a, b) return names.rank(a) < names.rank(b) end

local function sorted_names(self, set)
  local list = {}
  for name in pairs(set) do
    if self.mode ~= "hash" or name.is_hashed ~= false then list[#list + 1] = name end
  end
  table.sort(list, by_rank)
  return list
end

local function put_variables(self, assigned)
  for _, name in ipairs(sorted_names(self, assigned)) do
    local value = name.held
    if name.fn then value = select(2, debug.getupvalue(name.fn, name.index)) end
    if self.mode ~= "hash" or can_save(self, value) then
      self.owner, self.owner_key = name, nil
      put_name(self, name)
      put_value(self, value)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_objects(self, objects)
  local find_obstacle = unsaved.finder(self.baseline)
  for i = 1, objects.count do
    local key, value = objects.get(i)
    local obstacle = self.mode ~= "carry" and find_obstacle(value)
    self.owner = i
    if not obstacle then
      put(self.items, TAGS.NUMBER, key)
      put_value(self, value)
    elseif self.mode == "save" then
      unsaved.note(self.notes, objects.name(i), obstacle[1], place, self)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_changes(self, changed)
  local waiting = {}
  for _, name in ipairs(sorted_names(self, changed)) do
    local set = written_keys(self, name, changed[name])
    local keys, count = order.keys(set or {}, true)
    if has_odd_keys(keys) then
      waiting[#waiting + 1] = { put_change, name, keys, count }
    elseif set then
      put_change(self, name, keys, count)
    end
  end
  put_tables(self, waiting)
end

---@class neap.ObjectList
---@field count integer
---@field get fun(i: integer): number, any its key and its value
---@field name fun(i: integer): string its field

---A save holds all. A hash leaves out what only onlookers reach, and is "" if nothing is left. To carry, objects that
---are not plain are written too.
---@param base neap.Baseline
---@param objects neap.ObjectList
---@param mode "save"|"hash"|"carry"
---@return string bytes
---@return string[] notes a line for each variable or field that holds something that can't be saved
---@return neap.Anchors
function encode.state(base, objects, mode)
  local self = { baseline = base, mode = mode, items = format.items(), name_items = format.items() }
  self.signatures = { {}, {}, {}, {} }
  self.texts, self.numbers, self.owners, self.owner_keys, self.tables, self.unsaved, self.names =
    {}, {}, {}, {}, {}, {}, {}
  self.text_size, self.name_count, self.notes, self.name_object = 0, 0, unsaved.notes(), objects.name
  local changed, assigned = baseline.changes(base)
  for _, name in ipairs(base.keyed) do
    changed[name] = changed[name] or {}
  end
  for _, name in ipairs(base.carried) do
    if name.held ~= nil then assigned[name] = true end
    if name.copy then changed[name] = tables.raw_copy(name.value) end
  end
  -- A load runs these modules as it meets their names, and then finds what is theirs.
  for _, name in ipairs(mode == "hash" and {} or base.late) do
    define_name(self, name)
  end
  put_objects(self, objects)
  put_variables(self, assigned)
  put_changes(self, changed)
  if mode == "hash" and self.items.count == 2 then return "", {}, self end
  put(self.items, TAGS.NIL, 0)
  if mode ~= "hash" then unsaved.note_changed(self.notes, base) end
  for _, line in ipairs(self.notes.lines) do
    put_plain(self, self.items, line, "string")
  end
  local anchors = { tables = self.tables, unsaved = self.unsaved, names = self.names }
  return format.join(self.texts, { self.name_items, self.items }), self.notes.lines, anchors
end

return encode
