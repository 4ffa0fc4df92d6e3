-- What a function can reach from outside it: its upvalues, and the globals that it names. The compiler, the copies for
-- other threads, and saves all look through here.
local bytecode = require "neap.code.bytecode"
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local sandbox = require "neap.code.sandbox"

local reach = {}

local MOST_PARENTS = 100
local cast, funcinfo = require("ffi").cast, require("jit.util").funcinfo

---Whether a function is "open" to inspection: written in Lua, and not part of Neap or the standard library.
---@param fn function
---@return boolean
function reach.is_open(fn)
  ---@type any
  local info = funcinfo(fn)
  return info.source ~= nil and not (info.ffid or library.names[fn] or errors.is_own(info.source))
end

---Whether a table is data, and not the library's or the engine's.
---@param map table
---@return boolean
function reach.is_data(map)
  local is_stock = library.values[library.names[map] or ""] == map
  return not (is_stock or marks.engine[map] or map == package.loaded)
end

---@param fn function
---@param index integer as the debug library counts
---@return any
function reach.upvalue(fn, index) return (select(2, debug.getupvalue(fn, index))) end

---@class neap.Upvalue
---@field name string
---@field value any
---@field index integer for the debug library
---@field is_foreign boolean a host made it, outside any world code

---@param fn function an open one
---@return neap.Upvalue[]
function reach.upvalues(fn)
  local code, list = bytecode.of(fn), {}
  local hidden = bytecode.hidden(code)
  for i, upvalue in ipairs(code.upvalues) do
    local _, value = debug.getupvalue(fn, hidden + i)
    local is_foreign = not code.is_rewritten or code.foreign[i] == true
    list[i] = { name = upvalue.name, value = value, index = hidden + i, is_foreign = is_foreign }
  end
  return list
end

---Whether an upvalue is never reassigned. LuaJIT flags those for its own compiler, but no API shows the flag, so it is
---read from the upvalue's header.
---@param fn function
---@param index integer
---@return boolean
function reach.is_fixed(fn, index) return cast("const uint8_t *", debug.upvalueid(fn, index))[11] == 1 end

---The names of the globals that a function reads or assigns, and of the modules that it requires.
---@param fn function an open one
---@return string[]
---@return string[]
function reach.globals(fn) return bytecode.globals(bytecode.of(fn), fn) end

local function index(globals, name) return globals[name] end

---Stands for a global that only a sandboxed pack's `__index` could give. That is never called from here, where it would
---have no deadline, and might change the world in the middle of a tick.
reach.COMPUTED = newproxy(false)

local function inherited(globals, name)
  for _ = 1, MOST_PARENTS do
    globals = rawget(debug.getmetatable(globals) or {}, "__index")
    if type(globals) == "nil" then return nil end
    if type(globals) ~= "table" then break end
    if type(rawget(globals, name)) ~= "nil" then return rawget(globals, name) end
  end
  return reach.COMPUTED
end

---Whether a strict environment raises for a global, or may.
---@param fn function
---@param name string
---@return boolean
function reach.is_undeclared(fn, name)
  if sandbox.box_of(fn) then return rawequal(reach.global(fn, name), reach.COMPUTED) end
  return not pcall(index, getfenv(fn), name)
end

---The value of a global, or nil if a strict environment raises for it.
---@param fn function
---@param name string
---@return any
function reach.global(fn, name)
  local value = rawget(getfenv(fn), name)
  if value ~= nil then return value end
  if sandbox.box_of(fn) then return (inherited(getfenv(fn), name)) end
  local ok, found = pcall(index, getfenv(fn), name)
  if ok then return found end
end

---A function's upvalues, and then the globals that it names, which have no `index`.
---@param fn function an open one
---@return { name: string, value: any, index: integer? }[]
function reach.variables(fn)
  local list = reach.upvalues(fn)
  for _, name in ipairs((reach.globals(fn))) do
    table.insert(list, { name = name, value = reach.global(fn, name) })
  end
  return list
end

---Calls `visit` with each table that a value reaches, unless it is in `seen`, to which all are added.
---@param root any
---@param seen table<any, any>
---@param visit fun(map: table)
function reach.each_table(root, seen, visit)
  local stack = {}
  local function push(value)
    local kind = type(value)
    if kind ~= "table" and kind ~= "function" or seen[value] then return end
    if kind == "table" and reach.is_data(value) or kind == "function" and reach.is_open(value) then
      seen[value], stack[#stack + 1] = true, value
    end
  end
  push(root)
  while stack[1] do
    local value = table.remove(stack)
    if type(value) == "table" then
      for key, item in next, value do
        push(key)
        push(item)
      end
      push(debug.getmetatable(value))
      visit(value)
    elseif not bytecode.of(value).is_rewritten then
      seen[getfenv(value)] = true
      for _, variable in ipairs(reach.variables(value)) do
        push(variable.value)
      end
    end
  end
end

return reach
