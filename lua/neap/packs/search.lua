-- Finding a pack's folder or library from a name or a path.
local disk = require "neap.base.disk"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local calling_script = require("neap.code.folders").calling_script
local manifest = require "neap.packs.manifest"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local versions = require "neap.packs.versions"

local search = {}

---The folders to look in, in order, but for the installed packs.
---@param given string[]? the world's pack_path
---@return string[]
function search.folders(given)
  local folders, script = { unpack(given or {}) }, calling_script()
  folders[#folders + 1] = script and files.parent(script) .. "/packs"
  for _, folder in ipairs(paths.list(disk.getenv "NEAP_PATH" or "")) do
    folders[#folders + 1] = folder
  end
  return folders
end

local function with_installed(folders)
  local all, seen = {}, {}
  for i = 1, #folders + 1 do
    local folder = paths.normal(folders[i] or files.HOME .. "/packs"):gsub("^%./(.)", "%1")
    if not seen[folder] then all[#all + 1] = folder end
    seen[folder] = true
  end
  return all
end

---By folder and then by name, the zips and the folders with versions in their names.
---@alias neap.Listings table<string, table<string, { file: string, stem: string, version: string? }[]>>

---Those with no version in their names come first, then the latest. A folder comes before its zip.
local function is_preferred(a, b)
  if (a.version == nil) ~= (b.version == nil) then return not a.version end
  if a.version and versions.is_later(a.version, b.version) then return true end
  if a.version and versions.is_later(b.version, a.version) then return false end
  return a.file < b.file
end

local function list_by_name(folder)
  local listing = {}
  local function add(name, entry)
    listing[name] = listing[name] or {}
    table.insert(listing[name], entry)
    table.sort(listing[name], is_preferred)
  end
  for _, file in ipairs(files.list(folder)) do
    local name, version, stem = versions.split(file)
    if stem ~= file then add(stem, { file = file, stem = stem }) end
    if version then add(name, { file = file, stem = stem, version = version }) end
  end
  return listing
end

---The folders, libraries and zips that a name may mean, the best first. Each path is absolute.
---@param name string
---@param folders string[]
---@param listings neap.Listings what has been listed so far
---@return { path: string, folder: string, stem: string }[]
function search.candidates(name, folders, listings)
  local found = {}
  local function offer(folder, file, stem, is_file)
    local path = folder .. "/" .. file
    if files.is_file(is_file and path or path .. "/pack.lua") then
      found[#found + 1] = { path = files.real(path), folder = folder, stem = stem }
    end
  end
  for _, folder in ipairs(with_installed(manifest.STANDARD[name] and {} or folders)) do
    offer(folder, name, name, false)
    offer(folder, name .. platforms.HERE.library, name, true)
    listings[folder] = listings[folder] or list_by_name(folder)
    for _, entry in ipairs(listings[folder][name] or {}) do
      offer(folder, entry.file, entry.stem, entry.file ~= entry.stem)
    end
  end
  return found
end

---The first of the candidates. The name may also be that of the file itself, as "air.zip" is.
---@param name string
---@param folders string[]
---@return string? path absolute
function search.by_name(name, folders)
  local first = search.candidates(name, folders, {})[1]
  if first then return first.path end
  for _, folder in ipairs(name:lower():find "%.zip$" and folders or {}) do
    if files.is_file(folder .. "/" .. name) then return files.real(folder .. "/" .. name) end
  end
end

---A relative path is looked for beside the calling script, then in the working directory.
---@param path string
---@return string? path absolute
function search.by_path(path)
  local script = calling_script()
  local beside = script and paths.join(files.parent(script), path)
  local found = files.real(beside and disk.attributes(beside) and beside or path)
  return found and (found:gsub("/pack%.lua$", ""))
end

local function lacks_manifest(path)
  local advice = manifest.nested(path)
  return path .. " has no pack.lua" .. (advice and "; " .. advice or "")
end

---The end of a message about a pack that wasn't found.
---@param name string
---@param folders string[]
---@return string
function search.hint(name, folders)
  local known, all, renamed = {}, with_installed(folders), nil
  for _, folder in ipairs(all) do
    if files.is_folder(folder .. "/" .. name) then return lacks_manifest(folder .. "/" .. name) end
    for _, entry in ipairs(files.list(folder)) do
      local path, short, ending = folder .. "/" .. entry, versions.split(entry), entry:lower():match "%.zip$"
      if short == name and files.is_folder(path) and not files.is_file(path .. "/pack.lua") then
        return lacks_manifest(path)
      end
      if ending or files.is_file(path .. "/pack.lua") then
        known[manifest.is_name(entry) and entry or short] = true
        -- Browsers and sites for source code add to a download's name.
        local added = entry:sub(1, #name) == name and entry:sub(#name + 1)
        if added and (added:find "^ ?%(%d+%)" or added:find "^%-main%f[%W]" or added:find "^%-master%f[%W]") then
          renamed = renamed or ('; if %s is that pack, rename it to "%s%s"'):format(path, name, ending or "")
        end
      end
    end
  end
  local nearest = renamed or errors.suggest(name, known):match "^; did you mean.*"
  return ("it is not in %s%s"):format(
    table.concat(all, ", "),
    nearest or "; put it there, or add its place to NEAP_PATH"
  )
end

return search
