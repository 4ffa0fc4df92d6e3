-- Draws a served world for the page, which says what part it shows, and finds what is under the pointer.
local C = require("neap.base.native").C
local camera = require "neap.drawing.camera"
local colors = require "neap.drawing.colors"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local http = require "neap.serve.http"
local json = require "neap.base.json"
local layers = require "neap.drawing.layers"
local scene = require "neap.drawing.scene"

---@class neap.Frames
---@field scene neap.Scene
---@field defaults neap.Layer[] for a world that declares no view
---@field schema_count integer when those were made
---@field most integer the entities of a layer that are drawn while the world runs
---@field due number when the running world can afford another frame
---@field was_fitted boolean?

local frames = {}

local MOST_PIXELS, MARGIN_PIXELS, FARTHEST, PIXELS_A_MASK_BYTE = 4096, 6, 1e100, 128

-- While the world runs, a crowd is thinned so that a frame takes about so long, and frames get this share of the time.
local FRAME_SECONDS, FRAME_SHARE, FEWEST_DRAWN = 0.002, 0.055, 40000
-- A frame may take this long if the world has lately had time to spare.
local LEISURELY_SECONDS = 0.003

local function is_plain_number(field) return field and field.is_number and not field.is_array end

---The first grid that has a field to colour by, and over it the entities that have a Position.
local function default_layers(server)
  local state, list = server.state, {}
  for _, grid in ipairs(server.world:components "grid") do
    for _, field in ipairs(state.schemas[grid.name].fields) do
      local is_choice = (field.type == "enum" or field.type == "bool") and not field.is_array
      if not list[1] and (is_choice or is_plain_number(field)) then
        list[1] = layers.make(state, { grid = grid.name, color = field.path })
      end
    end
  end
  local position = state.schemas.Position
  if position and position.kind == "component" and is_plain_number(position.named.x) then
    local y = is_plain_number(position.named.y) and "Position.y" or 0
    list[#list + 1] = layers.make(state, { x = "Position.x", y = y, color = list[1] and "white" or "blue" })
  end
  return list
end

---@return neap.Frames
---@return neap.Layer[]
local function ready(server)
  local state = server.state
  if not (server.frames and server.frames.schema_count == state.schema_count) then
    local defaults = default_layers(server)
    server.frames = { scene = scene.new(state, defaults), defaults = defaults, schema_count = state.schema_count }
    server.frames.most, server.frames.due = 4 * FEWEST_DRAWN, 0
  end
  return server.frames, state.layers or server.frames.defaults
end

local function label_of(layer)
  local names = layer.query.read[1] and layer.query.read or layer.query.with
  local label = layer.relation and layer.relation.name or layer.query.over or table.concat(names, ", ")
  local with = not (layer.relation or layer.cells) and layer.query.with[1] and table.concat(layer.query.with, ", ")
  return with or label ~= "" and label or "entities"
end

---@param server neap.Server
---@return table[] views
function frames.describe(server)
  local views = {}
  for i, layer in ipairs((select(2, ready(server)))) do
    local field, kind = layer.color_field, layer.links and "links" or layer.cells and "grid" or "entities"
    views[i] = { label = label_of(layer), kind = kind, color = field and field.path, colors = {} }
    views[i].choices = layer.choices and (layer.choices.type == "enum" and layer.choices.names or { "false", "true" })
    for at, color in ipairs(layer.stops) do
      views[i].colors[at] = layer.undrawn and layer.undrawn[at] and "" or ("#%02x%02x%02x"):format(unpack(color))
    end
  end
  return views
end

---@return number
local function number_of(query, name, low)
  local value = tonumber(query[name] or "")
  if not (value and value >= (low or -FARTHEST) and value <= FARTHEST) then
    errors.fail("%s must be a number from %g to %g, not %s", name, low or -FARTHEST, FARTHEST, errors.show(query[name]))
  end
  return value --[[@as number]]
end

local function hidden_of(query)
  local hidden = {}
  for index in (query.hide or ""):gmatch "%d+" do
    hidden[tonumber(index) + 1] = true
  end
  return hidden
end

---Gathers all but the grids, whose size is known, and returns bounds round everything.
local function fit(self, list, how, hidden)
  local skipped, has_grid = {}, false
  for i, layer in ipairs(list) do
    skipped[i], has_grid = hidden[i] or layer.cells ~= nil, has_grid or layer.cells ~= nil and not hidden[i]
    local extent = not self.was_fitted and self.scene.sheets[i] and self.scene.sheets[i].extent
    if extent then
      extent.left, extent.bottom, extent.right, extent.top = math.huge, math.huge, -math.huge, -math.huge
    end
  end
  local all = scene.gather(self.scene, list, how, skipped)
  for i, layer in ipairs(list) do
    if layer.cells and not hidden[i] then
      all.left, all.bottom = math.min(all.left, 0), math.min(all.bottom, 0)
      all.right, all.top = math.max(all.right, layer.cells[1]), math.max(all.top, layer.cells[2])
    end
  end
  return camera.around(all), not has_grid
end

local function aim_and_gather(self, list, query, most)
  local canvas, hidden, is_gathered = self.scene.canvas, hidden_of(query), false
  local how, bounds = { canvas = canvas, most = most }, self.scene.camera.bounds
  if query.scale then
    canvas.scale = number_of(query, "scale", 1 / FARTHEST)
    canvas.left = number_of(query, "x") - canvas.width / canvas.scale / 2
    canvas.top = number_of(query, "y") + canvas.height / canvas.scale / 2
  else
    if not bounds then
      bounds, is_gathered = fit(self, list, how, hidden)
    end
    camera.aim(canvas, bounds)
  end
  self.was_fitted = not query.scale
  if not is_gathered then scene.gather(self.scene, list, how, hidden) end
end

local function draw(server, query, most)
  local self, list = ready(server)
  if not list[1] then
    http.refuse(409, "there is nothing to draw; declare a world:view, or a Position with an x and a y")
  end
  local function side(name) return errors.whole(tonumber(query[name] or "") or query[name], 1, MOST_PIXELS, name) end
  self.scene.camera = server.state.camera or self.scene.camera
  scene.resize(self.scene, side "width", side "height")
  aim_and_gather(self, list, query, most)
  local canvas, info = self.scene.canvas, { marks = 0, drawn = 0, ranges = {} }
  for i, sheet in ipairs(self.scene.sheets) do
    local count, extent = sheet.layer.links and sheet.count / 2 or sheet.count, sheet.extent
    info.marks, info.drawn = info.marks + count * sheet.stride, info.drawn + count
    info.ranges[i] = sheet.layer.range or extent.low <= extent.high and { extent.low, extent.high } or { 0, 0 }
    if not (sheet.layer.links or sheet.layer.cells) then
      sheet.count = tonumber(C.neap_canvas_cull(canvas, sheet.marks, sheet.count, MARGIN_PIXELS)) --[[@as integer]]
    end
  end
  scene.paint(self.scene)
  info.width, info.height, info.scale = canvas.width, canvas.height, canvas.scale
  info.x, info.y = canvas.left + canvas.width / canvas.scale / 2, canvas.top - canvas.height / canvas.scale / 2
  info.background = ("#%02x%02x%02x"):format(unpack(self.scene.camera.background))
  return info
end

local function find_selected(server, list, id)
  for i = id and server.world:alive(id) and #list or 0, 1, -1 do
    local mark = layers.mark_of(server.state, list[i], id)
    if mark and math.abs(mark.x + mark.y + mark.size) < math.huge then
      return { x = mark.x, y = mark.y, size = mark.size }
    end
  end
end

---Whether a frame now would take more than its share of a running world's time.
---@param server neap.Server
---@return boolean
function frames.is_early(server)
  return server.running and server.frames ~= nil and C.neap_bridge_now() < server.frames.due
end

---@param server neap.Server
---@param query table
---@param request neap.Request
function frames.send(server, query, request)
  local began, self, list = C.neap_bridge_now(), ready(server)
  local is_hurried = server.running or server.wanted > 0 or server.seeking
  local info = draw(server, query, is_hurried and self.most or nil)
  info.tick, info.change = server.world.tick, server.change
  info.selected = find_selected(server, list, tonumber(query.selected or ""))
  local text = json.encode(info)
  local size = string.char(#text % 256, math.floor(#text / 256) % 256, math.floor(#text / 65536), 0)
  -- The background is left out, since copying a frame to the browser costs as much as drawing it.
  local kept = ffi.new("uint8_t[?]", math.floor(info.width * info.height / PIXELS_A_MASK_BYTE) + 1)
  local reply = { type = "application/octet-stream", bytes = self.scene.pixels }
  reply.byte_count = C.neap_canvas_pack(self.scene.canvas, colors.bytes { self.scene.camera.background }, kept)
  reply.text = size .. text .. ffi.string(kept, ffi.sizeof(kept))
  request:send(reply)
  if not is_hurried then return end
  local now = C.neap_bridge_now()
  self.due = math.min(math.max(self.due, now - 0.05), now) + (now - began) / FRAME_SHARE
  local excess = (now - began) / (now - server.idle_at < 1 and LEISURELY_SECONDS or FRAME_SECONDS)
  -- Between these, the same entities stay in the picture.
  if excess > 1.2 then self.most = math.max(math.min(self.most, info.drawn) * 0.85, FEWEST_DRAWN) end
  if excess < 0.75 and info.drawn < info.marks then self.most = self.most * 1.15 end
end

---@param server neap.Server
---@param query table
---@param path string to write a PNG to
function frames.picture(server, query, path)
  if server.state.layers and not query.width then return server.world:picture(path) end
  draw(server, query.width and query or { width = "800", height = "800" })
  scene.check(files.absolute(path), C.neap_canvas_write_png(server.frames.scene.canvas, path))
end

---The place of the mark that is nearest to a point, of those within reach; of equals, the one drawn last.
local function nearest_mark(sheet, x, y, radius)
  local marks, square, best, least = sheet.marks, sheet.layer.square, nil, math.huge
  for i = 0, sheet.count - 1 do
    local dx, dy = math.abs(marks[i].x - x), math.abs(marks[i].y - y)
    local distance = square and math.max(dx, dy) or math.sqrt(dx * dx + dy * dy)
    if distance <= least and distance <= radius + marks[i].size / 2 then
      best, least = i, distance
    end
  end
  return best, least
end

---@param server neap.Server
---@param query table
---@return table
function frames.pick(server, query)
  local x, y, radius = number_of(query, "x"), number_of(query, "y"), number_of(query, "radius", 0)
  local hidden, found, least = hidden_of(query), {}, math.huge
  for i, layer in ipairs((select(2, ready(server)))) do
    if layer.cells and not (hidden[i] or found.id) then
      local at = { math.floor(x), math.floor(y), layer.cells[3] and layer.z }
      if x >= 0 and y >= 0 and x < layer.cells[1] and y < layer.cells[2] then
        found = { grid = layer.query.over, at = at }
      end
    elseif not (hidden[i] or layer.cells or layer.links) then
      ---@type any
      local sheet = { layer = layer, room = 0 }
      layers.gather(server.state, layer, sheet, { needs_ids = true })
      local at, distance = nearest_mark(sheet, x, y, radius)
      if at and distance <= least then
        found, least = { id = sheet.ids[at] }, distance
      end
    end
  end
  return json.object(found)
end

return frames
