-- A pond of minnows, with six mods that depend on, extend and patch each other. packs/enabled.txt lists them.
--
--   neap pack build samples/pond/packs/currents
--   neap run samples/pond/game.lua
local SIDE = 100

local function declare_data(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Fish", { kind = { "enum", "minnow" }, energy = { "f32", default = 5 } })
  world:resource("Pond", { food = { "f32", default = 0.6 }, born = "u32" })
  world:index("fish", { space = "Position", cell = 4, with = { "Fish" } })
  world:prefab("minnow", { Position = {}, Velocity = {}, Fish = {} })
end

local function declare_systems(world, most)
  world:system {
    name = "stock", -- a few fish at a time, while there is room
    write = { "Pond" },
    lookup = { "Fish" },
    run = function(ctx)
      for _ = 1, math.min(most - ctx:count { with = { "Fish" } }, most / 50) do
        ctx:spawn("minnow", { Position = { x = SIDE * ctx:random(), y = SIDE * ctx:random() } })
        ctx.res.Pond.born = ctx.res.Pond.born + 1
      end
    end,
  }
  world:system {
    name = "steer", -- at random, and away from the bank
    with = { "Fish" },
    read = { "Position" },
    write = { "Velocity" },
    each = function(e, ctx)
      e.Velocity.x = 0.95 * e.Velocity.x + 8 * (ctx:random() - 0.5) + 0.004 * (SIDE / 2 - e.Position.x)
      e.Velocity.y = 0.95 * e.Velocity.y + 8 * (ctx:random() - 0.5) + 0.004 * (SIDE / 2 - e.Position.y)
    end,
  }
  world:system { name = "swim", kernel = "motion.integrate" }
  world:system {
    name = "feed",
    read = { "Pond" },
    write = { "Fish" },
    each = function(e, ctx) e.Fish.energy = e.Fish.energy + 0.2 * (ctx.res.Pond.food - ctx:random()) end,
  }
  world:system {
    name = "die",
    phase = "post",
    read = { "Fish" },
    where = "Fish.energy <= 0",
    each = function(e, ctx) ctx:despawn(e.id) end,
  }
end

return function(world)
  declare_data(world)
  declare_systems(world, world:param("fish", 2000))
  world:metric("fish", { count = "Fish" })
  world:view { x = "Position.x", y = "Position.y", color = "Fish.kind" }
  world:system {
    name = "report",
    phase = "post",
    every = 300,
    read = { "Pond" },
    lookup = { "Fish" },
    run = function(ctx)
      print(("tick %d: %d fish, of %d born"):format(ctx.tick, ctx:count { with = { "Fish" } }, ctx.res.Pond.born))
    end,
  }
end
