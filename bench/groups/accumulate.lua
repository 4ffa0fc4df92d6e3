-- Units that each damage another, by `accumulate`, against the same in plain C (native/accumulate.c).
local ffi = require "ffi"

ffi.cdef [[
  typedef struct { uint32_t generation, row; } id_entry;
  void damage_targets(uint32_t count, const uint64_t *targets, const float *damages, const id_entry *ids,
                      uint32_t id_count, float *hp);
]]

local COUNT = 200000

local function hit(e, ctx) ctx:accumulate("Health.hp", e.Gun.target, -e.Gun.damage) end

local function hit_in_turn(e, ctx)
  local health = ctx:get(e.Gun.target, "Health")
  if health then health.hp = health.hp - e.Gun.damage end
end

local function battle(bench, threads, targets, system)
  local world, ids = bench.world { threads = threads, compile = true }, {}
  world:component("Health", { hp = "f32" })
  world:component("Gun", { target = "entity", damage = "f32" })
  world:spawn_many(COUNT, { Health = { hp = 100 }, Gun = { damage = 0.5 } }, function(e, i) ids[i] = e.id end)
  for i, id in ipairs(ids) do
    world:set(id, "Gun", { target = ids[targets[i]] })
  end
  system = system or { accumulate = { ["Health.hp"] = "sum" }, each = hit }
  system.name, system.read, system.compile = "hit", { "Gun" }, true
  world:system(system)
  return bench.ticks(world)
end

local function plain(bench, chosen)
  local library = ffi.load(bench.library "accumulate")
  local targets, ids = ffi.new("uint64_t[?]", COUNT), ffi.new("id_entry[?]", COUNT)
  local damages, hp = ffi.new("float[?]", COUNT, 0.5), ffi.new("float[?]", COUNT, 100)
  for i = 0, COUNT - 1 do
    targets[i], ids[i].row = chosen[i + 1] - 1, i
  end
  return bench.repeated(function() library.damage_targets(COUNT, targets, damages, ids, COUNT, hp) end)
end

return function(bench)
  local random, one = {}, {}
  for i = 1, COUNT do
    random[i], one[i] = math.random(COUNT), 1
  end
  local c, single, shared, in_turn = bench.medians(
    plain(bench, random),
    battle(bench, 1, random),
    battle(bench, 2, random),
    battle(bench, 1, random, { edit = { "Health" }, each = hit_in_turn })
  )
  bench.ratio("200,000 random hits: accumulate / C", single, c, { at_most = 1.5 })
  bench.ratio("200,000 random hits: 1 thread / 2 threads", single, shared, { at_least = 1.6 })
  bench.ratio("200,000 random hits: edit / C", in_turn, c)
  single, shared = bench.medians(battle(bench, 1, one), battle(bench, 2, one))
  bench.ratio("200,000 hits on one target: 1 thread / 2 threads", single, shared, { at_least = 1 })
end
