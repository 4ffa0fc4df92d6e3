-- Writes what a script's variables and a world's objects hold beyond the baseline. Equal data gives equal bytes.
local baseline = require "neap.variables.baseline"
local format = require "neap.variables.format"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local native = require "neap.base.native"
local order = require "neap.code.order"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

local encode = {
  ---The most that can be saved: values, each key being one; and bytes of text.
  LIMITS = { values = 2 ^ 26, text = 2 ^ 30 },
  ---Stands for nil in what is carried.
  GONE = newproxy(false),
}

local TAGS, PLAIN, put, type = format.TAGS, tables.PLAIN, format.put, type
local NAN, NONE = math.abs(0 / 0), {}
local KIND_NUMBERS = {}
for number, kind in ipairs(format.KINDS) do
  KIND_NUMBERS[kind] = number
end

---The original objects behind an encoding. With them, a restore in the same Lua state keeps the identity of tables and
---closures.
---@class neap.Anchors
---@field tables table[]
---@field unsaved any[]
---@field names any[]
---@field has_private boolean? the mode "share" would write something else

---@class neap.Encoder: neap.Anchors
---@field baseline neap.Baseline
---@field mode "save"|"hash"|"carry"|"share"
---@field filters boolean it leaves out what can't be saved, and what only read-only code reaches
---@field items neap.Items
---@field name_items neap.Items
---@field name_count integer
---@field texts string[]
---@field text_size integer
---@field numbers table<any, integer> of each text, table and name
---@field owners (neap.Name|integer)[] for each table, the variable or the object that it was found under
---@field owner_keys any[] for each table, the owner's key that it was found under
---@field owner neap.Name|integer the variable or object that is being written, for messages
---@field owner_key any
---@field signatures table<table, string>[] for each depth
---@field waiting neap.Waiting
---@field weak neap.Waiting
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
    -- A hash must not depend on which system the walk reached a variable through.
    put_part(self.mode == "hash" and name.is_unique and "" or names.via(name))
    put_part(name.is_unique == true)
  elseif name.kind == "key" and self.mode ~= "hash" then
    put_part(name.hint or type(name.key) == "number" and baseline.hint(self.baseline, name.value))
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
  -- A reload keeps unsavable values as they are, except for old code in a variable, so only that is reported.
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

---A sort key for a table that is used as a key, made from its contents and not its address. The depth limit ends
---cycles.
local function signature(self, value, depth)
  if type(value) == "number" then return ("n%a"):format(value == value and value or NAN) end
  if PLAIN[type(value)] then return type(value) .. tostring(value) end
  local name = name_of(self, value)
  if name then return "a" .. names.rank(name) end
  if self.numbers[value] then return ("b%012d"):format(self.numbers[value]) end
  if depth == 0 or not unsaved.is_data(value) or marks.transient[value] or marks.weakness(value) then return "c" end
  local known = self.signatures[depth]
  if not known[value] then
    local text = tables.canonical_text(value, function(key, entry)
      if not (can_save(self, key) and can_save(self, entry)) then return nil end
      return signature(self, key, depth - 1) .. "=" .. signature(self, entry, depth - 1)
    end)
    known[value] = "c" .. native.digest(signature(self, debug.getmetatable(value), 0) .. text)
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

