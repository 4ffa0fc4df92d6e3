-- Terrain that is made as a camera flies over it. A native task makes each tile's heights while the ticks go on.
--
--   neap pack build samples/packs/relief
--   neap run samples/terrain.lua
local SIDE, SHADES = 8, "~~~~..::^^##"

return function(world)
  local speed = world:param("speed", 3) -- tiles a second
  local sight = world:param("sight", 3) -- tiles

  world:pack "relief"
  world:resource("Camera", { x = "f64" })
  world:component("Tile", { x = "i32", y = "i32" })
  world:component "Seen"
  world:component "Slot" -- stands for room in a renderer's buffers
  world:rule { with = { "Tile", "Seen" }, derive = "Slot" }
  world:component("Heights", { at = { "f32", count = SIDE * SIDE } })
  world:resource("Slots", { taken = "u32", released = "u32" })
  world:resource("Frontier", { x = "i32" })
  world:task("heights", { kernel = "relief.tile", result = "Heights" })

  world:system {
    name = "fly",
    write = { "Camera", "Frontier" },
    run = function(ctx)
      local camera, frontier = ctx.res.Camera, ctx.res.Frontier
      camera.x = camera.x + speed * ctx.dt
      while frontier.x <= camera.x + sight do
        ctx:spawn { Tile = { x = frontier.x, y = 0 }, Seen = true }
        ctx:spawn { Tile = { x = frontier.x, y = 1 }, Seen = true }
        frontier.x = frontier.x + 1
      end
    end,
  }
  world:system {
    name = "forget", -- a result that is still on its way to such a tile is dropped
    read = { "Tile", "Camera" },
    each = function(e, ctx)
      if e.Tile.x < ctx.res.Camera.x - sight then ctx:despawn(e.id) end
    end,
  }
  world:system {
    name = "request",
    added = { "Slot" },
    read = { "Tile" },
    each = function(e, ctx) ctx:submit("heights", { x = e.Tile.x, y = e.Tile.y }, { entity = e.id, ticks = 5 }) end,
  }
  world:observe {
    name = "slots",
    with = { "Slot" },
    write = { "Slots" },
    enter = function(_, ctx) ctx.res.Slots.taken = ctx.res.Slots.taken + 1 end,
    exit = function(_, ctx) ctx.res.Slots.released = ctx.res.Slots.released + 1 end,
  }

  world:on_close(function()
    local lines, left = {}, math.ceil(world.res.Camera.x - sight)
    for row = 1, 2 * SIDE do
      lines[row] = {}
      for column = 1, (2 * sight + 1) * SIDE do
        lines[row][column] = " "
      end
    end
    world:each({ read = { "Tile", "Heights" } }, function(e)
      for i = 0, SIDE * SIDE - 1 do
        local shade = 1 + math.floor(e.Heights.at[i + 1] * #SHADES)
        local line = lines[e.Tile.y * SIDE + math.floor(i / SIDE) + 1]
        line[(e.Tile.x - left) * SIDE + i % SIDE + 1] = SHADES:sub(shade, shade)
      end
    end)
    for _, line in ipairs(lines) do
      print(table.concat(line))
    end
    local slots = world.res.Slots
    print(("%d slots taken, %d released, %d stale results"):format(slots.taken, slots.released, world:stats().dropped))
  end)
end
