-- What a body takes from outside: upvalues, globals, and the tables that they hold.
--
-- All of it goes into one array of doubles, the image, which the kernel only reads. So one library serves for any
-- numbers. This module turns reads into loads from the image, and lays out the records that they load from. Each table
-- of a class has a record, and is known by where that is. The one table of a single class has its record among the
-- params.
local adopt = require "neap.code.adopt"
local is_assigned = require("neap.code.library").is_assigned
local library = require "neap.compile.library"
local operations = require "neap.compile.operations"
local plans = require "neap.compile.plans"
local prototypes = require "neap.compile.prototypes"
local reach = require "neap.code.reach"
local shapes = require "neap.compile.shapes"
local strings = require "neap.compile.strings"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

---How one value at a node is stored: its tag if it has several alternatives, and then its data if it may have any.
---If it is nil or else one thing with data, as in most arrays, it has no tag: nil is 0, or among numbers a special NaN.
---@class neap.Cell
---@field node neap.ShapeNode
---@field like neap.Value
---@field has_tag boolean
---@field width integer
---@field pinned number? the kernel runs only while it holds this
---@field tags table<any, integer> for each kind, constant and class that it may be

---A part of a record. `form` names the function of image.lua that writes it.
---@class neap.Entry
---@field form string
---@field offset integer
---@field cell neap.Cell?
---@field [string] any

---@class neap.Layout
---@field [integer] neap.Entry
---@field [any] neap.Entry
---@field size integer

---Where a variable is, for a later process to find it: see plans.lua.
---@alias neap.RootOrigin { kind: "upvalue"|"global"|"member", owner: any, key: any }

---@class neap.ImageRoot
---@field cell neap.Cell
---@field offset integer
---@field read fun(): any
---@field is_fixed boolean? it is not read before each run
---@field is_steady boolean? it is a part of the library, which the kernel has built in
---@field origin neap.RootOrigin?

---@class neap.ImagePlan
---@field roots neap.ImageRoot[]
---@field layouts table<neap.Class, neap.Layout>
---@field pins table<neap.ShapeNode, table<string, true>[]> sets that each string at a node must be in
---@field prints boolean? the kernel writes to stdout
---@field texts integer? the param that says where the strings' bytes are, if the kernel reads them

local captures = {}

operations.define("double", nil, { search_keys = "search_keys(params + (size_t)$1, (size_t)$2, $3)" })

local Class = { label = "a table", type = "table" }
Class.__index = Class

---The object for a function, or for anything else that is known by its identity.
---@param checker neap.Checker
---@param value any
---@return neap.Object
function captures.function_object(checker, value)
  if checker.memory.objects[value] then return checker.memory.objects[value] end
  local object = library.find(value)
  if not object and type(value) == "function" then
    -- A host's metamethod lies in its metatable as a wrapper, which only passes the call on.
    local fn = adopt.original(value)
    local prototype = reach.is_open(fn) and prototypes.of(checker.memory, fn) or nil
    object = { label = "a function", type = "function", fn = fn, prototype = prototype, key = value }
  end
  local label = type(value) == "table" and (library.name_of(value) or "the engine's own table") or "a " .. type(value)
  return checker:unique(value, object or { label = label, is_opaque = true })
end

local function cell_of(checker, node)
  local cells = checker.captured
  if cells[node] then return cells[node] end
  local cell, like = { node = node, tags = {} }, { kinds = node.kinds, data = 0 }
  like.strings = types.may(like, types.STRING) and { [node] = true } or nil
  local function add(object)
    like = types.union(like, types.object(object))
    return checker:tag_of(object)
  end
  for _, kind in ipairs(types.alternatives(like)) do
    cell.tags[kind] = kind
  end
  for _, constant in ipairs(node.constants) do
    cell.tags[constant] = add(captures.function_object(checker, constant))
  end
  if node.class then
    cell.tags[node.class] = add(checker:unique(node.class, setmetatable({ class = node.class }, Class)))
  end
  local has_data = types.may(like, types.NUMBER + types.STRING) or node.class and not node.class.is_single
  local alternatives = #types.alternatives(like)
  cell.like = like
  cell.has_tag = alternatives > (has_data and types.may(like, types.NIL) and 2 or 1)
  cell.width = (cell.has_tag and 1 or 0) + (has_data and 1 or 0)
  cells[node] = cell
  return cell
