-- Built-in metrics, which the core computes. Names are looked up each time, since world:extend replaces a schema.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local queries = require "neap.access.queries"
local subjects = require "neap.access.subjects"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local values = require "neap.data.values"
local where = require "neap.access.where"
local C = native.C

---One statistic, and which rows it is of. All but `count` name a field, as in "Person.age".
---@class neap.MetricSpec: neap.Filters
---@field count string|string[]|true|nil a component or a grid, several components, or true for any entity
---@field count_by string? gives a column for each value
---@field values any[]? those that `count_by` counts; by default, all of an enum's or a bool's
---@field sum string?
---@field mean string?
---@field sd string?
---@field min string?
---@field max string?
---@field median string?
---@field quantile string?
---@field q number|number[]|nil from 0 to 1: which quantile, or several for a column each
---@field gini string?
---@field by string? an enum or a bool, each of whose values gets columns of its own

---@class neap.Statistic
---@field kind string
---@field query table
---@field path string? of the field
---@field given any[]? the values or the shares that are asked for
---@field is_single boolean it has one column, or with `by` one for each group
---@field by string? the path of the field that groups the rows

local statistics = {}

---The fewest rows for which each has a value.
local FEWEST =
  { count = 0, count_by = 0, sum = 0, mean = 1, sd = 2, min = 1, max = 1, median = 1, quantile = 1, gini = 1 }

local KEYS = tables.shallow(subjects.FILTERS)
KEYS.values, KEYS.q, KEYS.by = "table", true, true
for kind in pairs(FEWEST) do
  KEYS[kind] = true
end

