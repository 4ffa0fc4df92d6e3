-- Finding a pack's folder or library from a name or a path.
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local lfs = require "lfs"
local manifest = require "neap.packs.manifest"

local search = {}

---The folder of the script that is calling, unless the call comes from no file, as `--pack` does.
---@return string?
local function script_folder()
  local file = (errors.where() or ""):match "^(.*):%d+$"
  return file and files.is_file(file) and files.parent(file) or nil
end

---The folders to look in, in order, but for the installed packs.
---@param given string[]? the world's pack_path
---@return string[]
function search.folders(given)
  local folders, beside = { unpack(given or {}) }, script_folder()
  folders[#folders + 1] = beside and beside .. "/packs"
  for folder in (os.getenv "NEAP_PATH" or ""):gmatch "[^:]+" do
    folders[#folders + 1] = folder
  end
  return folders
end

local function with_installed(folders)
  local all, seen = {}, {}
  for i = 1, #folders + 1 do
    local folder = (folders[i] or files.HOME .. "/packs"):gsub("^%./(.)", "%1")
    if not seen[folder] then all[#all + 1] = folder end
    seen[folder] = true
  end
  return all
end

---@param name string
---@param folders string[]
---@return string? path absolute
function search.by_name(name, folders)
  for _, folder in ipairs(with_installed(manifest.STANDARD[name] and {} or folders)) do
    local path = folder .. "/" .. name
    if files.is_file(path .. "/pack.lua") then return files.real(path) end
    if files.is_file(path .. ".so") then return files.real(path .. ".so") end
  end
end

---A relative path is looked for beside the calling script, then in the working directory.
---@param path string
---@return string? path absolute
function search.by_path(path)
  local folder = script_folder()
  local beside = folder and path:sub(1, 1) ~= "/" and folder .. "/" .. path
  local found = files.real(beside and lfs.attributes(beside) and beside or path)
  return found and (found:gsub("/pack%.lua$", ""))
end

---The end of a message about a pack that wasn't found.
---@param name string
---@param folders string[]
---@return string
function search.hint(name, folders)
  local known, all = {}, with_installed(folders)
  for _, folder in ipairs(all) do
    if files.is_folder(folder .. "/" .. name) then return ("%s/%s has no pack.lua"):format(folder, name) end
    for _, entry in ipairs(files.list(folder)) do
      if files.is_file(("%s/%s/pack.lua"):format(folder, entry)) then known[entry] = true end
    end
  end
  local nearest = errors.suggest(name, known):match "^; did you mean.*"
  return ("it is not in %s%s"):format(
    table.concat(all, ", "),
    nearest or "; put it there, or add its place to NEAP_PATH"
  )
end

return search
