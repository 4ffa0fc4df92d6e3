-- Opening a pack's libraries with no script, to see their kernels.
local create = require "neap.world.create"
local ffi = require "ffi"
local libraries = require "neap.packs.libraries"
local states = require "neap.data.state"
local C = require("neap.base.native").C

-- For world:close.
require "neap.world.running"

local opening = {}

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
  error(("can't load the pack %s: %s"):format(path, states.core_error(state)), 0)
end

---Calls `body` with the pack's kernels at each level; `avx2` is nil if this processor lacks it.
---@param pack neap.Pack
---@param body fun(baseline: any[], avx2: any[]?): any
---@return any
function opening.with_kernels(pack, body)
  local world, held = create { threads = 1 }, {}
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
  local has_avx2 = states.simd(state) == "avx2"
  local ok, result = pcall(function() return body(kernels "baseline", has_avx2 and kernels "avx2" or nil) end)
  for _, opened in ipairs(held) do
    C.neap_bridge_pack_close(opened)
  end
  world:close()
  if not ok then error(result, 0) end
  return result
end

return opening
