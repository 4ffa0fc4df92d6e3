-- The rules of Fireflies: lead them to the jar with your lantern before dawn, and keep them from the bats.
-- It knows nothing of LÖVE, so it also runs with no window:
--
--   neap run samples/love/meadow.lua --ticks 3600
local WIDTH, HEIGHT = 960, 600
local LANTERN_REACH, JAR_RADIUS, BAT_REACH = 110, 26, 22

return function(world)
  local fireflies = world:param("fireflies", 40000)
  local seconds = world:param("seconds", 60)

  for _, name in ipairs { "Position", "Previous", "Velocity" } do
    world:component(name, { x = "f32", y = "f32" })
  end
  world:component("Glow", { phase = "f32", thrill = "f32" })
  world:component("Bat")
  world:index("bats", { space = "Position", with = { "Bat" }, cell = 2 * BAT_REACH })
  world:resource("Lantern", { x = "f32", y = "f32", lit = "bool" }) -- the player's input
  world:resource("Jar", { x = "f32", y = "f32" })
  world:resource("Caught", { now = "u32" })
  world:resource("Game", { state = { "enum", "playing", "won", "lost" }, score = "u32", goal = "u32", left = "f64" })

  local function scatter(e)
    e.Position.x, e.Position.y = WIDTH * math.random(), HEIGHT * math.random()
    e.Previous = e.Position
  end

  world:setup(function()
    world:spawn_many(fireflies, { Position = {}, Previous = {}, Velocity = {}, Glow = {} }, function(e)
      scatter(e)
      e.Glow.phase = math.random()
    end)
    world:spawn_many(4, { Position = {}, Previous = {}, Velocity = {}, Bat = true }, scatter)
    world.res.Jar = { x = 0.8 * WIDTH, y = 0.8 * HEIGHT }
    world.res.Game = { goal = fireflies / 2, left = seconds }
  end)

  world:system {
    name = "remember", -- where everything was, for drawing between ticks
    read = { "Position" },
    write = { "Previous" },
    each = function(e) e.Previous = e.Position end,
  }
  world:system {
    name = "drift", -- on a breeze of slowly moving eddies
    every = 4,
    with = { "Glow" },
    read = { "Position" },
    write = { "Velocity" },
    each = function(e, ctx)
      local p, v = e.Position, e.Velocity
      v.x = v.x + (70 * math.sin(p.y / 60 + 1.3 * ctx.time) + ctx:uniform(-100, 100)) * ctx.dt
      v.y = v.y + (50 * math.sin(p.x / 80 + ctx.time) + ctx:uniform(-100, 100)) * ctx.dt
    end,
  }
  world:system {
    name = "lure", -- towards the lantern, and around it
    read = { "Position", "Lantern" },
    write = { "Velocity", "Glow" },
    each = function(e, ctx)
      local lantern, v = ctx.res.Lantern, e.Velocity
      local dx, dy = lantern.x - e.Position.x, lantern.y - e.Position.y
      local distance = math.sqrt(dx * dx + dy * dy) + 1
      local pull = lantern.lit and distance < LANTERN_REACH and 420 * ctx.dt / distance or 0
      v.x, v.y = v.x + pull * (dx - 0.3 * dy), v.y + pull * (dy + 0.3 * dx)
      e.Glow.thrill = 0.97 * e.Glow.thrill + (pull > 0 and 0.03 or 0)
    end,
  }
  world:system {
    name = "swoop", -- bats make for the light
    with = { "Bat" },
    read = { "Position", "Lantern" },
    write = { "Velocity" },
    each = function(e, ctx)
      local lantern, v = ctx.res.Lantern, e.Velocity
      local heading = lantern.lit and math.atan2(lantern.y - e.Position.y, lantern.x - e.Position.x)
        or math.atan2(v.y, v.x)
      heading = heading + 1.2 * math.sin(1.5 * ctx.time + 2 * e.id)
      v.x, v.y = v.x + 110 * math.cos(heading) * ctx.dt, v.y + 110 * math.sin(heading) * ctx.dt
    end,
  }
  world:system { name = "slow", kernel = "motion.drag", params = { rate = 1.5 } }
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "walls", kernel = "motion.bounce", params = { width = WIDTH, height = HEIGHT } }

  world:system {
    name = "catch", -- only those that follow the lantern enter the jar, or catch a bat's eye
    phase = "post",
    when = "Game.state == playing",
    read = { "Position", "Glow", "Jar" },
    lookup = { "bats" },
    reduce = { ["Caught.now"] = "sum" },
    each = function(e, ctx)
      if e.Glow.thrill < 0.5 then return end
      local p, jar = e.Position, ctx.res.Jar
      local dx, dy = jar.x - p.x, jar.y - p.y
      if dx * dx + dy * dy < JAR_RADIUS * JAR_RADIUS then
        ctx:reduce("Caught.now", 1)
        ctx:despawn(e.id)
        return
      end
      for _ in ctx:near("bats", p.x, p.y, BAT_REACH) do
        if ctx:random() < 0.05 then ctx:despawn(e.id) end
      end
    end,
  }
  world:system {
    name = "judge",
    phase = "post",
    when = "Game.state == playing",
    read = { "Caught" },
    write = { "Game" },
    run = function(ctx)
      local game = ctx.res.Game
      game.score, game.left = game.score + ctx.res.Caught.now, math.max(game.left - ctx.dt, 0)
      game.state = game.score >= game.goal and "won" or game.left == 0 and "lost" or "playing"
    end,
  }

  world:metric("score", function() return world.res.Game.score end)
  world:camera { bounds = { 0, 0, WIDTH, HEIGHT } }
  world:view { x = "Position.x", y = "Position.y", with = { "Glow" }, color = "yellow" }
end
