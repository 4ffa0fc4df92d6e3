-- Copies fields of entities, links and grids into the arrays of Python's frames.
local C = require("neap.base.native").C
local csv = require "neap.base.csv"
local data_tables = require "neap.access.data_tables"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local grids = require "neap.access.grids"
local groups = require "neap.data.groups"
local loops = require "neap.access.loops"
local queries = require "neap.access.queries"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local table_rows = require "neap.cli.table_rows"
local values = require "neap.data.values"
local where = require "neap.access.where"

local frames = {}

local ID_BYTES = 8
local BY_SIZE = { "uint8_t *", "uint16_t *", [4] = "uint32_t *", [8] = "uint64_t *" }

---The schema, and the field, list or group if there is one, that a name such as "Unit.home.x" stands for.
---@param state neap.State
---@param path string
---@param kind string
---@return neap.Schema
---@return any member the schema itself for a name with no dot
function frames.find(state, path, kind)
  local owner, name = errors.name(path, "a name"):match "^([^.]*)%.(.*)$"
  local schema = schemas.find(state, owner or path, kind)
  if not name then return schema, schema end
  local member = groups.find(schema, name) or values.refuse_field(schema, name) --[[@as any]]
  if member.records then errors.fail("%s is in a list; name %s.%s", path, schema.name, member.records) end
  return schema, member
end

---Describes each field and list that a name covers.
---@param world neap.World
---@param path string
---@param kind string
---@return { path: string, type: string, count: integer, names: string[] }[]
function frames.layout(world, path, kind)
  local _, covering = frames.find(states.open(world, "frame"), path, kind)
  local layout = {}
  for i, member in ipairs(groups.leaves(covering)) do
    local count = member.is_array and member.count or 0
    layout[i] = { path = member.path, type = member.is_list and "list" or member.type, count = count }
    layout[i].names = member.names or {}
  end
  return layout
end

local function size_of(field) return ffi.sizeof(field_types.of(field).ctype) * field.count end

local function gather(to, from, size, picks, count)
  if BY_SIZE[size] then
    to, from = ffi.cast(BY_SIZE[size], to), ffi.cast(BY_SIZE[size], from)
    for i = 0, count - 1 do
      to[i] = from[picks[i]]
    end
    return
  end
  for i = 0, count - 1 do
    ffi.copy(to + i * size, from + picks[i] * size, size)
  end
end

local function repeat_value(to, from, size, count)
  ffi.copy(to, from, size)
  local done = 1
  while done < count do
    ffi.copy(to + done * size, to, math.min(done, count - done) * size)
    done = done * 2
  end
end

---Copies the cursor's slice of each column to row `done` and on, and returns how many rows that was.
local function copy_slice(cursor, columns, done, room, picks)
  local count = picks and cursor.last_pick + 1 or cursor.last - cursor.row + 1
  assert(done + count <= room, "the frame has more rows than were counted")
  for _, column in ipairs(columns) do
    local size = column.size
    local to = column.to + done * size
    local from = ffi.cast("uint8_t *", column.at and cursor.columns[column.at] or cursor.entities)
    if column.is_shared then
      repeat_value(to, from, size, count)
    elseif picks then
      gather(to, from, size, cursor.picks, count)
    else
      ffi.copy(to, from + cursor.row * size, count * size)
    end
  end
  return count
end

