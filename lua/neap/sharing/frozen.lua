-- Read-only copies of captured tables, and the library functions that make them pass for tables.
--
-- A real table can't refuse a write to a key that it has, so a copy is a userdata in front of one.
local errors = require "neap.base.errors"
local library = require "neap.sharing.library"
local tables = require "neap.base.tables"

local frozen = {}

---@type table<any, table>
local behind = setmetatable({}, { __mode = "k" })
---@type table<table, any>
local in_front = setmetatable({}, { __mode = "kv" })

local function refuse_change()
  errors.fail "a captured table is read-only here, as each thread has a copy; keep that state in a component"
end

---An empty copy, and the table behind it for the caller to fill.
---@return any
---@return table
function frozen.new()
  local copy, real = newproxy(true), {}
  local meta = getmetatable(copy)
  meta.__index, meta.__newindex, meta.__metatable = real, refuse_change, false
  meta.__len = function() return #real end
  meta.real = real
  behind[copy], in_front[real] = setmetatable({ real }, { __mode = "v" }), copy
  return copy, real
end

local function thaw(value)
  local held = behind[value]
  return held and held[1] or value
end

---The table behind a copy. Anything else comes back as it is.
frozen.thaw = thaw

---Gives a copy the metamethods of another, which must be filled by now.
---@param copy any
---@param meta any
function frozen.set_metatable(copy, meta)
  local own, real = debug.getmetatable(copy), thaw(meta)
  setmetatable(thaw(copy), real)
  for key, method in pairs(real) do
    if type(key) == "string" and key:find "^__" and own[key] == nil and key ~= "__gc" then own[key] = method end
  end
end

local function reading(original)
  return function(first, ...) return original(thaw(first), ...) end
end

local function changing(original)
  return function(first, ...)
    if behind[first] then refuse_change() end
    return original(first, ...)
  end
end

local function in_key_order(given)
  local source = thaw(given)
  errors.expect(source, "table", "what pairs is given")
  local keys, at = tables.sorted_keys(source), 0
  return function()
    repeat
      at = at + 1
    until keys[at] == nil or rawget(source, keys[at]) ~= nil
    if keys[at] ~= nil then return keys[at], rawget(source, keys[at]) end
  end
end

local STAND_INS = {
  pairs = in_key_order,
  ipairs = reading(ipairs),
  rawget = reading(rawget),
  unpack = reading(unpack),
  ["table.concat"] = reading(table.concat),
  ["table.maxn"] = reading(table.maxn), -- luacheck: ignore
  type = function(value)
    local kind = type(value)
    return kind == "userdata" and behind[value] and "table" or kind
  end,
  getmetatable = function(value)
    if type(value) == "string" then return nil end
    local meta = getmetatable(thaw(value))
    return in_front[meta] or meta
  end,
  setmetatable = changing(function(value, meta) return setmetatable(value, thaw(meta)) end),
}

local made = {}

local function member(name, original)
  if library.REFUSED[name] then
    return function() errors.fail("%s could differ between threads; %s", name, library.REFUSED[name]) end
  end
  return STAND_INS[name] or library.CHANGING[name] and changing(original) or original
end

local function copy_library(name, original)
  if type(original) ~= "table" then return member(name, original) end
  local copy, real = frozen.new()
  for key, value in pairs(original) do
    real[key] = member(name .. "." .. key, value)
  end
  return copy
end

---This state's own value for a name from library.name_of.
---@param name string
---@return any
function frozen.library(name)
  if made[name] then return made[name] end
  local original = rawget(_G, name)
  for _, module in ipairs(library.MODULES) do
    if module == name then original = require(module) end
  end
  if original == nil then
    local owner, key = name:match "^(.*)%.([^.]*)$"
    return frozen.library(owner)[key]
  end
  made[name] = copy_library(name, original)
  return made[name]
end

return frozen
