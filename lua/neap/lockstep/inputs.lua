-- A player's input as bytes. They follow the fields of the script's event `Input`, so what is decoded is a value
-- that `world:emit` takes, no deeper than that event, and equal inputs have equal bytes.
local bundles = require "neap.data.bundles"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local values = require "neap.data.values"
local wire = require "neap.lockstep.wire"

local inputs = {}

---The bytes of an input that leaves every field at its default.
inputs.EMPTY = "\0"

local EXAMPLE = 'world:event("%s", { player = "u8"%s })'
local LARGEST = { f32 = 3.4028234e38, f64 = 1.7976931348623157e308 }

local cell = ffi.new "double[1]"

---Checks the events through which a session reaches a world, and returns `Input`.
---@param state neap.State
---@return neap.Schema
function inputs.schema(state)
  for _, name in ipairs { "Input", "Join", "Leave" } do
    local schema = state.schemas[name]
    local player = schema and schema.kind == "event" and schema.keyed.player --[[@as any]]
    local is_fine = player and player.is_number and not player.is_array
    if not is_fine and (name == "Input" or schema and schema.kind == "event") then
      local example = EXAMPLE:format(name, name == "Input" and ", …" or "")
      errors.fail("lockstep emits the event %s with a player's number; have the script declare %s", name, example)
    end
  end
  for _, field in ipairs(state.schemas.Input.fields) do
    if (field.element or field).type == "object" then
      errors.fail("%s is an object, which can't be sent to a peer; use nested fields, lists and strings", field.path)
    end
  end
  return state.schemas.Input
end

local function is_sound(field, number)
  if field.type == "entity" then return number >= 0 and number < values.FIRST_PLACEHOLDER and number % 1 == 0 end
  return math.abs(number) <= (LARGEST[field.type] or LARGEST.f64)
end

-- ---- Encoding ----

local function encode_value(field, value, path)
  if field.type == "string" then return wire.text(value) end
  if field.type == "bool" then return wire.count(value and 1 or 0) end
  if field.type == "enum" then return wire.count(field.numbers[value]) end
  value = value or 0
  if not is_sound(field, value) then errors.fail("%s can't be %s in an input", path, tostring(value)) end
  if value % 1 == 0 and math.abs(value) < 2 ^ 48 then return wire.count(value > 0 and 2 * value or 1 - 2 * value) end
  cell[0] = value
  return "\0" .. ffi.string(cell, 8)
end

local encode_group

local function encode_one(member, value)
  if member.members then return encode_group(member, value) end
  return encode_value(member.element or member, value, member.path)
end

local function encode_member(member, value)
  if not (member.is_list or member.is_array) then return encode_one(member, value) end
  local count = member.is_list and #value or type(value) == "table" and table.maxn(value) or #value
  local parts = { wire.count(count) }
  for i = 1, count do
    if rawequal(value[i], nil) then errors.fail("%s can't have a hole in an input; give element %d", member.path, i) end
    parts[i + 1] = encode_one(member, value[i])
  end
  return table.concat(parts)
end

function encode_group(group, given)
  local bytes = ""
  for i, member in ipairs(group.members) do
    local value = given[member.key]
    if not rawequal(value, nil) then bytes = bytes .. wire.count(i) .. encode_member(member, value) end
  end
  return bytes .. "\0"
end

---Raises unless this peer's own input is one that can be sent.
---@param state neap.State
---@param input any
---@return string
function inputs.encode(state, input)
  if rawequal(input, nil) then return inputs.EMPTY end
  errors.expect(input, "table", "what `input` returns")
  if input.player ~= nil then errors.fail "Input.player is set by the session; leave it out of an input" end
  bundles.single(state, "event", "Input", input)
  local bytes = encode_group(state.schemas.Input, input)
  if #bytes > wire.MOST_INPUT_BYTES then
    errors.fail("an input takes %d bytes, and the limit is %d; send it in parts", #bytes, wire.MOST_INPUT_BYTES)
  end
  return bytes
end

-- ---- Decoding ----

local function decode_value(field, reader)
  if field.type == "string" then return reader:text() end
  if field.type == "bool" then return reader:count(1) == 1 end
  if field.type == "enum" then return field.names[reader:count(#field.names - 1) + 1] end
  local code = reader:count(2 ^ 49)
  local number = code % 2 == 0 and code / 2 or (1 - code) / 2
  if code == 0 then
    local bytes = reader:take(8)
    ffi.copy(cell, bytes, 8)
    -- LuaJIT takes some NaNs for pointers, so none may ever be loaded as a number.
    if bytes:byte(8) % 128 == 127 and bytes:byte(7) >= 240 then wire.refuse "a number in it is not finite" end
    number = cell[0]
  end
  if not is_sound(field, number) then wire.refuse "a number in it is out of range" end
  return number
end

local decode_group

local function decode_one(member, reader)
  if member.members then return decode_group(member, reader) end
  return decode_value(member.element or member, reader)
end

local function decode_member(member, reader)
  if not (member.is_list or member.is_array) then return decode_one(member, reader) end
  local list = {}
  for i = 1, reader:count(member.is_list and wire.MOST_INPUT_BYTES or member.count) do
    list[i] = decode_one(member, reader)
  end
  return list
end

function decode_group(group, reader)
  local result, previous = {}, 0
  while true do
    local index = reader:count(#group.members)
    if index == 0 then return result end
    if index <= previous then wire.refuse "its fields are out of order" end
    local member = group.members[index]
    result[member.key], previous = decode_member(member, reader), index
  end
end

---Raises a refusal unless the bytes are an input.
---@param schema neap.Schema
---@param bytes string
---@return table
function inputs.decode(schema, bytes)
  if #bytes > wire.MOST_INPUT_BYTES then wire.refuse("its input is over %d bytes", wire.MOST_INPUT_BYTES) end
  local reader = wire.reader(bytes)
  local input = decode_group(schema, reader)
  if not reader:is_done() then wire.refuse "it goes on after its input" end
  if input.player then wire.refuse "its input names a player" end
  return input
end

return inputs
