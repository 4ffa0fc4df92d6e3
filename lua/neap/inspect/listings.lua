-- A table of entities or cells, chosen by words such as `Life -Frozen Position.x`.
local errors = require "neap.base.errors"
local format = require "neap.inspect.format"
local groups = require "neap.data.groups"
local records = require "neap.inspect.records"
local schemas = require "neap.data.schemas"

---@class neap.Listing
---@field query table
---@field columns { component: string, field: neap.Member }[]
---@field limit integer of its rows
---@field test (fun(e: any): any)?

local listings = { MOST_COLUMNS = 24 }

---One with no columns yet, which is of cells if the first word names a grid.
---@param session neap.Inspected
---@param words string
---@param limit integer
---@return neap.Listing
function listings.new(session, words, limit)
  local grid = session.state.schemas[words:match "[^%s,.]+"]
  local over = grid and grid.kind == "grid" and grid.name or nil
  return { query = { read = {}, over = over, without = not over and {} or nil }, columns = {}, limit = limit }
end

---@param session neap.Inspected
---@param listing neap.Listing
---@param words string
function listings.add_words(session, listing, words)
  for word in words:gmatch "[^%s,]+" do
    local minus, name, field = word:match "^(%-?)([^.]*)%.?(.*)"
    local schema = schemas.find(session.state, name, listing.query.over and "grid" or "component")
    if listing.query.over and minus ~= "" then
      errors.fail("every cell has all of a grid's fields; leave out %s", word)
    end
    table.insert(minus == "" and listing.query.read or listing.query.without, name)
    local only = field ~= "" and records.member(schema, field)
    for _, each in ipairs(minus == "" and groups.leaves(only or schema) or {}) do
      table.insert(listing.columns, { component = name, field = each })
    end
  end
end

local ENOUGH = {}

---The ids, or coordinates of cells, that match after the first `skipped`, and how many do in all.
---@param session neap.Inspected
---@param listing neap.Listing
---@param skipped integer
---@return (number|number[])[]
---@return integer
function listings.match(session, listing, skipped)
  local ids, count, query = {}, 0, listing.query
  local over = session.state.schemas[query.over]
  local must_count = listing.test or over and query.where
  local ok, problem = pcall(session.world.each, session.world, query, function(e)
    if listing.test and not listing.test(e) then return end
    count = count + 1
    if count > skipped + listing.limit then
      if not must_count then error(ENOUGH) end
    elseif count > skipped then
      ids[count - skipped] = over and { e.x, e.y, over.size[3] and e.z } or e.id
    end
  end)
  if not ok and problem ~= ENOUGH then error(problem, 0) end
  if must_count then return ids, count end
  if over then return ids, over.size[1] * over.size[2] * (over.size[3] or 1) end
  return ids, session.world:count { with = query.read, without = query.without, where = query.where }
end

---@param listing neap.Listing
---@return string[]
function listings.headings(listing)
  local headings = { "components" }
  for i = 1, math.min(#listing.columns, listings.MOST_COLUMNS) do
    headings[i] = listing.columns[i].field.path
  end
  return headings
end

local function component_names(session, id)
  local names = {}
  for _, schema in ipairs(schemas.list(session.state, "component")) do
    if session.world:has(id, schema.name) then names[#names + 1] = schema.name end
  end
  return table.concat(names, " ")
end

---The texts under those headings, for one match.
---@param session neap.Inspected
---@param listing neap.Listing
---@param id any
---@param room neap.Room?
---@return string[]
function listings.cells(session, listing, id, room)
  local cells, copies, at = {}, {}, type(id) == "table" and id or nil
  if not listing.columns[1] then return { at and "" or component_names(session, id) } end
  for i = 1, math.min(#listing.columns, listings.MOST_COLUMNS) do
    local name, field = listing.columns[i].component, listing.columns[i].field
    copies[name] = copies[name] or records.copy(session, session.state.schemas[name], id, at)
    cells[i] = format.field(field, groups.value(copies[name], field), room or format.CELL)
  end
  return cells
end

return listings
