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
local replacing = require "neap.access.replacing"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local whole_groups = require "neap.data.whole_groups"
local C = require("neap.base.native").C

---Fragments of Lua source that say where one kind of view finds its data. They can use `self`, `state`, the locals of
---`prelude`, and the table `scope`.
---@class neap.Site
---@field prelude string
---@field guard string a statement that refuses a view that is no longer good
---@field column fun(ctype: string, field: neap.Field): string a pointer to the field's first row
---@field row string
---@field place string? a number that tells the entity or cell from the others; `world.res` has none
---@field is_reference boolean? `self` says where the data is
---@field scope table
---@field is_worker boolean?
---@field tidies boolean? a store may drop the last reference to a string or an object, so it calls objects.tidy
---@field write_guard? string a statement before each write
---@field before_store? fun(field: neap.Field): string a statement before the column of a write is found
---@field refuse_write? fun(field: neap.Field) if the view is read-only
---@field suspect string? a test of whether a float may be an unsafe NaN; without it, each value's bits are tested
---@field entity string? the entity's id, if writes must be reported to indexes that the system edits
---@field recorded string? the row, if writes between ticks must be reported to a recorder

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
}
local HELPER_NAMES = tables.sorted_keys(HELPERS)
local HEADER = ([[
local helpers, scope, state, schema, accessors, parts = ...
local bridge, names = state.bridge, scope.names
local %s = helpers.%s
]]):format(table.concat(HELPER_NAMES, ", "), table.concat(HELPER_NAMES, ", helpers."))

local TOUCH = "if bridge.following ~= 0 then C.neap_bridge_touch(bridge, schema.id, %s) end"

local function describe(field) return ("schema.fields[%d]"):format(field.index + 1) end

