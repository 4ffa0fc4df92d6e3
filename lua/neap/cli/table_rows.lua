-- The rows of a world:table as CSV, and the option --table of `neap run` and `neap sweep`.
local buffer = require "string.buffer"
local csv = require "neap.base.csv"
local data_tables = require "neap.access.data_tables"
local errors = require "neap.base.errors"
local json = require "cjson"
local options = require "neap.cli.options"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

---@class neap.TableOption
---@field name string
---@field path string

local table_rows = {}

local PIECE_BYTES = 2 ^ 16

---@return neap.TableOption?, string?
local function read_option(given)
  local name, path = given:match "^([^=]+)=(.*)$"
  if not name then return nil, ("--table must be NAME=FILE, as in people=people.csv, not '%s'"):format(given) end
  local _, problem = options.output "--table"(path)
  return not problem and { name = name, path = path } or nil, problem
end

---@param command any
function table_rows.declare(command)
  command:option("--table", "Write a world:table to this file."):argname("NAME=FILE"):count("*"):convert(read_option)
end

local function to_json(member, value)
  if member.members then
    local parts = {}
    for i, inner in ipairs(member.members) do
      parts[i] = json.encode(inner.key) .. ":" .. to_json(inner, value[inner.key])
    end
    return "{" .. table.concat(parts, ",") .. "}"
  end
  if type(value) ~= "number" then return json.encode(value) end
  return value - value == 0 and text.number(value, member.element.type == "f32") or "null"
end

---@param column neap.TableColumn
local function list_cell(column, list)
  local items = {}
  for i = 1, #list do
    items[i] = to_json(column.member, list[i])
  end
  return csv.cell("[" .. table.concat(items, ",") .. "]")
end

local PLAIN = { number = true, string = true, boolean = true, ["nil"] = true }

---@param column neap.TableColumn
local function called_cell(column, e)
  local value = column.call(e)
  if PLAIN[type(value)] then return csv.cell(value) end
  local format = "its column %s returned %s; return a number, a string, a boolean or nil"
  error(format:format(errors.show(column.name), errors.show(value)), 0)
end

-- Each table has code of its own, so that LuaJIT compiles it as a loop over columns.
local BODY = [[
local out, cell, number, list_cell, called_cell = ...
local columns, start, add, words
local function body(e)
  out:put(start)
  %s
  add(out:get())
end
return function(...)
  columns, start, add, words = ...
  return body
end]]

local WORDS = {
  __index = function(words, value)
    words[value] = csv.cell(value)
    return words[value]
  end,
}

---@param column neap.TableColumn
local function cell_source(column, at)
  local member = column.member
  if column.key then return ("number(e.%s)"):format(column.key) end
  if not member then return ("called_cell(columns[%d], e)"):format(at) end
  local value = ("e[%q]" .. ("[%q]"):rep(#member.keys)):format(column.schema, unpack(member.keys))
  if column.element then value = ("%s[%d]"):format(value, column.element) end
  if member.is_list then return ("list_cell(columns[%d], %s)"):format(at, value) end
  if member.type == "enum" or member.type == "bool" then return ("words[%s]"):format(value) end
  return (member.type == "f32" and "number(%s, true)" or member.is_number and "number(%s)" or "cell(%s)"):format(value)
end

---Gives a function that calls `put` with a table's rows, some at a time. Each is a line that begins with `start`, and
---has a cell for each of the names, which is empty if the table lacks that column.
---@param names string[]
---@return fun(state: neap.State, declared: neap.DataTable, start: string, put: fun(lines: string[]))
function table_rows.writer(names)
  local out, source, prepare = buffer.new(), nil, nil
  return function(state, declared, start, put)
    local columns, cells, lines = data_tables.columns(state, declared), {}, {}
    for at, column in ipairs(columns) do
      cells[column.name] = cell_source(column, at)
    end
    for i, name in ipairs(names) do
      lines[i] = ('out:put(%s, "%s")'):format(cells[name] or '""', names[i + 1] and "," or "\\n")
    end
    local wanted = BODY:format(table.concat(lines, "\n"))
    if wanted ~= source then
      source = wanted
      prepare = assert(loadstring(source, errors.GENERATED))(out, csv.cell, text.number, list_cell, called_cell)
    end
    out:reset()
    local piece, count, bytes = {}, 0, 0
    local function add(line)
      count, bytes = count + 1, bytes + #line
      piece[count] = line
      if bytes < PIECE_BYTES then return end
      put(piece)
      piece, count, bytes = {}, 0, 0
    end
    data_tables.each(state, declared, assert(prepare)(columns, start, add, setmetatable({}, WORDS)))
    if count > 0 then put(piece) end
  end
end

---@param state neap.State
---@param declared neap.DataTable
---@return string[] names
---@return string[] left_out the paths of its `object` fields
function table_rows.names(state, declared)
  local names, columns, left_out = {}, data_tables.columns(state, declared)
  for i, column in ipairs(columns) do
    names[i] = column.name
  end
  return names, left_out
end

---The full name of a table, or an error. A pack's needs its `pack/` only if others share the rest.
---@param world neap.World
---@param name string
---@return string
function table_rows.find(world, name)
  local all = states.open(world, "measure").data_tables or {}
  local matches = {}
  for _, full in ipairs(tables.sorted_keys(all)) do
    if full:match "^[^/]*/(.*)" == name then matches[#matches + 1] = full end
  end
  if all[name] or #matches == 1 then return all[name] and name or matches[1] end
  local hint = next(all) and errors.suggest(name, all) or "; declare it with world:table"
  if matches[1] then hint = "; name one of " .. table.concat(matches, ", ") end
  error(("unknown table %s%s"):format(errors.show(name), hint), 0)
end

---The names of a started world's table's columns after the tick, and a function that gives the present tick's lines.
---A reload can't change the columns.
---@param world neap.World
---@param name string
---@return string[] names
---@return fun(put: fun(lines: string[]), is_last: boolean?) rows
function table_rows.open(world, name)
  local known, first = {}, states.open(world, "measure")
  name = table_rows.find(world, name)
  local names = table_rows.names(first, first.data_tables[name])
  local write = table_rows.writer(names)
  for _, column in ipairs(names) do
    known[column] = true
  end
  return names,
    function(put, is_last)
      local state = states.open(world, "measure")
      local declared = state.data_tables and state.data_tables[name]
      if not declared or declared.last and not is_last then return end
      for _, column in ipairs((table_rows.names(state, declared))) do
        local message = "%s of %s came after its header, so it is left out"
        if not known[column] then text.complain(message:format(column, declared.who)) end
        known[column] = true
      end
      write(state, declared, csv.cell(world.tick) .. ",", put)
    end
end

return table_rows
