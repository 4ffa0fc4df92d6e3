-- The main Lua state's side of `parallel = true`. It publishes what worker Lua states need as numbered, versioned
-- blobs of bytes that the core keeps: one for the schemas, and for each system one for its definition and one for its
-- overlay (see capture.lua). parallel/worker.lua reads them.
local buffer = require "string.buffer"
local capture = require "neap.sharing.capture"
local errors = require "neap.base.errors"
local C = require("neap.base.native").C

-- The module paths for worker Lua states. They are read now, because the host may change them later.
local parallel = { PATH = package.path, CPATH = package.cpath }

local SHARED_FIELD = { "name", "path", "type", "is_number", "is_array", "count", "index", "first", "offset", "names" }
local SHARED_SYSTEM = { "name", "who", "source", "number", "style", "resources", "lookups", "up", "emits", "consumes" }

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

---What another Lua state needs to know of a schema.
---@param schema neap.Schema
---@return table
function parallel.describe(schema)
  local copy = pick(schema, { "name", "kind", "id", "shared", "axes", "extents", "size", "wrap" })
  copy.fields, copy.parts = describe_fields(schema.fields), schema.parts and describe_fields(schema.parts)
  return copy
end

local function publish_schemas(state)
  if state.published_schemas == state.schema_count then return end
  local schemas = {}
  for name, schema in pairs(state.schemas) do
    schemas[name] = parallel.describe(schema)
  end
  publish(state, C.NEAP_BLOB_CATALOGUE, schemas)
  state.published_schemas = state.schema_count
end

local function publish_system(state, system, nodes, is_overlay)
  if is_overlay then return publish(state, system.number * 2 + 1, nodes) end
  local blob = pick(system, SHARED_SYSTEM)
  blob.over = system.over
  blob.on = system.on
  blob.reductions, blob.base, blob.terms, blob.is_pure = system.reductions, nodes, {}, system.is_pure
  blob.accumulations = system.accumulations
  for i, term in ipairs(system.terms) do
    blob.terms[i] = { name = term.schema.name, writes = term.writes, optional = term.optional }
  end
  publish(state, system.number * 2, blob)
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
  return capture.make(spec.each, who, "parallel")
end

---Updates a system's blobs. Call it just before the system runs.
---@param system neap.System
function parallel.prepare(system)
  publish_schemas(system.state)
  capture.send(assert(system.parallel), publish_system, system.state, system)
end

---@param state neap.State
---@param system neap.System
function parallel.forget(state, system)
  C.neap_bridge_set_blob(state.bridge, system.number * 2, nil, 0)
  C.neap_bridge_set_blob(state.bridge, system.number * 2 + 1, nil, 0)
  state.published_schemas = nil
end

return parallel
