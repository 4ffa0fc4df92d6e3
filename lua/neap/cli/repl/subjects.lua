-- Resolves the words of a prompt command to its subject: an entity, a cell, a component, a field or a system. Reading a
-- subject also works in a paused tick.
local errors = require "neap.base.errors"
local evaluate = require "neap.cli.repl.evaluate"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local names = require "neap.systems.names"
local schemas = require "neap.data.schemas"
local values = require "neap.data.values"

local subjects = {}

---@param session neap.Session
---@return neap.PlanEntry[]
function subjects.plan(session) return session.place and session.plan or session.world:plan() end

---A system's full name, found without making a plan, which would fail if the systems' order has a cycle.
---@param session neap.Session
---@param name string
---@return string
function subjects.system_name(session, name)
  local state = session.state
  local full = names.meant(state, name)
  if state.declared[full] then return full end
  errors.fail("there is no system %s%s", errors.show(name), errors.suggest(name, names.all(state)))
  return name
end

---@param session neap.Session
---@param name string
---@return neap.PlanEntry
function subjects.system(session, name)
  local entries = {}
  for _, entry in ipairs(subjects.plan(session)) do
    entries[entry.name] = entry
  end
  return entries[subjects.system_name(session, name)]
end

---The living entity of an id, or of a Lua variable that holds one.
---@param session neap.Session
---@param word string
---@return number
function subjects.entity(session, word)
  local stem = word:match "^[%a_\128-\255][%w_\128-\255-]*"
  if stem and rawequal(session.globals[stem], nil) then
    local schema = session.state.schemas[stem]
    if schema and schema.kind == "grid" then errors.fail("%s is a grid; name a cell, as in %s[3, 4]", stem, stem) end
    if schema then errors.fail("%s is a %s; an entity's id or a resource goes here", stem, schema.kind) end
    errors.fail("there is no resource or variable %s%s", stem, errors.suggest(stem, session.state.schemas))
  end
  local id = evaluate.value(session, word)
  if type(id) ~= "number" then errors.fail("an entity's id is a number, not %s", errors.show(id)) end
  if not session.world:alive(id) then errors.fail("entity %s is not alive; list shows those that are", id) end
  return id
end

---@class neap.Subject
---@field id number? an entity's; without one, `schema` is a resource or a grid
---@field at number[]? a cell's coordinates
---@field schema neap.Schema?
---@field field any a field or a group
---@field index integer? in an array or a list
---@field part any a member of the record at that index

---The field, group or list that a name such as "home.x" stands for.
---@param schema neap.Schema
---@param name string
---@return any
function subjects.member(schema, name)
  local member = groups.find(schema, name) or values.refuse_field(schema, name) --[[@as any]]
  local list = groups.find(schema, (member.fields and member.fields[1] or member).records or name) --[[@as any]]
  if list ~= member then errors.fail("%s is a list; name one record, as in %s[1]", list.path, list.path) end
  return member
end

local function read_path(subject, path)
  local name, index, part = path:match "^%.(.-)%[(%d+)%]%.?(.*)$"
  name = name or path:match "^%.(.*)"
  if not name then return subject end
  local field = subjects.member(subject.schema, name)
  subject.field, subject.index = field, tonumber(index)
  if not index then return subject end
  if not (field.is_array or field.is_list) then errors.fail("%s is not an array or a list", field.path) end
  if field.is_array and (subject.index < 1 or subject.index > field.count) then
    values.refuse_index(field, subject.index)
  end
  if part ~= "" then
    subject.part = groups.find(subject.schema, name .. "." .. part)
      or values.refuse_field(subject.schema, name .. "." .. part)
  end
  return subject
end

---What a subject with an index is called, and what describes it.
---@param subject neap.Subject
---@return string
---@return any
function subjects.element(subject)
  local field, part = subject.field, subject.part or subject.field
  return ("%s[%d]%s"):format(field.path, subject.index, part.path:sub(#field.path + 1)), part
end

---Where a subject with an index is in the value of its array or list: a table, if there is one, and a key.
---@param subject neap.Subject
---@param list table
---@return table?
---@return any
function subjects.slot(subject, list)
  ---@type any, any
  local holder, key = list, subject.index
  for depth = #subject.field.keys + 1, subject.part and #subject.part.keys or 0 do
    holder, key = holder and holder[key], subject.part.keys[depth]
  end
  return holder, key
end

local function read_cell(session, grid, brackets)
  local at = {}
  for code in (brackets:sub(2, -2) .. ","):gmatch "%s*(.-)%s*," do
    at[#at + 1] = evaluate.value(session, code)
  end
  if not session.world:cell(grid.name, unpack(at)) then
    errors.fail("%s%s is outside the grid, whose size is %s", grid.name, brackets, table.concat(grid.size, " x "))
  end
  return { schema = grid, at = at }
end

---Reads `ID`, `ID Component`, `ID Component.field[index]`, or a resource or `Grid[x, y]` in place of both id and
---component.
---@param session neap.Session
---@param words string
---@return neap.Subject
---@return string rest
function subjects.read(session, words)
  local grid, brackets, inner, after = words:match "^([^%s=[]*)(%b[])([^%s=]*)%s*(.*)"
  grid = session.state.schemas[grid]
  if grid and grid.kind == "grid" then return read_path(read_cell(session, grid, brackets), inner), after end
  local first, rest = words:match "^([^%s=]*)%s*(.*)"
  local name, path = first:match "^([^.]*)(.*)"
  local schema = session.state.schemas[name]
  if schema and schema.kind == "resource" then return read_path({ schema = schema }, path), rest end
  local subject = { id = subjects.entity(session, first) }
  if rest == "" then return subject, rest end
  name, path, rest = rest:match "^([^%s.=]*)([^%s=]*)%s*(.*)"
  subject.schema = schemas.find(session.state, name, "component")
  return read_path(subject, path), rest
end

---As subjects.read, but nothing may follow the subject.
---@param session neap.Session
---@param words string
---@return neap.Subject
function subjects.only(session, words)
  local subject, rest = subjects.read(session, words)
  if rest ~= "" then errors.fail("name one thing at a time; leave out %s", errors.show(rest)) end
  return subject
end

local function copy_of(member, view)
  if member.is_list then return handles.copy(view) end
  if not (member.members or member.is_array) then return view end
  local copy = {}
  for _, inner in ipairs(member.members or {}) do
    copy[inner.key] = copy_of(inner, view[inner.key])
  end
  for i = 1, #view do
    copy[i] = view[i]
  end
  return copy
end

---A plain copy of a resource or a cell, or of an entity's component if it has that.
---@param session neap.Session
---@param schema neap.Schema
---@param id number?
---@param at number[]?
---@return table?
function subjects.record(session, schema, id, at)
  if at then return copy_of(schema, session.world:cell(schema.name, unpack(at))) end
  if id then return (session.world:get(id, schema.name)) end
  return copy_of(schema, session.world.res[schema.name])
end

return subjects
