-- A fire starts along the left edge of a square forest, and each tick spreads to the four neighbours
-- of every burning tree. It starts to cross a large forest at a density near 0.593.
--
--   neap run samples/forest_fire.lua --ticks 5000 --film fire.gif --every 4
--   neap sweep samples/forest_fire.lua --ticks 5000 --set density=0.55:0.65:0.01 --repeat 20 --csv fire.csv
local NEIGHBOURS = { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }

return function(world)
  local side, density = world:param("side", 200), world:param("density", 0.6, { min = 0, max = 1 })

  world:grid("Forest", {
    state = { "enum", "bare", "tree", "burning", "burnt" },
    lit = "u32", -- the tick on which it caught fire
  }, { size = { side, side } })
  world:resource("Fire", { burning = "u32" })

  world:setup(function()
    world:each({ over = "Forest", write = { "Forest" } }, function(c)
      if math.random() < density then c.Forest.state = c.x == 0 and "burning" or "tree" end
    end)
  end)

  -- ctx:cell shows the forest as the run began, so the fire moves one tree a tick.
  world:system {
    name = "spread",
    over = "Forest",
    write = { "Forest" },
    reduce = { ["Fire.burning"] = "sum" },
    each = function(c, ctx)
      if c.Forest.state == "burning" then c.Forest.state = "burnt" end
      if c.Forest.state ~= "tree" then return end
      for _, step in ipairs(NEIGHBOURS) do
        local other = ctx:cell("Forest", c.x + step[1], c.y + step[2])
        if other and other.state == "burning" then
          c.Forest.state, c.Forest.lit = "burning", ctx.tick
          return ctx:reduce("Fire.burning", 1)
        end
      end
    end,
  }
  world:system { name = "finish", when = "Fire.burning == 0", run = function(ctx) ctx:stop() end }

  local function count(state) return world:count { over = "Forest", where = "Forest.state == " .. state } end
  local function has_crossed()
    for y = 0, side - 1 do
      if world:cell("Forest", side - 1, y).state == "burnt" then return 1 end
    end
    return 0
  end
  world:metric("burning", { count = "Forest", where = "Forest.state == burning" })
  world:metric("burnt", function() return count "burnt" / math.max(side * side - count "bare", 1) end)
  world:metric("crossed", has_crossed)

  world:camera { bounds = { 0, 0, side, side }, width = 600 }
  world:view { grid = "Forest", color = "Forest.state", palette = { tree = "#24603a", burning = "#fff6c8" } }
  world:view {
    grid = "Forest",
    color = function(c) return c.Forest.state == "burnt" and world.tick - c.Forest.lit or nil end,
    range = { 0, side },
    palette = { "#ffb02e", "#e8502a", "#a3283c", "#63264a", "#3a2c44" },
  }

  world:on_close(function()
    local now = world:measure()
    local verdict = now.crossed == 1 and "crossed" or "not crossed"
    print(("tick %d: %.1f%% of the trees are burnt, and the fire has %s"):format(world.tick, 100 * now.burnt, verdict))
  end)
end
