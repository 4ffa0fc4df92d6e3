-- The native libraries of a world's compiled bodies: finding, building, loading and unloading them.
--
-- A library is known by its C source. Whoever has translated a body calls `of`, then `find`, and if that fails either
-- `build`, which waits, or `advance` between ticks, which doesn't. Once loaded, it is a pack named `library.name`.
local build = require "neap.compile.build"
local memo = require "neap.compile.memo"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.Library
---@field name string of its pack
---@field source string? unless it was found by a note
---@field tools neap.Tools
---@field job neap.Job? its build
---@field earlier number? the seconds that its body ran for as Lua in earlier worlds
---@field tallied number? this world's seconds when they were last added to those in the cache

---@class neap.State
---@field library_users table<string, integer>? how many systems run each loaded library

local libraries = {}

-- Seconds of a body's own time, which is about what a build costs.
local WORTH_BUILDING = 0.1
-- A world may end at any time, so a body's time is noted whenever it has grown by this much.
local TALLY_GROWTH = 1.5

local function users_of(state)
  state.library_users = state.library_users or {}
  return state.library_users
end

local function open(state, name, path)
  if not C.neap_bridge_compiled_load(state.bridge, path, name) then return false end
  users_of(state)[name] = 0
  return true
end

---The library that a source builds to. Nothing is loaded or built yet.
---@param state neap.State
---@param source string
---@return neap.Library? library
---@return string? problem
function libraries.of(state, source)
  local tools, problem = build.tools(states.simd(state))
  if not tools then return nil, problem end
  return { tools = tools, name = build.name(tools, source), source = source }
end

---Loads a library if it has been built already.
---@param state neap.State
---@param library neap.Library
---@return boolean loaded
function libraries.find(state, library)
  if users_of(state)[library.name] then return true end
  local path = build.cached(library.tools, library.name)
  return path ~= nil and open(state, library.name, path)
end

local function poll(state, library, wait)
  local ok, loaded, problem = pcall(function()
    local job = require "neap.compile.job"
    library.job = library.job or job.start(library.tools, library.name, library.source, wait)
    local bytes, fault = job.poll(library.job)
    if not bytes or users_of(state)[library.name] then return bytes ~= nil, fault end
    local path = job.spill(bytes)
    local opened = open(state, library.name, path)
    os.remove(path)
    return opened, not opened and "its library can't be loaded: " .. states.core_error(state) or nil
  end)
  if not ok then return false, "it can't be built: " .. tostring(loaded) end
  return loaded, problem
end

---Builds and loads a library that `find` didn't find, and waits for that. It never raises.
---@param state neap.State
---@param library neap.Library
---@return boolean loaded
---@return string? problem
function libraries.build(state, library)
  library.job = nil
  return poll(state, library, true)
end

local function tally(library, seconds)
  if not library.tools.folder then return 0 end
  local path = ("%s/%s.note"):format(library.tools.folder, library.name)
  if not seconds then return (select(2, memo.read(path)) or { 0 })[1] end
  build.make_folder(library.tools)
  memo.write(path, library.name, { seconds })
end

---Moves along a library that `find` didn't find, and never waits or raises. It is built in the background once its body
---has run as Lua for long enough, in this world and earlier ones. Call this between ticks until it gives either result.
---@param state neap.State
---@param library neap.Library
---@param seconds number that the body has run for in this world; math.huge to build at once
---@return boolean loaded
---@return string? problem
function libraries.advance(state, library, seconds)
  if library.job then return poll(state, library, false) end
  library.earlier = library.earlier or tally(library)
  if library.earlier + seconds >= WORTH_BUILDING then
    if libraries.find(state, library) then return true end
    tally(library, 0)
    return poll(state, library, false)
  elseif seconds >= (library.tallied or 0) * TALLY_GROWTH then
    library.tallied = seconds
    tally(library, library.earlier + seconds)
  end
  return false
end

---Counts a system that now runs a loaded library.
---@param state neap.State
---@param library neap.Library
function libraries.retain(state, library) users_of(state)[library.name] = users_of(state)[library.name] + 1 end

---Counts a system that no longer does, and unloads the library if that was the last.
---@param state neap.State
---@param library neap.Library
---@param successor neap.Library? one that is about to be retained, and so stays loaded
function libraries.release(state, library, successor)
  local users, name = users_of(state), library.name
  users[name] = users[name] - 1
  if users[name] > 0 or successor and successor.name == name then return end
  if C.neap_world_unload_pack(state.handle, name) == 0 then users[name] = nil end
end

---A body's library, loaded, if an earlier world left a note of what it translates to. That saves loading the
---translator, which is a fifth of a small script's start.
---@param system neap.System
---@param spec table
---@return neap.Library? library
---@return number[]? params as they were given to `note`
function libraries.noted(system, spec)
  local tools = build.tools(states.simd(system.state))
  local path = tools and memo.path(system, spec, tools)
  if not path then return nil end
  local name, params = memo.read(path)
  local library = name and { tools = tools, name = name }
  if library and libraries.find(system.state, library) then return library, params end
end

---Leaves a note for `noted`. Only for a loaded library whose body captures nothing that can change.
---@param system neap.System
---@param spec table
---@param library neap.Library
---@param params number[]
function libraries.note(system, spec, library, params)
  local path = library.source and memo.path(system, spec, library.tools)
  if path then memo.write(path, library.name, params) end
end

return libraries
