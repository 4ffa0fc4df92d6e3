-- Plain data as bytes, for messages and tasks' inputs. Equal values give equal bytes, as they are hashed.
local buffer = require "string.buffer"
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local numbers = require "neap.base.numbers"
local tables = require "neap.base.tables"

local plain = {}

local DEPTH_LIMIT, SIZE_LIMIT = 100, 2 ^ 24
local PLAIN = tables.PLAIN
local scratch = buffer.new()

local function encode(value) scratch:encode(type(value) == "number" and numbers.canonical(value) or value) end

local function put(value, what, depth)
  value = tables.thaw(value)
  if type(value) ~= "table" then value = handles.copy(value) end
  local kind = type(value)
  if #scratch > SIZE_LIMIT then errors.fail("%s is over %d bytes; split it", what, SIZE_LIMIT) end
  if PLAIN[kind] then
    encode(false)
    return encode(value)
  end
  if kind ~= "table" then
    errors.fail("%s holds a %s; it must be plain data: numbers, strings, booleans and tables of them", what, kind)
  end
  if depth > DEPTH_LIMIT then errors.fail("%s nests over %d deep; does a table hold itself?", what, DEPTH_LIMIT) end
  local keys = tables.sorted_keys(value)
  encode(#keys)
  for _, key in ipairs(keys) do
    if not PLAIN[type(key)] then errors.fail("%s has a %s as a key; use numbers or strings", what, type(key)) end
    encode(key)
    put(rawget(value, key), what, depth + 1)
  end
end

local function take()
  local count = scratch:decode()
  if not count then return (scratch:decode()) end
  local value = {}
  for _ = 1, count do
    local key = scratch:decode() --[[@as any]]
    value[key] = take()
  end
  return value
end

---@param value any
---@param what string for messages
---@return string
function plain.pack(value, what)
  scratch:reset()
  put(value, what, 1)
  return (scratch:tostring())
end

---@param bytes any a pointer
---@param size any
---@return any
function plain.unpack(bytes, size)
  scratch:reset():putcdata(bytes, size)
  return (take())
end

return plain
