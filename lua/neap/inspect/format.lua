-- Formats values for the prompt and the browser: shortened, and with control characters escaped.
local handles = require "neap.data.handles"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local values = require "neap.data.values"

local format = {}

---@class neap.Room how much of a value is shown
---@field bytes integer of a string
---@field items integer of a table
---@field depth integer
---@field is_bare boolean? a field's enum has no quotes, and no entity is `none`, as they are typed in the browser

---@type neap.Room
format.CELL = { bytes = 40, items = 6, depth = 1 }
---@type neap.Room
format.FULL = { bytes = 2000, items = 100, depth = 4 }
---@type neap.Room
format.BARE_CELL = { bytes = 40, items = 6, depth = 1, is_bare = true }
---@type neap.Room
format.BARE_FULL = { bytes = 2000, items = 100, depth = 4, is_bare = true }

local MOST_VALUES = 2000
local LINE_WIDTH = 100

---Writes a message to stderr, after all the results so far.
---@param message string
function format.warn(message)
  io.stdout:flush()
  local cut = #message > format.FULL.bytes and message:sub(1, format.FULL.bytes) .. "…" or message
  io.stderr:write(cut:gsub("[^\n]+", text.printable), "\n")
end

local function quoted(bytes, room)
  local kept = #bytes > room.bytes and bytes:sub(1, room.bytes):gsub("[\192-\255][\128-\191]*$", "") or bytes
  local literal = '"' .. text.printable((kept:gsub('[\\"]', "\\%0"))) .. '"'
  return #kept < #bytes and ("%s… (%s)"):format(literal, text.counted(#bytes, "byte")) or literal
end

local function braces(items, count, indent)
  if count > #items then items[#items + 1] = ("… %s more"):format(text.grouped(count - #items)) end
  if count == 0 then return "{}" end
  local line = "{ " .. table.concat(items, ", ") .. " }"
  if not indent or #indent + #line <= LINE_WIDTH then return line end
  return ("{\n%s  %s,\n%s}"):format(indent, table.concat(items, ",\n  " .. indent), indent)
end

local function key_text(key, room)
  if type(key) == "string" and #key <= room.bytes and key:find "^[%a_][%w_]*$" then return key end
  return "[" .. format.value(key, format.CELL) .. "]"
end

local function view_text(view, room)
  local accessor = handles.find(view) or {}
  if accessor.schema then return format.element(accessor.schema, view, room) end
  return (accessor.list or accessor.field) and format.field(accessor.list or accessor.field, view, room)
end

local show

local function table_text(value, walk, depth)
  if states.of(value) then return "a world" end
  if walk.open[value] or depth == walk.room.depth or walk.left <= 0 then
    return next(value) == nil and "{}" or "{…}"
  end
  walk.open[value] = true
  local items, keys, listed, nested = {}, {}, tables.length(value), false
  for key in next, value do
    if not (type(key) == "number" and key >= 1 and key <= listed and key % 1 == 0) then keys[key] = true end
  end
  keys = tables.sorted_keys(keys)
  for i = 1, math.min(listed + #keys, walk.room.items) do
    local key = i <= listed and i or keys[i - listed]
    nested = nested or i > listed or type(value[key]) == "table"
    items[i] = (i <= listed and "" or key_text(key, walk.room) .. " = ") .. show(value[key], walk, depth + 1)
  end
  walk.open[value] = nil
  return braces(items, listed + #keys, nested and walk.wraps and ("  "):rep(depth))
end

function show(value, walk, depth)
  local kind = type(value)
  walk.left = walk.left - 1
  if kind == "string" then return quoted(value, walk.left > 0 and depth == 0 and walk.room or format.CELL) end
  if kind == "number" then return text.number(value) end
  local meta = debug.getmetatable(value)
  if kind == "table" and not (meta and rawget(meta, "__tostring")) then return table_text(value, walk, depth) end
  local ok, shown = pcall(function() return view_text(value, walk.room) or text.printable(tostring(value)) end)
  return ok and shown or "a " .. kind .. " that can't be read now"
end

---@param value any
---@param room neap.Room
---@param wraps boolean? a long table may take many lines
---@return string
function format.value(value, room, wraps)
  return show(value, { room = room, open = {}, left = MOST_VALUES, wraps = wraps }, 0)
end

---Whether a value is a placeholder id from ctx:spawn, which a field holds until the sync point.
---@param field neap.Field
---@param value any
---@return boolean
function format.is_placeholder(field, value)
  local id = (field.element or field).type == "entity" and value or 0
  return id >= values.FIRST_PLACEHOLDER
end

---@param field any a field, a group or a schema
---@param value any of one element, if it is an array or a list
---@param room neap.Room
---@return string
function format.element(field, value, room)
  if field.members and type(value) ~= "nil" then
    local items = {}
    for i, member in ipairs(field.members) do
      items[i] = key_text(member.key, room) .. " = " .. format.field(member, value[member.key], room)
    end
    return braces(items, #items)
  end
  if format.is_placeholder(field, value) then return "(being spawned)" end
  local kind = (field.element or field).type
  if room.is_bare and kind == "enum" and value then return text.printable(value) end
  if room.is_bare and kind == "entity" and not value then return "none" end
  local is_f32 = kind == "f32" and type(value) == "number"
  return is_f32 and text.number(value, true) or format.value(value, room)
end

---@param field any a field, a group or a schema
---@param value any of the whole of it
---@param room neap.Room
---@return string
function format.field(field, value, room)
  if not (field.is_array or field.is_list) then return format.element(field, value, room) end
  local items, count = {}, field.is_list and #value or field.count
  for i = 1, math.min(count, room.items) do
    items[i] = format.element(field, value[i], room.is_bare and format.BARE_CELL or format.CELL)
  end
  return braces(items, count)
end

---Writes a table of results.
---@param rows string[][]
---@param left integer? how many columns keep to the left; by default all
function format.rows(rows, left)
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      row[i] = text.printable(cell)
    end
  end
  io.stdout:write(text.columns(rows, left or math.huge))
end

return format
