-- The entry point of a worker Lua state, which is the Lua state of one thread. It runs parallel systems on the slices
-- that the core gives it, and passes async jobs to jobs.lua. Its neap.State is filled in from what sharing/parallel.lua
-- publishes.
local buffer = require "string.buffer"
local bundles = require "neap.data.bundles"
local context = require "neap.bodies.context"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local frozen = require "neap.sharing.frozen"
local jit_notes = require "neap.bodies.jit_notes"
local jobs = require "neap.parallel.jobs"
local new_state = require "neap.data.new_state"
local plain = require "neap.sharing.plain"
local restore = require "neap.sharing.restore"
local runs = require "neap.bodies.runs"
local thread_values = require "neap.parallel.thread_values"
local C = require("neap.base.native").C

-- The JIT's default room is soon full when every system has traces of its own.
require("jit.opt").start("maxtrace=8000", "maxmcode=16384")

-- It leads to the stock `string`, which sandboxed code must not reach.
getmetatable("").__metatable = false
-- As a method, it may be given a captured table too.
rawset(string, "gsub", frozen.library "string.gsub")

local size = ffi.new "size_t[1]"

local function read(state, blob)
  local bytes = C.neap_bridge_blob(state.bridge, blob, size)
  return buffer.decode(ffi.string(bytes, size[0]))
end

local function version(state, blob) return (C.neap_bridge_blob_version(state.bridge, blob)) end

local function read_schemas(state)
  for name, schema in pairs(read(state, C.NEAP_BLOB_CATALOGUE)) do
    -- A name can pass to another schema, if the script that declared the first one failed, or by an extension.
    local known = state.schemas[name]
    if known and (known.id ~= schema.id or known.version ~= schema.version) then
      state.schemas[name], state.bundles, state.prefabs = nil, bundles.root(), {}
    end
    state.schemas[name] = state.schemas[name] or restore.schema(state, schema)
  end
  for number in pairs(state.systems) do
    if version(state, number * 2) == 0 then state.systems[number] = nil end
  end
end

local function read_system(state, number)
  local system = read(state, number * 2)
  system.state, system.found = state, {}
  system.body, system.update, system.is_sandboxed = restore.body(system.base, system.is_pure)
  system.base = nil
  if system.style == "observing" then
    system.body, system.exit, system.change = system.body()
  end
  if system.is_manual then
    system.body, system.holder = system.body()
  end
  for _, term in ipairs(system.terms) do
    term.schema = state.schemas[term.name]
  end
  state.systems[number] = system
  return system
end

---On a named thread, the input and the result are copied as messages are.
local function run_manual(system)
  local input = system.holder.input
  system.input, system.result = input, nil
  if system.thread then system.input = plain.unpack(ffi.cast("const char *", input), #input) end
  runs.body(system)
  if not system.thread or type(system.result) == "nil" then return end
  local bytes = plain.pack(system.result, "its result")
  if not C.neap_bridge_set_manual_result(system.state.bridge, bytes, #bytes) then errors.native(system.state) end
end

local function run_after_init(system)
  system.ctx = system.ctx or context.make(system)
  system.ctx.thread = thread_values.of(system.state, system.init)
  return (system.is_manual and run_manual or runs.body)(system)
end

---@param vm lightuserdata
---@return fun(number: integer) dispatch
return function(vm)
  local state = new_state(ffi.cast("neap_bridge *", vm))
  state.is_worker = true
  if state.bridge.profiling then jit_notes.start(state) end
  local schemas_version = 0
  local run_job = jobs.runner(state)
  return function(number)
    if number < 0 then return run_job(number) end
    if schemas_version ~= version(state, C.NEAP_BLOB_CATALOGUE) then
      read_schemas(state)
      schemas_version = version(state, C.NEAP_BLOB_CATALOGUE)
    end
    ---@type any
    local system = state.systems[number] or read_system(state, number)
    if system.overlay ~= version(state, number * 2 + 1) then
      system.update(read(state, number * 2 + 1))
      system.overlay = version(state, number * 2 + 1)
    end
    runs.run(system, system.init and run_after_init or system.is_manual and run_manual or nil)
  end
end
