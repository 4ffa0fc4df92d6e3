-- A world's own `require`. The "scope" of a world is its script's globals and the modules loaded into them.
--
-- A module runs once for each world. One that the host has loaded itself stays the host's.
local adopt = require "neap.code.adopt"
local current = require "neap.code.current"
local environment = require "neap.code.environment"
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local library = require "neap.code.library"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"

---@class neap.Module
---@field value any
---@field folder string? the script's folder, if the module was found there
---@field texts table<string, string|false> of its file, and of any that it gave to dofile or loadfile
---@field defined table<string, any>? the globals that it assigned tables and functions to
---@field late integer? orders those that were first required after declaring
---@field needs table<string, true>? the modules that it required, if that was seen

---@class neap.Scope
---@field globals table
---@field modules table<string, neap.Module>
---@field home (fun(): string)? the script's folder
---@field script { path: string, text: string }? its file, if Neap has loaded one
---@field found table<string, any>? a copy of package.loaded from before the script began to load
---@field running neap.Module? what is running, while a script loads

---@class neap.State
---@field scope neap.Scope?
---@field on_module fun(state: neap.State, name: string, module: neap.Module, pack: string?)? one has been loaded

local modules = {}

---What Neap has put in package.loaded, for any world.
---@type table<string, any>
modules.published = setmetatable({}, { __mode = "v" })

-- LuaJIT's messages keep only the end of a long path. These are the whole paths, by that end.
---@type table<string, string>
modules.whole_paths = {}

---@param scope neap.Scope
---@param path string
---@return function chunk
---@return string text
function modules.compile(scope, path)
  file_watch.add(path)
  local short = debug.getinfo(assert(load("", "@" .. path)), "S").short_src
  if short ~= path then modules.whole_paths[short] = path end
  local chunk, problem, text = environment.compile(scope.globals, path)
  return chunk or error(problem, 0), text --[[@as string]]
end

---Whether a module is Neap's or LuaJIT's own, and so no world code.
---@param name string
---@return boolean
function modules.is_own(name) return name == "neap" or name:find "^neap[._]" ~= nil or name:find "^jit%." ~= nil end

---The file of a module in the script's folder. package.path can't hold a folder with "?" or ";" in its name.
---@param scope neap.Scope
---@param name string
---@return string? path
---@return string[] tried
function modules.find_beside(scope, name)
  local stem = scope.home and scope.home() .. name:gsub("%.", "/")
  local tried = stem and { stem .. ".lua", stem .. "/init.lua" } or {}
  for _, path in ipairs(tried) do
    if files.is_file(path) then return path, tried end
  end
  return nil, tried
end

---Runs a module's chunk, and notes in the module the globals that it has assigned tables and functions to.
---@param state neap.State|false|nil the world that gives it random numbers of its own, if it is to have those
---@param name string
---@param module neap.Module
---@param globals table
---@param chunk function
---@param argument any
---@return boolean ok
---@return any result or the error
function modules.run(state, name, module, globals, chunk, argument)
  local before = tables.raw_copy(globals)
  local ok, result
  if state then
    ok, result = pcall(current.call, state, { stream = "module " .. name, declares = true }, chunk, argument)
  else
    ok, result = pcall(chunk, argument)
  end
  module.defined = {}
  for key, value in next, globals do
    local is_new = type(key) == "string" and not (tables.PLAIN[type(value)] or rawequal(before[key], value))
    if is_new then module.defined[key] = value end
  end
  return ok, result
end

local function run(scope, state, name, chunk, module)
  local outer = scope.running
  module.needs, module.defined = outer and {}, {}
  scope.modules[name], scope.running, package.loaded[name] = module, outer and module, nil
  local ok, result = modules.run(state, name, module, scope.globals, chunk, name)
  scope.running = outer
  if not ok then
    scope.modules[name], package.loaded[name] = nil, nil
    error(result, 0)
  end
  if result == nil then result = package.loaded[name] end
  module.value = result == nil or result
  package.loaded[name], modules.published[name] = module.value, module.value
  if state.on_module then state.on_module(state, name, module) end
  return module.value
end

---Registers as a world module a table that a loading script put in package.loaded itself, as bundled Lua does.
---@param scope neap.Scope
---@param state neap.State
---@param name any
---@return boolean
function modules.claim(scope, state, name)
  local value = package.loaded[name]
  if not scope.found or type(name) ~= "string" or modules.is_own(name) then return false end
  if rawequal(scope.found[name], value) or rawequal(modules.published[name], value) then return false end
  if type(value) ~= "table" or (state.hosts or {})[value] or not reach.is_data(value) then return false end
  scope.modules[name], modules.published[name] = { value = value, texts = {}, defined = {} }, value
  return true
end

local function from_host(state, name, tried)
  local ok, result = pcall(require, name)
  if ok then return adopt.hosts(state, result) end
  for _, path in ipairs(tried) do
    file_watch.add(path)
  end
  local looked = tried[1] and ("%%0\n\tno file '%s'"):format(tried[1]:gsub("%%", "%%%%")) or "%0"
  if type(result) ~= "string" or not result:find "^module '" then error(result, 0) end
  error(result:gsub("^[^\n]*", looked), 3)
end

---@param scope neap.Scope
---@param name any
---@return any
function modules.require(scope, name)
  local state = current.state
  if type(name) ~= "string" or modules.is_own(name) or not state then return require(name) end
  if scope.running then scope.running.needs[name] = true end
  local module, loaded = scope.modules[name], package.loaded[name]
  if module and module.value == nil and loaded == nil then
    error(("loop or previous error loading module '%s'"):format(name), 2)
  end
  local is_hosts = loaded ~= nil and not rawequal(loaded, modules.published[name])
  if is_hosts and modules.claim(scope, state, name) then return loaded end
  local preload = not is_hosts and package.preload[name]
  local globals = type(preload) == "function" and reach.is_open(preload) and getfenv(preload)
  local is_own = library.names[globals] and globals ~= _G
  if is_hosts or preload and not is_own then return (adopt.hosts(not module and state, require(name))) end
  if module and loaded ~= nil then return module.value end
  if preload then return (run(scope, state, name, preload, { texts = {} })) end
  local beside, tried = modules.find_beside(scope, name)
  local path = beside or package.searchpath(name, package.path)
  if not path then return (from_host(state, name, tried)) end
  local chunk, text = modules.compile(scope, path)
  module = { folder = beside and files.absolute(scope.home()), texts = { [files.absolute(path)] = text } }
  return (run(scope, state, name, chunk, module))
end

---@return neap.Scope
function modules.new_scope()
  local scope = { modules = {} }
  scope.globals = environment.new {
    require = function(name) return modules.require(scope, name) end,
    note = function(path)
      if not scope.running then return end
      file_watch.add(path)
      scope.running.texts[files.absolute(path)] = files.is_file(path) and files.read(path) or false
    end,
  }
  return scope
end

---@param state neap.State
---@return neap.Scope
function modules.scope_of(state)
  state.scope = state.scope or modules.new_scope()
  return state.scope
end

---Globals for a pack outside the sandbox. It finds its own files first, as it would inside. Whatever else it requires
---is a module of the world that runs it.
---@param folder string
---@param require_own fun(name: string): any the pack's own module, or nil if it has none of that name
---@return table
function modules.pack_globals(folder, require_own)
  return environment.new {
    folder = folder,
    require = function(name)
      local is_taken = type(name) ~= "string" or modules.is_own(name) or library.stock[name]
      local own = not is_taken and require_own(name)
      if own then return own end
      if not current.state then return require(name) end
      return modules.require(modules.scope_of(current.state), name)
    end,
  }
end

return modules
