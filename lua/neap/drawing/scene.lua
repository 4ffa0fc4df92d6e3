-- Drawing a world's layers on a canvas. A scene that is drawn again keeps its size and its memory,
-- and its default bounds and ranges only widen, so that a film doesn't jitter.
local camera = require "neap.drawing.camera"
local colors = require "neap.drawing.colors"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local layers = require "neap.drawing.layers"
local states = require "neap.data.state"
local C = require("neap.base.native").C

---@class neap.Sheet: table what a scene keeps for one layer
---@field layer neap.Layer
---@field marks any
---@field count integer
---@field room integer
---@field extent any
---@field colors any

---@class neap.Scene
---@field state neap.State
---@field camera neap.Camera
---@field sheets neap.Sheet[]
---@field canvas any
---@field pixels any what the canvas points to

local scene = {}

local HUGE = math.huge
local WIDEST_DOT, FAINTEST, FAINTEST_LINE = 10, 0.15, 0.04

---@return any
local function empty_extent() return ffi.new("neap_extent", HUGE, HUGE, -HUGE, -HUGE, HUGE, -HUGE) end

---@param state neap.State
---@return neap.Scene
function scene.new(state)
  if not state.layers then
    errors.fail 'there is nothing to draw; declare a layer, such as world:view { x = "Position.x", y = "Position.y" }'
  end
  return { state = state, camera = state.camera or camera.read {}, sheets = {} }
end

---@return any extent of all the layers
---@return integer marks
local function gather(self)
  ---@type any
  local all, count = empty_extent(), 0
  for i, declared in ipairs(self.state.layers or {}) do
    local layer, sheet = layers.refresh(self.state, declared), self.sheets[i]
    if not (sheet and sheet.layer == layer) then
      sheet = { layer = layer, room = 0, extent = empty_extent(), colors = colors.bytes(layer.colors) }
    end
    self.state.layers[i], self.sheets[i] = layer, sheet
    layers.gather(self.state, layer, sheet)
    C.neap_extent_widen(sheet.extent, sheet.marks, sheet.count)
    all.left, all.bottom = math.min(all.left, sheet.extent.left), math.min(all.bottom, sheet.extent.bottom)
    all.right, all.top = math.max(all.right, sheet.extent.right), math.max(all.top, sheet.extent.top)
    count = count + ((layer.sized or layer.links) and 0 or sheet.count)
  end
  return all, count
end

---Lines fade as they come to cover the canvas.
local function line_opacity(canvas, sheet)
  local length = 0
  for i = 0, sheet.count - 2, 2 do
    local from, to = sheet.marks[i], sheet.marks[i + 1]
    local pixels = canvas.scale * math.max(math.abs(to.x - from.x), math.abs(to.y - from.y))
    length = length + (pixels < canvas.width and pixels or canvas.width)
  end
  return math.max(FAINTEST_LINE, math.min(0.4 * canvas.width * canvas.height / length, 1))
end

---Marks with no size shrink as they crowd, down to a pixel, and then fade so that density shows.
---@return any
local function brush(layer, sheet, pixels_each)
  local range = layer.range or { sheet.extent.low, sheet.extent.high }
  return ffi.new("neap_brush", {
    colors = sheet.colors,
    color_count = #layer.colors,
    low = range[1],
    high = range[2],
    least_pixels = layer.sized and 1 or math.max(1, math.min(0.3 * math.sqrt(pixels_each), WIDEST_DOT)),
    opacity = layer.opacity or layer.sized and 1 or math.max(FAINTEST, math.min(pixels_each / 2, 1)),
    square = layer.square,
  })
end

---Draws the world as it is now on `self.canvas`.
---@param self neap.Scene
function scene.draw(self)
  -- After a reload the world has a new state, which may have no layers.
  local state = states.open(self.state.world, "picture")
  if state ~= self.state then
    self.state, self.sheets = state, {}
  end
  self.camera = self.state.camera or self.camera
  local extent, dots = gather(self)
  local bounds = self.camera.bounds or camera.around(extent)
  if not self.canvas then
    local width, height = camera.size(self.camera, bounds)
    self.pixels = ffi.new("uint8_t[?]", 3 * width * height)
    self.canvas = ffi.new("neap_canvas", { pixels = self.pixels, width = width, height = height })
  end
  local canvas = self.canvas
  camera.aim(canvas, bounds)
  C.neap_canvas_clear(canvas, colors.bytes { self.camera.background })
  for i, sheet in ipairs(self.sheets) do
    local pixels_each = canvas.width * canvas.height / math.max(dots, 1)
    local layer = self.state.layers[i]
    local style = brush(layer, sheet, pixels_each)
    if layer.links then
      style.least_pixels, style.opacity = 1, layer.opacity or line_opacity(canvas, sheet)
    end
    local draw = layer.links and C.neap_canvas_draw_lines or C.neap_canvas_draw
    draw(canvas, style, sheet.marks, sheet.count)
  end
end

---Raises the error that an image-writing call returned, if any.
---@param path string
---@param problem any
function scene.check(path, problem)
  if problem ~= nil then errors.fail("can't write %s: %s", path, ffi.string(problem)) end
end

---@param state neap.State
---@param path string
function scene.picture(state, path)
  local self = scene.new(state)
  scene.draw(self)
  scene.check(path, C.neap_canvas_write_png(self.canvas, path))
  -- The canvas only borrows the pixels, so they must be in use until here.
  self.pixels = nil
end

return scene
