-- Schelling's segregation model on a bounded grid. The agents take turns, and one with too few of its
-- own group around it moves to a random empty cell. It prints how many stayed put on the last step.
--
--   neap run samples/schelling.lua --set size=large
local SIZES = {
  small = { side = 40, agents = 1000, radius = 1, needs = 3 },
  large = { side = 100, agents = 8000, radius = 2, needs = 8 },
}

return function(world)
  local size = SIZES[world:param("size", "small", { choices = { "small", "large" } })]
  world:grid("Town", { group = { "enum", "none", "blue", "orange" } }, { size = { size.side, size.side } })
  world:component("Home", { x = "i32", y = "i32" })
  world:resource("Mood", { happy = "u32" })

  local function move_in(town, home, group)
    repeat
      home.x, home.y = math.random(0, size.side - 1), math.random(0, size.side - 1)
    until town:cell("Town", home.x, home.y).group == "none"
    town:cell("Town", home.x, home.y).group = group
  end
  local function arrive(e, i) move_in(world, e.Home, i % 2 == 0 and "blue" or "orange") end
  world:setup(function() world:spawn_many(size.agents, { Home = {} }, arrive) end)

  world:system {
    name = "settle",
    order = "shuffle",
    write = { "Home" },
    edit = { "Town" },
    reduce = { ["Mood.happy"] = "sum" },
    each = function(e, ctx)
      local here, alike = ctx:cell("Town", e.Home.x, e.Home.y), -1 -- it will count itself
      for dy = -size.radius, size.radius do
        for dx = -size.radius, size.radius do
          local near = ctx:cell("Town", e.Home.x + dx, e.Home.y + dy)
          if near and near.group == here.group then alike = alike + 1 end
        end
      end
      if alike >= size.needs then return ctx:reduce("Mood.happy", 1) end
      move_in(ctx, e.Home, here.group)
      here.group = "none"
    end,
  }
  world:system { name = "finish", phase = "post", every = world:param("steps", 20), run = function(ctx) ctx:stop() end }

  world:metric("happy", function() return world.res.Mood.happy end)
  world:view { grid = "Town", color = "Town.group", palette = { blue = "blue", orange = "orange" } }
  world:on_close(
    function() print(("step %d: %d of %d agents are happy"):format(world.tick, world.res.Mood.happy, size.agents)) end
  )
end
