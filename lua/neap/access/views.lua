-- Makes views: the objects through which scripts read and write a loop's row, a looked-up entity or a resource.
local accessors = require "neap.access.accessors"
local errors = require "neap.base.errors"
local field_types = require "neap.data.field_types"
local handles = require "neap.data.handles"
local marks = require "neap.data.marks"
local replacing = require "neap.access.replacing"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = require("neap.base.native").C
local SELF = handles.SELF

local views = {}

---Declares a local for each C type, such as `float_at`, from a template.
local function typed_locals(template)
  local lines = {}
  for i, ctype in ipairs(tables.sorted_keys(field_types.ctypes)) do
    lines[i] = ("local %s_at = %s"):format(ctype, template:format(ctype))
  end
  return table.concat(lines, "\n") .. "\n"
end

local ROW_PRELUDE = typed_locals "cast('%s **', scope.columns)" .. "local cursor = scope.cursor"
local REFERENCE_PRELUDE = typed_locals "typeof('%s **')"
local RESOURCE_PRELUDE = typed_locals "typeof('%s *')" .. "local record, owner = scope.record, scope.owner"

local function read_only(system, schema)
  return function(field) rules.refuse_write(system, schema, field, "write") end
end

---Raises the error for assigning to a component or a resource what is neither a table nor a view.
---@param name string
---@param given any
function views.refuse_fields(name, given)
  errors.fail("%s takes a table of its fields, not %s; to add or remove it, use a command", name, errors.show(given))
end

local function check_fields(name, given)
  if not handles.schema_of(given) and type(tables.thaw(given)) ~= "table" then views.refuse_fields(name, given) end
end

---Writes a table of fields through a view, as `e.Position = { x = 1 }` does: all, or none.
local function assign(state, view, name, given)
  check_fields(name, given)
  accessors.assign(state, handles.schema_of(view) --[[@as neap.Schema]], view, given)
end

local function container(state, label, present, get, keys)
  local assigners = {}
  local function refuse(name) errors.fail("%s can't be assigned to here", errors.show(name)) end
  local function set(self, name, given)
    if not assigners[name] then
      if name == "id" or name == "up" or not handles.schema_of(self[name]) then refuse(name) end
      assigners[name] = replacing.follow_key(state, present, name)
    end
    check_fields(name, given)
    if not assigners[name](given) then refuse(name) end
  end
  return handles.proxy({ get = get, set = set, label = label, keys = keys }, present)
end

local ENTITY_SOURCE = [[
local cursor, columns, optional, stale, tonumber, refuse = ...
return function(_, key)
  if cursor.live == 0 then stale() end
  if key == "id" then return (tonumber(cursor.entities[cursor.row])) end
  %s
  refuse(key)
end]]

local OPTIONAL_SOURCE = "if key == %q then if columns[%d] ~= nil then return optional[%d] end return nil end"

local function keys_of(terms)
  local known = { id = true }
  for _, term in ipairs(terms) do
    known[term.schema.name] = true
  end
  return known
end

---The keys of an `e`, in the order of `pairs`.
---@param terms neap.Term[]
---@return string[]
function views.entity_keys(terms) return tables.sorted_keys(keys_of(terms)) end

---Raises the error for a key that an `e` lacks.
---@param state neap.State
---@param who string
---@param terms neap.Term[]
---@param name any
function views.refuse_component(state, who, terms, name)
  local schema = state.schemas[name]
  if name == "up" then errors.fail("%s uses e.up, which needs up = {…}", who) end
  if not schema then errors.fail("e has no %s%s", errors.show(name), errors.suggest(name, keys_of(terms))) end
  if schema.kind == "resource" then errors.fail("%s is a resource, so it is under res, not e", name) end
  rules.component({ who = who, terms = terms }, name)
end

