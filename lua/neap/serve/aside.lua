-- Lets the server restore and step a world, and then puts all of the present back: also what a snapshot leaves out.
-- That is transient data, the last step's events, and the host's Lua data that systems reach.
--
-- An observer's `exit` and `on_load` are called by each restore, and may release what they find. So what they and the
-- `enter` of that observer make is left as the last restore has made it.
local C = require("neap.base.native").C
local errors = require "neap.base.errors"
local groups = require "neap.data.groups"
local http = require "neap.serve.http"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local objects = require "neap.data.objects"
local reach = require "neap.code.reach"
local saving = require "neap.world.saving"
local schemas = require "neap.data.schemas"
local subscriptions = require "neap.access.subscriptions"
local tables = require "neap.base.tables"

-- ---- Lua data ----

---Walks all that the roots reach and `seen` lacks. Returns functions, which each put a table or a variable back.
local function note_lua_data(roots, seen)
  local undoers = {}
  local function meet(value)
    if not tables.PLAIN[type(value)] then roots[#roots + 1] = value end
  end
  local function note_variable(id, value, undo)
    if seen[id] then return end
    seen[id], undoers[#undoers + 1] = true, undo
    meet(value)
  end
  local function note_function(fn)
    for _, it in ipairs(reach.upvalues(fn)) do
      note_variable(debug.upvalueid(fn, it.index), it.value, function() debug.setupvalue(fn, it.index, it.value) end)
    end
    for _, name in ipairs((reach.globals(fn))) do
      local globals, value = getfenv(fn), rawget(getfenv(fn), name)
      local id = ("%p %s"):format(globals, name)
      note_variable(id, reach.global(fn, name), function() rawset(globals, name, value) end)
    end
  end
  local function note_table(map)
    local copy = tables.raw_copy(map)
    undoers[#undoers + 1] = function() tables.raw_refill(map, copy) end
    for key, value in next, copy do
      meet(key)
      meet(value)
    end
    meet(debug.getmetatable(map))
  end
  while roots[1] do
    local value = table.remove(roots)
    local is_new = not (seen[value] or library.names[value] or marks.constant[value])
    seen[value] = true
    if is_new and type(value) == "function" and reach.is_open(value) then note_function(value) end
    if is_new and type(value) == "table" and reach.is_data(value) then note_table(value) end
  end
  return undoers
end

local function add_functions(list, spec)
  for _, value in pairs(spec) do
    if type(value) == "function" then list[#list + 1] = value end
  end
end

---@param remade table<string, true> the data whose objects are left alone
local function note_all_lua_data(state, remade)
  local remaking, roots, seen = tables.shallow(state.load_hooks or {}), {}, {}
  for _, declared in pairs(state.declared) do
    add_functions(declared.spec.exit and remaking or roots, declared.spec)
  end
  if state.objects then
    objects.each_cell(state, function(cell, path)
      table.insert(remade[path:match "^[^.]*"] and remaking or roots, objects.stored(state.objects, cell.handle[0]))
    end)
  end
  note_lua_data(remaking, seen)
  return note_lua_data(roots, seen)
end

-- ---- Transient data ----

local function find_remade(state)
  local remade = {}
  for _, declared in pairs(state.declared) do
    for _, name in ipairs(declared.spec.exit and declared.spec.write or {}) do
      remade[name] = state.schemas[name].transient or nil
    end
  end
  for _, schema in ipairs(state.load_hooks and schemas.list(state) or {}) do
    remade[schema.name] = schema.transient or nil
  end
  return remade
end

local function is_default(field, value)
  if field.defaults then return value == field.defaults[1] end
  return not value or value == 0 or value == "" or field.type == "enum" and value == field.names[1]
end

---The arguments of a world:set for each field of these components that a restore has not left at its default.
local function list_remade(state, remade)
  local world, sets = state.world, {}
  for _, schema in ipairs(schemas.list(state, "component")) do
    local function add(e)
      local record = world:get(e.id, schema.name)
      for _, field in ipairs(groups.leaves(schema)) do
        local value = groups.value(record, field)
        if not (field.is_array or field.is_list or is_default(field, value)) then
          sets[#sets + 1] = { e.id, schema.name, groups.only(field, value) }
        end
      end
    end
    if remade[schema.name] and not schema.shared then world:each({ with = { schema.name } }, add) end
  end
  return sets
end

-- ---- The whole ----

local function work_and_return(state, present, checkpoint, work, ...)
  local world, remade = state.world, find_remade(state)
  local undoers = note_all_lua_data(state, remade)
  local ok, result = pcall(work, ...)
  local is_restored, problem = pcall(world.restore, world, present)
  local sets = list_remade(state, remade)
  if not C.neap_bridge_checkpoint_restore(state.bridge, checkpoint) then errors.native(state) end
  for _, set in ipairs(sets) do
    world:set(unpack(set))
  end
  for _, undo in ipairs(undoers) do
    undo()
  end
  if not (ok and is_restored) then error(ok and problem or result, 0) end
  return result
end

local function with_checkpoint(state, present, ...)
  local checkpoint = C.neap_bridge_checkpoint(state.bridge)
  if checkpoint == nil then errors.native(state) end
  -- A record is told of none of the ticks.
  local journal, recorder = state.journal, state.recorder
  state.has_checkpoint, state.journal, state.recorder = true, nil, nil
  local ok, result = subscriptions.hold(state, work_and_return, state, present, checkpoint, ...)
  state.has_checkpoint, state.journal, state.recorder = nil, journal, recorder
  if recorder then recorder.is_stale = true end
  C.neap_bridge_checkpoint_free(state.bridge, checkpoint)
  if not ok then error(result, 0) end
  return result
end

---Calls `work`, and returns its result with the world as it was. It is refused if a Lua value could not be put back.
---@param state neap.State
---@param work function
---@param ... any
---@return any
return function(state, work, ...)
  local present = state.world:snapshot()
  local left_out = saving.left_out(present)
  if left_out then
    saving.discard(present)
    http.refuse(409, "that takes a replay, after which the present could not be put back; " .. left_out)
  end
  local ok, result = pcall(with_checkpoint, state, present, work, ...)
  saving.discard(present)
  if not ok then error(result, 0) end
  return result
end
