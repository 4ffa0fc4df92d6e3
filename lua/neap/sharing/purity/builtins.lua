-- What the purity proof knows of Lua's library and of `ctx`. A function that has no model here fails the proof.
--
-- A model takes a call's abstract arguments, applies its effects, and gives its results if they have any atoms.
local atoms = require "neap.sharing.purity.atoms"
local captured = require "neap.sharing.purity.captured"
local operations = require "neap.sharing.purity.operations"
local tables = require "neap.base.tables"

jit.off(true, true)

local NONE, TEXT, OTHER = atoms.NONE, atoms.TEXT, atoms.OTHER
local at, from, union, refuse = atoms.at, atoms.from, atoms.union, atoms.refuse
local TEXTS = { rest = TEXT.alone }

---@type table<string, fun(proof: neap.Proof, arguments: neap.Tuple, callee: neap.Atom?): neap.Tuple?>
local models = {}

local function define(names, model)
  for name in names:gmatch "%S+" do
    models[name] = model
  end
end

local function iterator(model) return atoms.new({ kind = "builtin", name = "an iterator", model = model }).alone end

local function gives_numbers() end

-- ---- Values and strings ----

define("tonumber string.byte string.len", gives_numbers)
define("type bit.tohex", function() return TEXTS end)
for name in ("char find lower match rep reverse sub upper"):gmatch "%S+" do
  models["string." .. name] = models.type
end

local MATCHES = iterator(models.type)
define("string.gmatch", function() return { MATCHES } end)

define("a_method_of_a_string", function(proof) refuse(proof, "it may call a method of a string by a computed name") end)

local SHOWS_NO_ADDRESS = { text = true, view = true, array = true, container = true }

local function check_shown(proof, set)
  for _, atom in ipairs(set) do
    if not SHOWS_NO_ADDRESS[atom.kind] then
      refuse(proof, "it may turn %s into text, which shows its address", atom.name or "a table or a function")
    end
  end
end

define("tostring error", function(proof, arguments)
  check_shown(proof, at(arguments, 1))
  return TEXTS
end)

function models.assert(proof, arguments)
  check_shown(proof, at(arguments, 2))
  return arguments
end

models["string.format"] = function(proof, arguments)
  local values = from(arguments, 2)
  for _, format in ipairs(values[1] and at(arguments, 1) or NONE) do
    local text = (format.text or "%p"):gsub("%%%%", "")
    if text:find "%%%A*p" then refuse(proof, "its format may show an address") end
    if text:find "%%%A*[sq]" then check_shown(proof, values) end
  end
  return TEXTS
end

models["string.gsub"] = function(proof, arguments)
  for _, with in ipairs(at(arguments, 3)) do
    if with.kind == "function" or with.kind == "builtin" then
      operations.call(proof, with.alone, TEXTS)
    elseif with.kind ~= "text" then
      operations.index(proof, with.alone, TEXT.alone)
    end
  end
  return TEXTS
end

function models.select(_, arguments) return { rest = from(arguments, 2) } end

function models.rawequal(proof, arguments) operations.equate(proof, at(arguments, 1), at(arguments, 2)) end

models["neap.math.clamp"] = function(proof, arguments)
  local all = from(arguments, 1)
  operations.order(proof, all, all)
  return { all }
end

-- ---- Tables ----

local function raw_read(proof, set, keys)
  local found = NONE
  for _, atom in ipairs(set) do
    for _, key in ipairs(atom.kind ~= "text" and keys or NONE) do
      found = union(found, operations.raw_read(proof, atom, key))
    end
  end
  return found
end

local function elements(proof, set) return raw_read(proof, set, { OTHER }) end

---The elements of lists whose length matters.
local function counted_elements(proof, set)
  operations.length(proof, set)
  return elements(proof, set)
end

local function store_elements(proof, set, value)
  for _, atom in ipairs(set) do
    operations.raw_store(proof, atom, OTHER, value)
  end
end

function models.rawget(proof, arguments)
  return { raw_read(proof, at(arguments, 1), operations.keys(proof, at(arguments, 2))) }
