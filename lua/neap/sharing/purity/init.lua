-- Proves that an `each` body gives the same results and errors on any thread as on the main one.
--
-- The proof is an abstract interpretation of every function that the body can call (see flow.lua). It allows for all
-- that the code could do, so it may fail for a body that is in fact pure, but it never holds for one that is not.
-- It assumes that other threads get ordinary copies of the captured tables, and not read-only proxies.
local atoms = require "neap.sharing.purity.atoms"
local builtin = require "neap.sharing.purity.builtins"
local captured = require "neap.sharing.purity.captured"
local errors = require "neap.base.errors"
local flow = require "neap.sharing.purity.flow"
local operations = require "neap.sharing.purity.operations"
local tables = require "neap.base.tables"
local core = require("neap.base.native").core

---@class neap.Proof
---@field system neap.System
---@field file string and `line`: what is being looked at
---@field line integer
---@field functions neap.Atom[] those that the body can call
---@field has_grown boolean some set has, in this pass
---@field steps integer the work done so far
---@field groups table<any, neap.Atoms> the groups that each captured table or function is in
---@field always_checked table<function, true> functions that read a global which is nil
---@field wrappers table<function, function>
---@field interned table<any, neap.Atom> the atoms of constant strings, schemas and fields
---@field builtins table<string, neap.Atom>
---@field builtin fun(proof: neap.Proof, name: string): neap.Atom
---@field walks table<neap.Atom, neap.Atom> the state of a `pairs` loop over each atom
---@field resources neap.Atom `ctx.res`
---@field schema_count integer when it was made
---@field string_methods number their fingerprint then

local purity = {}

-- About 50 ms.
local MOST_STEPS = 1e5

---Whether strings, numbers and the rest have the metatables that they have on other threads.
local function has_stock_metatables()
  local get = debug.getmetatable
  local meta = get ""
  if get(nil) or get(true) or get(0) or get(get) or not meta then return false end
  return rawget(meta, "__index") == string and next(meta, next(meta)) == nil
end

---`e`, `e.up` or `ctx.res`.
local function container(proof, names)
  local atom = atoms.new { kind = "container", fields = {} }
  for _, name in ipairs(names) do
    atom.fields[name] = operations.view(proof, proof.system.state.schemas[name])
    atom.named = atoms.union(atom.named, atom.fields[name])
  end
  return atom
end

local function entity(proof)
  local names = {}
  for i, term in ipairs(proof.system.terms) do
    names[i] = term.schema.name
  end
  local atom = container(proof, names)
  atom.fields.up = container(proof, proof.system.up or {}).alone
  atom.named = atoms.union(atom.named, atom.fields.up)
  return atom
end

local function prove(proof)
  local system = proof.system
  if system.style ~= "plain" then atoms.refuse(proof, "it takes its rows in turn, by `edit` or `order`") end
  if not has_stock_metatables() then
    atoms.refuse(proof, "the metatable of strings, or of another type, was changed")
  end
  proof.resources = container(proof, tables.sorted_keys(system.resources))
  local body = captured.gather(proof, "its body", function(visit) visit(system.body) end)
  local arguments = { entity(proof).alone, operations.CONTEXT.alone }
  repeat
    proof.has_grown = false
    operations.call(proof, body, arguments)
    for _, fn in ipairs(proof.functions) do
      flow(proof, fn)
      if proof.steps > MOST_STEPS then atoms.refuse(proof, "it reaches too much code to be checked") end
    end
  until not proof.has_grown
end

---It never raises.
---@param system neap.System one with an `each` body
---@return neap.Proof? proof
---@return string? reason the first why there is none, with its file and line
function purity.prove(system)
  local source = debug.getinfo(system.body, "S")
  local proof = {
    system = system,
    file = errors.file_of(source),
    line = source.linedefined,
    functions = {},
    steps = 0,
    groups = setmetatable({}, { __mode = "k" }),
    always_checked = {},
    wrappers = {},
    interned = {},
    builtins = {},
    builtin = builtin,
    walks = {},
    schema_count = system.state.schema_count,
    string_methods = core.fingerprint(string),
  }
  local ok, problem = pcall(prove, proof)
  if ok then return proof end
  return nil, type(problem) == "table" and problem.reason or "Neap's proof gave up on it (" .. tostring(problem) .. ")"
end

---Whether a proof allows for a captured table or function as that now is. Ask this of each that changes, or is new.
---@param proof neap.Proof
---@param value table|function
---@return boolean
function purity.allows(proof, value) return not proof.groups[value] or (pcall(captured.check, proof, value)) end

---Whether all else that a proof rests on is as it was. Ask this before each run.
---@param proof neap.Proof
---@return boolean
function purity.is_current(proof)
  for fn in pairs(proof.always_checked) do
    if not purity.allows(proof, fn) then return false end
  end
  return proof.schema_count == proof.system.state.schema_count
    and proof.string_methods == core.fingerprint(string)
    and has_stock_metatables()
end

return purity
