-- The views of a list's records, which stay with them as access/list_records.lua has it.
--
-- A view is a few cells of the heap, and catches up with a log of its list's edits. Most views are only used before any
-- edit can have come, though. Once the program is whole, those uses become plain indexing, and what is left unused
-- costs nothing.
local elements = require "neap.compile.list_elements"
local fields = require "neap.compile.fields"
local heap = require "neap.compile.heap"
local operations = require "neap.compile.operations"
local runtime = require "neap.access.list_records"
local slices = require "neap.compile.slices"
local types = require "neap.compile.types"

local list_records = {}

local STILL_THERE, TOO_OLD = -1, -2

operations.define("record_log *", nil, {
  record_log = function(operation)
    return operation.is_needed and ("&(record_log){%d, 0, 0, -1, NULL}"):format(operation.columns) or "NULL"
  end,
})

operations.define("double", nil, {
  same = "$1",
  record_view = "CHECKED(record_view(&heap, $1, $2, $3))",
  record_index = "heap.cells[whole($1) + VIEW_INDEX]",
  record_place = "heap.cells[whole($1) + VIEW_PLACE]",
  record_is_replaced = "record_edit($1, $2)[EDIT_ADDED] > 0",
  record_is_doubtful = "$1->copied > heap.cells[whole($2) + VIEW_BORN] "
    .. "&& $1->written > heap.cells[whole($2) + VIEW_EDITS]",
})

operations.define("double", "acts", { record_catch_up = "record_catch_up($1, heap.cells + whole($2))" })

elements.define("double", nil, {
  record_gone = "({ const double *edit = record_edit($1, $3), gone = edit[EDIT_GONE + $number]; "
    .. "edit[EDIT_IS_WHOLE] ? LIST_GET($ctype, $type, gone, $4, $2) : gone; })",
})

elements.define(nil, "acts", { record_set_gone = "record_edit($1, $3)[EDIT_GONE + $number] = $4" })

operations.define(nil, "acts", {
  record_copied = "((record_log *)$1)->copied++",
  record_written = "((record_log *)$1)->written = $1->count",
  record_note = function(operation, operands)
    local cells = { unpack(operands, 2) }
    for i = 6, operation.how == "assign" and #cells or 0 do
      cells[i] = ("list_copy(run, (neap_list)%s)"):format(cells[i])
    end
    return ("if (!record_note(batch, (record_log *)$1, (const double[]){%s})) return"):format(table.concat(cells, ", "))
  end,
})

