-- The prompt's `watch` command. A watch keeps a copy of an entity or a resource, and compares it after each system and
-- sync point, so any difference can be blamed on what has just run.
local format = require "neap.inspect.format"
local groups = require "neap.data.groups"
local records = require "neap.inspect.records"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local watches = {}

---@class neap.Watch: neap.Selection
---@field label string
---@field records table<string, table> the components, or the resource, by name
---@field links table<string, table<number, table>> the payloads, by relation and target

-- The most changes shown for one typed line. Later ones are only counted, but a despawn is always shown.
local MOST_SHOWN = 100

---@param subject neap.Selection
---@return string
function watches.label(subject)
  local path = subject.field and subject.field.path or subject.schema and subject.schema.name
  if subject.index then path = records.element(subject) end
  if subject.at then
    local name = subject.schema.name
    return ("%s[%s]%s"):format(name, table.concat(subject.at, ", "), assert(path):sub(#name + 1))
  end
  if not subject.id then return path or "" end
  return ("entity %.0f%s"):format(subject.id, path and " " .. path or "")
end

local function same(field, a, b)
  if not (field.members and a and b) then
    return rawequal(a, b) or type(a) == "number" and type(b) == "number" and a ~= a and b ~= b
  end
  for _, member in ipairs(field.members) do
    if not same(member, a[member.key], b[member.key]) then return false end
  end
  return true
end

local function compare_element(field, label, old, new, report)
  if same(field, old, new) then return end
  local from, to = format.element(field, old, format.CELL), format.element(field, new, format.CELL)
  local got_id = format.is_placeholder(field, old) and not format.is_placeholder(field, new)
  report(("changed %s from %s to %s"):format(label, from, to), got_id and "the sync point" or nil)
end

local function compare_fields(watch, schema, old, new, report, suffix)
  local watched = not watch.field and schema or groups.find(schema, watch.field.name)
  for _, field in ipairs(watched and groups.leaves(watched) or {}) do
    local before, after = groups.value(old, field), groups.value(new, field)
    local is_many = field.is_array or field.is_list
    if not is_many then compare_element(field, field.path .. suffix, before, after, report) end
    is_many = is_many and type(before) == "table"
    if is_many and watch.index then
      local label, part = records.element(watch)
      local was, key = records.slot(watch, before)
      local now = records.slot(watch, after)
      compare_element(part, label .. suffix, was and was[key], now and now[key], report)
    end
    for i = 1, is_many and not watch.index and (field.is_list and math.max(#before, #after) or field.count) or 0 do
      if not same(field, before[i], after[i]) then
        compare_element(field, ("%s[%d]%s"):format(field.path, i, suffix), before[i], after[i], report)
      end
    end
  end
end

local function contents(schema, record)
  return schema.fields[1] and " " .. format.field(schema, record, format.CELL) or ""
end

local function compare_record(session, watch, schema, report)
  local old, new = watch.records[schema.name], records.copy(session, schema, watch.id, watch.at)
  watch.records[schema.name] = new
  if old and new then return compare_fields(watch, schema, old, new, report, "") end
  if new then report("added " .. schema.name .. contents(schema, new)) end
  if old then report("removed " .. schema.name) end
end

local function compare_links(session, watch, schema, report)
  local old, new, order = watch.links[schema.name] or {}, {}, {}
  for target, payload in session.world:targets(watch.id, schema.name) do
    new[target], order[#order + 1] = payload or {}, target
  end
  watch.links[schema.name] = new
  for _, target in ipairs(tables.sorted_keys(old)) do
    if not new[target] then report(("removed the link %s %.0f"):format(schema.name, target)) end
  end
  for _, target in ipairs(order) do
    if old[target] then
      compare_fields(watch, schema, old[target], new[target], report, (" of the link to %.0f"):format(target))
    else
      report(("added the link %s %.0f%s"):format(schema.name, target, contents(schema, new[target])))
    end
  end
end

local function compare(session, watch, report)
  if watch.schema then
    local schema = session.state.schemas[watch.schema.name]
    if not (schema and schema.kind == watch.schema.kind) then return end
    -- A reload may have left the cell outside its grid.
    if watch.at and not (#watch.at == #schema.size and session.world:cell(schema.name, unpack(watch.at))) then
      return
    end
    return compare_record(session, watch, schema, report)
  end
  for _, schema in ipairs(schemas.list(session.state)) do
    if schema.kind == "component" then compare_record(session, watch, schema, report) end
    if schema.kind == "relation" then compare_links(session, watch, schema, report) end
  end
end

-- Names the dead target of a relation, to explain a despawn by cascade.
local function cascade_cause(session, watch)
  for _, schema in ipairs(schemas.list(session.state, "relation")) do
    for _, target in ipairs(tables.sorted_keys(watch.links[schema.name] or {})) do
      if not session.world:alive(target) then return (", along with its %s target %.0f"):format(schema.name, target) end
    end
  end
  return ""
end

---Reports each change since the last check, and blames it on `culprit`.
---@param session neap.Session
---@param tick number
---@param culprit string
function watches.look(session, tick, culprit)
  local kept = {}
  for _, watch in ipairs(session.watches) do
    local function say(what, who)
      local entity = watch.id and (", entity %.0f"):format(watch.id)
        or watch.at and ", cell " .. table.concat(watch.at, ", ")
        or ""
      text.say("tick %.0f%s: %s %s", tick, entity, who or culprit, what)
    end
    if watch.id and not session.world:alive(watch.id) then
      session.changes = session.changes + 1
      say("despawned it" .. cascade_cause(session, watch))
    else
      kept[#kept + 1] = watch
      compare(session, watch, function(what, who)
        session.changes = session.changes + 1
        if session.changes <= MOST_SHOWN then return say(what, who) end
        session.unshown = (session.unshown or 0) + 1
      end)
    end
  end
  session.watches = kept
end

---Updates the watches' copies without reporting anything.
---@param session neap.Session
function watches.refresh(session)
  for _, watch in ipairs(session.watches) do
    watch.records, watch.links = {}, {}
    if not watch.id or session.world:alive(watch.id) then compare(session, watch, function() end) end
  end
end

---@param session neap.Session
function watches.look_between(session)
  watches.look(session, session.world.tick + (session.place and 1 or 0), "the prompt")
end

---@param session neap.Session
function watches.end_line(session)
  local ok, problem = pcall(watches.look_between, session)
  if not ok then format.warn(tostring(problem)) end
  if session.unshown then
    text.say("… and %s; watch one field to see fewer", text.counted(session.unshown, "more change"))
  end
  session.changes, session.unshown = 0, nil
end

---Ends the watches whose labels are this one, or narrower. With none, all.
---@param session neap.Session
---@param label string?
---@return integer ended
function watches.remove(session, label)
  local kept, count = {}, #session.watches
  for _, watch in ipairs(session.watches) do
    local rest = label and watch.label:sub(1, #label) == label and watch.label:sub(#label + 1)
    if label and not (rest and (rest == "" or rest:find "^[ .[]")) then kept[#kept + 1] = watch end
  end
  session.watches = kept
  return count - #kept
end

---@param session neap.Session
---@param subject neap.Selection
function watches.add(session, subject)
  local watch = subject --[[@as neap.Watch]]
  watch.label, watch.records, watch.links = watches.label(subject), {}, {}
  watches.remove(session, watch.label)
  compare(session, watch, function() end)
  table.insert(session.watches, watch)
end

return watches
