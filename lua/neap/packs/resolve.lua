-- Resolves the names in one call of world:pack to the packs to load, checked and in dependency order. Nothing here
-- changes the world.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local libraries = require "neap.packs.libraries"
local manifest = require "neap.packs.manifest"
local search = require "neap.packs.search"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local versions = require "neap.packs.versions"
local C = require("neap.base.native").C

---@class neap.Resolution
---@field state neap.State
---@field loaded table<string, neap.Pack> what the world has already
---@field folders string[]
---@field packs neap.Pack[] new ones, as they were met
---@field named table<string, neap.Pack>

local resolve = {}

local PACK_LIMIT = 1000

local function refuse(name, format, ...) errors.fail('can\'t load the pack "%s": ' .. format, name, ...) end

local function open(state, pack, label)
  pack.opened = C.neap_bridge_pack_open(state.bridge, pack.library)
  if pack.opened ~= nil then return ffi.string(C.neap_bridge_pack_name(pack.opened)) end
  pack.opened = nil
  errors.fail("can't load the pack %s: %s", label, states.core_error(state))
end

local function open_folder(state, pack)
  local problem
  pack.library, problem = libraries.choose(pack, states.simd(state))
  if problem then refuse(pack.name, "%s", problem) end
  if not pack.library then return end
  local name = open(state, pack, ('"%s": %s'):format(pack.name, pack.library))
  if name ~= pack.name then refuse(pack.name, 'its NEAP_PACK says "%s"; use one name there and in pack.lua', name) end
end

---@param pack neap.Pack
function resolve.close(pack)
  if pack.opened then C.neap_bridge_pack_close(pack.opened) end
  pack.opened = nil
end

---@param self neap.Resolution
---@param path string absolute
---@return neap.Pack
local function admit(self, path)
  for _, known in ipairs { self.loaded, self.named } do
    for _, pack in pairs(known) do
      if pack.path == path or pack.library == path then return pack end
    end
  end
  if self.state.on_pack_read then self.state.on_pack_read(path) end
  local pack = files.is_folder(path) and manifest.read(path)
    or { path = path, library = path, depends = {}, scripts = {} }
  table.insert(self.packs, pack)
  if #self.packs > PACK_LIMIT then errors.fail("one call loads at most %d packs", PACK_LIMIT) end
  pack.name = pack.name or open(self.state, pack, path)
  local rival = self.loaded[pack.name] or self.named[pack.name]
  if rival or (manifest.STANDARD[pack.name] and not pack.standard) then
    local place = rival and not rival.standard and rival.path or "built in"
    errors.fail('can\'t load the pack %s: there is already a pack "%s" (%s); rename one', path, pack.name, place)
  end
  self.named[pack.name] = pack
  if pack.folder and not pack.standard then open_folder(self.state, pack) end
  return pack
end

---@return neap.Pack?
local function find(self, name, folders)
  local known = self.loaded[name] or self.named[name]
  local path = not known and search.by_name(name, folders)
  if not path then return known end
  local pack = admit(self, path)
  if pack.name ~= name then refuse(name, '%s calls itself "%s"; give the two one name', path, pack.name) end
  return pack
end

local function request_name(self, name)
  if find(self, name, self.folders) then return end
  local path = search.by_path(name)
  if path and files.is_file(path .. "/pack.lua") then return admit(self, path) end
  refuse(name, "%s", search.hint(name, self.folders))
end

local function request_path(self, given)
  local path = search.by_path(given) or not given:find "/" and search.by_name(given, self.folders)
  if path then return admit(self, path) end
  errors.fail("can't load the pack %s: no such file or folder, beside the script or in the working directory", given)
end

local function find_dependencies(self, pack)
  local folders = { unpack(self.folders) }
  folders[#folders + 1] = files.parent(pack.path)
  for _, dependency in ipairs(pack.depends) do
    if not find(self, dependency.name, folders) and not dependency.optional then
      refuse(
        pack.name,
        'it depends on "%s", which is missing: %s',
        dependency.text,
        search.hint(dependency.name, folders)
      )
    end
  end
end

---Checks the versions of a pack's dependencies. Loaded packs are checked too, as an optional dependency may be among
---the new ones.
local function check_versions(self, pack)
  for _, dependency in ipairs(pack.depends) do
    local other = self.loaded[dependency.name] or self.named[dependency.name]
    if other and not versions.meets(other.version, dependency) then
      refuse(
        self.named[pack.name] and pack.name or other.name,
        '"%s" depends on "%s", but %s has %s; get a version that fits',
        pack.name,
        dependency.text,
        other.path,
        other.version and "version " .. other.version or "no version"
      )
    end
  end
end

local function waits_for(pack, waiting)
  for _, dependency in ipairs(pack.depends) do
    if waiting[dependency.name] then return dependency.name end
  end
end

local function refuse_loop(name, waiting)
  local trail, place = {}, {}
  while not place[name] do
    trail[#trail + 1], place[name] = name, #trail + 1
    name = waits_for(waiting[name], waiting)
  end
  local loop = table.concat(trail, " -> ", place[name]) .. " -> " .. name
  refuse(name, "its dependencies are circular: %s; remove one of them", loop)
end

---Repeatedly takes the first by name of those whose dependencies have been taken.
local function order(waiting)
  local names, ordered = tables.sorted_keys(waiting), {}
  while names[1] do
    local at = 1
    while names[at] and waits_for(waiting[names[at]], waiting) do
      at = at + 1
    end
    if not names[at] then refuse_loop(names[1], waiting) end
    local name = table.remove(names, at)
    ordered[#ordered + 1], waiting[name] = waiting[name], nil
  end
  return ordered
end

local function run(self, requests)
  -- Paths go first, so that a name means the same pack wherever it stands in the call.
  for _, request in ipairs(requests) do
    if not manifest.is_name(request) then request_path(self, request) end
  end
  for _, request in ipairs(requests) do
    if manifest.is_name(request) then request_name(self, request) end
  end
  for _, pack in ipairs(self.packs) do
    find_dependencies(self, pack)
  end
  for _, known in ipairs { self.named, self.loaded } do
    for _, name in ipairs(tables.sorted_keys(known)) do
      check_versions(self, known[name])
    end
  end
  return order(self.named)
end

---Returns the packs to load, in order. The caller must register or close each pack's `opened`.
---@param state neap.State
---@param loaded table<string, neap.Pack>
---@param requests string[] names and paths
---@return neap.Pack[]
function resolve.packs(state, loaded, requests)
  local self = { state = state, loaded = loaded, folders = search.folders(state.pack_path), packs = {}, named = {} }
  requests = { unpack(requests) }
  table.sort(requests)
  local ok, result = pcall(run, self, requests)
  if ok then return result end
  for _, pack in ipairs(self.packs) do
    resolve.close(pack)
  end
  error(result, 0)
end

return resolve
