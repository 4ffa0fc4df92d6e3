-- The size and the cost of deltas, and what rolling back adds to the ticks that it replays.
local COUNT, CHANGED = 1e6, 1000
local UNITS, DEPTH = 20000, 8

local function least_seconds(bench, prepare, body)
  local least = math.huge
  for _ = 1, 5 do
    prepare()
    local start = bench.now()
    body()
    least = math.min(least, bench.now() - start)
  end
  return least
end

local function measure_delta(bench, server, client, what, change)
  local since, delta = server:snapshot(), nil
  for i = 1, CHANGED do
    change((i - 1) * COUNT / CHANGED + math.random(COUNT / CHANGED))
  end
  local making = least_seconds(bench, function() end, function() delta = server:delta(since) end)
  local applying = least_seconds(bench, function() client:restore(since) end, function() client:apply(delta) end)
  assert(client:hash() == server:hash())
  local packed = #since:bytes()
  local detail = ("%d of %d bytes; made in %.1f ms, applied in %.1f"):format(
    #delta,
    packed,
    making * 1e3,
    applying * 1e3
  )
  bench.report(
    ("delta / snapshot's bytes, 0.1%% of 1M %s"):format(what),
    #delta / packed * 100,
    "%",
    { at_most = 1 },
    detail
  )
  server:restore(since)
end

local function measure_deltas(bench)
  local server, client = bench.scattered_movers(COUNT), bench.movers(1)
  local function somewhere() return { x = math.random() * 1000, y = math.random() * 1000 } end
  measure_delta(bench, server, client, "changed", function(id) server:set(id, "Position", somewhere()) end)
  measure_delta(bench, server, client, "despawned", function(id) server:despawn(id) end)
  measure_delta(
    bench,
    server,
    client,
    "spawned",
    function() server:spawn { Position = somewhere(), Velocity = somewhere() } end
  )
end

-- Two armies that march, keep apart, strike the enemies in reach, die and are replaced.
local function battle(world)
  local SIZE, REACH, fallen = 600, 3, { 0, 0 }
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Unit", { side = "u8", health = { "f32", default = 100 }, target = "entity" })
  world:resource("Orders", { x = { "f32", default = SIZE / 2 }, y = { "f32", default = SIZE / 2 } })
  world:event("Death", { side = "u8" })
  world:index("near", { space = "Position", cell = REACH * 2 })
  local function recruit(side)
    return { Position = { x = math.random() * SIZE, y = math.random() * SIZE }, Velocity = {}, Unit = { side = side } }
  end
  world:setup(function()
    for i = 1, UNITS do
      world:spawn(recruit(i % 2 + 1))
    end
  end)
  world:system {
    name = "steer",
    read = { "Position", "Orders" },
    write = { "Velocity", "Unit" },
    lookup = { "near", "Position" },
    each = function(e, ctx)
      local p, orders = e.Position, ctx.res.Orders
      local vx, vy = (orders.x - p.x) / SIZE, (orders.y - p.y) / SIZE
      for other in ctx:near("near", p.x, p.y, REACH) do
        if other ~= e.id then
          local q = ctx:get(other, "Position")
          vx, vy, e.Unit.target = vx + p.x - q.x, vy + p.y - q.y, other
          e.Unit.health = e.Unit.health - math.random()
        end
      end
      e.Velocity.x, e.Velocity.y = vx, vy
    end,
  }
  world:system {
    name = "move",
    read = { "Velocity" },
    write = { "Position" },
    each = function(e, ctx)
      e.Position.x, e.Position.y = e.Position.x + e.Velocity.x * ctx.dt, e.Position.y + e.Velocity.y * ctx.dt
    end,
  }
  world:system {
    name = "die",
    read = { "Unit" },
    emit = { "Death" },
    each = function(e, ctx)
      if e.Unit.health > 0 then return end
      ctx:despawn(e.id)
      ctx:emit("Death", { side = e.Unit.side })
    end,
  }
  world:system {
    name = "replace",
    consume = { "Death" },
    run = function(ctx)
      for death in ctx:events "Death" do
        fallen[death.side] = fallen[death.side] + 1
        ctx:spawn(recruit(death.side))
      end
    end,
  }
end

local function measure_rollback(bench, threads)
  local world, ring = bench.world({ compile = true, threads = threads }):use(battle), {}
  world:step(300)
  local start = world:snapshot()
  local function ticks(n)
    local seconds = 0
    for _ = 1, n do
      world:restore(start)
      world:step()
      local before = bench.now()
      world:step(DEPTH)
      seconds = seconds + bench.now() - before
    end
    return seconds
  end
  local function rollbacks(n)
    for _ = 1, n do
      world:restore(start)
      for i = 1, DEPTH do
        world:step()
        ring[i] = world:snapshot(ring[i])
      end
    end
  end
  local plain, rolled, snapshot, restore = bench.medians(
    ticks,
    rollbacks,
    bench.repeated(function() world:snapshot(ring[1]) end),
    bench.repeated(function() world:restore(start) end)
  )
  local label = ("%d thread%s"):format(threads, threads > 1 and "s" or "")
  bench.ratio("rollback of 8 ticks / the ticks, 20,000 units, " .. label, rolled, plain, { at_most = 1.3 })
  bench.ratio("  one snapshot / one tick", snapshot, plain / DEPTH)
  bench.ratio("  one restore / one tick", restore, plain / DEPTH)
end

return function(bench)
  measure_deltas(bench)
  bench.close()
  measure_rollback(bench, 1)
  measure_rollback(bench, 2)
end
