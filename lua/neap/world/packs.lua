-- A world's methods for packs.
local checkpoint = require "neap.world.checkpoint"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local libraries = require "neap.packs.libraries"
local loading = require "neap.packs.loading"
local manifest = require "neap.packs.manifest"
local search = require "neap.packs.search"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---@class neap.World
local World = require "neap.world.class"

---Loads packs, and those that they depend on, by dependency and then name. Each is given by its
---name, or by the path of its folder or library. One that is already loaded is left as it is.
---@param ... string
function World:pack(...)
  local state = states.idle(self, "pack")
  local requests = { ... }
  for i = 1, math.max(1, select("#", ...)) do
    if errors.name(requests[i], "a pack's name or path") == "" then errors.fail "a pack's name can't be empty" end
  end
  checkpoint.declare(state, function() current.excused(state, loading.load, state, requests) end)
end

---@return neap.Pack
local function find(state, name, method)
  errors.name(name, "a pack's name")
  if state.pack then errors.fail('world:%s can\'t be used while the pack "%s" declares', method, state.pack) end
  local loaded = loading.packs(state).loaded
  local pack = loaded[name] or (manifest.STANDARD[name] and { name = name, standard = true })
  if not pack then errors.fail('world:%s: no pack "%s" is loaded%s', method, name, errors.suggest(name, loaded)) end
  return pack
end

---@return string? path
---@return string? problem
local function rebuilt_library(state, pack, path)
  if path ~= nil then return search.by_path(errors.name(path, "a library's path")) or path end
  if pack.standard or not pack.folder then return pack.library end
  return libraries.choose(pack, states.simd(state))
end

---Swaps in a pack's rebuilt library. Its systems keep their places and what they have seen. If the
---library is bad, or doesn't fit one of them, the old code stays in all.
---@param name string
---@param path string? another library, in place of the pack's own
function World:reload_pack(name, path)
  local state = states.idle(self, "reload_pack")
  local pack = find(state, name, "reload_pack")
  if not (pack.registered or pack.standard) then
    errors.fail('can\'t reload the pack "%s": it was loaded with no library; unload it and load it again', name)
  end
  local library, problem = rebuilt_library(state, pack, path)
  if problem then errors.fail('can\'t reload the pack "%s", so the old code stays: %s', name, problem) end
  errors.check(state, C.neap_world_reload_pack(state.handle, name, library))
  if not pack.folder then pack.path = library or pack.path end
  pack.library = library or pack.library
end

---Undoes a pack's patches, then removes the systems that it declared and those that still run its
---kernels. Its data stays.
---@param name string
function World:unload_pack(name)
  local state = states.idle(self, "unload_pack")
  find(state, name, "unload_pack")
  local loaded = loading.packs(state).loaded
  for _, other in ipairs(tables.sorted_keys(loaded)) do
    for _, dependency in ipairs(loaded[other].depends) do
      if dependency.name == name then
        errors.fail('can\'t unload the pack "%s": "%s" depends on it; unload that first', name, other)
      end
    end
  end
  local problem = loading.remove(state, name)
  if problem then error(problem, 0) end
end
