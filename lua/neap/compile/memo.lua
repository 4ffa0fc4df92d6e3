-- Notes in the cache of what bodies translate to, by which a warm start needn't load the translator.
--
-- A note is named by a digest of the data that translating can read: the system's definition, all that its body
-- reaches, and every schema and prefab of the world. It lists the files of Neap that were in use when it was written,
-- and is good only while none of them has changed.
local adopt = require "neap.code.adopt"
local cache = require "neap.compile.cache"
local ffi = require "ffi"
local files = require "neap.base.files"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local native = require "neap.base.native"
local parallel = require "neap.sharing.parallel"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"

local C = native.C

local memo = {}

-- A walk is over sooner than a trace of it could be compiled.
jit.off(true, true)

local MOST_PARTS = 20000
local CORE = package.searchpath("neap_core", package.cpath)
local OWN_FOLDER = debug.getinfo(1, "S").source:match "^@(.*/)compile/memo%.lua$"

local buffer, stamps = ffi.new "char[64]", {}

---A file's size, inode and time, as they were when this process first asked.
local function stamp(path)
  if not stamps[path] then
    C.neap_bridge_file_stamp(path, buffer, ffi.sizeof(buffer))
    stamps[path] = ffi.string(buffer)
  end
  return stamps[path]
end

local function digest_files(list)
  return native.digest((list:gsub("%S+", function(path) return stamp(OWN_FOLDER .. path) end)))
end

local function list_folder(folder, found)
  for _, name in ipairs(files.list(OWN_FOLDER .. folder)) do
    if name:find "%." then
      table.insert(found, folder .. name)
    else
      list_folder(folder .. name .. "/", found)
    end
  end
  return found
end

local own_files

---Neap's modules that are loaded, and its files that are not Lua, such as headers.
local function files_in_use()
  own_files = own_files or list_folder("", {})
  local used = {}
  for _, path in ipairs(own_files) do
    local module = ("neap/" .. path):match "^(.*)%.lua$"
    if not module or package.loaded[module:gsub("/init$", ""):gsub("/", ".")] then used[#used + 1] = path end
  end
  return table.concat(used, " ")
end

local describe

local function describe_function(walk, value)
  local fn = adopt.original(value)
  if not reach.is_open(fn) then return describe(walk, library.names[fn]) end
  walk[#walk + 1] = string.dump(fn)
  for _, name in ipairs((reach.globals(fn))) do
    describe(walk, reach.global(fn, name))
  end
  for _, upvalue in ipairs(reach.upvalues(fn)) do
    describe(walk, reach.is_fixed(fn, upvalue.index))
    describe(walk, upvalue.value)
  end
end

local function describe_table(walk, value, is_definition)
  if marks.module[value] then return describe(walk, "neap") end
  if not (is_definition or library.names[value]) then error "a body that captures data gets no note" end
  for _, key in ipairs(tables.sorted_keys(value)) do
    describe(walk, key)
    describe(walk, value[key], is_definition)
  end
end

function describe(walk, value, is_definition)
  local kind = type(value)
  if #walk > MOST_PARTS then error "it reaches too much" end
  if kind == "string" then
    walk[#walk + 1] = #value .. ":" .. value
  elseif kind ~= "table" and kind ~= "function" then
    walk[#walk + 1] = kind == "number" and ("%a"):format(value) or kind == "boolean" and tostring(value) or kind
  elseif walk.seen[value] then
    walk[#walk + 1] = "#" .. walk.seen[value]
  else
    walk[#walk + 1], walk.seen[value] = kind, #walk + 1
    local describe_more = kind == "table" and describe_table or describe_function
    describe_more(walk, value, is_definition)
    walk[#walk + 1] = "end"
  end
end

local function digest_of(value)
  local walk = { seen = {} }
  describe(walk, value, true)
  return native.digest(table.concat(walk, "\0"))
end

local schema_digests = setmetatable({}, { __mode = "k" })

local function digest_schema(state, schema)
  local facts = parallel.describe(schema)
  if schema.kind == "index" then
    facts.is_sorted = C.neap_bridge_index_is_sorted(state.bridge, schema.id)
    facts.carried = C.neap_bridge_index_carried(state.bridge, schema.id)
  end
  return digest_of(facts)
end

local function name_of(state, spec)
  local parts = { digest_of(spec) }
  for _, schema in pairs(state.schemas) do
    -- Only an index changes after it is declared.
    schema_digests[schema] = schema.kind ~= "index" and schema_digests[schema] or digest_schema(state, schema)
    parts[#parts + 1] = schema_digests[schema]
  end
  for prefab in pairs(state.templates) do
    parts[#parts + 1] = "prefab " .. prefab
  end
  table.sort(parts)
  return cache.name(jit.version .. stamp(CORE) .. table.concat(parts, "\0"))
end

---What `write` was given for such a body, if that is still good.
---@param state neap.State
---@param spec table the system's definition
---@return string?
function memo.read(state, spec)
  local ok, name = pcall(name_of, state, spec)
  local line, digest, list = (ok and cache.read_note(name) or ""):match "^(.-)\n(%x+) (.*)$"
  return line and digest == digest_files(list) and line or nil
end

---Leaves a note on a body, unless it can't have one, as when it captures a table.
---@param state neap.State
---@param spec table
---@param line string
function memo.write(state, spec, line)
  local ok, name = pcall(name_of, state, spec)
  if not ok then return end
  local list = files_in_use()
  cache.write_note(name, ("%s\n%s %s"):format(line, digest_files(list), list))
end

return memo
