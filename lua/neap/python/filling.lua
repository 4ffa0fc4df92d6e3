-- Spawns entities, makes links and fills grids from Python's columns. All writes go through the world's own methods.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local frames = require "neap.python.frames"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

---@class neap.PythonColumn
---@field path string
---@field element integer? of an array, from 1
---@field numbers any the address of a double for each row
---@field values any[]? what the numbers stand for, from 1
---@field has_gaps boolean a NaN stands for the default

local filling = {}

---Compiles a function(target, row) that writes a row of the columns into nested views, or into tables that it makes.
---@param state neap.State
---@param columns neap.PythonColumn[]
---@param kind string
---@param makes_tables boolean?
---@return fun(target: any, row: integer)
local function writer(state, columns, kind, makes_tables)
  local numbers, choices, lines = {}, {}, {}
  for i, column in ipairs(columns) do
    local schema, member = frames.find(state, column.path, kind)
    local keys, place, making = { schema.name, unpack(member.keys) }, "target", ""
    keys[#keys + 1] = column.element --[[@as any]]
    for depth, key in ipairs(keys) do
      if makes_tables and depth > 1 then making = ("%s%s = %s or {} "):format(making, place, place) end
      place = place .. (type(key) == "string" and "[%q]" or "[%d]"):format(key)
    end
    local line = ("%s%s = %s"):format(making, place, column.values and ("choices[%d][x]"):format(i) or "x")
    lines[i] = ("x = numbers[%d][row] "):format(i) .. (column.has_gaps and "if x == x then " .. line .. " end" or line)
    numbers[i], choices[i] = ffi.cast("double *", column.numbers), column.values
  end
  local source = "local numbers, choices = ... return function(target, row) local x\n%s\nend"
  return errors.generate(source:format(table.concat(lines, "\n")), numbers, choices)
end

---@param world neap.World
---@param count integer
---@param prefab string?
---@param components table<string, table>
---@param columns neap.PythonColumn[]
---@param ids any the address of room for the new ids
function filling.spawn_rows(world, count, prefab, components, columns, ids)
  local state, own, shared = states.idle(world, "spawn_many"), {}, {}
  for _, column in ipairs(columns) do
    table.insert(frames.find(state, column.path, "component").shared and shared or own, column)
  end
  local write = writer(state, own, "component")
  ids = ffi.cast("int64_t *", ids)
  local function fill(e, i)
    ids[i - 1] = e.id
    write(e, i - 1)
  end
  if prefab then
    world:spawn_many(count, prefab, components, fill)
  else
    world:spawn_many(count, components, fill)
  end
  local write_shared = writer(state, shared, "component", true)
  for row = 0, shared[1] and count - 1 or -1 do
    local given = {}
    write_shared(given, row)
    for _, name in ipairs(tables.sorted_keys(given)) do
      world:set(assert(tonumber(ids[row])), name, given[name])
    end
  end
end

---@param world neap.World
---@param name string
---@param count integer
---@param sources any the address of a double for each link
---@param targets any
---@param columns neap.PythonColumn[]
function filling.relate_rows(world, name, count, sources, targets, columns)
  local write = writer(states.idle(world, "relate"), columns, "relation", true)
  sources, targets = ffi.cast("double *", sources), ffi.cast("double *", targets)
  for row = 0, count - 1 do
    local id = world:alive(sources[row]) and targets[row] or sources[row]
    if not world:alive(id) then errors.fail("the link at position %d has the id %s, which is not alive", row, id) end
  end
  for row = 0, count - 1 do
    local given = {}
    write(given, row)
    world:relate(sources[row], name, targets[row], given[name])
  end
end

---@param world neap.World
---@param name string
---@param columns neap.PythonColumn[] with x varying fastest
function filling.fill_cells(world, name, columns)
  local write, row = writer(states.idle(world, "each"), columns, "grid"), -1
  world:each({ over = name, write = { name } }, function(cell)
    row = row + 1
    write(cell, row)
  end)
end

return filling
