-- Generates the code that reads and writes fields.
--
-- Each view gets functions of its own, with its addresses as constants, so that LuaJIT compiles
-- `e.Position.x` to one load. Names reach the generated text only through %q.
local bit = require "bit"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local handles = require "neap.data.handles"
local objects = require "neap.data.objects"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = require("neap.base.native").C

---Fragments of Lua source that say where one kind of view finds its data. They can use `self`, `state`, the locals of
---`prelude`, and the table `scope`.
---@class neap.Site
---@field prelude string
---@field guard string a statement that refuses a view that is no longer good
---@field column fun(ctype: string, field: neap.Field): string a pointer to the field's first row
---@field row string
---@field array fun(number: integer): string the view of the array that has that accessor
---@field scope table
---@field is_worker boolean?
---@field tidies boolean? a store may drop the last reference to a string or an object, so it calls objects.tidy
---@field write_guard? string a statement before each write
---@field refuse_write? fun(field: neap.Field) if the view is read-only
---@field suspect string? a test of whether a float may be an unsafe NaN; without it, each value's bits are tested
---@field entity string? the entity's id, if writes must be reported to indexes that the system edits

local accessors = {}

local HELPERS = {
  band = bit.band,
  cast = ffi.cast,
  typeof = ffi.typeof,
  type = type,
  tonumber = tonumber,
  floor = math.floor,
  C = C,
  values = values,
  stale = handles.stale,
  Reference = handles.Reference,
}
local HELPER_NAMES = tables.sorted_keys(HELPERS)
local HEADER = ([[
local helpers, scope, state, schema, arrays = ...
local bridge = state.bridge
local %s = helpers.%s
]]):format(table.concat(HELPER_NAMES, ", "), table.concat(HELPER_NAMES, ", helpers."))

local TOUCH = "if bridge.following ~= 0 then C.neap_bridge_touch(bridge, schema.id, %s) end"

local function describe(field) return ("schema.fields[%d]"):format(field.index + 1) end

local NAN_TESTS = {
  f32 = "band(%s[%s], 0x7fffffff) > 0x7f800000",
  f64 = "band(%s[(%s) * 2 + " .. (ffi.abi "le" and 1 or 0) .. "], 0x7fffffff) >= 0x7ff00000",
}
local FLOAT_READ = "if %s then return (C.neap_bridge_load(C.NEAP_%s, %s + (%s))) end return %s"

-- LuaJIT stores its other values as NaNs, so a stray NaN could pass for a pointer. The core reads any float that may be
-- one. A trace may test out-of-date bits, which is harmless: the core then reads an ordinary number.
local function read(site, field, index)
  local column = site.column(field_types.of(field).ctype, field)
  local cell = ("%s[%s]"):format(column, index)
  if NAN_TESTS[field.type] then
    local test = not field.is_array and site.suspect
      or NAN_TESTS[field.type]:format(site.column("int32_t", field), index)
    return FLOAT_READ:format(test, field.type:upper(), column, index, cell)
  elseif field.is_number then
    return "return " .. cell
  elseif field.type == "bool" then
    return ("return %s ~= 0"):format(cell)
  elseif field.type == "entity" then
    return ("local id = tonumber(%s) if id ~= 0 then return id end return nil"):format(cell)
  end
  return ("return (values.decode(state, %s, %s))"):format(describe(field), cell)
end

