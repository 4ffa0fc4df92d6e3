-- A view keeps what it had when its field or its component is assigned to, as access/replacing.lua has it.
--
-- A view that has been read from a field carries its `origin`. If it is still held at an assignment, and used after it,
-- the origin gets a record: the assignment copies the old value there, and each later use takes the copy if there is
-- one. Both facts are guesses that start as false, so any other view costs nothing.
local dump = require "neap.code.dump"
local elements = require "neap.compile.list_elements"
local fields = require "neap.compile.fields"
local inline = require "neap.compile.library.inline"
local list_records = require "neap.compile.list_records"
local runtime = require "neap.access.replacing"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

local replacing = {}

local NIL, TRUE = types.NIL, types.TRUE

local function nothing() end

---Whether a member's copy is a table on the heap, and not a record.
local function is_sequence(member) return member.is_list or member.is_array end

---The member that an object is the live view of. A whole component has one only if the body assigns to it.
local function member_of(object)
  if object.of then return object.group ~= object.of.list and object.group or nil end
  return object.view and (object.list or object.field) or object.whole and object.group or object.whole_member
end

---Whether a value may be the live view of a member, or with nil of any.
local function may_show(value, member)
  for _, object in ipairs(value.objects or {}) do
    if member_of(object) and member_of(object) == (member or member_of(object)) then return true end
  end
end

local function learn(checker, facts, key)
  if facts[key] then return end
  facts[key], checker.widened = true, true
end

---What the passes have found of a member.
local function facts_of(checker, member) return checker:unique(("%p replaced"):format(member), {}) end

---Refuses a write to a copy where Lua might.
local function check_write(checker, copy)
  if checker.is_copying then return end
  if runtime.is_read_only(copy.replaces) then
    checker:refuse("it writes to a value of %s that may have been replaced; read the field again", copy.replaces.path)
  end
  local facts = facts_of(checker, copy.replaces)
  facts.is_written = true
  if not facts.is_stored then return end
  local text = "it writes to a value of %s that may have been stored in a field and then replaced; read the field again"
  checker:refuse(text, copy.replaces.path)
end

-- ---- Copies ----

local function index_kept(checker, value, key)
  local kept = value.object
  local member = fields.named_member(checker, kept, key)
  if kept.inner[member] then return types.object(kept.inner[member]) end
  local item = checker.records[kept.site][kept.prefix .. member.name] or types.none
  if member.type == "entity" and not (member.is_array or member.is_list) then return item end
  return types.may(item, types.ANY - NIL) and types.not_nil(item) or error(checker.DEAD_END)
end

local function assign_kept(checker, value, key, item)
  local kept = value.object
  local member = fields.named_member(checker, kept, key)
  check_write(checker, kept)
  if kept.inner[member] or kept.group ~= kept.replaces or types.may(item, NIL) then
    checker:refuse("it writes to a value of %s that may have been replaced; read the field again", kept.replaces.path)
  end
  checker:set_field(kept.site, kept.prefix .. member.name, item)
end

---The object for a group's copy, whose values are in the record of its origin.
local function kept_group(checker, site, replaces, group)
  local inner = {}
  for _, member in ipairs(group.members) do
    inner[member] = member.members and not member.is_list and kept_group(checker, site, replaces, member) or nil
  end
  local schema = group.is_whole and group or group.fields[1].owner
  local kept = { label = "an earlier value of " .. group.path, schema = schema, group = group }
  kept.site, kept.replaces, kept.inner, kept.prefix = site, replaces, inner, replaces.path .. " "
  kept.index, kept.assign, kept.is_whole_copy = index_kept, assign_kept, group == replaces
  function kept.escape(self) self:refuse("%s is put in a list; copy its values", kept.label) end
  return checker:unique(("%p %p %p"):format(site, replaces, group), fields.with_names(kept))
end

---Gives a group's copy a record, by which a loop tells that it is of one turn.
local function make_known(checker, kept)
  checker:set_record(kept, {})
  for _, member in ipairs(kept.group.groups) do
    make_known(checker, kept.inner[member])
  end
end

---Notes which member the tables of a copy are from, so that heap.lua can refuse a write to them.
local function seal(value, member, seen)
  for _, object in ipairs(value.objects or {}) do
    local holds = not seen[object] and object.holds or {}
    object.replaces, object.check_write, seen[object] = member, check_write, true
    for _, held in pairs(holds) do
      seal(held, member, seen)
    end
  end
end

local function copy_list(checker, view, replaces)
  local list = view.object.list
  checker.is_copying = true
  local outcome, copy = checker:attempt(function()
    if not list then return inline(checker, runtime.copy_array, types.with(view, 0, view.data))[1] end
    return elements.copy(checker, list, elements.handles(checker, view))
  end)
  checker.is_copying = false
  checker.pass_on(outcome)
  seal(copy, replaces, {})
  copy.object.is_whole_copy = list == replaces
  return copy
end

