-- The standard library as world code sees it, with a name for each function and table, by which saves and worker Lua
-- states refer to it.
local arithmetic = require "neap.code.arithmetic"
local bytecode = require "neap.code.bytecode"
local conversions = require "neap.code.conversions"
local current = require "neap.code.current"
local dump = require "neap.code.dump"
local folders = require "neap.code.folders"
local lists = require "neap.code.lists"
local number = require("neap.base.numbers").of
local order = require "neap.code.order"
local platforms = require "neap.base.platforms"

local library = {}

---The tables of the library. Each script and pack has its own copy of them.
library.TABLES = { "bit", "coroutine", "debug", "io", "jit", "math", "os", "string", "table" }

library.FUNCTIONS = {}
for name in
  ([[assert collectgarbage dofile error gcinfo getfenv getmetatable ipairs load loadfile loadstring module newproxy next
  pairs pcall print rawequal rawget rawset require select setfenv setmetatable tonumber tostring type unpack
  xpcall]]):gmatch "%S+"
do
  library.FUNCTIONS[#library.FUNCTIONS + 1] = name
end

local stock_dump = string.dump

---`string.dump`. It dumps the original bytecode, because rewritten code would load without its hidden upvalues.
local function dump_as_written(fn, ...)
  local code = type(fn) == "function" and debug.getinfo(fn, "S").what ~= "C" and bytecode.of(fn)
  if code and code.is_rewritten then fn = assert(load(dump.write(code))) end
  return stock_dump(fn, ...)
end

---Converts an upvalue's index as a script counts it to the real one. The hidden upvalues come first, and their names
---start with "(".
local function past_hidden(fn, index)
  if type(fn) ~= "function" or type(index) ~= "number" or index < 1 then return fn, index end
  local hidden = 0
  while (debug.getupvalue(fn, hidden + 1) or ""):find "^%(" do
    hidden = hidden + 1
  end
  return fn, index + hidden
end

local function set_upvalue(fn, index, value) return debug.setupvalue(fn, select(2, past_hidden(fn, index)), value) end

local function join_upvalues(fn, index, other, other_index)
  debug.upvaluejoin(fn, select(2, past_hidden(fn, index)), past_hidden(other, other_index))
end

-- A trace that has seen an end past that of the string would take a negative end for the same. Each of these tests the
-- sign first, so that the two have traces of their own.
local stock_sub, stock_byte = string.sub, string.byte

local function sub(...)
  local _, _, last = ...
  if (number(last) or 0) < 0 then return stock_sub(...) end
  return stock_sub(...)
end

local function byte(...)
  local _, _, last = ...
  if (number(last) or 0) < 0 then return stock_byte(...) end
  return stock_byte(...)
end

-- If a trace has put off making a table whose metatable it sets to nil, a side trace of a LuaJIT of 2023 makes that
-- table with a wild pointer there. No trace goes through debug.setmetatable.
local stock_setmetatable, metatable_of = setmetatable, debug.getmetatable

local function set_metatable(...)
  local map, meta = ...
  if type(meta) ~= "nil" or type(map) ~= "table" or select("#", ...) < 2 then return stock_setmetatable(...) end
  local old = metatable_of(map)
  if old and type(rawget(old, "__metatable")) ~= "nil" then return stock_setmetatable(...) end
  if old then debug.setmetatable(map, nil) end
  return map
end

---The functions that take the place of stock ones, by name.
---@type table<string, function>
library.OWN = {
  ipairs = lists.ipairs,
  next = order.next,
  pairs = order.pairs,
  setmetatable = set_metatable,
  unpack = lists.unpack,
  ["coroutine.resume"] = current.resume,
  ["debug.getupvalue"] = function(fn, index) return debug.getupvalue(past_hidden(fn, index)) end,
  ["debug.setupvalue"] = set_upvalue,
  ["debug.upvalueid"] = function(fn, index) return debug.upvalueid(past_hidden(fn, index)) end,
  ["debug.upvaluejoin"] = join_upvalues,
  ["math.random"] = current.random,
  ["math.randomseed"] = current.randomseed,
  ["string.byte"] = byte,
  ["string.dump"] = dump_as_written,
  ["string.sub"] = sub,
}
for owner, members in pairs { math = arithmetic.math, bit = arithmetic.bit, table = lists.table } do
  for name, member in pairs(members) do
    library.OWN[owner .. "." .. name] = member
  end
end
for name, member in pairs(platforms.IS_WINDOWS and require("neap.base.windows").LIBRARY or {}) do
  library.OWN[name] = member
end
for _, name in ipairs { "input", "lines", "open" } do
  library.OWN["io." .. name] = folders.reading(library.OWN["io." .. name] or rawget(io, name), name == "open")
end
if conversions.ARE_NEEDED then conversions.add_to(library.OWN) end

---The name of each stock or own function and table, and of each copy of a table.
---@type table<any, string>
library.names = setmetatable({}, { __mode = "k" })

---What world code gets for each name.
---@type table<string, any>
library.values = {}

---The stock value for each name, which the host uses.
---@type table<string, any>
library.stock = {}

local function register(name, stock)
  library.stock[name], library.values[name] = stock, library.OWN[name] or stock
  library.names[stock] = library.names[stock] or name
  library.names[library.values[name]] = library.names[library.values[name]] or name
end

for _, name in ipairs(library.FUNCTIONS) do
  if rawget(_G, name) then register(name, rawget(_G, name)) end
end
for _, owner in ipairs(library.TABLES) do
  register(owner, require(owner))
  for name, member in pairs(require(owner)) do
    -- A function that a host has put there is the host's own.
    local is_stock = type(member) == "function" and not debug.getinfo(member, "S").source:find "^@"
    if is_stock then register(owner .. "." .. name, member) end
  end
end
library.values["math.pi"], library.values["math.huge"] = math.pi, math.huge
register("_G", _G)
register("package", package)
register("ffi", require "ffi")
register("neap.math", require "neap.math")
register("neap.math.clamp", require("neap.math").clamp)

---Has all world code that is loaded from now on get another function for a name.
---@param name string
---@param fn function
function library.replace(name, fn)
  library.OWN[name], library.values[name], library.names[fn] = fn, fn, name
end

---The names that some function of world code assigns to, such as "math.floor" and "pairs", with the tables that they
---are in. A computed key is "math.*". Bodies take the rest of the library to stay as it is during a tick.
---@type table<string, true>
local assigned = {}

---Rises whenever there may be more of those.
library.assignments = 0

---Notes what a function, or one inside it, assigns to in the library. A file's own statements run before any tick.
---@param code neap.Bytecode
---@param live any
function library.note_assignments(code, live)
  local holds = {}
  for _, ins in ipairs(code.first_line ~= 0 and code.code or {}) do
    local op = ins.op
    local owner = (op == "TSETS" or op == "TSETV") and holds[dump.b(ins)]
    if owner and type(library.values[owner]) == "table" then
      local name = owner .. "." .. (op == "TSETS" and bytecode.constant(live, dump.c(ins)) or "*")
      if op == "TSETV" or library.values[name] then
        assigned[name], assigned[owner .. "."], library.assignments = true, true, library.assignments + 1
      end
    elseif op == "GSET" and library.values[bytecode.constant(live, ins.d)] then
      assigned[bytecode.constant(live, ins.d)], library.assignments = true, library.assignments + 1
    elseif dump.WRITES_A[op] then
      holds[ins.a] = op == "GGET" and bytecode.constant(live, ins.d)
        or op == "UGET" and code.upvalues[ins.d + 1].name
        or op == "MOV" and holds[ins.d]
    end
  end
  bytecode.each_child(code, live, library.note_assignments)
end
jit.off(library.note_assignments)

---Whether world code may replace a part of the library while it runs. "math." stands for any member of `math`.
---@param name string
---@return boolean
function library.is_assigned(name) return assigned[name] or assigned[name:gsub("%..*", ".*")] or false end

local OUTSIDE = dump.set_of [[
  _G collectgarbage debug dofile ffi gcinfo getfenv io jit load loadfile loadstring module newproxy os package require
  setfenv]]

---Whether a value is a part of the library that reaches outside the world, such as `io` or `load`.
---@param value any
---@return boolean
function library.reaches_outside(value)
  local name = library.names[value]
  return name ~= nil and OUTSIDE[name:match "^[^.]*"] ~= nil
end

return library
