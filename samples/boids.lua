-- Birds on a wrapping plane, each steering by those that it sees. Kernels do all the work.
--
--   neap run samples/boids.lua --set count=20000
return function(world)
  local count = world:param("count", 100000)
  local sight, speed = 5, 10
  local side = math.ceil(math.sqrt(count * 10)) -- a bird to 10 square units, so about 8 in sight at first

  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:index("near", { space = "Position", cell = sight, wrap = { side, side } })

  world:setup(function()
    world:spawn_many(count, { Position = {}, Velocity = {} }, function(e)
      e.Position.x, e.Position.y = side * world:random(), side * world:random()
      e.Velocity.x, e.Velocity.y = speed * (2 * world:random() - 1), speed * (2 * world:random() - 1)
    end)
  end)

  world:system {
    name = "steer",
    kernel = "flock.steer",
    params = { sight = sight, spacing = 2, min_speed = speed / 2, max_speed = speed },
  }
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "wrap", kernel = "motion.wrap", params = { width = side, height = side } }

  world:metric("alignment", function() -- 0 for no common heading, 1 for a single one
    local x, y, speeds = 0, 0, 0
    world:each({ read = { "Velocity" } }, function(e)
      local v = e.Velocity
      x, y, speeds = x + v.x, y + v.y, speeds + math.sqrt(v.x * v.x + v.y * v.y)
    end)
    return math.sqrt(x * x + y * y) / speeds
  end)
  world:camera { bounds = { 0, 0, side, side } }
  world:view {
    x = "Position.x",
    y = "Position.y",
    read = { "Velocity" },
    color = function(e) return math.atan2(e.Velocity.y, e.Velocity.x) end,
    range = { -math.pi, math.pi },
    palette = { "cyan", "purple", "red", "yellow", "cyan" },
  }
end
