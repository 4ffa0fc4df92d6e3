-- Applies a decoded image to a script's variables: they are reset to the baseline, and then given the image's changes.
-- Tables that declaring made are changed in place, and the others are made anew.
--
-- Only raw reads and writes are used, so no script's code runs.
local baseline = require "neap.variables.baseline"
local encode = require "neap.variables.encode"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local reach = require "neap.code.reach"
local sandbox_globals = require "neap.code.sandbox_globals"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.Name
---@field match neap.Name|{ value: any }|nil in an image: the baseline's name for the same thing
---@field stand_in any the original value, if the image was made in this Lua state
---@field hint string|false|nil of an entry in a list: see baseline.hint
---@field is_displaced boolean? no entry has its label now, so it goes by its place
---@field length integer? of the list part of changes that are carried
---@field is_carried boolean?
---@field held any the value of a variable that is carried

---@class neap.SavedTable
---@field live table?
---@field first table? what `live` was when the image was first put in place
---@field is_pinned boolean? it keeps `live` however often the image is put in place

local restore = {}

local PLAIN, NONE, MOST_LINES = tables.PLAIN, {}, 50

-- ---- Names ----

local function find_variable(base, name, indexes)
  local namesakes = base.variables[name.group .. "\0" .. name.key]
  if not namesakes then return nil end
  if name.is_unique and #namesakes == 1 then return namesakes[1] end
  if not indexes[namesakes] then
    indexes[namesakes] = {}
    for _, namesake in ipairs(namesakes) do
      indexes[namesakes][names.via(namesake)] = namesake
    end
  end
  return indexes[namesakes][name.via]
end

---Finds a list's entry by its hint, in case the script has moved it.
local function find_entry(base, name, list, indexes)
  local value = rawget(list, name.key)
  if baseline.hint(base, value) == name.hint then return { value = value } end
  if not indexes[list] then
    indexes[list] = {}
    for i = tables.length(list), 1, -1 do
      local hint = baseline.hint(base, rawget(list, i)) or ""
      indexes[list][hint] = indexes[list][hint] == nil and rawget(list, i)
    end
  end
  local moved = indexes[list][name.hint]
  name.is_displaced = moved == nil and value ~= nil and name.hint:find " = " ~= nil
  return { value = moved or value }
end

local function find_member(base, name, indexes)
  local map, key = name.parent.value, name.key
  if type(key) == "table" then key = key.value end
  local owner = type(map) == "table" and base.names[map]
  if not (owner and reach.is_data(map)) then return nil end
  if name.hint and type(key) == "number" then return find_entry(base, name, owner.copy or map, indexes) end
  if name.kind == "key" then return { value = rawget(owner.copy or map, key) } end
  return { value = owner.meta or not owner.copy and debug.getmetatable(map) }
end

---A sandboxed pack's variable may be what gets it, so then it is never more than the sandbox has.
local function library_value(name, is_sandboxed)
  local value = library.values[name]
  if not is_sandboxed then return value end
  return sandbox_globals.OWN[name] or type(value) ~= "table" and value or nil
end

local function find(state, name, indexes, load_module)
  local base = state.variables.baseline
  if name.kind == "variable" then return find_variable(base, name, indexes) end
  if name.kind ~= "root" then return find_member(base, name, indexes) end
  if name.group == "Lua" then return { value = library_value(name.key, state.is_sandboxed) } end
  local id, module = name.group .. "\0" .. name.key, name.key:match '^module "(.*)"$'
  if not base.roots[id] and base.modules[module] and load_module then load_module(module, name.group) end
  return base.roots[id]
end

---Finds each of the image's names in the baseline.
---@param state neap.State
---@param image neap.Image
---@param anchors neap.Anchors?
---@param load_module fun(name: string, group: string)? for one that the script requires only once it runs
function restore.match(state, image, anchors, load_module)
  local indexes = {}
  for i, name in ipairs(image.names) do
    name.match = find(state, name, indexes, load_module)
    -- A name that led to a table or a function is of no use if it now leads to a number.
    local value, stand_in = name.match and name.match.value, anchors and anchors.names[i]
    name.value, name.stand_in = not PLAIN[type(value)] and value or nil, not PLAIN[type(stand_in)] and stand_in or nil
  end
  for _, saved in ipairs(anchors and image.tables or {}) do
    saved.live, saved.is_pinned = assert(anchors).tables[saved.number], true
  end
