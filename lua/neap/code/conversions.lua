-- Library functions that convert a number to an integer, made to do it as on x86-64, where a NaN or a number out of
-- range becomes the least integer. ARM would take the nearest, and 0 for a NaN.
local errors = require "neap.base.errors"
local number = require("neap.base.numbers").of

local conversions = {}

local select, tonumber, unpack = select, tonumber, unpack
local gmatch = string.gmatch

---Whether this processor needs them.
conversions.ARE_NEEDED = jit.arch ~= "x64"

---The methods of strings that are among them.
conversions.METHODS = conversions.ARE_NEEDED and "find format match rep" or ""

-- The places of each function's integer arguments.
local INTEGERS = {
  select = { 1 },
  tonumber = { 2 },
  unpack = { 2, 3 },
  ["string.byte"] = { 2, 3 },
  ["string.find"] = { 3 },
  ["string.match"] = { 3 },
  ["string.rep"] = { 2 },
  ["string.sub"] = { 2, 3 },
  ["table.concat"] = { 3, 4 },
  ["table.move"] = { 2, 3, 4 },
  ["table.remove"] = { 2 },
  ["table.unpack"] = { 2, 3 },
}

local function is_beyond(value, limit)
  value = number(value)
  return value ~= nil and (value ~= value or value >= limit or value < -limit)
end

local function with_least(places, ...)
  local arguments = { ... }
  for _, at in ipairs(places) do
    if is_beyond(arguments[at], 2 ^ 31) then arguments[at] = -2 ^ 31 end
  end
  return unpack(arguments, 1, select("#", ...))
end

-- Each gets a prototype of its own, as in arithmetic.lua.
local WRAPPER = [[
local call, places, is_beyond, with_least = ...
return function(...)
  local a1, a2, a3, a4 = ...
  if %s then return call(with_least(places, ...)) end
  return call(...)
end]]

local function wrap(call, places)
  local tests = {}
  for i, at in ipairs(places) do
    tests[i] = ("is_beyond(a%d, 2 ^ 31)"):format(at)
  end
  local source = WRAPPER:format(table.concat(tests, " or "))
  return errors.generate(source, call, places, is_beyond, with_least)
end

local function any_beyond(...)
  for at = 1, select("#", ...) do
    if is_beyond((select(at, ...)), 2 ^ 31) then return true end
  end
end

local function formattable(...)
  local arguments, at = { ... }, 1
  for letter in gmatch(type((...)) == "string" and ... or "", "%%[-+ #%d.]*(.)") do
    if letter ~= "%" then
      at = at + 1
      local value = number(arguments[at])
      local is_unsigned = value and letter:find "[ouxX]" and value >= 2 ^ 63 and value < 2 ^ 64 + 2 ^ 63
      if letter == "c" and is_beyond(value, 2 ^ 31) then arguments[at] = 0 end
      if letter:find "[diouxX]" and is_beyond(value, 2 ^ 63) and not is_unsigned then arguments[at] = -2 ^ 63 end
    end
  end
  return unpack(arguments, 1, select("#", ...))
end

local stock_format, stock_char = string.format, string.char

local function format(...)
  if any_beyond(...) then return stock_format(formattable(...)) end
  return stock_format(...)
end

local function char(...)
  if not any_beyond(...) then return stock_char(...) end
  local places = {}
  for at = 1, select("#", ...) do
    places[at] = at
  end
  return stock_char(with_least(places, ...))
end

-- With a base, the result would be an integer, which has no -0.
local function to_number(...)
  local text, base = ...
  base = type(text) == "string" and number(base)
  if base and base >= 2 and base < 37 and text:find "^%s*%-" and tonumber(...) == 0 then return -1 / math.huge end
  return tonumber(...)
end

---Puts them among world code's own functions, round any that are there.
---@param own table<string, function> by name
function conversions.add_to(own)
  own.tonumber = to_number
  for name, places in pairs(INTEGERS) do
    local owner, member = name:match "^(%a+)%.(%a+)$"
    local call = own[name] or rawget(owner and require(owner) or _G, member or name)
    own[name] = call and wrap(call, places)
  end
  own["string.format"], own["string.char"] = format, char
end

return conversions
