-- Lua's operations on abstract values: indexing, storing, calling and metamethods.
-- Each gives all that the operation can, or refuses one that could differ on another thread.
local atoms = require "neap.sharing.purity.atoms"
local captured = require "neap.sharing.purity.captured"
local library = require "neap.code.library"

local operations = {}

jit.off(true, true)

local NONE, TEXT, OTHER = atoms.NONE, atoms.TEXT, atoms.OTHER
local union, grow, refuse = atoms.union, atoms.grow, atoms.refuse

---`ctx`.
operations.CONTEXT = atoms.new { kind = "context" }

---A plain copy of an event's or a link's fields, or of an array among them.
operations.RECORD = atoms.new { kind = "record" }

local function intern(proof, key, atom)
  proof.interned[key] = proof.interned[key] or atoms.new(atom)
  return proof.interned[key].alone
end

---@param proof neap.Proof
---@param text string
---@return neap.Atoms
function operations.text(proof, text) return intern(proof, text, { kind = "text", text = text }) end

---@param proof neap.Proof
---@param schema neap.Schema|neap.Group|nil
---@return neap.Atoms
function operations.view(proof, schema)
  return schema and intern(proof, schema, { kind = "view", schema = schema }) or NONE
end

---The keys that a set can be: constant strings, TEXT and OTHER.
---@param proof neap.Proof
---@param set neap.Atoms
---@return any[]
function operations.keys(proof, set)
  local keys = { OTHER }
  -- Neap's error for an unknown key shows it.
  operations.operate(proof, "__tostring", set, NONE)
  for _, atom in ipairs(set) do
    if atom.kind == "builtin" then refuse(proof, "it uses %s as a key", atom.name) end
    if atom.kind == "text" then keys[#keys + 1] = atom.text or TEXT end
  end
  return keys
end

---Refuses a field that only the main thread can read, or can write in place.
---@param proof neap.Proof
---@param field neap.Field
---@param writes boolean?
function operations.check_field(proof, field, writes)
  if field.type == "object" then refuse(proof, "it uses %s, an object, which only the main thread can", field.path) end
  if writes and field.type == "string" then
    refuse(proof, "it writes the string %s in place; use %s", field.path, field.instead or "ctx:set")
  end
end

local function fields_at(view, key)
  if view.kind == "array" then return { view.field } end
  return key == TEXT and view.schema.members or { view.schema.keyed[key] }
end

local function read_view(proof, view, key)
  local set = NONE
  for _, field in ipairs(fields_at(view, key)) do
    operations.check_field(proof, field)
    local kind = (field.element or field).type
    if (field.is_array or field.is_list) and view.kind == "view" then
      set = union(set, intern(proof, field.columns or field, { kind = "array", field = field }))
    elseif field.members then
      set = union(set, operations.view(proof, field))
    elseif kind == "string" or kind == "enum" then
      set = union(set, TEXT.alone)
    end
  end
  return set
end

---A script's additions to `string` are not methods on other threads.
local function read_string_method(proof, key)
  for name, method in pairs(key == TEXT and string or type(key) == "string" and { [key] = string[key] } or NONE) do
    if method ~= library.stock["string." .. tostring(name)] then
      refuse(proof, "it may use string.%s as a method, which other threads lack", tostring(name))
    end
  end
  if key == TEXT then return proof.builtin(proof, "a method of a string").alone end
  return string[key] and proof.builtin(proof, "string." .. key).alone or NONE
end

local function read_context(proof, key)
  if key == "dt" or key == "tick" or key == "time" then return NONE end
  if key == "res" then return proof.resources.alone end
  if type(key) ~= "string" then refuse(proof, "it indexes ctx with a key that is not a constant") end
  return proof.builtin(proof, (key == "input" and "ctx." or "ctx:") .. key).alone
end

---What a key of one atom holds, with no regard to its metatable.
---@param proof neap.Proof
---@param atom neap.Atom
---@param key any
---@return neap.Atoms
function operations.raw_read(proof, atom, key)
  local kind = atom.kind
  if kind == "made" or kind == "container" then
    if key == TEXT then return atom.named or NONE end
    return union(atom.fields[key], key ~= OTHER and atom.fields[TEXT] or nil)
  end
  if kind == "captured" then return captured.read(proof, atom, key) end
  if kind == "view" or kind == "array" then return read_view(proof, atom, key) end
  if kind == "text" then return read_string_method(proof, key) end
  if kind == "context" then return read_context(proof, key) end
  if kind == "record" then return union(TEXT.alone, atom.alone) end
  if kind == "walk" then refuse(proof, "it looks inside the state of a `pairs` loop") end
  return NONE
end

---@param proof neap.Proof
---@param atom neap.Atom
---@return neap.Atoms
function operations.metatables(proof, atom)
  return atom.kind == "captured" and captured.read(proof, atom, captured.META) or atom.meta or NONE
end

---The metamethods of that name which the values of a set may have.
---@param proof neap.Proof
---@param set neap.Atoms
---@param name string
---@return neap.Atoms
function operations.handlers(proof, set, name)
  local handlers = NONE
  for _, atom in ipairs(set) do
    for _, meta in ipairs(operations.metatables(proof, atom)) do
      if meta.kind == "made" or meta.kind == "captured" then
        handlers = union(handlers, operations.raw_read(proof, meta, name))
      end
    end
  end
  for _, handler in ipairs(handlers) do
    if handler.kind == "builtin" then refuse(proof, "it has %s as a metamethod", handler.name) end
  end
  return handlers
end

local function enter(proof, fn, arguments)
  if not fn.results then
    fn.arguments, fn.results, proof.has_grown = {}, {}, true
    table.insert(proof.functions, fn)
  end
  fn.varargs = fn.varargs or {}
  for i = 1, fn.code.params do
    grow(proof, fn.arguments, i, atoms.at(arguments, i))
  end
  if atoms.merge(fn.varargs, arguments, fn.code.params + 1) then proof.has_grown = true end
  return fn.results
end

---@param proof neap.Proof
---@param callees neap.Atoms
---@param arguments neap.Tuple
---@return neap.Tuple
function operations.call(proof, callees, arguments)
  local results = {}
  for _, callee in ipairs(callees) do
    proof.steps = proof.steps + 1
    if callee.kind == "function" then atoms.merge(results, enter(proof, callee, arguments), 1) end
    if callee.kind == "builtin" then atoms.merge(results, callee.model(proof, arguments, callee) or NONE, 1) end
    for _, handler in ipairs(operations.handlers(proof, callee.alone, "__call")) do
      if handler.kind == "function" then
        atoms.merge(results, enter(proof, handler, { callee.alone, rest = arguments.rest, unpack(arguments) }), 1)
      end
    end
  end
  return results
end

---What an operator's metamethods can give for these operands.
---@param proof neap.Proof
---@param name string
---@param left neap.Atoms
---@param right neap.Atoms
---@return neap.Atoms
function operations.operate(proof, name, left, right)
  local handlers = operations.handlers(proof, union(left, right), name)
  return handlers[1] and atoms.at(operations.call(proof, handlers, { left, right }), 1) or NONE
end

---@param proof neap.Proof
---@param left neap.Atoms
---@param right neap.Atoms
function operations.order(proof, left, right)
  local both = union(left, right)
  operations.operate(proof, "__lt", both, both)
  operations.operate(proof, "__le", both, both)
end

---A host's library function and the world's own form of it are one function on other threads.
---@param proof neap.Proof
---@param left neap.Atoms
---@param right neap.Atoms
function operations.equate(proof, left, right)
  for _, atom in ipairs(left) do
    if atom.kind == "builtin" and right[atom] and not atom.is_vague then refuse(proof, "it compares %s", atom.name) end
  end
  if left[1] and right[1] then operations.operate(proof, "__eq", left, right) end
end

---@param proof neap.Proof
---@param set neap.Atoms
---@return neap.Atoms
function operations.length(proof, set)
  for _, atom in ipairs(set) do
    if atom.kind == "captured" then captured.read(proof, atom, captured.LENGTH) end
    if atom.kind == "walk" then operations.raw_read(proof, atom, OTHER) end
  end
  return operations.operate(proof, "__len", set, set)
end

---Calls `visit` for each atom of the set, and of the tables that a chain of `__index` or `__newindex` leads to.
---Returns what the chain's functions give.
local function follow(proof, set, name, key_set, value, visit)
  local result, at = NONE, 1
  while set[at] do
    local atom = set[at]
    visit(atom)
    for _, handler in ipairs(operations.handlers(proof, atom.alone, name)) do
      if handler.kind == "function" then
        result = union(result, atoms.at(enter(proof, handler, { atom.alone, key_set, value }), 1))
      else
        set = union(set, handler.alone)
      end
    end
    at, proof.steps = at + 1, proof.steps + 1
  end
  return result
end

---`set[key]`.
---@param proof neap.Proof
---@param set neap.Atoms
---@param key_set neap.Atoms
---@param keys any[]? if they are known better than from the set
---@return neap.Atoms
function operations.index(proof, set, key_set, keys)
  local found = NONE
  keys = keys or operations.keys(proof, key_set)
  local computed = follow(proof, set, "__index", key_set, nil, function(atom)
    for _, key in ipairs(keys) do
      found = union(found, operations.raw_read(proof, atom, key))
    end
  end)
  return union(found, computed)
end

---Allows for all that the engine may read of what it is given: tables to any depth, and views.
---@param proof neap.Proof
---@param set neap.Atoms
function operations.give_to_engine(proof, set)
  local at = 1
  while set[at] do
    local atom = set[at]
    if atom.kind ~= "text" then
      if atom.kind == "captured" then captured.read(proof, atom, captured.KEYS) end
      operations.operate(proof, "__tostring", union(atom.alone, atom.keys), NONE)
      set = union(union(set, operations.raw_read(proof, atom, TEXT)), operations.index(proof, atom.alone, NONE))
    end
    at = at + 1
  end
end

---Stores in one atom, with no regard to its metatable.
---@param proof neap.Proof
---@param atom neap.Atom
---@param key any
---@param value neap.Atoms
function operations.raw_store(proof, atom, key, value)
  local kind = atom.kind
  if kind == "made" then
    if not atom.fields[key] then proof.has_grown = true end
    grow(proof, atom.fields, key, value)
    if key ~= OTHER then grow(proof, atom, "named", value) end
  elseif kind == "view" or kind == "array" then
    for _, member in ipairs(fields_at(atom, key)) do
      for _, field in ipairs(member.fields or { member }) do
        operations.check_field(proof, field, true)
      end
    end
    operations.give_to_engine(proof, value)
  elseif kind == "container" then
    for _, view in ipairs(operations.raw_read(proof, atom, key)) do
      operations.raw_store(proof, view, TEXT, value)
    end
  elseif kind == "captured" then
    refuse(proof, "it may change the captured table %s", atom.name)
  elseif kind == "context" or kind == "record" or kind == "walk" then
    refuse(proof, "it changes %s", kind == "context" and "ctx" or "a table that Neap gave it")
  end
end

---`set[key] = value`.
---@param proof neap.Proof
---@param set neap.Atoms
---@param key_set neap.Atoms
---@param value neap.Atoms
---@param keys any[]?
function operations.store(proof, set, key_set, value, keys)
  keys = keys or operations.keys(proof, key_set)
  follow(proof, set, "__newindex", key_set, value, function(atom)
    for _, key in ipairs(keys) do
      operations.raw_store(proof, atom, key, value)
    end
    if atom.kind == "made" then grow(proof, atom, "keys", key_set) end
  end)
end

return operations