---The keys of a weak table, without the entries that nothing else in the save keeps alive.
local function lasting_keys(self, map, keys, count)
  local mode, lasting = marks.weakness(map) or "", {}
  local function lasts(value) return PLAIN[type(value)] or self.numbers[value] or name_of(self, value) end
  for i = 1, count do
    local key = i
    if keys then key = keys[i] end
    local value = rawget(map, key)
    if value ~= nil and (lasts(key) or not mode:find "k") and (lasts(value) or not mode:find "v") then
      lasting[#lasting + 1] = key
    end
  end
  return lasting, #lasting
end

---Writes the values from 1 to `length`, and then the entries from the `first` of the keys. A hash leaves out what can't
---be saved, so that it is the same after a load.
local function put_entries(self, map, length, keys, first, last)
  local filters, is_change = self.filters, self.owner_key == nil and type(self.owner) == "table"
  is_change = is_change and rawequal(self.owner.value, map)
  put_metatable(self, map)
  put(self.items, TAGS.NUMBER, length)
  for i = 1, length do
    local value = rawget(map, i)
    if is_change then self.owner_key = i end
    if filters and not can_save(self, value) then value = nil end
    put_value(self, value)
  end
  if has_odd_keys(keys) then keys = in_signature_order(self, map, keys) end
  for i = first, last do
    local key = i
    if keys then key = keys[i] end
    local value = rawget(map, key)
    if is_change then self.owner_key = key end
    if not filters or can_save(self, value) and can_save(self, key) then
      put_value(self, key)
      put_value(self, value)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_table(self, number, keys, count)
  local map, length = self.tables[number], 0
  self.owner, self.owner_key = self.owners[number], self.owner_keys[number]
  put(self.items, TAGS.TABLE, number)
  if not count then
    put_metatable(self, map)
    put(self.items, TAGS.NUMBER, format.TRANSIENT)
    return put(self.items, TAGS.NIL, 0)
  end
  if marks.weakness(map) and self.mode ~= "carry" then
    keys, count = lasting_keys(self, map, keys, count)
  end
  while length < count and (not keys or keys[length + 1] == length + 1) do
    if self.filters and not can_save(self, rawget(map, length + 1)) then break end
    length = length + 1
  end
  put_entries(self, map, length, keys, length + 1, count)
end

local function put_change(self, name, keys, count, length)
  self.owner, self.owner_key = name, nil
  put_name(self, name)
  if marks.weakness(name.value) and self.mode ~= "carry" then
    keys, count = lasting_keys(self, name.value, keys, count)
  end
  put_entries(self, name.value, length, keys, 1, count)
end

---@class neap.Waiting: table[]
---@field done integer

---Writes a table now, or defers it. One that is keyed by tables waits until most of those have numbers to sort by. A
---weak table goes last, when it is known which entries survive.
local function put_or_queue(self, map, call)
  local queue = marks.weakness(map) and self.weak or has_odd_keys(call[3]) and self.waiting
  if queue then return table.insert(queue, call) end
  call[1](self, unpack(call, 2, 5))
end

local function put_tables(self)
  local done = 0
  while true do
    local queue = self.waiting.done < #self.waiting and self.waiting or self.weak
    if done < #self.tables then
      done = done + 1
      local map, keys, count = self.tables[done], nil, nil
      if not marks.transient[map] then
        keys, count = order.keys(map, true)
      end
      put_or_queue(self, map, { put_table, done, keys, count })
    elseif queue.done < #queue then
      queue.done = queue.done + 1
      queue[queue.done][1](self, unpack(queue[queue.done], 2, 5))
    else
      return
    end
  end
end

-- ---- The whole ----

---A list whose length has changed is written whole, because changes by index would be wrong if the script's list is
---edited.
---@return integer length of what is written as a list, whose keys are taken out of `keys`
local function take_list(name, keys)
  local length, declared = name.length or 0, 0
  if not (name.is_carried or marks.weakness(name.value)) then
    for key in next, keys do
      if type(key) == "number" then
        length, declared = tables.length(name.value), tables.length(name.copy)
        break
      end
    end
  end
  if length == declared then return 0 end
  for i = 1, math.max(length, declared) do
    keys[i] = i > length or nil
  end
  return length
end

---The differences of a table that are to be written, if any are.
local function written_keys(self, name, keys)
  for key in pairs(name.unnamed or {}) do
    keys[key] = rawget(name.value, key) ~= nil or nil
  end
  local length = take_list(name, keys)
  for key in next, name.unhashed and keys or NONE do
    self.has_private = self.has_private or name.unhashed[key]
  end
  if not self.filters then return keys, length end
  for key in pairs(keys) do
    local is_saved = can_save(self, key) and can_save(self, rawget(name.value, key))
    if not is_saved or name.unhashed and name.unhashed[key] then keys[key] = nil end
  end
  local is_changed = length > 0 or next(keys) ~= nil or debug.getmetatable(name.value) ~= name.meta
  return (is_changed or marks.weakness(name.value)) and keys or nil, length
end

local function by_rank(a, b) return names.rank(a) < names.rank(b) end

local function sorted_names(self, set)
  local list = {}
  for name in pairs(set) do
    self.has_private = self.has_private or name.is_hashed == false
    if not self.filters or name.is_hashed ~= false then list[#list + 1] = name end
  end
  table.sort(list, by_rank)
  return list
end

local function put_variables(self, assigned)
  for _, name in ipairs(sorted_names(self, assigned)) do
    local value = name.held
    if name.fn then value = reach.upvalue(name.fn, name.index) end
    if not self.filters or can_save(self, value) then
      self.owner, self.owner_key = name, nil
      put_name(self, name)
      put_value(self, value)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_objects(self, objects)
  local find_obstacle, count = unsaved.finder(self.baseline), 0
  for i = 1, objects.count do
    local key, value = objects.get(i)
    local obstacle = self.mode ~= "carry" and find_obstacle(value)
    self.owner = i
    if not obstacle then
      count = count + 1
      put(self.items, TAGS.NUMBER, self.mode == "share" and count or key)
      put_value(self, value)
    elseif self.mode == "save" then
      unsaved.note(self.notes, objects.name(i), obstacle[1], place, self)
    end
  end
  put(self.items, TAGS.NIL, 0)
end

local function put_changes(self, changed)
  self.waiting, self.weak = { done = 0 }, { done = 0 }
  for _, name in ipairs(sorted_names(self, changed)) do
    local set, length = written_keys(self, name, changed[name])
    local keys, count = order.keys(set or {}, true)
    if set then put_or_queue(self, name.value, { put_change, name, keys, count, length }) end
  end
  put_tables(self)
end

---@class neap.ObjectList
---@field count integer
---@field get fun(i: integer): number, any its key and its value
---@field name fun(i: integer): string its field

---Encodes the variables and objects. The mode "save" writes all that can be saved. "hash" leaves out what only
---read-only code, such as metrics, can reach, and gives "" if nothing is left. "carry" is for use within this Lua
---state, and also writes objects that can't be saved. "share" leaves out what "hash" does, but is otherwise as "save".
---@param base neap.Baseline
---@param objects neap.ObjectList
---@param mode "save"|"hash"|"carry"|"share"
---@return string bytes
---@return string[] notes a line for each variable or field that holds something that can't be saved
---@return neap.Anchors
function encode.state(base, objects, mode)
  local self = { baseline = base, mode = mode, items = format.items(), name_items = format.items() }
  self.signatures, self.filters = { {}, {}, {}, {} }, mode == "hash" or mode == "share"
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
  -- These names go first, so that a load requires each late module before it looks up any name inside it.
  for _, name in ipairs(mode == "hash" and {} or base.late) do
    define_name(self, name)
  end
  put_objects(self, objects)
  put_variables(self, assigned)
  put_changes(self, changed)
  if mode == "hash" and self.items.count == 2 then return "", {}, self end
  put(self.items, TAGS.NIL, 0)
  if not self.filters then unsaved.note_changed(self.notes, base) end
  for _, line in ipairs(self.notes.lines) do
    put_plain(self, self.items, line, "string")
  end
  local anchors = { tables = self.tables, unsaved = self.unsaved, names = self.names }
  anchors.has_private = self.has_private or self.notes.lines[1] ~= nil or base.keyed[1] ~= nil
  return format.join(self.texts, { self.name_items, self.items }), self.notes.lines, anchors
end

return encode