end

local function check_no_handler(proof, set, name)
  if operations.handlers(proof, set, name)[1] then refuse(proof, "it walks a table that has %s", name) end
end

local NEXT_ELEMENT = iterator(function(proof, arguments) return { NONE, elements(proof, at(arguments, 1)) } end)

function models.ipairs(proof, arguments)
  check_no_handler(proof, at(arguments, 1), "__ipairs")
  return { NEXT_ELEMENT, at(arguments, 1) }
end

function models.next(proof, arguments)
  local set = at(arguments, 1)
  for _, atom in ipairs(set) do
    if atom.kind == "captured" then captured.read(proof, atom, captured.KEYS) end
    for _, key in ipairs(atom.keys or NONE) do
      if key.kind ~= "text" then refuse(proof, "it walks a table whose keys are ordered by their addresses") end
    end
  end
  return { TEXT.alone, raw_read(proof, set, { TEXT, OTHER }) }
end

local NEXT_PAIR = iterator(function(proof, arguments)
  local set = NONE
  for _, atom in ipairs(at(arguments, 1)) do
    set = union(set, atom.kind == "walk" and atom.walked or atom.alone)
  end
  return models.next(proof, { set })
end)

function models.pairs(proof, arguments)
  local walks = NONE
  check_no_handler(proof, at(arguments, 1), "__pairs")
  for _, atom in ipairs(at(arguments, 1)) do
    if atom.kind == "walk" then operations.raw_read(proof, atom, OTHER) end
    proof.walks[atom] = proof.walks[atom] or atoms.new { kind = "walk", walked = atom.alone }
    walks = union(walks, proof.walks[atom].alone)
  end
  return { NEXT_PAIR, walks }
end

define(
  "unpack table.unpack",
  function(proof, arguments) return { rest = counted_elements(proof, at(arguments, 1)) } end
)

define("table.concat table.getn table.maxn", function(proof, arguments)
  counted_elements(proof, at(arguments, 1))
  return TEXTS
end)

models["table.insert"] = function(proof, arguments) store_elements(proof, at(arguments, 1), from(arguments, 2)) end

---The elements that `table.remove` and `table.sort` give: for a list field's records, plain copies.
local function taken_elements(proof, set)
  local taken = NONE
  for _, atom in ipairs(set) do
    local has_records = atom.kind == "array" and atom.field.members
    taken = union(taken, has_records and operations.RECORD.alone or elements(proof, atom.alone))
  end
  return taken
end

models["table.remove"] = function(proof, arguments)
  store_elements(proof, at(arguments, 1), NONE)
  return { taken_elements(proof, at(arguments, 1)) }
end

models["table.sort"] = function(proof, arguments)
  store_elements(proof, at(arguments, 1), NONE)
  local items = taken_elements(proof, at(arguments, 1))
  operations.order(proof, items, items)
  operations.call(proof, at(arguments, 2), { items, items })
end

-- With nil for its target, it moves within its source.
models["table.move"] = function(proof, arguments)
  local source = at(arguments, 1)
  local targets = union(at(arguments, 5), arguments.sure ~= 5 and source or NONE)
  store_elements(proof, targets, elements(proof, source))
  return { targets }
end

function models.getmetatable(proof, arguments)
  local set, metas = at(arguments, 1), NONE
  for _, atom in ipairs(set) do
    if atom.is_library or not (atom.kind == "made" or atom.kind == "captured" or atom.kind == "function") then
      refuse(proof, "it may take the metatable of a string, or of something of Neap's")
    end
    metas = union(metas, operations.metatables(proof, atom))
  end
  return { union(metas, operations.handlers(proof, set, "__metatable")) }
end

function models.setmetatable(proof, arguments)
  local set, metas = at(arguments, 1), at(arguments, 2)
  store_elements(proof, set, NONE)
  for _, meta in ipairs(metas) do
    local is_table = meta.kind == "made" or meta.kind == "captured"
    if is_table and operations.raw_read(proof, meta, "__mode")[1] then refuse(proof, "it may make a weak table") end
    if meta.kind == "record" then refuse(proof, "it makes a metatable of a table that Neap gave it") end
  end
  for _, atom in ipairs(set) do
    if atom.kind == "made" then atoms.grow(proof, atom, "meta", metas) end
  end
  return { set }
