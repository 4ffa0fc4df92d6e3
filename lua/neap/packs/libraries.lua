-- A folder pack's libraries: which one a world takes, and whether it was built from today's sources.
-- A library carries a digest of its sources, since copying and unzipping don't keep files' times.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"

local libraries = {}

local MARK = "neap-sources-"

---@param pack neap.Pack
---@param simd "baseline"|"avx2"
---@param platform neap.Platform? by default, this one
---@return string
function libraries.path(pack, simd, platform)
  local ending = (platform or platforms.HERE).library
  return ("%s/%s%s%s"):format(pack.folder, pack.name, simd == "avx2" and ".avx2" or "", ending)
end

---Whether a path is that of one of the pack's libraries.
---@param pack neap.Pack
---@param path string
---@return boolean
function libraries.is_own(pack, path)
  return path == pack.library or path == libraries.path(pack, "baseline") or path == libraries.path(pack, "avx2")
end

local function is_rust(name) return languages.of(name or "") == "rust" end

---The names of the files that are compiled: its C and C++, or if it has none, its Rust.
---@param pack neap.Pack
---@return string[]
function libraries.sources(pack)
  local c, rust = {}, {}
  for _, name in ipairs(files.list(pack.folder)) do
    if languages.of(name) then table.insert(is_rust(name) and rust or c, name) end
  end
  return c[1] and c or rust
end

local function gather(folder, prefix, parts, wanted)
  for _, name in ipairs(files.list(folder)) do
    local path = folder .. "/" .. name
    if disk.symlinkattributes(path, "mode") == "directory" then
      gather(path, prefix .. name .. "/", parts, wanted)
    elseif wanted(name) and files.is_file(path) then
      local text = files.without_bom(files.read(path) or ""):gsub("\r\n", "\n")
      parts[#parts + 1] = prefix .. name .. "\0" .. text
    end
  end
  return parts
end

---The text that marks a library as built from the pack's present sources and headers.
---@param pack neap.Pack
---@return string
function libraries.mark(pack)
  local rust = is_rust(libraries.sources(pack)[1])
  local function wanted(name) return languages.is_source(name) and is_rust(name) == rust end
  return MARK .. native.digest(table.concat(gather(pack.folder, "", {}, wanted), "\0"))
end

---The path within the pack of a source at any depth, if it has one.
---@param pack neap.Pack
---@return string?
function libraries.any_source(pack)
  local first = gather(pack.folder, "", {}, languages.of)[1]
  return first and first:match "%Z*"
end

---A library with no mark was built some other way, and is taken as it is.
local function is_stale(pack, path)
  local bytes = files.is_file(path) and files.read(path) or ""
  local at = bytes:find(MARK, 1, true)
  return at and not bytes:find(libraries.mark(pack), at, true)
end

---The library for a SIMD level. Neither result for a pack that is only Lua.
---@param pack neap.Pack
---@param simd "baseline"|"avx2"
---@param platform neap.Platform? by default, this one
---@return string? path
---@return string? problem
function libraries.choose(pack, simd, platform)
  platform = platform or platforms.HERE
  local path = libraries.path(pack, simd, platform)
  if not disk.attributes(path) then path = libraries.path(pack, "baseline", platform) end
  local built, has_sources = disk.attributes(path) ~= nil, libraries.sources(pack)[1] ~= nil
  if not built and disk.attributes(libraries.path(pack, "avx2", platform)) and not has_sources then
    return nil, ("%s is missing; a pack needs its baseline library too"):format(path)
  end
  local other = platforms.other(platform)
  if not (built or has_sources) and disk.attributes(libraries.path(pack, "baseline", other)) then
    local message = "its library is for %s, and %s is missing; get the pack's build for %s"
    return nil, message:format(other.title, paths.name(path), platform.title)
  end
  if not has_sources then return built and path or nil end
  if built and not is_stale(pack, path) then return path end
  local cause = built and "its library is stale: its sources have changed" or "it has sources but no library"
  local command = "`neap pack build" .. (platform == platforms.HERE and "`" or " --for " .. platform.name .. "`")
  if pack.path ~= pack.folder then return nil, ("%s; unzip %s, and run %s"):format(cause, pack.path, command) end
  return nil, ("%s; run %s on %s"):format(cause, command, pack.folder)
end

return libraries
