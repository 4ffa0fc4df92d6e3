-- The two representations of a view, which is what a script holds in place of a component's data.
--
-- A proxy is an empty userdata that shows the current row of its loop. A reference is a small FFI struct that is fixed
-- to one row. Each lookup makes a new one, so two never alias, and LuaJIT removes the allocation unless it escapes.
-- Both pass every access to an accessor (see access/accessors.lua), and neither has a member that a script could
-- overwrite.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local tables = require "neap.base.tables"

---@class neap.Accessor
---@field get fun(self: any, key: any): any
---@field set fun(self: any, key: any, value: any)
---@field label string
---@field schema neap.Schema|neap.Group|nil if it shows a whole component or resource, or a group of its fields
---@field field neap.Field? if it shows an array
---@field list neap.Member? if it shows a list; access/lists.lua has its other members
---@field [string] any
---@field kind integer? the number by which references find it
---@field keys? fun(): any[] lists the keys of a container, such as `e`
---@field listed any[]? the cached keys of a schema's or an array's view
---@field assign? fun(view: any, list: table) an array's
---@field anchor any keeps alive the memory that it points into

local handles = {}

-- The FFI lets any code that names a struct's member read and write it, so those of a reference have names that no
-- script can guess. LuaJIT's messages end such a name at its first byte.
local SECRET = "\0" .. native.secret()
local COLUMNS, ROW, KIND, SERIAL, ID = SECRET .. "c", SECRET .. "r", SECRET .. "k", SECRET .. "s", SECRET .. "i"
local PLACE, INDEX, ERA, EDITS, BORN = SECRET .. "p", SECRET .. "n", SECRET .. "e", SECRET .. "d", SECRET .. "b"
handles.COLUMNS, handles.ROW, handles.SERIAL, handles.ID = COLUMNS, ROW, SERIAL, ID
handles.PLACE, handles.INDEX, handles.ERA, handles.EDITS, handles.BORN = PLACE, INDEX, ERA, EDITS, BORN

---Lua source for the members of a reference that is called `self`.
handles.SELF = {}
for key, name in pairs { columns = COLUMNS, row = ROW, serial = SERIAL, id = ID } do
  handles.SELF[key] = ("self[%q]"):format(name)
end

---@type table<integer, neap.Accessor>
local by_kind = setmetatable({}, { __mode = "v" })
---@type table<userdata, neap.Accessor>
local by_proxy = setmetatable({}, { __mode = "kv" })
local kind_count = 0

function handles.stale() errors.fail "this view was kept past its system or loop; copy its values instead" end

local function accessor_of(reference) return by_kind[reference[KIND]] or handles.stale() end

local function current_accessor(part) return (accessor_of(part).current(part)) end

local function length(accessor, view)
  if accessor.length then return accessor.length(view) end
  return accessor.field and accessor.field.count or 0
end

local METHODS = {
  __index = function(self, key) return accessor_of(self).get(self, key) end,
  __newindex = function(self, key, value) accessor_of(self).set(self, key, value) end,
  __len = function(self) return length(accessor_of(self), self) end,
  __tostring = function(self) return "a view of " .. accessor_of(self).label end,
}

local PART_METHODS = {
  __index = function(self, key) return current_accessor(self).get(self, key) end,
  __newindex = function(self, key, value) current_accessor(self).set(self, key, value) end,
  __len = function(self) return length(current_accessor(self), self) end,
  __tostring = METHODS.__tostring,
}

function PART_METHODS.__eq(a, b)
  return ffi.istype(handles.Part, a)
    and ffi.istype(handles.Part, b)
    and a[PLACE] == b[PLACE]
    and current_accessor(a).log == current_accessor(b).log
    and a[EDITS] == b[EDITS]
end

local MEMBERS = "void *$; int32_t $, $, $; double $;"
local NAMES = { COLUMNS, ROW, KIND, SERIAL, ID, PLACE, INDEX, ERA, EDITS, BORN }
local PART_NAMES = { COLUMNS, ROW, KIND, SERIAL, ID, PLACE, ERA, EDITS, BORN }

handles.Reference = ffi.metatype(ffi.typeof("struct {" .. MEMBERS .. "}", unpack(NAMES, 1, 5)), METHODS)

local RECORD_METHODS = tables.shallow(METHODS)

