-- Serializes a function, with all that it captures, for a worker Lua state, and keeps that copy up to date.
--
-- Each table and function is a numbered node. All nodes are sent once, as the "base". Before each run they are checked
-- for changes, and those that differ from the base are sent whole, as the "overlay". A worker therefore needs only the
-- base and the latest overlay.
local adopt = require "neap.code.adopt"
local buffer = require "string.buffer"
local core = require("neap.base.native").core
local errors = require "neap.base.errors"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local reach = require "neap.code.reach"
local refusals = require "neap.sharing.refusals"
local sandbox = require "neap.code.sandbox"
local scan = require "neap.sharing.scan"
local tables = require "neap.base.tables"

---Encoded nodes by number. The function is node 1. A node is `{ library = }`, `{ code =, upvalues =, globals = }` or
---`{ keys =, values =, length =, meta = }`, in which a plain value stands for itself, and `{ n }` for node n.
---@alias neap.EncodedNodes table<integer, string>

---@class neap.Node
---@field number integer
---@field value table|function
---@field name string for messages
---@field is_constant boolean? it, or a table that holds it, is marked so
---@field code string? of a function
---@field variables table[]? a function's, from reach.variables, when it was encoded
---@field held table? its keys and values when encoded, kept so that no string's address is reused under the fingerprint
---@field children neap.Node[] the nodes that it refers to
---@field is_stale boolean?
---@field place integer? its index in `watched`
---@field fingerprint number? a table's fingerprint when it was encoded

---@class neap.Capture
---@field base neap.EncodedNodes? until it has been sent
---@field overlay neap.EncodedNodes
---@field is_sent boolean? the core has the present overlay
---@field can_change boolean whether main-thread code could alter what it captures
---@field holder table? of a manual system's input
---@field on_describe fun(node: neap.Node)? called for each node that has changed or is new
---@field who string
---@field kind string
---@field where string
---@field root neap.Node
---@field nodes table<any, neap.Node>
---@field count integer numbers given out
---@field size integer how many nodes the last traversal reached
---@field added integer and how many have been made since
---@field has_failed boolean? the last refresh raised
---@field tables table[] those to check, with their fingerprints and nodes
---@field fingerprints number[]
---@field watched neap.Node[]
---@field sources { node: neap.Node, at: integer }[] the variables to check

local capture = {}

local NODE_LIMIT = 1e6
local PLAIN = tables.PLAIN

-- What a body gets in place of the module `neap`. A worker's tables are never saved, so marking one does nothing.
local unmarked = assert(load("return ...", "=(unmarked)"))
local NEAP = marks.put("constant", { math = require "neap.math", transient = unmarked, constant = unmarked })

local function refuse(self, where, format, ...)
  error(("%s: %s can't be %s: %s"):format(where, self.who, self.kind, format:format(...)), 0)
end

