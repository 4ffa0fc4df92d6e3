-- A row of fountains in a gusting wind. Kernels emit, move and expire the drops; Lua steers them.
--
--   neap run samples/fountain.lua --set particles=50000
return function(world)
  local particles = world:param("particles", 1000000) -- alive at once, when the flow has settled
  local jets = world:param("jets", 100)
  local width, height, life = 400, 100, 4

  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Life", { seconds = "f32" })
  world:component(
    "Emitter",
    { rate = "f32", angle = "f32", spread = "f32", speed = "f32", life = "f32", carry = "f32" }
  )
  world:resource("Wind", { x = "f32" })

  world:setup(function()
    for _ = 1, jets do
      world:spawn {
        Position = { x = width * world:random() },
        Emitter = {
          rate = particles / life / jets,
          angle = math.pi / 2,
          spread = 0.4,
          speed = 15 + 15 * world:random(),
          life = life,
        },
      }
    end
  end)

  world:system { name = "spray", kernel = "life.emit", params = { speed_variation = 0.2, life_variation = 0.5 } }
  world:system {
    name = "gust",
    every = 30,
    write = { "Wind" },
    run = function(ctx) ctx.res.Wind.x = 0.8 * ctx.res.Wind.x + 10 * (ctx:random() - 0.5) end,
  }
  world:system {
    name = "steer", -- towards the wind's speed, which is greater higher up
    read = { "Position", "Wind" },
    write = { "Velocity" },
    each = function(e, ctx)
      local wind = ctx.res.Wind.x * e.Position.y / 10
      e.Velocity.x = e.Velocity.x + (wind - e.Velocity.x) * 0.5 * ctx.dt
    end,
  }
  world:system { name = "fall", kernel = "motion.gravity" }
  world:system { name = "move", kernel = "motion.integrate" }
  world:system {
    name = "splash",
    kernel = "motion.bounce",
    params = { width = width, height = height, restitution = 0.3 },
  }
  world:system { name = "expire", kernel = "life.expire" }

  world:metric("particles", { count = "Life" })
  world:metric("wind", function() return world.res.Wind.x end)
  world:camera { bounds = { 0, 0, width, 0.7 * height }, width = 1200 }
  world:view {
    x = "Position.x",
    y = "Position.y",
    color = "Life.seconds",
    range = { 0, life },
    palette = { "#2a3fb0", "blue", "cyan", "white" },
  }
  world:on_close(function() print(("tick %d: %d particles"):format(world.tick, world:measure().particles)) end)
end