---Copies the ids and fields of a query's matches, in row order.
---@param world neap.World
---@param query table whose `with` has the fields' components
---@param count integer of the matches
---@param ids any the address of room for them
---@param targets table<string, any> such addresses, by the fields' paths
function frames.copy_rows(world, query, count, ids, targets)
  local state = states.outside(world, "frame")
  local columns, terms, first, used = { { to = ffi.cast("uint8_t *", ids), size = ID_BYTES } }, {}, {}, 0
  for path, to in pairs(targets) do
    local schema, field = frames.find(state, path, "component")
    if not first[schema] then
      terms[#terms + 1] = { schema = schema, writes = false, optional = false }
      first[schema], used = used + 1, used + 1 + #schema.fields
    end
    local column = { to = ffi.cast("uint8_t *", to), size = size_of(field), is_shared = schema.shared }
    columns[#columns + 1], column.at = column, first[schema] + field.index
  end
  local loop, tests = loops.make(state, terms, "plain", "a frame"), query.where and where.list(query.where)
  local advance = tests and C.neap_bridge_next_picks or C.neap_bridge_next
  function loop.run()
    local done = 0
    while advance(state.bridge) do
      done = done + copy_slice(loop.cursor, columns, done, count, tests)
    end
  end
  loops.drive(state, loop, loop.run, nil, queries.find(state, query), nil, tests)
end

---Copies a field of every cell, with x varying fastest.
---@param world neap.World
---@param path string
---@param to any an address
function frames.copy_cells(world, path, to)
  local state = states.outside(world, "grid")
  local grid, field = frames.find(state, path, "grid")
  local cells = grid.size[1] * grid.size[2] * (grid.size[3] or 1)
  ffi.copy(to, grids.arrays(state, grid)[field.index], cells * size_of(field))
end

---A list or an object of each entity, by its row from 1.
---@param world neap.World
---@param path string
---@param count integer
---@param ids any the address of that many
---@return any[]
function frames.fetch(world, path, count, ids)
  local schema, member = frames.find(states.outside(world, "frame"), path, "component")
  local found = {}
  ids = ffi.cast("int64_t *", ids)
  for i = 1, count do
    found[i] = groups.value(assert(world:get(tonumber(ids[i - 1]), schema.name)), member)
  end
  return found
end

---The strings that these handles stand for, end to end. Each handle is replaced by its string's length.
---@param world neap.World
---@param count integer
---@param handles any the address of that many 64-bit integers
---@return string
function frames.texts(world, count, handles)
  local state, texts, length = states.outside(world, "frame"), {}, ffi.new "size_t[1]"
  handles = ffi.cast("int64_t *", handles)
  for i = 0, count - 1 do
    local text = C.neap_world_text(state.handle, handles[i], length)
    texts[i + 1], handles[i] = ffi.string(text, length[0]), length[0]
  end
  return table.concat(texts)
end

---The links from these entities, as a list for "source", "target" and each field's path. An array's has all the
---elements of one link after another.
---@param world neap.World
---@param name string
---@param count integer
---@param ids any the address of that many
---@return table<string, any[]>
function frames.links(world, name, count, ids)
  local members = groups.leaves(schemas.find(states.outside(world, "links"), name, "relation"))
  local found, total = { source = {}, target = {} }, 0
  for _, member in ipairs(members) do
    found[member.path] = {}
  end
  ids = ffi.cast("int64_t *", ids)
  for i = 0, count - 1 do
    local source = tonumber(ids[i])
    for target, payload in world:targets(source, name) do
      total = total + 1
      found.source[total], found.target[total] = source, target
      for _, member in ipairs(members) do
        local value, size = groups.value(payload, member), member.count
        if member.is_array and member.type ~= "object" then
          table.move(value, 1, size, (total - 1) * size + 1, found[member.path])
        else
          found[member.path][total] = value
        end
      end
    end
  end
  return found
end

---A declared table's rows as CSV, and the names of the columns that hold text.
---@param world neap.World
---@param name string
---@return { text: string, texts: string[] }
function frames.table_text(world, name)
  local state = states.outside(world, "table")
  name = table_rows.find(world, errors.name(name, "a table's name"))
  local declared, names, texts = state.data_tables[name], {}, {}
  for i, column in ipairs((data_tables.columns(state, declared))) do
    local kind = column.member and column.member.type
    names[i], texts[#texts + 1] = column.name, (kind == "string" or kind == "enum") and column.name or nil
  end
  local parts = { csv.line(names) }
  table_rows.writer(names)(state, declared, "", function(lines) parts[#parts + 1] = table.concat(lines) end)
  return { text = table.concat(parts), texts = texts }
end

return frames
