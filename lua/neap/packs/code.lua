-- Runs a pack's Lua files: in a sandbox, unless the pack is a standard one or is trusted.
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local modules = require "neap.code.modules"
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
  local self = { box = box, scripts = {}, own = { folder = folder, import = import } }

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
    if loaded[module] ~= nil then return loaded[module] end
    if running[module] then errors.fail('the pack\'s module "%s" requires itself; break the loop', module) end
    local chunk, problem = compile((module_path(module)))
    if not chunk then errors.fail("can't load the pack's module \"%s\": %s", module, problem) end
    running[module] = true
    local ok, result = pcall(assert(chunk), argument)
    running[module] = nil
    if not ok then error(result, 0) end
    loaded[module] = result == nil or result
    return loaded[module]
  end

  function self.own.require(module) return run_module(module, self.own) end

  function self.own.read(path)
    local whole = box and sandbox.path(box, path) or errors.name(path, "a file's path")
    if not whole:find "^/" then whole = folder .. "/" .. whole end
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

  self.globals = box and sandbox_globals.new(box, require_own) or modules.pack_globals(folder, require_own)
  return self
end

return code
