-- What becomes of the view of a list, an array, a group or a component when that is assigned to. As a table would, it
-- keeps what it had, so `local old = u.items; u.items = {}` loses nothing, and `u.a, u.b = u.b, u.a` swaps.
--
-- Nothing keeps track of the views. Instead each assignment notes the old value in a ring, and a view looks there when
-- it is next used. If it finds its place, another accessor takes over, which shows that copy.
--
-- The copy may be written, unless the view may have been stored in a field, where a table would then be in two places.
-- That of an array or a component is never written, as such a write is meant for the world. A table that leaves out
-- some of a component's members only writes the others, and replaces nothing.
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local C = require("neap.base.native").C
local Part = handles.Part
local PLACE, ERA, EDITS, BORN = handles.PLACE, handles.ERA, handles.EDITS, handles.BORN

---The assignments to one member, in one run or loop.
---@class neap.Replacements
---@field serial integer of that run or loop
---@field count integer
---@field stored integer how often a view of the member has been stored in a field
---@field places number[] the entity or cell of each
---@field kept table[] what was there: a group's copy; for a list its `copy`, or the handles that are `held`

---@class neap.Field
---@field is_assigned boolean? this array has been assigned to as a whole, so its views are references

---@class neap.Group
---@field is_whole boolean? see replacing.whole_member

local replacing = {}

local RING = 4096

---@type table<string, function>
local CHANGES = { insert = table.insert, remove = table.remove, sort = table.sort }

local function is_compound(member) return member.members or member.is_list or member.is_array end

---Whether a member's copies are only to be read.
---@param member neap.Member
---@return boolean?
function replacing.is_read_only(member) return member.is_array or member.is_whole end

---A member that stands for a whole component, resource or cell, as one `e`, `c` or `ctx.res` shows it.
---@param schema neap.Schema
---@return neap.Member
function replacing.whole_member(schema)
  return setmetatable({ path = schema.name, is_whole = true }, { __index = schema }) --[[@as any]]
end

local function refuse_write(member)
  local how = replacing.is_read_only(member) and "replaced" or "stored in a field and then replaced"
  errors.fail("this value of %s has been %s, so a write to it would be lost; read the field again", member.path, how)
end

local sealed_views = setmetatable({}, { __mode = "kv" })
local copy_accessor

---A view of a table within a copy that is only to be read.
local function sealed_view(member, is_record, copy)
  local view = sealed_views[copy] or handles.proxy(copy_accessor(member, is_record, function() return copy, true end))
  sealed_views[copy] = view
  return view
end

