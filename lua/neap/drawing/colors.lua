-- Colours: reading them, the default ones, and blends between them.
local errors = require "neap.base.errors"
local ffi = require "ffi"

---@alias neap.Color number[] red, green and blue, from 0 to 255

local colors = {}

local NAMED = {
  blue = "#4da3ff",
  orange = "#ff9f43",
  green = "#4cc47c",
  red = "#f2545b",
  purple = "#b28dff",
  yellow = "#ffe066",
  cyan = "#4fe0e0",
  pink = "#ff8fc7",
  brown = "#9a6b45",
  grey = "#8b93a1",
  gray = "#8b93a1",
  white = "#ffffff",
  black = "#000000",
}
local DISTINCT = { "blue", "orange", "green", "red", "purple", "yellow", "cyan", "pink", "brown", "grey" }

colors.BACKGROUND = "#10141c"
colors.RAMP = { "#4055c8", "#2fb5c9", "#7fdc6a", "#ffe066" }

---@param text any a name, "#rgb" or "#rrggbb"
---@param what string
---@return neap.Color
function colors.read(text, what)
  errors.expect(text, "string", what)
  local hex = (NAMED[text] or text):gsub("^#(%x)(%x)(%x)$", "#%1%1%2%2%3%3")
  local red, green, blue = hex:match "^#(%x%x)(%x%x)(%x%x)$"
  if not red then
    errors.fail('%s must be "#rrggbb" or a name, not %s%s', what, errors.show(text), errors.suggest(text, NAMED))
  end
  return { tonumber(red, 16), tonumber(green, 16), tonumber(blue, 16) }
end

---All the colours that have names.
---@return neap.Color[]
function colors.named()
  local all = {}
  for i, name in ipairs { "white", "black", unpack(DISTINCT) } do
    all[i] = colors.read(name, "a colour")
  end
  return all
end

---The name of one of a cycle of colours that are easy to tell apart.
---@param number integer from 1
---@return string
function colors.distinct(number) return DISTINCT[(number - 1) % #DISTINCT + 1] end

---@param from neap.Color
---@param to neap.Color
---@param share number of the way
---@return neap.Color
function colors.mix(from, to, share)
  local mixed = {}
  for i = 1, 3 do
    mixed[i] = math.floor(from[i] + (to[i] - from[i]) * share + 0.5)
  end
  return mixed
end

---About 256 colours that run evenly through the stops, and include each.
---@param stops neap.Color[]
---@return neap.Color[]
function colors.ramp(stops)
  local ramp, steps = { stops[1] }, math.ceil(255 / math.max(#stops - 1, 1))
  for stop = 2, #stops do
    for step = 1, steps do
      ramp[#ramp + 1] = colors.mix(stops[stop - 1], stops[stop], step / steps)
    end
  end
  return ramp
end

---@param list neap.Color[]
---@return any bytes three for each
function colors.bytes(list)
  local bytes = ffi.new("uint8_t[?]", 3 * #list)
  for i, color in ipairs(list) do
    bytes[3 * i - 3], bytes[3 * i - 2], bytes[3 * i - 1] = unpack(color)
  end
  return bytes
end

return colors
