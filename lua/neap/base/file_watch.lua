-- Detects changes to source files, for `--watch`. Files are polled by path, so it makes no difference how an editor
-- saves.
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local paths = require "neap.base.paths"
local C = require("neap.base.native").C

local file_watch = { POLL_SECONDS = 0.05 }

-- How long changed files must stay unchanged before they are reported. A file that is empty or missing is probably
-- being saved, so it gets longer.
local QUIET_SECONDS, HALF_SAVED_SECONDS = 0.04, 1

---Each watched file or pack folder, with its signature from just before it was read.
---@type table<string, string>
local seen = {}

local buffer = ffi.new "char[128]"

---@return string signature
---@return number changed_at
local function file_signature(path)
  local changed_at = C.neap_bridge_file_stamp(path, buffer, ffi.sizeof(buffer))
  return ffi.string(buffer), changed_at
end

local function folder_signature(folder, lines)
  local names = files.list(folder)
  local is_built = false
  for _, name in ipairs(names) do
    is_built = is_built or languages.of(name) ~= nil
  end
  for _, name in ipairs(names) do
    local path = folder .. "/" .. name
    if disk.symlinkattributes(path, "mode") == "directory" then
      folder_signature(path, lines)
    elseif name:find "%.lua$" or languages.is_source(name) or paths.library_stem(name) and not is_built then
      lines[#lines + 1] = file_signature(path) .. " " .. name
    end
  end
  return lines
end

---A text that changes when a file does: one line, starting with its size, or a line for each source in a folder. It is
---"" if nothing is there.
local function signature_of(path)
  return files.is_folder(path) and table.concat(folder_signature(path, {}), "\n") or (file_signature(path))
end

local function count_filled(signature) return select(2, ("\n" .. signature):gsub("\n[1-9]", "")) end

---@param path string
---@return number
function file_watch.changed_at(path) return (select(2, file_signature(path))) end

---Starts watching a file, or the sources in a folder.
---@param path string
function file_watch.add(path) seen[files.absolute(path)] = signature_of(path) end

---Whether a file is watched, by itself or with its folder.
---@param path string
---@return boolean
function file_watch.has(path)
  local real = files.real(path)
  for watched in pairs(real and seen or {}) do
    if paths.is_within(real --[[@as string]], files.real(watched) or watched) then return true end
  end
  return false
end

---Returns a function that says whether files have changed and have since been quiet. It polls at most every
---POLL_SECONDS.
---@param on_poll fun()
---@return fun(): boolean
function file_watch.poller(on_poll)
  local polled, changed, before = 0, 0, {}
  return function()
    local now = C.neap_bridge_now()
    if now - polled < file_watch.POLL_SECONDS then return false end
    polled = now
    on_poll()
    local changes, wait = {}, QUIET_SECONDS
    for path, old in pairs(seen) do
      local signature = signature_of(path)
      if signature ~= old then
        changes[path] = signature
        if signature ~= before[path] then changed = now end
        if count_filled(signature) < count_filled(old) then wait = HALF_SAVED_SECONDS end
      end
    end
    before = changes
    if not next(changes) or now - changed < wait then return false end
    for path, signature in pairs(changes) do
      seen[path] = signature
    end
    before = {}
    return true
  end
end

return file_watch
