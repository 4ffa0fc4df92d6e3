-- Lua systems and observers on a named thread. They run in that thread's own Lua state.
local closures = require "neap.sharing.closures"
local errors = require "neap.base.errors"
local parallel = require "neap.sharing.parallel"
local tables = require "neap.base.tables"
local variables = require "neap.variables"
local C = require("neap.base.native").C

local named_threads = {}

local function refuse(declared, reason, ...)
  errors.fail('%s can\'t run on thread "%s": %s', declared.who, declared.spec.thread, reason:format(...))
end

local function check_fields(declared, schema, writes)
  for _, field in ipairs(schema and schema.fields or {}) do
    if field.type == "object" then
      refuse(declared, "%s is an object, which only the main thread can use; move it to another component", field.path)
    elseif field.type == "string" and writes then
      refuse(
        declared,
        "it could write the string %s in place; read it, and use %s",
        field.path,
        field.instead or "ctx:set"
      )
    end
  end
end

---Raises if the system can't run on a named thread, and otherwise serializes its body.
---@param state neap.State
---@param declared neap.Declared
---@return neap.Capture
function named_threads.check(state, declared)
  local spec = declared.spec
  if spec.parallel then refuse(declared, "`parallel` asks for all threads; drop one of the two") end
  if spec.tail and spec.compile then
    refuse(declared, "a compiled body that only reads would do nothing; drop compile, or use a kernel")
  end
  if spec.edit then refuse(declared, "`edit` is for the main thread's Lua; use lookup and commands, or a kernel") end
  for _, key in ipairs { "read", "write", "optional", "any", "removed", "lookup" } do
    for _, name in ipairs(spec[key] or {}) do
      check_fields(declared, state.schemas[name], key == "write")
    end
  end
  if declared.observes then return closures.capture_three(spec.enter, spec.exit, spec.change, declared.who) end
  return parallel.capture(declared, "run on another thread")
end

---@param state neap.State
---@param def any
---@param number integer
---@param declared neap.Declared
---@param patch boolean
---@return boolean
function named_threads.declare(state, def, number, declared, patch)
  closures.start(state)
  return C.neap_bridge_named_thread_system(
    state.bridge,
    def,
    number,
    declared.spec.run ~= nil,
    declared.observes,
    patch
  )
end

---@class neap.State
---@field thread_inits table<string, neap.Init>? by the thread's name

local THREAD_KEYS = { init = "function", argument = true }

---As world:thread.
---@param state neap.State
---@param name any
---@param spec any
function named_threads.set_init(state, name, spec)
  local who, inits = ('thread "%s"'):format(errors.name(name, "a thread's name")), state.thread_inits or {}
  errors.keys(spec, THREAD_KEYS, who)
  if not spec.init then errors.fail("%s needs an init function; a thread without one needs no declaring", who) end
  if inits[name] then errors.fail("%s already has an init; do all of it in one function", who) end
  for _, key in ipairs(tables.sorted_keys(state.named)) do
    local system = state.named[key]
    if system.thread == name and system.parallel and not system.parallel.base then
      errors.fail("%s has already run %s; declare its init before that", who, system.who)
    end
  end
  local init = variables.adopt(state, "init of " .. who, spec.init)
  inits[name] = closures.capture_init({ init = init, argument = spec.argument }, who)
  state.thread_inits = inits
end

local function describe_tail(system)
  local code = { form = "tail", name = system.name, who = system.who, source = system.source, style = system.style }
  code.terms, code.resources, code.init = {}, {}, parallel.init_of(system)
  for i, term in ipairs(system.terms) do
    code.terms[i] = { schema = parallel.describe(term.schema), writes = false, optional = term.optional }
  end
  for i, name in ipairs(tables.sorted_keys(system.resources)) do
    code.resources[i] = parallel.describe(system.state.schemas[name])
  end
  return code
end

---@param system any
function named_threads.prepare_tail(system)
  system.code = system.code or describe_tail(system)
  closures.refresh(system.state, system.parallel, system.code)
end

return named_threads
