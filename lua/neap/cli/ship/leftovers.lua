-- What lies in a game's folder only because its author has played it or worked on it.
local disk = require "neap.base.disk"
local paths = require "neap.base.paths"
local record_file = require "neap.replay.file"

local leftovers = {}

local SAVE, RECORD = "\137NEAP\r\n\26", record_file.SIGNATURE
local SAVE_FOLDERS = { [""] = true, ["save/"] = true, ["saves/"] = true }
local NOTES = { todo = true, ["todo.md"] = true, ["todo.txt"] = true, ["notes.md"] = true, ["notes.txt"] = true }

local function is_save(path)
  local file = disk.open(path, "rb")
  if not file then return false end
  local start = file:read(#RECORD) or ""
  file:close()
  return start == RECORD or start:sub(1, #SAVE) == SAVE
end

---Saves are known by their content. Those in a folder such as levels/ are taken for the game's data.
---@param path string
---@param name string the path from the game's top
---@param is_folder boolean
---@return boolean
function leftovers.is_leftover(path, name, is_folder)
  local folder, base = paths.split(name:lower())
  if is_folder then return base == "neap-types" or base:find "%.csv%.sweep$" ~= nil end
  if base:find "~$" or base:find "%.bak$" or base:find "%.orig$" or NOTES[name:lower()] then return true end
  return SAVE_FOLDERS[folder] ~= nil and is_save(path)
end

return leftovers
