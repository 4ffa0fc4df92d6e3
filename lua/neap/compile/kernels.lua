-- From a system to its kernel, through all the stages, and putting that in place of the Lua body.
local build = require "neap.compile.build"
local ffi = require "ffi"
local memo = require "neap.compile.memo"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.Kernel
---@field tools neap.Tools
---@field name string of its pack
---@field source string? unless it was loaded by its note
---@field note string? the path of the note to write once it is loaded
---@field params number[]
---@field readers function[]
---@field job neap.Job?

local kernels = {}

local function tools_of(state) return build.tools(states.simd(state)) end

local function translate(system, spec)
  local program, refusal = require "neap.compile.check"(system, spec)
  if not program then return nil, refusal end
  local tools, problem = tools_of(system.state)
  if not tools then return nil, problem end
  if program.lookups[1] and not program.edits then require "neap.compile.carry"(program) end
  local source = require "neap.compile.emit"(program)
  local name = build.name(tools, source)
  return { tools = tools, name = name, source = source, params = program.params, readers = program.readers }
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

---Swaps a loaded kernel in.
---@param system neap.System
---@param kernel neap.Kernel
---@return string? problem
function kernels.install(system, kernel)
  local state, name, readers = system.state, kernel.name, kernel.readers
  local params = ffi.new("double[?]", #kernel.params + 1, { #kernel.params, unpack(kernel.params) })
  if not C.neap_bridge_compiled_swap(state.bridge, system.name, name, params, readers[1] ~= nil) then
    return states.core_error(state)
  end
  state.compiler.users[name] = state.compiler.users[name] + 1
  if kernel.note and not readers[1] then memo.write(kernel.note, name, kernel.params) end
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
