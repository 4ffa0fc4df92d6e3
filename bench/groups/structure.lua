-- Making and unmaking entities and components on one thread, against EnTT.
local TURNOVER, MANY = 1e5, 1e6

local function replace(e, ctx)
  local p, v = e.Position, e.Velocity
  ctx:spawn { Position = { x = p.x + v.x, y = p.y + v.y }, Velocity = { x = v.x, y = v.y } }
  ctx:despawn(e.id)
end

local function replace_in_steps(e, ctx)
  local p, v, id = e.Position, e.Velocity, ctx:spawn {}
  ctx:add(id, "Position", { x = p.x + v.x, y = p.y + v.y })
  ctx:add(id, "Velocity", { x = v.x, y = v.y })
  ctx:despawn(e.id)
end

local function measure_turnover(bench, label, system, at_least)
  local world, peer = bench.movers(TURNOVER, { compile = system.compile }), bench.peer(TURNOVER)
  world:pack(bench.library "turnover")
  world:system(system)
  local theirs = peer and bench.repeated(function() assert(peer.replace() == TURNOVER) end)
  bench.against_peer(
    "100,000 each spawn and despawn: EnTT / " .. label,
    theirs,
    bench.ticks(world),
    { at_least = at_least }
  )
  assert(world:count {} == TURNOVER and world:stats().dropped == 0)
  bench.close()
end

local function measure_emitter(bench)
  local world, peer = bench.movers(TURNOVER), bench.peer(TURNOVER)
  world:pack(bench.library "turnover")
  world:system { name = "clear", kernel = "turnover.clear" }
  world:system { name = "emit", kernel = "turnover.emit", params = { count = TURNOVER } }
  local theirs = peer and bench.repeated(function() assert(peer.renew(TURNOVER) == TURNOVER) end)
  bench.against_peer("100,000 despawn, one emits as many: EnTT / kernels", theirs, bench.ticks(world), { at_least = 4 })
  assert(world:count {} == TURNOVER and world:stats().dropped == 0)
  bench.close()
end

-- With more than one bit to pick by, the rows that move are scattered anew each tick.
local function measure_toggling(bench, label, bits, target)
  local world, peer, tick = bench.movers(MANY), bench.peer(MANY), 0
  world:component("Combat", { power = "i32", armour = "i32" })
  world:pack(bench.library "turnover")
  world:system { name = "arm", kernel = "turnover.arm", params = { bits = bits } }
  world:step(1)
  assert(world:count { with = { "Combat" } } == MANY / 2)
  world:system { name = "disarm", phase = "post", kernel = "turnover.disarm" }
  local function toggle()
    tick = tick + 1
    assert(peer.arm(tick % bits) == MANY / 2 and peer.disarm() == 0)
  end
  bench.against_peer(label .. ": EnTT / kernels", peer and bench.repeated(toggle), bench.ticks(world), target)
  assert(world:count { with = { "Combat" } } == 0)
  bench.close()
end

-- Each time into a new world, whose making and closing are not timed.
local function filling(bench, open, fill)
  return function(n)
    local seconds = 0
    for _ = 1, n do
      local world, start = open(0), bench.now()
      fill(world)
      seconds = seconds + bench.now() - start
      bench.close()
    end
    return seconds
  end
end

local function measure_spawn_many(bench)
  local values = { Position = {}, Velocity = { x = 1, y = 2 } }
  local theirs = bench.peer(0) and filling(bench, bench.peer, function(peer) peer.spawn_movers(MANY) end)
  local ours = filling(bench, bench.movers, function(world) world:spawn_many(MANY, values) end)
  bench.against_peer("make 1M: EnTT one by one / spawn_many", theirs, ours, { at_least = 8 })
end

return function(bench)
  local read = { "Position", "Velocity" }
  measure_spawn_many(bench)
  measure_emitter(bench)
  measure_turnover(bench, "kernel", { name = "replace", kernel = "turnover.replace" }, 4)
  measure_turnover(bench, "Lua", { name = "replace", read = read, each = replace, compile = false }, 1)
  measure_turnover(bench, "compiled Lua", { name = "replace", read = read, each = replace, compile = true }, 1)
  local in_steps = { name = "replace", read = read, each = replace_in_steps, compile = true }
  measure_turnover(bench, "compiled, by adds", in_steps, 1)
  measure_toggling(bench, "add and remove on every second of 1M", 1, { at_least = 1 })
  measure_toggling(bench, "the same on another half each tick", 5)
end
