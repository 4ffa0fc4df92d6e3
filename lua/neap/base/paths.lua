-- Paths as text. Inside Neap a path is UTF-8, and its parts are separated by "/" on every platform. Each function here
-- also takes a path as a user or a host wrote it.
local platforms = require "neap.base.platforms"

local windows = platforms.IS_WINDOWS and require "neap.base.windows"

local paths = {}

---@param path string
---@return string
function paths.normal(path) return windows and windows.utf8(path):gsub("\\", "/") or path end

---Whether a path names its own root or drive, so that it can't be put after a folder.
---@param path string
---@return boolean
function paths.is_absolute(path)
  if windows then return (path:find "^[/\\]" or path:find "^%a:") ~= nil end
  return path:find "^/" ~= nil
end

---@param folder string
---@param path string
---@return string path from the folder, unless it is absolute
function paths.join(folder, path) return paths.normal(paths.is_absolute(path) and path or folder .. "/" .. path) end

---@param path string
---@return string folder as a prefix, which is empty or ends in "/"
---@return string name
function paths.split(path)
  path = paths.normal(path)
  local folder = path:match "^.*/" or ""
  return folder, path:sub(#folder + 1)
end

---@param path string
---@return string name its last part
function paths.name(path) return (select(2, paths.split(path))) end

---Whether a text has a folder in it, and so is no bare name.
---@param text string
---@return boolean
function paths.has_folder(text) return paths.is_absolute(text) or paths.split(text) ~= "" end

---Whether a path is a folder's, or lies in it. Both must be as from files.real, which also settles their case.
---@param path string
---@param folder string
---@return boolean
function paths.is_within(path, folder) return (path .. "/"):sub(1, #folder + 1) == folder .. "/" end

---The folders of a list such as PATH.
---@param text string
---@return string[]
function paths.list(text)
  local folders = {}
  for folder in text:gmatch("[^" .. platforms.HERE.separator .. "]+") do
    folders[#folders + 1] = paths.normal(windows and folder:match '^"(.*)"$' or folder)
  end
  return folders
end

local DEVICES = { "con", "prn", "aux", "nul", "conin%$", "conout%$", "com%d", "lpt%d", "com\194.", "lpt\194." }

---The first part of a relative path that a platform would not take for a plain file of that name. To Windows,
---"nul.txt" is a device, "a:b" is a hidden part of "a", and "a." is "a".
---@param path string
---@param platform neap.Platform? by default, this one
---@return string?
function paths.reserved_part(path, platform)
  for part in ((platform or platforms.HERE) == platforms.windows and path or ""):gmatch "[^/\\]+" do
    if part:find '[%c<>:"|?*]' or part:find "[. ]$" and part ~= "." and part ~= ".." then return part end
    for _, device in ipairs(DEVICES) do
      if (part:lower() .. "."):find("^" .. device .. " *%.") then return part end
    end
  end
end

---A library's path without its ending. Nil for any other file.
---@param path string
---@return string?
function paths.library_stem(path)
  local ending = platforms.HERE.library
  return path:sub(-#ending):lower() == ending and path:sub(1, -#ending - 1) or nil
end

return paths
