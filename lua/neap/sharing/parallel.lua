-- The main Lua state's side of `parallel = true`. It publishes what worker Lua states need as numbered, versioned
-- blobs of bytes that the core keeps: one for the schemas, and for each system one for its definition and one for its
-- overlay (see capture.lua). parallel/worker.lua reads them.
local buffer = require "string.buffer"
local capture = require "neap.sharing.capture"
local errors = require "neap.base.errors"
local plain = require "neap.sharing.plain"
local C = require("neap.base.native").C

-- The module paths for worker Lua states. They are read now, because the host may change them later.
local parallel = { PATH = package.path, CPATH = package.cpath }

local SHARED_FIELD = { "name", "path", "type", "is_number", "is_array", "count", "index", "first", "offset", "names" }
local SHARED_SYSTEM =
  { "name", "who", "source", "number", "style", "resources", "lookups", "up", "emits", "consumes", "picks" }

local function pick(from, keys)
  local copy = {}
  for _, key in ipairs(keys) do
    copy[key] = from[key]
  end
  return copy
end

local function publish(state, blob, value)
  local bytes = buffer.encode(value)
  if not C.neap_bridge_set_blob(state.bridge, blob, bytes, #bytes) then errors.native(state) end
end

local function describe_fields(fields)
  local copies = {}
  for i, field in ipairs(fields) do
    copies[i] = pick(field, SHARED_FIELD)
    copies[i].instead = field.instead
    copies[i].numbers, copies[i].defaults = field.numbers, field.type ~= "object" and field.defaults or nil
    copies[i].records, copies[i].element = field.records, field.element and describe_fields({ field.element })[1]
  end
  return copies
end

---What another Lua state needs to know of a schema. It must have all that the compiler reads too: see compile/memo.lua.
---@param schema neap.Schema
---@return table
function parallel.describe(schema)
  local copy = pick(schema, { "name", "kind", "id", "shared", "sparse", "axes", "extents", "size", "wrap" })
  copy.fields, copy.parts = describe_fields(schema.fields), schema.parts and describe_fields(schema.parts)
  return copy
end

local function publish_schemas(state)
  if state.published_schemas == state.schema_count then return end
  local schemas = {}
  for name, schema in pairs(state.schemas) do
    schemas[name] = parallel.describe(schema)
    schemas[name].version = schema.version
  end
  publish(state, C.NEAP_BLOB_CATALOGUE, schemas)
  state.published_schemas = state.schema_count
end

---The `init` of the named thread that a system runs on.
---@param system neap.System
---@return neap.Init?
function parallel.init_of(system) return system.thread and (system.state.thread_inits or {})[system.thread] end

local function publish_system(state, system, nodes, is_overlay)
  if is_overlay then return publish(state, system.number * 2 + 1, nodes) end
  local blob = pick(system, SHARED_SYSTEM)
  blob.over, blob.init = system.over, parallel.init_of(system)
  blob.on, blob.thread, blob.is_manual = system.on, system.thread, system.parallel.holder ~= nil
  blob.reductions, blob.base, blob.terms, blob.is_pure = system.reductions, nodes, {}, system.is_pure
  blob.accumulations = system.accumulations
  for i, term in ipairs(system.terms) do
    blob.terms[i] = { name = term.schema.name, writes = term.writes, optional = term.optional }
  end
  publish(state, system.number * 2, blob)
end

-- The closure that this makes is serialized too, so its chunk name must not mark it as Neap's own code.
local with_input = assert(load("local body, ctx = ... return function() return body, ctx end", "=(manual)"))

---Serializes a system's body. A manual system's input goes along as one more thing that it captures.
---@param declared neap.Declared
---@param kind string as for capture.make
---@return neap.Capture
function parallel.capture(declared, kind)
  local body, holder = declared.spec.each or declared.spec.run, declared.spec.phase == "manual" and {} or nil
  local made = capture.make(holder and with_input(body, holder) or body, declared.who, kind)
  made.holder = holder
  return made
end

---Raises if a system can't be parallel, and otherwise serializes its body.
---@param declared neap.Declared
---@return neap.Capture
function parallel.check(declared)
  local spec, who = declared.spec, declared.who
  if not spec.each then errors.fail("%s can't be parallel: only an `each` body has rows to share out", who) end
  if spec.edit then
    errors.fail("%s can't be parallel: `edit` acts in turn; use accumulate, or lookup and a second component", who)
  end
  return parallel.capture(declared, "parallel")
end

local function mentions_input(shared)
  for _, node in pairs(shared.nodes) do
    if node.code and node.code:find("input", 1, true) then return true end
  end
  return false
end

---An input that can't be shared, such as a host's callback, is no fault of a body that never reads it.
local function send_with_input(system, shared)
  local input = system.input
  if system.thread then input = plain.pack(input, "the input of " .. system.who) end
  shared.holder.input = input
  local ok, problem = pcall(capture.send, shared, publish_system, system.state, system)
  shared.holder.input = nil
  if ok then return end
  capture.send(shared, publish_system, system.state, system)
  if mentions_input(shared) then error(problem, 0) end
end

---Updates a system's blobs. Call it just before the system runs.
---@param system neap.System
function parallel.prepare(system)
  publish_schemas(system.state)
  local shared = assert(system.parallel)
  if shared.holder then return send_with_input(system, shared) end
  capture.send(shared, publish_system, system.state, system)
end

---@param state neap.State
---@param system neap.System
function parallel.forget(state, system)
  C.neap_bridge_set_blob(state.bridge, system.number * 2, nil, 0)
  C.neap_bridge_set_blob(state.bridge, system.number * 2 + 1, nil, 0)
  state.published_schemas = nil
end

return parallel
