-- From a system to its kernel, through all the stages, and putting that in place of the Lua body.
local capture = require "neap.sharing.capture"
local ffi = require "ffi"
local libraries = require "neap.compile.libraries"
local marks = require "neap.data.marks"
local parallel = require "neap.sharing.parallel"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C, core = require("neap.base.native").C, require("neap.base.native").core

---@class neap.Kernel
---@field library neap.Library
---@field params number[]
---@field readers function[]
---@field is_current? fun(): boolean if it depends on captures that can change

local kernels = {}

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
  if program.lookups[1] and not program.edits then require "neap.compile.carry"(program) end
  local library, problem = libraries.of(system.state, require "neap.compile.emit"(program))
  if not library then return nil, problem end
  local kernel = { library = library, params = program.params, readers = program.readers }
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

---A body's kernel, loaded, if the cache has both that and a note of it.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
function kernels.noted(system, spec)
  local library, params = libraries.noted(system, spec)
  return library and { library = library, params = params, readers = {} }
end

---A body's kernel, by its note or else by translating it, which is loaded if it has been built.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
---@return boolean loaded
---@return string? problem
function kernels.find(system, spec)
  local noted = kernels.noted(system, spec)
  if noted then return noted, true end
  local kernel, problem = kernels.translate(system, spec)
  if not kernel then return nil, false, problem end
  return kernel, libraries.find(system.state, kernel.library)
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
  local state, name, readers = system.state, kernel.library.name, kernel.readers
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
  libraries.retain(state, kernel.library)
  if not kernel.is_current then
    libraries.note(system, state.declared[system.name].spec, kernel.library, kernel.params)
  end
  local strangers = {}
  local function refresh()
    if system.compiled.is_stale or not kernel.is_current() then return fall_back(system) end
    if strangers[1] then strangers = {} end
    for i = 1, #readers do
      readers[i](params, strangers)
    end
  end
  system.compiled =
    { library = kernel.library, params = params, holder = holder, refresh = refresh, is_current = kernel.is_current }
end

---Has the core check a definition without declaring it.
---@param state neap.State
---@param declared neap.Declared
---@return boolean
function kernels.is_sound(state, declared)
  return specs.with_def(declared, function(def) return C.neap_bridge_compiled_try(state.bridge, def) end)
end

return kernels
