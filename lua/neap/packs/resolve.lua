-- Resolves the names in one call of world:pack to the packs to load, checked and in order. Nothing here changes the
-- world.
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local imports = require "neap.packs.imports"
local libraries = require "neap.packs.libraries"
local manifest = require "neap.packs.manifest"
local mod_list = require "neap.packs.mod_list"
local order = require "neap.packs.order"
local paths = require "neap.base.paths"
local search = require "neap.packs.search"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local versions = require "neap.packs.versions"
local C = require("neap.base.native").C

---@class neap.Resolution
---@field state neap.State? without one, no library is opened
---@field loaded table<string, neap.Pack> what the world has already
---@field folders string[]
---@field listings neap.Listings
---@field lists table<string, neap.ModList|false> by folder
---@field read table<string, neap.Pack|string> by path: each pack that has been read, or why it couldn't be
---@field paths table<string, string|false> where `pack.import` is to find a name, or false if that pack won't load
---@field copies table<neap.Pack, neap.Baseline> of the exports that manifests have imported
---@field packs neap.Pack[] new ones, as they were met
---@field named table<string, neap.Pack>

local resolve = {}

local PACK_LIMIT = 1000

local function refuse(name, format, ...) errors.fail('can\'t load the pack "%s": ' .. format, name, ...) end

local function check_native(state, label)
  if state.options.native ~= false then return end
  errors.fail("can't load the pack %s: it has native code, which this world refuses; leave the pack out", label)
end

local function open(state, pack, label)
  check_native(state, label)
  pack.opened = C.neap_bridge_pack_open(state.bridge, pack.library)
  if pack.opened ~= nil then return ffi.string(C.neap_bridge_pack_name(pack.opened)) end
  pack.opened = nil
  errors.fail("can't load the pack %s: %s", label, states.core_error(state))
end

local function open_folder(state, pack)
  if pack.trusted and pack.is_sandboxed then
    local advice = "if you trust its author with all your files, load it with --trust %s (or the world option `trust`)"
    refuse(pack.name, "its manifest has trusted = true, so it would run outside the sandbox; " .. advice, pack.name)
  end
  if libraries.sources(pack)[1] then check_native(state, ('"%s"'):format(pack.name)) end
  if state.on_pack_open then state.on_pack_open(pack) end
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

local function known(self, name) return self.loaded[name] or self.named[name] end

