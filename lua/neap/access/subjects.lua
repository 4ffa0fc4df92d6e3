-- What a built-in metric or a table is about: some entities or a grid's cells, and fields of theirs.
local errors = require "neap.base.errors"
local grids = require "neap.access.grids"
local queries = require "neap.access.queries"
local schemas = require "neap.data.schemas"
local values = require "neap.data.values"

---@class neap.Filters
---@field with string[]?
---@field without string[]?
---@field any string[]?
---@field where string|string[]|nil

local subjects = {}

---The keys of neap.Filters, for errors.keys.
subjects.FILTERS = { with = "table", without = "table", any = "table", where = true }

---@param state neap.State
---@param name string of a component or a grid
---@return neap.Schema
function subjects.schema(state, name)
  local known = state.schemas[name]
  return schemas.find(state, name, known and known.kind == "grid" and "grid" or "component")
end

---@param state neap.State
---@param path any
---@param what string
---@return neap.Field
function subjects.field(state, path, what)
  local owner, name = (type(path) == "string" and path or ""):match "^(.-)%.(.+)$"
  if not owner then errors.fail('%s must be a field, as in "Person.age", not %s', what, errors.show(path)) end
  local schema = subjects.schema(state, owner)
  if not schema.named[name] then values.refuse_field(schema, name) end
  return schema.named[name]
end

---A checked query for `each`, over the rows that have all of some components, or the cells of some grids.
---@param state neap.State
---@param names string[]
---@param filters neap.Filters
---@param who string
---@return table
function subjects.query(state, names, filters, who)
  local query = { read = names, with = filters.with, without = filters.without, any = filters.any }
  query.where = filters.where
  if not (names[1] and subjects.schema(state, names[1]).kind == "grid") then
    queries.check_count(state, false, query)
    return query
  end
  if query.with or query.without or query.any then
    errors.fail("%s: the cells of %s have no components; choose among them with where", who, names[1])
  end
  query.over = names[1]
  grids.check_each(state, false, query)
  return query
end

return subjects
