-- Finding, reading and writing files.
local disk = require "neap.base.disk"
local ffi = require "ffi"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"

local C = native.C

local files = {}

local BLOCK_BYTES = 2 ^ 20

---The absolute path with no links or dots, if there is such a file.
---@param path string
---@return string?
function files.real(path)
  local buffer = ffi.new "char[4096]"
  return C.neap_bridge_real_path(paths.normal(path), buffer) and ffi.string(buffer) or nil
end

---The absolute path, with its links and dots left as they are.
---@param path string
---@return string
function files.absolute(path)
  local folder = disk.currentdir() or ""
  path = paths.join(folder, path)
  -- On Windows, "/a" is on the current drive.
  return path:find "^/[^/]" and (folder:match "^%a:" or "") .. path or path
end

---@param path string
---@return string
function files.parent(path) return paths.normal(path):match "^(.*)/" or "." end

---The folder of a file as a prefix, which is empty or ends in "/". A symbolic link is followed first.
---@param path string
---@return string
function files.beside(path)
  local is_link = disk.symlinkattributes(path, "mode") == "link"
  return (paths.split(is_link and files.real(path) or path))
end

---@param path string
---@return boolean
function files.is_folder(path) return disk.attributes(path, "mode") == "directory" end

---@param path string
---@return boolean
function files.is_file(path) return disk.attributes(path, "mode") == "file" end

