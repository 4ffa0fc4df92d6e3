-- A layer is what one world:view draws. This checks its declaration, and gathers a mark (a position, a size and a
-- value) for each matching entity, for each cell of a grid, or for each end of a link.
local colors = require "neap.drawing.colors"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local grids = require "neap.access.grids"
local links = require "neap.drawing.links"
local metrics = require "neap.access.metrics"
local queries = require "neap.access.queries"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"
local values = require "neap.data.values"

---@alias neap.Channel string|number|fun(e: any): number a field's path, a constant, or a function of the entity

---@class neap.ViewSpec
---@field grid string? a grid whose cells are the marks, which then have no `x`, `y` or `size`
---@field z integer? which layer of a grid with three axes
---@field links string? a relation, whose links are drawn as lines in place of the entities
---@field x neap.Channel?
---@field y neap.Channel?
---@field size neap.Channel? a mark's width, in the world's units
---@field color string|function|nil a colour, what picks one from the palette, or a function that returns one
---@field palette table?
---@field range number[]? the values at the palette's two ends
---@field shape "circle"|"square"|nil
---@field opacity number?
---@field read string[]? what the functions use
---@field with string[]?
---@field without string[]?
---@field where string|string[]|nil

---@class neap.Layer: neap.Measurer
---@field pack string? that declared it
---@field choices neap.Field? the enum or bool that it is coloured by
---@field spec neap.ViewSpec? kept only with that
---@field query table
---@field cells integer[]? a grid's size
---@field z integer? of the grid's layer that is drawn
---@field color_field neap.Field?
---@field relation neap.Schema? whose links it draws
---@field links neap.Links?
---@field gather fun(marks: any, ids: any): fun(e: any, sample: neap.Sample?), fun(): integer
---@field undrawn table<integer, boolean>? the choices that a grid's palette leaves out
---@field stops neap.Color[] the colours that were named
---@field colors neap.Color[] for values evenly spaced over the range
---@field picks table<string, integer>? the value for each colour that its function has returned
---@field range number[]?
---@field sized boolean
---@field square boolean
---@field opacity number?

---@class neap.State
---@field layers neap.Layer[]?

local layers = {}

local KEYS = { x = true, y = true, size = true, color = true, palette = "table", range = "table" }
KEYS.shape, KEYS.opacity, KEYS.read, KEYS.with, KEYS.without = "string", "number", "table", "table", "table"
KEYS.grid, KEYS.z, KEYS.where, KEYS.links = "string", "number", true, "string"
local SQUARE = { circle = false, square = true }

-- Each layer has code of its own, so that LuaJIT compiles it as a loop over columns.
local GATHER = [[
local given, codes, checked = ...
local x, y, size, color = given.x, given.y, given.size, given.color
local marks, ids, count
local function body(e, sample)
  local mark, value = marks[count], %s
  if not value then return end
  mark.x, mark.y, mark.size, mark.value = %s, %s, %s, value
  if ids then ids[count] = e.id end
  count = count + 1
end
return function(room, room_for_ids)
  marks, ids, count = room, room_for_ids, 0
  return body, function() return count end
end]]

-- A larger grid is drawn from every second cell, or every third, and so on.
local MOST_CELLS_ALONG = 2048

-- Past this many, the colours that a function has returned are forgotten before the next picture.
local MOST_KEPT_COLORS = 4096

---The value that picks a colour which the layer's function has returned. Such colours take the place of the palette,
---after the named ones, so that a film has those from its first frame.
local function pick_color(layer, text)
  if not (layer.picks and layer.picks[text]) then
    local color = colors.read(text, "a text that its color returns")
    if not layer.picks then
      layer.picks, layer.stops, layer.colors = {}, { color }, colors.named()
    end
    layer.picks[text], layer.range = #layer.colors, { 0, #layer.colors }
    table.insert(layer.colors, color)
  end
  return layer.picks[text]
end

