-- Sparse components among a million entities on one thread: adding and removing them, and systems over them.
local MANY = 1e6

local function armed(bench, sparse, compile)
  local world = bench.movers(MANY, { compile = compile })
  world:component("Combat", { power = "i32", armour = "i32" }, { sparse = sparse })
  return world
end

-- One bit of the id picks the half, and each tick takes another bit, as EnTT's side does.
local function arm(e, ctx)
  if bit.band(e.id, bit.lshift(1, ctx.tick % 5)) ~= 0 then ctx:add(e.id, "Combat", { power = 3, armour = 1 }) end
end

local function disarm(e, ctx) ctx:remove(e.id, "Combat") end

local function measure_toggling(bench, label, first, second)
  local world, peer, tick = armed(bench, true, first.compile), bench.peer(MANY), 0
  world:pack(bench.library "turnover")
  world:system(first)
  world:step(1)
  assert(world:count { with = { "Combat" } } == MANY / 2)
  world:system(second)
  local function toggle()
    tick = tick + 1
    assert(peer.arm(tick % 5) == MANY / 2 and peer.disarm() == 0)
  end
  local theirs = peer and bench.repeated(toggle)
  bench.against_peer(
    "add and remove on a scattered half: EnTT / " .. label,
    theirs,
    bench.ticks(world),
    { at_least = 1 }
  )
  assert(world:count { with = { "Combat" } } == 0)
  bench.close()
end

local function fight(e) e.Position.x = e.Position.x + e.Combat.power - e.Combat.armour end

-- With `is_busy`, one entity is replaced each tick, so that the matching rows are found anew.
local function fighting(bench, sparse, share, compile, is_busy)
  local world = armed(bench, sparse, compile)
  for id = 1, MANY do
    if world:random() < share then world:add(id, "Combat", { power = 3, armour = 1 }) end
  end
  world:system { name = "fight", write = { "Position" }, read = { "Combat" }, each = fight, compile = compile }
  if is_busy then world:system { name = "churn", run = function(ctx) ctx:despawn(ctx:spawn {}) end } end
  return bench.ticks(world)
end

local function measure_iterating(bench, label, ...)
  local sparse, ordinary = bench.medians(fighting(bench, true, ...), fighting(bench, false, ...))
  bench.ratio(label .. ": sparse / ordinary", sparse, ordinary)
  bench.close()
end

return function(bench)
  measure_toggling(
    bench,
    "compiled Lua",
    { name = "arm", with = { "Position" }, each = arm, compile = true },
    { name = "disarm", phase = "post", with = { "Combat" }, each = disarm, compile = true }
  )
  measure_toggling(
    bench,
    "kernels",
    { name = "arm", kernel = "turnover.arm", params = { bits = 5 } },
    { name = "disarm", phase = "post", kernel = "turnover.disarm" }
  )
  measure_iterating(bench, "a random half, compiled", 0.5, true)
  measure_iterating(bench, "the same while rows come and go", 0.5, true, true)
  measure_iterating(bench, "a random half, Lua", 0.5, false)
  measure_iterating(bench, "one in 1,000 while rows come and go", 0.001, true, true)
end