local function copy_group(checker, kept, view)
  for _, member in ipairs(kept.group.members) do
    local item = view.object.index(checker, view, checker:constant(member.key))
    if kept.inner[member] then
      copy_group(checker, kept.inner[member], item)
    else
      local is_plain = not (member.is_list or member.is_array)
      checker:set_field(
        kept.site,
        kept.prefix .. member.name,
        is_plain and item or copy_list(checker, item, kept.replaces)
      )
    end
  end
end

-- ---- Making and using a view ----

---The value that a use of a view gets: its copy, if its field has been assigned to.
local function resolve(checker, origin)
  local site, result = origin.site, origin.view
  for _, object in ipairs(checker.records[site] and origin.view.objects or {}) do
    local member = member_of(object)
    local mark = member and checker.records[site][member.path]
    if member and mark and mark.kinds ~= NIL then
      if object.of then
        checker:refuse("this view of %s is from before an assignment to that group; copy its values", member.path)
      elseif not site.is_used then
        learn(checker, site, "is_used")
        checker.forgets_loops = true
      elseif not mark.unknown then
        local copy = is_sequence(member) and types.not_nil(mark)
          or types.object(kept_group(checker, site, member, member))
        result = checker:either(checker:negate(checker:is(mark, NIL)), copy, result)
      end
    end
  end
  if result == origin.view or result.unknown or not may_show(result) then return result end
  result = types.with(result, result.tag, result.data)
  result.origin, result.as_of = origin, checker.records[site]
  return result
end

---For heap.lua, whose tables hold no origins.
local function note_listed(checker, object)
  local facts = facts_of(checker, member_of(object))
  if facts.is_assigned then learn(checker, facts, "is_listed") end
  facts.is_listed = true
end

---Gives the result of indexing an origin, if it may be the view of a list or a group.
---@param checker neap.Checker
---@param value neap.Value
---@return neap.Value
function replacing.note_read(checker, value)
  ---@type any
  local site
  for _, object in ipairs(not value.origin and value.objects or {}) do
    local member = member_of(object)
    if member then object.note_listed = note_listed end
    site = site or member and checker:unique(checker:site "view", { label = member.path })
    if member and site.is_used and not is_sequence(member) then
      make_known(checker, kept_group(checker, site, member, member))
    end
  end
  if not site then return value end
  if site.is_held then checker:set_record(site, {}) end
  local view = types.with(value, value.tag, value.data)
  view.origin = { site = site, view = view, resolve = resolve }
  return view
end

-- ---- Assigning ----

---A number that tells a view's entity or cell from the others; nil if no assignment can be to it.
local function place_of(checker, value)
  local view = value.object.view or value.object
  local whole = view.whole or view
  if whole.schema.kind ~= "grid" then
    return list_records.place(checker, types.object({ label = "", view = whole }, value.data))
  end
  if whole.list == "lookups" and whole.access ~= "WRITE" then return nil end
  return whole.cell_of and whole.cell_of(checker, value) or checker.over.cell
end

local function is_same(checker, one, other)
  if member_of(one.object) ~= member_of(other.object) then return false end
  if one.object == other.object and tables.is_identical(one.data, other.data) then return true end
  local a, b = place_of(checker, one), place_of(checker, other)
  return a ~= nil and b ~= nil and checker:op("eq", a, b)
end

---Whether a value is the live view of the same list or group as the target.
local function is_view_of(checker, value, target)
  local found = false --[[@as neap.Operand]]
  for _, object in ipairs(value.objects or {}) do
    if member_of(object) == member_of(target.object) then
      local same = is_same(checker, types.object(object, value.data), target)
      found = checker:any(found, checker:all(checker:is(value, object), same))
    end
  end
  return found
end

---The slot from which on a frame holds nothing that is used after its present instruction.
local function first_spent(frame)
  local prototype = frame.prototype
  local ins, following = prototype.code[frame.pc], prototype.code[frame.pc + 1]
  if ins and ins.op:find "^CALL" then return ins.a end
  if not (prototype.bytecode.first_line and ins and ins.op:find "^TSET") then return math.huge end
  local _, locals = dump.local_at(prototype.bytecode, frame.pc)
  if ins.a >= locals then return ins.a end
  -- An assignment of several values stores them from the last to the first.
  return (following.op:find "^[TUG]SET" or following.op == "MOV") and math.huge or locals
end

local function each_held(checker, visit)
  local frame = checker.frame
  while frame do
    for slot = 0, math.min(table.maxn(frame.slots or {}), first_spent(frame) - 1) do
      if frame.slots and frame.slots[slot] then visit(frame.slots[slot]) end
    end
    for _, value in ipairs(frame.varargs or {}) do
      visit(value)
    end
    frame = getmetatable(frame) and getmetatable(frame).__index or frame.outer
  end
  for _, object in ipairs(checker.record_order) do
    for _, key in ipairs(checker.records[object] and object.keys or {}) do
      visit(checker.records[object][key] or types.none)
    end
  end
end

local function refuse_assignment(checker, member, why)
  checker:refuse("it assigns to %s while a view of that %s; copy its values, or read it later", member.path, why)
