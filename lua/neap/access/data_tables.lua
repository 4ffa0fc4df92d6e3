-- What world:table declares: a row for each entity, cell or link, with a column for each field. Names are looked up
-- each time, since world:extend replaces a schema.
local errors = require "neap.base.errors"
local groups = require "neap.data.groups"
local metrics = require "neap.access.metrics"
local subjects = require "neap.access.subjects"
local tables = require "neap.base.tables"
local values = require "neap.data.values"

---Lists fields such as "Person.age", or whole components. Any other key names a column: a field, or a `function(e)`.
---@class neap.TableSpec: neap.Filters
---@field [integer] string
---@field [string] any
---@field read string[]? more components for the functions to use
---@field last boolean? it is written only for a run's last tick

---@class neap.DataTable
---@field who string
---@field pack string? that declared it
---@field where string?
---@field sources { name: string?, path: string?, call: function? }[]
---@field query table
---@field relation string? whose links are the rows; the query then gives their sources
---@field has_calls boolean?
---@field last boolean

---One of `key`, `member` and `call` says where its values come from.
---@class neap.TableColumn
---@field name string
---@field key string? "id", "x", "y", "z", "source" or "target"
---@field schema string? that has the member
---@field member neap.Member? a field or a list
---@field element integer? of an array
---@field call (fun(e: any): any)?

---@class neap.State
---@field data_tables table<string, neap.DataTable>?

local data_tables = {}

local MOST_COLUMNS = 16384

local OPTIONS = tables.shallow(subjects.FILTERS)
OPTIONS.read, OPTIONS.last = "table", "boolean"

---@return neap.Schema
---@return any member the schema itself if the path has no dot
local function find(state, path)
  local owner, name = path:match "^(.-)%.(.*)$"
  local schema = state.schemas[owner or path]
  if not (schema and schema.kind == "relation") then schema = subjects.schema(state, owner or path) end
  local member = not name and schema or groups.find(schema, name)
  if not member then values.refuse_field(schema, name) end
  return schema, member
end

local function add_columns(columns, schema, member, name)
  if member.members and not member.is_list then
    for _, inner in ipairs(member.members) do
      add_columns(columns, schema, inner, name .. "." .. inner.key)
    end
  elseif member.type == "object" then
    table.insert(columns.left_out, member.path)
  else
    for i = 1, math.min(member.count or 1, MOST_COLUMNS + 1 - #columns) do
      local element = member.is_array and i or nil
      local label = element and name .. "_" .. element or name
      columns[#columns + 1] = { name = label, schema = schema.name, member = member, element = element }
    end
  end
end

---@param state neap.State
---@param self neap.DataTable
---@return neap.TableColumn[]
---@return string[] left_out the paths of its `object` fields
function data_tables.columns(state, self)
  local columns, grid = { left_out = {} }, state.schemas[self.query.over]
  local keys = self.relation and "source target" or not grid and "id" or grid.size[3] and "x y z" or "x y"
  for key in keys:gmatch "%S+" do
    columns[#columns + 1] = { name = key, key = key }
  end
  for _, source in ipairs(self.sources) do
    if source.call then
      columns[#columns + 1] = { name = source.name, call = source.call }
    else
      local schema, member = find(state, source.path)
      add_columns(columns, schema, member, source.name or source.path)
    end
  end
  if #columns > MOST_COLUMNS then errors.fail("%s has over %d columns; list fewer fields", self.who, MOST_COLUMNS) end
  return columns, columns.left_out
end

local function sort_keys(spec, who)
  local listed, named, options = {}, {}, {}
  for key, value in pairs(spec) do
    if OPTIONS[key] and (key ~= "last" or type(value) == "boolean") then
      options[key] = tables.shallow(value)
    else
      (type(key) == "string" and named or listed)[key] = value
    end
  end
  errors.keys(options, OPTIONS, who)
  local sources = {}
  for i, path in ipairs(errors.names(listed, "the fields of " .. who)) do
    sources[i] = { path = path }
  end
  for _, name in ipairs(tables.sorted_keys(named)) do
    local kind = type(named[name])
    if kind ~= "string" and kind ~= "function" then
      local format = "%s: %s is no option, and a column is a field or a function(e), not %s%s"
      errors.fail(format, who, errors.show(name), errors.show(named[name]), errors.suggest(name, OPTIONS))
    end
    sources[#sources + 1] = { name = name, [kind == "string" and "path" or "call"] = named[name] }
  end
  return sources, options
end

---@param state neap.State
---@param spec neap.TableSpec
---@param who string
---@return neap.DataTable
function data_tables.read(state, spec, who)
  errors.expect(spec, "table", "the fields of " .. who)
  local sources, options = sort_keys(spec, who)
  if not sources[1] then errors.fail('%s needs some fields, as in { "Person.age" }', who) end
  local self, read = { who = who, where = errors.where(), sources = sources, last = options.last == true }, {}
  for _, name in ipairs(errors.names(options.read or {}, "read")) do
    read[name] = true
  end
  for _, source in ipairs(sources) do
    self.has_calls = self.has_calls or source.call ~= nil
    if source.path then
      local schema, member = find(state, source.path)
      if member.type == "object" then
        errors.fail("%s: %s holds objects, which have no text; give the column a function(e)", who, source.path)
      elseif member.records and not member.is_list then
        errors.fail("%s: %s is in a list; name the list, %s.%s", who, source.path, schema.name, member.records)
      end
      read[schema.name], self.relation = true, schema.kind == "relation" and schema.name or self.relation
    end
  end
  if self.relation then read[self.relation] = nil end
  if self.relation and next(read) then
    errors.fail("%s: the links of %s have no %s; declare two tables", who, self.relation, tables.sorted_keys(read)[1])
  end
  self.query = subjects.query(state, tables.sorted_keys(read), options, who)
  local seen = { tick = true }
  for _, column in ipairs((data_tables.columns(state, self))) do
    if seen[column.name] then errors.fail("%s has a column %s already", who, errors.show(column.name)) end
    seen[column.name] = true
  end
  return self
end

local function each_link(world, self, body)
  local link = {}
  world:each(self.query, function(e)
    for target, payload in world:targets(e.id, self.relation) do
      link.source, link.target, link[self.relation] = e.id, target, payload
      body(link)
    end
  end)
end

---Calls `body` with the view of each row, in the order of `world:each`.
---@param state neap.State
---@param self neap.DataTable
---@param body fun(e: any)
function data_tables.each(state, self, body)
  local function visit(world)
    if self.relation then return each_link(world, self, body) end
    world:each(self.query, body)
  end
  -- With none of the script's code to watch, a slow disk or pipe must not count against a deadline.
  if not self.has_calls then return visit(state.world) end
  local functions = {}
  for _, source in ipairs(self.sources) do
    functions[#functions + 1] = source.call
  end
  metrics.read_only(state, { who = self.who, functions = functions }, visit)
end

return data_tables
