-- Runs a script's file for a load or a reload, and reruns the modules that are out of date.
--
-- A module runs again if its file has changed, or if it requires one that runs again.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local modules = require "neap.code.modules"
local tables = require "neap.base.tables"
local variables = require "neap.variables"

local sources = {}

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
  for short, path in pairs(modules.whole_paths) do
    message = message:gsub(short:gsub("%p", "%%%0"), function() return path end)
  end
  return message
end

local function has_changed(scope, module)
  if module.folder and module.folder ~= files.absolute(scope.home()) then return true end
  for path, text in pairs(module.texts) do
    if (files.read(path) or false) ~= text then return true end
  end
  return false
end

---The modules in the script's folder that the host loaded itself, and whether each has been modified since
---`created_at`.
local function host_modules(scope, script, created_at)
  local found = {}
  for name, value in pairs(package.loaded) do
    local is_known = type(name) ~= "string" or modules.is_own(name) or rawequal(modules.published[name], value)
    local path = not (is_known or scope.modules[name] or rawget(_G, name) == value) and modules.find_beside(scope, name)
    if path and files.real(path) ~= files.real(script) then found[name] = file_watch.changed_at(path) >= created_at end
  end
  return found
end

local function needs_any(module, stale)
  for name in pairs(stale) do
    if not (module and module.needs) or module.needs[name] then return true end
  end
  return false
end

local function find_stale(scope, script, created_at)
  local stale, others = {}, {}
  for name, changed in pairs(created_at and host_modules(scope, script, created_at) or {}) do
    (changed and stale or others)[name] = true
  end
  for name, module in pairs(scope.modules) do
    (has_changed(scope, module) and stale or others)[name] = true
  end
  repeat
    local grown = false
    for name in pairs(others) do
      if needs_any(scope.modules[name], stale) then
        stale[name], others[name], grown = true, nil, true
      end
    end
  until not grown
  return stale
end

local function run_script(state, path)
  local how = { stream = "file", declares = true, deadlines = state.deadlines or current.SETUP_DEADLINES }
  local chunk, text = modules.compile(state.scope, path)
  local script = variables.declare(state, how, chunk)
  for name in pairs(package.loaded) do
    modules.claim(state.scope, state, name)
  end
  if type(script) == "function" then return script, text end
  local message = "%s: a script must return a function(world), not %s; end it with `return function(world) … end`"
  error(message:format(path, errors.show(script)), 0)
end

---Runs a script's file, and gives what it returns to `use`. If either fails, the modules are as they were.
---@param state neap.State
---@param path string
---@param created_at number? when the world was made, if the host may have required some of the modules itself
---@param use fun(script: function)
---@return fun() undo puts back the modules that were run again
function sources.load(state, path, created_at, use)
  local scope = modules.scope_of(state)
  local old_home, values, records = scope.home, {}, tables.shallow(scope.modules)
  local old_script = scope.script
  scope.home = sources.anchor(files.beside(path))
  local stale = find_stale(scope, path, created_at)
  for name in pairs(stale) do
    values[name], package.loaded[name], scope.modules[name] = package.loaded[name], nil, nil
  end
  local function undo()
    for name in pairs(scope.modules) do
      if not records[name] then package.loaded[name] = nil end
    end
    for name in pairs(stale) do
      package.loaded[name], modules.published[name] = values[name], records[name] and values[name]
    end
    scope.home, scope.modules, scope.script = old_home or scope.home, records, old_script
  end
  scope.running, scope.found = { texts = {}, needs = {} }, tables.shallow(package.loaded)
  local ok, problem = pcall(function()
    local script, text = run_script(state, path)
    use(script)
    scope.script = { path = path, text = text }
  end)
  scope.running, scope.found = nil, nil
  if not ok then undo() end
  if not ok then error(problem, 0) end
  for name in pairs(stale) do
    if not records[name] and package.loaded[name] == nil then package.loaded[name] = values[name] end
  end
  return undo
end

---As `load`, if the world has no script's file yet. A further one shares the first's folder and modules.
---@param state neap.State
---@param path string
---@param use fun(script: function)
function sources.add(state, path, use)
  if not files.is_file(path) then errors.fail("can't use %s: there is no such file", errors.show(path)) end
  local scope = modules.scope_of(state)
  if scope.script or scope.running or current.state == state then
    use((run_script(state, path)))
  else
    sources.load(state, path, nil, use)
  end
end

return sources
