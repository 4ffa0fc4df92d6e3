-- The shape of what a body captures: what kinds of value lie at each place that it reads, whatever their numbers are.
--
-- A node is a place, such as `defs[…].speed`, and stands for all the values there. The tables at a node are a class,
-- which has a node for each way in which the body reads them. The C depends only on the shape, and image.lua checks
-- that the data still has it.
local bit = require "bit"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local order = require "neap.code.order"
local reach = require "neap.code.reach"
local slices = require "neap.compile.slices"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

---@class neap.ShapeNode
---@field path string
---@field step any how it is reached from its owner, for telling when a path goes round
---@field name string? its key, if that is one string
---@field owner neap.Class?
---@field is_single boolean it has one value at a time
---@field kinds integer but for OBJECT
---@field strings table<string, true>
---@field constants any[] functions and the like, which are known by their identity; also a set
---@field class neap.Class?
---@field each (fun(map: table, visit: fun(value: any)))? calls `visit` with its values in one of its owner's tables
---@field number number? the last that was seen there
---@field is_sparse boolean? its keys are too far apart for an array

---@class neap.Class
---@field node neap.ShapeNode the first that led to it
---@field is_single boolean it has one table at a time, whose fields are then at fixed places
---@field members table[] also a set
---@field nodes neap.ShapeNode[] also by name
---@field links neap.Class? see class_for_link

local shapes = {}

local MOST_CLASSES, MOST_CONSTANTS = 1024, 1024
local KINDS = { ["nil"] = types.NIL, number = types.NUMBER, string = types.STRING }

-- How often a path takes one step before it is taken to go round, as along a linked list. Chains of classes end
-- by themselves.
local ROUND_BY_NAME = 2
local ROUND = { number = 5, metatable = 16, [".__index"] = 16, [".super"] = 16 }

---Whether a value is a table that goes into the image, and not the library's or the engine's.
---@param value any
---@return boolean
function shapes.is_data(value)
  return type(value) == "table" and not library.names[value] and not marks.module[value] and reach.is_data(value)
end

---@param value any
---@return integer? kind nil for an object
function shapes.kind_of(value)
  if type(value) == "boolean" then return value and types.TRUE or types.FALSE end
  return KINDS[type(value)]
end

---The range of a table's number keys, if they are close enough together for an array.
---@param map table
---@return number? low
---@return number? high
function shapes.dense_range(map)
  local low, high, count = 1, 0, 0
  for key in next, map do
    if type(key) == "number" then
      if key % 1 ~= 0 or math.abs(key) > 2 ^ 31 then return nil end
      low, high = count == 0 and key or math.min(low, key), count == 0 and key or math.max(high, key)
      count = count + 1
    end
  end
  if high - low <= 64 * count + 1024 then return low, high end
end

local function new_class(checker, node, is_single)
  checker.memory.class_count = checker.memory.class_count + 1
  if checker.memory.class_count > MOST_CLASSES then
    checker:give_up("it reads captured tables by over %d paths; split the system", MOST_CLASSES)
  end
  return { node = node, is_single = is_single, members = {}, nodes = {} }
end

---A link is a field whose table has that field too, as in a tree or a graph. All links from a class on lead to one
---class, since a class for each order of their names would be too many.
local function class_for_link(checker, node)
  local owner = node.owner
  while owner and not owner.links do
    owner = owner.node.owner
  end
  node.owner.links = owner and owner.links or new_class(checker, node, false)
  return node.owner.links
end

local function class_for(checker, node, first)
  if node.name and not ROUND[node.step] and shapes.is_data(rawget(first, node.name)) then
    return class_for_link(checker, node)
  end
  local earlier, count, owner = nil, 1, node.owner
  while owner do
    if owner.node.step == node.step then
      count, earlier = count + 1, earlier or not owner.is_single and owner
    end
    owner = owner.node.owner
  end
  local goes_round = count >= (ROUND[node.step] or ROUND_BY_NAME)
  if goes_round and earlier then return earlier end
  return new_class(checker, node, node.is_single and not goes_round)
end

local function add_kind(checker, node, kind)
  if bit.band(node.kinds, kind) ~= 0 then return false end
  local memory = checker.memory
  if bit.band(kind, types.BOOLEAN) ~= 0 and not memory.exact then
    kind, memory.inexact = types.BOOLEAN, true
  end
  node.kinds = bit.bor(node.kinds, kind)
  memory.hints[node.path] = memory.hints[node.path] or { kinds = 0 }
  memory.hints[node.path].kinds = bit.bor(memory.hints[node.path].kinds, bit.band(kind, types.NIL + types.NUMBER))
  return true
end

