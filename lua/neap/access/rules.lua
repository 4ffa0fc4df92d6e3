-- Access rules: which key of a system's declaration lets its body do what, and the error when that key lacks a name.
--
-- Interpreted bodies call a rule when they make the access, and the compiler calls it when it reads the body. A rule
-- returns what the system was granted, or raises.
local errors = require "neap.base.errors"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local where = require "neap.access.where"

---A component that a loop's `e` has, or a grid that its `c` has.
---@class neap.Term
---@field schema neap.Schema
---@field writes boolean
---@field optional boolean

---A key of a system's `accumulate`.
---@class neap.Accumulation
---@field number integer the core's
---@field grid neap.Schema? if it is a grid's field; only the grid's name, size and wrap

---What a declaration allows.
---@class neap.Grants
---@field state neap.State
---@field who string how messages name the system
---@field terms neap.Term[]
---@field over string? the grid whose cells are its rows
---@field resources table<string, boolean> true for those that it writes
---@field lookups table<string, boolean> the components, indexes, relations and grids; true for those that it edits
---@field edits boolean it has something under `edit`
---@field up string[]? the components that it reads from ancestors
---@field picks boolean it has a `where`
---@field on string? the event that it is called for
---@field emits table<string, true>
---@field consumes table<string, true>
---@field reductions table<string, integer> the core's number for each "Resource.field"
---@field accumulations table<string, neap.Accumulation>
---@field is_terse boolean? messages leave out advice that the interpreted body will give when it runs

local rules = {}

local READ_OR_WRITE, LOOKUP_OR_EDIT = "read = {…} or write", "lookup = {…} or edit"

