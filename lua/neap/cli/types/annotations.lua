-- Reading the LuaLS annotations in the sources of the scripting API's loaded modules.
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local tables = require "neap.base.tables"

local annotations = {}

---@class neap.Annotated a function
---@field comment string[] the lines above it
---@field parameters string

---@class neap.Annotations
---@field types table<string, string> the lines of each class and alias, by its name after "neap."
---@field functions table<string, table<string, neap.Annotated>> by the table that they are in, then by name

local function read_source(found, source)
  local comment, class = {}, nil
  for line in source:gmatch "([^\n]*)\n" do
    local begun = line:match "^%-%-%-@class neap%.(%w+)" or line:match "^%-%-%-@alias neap%.(%w+)"
    class = begun or line:find "^%-%-%-@field" and class
    if class and not line:find "^%-%-%-@field private " then
      found.types[class] = (found.types[class] or "") .. line .. "\n"
    end
    local owner, name, parameters = line:match "^function (%w+)[.:]([%w_]+)%((.-)%)"
    if owner then
      found.functions[owner] = found.functions[owner] or {}
      found.functions[owner][name] = { comment = comment, parameters = parameters }
    end
    if line:find "^%-%-%-" then
      comment[#comment + 1] = line
    else
      comment = {}
    end
  end
end

---Makes fields of the methods of a class that a world's method returns. None has parameters.
local function add_methods(found, class)
  for _, name in ipairs(tables.sorted_keys(found.functions[class])) do
    local results = {}
    for _, line in ipairs(found.functions[class][name].comment) do
      results[#results + 1] = line:match "^%-%-%-@return (%S+)"
    end
    local field = ("---@field %s fun(self: neap.%s): %s\n"):format(name, class, table.concat(results, ", "))
    found.types[class] = found.types[class] .. field
  end
end

---@return neap.Annotations
function annotations.read()
  local found = { types = {}, functions = {} }
  for _, module in ipairs(tables.sorted_keys(package.loaded)) do
    local name = tostring(module) .. "."
    local path = name:find "^neap%." and not name:find "^neap%.cli%." and package.searchpath(module, package.path)
    if path and errors.is_own("@" .. path) then read_source(found, assert(files.read(path))) end
  end
  add_methods(found, "Snapshot")
  add_methods(found, "Step")
  return found
end

return annotations