local function write(site, field, index)
  local storage = field_types.of(field)
  local store = ("%s[%s] = value %s return"):format(
    site.column(storage.ctype, field),
    index,
    site.entity and TOUCH:format(site.entity) or ""
  )
  if site.tidies and (field.type == "string" or field.type == "object") then
    store = store:gsub("return$", "scope.tidy(state) return")
  end
  if site.refuse_write then return ("scope.refuse_write(%s) return"):format(describe(field)) end
  if field.type == "string" and site.is_worker then
    return ("scope.refuse_string(%s) return"):format(describe(field))
  end
  if not field.is_number then return ("value = values.encode(state, %s, value) %s"):format(describe(field), store) end
  local check = ("if type(value) ~= 'number' then values.refuse(%s, value) end "):format(describe(field))
  if not storage.low then return check .. store end
  local low, high = storage.low, storage.high
  return check
    .. ("if not (value >= %d and value <= %d) then value = value < %d and %d or value > %d and %d or 0 end "):format(
      low,
      high,
      low,
      low,
      high,
      high
    )
    -- LuaJIT would truncate each term of a sum to an integer before adding. Multiplying hides the sum from it.
    .. "value = value * 4 * 0.25 "
    .. store
end

local INDEX_CHECK = "%s if type(key) ~= 'number' or not (key >= 1 and key <= %d and key == floor(key)) "
  .. "then values.refuse_index(%s, key) end"

local function array_source(site, field, row)
  local check = INDEX_CHECK:format(site.guard, field.count, describe(field))
  local index = ("%s * %d + key - 1"):format(row, field.count)
  return ("{ get = function(self, key) %s %s end,\nset = function(self, key, value) %s %s end },\n"):format(
    check,
    read(site, field, index),
    check,
    (site.write_guard or "") .. write(site, field, index)
  )
end

local function source(site, schema)
  local row = schema.shared and "0" or site.row
  local gets, sets, arrays = {}, {}, {}
  for i, field in ipairs(schema.fields) do
    local get, set
    if field.is_array then
      arrays[#arrays + 1] = array_source(site, field, row)
      get = "return " .. site.array(#arrays)
      set = ("scope.assign(state, %s, %s, value) return"):format(describe(field), site.array(#arrays))
    else
      get, set = read(site, field, row), write(site, field, row)
    end
    gets[i] = ("if key == %q then %s end\n"):format(field.name, get)
    sets[i] = ("if key == %q then %s end\n"):format(field.name, set)
  end
  local otherwise = "values.refuse_field(schema, key) end"
  return table.concat {
    HEADER .. site.prelude,
    "\nreturn { get = function(self, key) " .. site.guard .. "\n" .. table.concat(gets) .. otherwise,
    ",\nset = function(self, key, value) "
      .. site.guard
      .. "\n"
      .. (site.write_guard or "")
      .. table.concat(sets)
      .. otherwise,
    " }, {\n" .. table.concat(arrays) .. "}",
  }
end

local function refuse_string(field)
  errors.fail("a parallel system can't write the string %s in place; use ctx:set", field.path)
end

---Writes a whole list to an array, or nothing if any of it is bad.
local function assign(state, field, view, list)
  local numbers, decoded = {}, {}
  values.encode_array(state, field, list, numbers, 1)
  for i = 1, field.count do
    decoded[i] = values.decode(state, field, numbers[i])
  end
  for i = 1, field.count do
    view[i] = decoded[i]
  end
end

---@param state neap.State
---@param schema neap.Schema
---@param site neap.Site
---@param wrap fun(accessor: neap.Accessor): any makes what `arrays[n]` holds for the site's `array`
---@return neap.Accessor
function accessors.make(state, schema, site, wrap)
  local scope, wrapped = site.scope, {}
  scope.refuse_write, scope.assign = site.refuse_write, assign
  scope.tidy, scope.refuse_string, site.is_worker = objects.tidy, refuse_string, state.is_worker
  local chunk = assert(load(source(site, schema), errors.GENERATED, "t", {}))
  local whole, arrays = chunk(HELPERS, scope, state, schema, wrapped)
  whole.label, whole.schema, whole.anchor = schema.name, schema, { scope, wrapped }
  for _, field in ipairs(schema.fields) do
    if field.is_array then
      local array = arrays[#wrapped + 1]
      array.label, array.field, array.anchor = field.path, field, scope
      function array.assign(view, list) assign(state, field, view, list) end
      wrapped[#wrapped + 1] = wrap(array)
    end
  end
  return whole
end

return accessors
