-- A tower defence that plays itself. Creeps march along a road, guns shoot them, and the bounties buy
-- more towers. It shows prefabs, events, a hierarchy, a rule and an observer; packs/ has two mods for it.
--
--   neap run samples/tower_defence.lua
local ROAD, PLOTS, TOWER_PRICE = 50, 4, 20

local function declare_data(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Creep", { health = "f32", bounty = "u16" })
  world:component("Tower", { range = "f32", guns = "u8" })
  world:component("Gun", { damage = "f32", reload = "f32" })
  world:component("Reloading", { seconds = "f32" })
  world:component "Ready"
  world:rule { with = { "Gun" }, without = { "Reloading" }, derive = "Ready" }
  world:index("creeps", { space = "Position", cell = 10, with = { "Creep" } })
  world:event("Hit", { creep = "entity", damage = "f32" })
  world:resource("Game", { lives = "i32", gold = "u32", towers = "u8", sent = "u32", kills = "u32" })

  world:prefab("Grunt", { Position = {}, Velocity = { x = 24 }, Creep = { health = 10, bounty = 3 } })
  world:prefab("Runner", { from = "Grunt", Velocity = { x = 36 }, Creep = { health = 6 } })
  world:prefab("Brute", { from = "Grunt", Velocity = { x = 18 }, Creep = { health = 30, bounty = 8 } })
  world:prefab("Turret", { Position = { y = 4 }, Tower = { range = 10, guns = 2 } })
  world:prefab("Cannon", { Gun = { damage = 3, reload = 0.2 } })
end

local function declare_towers(world)
  world:system {
    name = "build",
    write = { "Game" },
    run = function(ctx)
      local game = ctx.res.Game
      if game.gold < TOWER_PRICE or game.towers == PLOTS then return end
      game.gold, game.towers = game.gold - TOWER_PRICE, game.towers + 1
      ctx:spawn("Turret", { Position = { x = ROAD * game.towers / (PLOTS + 1) } })
    end,
  }
  world:observe {
    name = "arm", -- guns are their tower's children, so they go when it does
    read = { "Tower" },
    enter = function(e, ctx)
      for _ = 1, e.Tower.guns do
        ctx:relate(ctx:spawn "Cannon", "ChildOf", e.id)
      end
    end,
  }
  world:system {
    name = "shoot", -- at the creep in range that has come furthest
    with = { "Ready" },
    read = { "Gun" },
    up = { "Position", "Tower" },
    lookup = { "creeps" },
    emit = { "Hit" },
    each = function(e, ctx)
      local target, furthest = nil, -math.huge
      for id, dx in ctx:near("creeps", e.up.Position.x, e.up.Position.y, e.up.Tower.range) do
        if dx > furthest then
          target, furthest = id, dx
        end
      end
      if not target then return end
      ctx:emit("Hit", { creep = target, damage = e.Gun.damage })
      ctx:add(e.id, "Reloading", { seconds = e.Gun.reload })
    end,
  }
  world:system {
    name = "reload",
    write = { "Reloading" },
    each = function(e, ctx)
      e.Reloading.seconds = e.Reloading.seconds - ctx.dt
      if e.Reloading.seconds <= 0 then ctx:remove(e.id, "Reloading") end
    end,
  }
end

local function declare_creeps(world, wave)
  local kinds = { "Grunt", "Grunt", "Runner", "Brute" }
  world:system {
    name = "send",
    every = 8,
    write = { "Game" },
    run = function(ctx)
      if ctx.res.Game.sent >= wave then return end
      ctx.res.Game.sent = ctx.res.Game.sent + 1
      ctx:spawn(kinds[ctx:random(#kinds)])
    end,
  }
  world:system {
    name = "wound",
    consume = { "Hit" },
    write = { "Game" },
    edit = { "Creep" },
    run = function(ctx)
      local game = ctx.res.Game
      for hit in ctx:events "Hit" do
        local creep = ctx:get(hit.creep, "Creep") -- nil if an earlier hit killed it
        if creep and creep.health > hit.damage then
          creep.health = creep.health - hit.damage
        elseif creep then
          game.gold, game.kills = game.gold + creep.bounty, game.kills + 1
          ctx:despawn(hit.creep)
        end
      end
    end,
  }
  world:system { name = "march", kernel = "motion.integrate" }
  world:system {
    name = "breach",
    phase = "post",
    with = { "Creep" },
    read = { "Position" },
    write = { "Game" },
    each = function(e, ctx)
      if e.Position.x < ROAD then return end
      ctx.res.Game.lives = ctx.res.Game.lives - 1
      ctx:despawn(e.id)
    end,
  }
end

local function declare_measures(world)
  for _, name in ipairs { "lives", "gold", "towers", "kills" } do
    world:metric(name, function() return world.res.Game[name] end)
  end
  local x, y = "Position.x", "Position.y"
  world:camera { bounds = { -2, -8, ROAD + 2, 16 } }
  world:view { x = x, y = y, read = { "Tower" }, size = function(e) return 2 * e.Tower.range end, opacity = 0.12 }
  world:view { x = x, y = y, with = { "Tower" }, size = 2, shape = "square", color = "blue" }
  world:view { x = x, y = y, size = 1.2, color = "Creep.health", range = { 0, 30 }, palette = { "yellow", "red" } }
end

return function(world)
  local wave, lives = world:param("creeps", 30), world:param("lives", 10)
  declare_data(world)
  declare_towers(world)
  declare_creeps(world, wave)
  declare_measures(world)

  world:setup(function() world.res.Game = { lives = lives, gold = 2 * TOWER_PRICE } end)
  world:system {
    name = "finish",
    phase = "post",
    read = { "Game" },
    lookup = { "Creep" },
    run = function(ctx)
      local game = ctx.res.Game
      if game.lives > 0 and (game.sent < wave or ctx:count { with = { "Creep" } } > 0) then return end
      local result = "%s on tick %d: %d of %d creeps killed, %d lives left, %d towers"
      print(result:format(game.lives > 0 and "won" or "lost", ctx.tick, game.kills, wave, game.lives, game.towers))
      ctx:stop()
    end,
  }
end
