-- Makes the globals of a sandboxed pack: the parts of the library that reach nothing outside the world, and stand-ins
-- for those that could.
--
-- Nothing here may hand out one of the stock library's tables. Neap's own Lua calls their functions, on text that it
-- then loads, so whoever could change them would have the FFI.
local adopt = require "neap.code.adopt"
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local powers = require "neap.code.powers"
local rewrite = require "neap.code.rewrite"
local sandbox = require "neap.code.sandbox"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

local sandbox_globals = {}

local FUNCTIONS = [[assert error gcinfo getmetatable ipairs next pairs pcall print rawequal rawget rawset select
  setmetatable tonumber tostring type unpack xpcall]]
local TABLES = { "bit", "coroutine", "math", "string", "table" }
local COLLECTING = { collect = true, count = true, step = true }

---`getmetatable`, for sandboxed code. Those of strings and of Neap's own tables stay hidden.
---@param value any
---@return any
local function get_metatable(value)
  local meta = getmetatable(value)
  if type(value) ~= "table" and type(meta) == "table" or marks.engine[meta] then return nil end
  return meta
end

---`rawset`, for sandboxed code. A function in a world's own table would be called by the host in place of a method.
---@param ... any
---@return table
local function raw_set(...)
  if states.of((...)) then errors.fail "a sandboxed pack can't use rawset on a world; keep that in a local" end
  return rawset(...)
end

local handlers = setmetatable({}, { __mode = "kv" })

local function is_interruption(problem)
  if not adopt.helpers[rewrite.FLAG] or type(problem) ~= "string" then return false end
  return problem:find "deadline" or problem:find "sandbox_memory"
end

---Apart from protected_call, which LuaJIT can't trace if it has a closure.
local function unless_interrupted(handler)
  return function(problem)
    if is_interruption(problem) then return problem end
    return adopt.callees[handler](problem)
  end
end

---`xpcall`, for sandboxed code. The error that stops such code is raised in a debug hook. A handler would run there
---too, where nothing could stop it.
local function protected_call(body, handler, ...)
  if type(handler) ~= "function" then return xpcall(body, handler) end
  local guarded = handlers[handler] or unless_interrupted(handler)
  handlers[handler] = guarded
  return xpcall(adopt.callees[body], guarded, ...)
end

---The functions that sandboxed code has in place of the library's, by name.
sandbox_globals.OWN = { getmetatable = get_metatable, rawset = raw_set, xpcall = protected_call }
for name, fn in pairs(sandbox_globals.OWN) do
  library.names[fn] = name
end

-- ---- Code ----

local function admit(box, map)
  sandbox.boxes[map] = sandbox.boxes[map] or box
  return map
end

---Notes a chunk's name, by which messages about it are known.
local function note(box, chunk, ...)
  if chunk then sandbox.chunks[debug.getinfo(chunk, "S").short_src] = box end
  return chunk, ...
end

---Compiles one of a pack's files as sandboxed code.
---@param globals table
---@param path string
---@return function? chunk
---@return string? problem
function sandbox_globals.compile(globals, path)
  local box = sandbox.boxes[globals]
  return note(box, environment.compile(globals, sandbox.path(box, path), "t"))
end

local function add_loaders(globals, box)
  -- Its name is not for the pack to choose, since Neap knows its own code by such names.
  local chunk_name = ("=[loaded by the pack %s]"):format((box.name:gsub("[^%w_.-]", "?")))
  local function load_text(source, _, _, given)
    local scope = given == nil and globals or given
    errors.expect(scope, "table", "the environment of a chunk")
    return note(box, environment.adopt(admit(box, scope), powers.load(source, chunk_name, "t")))
  end
  globals.load = load_text
  function globals.loadstring(source) return load_text(source) end
  function globals.loadfile(path, _, given)
    local chunk, problem = sandbox_globals.compile(globals, path)
    if not chunk then return nil, problem end
    return given == nil and chunk or globals.setfenv(chunk, given)
  end
  function globals.dofile(path)
    local chunk, problem = sandbox_globals.compile(globals, path)
    if not chunk then error(problem, 0) end
    return chunk()
  end
end

local function add_environments(globals, box)
  -- Neither of its callers may end with a tail call of it, which would change the levels.
  local function own_function(which)
    local frame = type(which) == "number" and which >= 1 and debug.getinfo(which + 2, "f")
    local fn = frame and frame.func or which
    return sandbox.box_of(fn) == box and fn or nil
  end
  function globals.getfenv(which)
    local fn = own_function(which or 1)
    return fn and getfenv(fn) or globals
  end
  function globals.setfenv(which, map)
    local fn = own_function(which)
    if not fn then sandbox.refuse(box, "set the environment of code that is not its own") end
    errors.expect(map, "table", "an environment")
    return setfenv(fn --[[@as function]], admit(box, map))
  end
end

-- ---- Modules ----

local function copy_of(name, source)
  local copy = {}
  for key in pairs(source) do
    copy[key] = library.values[name .. "." .. tostring(key)]
  end
  library.names[copy] = name
  return copy
end

local function neap_module()
  local neap, forms = package.loaded.neap, tables.shallow(library.values["neap.math"])
  local module = { math = forms }
  for _, name in ipairs { "version", "transient", "constant", "writers_of", "readers_of" } do
    module[name] = neap[name]
  end
  library.names[forms] = "neap.math"
  return marks.put("module", marks.put("engine", module))
end

local function add_require(globals, box, require_own)
  local known = { _G = globals }
  for _, name in ipairs(TABLES) do
    known[name] = globals[name]
  end
  function globals.require(name)
    errors.name(name, "a module's name")
    if name == "table.new" or name == "table.clear" then
      known[name], known.table[name:match "%a+$"] = require(name), require(name)
    elseif (name == "neap" or name == "neap.math") and not known[name] then
      known.neap = neap_module()
      known["neap.math"] = known.neap.math
    end
    local module = known[name] or require_own(name)
    if module ~= nil then return module end
    local file = name:gsub("%.", "/")
    local what = "require %s, which is not among its own files, as %s.lua or %s/init.lua would be"
    sandbox.refuse(box, what:format(errors.show(name), file, file))
  end
end

---@param box neap.Box
---@param require_own fun(name: string): any the pack's own module, or nil if it has none of that name
---@return table
function sandbox_globals.new(box, require_own)
  local globals = admit(box, { _VERSION = _VERSION })
  globals._G = globals
  for name in FUNCTIONS:gmatch "%S+" do
    globals[name] = sandbox_globals.OWN[name] or library.OWN[name] or rawget(_G, name)
  end
  for _, name in ipairs(TABLES) do
    globals[name] = copy_of(name, library.values[name])
  end
  globals.string.dump = nil
  setmetatable(globals.string, environment.SANDBOXED_STRING)
  function globals.collectgarbage(option, amount)
    if option == nil or COLLECTING[option] then return collectgarbage(option or "collect", amount) end
    sandbox.refuse(box, "tune the garbage collector")
  end
  add_loaders(globals, box)
  add_environments(globals, box)
  add_require(globals, box, require_own)
  for name in ("_G collectgarbage dofile getfenv load loadfile loadstring require setfenv"):gmatch "%S+" do
    library.names[globals[name]] = name
  end
  return globals
end

return sandbox_globals
