-- What differs from one operating system to the next, both for this process and for the libraries that it builds.
local ffi = require "ffi"

---@class neap.Platform
---@field name "linux"|"windows"
---@field title string
---@field arch string as in ffi.arch
---@field library string the ending of a shared library's name
---@field program string the ending of a program's name
---@field separator string between the folders of a list such as PATH
---@field prefix string of the name of a compiler that builds for it from another platform
---@field flags string what else a C compiler needs to build a library for it

local platforms = {}

---@type neap.Platform
platforms.linux = {
  name = "linux",
  title = "Linux",
  arch = ffi.arch,
  library = ".so",
  program = "",
  separator = ":",
  prefix = "x86_64-linux-gnu-",
  flags = "",
}

---@type neap.Platform
platforms.windows = {
  name = "windows",
  title = "Windows",
  arch = "x64",
  library = ".dll",
  program = ".exe",
  separator = ";",
  prefix = "x86_64-w64-mingw32-",
  -- Windows aligns the stack to 16 bytes, and gcc spills AVX registers there as if it were 32. A player has none of
  -- the compiler's own DLLs. Without a time in it, a library has the same bytes each time that it is built.
  flags = "-Wa,-muse-unaligned-vector-move -static -Wl,--no-insert-timestamp,--disable-auto-image-base",
}

---The platform of this process.
platforms.HERE = ffi.os == "Windows" and platforms.windows or platforms.linux

platforms.IS_WINDOWS = platforms.HERE == platforms.windows

---@param platform neap.Platform
---@return neap.Platform
function platforms.other(platform) return platform == platforms.windows and platforms.linux or platforms.windows end

return platforms
