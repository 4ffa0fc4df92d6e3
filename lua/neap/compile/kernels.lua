-- From a system to its kernel, through all the stages, and putting that in place of the Lua body.
local libraries = require "neap.compile.libraries"
local parallel = require "neap.sharing.parallel"
local slices = require "neap.compile.slices"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.Kernel
---@field library neap.Library
---@field image neap.DataImage

---What a body translates to. It has a source or else obstacles.
---@class neap.Translation
---@field source string?
---@field image neap.DataImage?
---@field obstacles string[]
---@field warnings string[]
---@field is_minor boolean? a `run` body with no loop, or one or an observer that changes nothing, such as a report
---@field has_ordered_loop boolean? which keeps its kernel on the main thread
---@field is_first boolean? it has unrolled a loop that a later translation would leave as it is

local kernels = {
  ---The weight from which an image may cost more than the body's Lua. Such a body gets no note.
  HEAVY = 1000,
}

local function image_of(program) return require("neap.compile.image").new(program) end

local TRANSLATOR =
  "program checker operations strings failures captures fields commands methods flow heap operators instructions"

local function is_minor(program, spec)
  if spec.each then return false end
  local changes = spec.write or spec.edit or spec.emit or spec.reduce or spec.accumulate
  for _, operation in ipairs(program.code) do
    changes = changes or operation.bundle or operation.op == "despawn"
  end
  return not changes or program.is_once and not (program.loop_headers or spec.on)
end

---Loads the translator in pieces, each after those that it needs.
local function load_translator()
  for name in TRANSLATOR:gmatch "%S+" do
    slices.pause_now()
    require("neap.compile." .. name)
  end
end

local function translate(system, spec)
  load_translator()
  local program = require "neap.compile.check"(system, spec)
  local translation = { obstacles = { unpack(program.obstacles) }, warnings = { unpack(program.warnings) } }
  translation.is_minor = is_minor(program, spec)
  for _, sequence in ipairs(program.sequences or {}) do
    local is_ordered = sequence.kind == "CELLS" or sequence.kind == "ROWS" and sequence.name ~= nil
    translation.has_ordered_loop = translation.has_ordered_loop or is_ordered
  end
  translation.is_first = program.memory.has_asked_for_key and program.memory.has_unrolled
  if program.obstacles[1] then return translation end
  slices.pause_now()
  if program.over then require "neap.compile.buffers"(program) end
  if program.lookups[1] and not program.edits then require "neap.compile.carry"(program) end
  translation.source, translation.image = require "neap.compile.emit"(program), image_of(program)
  return translation
end

---Translates a body as after a setback, when the bounds of its loops over a captured map are not pinned.
---@param system neap.System
---@param spec table
---@return neap.Translation
function kernels.translate_again(system, spec)
  return kernels.translate(setmetatable({ setbacks = 1 }, { __index = system }) --[[@as neap.System]], spec)
end

---Reads, checks and emits a body. It never raises, since the body can always run as it is.
---@param system neap.System
---@param spec table
---@return neap.Translation
function kernels.translate(system, spec)
  local ok, translation = slices.interpret(translate, system, spec)
  -- With no C compiler, it may have been baked for other bounds.
  if ok and translation.is_first and translation.source and not libraries.of(system.state, translation.source) then
    return kernels.translate_again(system, spec)
  end
  if ok then return translation end
  return {
    obstacles = { "Neap's compiler gave up on it (" .. tostring(translation):gsub(": ", ", ") .. ")" },
    warnings = {},
  }
end

---A body's kernel, loaded, if the cache has both that and a note of it, and what it captures fits. One that has been
---set back is translated, so that its new kernel takes the shapes that it has had.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
function kernels.noted(system, spec)
  if system.setbacks or system.compiled then return nil end
  local library, program = libraries.noted(system, spec)
  if not library then return nil end
  local image = image_of(program)
  if image:find_assigned() then return nil end
  if image:refresh() and libraries.find(system.state, library) then return { library = library, image = image } end
end

local function report(system, warnings)
  system.warned = system.warned or {}
  for _, warning in ipairs(warnings) do
    if not system.warned[warning] then io.stderr:write("neap: ", warning, "\n") end
    system.warned[warning] = true
  end
end

---A body's kernel, by its note or else by translating it, which is loaded if it has been built.
---@param system neap.System
---@param spec table
---@return neap.Kernel? kernel
---@return boolean loaded
---@return string? problem
function kernels.find(system, spec)
  slices.pause_now()
  local noted = kernels.noted(system, spec)
  if noted then return noted, true end
  local translation = kernels.translate(system, spec)
  report(system, translation.warnings)
  if not translation.source then return nil, false, translation.obstacles[1] end
  slices.pause_now()
  local library, problem = libraries.of(system.state, translation.source)
  if not library then return nil, false, problem end
  return { library = library, image = translation.image }, libraries.find(system.state, library)
end

---Swaps a loaded kernel in. Its image must be up to date.
---@param system neap.System
---@param kernel neap.Kernel
---@return string? problem
function kernels.install(system, kernel)
  local state, library, image = system.state, kernel.library, kernel.image
  local watched = image:can_change()
  if
    not C.neap_bridge_compiled_swap(
      state.bridge,
      system.name,
      library.name,
      image.holder,
      watched,
      image.plan.prints or false,
      parallel.PATH,
      parallel.CPATH
    )
  then
    return states.core_error(state)
  end
  libraries.retain(state, library)
  if image.weight <= kernels.HEAVY and not next(system.warned or {}) then
    libraries.note(system, state.declared[system.name].spec, library, image)
  end
  system.compiled = { library = library, image = image, is_watched = watched, excess = 0 }
end

---Has the core check a definition without declaring it.
---@param state neap.State
---@param declared neap.Declared
---@return boolean
function kernels.is_sound(state, declared)
  return specs.with_def(
    declared,
    function(def) return C.neap_bridge_compiled_try(state.bridge, def, declared.spec.run ~= nil, declared.observes) end
  )
end

return kernels
