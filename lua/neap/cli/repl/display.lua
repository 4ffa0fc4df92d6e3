-- The prompt's commands that show the world as tables. None of them changes what a tick computes.
local C = require("neap.base.native").C
local errors = require "neap.base.errors"
local evaluate = require "neap.cli.repl.evaluate"
local ffi = require "ffi"
local format = require "neap.inspect.format"
local groups = require "neap.data.groups"
local listings = require "neap.inspect.listings"
local patch_notes = require "neap.cli.patch_notes"
local records = require "neap.inspect.records"
local schemas = require "neap.data.schemas"
local subjects = require "neap.cli.repl.subjects"
local system_names = require "neap.systems.names"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local display = {}

local DEFAULT_ROWS, MOST_ROWS = 20, 100000
local MOST_LINKS = 10
local USES =
  "over read write with without optional any where lookup edit accumulate added changed removed emit consume on"

local function id_text(id) return ("%.0f"):format(id) end

local function read_listing(session, words)
  local limit = DEFAULT_ROWS
  words = (" " .. words):gsub("%s+limit%s+(%S+)$", function(count)
    limit = errors.whole(tonumber(count) or count, 1, MOST_ROWS, "the limit")
    return ""
  end)
  local names, condition = words:match "^(.-)%s+where%s+(.*)"
  names = names or words
  local listing = listings.new(session, names, limit)
  listing.test = condition and evaluate.test(session, condition)
  for name in (condition or ""):gmatch "%f[%w_.]e%.([%w_\128-\255]+)" do
    if
      name ~= "id"
      and not (listing.query.over and name:find "^[xyz]$")
      and not names:find("%f[^%s,]%-?" .. name .. "%f[%s,.%z]")
    then
      names = names .. " " .. name
    end
  end
  listings.add_words(session, listing, names)
  return listing
end

