-- "Adopts" functions as world code, which is Lua that runs for a world and so must be deterministic and interruptible.
-- Adopting makes a copy with rewritten bytecode (see rewrite.lua) that shares the original's upvalues and environment.
--
-- The host is the program that embeds Neap, and its functions are never modified. When world code calls one, it looks
-- the function up in `callees` and calls the adopted copy. For a standard library function it gets library.lua's
-- version.
local arithmetic = require "neap.code.arithmetic"
local bytecode = require "neap.code.bytecode"
local current = require "neap.code.current"
local library = require "neap.code.library"
local literals = require "neap.data.literals"
local order = require "neap.code.order"
local reach = require "neap.code.reach"
local rewrite = require "neap.code.rewrite"
local stored_tables = require "neap.code.stored_tables"

---@class neap.State
---@field hosts table<any, true|"own">? the tables and functions that the host made: see variables/script_file.lua

local adopt = {
  ---Whether files that Neap loads may call a host's functions. The command line has no host, and sets this to false.
  has_host = true,
}

local HIDDEN = #rewrite.HIDDEN
local getupvalue, set_metatable, type = debug.getupvalue, library.OWN.setmetatable, type

-- Weak values too, as a copy's upvalues may lead back to its original.
local CALLEES = { __mode = "kv" }

---What world code calls in place of each value.
---@type table<any, any>
local callees = setmetatable({}, CALLEES)
adopt.callees = callees

---As `callees`, for a call whose result is only tested for truth.
adopt.tested = setmetatable({ [next] = order.any, [order.next] = order.any }, { __index = callees })

---The first hidden upvalue of all world code, indexed by rewrite.lua's constants. The core sets its FLAG entry when a
---deadline has passed. That entry and the sink's must be in the tables' array parts, or LuaJIT could prove that they
---don't alias, and hoist the poll out of its loop.
---@type any[]
adopt.helpers = { arithmetic.step, adopt.tested }
adopt.helpers[rewrite.START], adopt.helpers[rewrite.IS_EMPTY] = arithmetic.start, arithmetic.is_empty
adopt.helpers[rewrite.LITERALS], adopt.helpers[rewrite.STORED] = literals.helpers, stored_tables.after
for op, stand_in in pairs(arithmetic.operators) do
  adopt.helpers[rewrite.OPERATORS[op]] = stand_in
end
adopt.helpers[rewrite.METHODS] = setmetatable({}, { __index = function(_, value) return value end })
for name in pairs(rewrite.OWN_METHODS) do
  adopt.helpers[rewrite.METHODS][string[name]] = library.OWN["string." .. name]
end
local sink = { false }
adopt.helpers[rewrite.FLAG], sink[rewrite.FLAG] = false, false

local function is_world_code(fn) return select(2, getupvalue(fn, 1)) == adopt.helpers end

---@param fn function
---@param polls boolean
---@param calls boolean
---@return string bytes for adopt.factory
local function rewritten(fn, polls, calls)
  local options = { polls = polls, calls = calls, constant = bytecode.constant, number = bytecode.number }
  local ok, result = pcall(rewrite.factory, bytecode.of(fn), fn, options)
  if ok then return result end
  if type(result) ~= "table" then error(result, 0) end
  local message = "%s:%d: this function is too long to run in a world; split it"
  error(message:format(debug.getinfo(fn, "S").short_src, result.line), 0)
end

---A function's bytecode for a worker Lua state. It needs no callee lookups, as all code there is adopted, and no polls,
---as the thread can be abandoned.
---@param fn function
---@return string bytes for adopt.factory
function adopt.for_worker(fn) return rewritten(fn, false, false) end

---@param bytes string
---@return fun(): function factory which makes a closure, with its own upvalues still to be set
function adopt.factory(bytes)
  local factory = assert(load(bytes))
  for i, value in ipairs { adopt.helpers, sink, callees, setmetatable({}, CALLEES) } do
    debug.setupvalue(factory, i, value)
  end
  return factory
end

local function make_factory(fn, calls)
  local factory, code, foreign = adopt.factory(rewritten(fn, true, calls)), bytecode.of(fn), {}
  for i = 1, #code.upvalues do
    foreign[i] = true
  end
  library.note_assignments(code, fn)
  bytecode.restore_templates(code, bytecode.constant(factory, 0))
  bytecode.note_rewritten(bytecode.constant(factory, 0), code, foreign)
  return factory
end

