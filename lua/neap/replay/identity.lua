-- A record's header, which says what made its world: Neap's version, the script, the packs, the params and the options.
-- A replay compares it with its own world's.
local declaration_log = require "neap.reload.declaration_log"
local errors = require "neap.base.errors"
local file = require "neap.replay.file"
local files = require "neap.base.files"
local native = require "neap.base.native"
local origin = require "neap.data.origin"
local params = require "neap.world.params"
local paths = require "neap.base.paths"
local tables = require "neap.base.tables"

---@class neap.RecordHeader
---@field version string Neap's
---@field tick integer
---@field seed integer
---@field dt number
---@field on_error string
---@field params table<string, any> those that were set, if they are plain data
---@field asked table<string, string> a digest of the value of each param that declaring asked for
---@field scripts table<string, string> the name of each, by the digest of its text
---@field modules table<string, string> the digest of each, by name
---@field files table<string, string>? the digest of each that read_csv read while declaring, by its given path
---@field packs table<string, string> each one's version, and the digest of its Lua
---@field declared table<string, string> for each system and each kind of data, a digest of its fields

local identity = {}

local function digest(text) return native.digest((files.without_bom(text):gsub("\r\n?", "\n"))) end

local function read_source(path)
  local love = rawget(_G, "love")
  return love and love.filesystem and love.filesystem.read(path) or files.is_file(path) and files.read(path) or nil
end

local function is_running(source)
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "S")
    if not frame or frame.source == source then return frame ~= nil end
  end
end

