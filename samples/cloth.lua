-- A cloth that hangs by its top corners in a gusting wind. Its solver is a background step, so it runs beside the tick.
--
--   neap run samples/cloth.lua --film cloth.gif --every 4
local SIDE, PASSES = 16, 12
local KNOTS = SIDE * SIDE

---Moves two knots towards being one unit apart.
local function relax(x, y, a, b)
  local dx, dy = x[b] - x[a], y[b] - y[a]
  local excess = 0.5 - 0.5 / math.max(math.sqrt(dx * dx + dy * dy), 1)
  x[a], y[a] = x[a] + dx * excess, y[a] + dy * excess
  x[b], y[b] = x[b] - dx * excess, y[b] - dy * excess
end

local function solve(cloth, ctx)
  local x, y, last_x, last_y = cloth.x, cloth.y, cloth.last_x, cloth.last_y
  local squared = ctx.dt * ctx.dt
  for i = 1, KNOTS do
    x[i], last_x[i] = x[i] + 0.99 * (x[i] - last_x[i]) + cloth.wind * squared, x[i]
    y[i], last_y[i] = y[i] + 0.99 * (y[i] - last_y[i]) + 9.8 * squared, y[i]
  end
  for _ = 1, PASSES do
    for i = 1, KNOTS do
      if i % SIDE ~= 0 then relax(x, y, i, i + 1) end
      if i > SIDE then relax(x, y, i - SIDE, i) end
    end
    x[1], y[1], x[SIDE], y[SIDE] = 0, 0, SIDE - 1, 0
  end
end

return function(world)
  local gusts = world:param("gusts", 4)
  local columns, rows = {}, {}
  for i = 1, KNOTS do
    columns[i], rows[i] = (i - 1) % SIDE, math.floor((i - 1) / SIDE)
  end
  local xs, ys = { "f64", count = KNOTS, default = columns }, { "f64", count = KNOTS, default = rows }

  world:component("Position", { x = "f32", y = "f32" })
  world:component("Knot", { number = "u16" })
  world:setup(function()
    world:spawn_many(KNOTS, { Position = true, Knot = true }, function(e, i) e.Knot.number = i end)
  end)

  world:background {
    name = "cloth",
    state = { x = xs, y = ys, last_x = xs, last_y = ys, wind = "f64" },
    read = { "Knot" },
    write = { "Position" },
    collect = function(cloth, ctx) cloth.wind = gusts * (1 + math.sin(ctx.time)) end,
    step = solve,
    apply = function(cloth, ctx)
      ctx:each({ read = { "Knot" }, write = { "Position" } }, function(e)
        e.Position.x, e.Position.y = cloth.x[e.Knot.number], cloth.y[e.Knot.number]
      end)
    end,
  }

  world:metric("reach", { max = "Position.x" })
  world:metric("drop", { max = "Position.y" })

  world:camera { bounds = { -3, -SIDE - 3, 2 * SIDE - 3, 2 }, width = 800 }
  world:view {
    read = { "Position" },
    x = "Position.x",
    y = function(e) return -e.Position.y end,
    size = 0.5,
    color = "Knot.number",
    palette = { "yellow", "orange", "red", "purple" },
  }
  world:on_close(function()
    local now = world:measure()
    print(("tick %d: the cloth reaches %.1f across and %.1f down"):format(world.tick, now.reach, now.drop))
  end)
end
