-- The values of a command whose table constructor has been flattened: see code/flatten.lua.
--
-- Each shape of constructor has a helper, which is given the callee and the list of values. For a command whose values
-- are all valid, it encodes them as bundles.lua would, and returns bundles.ENCODED to stand for the table. Otherwise it
-- makes the table after all, so that the general path does everything unusual, and raises every error.
local buffer = require "string.buffer"
local bundles = require "neap.data.bundles"
local errors = require "neap.base.errors"
local values = require "neap.data.values"

---A key of a constructor, with one of the other three.
---@class neap.LiteralEntry
---@field key string
---@field at integer? its value's place in the list
---@field constant number|string|boolean|nil
---@field entries neap.LiteralEntry[]?

local literals = {}

---For each method that takes bundles.ENCODED: from its `ctx` and the argument before the table, the state and the node
---of the trie that the table's keys start at; or nil.
---@type table<function, fun(ctx: any, name: any): neap.State?, neap.BundleNode?>
literals.METHODS = {}

local HELPER = [[
local c, encoded = ...
return function(callee, ctx, name, t) return encoded(callee, ctx, name, t) or %s end]]
local ENCODER = [[
local c, type, fits, encode, node = ...
return function(state, t)
  if not (%s) then return false end
  %s
  return node
end]]

local generate = errors.generate

local function constant(constants, value)
  constants[#constants + 1] = value
  return ("c[%d]"):format(#constants)
end

local function value_of(entry, constants)
  return entry.at and ("t[%d]"):format(entry.at) or constant(constants, entry.constant)
end

local function constructor(entries, constants)
  local parts = {}
  for i, entry in ipairs(entries) do
    local value = entry.entries and constructor(entry.entries, constants) or value_of(entry, constants)
    parts[i] = ("[%q] = %s"):format(entry.key, value)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---Whether values.encode is sure to take it.
local function fits(field, value)
  local kind, given = field.type, type(value)
  if kind == "entity" then
    return given == "number" and value >= 0 and value < values.FIRST_PLACEHOLDER and value % 1 == 0
  end
  if kind == "enum" then return given == "string" and field.numbers[value] ~= nil end
  return kind == "bool" and given == "boolean" or kind == "string" and given == "string"
end

local function plan_field(plan, node, entry)
  local value = value_of(entry, plan.constants)
  local field = not node.is_number and constant(plan.constants, node.field)
  table.insert(plan.tests, field and ("fits(%s, %s)"):format(field, value) or ('type(%s) == "number"'):format(value))
  local number = field and ("encode(state, %s, %s)"):format(field, value) or value
  table.insert(plan.stores, ("state.numbers[%d] = %s"):format(node.at, number))
end

---The node after these fields, or nil if any needs the general path.
local function plan_fields(plan, node, entries)
  for _, entry in ipairs(entries) do
    local member = node.group.keyed[entry.key]
    if not member or member.is_list or member.is_array or not member.members ~= not entry.entries then return nil end
    local next_node = bundles.with_field(plan.state, node, entry.key)
    if entry.entries then
      local last = plan_fields(plan, next_node, entry.entries)
      node = last and bundles.out_of_group(last, next_node)
      if not node then return nil end
    else
      node = next_node
      plan_field(plan, node, entry)
    end
  end
  return node
end

local function plan_components(plan, node, entries)
  for _, entry in ipairs(entries) do
    local schema = plan.state.schemas[entry.key]
    if not (schema and schema.kind == "component" and (entry.entries or entry.constant == true)) then return nil end
    node = plan_fields(plan, bundles.with_schema(plan.state, node, entry.key, "component"), entry.entries or {})
    if not node then return nil end
  end
  return node
end

local function never() return false end

local function make_encoder(state, start, entries)
  local plan = { state = state, constants = {}, tests = { "true" }, stores = {} }
  local node = (start.schema and plan_fields or plan_components)(plan, start, entries)
  if not node then return never end
  local source = ENCODER:format(table.concat(plan.tests, " and "), table.concat(plan.stores, "\n"))
  return generate(source, plan.constants, type, fits, values.encode, node)
end

local function make_helper(helpers, shape)
  local entries, constants = buffer.decode(shape), {}
  local function encoded(callee, ctx, name, list)
    local find_start = literals.METHODS[callee]
    if not find_start then return false end
    local state, start = find_start(ctx, name)
    if not (state and start) then return false end
    start.encoders = start.encoders or {}
    if not start.encoders[shape] then start.encoders[shape] = make_encoder(state, start, entries) end
    state.encoded = start.encoders[shape](state, list)
    return state.encoded and bundles.ENCODED
  end
  helpers[shape] = generate(HELPER:format(constructor(entries, constants)), constants, encoded)
  return helpers[shape]
end

---An empty table with room for that many keys. Requiring table.new would add that to the host's `table`.
local function roomy_table(size)
  return generate("local key = ... return {" .. ("[key] = nil,"):rep(size) .. "}", 0.5)
end

---By the shape's entries, serialised. It starts large, since a trace that looked up a key exits once the table grows.
---@type table<string, fun(callee: any, ctx: any, name: any, list: any[]): table>
literals.helpers = setmetatable(roomy_table(1024), { __index = make_helper })

return literals