end

---Has any later use of a view with no origin refused. In a loop, that use may have been compiled already.
local function lose(checker, value, member)
  for _, header in ipairs(checker.loop_headers or {}) do
    for _, group in pairs(not header.varying[value] and header.groups or {}) do
      for _, held in pairs(group) do
        if held == value then refuse_assignment(checker, member, "is held that may come from several places") end
      end
    end
  end
  value.origin = types.LOST
end

---The origins of the views of a member that the body holds.
local function held_origins(checker, member)
  local origins = {}
  local facts = facts_of(checker, member)
  if facts.is_listed then refuse_assignment(checker, member, "may be in a list") end
  facts.is_assigned = true
  each_held(checker, function(value)
    local origin = value.origin
    if origin and origin.site and not origins[origin] and may_show(origin.view, member) then
      origins[#origins + 1], origins[origin] = origin, true
    elseif not origin and may_show(value, member) then
      lose(checker, value, member)
    end
  end)
  return origins
end

local function keep(checker, origin, member, target, source)
  local site = origin.site
  if not site.is_held then return learn(checker, site, "is_held") end
  if not site.is_used then return checker:set_field(site, member.path, types.single(TRUE)) end
  if checker.caught then refuse_assignment(checker, member, "is held, within pcall") end
  local is_live = checker:is((checker.records[site] or {})[member.path] or types.none, NIL)
  local is_replaced = checker:all(is_live, is_view_of(checker, origin.view, target))
  checker:branch(
    checker:all(is_replaced, checker:negate(source and is_view_of(checker, source, target) or false)),
    function()
      local copy = is_sequence(member) and copy_list(checker, target, member)
      if not copy then copy_group(checker, kept_group(checker, site, member, member), target) end
      checker:set_field(site, member.path, copy or types.single(TRUE))
    end,
    nothing
  )
end

---Before a list, an array or a group is assigned to.
---@param checker neap.Checker
---@param target neap.Value its view
---@param source neap.Value? what is assigned, if assigning the view itself replaces nothing
function replacing.replace(checker, target, source)
  local member = member_of(target.object)
  for _, origin in ipairs(held_origins(checker, member)) do
    keep(checker, origin, member, target, source)
  end
end

---The same for a component, a resource or a cell, which a view replaces, or a table of all its members.
---@param checker neap.Checker
---@param target neap.Value
---@param source neap.Value
function replacing.replace_whole(checker, target, source)
  ---@type neap.Object, neap.Operand
  local view, is_complete = target.object, true
  if not source.object.schema then
    local _, given = fields.given(checker, source, view.label)
    for _, member in ipairs(view.schema.members) do
      is_complete = checker:all(is_complete, checker:negate(checker:is(given[member.key] or types.none, NIL)))
    end
  end
  checker:branch(is_complete, function()
    if not view.whole_member then
      view.whole_member, checker.widened = runtime.whole_member(view.schema), true
    end
    replacing.replace(checker, target, source)
  end, nothing)
end

---The same for a group within a list's record. Its views get no copy, so a later use of one is refused.
---@param checker neap.Checker
---@param group neap.Group
function replacing.replace_in_record(checker, group)
  for _, origin in ipairs(held_origins(checker, group)) do
    if origin.site.is_held then checker:set_field(origin.site, group.path, types.single(TRUE)) end
    learn(checker, origin.site, "is_held")
  end
  for _, inner in ipairs(group.groups) do
    replacing.replace_in_record(checker, inner)
  end
end

local function is_any_held(checker, member)
  if held_origins(checker, member)[1] then return true end
  for _, inner in ipairs(not member.is_list and member.members or {}) do
    if (inner.members or is_sequence(inner)) and is_any_held(checker, inner) then return true end
  end
end

---The same for each list, array and group, at any depth, among the members that a table or a view gives.
---@param checker neap.Checker
---@param target neap.Value the view of a group, a component or a resource
---@param source neap.Value known to fit
function replacing.replace_members(checker, target, source)
  for _, member in ipairs(target.object.group.members) do
    if (member.members or is_sequence(member)) and is_any_held(checker, member) then
      checker:dispatch(types.narrow(source, types.OBJECT), function(one)
        local given = select(2, fields.given(checker, one, member.path))[member.key] or types.none
        checker:branch(checker:is(given, NIL), nothing, function()
          local inner = target.object.index(checker, target, checker:constant(member.key))
          replacing.replace(checker, inner)
          if not is_sequence(member) then replacing.replace_members(checker, inner, given) end
        end)
      end)
    end
  end
end

---Notes that a value is stored in a field, if it is the view of a list or a group.
---@param checker neap.Checker
---@param value neap.Value
function replacing.note_stored(checker, value)
  for _, object in ipairs(value.objects or {}) do
    local member = member_of(object) or object.is_whole_copy and object.replaces
    local facts = member and facts_of(checker, member) or {}
    if facts.is_written then learn(checker, facts, "is_stored") end
    facts.is_stored = true
  end
end

fields.replacing = replacing

return replacing
