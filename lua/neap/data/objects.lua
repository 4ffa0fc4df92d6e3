-- Holds the Lua values of `object` fields. The core stores an integer handle for each, and can mark the handles that
-- are still in use. Collection is amortised: new handles and ticks earn credit towards one mark pass.
--
-- A plain table in a default or a prefab is a template, of which each entity gets its own copy. The core only copies
-- the template's handle, and copy_templates replaces that with a real copy before any script can read it.
local bit = require "bit"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local marks = require "neap.data.marks"
local C = require("neap.base.native").C

---@class neap.Objects
---@field values table<integer, any>
---@field handles table<any, integer>
---@field free integer[]
---@field limit integer the highest handle
---@field credit number earned since the last collection
---@field cost number the credit that the next collection needs
---@field on_store fun(value: any)? tells a recorder what each field is given

---@class neap.State
---@field has_templates boolean?

local objects = {}

local CREDIT_AN_OBJECT, CREDIT_A_TICK = 8, 64
local NAN_KEY = {}

-- As OBJECT_TEMPLATE in engine/tick/script_data.h.
local TEMPLATE_BIT = 2 ^ 31
local Template = {}

---@return neap.Objects
function objects.new() return { values = {}, handles = {}, free = {}, limit = 0, credit = 0, cost = 0 } end

local function key_of(value)
  if value ~= value then return NAN_KEY end
  return value
end

---@param value any
---@return boolean
function objects.is_template(value) return type(value) == "table" and debug.getmetatable(value) == Template end

---@param self neap.Objects
---@param value any
---@return integer
function objects.handle(self, value)
  if rawequal(value, nil) then return 0 end
  if self.on_store then self.on_store(value) end
  local handle = self.handles[key_of(value)]
  if not handle then
    handle = table.remove(self.free) or self.limit + 1
    self.limit = math.max(self.limit, handle)
    self.values[handle], self.handles[key_of(value)] = value, handle
    self.credit = self.credit + CREDIT_AN_OBJECT
  end
  return objects.is_template(value) and handle + TEMPLATE_BIT or handle
end

---Points an existing handle at another value.
---@param self neap.Objects
---@param handle integer
---@param value any
function objects.replace(self, handle, value)
  local old = self.values[handle]
  if rawequal(old, value) or rawequal(old, nil) then return end
  self.values[handle], self.handles[key_of(value)], self.handles[key_of(old)] = value, handle, nil
end

---The value that a field holds, which for a template is the table that is copied.
---@param self neap.Objects
---@param handle integer
---@return any
function objects.stored(self, handle)
  if handle < TEMPLATE_BIT then return self.values[handle] end
  return self.values[handle - TEMPLATE_BIT].source
end

-- ---- Templates ----

local function is_copied(value)
  return type(value) == "table"
    and not (debug.getmetatable(value) or marks.constant[value] or marks.transient[value] or marks.engine[value])
end

---A deep copy, and whether it holds only plain data and tables that are shared on purpose.
local function copy(source)
  local copies, queue, is_plain = { [source] = {} }, { source }, true
  local function copy_of(value)
    local kind = type(value)
    if not is_copied(value) then
      is_plain = is_plain and (kind == "number" or kind == "string" or kind == "boolean" or kind == "table")
      return value
    end
    if not copies[value] then
      copies[value], queue[#queue + 1] = {}, value
    end
    return copies[value]
  end
  for _, map in ipairs(queue) do
    for key, value in next, map do
      copies[map][copy_of(key)] = copy_of(value)
    end
  end
  return copies[source], is_plain
end

---What to store for an object that many entities start with. Anything but a plain table comes back as it is.
---@param state neap.State
---@param value any
---@return any
function objects.template(state, value)
  if not (is_copied(value) and select(2, copy(value))) then return value end
  state.has_templates = true
  C.neap_bridge_expect_templates(state.bridge)
  return setmetatable({ source = value }, Template)
end

---A copy of a template's table. Anything else comes back as it is.
---@param value any
---@return any
function objects.instance(value)
  if not objects.is_template(value) then return value end
  return (copy(value.source))
end

---@param self neap.Objects
---@param handle integer
---@return any
function objects.value(self, handle)
  if handle < TEMPLATE_BIT then return self.values[handle] end
  return (copy(objects.stored(self, handle)))
end

local cells = ffi.new "neap_object_cell *[1]"

---Gives a copy to each field that holds a template: of one entity, of its link to a target, or of all that is new. An
---entity of -1 stands for those that spawn_many has just made.
---@param state neap.State
---@param entity number?
---@param target number?
function objects.copy_templates(state, entity, target)
  if not state.has_templates then return end
  local count = C.neap_bridge_template_cells(state.bridge, entity or 0, target or 0, cells)
  if count < 0 then errors.native(state) end
  for i = 0, count - 1 do
    local handle = cells[0][i].handle
    handle[0] = objects.handle(state.objects, objects.value(state.objects, handle[0]))
  end
end

---Calls `visit` with each object field of an entity, a link or a resource that isn't nil.
---@param state neap.State
---@param visit fun(cell: any, path: string) a neap_object_cell, and its field's path
function objects.each_cell(state, visit)
  local count = C.neap_bridge_object_cells(state.bridge, cells)
  if count < 0 then errors.native(state) end
  for i = 0, count - 1 do
    local cell = cells[0][i]
    visit(cell, ffi.string(cell.schema) .. "." .. ffi.string(cell.field))
  end
end

---@param state neap.State
---@return table<integer, string> paths of a field that holds each handle
function objects.fields_by_handle(state)
  local paths = {}
  objects.each_cell(state, function(cell, path) paths[cell.handle[0]] = path end)
  return paths
end

-- ---- Collecting ----

---Frees the values that no field holds, if the world is idle and enough credit has been earned.
---@param state neap.State
---@param tick_passed boolean?
function objects.collect(state, tick_passed)
  local self = state.objects
  if not self or self.limit == #self.free or state.running or state.depth > 0 then return end
  -- A checkpoint, the other world of a reload, and the entities that an extension has taken out hold handles unseen.
  if state.has_checkpoint or state.hot_reload or state.variables.is_redeclaring then return end
  if tick_passed then self.credit = self.credit + CREDIT_A_TICK end
  if self.credit <= self.cost then return end
  local size = math.floor(self.limit / 8) + 1
  local bits = ffi.new("uint8_t[?]", size)
  self.credit, self.cost = 0, C.neap_bridge_mark_objects(state.bridge, bits, size) + self.limit
  for handle = self.limit, 1, -1 do
    local value = self.values[handle]
    local held = bit.band(bits[bit.rshift(handle, 3)], bit.lshift(1, handle % 8)) ~= 0
    if not held and not rawequal(value, nil) then
      self.values[handle], self.handles[key_of(value)] = nil, nil
      self.free[#self.free + 1] = handle
    end
  end
end

---Collects both strings and objects, as needed after fields were written in place between ticks.
---@param state neap.State
function objects.tidy(state)
  C.neap_bridge_collect_garbage(state.bridge)
  objects.collect(state)
end

return objects
