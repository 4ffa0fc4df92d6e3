-- Decides what a body on another thread may capture, and why not. Each Lua state has its own standard library, so
-- library functions are sent by name.
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local reach = require "neap.code.reach"
local states = require "neap.data.state"

local refusals = {}

---The library functions that change their first argument.
refusals.CHANGING = { setmetatable = true, ["table.insert"] = true, ["table.remove"] = true, ["table.sort"] = true }

---The name by which another Lua state finds its own. A library table is copied, as a script may have added to it.
---@param value any
---@return string?
function refusals.library_name(value) return type(value) == "function" and library.names[value] or nil end

---@param value any
---@return string? name if it is part of the library, and refused
---@return string? advice
function refusals.of_library(value)
  local name = library.names[value]
  if name == "rawset" then return name, "it could change a captured table; assign plainly" end
  if library.reaches_outside(value) then return name, "do that in a system that is not parallel" end
end

---Why a value can't be copied to another Lua state, if it can't.
---@param value any not a plain one
---@param name string what the script calls it
---@return string?
function refusals.of_value(value, name)
  local kind, refused, advice = type(value), refusals.of_library(value)
  if refused then return ("it captures %s; %s"):format(refused, advice) end
  if rawequal(value, reach.COMPUTED) then
    return ("its global %s is computed by __index; give it a value first"):format(name)
  end
  if states.of(value) then return ("it captures %s, which is a world; use ctx instead"):format(name) end
  if marks.engine[value] then return ("it captures %s, which is Neap's own; use ctx instead"):format(name) end
  if kind == "table" or library.names[value] or kind == "function" and reach.is_open(value) then return nil end
  if kind == "function" then
    return ("it captures %s, a C function, which can't be copied; use a kernel instead"):format(name)
  end
  local instead = "copy what it needs into a table or a resource first"
  return ("it captures %s, a %s, which can't be shared between threads; %s"):format(name, kind, instead)
end

---One of the library's tables, without the C functions that a host has added to it.
---@param map table
---@return table
function refusals.shareable_part(map)
  local part = {}
  for key, value in next, map do
    if type(value) ~= "function" or not refusals.of_value(value, "") then part[key] = value end
  end
  return part
end

return refusals
