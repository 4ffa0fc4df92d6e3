-- Runs a pack's Lua files: in a sandbox, unless the pack is a standard one or is trusted.
local current = require "neap.code.current"
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local modules = require "neap.code.modules"
local paths = require "neap.base.paths"
local sandbox = require "neap.code.sandbox"
local sandbox_globals = require "neap.code.sandbox_globals"

---What each of a pack's files gets as `...`.
---@class neap.OwnPack
---@field folder string
---@field require fun(name: string): any runs one of the pack's modules, once
---@field read fun(path: string): string one of its files
---@field import fun(name: string): table? the `exports` of a pack that it depends on

---@class neap.PackCode
---@field own neap.OwnPack
---@field globals table
---@field scripts string[] the files that it has run or read
---@field modules table<string, neap.Module> those that it has required
---@field require fun(name: string, is_member: boolean): any as `pack.require` would, or else `require`
---@field box neap.Box? if it is sandboxed
---@field run fun(): any runs pack.lua

local code = {}

---@param name string the pack's, as far as it is known
---@param folder string with no links in its path
---@param import fun(name: string): table?
---@param is_sandboxed boolean
---@return neap.PackCode
function code.new(name, folder, import, is_sandboxed)
  local box, loaded, running, noted = is_sandboxed and { name = name, folder = folder } or nil, {}, {}, {}
  local self = { box = box, scripts = {}, modules = loaded, own = { folder = folder, import = import } }

  local function note(path)
    if not noted[path] then table.insert(self.scripts, path) end
    noted[path] = true
  end

  local function compile(path)
    local chunk, problem = (box and sandbox_globals or environment).compile(self.globals, path)
    if chunk then note(path) end
    return chunk, problem
  end

  local function module_path(module)
    local stem = ("%s/%s"):format(folder, (errors.name(module, "a module's name"):gsub("%.", "/")))
    for _, path in ipairs { stem .. ".lua", stem .. "/init.lua" } do
      if files.is_file(box and sandbox.path(box, path) or path) then return path, true end
    end
    return stem .. ".lua", false
  end

  local function run_module(module, argument)
    if loaded[module] then return loaded[module].value end
    if running[module] then errors.fail('the pack\'s module "%s" requires itself; break the loop', module) end
    local chunk, problem = compile((module_path(module)))
    if not chunk then errors.fail("can't load the pack's module \"%s\": %s", module, problem) end
    ---@cast chunk function
    local state, record = current.state, { texts = {} }
    running[module] = true
    -- A load runs a module again that was first required after declaring, so it has random numbers of its own.
    local late_in = state and state.variables.depth == 0 and state
    local ok, result = modules.run(late_in, module, record, self.globals, chunk, argument)
    running[module] = nil
    if not ok then error(result, 0) end
    loaded[module], record.value = record, result == nil or result
    for _, pack in ipairs(state and state.packs and state.packs.order or {}) do
      if state and pack.modules == loaded then state.on_module(state, module, record, pack.name) end
    end
    return record.value
  end

  function self.own.require(module) return run_module(module, self.own) end

  function self.own.read(path)
    local whole = box and sandbox.path(box, path) or errors.name(path, "a file's path")
    whole = paths.join(folder, whole)
    file_watch.add(whole)
    if environment.on_read then environment.on_read(whole) end
    local text, problem = files.read(whole)
    if not text then errors.fail("pack.read can't read %s", problem) end
    note(whole)
    return text
  end

  function self.run()
    local chunk, problem = compile(folder .. "/pack.lua")
    return (chunk or error(problem, 0))(self.own)
  end

  local function require_own(module)
    if loaded[module] ~= nil or select(2, module_path(module)) then return run_module(module, module) end
  end

  function self.require(module, is_member) return run_module(module, is_member and self.own or module) end

  self.globals = box and sandbox_globals.new(box, require_own) or modules.pack_globals(folder, require_own)
  return self
end

return code
