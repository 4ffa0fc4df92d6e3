-- `ctx:submit`, in whichever Lua state the system runs.
local arguments = require "neap.data.arguments"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local groups = require "neap.data.groups"
local plain = require "neap.sharing.plain"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = require("neap.base.native").C

local submitting = {}

local OPTIONS, NONE = { entity = "number", ticks = "number" }, {}

local function describe_input(state, name)
  local schema, first = { name = ('the input of task "%s"'):format(name), fields = {} }, 0
  local def = ffi.new "neap_field_def" --[[@as any]]
  while C.neap_bridge_task_input(state.bridge, name, #schema.fields, def) do
    local key, kind = ffi.string(def.name), field_types.names[tonumber(def.type)]
    local field = {
      name = key,
      path = "input." .. key,
      type = kind,
      is_number = field_types.named[kind].is_number,
    }
    field.is_array, field.count, field.first = def.count > 0, math.max(def.count, 1), first
    schema.fields[#schema.fields + 1], first = field, first + field.count
  end
  values.reserve(state, first)
  return groups.build(schema)
end

local function put_field(field, value, state)
  if field.is_array then return values.encode_array(state, field, value or NONE, state.numbers, field.first) end
  state.numbers[field.first] = values.encode(state, field, value)
end

---Encodes a task's input into `state.numbers`. A field that is left out is zero.
local function put_fields(state, schema, input)
  if type(input) ~= "table" then errors.expect(input, "table", schema.name) end
  local last = schema.fields[#schema.fields]
  ffi.fill(state.numbers, last and (last.first + last.count) * 8 or 0)
  values.each_given(schema, input, put_field, state)
end

---@param state neap.State
---@param name any
---@param input any
---@param options any
---@return number handle
function submitting.submit(state, name, input, options)
  options = options == nil and NONE or tables.thaw(options)
  errors.keys(options, OPTIONS, "the options of submit")
  local ticks = options.ticks and errors.whole(options.ticks, 1, 2 ^ 32 - 1, "ticks") or 0
  local version = C.neap_bridge_find_task(state.bridge, errors.name(name, "a task's name"))
  if version < 0 then errors.native(state) end
  local text = version == 0 and plain.pack(input, "a task's input") or nil
  if not text then
    state.task_inputs = state.task_inputs or {}
    state.task_inputs[version] = state.task_inputs[version] or describe_input(state, name)
    put_fields(state, state.task_inputs[version], input == nil and NONE or tables.thaw(input))
  end
  local entity = arguments.maybe_id(options.entity)
  local handle = C.neap_bridge_submit(state.bridge, name, text, text and #text or 0, state.numbers, entity, ticks)
  if handle < 0 then errors.native(state) end
  return handle
end

return submitting
