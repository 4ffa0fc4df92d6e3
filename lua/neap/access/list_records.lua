-- The views of single records of a list, such as `path[1]`.
--
-- As a table would, such a view stays with its record when others come, go or are sorted. Nothing keeps track of the
-- views. Instead each change to the order of a list is noted in a ring, and a view catches up when it is next used.
--
-- A record that has left its list keeps its last values, in a copy. One that `table.remove` took is that call's result,
-- and may be written. One that was overwritten may have been stored elsewhere first, as in a swap, where a table would
-- then be in two places. So it can't be written, and once a member of any record has been, it can't be read either.
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"
local values = require "neap.data.values"
local C = require("neap.base.native").C
local Record = handles.Record
local COLUMNS, ROW, SERIAL, ID, PLACE = handles.COLUMNS, handles.ROW, handles.SERIAL, handles.ID, handles.PLACE
local INDEX, ERA, EDITS, BORN = handles.INDEX, handles.ERA, handles.EDITS, handles.BORN

---From `at` on, `removed` records gave way to `added`.
---@class neap.ListEdit
---@field place any the list's first handle, as a pointer
---@field at integer
---@field removed integer
---@field added integer
---@field gone table[]? copies of those removed
---@field group neap.Group? the edit only replaced this group within the record
---@field order integer[]? instead, for a sort: where each went

---What this Lua state has done to the lists of one field.
---@class neap.ListLog
---@field [integer] any a neap.ListEdit, or false
---@field noted_era integer? that of the last edit
---@field cleared integer how many came before that era
---@field count integer of edits
---@field era integer the last in which a view was made
---@field copied integer how often a view has been stored
---@field written integer the edit after which a member was last written

local list_records = {}

local RING = 4096

---@param list neap.Group
---@return neap.ListLog
function list_records.log(list)
  list.log = list.log or { count = 0, cleared = 0, era = -1, copied = 0, written = -1 }
  return list.log
end

---@param log neap.ListLog
---@param edit neap.ListEdit
function list_records.note(log, edit)
  if log.noted_era ~= log.era then
    -- No view is left that needs the earlier edits, whose copies may be large.
    for number = math.max(log.cleared, log.count - RING) + 1, log.count do
      log[number % RING + 1] = false
    end
    log.noted_era, log.cleared = log.era, log.count
  end
  log.count = log.count + 1
  log[log.count % RING + 1] = edit
end

local PROBLEMS = {
  old = ("was kept through over %d changes to such lists; copy its values instead"):format(RING),
  kept = "was kept past its row, loop or tick; copy its values instead",
  replaced = "has been replaced, so a write to it would be lost; index the list again",
  changed = "has been replaced, and its copy may have changed since; index the list again",
}

---@param list neap.Member
---@param problem "old"|"kept"|"replaced"|"changed"
function list_records.refuse(list, problem) errors.fail("this record of %s %s", list.path, PROBLEMS[problem]) end

local refuse = list_records.refuse

