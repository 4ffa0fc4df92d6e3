-- From a system to its kernel, through all the stages, and putting that in place of the Lua body.
local build = require "neap.compile.build"
local capture = require "neap.sharing.capture"
local ffi = require "ffi"
local marks = require "neap.data.marks"
local memo = require "neap.compile.memo"
local parallel = require "neap.sharing.parallel"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C, core = require("neap.base.native").C, require("neap.base.native").core

---@class neap.Kernel
---@field tools neap.Tools
---@field name string of its pack
---@field source string? unless it was loaded by its note
---@field note string? the path of the note to write once it is loaded
---@field params number[]
---@field readers function[]
---@field is_current? fun(): boolean if it depends on captures that can change
---@field job neap.Job?

local kernels = {}

local function tools_of(state) return build.tools(states.simd(state)) end

---A function that says whether all that was compiled in is still as it was. Nil if none of it can change.
local function watch(program)
  local maps, prints, copies, pinned = {}, {}, {}, program.pinned
  for map in pairs(program.copied) do
    if not marks.constant[map] then
      maps[#maps + 1], prints[#maps + 1], copies[#maps + 1] = map, core.fingerprint(map), tables.raw_copy(map)
    end
  end
  if not (maps[1] or pinned[1]) then return nil end
  return function()
    for _, is_same in ipairs(pinned) do
      if not is_same() then return false end
    end
    for _, at in ipairs(core.changed(maps, prints) or {}) do
      if getmetatable(maps[at]) or not tables.is_same(maps[at], copies[at]) then return false end
      prints[at] = core.fingerprint(maps[at])
    end
    return true
  end
end

local function translate(system, spec)
  local program, refusal = require "neap.compile.check"(system, spec)
  if not program then return nil, refusal end
  local tools, problem = tools_of(system.state)
  if not tools then return nil, problem end
  if program.lookups[1] and not program.edits then require "neap.compile.carry"(program) end
  local source = require "neap.compile.emit"(program)
  local name = build.name(tools, source)
  local kernel = { tools = tools, name = name, source = source, params = program.params, readers = program.readers }
  kernel.is_current = watch(program)
  return kernel
end

---Reads, checks and emits a body. It never raises, since the body can always run as it is.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
---@return string? problem
function kernels.translate(system, spec)
  local ok, kernel, problem = pcall(translate, system, spec)
  if ok then return kernel, problem end
  return nil, "Neap's compiler gave up on it (" .. tostring(kernel):gsub(": ", ", ") .. ")"
end

local function open(state, name, path)
  if not C.neap_bridge_compiled_load(state.bridge, path, name) then return false end
  state.compiler.users[name] = 0
  return true
end

---Loads the library, if the world or the cache has it.
---@param state neap.State
---@param kernel neap.Kernel
---@return boolean
function kernels.recall(state, kernel)
  local name = kernel.name
  if state.compiler.users[name] then return true end
  local path = build.cached(kernel.tools, name)
  return path ~= nil and open(state, name, path)
end

---A body's kernel, loaded, if the cache has both that and a note of it.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
---@return string? note where the note belongs
function kernels.noted(system, spec)
  local tools = tools_of(system.state)
  local note = tools and memo.path(system, spec, tools)
  if not note then return nil end
  local name, params = memo.read(note)
  local kernel = name and { tools = tools, name = name, params = params, readers = {} }
  return kernel and kernels.recall(system.state, kernel) and kernel or nil, note
end

---A body's kernel, by its note or else by translating it, which is loaded if it has been built.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
---@return boolean loaded
---@return string? problem
function kernels.find(system, spec)
  local noted, note = kernels.noted(system, spec)
  if noted then return noted, true end
  local kernel, problem = kernels.translate(system, spec)
  if not kernel then return nil, false, problem end
  kernel.note = note
  return kernel, kernels.recall(system.state, kernel)
end

local function tally_path(kernel) return ("%s/%s.note"):format(kernel.tools.folder, kernel.name) end

---The seconds that earlier worlds have spent on a body as Lua, so that many short runs also earn a build.
---@param kernel neap.Kernel
---@return number
function kernels.read_tally(kernel)
  if not kernel.tools.folder then return 0 end
  local _, numbers = memo.read(tally_path(kernel))
  return numbers and numbers[1] or 0
end

---@param kernel neap.Kernel
---@param seconds number
function kernels.write_tally(kernel, seconds)
  if not kernel.tools.folder then return end
  build.make_folder(kernel.tools)
  memo.write(tally_path(kernel), kernel.name, { seconds })
end

---Starts the build, or sees how it is going, and loads what it has made.
---@param state neap.State
---@param kernel neap.Kernel
---@param wait boolean
---@return boolean loaded
---@return string? problem
function kernels.advance(state, kernel, wait)
  local ok, loaded, problem = pcall(function()
    local job = require "neap.compile.job"
    kernel.job = kernel.job or job.start(kernel.tools, kernel.name, kernel.source, wait)
    local library, fault = job.poll(kernel.job)
    if not library or state.compiler.users[kernel.name] then return library ~= nil, fault end
    local path = job.spill(library)
    local opened = open(state, kernel.name, path)
    os.remove(path)
    return opened, not opened and "its library can't be loaded: " .. states.core_error(state) or nil
  end)
  if not ok then return false, "it can't be built: " .. tostring(loaded) end
  return loaded, problem
end

---Has the body run as Lua, on the threads that the kernel would have had.
---@return true
local function fall_back(system)
  system.compiled.is_stale = true
  if not (system.parallel or system.fallback) then
    system.fallback = capture.make(system.body, system.who, "run as Lua, now that what it captures has changed")
  end
  parallel.prepare(system)
  return true
end

---Swaps a loaded kernel in.
---@param system neap.System
---@param kernel neap.Kernel
---@return string? problem
function kernels.install(system, kernel)
  local state, name, readers = system.state, kernel.name, kernel.readers
  local params = ffi.new("double[?]", #kernel.params + 1, { #kernel.params, unpack(kernel.params) })
  local holder = ffi.new("const double *[1]", params + 1)
  if
    not C.neap_bridge_compiled_swap(
      state.bridge,
      system.name,
      name,
      holder,
      kernel.is_current ~= nil,
      parallel.PATH,
      parallel.CPATH
    )
  then
    return states.core_error(state)
  end
  state.compiler.users[name] = state.compiler.users[name] + 1
  if kernel.note and not kernel.is_current then memo.write(kernel.note, name, kernel.params) end
  local strangers = {}
  local function refresh()
    if system.compiled.is_stale or not kernel.is_current() then return fall_back(system) end
    if strangers[1] then strangers = {} end
    for i = 1, #readers do
      readers[i](params, strangers)
    end
  end
  system.compiled = { pack = name, params = params, holder = holder, refresh = refresh, is_current = kernel.is_current }
end

---Has the core check a definition without declaring it.
---@param state neap.State
---@param declared neap.Declared
---@return boolean
function kernels.is_sound(state, declared)
  return specs.with_def(declared, function(def) return C.neap_bridge_compiled_try(state.bridge, def) end)
end

return kernels