end

-- ---- ctx ----

---The schemas that a set of strings may name.
local function named(proof, set)
  local all, schemas = proof.system.state.schemas, {}
  for _, name in ipairs(set[TEXT] and tables.sorted_keys(all) or NONE) do
    schemas[#schemas + 1] = all[name]
  end
  for _, atom in ipairs(set) do
    schemas[#schemas + 1] = atom.text and all[atom.text]
  end
  return schemas
end

local function check_fields(proof, names)
  for _, schema in ipairs(named(proof, names)) do
    for _, field in ipairs(schema.fields) do
      operations.check_field(proof, field)
    end
  end
end

---Defines methods that read their arguments. The one at `place` names a schema whose fields they read or write.
local function define_methods(names, place, results)
  define(names:gsub("%S+", "ctx:%0"), function(proof, arguments)
    operations.give_to_engine(proof, from(arguments, 2))
    if place then check_fields(proof, at(arguments, place)) end
    return results
  end)
end

local RECORD = operations.RECORD.alone

define_methods "alive despawn first has pick random reduce remove stop unrelate"
define_methods "degree exponential normal poisson uniform"
define_methods "accumulate submit"
define_methods("add relate set", 3)
define_methods("emit cancel", 2)
define_methods("related", 3, { RECORD })
define_methods "nearest"
define_methods("along find in_box near range", nil, { iterator(gives_numbers) })
define_methods("sources targets", 3, { iterator(function() return { NONE, RECORD } end) })
define_methods("events", 2, { iterator(function() return { RECORD } end) })

models["ctx:choice"] = function(proof, arguments)
  operations.give_to_engine(proof, from(arguments, 2))
  check_no_handler(proof, at(arguments, 2), "__pairs")
  return { models.next(proof, { at(arguments, 2) })[1] }
end

models["ctx:get"] = function(proof, arguments)
  local views = NONE
  operations.give_to_engine(proof, from(arguments, 2))
  for _, schema in ipairs(named(proof, at(arguments, 3))) do
    if proof.system.lookups[schema.name] ~= nil then views = union(views, operations.view(proof, schema)) end
  end
  return { views }
end

define_methods "raycast size"

models["ctx:cell"] = function(proof, arguments)
  return models["ctx:get"](proof, { NONE, from(arguments, 3), at(arguments, 2) })
end

models["ctx:spawn"] = function(proof, arguments)
  local given, names = from(arguments, 2), NONE
  operations.give_to_engine(proof, given)
  for _, atom in ipairs(given) do
    -- Any component may be in a prefab or a captured table.
    names = union(names, atom.kind == "made" and atom.keys or atom.kind ~= "made" and TEXT.alone or nil)
  end
  check_fields(proof, names)
end

local DIFFERENCES = {
  print = "whose lines would come in another order",
  pcall = "which could hide a failure that only another thread has",
  ["ctx:each"] = "which other threads lack",
}
DIFFERENCES.xpcall, DIFFERENCES["ctx:count"], DIFFERENCES["ctx.input"] =
  DIFFERENCES.pcall, DIFFERENCES["ctx:each"], DIFFERENCES["ctx:each"]

---The atom of a library function, or of a method such as "ctx:get". Refuses one that has no model.
---@param proof neap.Proof
---@param name string
---@return neap.Atom
return function(proof, name)
  local is_arithmetic = (name:find "^math%." or name:find "^bit%.") and name ~= "math.randomseed"
  local model = models[name:gsub(" ", "_")] or is_arithmetic and gives_numbers
  if not model then
    refuse(proof, "it uses %s, %s", name, DIFFERENCES[name] or "which may act otherwise on another thread")
  end
  proof.builtins[name] = proof.builtins[name]
    or atoms.new { kind = "builtin", name = name, model = model, is_vague = name:find " " ~= nil }
  return proof.builtins[name]
end
