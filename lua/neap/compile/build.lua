-- What a body's library is built with, and the cache that keeps it. job.lua does the building.
--
-- An entry is named by a digest of all that it depends on, and appears by a rename. It holds the
-- library twice over, which a shell can write, and by which any damage shows.
local compiler = require "neap.base.compiler"
local ffi = require "ffi"
local files = require "neap.base.files"
local lfs = require "lfs"
local native = require "neap.base.native"
local shell = require "neap.base.shell"

---@class neap.Tools
---@field identity string all that a library depends on but its source
---@field command string
---@field folder string? the cache

local build = {}

local quote = shell.quote

-- Before 14, GCC's straight-line vectoriser can drop a rounding from double to float and back.
-- Branches only become selects if arithmetic can't trap; see operations.stored for the price of that.
local FLAGS = ("-O3 -w -fno-builtin -fno-tree-slp-vectorize -shared -fPIC -fvisibility=hidden %s %s"):format(
  compiler.ROUNDING,
  "-fno-trapping-math"
)

local function cache_folder()
  local given, home = shell.setting("XDG_CACHE_HOME", ""), shell.setting("HOME", "")
  local base = given:find "^/" and given or home:find "^/" and home .. "/.cache"
  return base and base .. "/neap" or nil
end

local function program_path(word)
  if word:find "/" then return files.is_file(word) and word or nil end
  for folder in shell.setting("PATH", "/usr/bin:/bin"):gmatch "[^:]+" do
    if files.is_file(folder .. "/" .. word) then return folder .. "/" .. word end
  end
end

---What tells this C compiler from any other, without the cost of running it.
---@return string? identity
---@return string? problem
local function identify()
  local command, parts = shell.setting("CC", "cc"), {}
  local first = command:match "^%s*'(.-)'" or command:match '^%s*"(.-)"' or command:match "%S+"
  local program = program_path(first)
  if not program then
    return nil, ("there is no C compiler: %s was not found; install gcc or clang, or set CC"):format(first)
  end
  for word in command:gmatch "%S+" do
    local path = not parts[1] and program or not word:find "^%-" and program_path(word)
    local file = path and lfs.attributes(path)
    parts[#parts + 1] = file and ("%s %d %d"):format(word, file.size, file.modification) or word
  end
  return table.concat(parts, " ")
end

---The processor's instruction sets. $CC may build for all of them, as with -march=native, even from within a wrapper.
local function read_processor()
  local file, found = io.open "/proc/cpuinfo", nil
  if not file then return "" end
  for line in file:lines() do
    found = line:match "^flags%s*:.*" or line:match "^Features%s*:.*"
    if found then break end
  end
  file:close()
  return found or ""
end

local processor

---@param simd string
---@return neap.Tools? tools
---@return string? problem
function build.tools(simd)
  local identity, problem = identify()
  if not identity then return nil, problem end
  local header = files.read(compiler.INCLUDE .. "/neap/kernel.h")
  if not header then return nil, ("neap/kernel.h is not in %s; install Neap again"):format(compiler.INCLUDE) end
  header = header .. (files.read(compiler.INCLUDE .. "/neap/compiled.h") or "")
  processor = processor or read_processor()
  local flags = FLAGS .. (simd == "avx2" and " -mavx2" or "")
  return {
    identity = table.concat({ native.digest(header), identity, flags, ffi.arch, processor }, "\0"),
    command = ("%s %s -I %s"):format(shell.setting("CC", "cc"), flags, quote(compiler.INCLUDE)),
    folder = cache_folder(),
  }
end

---The name of the pack that a source builds to.
---@param tools neap.Tools
---@param source string
---@return string
function build.name(tools, source) return "body-" .. native.digest(source .. "\0" .. tools.identity) end

---Makes the cache, for this user alone. If it can't be made, writing to it fails, which is only a miss later.
---@param tools neap.Tools
function build.make_folder(tools)
  if not lfs.attributes(tools.folder) then
    os.execute(("mkdir -p -m 700 %s 2>/dev/null"):format(quote(tools.folder)))
  end
end

---The path of a pack's entry, if the cache has it whole.
---@param tools neap.Tools
---@param name string
---@return string?
function build.cached(tools, name)
  local path = tools.folder and ("%s/%s.so"):format(tools.folder, name)
  local bytes = path and files.is_file(path) and files.read(path)
  if not bytes then return nil end
  local half = math.floor(#bytes / 2)
  return bytes:sub(1, half) == bytes:sub(half + 1) and path or nil
end

return build