---Gives the function through which the results of a layer's functions pass.
local function checker(layer)
  local color_type
  return function(value, key)
    local kind = type(value)
    if key ~= "color" then
      if kind ~= "number" then errors.fail("its %s returned %s, not a number", key, errors.show(value)) end
    elseif value and kind ~= color_type then
      if kind ~= "number" and kind ~= "string" then
        errors.fail("its color returned %s, not a number or a colour", errors.show(value))
      end
      if color_type then errors.fail "its color returned both numbers and colours; return only one kind" end
      color_type = kind
    end
    return kind == "string" and pick_color(layer, value) or value
  end
end

---@return neap.Field
---@return string? component nil for a field of the link
local function find_field(state, layer, path, key)
  local component, name = path:match "^(.-)%.(.+)$"
  if not component then
    errors.fail('a view\'s %s must be a field, as in "Position.x", not %s', key, errors.show(path))
  end
  local is_of_link = layer.relation and layer.relation.name == component and (key == "color" or key == "size")
  local schema = is_of_link and layer.relation or schemas.find(state, component, layer.cells and "grid" or "component")
  local field = schema.named[name]
  if not field then values.refuse_field(schema, name) end
  local is_choice = key == "color" and (field.type == "enum" or field.type == "bool")
  if field.is_array or not (field.is_number or is_choice) then
    local kind = field.is_array and "an array" or "of type " .. field.type
    errors.fail("a view's %s can't be %s, which is %s; use a function(e) that returns a number", key, path, kind)
  end
  return field, not is_of_link and component or nil
end