local function record(site, member)
  if not site.recorded then return "" end
  table.insert(site.scope.recorded, member)
  local text = "if state.recorder then state.recorder:note(schema, scope.recorded[%d], %s) end "
  return text:format(#site.scope.recorded, site.recorded)
end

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
  local decode = ("return (values.decode(state, %s, %s))"):format(describe(field), cell)
  if field.type ~= "enum" then return decode end
  table.insert(site.scope.names, field.names)
  return ("local name = names[%d][%s + 1] if name then return name end %s"):format(#site.scope.names, cell, decode)
end

local function write(site, field, index)
  local storage = field_types.of(field)
  local store = ("%s[%s] = value %s return"):format(
    site.column(storage.ctype, field),
    index,
    site.entity and TOUCH:format(site.entity) or ""
  )
  store = record(site, field) .. store
  if site.before_store then store = site.before_store(field) .. store end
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

local LIST = [[{ check = function(self) %s end, check_write = function(self) %s end, tidy = function() %s end,
places = { %s } },
]]

local function list_source(site, list, row, parts)
  local places = {}
  for i, field in ipairs(list.columns) do
    places[i] = ("function(self) return %s + (%s) end"):format(site.column("uint32_t", field), row)
  end
  local check_write = site.refuse_write and ("scope.refuse_write(parts[%d])"):format(#parts) or site.write_guard or ""
  check_write = check_write .. " " .. record(site, list)
  return LIST:format(site.guard, check_write, site.tidies and "scope.tidy(state)" or "", table.concat(places, ", "))
end

local GROUP = [[{ get = function(self, key) %s
%s values.refuse_field(%s, key) end,
set = function(self, key, value) %s
%s values.refuse_field(%s, key) end },
]]

local function part_view(site, number)
  local self = handles.SELF
  local where = site.is_reference and table.concat({ self.columns, self.row, self.id }, ", ") or "nil, 0, 0"
  return ("accessors[%d].view(%s, %s)"):format(number, where, site.place or 0)
end

---The source of a group's accessor. That of each array, list or group within it goes in `sources`, at its place
---in `parts`.
local function group_source(site, group, row, parts, sources)
  local gets, sets, label = {}, {}, parts[1] and ("parts[%d]"):format(#parts) or "schema"
  for i, member in ipairs(group.members) do
    local get, set
    if member.members or member.is_array or member.is_list then
      local number = #parts + 1
      parts[number] = member
      ---@type function
      local source = member.is_list and list_source or member.members and group_source or array_source
      sources[number] = source(site, member, row, parts, sources)
      local view = part_view(site, number)
      get, set = ("return (%s)"):format(view), ("accessors[%d].replace(%s, value) return"):format(number, view)
    else
      get, set = read(site, member, row), write(site, member, row)
    end
    gets[i] = ("if key == %q then %s end\n"):format(member.key, get)
    sets[i] = ("if key == %q then %s end\n"):format(member.key, set)
  end
  local write_guard = site.guard .. "\n" .. (site.write_guard or "")
  return GROUP:format(site.guard, table.concat(gets), label, write_guard, table.concat(sets), label)
end

local function refuse_string(field)
  errors.fail("a parallel system can't write the string %s in place; use %s", field.path, field.instead or "ctx:set")
end

---An array's elements as it would hold them. Raises if any of them is bad.
local function checked_array(state, field, list)
  local numbers, decoded = {}, {}
  values.encode_array(state, field, list, numbers, 1)
  for i = 1, field.count do
    decoded[i] = values.decode(state, field, numbers[i])
  end
  return decoded
end

local function assign_array(state, field, view, list)
  local decoded = checked_array(state, field, list)
  for i = 1, field.count do
    view[i] = decoded[i]
  end
end

local function note(field, value, noted)
  local state = noted.state
  if field.is_array then
    value = checked_array(state, field, value)
  elseif field.is_list then
    replacing.note_stored(value)
    value = values.decode_list(state, field, values.encode_list(state, field, value))
  else
    values.encode(state, field.element or field, value)
  end
  noted[noted.count + 1], noted[noted.count + 2], noted.count = field, value, noted.count + 2
end

---Writes a table or a view of a group's fields through a view, as `e.Position = { x = 1 }` does: all, or none. All are
---read before any is written.
---@param state neap.State
---@param group neap.Schema|neap.Group
---@param view any
---@param given any
function accessors.assign(state, group, view, given)
  if whole_groups.writer(group, values.encode)(state, given, view) then return end
  local noted, depth = { state = state, count = 0 }, group.keys and #group.keys or 0
  values.each_given(group, given, note, noted)
  replacing.replace_groups(group, view, given)
  for at = 1, noted.count, 2 do
    local keys, owner = noted[at].keys, view
    for i = depth + 1, #keys - 1 do
      owner = owner[keys[i]]
    end
    owner[keys[#keys]] = noted[at + 1]
  end
end

local SOURCE = "%s%s\nreturn %s{\n%s}, function(self) %s return %s end"

---@param state neap.State
---@param schema neap.Schema
---@param site neap.Site
---@return neap.Accessor
function accessors.make(state, schema, site)
  local scope, inner, parts, sources = site.scope, {}, {}, {}
  scope.refuse_write, scope.recorded, scope.names = site.refuse_write, {}, {}
  scope.tidy, scope.refuse_string, site.is_worker = objects.tidy, refuse_string, state.is_worker
  local own = group_source(site, schema, schema.shared and "0" or site.row, parts, sources)
  local source = SOURCE:format(HEADER, site.prelude, own, table.concat(sources), site.guard, site.place or 0)
  local whole, made, place = errors.generate(source, HELPERS, scope, state, schema, inner, parts)
  whole.label, whole.schema, whole.anchor, whole.site, whole.place = schema.name, schema, { scope, inner }, site, place
  function whole.assign(view, given) accessors.assign(state, schema, view, given) end
  for i, member in ipairs(parts) do
    local part, assign = made[i], member.members and accessors.assign or assign_array
    part.label, part.anchor, part.place = member.path, whole.anchor, place
    if member.is_list then
      part.moves, part.assign_group = site.row ~= "0" and not site.tidies, accessors.assign
      require("neap.access.lists").complete(state, part, member)
    else
      part[member.members and "schema" or "field"] = member
      function part.assign(view, given) assign(state, member, view, given) end
    end
    replacing.complete(state, part, member, site)
    inner[i] = part
  end
  return whole
end

return accessors
