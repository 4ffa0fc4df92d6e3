-- What holds views: `e`, `e.up` and `ctx.res`.
local fields = require "neap.compile.fields"
local rules = require "neap.access.rules"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local views = require "neap.access.views"

local entity = {}

---`e.Position = { x = 1 }`, and the like for a resource.
local function assign_whole(checker, container, key, value)
  local owner = container.object.index(checker, container, key)
  if not (types.sole_object(owner) or {}).schema then
    checker:refuse(
      "%s.%s can't be assigned to; use a command, such as ctx:add",
      container.object.label,
      types.text(key)
    )
  end
  local function complain(example) return checker.quote(views.refuse_fields, owner.object.label, example) end
  checker:dispatch(checker:expect(value, types.OBJECT, complain), function(one)
    fields.replacing.replace_whole(checker, owner, one)
    fields.assign_all(checker, owner, one)
  end)
end

local function if_present(checker, view)
  local present = checker:add { op = "present", place = checker:place("columns", view.access, view.schema) }
  return checker:either(present, types.object(view), types.none)
end

local ANCESTORS = { label = "e.up" }

function ANCESTORS.index(checker, _, key)
  local name = fields.name(
    checker,
    key,
    "a component's name",
    function(given) rules.ancestor(checker.system, given) end
  )
  checker:allow(rules.ancestor, name)
  if checker.system.lookups[name] then
    checker:refuse('it edits %s, so e.up\'s copy of that could be stale; use ctx:targets(e.id, "ChildOf")', name)
  end
  return if_present(checker, fields.view(checker, "columns", "UP", checker.state.schemas[name]))
end

---The term that a key of an `e` names, or nil for its id.
---@param checker neap.Checker
---@param key neap.Value
---@param terms neap.Term[]
---@param who string
---@return neap.Term?
function entity.term(checker, key, terms, who)
  local function refuse(given) views.refuse_component(checker.state, who, terms, given) end
  local name = fields.name(checker, key, "a component's name", refuse)
  if name == "id" then return nil end
  for _, term in ipairs(terms) do
    if term.schema.name == name then return term end
  end
  fields.require_absent(checker, checker.state.schemas, name)
  if who == checker.system.who and checker.choices == 0 then who = "it" end
  checker:reject(refuse, name)
end

---An `e`, or the `c` of a cell.
---@param index fun(checker: neap.Checker, entity: neap.Value, key: neap.Value): neap.Value
---@param keys string[]
---@param label string
---@return neap.Object
function entity.make(index, keys, label)
  return fields.with_names({ label = label, index = index, assign = assign_whole }, keys)
end

local function index_own(checker, _, key)
  local system = checker.system
  if types.text(key) == "up" and system.up then return types.object(ANCESTORS) end
  local term = entity.term(checker, key, system.terms, system.who)
  if not term then return checker:id_value(checker:add { op = "own", has_row = system.style ~= "observing" }) end
  local access = term.writes and "WRITE" or term.optional and "OPTIONAL" or "READ"
  local view = fields.view(checker, "columns", access, term.schema)
  return term.optional and if_present(checker, view) or types.object(view)
end

---An enum whose strings have consecutive ids is read and written by one addition.
---@param checker neap.Checker
function entity.number_enums(checker)
  for _, term in ipairs(checker.system.terms) do
    for _, field in ipairs(term.schema.fields) do
      for _, name in ipairs(field.names) do
        checker:id(name)
      end
    end
  end
end

---The body's first argument.
---@param checker neap.Checker
---@return neap.Value
function entity.own(checker)
  entity.number_enums(checker)
  return types.object(checker:unique("e", entity.make(index_own, views.entity_keys(checker.system.terms), "e")))
end

local function index_resources(checker, _, key)
  local name = fields.name(checker, key, "a resource's name", function(given) rules.resource(checker.system, given) end)
  fields.require_absent(checker, checker.state.schemas, name)
  local writes = checker:allow(rules.resource, name)
  return types.object(fields.view(checker, "resources", writes and "WRITE" or "READ", checker.state.schemas[name]))
end

---`ctx.res`.
---@param checker neap.Checker
---@return neap.Value
function entity.resources(checker)
  local object = { label = "ctx.res", index = index_resources, assign = assign_whole }
  return types.object(
    checker:unique("ctx.res", fields.with_names(object, tables.sorted_keys(checker.system.resources)))
  )
end

return entity
