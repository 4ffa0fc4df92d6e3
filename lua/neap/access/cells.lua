-- The `c` that a loop over a grid passes to its body.
local accessors = require "neap.access.accessors"
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local tables = require "neap.base.tables"
local views = require "neap.access.views"

local cells = {}

local SOURCE = [[
local cursor, has_depth, stale, refuse = ...
return function(_, key)
  if cursor.live == 0 then stale() end
  if key == "x" then return cursor.row - cursor.line_start end
  if key == "y" then return cursor.y end
  if key == "z" and has_depth then return cursor.z end
  refuse(key)
end]]

local CLAIM = "if unclaimed[%d] ~= 0 and not C.neap_bridge_claim(bridge, %d, %d, %d) then scope.fail(state) end "

local function keys_of(terms)
  local known = { x = true, y = true, z = terms[1].schema.size[3] and true }
  for _, term in ipairs(terms) do
    known[term.schema.name] = true
  end
  return known
end

---The keys of a `c`, in the order of `pairs`.
---@param terms neap.Term[]
---@return string[]
function cells.keys(terms) return tables.sorted_keys(keys_of(terms)) end

---Raises the error for a key that a `c` lacks.
---@param state neap.State
---@param who string
---@param terms neap.Term[]
---@param name any
function cells.refuse_key(state, who, terms, name)
  if name == "id" then errors.fail "a cell is not an entity, so it has no id; use c.x and c.y" end
  if name == "z" then errors.fail("%s has two axes, so its cells have no z", terms[1].schema.name) end
  for _, term in ipairs(terms) do
    if term.schema.named[name] then
      errors.fail("a cell has its fields under their grid; use c.%s.%s", term.schema.name, name)
    end
  end
  local kind = state.schemas[name] and state.schemas[name].kind
  if kind == "grid" then
    errors.fail("%s uses c.%s, which it has not declared; add it to read = {…} or write = {…}", who, name)
  end
  if kind == "resource" then errors.fail("%s is a resource, so it is under res, not c", name) end
  if kind == "component" then
    errors.fail("%s is a component, which a cell can't have; use ctx:get with an id", name)
  end
  errors.fail("c has no %s%s", errors.show(name), errors.suggest(name, keys_of(terms)))
end

local function view_of(state, loop, term, presence, who)
  local site = views.row_site(loop, term, presence, who)
  site.scope.fail, site.prelude = errors.native, site.prelude .. "\nlocal unclaimed = cursor.unclaimed"
  function site.before_store(field)
    local column = presence + 1 + field.index
    return CLAIM:format(column, term.schema.id, field.index, column)
  end
  return handles.proxy(accessors.make(state, term.schema, site))
end

---@param state neap.State
---@param loop neap.Loop
---@param terms neap.Term[] grids, with the one that the loop is over first
---@param who string
---@return any
function cells.make(state, loop, terms, who)
  local present, at = {}, 0
  for _, term in ipairs(terms) do
    present[term.schema.name], at = view_of(state, loop, term, at, who), at + 1 + #term.schema.fields
  end
  local function refuse(name) cells.refuse_key(state, who, terms, name) end
  local get = errors.generate(SOURCE, loop.cursor, keys_of(terms).z, handles.stale, refuse)
  return views.container(state, "a cell", present, get, function() return cells.keys(terms) end)
end

return cells