local function folders_for(self, path)
  local folders = tables.shallow(self.folders)
  folders[#folders + 1] = files.parent(path)
  return folders
end

local import

local function read_new(self, path, asked)
  if self.state and self.state.on_pack_read then self.state.on_pack_read(path) end
  if not manifest.is_library(path) then
    local function find(name)
      local other = import(self, name, folders_for(self, path))
      imports.watch(self.copies, other)
      return other
    end
    local pack = manifest.read(path, self.loaded, find, asked)
    imports.check_unchanged(self.copies, pack)
    return pack
  end
  local pack = manifest.of_library(path)
  if self.state then pack.name = open(self.state, pack, path) end
  return pack
end

---The pack at a path, which is read only once. That doesn't yet make it one of those to load.
---@param self neap.Resolution
---@param path string absolute
---@param name string? by which it was found
---@return neap.Pack
function resolve.read(self, path, name)
  if not self.read[path] then
    self.read[path] = path .. " is being read, so the imports are circular"
    local ok, result = pcall(read_new, self, path, name)
    self.read[path] = ok and result or tostring(result)
  end
  local pack = self.read[path]
  if type(pack) == "string" then error(pack, 0) end
  return pack
end

---The pack that a name means. "level-2" may be a version of "level", or a pack of its own.
---@return neap.Pack?
local function look_up(self, name, folders, is_wanted)
  for _, found in ipairs(search.candidates(name, folders, self.listings)) do
    if not is_wanted or is_wanted(found.folder) then
      local pack = resolve.read(self, found.path, name)
      -- Which version is taken depends on what else is in the folder.
      if found.stem ~= name and environment.on_read then environment.on_read(found.folder .. "/") end
      if pack.name == name then return pack end
      if pack.name ~= found.stem then
        refuse(name, '%s calls itself "%s"; give the two one name', found.path, pack.name)
      end
    end
  end
end

---The pack that a name finds, whatever else has been asked for.
---@param self neap.Resolution
---@param name string
---@return neap.Pack?
function resolve.find(self, name) return look_up(self, name, self.folders) end

---What `pack.import` finds while a manifest is being read, when it is not yet known which packs will load.
---@return neap.Pack?
function import(self, name, folders)
  local path = self.paths[name]
  if known(self, name) or path == false then return known(self, name) end
  local pack = path and resolve.read(self, path, name)
  if pack and pack.name == name then return pack end
  return look_up(self, name, folders) or error(search.hint(name, folders), 0)
end

---@param self neap.Resolution
---@param pack neap.Pack
local function admit(self, pack)
  local rival = known(self, pack.name)
  if rival == pack then return pack end
  if rival or (manifest.STANDARD[pack.name] and not pack.standard) then
    local place = rival and not rival.standard and rival.path or "built in"
    errors.fail('can\'t load the pack %s: there is already a pack "%s" (%s); rename one', pack.path, pack.name, place)
  end
  if #self.packs == PACK_LIMIT then errors.fail("one call loads at most %d packs", PACK_LIMIT) end
  self.named[pack.name], self.packs[#self.packs + 1] = pack, pack
  return pack
end

---@return neap.Pack?
local function find(self, name, folders, is_wanted)
  local pack = known(self, name) or look_up(self, name, folders, is_wanted)
  return pack and admit(self, pack)
end

local function admit_path(self, path)
  for _, packs in ipairs(manifest.is_library(path) and { self.loaded, self.named } or {}) do
    for _, pack in pairs(packs) do
      if pack.folder and libraries.is_own(pack, path) then return end
    end
  end
  admit(self, resolve.read(self, path))
end

---@return neap.ModList|false
local function list_of(self, folder)
  if self.lists[folder] == nil then self.lists[folder] = mod_list.read(folder) or false end
  return self.lists[folder]
end

local function request_name(self, name)
  if find(self, name, self.folders) then return end
  local path = search.by_path(name)
  if path and files.is_file(path .. "/pack.lua") then return admit_path(self, path) end
  local advice = ""
  for _, folder in ipairs(self.folders) do
    local list = list_of(self, folder)
    if list and (list.lines[name] or 0) > 0 then
      advice = ("; or take it off line %d of %s"):format(list.lines[name], mod_list.path(folder))
    end
  end
  refuse(name, "%s%s", search.hint(name, self.folders), advice)
end

local function path_of(self, given)
  local path = search.by_path(given) or not paths.has_folder(given) and search.by_name(given, self.folders)
  if path then return path end
  errors.fail("can't load the pack %s: no such file or folder, beside the script or in the working directory", given)
end

local function find_dependencies(self, pack)
  local folders = folders_for(self, pack.path)
  for _, dependency in ipairs(pack.depends) do
    local name = dependency.name
    -- A player who has switched a pack off doesn't get it back as another's optional dependency.
    local function is_enabled(folder)
      local list = list_of(self, folder)
      return not list or list.lines[name] ~= nil
    end
    if not find(self, name, folders, dependency.optional and is_enabled) and not dependency.optional then
      refuse(pack.name, 'it depends on "%s", which is missing: %s', dependency.text, search.hint(name, folders))
    end
  end
end

local function gather(self, requests)
  self.packs, self.named = {}, {}
  -- Paths go first, so that a name means the same pack wherever it stands in the call.
  local given = {}
  for _, request in ipairs(requests) do
    local path = not manifest.is_name(request) and path_of(self, request)
    local name = path and versions.split(paths.name(path))
    if name and self.paths[name] == nil then self.paths[name] = path end
    given[#given + 1] = path or nil
  end
  for _, path in ipairs(given) do
    admit_path(self, path)
  end
  for _, request in ipairs(requests) do
    if manifest.is_name(request) then request_name(self, request) end
  end
  for _, pack in ipairs(self.packs) do
    find_dependencies(self, pack)
  end
end

---Notes in `paths` each name for which a manifest imported another pack than the one that is to load.
---@return neap.Pack? pack one that did
local function correct_imports(self)
  local mistaken
  for _, pack in ipairs(self.packs) do
    for name, imported in pairs(pack.imported) do
      local right = known(self, name) or false
      if imported ~= right then
        mistaken, self.paths[name] = pack, right and right.path
      end
    end
  end
  return mistaken
end

local function close_all(self, kept)
  for _, pack in pairs(self.read) do
    if type(pack) == "table" and kept[pack.name] ~= pack then resolve.close(pack) end
  end
end

local function forget_new(self)
  self.read, self.copies = {}, {}
  for _, pack in pairs(self.loaded) do
    self.read[pack.path] = pack
  end
end

---The packs that these names and paths bring in, in order.
---@param self neap.Resolution
---@param requests string[]
---@return neap.Pack[]
function resolve.order(self, requests)
  requests = tables.shallow(requests)
  table.sort(requests)
  gather(self, requests)
  -- An optional dependency that was imported may turn out to be switched off. The manifests are then read again.
  if correct_imports(self) then
    close_all(self, {})
    forget_new(self)
    gather(self, requests)
  end
  order.check(self.named, self.loaded)
  local packs, mistaken = order.of(self.named), correct_imports(self)
  if mistaken then refuse(mistaken.name, "its imports change which packs load; call pack.import in its declare") end
  return packs
end

---@param folders string[] to look in, before the usual ones
---@param state neap.State?
---@param loaded table<string, neap.Pack>?
---@return neap.Resolution
function resolve.new(folders, state, loaded)
  local self = { state = state, loaded = loaded or {}, folders = search.folders(folders) }
  self.listings, self.lists, self.paths, self.packs, self.named = {}, {}, {}, {}, {}
  forget_new(self)
  return self
end

---Returns the packs to load, in order. The caller must register or close each pack's `opened`.
---@param state neap.State
---@param loaded table<string, neap.Pack>
---@param requests string[] names and paths
---@param folder string? to look in first
---@return neap.Pack[]
function resolve.packs(state, loaded, requests, folder)
  local self = resolve.new(folder and { folder, unpack(state.pack_path) } or state.pack_path, state, loaded)
  local ok, result = pcall(function()
    local packs = resolve.order(self, requests)
    for _, pack in ipairs(packs) do
      if pack.folder and not pack.standard then open_folder(state, pack) end
    end
    return packs
  end)
  close_all(self, ok and self.named or {})
  if not ok then error(result, 0) end
  return result
end

return resolve
