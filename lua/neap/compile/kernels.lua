-- From a system to its kernel, through all the stages, and putting that in place of the Lua body.
local build = require "neap.compile.build"
local check = require "neap.compile.check"
local emit = require "neap.compile.emit"
local ffi = require "ffi"
local specs = require "neap.specs"
local C = require("neap.native").C

---@class neap.Kernel
---@field program neap.Program
---@field recipe neap.Recipe
---@field params any the values of its captures
---@field job neap.Job?

local kernels = {}

local function core_error(state) return ffi.string(C.neap_world_error(state.handle)) end

local function translate(system, spec)
  local program, refusal = check(system, spec)
  if not program then return nil, refusal end
  if program.lookups[1] then require "neap.compile.carry"(program) end
  local recipe, problem = build.recipe(emit(program), ffi.string(C.neap_world_stats(system.state.handle).simd))
  return recipe and { program = program, recipe = recipe }, problem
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
  local name = kernel.recipe.name
  if state.compiler.users[name] then return true end
  local path = build.cached(kernel.recipe)
  return path ~= nil and open(state, name, path)
end

---Starts the build, or sees how it is going, and loads what it has made.
---@param state neap.State
---@param kernel neap.Kernel
---@param wait boolean
---@return boolean loaded
---@return string? problem
function kernels.advance(state, kernel, wait)
  local ok, loaded, problem = pcall(function()
    kernel.job = kernel.job or build.start(kernel.recipe, wait)
    local library, fault = build.poll(kernel.job)
    if not library or state.compiler.users[kernel.recipe.name] then return library ~= nil, fault end
    local path = build.spill(library)
    local opened = open(state, kernel.recipe.name, path)
    os.remove(path)
    return opened, not opened and "its library can't be loaded: " .. core_error(state) or nil
  end)
  if not ok then return false, "it can't be built: " .. tostring(loaded) end
  return loaded, problem
end

---Swaps a loaded kernel in.
---@param system neap.System
---@param kernel neap.Kernel
---@return string? problem
function kernels.install(system, kernel)
  local state, program, name = system.state, kernel.program, kernel.recipe.name
  local params, readers =
    ffi.new("double[?]", #program.params + 1, { #program.params, unpack(program.params) }), program.readers
  if not C.neap_bridge_compiled_swap(state.bridge, system.name, name, params, readers[1] ~= nil) then
    return core_error(state)
  end
  state.compiler.users[name] = state.compiler.users[name] + 1
  local strangers = {}
  local function refresh()
    if strangers[1] then strangers = {} end
    for i = 1, #readers do
      readers[i](params, strangers)
    end
  end
  system.compiled = { pack = name, params = params, refresh = refresh }
end

---Has the core check a definition without declaring it.
---@param state neap.State
---@param declared neap.Declared
---@return boolean
function kernels.is_sound(state, declared)
  return specs.with_def(declared, function(def) return C.neap_bridge_compiled_try(state.bridge, def) end)
end

return kernels
