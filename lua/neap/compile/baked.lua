-- Where a world looks for the libraries that `neap bake` has built.
local files = require "neap.base.files"
local paths = require "neap.base.paths"

---@class neap.State
---@field script_files string[] the file that made the world, and those of the scripts that it has used

local baked = {}

---The name of the folder beside a script.
baked.FOLDER = "baked"

---The folders on disk to look in, in order.
---@param state neap.State
---@return string[]
function baked.folders(state)
  local folders = { state.options.baked }
  if state.scope and state.scope.home then folders[#folders + 1] = state.scope.home() .. baked.FOLDER end
  for _, script in ipairs(state.script_files) do
    if files.is_file(script) then folders[#folders + 1] = files.beside(script) .. baked.FOLDER end
  end
  return folders
end

---A library's bytes from a LÖVE game, whose scripts are named within the game's own folder or archive.
---@param state neap.State
---@param file string
---@return string?
function baked.read_from_love(state, file)
  local love = package.loaded["love.filesystem"]
  for _, script in ipairs(love and state.script_files or {}) do
    local bytes = love.read(("%s%s/%s"):format(paths.split(script), baked.FOLDER, file))
    if bytes then return bytes end
  end
end

return baked
