-- The page's table of entities, and the fields of one entity, resource or cell. Typed values are parsed, and never run.
local errors = require "neap.base.errors"
local format = require "neap.inspect.format"
local groups = require "neap.data.groups"
local listings = require "neap.inspect.listings"
local records = require "neap.inspect.records"
local schemas = require "neap.data.schemas"
local text = require "neap.base.text"
local where = require "neap.access.where"

local entities = {}

local DEFAULT_ROWS, MOST_ROWS, MOST_ELEMENTS, MOST_LINKS = 50, 200, 32, 50
local BOOLEANS = { ["true"] = true, ["false"] = false }
local NO_ENTITY = { [""] = true, none = true, ["nil"] = true }

local function whole(given, low, high, what)
  return errors.whole(type(given) == "string" and tonumber(given) or given, low, high, what)
end

-- ---- The table ----

---Cuts at each `and` that is outside quotes.
local function conditions_of(words)
  local list, from = {}, 1
  local masked = words:gsub('%b""', function(quoted) return ("_"):rep(#quoted) end)
  local joiner = masked:match "%s(or)%s" or masked:match "&&" or masked:match "||"
  if joiner then errors.fail("a filter has no `%s`; its conditions can only be joined by `and`", joiner) end
  for start, after in masked:gmatch "()%s+and%s+()" do
    list[#list + 1], from = words:sub(from, start - 1), after
  end
  list[#list + 1] = words:sub(from)
  for i, condition in ipairs(list) do
    list[i] = condition:gsub("^e%.(%S+%.)", "%1")
  end
  return list
end

local function has_word(words, name)
  return (" " .. words:gsub("[,.]", " ") .. " "):find(" " .. name .. " ", 1, true) ~= nil
end

---Puts its component before a field that is named alone. One that the filter lists comes before any other.
local function in_full(state, words, path)
  if state.schemas[path:match "^[^.]*"] then return path end
  local listed, all = {}, {}
  for _, schema in ipairs(schemas.list(state)) do
    if (schema.kind == "component" or schema.kind == "grid") and groups.find(schema, path) then
      all[#all + 1] = schema.name .. "." .. path
      listed[#listed + 1] = has_word(words, schema.name) and all[#all] or nil
    end
  end
  local meant = listed[1] and listed or all
  if meant[2] then errors.fail("%s could be %s; write the one that you mean", path, table.concat(meant, " or ")) end
  return meant[1] or path
end

local function condition_in_full(state, words, condition)
  local start = condition:match "^not%s+" or ""
  return start .. condition:sub(#start + 1):gsub("^[^%s<>=~![]+", function(path) return in_full(state, words, path) end)
end

local MOST_FILTER_BYTES = 1000

local function read_filter(server, filter, limit)
  if #filter > MOST_FILTER_BYTES then errors.fail("a filter may have at most %d bytes", MOST_FILTER_BYTES) end
  local words, tests = (" " .. filter):match "^(.-)%swhere%s+(.-)%s*$"
  -- A condition by itself needs no `where`.
  if not tests and filter:find "[<>=]" then
    words, tests = "", filter:match "^%s*(.-)%s*$"
  end
  words, tests = words or filter, tests and conditions_of(tests)
  words = words:gsub("[^%s,]+", function(word) return in_full(server.state, words, word) end)
  for i, condition in ipairs(tests or {}) do
    tests[i] = condition_in_full(server.state, words, condition)
  end
  for _, name in ipairs(where.names(tests)) do
    if server.state.schemas[name] and not has_word(words, name) then words = words .. " " .. name end
  end
  local listing = listings.new(server, words, limit)
  listings.add_words(server, listing, words)
  listing.query.where = tests
  return listing
end

---@param server neap.Server
---@param query table
---@return table
function entities.list(server, query)
  local offset, limit = whole(query.offset or 0, 0, 2 ^ 53, "offset"), query.limit or DEFAULT_ROWS
  local wanted = tonumber((query.filter or ""):match "^#?(%d+)$" or "")
  local listing = read_filter(server, not wanted and query.filter or "", whole(limit, 1, MOST_ROWS, "limit"))
  local ids, total = {}, 0
  if not wanted then
    ids, total = listings.match(server, listing, offset)
  elseif server.world:alive(whole(wanted, 0, 2 ^ 53, "an id")) then
    ids, total = { offset == 0 and wanted or nil }, 1
  end
  local rows, grid = {}, listing.query.over
  for i, id in ipairs(ids) do
    rows[i] = grid and { grid = grid, at = id } or { id = id }
    rows[i].cells = listings.cells(server, listing, id, format.BARE_CELL)
  end
  return { total = total, offset = offset, columns = listings.headings(listing), rows = rows }
end

-- ---- Fields ----

local function describe_value(server, name, field, value)
  local kind = (field.element or field).type or "record"
  local entry = { name = name, type = kind, text = format.element(field, value, format.BARE_FULL) }
  entry.editable = kind ~= "object" and kind ~= "record"
  if kind == "enum" then
    entry.text, entry.choices = value, (field.element or field).names
  elseif kind == "string" then
    entry.editable = #value <= format.FULL.bytes and text.printable(value) == value
    entry.text = entry.editable and value or entry.text
  elseif kind == "entity" and not format.is_placeholder(field, value) then
    entry.entity = value and server.world:alive(value) and value or nil
  end
  return entry
end

local function add_elements(server, fields, field, list)
  local count = field.is_list and #list or field.count
  if count == 0 or count > MOST_ELEMENTS then
    fields[#fields + 1] = { name = field.name, type = "list", text = text.counted(count, "element"), editable = false }
  end
  for i = 1, math.min(count, MOST_ELEMENTS) do
    for _, part in ipairs(field.members and field.fields or { field }) do
      local subject = { field = field, index = i, part = field.members and part }
      local holder, key = records.slot(subject, list)
      local name = ("%s[%d]%s"):format(field.name, i, part.name:sub(#field.name + 1))
      fields[#fields + 1] = describe_value(server, name, part, holder and holder[key])
    end
  end
end

local function describe_record(server, schema, record)
  local fields = {}
  for _, field in ipairs(groups.leaves(schema)) do
    local value = groups.value(record, field)
    if field.is_array or field.is_list then
      add_elements(server, fields, field, value)
    else
      fields[#fields + 1] = describe_value(server, field.name, field, value)
    end
  end
  return { name = schema.name, fields = fields }
end

local function add_links(links, relation, direction, ...)
  local ends, total = {}, 0
  for id, payload in ... do
    total = total + 1
    if total <= MOST_LINKS then
      ends[total] = { id = id, text = payload and format.element(relation, payload, format.FULL) or nil }
    end
  end
  if total > 0 then
    links[#links + 1] = { relation = relation.name, direction = direction, total = total, ends = ends }
  end
end

---@param server neap.Server
---@param query table
---@return table
function entities.entity(server, query)
  local world, id = server.world, whole(query.id, 0, 2 ^ 53, "id")
  local entity = { id = id, alive = world:alive(id), components = {}, links = {} }
  if not entity.alive then return entity end
  for _, schema in ipairs(schemas.list(server.state, "component")) do
    local record = records.copy(server, schema, id)
    if record then table.insert(entity.components, describe_record(server, schema, record)) end
  end
  for _, relation in ipairs(schemas.list(server.state, "relation")) do
    add_links(entity.links, relation, "out", world:targets(id, relation.name))
    if not relation.symmetric then add_links(entity.links, relation, "in", world:sources(id, relation.name)) end
  end
  return entity
end

---@param server neap.Server
---@return table
function entities.resources(server)
  local list = {}
  for i, schema in ipairs(schemas.list(server.state, "resource")) do
    list[i] = describe_record(server, schema, records.copy(server, schema))
  end
  return { resources = list }
end

local function read_cell(server, given)
  local grid, at, listed = schemas.find(server.state, errors.name(given.grid, "grid"), "grid"), {}, given.at
  if type(listed) == "string" then
    listed = { listed:match "^([^,]*),([^,]*),?(.*)$" }
  end
  errors.expect(listed, "table", "at")
  for i, size in ipairs(grid.size) do
    at[i] = whole(listed[i], 0, size - 1, "a coordinate of " .. grid.name)
  end
  return { schema = grid, at = at }
end

---@param server neap.Server
---@param query table
---@return table
function entities.cell(server, query)
  local subject = read_cell(server, query)
  return describe_record(server, subject.schema, records.copy(server, subject.schema, nil, subject.at))
end

---The field that a request names, of an entity, a resource or a cell.
---@param server neap.Server
---@param given table
---@return neap.Selection
function entities.subject(server, given)
  local subject = given.grid and read_cell(server, given) or {}
  if given.resource then
    subject.schema = schemas.find(server.state, errors.name(given.resource, "resource"), "resource")
  elseif not given.grid then
    subject.id = whole(given.id, 0, 2 ^ 53, "id")
    subject.schema = schemas.find(server.state, errors.name(given.component, "component"), "component")
  end
  return records.narrow(subject, "." .. errors.name(given.field, "field"))
end

---The subject's value as text, which differs if the value does.
---@param server neap.Server
---@param subject neap.Selection
---@return string? text nil if the entity is dead, or lacks the component
function entities.text_of(server, subject)
  local is_there = not subject.id or server.world:alive(subject.id)
  local record = is_there and records.copy(server, subject.schema, subject.id, subject.at)
  if not record then return nil end
  local value = groups.value(record, subject.field)
  if not subject.index then return format.field(subject.field, value, format.BARE_FULL) end
  local holder, key = records.slot(subject, value)
  return format.element(subject.part or subject.field, holder and holder[key], format.BARE_FULL)
end

local function parse(server, subject, typed)
  local field = subject.part or subject.field
  local kind, word = (field.element or field).type, typed:match "^%s*(.*%S)" or ""
  if field.members or kind == "object" or (field.is_array or field.is_list) and not subject.index then
    errors.fail("%s can't be typed; edit a number, a name or a string", field.path)
  end
  if kind == "string" then return typed end
  if kind == "enum" then return word end
  if kind == "entity" and NO_ENTITY[word] then return nil end
  ---@type any
  local value = tonumber(kind == "entity" and word:match "^#(.*)" or word)
  if kind == "bool" then value = BOOLEANS[word] end
  if kind == "entity" and value and not server.world:alive(whole(value, 0, 2 ^ 53, "an id")) then
    errors.fail("there is no entity %.0f; give the id of one that is alive, or none", value)
  end
  if value ~= nil then return value end
  local wanted = kind == "bool" and "true or false" or kind == "entity" and "an id, or none" or "a number, such as 2.5"
  errors.fail("%s takes %s, not %s", field.path, wanted, errors.show(typed))
end

---@param server neap.Server
---@param given table
function entities.set(server, given)
  local subject = entities.subject(server, given)
  if subject.id and not server.world:alive(subject.id) then errors.fail("entity %.0f is not alive", subject.id) end
  errors.expect(given.value, "string", "value")
  records.write(server, subject, parse(server, subject, given.value))
end

return entities