---The names in a folder, sorted, without the hidden ones. None if it can't be read.
---@param folder string
---@param start string? lists the names that start with this, hidden or not
---@return string[]
function files.list(folder, start)
  local names = {}
  pcall(function()
    for name in disk.dir(folder) do
      if start and name:sub(1, #start) == start or not start and name:sub(1, 1) ~= "." then names[#names + 1] = name end
    end
  end)
  table.sort(names)
  return names
end

---Compiles a file's text. If the fault is its encoding, the error says so.
---@param text string
---@param path string
---@param mode "t"|nil to refuse bytecode
---@return function? chunk
---@return string? problem
function files.compile(text, path, mode)
  if text:find "^\255\254" or text:find "^\254\255" or text:find "^%Z%z%Z%z" or text:find "^%z%Z%z%Z" then
    return nil, path .. ": this is UTF-16; save it as UTF-8"
  end
  if text:find "^\31\139" then return nil, path .. ": this is compressed with gzip; unpack it first" end
  if text:sub(1, 4):find "%z" then return nil, path .. ": this is not text; name a Lua file" end
  local chunk, problem = load(text, "@" .. path, mode)
  -- LuaJIT takes a no-break space for a letter, and then reports some other error.
  local at = problem and text:find("\194\160", 1, true)
  if not at then return chunk, problem end
  local _, breaks = text:sub(1, at):gsub("\n", "")
  return nil, ("%s; line %d has a no-break space, which Lua doesn't take for a space"):format(problem, breaks + 1)
end

---@param path string
---@return string? text
---@return string? problem
function files.read(path)
  local file, problem = disk.open(path, "rb")
  if not file then return nil, problem end
  local text, cause = file:read "*a"
  file:close()
  return text, cause and path .. ": " .. cause
end

---@param text string
---@return string text without the byte order mark that it may start with
function files.without_bom(text) return (text:gsub("^\239\187\191", "")) end

---Takes the results of an operation that writes a file, and raises if it failed.
---@param path string
---@param done any
---@param problem string?
---@return any done
function files.check(path, done, problem)
  return done or error(("can't write %s: %s"):format(path, tostring(problem):match("[^:]*$"):gsub("^ ", "")), 0)
end

---Writes to an open file, and raises its failure.
---@param path string for the message
---@param file file*
---@param text string
---@param flush boolean?
function files.put(path, file, text, flush)
  files.check(path, file:write(text))
  if flush then files.check(path, file:flush()) end
end
-- When a compiled write fails, LuaJIT repeats it in the interpreter. The buffered bytes are gone by then, so the repeat
-- would succeed and hide the failure.
jit.off(files.put)

---@param path string
---@param text string
---@param mode string?
function files.write(path, text, mode)
  local file = files.check(path, disk.open(path, mode or "wb"))
  files.put(path, file, text)
  files.check(path, file:close())
end

---Makes a folder, and those that it lies in.
---@param path string
function files.make_folder(path)
  if path == "" or files.is_folder(path) then return end
  if files.parent(path) ~= path then files.make_folder(files.parent(path)) end
  local made, problem = disk.mkdir(path)
  if not (made or files.is_folder(path)) then error(("can't make the folder %s: %s"):format(path, problem), 0) end
end

---Makes the folder that a file is about to be written in. If that fails, so will the writing, which says why.
---@param path string
function files.make_parent(path) pcall(files.make_folder, files.parent(path)) end

---Makes a folder that no other process has, whose path starts with `prefix`.
---@param prefix string
---@return string? path
---@return string? problem
function files.make_private(prefix)
  local pattern = ffi.new("char[?]", #prefix + 7, prefix .. "XXXXXX")
  if not C.neap_bridge_private_folder(pattern) then return nil, native.cause() end
  return ffi.string(pattern)
end

---@param from string
---@param to string left absent if the copy fails
function files.copy(from, to)
  local source = assert(disk.open(from, "rb"))
  local target = files.check(to, disk.open(to, "wb"))
  local done, problem = pcall(function()
    for block in source:lines(BLOCK_BYTES) do
      files.put(to, target, block)
    end
    files.check(to, target:close())
  end)
  source:close()
  if done then return end
  disk.remove(to)
  error(problem, 0)
end

---Removes a file, or a folder with what it holds.
---@param path string
function files.remove(path)
  if disk.symlinkattributes(path, "mode") == "directory" then
    for _, name in ipairs(files.list(path, "")) do
      if name ~= "." and name ~= ".." then files.remove(path .. "/" .. name) end
    end
  end
  disk.remove(path)
end

---@param path string
---@return string? hex as native.digest gives for its contents, if it can be read
function files.digest(path)
  local hex = ffi.new "char[17]"
  return C.neap_bridge_digest_file(path, hex) and ffi.string(hex) or nil
end

---Locks a file, which it makes if need be. A lock ends with its process.
---@param path string
---@return fun()? unlock
---@return boolean is_taken by another process. With neither result, the file can't be made or locked.
function files.lock(path)
  local lock = C.neap_bridge_lock(path)
  if lock < 0 then return nil, lock == C.NEAP_LOCK_TAKEN end
  return function() C.neap_bridge_unlock(lock) end, false
end

---@return string folder for temporary files, absolute
function files.temporary_folder()
  return files.absolute(shell.setting("TMPDIR", platforms.IS_WINDOWS and shell.setting("TEMP", ".") or "/tmp"))
end

---The folder in which Neap keeps something of this user's. Nil if the environment names none.
---@param variable string the XDG variable that may name its parent
---@param default string that parent, from the home folder. On Windows it is %LOCALAPPDATA%.
---@return string?
function files.user_folder(variable, default)
  local usual = platforms.IS_WINDOWS and shell.setting("LOCALAPPDATA", "")
    or shell.setting("HOME", ".") .. "/" .. default
  for _, parent in ipairs { shell.setting(variable, ""), usual } do
    if paths.is_absolute(parent) then return paths.join(parent, "neap") end
  end
end

---Raises if a file can't be written, and leaves it as it was.
---@param path string
function files.check_writable(path)
  local existed = disk.symlinkattributes(path)
  files.write(path, "", "ab")
  if not existed then disk.remove(path) end
end

---Makes an empty file that no other process has, for the caller to remove.
---@return string path
function files.make_temporary()
  local folder = files.temporary_folder()
  local pattern = ffi.new("char[?]", #folder + 13, folder .. "/neap.XXXXXX")
  if C.neap_bridge_private_file(pattern) then return ffi.string(pattern) end
  error(("can't make a file in %s: %s; set TMPDIR to a folder that can be written"):format(folder, native.cause()), 0)
end

---The folder beside the binding that has the standard packs in packs/, and kernel.h in include/.
local home = files.parent(assert(package.searchpath("neap_core", package.cpath))) .. "/neap_home"
files.HOME = files.real(home) or error(home .. " is missing; keep it beside neap_core" .. platforms.HERE.library, 0)

return files
