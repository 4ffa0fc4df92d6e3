-- A note in the cache of what a body translated to, so that a warm start needn't load the translator.
--
-- A note is named by a digest of all that translating can read: the function and whatever it can
-- reach, the data that any string among those could name, the system's keys, and Neap itself.
local files = require "neap.base.files"
local forms = require "neap.math"
local lfs = require "lfs"
local library = require "neap.code.library"
local native = require "neap.base.native"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local util = require "jit.util"

local C = native.C

local memo = {}

-- A walk is over sooner than a trace of it could be compiled.
jit.off(true, true)

local MOST_PARTS = 20000
local FOLDER = debug.getinfo(1, "S").source:match "^@(.*)/memo%.lua$"
local KEYS = { "compile", "read", "write", "optional", "added", "changed", "lookup", "edit", "up", "emit", "reduce" }

local own_version

local function version()
  local paths, parts = { package.searchpath("neap_core", package.cpath) }, { jit.version }
  for _, name in ipairs {
    "../access/rules.lua",
    "../base/errors.lua",
    "../code/bytecode.lua",
    "../data/arguments.lua",
    "../data/field_types.lua",
    "../data/values.lua",
    unpack(files.list(FOLDER)),
  } do
    paths[#paths + 1] = FOLDER .. "/" .. name
  end
  local file = {}
  for i, path in ipairs(paths) do
    assert(lfs.attributes(path, file))
    parts[i + 1] = file.size .. " " .. file.modification
  end
  return table.concat(parts, " ")
end

local describe

local function describe_name(walk, name)
  local schema, bridge = walk.state.schemas[name], walk.state.bridge
  describe(walk, walk.state.templates[name] ~= nil)
  if not schema then return end
  describe(walk, { schema.id, schema.kind, schema.shared, schema.fields, schema.parts })
  if schema.kind ~= "index" then return end
  describe(walk, C.neap_bridge_index_is_spatial(bridge, schema.id))
  describe(walk, C.neap_bridge_index_is_sorted(bridge, schema.id))
  describe(walk, C.neap_bridge_index_carried(bridge, schema.id))
end

local function describe_function(walk, fn)
  if not reach.is_open(fn) then return describe(walk, library.names[fn]) end
  walk[#walk + 1] = string.dump(fn)
  for i = 1, util.funcinfo(fn).gcconsts do
    describe(walk, util.funck(fn, -i))
  end
  for _, name in ipairs((reach.globals(fn))) do
    describe(walk, reach.global(fn, name))
  end
  for _, upvalue in ipairs(reach.upvalues(fn)) do
    describe(walk, reach.is_fixed(fn, upvalue.index))
    describe(walk, upvalue.value)
  end
end

local function describe_table(walk, value)
  if value == forms or rawget(value, "math") == forms and rawget(value, "world") then
    return describe(walk, value == forms)
  end
  if getmetatable(value) then return describe(walk, nil) end
  describe(walk, library.names[value] or #value)
  for _, key in ipairs(tables.sorted_keys(value)) do
    describe(walk, key)
    describe(walk, value[key])
  end
end

function describe(walk, value)
  local kind = type(value)
  if #walk > MOST_PARTS then error "it reaches too much" end
  if kind ~= "string" and kind ~= "table" and kind ~= "function" then
    walk[#walk + 1] = kind == "number" and ("%a"):format(value) or kind == "boolean" and tostring(value) or kind
  elseif walk.seen[value] then
    walk[#walk + 1] = "#" .. walk.seen[value]
  else
    walk[#walk + 1] = kind == "string" and ("%q"):format(value) or kind
    walk.seen[value] = #walk
    local describe_more = kind == "string" and describe_name or kind == "table" and describe_table or describe_function
    describe_more(walk, value)
    walk[#walk + 1] = "end"
  end
end

local function digest_of(system, spec, tools)
  own_version = own_version or version()
  local walk = { own_version, tools.identity, state = system.state, seen = {} }
  for _, key in ipairs(KEYS) do
    describe(walk, spec[key])
  end
  for _, target in ipairs(tables.sorted_keys(spec.reduce or {})) do
    describe(walk, target:match "^[^.]*")
  end
  describe(walk, system.body)
  return native.digest(table.concat(walk, "\0"))
end

---Where the note on a body is, or would be. Nil if it can't have one.
---@param system neap.System
---@param spec table
---@param tools neap.Tools
---@return string?
function memo.path(system, spec, tools)
  local ok, digest = pcall(digest_of, system, spec, tools)
  return ok and tools.folder and ("%s/body-%s.note"):format(tools.folder, digest) or nil
end

---@param path string
---@return string? pack
---@return number[]? params
function memo.read(path)
  local digest, text = (files.is_file(path) and files.read(path) or ""):match "^(%x+) (.*)$"
  if not digest or digest ~= native.digest(path:match "[^/]*$" .. text) then return nil end
  local params = {}
  for word in text:gmatch " (%S+)" do
    params[#params + 1] = tonumber(word)
  end
  return text:match "%S+", params
end

---A note that can't be written, or is written by two at once, is only a miss next time.
---@param path string
---@param pack string
---@param params number[]
function memo.write(path, pack, params)
  local words, file = { pack }, io.open(path, "wb")
  if not file then return end
  for i, number in ipairs(params) do
    words[i + 1] = ("%a"):format(number)
  end
  local text = table.concat(words, " ")
  file:write(native.digest(path:match "[^/]*$" .. text), " ", text)
  file:close()
end

return memo