local function log_of(checker, list)
  checker.record_logs = checker.record_logs or {}
  checker.record_logs[list] = checker.record_logs[list] or checker:hoist { op = "record_log", columns = #list.columns }
  return checker.record_logs[list]
end

---A number that tells a list from the others of its field.
---@param checker neap.Checker
---@param list neap.Value
---@return neap.Operand
function list_records.place(checker, list)
  local view = list.object.view
  if view.entity then return view.entity(checker) end
  if view.list ~= "columns" then return list.data end
  if view.access == "UP" then return -1 end
  local id = checker:id_value(checker:add { op = "own" }).data
  -- What an observer's exit sees is a copy.
  return checker.root_path == "exit/" and checker:op("neg", id) or id
end

---Notes an edit, before it is made.
---@param checker neap.Checker
---@param list neap.Value
---@param how "put"|"take"|"assign"|"sort" `take` is a removal whose result is used
---@param at neap.Operand
---@param removed neap.Operand
---@param added neap.Operand
function list_records.note(checker, list, how, at, removed, added)
  local group = list.object.list
  if not group.members then return end
  local edited = checker:unique("edited lists", {})
  if not edited[group] then
    edited[group], checker.widened = true, true
  end
  local handles, is_whole = elements.handles(checker, list), how == "assign" or how == "sort"
  local gone = is_whole and handles or elements.numbers(checker, group, handles, at)
  local log, place = log_of(checker, group), list_records.place(checker, list)
  checker:add {
    op = "record_note",
    how = how,
    log = log,
    log,
    place,
    at,
    removed,
    added,
    is_whole and 1 or 0,
    unpack(gone),
  }
end

---The same for an edit of all the records.
---@param checker neap.Checker
---@param list neap.Value
---@param how "assign"|"sort"
---@param added neap.Operand
function list_records.note_whole(checker, list, how, added)
  if not list.object.list.members then return end
  local count = list.object.length(checker, list)
  local function note() list_records.note(checker, list, how, 0, count, added) end
  checker:branch(how == "sort" or checker:op("lt", 0, count), note, function() end)
end

local function add_logged(checker, op, list, ...)
  local log = log_of(checker, list)
  return checker:add { op = op, log = log, log, ... }
end

local function fail(checker, condition, list, problem)
  checker:fail_with(condition, checker.quote(runtime.refuse, list, problem))
end

local function is_direct(view) return type(view) == "table" and view.op == "record_view" end

---Gives a record's list, its index, and the edit by which it has left the list, if it may have.
local function locate(checker, record, writes)
  local object, view = record.object, record.data
  local list, place = object.of.list, is_direct(view) and view[3] or checker:op("record_place", view)
  local entity = object.of.view.entity
  if entity and not is_direct(view) then
    fail(checker, checker:negate(checker:op("eq", place, entity(checker))), list, "kept")
  end
  local index, edit = { op = "record_index", view, fits = "int32" }, nil
  if checker:unique("edited lists", {})[list] then
    edit = add_logged(checker, "record_catch_up", list, view)
    edit.writes, edit.frame = writes, setmetatable({ pc = checker.frame.pc }, { __index = checker.frame })
    fail(checker, checker:op("eq", edit, TOO_OLD), list, "old")
  end
  index.catch_up = edit
  return types.object(object.of, place), checker:add(index), edit
end

---Runs `live` if the record is in its list, and else `gone`, which gets whether it was replaced.
local function live_or_gone(checker, list, edit, live, gone)
  if not edit then return live() end
  return checker:branch(checker:op("eq", edit, STILL_THERE), live, function()
    local replaced = add_logged(checker, "record_is_replaced", list, edit)
    replaced.catch_up = edit
    return gone(checker:op("eq", replaced, 1))
  end)
end

local make

local function index_record(checker, record, key)
  local object = record.object
  local member, group = fields.named_member(checker, object, key), object.of.list
  local list, index, edit = locate(checker, record, false)
  if member.members then return types.object(make(checker, object.site, object.of, member), record.data) end
  local function live()
    local handle = fields.load_number(checker, list, object.of.view, member, 0)
    return types.number(elements.add(checker, "list_get", member, handle, index))
  end
  local number = live_or_gone(checker, group, edit, live, function(is_replaced)
    local doubtful = add_logged(checker, "record_is_doubtful", group, record.data)
    fail(checker, checker:all(is_replaced, checker:op("eq", doubtful, 1)), group, "changed")
    local gone = elements.add(checker, "record_gone", member, log_of(checker, group), edit, index)
    doubtful.catch_up, gone.catch_up = edit, edit
    return types.number(gone)
  end)
  return fields.decode(checker, member.element, number.data --[[@as neap.Operation]])
end

local function store(checker, record, column, encode)
  local group = record.object.of.list
  local list, index, edit = locate(checker, record, true)
  fields.check_writable(checker, list.object.view, group)
  local number = encode()
  live_or_gone(checker, group, edit, function()
    elements.write(checker, list, "list_put", column, index, number)
    add_logged(checker, "record_written", group)
  end, function(is_replaced)
    fail(checker, is_replaced, group, "replaced")
    elements.add(checker, "record_set_gone", column, log_of(checker, group), edit, number).catch_up = edit
  end)
end

local function assign_record(checker, record, key, value)
  local member = fields.named_member(checker, record.object, key)
  if not member.members then
    return store(checker, record, member, function() return fields.encode(checker, member.element, value) end)
  end
  locate(checker, record, false)
  fields.replacing.replace_in_record(checker, member)
  fields.each_encoded(checker, member, value, function(column, number)
    local function write()
      store(checker, record, column, function() return number.data end)
    end
    checker:branch(checker:is(number, types.NIL), function() end, write)
  end)
end

---`==`, for a record and any object.
local function is_same(checker, record, other)
  if not other.object.of or other.object.group ~= record.object.group then return false end
  local list, index, edit = locate(checker, record, false)
  local other_list, other_index, other_edit = locate(checker, other, false)
  local is_there = checker:all(checker:op("eq", list.data, other_list.data), checker:op("eq", index, other_index))
  return checker:all(is_there, checker:op("eq", edit or STILL_THERE, other_edit or STILL_THERE))
end

---As for a table, each place that makes views has an object of its own, by which the heap knows what a loop keeps.
function make(checker, site, of, group)
  local record = { site = site, of = of, group = group, schema = of.list.columns[1].owner, label = group.path }
  record.index, record.assign, record.is_on_heap, record.holds = index_record, assign_record, true, {}
  record.is_same = is_same
  setmetatable(fields.with_names(record), { __index = site })
  return checker:unique(("%p %s"):format(site, group.name), record)
end

---The view of the record at an index, which need only be in the list if the view is used.
---@param checker neap.Checker
---@param list neap.Value
---@param at neap.Operand
---@return neap.Value
function list_records.view(checker, list, at)
  local object, place = assert(list.object), list_records.place(checker, list)
  local site = checker:unique(("%s%p"):format(checker:site "record", object), {})
  heap.allocate(checker)
  site.made_at = #checker.code + 1
  local view = checker:add { op = "record_view", log_of(checker, object.list), at, place }
  return types.object(make(checker, site, object, object.list), view)
end

---Notes that a value is stored as an element, if it is the view of a record.
---@param checker neap.Checker
---@param item neap.Value
function list_records.note_copy(checker, item)
  if item.object and item.object.of then add_logged(checker, "record_copied", item.object.of.list) end
end

-- ---- Once the program is whole ----

local function rewrite(operation, operand)
  for i = #operation, 2, -1 do
    operation[i] = nil
  end
  operation.op, operation[1] = "same", operand
end

---What a variable was before a jump, which may have assigned to it.
local function before_jump(jump, variable)
  for _, move in ipairs(jump.moves) do
    if move[1] == variable then return move[2] end
  end
  return variable
end

---The kinds of edit that may come between the making of a view and its use at `from`, as a set. It walks back along
---each path, and follows the view through variables. Where that comes to a constant, the path has no view.
local function edits_before(code, from, jumps)
  local use, found, seen = code[from], {}, {}
  local waiting = { { from - 1, use[2] } }
  while waiting[1] do
    local at, view = unpack(table.remove(waiting))
    slices.pause()
    seen[view] = seen[view] or {}
    while at > 0 and not seen[view][at] and code[at] ~= (is_direct(view) and view) do
      local operation = code[at]
      if operation.op == "record_note" and operation.log == use.log then found[operation.how] = true end
      for _, jump in ipairs(jumps[operation] or {}) do
        local earlier = before_jump(code[jump], view)
        if type(earlier) == "table" then waiting[#waiting + 1] = { jump, earlier } end
      end
      seen[view][at], at = true, at - 1
      if at > 0 and code[at].op == "jump" and code[at][1] == true then break end
    end
  end
  return found
end

local function check_use(checker, use, edits)
  local edit = edits.sort and "table.sort" or edits.take and "table.remove has returned a record"
  edit = edit or use.writes and edits.assign and "a whole list is assigned"
  if not edit then return end
  checker.frame = use.frame
  checker:attempt(checker.refuse, checker, "this view of a record is from before %s; index the list again", edit)
end

---Simplifies the uses of views that no edit can have disturbed, and drops the logs that none needs.
---@param checker neap.Checker
function list_records.finish(checker)
  if not checker.record_logs then return end
  local code, jumps = checker.code, {}
  for at, operation in ipairs(code) do
    if operation.op == "jump" and operation.label then
      jumps[operation.label] = jumps[operation.label] or {}
      table.insert(jumps[operation.label], at)
    end
  end
  for at, operation in ipairs(code) do
    local edits = operation.op == "record_catch_up" and edits_before(code, at, jumps)
    if edits and next(edits) then
      operation.is_needed, operation.log.is_needed = true, true
      check_use(checker, operation, edits)
    end
  end
  for _, operation in ipairs(code) do
    local is_idle = operation.catch_up and not operation.catch_up.is_needed
    if operation.op == "record_index" then
      if (is_idle or not operation.catch_up) and is_direct(operation[1]) then rewrite(operation, operation[1][2]) end
    elseif operation.op == "record_catch_up" then
      if not operation.is_needed then rewrite(operation, STILL_THERE) end
    elseif is_idle or operation.log and not operation.log.is_needed then
      rewrite(operation, 0)
    end
  end
end

return list_records
