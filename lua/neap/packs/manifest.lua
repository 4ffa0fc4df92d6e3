-- Reading a folder's pack.lua, and running the pack's own Lua modules.
local current = require "neap.code.current"
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local imports = require "neap.packs.imports"
local modules = require "neap.code.modules"
local native = require "neap.base.native"
local tables = require "neap.base.tables"
local versions = require "neap.packs.versions"
local zips = require "neap.packs.zips"

---@class neap.Pack
---@field name string
---@field path string absolute: its folder or its zip, or its library if it has neither
---@field folder string?
---@field version string?
---@field description string?
---@field author string?
---@field license string?
---@field depends neap.Dependency[]
---@field conflicts neap.Dependency[]
---@field after string[]
---@field exports table?
---@field imported table<string, neap.Pack|false> what `pack.import` found while the manifest was being read
---@field declare fun(world: neap.World)?
---@field finalize fun(world: neap.World)?
---@field migrations neap.Migration[]? those under `migrate`, in ascending order
---@field scripts string[] the Lua files that it has run
---@field globals table? of its Lua files
---@field standard boolean? linked into Neap
---@field library string? the file that its kernels come from
---@field opened any its library, between being checked and being registered
---@field registered boolean? the core has its kernels

local manifest = {}

local KEYS = {
  name = "string",
  version = true,
  description = "string",
  author = "string",
  license = "string",
  depends = "table",
  conflicts = "table",
  after = "table",
  neap = "string",
  exports = "table",
  declare = "function",
  finalize = "function",
  migrate = "table",
}
local NAME_LIMIT = 127

---The names of the standard packs.
---@type table<string, true>
manifest.STANDARD = {}
for index = 0, math.huge do
  local name = native.text(native.C.neap_bridge_standard_name(index))
  if not name then break end
  manifest.STANDARD[name] = true
end

---@param name string
---@return boolean
function manifest.is_name(name) return #name <= NAME_LIMIT and name:find("^" .. versions.NAME .. "$") ~= nil end

