-- Colonists fetch wood and berries round the rocks of a tile map, and fight off raiders that come in
-- waves. It prints what they have stored.
--
--   neap run samples/colony.lua --ticks 3600 --film colony.gif --every 15
local KINDS = {
  colonist = { enemy = "raider", speed = 5, range = 5, damage = 4, reload = 0.8 },
  raider = { enemy = "colonist", speed = 3, range = 2, damage = 6, reload = 0.5 },
}
local FULL_PACK, FULL_HEALTH = 3, 30

return function(world)
  local colonists, side = world:param("colonists", 300), world:param("side", 96)
  local flow = { far = "f32", dx = "i8", dy = "i8" }

  world:grid("Map", { rock = "bool", tree = "bool", home = "bool" }, { size = { side, side } })
  world:grid("Way", { home = flow, tree = flow }, { size = { side, side } })
  world:component("Position", { x = "f64", y = "f64" })
  world:component("Unit", { kind = { "enum", "colonist", "raider" }, foe = "entity" })
  world:component("Health", { points = { "f32", default = FULL_HEALTH } })
  world:component("Pack", { items = { "list", of = { "enum", "wood", "berries" } } })
  world:component("Reloading", {}, { sparse = true })
  world:resource("Store", { wood = "u32", berries = "u32" })
  world:event("Regrow", { x = "f64", y = "f64" })
  world:event("Reloaded", { unit = "entity" })
  world:event("Raid", { number = "u32" })
  world:index("units", { space = "Position", key = { "Unit.kind" }, cell = 5 })
  world:prefab("Colonist", { Position = {}, Unit = {}, Health = {}, Pack = {} })
  world:prefab("Raider", { Position = {}, Unit = { kind = "raider" }, Health = {} })

  world:setup(function()
    world:each({ over = "Map", write = { "Map" } }, function(c)
      local out = math.sqrt((c.x - side / 2) ^ 2 + (c.y - side / 2) ^ 2) / side
      local hills = math.sin(c.x / 4) * math.cos(c.y / 5) + world:normal(0, 0.1)
      c.Map.home = out < 0.04
      c.Map.rock = out > 0.1 and out < 0.45 and hills > 0.6
      c.Map.tree = out > 0.15 and hills < 0 and math.random() < 0.5
    end)
    world:spawn_many(colonists, "Colonist", function(e)
      e.Position.x, e.Position.y = side * world:uniform(0.44, 0.56), side * world:uniform(0.44, 0.56)
    end)
    world:emit("Raid", { number = 1 }, { after = 5 })
  end)

  -- A flow field for each kind of goal, kept up as trees come and go.
  for _, goal in ipairs { "home", "tree" } do
    local way = "Way." .. goal
    world:system {
      name = "find_" .. goal,
      kernel = "grid.distance",
      every = 15,
      bind = {
        goal = "Map." .. goal,
        wall = "Map.rock",
        distance = way .. ".far",
        dx = way .. ".dx",
        dy = way .. ".dy",
      },
      params = { diagonal = 1 },
    }
  end

  world:system {
    name = "aim",
    read = { "Position" },
    write = { "Unit" },
    lookup = { "units", "Map" },
    each = function(e, ctx)
      local p, kind = e.Position, KINDS[e.Unit.kind]
      local foe, dx, dy = ctx:nearest("units", p.x, p.y, kind.range, kind.enemy)
      e.Unit.foe = foe and not ctx:raycast("Map.rock", p.x, p.y, p.x + dx, p.y + dy) and foe or nil
    end,
  }
  world:system {
    name = "shoot",
    read = { "Unit" },
    without = { "Reloading" },
    accumulate = { ["Health.points"] = "sum" },
    emit = { "Reloaded" },
    each = function(e, ctx)
      if not e.Unit.foe then return end
      local kind = KINDS[e.Unit.kind]
      ctx:accumulate("Health.points", e.Unit.foe, -kind.damage)
      ctx:add(e.id, "Reloading")
      ctx:emit("Reloaded", { unit = e.id }, { after = kind.reload })
    end,
  }
  world:system {
    name = "walk",
    read = { "Unit" },
    write = { "Position" },
    optional = { "Pack" },
    lookup = { "Way", "Map" },
    each = function(e, ctx)
      if e.Unit.foe then return end
      local p, step = e.Position, KINDS[e.Unit.kind].speed * ctx.dt
      local here = ctx:cell("Way", p.x, p.y)
      local way = e.Pack and #e.Pack.items < FULL_PACK and here.tree or here.home
      local x, y = p.x + ctx:normal(way.dx, 1) * step, p.y + ctx:normal(way.dy, 1) * step
      local there = ctx:cell("Map", x, y)
      if there and not there.rock then
        p.x, p.y = x, y
      end
    end,
  }
  world:system {
    name = "gather",
    read = { "Position" },
    write = { "Pack", "Store" },
    edit = { "Map" },
    emit = { "Regrow" },
    each = function(e, ctx)
      local items, tile = e.Pack.items, ctx:cell("Map", e.Position.x, e.Position.y)
      if tile.tree and #items < FULL_PACK then
        tile.tree = false
        table.insert(items, ctx:choice { wood = 3, berries = 1 })
        ctx:emit("Regrow", e.Position, { after = ctx:exponential(1 / 40) })
      elseif tile.home and #items > 0 then
        local item = table.remove(items)
        ctx.res.Store[item] = ctx.res.Store[item] + 1
      end
    end,
  }
  world:system {
    name = "eat",
    write = { "Health", "Pack" },
    each = function(e)
      for i, item in ipairs(e.Pack.items) do
        if item == "berries" and e.Health.points < FULL_HEALTH / 2 then
          e.Health.points = e.Health.points + 10
          table.remove(e.Pack.items, i)
          break
        end
      end
    end,
  }
  world:system { name = "die", where = "Health.points <= 0", each = function(e, ctx) ctx:despawn(e.id) end }

  world:system { name = "reload", on = "Reloaded", run = function(ctx, event) ctx:remove(event.unit, "Reloading") end }
  world:system {
    name = "regrow",
    on = "Regrow",
    edit = { "Map" },
    run = function(ctx, event) ctx:cell("Map", event.x, event.y).tree = true end,
  }
  world:system {
    name = "raid",
    on = "Raid",
    emit = { "Raid" },
    run = function(ctx, raid)
      local from = ctx:uniform(0.1, 0.9) * side
      for _ = 1, ctx:poisson(raid.number * colonists / 30) do
        ctx:spawn("Raider", { Position = { x = from + ctx:uniform(-0.05, 0.05) * side, y = 0.5 } })
      end
      ctx:emit("Raid", { number = raid.number + 1 }, { after = 12 })
    end,
  }

  world:metric("colonists", { count = "Pack" })
  world:metric("raiders", { count = "Unit", without = { "Pack" } })
  world:metric("wood", function() return world.res.Store.wood end)
  for field, color in pairs { home = "#6b5230", rock = "#565d6b", tree = "#24603a" } do
    world:view { grid = "Map", color = "Map." .. field, palette = { [true] = color } }
  end
  world:view { x = "Position.x", y = "Position.y", size = 0.8, color = "Unit.kind", palette = { "white", "red" } }
  world:on_close(function()
    local store = world.res.Store
    print(
      ("%d colonists have stored %d wood and %d berries"):format(world:measure().colonists, store.wood, store.berries)
    )
  end)
end
