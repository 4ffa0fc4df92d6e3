-- A GIF that is written a frame at a time. All frames share one set of colours, so none flickers.
local colors = require "neap.drawing.colors"
local ffi = require "ffi"
local scene = require "neap.drawing.scene"
local C = require("neap.base.native").C

---@class neap.Film
---@field scene neap.Scene
---@field path string
---@field file any from the first frame until it is closed
---@field is_holding boolean?

local film = {}

local MOST_COLORS, RAMP_SAMPLES, FRAME_HUNDREDTHS = 255, 24, 4
local FADES = { 1 / 2, 1 / 4, 3 / 4, 1 / 8, 3 / 8, 5 / 8, 7 / 8, 1 / 16 }

---Chooses the GIF's palette. In order of priority: the background, the named colours, samples of the ramps, and faded
---versions of those.
---@return neap.Color[]
local function choose_colors(layers, background)
  local chosen, seen = {}, {}
  local function add(color)
    local key = table.concat(color, " ")
    if seen[key] or #chosen == MOST_COLORS then return end
    chosen[#chosen + 1], seen[key] = color, true
  end
  add(background)
  for _, layer in ipairs(layers) do
    for _, color in ipairs(layer.stops) do
      add(color)
    end
  end
  for _, layer in ipairs(layers) do
    for i = 1, #layer.colors, math.ceil(#layer.colors / RAMP_SAMPLES) do
      add(layer.colors[i])
    end
  end
  local solid = #chosen
  for _, share in ipairs(FADES) do
    for i = 2, solid do
      add(colors.mix(background, chosen[i], share))
    end
  end
  return chosen
end

---@param state neap.State
---@param path string
---@return neap.Film
function film.new(state, path) return { scene = scene.new(state), path = path } end

---@param self neap.Film
function film.add_frame(self)
  scene.draw(self.scene)
  local canvas = self.scene.canvas
  if not self.file then
    local chosen = choose_colors(self.scene.state.layers or {}, self.scene.camera.background)
    local opened = ffi.new "neap_gif *[1]"
    scene.check(self.path, C.neap_gif_open(opened, canvas, self.path, colors.bytes(chosen), #chosen))
    self.file = opened[0]
  end
  if self.is_holding then C.neap_gif_hold_frames(self.file) end
  scene.check(self.path, C.neap_gif_add_frame(self.file, canvas, FRAME_HUNDREDTHS))
end

---Buffers the frames from now on. Returns a function that writes or discards them.
---@param self neap.Film
---@return fun(keep: boolean)
function film.mark(self)
  local camera = self.scene.camera
  self.is_holding = true
  return function(keep)
    self.is_holding = false
    if not keep then self.scene.camera = camera end
    if self.file then scene.check(self.path, C.neap_gif_release_frames(self.file, keep)) end
  end
end

---@param self neap.Film
function film.close(self)
  local file = self.file
  self.file = nil
  if file then scene.check(self.path, C.neap_gif_close(file)) end
end

return film
