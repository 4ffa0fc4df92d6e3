-- The C for commands and events. recording.h has its helpers.
--
-- A body writes the usual ones straight into its thread's command buffer, through a recorder for each bundle. It calls
-- the engine for a slice's first, when there is no room, and for those that the engine must check.
local operations = require "neap.compile.operations"

local recording = {}

local CALLS = {
  spawn = "neap_spawn(batch, i, $bundle, $values)",
  spawn_now = "neap_spawn_now(batch, i, $bundle, $values)",
  despawn = "neap_despawn(batch, i, $1)",
  emit = "neap_emit(batch, i, $bundle, $values)",
  emit_after = "neap_emit_after(batch, i, $bundle, $values, $1)",
  cancel_events = "run->calls->cancel_events(batch, i, $bundle, $values)",
  attach = "neap_add(batch, i, $1, $bundle, $values)",
  set = "neap_set(batch, i, $1, $bundle, $values)",
  remove = "neap_remove(batch, i, $1, $bundle)",
  relate = "neap_relate(batch, i, $1, $bundle, $2, $values)",
  unrelate = "neap_unrelate(batch, i, $1, $bundle, $2)",
}

local KINDS = { spawn = "SPAWN", despawn = "DESPAWN", emit = "EMIT", attach = "ADD", set = "SET", remove = "REMOVE" }

local BARE = "if ($valid && has_room(&$recorder)) append_command(&$recorder, i, $entity, 0); else { $call; $open; }"
local WITH_VALUES = [[if ($valid && has_room_for(&$recorder, $size)) {
void *to = append_values(&$recorder, i, $entity, $size); $store } else { $call; $open; }]]
local SPAWN = [[({ neap_entity made; if ($valid && can_spawn(&$recorder, i)) {
$find made = append_spawn(&$recorder, i); $stage
} else if ((made = $call)) $open; made; })]]
local FORMS =
  { spawn = SPAWN, despawn = BARE, remove = BARE, emit = WITH_VALUES, attach = WITH_VALUES, set = WITH_VALUES }
local OPEN = "if (!%s.commands) %s = run->calls->recorder(batch, COMMAND_%s, %d)"

local function recorder_of(operation) return "recorder_" .. (operation.bundle or "despawns") end

---The C for the initialiser of a command's values, or nil; and for the test that they need no check by the engine.
local function describe_values(operation, operands)
  local members, tests, at = {}, { operation.op == "despawn" and "!EDITS" or "1" }, 3
  for number, item in ipairs(operation.items or {}) do
    local field, elements = item.field, {}
    for i = 1, field and field.count or 0 do
      local element = ("values.f%d[%d]"):format(number, i - 1)
      elements[i], at = operations.stored(field, operands[at]), at + 1
      tests[#tests + 1] = field.element and "0"
        or field.type == "entity" and ("!foreign(run, %s)"):format(element)
        or field.type == "enum" and ("%s < %d"):format(element, #field.names)
        or nil
    end
    members[#members + 1] = field and "{" .. table.concat(elements, ", ") .. "}" or nil
  end
  return members[1] and table.concat(members, ", "), table.concat(tests, " && ")
end

---A piece of C for each member of a spawn, where @ is the number in its name, and # its place among the members.
local function for_members(operation, piece)
  local pieces = {}
  for number, item in ipairs(operation.op == "spawn" and operation.items or {}) do
    pieces[#pieces + 1] = item.field and piece:gsub("[@#]", { ["@"] = number, ["#"] = #pieces }) or nil
  end
  return table.concat(pieces, " ")
end

local function code(operation, operands)
  local op, recorder, bundle = operation.op, recorder_of(operation), operation.bundle or 0
  local members, valid = describe_values(operation, operands)
  local parts = { bundle = bundle, recorder = recorder, valid = valid }
  parts.find = for_members(operation, ("void *to@ = staged_member(&%s, #, sizeof values.f@);"):format(recorder))
  parts.stage = for_members(operation, "__builtin_memcpy(to@, values.f@, sizeof values.f@);")
  -- The engine gets a copy, so that the values can stay in registers.
  parts.values = members and ("(const struct bundle%d[]){values}"):format(bundle) or "NULL"
  parts.size = members and "sizeof values" or "0"
  parts.store = members and ("*(struct bundle%d *)to = values;"):format(bundle) or ""
  parts.entity = op == "emit" and "0" or operands[1]
  parts.call = CALLS[op]:gsub("%$(%a+)", parts)
  parts.open = KINDS[op] and OPEN:format(recorder, recorder, KINDS[op], bundle)
  local body = (FORMS[op] or "$call"):gsub("%$(%a+)", parts)
  return members and ("({ const struct bundle%d values = {%s}; %s; })"):format(bundle, members, body) or body
end

for op in pairs(CALLS) do
  operations.define(op:find "^spawn" and "neap_entity" or nil, "acts", { [op] = code })
end

---The declarations of a program's recorders, for the start of a batch.
---@param program neap.Program
---@return string[]
function recording.declarations(program)
  local lines, declared = {}, {}
  for _, operation in ipairs(program.code) do
    local name = KINDS[operation.op] and recorder_of(operation)
    if name and not declared[name] then
      lines[#lines + 1], declared[name] = ("recorder %s = {0};"):format(name), true
    end
  end
  return lines
end

return recording