function RECORD_METHODS.__eq(a, b)
  return ffi.istype(handles.Record, a) and ffi.istype(handles.Record, b) and accessor_of(a).is_same(a, b)
end

---A reference to one record of a list: see access/list_records.lua.
handles.Record =
  ffi.metatype(ffi.typeof("struct {" .. MEMBERS .. "uint32_t *$; double $, $, $, $; }", unpack(NAMES)), RECORD_METHODS)

---A reference to what can be assigned to as a whole: see access/replacing.lua.
handles.Part =
  ffi.metatype(ffi.typeof("struct {" .. MEMBERS .. "double $, $, $, $; }", unpack(PART_NAMES)), PART_METHODS)

---Gives an accessor its number. It is forgotten once nothing else holds the accessor.
---@param accessor neap.Accessor
---@return neap.Accessor
function handles.register(accessor)
  kind_count = kind_count + 1
  accessor.kind, by_kind[kind_count] = kind_count, accessor
  return accessor
end

---Has a proxy pass every access to this accessor.
---@param proxy any
---@param accessor neap.Accessor
---@param index table? looked in before `get` is called
---@return any proxy
function handles.redirect(proxy, accessor, index)
  local meta = debug.getmetatable(proxy)
  meta.__index = index and setmetatable(index, { __index = accessor.get }) or accessor.get
  meta.__newindex = accessor.set
  meta.__len = function(self) return length(accessor, self) end
  meta.__tostring = function() return "a view of " .. accessor.label end
  meta.__metatable = "neap view"
  by_proxy[proxy] = accessor
  return proxy
end

---@param accessor neap.Accessor
---@param index table? see handles.redirect
---@return any
function handles.proxy(accessor, index) return handles.redirect(newproxy(true), accessor, index) end

local function find(value)
  if type(value) ~= "cdata" then return by_proxy[value] end
  if ffi.istype(handles.Part, value) then return (current_accessor(value)) end
  if ffi.istype(handles.Reference, value) or ffi.istype(handles.Record, value) then return accessor_of(value) end
end

---The accessor of a view, or nil for anything else.
---@type fun(value: any): neap.Accessor?
handles.find = find

---The accessor of a list's view, and the view to give it.
---@param value any
---@return neap.Accessor?
---@return any
function handles.list_of(value)
  local accessor = find(value)
  if not (accessor and accessor.list) then return nil end
  if accessor.forward then return handles.list_of(accessor.forward()) end
  return accessor, value
end

---@param value any
---@return neap.Schema|neap.Group|nil
function handles.schema_of(value)
  local accessor = find(value)
  return accessor and accessor.schema
end

---@param value any
---@return neap.Field?
function handles.field_of(value)
  local accessor = find(value)
  return accessor and accessor.field
end

local PLACES = setmetatable({}, { __index = function(_, place) return place end })

---The keys of a view in order, and their number; or nil for anything else.
---@param value any
---@return any[]?
---@return integer
function handles.keys(value)
  local accessor = find(value)
  if not accessor then return nil, 0 end
  if accessor.list then return PLACES, #value end
  if accessor.keys then
    local keys = accessor.keys()
    return keys, #keys
  end
  if not accessor.listed then
    local members = accessor.schema and accessor.schema.members or {}
    accessor.listed = {}
    for i = 1, accessor.field and accessor.field.count or #members do
      accessor.listed[i] = accessor.field and i or members[i].key
    end
  end
  return accessor.listed, #accessor.listed
end

---A view's data in plain tables. Anything else comes back as it is.
---@param value any
---@return any
function handles.copy(value)
  local keys, count = handles.keys(value)
  if not keys then return value end
  local copy = {}
  for i = 1, count do
    copy[keys[i]] = handles.copy(value[keys[i]])
  end
  return copy
end

---As `copy`, for the view of a schema, a group, an array or a list. A view that an object field holds stays one.
---@param member any
---@param view any
---@return any
function handles.copy_member(member, view)
  if member.is_list then return handles.copy(view) end
  if not (member.members or member.is_array) then return view end
  local copy = {}
  for _, inner in ipairs(member.members or {}) do
    copy[inner.key] = handles.copy_member(inner, view[inner.key])
  end
  for i = 1, #view do
    copy[i] = view[i]
  end
  return copy
end

---Writes a whole list to the view of an array, or nothing if any of it is bad.
---@param view any
---@param list table
function handles.assign(view, list) find(view).assign(view, list) end

return handles
