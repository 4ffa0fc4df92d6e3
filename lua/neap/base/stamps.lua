-- Detects changes to source files, for `--watch`. Files are polled by path, so it makes no difference how an editor
-- saves.
local ffi = require "ffi"
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local lfs = require "lfs"
local C = require("neap.base.native").C

local stamps = { POLL_SECONDS = 0.05 }

-- How long changed files must stay unchanged before they are reported. A file that is empty or missing is probably
-- being saved, so it gets longer.
local QUIET_SECONDS, HALF_SAVED_SECONDS = 0.04, 1

---Each watched file or pack folder, with its signature from just before it was read.
---@type table<string, string>
local seen = {}

local buffer = ffi.new "char[128]"

---@return string stamp
---@return number changed_at
local function stamp_file(path)
  local changed_at = C.neap_bridge_file_stamp(path, buffer, ffi.sizeof(buffer))
  return ffi.string(buffer), changed_at
end

local function stamp_folder(folder, lines)
  local names = files.list(folder)
  local is_built = false
  for _, name in ipairs(names) do
    is_built = is_built or languages.of(name) ~= nil
  end
  for _, name in ipairs(names) do
    local path = folder .. "/" .. name
    if lfs.symlinkattributes(path, "mode") == "directory" then
      stamp_folder(path, lines)
    elseif name:find "%.lua$" or languages.is_source(name) or name:find "%.so$" and not is_built then
      lines[#lines + 1] = stamp_file(path) .. " " .. name
    end
  end
  return lines
end

---A text that changes when a file does: one line, starting with its size, or a line for each source in a folder. It is
---"" if nothing is there.
local function stamp_of(path)
  return files.is_folder(path) and table.concat(stamp_folder(path, {}), "\n") or (stamp_file(path))
end

local function count_filled(stamp) return select(2, ("\n" .. stamp):gsub("\n[1-9]", "")) end

---@param path string
---@return number
function stamps.changed_at(path) return (select(2, stamp_file(path))) end

---Starts watching a file, or the sources in a folder.
---@param path string
function stamps.note(path) seen[files.absolute(path)] = stamp_of(path) end

---Returns a function that says whether files have changed and have since been quiet. It polls at most every
---POLL_SECONDS.
---@param on_look fun()
---@return fun(): boolean
function stamps.poller(on_look)
  local polled, changed, before = 0, 0, {}
  return function()
    local now = C.neap_bridge_now()
    if now - polled < stamps.POLL_SECONDS then return false end
    polled = now
    on_look()
    local changes, wait = {}, QUIET_SECONDS
    for path, old in pairs(seen) do
      local stamp = stamp_of(path)
      if stamp ~= old then
        changes[path] = stamp
        if stamp ~= before[path] then changed = now end
        if count_filled(stamp) < count_filled(old) then wait = HALF_SAVED_SECONDS end
      end
    end
    before = changes
    if not next(changes) or now - changed < wait then return false end
    for path, stamp in pairs(changes) do
      seen[path] = stamp
    end
    before = {}
    return true
  end
end

return stamps
