-- Wolves, sheep and grass on a bounded grid. The sheep take turns, then the wolves, then the grass grows.
-- It prints what is left of each.
--
--   neap run samples/wolves.lua --set size=large
local SIZES = {
  small = { side = 25, sheep = 60, wolves = 40, delay = 20, sheep_breed = 0.2, wolves_breed = 0.1 },
  large = { side = 100, sheep = 1000, wolves = 500, delay = 10, sheep_breed = 0.4, wolves_breed = 0.2 },
}
local GRASS_ENERGY, SHEEP_ENERGY = 5, 13

local function wander(e, ctx)
  local p, width, height = e.Position, ctx:size "Grass"
  local x, y
  repeat
    x, y = p.x + ctx:random(-1, 1), p.y + ctx:random(-1, 1)
  until (x ~= p.x or y ~= p.y) and x >= 0 and x < width and y >= 0 and y < height
  p.x, p.y = x, y
  e.Energy.value = e.Energy.value - 1
end

local function die_or_breed(e, ctx, kind, chance)
  if e.Energy.value <= 0 then
    ctx:despawn(e.id)
  elseif ctx:random() < chance then
    e.Energy.value = e.Energy.value / 2
    ctx:spawn { [kind] = true, Position = { x = e.Position.x, y = e.Position.y }, Energy = { value = e.Energy.value } }
  end
end

return function(world)
  local size = SIZES[world:param("size", "small", { choices = { "small", "large" } })]
  local steps = world:param("steps", 100)
  local side, delay, sheep_breed, wolves_breed = size.side, size.delay, size.sheep_breed, size.wolves_breed

  world:component("Position", { x = "i32", y = "i32" })
  world:component("Energy", { value = "f64" })
  world:component "Sheep"
  world:component "Wolf"
  world:grid("Grass", { wait = "u8" }, { size = { side, side } }) -- steps until it is grown
  world:index("sheep_at", { key = { "Position.x", "Position.y" }, with = { "Sheep" } })
  world:phase("hunting", { after = "update" }) -- a phase later, so that this step's lambs are there

  local function release(kind, count, meal)
    world:spawn_many(count, { [kind] = true, Position = {}, Energy = {} }, function(e)
      e.Position.x, e.Position.y = world:random(0, side - 1), world:random(0, side - 1)
      e.Energy.value = world:random(2 * meal)
    end)
  end
  world:setup(function()
    release("Sheep", size.sheep, GRASS_ENERGY)
    release("Wolf", size.wolves, SHEEP_ENERGY)
    world:each({ over = "Grass", write = { "Grass" } }, function(c)
      if world:random() < 0.5 then c.Grass.wait = world:random(delay) end
    end)
  end)

  world:system {
    name = "graze",
    order = "shuffle",
    with = { "Sheep" },
    write = { "Position", "Energy" },
    edit = { "Grass" },
    each = function(e, ctx)
      wander(e, ctx)
      local grass = ctx:cell("Grass", e.Position.x, e.Position.y)
      if grass.wait == 0 then
        grass.wait = delay
        e.Energy.value = e.Energy.value + GRASS_ENERGY
      end
      die_or_breed(e, ctx, "Sheep", sheep_breed)
    end,
  }
  world:system {
    name = "hunt",
    phase = "hunting",
    order = "shuffle",
    with = { "Wolf" },
    write = { "Position", "Energy" },
    edit = { "sheep_at" }, -- so an eaten sheep is gone at once for the next wolf
    each = function(e, ctx)
      wander(e, ctx)
      local prey = ctx:pick("sheep_at", e.Position.x, e.Position.y)
      if prey then
        ctx:despawn(prey)
        e.Energy.value = e.Energy.value + SHEEP_ENERGY
      end
      die_or_breed(e, ctx, "Wolf", wolves_breed)
    end,
  }
  world:system {
    name = "grow",
    phase = "post",
    over = "Grass",
    write = { "Grass" },
    each = function(c) c.Grass.wait = math.max(c.Grass.wait - 1, 0) end,
  }

  world:system { name = "finish", phase = "post", every = steps, run = function(ctx) ctx:stop() end }

  world:metric("sheep", { count = "Sheep" })
  world:metric("wolves", { count = "Wolf" })
  world:metric("grass", { count = "Grass", where = "Grass.wait == 0" })
  world:view { grid = "Grass", color = "Grass.wait", range = { 0, delay }, palette = { "#2f7d46", "#3d3222" } }
  world:view { x = "Position.x", y = "Position.y", with = { "Sheep" }, size = 0.7, color = "white" }
  world:view { x = "Position.x", y = "Position.y", with = { "Wolf" }, size = 0.8, color = "red" }
  world:on_close(function()
    local now = world:measure()
    print(("step %d: %d sheep, %d wolves, %d plots of grass"):format(world.tick, now.sheep, now.wolves, now.grass))
  end)
end
