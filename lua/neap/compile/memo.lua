-- Notes in the cache of what bodies translate to, by which a warm start needn't load the translator.
--
-- A note is named by a digest of what translating takes as settled: the system's definition, the functions and
-- constants that its body reaches, and every schema and prefab of the world. The values of variables and tables are
-- left out, as the image checks those against the note's plan. A note lists the files of Neap that were in use when it
-- was written, and is good only while none of them has changed.
local adopt = require "neap.code.adopt"
local cache = require "neap.compile.cache"
local ffi = require "ffi"
local files = require "neap.base.files"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local native = require "neap.base.native"
local parallel = require "neap.sharing.parallel"
local plans = require "neap.compile.plans"
local reach = require "neap.code.reach"
local shapes = require "neap.compile.shapes"
local tables = require "neap.base.tables"

local C = native.C

local memo = {}

-- A walk is over sooner than a trace of it could be compiled.
jit.off(true, true)

local MOST_PARTS = 20000
-- Of data: the keys of a table that is looked into, and the entries and parts after which no more are.
local MOST_KEYS, MOST_LOOKS = 256, 4000
local CORE = package.searchpath("neap_core", package.cpath)
local OWN_FOLDER = debug.getinfo(1, "S").source:match "^@(.*)compile.memo%.lua$"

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

---@class neap.Walk: string[] the parts of a description
---@field seen table<any, integer> the number of each function, table and variable that has been described
---@field objects table<integer, any> those functions and tables by number
---@field count integer of those
---@field world neap.World?
---@field surveyed table<table, true>
---@field looks integer at entries of data, so far

local describe

local function number(walk, key, value)
  walk.count = walk.count + 1
  walk.seen[key], walk.objects[walk.count] = walk.count, value
  return walk.count
end

---Describes the functions and library tables that data holds. If it leaves out one that is used, there is no note.
local function survey(walk, value)
  if type(value) == "function" and not (library.names[value] or reach.is_open(adopt.original(value))) then return end
  if type(value) == "function" or library.names[value] or marks.module[value] then return describe(walk, value) end
  if not shapes.is_data(value) or walk.surveyed[value] then return end
  walk.surveyed[value] = true
  local holders, count = {}, 0
  for key, member in next, value do
    count = count + 1
    if count > MOST_KEYS then break end
    if tables.PLAIN[type(key)] and not tables.PLAIN[type(member)] then holders[key] = member end
  end
  walk.looks = walk.looks + count
  survey(walk, debug.getmetatable(value))
  for _, key in ipairs(count <= MOST_KEYS and tables.sorted_keys(holders) or {}) do
    if walk.looks + #walk > MOST_LOOKS then return end
    survey(walk, holders[key])
  end
end

---Which variables are one and the same shows in the C, as each is read once.
local function describe_identity(walk, identity) describe(walk, walk.seen[identity] or number(walk, identity)) end

local function describe_function(walk, value)
  local fn = adopt.original(value)
  if not reach.is_open(fn) then return describe(walk, library.names[fn]) end
  describe(walk, walk.seen[fn] or number(walk, fn, fn))
  walk[#walk + 1] = string.dump(fn)
  for _, name in ipairs((reach.globals(fn))) do
    describe_identity(walk, ("%p %s"):format(getfenv(fn), name))
    describe(walk, not reach.is_undeclared(fn, name))
    local global = reach.global(fn, name)
    -- Only under its own name is a part of the library taken to stay.
    describe(walk, global ~= nil and library.names[global])
    survey(walk, global)
  end
  for _, upvalue in ipairs(reach.upvalues(fn)) do
    local is_fixed, is_data = reach.is_fixed(fn, upvalue.index), shapes.is_data(upvalue.value)
    describe_identity(walk, debug.upvalueid(fn, upvalue.index))
    walk[#walk + 1] = not is_fixed and "variable" or is_data and "data" or "fixed"
    local describe_value = is_fixed and not is_data and describe or survey
    describe_value(walk, upvalue.value)
  end
end

local function describe_table(walk, value, is_definition)
  if marks.module[value] then return describe(walk, "neap") end
  if not (is_definition or library.names[value]) then
    walk[#walk + 1] = value == walk.world and "world" or shapes.is_data(value) and "data" or "opaque"
    return survey(walk, value)
  end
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
    walk[#walk + 1] = kind
    number(walk, value, value)
    local describe_more = kind == "table" and describe_table or describe_function
    describe_more(walk, value, is_definition)
    walk[#walk + 1] = "end"
  end
end

---@return string
---@return neap.Walk
local function digest_of(value, world)
  local walk = { seen = {}, objects = {}, count = 0, surveyed = {}, looks = 0, world = world }
  describe(walk, value, true)
  return native.digest(table.concat(walk, "\0")), walk
end

local schema_digests = setmetatable({}, { __mode = "k" })

local function digest_schema(state, schema)
  local facts = parallel.describe(schema)
  if schema.kind == "index" then
    facts.is_sorted = C.neap_bridge_index_is_sorted(state.bridge, schema.id)
    facts.carried = C.neap_bridge_index_carried(state.bridge, schema.id)
  end
  return (digest_of(facts))
end

local function name_of(state, spec)
  local digest, walk = digest_of(spec, state.world)
  local parts = { digest }
  for _, schema in pairs(state.schemas) do
    -- Only an index changes after it is declared.
    schema_digests[schema] = schema.kind ~= "index" and schema_digests[schema] or digest_schema(state, schema)
    parts[#parts + 1] = schema_digests[schema]
  end
  for prefab in pairs(state.templates) do
    parts[#parts + 1] = "prefab " .. prefab
  end
  table.sort(parts)
  return cache.name(jit.version .. stamp(CORE) .. table.concat(parts, "\0")), walk
end

---What `write` was given for such a body, if that is still good. What it captures may no longer fit the plan.
---@param state neap.State
---@param spec table the system's definition
---@return string? library its name
---@return any program for an image
function memo.read(state, spec)
  local ok, name, walk = pcall(name_of, state, spec)
  local library_name, digest, list, bytes = (ok and cache.read_note(name) or ""):match "^(%S+) (%x+) ([^\n]*)\n(.*)$"
  if bytes and digest == digest_files(list) then return library_name, plans.decode(bytes, walk.objects) end
end

---Leaves a note on a body, unless it can't have one, as when it reads `ctx.input`.
---@param state neap.State
---@param spec table
---@param library_name string
---@param image neap.DataImage
function memo.write(state, spec, library_name, image)
  local ok, name, walk = pcall(name_of, state, spec)
  if not ok then return end
  local encoded, bytes = pcall(plans.encode, image.program, image.plan, walk.seen)
  if not encoded then return end
  local list = files_in_use()
  cache.write_note(name, ("%s %s %s\n"):format(library_name, digest_files(list), list) .. bytes)
end

return memo