local factories = setmetatable({}, { __mode = "k" })

local function copy_of(fn, factory)
  local copy = setfenv(factory(), getfenv(fn))
  for i = 1, #bytecode.of(fn).upvalues do
    debug.upvaluejoin(copy, HIDDEN + i, fn, i)
  end
  return copy
end

---World code of a chunk that Neap has just compiled.
---@param chunk function
---@return function
function adopt.chunk(chunk) return copy_of(chunk, make_factory(chunk, adopt.has_host)) end

-- ---- Functions that Lua calls by itself ----

-- The host's original metamethod, for each wrapper that has replaced one.
local originals = setmetatable({}, { __mode = "kv" })
local adopted_metatables = setmetatable({}, { __mode = "k" })

local function either_form(original)
  local function metamethod(...)
    if current.state then return callees[original](...) end
    return original(...)
  end
  originals[metamethod] = original
  return metamethod
end

-- A call of a metamethod has no instruction to rewrite. So each is replaced by a wrapper, which calls the adopted copy
-- from world code and the original from the host.
local function adopt_metatable(meta)
  if type(meta) ~= "table" or adopted_metatables[meta] then return end
  adopted_metatables[meta] = true
  for key, method in next, meta do
    local is_metamethod = type(method) == "function" and type(key) == "string" and key:find "^__" and key ~= "__gc"
    if is_metamethod and not is_world_code(method) and reach.is_open(method) then
      rawset(meta, key, either_form(method))
    end
  end
end

---The original metamethod if the value is one of those wrappers, or else the value.
---@param value any
---@return any
function adopt.original(value) return originals[value] or value end

local function second_adopted(call)
  return function(first, second) return call(first, second and callees[second]) end
end

---The functions of the library that call what they are given.
local FORWARDING = {
  pcall = function(body, ...) return pcall(callees[body], ...) end,
  xpcall = function(body, handler, ...) return xpcall(callees[body], callees[handler], ...) end,
  dofile = function(path) return callees[assert(loadfile(path))]() end,
  require = function(name) return adopt.hosts(current.state, require(name)) end,
  setmetatable = function(map, meta)
    if not adopted_metatables[meta] then adopt_metatable(meta) end
    return set_metatable(map, meta)
  end,
  ["coroutine.create"] = function(body) return coroutine.create(callees[body]) end,
  ["coroutine.wrap"] = function(body) return coroutine.wrap(callees[body]) end,
  ["string.gsub"] = function(text, pattern, with, ...)
    return string.gsub(text, pattern, type(with) == "function" and callees[with] or with, ...)
  end,
  ["table.foreach"] = second_adopted(library.values["table.foreach"]),
  ["table.foreachi"] = second_adopted(library.values["table.foreachi"]),
  ["table.sort"] = second_adopted(library.values["table.sort"]),
}

local function world_form(fn)
  local name = library.names[fn]
  local is_standard = name and (library.stock[name] == fn or library.values[name] == fn)
  if is_standard then return FORWARDING[name] or library.values[name] end
  if not reach.is_open(fn) then return fn end
  local prototype = bytecode.prototype(fn)
  factories[prototype] = factories[prototype] or make_factory(fn, true)
  return copy_of(fn, factories[prototype])
end

function CALLEES.__index(map, value)
  local kind, form = type(value), value
  if kind == "function" then
    if not is_world_code(value) then form = map == callees and world_form(value) or callees[value] end
  elseif kind == "table" or kind == "userdata" or kind == "cdata" then
    adopt_metatable(debug.getmetatable(value))
  else
    return value
  end
  rawset(map, value, form)
  return form
end

-- ---- What a host gives to a world ----

local function adopt_metatable_of(map) adopt_metatable(debug.getmetatable(map)) end

---Marks a value, and all that it reaches, as owned by the host. Saves leave such data out.
---@generic T
---@param state neap.State|false
---@param value T
---@return T
function adopt.hosts(state, value)
  if not state then return value end
  state.hosts = state.hosts or setmetatable({}, { __mode = "k" })
  reach.each_table(value, state.hosts, adopt_metatable_of)
  return value
end

---Adopts a function that a world stores, such as a system's body. Anything else comes back as it is.
---@generic T
---@param state neap.State
---@param value T
---@return T
function adopt.given(state, value)
  if type(value) ~= "function" or is_world_code(value) then return value end
  return callees[adopt.hosts(state, value)]
end

return adopt
