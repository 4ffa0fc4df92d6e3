-- `neap types`: writes what lua-language-server needs to complete and check a script.
local annotations = require "neap.cli.types.annotations"
local api = require "neap.cli.types.api"
local data = require "neap.cli.types.data"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local paths = require "neap.base.paths"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local text = require "neap.base.text"

local types = {}

local FOLDER = "neap-types"
local MARK = "-- Written by `neap types`, which replaces it on each run.\n"
local SETTINGS = ([[
  "runtime.version": "LuaJIT",
  "runtime.plugin": "%s/plugin.lua",
  "workspace.library": ["%s"]
]]):format(FOLDER, FOLDER)

local function existing_folder(path)
  if files.is_folder(path) then return path end
  return nil, ("--into must be a folder that exists, not '%s'"):format(path)
end

---@param parser any
function types.declare(parser)
  local command = parser:command("types", "Write editor definitions of a script's components, for lua-language-server.")
  script.declare(command)
  command
    :option("--into", "The folder that the editor opens. (default: the script's)")
    :argname("DIR")
    :convert(existing_folder)
end

local function write_all(folder, contents)
  for name in pairs(contents) do
    local old = files.read(folder .. "/" .. name)
    if old and old ~= "" and not old:gsub("\r", ""):find(MARK, 1, true) then
      error(("%s/%s was not written by neap types; move it away, and run this again"):format(folder, name), 0)
    end
  end
  files.make_folder(folder)
  for name, content in pairs(contents) do
    files.write(folder .. "/" .. name, MARK .. content)
  end
end

local say = text.say

local function configure(root)
  for _, name in ipairs { ".luarc.json", ".luarc.jsonc" } do
    local path = root .. "/" .. name
    if disk.symlinkattributes(path) then
      if (files.read(path) or ""):find(FOLDER .. "/plugin.lua", 1, true) then return end
      say("%s is yours, so it is left as it is. Add these to it:", path)
      return io.stdout:write(SETTINGS)
    end
  end
  files.write(root .. "/.luarc.json", "{\n" .. SETTINGS .. "}\n")
  say("wrote %s/.luarc.json; open that folder in your editor, and trust the plugin when it asks", root)
end

---@param args table
---@return integer code
function types.run(args)
  local root = (args.into or files.parent(args.script)):gsub("/+$", "")
  -- plugin.lua derives the same name from the script's path.
  local stem = data.word((paths.name(args.script):gsub("%.lua$", "")))
  -- Only the annotations of loaded modules are read.
  require "neap.drawing.camera"
  require "neap.drawing.layers"
  require "neap.lockstep"
  local prefix, found = "neap." .. stem .. ".", annotations.read()
  local definitions = script.with_world(args, { threads = 1 }, function(world)
    script.check_params(world)
    local state = states.open(world, "plan")
    return "---@meta _\n\n" .. data.render(state, prefix) .. api.render(state, prefix, found)
  end)
  write_all(root .. "/" .. FOLDER, {
    [stem .. ".d.lua"] = definitions,
    ["neap.lua"] = api.module(prefix, found),
    ["neap.lockstep.d.lua"] = api.lockstep(found),
    ["plugin.lua"] = assert(files.read(assert(package.searchpath("neap.cli.types.plugin", package.path)))),
  })
  say("wrote %s/%s/%s.d.lua", root, FOLDER, stem)
  configure(root)
  return 0
end

return types
