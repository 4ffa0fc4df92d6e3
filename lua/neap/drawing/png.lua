-- A painter that draws a chart on a canvas, and writes that as PNG.
local colors = require "neap.drawing.colors"
local ffi = require "ffi"
local font = require "neap.drawing.font"
local native = require "neap.base.native"
local scene = require "neap.drawing.scene"
local C = native.C

---@class neap.PngPainter: neap.Painter
---@field canvas any
local Painter = {}
Painter.__index = Painter

-- Pixels to a unit of the chart, which keeps it sharp in print.
local SCALE = 2

function Painter:draw(draw, points, color, width, opacity)
  ---@type any
  local marks = ffi.new("neap_mark[?]", #points)
  for i, point in ipairs(points) do
    marks[i - 1].x, marks[i - 1].y, marks[i - 1].size = point[1], -point[2], width
  end
  local members = { colors = colors.bytes { color }, color_count = 1, least_pixels = 1, opacity = opacity }
  draw(self.canvas, native.struct("neap_brush", members), marks, #points)
end

function Painter:line(points, color, width)
  local ends = {}
  for i = 2, #points do
    ends[2 * i - 3], ends[2 * i - 2] = points[i - 1], points[i]
  end
  self:draw(C.neap_canvas_draw_lines, ends, color, width, 1)
end

function Painter:dots(points, color, width, opacity) self:draw(C.neap_canvas_draw, points, color, width, opacity) end

-- It is filled with an upright line for each column of pixels.
function Painter:band(upper, lower, color, opacity)
  local ends = {}
  for i = 2, #upper do
    local left, right = upper[i - 1][1], upper[i][1]
    for column = math.ceil(left * SCALE - 0.5), math.ceil(right * SCALE - 0.5) - 1 do
      local x = (column + 0.5) / SCALE
      for _, edge in ipairs { upper, lower } do
        ends[#ends + 1] = { x, edge[i - 1][2] + (edge[i][2] - edge[i - 1][2]) * (x - left) / (right - left) }
      end
    end
  end
  self:draw(C.neap_canvas_draw_lines, ends, color, 1 / SCALE, opacity)
end

function Painter:text(line, x, y, style)
  local back = style.anchor * font.width(line, style.size)
  x, y = style.upwards and x or x - back, style.upwards and y + back or y
  local lettering = font.lettering(line, style.size, style.upwards)
  C.neap_canvas_draw_text(self.canvas, lettering, x, -y, colors.bytes { style.color })
end

function Painter:write(path) scene.check(path, C.neap_canvas_write_png(self.canvas, path)) end

local png = {}

---@param width integer
---@param height integer
---@return neap.Painter
function png.new(width, height)
  local members = { width = width * SCALE, height = height * SCALE, scale = SCALE }
  members.pixels = ffi.new("uint8_t[?]", 3 * members.width * members.height, 255)
  return setmetatable({ canvas = native.struct("neap_canvas", members) }, Painter)
end

return png