---Makes `e.up`.
local function ancestors(state, loop, names, who)
  local lookups = {}
  for _, name in ipairs(names) do
    local schema = state.schemas[name]
    lookups[name] = { id = schema.id, kind = views.reference(state, schema, false).kind }
  end
  local cursor, bridge = loop.cursor, state.bridge
  return handles.proxy {
    label = "the ancestors",
    anchor = loop.memory,
    set = function() errors.fail("%s can only read e.up", who) end,
    get = function(_, name)
      if cursor.live == 0 then handles.stale() end
      local lookup = lookups[name]
      if not lookup then rules.ancestor({ who = who, up = names }, name) end
      local columns = C.neap_bridge_up(bridge, lookup.id)
      if columns == nil then return nil end
      return (handles.Reference(columns, bridge.found_row, lookup.kind, state.serial, 0))
    end,
  }
end

views.assign, views.container = assign, container

---Where the view of a loop's term finds its data.
---@param loop neap.Loop
---@param term neap.Term
---@param presence integer the first of the term's columns
---@param who string
---@return neap.Site
function views.row_site(loop, term, presence, who)
  local absent = term.optional and (" or scope.columns[%d] == nil"):format(presence) or ""
  return {
    scope = { cursor = loop.cursor, columns = loop.columns, memory = loop.memory },
    prelude = ROW_PRELUDE,
    guard = ("if cursor.live == 0%s then stale() end"):format(absent),
    column = function(ctype, field) return ("%s_at[%d]"):format(ctype, presence + 1 + field.index) end,
    row = "cursor.row",
    place = loop.has_cells and "cursor.row" or "tonumber(cursor.entities[cursor.row])",
    suspect = "cursor.suspect ~= 0",
    entity = loop.edits and "tonumber(cursor.entities[cursor.row])" or nil,
    recorded = loop.recorded,
    refuse_write = not term.writes and read_only({ who = who }, term.schema) or nil,
  }
end

