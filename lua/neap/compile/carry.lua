-- Has an index carry the fields that a body looks up for each entity that it finds.
--
-- An index shows the start of the phase and a lookup the present, so the kernel keeps the lookup, and
-- skips it only in runs for which the engine has found that the two agree. It is not for a body that
-- edits, which could make them differ as it runs.
local C = require("neap.base.native").C

-- An index can carry 16 fields. The rest are left for kernels, which can't do without.
local MOST_CARRIED = 8

---The operation that took from an index the entity of a lookup, if it is so.
local function source_of(entity)
  return type(entity) == "table" and entity.op == "take" and entity[1].place.schema.kind == "index" and entity or nil
end

---The place of a field among those that an index's entry in the lookups carries.
local function column_of(program, index, field)
  index.carried = index.carried or {}
  for at, held in ipairs(index.carried) do
    if held.field == field.field then return at - 1 end
  end
  if C.neap_bridge_index_carried(program.state.bridge, index.schema.id) + #index.carried >= MOST_CARRIED then
    return nil
  end
  table.insert(index.carried, { schema = field.schema, field = field.field, access = "CARRY" })
  index.carried[field.schema] = true
  return #index.carried - 1
end

local function renumber(program)
  local lookups = {}
  for _, place in ipairs(program.lookups) do
    place.number, lookups[#lookups + 1] = #lookups, place
    for _, carried in ipairs(place.carried or {}) do
      lookups[#lookups + 1] = carried
    end
  end
  program.lookups = lookups
end

---@param program neap.Checker
return function(program)
  local following, code = {}, {}
  for _, operation in ipairs(program.code) do
    ---@type any
    local place = operation.place
    local take = operation.op == "load"
      and (place.field.is_number or place.field.type == "enum" or place.field.type == "bool")
      and not place.field.is_array
      and source_of(operation[2])
    local column = take and column_of(program, take[1].place, place)
    if take and column then
      -- It is read at once, since any later search overwrites it.
      operation.op, operation[3], operation[4] = "fetch", take[1], { op = "carried", take[1], column = column }
      following[take] = following[take] or {}
      table.insert(following[take], operation[4])
    end
  end
  for _, operation in ipairs(program.code) do
    local take = operation.op == "has" and source_of(operation[1])
    if take and (take[1].place.carried or {})[operation.place.schema] then operation[2] = take[1] end
    code[#code + 1] = operation
    for _, carried in ipairs(following[operation] or {}) do
      code[#code + 1] = carried
    end
  end
  program.code = code
  renumber(program)
end
