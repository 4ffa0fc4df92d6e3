-- The types that a field can have, and everything that Lua code needs to know about each.
local C = require("neap.base.native").C

---@class neap.FieldType
---@field ctype string the C type of one element in a column
---@field low integer? with `high`, the range to which a stored number is clamped
---@field high integer?
---@field takes string? what a field accepts, for error messages; nil for a number
---@field annotation string? the LuaLS type; nil for a number
---@field id integer? the core's `neap_type`
---@field is_number boolean?

local field_types = {}

---@type table<string, neap.FieldType>
field_types.named = {
  f32 = { ctype = "float" },
  f64 = { ctype = "double" },
  i8 = { ctype = "int8_t", low = -2 ^ 7, high = 2 ^ 7 - 1 },
  u8 = { ctype = "uint8_t", low = 0, high = 2 ^ 8 - 1 },
  i16 = { ctype = "int16_t", low = -2 ^ 15, high = 2 ^ 15 - 1 },
  u16 = { ctype = "uint16_t", low = 0, high = 2 ^ 16 - 1 },
  i32 = { ctype = "int32_t", low = -2 ^ 31, high = 2 ^ 31 - 1 },
  u32 = { ctype = "uint32_t", low = 0, high = 2 ^ 32 - 1 },
  bool = { ctype = "uint8_t", takes = "true or false", annotation = "boolean" },
  entity = { ctype = "int64_t", takes = "an id or nil", annotation = "number?" },
  enum = { ctype = "uint16_t", takes = "a string", annotation = "string" },
  string = { ctype = "uint32_t", takes = "a string", annotation = "string" },
  object = { ctype = "uint32_t", takes = "any value", annotation = "any" },
  list = { ctype = "uint32_t", takes = "a list" },
}

---The name of each of the core's `neap_type` values.
---@type table<integer, string>
field_types.names = {}

---The C types that columns have, as a set.
---@type table<string, true>
field_types.ctypes = {}

for name, field_type in pairs(field_types.named) do
  field_type.id, field_type.is_number = C["NEAP_" .. name:upper()], not field_type.takes
  field_types.names[field_type.id], field_types.ctypes[field_type.ctype] = name, true
end

---@param field neap.Field
---@return neap.FieldType
function field_types.of(field) return field_types.named[field.type] end

return field_types