end

local function take_params(checker, count)
  local first = #checker.params
  for i = 1, count do
    checker.params[first + i] = 0
  end
  return first
end

---The double at an offset from an address. A constant address is among the params.
---@param fits "int32"|"int64"|nil if it is a whole number: see integers.lua
local function load(checker, address, offset, fits)
  if type(address) == "number" then
    return checker:hoist { op = "param", number = address + offset + 1, fits = fits }
  end
  return checker:add { op = "cell", address, offset = offset, fits = fits }
end

local function load_cell(checker, cell, address, offset)
  if cell.like.kinds == 0 then error(checker.DEAD_END) end
  local tag = cell.has_tag and load(checker, address, offset, "int32") or nil
  local has_data = cell.width > (tag and 1 or 0)
  local fits = not types.may(cell.like, types.NUMBER) and "int32" or nil
  local data, node = has_data and load(checker, address, offset + cell.width - 1, fits) or 0, cell.node
  if has_data and not tag and types.may(cell.like, types.NIL) then
    local is_nil = fits and checker:op("eq", data, 0) or checker:op("is_hole", data)
    tag = checker:pick(is_nil, types.NIL, checker:tag(types.not_nil(cell.like)))
  end
  if node.is_single and node.number and type(address) == "number" then
    data.present = { path = node.path, number = node.number, pin = function() cell.pinned = node.number end }
  end
  return types.with(cell.like, tag --[[@as any]], data)
end

