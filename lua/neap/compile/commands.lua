-- The commands and `emit`: from the tables that a body gives them to the kernel's bundles.
local arguments = require "neap.data.arguments"
local bundles = require "neap.data.bundles"
local delays = require "neap.data.delays"
local errors = require "neap.base.errors"
local fields = require "neap.compile.fields"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local types = require "neap.compile.types"

require "neap.compile.recording"

local commands = { METHODS = {} }
local METHODS = commands.METHODS

local MOST_VARIANTS, NO_SUCH_ENTITY = 64, 2 ^ 28

local function id_of(checker, value)
  local function complain(example) return checker.quote(arguments.id, example) end
  return checker:expect(value or types.none, types.NUMBER, complain).data
end

---The number of an id that may be nil, which is 0.
---@param checker neap.Checker
---@param value neap.Value?
---@return neap.Operand
function commands.maybe_id(checker, value)
  if not value or value.kinds == types.NIL then return 0 end
  local function complain(example) return checker.quote(arguments.maybe_id, example) end
  value = checker:expect(value, types.NUMBER + types.NIL, complain)
  local number = value.data
  if type(number) == "table" and number.is_sound and number[1].op == "first" then return number end
  return checker:pick(checker:is(value, types.NUMBER), number, 0)
end

---As arguments.asked_id.
---@param checker neap.Checker
---@param value neap.Value?
---@return neap.Operand
function commands.asked_id(checker, value)
  local number = commands.maybe_id(checker, value)
  fields.check_placeholder(checker, number, "expired")
  return number
end

---Whether the body edits and despawns, so that entities vanish as it runs. It is taken not to until a pass finds so.
---@param checker neap.Checker
---@return boolean?
function commands.makes_gone(checker)
  checker.has_asked_gone = true
  return checker.memory.makes_gone
end

---Whether an entity is alive, and this run has not despawned it.
---@param checker neap.Checker
---@param entity neap.Operand
---@return neap.Operand
function commands.is_alive(checker, entity)
  local has_row = type(entity) == "table" and entity.has_row
  if has_row and not commands.makes_gone(checker) then return true end
  checker.needs_thread = true
  return checker:op(has_row and "is_there" or "alive", entity)
end

---@param checker neap.Checker
---@param name any
---@param kind string
---@return neap.Schema
function commands.schema(checker, name, kind)
  local schema = checker.state.schemas[name]
  if not schema or schema.kind ~= kind then
    fields.require_absent(checker, checker.state.schemas, name)
    checker:reject(schemas.find, checker.state, name, kind)
  end
  return schema
end

---The schema that an argument names.
---@param checker neap.Checker
---@param name neap.Value?
---@param kind string
---@return neap.Schema
function commands.named(checker, name, kind)
  local function find(given) schemas.find(checker.state, given, kind) end
  return commands.schema(checker, fields.name(checker, name, "the " .. kind .. "'s name", find), kind)
end

