-- The native libraries of a world's compiled bodies: finding, building, loading and unloading them.
--
-- A library is known by its C source. Whoever has translated a body calls `of`, then `find`, and if that fails either
-- `build`, which waits, or `advance` between ticks, which doesn't. Once loaded, it is a pack named `library.name`.
local baked = require "neap.compile.baked"
local cache = require "neap.compile.cache"
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local memo = require "neap.compile.memo"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.Library
---@field name string of its pack
---@field source string? unless it was found by a note
---@field job neap.Job? its build in the background
---@field earlier number? the seconds that its body ran for as Lua in earlier worlds
---@field tallied number? this world's seconds when they were last added to those in the cache

---@class neap.State
---@field library_users table<string, integer>? how many systems run each loaded library

local libraries = {
  ---Called with each library that a body translates to. While it is set, notes are not used.
  ---@type fun(library: neap.Library)?
  on_translated = nil,
}

-- Seconds of a body's own time, which is about what a build costs.
local WORTH_BUILDING = 0.1
-- A world may end at any time, so a body's time is noted whenever it has grown by this much.
local TALLY_GROWTH = 1.5

---The process's background builds, by their entries in the cache. A world that is reloaded takes its builds up again.
---@type table<string, neap.Job>
local running = {}
local most_running

local function job() return require "neap.compile.job" end

local function users_of(state)
  state.library_users = state.library_users or {}
  return state.library_users
end

local function file_of(state, library) return cache.file(library.name, states.simd(state)) end

---A sealed library from among the baked ones or the cache.
---@return string? bytes
---@return string? path if it is a file on disk
local function locate(state, library)
  local file, places = file_of(state, library), {}
  for i, folder in ipairs(baked.folders(state)) do
    places[i] = files.absolute(folder .. "/" .. file)
  end
  places[#places + 1] = cache.path(file)
  for _, path in ipairs(places) do
    local bytes = files.is_file(path) and files.read(path) or nil
    if cache.is_sealed(bytes, file) then return bytes, path end
  end
  local bytes = baked.read_from_love(state, file)
  return cache.is_sealed(bytes, file) and bytes or nil
end

local function load_file(state, library, path)
  if not C.neap_bridge_compiled_load(state.bridge, path, library.name) then return false end
  users_of(state)[library.name] = 0
  return true
end

---Raises if there is no room for a temporary file.
local function load_bytes(state, library, bytes)
  local path = files.make_temporary()
  -- It is empty, and truncating is slow: see cache.write_note.
  local written, problem = pcall(files.write, path, bytes, "ab")
  local loaded = written and load_file(state, library, path)
  disk.remove(path)
  if not written then error(problem, 0) end
  return loaded
end

---The library that a source builds to. Nothing is loaded or built yet.
---@param state neap.State
---@param source string
---@return neap.Library? library nil if it has not been built, and there is no compiler
---@return string? problem
function libraries.of(state, source)
  local library, missing = { name = cache.name(source), source = source }, compiler.missing()
  if libraries.on_translated then
    libraries.on_translated(library)
  elseif missing and not (users_of(state)[library.name] or locate(state, library)) then
    return nil, missing
  end
  return library
end

---Loads a library if it has been built already.
---@param state neap.State
---@param library neap.Library
---@return boolean loaded
function libraries.find(state, library)
  if users_of(state)[library.name] then return true end
  local bytes, path = locate(state, library)
  if path then return load_file(state, library, path) end
  return bytes ~= nil and select(2, pcall(load_bytes, state, library, bytes)) == true
end

---Loads what a build has made, if it has ended.
local function collect(state, library, build)
  if not job().has_ended(build) then return false end
  if build.problem then return false, build.problem end
  if users_of(state)[library.name] or load_bytes(state, library, build.bytes) then return true end
  return false, "its library can't be loaded: " .. states.core_error(state)
end

local function without_raising(ok, loaded, problem)
  if ok then return loaded, problem end
  return false, "it can't be built: " .. tostring(loaded)
end

local function build(state, library)
  return collect(state, library, job().start(library, states.simd(state), { caches = true }))
end

---Builds and loads a library that `find` didn't find, and waits for that. It never raises.
---@param state neap.State
---@param library neap.Library
---@return boolean loaded
---@return string? problem
function libraries.build(state, library) return without_raising(pcall(build, state, library)) end

---Whether another background build may start. They leave one core to the world.
local function has_room()
  local count = 0
  for entry, other in pairs(running) do
    running[entry] = not job().has_ended(other) and other or nil
    count = count + (running[entry] and 1 or 0)
  end
  most_running = most_running or math.max(1, C.neap_bridge_core_count() - 1)
  return count < most_running
end

local function advance(state, library, seconds)
  if library.job then return collect(state, library, library.job) end
  library.earlier = library.earlier or tonumber(cache.read_note(library.name)) or 0
  if library.earlier + seconds >= WORTH_BUILDING then
    local is_free, file = has_room(), file_of(state, library)
    local entry = cache.path(file) or file
    if is_free and not running[entry] then
      if libraries.find(state, library) then return true end
      cache.write_note(library.name, "0")
      running[entry] = job().start(library, states.simd(state), { caches = true, detaches = true })
    end
    library.job = running[entry]
  end
  if not library.job and seconds >= (library.tallied or 0) * TALLY_GROWTH then
    library.tallied = seconds
    cache.write_note(library.name, ("%a"):format(math.min(library.earlier + seconds, WORTH_BUILDING)))
  end
  return false
end

---Moves along a library that `find` didn't find, and never waits or raises. It is built in the background once its body
---has run as Lua for long enough, in this world and earlier ones. Call this between ticks until it gives either result.
---@param state neap.State
---@param library neap.Library
---@param seconds number that the body has run for in this world; 1 is enough to build at once
---@return boolean loaded
---@return string? problem
function libraries.advance(state, library, seconds) return without_raising(pcall(advance, state, library, seconds)) end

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

---A body's library, still to be found, if an earlier world left a note of what it translates to. That saves loading the
---translator, which would add a quarter to a small script's start.
---@param system neap.System
---@param spec table
---@return neap.Library? library
---@return any program for its image
function libraries.noted(system, spec)
  if libraries.on_translated then return nil end
  local name, program = memo.read(system.state, spec)
  return name and { name = name }, program
end

---Leaves a note for `noted`, on a library that is loaded.
---@param system neap.System
---@param spec table
---@param library neap.Library
---@param image neap.DataImage
function libraries.note(system, spec, library, image)
  if library.source then memo.write(system.state, spec, library.name, image) end
end

return libraries
