-- The pack that a `neap pack` command is about: finding it, and opening its libraries with no script.
local ffi = require "ffi"
local files = require "neap.packs.files"
local libraries = require "neap.packs.libraries"
local manifest = require "neap.packs.manifest"
local neap = require "neap"
local search = require "neap.packs.search"
local states = require "neap.state"
local C = require("neap.native").C

local subject = {}

---The pack in a folder, a bare library, or a pack by its name.
---@param given string
---@return neap.Pack
function subject.find(given)
  local path = files.real(given) or not given:find "/" and search.by_name(given, search.folders { "packs" })
  if not path then error(("%s: no such folder; `neap pack new` writes a pack to start from"):format(given), 0) end
  path = path:gsub("/pack%.lua$", "")
  if files.is_folder(path) then return manifest.read(path) end
  if path:find "%.[ch]$" then error(("%s is a source file; give its pack's folder"):format(given), 0) end
  return { name = path, path = path, library = path, depends = {}, scripts = {} }
end

---@param state neap.State
---@param pack neap.Pack
---@param simd "baseline"|"avx2"
---@return any opened nil for a pack that is only Lua
local function open(state, pack, simd)
  if pack.standard then return C.neap_bridge_pack_standard(state.bridge, pack.name, simd == "avx2") end
  local path, problem = pack.library, nil
  if pack.folder then
    path, problem = libraries.choose(pack, simd)
  end
  if problem then error(('pack "%s": %s'):format(pack.name, problem), 0) end
  if not path then return nil end
  local opened = C.neap_bridge_pack_open(state.bridge, path)
  if opened ~= nil then return opened end
  error(("can't load the pack %s: %s"):format(path, ffi.string(C.neap_world_error(state.handle))), 0)
end

---Calls `body` with the pack's kernels at each level; `avx2` is nil if this processor lacks it.
---@param pack neap.Pack
---@param body fun(baseline: any[], avx2: any[]?): any
---@return any
function subject.with_kernels(pack, body)
  local world, held = neap.world { threads = 1 }, {}
  local state = states.idle(world, "pack")
  local function kernels(simd)
    local opened, list = open(state, pack, simd), {}
    if not opened then return list end
    held[#held + 1] = opened
    local name, array = ffi.string(C.neap_bridge_pack_name(opened)), C.neap_bridge_pack_kernels(opened)
    if pack.folder and name ~= pack.name then
      error(('pack "%s": its NEAP_PACK says "%s"; use one name there and in pack.lua'):format(pack.name, name), 0)
    end
    pack.name = name
    while array[#list].name ~= nil do
      list[#list + 1] = array + #list
    end
    return list
  end
  local has_avx2 = ffi.string(C.neap_world_stats(state.handle).simd) == "avx2"
  local ok, result = pcall(function() return body(kernels "baseline", has_avx2 and kernels "avx2" or nil) end)
  for _, opened in ipairs(held) do
    C.neap_bridge_pack_close(opened)
  end
  world:close()
  if not ok then error(result, 0) end
  return result
end

return subject
