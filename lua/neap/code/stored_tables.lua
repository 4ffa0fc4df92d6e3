-- Finds where a local table is stored and then changed, as in `local t = {}; u.items = t; t[1] = x`. A field takes a
-- copy, which would miss the change. So from such a store on, the variable holds the field's view.
--
-- That is done only if the table goes nowhere else. One that is stored twice, or over and over, is scratch space.
local dump = require "neap.code.dump"
local handles = require "neap.data.handles"
local tables = require "neap.base.tables"

local stored_tables = {}

jit.off(true, true)

local CONSTRUCTS, STARTS_LOOP = dump.set_of "TNEW TDUP", dump.set_of "JMP ISNEXT FORI"
local GETS, SETS = dump.set_of "TGETV TGETS TGETB", dump.set_of "TSETV TSETS TSETB"
local PASSES_A = dump.set_of "GSET RET1 RET RETM"
local PASSES_D = dump.set_of "USETV ISTC ISFC"
local NEAR = 16
local b_of, c_of = dump.b, dump.c

---The last instruction before `pc`, and at most `reach` before it, that gives a slot its value.
local function writer(fn, pc, slot, reach)
  for at = pc - 1, math.max(1, pc - (reach or pc)), -1 do
    local ins = fn.code[at]
    if ins.a == slot and (dump.WRITES_A[ins.op] or dump.CALLS[ins.op]) then return ins end
  end
  return {}
end

---The call that a MOV loads an argument for, if it does.
local function call_taking(fn, pc)
  local slot = fn.code[pc].a
  for at = dump.local_at(fn, pc + 1, slot) and #fn.code or pc + 1, #fn.code do
    local ins = fn.code[at]
    if dump.CALLS[ins.op] and ins.a <= slot then return ins.a < slot and ins or nil end
    if dump.WRITES_A[ins.op] and ins.a <= slot then return nil end
  end
end

local function captures(child, slot)
  for _, upvalue in ipairs(child.upvalues) do
    if upvalue.is_local and upvalue.index == slot then return true end
  end
end

---What an instruction does with the table in a slot. A call with no results is there to change its first argument.
---@return "stores"|"changes"|"reads"|"shares"|nil
local function use_of(fn, pc, slot, is_stored)
  local ins = fn.code[pc]
  local op, a = ins.op, ins.a
  if dump.WRITES_A[op] and a == slot or op == "KNIL" and a <= slot and slot <= ins.d then return "shares" end
  if PASSES_A[op] and a == slot or PASSES_D[op] and ins.d == slot then return "shares" end
  if ins.child and captures(fn.children[ins.child], slot) then return "shares" end
  if SETS[op] then
    if op == "TSETV" and c_of(ins) == slot then return "shares" end
    if b_of(ins) == slot then return a == slot and "shares" or "changes" end
    if a == slot then return CONSTRUCTS[writer(fn, pc, b_of(ins)).op] and "shares" or "stores" end
    local owner = writer(fn, pc, b_of(ins), NEAR)
    return GETS[owner.op] and b_of(owner) == slot and "changes" or nil
  end
  if op == "MOV" and ins.d == slot then
    local call = call_taking(fn, pc)
    if not call or call.a + 2 ~= a then return call and is_stored and "reads" or "shares" end
    return (call.op:find "T$" or b_of(call) ~= 1) and "reads" or "changes"
  end
  return (GETS[op] and b_of(ins) == slot or op == "LEN" and ins.d == slot) and "reads" or nil
end

---@return integer? pc of the variable's only store, if a change follows it
---@return boolean? is_used it is read after that, or ever given to a call
local function find_store(fn, variable, slot)
  local store, is_changed, is_used
  for pc = variable.from, variable.to - 1 do
    local use, target = use_of(fn, pc, slot, store), fn.code[pc].target
    if use == "shares" or store and (use == "stores" or target and variable.from <= target and target <= store) then
      return nil
    end
    is_changed = is_changed or store and use == "changes"
    is_used = is_used or store and use == "reads" or use and fn.code[pc].op == "MOV"
    store = store or use == "stores" and pc or nil
  end
  return is_changed and store or nil, is_used
end

---@class neap.Bytecode
---@field stored_tables table<integer, boolean>?

---The instructions of a function that store such a table. Each has whether the table is *spent*: a constructor made
---it, and nothing could see it after the store.
---@param fn neap.Bytecode
---@return table<integer, boolean>
function stored_tables.of(fn)
  if fn.stored_tables then return fn.stored_tables end
  local found, met = {}, {}
  for pc, ins in ipairs(fn.code) do
    local variable = SETS[ins.op] and ins.a >= fn.params and dump.local_at(fn, pc, ins.a)
    if variable and not met[variable] and not STARTS_LOOP[(fn.code[variable.from - 1] or ins).op] then
      local origin, store, is_used = writer(fn, variable.from, ins.a).op, nil, nil
      if CONSTRUCTS[origin] or dump.CALLS[origin] then
        store, is_used = find_store(fn, variable, ins.a)
      end
      if store then found[store] = CONSTRUCTS[origin] ~= nil and not is_used end
      met[variable] = true
    end
  end
  fn.stored_tables = found
  return found
end

---What the variable holds after such a store. A list, a group or a record takes the table's place. A component or an
---array is as often given one that goes on to be worked with, so it does that only if the table is spent.
---@param owner any
---@param key any
---@param value any
---@param is_spent boolean
---@return any
function stored_tables.after(owner, key, value, is_spent)
  if type(owner) == "table" or type(tables.thaw(value)) ~= "table" or not handles.find(owner) then return value end
  local view = owner[key]
  local part = handles.find(view)
  return part and (is_spent or part.list or part.schema and not part.schema.id) and view or value
end

jit.on(stored_tables.after)

return stored_tables
