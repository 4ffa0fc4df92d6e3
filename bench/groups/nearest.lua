-- The nearest enemy of each of 20,000 moving units: `nearest` against a `near` loop that finds the same, both compiled.
local COUNT, SIDE = 20000, 1000

local function battle(bench, gap, index, lookup, aim)
  local world = bench.world()
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Team", { side = "u8" })
  world:component("Aim", { target = "entity" })
  world:index("units", index)
  world:spawn_many(COUNT, { Position = {}, Team = {}, Aim = {} }, function(e, i)
    e.Team.side = i % 2
    e.Position.x, e.Position.y = SIDE * world:random() + gap * e.Team.side, SIDE * world:random()
  end)
  world:system {
    name = "aim",
    read = { "Position", "Team" },
    write = { "Aim" },
    lookup = lookup,
    compile = true,
    each = aim,
  }
  world:system {
    name = "march",
    write = { "Position" },
    compile = true,
    each = function(e, ctx) e.Position.y = e.Position.y + (ctx.tick % 2 - 0.5) end,
  }
  world:step()
  return world
end

local function by_nearest(bench, gap, sight)
  local function aim(e, ctx) e.Aim.target = ctx:nearest("units", e.Position.x, e.Position.y, sight, 1 - e.Team.side) end
  return battle(bench, gap, { space = "Position", key = { "Team.side" } }, { "units" }, aim)
end

local function by_near(bench, sight)
  return battle(bench, 0, { space = "Position", cell = sight }, { "units", "Team" }, function(e, ctx)
    local best, least = nil, math.huge
    for id, dx, dy in ctx:near("units", e.Position.x, e.Position.y, sight) do
      local distance = dx * dx + dy * dy
      if distance < least and ctx:get(id, "Team").side ~= e.Team.side then
        best, least = id, distance
      end
    end
    e.Aim.target = best
  end)
end

return function(bench)
  -- 25 is about the least sight with which every unit has a target.
  for _, sight in ipairs { 25, 50 } do
    local near, nearest = by_near(bench, sight), by_nearest(bench, 0, sight)
    assert(near:hash() == nearest:hash(), "the two find different targets")
    local slow, quick = bench.medians(bench.ticks(near), bench.ticks(nearest))
    bench.ratio(("nearest enemy within %d, near loop / nearest"):format(sight), slow, quick, { at_least = 3 })
    bench.close()
  end
  local apart, mixed = by_nearest(bench, 10 * SIDE, math.huge), by_nearest(bench, 0, math.huge)
  bench.ratio("nearest enemy anywhere, armies far apart / mixed", bench.medians(bench.ticks(apart), bench.ticks(mixed)))
end
