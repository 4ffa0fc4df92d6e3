-- The names of compiled bodies' libraries, and the folder that caches them.
--
-- A library's name is a digest of its C source, its flags, Neap's headers and Neap's version. It doesn't depend on the
-- compiler or the processor, so it can be found with no compiler, and on another machine. The builder seals each
-- library, by appending its file's name and then a digest of all the bytes before. Nothing unsealed is ever loaded.
local compiler = require "neap.base.compiler"
local ffi = require "ffi"
local files = require "neap.base.files"
local lfs = require "lfs"
local native = require "neap.base.native"
local shell = require "neap.base.shell"

local cache = {}

local DIGEST_DIGITS = 16

---What every library is built with. It follows $CC, so its -march overrides a -march=native there.
---A body has its own vector loop, and GCC's vectoriser before 14 can drop a rounding from double to float and back.
---Branches only become selects if arithmetic can't trap; see operations.stored for the price of that.
cache.FLAGS = ("-O3 -w -fno-builtin -fno-tree-slp-vectorize -shared -fPIC -fvisibility=hidden %s %s %s"):format(
  compiler.ROUNDING,
  "-fno-trapping-math -fno-tree-vectorize",
  ({ x64 = "-march=x86-64", arm64 = "-march=armv8-a" })[ffi.arch] or ""
)

local identity

---All that a library depends on but its source and its SIMD level.
---@return string
function cache.identity()
  identity = identity
    or table.concat({
      files.digest(compiler.INCLUDE .. "/neap/kernel.h") or "",
      files.digest(compiler.INCLUDE .. "/neap/compiled.h") or "",
      native.core.version,
      ffi.arch,
      cache.FLAGS,
    }, "\0")
  return identity
end

---The name of the pack that a source builds to.
---@param source string
---@return string
function cache.name(source)
  -- With 64 bits, a sandboxed pack could find two bodies of one name, and run one's code on the other's captures.
  return "body-" .. native.digest(source .. "\0" .. cache.identity()) .. native.digest("\0" .. source)
end

---The name of a library's file, in the cache or among baked ones.
---@param name string
---@param simd string
---@return string
function cache.file(name, simd) return name .. (simd == "baseline" and "" or "." .. simd) .. ".so" end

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
  local given, home = shell.setting("XDG_CACHE_HOME", ""), shell.setting("HOME", "")
  local base = given:find "^/" and given or home:find "^/" and home .. "/.cache"
  return base and base .. "/neap/" .. file or nil
end

---As `path`, and makes the cache, for this user alone. If that fails, so will writing, which is only a miss later.
---@param file string
---@return string?
function cache.path_to_write(file)
  local path = cache.path(file)
  local folder = path and files.parent(path)
  if not folder or lfs.attributes(folder) then return path end
  -- lfs.mkdir takes no permissions.
  local made = pcall(files.make_folder, files.parent(folder)) and files.make_private(folder .. ".")
  if made and not os.rename(made, folder) then os.remove(made) end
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
  local file = path and io.open(path, "wb")
  if not file then return end
  file:write(native.digest(name .. text), " ", text)
  file:close()
end

return cache
