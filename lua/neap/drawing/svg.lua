-- A painter that writes a chart as SVG.
local files = require "neap.base.files"
local font = require "neap.drawing.font"

---@class neap.SvgPainter: neap.Painter
---@field parts string[]
local Painter = {}
Painter.__index = Painter

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local ANCHORS = { [0] = "start", [0.5] = "middle", [1] = "end" }

local function hex(color) return ("#%02x%02x%02x"):format(unpack(color)) end

local function listed(points, format)
  local parts = {}
  for i, point in ipairs(points) do
    parts[i] = format:format(point[1], point[2])
  end
  return table.concat(parts, " ")
end

function Painter:add(format, ...) self.parts[#self.parts + 1] = format:format(...) end

function Painter:line(points, color, width)
  local format = '<polyline points="%s" fill="none" stroke="%s" stroke-width="%g"/>'
  self:add(format, listed(points, "%.2f,%.2f"), hex(color), width)
end

function Painter:dots(points, color, width, opacity)
  local circles = listed(points, ('<circle cx="%%.2f" cy="%%.2f" r="%g"/>'):format(width / 2))
  self:add('<g fill="%s" fill-opacity="%.3g">%s</g>', hex(color), opacity, circles)
end

function Painter:band(upper, lower, color, opacity)
  local back = {}
  for i, point in ipairs(lower) do
    back[#lower + 1 - i] = point
  end
  local format = '<polygon points="%s %s" fill="%s" fill-opacity="%g"/>'
  self:add(format, listed(upper, "%.2f,%.2f"), listed(back, "%.2f,%.2f"), hex(color), opacity)
end

function Painter:text(line, x, y, style)
  local format = '<text transform="translate(%.2f %.2f)%s" font-size="%g" text-anchor="%s" fill="%s">%s</text>'
  local turn, escaped = style.upwards and " rotate(-90)" or "", line:gsub("[&<>]", ENTITIES)
  self:add(format, x, y, turn, style.size, ANCHORS[style.anchor], hex(style.color), escaped)
end

function Painter:write(path) files.write(path, table.concat(self.parts, "\n") .. "\n</svg>\n") end

local svg = {}

---@param width integer
---@param height integer
---@return neap.Painter
function svg.new(width, height)
  local self = setmetatable({ parts = {} }, Painter)
  self:add('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"', width, height)
  self:add(' viewBox="0 0 %d %d"', width, height)
  self:add(' font-family="%s" stroke-linecap="round" stroke-linejoin="round">', font.FAMILY)
  self:add('<rect width="%d" height="%d" fill="#ffffff"/>', width, height)
  return self
end

return svg
