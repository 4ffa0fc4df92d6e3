-- Flattens the table constructor in a call such as `ctx:spawn { Position = { x = x } }`, as a function is rewritten.
--
-- LuaJIT must allocate a table that is stored in another or walked by `next`, and that costs far more than the command.
-- So the constructor's values go in one list instead, which a trace keeps in registers. Just before the call, a helper
-- of data/literals.lua gets that list, and a string with the constructor's shape chooses the helper.
local buffer = require "string.buffer"
local dump = require "neap.code.dump"
local tables = require "neap.base.tables"

local flatten = {}

jit.off(true, true)

---For each method, the counts of arguments, with `ctx`, at which the last is a table of values.
local METHODS = {
  spawn = { [2] = true, [3] = true },
  spawn_now = { [2] = true, [3] = true },
  add = { [4] = true },
  set = { [4] = true },
  emit = { [3] = true },
}

local MAKES = dump.set_of "TNEW TDUP"
local WRITES_FROM_A = dump.set_of "CALL CALLM VARG KNIL"
local MOST_VALUES, MOST_SLOTS, MOST_CONSTANTS = 200, 200, 60000
local b_of, c_of = dump.b, dump.c

---For each place that is jumped to, the first jump there.
local function first_jumps(code)
  local jumps = {}
  for pc = #code, 1, -1 do
    if code[pc].target then jumps[code[pc].target] = pc end
  end
  return jumps
end

---Where the table that is in a slot at `stop` was made, if it is sure to be a constructor's.
local function start_of(plan, slot, stop)
  local code = plan.fn.code
  local start = stop - 1
  while code[start] and not (code[start].a == slot and dump.WRITES_A[code[start].op]) do
    if WRITES_FROM_A[code[start].op] and code[start].a <= slot then return nil end
    start = start - 1
  end
  if not (code[start] and MAKES[code[start].op]) then return nil end
  plan.first_jumps = plan.first_jumps or first_jumps(code)
  for pc = start + 1, stop do
    if (plan.first_jumps[pc] or pc) < start then return nil end
  end
  return start
end

---The constants of a constructor, or nil if any has a key that is no string.
local function constant_entries(plan, made)
  local entries, template = {}, made.op == "TDUP" and plan.options.constant(plan.live, made.d) or {}
  for key, value in next, template do
    if type(key) ~= "string" then return nil end
    -- Later LuaJITs keep the other keys there too, with the template as their value.
    if type(value) ~= "table" then entries[key] = { key = key, constant = value } end
  end
  return entries
end

---@class neap.Flattened
---@field entries neap.LiteralEntry[]
---@field start integer
---@field stores table<integer, neap.LiteralEntry> by the place of the instruction
---@field inner table<neap.LiteralEntry, neap.Flattened>

---The constructor whose table is in a slot at `stop`, if all its keys are constant strings, and differ.
---@return neap.Flattened?
local function parse(plan, slot, stop)
  local code = plan.fn.code
  local start = start_of(plan, slot, stop)
  local entries = start and constant_entries(plan, code[start])
  if not entries then return nil end
  local found = { entries = {}, start = start, stores = {}, inner = {} }
  for pc = start + 1, stop - 1 do
    local ins = code[pc]
    if ins.op == "TSETM" and ins.a == slot + 1 then return nil end
    if ins.op:find "^TSET[SVBR]" and b_of(ins) == slot then
      local entry = ins.op == "TSETS" and { key = plan.options.constant(plan.live, c_of(ins)) }
      if not entry or entries[entry.key] then return nil end
      local inner = ins.a == slot + 1 and parse(plan, ins.a, pc) or nil
      entries[entry.key], found.stores[pc], found.inner[entry] = entry, entry, inner
      entry.entries = inner and inner.entries
    end
  end
  for i, key in ipairs(tables.sorted_keys(entries)) do
    found.entries[i] = entries[key]
  end
  return found
end

---Gives each value a place in the list, after `count` others. Returns the new count.
local function number_values(found, count)
  for _, entry in ipairs(found.entries) do
    if entry.entries then
      count = number_values(found.inner[entry], count)
    elseif entry.constant == nil then
      count = count + 1
      entry.at = count
    end
  end
  return count
end

---An inner table's slot holds the list too.
local function redirect(code, found, slot)
  for pc, entry in pairs(found.stores) do
    local store, inner = code[pc], found.inner[entry]
    if inner then
      code[inner.start].op, code[inner.start].d = "MOV", slot
      store.op, store.d = "MOV", slot
      redirect(code, inner, slot + 1)
    else
      store.op, store.d = "TSETB", slot * 256 + entry.at
    end
  end
end

local function is_on_ctx(plan, at)
  local load, before = plan.fn.code[at], plan.fn.code[at - 2]
  local slot = b_of(load)
  if slot == load.a then return before and before.op == "UGET" and plan.fn.upvalues[before.d + 1].name == "ctx" end
  return (dump.local_at(plan.fn, at, slot) or {}).name == "ctx"
end

---Flattens the last argument of a call, if that is a command's. Only calls on a variable named `ctx` are, since a
---script may have thousands of other lines like `world:spawn { … }`, which each run once.
---@param plan table of rewrite.lua
---@param pc integer of the call
---@param at integer where its method is loaded
---@return integer? slot of the list
---@return integer? shape the number of the constant that was added for it
function flatten.call(plan, pc, at)
  local call, made = plan.code[pc], plan.made
  local count = call.op == "CALL" and c_of(call) - 1 or call.op == "CALLT" and call.d - 1 or 0
  local counts, slot = METHODS[plan.name_of(plan.code[at])], call.a + 1 + count
  if not (counts and counts[count] and is_on_ctx(plan, at)) then return nil end
  local found = slot < MOST_SLOTS and made.object_count < MOST_CONSTANTS and parse(plan, slot, pc)
  local size = found and number_values(found, 0)
  if not size or size > MOST_VALUES then return nil end
  ---@cast found neap.Flattened
  plan.code[found.start].op, plan.code[found.start].d = "TNEW", size > 0 and size + 1 or 0
  redirect(plan.code, found, slot)
  return slot, dump.add_string(made, buffer.encode(found.entries))
end

return flatten
