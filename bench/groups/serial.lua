-- How much of a large tick no second thread can help with, and what a second thread gains.
local COUNT = 1e6
local SAMPLES = (arg[0]:match "^(.*)/" or ".") .. "/../samples/"

local function sample(name, ticks_to_settle)
  return function(bench, options)
    local world = bench.world(options):use(dofile(SAMPLES .. name .. ".lua"))
    world:step(ticks_to_settle)
    return world
  end
end

local function movers(body)
  return function(bench, options)
    local world = bench.movers(COUNT, options)
    world:event("Hit", { target = "entity", damage = "f32" })
    world:system { name = "command", read = { "Position", "Velocity" }, emit = { "Hit" }, each = body }
    world:step(4)
    return world
  end
end

local function pushers(bench, options)
  local world, ids = bench.world(options), {}
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Push", { target = "entity", force = "f32" })
  world:spawn_many(COUNT, { Velocity = {}, Push = { force = 1 } }, function(e, i) ids[i] = e.id end)
  world:each({ write = { "Push" } }, function(e) e.Push.target = ids[world:random(COUNT)] end)
  world:system {
    name = "push",
    read = { "Push" },
    each = function(e, ctx) ctx:set(e.Push.target, "Velocity", { x = e.Push.force, y = ctx.tick }) end,
  }
  world:step(4)
  return world
end

local function set_own(e, ctx) ctx:set(e.id, "Velocity", { x = e.Position.x, y = ctx.tick }) end

local function emit(e, ctx) ctx:emit("Hit", { target = e.id, damage = e.Position.x }) end

local function replace(e, ctx)
  local p, v = e.Position, e.Velocity
  ctx:spawn { Position = { x = p.x + v.x, y = p.y + v.y }, Velocity = { x = v.x, y = v.y } }
  ctx:despawn(e.id)
end

local function die_or_breed(e, ctx)
  local p, v, luck = e.Position, e.Velocity, ctx:random()
  if luck < 0.25 then
    ctx:despawn(e.id)
  elseif luck >= 0.75 then
    ctx:spawn { Position = { x = p.x + v.x, y = p.y + v.y }, Velocity = { x = v.x, y = v.y } }
  end
end

local SCENES = {
  { "100,000 boids", sample("boids", 4) },
  { "fountain of 1M", sample("fountain", 400) },
  { "1M sets, each of its own row", movers(set_own) },
  { "1M sets, each of a random row", pushers },
  { "1M events", movers(emit) },
  { "1M rows each spawn and despawn", movers(replace) },
  { "of 1M, a random 25% die and 25% spawn", movers(die_or_breed) },
}

-- The profile's clock readings cost time, so the share is taken from a world of its own.
local function report_share(bench, label, world)
  local last, shares = world:stats(), {}
  for i = 1, 9 do
    local stop = bench.now() + 0.02
    repeat
      world:step()
    until bench.now() > stop
    local now = world:stats()
    local serial, parallel = now.serial_seconds - last.serial_seconds, now.parallel_seconds - last.parallel_seconds
    last, shares[i] = now, 100 * serial / (serial + parallel)
  end
  table.sort(shares)
  bench.report(label .. ": serial share", shares[5], "%", { at_most = 5 })
end

return function(bench)
  for _, scene in ipairs(SCENES) do
    local label, open = scene[1], scene[2]
    report_share(bench, label, open(bench, { threads = 2, compile = true, profile = true }))
    bench.close()
    local one, two = open(bench, { threads = 1, compile = true }), open(bench, { threads = 2, compile = true })
    local alone, shared = bench.medians(bench.ticks(one), bench.ticks(two))
    bench.ratio(label .. ": 1 thread / 2", alone, shared, { at_least = 1.6 })
    bench.close()
  end
end
