-- Records a digest of each file that a sweep's run reads: the script, its modules, its packs with their libraries, and
-- its data. A file that it fails to find is recorded too. A file that it writes is not an input.
--
-- A name is a path from the script's folder, so that a project can be moved; or from the working directory, after
-- "./"; or from the root. A folder's ends in "/", and "*.txt" after that stands for the names in it that end so.
local World = require "neap.world.class"
local disk = require "neap.base.disk"
local environment = require "neap.code.environment"
local files = require "neap.base.files"
local folders = require "neap.code.folders"
local lfs = require "lfs"
local library = require "neap.code.library"
local modules = require "neap.code.modules"
local native = require "neap.base.native"
local origin = require "neap.data.origin"
local paths = require "neap.base.paths"
local zips = require "neap.packs.zips"

local sources = {}

---@param path string
---@return string
function sources.digest_file(path) return files.is_file(path) and files.digest(path) or "missing" end

local function whole_folder(path) return ((files.real(path .. ".") or files.absolute(path)):gsub("/?$", "/", 1)) end

local function kind_of(name) return "*." .. (name:match "%.(%w*)$" or "") end

local function home(script) return whole_folder(files.beside(script)) end

---@param script string
---@param name string as `watch` reported it
---@return string
function sources.path(script, name)
  return (name:find "^%./" or paths.is_absolute(name)) and name or home(script) .. name
end