---@param session neap.Session
---@param words string
function display.list(session, words)
  local listing = read_listing(session, words)
  local ids, count = listings.match(session, listing, 0)
  local rows = { { listing.query.over and "cell" or "id", unpack(listings.headings(listing)) } }
  for i, id in ipairs(ids) do
    local label = type(id) == "table" and table.concat(id, ", ") or id_text(id)
    rows[i + 1] = { label, unpack(listings.cells(session, listing, id)) }
  end
  if ids[1] then format.rows(rows, listing.columns[1] and 1) end
  local all = listing.query.over and text.counted(count, "cell") or text.counted(count, "entity", "entities")
  text.say("%s", count == #ids and all or ("the first %s of %s; add limit N for more"):format(text.grouped(#ids), all))
  if #listing.columns > listings.MOST_COLUMNS then
    text.say("the first %d of %d fields; name others as Component.field", listings.MOST_COLUMNS, #listing.columns)
  end
end

local function add_fields(rows, schema, record, subject)
  if not schema.fields[1] then rows[#rows + 1] = { schema.name } end
  for _, field in ipairs(groups.leaves(subject.field or schema)) do
    local value = groups.value(record, field)
    if subject.index then
      local label, part = records.element(subject)
      local holder, key = records.slot(subject, value)
      rows[#rows + 1] = { label, format.element(part, holder and holder[key], format.FULL) }
    else
      rows[#rows + 1] = { field.path, format.field(field, value, format.FULL) }
    end
  end
end

local function add_links(rows, schema, label, ...)
  local items, count = {}, 0
  for other, payload in ... do
    count = count + 1
    if count <= MOST_LINKS then
      items[count] = id_text(other) .. (payload and " " .. format.element(schema, payload, format.FULL) or "")
    end
  end
  if count > MOST_LINKS then items[#items + 1] = ("… %s more"):format(text.grouped(count - MOST_LINKS)) end
  if count > 0 then rows[#rows + 1] = { schema.name .. label, table.concat(items, ", ") } end
end

---@param session neap.Session
---@param subject neap.Selection
function display.subject(session, subject)
  local world, id, rows = session.world, subject.id, {}
  for _, schema in ipairs(subject.schema and { subject.schema } or schemas.list(session.state, "component")) do
    local record = records.copy(session, schema, id, subject.at)
    if record then add_fields(rows, schema, record, subject) end
    if subject.schema and not record then errors.fail("entity %.0f has no %s", id, schema.name) end
  end
  for _, schema in ipairs(subject.schema and {} or schemas.list(session.state, "relation")) do
    add_links(rows, schema, " targets", world:targets(id, schema.name))
    if not schema.symmetric then add_links(rows, schema, " sources", world:sources(id, schema.name)) end
  end
  if not subject.schema then text.say("entity %.0f", id) end
  format.rows(rows)
end

local function add_patches(rows, entry)
  for _, note in ipairs(patch_notes.of(entry)) do
    rows[#rows + 1] = note
  end
end

local function show_schedule(entry)
  local rows = { { "schedule", entry.name }, { "state", entry.enabled and "on" or "off" } }
  for _, key in ipairs { "source", "pack" } do
    if entry[key] then rows[#rows + 1] = { key, entry[key] } end
  end
  add_patches(rows, entry)
  rows[#rows + 1] = { "members", table.concat(entry.members, " ") }
  local above = #rows
  for _, system in ipairs(entry.systems) do
    local row = rows[above + system.stage]
    rows[above + system.stage] = { "stage " .. system.stage, (row and row[2] .. " " or "") .. system.name }
  end
  format.rows(rows)
end

local function show_system(entry)
  if entry.members then return show_schedule(entry) end
  local rows = { { "system", entry.name }, { "state", entry.enabled and "on" or "off" } }
  for _, key in ipairs { "source", "pack", "phase", "kernel", "where", "why", "when", "order" } do
    if entry[key] then rows[#rows + 1] = { key, entry[key] } end
  end
  add_patches(rows, entry)
  if entry.every > 1 then rows[#rows + 1] = { "every", text.counted(entry.every, "tick") } end
  for _, key in ipairs(tables.sorted_keys(entry.uses)) do
    rows[#rows + 1] = { key, table.concat(entry.uses[key], " ") }
  end
  format.rows(rows)
end

local function field_types(schema)
  local items = {}
  for i, field in ipairs(schema.fields) do
    items[i] = field.name .. " " .. field.type .. (field.is_array and ("[%d]"):format(field.count) or "")
    if field.element then items[i] = items[i] .. " of " .. field.element.type end
  end
  return table.concat(items, ", ")
end

local function show_event(state, schema)
  text.say("event %s  %s", schema.name, field_types(schema))
  local seconds = ffi.new "double[1]"
  local count = C.neap_bridge_waiting(state.bridge, schema.id, seconds)
  if count > 0 then text.say("%s waiting; the first is due in %.9g s", text.grouped(count), seconds[0]) end
end

---@param session neap.Session
---@param words string
function display.show(session, words)
  local schema = session.state.schemas[words]
  local is_resource = schema and schema.kind == "resource"
  if not is_resource and session.state.declared[system_names.meant(session.state, words)] then
    return show_system(subjects.system(session, words))
  end
  if schema and schema.kind == "component" then return display.list(session, words) end
  if schema and schema.kind == "event" then return show_event(session.state, schema) end
  if schema and schema.kind == "grid" then
    local size = table.concat(schema.size, " x ") .. (schema.wrap and ", wrapping" or "")
    return text.say("grid %s  %s  %s", words, size, field_types(schema))
  end
  if schema and schema.kind ~= "resource" then return text.say("%s %s  %s", schema.kind, words, field_types(schema)) end
  display.subject(session, subjects.only(session, words))
end

---@param session neap.Session
function display.resources(session)
  local rows = {}
  for _, schema in ipairs(schemas.list(session.state, "resource")) do
    add_fields(rows, schema, records.copy(session, schema), {})
  end
  format.rows(rows[1] and rows or { { "there are no resources" } })
end

---@param session neap.Session
function display.components(session)
  local rows = { { "component", "entities", "fields" } }
  for i, schema in ipairs(schemas.list(session.state, "component")) do
    rows[i + 1] = { schema.name, text.grouped(session.world:count { with = { schema.name } }), field_types(schema) }
  end
  for _, grid in ipairs(schemas.list(session.state, "grid")) do
    rows[#rows + 1] = { grid.name, table.concat(grid.size, " x ") .. " cells", field_types(grid) }
  end
  format.rows(rows)
end

---@param session neap.Session
function display.systems(session)
  local rows = { { "system", "phase", "state", "uses" } }
  for i, entry in ipairs(subjects.plan(session)) do
    local uses = {}
    for key in USES:gmatch "%S+" do
      if entry.uses[key] then uses[#uses + 1] = key .. " " .. table.concat(entry.uses[key], " ") end
    end
    uses[#uses + 1] = entry.members and "schedule of " .. table.concat(entry.members, " ")
    uses[#uses + 1] = entry.patches and "patched by " .. patch_notes.owners(entry)
    local state = entry.name == session.place and "just ran" or entry.enabled and "on" or "off"
    rows[i + 1] = { entry.name, entry.phase or "(observer)", state, table.concat(uses, "; ") }
  end
  format.rows(rows)
end

return display
