-- Terrain that is made as a camera flies over it. A native task makes each tile's heights while the ticks go on.
--
--   neap pack build samples/packs/relief
--   neap run samples/terrain.lua --picture terrain.png
local SIDE, ROWS = 8, 6 -- cells along a tile, and tiles across the view
local LAND = { "#0b2a5b", "#14488c", "#2f7fc1", "#d9cf9a", "#4f9a4a", "#2c6a3a", "#7a6a58", "white" }

return function(world)
  local speed = world:param("speed", 3) -- tiles a second
  local sight = world:param("sight", 5) -- tiles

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
        for y = 0, ROWS - 1 do
          ctx:spawn { Tile = { x = frontier.x, y = y }, Seen = true }
        end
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

  world:metric("ready", { count = "Heights" })
  world:metric("waiting", { count = "Slot", without = { "Heights" } })
  world:metric("stale", function() return world:stats().dropped end)

  world:grid("Screen", { height = "f32" }, { size = { math.ceil(2 * sight - 1) * SIDE, ROWS * SIDE } })
  world:index("ready", { key = { "Tile.x", "Tile.y" }, with = { "Heights" } })
  world:system {
    name = "paint",
    over = "Screen",
    read = { "Camera" },
    write = { "Screen" },
    lookup = { "ready", "Heights" },
    each = function(c, ctx)
      local x = math.floor((ctx.res.Camera.x + 1 - sight) * SIDE) + c.x
      local tile = ctx:first("ready", math.floor(x / SIDE), math.floor(c.y / SIDE))
      c.Screen.height = tile and ctx:get(tile, "Heights").at[c.y % SIDE * SIDE + x % SIDE + 1] or 0
    end,
  }
  world:view { grid = "Screen", color = "Screen.height", range = { 0.2, 0.75 }, palette = LAND }
  world:on_close(function()
    local slots, now = world.res.Slots, world:measure()
    print(
      ("%d slots taken, %d released, %d tiles ready, %d stale results"):format(
        slots.taken,
        slots.released,
        now.ready,
        now.stale
      )
    )
  end)
end