local function own_lines(text, info)
  local lines = {}
  for line in (files.without_bom(text):gsub("\r\n?", "\n") .. "\n"):gmatch "(.-)\n" do
    lines[#lines + 1] = line
  end
  return table.concat(lines, "\n", math.max(info.linedefined, 1), math.min(info.lastlinedefined, #lines))
end

---A script is known by the text of its file. If the host is in that file too, it is known by its own lines, since a
---host that replays is not the one that recorded.
local function find_scripts(state, in_both_forms)
  local scripts, loaded = {}, state.scope and state.scope.script
  local function add(text, path) scripts[digest(text)] = paths.name(path) end
  if loaded then add(loaded.text, loaded.path) end
  for _, entry in ipairs(declaration_log.of(state).entries) do
    local info = entry.entries and debug.getinfo(entry.arguments[1], "S")
    local path = info and not errors.is_own(info.source) and info.source:match "^@(.*)"
    local text = path and (loaded and loaded.path == path and loaded.text or read_source(path))
    local is_hosts = info and text and is_running(info.source)
    if text and (in_both_forms or is_hosts) then add(own_lines(text, info), path) end
    if text and (in_both_forms or not is_hosts) then add(text, path) end
  end
  return scripts
end

local function digest_all(texts)
  return digest(tables.canonical_text(texts, function(_, text) return text and digest(text) or nil end))
end

---What a pack first reads after declaring counts as a module, since a world that replays may never read it.
local function find_modules(state)
  local modules = {}
  for name, module in pairs(state.scope and state.scope.modules or {}) do
    modules[name] = next(module.texts) and digest_all(module.texts) or nil
  end
  for name, pack in pairs(state.packs.loaded) do
    for i = pack.declared_from + 1, #pack.scripts do
      modules[name .. pack.scripts[i]:sub(#pack.folder + 1)] = digest(files.read(pack.scripts[i]) or "")
    end
  end
  return modules
end

---An absolute path, as a sandboxed pack's are, differs between machines, so it is cut to a name, which files may share.
local function find_files(state)
  local texts, digests = {}, {}
  for path, given in pairs(state.data_files or {}) do
    local name = paths.is_absolute(given) and paths.name(given) or given
    texts[name] = texts[name] or {}
    texts[name][path] = files.is_file(path) and files.read(path) or ""
  end
  for name, namesakes in pairs(texts) do
    digests[name] = digest_all(namesakes)
  end
  return digests
end

local function find_packs(state)
  local packs = {}
  for name, pack in pairs(state.packs.loaded) do
    local texts = {}
    for i = 1, pack.declared_from do
      texts[i] = files.read(pack.scripts[i]) or false
    end
    packs[name] = ("%s %s"):format(pack.version or "none", digest_all(texts))
  end
  return packs
end

local function find_declared(state)
  local declared = {}
  for name, schema in pairs(state.schemas) do
    local parts = {}
    for i, field in ipairs(schema.fields or {}) do
      parts[i] = ("%s %s %d"):format(field.name, field.type, field.count)
    end
    declared[("the %s %s"):format(schema.kind, name)] = digest(table.concat(parts, "\n"))
  end
  for _, systems in ipairs { state.declared, state.origin.removed } do
    for name in pairs(systems) do
      declared[('the system "%s"'):format(name)] = ""
    end
  end
  return declared
end

local function spell(value)
  value = origin.record(value)
  if type(value) == "table" then return "a table, " .. value.digest end
  return type(value) == "number" and ("%.17g"):format(value)
    or type(value) == "string" and ("%q"):format(value)
    or tostring(value)
end

---@param state neap.State
---@return neap.RecordHeader
function identity.of(state)
  local self = { version = native.core.version, tick = state.world.tick, seed = state.world.seed, dt = state.dt }
  self.on_error, self.params, self.asked = state.options.on_error or "stop", {}, {}
  self.scripts, self.modules, self.packs = find_scripts(state), find_modules(state), find_packs(state)
  self.declared, self.files = find_declared(state), find_files(state)
  for name, value in pairs(state.given) do
    if state.params[name] and file.encode { { value } } then self.params[name] = value end
  end
  for name, asked in pairs(state.params) do
    self.asked[name] = (asked.by_declaring or state.given[name] ~= nil) and spell(asked.value) or nil
  end
  return self
end

local function is_texts(map)
  for key, value in pairs(type(map) == "table" and map or { false }) do
    if type(key) ~= "string" or type(value) ~= "string" then return false end
  end
  return true
end

local function is_whole(number) return type(number) == "number" and math.abs(number) <= 2 ^ 53 and number % 1 == 0 end

---Reads a record's first entry.
---@param reader neap.RecordReader
---@return neap.RecordHeader
function identity.read(reader)
  local header = reader:next() or reader:refuse "it was cut short before its first tick, so it has nothing to replay"
  ---@cast header table
  if type(header.version) == "string" and header.version ~= native.core.version then
    local cause = "it is from Neap %s, and this is %s; use the version that recorded it"
    reader:refuse(cause, errors.show(header.version):gsub("%c", "?"), errors.show(native.core.version))
  end
  local is_fine = header.version == native.core.version and is_whole(header.tick) and is_whole(header.seed)
  is_fine = is_fine and type(header.dt) == "number" and header.dt > 0 and header.dt < math.huge
  is_fine = is_fine and type(header.params) == "table" and (header.on_error == "stop" or header.on_error == "disable")
  for key in ("asked scripts modules packs declared"):gmatch "%S+" do
    is_fine = is_fine and is_texts(header[key])
  end
  is_fine = is_fine and is_texts(header.files or {})
  if not is_fine then reader:damaged "its header makes no sense" end
  return header
end

local function first_difference(recorded, own)
  for _, side in ipairs { recorded, own } do
    for _, key in ipairs(tables.sorted_keys(side)) do
      if recorded[key] ~= own[key] then return key end
    end
  end
end

local function compare_code(state, header)
  local scripts, modules, packs = find_scripts(state, true), find_modules(state), find_packs(state)
  for _, module in pairs(state.scope and state.scope.modules or {}) do
    for path, text in pairs(module.texts) do
      if text then scripts[digest(text)] = path end
    end
  end
  for _, hex in ipairs(tables.sorted_keys(header.scripts)) do
    if not scripts[hex] then
      return ("it is from another script: this is not the %s that recorded it; use that one"):format(
        header.scripts[hex]
      )
    end
  end
  for _, name in ipairs(tables.sorted_keys(header.modules)) do
    if modules[name] and modules[name] ~= header.modules[name] then
      return ('it is from another script: the module "%s" has changed; use the one that recorded it'):format(name)
    end
  end
  local own_files = find_files(state)
  for _, path in ipairs(tables.sorted_keys(header.files or {})) do
    if own_files[path] and own_files[path] ~= header.files[path] then
      return ("the script reads %s, which has changed; use the file that it was recorded with"):format(path)
    end
  end
  local name = first_difference(header.packs, packs)
  if not name then return nil end
  if not packs[name] then return ('it needs the pack "%s"; load that first'):format(name) end
  if not header.packs[name] then return ('it was recorded without the pack "%s"; leave that out'):format(name) end
  local cause = 'the pack "%s" has changed; use the one that recorded it, whose version was %s'
  return cause:format(name, header.packs[name]:match "^%S*")
end

---Why the record is not for this world's code and options, if it isn't.
---@param state neap.State
---@param header neap.RecordHeader
---@return string?
function identity.compare(state, header)
  local cause, on_error = compare_code(state, header), state.options.on_error or "stop"
  if cause then return cause end
  if header.dt ~= state.dt then
    return ("it has a dt of %.17g, and this world has %.17g; set the option `dt`"):format(header.dt, state.dt)
  end
  if header.on_error ~= on_error then
    return ('it was recorded with on_error = "%s"; set that'):format(header.on_error)
  end
  for _, name in ipairs(tables.sorted_keys(header.asked)) do
    local asked, value = state.params[name], state.given[name]
    value = asked and { asked.value } or value ~= nil and { value }
    local is_alike = not asked and value and params.convert(value[1], header.params[name]) == header.params[name]
    if value and not is_alike and spell(value[1]) ~= header.asked[name] then
      local text = 'the param "%s" was %s, and is now %s; set it as it was'
      return text:format(name, header.asked[name], spell(value[1]))
    end
  end
end

---Why the record is not for what this world has declared, if it isn't.
---@param state neap.State
---@param header neap.RecordHeader
---@return string?
function identity.compare_declared(state, header)
  local own = find_declared(state)
  local what = first_difference(header.declared, own)
  if not what then return nil end
  local how = not own[what] and "is missing" or not header.declared[what] and "is new" or "has other fields"
  return ("it is from another script: %s %s here; declare what its world had"):format(what, how)
end

return identity
