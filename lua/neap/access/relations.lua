-- Declaring, changing and following relations, for the world and for `ctx`.
local arguments = require "neap.data.arguments"
local bundles = require "neap.data.bundles"
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local schemas = require "neap.data.schemas"
local search_results = require "neap.access.search_results"
local values = require "neap.data.values"
local states = require "neap.data.state"
local C = native.C

local relations = {}

---@param state neap.State
---@param name any
---@param fields any
---@param options any
function relations.declare(state, name, fields, options)
  if options == nil then options = {} end
  errors.keys(
    options,
    { exclusive = "boolean", cascade = "boolean", symmetric = "boolean", was = true },
    "the options of " .. errors.show(name)
  )
  local schema, data = schemas.read(state, "relation", name, fields == nil and {} or fields, options)
  local members = {
    name = name,
    fields = data.fields,
    exclusive = options.exclusive,
    cascade = options.cascade,
    symmetric = options.symmetric,
    source = data.source,
  }
  for _, field in ipairs(options.symmetric and schema.fields or {}) do
    for _, default in pairs(field.type == "object" and field.defaults or {}) do
      -- Each direction would get a copy of its own.
      if type(default) == "table" then
        errors.fail("%s can't have a table as its default, as the relation is symmetric; give it in relate", field.path)
      end
    end
  end
  errors.check(state, C.neap_world_relation(state.handle, native.struct("neap_relation_def", members, data)))
  schema.symmetric = options.symmetric
  schemas.register(state, schema)
end

---@param state neap.State
---@param source any
---@param name any
---@param target any
---@param fields any
function relations.relate(state, source, name, target, fields)
  source, target = arguments.id(source), arguments.id(target)
  local bundle = bundles.single(state, "relation", name, fields)
  if not C.neap_bridge_relate(state.bridge, source, bundle, target, state.numbers) then errors.native(state) end
  if not state.running then objects.copy_templates(state, source, target) end
end

---@param state neap.State
---@param source any
---@param name any
---@param target any nil for all of them
function relations.unrelate(state, source, name, target)
  source, target = arguments.id(source), arguments.maybe_id(target)
  local bundle = bundles.single(state, "relation", name)
  if not C.neap_bridge_relate(state.bridge, source, bundle, target, nil) then errors.native(state) end
end

---A plain copy of a link's payload, or nil if there is no such link.
---@param state neap.State
---@param source any
---@param name any
---@param target any
---@return table?
function relations.related(state, source, name, target)
  local schema = schemas.find(state, name, "relation")
  source, target = arguments.asked_id(state, source), arguments.asked_id(state, target)
  if not C.neap_bridge_related(state.bridge, source, schema.id, target, state.numbers) then return nil end
  return (values.table(state, schema))
end

---@param state neap.State
---@param id any
---@param name any
---@return integer
function relations.degree(state, id, name)
  local schema = schemas.find(state, name, "relation")
  return (C.neap_bridge_degree(state.bridge, schema.id, arguments.asked_id(state, id)))
end

local function with_payloads(state, name, id, from_source, iterate)
  return function()
    local other = iterate()
    if other and not state.handle then states.check_not_stepping(state, "a loop over " .. name) end
    if not other or not state.handle then return other end
    return other, relations.related(state, from_source and id or other, name, from_source and other or id)
  end
end

---Iterates over the other ends of an entity's links, in the order they were made. If the relation
---has fields, a copy of the payload comes with each.
---@param state neap.State
---@param id any
---@param name any
---@param from_source boolean
---@return function
---@return any
function relations.links(state, id, name, from_source)
  local schema = schemas.find(state, name, "relation")
  local count = C.neap_bridge_links(state.bridge, schema.id, arguments.asked_id(state, id), from_source)
  local iterate, token = search_results.iterator(state, count, 0)
  if schema.fields[1] then return with_payloads(state, name, id, from_source, iterate) end
  return iterate, token
end

return relations
