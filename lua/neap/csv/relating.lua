-- Makes a link for each row of a file, or none at all.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local fields = require "neap.csv.fields"
local keys = require "neap.csv.keys"
local objects = require "neap.data.objects"
local reader = require "neap.csv.reader"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

local OPTIONS = tables.shallow(reader.OPTIONS)
OPTIONS.source, OPTIONS.target, OPTIONS.target_ids = "string", "string", "table"

local USUAL_ENDS = { { "source", "target" }, { "from", "to" } }

local function read_spec(schema, spec)
  local options, named, targets = {}, {}, {}
  errors.expect(spec, "table", "the options of relate_csv")
  for key, value in pairs(spec) do
    local is_field = type(key) ~= "string" or schema.named[key:gsub("%[%d+%]$", "")]
    local into = is_field and named or options
    into[key] = value
  end
  errors.keys(options, OPTIONS, "the options of relate_csv")
  if (options.source == nil) ~= (options.target == nil) then errors.fail "give both source and target, or neither" end
  fields.add_named(targets, schema, named)
  fields.add_all(targets, schema)
  return options, targets
end

local function find_ends(file, options)
  if options.source then return file:column(options.source, "the source"), file:column(options.target, "the target") end
  for _, names in ipairs(USUAL_ENDS) do
    local source, target = file:find(names[1]), file:find(names[2])
    if source and target then return source, target end
  end
  -- pandas and R write the rows' numbers first, under no name.
  local first = file.has_header and file.names[1] == "" and 2 or 1
  if file.width <= first and file.width > 0 then
    local cause = "a link needs two columns, but %s separates no more; give the option separator"
    file:fail(file.line, nil, cause, errors.show(file.separator))
  end
  return first, first + 1
end

local function relate_rows(state, file, schema, targets, options, ids)
  local source, target = find_ends(file, options)
  local bound, target_ids = fields.bind(state, file, { schema }, targets), options.target_ids or ids
  if schema.fields[1] and not file.has_header and file.width > 2 then
    file:column(schema.fields[1].name, schema.fields[1].path)
  end
  function bound.find_entity(row, field)
    return keys.is_missing(file, row, field.column, ids) and 0 or keys.id(file, row, field.column, ids)
  end
  local total = 0
  file:each_block(function(count)
    local ends = ffi.new("double[?]", count * 2)
    for row = 0, count - 1 do
      ends[row * 2], ends[row * 2 + 1] = keys.id(file, row, source, ids), keys.id(file, row, target, target_ids)
    end
    local done = C.neap_bridge_relate_rows(state.bridge, bound.bundle, bound:read(count), bound.stride, count, ends)
    if done < count then file:refuse_by_core(done, state) end
    total = total + count
  end)
  return total
end

---@param state neap.State
---@param path string
---@param name any
---@param ids any
---@param spec any
---@return integer rows
return function(state, path, name, ids, spec)
  local schema = schemas.find(state, name, "relation")
  errors.expect(ids, "table", "the ids by key, which spawn_csv returns,")
  local options, targets = read_spec(schema, spec == nil and {} or spec)
  local hints = { names = fields.required_names(targets) }
  hints.names[#hints.names + 1], hints.names[#hints.names + 2] = options.source, options.target
  -- A list of edges often has no header.
  function hints.is_data(row)
    local source, target = row.texts[1], row.texts[2] or ""
    local has_key = rawget(ids, source) or rawget(options.target_ids or ids, target)
    return (has_key or tonumber(source) or tonumber(target)) ~= nil
  end
  local before = C.neap_bridge_links_copy(state.bridge, schema.id)
  if before == nil then errors.native(state) end
  local function relate(file) return relate_rows(state, file, schema, targets, options, ids) end
  local ok, result = pcall(reader.with, path, options, hints, relate)
  C.neap_bridge_links_settle(state.bridge, before, not ok)
  if not ok then error(result, 0) end
  objects.copy_templates(state)
  return result
end
