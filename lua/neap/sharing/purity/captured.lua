-- What the purity proof knows of the tables and functions that a body captures.
--
-- Those that one read can give form a group, which is one atom: all of `defs[kind]`, however many kinds there are.
-- A group remembers each read of it and what that gave. The proof holds for as long as each member's reads still give
-- no more, so numbers, strings and tables of the same shape may come and go.
local adopt = require "neap.code.adopt"
local atoms = require "neap.sharing.purity.atoms"
local bytecode = require "neap.code.bytecode"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local reach = require "neap.code.reach"
local refusals = require "neap.sharing.refusals"

local captured = {}

local TEXT, OTHER, refuse = atoms.TEXT, atoms.OTHER, atoms.refuse

---Reads that are not of a key: the metatable; the length; and the keys themselves, as `pairs` sorts them.
captured.META, captured.LENGTH, captured.KEYS = {}, {}, {}

local HAS_IDENTITY = { table = true, ["function"] = true, userdata = true, cdata = true, thread = true }
local COMPARISONS = { __eq = true, __lt = true, __le = true }

---A global's value, by way of tables only.
local function global(proof, fn, name)
  local scope = getfenv(fn)
  for _ = 1, 100 do
    if type(scope) ~= "table" then break end
    local value, meta = rawget(scope, name), debug.getmetatable(scope)
    if value ~= nil then return value end
    scope = meta and rawget(meta, "__index")
    if scope == nil then
      -- Nothing else would show that the globals have since been made strict.
      proof.always_checked[fn] = true
      return nil
    end
  end
  refuse(proof, "it reads the global %s through a metamethod", name)
end

---Whether `#` could give another answer for a copy.
local function has_holes(map)
  for key in next, map do
    if type(key) == "number" and key > 1 and key % 1 == 0 and rawget(map, key - 1) == nil then return true end
  end
  return false
end

---Another thread's copy of these has only some of the keys, and no metatable.
local function check_library_read(proof, group, map, key)
  local meta = debug.getmetatable(map)
  local is_copied = type(key) == "string" and (not meta or rawget(map, key) ~= nil)
  if marks.module[map] then is_copied = key == "math" end
  if key == captured.META then is_copied = not meta or rawget(meta, "__index") == string end
  if not is_copied then refuse(proof, "it uses a part of %s that other threads lack", group.name) end
end

---Calls `visit` with each value that a read of one member can give.
local function each_value(proof, group, member, key, visit)
  if group.kind == "function" then
    if type(key) == "string" then return visit(global(proof, member, key)) end
    return visit(reach.upvalue(member, bytecode.hidden(bytecode.of(member)) + key))
  end
  if group.is_library then check_library_read(proof, group, member, key) end
  if type(key) == "string" then return visit(rawget(member, key)) end
  if key == captured.META then return visit(not group.is_library and debug.getmetatable(member)) end
  if key == captured.LENGTH then
    return has_holes(member) and refuse(proof, "it takes the length of %s, which has holes", group.name)
  end
  for other, value in next, member do
    if key == captured.KEYS and HAS_IDENTITY[type(other)] then
      refuse(proof, "it walks %s, whose keys are ordered by their addresses", group.name)
    end
    if key == (type(other) == "string" and TEXT or OTHER) then visit(value) end
  end
end

---The atom of a value that is in no group; or else what the members of its group must have in common.
---@return neap.Atom? atom
---@return any class
local function classify(proof, value, name)
  if type(value) == "string" then return TEXT end
  if not HAS_IDENTITY[type(value)] then return nil end
  local builtin = refusals.library_name(value)
  if builtin then return proof.builtin(proof, builtin) end
  local problem = not marks.module[value] and refusals.of_value(value, name)
  if problem then refuse(proof, "%s", problem:match "^[^;]*") end
  if type(value) == "function" then return nil, bytecode.prototype(value) end
  local meta = debug.getmetatable(value)
  if meta and rawget(meta, "__mode") then refuse(proof, "it reads %s, a weak table", name) end
  return nil, (library.names[value] or marks.module[value]) and value or "table"
end

---Lua compares by a metamethod only if both sides have the same. Those of a host are wrapped, once for each metatable.
local function check_wrapper(proof, value)
  local original = adopt.original(value)
  if type(value) ~= "function" then return end
  if (proof.wrappers[original] or value) ~= value then refuse(proof, "two metatables share a comparison") end
  proof.wrappers[original] = value
end

local function unwrap(proof, key, value)
  if COMPARISONS[key] then check_wrapper(proof, value) end
  return type(value) == "function" and adopt.original(value) or value
end

local function new_group(class, value, name)
  local group = atoms.new { kind = "captured", class = class, name = name:sub(1, 60), members = {}, reads = {} }
  group.is_library = class == value
  if type(value) == "function" then
    group.kind, group.code, group.live, group.outermost = "function", bytecode.of(value), value, group
  end
  return group
end

---The atoms of the values that `each` visits. Those that are in no group yet form new ones.
---@param proof neap.Proof
---@param name string for messages
---@param each fun(visit: fun(value: any))
---@return neap.Atoms
function captured.gather(proof, name, each)
  local set, groups = {}, {}
  each(function(value)
    local atom, class = HAS_IDENTITY[type(value)] and proof.groups[value] and proof.groups[value][1], nil
    if not atom then
      atom, class = classify(proof, value, name)
    end
    if class then
      atom = groups[class] or new_group(class, value, name)
      groups[class], proof.groups[value] = atom, atom.alone
      table.insert(atom.members, value)
    end
    if atom and not set[atom] then
      set[#set + 1], set[atom] = atom, true
    end
  end)
  return set
end

---What reading a group can give.
---@param proof neap.Proof
---@param group neap.Atom
---@param key any of a table, a string, TEXT, OTHER or one of the three above; of a function, a global's name or an
---upvalue's number
---@return neap.Atoms
function captured.read(proof, group, key)
  if group.reads[key] then return group.reads[key] end
  local name = group.kind == "function" and (type(key) == "string" and key or group.code.upvalues[key].name or "?")
    or key == captured.META and "the metatable of " .. group.name
    or group.name .. (type(key) == "string" and "." .. key or "[…]")
  group.reads[key] = captured.gather(proof, name, function(visit)
    local function unwrapped(value) visit(unwrap(proof, key, value)) end
    for _, member in ipairs(group.members) do
      each_value(proof, group, member, key, unwrapped)
    end
  end)
  return group.reads[key]
end

---Puts a value in a group of the set, unless it is in one, and queues it to be checked. Raises if the set has no room.
local function admit(proof, set, value, queue)
  local atom, class = classify(proof, value, "?")
  if not class then return assert(not atom or set[atom]) end
  for _, group in ipairs(proof.groups[value] or atoms.NONE) do
    if set[group] then return end
  end
  for _, group in ipairs(set) do
    if rawequal(group.class, class) then
      proof.groups[value], queue[#queue + 1] = atoms.union(proof.groups[value], group.alone), value
      return
    end
  end
  error "its shape has changed"
end

---Raises unless each read of a table or function, as that now is, gives what the proof allowed for.
---@param proof neap.Proof
---@param changed table|function
function captured.check(proof, changed)
  local queue = { changed }
  for _, member in ipairs(queue) do
    for _, group in ipairs(proof.groups[member] or atoms.NONE) do
      for key, set in pairs(group.reads) do
        each_value(proof, group, member, key, function(value) admit(proof, set, unwrap(proof, key, value), queue) end)
      end
    end
  end
end

return captured
