-- Reading a folder's pack.lua.
local code = require "neap.packs.code"
local current = require "neap.code.current"
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local imports = require "neap.packs.imports"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local sandbox = require "neap.code.sandbox"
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
---@field scripts string[] the files that it has run or read
---@field declared_from integer? how many of those it had read when it had declared
---@field modules table<string, neap.Module>? those of its own that it has required
---@field require (fun(name: string, is_member: boolean): any)? see neap.PackCode
---@field globals table? of its Lua files
---@field trusted boolean? its manifest asks to run outside the sandbox
---@field is_sandboxed boolean?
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
  trusted = "boolean",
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
  local file = paths.name(folder)
  return "manifest " .. (manifest.is_name(file) and file or versions.split(file))
end

---Whether a pack's path is that of a bare library, which has no manifest.
---@param path string
---@return boolean
function manifest.is_library(path) return not (files.is_folder(path) or zips.is_zip(path)) end

---A bare library as a pack. Until it is opened, it is named after its file.
---@param path string absolute
---@return neap.Pack
function manifest.of_library(path)
  local pack = { name = paths.name(paths.library_stem(path) or path), path = path, library = path }
  pack.depends, pack.conflicts, pack.after, pack.imported, pack.scripts = {}, {}, {}, {}, {}
  return pack
end

---What to do about a folder with no pack.lua. Unpacking a zip often makes a folder too many.
---@param path string
---@return string?
function manifest.nested(path)
  for _, entry in ipairs(files.list(path)) do
    local inner = path .. "/" .. entry
    if files.is_file(inner .. "/pack.lua") then return ("move the files in %s up by one folder"):format(inner) end
  end
end

local function folder_of(place)
  if files.is_folder(place) then return place end
  if environment.on_read then environment.on_read(place) end
  local folder, problem = zips.unpack(place)
  return folder or errors.fail("can't load the pack %s: %s", place, problem)
end

---All of this counts towards the deadline, as the manifest's table may have metamethods.
---@param pack_code neap.PackCode
---@return neap.Pack
local function describe(pack_code, importer, what)
  local ok, given = pcall(pack_code.run)
  if not ok then errors.fail("%s is malformed: %s%s", what, tostring(sandbox.explain(given)), importer.misses) end
  ---@cast given any
  check(given, what)
  local depends = read_depends(given.depends or {}, given.name, what)
  imports.finish(importer, depends, what)
  if pack_code.box then pack_code.box.name = given.name end
  return {
    name = given.name,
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
    scripts = pack_code.scripts,
    modules = pack_code.modules,
    require = pack_code.require,
    globals = pack_code.globals,
    trusted = given.trusted,
    is_sandboxed = pack_code.box ~= nil,
  }
end

local function is_trusted(state, name)
  for _, trusted in ipairs(state.options.trust) do
    if trusted == name then return true end
  end
  return false
end

---Call it as the code of a world, which gives it a deadline and says whom to trust. A manifest is first run in the
---sandbox. It runs again outside if the world trusts the pack, and it has asked for that or has failed.
---@param place string absolute: a folder or a zip
---@param loaded table<string, neap.Pack> the world's packs
---@param find fun(name: string): neap.Pack? finds a pack that the manifest imports as it is read
---@param name string? by which it was found; by default that of its folder
---@return neap.Pack
function manifest.read(place, loaded, find, name)
  local state, folder = assert(current.state), assert(folder_of(place))
  local path, file = folder .. "/pack.lua", paths.name(folder)
  local what = ('can\'t load the pack "%s": %s'):format(file, path)
  if not files.is_file(path) then
    errors.fail("%s is missing; %s", what, manifest.nested(folder) or "`neap pack new` writes a pack to start from")
  end
  name = name or is_trusted(state, file) and file or (versions.split(file))
  ---@cast name string
  ---@return boolean ok
  ---@return any pack_or_problem
  local function attempt(is_sandboxed)
    if is_sandboxed then sandbox.start(state) end
    local importer = imports.new(loaded, find)
    local how = { deadlines = 1, stream = stream_of(folder), declares = true }
    local pack_code = code.new(name, folder, importer.import, is_sandboxed)
    return pcall(current.call, state, how, describe, pack_code, importer, what)
  end
  local is_standard = manifest.STANDARD[file] and folder == files.real(files.HOME .. "/packs/" .. file)
  local ok, pack = attempt(not is_standard)
  if not is_standard and is_trusted(state, name) and (not ok or pack.trusted and pack.name == name) then
    local problem = not ok and pack
    ok, pack = attempt(false)
    if ok and not (pack.trusted and pack.name == name) then
      ok, pack = false, problem or what .. " changes when it is trusted; have it say the same each time"
    end
  end
  if not ok then error(tostring(pack):find(what, 1, true) and pack or ("%s is malformed: %s"):format(what, pack), 0) end
  pack.path, pack.folder, pack.standard = place, folder, is_standard
  return pack
end

return manifest