local function reference(self, from, value, name)
  if PLAIN[type(value)] then return value end
  value = marks.module[value] and NEAP or adopt.original(value)
  local node = self.nodes[value]
  if not node then
    name = type(name) == "function" and name() or name
    local problem = refusals.of_value(value, name)
    if problem then refuse(self, self.where, "%s", problem) end
    self.count = self.count + 1
    node = { number = self.count, value = value, name = name:sub(1, 60), is_stale = true }
    node.is_constant = marks.constant[value] or from.is_constant and type(value) == "table"
    self.nodes[value] = node
  end
  from.children[#from.children + 1] = node
  return { node.number }
end

local function describe_function(self, node)
  local fn, described = node.value, { upvalues = {}, count = 0, globals = {} }
  if not node.code then
    scan.check(fn, function(...) refuse(self, ...) end)
    node.code = adopt.for_worker(fn)
  end
  node.variables = reach.variables(fn)
  for i, variable in ipairs(node.variables) do
    local sent = reference(self, node, variable.value, variable.name)
    if variable.index then
      described.upvalues[i], described.count = sent, i
    else
      described.globals[variable.name] = sent
    end
  end
  described.code, described.is_sandboxed = node.code, sandbox.box_of(fn) and true
  return described
end

local function describe_table(self, node)
  local source, keys, values, count = node.value, {}, {}, 0
  local function name_key() return "a key of " .. node.name end
  for key, value in next, library.names[source] and refusals.shareable_part(source) or source do
    count = count + 1
    keys[count], values[count] = key, value
    if not PLAIN[type(key)] then keys[count] = reference(self, node, key, name_key) end
    if not PLAIN[type(value)] then
      values[count] = reference(self, node, value, node.name .. "." .. tables.key_text(key))
    end
  end
  local meta = not library.names[source] and debug.getmetatable(source) or nil
  node.held, node.fingerprint = { keys, values }, core.fingerprint(source)
  return {
    keys = keys,
    values = values,
    length = #source,
    meta = reference(self, node, meta, "the metatable of " .. node.name),
  }
end

local function describe(self, node, encoded)
  local name = refusals.library_name(node.value)
  node.children = {}
  if self.on_describe then self.on_describe(node) end
  local described = name and { library = name }
    or type(node.value) == "function" and describe_function(self, node)
    or describe_table(self, node)
  encoded[node.number], node.is_stale = buffer.encode(described), nil
end

local function watch(self, node)
  local value = node.value
  for at, variable in ipairs(node.variables or {}) do
    if not (variable.index and reach.is_fixed(value, variable.index)) then
      table.insert(self.sources, { node = node, at = at })
    end
  end
  if node.held and not node.is_constant then
    local place = #self.watched + 1
    node.place = place
    self.watched[place], self.tables[place], self.fingerprints[place] = node, value, node.fingerprint
  end
end

---Describes each stale node that the function still reaches, and forgets those that it doesn't.
local function traverse(self, encoded)
  local queue, reached = { self.root }, { [self.root.value] = self.root }
  for _, node in ipairs(queue) do
    if node.is_stale then describe(self, node, encoded) end
    for _, next_node in ipairs(node.children) do
      if not reached[next_node.value] then
        reached[next_node.value], queue[#queue + 1] = next_node, next_node
      end
    end
    if #queue > NODE_LIMIT then
      refuse(self, self.where, "it captures over %d tables and functions; keep that data in components", NODE_LIMIT)
    end
  end
  for value, node in pairs(self.nodes) do
    if not reached[value] then encoded[node.number] = nil end
  end
  self.size, self.added = #queue, 0
  self.nodes, self.sources, self.watched, self.tables, self.fingerprints = reached, {}, {}, {}, {}
  for _, node in ipairs(queue) do
    watch(self, node)
  end
end

local function can_change(self)
  for _, source in ipairs(self.sources) do
    local name = library.names[source.node.variables[source.at].value]
    if not name or library.is_assigned(name) then return true end
  end
  for _, map in ipairs(self.tables) do
    if not library.names[map] or library.is_assigned(library.names[map] .. ".") then return true end
  end
  return false
end

---Raises an error that names whatever can't be shared.
---@param body function
---@param who string the system, as messages name it
---@param kind string what it can't be if refused, such as "parallel"
---@return neap.Capture
function capture.make(body, who, kind)
  local self = { who = who, kind = kind, where = errors.where() or "?", nodes = {}, count = 0, base = {}, overlay = {} }
  local start = { children = {} }
  reference(self, start, body, "its body")
  self.root = start.children[1]
  traverse(self, self.base)
  self.can_change = can_change(self)
  return self
end

local function is_unchanged(source)
  local fn, variable = source.node.value, source.node.variables[source.at]
  if variable.index then return tables.is_identical(reach.upvalue(fn, variable.index), variable.value) end
  return tables.is_identical(reach.global(fn, variable.name), variable.value)
end

---Describes the nodes, and those that are new in them. Any that they no longer lead to are left to `traverse`.
local function update(self, queue)
  local changed, is_queued = #queue, {}
  for at, node in ipairs(queue) do
    local count = self.count
    describe(self, node, self.overlay)
    if at > changed then watch(self, node) end
    if node.place then self.fingerprints[node.place] = node.fingerprint end
    for _, child in ipairs(node.children) do
      if child.number > count and not is_queued[child] then
        queue[#queue + 1], is_queued[child], self.added = child, true, self.added + 1
      end
    end
    assert(self.size + self.added <= NODE_LIMIT)
  end
end

---Brings the overlay up to date, and says whether that changed it. Raises if what is captured can no longer be shared.
---@param self neap.Capture
---@return boolean
function capture.refresh(self)
  local stale
  for _, source in ipairs(self.sources) do
    if not (source.node.is_stale or is_unchanged(source)) then
      stale = stale or {}
      stale[#stale + 1], source.node.is_stale = source.node, true
    end
  end
  for _, place in ipairs(core.changed(self.tables, self.fingerprints) or {}) do
    stale = stale or {}
    stale[#stale + 1], self.watched[place].is_stale = self.watched[place], true
  end
  if not (stale or self.has_failed) then return false end
  -- The quick update is skipped in two cases. A node that it refuses may no longer be reachable, which only a full
  -- traversal can tell. And unreachable nodes pile up in the overlay, so a traversal, whose cost is the size, is due
  -- once the number added passes the square root of that.
  if not self.has_failed and pcall(update, self, stale) and self.added ^ 2 <= self.size then return true end
  self.has_failed = true
  traverse(self, self.overlay)
  self.has_failed = nil
  return true
end

---Brings the core's copy up to date: the base on the first call, and the overlay whenever it has changed.
---@generic T
---@param self neap.Capture
---@param send fun(state: neap.State, target: T, nodes: neap.EncodedNodes, is_overlay: boolean)
---@param state neap.State
---@param target T
function capture.send(self, send, state, target)
  if self.base then send(state, target, self.base, false) end
  self.base = nil
  if not capture.refresh(self) and self.is_sent then return end
  self.is_sent = false
  send(state, target, self.overlay, true)
  self.is_sent = true
end

return capture
