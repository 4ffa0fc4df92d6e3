-- The functions of Lua's library that the compiler knows. The other files of this folder define them.
local forms = require "neap.math"
local marks = require "neap.data.marks"
local runtime = require "neap.code.library"
local names = runtime.names

local library = {}

---By the names of code/library.lua.
---@type table<string, neap.Object>
local known = {}

-- LuaJIT's functions that a script must require.
local EXTENSIONS = { [require "table.new"] = "table.new", [require "table.clear"] = "table.clear" }

local MODULES = { math = true, bit = true, io = true, string = true, table = true, ["neap.math"] = true }

---`wanted` is how many results the caller takes, or nil for all.
---@param name string
---@param call fun(checker: neap.Checker, arguments: neap.Results, wanted: integer?): neap.Results?
---@param counts_arguments boolean? it tells a nil from no argument
function library.define(name, call, counts_arguments)
  known[name] = { label = name, type = "function", call = call, counts_arguments = counts_arguments }
end

---The name that a function or table has in the library, if it is the library's.
---@param value any
---@return string?
function library.name_of(value) return names[value] end

-- Scripts and hosts replace these, to capture or silence output.
local REPLACED = { print = true, ["io.write"] = true }

---Whether a value is the library's, and the variable of this name is taken to keep it throughout a step.
---@param value any
---@param name string
---@return boolean
function library.is_steady(value, name)
  return names[value] ~= nil and not (REPLACED[names[value]] or runtime.is_assigned(name))
end

---The object for a function or a module that the compiler knows.
---@param value any
---@return neap.Object?
function library.find(value)
  if marks.module[value] then return { label = "neap", members = { math = forms } } end
  local name = names[value] or EXTENSIONS[value]
  return MODULES[name] and { label = name, members = value } or known[name]
end

return library
