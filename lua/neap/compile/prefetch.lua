-- Gives each lookup whose id comes from a column the C that prefetches for later rows. See lookups.h.
local field_types = require "neap.data.field_types"
local operations = require "neap.compile.operations"

local DEEPEST = 4
local CODE = "if (i < slots_end) %s else if (RARELY(i < fields_end)) { %s %s }"
local PASSES_ON = { entity = true, pick = true, phi = true }

---The column of ids that an operand may have been read from.
local function column_of(operand, depth)
  if type(operand) ~= "table" then return nil end
  local place = operand.op == "load" and operand.place
  if place then
    local is_plain = place.list == "columns" and place.access ~= "OPTIONAL" and place.field.count == 1
    return is_plain and place.field.type == "entity" and place or nil
  end
  for _, source in ipairs(PASSES_ON[operand.op] and depth < DEEPEST and operand or {}) do
    local column = column_of(source, depth + 1)
    if column then return column end
  end
end

---@param program neap.Program
return function(program)
  for _, operation in ipairs(program.code) do
    local column = operation.op == "has" and not operation.place.schema.sparse and column_of(operation[1], 0)
    if column then
      local ids, fields = operations.pointer(column) .. " + i", {}
      for _, place in ipairs(program.lookups) do
        if place.whole == operation.place and not place.schema.shared then
          local size = ("sizeof(%s) * %d"):format(field_types.of(place.field).ctype, place.field.count)
          fields[#fields + 1] = ("prefetch_field(run, %s, %d, %s);"):format(ids, place.number, size)
        end
      end
      local slot = ("prefetch_slot(run, %s);"):format(ids)
      operation.prefetch = CODE:format(slot, slot, table.concat(fields, " "))
    end
  end
end
