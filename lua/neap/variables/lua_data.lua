-- Notices changes to the Lua data that belongs to a world: its script's variables and its objects. Lua has no write
-- barrier, so this keeps a fingerprint of each of their tables, and a copy too if changes are to be undone.
local core = require("neap.base.native").core
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local objects = require "neap.data.objects"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.LuaData
---@field state neap.State
---@field baseline neap.Baseline
---@field extent integer of the baseline, which a late module adds to
---@field known table<any, true>
---@field tables table[]
---@field fingerprints number[]
---@field copies table[]? of the tables, when they had those
---@field metas table[] and their metatables
---@field cells neap.Name[]
---@field values any[] of the cells
---@field coroutines table<any, true> if it has copies: those that it has met, as threads or wrapped
---@field opaque integer how many of those and of later closures it has met
---@field has_objects boolean some of the tables are objects
---@field limit integer the count of tables and the like at which those that have died are dropped
local LuaData = {}
LuaData.__index = LuaData

local function extent_of(base) return #base.tables + #base.cells + #base.setup_cells end

local NONE = {}

local function note(self, place)
  local map = self.tables[place]
  self.fingerprints[place] = core.fingerprint(map)
  if not self.copies then return end
  self.copies[place], self.metas[place] = tables.raw_copy(map), debug.getmetatable(map)
end

---The keys of a table of globals that only metrics, views and the like name.
local function unhashed_keys(self, map) return (self.baseline.names[map] or NONE).unhashed or NONE end

local function follow(self, map)
  if marks.transient[map] or marks.weakness(map) or self.copies and marks.constant[map] then return end
  self.known[map], self.tables[#self.tables + 1] = true, map
  note(self, #self.tables)
end

local meet

local function add_cell(self, name)
  table.insert(self.cells, name)
  self.values[#self.cells] = reach.upvalue(name.fn, name.index)
  meet(self, self.values[#self.cells])
end

---A save can't hold a coroutine or a later closure, but ticks depend on them all the same.
local function meet_opaque(self, value)
  if self.known[value] then return end
  self.known[value], self.opaque, self.coroutines[value] = true, self.opaque + 1, unsaved.is_coroutine(value) or nil
  if self.coroutines[value] or self.baseline.names[value] or not reach.is_open(value) then return end
  for _, upvalue in ipairs(reach.upvalues(value)) do
    if not (upvalue.is_foreign or self.baseline.met[debug.upvalueid(value, upvalue.index)]) then
      add_cell(self, { kind = "variable", key = upvalue.name, group = "script", fn = value, index = upvalue.index })
    end
  end
end

---@return boolean was_known
function meet(self, value)
  if self.copies and (type(value) == "function" or type(value) == "thread") then meet_opaque(self, value) end
  if type(value) ~= "table" then return false end
  if self.known[value] or self.baseline.names[value] then return true end
  if unsaved.is_data(value) then follow(self, value) end
  return false
end

local function meet_entries(self, map)
  local was_known, unhashed = meet(self, debug.getmetatable(map)), unhashed_keys(self, map)
  for key, value in next, map do
    was_known = meet(self, key) or was_known
    was_known = not unhashed[key] and meet(self, value) or was_known
  end
  return was_known
end

---Follows all that the tables past the first `done` reach.
local function spread(self, done)
  local was_known = false
  while done < #self.tables do
    done = done + 1
    was_known = meet_entries(self, self.tables[done]) or was_known
  end
  return was_known
end

---Starts afresh from the world as it is.
function LuaData:reset()
  local base = self.state.variables.baseline
  self.baseline, self.extent, self.has_objects = base, extent_of(base), false
  self.known, self.tables, self.fingerprints, self.cells, self.values = {}, {}, {}, {}, {}
  self.copies, self.metas, self.coroutines, self.opaque = self.copies and {}, {}, {}, 0
  for _, name in ipairs(base.owned) do
    if name.is_hashed then follow(self, name.value) end
  end
  for _, name in ipairs(base.cells) do
    if name.is_hashed then add_cell(self, name) end
  end
  for _, name in ipairs(base.setup_cells) do
    add_cell(self, name)
  end
  for _, name in ipairs(base.opaque) do
    if name.is_hashed then meet(self, name.value) end
  end
  spread(self, 0)
  self:add_objects()
  self.limit = 2 * (#self.tables + self.opaque) + 1024
end

function LuaData:add_objects()
  for _, value in pairs(self.state.objects and self.state.objects.values or NONE) do
    if not self.known[value] then self:add_object(value) end
  end
end

---@param value any what an object field is given
---@return boolean is_shared it reaches a table that the world has already, or one table by two paths
function LuaData:add_object(value)
  if tables.PLAIN[type(value)] or objects.is_template(value) then return false end
  local done = #self.tables
  self.has_objects = self.has_objects or type(value) == "table"
  local was_known = meet(self, value)
  return spread(self, done) or was_known
end

---Whether anything has changed since this was last called.
---@return boolean
function LuaData:has_changed()
  local base, done = self.state.variables.baseline, #self.tables
  if base ~= self.baseline or extent_of(base) ~= self.extent then
    self:reset()
    return true
  end
  local places = core.changed(self.tables, self.fingerprints)
  local has_changed = places ~= nil
  for i = 1, places and #places or 0 do
    note(self, places[i])
    meet_entries(self, self.tables[places[i]])
  end
  for i, name in ipairs(self.cells) do
    local value = reach.upvalue(name.fn, name.index)
    if not tables.is_identical(value, self.values[i]) then
      self.values[i], has_changed = value, true
      meet(self, value)
    end
  end
  spread(self, done)
  if #self.tables + self.opaque > self.limit then self:reset() end
  return has_changed
end

---@return any key one that it has put back; true for the metatable or a boolean
local function undo_table(self, place)
  local map, copy, changed = self.tables[place], self.copies[place], nil
  if marks.transient[map] then return end
  for key in pairs(unhashed_keys(self, map)) do
    copy[key] = rawget(map, key)
  end
  for _, side in ipairs { map, copy } do
    for key in next, side do
      if not tables.is_identical(rawget(map, key), copy[key]) then changed = key or true end
    end
  end
  changed = changed or debug.getmetatable(map) ~= self.metas[place] or nil
  tables.raw_refill(map, copy)
  debug.setmetatable(map, self.metas[place])
  return changed
end

local function show_entry(self, map, key)
  local name, step = self.baseline.names[map], key ~= true and names.step(key) or ""
  for i, cell in ipairs(self.cells) do
    if not name and rawequal(self.values[i], map) then name = cell end
  end
  return name and "the variable " .. names.show(name, step) or ("%s in a table of the world's"):format(step)
end

---Puts back all that has changed since `has_changed` was called, unless a module has been loaded. It needs the copies.
---@return string? what one of those things
function LuaData:undo()
  local base, what = self.state.variables.baseline, nil
  if base ~= self.baseline or extent_of(base) ~= self.extent then return nil end
  for _, place in ipairs(core.changed(self.tables, self.fingerprints) or NONE) do
    local key = undo_table(self, place)
    what = what or key and show_entry(self, self.tables[place], key)
  end
  for i, name in ipairs(self.cells) do
    if not tables.is_identical(reach.upvalue(name.fn, name.index), self.values[i]) then
      debug.setupvalue(name.fn, name.index, self.values[i])
      what = "the variable " .. names.show(name)
    end
  end
  return what
end

---@param state neap.State
---@param keeps_copies boolean?
---@return neap.LuaData
return function(state, keeps_copies)
  local self = setmetatable({ state = state, copies = keeps_copies and {} or nil }, LuaData)
  self:reset()
  return self
end