local function is_within(group, outer) return (group.name .. "."):sub(1, #outer.name + 1) == outer.name .. "." end

---Brings a view's index up to date. If its record or group has left the list, gives the edit by which it did.
local function catch_up(list, log, group, view)
  if log.count - view[EDITS] > RING then refuse(list, "old") end
  for number = view[EDITS] + 1, log.count do
    local edit, index = log[number % RING + 1], view[INDEX]
    if edit.place == view[PLACE] and index >= edit.at and is_within(group, edit.group or list) then
      if edit.gone and index < edit.at + edit.removed then return edit end
      view[INDEX] = edit.order and edit.order[index] or index + edit.added - edit.removed
    end
    view[EDITS] = number
  end
end

---The table that stands for a record that has left its list, or for a group within it.
local function copy_of(list, log, group, view, edit, writes)
  if edit.added > 0 and writes then
    refuse(list, "replaced")
  elseif edit.added > 0 and log.copied > view[BORN] and log.written > view[EDITS] then
    refuse(list, "changed")
  end
  local copy = edit.gone[view[INDEX] - edit.at + 1]
  for depth = #list.keys + 1, #group.keys do
    copy = copy[group.keys[depth]]
  end
  return copy
end

local function inner_view(view, kind)
  local columns, row, serial, id = view[COLUMNS], view[ROW], view[SERIAL], view[ID]
  local index, era, edits, born = view[INDEX], view[ERA], view[EDITS], view[BORN]
  return (Record(columns, row, kind, serial, id, view[PLACE], index, era, edits, born))
end

---The accessor for a list's records, or for a group within them.
---@param state neap.State
---@param part neap.ListPart
---@param list neap.Group
---@param group neap.Group
---@return neap.Accessor
local function make(state, part, list, group)
  local log, bridge, places, inner = list_records.log(list), state.bridge, part.places, {}
  local record = { label = group.path, schema = group, anchor = inner }
  for _, member in ipairs(group.groups) do
    inner[member] = make(state, part, list, member)
  end

  local function locate(view)
    part.check(view)
    if
      view[ERA] ~= state.era
      or part.moves and view[SERIAL] ~= state.serial
      or places[1](view) ~= view[PLACE]
    then
      refuse(list, "kept")
    end
    if view[EDITS] ~= log.count then return (catch_up(list, log, group, view)) end
  end

  function record.get(view, key)
    local member, edit = group.keyed[key] or values.refuse_field(group, key), locate(view)
    if member.members then return (inner_view(view, inner[member].kind)) end
    if edit then return copy_of(list, log, group, view, edit)[key] end
    local handle = places[member.column](view)[0]
    local number = C.neap_bridge_list_get(bridge, member.owner.id, member.index, handle, view[INDEX] - 1)
    return (values.decode(state, member.element, number))
  end

  local function replace(view, member, value, is_gone)
    local gone = not is_gone and { part.item(view, view[INDEX]) }
    part.assign_group(state, member, inner_view(view, inner[member].kind), value)
    local edit = { place = view[PLACE], at = view[INDEX], removed = 1, added = 1, gone = gone, group = member }
    if gone then list_records.note(log, edit) end
  end

  function record.set(view, key, value)
    local member, edit = group.keyed[key] or values.refuse_field(group, key), locate(view)
    if member.members then return replace(view, member, value, edit) end
    if not edit then part.check_write(view) end
    local number = values.encode(state, member.element, value)
    if edit then
      copy_of(list, log, group, view, edit, true)[key] = values.decode(state, member.element, number)
      return
    end
    local place = places[member.column](view)
    if not C.neap_bridge_list_set(bridge, member.owner.id, member.index, place, view[INDEX] - 1, number) then
      errors.native(state)
    end
    log.written = log.count
    part.tidy()
  end

  function record.is_same(view, other)
    local accessor = handles.find(other) --[[@as neap.Accessor]]
    return accessor.schema == group
      and view[PLACE] == other[PLACE]
      and locate(view) == accessor.locate(other)
      and view[INDEX] == other[INDEX]
  end

  function record.note_copy() log.copied = log.copied + 1 end

  record.locate = locate
  return handles.register(record)
end

---Gives the function that makes the view of a list's record at an index.
---@param state neap.State
---@param part neap.ListPart
---@param list neap.Group
---@return fun(view: any, index: integer): any
function list_records.viewer(state, part, list)
  local record, log, first = make(state, part, list, list), list_records.log(list), part.places[1]
  return function(view, index)
    local columns, row, serial, id = nil, 0, state.serial, 0
    if type(view) == "cdata" then
      columns, row, serial, id = view[COLUMNS], view[ROW], view[SERIAL], view[ID]
    end
    log.era = state.era
    return (Record(columns, row, record.kind, serial, id, first(view), index, state.era, log.count, log.copied))
  end
end

return list_records
