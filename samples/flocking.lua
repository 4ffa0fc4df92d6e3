-- Flocking on a wrapping plane. The birds take turns, so each sees where the earlier ones have flown.
-- It prints how well they line up: 0 for no common heading, 1 for a single one.
--
--   neap run samples/flocking.lua --set size=large
local SIZES = {
  small = { extent = 100, birds = 200, sight = 5 },
  large = { extent = 150, birds = 400, sight = 15 },
}
local COHERE, SEPARATE, MATCH, TOO_NEAR = 0.03, 0.015, 0.05, 1

return function(world)
  local size = SIZES[world:param("size", "small", { choices = { "small", "large" } })]
  local steps = world:param("steps", 100)
  local extent, sight = size.extent, size.sight

  world:component("Position", { x = "f64", y = "f64" })
  world:component("Velocity", { x = "f64", y = "f64" })
  world:index("sky", { space = "Position", cell = sight, wrap = { extent, extent } })

  world:setup(function()
    for _ = 1, size.birds do
      world:spawn {
        Position = { x = extent * world:random(), y = extent * world:random() },
        Velocity = { x = 2 * world:random() - 1, y = 2 * world:random() - 1 },
      }
    end
  end)

  world:system {
    name = "fly",
    order = "shuffle",
    write = { "Position", "Velocity" },
    edit = { "sky", "Velocity" },
    each = function(e, ctx)
      local p, v = e.Position, e.Velocity
      local seen, turn_x, turn_y = 0, 0, 0
      for id, dx, dy in ctx:near("sky", p.x, p.y, sight) do
        if id ~= e.id then
          local other = ctx:get(id, "Velocity")
          local pull = dx * dx + dy * dy < TOO_NEAR * TOO_NEAR and COHERE - SEPARATE or COHERE
          turn_x, turn_y = turn_x + pull * dx + MATCH * other.x, turn_y + pull * dy + MATCH * other.y
          seen = seen + 1
        end
      end
      local x, y = v.x + turn_x / math.max(seen, 1), v.y + turn_y / math.max(seen, 1)
      local speed = math.sqrt(x * x + y * y)
      if speed > 0 then
        v.x, v.y = x / speed, y / speed
      end
      p.x, p.y = (p.x + v.x) % extent, (p.y + v.y) % extent
    end,
  }

  world:system { name = "finish", phase = "post", every = steps, run = function(ctx) ctx:stop() end }

  world:metric("alignment", function()
    local x, y = 0, 0
    world:each({ read = { "Velocity" } }, function(e)
      x, y = x + e.Velocity.x, y + e.Velocity.y
    end)
    return math.sqrt(x * x + y * y) / size.birds
  end)
  world:camera { bounds = { 0, 0, extent, extent } }
  world:view {
    x = "Position.x",
    y = "Position.y",
    read = { "Velocity" },
    color = function(e) return math.atan2(e.Velocity.y, e.Velocity.x) end,
    range = { -math.pi, math.pi },
    palette = { "cyan", "purple", "red", "yellow", "cyan" },
  }
  world:on_close(function()
    local alignment = world:measure().alignment
    print(("step %d: %d birds, alignment %.3f"):format(world.tick, size.birds, alignment))
  end)
end
