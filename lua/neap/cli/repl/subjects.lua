-- Resolves the words of a prompt command to its subject: an entity, a cell, a component, a field or a system. Reading a
-- subject also works in a paused tick.
local errors = require "neap.base.errors"
local evaluate = require "neap.cli.repl.evaluate"
local names = require "neap.systems.names"
local records = require "neap.inspect.records"
local schemas = require "neap.data.schemas"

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
---@return neap.Selection
---@return string rest
function subjects.read(session, words)
  local grid, brackets, inner, after = words:match "^([^%s=[]*)(%b[])([^%s=]*)%s*(.*)"
  grid = session.state.schemas[grid]
  if grid and grid.kind == "grid" then return records.narrow(read_cell(session, grid, brackets), inner), after end
  local first, rest = words:match "^([^%s=]*)%s*(.*)"
  local name, path = first:match "^([^.]*)(.*)"
  local schema = session.state.schemas[name]
  if schema and schema.kind == "resource" then return records.narrow({ schema = schema }, path), rest end
  local subject = { id = subjects.entity(session, first) }
  if rest == "" then return subject, rest end
  name, path, rest = rest:match "^([^%s.=]*)([^%s=]*)%s*(.*)"
  subject.schema = schemas.find(session.state, name, "component")
  return records.narrow(subject, path), rest
end

---As subjects.read, but nothing may follow the subject.
---@param session neap.Session
---@param words string
---@return neap.Selection
function subjects.only(session, words)
  local subject, rest = subjects.read(session, words)
  if rest ~= "" then errors.fail("name one thing at a time; leave out %s", errors.show(rest)) end
  return subject
end

return subjects
