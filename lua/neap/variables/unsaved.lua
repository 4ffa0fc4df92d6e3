-- What can't be saved: telling it, and saying where it is.
local baseline = require "neap.variables.baseline"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local reach = require "neap.code.reach"
local PLAIN = require("neap.base.tables").PLAIN

local unsaved = {}

local MOST_LINES = 50
local NOUNS = {
  ["function"] = "a function that declaring did not make",
  thread = "a coroutine",
  userdata = "a userdata",
  cdata = "FFI data",
  table = "a table of Neap's or of Lua's own",
}

local function thread_of(value)
  local inner = type(value) == "function" and not reach.is_open(value) and select(2, debug.getupvalue(value, 1))
  return type(inner) == "thread" and inner or value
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
---@field told table<any, table<string, true>>

---@return neap.Notes
function unsaved.notes() return { lines = {}, told = {} } end

---Adds a line, unless there is one for this owner and this kind of value.
---@generic T
---@param notes neap.Notes
---@param owner any
---@param value any
---@param show fun(place: T): string
---@param place T
function unsaved.note(notes, owner, value, show, place)
  local told, lines = notes.told[owner] or {}, notes.lines
  if told[type(value)] or #lines > MOST_LINES then return end
  notes.told[owner], told[type(value)] = told, true
  lines[#lines + 1] = #lines == MOST_LINES and "not saved: more than these"
    or ("not saved: %s, which holds %s"):format(show(place):gsub("%c", "?"), NOUNS[type(thread_of(value))])
end

local function has_changed(name)
  if type(name.value) == "cdata" then return name.bytes ~= baseline.bytes_of(name.value) end
  local thread = thread_of(name.value)
  return coroutine.status(thread) ~= "suspended" or debug.getinfo(thread, 0, "l") ~= nil
end

---Notes each coroutine and FFI array that declaring made, and that has changed inside.
---@param notes neap.Notes
---@param base neap.Baseline
function unsaved.note_changed(notes, base)
  for _, name in ipairs(base.opaque) do
    if has_changed(name) then unsaved.note(notes, name, name.value, names.show, name) end
  end
end

---A function that finds the first thing in an object, at any depth, that can't be saved. It gives that in a list.
---@param base neap.Baseline
---@return fun(root: any): table|false
function unsaved.finder(base)
  local function is_named(value)
    return (base.names[value] or base.carried_names[value] or library.names[value]) and unsaved.may_name(value)
  end
  -- For each table: false if it is plain, what it leads to if not, and during a search the table that led to it.
  local verdicts, finders, queue = {}, {}, {}
  local count, found, finder
  local function look(value, holder)
    if found or PLAIN[type(value)] or finders[value] or verdicts[value] == false or is_named(value) then return end
    found, finder = verdicts[value] or not unsaved.is_data(value) and { value }, holder
    if found or marks.is_transient(value) then return end
    count = count + 1
    queue[count], finders[value] = value, holder
  end
  return function(root)
    count, found = 0, false
    look(root, true)
    local done = 0
    while done < count and not found do
      done = done + 1
      local map, meta = queue[done], debug.getmetatable(queue[done])
      for key, value in next, map do
        look(key, map)
        look(value, map)
      end
      if not marks.engine[meta] then look(meta, map) end
    end
    while found and finder ~= true do
      verdicts[finder], finder = found, finders[finder]
    end
    for i = 1, count do
      finders[queue[i]] = nil
      if not found then verdicts[queue[i]] = false end
    end
    return found
  end
end

return unsaved
