-- The rules of Coins: run for the coins, and push the others away from them. It knows nothing of the network. A
-- lockstep session emits `Join`, `Input` and `Leave`, and that is all that the players do to the world.
local WIDTH, HEIGHT, REACH = 800, 500, 20

return function(world)
  local players = world:param("players", 2) -- the round starts when so many are there
  local ticks = world:param("ticks", 3600)

  world:event("Join", { player = "u8" })
  world:event("Input", { player = "u8", x = "i8", y = "i8" })
  world:event("Leave", { player = "u8" })
  world:event("Clink", { player = "u8" })

  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Runner", { player = "u8", score = "u32" })
  world:component "Coin"
  world:resource("Round", { played = "u32" })
  world:index("places", { space = "Position", cell = 2 * REACH })

  local function anywhere() return { x = WIDTH * math.random(), y = HEIGHT * math.random() } end

  world:setup(function()
    for _ = 1, 30 do
      world:spawn { Position = anywhere(), Coin = true }
    end
  end)

  world:system {
    name = "door",
    phase = "pre",
    on = "Join",
    run = function(ctx, join) ctx:spawn { Position = anywhere(), Velocity = {}, Runner = { player = join.player } } end,
  }
  world:system {
    name = "steer",
    consume = { "Input", "Leave" },
    read = { "Runner" },
    write = { "Velocity" },
    each = function(e, ctx)
      local v = e.Velocity
      for input in ctx:events "Input" do
        if input.player == e.Runner.player then
          -- A peer can send any value that the field holds, so the rules set the bounds.
          v.x = v.x + 900 * math.max(-1, math.min(input.x, 1)) * ctx.dt
          v.y = v.y + 900 * math.max(-1, math.min(input.y, 1)) * ctx.dt
        end
      end
      for leave in ctx:events "Leave" do
        if leave.player == e.Runner.player then ctx:despawn(e.id) end
      end
    end,
  }
  world:system { name = "slow", kernel = "motion.drag", params = { rate = 3 } }
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "walls", kernel = "motion.bounce", params = { width = WIDTH, height = HEIGHT } }

  world:system {
    name = "meet",
    phase = "post",
    write = { "Runner", "Velocity" },
    lookup = { "places", "Coin" },
    read = { "Position" },
    emit = { "Clink" },
    each = function(e, ctx)
      local p, v = e.Position, e.Velocity
      for other, dx, dy in ctx:near("places", p.x, p.y, REACH) do
        if ctx:has(other, "Coin") then
          e.Runner.score = e.Runner.score + 1
          ctx:set(other, "Position", anywhere())
          ctx:emit("Clink", { player = e.Runner.player })
        else
          v.x, v.y = v.x - 8 * dx, v.y - 8 * dy
        end
      end
    end,
  }
  world:system {
    name = "clock",
    phase = "post",
    write = { "Round" },
    lookup = { "Runner" },
    run = function(ctx)
      local round = ctx.res.Round
      if round.played == 0 and ctx:count { with = { "Runner" } } < players then return end
      round.played = round.played + 1
      if round.played == ticks then ctx:stop() end
    end,
  }

  world:metric("runners", { count = "Runner" })
  world:camera { bounds = { 0, 0, WIDTH, HEIGHT } }
  world:view { x = "Position.x", y = "Position.y", with = { "Coin" }, color = "yellow" }
end