---The expression for a channel, and its field if it has one, whose component is added to `read`.
---@return string
---@return neap.Field?
local function expression(state, layer, key, given, read)
  local more = layer.relation and (key == "color" or key == "size") and ", target, link" or ""
  if type(given) == "function" then
    table.insert(layer.functions, given)
    return ("checked(%s(e%s), %q)"):format(key, more, key)
  end
  if type(given) == "number" and key ~= "color" then return key end
  if type(given) ~= "string" then
    local constant = key == "color" and "a colour" or "a number"
    errors.fail(
      'a view\'s %s must be a field such as "Position.x", %s or a function(e), not %s',
      key,
      constant,
      errors.show(given)
    )
  end
  local field, component = find_field(state, layer, given, key)
  if component then read[component] = true end
  local owner = component and ("e[%q]"):format(component) or "link"
  local value = owner .. ("[%q]"):rep(#field.keys):format(unpack(field.keys))
  return field.is_number and value or "codes[" .. value .. "]", field
end

---An enum or a bool has a colour for each value. The palette lists them in order, or names them.
local function paint_choices(layer, field, palette, codes)
  ---@type any[], table
  local choices, known = field.type == "enum" and field.names or { false, true }, {}
  layer.undrawn = {}
  for i, choice in ipairs(choices) do
    local named = palette[choice] or palette[i]
    layer.stops[i] = colors.read(named or colors.distinct(i), "each colour of a palette")
    codes[choice] = (named or not layer.cells or not next(palette)) and i - 1
    known[choice], known[i], layer.undrawn[i] = true, true, not codes[choice]
  end
  errors.keys(palette, known, "the palette for " .. field.path)
  layer.colors, layer.range = layer.stops, { 0, #choices - 1 }
end

local function paint_ramp(layer, palette, range)
  if not errors.names(palette, "the palette for a number")[1] then errors.fail "a palette needs at least one colour" end
  for i, name in ipairs(palette) do
    layer.stops[i] = colors.read(name, "each colour of a palette")
  end
  layer.colors = colors.ramp(layer.stops)
  if not range then return end
  local low, high = range[1], range[2]
  if #range ~= 2 or type(low) ~= "number" or type(high) ~= "number" or not (low < high and high - low < math.huge) then
    errors.fail "a view's range must be { low, high }, with low below high"
  end
  layer.range = { low, high }
end

---Gives the layer its colours, and returns the expression for the value that picks one.
local function paint(state, layer, spec, read, codes)
  local color = spec.color
  if color == nil then color = layer.relation and "grey" or colors.distinct(#(state.layers or {}) + 1) end
  if type(color) == "string" and not color:find(".", 1, true) then
    if spec.palette or spec.range then
      errors.fail "a view's palette and range need a color that is a field or a function"
    end
    layer.stops[1] = colors.read(color, "a view's color")
    layer.colors = layer.stops
    return "0"
  end
  local value, field = expression(state, layer, "color", color, read)
  layer.color_field = field
  if field and not field.is_number then
    if spec.range then errors.fail("a view's range is for numbers, and %s is of type %s", field.path, field.type) end
    paint_choices(layer, field, spec.palette or {}, codes)
    layer.choices, layer.spec = field, tables.shallow(spec)
    layer.spec.palette = tables.shallow(spec.palette)
  else
    paint_ramp(layer, spec.palette or colors.RAMP, spec.range)
  end
  return value
end

local function check_style(spec)
  errors.keys(spec, KEYS, "a view")
  if spec.shape and SQUARE[spec.shape] == nil then
    errors.fail("a view's shape can't be %s%s", errors.show(spec.shape), errors.suggest(spec.shape, SQUARE))
  end
  if spec.links and (spec.grid or spec.shape) then
    errors.fail "a view of links draws lines, so it takes no grid or shape"
  end
  if spec.opacity and not (spec.opacity > 0 and spec.opacity <= 1) then
    errors.fail("a view's opacity must be above 0 and at most 1, not %s", spec.opacity)
  end
  if type(spec.size) == "number" and not (spec.size > 0 and spec.size < math.huge) then
    errors.fail("a view's size must be a positive number, not %s", spec.size)
  end
end

---Whether a position is a cell's: both its fields are integers, in a world with a grid.
local function is_on_cell(state, x, y)
  if not (x and y and field_types.of(x).low and field_types.of(y).low) then return false end
  for _, schema in pairs(state.schemas) do
    if schema.kind == "grid" then return true end
  end
  return false
end

---Each of these gives the layer its query but for `read`, and returns the expressions for a mark's x, y and size.
local function mark_entities(state, layer, spec, read)
  if spec.z then errors.fail "a view's z is for a grid with three axes" end
  layer.sized, layer.square = spec.size ~= nil, spec.shape == "square"
  for _, key in ipairs { "with", "without" } do
    layer.query[key] = { unpack(errors.names(spec[key] or {}, key)) }
  end
  local x, x_field = expression(state, layer, "x", spec.x, read)
  local y, y_field = expression(state, layer, "y", spec.y, read)
  if is_on_cell(state, x_field, y_field) then
    x, y = x .. " + 0.5", y .. " + 0.5"
  end
  return x, y, layer.sized and expression(state, layer, "size", spec.size, read) or "0"
end

local function mark_cells(state, layer, spec)
  for _, key in ipairs { "x", "y", "size", "with", "without" } do
    if spec[key] then errors.fail("a view of a grid draws each cell where it is, so it takes no %s", key) end
  end
  layer.cells, layer.query.over = schemas.find(state, spec.grid, "grid").size, spec.grid
  layer.z = errors.whole(spec.z or 0, 0, (layer.cells[3] or 1) - 1, "a view's z")
  layer.sized, layer.square = true, spec.shape ~= "circle"
  return "e.x + sample.stride / 2", "e.y + sample.stride / 2", "sample.stride"
end

---@param state neap.State
---@param spec neap.ViewSpec
---@return neap.Layer
function layers.make(state, spec)
  check_style(spec)
  local where, read, codes = errors.where(), {}, {}
  ---@type any
  local layer = { who = where and "the view at " .. where or "a view", stops = {}, query = {}, opacity = spec.opacity }
  layer.functions, layer.is_view = {}, true
  for _, name in ipairs(errors.names(spec.read or {}, "read")) do
    read[name] = true
  end
  layer.relation = spec.links and schemas.find(state, spec.links, "relation")
  local x, y, size = (spec.grid and mark_cells or mark_entities)(state, layer, spec, read)
  local value, checked = paint(state, layer, spec, read, codes), checker(layer)
  if layer.relation then
    layer.links = links.make(state, layer.relation, { x, y, value, size }, spec, codes, checked)
  else
    layer.gather = errors.generate(GATHER:format(value, x, y, size), spec, codes, checked)
  end
  layer.query.where = tables.shallow(spec.where)
  layer.query.read = tables.sorted_keys(read)
  if layer.cells then
    grids.check_each(state, false, layer.query)
  else
    queries.count(state, layer.query)
  end
  return layer
end

---Makes a layer again if the enum that it is coloured by may have been extended.
---@param state neap.State
---@param layer neap.Layer
---@return neap.Layer
function layers.refresh(state, layer)
  local schema = layer.choices and layer.choices.owner
  if not schema or state.schemas[schema.name] == schema then return layer end
  local made = layers.make(state, assert(layer.spec))
  made.who, made.pack = layer.who, layer.pack
  return made
end

---The cells that a canvas shows, with no more than one for a pixel; or without one, all of the grid.
---@return neap.Sample
---@return integer count
local function sample_cells(layer, canvas)
  local left, bottom, right, top = 0, 0, layer.cells[1] - 1, layer.cells[2] - 1
  local stride = math.ceil((math.max(right, top) + 1) / MOST_CELLS_ALONG)
  if canvas then
    stride = math.min(math.ceil(1 / canvas.scale), math.max(right, top) + 1)
    left = math.max(left, math.floor(canvas.left / stride) * stride)
    bottom = math.max(bottom, math.floor((canvas.top - canvas.height / canvas.scale) / stride) * stride)
    right = math.min(right, math.floor(canvas.left + canvas.width / canvas.scale))
    top = math.min(top, math.floor(canvas.top))
  end
  if left > right or bottom > top then return { stride = 1, left = 0, right = -1, bottom = 0, top = -1, z = 0 }, 0 end
  local count = (math.floor((right - left) / stride) + 1) * (math.floor((top - bottom) / stride) + 1)
  return { stride = stride, left = left, right = right, bottom = bottom, top = top, z = layer.z }, count
end

---@class neap.Gathering
---@field canvas any? leaves out the cells that it doesn't show
---@field most integer? entities; of more, only every second is taken, or every third, and so on
---@field needs_ids boolean? also fills `sheet.ids`, for a layer of entities

---Fills `sheet.marks`, which it makes or enlarges, and sets `sheet.count` and `sheet.stride`.
---@param state neap.State
---@param layer neap.Layer
---@param sheet neap.Sheet
---@param how neap.Gathering
function layers.gather(state, layer, sheet, how)
  sheet.stride = 1
  if #layer.colors > MOST_KEPT_COLORS then layer.picks = nil end
  if layer.links then
    return metrics.read_only(state, layer, function() links.gather(state, layer, sheet) end)
  end
  local sample, most
  if layer.cells then
    sample, most = sample_cells(layer, how.canvas)
  else
    most = queries.count(state, layer.query)
    sheet.stride = math.max(math.ceil(most / (how.most or math.huge)), 1)
    sample = { stride = sheet.stride }
  end
  if most >= sheet.room then
    sheet.room = math.floor(most * (layer.cells and 1 or 1.25)) + 1
    sheet.marks = ffi.new("neap_mark[?]", sheet.room)
  end
  sheet.ids = how.needs_ids and ffi.new("double[?]", most + 1) or nil
  local body, count = layer.gather(sheet.marks, sheet.ids)
  metrics.read_only(state, layer, function() queries.sample(state, layer.query, body, sample) end)
  sheet.count = count()
  layer.gather(nil)
end

---The mark that a layer of entities would give this one, if it has the components for it.
---@param state neap.State
---@param layer neap.Layer
---@param id number
---@return any mark
function layers.mark_of(state, layer, id)
  ---@type neap.World, table<string, any>
  local world, e = state.world, { id = id }
  if layer.links or layer.cells then return nil end
  for _, name in ipairs(queries.required(layer.query)) do
    e[name] = world:get(id, name)
    if not e[name] then return nil end
  end
  for _, name in ipairs(layer.query.without) do
    if world:has(id, name) then return nil end
  end
  local marks = ffi.new "neap_mark[1]"
  local body, count = layer.gather(marks)
  metrics.read_only(state, layer, function() body(e) end)
  local mark = count() == 1 and ffi.new("neap_mark", marks[0]) or nil
  layer.gather(nil)
  return mark
end

return layers