---The accessor for copies of a member, or of one of its records.
---@param copy_of function gives a view's copy, and whether it is only to be read
function copy_accessor(member, is_record, copy_of)
  local is_group = member.members and (is_record or not member.is_list)
  local accessor = { label = member.path, is_copy = true, copy_of = copy_of }
  accessor[is_group and "schema" or member.is_list and "list" or "field"] = member

  local function writable(view)
    local copy, is_sealed = copy_of(view)
    return is_sealed and refuse_write(member) or copy
  end

  function accessor.get(view, key)
    local copy, is_sealed = copy_of(view)
    local inner, value = is_group and (member.keyed[key] or values.refuse_field(member, key)), copy[key]
    local is_part = is_sealed
      and type(value) == "table"
      and (inner and is_compound(inner) or not inner and member.members)
    return is_part and sealed_view(inner or member, not inner, value) or value
  end

  function accessor.set(view, key, value)
    if is_group and not member.keyed[key] then values.refuse_field(member, key) end
    writable(view)[key] = value
  end

  function accessor.length(view) return #copy_of(view) end

  function accessor.assign(view, items)
    local copy = writable(view)
    table.move(items, 1, math.max(#items, #copy), 1, copy)
  end

  for name, change in pairs(CHANGES) do
    accessor[name] = function(view, ...) return change(writable(view), ...) end
  end
  return accessor
end

---A function that copies a group. It has no loop, which would end the trace of the body.
local function group_copier(state, group)
  local entries = {}
  for _, member in ipairs(group.members) do
    local entry = is_compound(member) and "[%q] = copy(view[%q])" or "[%q] = view[%q]"
    if member.type ~= "object" or not state.is_worker then
      table.insert(entries, entry:format(member.key, member.key))
    end
  end
  local source = ("local copy = ... return function(view) return { %s } end"):format(table.concat(entries, ","))
  return errors.generate(source, handles.copy)
end

---The compiler inlines this too.
---@param view any
---@return any[]
function replacing.copy_array(view)
  local items = {}
  for at = 1, #view do
    items[at] = view[at]
  end
  return items
end

---A function that keeps what a live view shows.
local function keeper(state, part, member)
  if member.is_array then return replacing.copy_array end
  if not member.is_list then return group_copier(state, member) end
  local function hold(view, i) return C.neap_bridge_list_copy(state.bridge, part.handle(view, i)) end
  return function(view)
    if part.length(view) == 0 then return { copy = {} } end
    -- No list is collected during a run, so then its handles do.
    if not state.running then return { copy = part.copy(view) } end
    local held = { [0] = hold(view, 1) }
    for i = 2, #member.columns do
      held[i - 1] = hold(view, i)
    end
    return { held = held }
  end
end

local function opened(state, member, kept)
  if not member.is_list then return kept end
  kept.copy = kept.copy or values.read_list(state, member, kept.held)
  return kept.copy
end

local function new_log() return { serial = -1, count = 0, stored = 0, places = {}, kept = {} } end

---For `world.res`, which has one view of each member at a time. That is a proxy, so that a reload can redirect it.
local function follow_proxy(state, part, member)
  local log, view, born = new_log(), handles.proxy(part), 0
  function part.view() return view end
  function part.is_own(given) return rawequal(given, view) end
  function part.retire(_, kept)
    local since = member.is_array and -1 or born
    local copied = copy_accessor(member, false, function() return opened(state, member, kept), log.stored > since end)
    copied.log = log
    handles.redirect(view, copied)
    view, born = handles.proxy(part), log.stored
  end
  part.log = log
end

---For all other views. With `lasts` they outlive their loop, as those of `world:cell` do.
local function follow_references(state, part, member, lasts)
  member.replacements = member.replacements or new_log()
  local log = lasts and new_log() or member.replacements
  local is_read_only = replacing.is_read_only(member)
  local function serial() return lasts and 0 or state.serial end

  local function copy_of(view)
    if view[ERA] ~= serial() then handles.stale() end
    if log.count - view[EDITS] > RING then
      errors.fail(
        "this view of %s was kept through over %d assignments to it; copy its values instead",
        member.path,
        RING
      )
    end
    return opened(state, member, log.kept[view[EDITS] % RING + 1]), is_read_only or log.stored > view[BORN]
  end

  local copied = copy_accessor(member, false, copy_of)

  local function is_next(view) return log.places[view[EDITS] % RING + 1] == view[PLACE] end

  local function catch_up(view)
    repeat
      view[EDITS] = view[EDITS] + 1
    until view[EDITS] == log.count or is_next(view)
    return view[EDITS] == log.count and part or copied
  end

  function part.current(view)
    if view[ERA] ~= serial() or log.count - view[EDITS] > RING then return copied end
    if view[EDITS] == log.count then return part end
    return is_next(view) and copied or catch_up(view)
  end

  function part.view(columns, row, id, place)
    if log.serial ~= serial() then
      log.serial, log.count, log.places, log.kept = serial(), 0, {}, {}
    end
    return (Part(columns, row, part.kind, state.serial, id, place, log.serial, log.count, log.stored))
  end

  function part.is_own(given, view) return type(given) == "cdata" and given == view end

  function part.retire(view, kept)
    log.places[log.count % RING + 1], log.kept[log.count % RING + 1] = view[PLACE], kept
    log.count = log.count + 1
  end

  part.log, copied.log = log, log
  handles.register(part)
end

---Notes that a value has been stored in a field, if it is the view of a list or a group.
---@param given any
function replacing.note_stored(given)
  local source = type(given) ~= "table" and handles.find(given)
  if source and source.log then source.log.stored = source.log.stored + 1 end
end

---Before the members that a table or a view gives are written: has the views of the groups among them keep what they
---show. Lists see to that themselves.
---@param group neap.Schema|neap.Group
---@param view any
---@param given any
function replacing.replace_groups(group, view, given)
  local source = handles.schema_of(given)
  for _, member in ipairs(group.groups) do
    local value = (not source or source.keyed[member.key]) and given[member.key]
    local inner = value and view[member.key]
    local part = inner and handles.find(inner)
    if part and part.keep then
      local kept = part.keep(inner)
      replacing.replace_groups(member, inner, value)
      part.retire(inner, kept)
      replacing.note_stored(value)
    end
  end
end

-- ---- Proxies ----
-- A proxy costs less than a reference. So a loop's arrays and components are proxies until the first assignment to
-- them. The body may hold one then, which has to go on as a reference that was read just before.

local function pin(proxy, part, view)
  handles.redirect(proxy, {
    label = part.label,
    schema = part.schema,
    field = part.field,
    pinned = view,
    get = function(_, key) return view[key] end,
    set = function(_, key, value) view[key] = value end,
    length = function() return #view end,
    assign = function(_, items) handles.assign(view, items) end,
  })
end

local function unpinned(value)
  local accessor = type(value) == "userdata" and handles.find(value)
  return accessor and accessor.pinned or value
end

local function begin_as_proxy(part, member)
  ---@type any, function
  local proxy, make = handles.proxy(part), part.view
  member.proxied = member.proxied or setmetatable({}, { __mode = "k" })
  member.proxied[part] = true
  function part.view() return proxy end
  function part.end_proxy()
    local is_open, place = pcall(part.place)
    if is_open then pin(proxy, part, make(nil, 0, 0, place)) end
    part.view = make
  end
end

local function end_proxies(member)
  for part in pairs(member.proxied or {}) do
    part.end_proxy()
  end
  member.is_assigned, member.proxied = true, nil
end

---Gives the accessor of a member its `view`, which makes one, and its `replace`, which assigns to its field.
---@param state neap.State
---@param part neap.Accessor with `assign` and `place`
---@param member neap.Member
---@param site neap.Site
function replacing.complete(state, part, member, site)
  local follow = site.place and follow_references or follow_proxy
  follow(state, part, member, site.tidies)
  part.keep = not site.refuse_write and keeper(state, part, member) or nil
  if member.is_array and site.place and not (site.is_reference or member.is_assigned) then
    begin_as_proxy(part, member)
  end

  function part.replace(view, given)
    if member.is_array and not member.is_assigned and not site.tidies then end_proxies(member) end
    view, given = unpinned(view), unpinned(given)
    if not part.keep or part.is_own(given, view) then return part.assign(view, given) end
    local kept, source = part.keep(view), member.is_list and type(given) ~= "table" and handles.find(given)
    part.assign(view, source and source.list and source.is_copy and source.copy_of(given) or given)
    part.retire(view, kept)
    replacing.note_stored(given)
  end
end

---A function that tells whether a table gives every member. As a group's copier, it has no loop.
local function completeness_test(schema)
  local tests = { "true" }
  for i, member in ipairs(schema.members) do
    tests[i] = ("rawget(given, %q) ~= nil"):format(member.key)
  end
  local source = "local rawget = ... return function(given) return " .. table.concat(tests, " and ") .. " end"
  return errors.generate(source, rawget)
end

---Has a container, such as `e`, give out references for one of its keys from now on.
---@param state neap.State
---@param present table the container's views, whose `__index` gives any others
---@param name string
---@return fun(given: any): boolean assign false if the row lacks that key
function replacing.follow_key(state, present, name)
  local proxy, meta, is_always = present[name], getmetatable(present), rawget(present, name) ~= nil
  local whole, others = assert(handles.find(proxy)), meta.__index
  local is_complete = completeness_test(whole.schema)
  replacing.complete(state, whole, replacing.whole_member(whole.schema --[[@as neap.Schema]]), whole.site)
  local function find() return (is_always or others(present, name)) and whole.view(nil, 0, 0, whole.place()) or nil end
  -- A body that only assigns, as a fill does, holds no view but perhaps that proxy.
  local pinned, is_read = find(), false
  function meta.__index(_, key)
    if key ~= name then return (others(present, key)) end
    if not is_read then is_read = true end
    return (find())
  end
  present[name] = nil
  pin(proxy, whole, pinned)
  return function(given)
    local view = find()
    if not view then return false end
    local may_be_held = is_read or pinned == view
    if may_be_held and (handles.find(given) or is_complete(tables.thaw(given))) then
      whole.replace(view, given)
    else
      whole.assign(view, given)
    end
    return true
  end
end

-- ---- world.res ----
-- A host keeps these views for good, so one that is replaced goes back to showing its resource: at the next tick, or
-- if a table replaced it, as soon as it is used. Until then it is the old value.

local function retire_resource(state, view, kept, is_by_view)
  local schema, tick = assert(handles.find(view).schema), state.world.tick
  local old = sealed_view(replacing.whole_member(schema --[[@as neap.Schema]]), false, kept)
  local function shown()
    if not (is_by_view and state.world.tick == tick) then old = nil end
    return old or state.res[schema.name]
  end
  handles.redirect(view, {
    label = schema.name,
    schema = schema,
    get = function(_, key) return shown()[key] end,
    set = function(_, key, value) shown()[key] = value end,
    -- To assign it to its own resource can only mean to put the old value back.
    as_source = function(target) return (target == schema.name or state.world.tick == tick) and old or shown() end,
  })
end

---Assigns a table or a view to a resource of `world.res`.
---@param state neap.State
---@param view any
---@param given any
---@param may_be_held boolean?
---@return any successor the resource's view from now on, if that is another
function replacing.assign_resource(state, view, given, may_be_held)
  local whole, source = assert(handles.find(view)), handles.find(given)
  if source and source.as_source then given = source.as_source(whole.label) end
  whole.is_complete = whole.is_complete or completeness_test(whole.schema)
  local replaces = may_be_held and not rawequal(given, view) and (source or whole.is_complete(tables.thaw(given)))
  local kept = replaces and handles.copy(view)
  whole.assign(view, given)
  if not kept then return nil end
  retire_resource(state, view, kept, source ~= nil)
  return handles.proxy(whole)
end

return replacing
