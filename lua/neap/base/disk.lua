-- The calls of io, os and lfs that take a path. On every platform they take UTF-8, open files as bytes, and let a file
-- be renamed over another. The rest of Neap uses these in place of the stock ones.
local ffi = require "ffi"

if ffi.os == "Windows" then return require("neap.base.windows").disk end

-- luacheck: read globals io.open os.remove os.rename
local lfs = require "lfs"

ffi.cdef [[int neap_truncate(const char *path, int64_t size) asm("truncate");]]

---@class neap.Disk
local disk = {
  open = io.open,
  loadfile = loadfile,
  remove = os.remove,
  rename = os.rename,
  getenv = os.getenv,
  ---Only `mode`, `size`, `modification` and `uid` are there on every platform.
  attributes = lfs.attributes,
  symlinkattributes = lfs.symlinkattributes,
  currentdir = lfs.currentdir,
  dir = lfs.dir,
  link = lfs.link,
  mkdir = lfs.mkdir,
  touch = lfs.touch,
}

---@param path string
---@param size integer
---@return boolean? done
---@return string? problem
function disk.truncate(path, size)
  if ffi.C.neap_truncate(path, size) == 0 then return true end
  return nil, require("neap.base.native").cause()
end

return disk
