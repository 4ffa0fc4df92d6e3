-- The font of plots, and text as the core takes it.
local bit = require "bit"
local files = require "neap.base.files"
local native = require "neap.base.native"
local text = require "neap.base.text"

local font = {}

---For an SVG. All of these have the same widths.
font.FAMILY = "Liberation Sans, Arial, Helvetica, sans-serif"

local PATH, CHARACTER = files.HOME .. "/LiberationSans-Regular.ttf", "[^\128-\191][\128-\191]*"
local bytes

local function code_point(character)
  if #character == 1 then return character:byte() end
  local code = bit.band(character:byte(), bit.rshift(0x7f, #character))
  for i = 2, #character do
    code = code * 64 + character:byte(i) % 64
  end
  return code
end

---@param line string printable
---@param size number
---@param upwards boolean?
---@return any lettering
function font.lettering(line, size, upwards)
  bytes = bytes or files.read(PATH) or error(("can't read the font %s; install Neap again"):format(PATH), 0)
  local codes = {}
  for character in line:gmatch(CHARACTER) do
    codes[#codes + 1] = code_point(character)
  end
  local members = { font = bytes, code_points = native.list("int32_t", codes), count = #codes, size = size }
  members.upwards = upwards or false
  return native.struct("neap_lettering", members)
end

---@param line string printable
---@param size number
---@return number
function font.width(line, size) return native.C.neap_lettering_width(font.lettering(line, size)) end

local MOST_BYTES = 600

---Any bytes as a printable line, whose middle is left out if it is wider than the room.
---@param given string
---@param size number
---@param room number
---@return string
function font.fit(given, size, room)
  if #given > MOST_BYTES then given = given:sub(1, MOST_BYTES / 2) .. given:sub(-MOST_BYTES / 2) end
  -- XML has no place for U+FFFE and U+FFFF.
  local line, characters = text.printable(given):gsub("\239\191[\190\191]", "?"), {}
  for character in line:gmatch(CHARACTER) do
    characters[#characters + 1] = character
  end
  local kept = math.floor(#characters / 2)
  while kept > 0 and font.width(line, size) > room do
    kept = math.floor(kept * 0.9)
    line = table.concat(characters, "", 1, kept) .. "…" .. table.concat(characters, "", #characters - kept + 1)
  end
  return line
end

return font
