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
---@field stride integer one of this many entities has a mark
---@field ids any those entities, if they were asked for
---@field extent any
---@field colors any what its brush points to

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
---@param list neap.Layer[]? in place of the world's own
---@return neap.Scene
function scene.new(state, list)
  if not (list or state.layers) then
    errors.fail 'there is nothing to draw; declare a layer, such as world:view { x = "Position.x", y = "Position.y" }'
  end
  return { state = state, camera = state.camera or camera.read {}, sheets = {} }
end

---Gathers the marks of a list of layers, but for the hidden ones, into the scene's sheets.
---@param self neap.Scene
---@param list neap.Layer[]
---@param how neap.Gathering
---@param hidden table<integer, true>
---@return any extent of them all
function scene.gather(self, list, how, hidden)
  ---@type any
  local all = empty_extent()
  for i = #self.sheets, #list + 1, -1 do
    self.sheets[i] = nil
  end
  for i, declared in ipairs(list) do
    local layer, sheet = layers.refresh(self.state, declared), self.sheets[i]
    if not (sheet and sheet.layer == layer) then
      sheet = { layer = layer, room = 0, count = 0, stride = 1, extent = empty_extent() }
    end
    list[i], self.sheets[i], sheet.count, sheet.stride = layer, sheet, 0, 1
    if not hidden[i] then
      layers.gather(self.state, layer, sheet, how)
      C.neap_extent_widen(sheet.extent, sheet.marks, sheet.count)
      all.left, all.bottom = math.min(all.left, sheet.extent.left), math.min(all.bottom, sheet.extent.bottom)
      all.right, all.top = math.max(all.right, sheet.extent.right), math.max(all.top, sheet.extent.top)
    end
  end
  return all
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

---Marks with no size shrink as they crowd, down to a pixel, and then fade so that density shows. Those of a
---thinned crowd are as small as all would be.
---@return any
local function brush(layer, sheet, pixels_each)
  sheet.colors = colors.bytes(layer.colors)
  local range = layer.range or { sheet.extent.low, sheet.extent.high }
  return ffi.new("neap_brush", {
    colors = sheet.colors,
    color_count = #layer.colors,
    low = range[1],
    high = range[2],
    least_pixels = layer.sized and 1 or math.max(1, math.min(0.3 * math.sqrt(pixels_each / sheet.stride), WIDEST_DOT)),
    opacity = layer.opacity or layer.sized and 1 or math.max(FAINTEST, math.min(pixels_each / 2, 1)),
    square = layer.square,
  })
end

---Gives the scene a canvas of this size.
---@param self neap.Scene
---@param width integer
---@param height integer
function scene.resize(self, width, height)
  if self.canvas and self.canvas.width == width and self.canvas.height == height then return end
  self.pixels = ffi.new("uint8_t[?]", 3 * width * height)
  self.canvas = ffi.new("neap_canvas", { pixels = self.pixels, width = width, height = height })
end

---Draws what has been gathered on the canvas, which has been aimed.
---@param self neap.Scene
function scene.paint(self)
  local canvas, dots = self.canvas, 0
  for _, sheet in ipairs(self.sheets) do
    dots = dots + ((sheet.layer.sized or sheet.layer.links) and 0 or sheet.count)
  end
  C.neap_canvas_clear(canvas, colors.bytes { self.camera.background })
  for _, sheet in ipairs(self.sheets) do
    local layer = sheet.layer
    local style = brush(layer, sheet, canvas.width * canvas.height / math.max(dots, 1))
    if layer.links then
      style.least_pixels, style.opacity = 1, layer.opacity or line_opacity(canvas, sheet)
    end
    local draw = layer.links and C.neap_canvas_draw_lines or C.neap_canvas_draw
    draw(canvas, style, sheet.marks, sheet.count)
  end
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
  local extent = scene.gather(self, state.layers or {}, {}, {})
  local bounds = self.camera.bounds or camera.around(extent)
  if not self.canvas then scene.resize(self, camera.size(self.camera, bounds)) end
  camera.aim(self.canvas, bounds)
  scene.paint(self)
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
