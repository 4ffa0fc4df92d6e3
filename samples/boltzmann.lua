-- Boltzmann's wealth model on a bounded grid. The agents take turns: each steps to a neighbouring cell, and gives a
-- coin, if it has one, to someone who is there. It prints how unequal they have become.
--
--   neap run samples/boltzmann.lua --set size=large
local SIZES = {
  small = { side = 10, agents = 100, steps = 125 },
  large = { side = 100, agents = 10000, steps = 10 },
}

return function(world)
  local size = SIZES[world:param("size", "small", { choices = { "small", "large" } })]
  local steps, side = world:param("steps", size.steps), size.side

  world:component("Position", { x = "i32", y = "i32" })
  world:component("Purse", { coins = { "u32", default = 1 } })
  world:index("at", { key = { "Position.x", "Position.y" } })

  world:setup(function()
    world:spawn_many(size.agents, { Position = {}, Purse = {} }, function(e)
      e.Position.x, e.Position.y = world:random(0, side - 1), world:random(0, side - 1)
    end)
  end)

  world:system {
    name = "trade",
    order = "shuffle",
    write = { "Position", "Purse" },
    edit = { "at", "Purse" },
    each = function(e, ctx)
      local p = e.Position
      local x, y
      repeat
        x, y = p.x + ctx:random(-1, 1), p.y + ctx:random(-1, 1)
      until (x ~= p.x or y ~= p.y) and x >= 0 and x < side and y >= 0 and y < side
      p.x, p.y = x, y
      local partner = e.Purse.coins > 0 and ctx:pick("at", x, y)
      if partner then
        local purse = ctx:get(partner, "Purse")
        purse.coins, e.Purse.coins = purse.coins + 1, e.Purse.coins - 1
      end
    end,
  }
  world:system { name = "finish", phase = "post", every = steps, run = function(ctx) ctx:stop() end }

  world:metric("gini", { gini = "Purse.coins" })
  world:view { x = "Position.x", y = "Position.y", color = "Purse.coins" }
  world:on_close(
    function() print(("step %d: %d agents, Gini %.3f"):format(world.tick, size.agents, world:measure().gini)) end
  )
end
