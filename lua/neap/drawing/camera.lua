-- What part of the world a picture shows, and in how many pixels. Both axes have one scale.
local colors = require "neap.drawing.colors"
local errors = require "neap.base.errors"

---@class neap.CameraSpec
---@field bounds number[]? left, bottom, right and top; by default, around all that is drawn
---@field width integer? pixels
---@field height integer?
---@field background string?

---@class neap.Camera
---@field bounds number[]?
---@field width integer?
---@field height integer?
---@field background neap.Color

---@class neap.State
---@field camera neap.Camera?

local camera = {}

local KEYS = { bounds = "table", width = "number", height = "number", background = "string" }
local LONG_SIDE, MOST_PIXELS, MARGIN = 800, 8192, 0.03

local function read_bounds(bounds)
  local sound = #bounds == 4
  for i = 1, 4 do
    sound = sound and type(bounds[i]) == "number" and math.abs(bounds[i]) < math.huge
  end
  if not (sound and bounds[1] < bounds[3] and bounds[2] < bounds[4]) then
    errors.fail "the camera's bounds must be { left, bottom, right, top }, with left below right and bottom below top"
  end
  return { unpack(bounds) }
end

---@param spec neap.CameraSpec
---@return neap.Camera
function camera.read(spec)
  errors.keys(spec, KEYS, "the camera")
  return {
    bounds = spec.bounds and read_bounds(spec.bounds),
    width = spec.width and errors.whole(spec.width, 1, MOST_PIXELS, "the camera's width"),
    height = spec.height and errors.whole(spec.height, 1, MOST_PIXELS, "the camera's height"),
    background = colors.read(spec.background or colors.BACKGROUND, "the camera's background"),
  }
end

---Bounds with a margin around an extent, which may be empty, a point or a line.
---@param extent any
---@return number[]
function camera.around(extent)
  if extent.left > extent.right then return { -1, -1, 1, 1 } end
  local margin = MARGIN * math.max(extent.right - extent.left, extent.top - extent.bottom)
  if margin == 0 then margin = math.max(1, MARGIN * math.abs(extent.left), MARGIN * math.abs(extent.top)) end
  return { extent.left - margin, extent.bottom - margin, extent.right + margin, extent.top + margin }
end

local function pixels(length) return length >= 1 and math.min(math.floor(length + 0.5), MOST_PIXELS) or 1 end

---The picture's size: what the camera leaves open follows the shape of the bounds.
---@param self neap.Camera
---@param bounds number[]
---@return integer width
---@return integer height
function camera.size(self, bounds)
  local aspect = (bounds[3] - bounds[1]) / (bounds[4] - bounds[2])
  if not self.bounds then aspect = aspect > 0.5 and math.min(aspect, 2) or 0.5 end
  local width = self.width or pixels(self.height and self.height * aspect or LONG_SIDE * math.min(aspect, 1))
  return width, self.height or pixels(width / aspect)
end

---Puts the bounds in the middle of the canvas, as large as fits.
---@param canvas any
---@param bounds number[]
function camera.aim(canvas, bounds)
  local left, bottom, right, top = unpack(bounds)
  canvas.scale = math.min(canvas.width / (right - left), canvas.height / (top - bottom))
  canvas.left = (left + right - canvas.width / canvas.scale) / 2
  canvas.top = (bottom + top + canvas.height / canvas.scale) / 2
end

return camera
