-- base/disk.lua for Windows. There the stock io, os and lfs read a path in the host's code page, which lacks most
-- letters, and change the ends of lines. This calls the system's UTF-16 functions through the FFI.
--
-- It is Lua and not part of engine/os because a file must belong to the C runtime of the host's LuaJIT, which ffi.C is.
local ffi = require "ffi"

-- The names are Neap's own, since a host may have declared the same functions with other types.
ffi.cdef((([[
  int MultiByteToWideChar(uint32_t page, uint32_t flags, const char *text, int size, uint16_t *wide, int room);
  int WideCharToMultiByte(uint32_t page, uint32_t flags, const uint16_t *wide, int size, char *text, int room,
    void *, void *);
  uint32_t GetLastError(void);
  uint32_t GetEnvironmentVariableW(const uint16_t *name, uint16_t *value, uint32_t room);
  uint32_t GetCurrentDirectoryW(uint32_t room, uint16_t *path);
  uint32_t GetFullPathNameW(const uint16_t *path, uint32_t room, uint16_t *whole, void *);
  intptr_t CreateFileW(const uint16_t *path, uint32_t access, uint32_t sharing, void *, uint32_t how, uint32_t flags,
    void *);
  int CloseHandle(intptr_t file);
  uint32_t GetFileType(intptr_t file);
  int GetFileInformationByHandle(intptr_t file, uint32_t *words);
  int GetFileInformationByHandleEx(intptr_t file, int kind, uint32_t *words, uint32_t size);
  int SetFileInformationByHandle(intptr_t file, int kind, void *value, uint32_t size);
  void GetSystemTimeAsFileTime(uint64_t *now);
  int SetFileTime(intptr_t file, void *, void *, uint64_t *written);
  intptr_t FindFirstFileW(const uint16_t *pattern, uint16_t *entry);
  int FindNextFileW(intptr_t search, uint16_t *entry);
  int FindClose(intptr_t search);
  int CreateDirectoryW(const uint16_t *path, void *);
  int CreateHardLinkW(const uint16_t *path, const uint16_t *existing, void *);
  int MoveFileExW(const uint16_t *from, const uint16_t *to, uint32_t flags);
  int DeleteFileW(const uint16_t *path);
  int RemoveDirectoryW(const uint16_t *path);
  void Sleep(uint32_t milliseconds);
  int _open_osfhandle(intptr_t file, int flags);
  int _fileno(void *stream);
  int _dup2(int from, int to);
  int _close(int descriptor);
]]):gsub("([%w_]+)(%b());", 'neap_win_%1%2 asm("%1");')))

---@type table<string, any>
local system = setmetatable({}, { __index = function(_, name) return ffi.C["neap_win_" .. name] end })

local windows = {}

-- A call's error must be read before anything else calls the system, as compiling a trace would.
jit.off(true, true)

local HOST_PAGE, UTF8, STRICT = 0, 65001, 8
local MOST_UNITS, SHORT_PATH = 32768, 240
local READ, WRITE, SHARE_ALL = 0x80000000, 0x40000000, 7
local CREATE_ALWAYS, OPEN_EXISTING, OPEN_ALWAYS = 2, 3, 4
local ANY_KIND, LINK_ITSELF = 0x02000000, 0x00200000
local NOT_FOUND, DENIED, IN_USE = 2, 5, 32

local buffer = ffi.new("uint16_t[?]", MOST_UNITS)

