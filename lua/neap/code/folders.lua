-- Where world code finds a file that it reads by a relative path: beside the script, or in the working directory.
local current = require "neap.code.current"
local disk = require "neap.base.disk"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local paths = require "neap.base.paths"

local folders = {
  ---Called with the path of each file of data that Neap looks for on a world's behalf, and whether its code spelt that.
  ---@type fun(path: string, is_spelt: boolean?)?
  on_data = nil,
}

---The script that is calling, unless the call comes from no file, as `--pack` does. LÖVE names a file from the top of
---the game. If that is an archive, this is the archive.
---@return string?
function folders.calling_script()
  local file = errors.calling_file()
  local love = package.loaded["love.filesystem"]
  local game = file and love and love.getRealDirectory(file)
  if game then return files.is_folder(game) and game .. "/" .. file or game end
  return file and files.is_file(file) and file or nil
end

---The folder of the pack that calls, or of the script; or, if Neap has loaded none, that of the file which calls.
---@param state neap.State
---@return string prefix
---@return boolean is_packs
function folders.home(state)
  local pack = state.packs.loaded[state.packs.scripts[errors.calling_file()] or state.pack]
  if pack and pack.folder then return pack.folder .. "/", true end
  if state.scope and state.scope.home then return state.scope.home(), false end
  local script = folders.calling_script()
  return script and files.beside(script) or "", false
end

---For Lua's own functions, which look in the working directory first: the file beside the script, if only that exists.
---@param path any
---@return string?
function folders.beside(path)
  if not current.state or type(path) ~= "string" or paths.is_absolute(path) or disk.attributes(path) then return nil end
  local beside = paths.normal(folders.home(current.state) .. path)
  return files.is_file(beside) and beside or nil
end

---One of `io`'s functions that take a path first, made to read what is `beside` too.
---@param call function
---@param has_mode boolean
---@return function
function folders.reading(call, has_mode)
  return function(...)
    local path, mode = ...
    local only_reads = not has_mode or mode == nil or type(mode) == "string" and not mode:find "[wa+]"
    local beside = only_reads and folders.beside(path)
    if not beside then return call(...) end
    if folders.on_data then folders.on_data(beside) end
    return call(beside, select(2, ...))
  end
end

return folders
