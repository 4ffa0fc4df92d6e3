-- Has a param of each kind, and a Position but no view.
return function(world)
  local speed = world:param("speed", 1, { min = 0, max = 10, step = 0.5 })
  local way = world:param("way", "east", { choices = { "east", "west" } })
  local frozen = world:param("frozen", false)
  local count = world:param("count", 120)

  world:component("Position", { x = "f64", y = "f64" })
  world:resource("Trip", { length = "f64" })
  world:setup(function()
    for i = 1, count do
      world:spawn { Position = { x = i % 12, y = math.floor(i / 12) } }
    end
  end)
  world:system {
    name = "travel",
    write = { "Trip" },
    run = function(ctx)
      if not frozen then ctx.res.Trip.length = ctx.res.Trip.length + (way == "east" and speed or -speed) end
    end,
  }
end
