-- The files of a script: compiling them, and finding and running its modules.
--
-- A module runs again if its file has changed, or if it requires one that runs again. Like
-- package.loaded, all this is the Lua state's and no world's.
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local stamps = require "neap.reload.stamps"
local tables = require "neap.base.tables"

---@class neap.Module
---@field folder string? the script's that it was found beside
---@field texts table<string, string|false> of its file, and of any that it gave to dofile or loadfile
---@field needs table<string, true>? the modules that it required, if that was seen

local sources = {}

---@type table<string, neap.Module>
local modules = {}

-- LuaJIT's messages keep only the end of a long path. These are the whole paths, by that end.
---@type table<string, string>
local whole_paths = {}

---@type (fun(): string)? the folder of the latest script
local home
---@type neap.Module? what is running, while a script loads
local running

---A function that gives the path as it was written, or from the root once the working directory has moved.
---@param path string
---@return fun(): string
function sources.anchor(path)
  local whole = files.absolute(path)
  return function() return files.absolute(path) == whole and path or whole end
end

---@param script string
---@return string folder absolute
function sources.packs_beside(script) return files.absolute(files.beside(script) .. "packs") end

---An error as text, with whole paths.
---@param problem any
---@return string
function sources.explain(problem)
  if type(problem) == "table" and not getmetatable(problem) and problem.message then problem = problem.message end
  local message = tostring(problem)
  for short, path in pairs(whole_paths) do
    message = message:gsub(short:gsub("%p", "%%%0"), function() return path end)
  end
  return message
end

---@param path string
---@return function chunk
---@return string text
function sources.compile(path)
  stamps.note(path)
  local text, problem = files.read(path)
  if not text then error("can't open " .. problem, 0) end
  local short = debug.getinfo(assert(load("", "@" .. path)), "S").short_src
  if short ~= path then whole_paths[short] = path end
  local chunk, fault = files.compile(text, path)
  return chunk or error(fault, 0), text
end

local function is_own(name) return name == "neap" or name:find "^neap[._]" end

local function places(name)
  local stem = assert(home)() .. name:gsub("%.", "/")
  return stem .. ".lua", stem .. "/init.lua"
end

local function find_beside(name)
  local file, init = places(name)
  return files.is_file(file) and file or files.is_file(init) and init or nil
end

-- A searcher, as package.path can't hold a folder with "?" or ";" in its name.
local function search(name)
  if is_own(name) then return nil end
  local beside = find_beside(name)
  local path = beside or running and package.searchpath(name, package.path)
  if not path then
    local file, init = places(name)
    stamps.note(file)
    stamps.note(init)
    return ("\n\tno file '%s'"):format(file)
  end
  local chunk, text = sources.compile(path)
  return function(...)
    local outer, folder = running, beside and files.absolute(assert(home)())
    modules[name] = { folder = folder, texts = { [files.absolute(path)] = text }, needs = outer and {} }
    running = outer and modules[name]
    local ok, result = pcall(chunk, ...)
    running = outer
    if ok then return result end
    -- Or `require` would refuse it for good.
    package.loaded[name], modules[name] = nil, nil
    error(result, 0)
  end
end

local function has_changed(module)
  if module.folder and module.folder ~= files.absolute(assert(home)()) then return true end
  for path, text in pairs(module.texts) do
    if (files.read(path) or false) ~= text then return true end
  end
  return false
end

---The modules beside the script that the host loaded itself, and whether each was written since `born`.
local function strangers(script, born)
  local found = {}
  for name, value in pairs(package.loaded) do
    local unknown = type(name) == "string" and not (is_own(name) or modules[name] or rawget(_G, name) == value)
    local path = unknown and find_beside(name)
    if path and files.real(path) ~= files.real(script) then found[name] = stamps.changed_at(path) >= born end
  end
  return found
end

local function needs_any(module, stale)
  for name in pairs(stale) do
    if not (module and module.needs) or module.needs[name] then return true end
  end
  return false
end

local function find_stale(script, born)
  local stale, others = {}, {}
  for name, changed in pairs(born and strangers(script, born) or {}) do
    (changed and stale or others)[name] = true
  end
  for name, module in pairs(modules) do
    (has_changed(module) and stale or others)[name] = true
  end
  repeat
    local grown = false
    for name in pairs(others) do
      if needs_any(modules[name], stale) then
        stale[name], others[name], grown = true, nil, true
      end
    end
  until not grown
  return stale
end

local function noting_file(call)
  return function(path, ...)
    if running and type(path) == "string" then
      stamps.note(path)
      running.texts[files.absolute(path)] = files.is_file(path) and files.read(path) or false
    end
    return call(path, ...)
  end
end

local NOTING = {
  dofile = noting_file,
  loadfile = noting_file,
  require = function(call)
    return function(name)
      if running and type(name) == "string" then running.needs[name] = true end
      return call(name)
    end
  end,
}

local function while_noting(body)
  local outer, plain, noting = running, {}, {}
  for name, make in pairs(NOTING) do
    plain[name], noting[name] = _G[name], make(_G[name])
    rawset(_G, name, noting[name])
  end
  running = { texts = {}, needs = {} }
  local ok, problem = pcall(body)
  running = outer
  for name in pairs(NOTING) do
    if _G[name] == noting[name] then rawset(_G, name, plain[name]) end
  end
  return ok, problem
end

local function run_script(path)
  local script = sources.compile(path)()
  if type(script) == "function" then return script end
  local message = "%s: a script must return a function(world), not %s; end it with `return function(world) … end`"
  error(message:format(path, errors.show(script)), 0)
end

---Runs a script's file with its modules as they are now, and gives what it returns to `use`. If either
---fails, the modules are as they were.
---@param path string
---@param born number? if the host may have required some of them itself: when its world was made
---@param use fun(script: function)
---@return fun() undo puts back the modules that were run again
function sources.load(path, born, use)
  if not home then table.insert(package.loaders, 2, search) end
  local old_home, values, records = home, {}, tables.shallow(modules)
  home = sources.anchor(files.beside(path))
  local stale = find_stale(path, born)
  for name in pairs(stale) do
    values[name], package.loaded[name], modules[name] = package.loaded[name], nil, nil
  end
  local function undo()
    for name in pairs(modules) do
      if not records[name] then package.loaded[name] = nil end
    end
    for name in pairs(stale) do
      package.loaded[name] = values[name]
    end
    home, modules = old_home or home, records
  end
  local ok, problem = while_noting(function() use(run_script(path)) end)
  if not ok then undo() end
  if not ok then error(problem, 0) end
  for name in pairs(stale) do
    if not records[name] and package.loaded[name] == nil then package.loaded[name] = values[name] end
  end
  return undo
end

return sources
