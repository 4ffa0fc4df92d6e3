-- Writes through views between ticks. A view says which field of which row it writes. The values are read only when
-- they go into the record, so a field that is written many times is there once.
local C = require("neap.base.native").C
local grids = require "neap.access.grids"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local values = require "neap.data.values"

---@class neap.Written the rows in which one field, array or list has been written
---@field schema neap.Schema
---@field member neap.Member
---@field rows number[] ids or the numbers of cells; 0 for a resource
---@field has table<number, true>

---@class neap.Writes
---@field [integer] neap.Written
---@field by_member table<neap.Member, neap.Written>

local writes = {}

local ROWS_AN_ENTRY = 4096

---@return neap.Writes
function writes.new() return { by_member = {} } end

---@param self neap.Writes
---@param schema neap.Schema
---@param member neap.Member
---@param row number
function writes.note(self, schema, member, row)
  local written = self.by_member[member]
  if not written then
    written = { schema = schema, member = member, rows = {}, has = {} }
    self[#self + 1], self.by_member[member] = written, written
  end
  if written.has[row] then return end
  written.rows[#written.rows + 1], written.has[row] = row, true
end

local function view_of(state, schema, row)
  if schema.kind == "resource" then return state.res[schema.name] end
  local width, height, floor = schema.size[1], schema.size[2], math.floor
  local z = schema.size[3] and floor(row / (width * height))
  return (grids.world_cell(state, schema.name, row % width, floor(row / width) % height, z))
end

local function read(state, written, row)
  local schema, member = written.schema, written.member
  if schema.kind ~= "component" then
    local view = view_of(state, schema, row)
    for _, key in ipairs(member.keys) do
      view = view[key]
    end
    return (handles.copy_member(member, view))
  end
  C.neap_bridge_read(state.bridge, row, schema.id, state.numbers)
  if member.is_number and not member.is_array then return state.numbers[member.first] end
  return values.table(state, { members = { member } } --[[@as any]])[member.key]
end

---Gives `add` an entry for each run of rows, until it returns false.
---@param self neap.Writes
---@param state neap.State
---@param add fun(entry: table): boolean
---@return boolean is_whole false if some write can't be told by its value
function writes.take(self, state, add)
  for _, written in ipairs(self) do
    local member = written.member
    for first = 0, #written.rows - 1, ROWS_AN_ENTRY do
      local rows, held = {}, {}
      for i = 1, math.min(ROWS_AN_ENTRY, #written.rows - first) do
        rows[i] = written.rows[first + i]
        held[i] = read(state, written, rows[i])
        if member.type == "object" and (member.is_array or held[i] == nil) then return false end
        if held[i] == nil then held[i] = false end
      end
      if not add { "writes", written.schema.name, member.keys, rows, held } then return false end
    end
  end
  return true
end

---Repeats the writes of an entry.
---@param state neap.State
---@param entry table
function writes.apply(state, entry)
  local schema, keys, held = state.schemas[entry[2]], entry[3], entry[5]
  -- Other keys could lead through an object to any table that it reaches.
  local member = schema --[[@as any]]
  for depth = 1, math.max(#keys, 1) do
    member = member and member.keyed and member.keyed[keys[depth]] or error("it writes to no field", 0)
  end
  for i, row in ipairs(entry[4]) do
    if schema.kind == "component" then
      state.world:set(row, schema.name, groups.only({ keys = keys } --[[@as any]], held[i]))
    else
      local view = view_of(state, schema, row)
      for depth = 1, #keys - 1 do
        view = view[keys[depth]]
      end
      view[keys[#keys]] = held[i]
    end
  end
end

return writes
