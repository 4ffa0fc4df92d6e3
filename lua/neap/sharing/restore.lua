-- Rebuilds a captured function in this Lua state; see capture.lua.
local frozen = require "neap.sharing.frozen"
local values = require "neap.data.values"

local restore = {}

local function make_node(node)
  if node.library then return frozen.library(node.library) end
  if node.keys then return frozen.new() end
  return setfenv(assert(loadstring(node.code)), {})
end

---Makes a schema of what parallel.describe gave.
---@param state neap.State
---@param schema table
---@return neap.Schema
function restore.schema(state, schema)
  schema.named = {}
  for _, field in ipairs(schema.fields) do
    schema.named[field.name] = field
    values.reserve(state, field.first + field.count)
  end
  return schema
end

---@param parcel neap.Parcel
---@return function body
---@return fun(values: table) set_cells
function restore.body(parcel)
  local made, reals = {}, {}
  for i, node in ipairs(parcel.nodes) do
    made[i], reals[i] = make_node(node)
  end
  local function value(reference)
    if type(reference) == "table" then return made[reference[1]] end
    return reference
  end
  for i, node in ipairs(parcel.nodes) do
    for at, key in ipairs(node.keys or {}) do
      rawset(reals[i], value(key), value(node.values[at]))
    end
    for upvalue, reference in pairs(node.upvalues or {}) do
      debug.setupvalue(made[i], upvalue, value(reference))
    end
    for name, reference in pairs(node.globals or {}) do
      getfenv(made[i])[name] = value(reference)
    end
  end
  for i, node in ipairs(parcel.nodes) do
    if node.meta then frozen.set_metatable(made[i], value(node.meta)) end
  end
  local function set_cells(given)
    for i, cell in ipairs(parcel.cells) do
      if cell.global then
        getfenv(made[cell.node])[cell.global] = given[i]
      else
        debug.setupvalue(made[cell.node], cell.upvalue, given[i])
      end
    end
  end
  return made[1], set_cells
end

return restore