local function read_kind(spec, who)
  local kinds = {}
  for _, kind in ipairs(tables.sorted_keys(FEWEST)) do
    if spec[kind] ~= nil then kinds[#kinds + 1] = kind end
  end
  if kinds[2] then errors.fail("%s has both %s and %s; declare a metric for each", who, kinds[1], kinds[2]) end
  if not kinds[1] then errors.fail("%s names no statistic%s", who, errors.suggest("statistic", FEWEST)) end
  if spec.values and not spec.count_by then errors.fail("%s: values goes only with count_by", who) end
  if spec.q and not spec.quantile then errors.fail("%s: q goes only with quantile", who) end
  return kinds[1]
end

local function read_counted(given, who)
  local names = given == true and {} or type(given) == "string" and { given } or given
  local is_list = type(names) == "table" and (names[1] or not next(names))
  if is_list and not table.concat(errors.names(names, who .. ": count")):find "[. ]" then return names end
  errors.fail('%s: count takes a component or a grid, as in { count = "Person", where = "Person.age > 64" }', who)
end

local function read_shares(given, who)
  local shares = type(given) == "table" and given or { given }
  errors.sequence(shares, who .. ": q")
  for i = 1, math.max(#shares, 1) do
    if type(shares[i]) ~= "number" or not (shares[i] >= 0 and shares[i] <= 1) then
      errors.fail("%s: a quantile needs a q from 0 to 1, as in q = 0.9, not %s", who, errors.show(shares[i]))
    end
  end
  return shares
end

local function check_values(state, field, given, who)
  if field.type == "f32" or field.type == "f64" or field.type == "entity" then
    errors.fail("%s can't count by %s, which is of type %s; use count with a where", who, field.path, field.type)
  end
  if not (given and next(given)) and (given or field.type ~= "enum" and field.type ~= "bool") then
    errors.fail("%s: list the values of %s that get a column, as in values = { … }", who, field.path)
  end
  errors.sequence(given or {}, who .. ": values")
  for _, value in ipairs(given or {}) do
    if field.type ~= "string" or type(value) ~= "string" then values.encode(state, field, value) end
  end
end

local function read_statistic(state, spec, who)
  local kind = read_kind(spec, who)
  if kind == "count" then
    return { kind = kind, query = subjects.query(state, read_counted(spec.count, who), spec, who), is_single = true }
  end
  local field = subjects.field(state, spec[kind], who .. ": " .. kind)
  if field.is_array or field.type == "list" or field.type == "object" then
    local shape = field.is_array and "an array" or field.type == "list" and "a list" or "an object"
    errors.fail("%s can't measure %s, which is %s; give the metric a function", who, field.path, shape)
  elseif kind == "count_by" then
    check_values(state, field, spec.values, who)
  elseif not field.is_number and field.type ~= "bool" then
    errors.fail("%s: %s is of type %s, which has no %s; try count_by", who, field.path, field.type, kind)
  end
  return {
    kind = kind == "median" and "quantile" or kind,
    query = subjects.query(state, { field.owner.name }, spec, who),
    path = field.path,
    given = kind == "median" and { 0.5 } or kind == "quantile" and read_shares(spec.q, who) or spec.values,
    is_single = kind ~= "count_by" and type(spec.q) ~= "table",
  }
end

---@return any[]
local function values_of(state, path)
  local field = subjects.field(state, path, "by")
  return field.type == "enum" and field.names or { false, true }
end

---The statistic's query, narrowed to the rows whose field `by` has a value.
local function group_query(self, value)
  local query, conditions = tables.shallow(self.query), tables.shallow(where.list(self.query.where))
  query.where = conditions
  local quote = type(value) ~= "string" and "" or value:find '"' and "'" or '"'
  conditions[#conditions + 1] = ("%s == %s%s%s"):format(self.by, quote, value, quote)
  return query
end

---@param state neap.State
---@param spec neap.MetricSpec
---@param who string
---@return neap.Statistic
function statistics.read(state, spec, who)
  errors.keys(spec, KEYS, who)
  local self = read_statistic(state, tables.copy(spec, 2), who)
  if spec.by == nil then return self end
  local field = subjects.field(state, spec.by, who .. ": by")
  if field.is_array or field.type ~= "enum" and field.type ~= "bool" then
    errors.fail("%s: by takes an enum or a bool, which %s is not; declare a metric for each where", who, field.path)
  end
  self.by = field.path
  for _, value in ipairs(values_of(state, self.by)) do
    where.check(state, group_query(self, value))
  end
  return self
end

---@return any[]
local function asked(state, self)
  if self.given or self.kind ~= "count_by" then return self.given or { 0 } end
  return values_of(state, self.path)
end

local function suffixed(names, list)
  local columns = {}
  for _, name in ipairs(names) do
    for _, value in ipairs(list) do
      columns[#columns + 1] = name .. "_" .. (type(value) == "number" and text.number(value) or tostring(value))
    end
  end
  return columns
end

---@param state neap.State
---@param self neap.Statistic
---@param name string the metric's
---@return string[]
function statistics.columns(state, self, name)
  local names = self.by and suffixed({ name }, values_of(state, self.by)) or { name }
  return self.is_single and names or suffixed(names, asked(state, self))
end

---Puts the results for one query's rows in the columns of a group, counted from 1.
local function take_group(state, self, query, results, group)
  local given = asked(state, self)
  local field = self.path and subjects.field(state, self.path, self.kind)
  local schema = field and field.owner or state.schemas[query.over]
  local numbers = ffi.new("double[?]", #given)
  for i, value in ipairs(given) do
    numbers[i - 1] = field and self.kind == "count_by" and values.encode(state, field, value) or value
  end
  local measure = native.struct("neap_bridge_measure", {
    statistic = C["NEAP_BRIDGE_" .. self.kind:upper()],
    query = not query.over and queries.find(state, query) or nil,
    schema = schema and schema.id or -1,
    field = field and field.index or -1,
    where = native.list("const char *", where.list(query.where)),
    numbers = numbers,
    count = #given,
  })
  local rows = C.neap_bridge_take_measure(state.bridge, measure)
  if rows < 0 then errors.native(state) end
  for i = 1, rows >= FEWEST[self.kind] and #given or 0 do
    results[(group - 1) * #given + i] = numbers[i - 1]
  end
end

---A result for each column, or nil where there are too few rows.
---@param state neap.State
---@param self neap.Statistic
---@return table<integer, number>
function statistics.take(state, self)
  local results = {}
  if not self.by then take_group(state, self, self.query, results, 1) end
  for group, value in ipairs(self.by and values_of(state, self.by) or {}) do
    take_group(state, self, group_query(self, value), results, group)
  end
  return results
end

return statistics