---Returns whether the node's shape grew. A table that is new to its class is added to `waiting`.
local function add_value(checker, node, value, waiting)
  local kind = shapes.kind_of(value)
  if kind == types.STRING and not node.strings[value] then
    node.strings[value] = true
    add_kind(checker, node, kind)
    return true
  elseif kind then
    node.number = kind == types.NUMBER and value or nil
    return add_kind(checker, node, kind)
  elseif not shapes.is_data(value) then
    if node.constants[value] then return false end
    if #node.constants == MOST_CONSTANTS then
      checker:give_up(
        "%s is one of over %d functions; use fewer, with their differences as data",
        node.path,
        MOST_CONSTANTS
      )
    end
    node.constants[#node.constants + 1], node.constants[value] = value, true
    return true
  end
  local is_new = not node.class
  node.class = node.class or class_for(checker, node, value)
  local members = node.class.members
  if not members[value] then
    members[#members + 1], members[value] = value, true
    -- The pass may have counted on what the class's other tables have in common.
    checker.widened = checker.widened or node.class.node ~= node
    for _, inner in ipairs(node.class.nodes) do
      waiting[#waiting + 1] = { inner, value }
    end
  end
  return is_new
end

---Adds to a node the values that `each` gives for these tables. That reaches other nodes only where a path goes round.
local function fill(checker, node, maps)
  local waiting, current = {}, node
  local function visit(value)
    slices.pause()
    if add_value(checker, current, value, waiting) and current ~= node then checker.widened = true end
  end
  for _, map in ipairs(maps) do
    node.each(map, visit)
  end
  while waiting[1] do
    local job = table.remove(waiting)
    current = job[1]
    current.each(job[2], visit)
  end
end

local function new_node(checker, node)
  local hint = checker.memory.hints[node.path]
  node.kinds, node.strings, node.constants = hint and hint.kinds or 0, {}, {}
  return node
end

---The node of a variable.
---@param checker neap.Checker
---@param path string
---@param value any
---@return neap.ShapeNode
function shapes.root(checker, path, value)
  local node = new_node(checker, { path = path, is_single = true, each = function(_, visit) visit(value) end })
  fill(checker, node, { node })
  -- A variable that is not set yet is most often a flag or a number.
  if value == nil and not checker.memory.exact then
    node.kinds, checker.memory.inexact = types.SIMPLE + types.NUMBER, true
  end
  return node
end

local function child(checker, class, name, node)
  if class.nodes[name] then return class.nodes[name] end
  node.owner, node.path, node.is_single =
    class, class.node.path .. node.path, class.is_single and node.is_single or false
  class.nodes[#class.nodes + 1], class.nodes[name] = new_node(checker, node), node
  local members = {}
  for i, member in ipairs(class.members) do
    members[i] = member
  end
  fill(checker, node, members)
  return node
end

---The values at some constant keys.
---@param checker neap.Checker
---@param class neap.Class
---@param keys any[]
---@return neap.ShapeNode
function shapes.at_keys(checker, class, keys)
  local names = {}
  for i, key in ipairs(keys) do
    slices.pause()
    names[i] = ("%q"):format(type(key) == "number" and ("%a"):format(key) or type(key) .. tostring(key))
  end
  local name, is_name = table.concat(names), not keys[2] and type(keys[1]) == "string"
  return child(checker, class, name, {
    path = is_name and "." .. keys[1] or keys[2] and "[…]" or ("[%s]"):format(tostring(keys[1])),
    step = is_name and "." .. keys[1] or "number",
    name = is_name and keys[1] or nil,
    is_single = not keys[2],
    each = function(map, visit)
      for _, key in ipairs(keys) do
        visit(rawget(map, key))
      end
    end,
  })
end

---A list to go through in place of the table, which may change whenever a visit pauses.
local function keys_of(map, key_type)
  local keys = {}
  for key in next, map do
    if type(key) == key_type then keys[#keys + 1] = key end
  end
  return keys
end

---The values at all keys of a type, and nil.
---@param checker neap.Checker
---@param class neap.Class
---@param key_type "number"|"string"|"table"
---@return neap.ShapeNode
function shapes.at_any(checker, class, key_type)
  -- An array by the ids of strings may be as long as there are strings, which is too much for each of many tables.
  local node = { path = "[…]", step = "number" }
  node.is_sparse = key_type == "table" or key_type == "string" and not class.is_single
  function node.each(map, visit)
    visit(nil)
    local low, high = shapes.dense_range(map)
    node.is_sparse = node.is_sparse or key_type == "number" and not low
    local others = {}
    local function visit_key(key)
      local value = rawget(map, key)
      if shapes.kind_of(value) or shapes.is_data(value) then return visit(value) end
      others[key] = value
    end
    if low and key_type == "number" then
      for key = low, high do
        visit_key(key)
      end
    else
      for _, key in ipairs(keys_of(map, key_type)) do
        visit_key(key)
      end
    end
    -- The order of functions shows in the C, which must be the same in every process.
    for _, key in ipairs(tables.sorted_keys(others)) do
      visit(others[key])
    end
  end
  return child(checker, class, key_type, node)
end

---Calls `visit` with each key of a table and its value, in the order of `pairs`.
---@param map table
---@param visit fun(key: any, value: any, place: integer)
function shapes.each_pair(map, visit)
  local keys, count = order.keys(map, true)
  for i = 1, count do
    local key = i
    if keys then key = keys[i] end
    visit(key, rawget(map, key), i)
  end
end

---The keys that `pairs` gives, or else its values; and nil.
---@param checker neap.Checker
---@param class neap.Class
---@param part "key"|"value"
---@return neap.ShapeNode
function shapes.of_pairs(checker, class, part)
  return child(checker, class, part, {
    path = part == "key" and "'s keys" or "[…]",
    step = "number",
    each = function(map, visit)
      visit(nil)
      shapes.each_pair(map, function(key, value) visit((select(part == "key" and 1 or 2, key, value))) end)
    end,
  })
end

---@param checker neap.Checker
---@param class neap.Class
---@return neap.ShapeNode
function shapes.metatable(checker, class)
  return child(checker, class, "metatable", {
    path = "'s metatable",
    step = "metatable",
    is_single = true,
    each = function(map, visit) visit(debug.getmetatable(map)) end,
  })
end

return shapes