---What each of a pack's files gets as `...`.
local function own(folder, scripts, globals, import)
  local self, loaded, running = { folder = folder, import = import }, {}, {}
  function self.require(name)
    errors.name(name, "a module's name")
    if loaded[name] ~= nil then return loaded[name] end
    if running[name] then errors.fail('the pack\'s module "%s" requires itself; break the loop', name) end
    local path = ("%s/%s.lua"):format(folder, (name:gsub("%.", "/")))
    local chunk, problem = environment.compile(globals, path)
    if not chunk then errors.fail("can't load the pack's module \"%s\": %s", name, problem) end
    scripts[#scripts + 1], running[name] = path, true
    local ok, result = pcall(assert(chunk), self)
    running[name] = nil
    if not ok then error(result, 0) end
    loaded[name] = result == nil or result
    return loaded[name]
  end
  return self
end

local function read_depends(given, name, what)
  local depends = {}
  for i, text in ipairs(errors.names(given, what .. ": depends")) do
    depends[i] = versions.dependency(text)
    if not depends[i] then
      errors.fail(
        '%s: can\'t read the dependency %s; write it as "base", "base >= 1.2, < 2" or "extra?"',
        what,
        errors.show(text)
      )
    end
    if depends[i].name == name then errors.fail('%s: "%s" depends on itself; remove that', what, name) end
  end
  return depends
end

local function read_conflicts(given, name, what)
  local conflicts = {}
  for i, text in ipairs(errors.names(given, what .. ": conflicts")) do
    conflicts[i] = versions.dependency(text)
    if not conflicts[i] or conflicts[i].name == name then
      errors.fail('%s: can\'t conflict with %s; name another pack, as "old" or "base < 2"', what, errors.show(text))
    end
  end
  return conflicts
end

---Every name in `after` may be absent, so the "?" that says so elsewhere is allowed and means nothing.
local function read_after(given, name, what)
  local after = {}
  for i, text in ipairs(errors.names(given, what .. ": after")) do
    after[i] = text:gsub("%?$", "")
    if not manifest.is_name(after[i]) or after[i] == name then
      errors.fail("%s: can't come after %s; name another pack, with no version", what, errors.show(text))
    end
  end
  return after
end

local function read_migrations(given, what)
  local list = {}
  for _, version in ipairs(tables.sorted_keys(given.migrate or {})) do
    if type(version) ~= "string" or not versions.parse(version) then
      errors.fail('%s: each key of migrate is a version in quotes, as ["1.1"], not %s', what, errors.show(version))
    end
    if versions.is_later(version, given.version) then
      errors.fail('%s: migrate has "%s", but the pack is version %s; raise its version', what, version, given.version)
    end
    errors.expect(given.migrate[version], "function", ('%s: migrate["%s"]'):format(what, version))
    list[#list + 1] = { version = version, body = given.migrate[version], pack = given.name }
  end
  table.sort(list, function(a, b) return versions.is_later(b.version, a.version) end)
  for i = 2, #list do
    if not versions.is_later(list[i].version, list[i - 1].version) then
      errors.fail('%s: migrate has "%s" twice, also as "%s"; keep one', what, list[i].version, list[i - 1].version)
    end
  end
  return list
end

local function check_neap(range, what)
  local wanted, version = versions.dependency("neap " .. range), native.core.version
  if not (wanted and wanted.limits[1]) then
    errors.fail('%s: neap must be a range of versions, as ">= %s", not %s', what, version, errors.show(range))
  end
  ---@cast wanted neap.Dependency
  if not versions.meets(version, wanted) then
    errors.fail("%s needs Neap %s, and this is %s; get a version of either that fits", what, range, version)
  end
end

local function check(given, what)
  if type(given) ~= "table" then
    errors.fail("%s must return a table, { name = …, version = … }, not %s", what, errors.show(given))
  end
  -- A pack for a later Neap may have keys that this one doesn't know.
  if type(given.neap) == "string" then check_neap(given.neap, what) end
  errors.keys(given, KEYS, what)
  if not given.name then errors.fail('%s needs a name, as in name = "air"', what) end
  if not manifest.is_name(given.name) then
    errors.fail("%s: bad name %s; use up to %d letters, digits, _ and -", what, errors.show(given.name), NAME_LIMIT)
  end
  if type(given.version) ~= "string" or not versions.parse(given.version) then
    errors.fail('%s: version must be numbers and dots in quotes, as "1.0.0", not %s', what, errors.show(given.version))
  end
end

---A manifest draws the same random numbers from a zip, or from a folder with a version in its name.
local function stream_of(folder)
  local file = folder:match "[^/]*$"
  return "manifest " .. (manifest.is_name(file) and file or versions.split(file))
end

-- `neap pack` reads one with no world.
local function run(folder, chunk, pack)
  if not current.state then return chunk(pack) end
  local how = { deadlines = 1, stream = stream_of(folder), declares = true }
  return current.call(current.state, how, chunk, pack)
end

---Whether a pack's path is that of a bare library, which has no manifest.
---@param path string
---@return boolean
function manifest.is_library(path) return not (files.is_folder(path) or zips.is_zip(path)) end

---A bare library as a pack. Until it is opened, it is named after its file.
---@param path string absolute
---@return neap.Pack
function manifest.of_library(path)
  local pack = { name = path:match("[^/]*$"):gsub("%.so$", ""), path = path, library = path }
  pack.depends, pack.conflicts, pack.after, pack.imported, pack.scripts = {}, {}, {}, {}, {}
  return pack
end

local function folder_of(place)
  if files.is_folder(place) then return place end
  if environment.on_read then environment.on_read(place) end
  local folder, problem = zips.unpack(place)
  return folder or errors.fail("can't load the pack %s: %s", place, problem)
end

---@param place string absolute: a folder or a zip
---@param loaded table<string, neap.Pack> the world's packs
---@param find fun(name: string): neap.Pack? finds a pack that the manifest imports as it is read
---@return neap.Pack
function manifest.read(place, loaded, find)
  local folder = folder_of(place)
  local path = folder .. "/pack.lua"
  local what = ('can\'t load the pack "%s": %s'):format(folder:match "[^/]*$", path)
  if not files.is_file(path) then errors.fail("%s is missing; `neap pack new` writes a pack to start from", what) end
  local scripts, globals = { path }, modules.pack_globals()
  local importer = imports.new(loaded, find)
  local chunk, given = environment.compile(globals, path)
  local ok = chunk ~= nil
  if chunk then
    ok, given = pcall(run, folder, chunk, own(folder, scripts, globals, importer.import))
  end
  if not ok then errors.fail("%s is malformed: %s%s", what, tostring(given), importer.misses) end
  ---@cast given any
  check(given, what)
  local depends = read_depends(given.depends or {}, given.name, what)
  imports.finish(importer, depends, what)
  return {
    name = given.name,
    path = place,
    folder = folder,
    version = given.version,
    description = given.description,
    author = given.author,
    license = given.license,
    depends = depends,
    conflicts = read_conflicts(given.conflicts or {}, given.name, what),
    after = read_after(given.after or {}, given.name, what),
    exports = given.exports,
    imported = importer.found,
    declare = given.declare,
    finalize = given.finalize,
    migrations = read_migrations(given, what),
    scripts = scripts,
    globals = globals,
    standard = manifest.STANDARD[given.name] and folder == files.real(files.HOME .. "/packs/" .. given.name),
  }
end

return manifest
