-- A save's Lua values as short text on one line, whatever their size.
local names = require "neap.variables.names"
local text = require "neap.base.text"

local render = {}

local WIDTH, LONGEST_STRING, DEPTH = 60, 40, 3

---@class neap.Rendering
---@field room integer the bytes left before entries are left out
---@field is_cut boolean? something was

local function escape(bytes)
  return (bytes:gsub(".", function(byte) return ("\\%03d"):format(byte:byte()) end))
end

local function quote(self, value)
  local shown = value
  if #value > LONGEST_STRING then
    -- The byte past the limit is dropped, and with it the rest of its UTF-8 character.
    shown, self.is_cut = value:sub(1, LONGEST_STRING + 1):gsub("[\192-\255][\128-\191]*$", ""), true
    shown = shown:sub(1, LONGEST_STRING)
  end
  return '"' .. shown:gsub('[%c"\\]', escape):gsub("\194[\128-\159]", escape) .. (shown == value and '"' or '…"')
end

local function is_word(key) return type(key) == "string" and #key <= LONGEST_STRING and key:find "^[%a_][%w_]*$" end

local show

local function show_entry(self, saved, i, depth)
  if i <= saved.length then return show(self, saved.values[i], depth) end
  local key = saved.keys[i - saved.length]
  if is_word(key) then self.room = self.room - #key end
  return (is_word(key) and key or "[" .. show(self, key, depth) .. "]") .. " = " .. show(self, saved.values[i], depth)
end

local function show_table(self, saved, depth)
  if saved.is_transient then return "<transient>" end
  if saved.count == 0 and not saved.meta then return "{}" end
  if depth == 0 or self.room <= 0 then
    self.is_cut = true
    return "{…}"
  end
  local parts = {}
  while #parts < saved.count and self.room > 0 do
    self.room = self.room - 4
    parts[#parts + 1] = show_entry(self, saved, #parts + 1, depth - 1)
  end
  if #parts < saved.count then
    self.is_cut, parts[#parts + 1] = true, ("… %s more"):format(text.grouped(saved.count - #parts))
  end
  if saved.meta then parts[#parts + 1] = "(metatable) = " .. show(self, saved.meta, 0) end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param self neap.Rendering
function show(self, value, depth)
  local kind = type(value)
  if kind == "table" and value.keys then return show_table(self, value, depth) end
  local shown = kind == "string" and quote(self, value)
    or kind == "number" and text.number(value)
    or kind == "table" and (value.unsaved and "<not saved>" or "<" .. names.show(value) .. ">")
    or tostring(value)
  self.room = self.room - #shown
  return shown
end

---Something that declaring made is shown by its name, in angle brackets.
---@param value neap.SavedValue
---@return string
---@return boolean is_cut
function render.value(value)
  local self = { room = WIDTH }
  return show(self, value, DEPTH), self.is_cut == true
end

---A key as it is written after its table.
---@param key neap.SavedValue
---@return string
function render.step(key) return is_word(key) and "." .. key or "[" .. show({ room = WIDTH / 2 }, key, 1) .. "]" end

return render
