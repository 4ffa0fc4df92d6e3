-- Notices changes to the Lua data that belongs to a world: its script's variables and its objects. Lua has no write
-- barrier, so this keeps a fingerprint of each of their tables.
local core = require("neap.base.native").core
local marks = require "neap.data.marks"
local objects = require "neap.data.objects"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.LuaData
---@field state neap.State
---@field baseline neap.Baseline
---@field extent integer of the baseline, which a late module adds to
---@field known table<table, true>
---@field tables table[]
---@field fingerprints number[]
---@field cells neap.Name[]
---@field values any[] of the cells
---@field has_objects boolean some of the tables are objects
---@field limit integer the count of tables at which those that have died are dropped
local LuaData = {}
LuaData.__index = LuaData

local function extent_of(base) return #base.tables + #base.cells end

local function follow(self, map)
  if marks.transient[map] or marks.weakness(map) then return end
  local place = #self.tables + 1
  self.known[map], self.tables[place], self.fingerprints[place] = true, map, core.fingerprint(map)
end

---@return boolean was_known
local function meet(self, value)
  if type(value) ~= "table" then return false end
  if self.known[value] or self.baseline.names[value] then return true end
  if unsaved.is_data(value) then follow(self, value) end
  return false
end

local function meet_entries(self, map)
  local was_known = meet(self, debug.getmetatable(map))
  for key, value in next, map do
    was_known = meet(self, key) or was_known
    was_known = meet(self, value) or was_known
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
  for _, name in ipairs(base.owned) do
    if name.is_hashed then follow(self, name.value) end
  end
  for _, name in ipairs(base.cells) do
    if name.is_hashed then
      table.insert(self.cells, name)
      self.values[#self.cells] = reach.upvalue(name.fn, name.index)
      meet(self, self.values[#self.cells])
    end
  end
  spread(self, 0)
  for _, value in pairs(self.state.objects and self.state.objects.values or {}) do
    self:add_object(value)
  end
  self.limit = 2 * #self.tables + 1024
end

---@param value any what an object field is given
---@return boolean is_shared it reaches a table that the world has already, or one table by two paths
function LuaData:add_object(value)
  if type(value) ~= "table" or objects.is_template(value) then return false end
  local done = #self.tables
  self.has_objects = true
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
    local map = self.tables[places[i]]
    self.fingerprints[places[i]] = core.fingerprint(map)
    meet_entries(self, map)
  end
  for i, name in ipairs(self.cells) do
    local value = reach.upvalue(name.fn, name.index)
    if not tables.is_identical(value, self.values[i]) then
      self.values[i], has_changed = value, true
      meet(self, value)
    end
  end
  spread(self, done)
  if #self.tables > self.limit then self:reset() end
  return has_changed
end

---@param state neap.State
---@return neap.LuaData
return function(state)
  local self = setmetatable({ state = state }, LuaData)
  self:reset()
  return self
end
