-- Read-only copies of captured tables, and the library functions that make them pass for tables.
--
-- A Lua table can't refuse a write to an existing key, so a copy is a userdata proxy for a hidden table.
local adopt = require "neap.code.adopt"
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local order = require "neap.code.order"
local refusals = require "neap.sharing.refusals"
local tables = require "neap.base.tables"

local frozen = {}

local behind, thaw, gsub = tables.behind, tables.thaw, string.gsub
---@type table<table, any>
local in_front = setmetatable({}, { __mode = "kv" })

local function refuse_change()
  errors.fail "a captured table is read-only here, as each thread has a copy; keep that state in a component"
end

---An empty copy.
---@return any
function frozen.new()
  local copy, real = newproxy(true), {}
  local meta = getmetatable(copy)
  meta.__index, meta.__newindex, meta.__metatable = real, refuse_change, false
  meta.__len = function() return meta.length end
  meta.real, meta.length = real, 0
  behind[copy], in_front[real] = setmetatable({ real }, { __mode = "v" }), copy
  return copy
end

---Empties a copy, for the caller to fill again.
---@param copy any
---@param length integer the original's, which for a list with holes its entries don't decide
---@return table real
function frozen.empty(copy, length)
  local own = debug.getmetatable(copy)
  own.length = length
  tables.clear(own.real)
  return own.real
end

local OWN_KEYS = { __index = true, __newindex = true, __metatable = true, __len = true, __gc = true }

---Gives a copy the metamethods of another, which must be filled by now.
---@param copy any
---@param meta any nil for none
function frozen.set_metatable(copy, meta)
  local own, real = debug.getmetatable(copy), thaw(meta)
  debug.setmetatable(own.real, real)
  for _, side in ipairs { tables.raw_copy(own), real } do
    for key in next, side do
      if type(key) == "string" and key:find "^__" and not OWN_KEYS[key] then own[key] = real and rawget(real, key) end
    end
  end
  if meta then debug.getmetatable(meta).is_metatable = true end
end

---@param value any
---@return boolean
function frozen.is_metatable(value) return behind[value] ~= nil and debug.getmetatable(value).is_metatable == true end

local function reading(original)
  return function(first, ...) return original(thaw(first), ...) end
end

local function changing(original)
  return function(first, ...)
    if behind[first] then refuse_change() end
    return original(first, ...)
  end
end

local STAND_INS = {
  type = function(value)
    local kind = type(value)
    return kind == "userdata" and behind[value] and "table" or kind
  end,
  getmetatable = function(value)
    if type(value) == "string" then return nil end
    local meta = getmetatable(thaw(value))
    return in_front[meta] or meta
  end,
  setmetatable = changing(function(value, meta) return library.OWN.setmetatable(value, thaw(meta)) end),
  ["string.gsub"] = function(...)
    local text, pattern, with, most = ...
    if behind[with] then return gsub(text, pattern, thaw(with), most) end
    return gsub(...)
  end,
  ["table.move"] = function(from, first, last, at, to)
    if behind[to or from] then refuse_change() end
    return library.values["table.move"](thaw(from), first, last, at, to)
  end,
}
local READERS = [[ipairs next pairs rawget unpack
  table.concat table.foreach table.foreachi table.getn table.maxn table.unpack]]
for name in READERS:gmatch "%S+" do
  STAND_INS[name] = library.values[name] and reading(library.values[name])
end
for name in pairs(refusals.CHANGING) do
  STAND_INS[name] = STAND_INS[name] or changing(library.values[name])
end
adopt.tested[STAND_INS.next] = reading(order.any)

---This state's own function for a name from refusals.library_name.
---@param name string
---@return function
function frozen.library(name) return STAND_INS[name] or library.values[name] end

return frozen
