-- The names of compiled bodies' libraries, and the folder that caches them.
--
-- A library's name is a digest of its C source, its flags, Neap's headers and Neap's version. It depends on the
-- platform that will run it, but not on the compiler or the machine that builds it, so it can be found with no
-- compiler, and on another machine. The builder seals each library, by appending its file's name and then a digest of
-- all the bytes before. Nothing unsealed is ever loaded.
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local platforms = require "neap.base.platforms"

local cache = {}

local DIGEST_DIGITS = 16

local ARCHITECTURES = { x64 = "-march=x86-64", arm64 = "-march=armv8-a" }

---What every library is built with. It follows $CC, so its -march overrides a -march=native there.
---A body has its own vector loop, and GCC's vectoriser before 14 can drop a rounding from double to float and back.
---Branches only become selects if arithmetic can't trap; see operations.stored for the price of that.
---@param platform neap.Platform
---@return string
function cache.flags(platform)
  return table.concat({
    "-O3 -w -fno-builtin -fno-tree-slp-vectorize -shared -fPIC -fvisibility=hidden",
    compiler.ROUNDING,
    "-fno-trapping-math -fno-tree-vectorize",
    ARCHITECTURES[platform.arch] or "",
    platform.flags,
    -- Windows' own write and read numbers in other ways than C99 says.
    platform == platforms.windows and "-Dsnprintf=__mingw_snprintf -Dstrtod=__mingw_strtod" or "",
  }, " ")
end

local identities = {}

---All that a library depends on but its source and its SIMD level.
---@param platform neap.Platform
local function identity(platform)
  identities[platform] = identities[platform]
    or table.concat({
      files.digest(compiler.INCLUDE .. "/neap/kernel.h") or "",
      files.digest(compiler.INCLUDE .. "/neap/compiled.h") or "",
      native.core.version,
      platform.arch,
      cache.flags(platform),
    }, "\0")
  return identities[platform]
end

---The name of the pack that a source builds to.
---@param source string
---@param platform neap.Platform? that will run it; by default, this one
---@return string
function cache.name(source, platform)
  local whole = source .. "\0" .. identity(platform or platforms.HERE)
  -- With 64 bits, a sandboxed pack could find two bodies of one name, and run one's code on the other's captures.
  return "body-" .. native.digest(whole) .. native.digest("\0" .. source)
end

---The name of a library's file, in the cache or among baked ones.
---@param name string
---@param simd string
---@param platform neap.Platform? by default, this one
---@return string
function cache.file(name, simd, platform)
  return name .. (simd == "baseline" and "" or "." .. simd) .. (platform or platforms.HERE).library
end

---Whether these are the bytes that the builder wrote for a file of that name.
---@param bytes string?
---@param file string
---@return boolean
function cache.is_sealed(bytes, file)
  if not bytes then return false end
  local sealed = bytes:sub(1, -DIGEST_DIGITS - 1)
  return sealed:sub(-#file) == file and native.digest(sealed) == bytes:sub(-DIGEST_DIGITS)
end

---The path of a file in the cache. Nil if the environment names no place for the cache.
---@param file string
---@return string?
function cache.path(file)
  local folder = files.user_folder("XDG_CACHE_HOME", ".cache")
  return folder and folder .. "/" .. file
end

---As `path`, and makes the cache, for this user alone. If that fails, so will writing, which is only a miss later.
---@param file string
---@return string?
function cache.path_to_write(file)
  local path = cache.path(file)
  local folder = path and files.parent(path)
  if not folder or disk.attributes(folder) then return path end
  -- disk.mkdir takes no permissions.
  local made = pcall(files.make_folder, files.parent(folder)) and files.make_private(folder .. ".")
  if made and not disk.rename(made, folder) then disk.remove(made) end
  return path
end

---Reads what `write_note` wrote, unless it is missing or damaged.
---@param name string
---@return string?
function cache.read_note(name)
  local path = cache.path(name .. ".note")
  local digest, text = (path and files.is_file(path) and files.read(path) or ""):match "^(%x+) (.*)$"
  return digest and digest == native.digest(name .. text) and text or nil
end

---Keeps a short text in the cache. One that can't be written, or is written by two at once, is only a miss later.
---@param name string as from `cache.name`
---@param text string
function cache.write_note(name, text)
  local path = cache.path_to_write(name .. ".note")
  -- ext4 sends a file that was truncated to the disk as it is closed, which can hold up a tick for milliseconds.
  if path then disk.remove(path) end
  local file = path and disk.open(path, "wb")
  if not file then return end
  file:write(native.digest(name .. text), " ", text)
  file:close()
end

return cache