local function cell_terms(state, spec)
  local terms, named = {}, {}
  for _, names in ipairs { { spec.over }, spec.write or {}, spec.read or {}, where.names(spec.where) } do
    for _, name in ipairs(names) do
      if state.schemas[name].kind == "grid" and not named[name] then
        named[name] = { schema = state.schemas[name], writes = false, optional = false }
        terms[#terms + 1] = named[name]
      end
    end
  end
  for _, key in ipairs { "write", "edit" } do
    for _, name in ipairs(spec[key] or {}) do
      if named[name] then named[name].writes = true end
    end
  end
  return terms
end

local MAY_BE_ABSENT = { optional = true, any = true, removed = true }

---Under `changed`, such a component is no part of the rows.
local function is_looked_up(spec, name)
  local found = false
  for _, key in ipairs { "lookup", "edit" } do
    for _, other in ipairs(spec[key] or {}) do
      if other == name then found = key == "lookup" end
    end
  end
  return found
end

---The terms of a system or a query: its components, or its grids with the one that it is over first.
---@param state neap.State
---@param spec table
---@return neap.Term[]
function rules.terms(state, spec)
  if spec.over then return cell_terms(state, spec) end
  local terms, named = {}, {}
  for _, key in ipairs { "write", "read", "where", "removed", "added", "changed", "optional", "any" } do
    for _, name in ipairs(key == "where" and where.names(not spec.tail and spec.where or nil) or spec[key] or {}) do
      local schema = state.schemas[name]
      if schema.kind == "component" and not named[name] and not (key == "changed" and is_looked_up(spec, name)) then
        named[name] = true
        terms[#terms + 1] = { schema = schema, writes = key == "write", optional = MAY_BE_ABSENT[key] or false }
      end
    end
  end
  return terms
end

local function accumulations_of(state, spec)
  local granted = {}
  for i, target in ipairs(tables.sorted_keys(spec.accumulate or {})) do
    local owner = state.schemas[target:match "^[^.]*"]
    local grid = owner.kind == "grid" and { name = owner.name, size = owner.size, wrap = owner.wrap } or nil
    granted[target] = { number = i - 1, grid = grid }
  end
  return granted
end

---@param state neap.State
---@param spec table a declaration whose names all exist
---@param who string
---@return neap.Grants
function rules.grants(state, spec, who)
  local function grant(set, key, value, kind)
    for _, name in ipairs(spec[key] or {}) do
      if not kind or state.schemas[name].kind == kind then set[name] = value end
    end
    return set
  end
  local resources = grant(grant({}, "read", false, "resource"), "changed", false, "resource")
  local lookups = {}
  for _, term in ipairs(spec.over and cell_terms(state, spec) or {}) do
    lookups[term.schema.name] = false
  end
  grant(grant(lookups, "changed", false, "index"), "changed", false, "grid")
  local reductions = {}
  for i, target in ipairs(tables.sorted_keys(spec.reduce or {})) do
    reductions[target] = i - 1
  end
  return {
    state = state,
    who = who,
    terms = rules.terms(state, spec),
    resources = grant(resources, "write", true, "resource"),
    over = spec.over,
    lookups = grant(grant(lookups, "lookup", false), "edit", true),
    edits = (spec.edit or {})[1] ~= nil,
    up = spec.up,
    picks = spec.where ~= nil,
    on = spec.on,
    emits = grant(spec.on and { [spec.on] = true } or {}, "emit", true),
    consumes = grant({}, "consume", true),
    reductions = reductions,
    accumulations = accumulations_of(state, spec),
  }
end

---With `kind`, a name that doesn't exist at all is reported as that instead.
local function undeclared(system, action, name, keys, kind)
  if kind and not system.is_terse then schemas.find(system.state, name, kind) end
  errors.fail("%s %s%s, which it has not declared; add it to %s = {…}", system.who, action, name, keys)
end

---`e.Name`.
---@param system { who: string, terms: neap.Term[] }
---@param name string
---@return neap.Term?
function rules.component(system, name)
  for _, term in ipairs(system.terms) do
    if term.schema.name == name then return term end
  end
  undeclared(system, "uses e.", name, READ_OR_WRITE)
end

---`e.up.Name`.
---@param system { who: string, up: string[]? }
---@param name string
function rules.ancestor(system, name)
  for _, declared in ipairs(system.up or {}) do
    if declared == name then return end
  end
  undeclared(system, "uses e.up.", name, "up")
end

---`ctx.res.Name`.
---@param system neap.Grants
---@param name string
---@return boolean writes
function rules.resource(system, name)
  local writes = system.resources[name]
  if writes == nil then undeclared(system, "uses ctx.res.", name, READ_OR_WRITE, "resource") end
  return writes == true
end

---Reaching other entities' data, by a component, an index or a relation.
---@param system neap.Grants
---@param name string
---@param action "looks up "|"queries "|"searches "|nil for the message; the first by default
---@return boolean edits
function rules.lookup(system, name, action)
  local edits = system.lookups[name]
  if edits == nil then undeclared(system, action or "looks up ", name, LOOKUP_OR_EDIT) end
  return edits == true
end

---`ctx:spawn_now`.
---@param system neap.Grants
function rules.spawn_now(system)
  if system.edits then return end
  errors.fail(
    "%s calls spawn_now, but doesn't act in turn; list the index or the component that must show the new entity under "
      .. "edit = {…}, or use spawn",
    system.who
  )
end

---A component in the query of `ctx:each` or `ctx:count`.
---@param system neap.Grants
---@param name string
---@param writes boolean
function rules.query(system, name, writes)
  if not rules.lookup(system, name, "queries ") and writes then
    errors.fail("%s writes %s but only looks it up; move it to edit = {…}", system.who, name)
  end
end

---The index that orders a `ctx:each`.
---@param system neap.Grants
---@param name string
function rules.order(system, name)
  if system.lookups[name] ~= false then
    errors.fail("%s orders a loop by %s, so it needs that index under lookup = {…}, and not edit", system.who, name)
  end
end

---@param system neap.Grants
---@param name string
function rules.emit(system, name)
  if not system.emits[name] then undeclared(system, "uses the event ", name, "emit", "event") end
end

---@param system neap.Grants
---@param name string
function rules.consume(system, name)
  if system.on then
    errors.fail("%s is `on` an event, so it has no ctx:events; write run = function(ctx, event)", system.who)
  end
  if not system.consumes[name] then undeclared(system, "uses the event ", name, "consume", "event") end
end

---@param system neap.Grants
---@param target string
---@return integer number
function rules.reduce(system, target)
  local reduction = system.reductions[target]
  if not reduction then
    local hint = system.is_terse and "" or errors.suggest(target, system.reductions)
    errors.fail("%s has no %s in reduce = {…}%s", system.who, errors.show(target), hint)
  end
  return reduction
end

---@param system neap.Grants
---@param target any
---@return neap.Accumulation
function rules.accumulate(system, target)
  local into, shown = system.accumulations[target], errors.show(target)
  if type(target) ~= "string" then
    errors.fail('accumulate takes a field first, as in ctx:accumulate("Health.hp", id, -1), not %s', shown)
  elseif not into then
    local hint = not system.is_terse and next(system.accumulations) and errors.suggest(target, system.accumulations)
    errors.fail("%s has no %s in accumulate = {…}%s", system.who, shown, hint or ('; add [%s] = "sum"'):format(shown))
  end
  return into
end

---Raises the error for a write through a read-only view.
---@param system { who: string, is_terse: boolean? }
---@param schema neap.Schema
---@param field neap.Field
---@param key "write"|"edit"|nil the key that would allow it
function rules.refuse_write(system, schema, field, key)
  local who = system.who
  local can_add = key == "edit" and field.is_number and not field.is_array and not schema.shared
  if system.is_terse then
    errors.fail(
      "%s writes %s, which it may only read%s",
      who,
      field.path,
      can_add and "; use edit, or accumulate" or ""
    )
  end
  if schema.shared then errors.fail("%s writes %s, but %s is shared; use set", who, field.path, schema.name) end
  local also = can_add and (', or add to it on all threads with accumulate = { ["%s"] = "sum" }'):format(field.path)
  if schema.kind == "grid" and key == "edit" then
    local format = "%s writes %s through ctx:cell, which only shows the grid; write a row's own cell as c.%s, "
      .. 'or give it edit = { "%s" } so that rows act in turn%s'
    errors.fail(format, who, field.path, field.path, schema.name, also or "")
  end
  errors.fail("%s writes %s but only reads %s; move it to %s = {…}%s", who, field.path, schema.name, key, also or "")
end

return rules
