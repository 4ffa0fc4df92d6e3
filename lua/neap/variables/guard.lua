-- Keeps metrics, views and tables from changing the Lua data that ticks depend on. Code that may assign to it is called
-- between two comparisons, and what it has changed is put back. A coroutine can't be put back, so it is barred.
local bytecode = require "neap.code.bytecode"
local current = require "neap.code.current"
local dump = require "neap.code.dump"
local follow_lua_data = require "neap.variables.lua_data"
local library = require "neap.code.library"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.Variables
---@field guarded neap.LuaData?

local guard = {}

local ASSIGNS = dump.set_of "USETV USETS USETN USETP GSET"
local FINDS_ANYTHING = dump.set_of "_G getfenv require"

local function is_object_field(state, key)
  for _, schema in pairs(state.objects and state.schemas or {}) do
    for _, field in ipairs(schema.fields) do
      if (field.element or field).type == "object" and field.keys[#field.keys] == key then return true end
    end
  end
end

---Whether code assigns to a variable, or gets at a module or an object.
local function is_suspect(state, code, live)
  local found = false
  for _, ins in ipairs(code.code) do
    local key = ins.op == "TGETS" and bytecode.constant(live, dump.c(ins))
    if ASSIGNS[ins.op] or key == "require" or key and is_object_field(state, key) then return true end
  end
  bytecode.each_child(code, live, function(child, inner) found = found or is_suspect(state, child, inner) end)
  return found
end

-- The functions that lead to no change, whatever any variable comes to hold.
local harmless = setmetatable({}, { __mode = "k" })

---Whether a value may lead to a change. Most metrics reach only the world, the library and numbers.
---@param seen table gets `may_vary` if the answer depends on a variable
local function may_change(state, value, seen)
  if tables.PLAIN[type(value)] or seen[value] or library.names[value] then return false end
  seen[value] = true
  if unsaved.is_coroutine(value) then return true end
  if type(value) ~= "function" then return unsaved.is_data(value) end
  if not reach.is_open(value) then return false end
  if is_suspect(state, bytecode.of(value), value) then return true end
  for _, upvalue in ipairs(reach.upvalues(value)) do
    seen.may_vary = seen.may_vary or not reach.is_fixed(value, upvalue.index)
    if may_change(state, upvalue.value, seen) then return true end
  end
  for _, name in ipairs((reach.globals(value))) do
    seen.may_vary = seen.may_vary or not library.values[name]
    if FINDS_ANYTHING[name] or may_change(state, reach.global(value, name), seen) then return true end
  end
  return false
end

---Has a stand-in run in place of each of these coroutines.
---@return fun(): boolean lift returns whether it did run
local function bar(coroutines)
  local stand_in, outer, threads = coroutine.create(function() end), current.stand_ins, {}
  current.stand_ins = {}
  for each in pairs(coroutines) do
    if type(each) == "function" then
      threads[each] = reach.upvalue(each, 1)
      debug.setupvalue(each, 1, stand_in)
    else
      current.stand_ins[each] = stand_in
    end
  end
  return function()
    current.stand_ins = outer
    for wrapped, thread in pairs(threads) do
      debug.setupvalue(wrapped, 1, thread)
    end
    return coroutine.status(stand_in) == "dead"
  end
end

local function watch(state)
  local data = state.variables.guarded or follow_lua_data(state, true)
  state.variables.guarded = data
  data:has_changed()
  data:add_objects()
  local lift = next(data.coroutines) and bar(data.coroutines)
  return function()
    local has_resumed = lift and lift()
    return data:undo(), has_resumed
  end
end

---Call it before some functions run.
---@param state neap.State
---@param functions function[]
---@return (fun(): string?, boolean?)? after puts back what they changed, and names one such thing; and says whether
---they tried to resume one of the world's coroutines. Nil if they can do neither
function guard.before(state, functions)
  for _, fn in ipairs(state.variables.depth == 0 and functions or {}) do
    local seen = (state.objects or not harmless[fn]) and {}
    if seen and may_change(state, fn, seen) then return watch(state) end
    if seen then harmless[fn] = not seen.may_vary end
  end
end

return guard
