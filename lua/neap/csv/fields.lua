-- Pairs a file's columns with the fields of components or of a relation, and turns a block of its rows into the numbers
-- of a bundle.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local native = require "neap.base.native"
local numbers = require "neap.csv.numbers"
local tables = require "neap.base.tables"
local values = require "neap.data.values"
local words = require "neap.csv.words"
local C = native.C

local PLAIN, POINT, EMPTY, TEXT = C.NEAP_CSV_PLAIN, C.NEAP_CSV_POINT, C.NEAP_CSV_EMPTY, C.NEAP_CSV_TEXT

---A field, or one element of an array field, and where its values come from.
---@class neap.CsvTarget
---@field field neap.Field
---@field element integer from 1
---@field name string in its schema, such as "genes[2]"
---@field names string[] that its column may have
---@field constant any its value in every row, if it has no column
---@field is_optional boolean? it is read only if the file has its column
---@field column integer?
---@field at integer among a row's numbers
---@field numbers neap.CsvNumbers
---@field has_default boolean
---@field folded table<string, integer|false>? an enum's numbers, once a cell has needed them

---@class neap.CsvFields
---@field state neap.State
---@field file neap.CsvFile
---@field targets neap.CsvTarget[] those that have a column
---@field bundle integer
---@field stride integer the numbers of a row
---@field defaults any a row of them
---@field block any `capacity` rows of them
---@field capacity integer
---@field find_entity fun(row: integer, target: neap.CsvTarget): number the id that a cell names
local Fields = {}
Fields.__index = Fields

local fields = {}

local LARGEST = { f32 = 0x1.fffffefffffffp127, f64 = math.huge }

-- ---- What a script asks for ----

local function is_readable(field) return not (field.is_list or field.records or field.type == "object") end

local function new_target(field, element)
  local name = field.is_array and ("%s[%d]"):format(field.name, element) or field.name
  local names = { field.owner.name .. "." .. name, name }
  -- As --table heads an array's columns.
  if field.is_array then table.insert(names, 1, ("%s_%d"):format(field.path, element)) end
  return { field = field, element = element, name = name, names = names }
end

local function named_target(schema, name)
  errors.expect(name, "string", "each field to read into " .. schema.name)
  local stem, index = name:match "^(.*)%[(%d+)%]$"
  local field = schema.named[stem or name] or values.refuse_field(schema, stem or name) --[[@as neap.Field]]
  if not is_readable(field) then
    errors.fail("%s is a list or an object, which a cell can't hold; fill it in from world:read_csv", field.path)
  end
  if field.is_array ~= (index ~= nil) then
    local cause = index and "%s is not an array" or '%s is an array; name each element to read, as in "%s[1]"'
    errors.fail(cause, field.path, field.name)
  end
  local element = tonumber(index or 1) --[[@as integer]]
  if element < 1 or element > field.count then values.refuse_index(field, element) end
  return new_target(field, element)
end