---Makes the `e` that a loop passes to its body.
---@param state neap.State
---@param loop neap.Loop
---@param terms neap.Term[]
---@param who string
---@param up string[]?
---@return any
function views.entity(state, loop, terms, who, up)
  local present, optional, branches = {}, {}, {}
  local at = 0
  for _, term in ipairs(terms) do
    local schema, presence = term.schema, at
    local view = handles.proxy(accessors.make(state, schema, views.row_site(loop, term, presence, who)))
    if term.optional then
      optional[#optional + 1] = view
      branches[#optional] = OPTIONAL_SOURCE:format(schema.name, presence, #optional)
    else
      present[schema.name] = view
    end
    at = at + 1 + #schema.fields
  end
  present.up = up and ancestors(state, loop, up, who)
  local source = ENTITY_SOURCE:format(table.concat(branches, "\n"))
  local function refuse(name) views.refuse_component(state, who, terms, name) end
  -- The cursor is a bare pointer, so `e` must keep the memory behind it alive.
  present["(memory)"] = handles.proxy { get = handles.stale, set = handles.stale, label = "", anchor = loop.memory }
  return container(
    state,
    "an entity",
    present,
    errors.generate(source, loop.cursor, loop.columns, optional, handles.stale, tonumber, refuse),
    function() return views.entity_keys(terms) end
  )
end

local function as_it_is(site) return site end

local function refuse_lookup(state, schema)
  return function(field)
    local who = ('system "%s"'):format(state.running.name)
    rules.refuse_write({ who = who }, schema, field, "edit")
  end
end

local function make_reference(state, schema, writes, adjust)
  local site = adjust {
    scope = {},
    prelude = REFERENCE_PRELUDE,
    guard = ("if %s ~= state.serial then stale() end"):format(SELF.serial),
    column = function(ctype, field) return ("cast(%s_at, %s)[%d]"):format(ctype, SELF.columns, field.index) end,
    row = SELF.row,
    entity = SELF.id,
    place = SELF.id,
    is_reference = true,
    refuse_write = not writes and refuse_lookup(state, schema) or nil,
  }
  return handles.register(accessors.make(state, schema, site))
end

---The accessor for references to a component or a cell, made at its first use. It has no closure in it, as LuaJIT could
---then trace no body that calls it.
---@param state neap.State
---@param schema neap.Schema
---@param writes boolean
---@param key string? where the schema keeps it, if not in the usual place
---@param adjust? fun(site: neap.Site): neap.Site
---@return neap.Accessor
function views.reference(state, schema, writes, key, adjust)
  key = key or writes and "writable" or "readable"
  schema[key] = schema[key] or make_reference(state, schema, writes, adjust or as_it_is)
  return schema[key]
end

local function refuse_closed(state, what)
  states.check_not_stepping(state, what)
  errors.fail "the world is closed"
end

---A view of a resource, or of a record outside those, such as a background system's state.
---@param state neap.State
---@param schema neap.Schema
---@param owner any the view is good while that runs, or with false between ticks
---@param record any? where the data is, if not in the world's resource
---@param refuse_write fun(field: neap.Field)? if it is read-only
---@return any
function views.record(state, schema, owner, record, refuse_write)
  local function refuse()
    if not state.handle then refuse_closed(state, schema.name) end
    if owner then handles.stale() end
    states.check_unmeasured(state, "writing " .. schema.name)
    errors.fail(
      'world.res can\'t be used inside system "%s"; declare %s and use ctx.res',
      state.running.name,
      schema.name
    )
  end
  return handles.proxy(accessors.make(state, schema, {
    scope = { record = record or C.neap_bridge_resource(state.bridge, schema.id), owner = owner, refuse = refuse },
    prelude = RESOURCE_PRELUDE,
    guard = ("if state.running ~= owner%s then scope.refuse() end"):format(owner and "" or " or not state.handle"),
    write_guard = not owner and "if state.measuring then scope.refuse() end " or nil,
    column = function(ctype, field) return ("cast(%s_at, record + %d)"):format(ctype, field.offset) end,
    row = "0",
    place = owner and "0" or nil,
    tidies = not owner,
    recorded = not owner and "0" or nil,
    refuse_write = refuse_write,
  }))
end

---Makes `ctx.res`.
---@param state neap.State
---@param system neap.System
---@return any
function views.system_resources(state, system)
  local present = {}
  for name, writes in pairs(system.resources) do
    local schema = state.schemas[name]
    present[name] = views.record(state, schema, system, nil, not writes and read_only(system, schema) or nil)
  end
  return container(state, "the resources", present, function(_, name)
    if state.running ~= system then handles.stale() end
    rules.resource(system, name)
  end, function() return tables.sorted_keys(system.resources) end)
end

---Makes `world.res`.
---@param state neap.State
---@return any
function views.world_resources(state)
  local given_out, may_be_held = {}, {}
  local function find(name)
    if not given_out[name] then
      if not state.handle then refuse_closed(state, "world.res") end
      states.check_loaded(state, "world.res")
      given_out[name] = views.record(state, schemas.find(state, name, "resource"), false)
    end
    return given_out[name]
  end
  local function get(_, name)
    local view = find(name)
    if not may_be_held[name] then may_be_held[name] = true end
    return view
  end
  local function set(_, name, given)
    local view = find(name)
    check_fields(name, given)
    local successor = replacing.assign_resource(state, view, given, may_be_held[name])
    if successor then
      given_out[name], may_be_held[name] = successor, false
    end
  end
  local function keys()
    local names = {}
    for i, schema in ipairs(schemas.list(state, "resource")) do
      names[i] = schema.name
    end
    return names
  end
  return handles.proxy { get = get, set = set, label = "the resources", keys = keys, given_out = given_out }
end

-- Apart from make_strict, which LuaJIT can't trace if it has a closure.
local function strict_metatable(group)
  return marks.put("engine", {
    __index = function(_, name)
      if type(name) == "string" and not group.keyed[name] then values.refuse_field(group, name) end
    end,
  })
end

local function make_strict(group, copy)
  group.strict = group.strict or strict_metatable(group)
  for _, member in ipairs(group.groups) do
    make_strict(member, copy[member.key])
  end
  return setmetatable(copy, group.strict)
end

---An event's values, from the state's numbers: a plain copy on which a misspelt field is an error.
---@param state neap.State
---@param schema neap.Schema
---@return table
function views.event(state, schema) return make_strict(schema, values.table(state, schema)) end

return views
