-- Reading a function as it was written: its instructions, constants, lines and names. For world code that is the
-- bytecode from before it was rewritten.
local dump = require "neap.code.dump"
local ffi = require "ffi"
local rewrite = require "neap.code.rewrite"
local tables = require "neap.base.tables"
---@type any
local util = require "jit.util"

---@class neap.Bytecode
---@field is_rewritten boolean?
---@field foreign table<integer, true>? the upvalues that a host made
---@field globals string[]? see bytecode.globals
---@field modules string[]?

local bytecode = {}

---The number of slots from a call's function to its first argument.
bytecode.GAP = 2

local STORES = dump.set_of "TSETS TSETV TSETB"
local WRITES_FROM_A = dump.set_of "KNIL TSETM CALLM CALL CALLMT CALLT ITERC ITERN VARG ISNEXT RETM FORI FORL ITERL"

---@type table<any, neap.Bytecode>
local by_prototype = setmetatable({}, { __mode = "k" })

---LuaJIT's own object for a function's code, which all of its closures share.
---@param fn function written in Lua
---@return any
function bytecode.prototype(fn) return util.funcinfo(fn).proto end

---@param fn function written in Lua
---@return neap.Bytecode
function bytecode.of(fn)
  local prototype = bytecode.prototype(fn)
  by_prototype[prototype] = by_prototype[prototype] or dump.parse(fn)
  return by_prototype[prototype]
end

---A string, the template of a table constructor, or the prototype of an inner function.
---@param live any a function or a prototype
---@param index integer
---@return any
function bytecode.constant(live, index) return util.funck(live, -index - 1) end

---The sizes of the array part and the hash part of a constructor's template. No API shows them, so they are read from
---the table's header.
---@param template table
---@return integer
---@return integer
function bytecode.sizes(template)
  local header = ffi.cast("const uint32_t *", tonumber(("%p"):format(template)))
  return header[12], header[13] > 0 and header[13] + 1 or 0
end

---@param live any
---@param index integer
---@return number
function bytecode.number(live, index) return util.funck(live, index) end

---Calls `visit` for each function that this one makes, with its bytecode and its prototype.
---@param code neap.Bytecode
---@param live any
---@param visit fun(child: neap.Bytecode, live: any)
function bytecode.each_child(code, live, visit)
  for _, ins in ipairs(code.children[1] and code.code or {}) do
    if ins.child then visit(code.children[ins.child], bytecode.constant(live, ins.d)) end
  end
end

---Gives the template of the constructor at `pc` the names that it starts by storing to, with nil as their values.
local function preset_keys(code, live, pc)
  local slot, template, added = code.code[pc].a, bytecode.constant(live, code.code[pc].d), {}
  for at = pc + 1, #code.code do
    local ins = code.code[at]
    if dump.WRITES_A[ins.op] and ins.a <= slot then break end
    if STORES[ins.op] and dump.b(ins) == slot then
      if ins.op ~= "TSETS" or dump.local_at(code, at, slot) then break end
      local key = bytecode.constant(live, dump.c(ins))
      if template[key] == nil then
        template[key], added[#added + 1] = true, key
      end
    end
  end
  for _, key in ipairs(added) do
    template[key] = nil
  end
end

---A dump leaves out the keys that a template has for values such as the `x` of `{ x = x }`, so each table would grow
---key by key. This puts them back, in a loaded function and those inside it. The tables end up with the same sizes.
---@param code neap.Bytecode
---@param live any a function or a prototype
function bytecode.restore_templates(code, live)
  for pc, ins in ipairs(code.first_line and code.code or {}) do
    if ins.op == "TDUP" then preset_keys(code, live, pc) end
  end
  bytecode.each_child(code, live, bytecode.restore_templates)
end

jit.off(preset_keys)
jit.off(bytecode.restore_templates)

---Records what a rewritten prototype, and each one inside it, was rewritten from.
---@param live any
---@param code neap.Bytecode
---@param foreign table<integer, true> which of its upvalues a host made
function bytecode.note_rewritten(live, code, foreign)
  local noted = tables.shallow(code)
  noted.is_rewritten, noted.foreign, by_prototype[live] = true, foreign, noted
  bytecode.each_child(code, live, function(child, inner)
    local inherited = {}
    for i, upvalue in ipairs(child.upvalues) do
      inherited[i] = not upvalue.is_local and foreign[upvalue.index + 1] or nil
    end
    bytecode.note_rewritten(inner, child, inherited)
  end)
end

---The number of hidden upvalues that come before a function's own, as the debug library counts.
---@param code neap.Bytecode
---@return integer
function bytecode.hidden(code) return code.is_rewritten and #rewrite.HIDDEN or 0 end

local function find_names(code, live, globals, modules)
  for pc, ins in ipairs(code.code) do
    local name = (ins.op == "GGET" or ins.op == "GSET") and bytecode.constant(live, ins.d)
    if name and not globals[name] then
      globals[name], globals[#globals + 1] = true, name
    end
    local is_member = ins.op == "TGETS" and bytecode.constant(live, dump.c(ins)) == "require"
    if (is_member or name == "require") and code.code[pc + 1].op == "KSTR" then
      local module = bytecode.constant(live, code.code[pc + 1].d)
      modules[#modules + 1], modules[module] = module, is_member
    end
  end
  bytecode.each_child(code, live, function(child, inner) find_names(child, inner, globals, modules) end)
end

---The globals that a function, or one inside it, reads or assigns; and the modules that they require by name.
---That list also has `true` under each name that is given to `pack.require`.
---@param code neap.Bytecode
---@param live any
---@return string[]
---@return string[]
function bytecode.globals(code, live)
  if not code.globals then
    code.globals, code.modules = {}, {}
    find_names(code, live, code.globals, code.modules)
  end
  return code.globals, code.modules
end

---What Lua's own errors call the value in a slot.
---@param code neap.Bytecode
---@param live any a function or a prototype
---@param pc integer
---@param slot integer
---@return string? kind such as "local" or "field"
---@return string? name
function bytecode.slot_name(code, live, pc, slot)
  local variable = dump.local_at(code, pc, slot)
  if variable then return "local", variable.name end
  for at = pc - 1, 1, -1 do
    local ins = code.code[at]
    if WRITES_FROM_A[ins.op] and slot >= ins.a and (ins.op ~= "KNIL" or slot <= ins.d) then return nil end
    if dump.WRITES_A[ins.op] and ins.a == slot then
      if ins.op == "MOV" then return bytecode.slot_name(code, live, at, ins.d) end
      if ins.op == "GGET" then return "global", bytecode.constant(live, ins.d) end
      if ins.op == "TGETS" then
        local before = code.code[at - 1]
        local is_method = before and before.op == "MOV" and before.a == slot + bytecode.GAP and before.d == dump.b(ins)
        return is_method and "method" or "field", bytecode.constant(live, dump.c(ins))
      end
      if ins.op == "UGET" then return "upvalue", code.upvalues[ins.d + 1].name end
      return nil
    end
  end
end

return bytecode
