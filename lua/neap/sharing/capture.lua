-- Packs a function, with all that it captures, for another Lua state.
--
-- Tables and functions become numbered nodes, copied once. Each captured variable that holds a
-- number, string, boolean or nil becomes a cell, which can be read again before every run.
local errors = require "neap.base.errors"
local library = require "neap.sharing.library"
local scan = require "neap.sharing.scan"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

---A plain value stands for itself, and `{ n }` for node n.
---@class neap.Parcel
---@field nodes table[] `{ library = }`, `{ code =, upvalues =, globals = }` or `{ keys =, values =, meta = }`
---@field cells { node: integer, upvalue: integer?, global: string? }[]

---@class neap.Capture
---@field parcel neap.Parcel the function is node 1
---@field sources { name: string, read: fun(): any }[] for each cell

local capture = {}

local NODE_LIMIT = 1e6
local PLAIN = { ["nil"] = true, boolean = true, number = true, string = true }

-- All of the module `neap` that is of use in a body.
local NEAP = { math = require "neap.math" }

local function refuse(self, where, format, ...)
  error(("%s: %s can't be %s: %s"):format(where, self.who, self.kind, format:format(...)), 0)
end

local function check_shareable(self, value, name)
  local kind, known, allowed = type(value), library.name_of(value)
  if known and not allowed then
    refuse(self, self.where, "it captures %s; %s", known, library.REFUSED[known] or "use it in another system")
  elseif kind == "table" and rawget(value, states.KEY) then
    refuse(self, self.where, "it captures %s, which is a world; use ctx instead", name)
  elseif kind == "function" and not known and debug.getinfo(value, "S").what == "C" then
    refuse(self, self.where, "it captures %s, a C function, which can't be copied; use a kernel instead", name)
  elseif kind ~= "table" and kind ~= "function" then
    local advice = "copy what it needs into a table or a resource first"
    refuse(self, self.where, "it captures %s, a %s, which can't be shared between threads; %s", name, kind, advice)
  end
  return known
end

---Nodes are filled from a queue, so a long linked list needs no deep recursion.
local function reference(self, value, name)
  if PLAIN[type(value)] then return value end
  if value == package.loaded.neap then value = NEAP end
  if not self.numbers[value] then
    local nodes = self.parcel.nodes
    if #nodes == NODE_LIMIT then
      refuse(self, self.where, "it captures over %d tables and functions; keep that data in components", NODE_LIMIT)
    end
    nodes[#nodes + 1] = { library = check_shareable(self, value, name) }
    self.numbers[value], self.values[#nodes], self.names[#nodes] = #nodes, value, name
  end
  return { self.numbers[value] }
end

local function variable(self, name, read, cell)
  local value = read()
  if not PLAIN[type(value)] then return reference(self, value, name) end
  table.insert(self.parcel.cells, cell)
  table.insert(self.sources, { name = name, read = read })
end

local function fill_function(self, number, node, body)
  local environment, outer, seen = getfenv(body), {}, {}
  node.code, node.upvalues, node.globals = string.dump(body), {}, {}
  for i = 1, debug.getinfo(body, "u").nups do
    local name, value = debug.getupvalue(body, i)
    outer[name] = { name = name, value = value }
  end
  local globals = {}
  scan.check({
    outer = outer,
    environment = environment,
    refuse = function(...) refuse(self, ...) end,
    global = function(name)
      if not seen[name] then globals[#globals + 1] = name end
      seen[name] = true
    end,
  }, body)
  for i = 1, debug.getinfo(body, "u").nups do
    local function read() return (select(2, debug.getupvalue(body, i))) end
    node.upvalues[i] = variable(self, debug.getupvalue(body, i), read, { node = number, upvalue = i })
  end
  for _, name in ipairs(globals) do
    local function read() return environment[name] end
    node.globals[name] = variable(self, name, read, { node = number, global = name })
  end
end

local function fill_table(self, node, source, name)
  node.keys, node.values = {}, {}
  name = #name > 60 and name:sub(1, 60) or name
  for i, key in ipairs(tables.sorted_keys(source)) do
    local value = rawget(source, key)
    node.keys[i] = reference(self, key, "a key of " .. name)
    node.values[i] = reference(self, value, not PLAIN[type(value)] and name .. "." .. tostring(key))
  end
  node.meta = reference(self, debug.getmetatable(source), "the metatable of " .. name)
end

---Raises an error that names whatever can't be shared.
---@param body function
---@param who string the system, as messages name it
---@param kind string what it can't be if refused, such as "parallel"
---@return neap.Capture
function capture.make(body, who, kind)
  local self = { who = who, kind = kind, where = errors.where() or "?", numbers = {}, values = {}, names = {} }
  self.parcel, self.sources = { nodes = {}, cells = {} }, {}
  reference(self, body, "its body")
  local nodes, number = self.parcel.nodes, 1
  while nodes[number] do
    local node, value = nodes[number], self.values[number]
    if not node.library and type(value) == "function" then fill_function(self, number, node, value) end
    if not node.library and type(value) == "table" then fill_table(self, node, value, self.names[number]) end
    number = number + 1
  end
  return { parcel = self.parcel, sources = self.sources }
end

local function same(a, b) return a == b and (a ~= 0 or 1 / a == 1 / b) or a ~= a and b ~= b end

---Reads the cells again into `values`, and says whether any has changed.
---@param captured neap.Capture
---@param values table
---@return boolean
function capture.read(captured, values)
  local changed = false
  for i, source in ipairs(captured.sources) do
    local value = source.read()
    if not PLAIN[type(value)] then
      local advice = "give it that value before the system is declared"
      error(("the captured %s is now a %s, which is copied only once; %s"):format(source.name, type(value), advice), 0)
    end
    if not same(value, values[i]) then
      values[i], changed = value, true
    end
  end
  return changed
end

return capture
