-- Finds the values that can't be saved, such as coroutines and userdata, and reports where they are.
local baseline = require "neap.variables.baseline"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local paths = require "neap.base.paths"
local reach = require "neap.code.reach"
local PLAIN = require("neap.base.tables").PLAIN

local unsaved = {}

local MOST_LINES = 50
local NOUNS = {
  ["function"] = "an iterator or another C function",
  thread = "a coroutine",
  userdata = "a userdata",
  cdata = "FFI data",
  table = "a table of Neap's or of Lua's own",
}

local function thread_of(value)
  local inner = type(value) == "function" and not reach.is_open(value) and reach.upvalue(value, 1)
  return type(inner) == "thread" and inner or value
end

---Whether a value is a coroutine, or the function that `coroutine.wrap` has made of one.
---@param value any
---@return boolean
function unsaved.is_coroutine(value) return type(thread_of(value)) == "thread" end

local function describe(value)
  if not (type(value) == "function" and reach.is_open(value)) then return NOUNS[type(thread_of(value))] end
  local info = debug.getinfo(value, "S")
  local words = "a function that declaring did not make (%s:%d); make it once, and keep its data beside it"
  return words:format(paths.name(info.short_src), info.linedefined)
end

---Whether a value is a table whose entries can be saved.
---@param value any
---@return boolean
function unsaved.is_data(value) return type(value) == "table" and reach.is_data(value) and not library.names[value] end

---Whether a save may stand for a value by its name. A damaged one must not be able to hand a script `os.execute`.
---@param value any
---@return boolean
function unsaved.may_name(value)
  if library.names[value] then return not library.reaches_outside(value) end
  return type(value) ~= "function" or reach.is_open(value) or thread_of(value) ~= value
end

---@class neap.Notes
---@field lines string[]
---@field reported table<any, table<string, true>>

---@return neap.Notes
function unsaved.notes() return { lines = {}, reported = {} } end

---Adds a line, unless there is one for this owner and this kind of value.
---@generic T
---@param notes neap.Notes
---@param owner any
---@param value any
---@param show fun(place: T): string
---@param place T
function unsaved.note(notes, owner, value, show, place)
  local reported, lines = notes.reported[owner] or {}, notes.lines
  if reported[type(value)] or #lines > MOST_LINES then return end
  notes.reported[owner], reported[type(value)] = reported, true
  local line = ("not saved: %s, which holds %s"):format(show(place), describe(value)):gsub("%c", "?")
  lines[#lines + 1] = #lines == MOST_LINES and "not saved: more than these" or line
end

local function has_changed(name)
  local thread = thread_of(name.value)
  if type(thread) ~= "thread" then return name.bytes ~= baseline.bytes_of(name.value) end
  return coroutine.status(thread) ~= "suspended" or debug.getinfo(thread, 0, "l") ~= nil
end

---Notes each coroutine, iterator, file, buffer and FFI array that declaring made, and that has changed inside.
---@param notes neap.Notes
---@param base neap.Baseline
function unsaved.note_changed(notes, base)
  for _, name in ipairs(base.opaque) do
    if has_changed(name) then unsaved.note(notes, name, name.value, names.show, name) end
  end
end

local function each_member(map, visit)
  for key, value in next, map do
    visit(key, map)
    visit(value, map)
  end
  local meta = debug.getmetatable(map)
  if not marks.engine[meta] then visit(meta, map) end
end

---Propagates the verdict of each table that holds something unsavable to the tables in `maps` that lead to it.
local function spread(verdicts, maps, tainted)
  local holders = {}
  local function note(value, holder)
    if type(value) ~= "table" then return end
    holders[value] = holders[value] or {}
    table.insert(holders[value], holder)
  end
  for _, map in ipairs(maps) do
    each_member(map, note)
  end
  for _, map in ipairs(tainted) do
    for _, holder in ipairs(holders[map] or {}) do
      if not verdicts[holder] then
        verdicts[holder], tainted[#tainted + 1] = verdicts[map], holder
      end
    end
  end
end

---Returns a function that searches an object, at any depth, for a value that can't be saved. That returns the value in
---a list, or false. Results are cached, so each table is searched once over all calls.
---@param base neap.Baseline
---@return fun(root: any): table|false
function unsaved.finder(base)
  -- For each table that has been met: false if it is plain, and what it leads to if not.
  local verdicts, queue, tainted = {}, {}, {}
  local function judge(value)
    if PLAIN[type(value)] then return false end
    if verdicts[value] ~= nil then return verdicts[value] end
    local is_named = base.names[value] or base.carried_names[value] or library.names[value]
    if is_named and unsaved.may_name(value) then return false end
    if not unsaved.is_data(value) then return { value } end
    if not (marks.transient[value] or marks.weakness(value)) then
      verdicts[value], queue[#queue + 1] = false, value
    end
    return false
  end
  local function look(value, holder)
    local found = judge(value)
    if found and not verdicts[holder] then
      verdicts[holder], tainted[#tainted + 1] = found, holder
    end
  end
  return function(root)
    local found = judge(root)
    if not queue[1] then return found end
    for _, map in ipairs(queue) do
      each_member(map, look)
    end
    if tainted[1] then spread(verdicts, queue, tainted) end
    queue, tainted = {}, {}
    return verdicts[root]
  end
end

return unsaved