end

---The value for a name. If the script has no such thing, it is the original value or else a new empty table.
local function named_value(name)
  name.value = name.value or name.stand_in or {}
  return unsaved.may_name(name.value) and name.value or nil
end

---The value of each of the image's objects. Their tables are empty until the image is put in place.
---@param image neap.Image matched
---@return any[]
function restore.objects(image)
  local values = {}
  for i = 1, #image.objects.keys do
    local saved = image.objects.values[i]
    if type(saved) ~= "table" then
      values[i] = saved
    elseif saved.kind then
      values[i] = named_value(saved)
    elseif saved.keys then
      saved.live, saved.is_pinned = saved.live or {}, true
      values[i] = saved.live
    end
  end
  return values
end

-- ---- Values ----

---@class neap.RestoreOptions
---@field anchors neap.Anchors?
---@field keeps_code boolean? whether a function or a coroutine that is anchored goes back in a variable
---@field again boolean? this is the second pass, after observers ran; unsavable values that they made are kept

---@class neap.Restoring: neap.RestoreOptions
---@field base neap.Baseline
---@field stays fun(value: any): any
---@field queue neap.SavedTable[] to be filled
---@field replaced table<neap.SavedTable, table> what was in the place of each
---@field report string[]

local function say(self, format, name)
  if #self.report < MOST_LINES then table.insert(self.report, format:format(names.show(name))) end
end

local function carry(self, name)
  if name.is_carried then return end
  name.is_carried = true
  table.insert(self.base.carried, name)
  say(self, "carried along: variable %s, which the script no longer has", name)
end

---What can't be saved stays as it is now, if that can't be saved either.
local function unsaved_value(self, saved, now, declared, is_variable)
  local anchor = self.anchors and self.anchors.unsaved[saved.unsaved]
  local is_code = type(anchor) == "function" or type(anchor) == "thread"
  if anchor and (self.keeps_code or not (is_code and is_variable)) then return anchor end
  if anchor or PLAIN[type(now)] or unsaved.is_data(now) then return declared end
  return now
end