local function appended(list, ...)
  local longer = { unpack(list) }
  for _, item in ipairs { ... } do
    longer[#longer + 1] = item
  end
  return longer
end

---A part for each member of a group that a table or a view gives.
local function members_of(checker, schema, group, given)
  local parts, names, entries = {}, fields.given(checker, given, group.path or group.name)
  for i, name in ipairs(names) do
    local field = fields.find(checker, group, name)
    parts[i] = { schema = schema, field = field, value = entries[name], from_view = given.object.schema ~= nil }
  end
  return parts
end

---The parts of one component, event or relation: itself, then the fields that are given.
local function parts_of(checker, schema, given)
  local parts = { { schema = schema } }
  local function complain(example) return checker.quote(bundles.refuse_fields, schema, example) end
  given = checker:expect(given, types.NIL + types.TRUE + types.OBJECT, complain)
  if types.must(given, types.NIL + types.TRUE) then return parts end
  return appended(parts, unpack(members_of(checker, schema, schema, given)))
end

---The items with one for each column of a list.
local function flattened(items)
  local flat = {}
  for _, item in ipairs(items) do
    for _, field in ipairs(item.field and item.field.columns or { false }) do
      flat[#flat + 1] = field and { schema = item.schema, field = field } or item
    end
  end
  return flat
end

local function send(checker, command, items)
  if command.needs_fields and not items[2] then return end
  ---@type neap.Operation
  local operation = { op = command.op, bundle = #checker.bundles, items = items, command.id or 0, command.target or 0 }
  for _, item in ipairs(items) do
    for _, number in ipairs(item.field and fields.encode_all(checker, item.field, item.value) or {}) do
      operation[#operation + 1] = number
    end
  end
  items = flattened(items)
  operation.items = items
  for i = 2, 1, -1 do
    fields.check_placeholder(checker, operation[i])
    operation[i] = operation[i] == 0 and 0 or checker:entity(operation[i])
  end
  operation[1] = command.delay or operation[1]
  table.insert(checker.bundles, { prefab = command.prefab, items = items })
  checker:add(operation)
  return command.op:find "^spawn" and checker:id_value(operation) or nil
end

-- A field that is nil, or a component that is nil or false, is left out of the command. Where only
-- the kernel can tell, each way is a command with a bundle of its own.
local function expand(checker, command, items, parts, at)
  local part = parts[at]
  if not part then
    command.variants = (command.variants or 0) + 1
    if command.variants > MOST_VARIANTS then checker:refuse "too many of these values may be nil; test them first" end
    return send(checker, command, items)
  end
  local group = part.field and part.field.members and not part.field.is_list and part.field
  if not part.value or part.from_view and not group then
    return expand(checker, command, appended(items, part), parts, at + 1)
  end
  local absent = part.field and types.NIL or types.FALSY
  if command.prefab and not part.field then
    checker:fail_with(checker:is(part.value, types.FALSE), checker.quote(bundles.refuse_override, part.schema.name))
  end
  return checker:branch(
    checker:is(part.value, absent),
    function() return expand(checker, command, items, parts, at + 1) end,
    function()
      local value = types.narrow(part.value, types.ANY - absent)
      if part.field and not group then
        local item = { schema = part.schema, field = part.field, value = value }
        return expand(checker, command, appended(items, item), parts, at + 1)
      end
      return checker:dispatch(group and fields.expect_group(checker, group, value) or value, function(one)
        local inner = group and members_of(checker, part.schema, group, one) or parts_of(checker, part.schema, one)
        return { expand(checker, command, items, appended(inner, unpack(parts, at + 1)), 1) }
      end)[1]
    end
  )
end

local function single(checker, command, kind, name, given)
  expand(checker, command, {}, parts_of(checker, commands.named(checker, name, kind), given or types.none), 1)
end

local function spawn(checker, op, first, second)
  local command, components, parts = { op = op }, first or types.none, {}
  if types.may(components, types.STRING) then
    command.prefab, components = checker:name(first, "a prefab's name"), second or types.none
    if not checker.state.templates[command.prefab] then
      fields.require_absent(checker, checker.state.templates, command.prefab)
      checker:reject(bundles.entity, checker.state, command.prefab)
    elseif command.prefab:find("?", 1, true) then
      checker:refuse("a kernel can't name the prefab %s; leave the ? out of its name", errors.show(command.prefab))
    end
  elseif second then
    local text = checker.quote(bundles.entity, checker.state, nil, true)
    checker:fail_with(checker:negate(checker:is(second, types.NIL)), text)
  end
  local function complain(example) return checker.quote(errors.expect, example, "table", "what to spawn") end
  components = checker:expect(components, types.NIL + types.OBJECT, complain)
  if components.kinds ~= types.NIL then
    if not components.object.entries then checker:refuse("spawn takes { … }, not %s", components.object.label) end
    local names, entries = fields.given(checker, components, "spawn")
    for i, name in ipairs(names) do
      parts[i] = { schema = commands.schema(checker, name, "component"), value = entries[name] }
    end
  end
  return expand(checker, command, {}, parts, 1)
end

function METHODS.spawn(checker, ...) return spawn(checker, "spawn", ...) end

---What is compiled for entities that vanish also serves for those that appear.
function METHODS.spawn_now(checker, ...)
  checker:allow(rules.spawn_now)
  checker.spawns_now, checker.needs_thread = true, true
  if not checker.memory.spawns_now then
    checker.memory.spawns_now, checker.memory.makes_gone, checker.widened = true, true, true
  end
  return spawn(checker, "spawn_now", ...)
end

function METHODS.despawn(checker, id)
  local number = id_of(checker, id)
  fields.check_placeholder(checker, number)
  checker:op("despawn", checker:entity(number))
  if not checker.edits or checker.memory.makes_gone then return end
  checker.memory.makes_gone, checker.widened = true, checker.widened or checker.has_asked_gone
end

function METHODS.add(checker, id, name, given)
  single(checker, { op = "attach", id = id_of(checker, id) }, "component", name, given)
end

function METHODS.set(checker, id, name, given)
  if not given then checker:refuse "set needs a table of the fields to write" end
  checker:fail_with(checker:is(given, types.NIL), "set needs a table of the fields to write")
  single(checker, { op = "set", id = id_of(checker, id) }, "component", name, given)
end

function METHODS.remove(checker, id, name)
  single(checker, { op = "remove", id = id_of(checker, id) }, "component", name)
end

---As delays.of.
local function delay_of(checker, options)
  local function complain(example) return checker.quote(delays.refuse_options, example) end
  options = checker:expect(options, types.NIL + types.OBJECT, complain)
  if options.kinds == types.NIL then return 0 end
  if not options.object.entries then checker:refuse("emit's options are a table, not %s", options.object.label) end
  local names, entries = fields.given(checker, options, "emit")
  for _, key in ipairs(names) do
    if key ~= "after" then checker:refuse("%s", checker.quote(delays.of, { [key] = true })) end
  end
  local function refuse(example) return checker.quote(delays.refuse, example) end
  local after = checker:expect(entries.after or types.none, types.NIL + types.NUMBER, refuse)
  if after.kinds == types.NIL then return 0 end
  local seconds = checker:pick(checker:is(after, types.NUMBER), after.data, 0)
  local is_valid = checker:all(checker:op("le", 0, seconds), checker:op("lt", seconds, math.huge))
  checker:fail_with(checker:negate(is_valid), refuse(checker.BLANKS[1]), seconds)
  return seconds
end

local function allow_emit(checker, name)
  local event = fields.name(checker, name, "the event's name", function(wrong) rules.emit(checker.system, wrong) end)
  fields.require_absent(checker, checker.state.schemas, event)
  checker:allow(rules.emit, event)
end

function METHODS.emit(checker, name, given, options)
  allow_emit(checker, name)
  local delay = delay_of(checker, options or types.none)
  single(checker, delay == 0 and { op = "emit" } or { op = "emit_after", delay = delay }, "event", name, given)
end

function METHODS.cancel(checker, what, given)
  if what and types.may(what, types.STRING) then
    allow_emit(checker, what)
    local command = { op = "cancel_events", needs_fields = given and types.may(given, types.OBJECT) }
    single(checker, command, "event", what, given)
    return
  end
  local function complain(example) return checker.quote(delays.refuse_cancel, example) end
  checker:op("cancel", checker:entity(checker:expect(what or types.none, types.NUMBER, complain).data))
end

---A target of 0 means all of them, so a number that is no id stands for an entity that never was.
local function target_of(checker, number)
  if type(number) == "table" and number.is_sound or number == 0 then return number end
  return checker:pick(checker:op("among", number, 0, 2 ^ 53 - 1), number, NO_SUCH_ENTITY)
end

function METHODS.relate(checker, source, name, target, given)
  local command = { op = "relate", id = id_of(checker, source), target = target_of(checker, id_of(checker, target)) }
  single(checker, command, "relation", name, given)
end

function METHODS.unrelate(checker, source, name, target)
  local command = { op = "unrelate", id = id_of(checker, source) }
  command.target = target_of(checker, commands.maybe_id(checker, target))
  single(checker, command, "relation", name)
end

return commands