---The entry with this name in the records of a value's class, added if need be, and the address of the value's record.
---@return neap.Entry
---@return neap.Operand
local function entry_of(checker, value, name, size, entry)
  local class, layouts = value.object.class, checker.plan.layouts
  local layout = layouts[class] or { size = 0 }
  if not layout[name] then
    entry.offset = class.is_single and take_params(checker, size) or layout.size
    layout[#layout + 1], layout[name], layout.size, layouts[class] = entry, entry, layout.size + size, layout
  end
  entry = layout[name] --[[@as any]]
  return entry, class.is_single and 0 or value.data
end

local function scaled(checker, address, place, width)
  place = width == 1 and place or checker:op("mul", place, width)
  return address == 0 and place or checker:op("add", address, place)
end

local function by_keys(checker, value, keys, place)
  local cell = cell_of(checker, shapes.at_keys(checker, value.object.class, keys))
  local entry, address = entry_of(checker, value, cell, cell.width * #keys, { form = "keys", cell = cell, keys = keys })
  if place then address = scaled(checker, address, place, cell.width) end
  return load_cell(checker, cell, address, entry.offset)
end

local function by_any(checker, value, key_type, key)
  local node = shapes.at_any(checker, value.object.class, key_type)
  local cell = cell_of(checker, node)
  local wanted = { form = node.is_sparse and "hashed" or "dense", cell = cell, key_type = key_type }
  local entry, address = entry_of(checker, value, cell, 3, wanted)
  local function header(at) return load(checker, address, entry.offset + at, "int64") end
  local start, second, third = header(0), header(1), header(2)
  if entry.form == "hashed" then
    checker.includes = { "captures.h" }
    key = checker:add { op = "search_keys", second, third, key, fits = "int32" }
  else
    if key_type == "number" then unrolling.ask_for_key(checker, key) end
    key = checker:add { op = "dense_key", key, second, third, fits = "int64" }
  end
  return load_cell(checker, cell, scaled(checker, start, key, cell.width), 0)
end

local function by_string(checker, value, key)
  for source in pairs(key.strings) do
    if type(source) == "table" then return by_any(checker, value, "string", strings.id(key.data)) end
  end
  local names, ids, places =
    checker:strings(key), --[[@as string[] ]]
    {},
    {}
  for i, name in ipairs(names) do
    ids[i], places[i] = checker:id(name), i - 1
  end
  return by_keys(checker, value, names, names[2] and checker:map(key.data, ids, places))
end

local function by_object(checker, value, key)
  local object = key.object
  if object.identity then return by_any(checker, value, "table", object.identity(checker, key)) end
  if object.rawget or object.is_closure then return types.none end
  if object.fn then return by_keys(checker, value, { object.key or object.fn }) end
  checker:refuse(
    "%s can't be a key of %s in a compiled body; use a number or a string",
    object.label,
    value.object.class.node.path
  )
end

function Class.rawget(checker, value, any_key)
  return checker:dispatch(any_key, function(key)
    if key.kinds == types.NIL then return { types.none } end
    if key.object then return { by_object(checker, value, key) } end
    if key.kinds == types.STRING then return { by_string(checker, value, key) } end
    if key.kinds ~= types.NUMBER then return { by_keys(checker, value, { key.kinds == types.TRUE }) } end
    -- A captured number is a param, whose value must not show in the C.
    if type(key.data) == "number" and key.data == key.data then return { by_keys(checker, value, { key.data }) } end
    return { by_any(checker, value, "number", key.data) }
  end)[1]
end

local function refuse_change(checker, value)
  local path = value.object.class.node.path
  checker:refuse(
    "it changes the captured table %s, which all rows share; make a local one, or use a resource or a component",
    path
  )
end

Class.rawset, Class.set_metatable, Class.insert, Class.remove, Class.clear =
  refuse_change, refuse_change, refuse_change, refuse_change, refuse_change

local function number_of(checker, value, form)
  local entry, address = entry_of(checker, value, form, 1, { form = form })
  return load(checker, address, entry.offset, "int32")
end

function Class.length(checker, value)
  local class, length = value.object.class, number_of(checker, value, "length")
  local function pin() Class.fixed_length(checker, value) end
  length.present = class.is_single and { path = "#" .. class.node.path, number = #class.members[1], pin = pin } or nil
  return length
end

---How many keys it has.
function Class.count(checker, value) return number_of(checker, value, "count") end

---A number that is the same for one table in any class.
function Class.identity(checker, value) return number_of(checker, value, "identity") end

---The length that all the class's tables have, if they agree. The kernel then runs only while they do.
function Class.fixed_length(checker, value)
  local members = value.object.class.members
  for _, member in ipairs(members) do
    if #member ~= #members[1] then return nil end
  end
  return entry_of(checker, value, "fixed_length", 0, { form = "fixed_length", length = #members[1] }).length
end

function Class.metatable(checker, value)
  local cell = cell_of(checker, shapes.metatable(checker, value.object.class))
  local entry, address = entry_of(checker, value, cell, cell.width, { form = "metatable", cell = cell })
  return load_cell(checker, cell, address, entry.offset)
end

function Class.entries(checker, value)
  local class, keys, entries = value.object.class, {}, {}
  for _, member in ipairs(class.members) do
    for key in next, member do
      if not shapes.kind_of(key) then
        checker:refuse("%s has a key that is not a name; give it only fields", class.node.path)
      end
      keys[key] = true
    end
  end
  entry_of(checker, value, "fixed_keys", 0, { form = "fixed_keys", keys = keys })
  for _, key in ipairs(tables.sorted_keys(keys)) do
    entries[key] = by_keys(checker, value, { key })
  end
  return entries
end

function Class.walk() return 0 end

function Class.step(checker, value, _, after)
  local class = value.object.class
  local key_cell = cell_of(checker, shapes.of_pairs(checker, class, "key"))
  local cell = cell_of(checker, shapes.of_pairs(checker, class, "value"))
  if key_cell.like.objects then
    checker:refuse("%s has tables or functions as keys, which have no order", class.node.path)
  end
  local entry, address = entry_of(checker, value, cell, 1, { form = "pairs", cell = cell, key_cell = key_cell })
  address = scaled(checker, load(checker, address, entry.offset, "int32"), after, key_cell.width + cell.width)
  local key, item = load_cell(checker, key_cell, address, 0), load_cell(checker, cell, address, key_cell.width)
  return { key, item, types.number(checker:op("add", after, 1)) }
end

---A variable that is read anew before each run, unless it `is_fixed`.
---@param checker neap.Checker
---@param key any the same for the same variable
---@param name string
---@param read fun(): any
---@param is_fixed boolean?
---@param origin neap.RootOrigin? without which the body gets no note
---@return neap.Value
function captures.variable(checker, key, name, read, is_fixed, origin)
  if checker.captured[key] then return checker.captured[key] end
  local objects = checker.memory.objects
  objects[key] = objects[key] or shapes.root(checker, name, read())
  local cell = cell_of(checker, objects[key])
  local offset = take_params(checker, cell.width)
  table.insert(checker.plan.roots, { cell = cell, offset = offset, read = read, is_fixed = is_fixed, origin = origin })
  checker.captured[key] = load_cell(checker, cell, 0, offset)
  return checker.captured[key]
end

local function variable_at(checker, key, name, origin, is_fixed)
  local read, owner, place = plans.READERS[origin.kind], origin.owner, origin.key
  return captures.variable(checker, key, name, function() return read(owner, place) end, is_fixed, origin)
end

---@param checker neap.Checker
---@param fn function
---@param place integer among the function's own, from 1
---@return neap.Value
function captures.upvalue(checker, fn, place)
  local upvalue = reach.upvalues(fn)[place]
  local index, value = upvalue.index, upvalue.value
  local key, is_fixed = debug.upvalueid(fn, index), reach.is_fixed(fn, index)
  if not is_fixed or shapes.is_data(value) then
    return variable_at(checker, key, upvalue.name, { kind = "upvalue", owner = fn, key = index }, is_fixed)
  end
  if type(value) ~= "number" then
    return shapes.kind_of(value) and checker:constant(value) or types.object(captures.function_object(checker, value))
  end
  if not checker.captured[key] then
    checker.captured[key] = types.number(checker:param(value))
    checker.captured[key].data.known = value
  end
  return checker.captured[key]
end

---One of Lua's own functions or tables. It is checked between steps, and not before each run.
local function steady(checker, name, value, origin)
  local key = ("steady %p %s"):format(origin.kind == "global" and getfenv(origin.owner) or origin.owner, name)
  if not checker.captured[key] then
    local read, cell = plans.READERS[origin.kind], { node = { path = name }, tags = { [value] = 0 }, width = 0 }
    local root = { cell = cell, offset = 0, is_fixed = true, is_steady = true, origin = origin }
    function root.read() return read(origin.owner, origin.key) end
    checker.captured[key], checker.plan.roots[#checker.plan.roots + 1] = true, root
  end
  return types.object(captures.function_object(checker, value))
end

---@param checker neap.Checker
---@param fn function
---@param name string
---@return neap.Value
function captures.global(checker, fn, name)
  local globals = getfenv(fn)
  if reach.is_undeclared(fn, name) then checker:refuse("the global %s is not declared", name) end
  local value = reach.global(fn, name)
  local origin = { kind = "global", owner = fn, key = name }
  if library.name_of(value) == name and library.is_steady(value, name) then
    return steady(checker, name, value, origin)
  end
  return variable_at(checker, ("%p %s"):format(globals, name), name, origin)
end

---A member of one of the library's tables, such as `math`, to which a script may have added its own.
---@param checker neap.Checker
---@param module neap.Object
---@param name string
---@return neap.Value
function captures.member(checker, module, name)
  local members, path = module.members, module.label .. "." .. name
  local value, origin = rawget(members, name), { kind = "member", owner = members, key = name }
  if library.is_steady(value, path) then
    if module.label:find "^neap" then return types.object(captures.function_object(checker, value)) end
    return steady(checker, path, value, origin)
  end
  local is_constant = module.label == "math" and (name == "pi" or name == "huge") and not is_assigned(path)
  if is_constant and value == math[name] then return checker:constant(value) end
  return variable_at(checker, ("%p %s"):format(members, name), path, origin)
end

return captures
