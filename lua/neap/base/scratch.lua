-- Temporary folders that are cleaned up even after a kill. A process locks its folder, so a later process can remove
-- any that is unlocked. Locks on a shared disk may be local to a machine, so a folder's name includes a digest of the
-- host name.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"

local scratch = {}

local function remove(path, unlock)
  files.remove(path)
  if unlock then unlock() end
  -- NFS and Windows keep a file until it is closed.
  disk.remove(path)
end

---Removes this user's folders that start with `prefix`, but for those whose lock is held.
---@param prefix string
---@param own string one that stays
function scratch.clear(prefix, own)
  local parent, start = paths.split(prefix)
  local user = disk.attributes(own, "uid")
  for _, name in ipairs(files.list(parent .. ".", start)) do
    local path = parent .. name
    local found = path ~= own and disk.symlinkattributes(path)
    local unlock = found and found.mode == "directory" and found.uid == user and files.lock(path .. "/lock")
    if unlock then remove(path, unlock) end
  end
end

---Makes a folder whose path starts with `prefix`, and clears those that this machine's killed processes left.
---@param prefix string
---@return string path
---@return fun() remove
function scratch.make(prefix)
  local host = platforms.IS_WINDOWS and disk.getenv "COMPUTERNAME" or files.read "/proc/sys/kernel/hostname"
  local own_prefix = paths.normal(prefix) .. native.digest(host or ""):sub(1, 8) .. "-"
  local path, unlock, is_taken
  -- Until the folder is locked, another process may remove it as abandoned.
  repeat
    local made, problem = files.make_private(own_prefix)
    path = made or error(("can't make a folder in %s: %s"):format(files.parent(prefix), problem), 0)
    unlock, is_taken = files.lock(path .. "/lock")
  until not is_taken and files.is_folder(path)
  scratch.clear(own_prefix, path)
  return path, function() remove(path, unlock) end
end

---Calls `body` with such a folder and the other arguments, and removes the folder whatever happens.
---@generic T
---@param prefix string
---@param body fun(folder: string, ...: any): T?
---@param ... any
---@return T
function scratch.within(prefix, body, ...)
  local folder, remove_folder = scratch.make(prefix)
  local done, result = pcall(body, folder, ...)
  remove_folder()
  if not done then error(result, 0) end
  return result
end

return scratch
