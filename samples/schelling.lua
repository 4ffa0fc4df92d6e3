-- Schelling's segregation model on a bounded grid. The agents take turns, and one with too few of its
-- own group around it moves to a random empty cell. It prints how many stayed put on the last step.
--
--   neap run samples/schelling.lua --set size=large
local SIZES = {
  small = { side = 40, agents = 1000, radius = 1, needs = 3 },
  large = { side = 100, agents = 8000, radius = 2, needs = 8 },
}

return function(world)
  local size = SIZES[world:param("size", "small")] or error "size must be small or large"
  local steps = world:param("steps", 20)
  local side, radius, needs = size.side, size.radius, size.needs

  world:component("Position", { x = "i32", y = "i32" })
  world:component("Group", { number = "u8" })
  world:component("Mood", { happy = "bool" })
  world:index("around", { space = "Position", cell = radius + 1 })
  world:index("at", { key = { "Position.x", "Position.y" } })

  world:setup(function()
    local free = {}
    for cell = 1, side * side do
      free[cell] = { x = (cell - 1) % side + 1, y = math.ceil(cell / side) }
    end
    for i = 1, size.agents do
      local pick = world:random(i, #free)
      world:spawn { Position = free[pick], Group = { number = i % 2 }, Mood = {} }
      free[pick] = free[i]
    end
  end)

  world:system {
    name = "settle",
    order = "shuffle",
    read = { "Group" },
    write = { "Position", "Mood" },
    lookup = { "Group" },
    edit = { "around", "at" },
    each = function(e, ctx)
      local me, group, alike = e.id, e.Group.number, 0
      -- The neighbourhood is a square, so search the circle around it.
      for id, dx, dy in ctx:near("around", e.Position.x, e.Position.y, 1.42 * radius) do
        local inside = id ~= me and math.max(math.abs(dx), math.abs(dy)) <= radius
        if inside and ctx:get(id, "Group").number == group then alike = alike + 1 end
      end
      e.Mood.happy = alike >= needs
      if e.Mood.happy then return end

      local x, y
      repeat
        x, y = ctx:random(side), ctx:random(side)
      until not ctx:first("at", x, y)
      e.Position.x, e.Position.y = x, y
    end,
  }

  world:system { name = "finish", phase = "post", every = steps, run = function(ctx) ctx:stop() end }

  world:metric("happy", function()
    local happy = 0
    world:each({ read = { "Mood" } }, function(e)
      if e.Mood.happy then happy = happy + 1 end
    end)
    return happy
  end)
  world:view {
    x = "Position.x",
    y = "Position.y",
    size = 1,
    shape = "square",
    color = "Group.number",
    palette = { "blue", "orange" },
  }
  world:on_close(
    function() print(("step %d: %d of %d agents are happy"):format(world.tick, world:measure().happy, size.agents)) end
  )
end
