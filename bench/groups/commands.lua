-- What a command costs in a Lua body, with the tables that it is given and its landing at the sync point.
local COUNT = 10000

-- A spawn is paired with a despawn, so that the world keeps its size.
local BODIES = {
  { "ctx:set, 2 fields", function(e, ctx) ctx:set(e.id, "Velocity", { x = e.Position.x, y = ctx.tick }) end },
  { "ctx:add, 2 fields", function(e, ctx) ctx:add(e.id, "Velocity", { x = e.Position.x, y = ctx.tick }) end },
  { "ctx:emit, 2 fields", function(e, ctx) ctx:emit("Hit", { target = e.id, damage = e.Position.x }) end },
  {
    "ctx:spawn, a tag and 4 fields, and ctx:despawn",
    function(e, ctx)
      ctx:spawn { Young = true, Position = { x = e.Position.x, y = e.Position.y }, Velocity = { x = 1, y = ctx.tick } }
      ctx:despawn(e.id)
    end,
  },
}

return function(bench)
  local runs = {}
  for i, case in ipairs(BODIES) do
    local world = bench.movers(COUNT)
    world:component "Young"
    world:event("Hit", { target = "entity", damage = "f32" })
    world:system { name = "command", read = { "Position" }, emit = { "Hit" }, each = case[2] }
    runs[i] = bench.ticks(world)
  end
  for i, seconds in ipairs { bench.medians(unpack(runs)) } do
    bench.report(BODIES[i][1], seconds / COUNT * 1e9, "ns")
  end
end
