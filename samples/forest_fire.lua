-- A fire starts along the left edge of a square forest, and each tick spreads to the four neighbours
-- of every burning tree. It starts to cross a large forest at a density near 0.593.
--
--   neap run samples/forest_fire.lua --ticks 5000 --film fire.gif --every 4
--   neap sweep samples/forest_fire.lua --ticks 5000 --set density=0.55:0.65:0.01 --repeat 20 --csv fire.csv
local NEIGHBOURS = { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }

return function(world)
  local side, density = world:param("side", 200), world:param("density", 0.6)

  world:component("Position", { x = "i32", y = "i32" })
  world:component "Burning"
  world:component("Burnt", { tick = "u32" })
  world:resource("Fire", { reach = "i32" }) -- the furthest column that has burnt
  world:index("tree_at", { key = { "Position.x", "Position.y" } })

  world:setup(function()
    for x = 1, side do
      for y = 1, side do
        if world:random() < density then world:spawn { Position = { x = x, y = y }, Burning = x == 1 or nil } end
      end
    end
  end)

  -- Commands land at the end of the phase, so the fire moves one tree a tick.
  world:system {
    name = "spread",
    with = { "Burning" },
    read = { "Position" },
    write = { "Fire" },
    lookup = { "tree_at", "Burning", "Burnt" },
    each = function(e, ctx)
      for _, step in ipairs(NEIGHBOURS) do
        local tree = ctx:first("tree_at", e.Position.x + step[1], e.Position.y + step[2])
        if tree and not ctx:has(tree, "Burning") and not ctx:has(tree, "Burnt") then ctx:add(tree, "Burning") end
      end
      ctx:remove(e.id, "Burning")
      ctx:add(e.id, "Burnt", { tick = ctx.tick })
      ctx.res.Fire.reach = math.max(ctx.res.Fire.reach, e.Position.x)
    end,
  }
  world:system {
    name = "finish",
    phase = "post",
    lookup = { "Burning" },
    run = function(ctx)
      if ctx:count { with = { "Burning" } } == 0 then ctx:stop() end
    end,
  }

  world:metric("burning", function() return world:count { with = { "Burning" } } end)
  world:metric("burnt", function() return world:count { with = { "Burnt" } } / math.max(world:count(), 1) end)
  world:metric("crossed", function() return world.res.Fire.reach == side and 1 or 0 end)

  local x, y = "Position.x", "Position.y"
  world:camera { bounds = { 0.5, 0.5, side + 0.5, side + 0.5 }, width = 600 }
  world:view { x = x, y = y, size = 1, shape = "square", color = "#24603a" }
  world:view {
    x = x,
    y = y,
    size = 1,
    shape = "square",
    read = { "Burnt" },
    color = function(e) return world.tick - e.Burnt.tick end,
    range = { 0, side },
    palette = { "#ffb02e", "#e8502a", "#a3283c", "#63264a", "#3a2c44" },
  }
  world:view { x = x, y = y, size = 1, shape = "square", with = { "Burning" }, color = "#fff6c8" }

  world:on_close(function()
    local now = world:measure()
    local verdict = now.crossed == 1 and "crossed" or "not crossed"
    print(("tick %d: %.1f%% of the trees are burnt, and the fire has %s"):format(world.tick, 100 * now.burnt, verdict))
  end)
end
