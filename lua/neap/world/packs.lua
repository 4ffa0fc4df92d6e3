-- A world's methods for packs.
local checkpoint = require "neap.world.checkpoint"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local libraries = require "neap.packs.libraries"
local loading = require "neap.packs.loading"
local manifest = require "neap.packs.manifest"
local mod_list = require "neap.packs.mod_list"
local resuming = require "neap.world.resuming"
local search = require "neap.packs.search"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---@class neap.World
local World = require "neap.world.class"

local function check_requests(count, ...)
  local requests = { ... }
  for i = 1, count do
    if errors.name(requests[i], "a pack's name or path") == "" then errors.fail "a pack's name can't be empty" end
  end
  return requests
end

---Loads packs, and those that they depend on, by dependency and then name. Each is given by its
---name, or by the path of its folder, zip or library. One that is already loaded is left as it is.
---A zip's pack is the `pack.lua` nearest its top. It is unpacked into `neap/zips` in the cache, where `pack.folder`
---then points. Unpacking removes the zip's earlier copies, and any copy that has not been loaded for 30 days.
---@param ... string
function World:pack(...)
  local state = states.idle(self, "pack")
  local requests = check_requests(math.max(1, select("#", ...)), ...)
  checkpoint.declare(state, function() current.excused(state, loading.load, state, requests) end)
end

---Loads the packs that a folder's enabled.txt names, and any others that are given, as one call of
---`world:pack` would. A folder with no such list has none enabled. Names are looked for in the folder first.
---@param folder string|false|nil by default `packs` beside the calling script; false for no list
---@param ... string
function World:pack_all(folder, ...)
  local state = states.idle(self, "pack_all")
  local requests = check_requests(select("#", ...), ...)
  local given = folder ~= false and errors.name(folder or "packs", "a folder of packs")
  local path = given and (search.by_path(given) or files.absolute(given)) or nil
  if path and files.is_file(path) then errors.fail("world:pack_all takes a folder, and %s is a file", path) end
  if path and state.on_pack_read then state.on_pack_read(mod_list.path(path)) end
  local list = path and mod_list.read(path) or { names = {}, faults = {} }
  if list.faults[1] then errors.fail("%s", list.faults[1]) end
  for _, name in ipairs(list.names) do
    requests[#requests + 1] = name
  end
  if state.mod_list and not state.has_checkpoint then state.mod_list = "loaded" end
  if not (requests[1] or state.packs.unfinished[1]) then return end
  checkpoint.declare(state, function() current.excused(state, loading.load, state, requests, path) end)
end

---@class neap.PackInfo
---@field name string
---@field version string? a bare library has none
---@field description string?
---@field author string?
---@field license string?
---@field depends string[] as its manifest has them

---The packs that are loaded, in the order in which they were.
---@return neap.PackInfo[]
function World:packs()
  local list = {}
  for i, pack in ipairs(states.open(self, "packs").packs.order) do
    local depends = {}
    for j, dependency in ipairs(pack.depends) do
      depends[j] = dependency.text
    end
    list[i] = { name = pack.name, version = pack.version, description = pack.description, depends = depends }
    list[i].author, list[i].license = pack.author, pack.license
  end
  return list
end

---@return neap.Pack
local function find(state, name, method)
  errors.name(name, "a pack's name")
  if state.pack then errors.fail('world:%s can\'t be used while the pack "%s" declares', method, state.pack) end
  local loaded = state.packs.loaded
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

---Calls a pack's `on_close`, and removes its patches, metrics, tables, views and systems, and those that still run its
---kernels. Its data stays. Each patched key goes back unless a later patch has changed it, and a patch stays if the
---result would be refused. A `before` or `after` that names a removed system needs a `?`. If the pack is loaded
---again, its setups don't run on the data that was kept.
---@param name string
function World:unload_pack(name)
  local state = states.idle(self, "unload_pack")
  find(state, name, "unload_pack")
  local loaded = state.packs.loaded
  for _, other in ipairs(tables.sorted_keys(loaded)) do
    for _, dependency in ipairs(loaded[other].depends) do
      if dependency.name == name then
        errors.fail('can\'t unload the pack "%s": "%s" depends on it; unload that first', name, other)
      end
    end
  end
  resuming.note_unloading(state, name)
  local problem = loading.remove(state, name)
  if problem then error(problem, 0) end
end