---Adds the targets that a script names, as in `{ "age", income = "Income (EUR)", health = 100 }`.
---@param targets neap.CsvTarget[]
---@param schema neap.Schema
---@param given table
function fields.add_named(targets, schema, given)
  for _, key in ipairs(tables.sorted_keys(given)) do
    local value, is_listed = given[key], type(key) == "number"
    local target = named_target(schema, is_listed and value or key)
    if not is_listed and type(value) == "string" then target.names = { value } end
    if type(value) == "table" then
      errors.fail('%s takes the name of a column; give a nested field by its dotted name', target.field.path)
    end
    if type(value) ~= "string" then
      target.constant, target.names = value, {}
    end
    targets[#targets + 1] = target
  end
end

---Adds a target for each field that may have a column of its own name.
---@param targets neap.CsvTarget[]
---@param schema neap.Schema
function fields.add_all(targets, schema)
  for _, field in ipairs(schema.fields) do
    for element = 1, is_readable(field) and math.min(field.count, C.NEAP_CSV_COLUMNS) or 0 do
      targets[#targets + 1] = new_target(field, element)
      targets[#targets].is_optional = true
    end
  end
end

---Whether the text that a script gave may be a value for every row, as in `state = "well"`, and not a column's name.
local function is_enum_value(target)
  return target.field.type == "enum" and #target.names == 1 and target.field.numbers[target.names[1]] ~= nil
end

---The names that the header is known to have.
---@param targets neap.CsvTarget[]
---@return string[]
function fields.required_names(targets)
  local names = {}
  for _, target in ipairs(targets) do
    names[#names + 1] = not (target.is_optional or is_enum_value(target)) and target.names[#target.names] or nil
  end
  return names
end

-- ---- Cells ----

local function path_of(target) return target.field.owner.name .. "." .. target.name end

local function refuse(self, target, row, takes)
  local text = self.file:text(row, target.column)
  if not words.is_missing(text) then
    self.file:refuse(row, target.column, "%s doesn't suit %s, which takes %s", path_of(target), takes)
  end
  if target.has_default then return self.defaults[target.at] end
  local cause = "the value is missing%s; fill it in, or declare %s with a default"
  local shown = text == "" and "" or (" (%s)"):format(errors.show(text))
  self.file:fail(self.file.csv.rows[row].line, target.column, cause, shown, target.field.path)
end

local function odd_number(self, target, row)
  local number, field_type = target.numbers:read(row), field_types.of(target.field)
  if field_type.low then
    if number and number >= field_type.low and number <= field_type.high and number % 1 == 0 then return number end
    return refuse(self, target, row, ("a whole number from %d to %d"):format(field_type.low, field_type.high))
  end
  local size = number and math.abs(number)
  if number and (number ~= number or size <= LARGEST[target.field.type] or size == math.huge) then return number end
  return refuse(self, target, row, number and "a number up to 3.4e38 in size, as an f32" or "a number")
end

local function read_numbers(self, target, count)
  local csv, field_type = self.file.csv, field_types.of(target.field)
  local rows, cells, to, stride, column = csv.rows, csv.cells, self.block + target.at, self.stride, target.column - 1
  local high = field_type.high or LARGEST[target.field.type]
  local low, mark = field_type.low or -high, field_type.low and PLAIN or target.numbers.mark
  local is_float = not field_type.low
  for row = 0, count - 1 do
    local cell = cells[rows[row].first + column]
    local kind, number = cell.kind, cell.number
    if (kind == mark or kind == PLAIN) and number >= low and number <= high and (is_float or number % 1 == 0) then
      to[row * stride] = number
    else
      to[row * stride] = odd_number(self, target, row)
    end
  end
end

local function boolean_of(self, target, row, text)
  local cell = self.file:cell(row, target.column)
  local value = words.BOOLEANS[cell.kind <= POINT and tostring(cell.number) or words.folded(text)]
  if value ~= nil then return value and 1 or 0 end
  return refuse(self, target, row, "true or false, yes or no, or 1 or 0")
end

---An enum's numbers by their folded names, with false for a name that several have.
local function folded_numbers(field)
  local found = {}
  for number, name in ipairs(field.names) do
    local folded = words.folded(name)
    found[folded] = found[folded] == nil and number - 1
  end
  return found
end

local function enum_of(self, target, row, text)
  local field = target.field
  if field.numbers[text] then return field.numbers[text] end
  target.folded = target.folded or folded_numbers(field)
  return target.folded[words.folded(text)]
    or refuse(self, target, row, "one of its values" .. errors.suggest(text, field.numbers))
end

local function read_words(self, target, count, value_of)
  local file, to, stride, known = self.file, self.block + target.at, self.stride, {}
  for row = 0, count - 1 do
    local text = file:text(row, target.column)
    known[text] = known[text] or value_of(self, target, row, text)
    to[row * stride] = known[text]
  end
end

local function read_strings(self, target, count)
  local state, file, to, stride = self.state, self.file, self.block + target.at, self.stride
  for row = 0, count - 1 do
    local cell = file:cell(row, target.column)
    local start, handle = file.csv.text + cell.start, self.defaults[target.at]
    if cell.kind == TEXT and start[0] ~= 39 then
      handle = C.neap_bridge_intern(state.bridge, start, cell.length)
      if handle < 0 then errors.native(state) end
    elseif cell.kind ~= EMPTY then
      handle = values.encode(state, target.field, file:text(row, target.column))
    end
    to[row * stride] = handle
  end
end

local function read_entities(self, target, count)
  for row = 0, count - 1 do
    self.block[row * self.stride + target.at] = self.find_entity(row, target)
  end
end

local READERS = {
  bool = function(self, target, count) read_words(self, target, count, boolean_of) end,
  enum = function(self, target, count) read_words(self, target, count, enum_of) end,
  string = read_strings,
  entity = read_entities,
}

---@param count integer the rows of the file's block
---@return any numbers `stride` for each row, good until the next call
function Fields:read(count)
  if count > self.capacity then
    self.block, self.capacity = ffi.new("double[?]", count * self.stride), count
    for row = 0, count - 1 do
      ffi.copy(self.block + row * self.stride, self.defaults, self.stride * 8)
    end
  end
  for _, target in ipairs(self.targets) do
    if target.field.is_number then target.numbers:survey(count) end
  end
  for _, target in ipairs(self.targets) do
    (READERS[target.field.type] or read_numbers)(self, target, count)
  end
  return self.block
end

-- ---- Binding ----

---Those that have a column or a constant. One that is named comes before the same one unnamed.
local function find_columns(file, targets)
  local kept, seen, takers = {}, {}, {}
  for _, target in ipairs(targets) do
    local path = path_of(target)
    if seen[path] and not target.is_optional then errors.fail("%s is named twice", path) end
    for _, spelling in ipairs(seen[path] and {} or target.names) do
      target.column = target.column or file:find(spelling)
    end
    local name = not seen[path] and target.names[#target.names]
    target.column = target.column or name and file:find_with_unit(name) or nil
    if not target.column and is_enum_value(target) then
      target.constant = name
    elseif not (target.column or target.is_optional) and name then
      file:column(name, path)
    end
    if target.is_optional and takers[target.column] then
      local cause = "this column would fill both %s and %s; list the fields to read, or give %s = {} for none"
      file:fail(file.line, target.column, cause, takers[target.column], path, target.field.owner.name)
    end
    if target.column then takers[target.column] = path end
    if target.column or target.constant ~= nil then
      kept[#kept + 1], seen[path] = target, true
    end
  end
  return kept
end

local function make_bundle(self, schemas, targets, prefab)
  local items, starts = {}, {}
  for _, schema in ipairs(schemas) do
    items[#items + 1], items[#items + 2] = schema.id, -1
    for _, target in ipairs(targets) do
      local field = target.field
      if field.owner == schema and not starts[field] then
        items[#items + 1], items[#items + 2] = schema.id, field.index
        starts[field], self.stride = self.stride, self.stride + field.count
      end
      if field.owner == schema then target.at = starts[field] + target.element - 1 end
    end
  end
  self.bundle = C.neap_bridge_bundle(self.state.bridge, native.list("int32_t", items), #items / 2, prefab)
  if self.bundle < 0 then errors.native(self.state) end
end

---@param state neap.State
---@param file neap.CsvFile
---@param schemas neap.Schema[] all that a row gets
---@param targets neap.CsvTarget[]
---@param prefab string?
---@return neap.CsvFields
function fields.bind(state, file, schemas, targets, prefab)
  local self = setmetatable({ state = state, file = file, targets = {}, stride = 0, capacity = 0 }, Fields)
  targets = find_columns(file, targets)
  make_bundle(self, schemas, targets, prefab)
  self.defaults = ffi.new("double[?]", self.stride)
  C.neap_bridge_bundle_defaults(state.bridge, self.bundle, self.defaults)
  for _, target in ipairs(targets) do
    if target.column then
      target.has_default = target.field.defaults ~= nil or self.defaults[target.at] ~= 0
      target.numbers, self.targets[#self.targets + 1] = numbers.of(file, target.column), target
    else
      self.defaults[target.at] = values.encode(state, target.field, target.constant)
    end
  end
  return self
end

return fields