---Text that isn't UTF-8 is taken to be in the host's code page, as package.path and the names of its chunks are.
local function widen(text)
  local wide = ffi.new("uint16_t[?]", #text + 1)
  local count = system.MultiByteToWideChar(UTF8, STRICT, text, #text, wide, #text)
  if count == 0 then system.MultiByteToWideChar(HOST_PAGE, 0, text, #text, wide, #text) end
  return wide
end

local function narrow(wide)
  local size = system.WideCharToMultiByte(UTF8, 0, wide, -1, nil, 0, nil, nil)
  local text = ffi.new("char[?]", size + 1)
  system.WideCharToMultiByte(UTF8, 0, wide, -1, text, size, nil, nil)
  return ffi.string(text)
end

---@param text string in UTF-8, or in the host's code page
---@return string
function windows.utf8(text) return text:find "[\128-\255]" and not text:find "%z" and narrow(widen(text)) or text end

---A path of about 260 letters or more works only in its \\?\ form.
local function system_path(path)
  if type(path) ~= "string" and type(path) ~= "number" then error("a path must be a string, not " .. type(path), 0) end
  local wide = widen(tostring(path))
  local length = system.GetFullPathNameW(wide, MOST_UNITS, buffer, nil)
  if length < SHORT_PATH or length >= MOST_UNITS then return wide end
  local whole = narrow(buffer)
  return widen(whole:find [[^\\[?.]\]] and whole or [[\\?\]] .. whole:gsub([[^\\]], [[UNC\]]))
end

local MISSING, EXISTS = { "No such file or directory", 2 }, { "File exists", 17 }

---The words and the errno of the system's usual errors.
local CAUSES = {
  [NOT_FOUND] = MISSING,
  [3] = MISSING,
  [DENIED] = { "Permission denied", 13 },
  [15] = MISSING,
  [19] = { "Read-only file system", 30 },
  [IN_USE] = { "Another program has it open", 13 },
  [80] = EXISTS,
  [112] = { "No space left on device", 28 },
  [123] = { "Windows allows no such name", 22 },
  [145] = { "Directory not empty", 41 },
  [183] = EXISTS,
  [206] = { "File name too long", 38 },
  [267] = { "Not a directory", 20 },
}

local function failure(path, code)
  code = code or system.GetLastError()
  local cause = CAUSES[code] or { "Windows error " .. code, 22 }
  return nil, (path and path .. ": " or "") .. cause[1], cause[2]
end

local function outcome(result, path)
  if result ~= 0 then return true end
  return failure(path)
end

---Others may write, rename or remove the file meanwhile, as on Linux.
local function open_handle(path, access, how, flags)
  local handle = system.CreateFileW(system_path(path), access, SHARE_ALL, nil, how, flags, nil)
  return handle ~= -1 and handle or nil
end

local function with_handle(path, access, flags, body)
  local handle = open_handle(path, access, OPEN_EXISTING, flags)
  if not handle then return failure(path) end
  local result, problem, number = body(handle)
  system.CloseHandle(handle)
  return result, problem, number
end

local disk = {}
windows.disk = disk

local stock_open = io.open -- luacheck: read globals io.open
local OPENINGS = { r = OPEN_EXISTING, w = CREATE_ALWAYS, a = OPEN_ALWAYS }
local APPEND_FLAG = 8

---Only io.open can make one of Lua's files. So it opens the null device, and the real file is put behind that stream.
function disk.open(path, mode)
  local letter, both = (mode or "r"):match "^[rwa]", (mode or ""):match "%+" or ""
  if not letter then return nil, path .. ": Invalid argument", 22 end
  local access = both ~= "" and READ + WRITE or letter == "r" and READ or WRITE
  local handle = open_handle(path, access, OPENINGS[letter], 0)
  if not handle then
    local code = system.GetLastError()
    if disk.attributes(path, "mode") == "directory" then return nil, path .. ": Is a directory", 21 end
    return failure(path, code)
  end
  local descriptor = system._open_osfhandle(handle, letter == "a" and APPEND_FLAG or 0)
  local file = descriptor >= 0 and stock_open("NUL", letter .. both .. "b")
  local is_moved = file and system._dup2(descriptor, system._fileno(file)) == 0
  if descriptor >= 0 then
    system._close(descriptor)
  else
    system.CloseHandle(handle)
  end
  if is_moved then return file end
  if file then file:close() end
  return nil, path .. ": Too many open files", 24
end

function disk.loadfile(path, mode)
  if path == nil then return loadfile(nil, mode) end
  local file, problem = disk.open(path)
  if not file then return nil, "cannot open " .. problem end
  local text = file:read "*a"
  file:close()
  return load(text, "@" .. path, mode)
end

function disk.remove(path)
  local wide = system_path(path)
  if system.DeleteFileW(wide) ~= 0 then return true end
  local code = system.GetLastError()
  if code ~= DENIED then return failure(path, code) end
  return outcome(system.RemoveDirectoryW(wide), path)
end

local REPLACES, TRIES, PAUSE_MILLISECONDS = 1, 20, 25

---A virus scanner or an indexer may hold a new file for a moment.
function disk.rename(from, to)
  local code
  for _ = 1, TRIES do
    if system.MoveFileExW(system_path(from), system_path(to), REPLACES) ~= 0 then return true end
    code = system.GetLastError()
    if code ~= DENIED and code ~= IN_USE or disk.attributes(to, "mode") == "directory" then break end
    system.Sleep(PAUSE_MILLISECONDS)
  end
  return failure(from, code)
end

function disk.getenv(name)
  local wide = widen(name)
  -- With no room, it gives the size that the value needs, which is 0 only if there is none.
  if system.GetEnvironmentVariableW(wide, nil, 0) == 0 then return nil end
  buffer[0] = 0
  system.GetEnvironmentVariableW(wide, buffer, MOST_UNITS)
  return narrow(buffer)
end

local ON_DISK, FOLDER_BIT, REPARSE_BIT, LINK_BIT, TAG_INFO = 1, 0x10, 0x400, 0x20000000, 9
local SECONDS_BEFORE_1970 = 11644473600

local function read_attributes(handle)
  if system.GetFileType(handle) ~= ON_DISK then return { mode = "char device", size = 0, modification = 0, uid = 0 } end
  -- A BY_HANDLE_FILE_INFORMATION.
  local words, tag = ffi.new "uint32_t[13]", ffi.new "uint32_t[2]"
  system.GetFileInformationByHandle(handle, words)
  if bit.band(words[0], REPARSE_BIT) ~= 0 then system.GetFileInformationByHandleEx(handle, TAG_INFO, tag, 8) end
  return {
    mode = bit.band(tag[1], LINK_BIT) ~= 0 and "link" or bit.band(words[0], FOLDER_BIT) ~= 0 and "directory" or "file",
    size = words[8] * 2 ^ 32 + words[9],
    modification = math.floor((words[6] * 2 ^ 32 + words[5]) / 1e7) - SECONDS_BEFORE_1970,
    uid = 0,
  }
end

local function attributes(flags)
  return function(path, key)
    local found, problem, number = with_handle(path, 0, flags, read_attributes)
    if not found then return nil, problem, number end
    return key and found[key] or found
  end
end

disk.attributes, disk.symlinkattributes = attributes(ANY_KIND), attributes(ANY_KIND + LINK_ITSELF)

function disk.currentdir()
  if system.GetCurrentDirectoryW(MOST_UNITS, buffer) == 0 then return failure() end
  return (narrow(buffer):gsub("\\", "/"))
end

-- In a WIN32_FIND_DATAW, in units of two bytes.
local ENTRY_UNITS, NAME_AT = 296, 22

function disk.dir(path)
  local entry, names, at = ffi.new("uint16_t[?]", ENTRY_UNITS), {}, 0
  local search = system.FindFirstFileW(system_path(path == "" and path or path .. "/*"), entry)
  if search == -1 then error("cannot open " .. select(2, failure(path)), 0) end
  repeat
    names[#names + 1] = narrow(entry + NAME_AT)
  until system.FindNextFileW(search, entry) == 0
  system.FindClose(search)
  return function()
    at = at + 1
    return names[at]
  end
end

function disk.link(existing, path)
  return outcome(system.CreateHardLinkW(system_path(path), system_path(existing), nil))
end

function disk.mkdir(path) return outcome(system.CreateDirectoryW(system_path(path), nil)) end

local WRITE_TIMES, END_OF_FILE_INFO = 0x100, 6

function disk.touch(path)
  local now = ffi.new "uint64_t[1]"
  system.GetSystemTimeAsFileTime(now)
  return with_handle(path, WRITE_TIMES, ANY_KIND, function(handle)
    return outcome(system.SetFileTime(handle, nil, nil, now))
  end)
end

function disk.truncate(path, size)
  return with_handle(path, WRITE, 0, function(handle)
    return outcome(system.SetFileInformationByHandle(handle, END_OF_FILE_INFO, ffi.new("int64_t[1]", size), 8))
  end)
end

local function open_or_raise(path, mode)
  local file, problem = disk.open(path, mode)
  return file or error(problem, 3)
end

local function choosing(stock, mode)
  return function(file)
    if file == nil then return stock() end
    return stock(type(file) == "string" and open_or_raise(file, mode) or file)
  end
end

local stock_lines = io.lines

local function lines(path, ...)
  if path == nil then return stock_lines() end
  local file = open_or_raise(path)
  local read = file:lines(...)
  local function close_at_end(first, ...)
    if first == nil then file:close() end
    return first, ...
  end
  return function() return close_at_end(read()) end
end

---What world code gets in place of the stock functions, so that it reads and writes the same bytes as on Linux.
---@type table<string, function>
windows.LIBRARY = {
  ["io.input"] = choosing(io.input, "r"),
  ["io.lines"] = lines,
  ["io.open"] = disk.open,
  ["io.output"] = choosing(io.output, "w"),
  ["os.getenv"] = disk.getenv,
  ["os.remove"] = disk.remove,
  ["os.rename"] = disk.rename,
}

return windows
