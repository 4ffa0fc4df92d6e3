-- Draws every firefly in one call: a loop copies their columns into a buffer, with a sprite's instance for each row.
local ffi = require "ffi"

local SHADER = [[
varying vec2 corner;
varying vec3 light;
#ifdef VERTEX
attribute vec4 Fly; // x, y, phase, thrill
uniform float time;
vec4 position(mat4 transform, vec4 vertex) {
  float blink = pow(0.5 + 0.5 * sin(time * (1.0 + Fly.z) + 400.0 * Fly.z), 24.0);
  corner = vertex.xy;
  light = mix(vec3(0.6, 0.95, 0.25), vec3(1.0, 0.5, 0.12), Fly.w) * (0.24 + 0.7 * blink);
  return transform * vec4(Fly.xy + corner * (1.6 + 1.4 * blink), 0.0, 1.0);
}
#else
vec4 effect(vec4 color, Image image, vec2 uv, vec2 pixel) {
  return vec4(light, max(1.0 - length(corner), 0.0));
}
#endif]]

---Returns a function(world, fraction) that draws up to `most` fireflies, that far from the last tick to this one.
return function(most)
  local bytes = love.data.newByteData(most * ffi.sizeof "float[4]")
  local flies = ffi.cast("struct { float x, y, phase, thrill; } *", bytes:getFFIPointer())
  local instances = love.graphics.newMesh({ { "Fly", "float", 4 } }, most, "points", "stream")
  local sprite = love.graphics.newMesh({ { -1, -1 }, { 1, -1 }, { 1, 1 }, { -1, 1 } }, "fan", "static")
  sprite:attachAttribute("Fly", instances, "perinstance")
  local shader = love.graphics.newShader(SHADER)

  return function(world, fraction)
    assert(world:count { with = { "Glow" } } <= most, "more fireflies than the buffer holds")
    local count = 0
    world:each({ read = { "Previous", "Position", "Glow" } }, function(e)
      local fly, from, to = flies[count], e.Previous, e.Position
      fly.x, fly.y = from.x + (to.x - from.x) * fraction, from.y + (to.y - from.y) * fraction
      fly.phase, fly.thrill = e.Glow.phase, e.Glow.thrill
      count = count + 1
    end)
    instances:setVertices(bytes)
    shader:send("time", love.timer.getTime())
    love.graphics.push "all"
    love.graphics.setShader(shader)
    love.graphics.setBlendMode "add"
    love.graphics.drawInstanced(sprite, count)
    love.graphics.pop()
  end
end