local function value_of(self, saved, now, declared, is_variable)
  if type(saved) ~= "table" then return saved end
  if saved.unsaved then return unsaved_value(self, saved, now, declared, is_variable) end
  if saved.kind then
    local value = named_value(saved)
    if value and not (self.base.names[value] or library.names[value]) then
      self.base.carried_names[value] = saved
      carry(self, saved)
    end
    return value
  end
  if not saved.live then
    local is_new = unsaved.is_data(now) and not self.base.names[now]
    if saved.is_transient and is_new and marks.transient[now] then
      saved.live = now
    else
      saved.live, self.queue[#self.queue + 1], self.replaced[saved] = saved.first or {}, saved, is_new and now or nil
    end
  end
  return saved.live
end

---The keys and values of a saved table, while `now` is still as it was.
local function entries_of(self, saved, now, declared)
  local keys, values, length = {}, {}, saved.length
  for i = 1, saved.count do
    ---@type any, any
    local key, value = i, saved.values[i]
    if i > length then
      key = value_of(self, saved.keys[i - length])
      keys[i - length] = key
    end
    if type(value) == "table" and key ~= nil then
      value = value_of(self, value, now and rawget(now, key), declared and declared[key], declared ~= nil)
    end
    values[i] = value
  end
  local meta = value_of(self, saved.meta, now and debug.getmetatable(now))
  return keys, values, type(meta) == "table" and meta or nil
end

local function put_entries(map, saved, keys, values, meta)
  for i = 1, saved.length do
    rawset(map, i, values[i])
  end
  for i = saved.length + 1, saved.count do
    if keys[i - saved.length] ~= nil then rawset(map, keys[i - saved.length], values[i]) end
  end
  if not marks.engine[debug.getmetatable(map)] then debug.setmetatable(map, meta) end
end

local function fill(self, saved)
  local live = saved.live
  local now = self.replaced[saved] or live
  local keys, values, meta = entries_of(self, saved, now)
  if saved.is_transient then marks.put("transient", live) end
  for key, value in next, saved.is_transient and NONE or live do
    if not self.stays(value) then rawset(live, key, nil) end
  end
  for key, value in next, self.again and now or NONE do
    if self.stays(value) then rawset(live, key, value) end
  end
  put_entries(live, saved, keys, values, meta)
end

-- ---- Variables ----

local function put_variables(self, image, assigned)
  local values = {}
  for _, variable in ipairs(image.variables) do
    local name, cell = variable.name, variable.name.match
    if cell and cell.fn then
      local now = reach.upvalue(cell.fn, cell.index)
      values[cell], assigned[cell] = { value_of(self, variable.value, now, cell.value, true) }, true
    else
      name.held = value_of(self, variable.value)
      if name.held == nil then name.held = encode.GONE end
      carry(self, name)
    end
  end
  for cell in pairs(assigned) do
    local value = cell.value
    if values[cell] then value = values[cell][1] end
    if values[cell] or not self.stays(reach.upvalue(cell.fn, cell.index)) then
      debug.setupvalue(cell.fn, cell.index, value)
    end
  end
end

local function reset(self, name, keys)
  for key in pairs(keys or {}) do
    if not self.stays(rawget(name.value, key)) then rawset(name.value, key, name.copy[key]) end
  end
  debug.setmetatable(name.value, name.meta)
end

---Changes to a table that the script no longer has are kept in a table of their own.
local function carry_changes(self, saved)
  local name = saved.name
  local is_elsewhere = name.stand_in or name.match and name.match.value ~= nil or name.is_carried and name.copy
  if is_elsewhere then
    name = tables.shallow(name)
    name.value, name.held, name.is_carried = {}, nil, nil
  end
  local keys, values, meta = entries_of(self, saved)
  for i = 1, saved.count do
    if values[i] == nil then values[i] = encode.GONE end
  end
  name.value = name.value or {}
  tables.clear(name.value)
  put_entries(name.value, saved, keys, values, meta)
  name.copy, name.length = {}, saved.length
  carry(self, name)
end

local function has_whole_list(saved)
  for i = 1, saved.length == 0 and saved.count or 0 do
    if saved.keys[i] == 1 then return saved.values[i] == nil end
  end
  return saved.length > 0
end

local function put_changes(self, image, changed)
  for _, saved in ipairs(image.changes) do
    local name = self.base.names[saved.name.value]
    if name and name.copy then
      local keys, values, meta = entries_of(self, saved, name.value, name.copy)
      reset(self, name, changed[name])
      for key in pairs(name.unnamed or {}) do
        rawset(name.value, key, nil)
      end
      for i = 1, has_whole_list(saved) and tables.length(name.copy) or 0 do
        rawset(name.value, i, nil)
      end
      put_entries(name.value, saved, keys, values, meta)
      changed[name] = nil
    elseif name and type(name.value) == "table" and (marks.transient[name.value] or marks.constant[name.value]) then
      say(self, "dropped: the changes to %s, which is now transient or constant", saved.name)
    else
      carry_changes(self, saved)
    end
  end
  for name, keys in pairs(changed) do
    reset(self, name, keys)
  end
end

---Applies the image, and returns the lines of a report. It may be called again with the same image.
---@param base neap.Baseline
---@param image neap.Image matched
---@param options neap.RestoreOptions
---@return string[] report
function restore.put(base, image, options)
  local self = { base = base, anchors = options.anchors, keeps_code = options.keeps_code }
  self.queue, self.replaced, self.report = {}, {}, {}
  self.again, self.stays = options.again, options.again and unsaved.finder(base) or function() end
  local changed, assigned = baseline.changes(base)
  base.carried, base.carried_names = {}, {}
  for _, name in ipairs(image.names) do
    name.is_carried = nil
    local hint = name.is_displaced and name.hint:gsub("[%c%%]", "?")
    if hint then
      say(self, "altered: what referred to %s, with " .. hint .. ", refers to what is now in its place", name)
    end
  end
  for _, saved in ipairs(image.tables) do
    saved.first, saved.live = saved.live, saved.is_pinned and saved.live or nil
    if saved.live then table.insert(self.queue, saved) end
  end
  for i = 1, #image.objects.keys do
    value_of(self, image.objects.values[i])
  end
  put_variables(self, image, assigned)
  put_changes(self, image, changed)
  for _, saved in ipairs(self.queue) do
    fill(self, saved)
  end
  return self.report
end

return restore
