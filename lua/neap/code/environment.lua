-- Makes the global environment of a script or a pack, which has its own copy of the standard library, and compiles Lua
-- to run in it.
local adopt = require "neap.code.adopt"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local folders = require "neap.code.folders"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local paths = require "neap.base.paths"
local powers = require "neap.code.powers"
local tables = require "neap.base.tables"

local environment = {
  ---Called with the path of each file of Lua that is read for a world, and whether its code spelt that path.
  ---@type fun(path: string, is_spelt: boolean?)?
  on_read = nil,
}

local STRING_COPY
local from_sandbox = {}

-- A string's methods are in the stock table, so what is added to a copy goes there too. A sandboxed pack may only add
-- functions, and may not replace the game's.
local function publish(copy, key, value)
  rawset(copy, key, value)
  if not rawequal(debug.getmetatable(copy), STRING_COPY) then
    if type(key) ~= "string" or type(value) ~= "function" or rawget(string, key) ~= from_sandbox[key] then return end
    from_sandbox[key] = value
  end
  if not library.values["string." .. tostring(key)] then rawset(string, key, value) end
end

STRING_COPY = marks.put("engine", { __index = string, __newindex = publish })
---The metatable of a sandboxed pack's `string`, which doesn't lead to the stock table.
environment.SANDBOXED_STRING = marks.put("engine", { __newindex = publish })

---Copies the environment's `string` functions to the stock table again, since __newindex misses a key that is
---reassigned.
---@param globals table
function environment.publish_methods(globals)
  local copy = rawget(globals, "string")
  for key, value in next, debug.getmetatable(copy) == STRING_COPY and copy or {} do
    publish(copy, key, value)
  end
end

local function copy_library(globals)
  for _, name in ipairs(library.FUNCTIONS) do
    globals[name] = library.OWN[name] or rawget(_G, name)
  end
  for _, owner in ipairs(library.TABLES) do
    local copy = tables.shallow(library.values[owner])
    for name in pairs(copy) do
      local is_added = owner == "string" and not library.values["string." .. tostring(name)]
      copy[name] = not is_added and (library.OWN[owner .. "." .. name] or copy[name]) or nil
    end
    globals[owner], library.names[copy] = copy, owner
  end
  setmetatable(globals.string, STRING_COPY)
end

---Makes world code of what `load` returned.
---@param globals table
---@param chunk function?
---@param problem string?
---@return any chunk
---@return any problem
function environment.adopt(globals, chunk, problem)
  if not chunk then return nil, problem end
  local ok, result = pcall(adopt.chunk, setfenv(chunk, globals))
  if ok then return result end
  return nil, result
end

---Compiles a file as world code.
---@param globals table
---@param path string
---@param mode "t"|nil to refuse bytecode
---@return function? chunk
---@return string? problem
---@return string? text
function environment.compile(globals, path, mode)
  if environment.on_read then environment.on_read(path) end
  local text, problem = files.read(path)
  if not text then return nil, "can't open " .. problem end
  local chunk, fault = environment.adopt(globals, files.compile(powers.fold(text), path, mode))
  return chunk, fault, text
end

-- Lua 5.1's `module`, with these globals in place of the host's.
local function make_module(globals)
  return function(name, ...)
    local members = globals
    for part in name:gmatch "[^.]+" do
      if rawget(members, part) == nil then rawset(members, part, {}) end
      members = rawget(members, part)
    end
    members._M, members._NAME, members._PACKAGE = members, name, name:match "^.*%." or ""
    package.loaded[name] = members
    setfenv(2, members)
    for _, option in ipairs { ... } do
      if option == package.seeall then
        setmetatable(members, { __index = globals })
      else
        option(members)
      end
    end
  end
end

---@class neap.Loader
---@field require fun(name: any): any
---@field note fun(path: string)? called before `dofile` or `loadfile` reads a file
---@field folder string? where those two look for a relative path first

local function add_loaders(globals, loader)
  -- These call one another as locals, since a script may have a global `load` of its own.
  local function load_text(source, name, mode, given)
    return environment.adopt(given or globals, powers.load(source, name, mode))
  end
  local function load_file(path, mode, given)
    local own = loader.folder and type(path) == "string" and paths.join(loader.folder, path)
    path = own and files.is_file(own) and own or path
    local beside = folders.beside(path)
    if beside and environment.on_read then environment.on_read(path, true) end
    path = beside or path
    if type(path) == "string" and loader.note then loader.note(path) end
    if type(path) == "string" and environment.on_read then environment.on_read(path, true) end
    local text = type(path) == "string" and files.read(path)
    if text then return load_text(text, "@" .. path, mode, given) end
    return environment.adopt(given or globals, disk.loadfile(path, mode))
  end
  globals.load, globals.loadfile = load_text, load_file
  function globals.loadstring(...) return load_text(...) end
  function globals.dofile(path)
    local chunk, problem = load_file(path)
    if not chunk then error(problem, 0) end
    return chunk()
  end
  function globals.getfenv(level)
    if level == 0 then return globals end
    return getfenv(level)
  end
  local copies = tables.shallow(globals)
  function globals.require(name)
    if name == "_G" or library.names[copies[name]] == name and type(copies[name]) == "table" then
      return copies[name]
    end
    if name == "table.new" or name == "table.clear" then copies.table[name:match "%a+$"] = require(name) end
    return loader.require(name)
  end
  globals.module = make_module(globals)
end

---New globals. A name that they lack is looked for among the host's.
---@param loader neap.Loader
---@return table
function environment.new(loader)
  local globals = { _VERSION = _VERSION, package = package }
  globals._G = globals
  copy_library(globals)
  add_loaders(globals, loader)
  for _, name in ipairs { "load", "loadstring", "loadfile", "dofile", "getfenv", "require", "module", "_G" } do
    library.names[globals[name]] = name
  end
  return setmetatable(globals, { __index = _G })
end

return environment