---@param args table
---@param name string as `watch` reported it
---@return string
function sources.digest(args, name)
  local path = sources.path(args.script, name)
  local folder, kind = path:match "^(.*/)(%*%.%w*)$"
  if not (folder or path:find "/$") then return sources.digest_file(path) end
  local names, csv = {}, args.csv and paths.name(args.csv)
  for _, entry in ipairs(files.list(folder or path)) do
    local is_own = csv and (entry == csv or entry == csv .. ".sweep") or args.plot and entry == paths.name(args.plot)
    for _, option in ipairs(args.table or {}) do
      local own = paths.name(option.path)
      is_own = is_own or entry == own or entry:match "^(.*)%.......$" == own
    end
    if not is_own and (not kind or kind_of(entry) == kind) then names[#names + 1] = entry end
  end
  return native.digest(table.concat(names, "/"))
end

---@class neap.SweepInput
---@field names table<string, string> those that were reported, with their digests
---@field is_code boolean?
---@field is_written boolean?
---@field is_guess boolean? the run may be writing it in a way that can't be seen

---@class neap.Inputs
---@field args table
---@field report fun(name: string, digest: string?)
---@field home string
---@field start string the first working directory
---@field by_path table<string, neap.SweepInput>
---@field has_unseen boolean? the run may have read what can't be watched: see recheck.lua
local Inputs = {}
Inputs.__index = Inputs

---Links are left in a file's name, so that pointing one elsewhere counts as a change.
---@return neap.SweepInput? input
---@return string whole
function Inputs:find(path)
  if type(path) ~= "string" or path == "" then return nil, "" end
  local parent, base = paths.split(path)
  local whole = whole_folder(parent) .. base
  if whole:find "^/proc/" or whole:find "^/sys/" or zips.is_unpacked(whole) then return nil, "" end
  self.by_path[whole] = self.by_path[whole] or { names = {} }
  return self.by_path[whole], whole
end

---@param path any
---@param how "code"|"data"|"guess"
---@param is_spelt boolean? the script wrote this path itself, and Neap didn't search for it
function Inputs:read(path, how, is_spelt)
  local input, whole = self:find(path)
  if not input or input.is_written then return end
  path = paths.normal(path)
  local mode = disk.attributes(path, "mode")
  if mode and mode ~= "file" and not path:find "/$" then return end
  local beside = self.args.script:match "^.*/"
  local name = whole:sub(1, #self.home) == self.home and whole ~= self.home and whole:sub(#self.home + 1) or whole
  local is_beside = beside and beside ~= "./" and path:sub(1, #beside) == beside
  if is_spelt and not is_beside and not paths.is_absolute(path) and disk.currentdir() == self.start then
    name = "./" .. path:gsub("^%./", "")
  end
  input.is_guess = how == "guess" and (input.is_guess or not next(input.names))
  input.is_code = input.is_code or how == "code"
  if input.names[name] then return end
  input.names[name] = sources.digest(self.args, name)
  self.report(name, input.names[name])
end

---@param input neap.SweepInput?
function Inputs:withdraw(input)
  if not input or input.is_code or input.is_written then return end
  input.is_written = true
  for name in pairs(input.names) do
    self.report(name, nil)
  end
end

---@param path any
function Inputs:write(path)
  if type(path) ~= "string" then return end
  self:withdraw((self:find(path)))
  local folder = paths.normal(path):match "^.*/" or "./"
  self:withdraw((self:find(folder)))
  self:withdraw((self:find(folder .. kind_of(path))))
end

---Records each existing file that a text mentions, because reads by other programs or by C code can't be observed.
---@param text any a command, or a param's value
function Inputs:guess(text)
  if type(text) ~= "string" then return end
  for _, pattern in ipairs { ".+", "'([^']+)'", '"([^"]+)"', "[^%s'\"<>|;&()=]+" } do
    for word in text:gmatch(pattern) do
      if files.is_file(word) then self:read(word, "guess", true) end
    end
  end
end

---At the end of the run: a file that was only guessed at, and has changed, was an output.
function Inputs:finish()
  for _, input in pairs(self.by_path) do
    for name, digest in pairs(input.is_guess and input.names or {}) do
      if sources.digest(self.args, name) ~= digest then self:withdraw(input) end
    end
  end
end

---Wraps the library functions that touch files. Only the main Lua state's world code has `io` and `os`.
---@param self neap.Inputs
local function watch_data(self)
  local function before(name, note)
    local stock = library.values[name]
    library.replace(name, function(...)
      note(...)
      return stock(...)
    end)
  end
  local function read(path) self:read(path, "data", true) end
  local function write(path) self:write(path) end
  local function guess(command)
    self.has_unseen = true
    self:guess(command)
  end
  before("os.getenv", function() self.has_unseen = true end)
  before("io.open", function(path, mode)
    if type(mode) == "string" and mode:find "^[wa]" then return write(path) end
    self:read(path, type(mode) == "string" and mode:find "%+" and "guess" or "data", true)
  end)
  before("io.lines", read)
  before("io.input", read)
  before("io.output", write)
  before("io.popen", guess)
  before("os.execute", guess)
  before("os.remove", write)
  before("os.rename", function(from, to)
    write(from)
    write(to)
  end)
  function folders.on_data(path, is_spelt) self:read(path, "data", is_spelt) end
  local of_file, save = origin.of_file, World.save
  rawset(origin, "of_file", function(path)
    read(path)
    return of_file(path)
  end)
  rawset(World, "save", function(world, path)
    write(path)
    return save(world, path)
  end)
  local list = lfs.dir
  rawset(lfs, "dir", function(path)
    if type(path) ~= "string" or path == "" then return list(path) end
    local folder = path:gsub("/*$", "/", 1)
    read(folder)
    -- These still count if the run writes files of another kind there.
    for _, name in ipairs(files.list(path)) do
      read(folder .. kind_of(name))
    end
    return list(path)
  end)
end

local READS_NOTHING = { cjson = true, string = true, table = true }

---@param self neap.Inputs
local function watch_code(self)
  self:read(self.args.script, "code")
  function environment.on_read(path, is_spelt)
    if not paths.is_within(path, files.HOME) then self:read(path, "code", is_spelt) end
  end
  table.insert(package.loaders, 1, function(name)
    if name:find "^neap%." then return end
    local stem = self.home .. name:gsub("%.", "/")
    self:read(stem .. ".lua", "data")
    self:read(stem .. "/init.lua", "data")
    self:read(package.searchpath(name, package.cpath), "code")
  end)

  local require_in = modules.require
  rawset(modules, "require", function(scope, name)
    local is_other = type(name) == "string" and not (scope.modules[name] or modules.is_own(name))
    if is_other and not (modules.find_beside(scope, name) or package.searchpath(name, package.path)) then
      self.has_unseen = self.has_unseen or not READS_NOTHING[name:match "^[^.]*"]
    end
    return require_in(scope, name)
  end)

  local loading = require "neap.packs.loading"
  local load_packs = loading.load
  rawset(loading, "load", function(state, ...)
    load_packs(state, ...)
    for _, pack in pairs(state.packs.loaded) do
      self:read(pack.library, "code")
      self.has_unseen = self.has_unseen or pack.library ~= nil and not pack.standard
    end
  end)
end

---Has `report` called for each file that this process reads from now on, and with no digest if it then writes it.
---@param args table
---@param report fun(name: string, digest: string?)
---@return neap.Inputs
function sources.watch(args, report)
  local self = { args = args, report = report, home = home(args.script), start = disk.currentdir(), by_path = {} }
  setmetatable(self, Inputs)
  watch_code(self)
  watch_data(self)
  return self
end

return sources
