-- Compiled lookups prefetch in a large world, and mark each chunk that they edit only once. Neither may show.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local SHOOTERS, TABLES = 3000, 100

local function shoot(e, ctx)
  local health, armour = ctx:get(e.Target.id, "Health"), ctx:get(e.Target.id, "Armour")
  if health then health.points = health.points - 1 end
  if armour then armour.plates[2] = armour.plates[2] + ctx:get(e.Target.id, "Team").id end
end

---The targets lie in many tables. Some lack a component, some are dead or their slots reused, and some never were.
local function battle(compile, bystanders)
  local world, ids = support.world(), {}
  world:component("Target", { id = "entity" })
  world:component("Health", { points = "f32" })
  world:component("Armour", { plates = { "i16", count = 3 } })
  world:component("Team", { id = "u8" }, { shared = true })
  world:resource("Seen", { Health = "f64", Armour = "f64" })
  world:spawn_many(bystanders, { Team = { id = 0 } })
  for i = 1, SHOOTERS do
    ids[i] = world:spawn { Health = i % 7 > 0 and {}, Armour = i % 3 == 0 and {}, Team = { id = i % TABLES + 1 } }
  end
  world:spawn_many(SHOOTERS, { Target = {} }, function(e, i)
    e.Target.id = i % 11 == 0 and world:random(2 ^ 45) or ids[world:random(SHOOTERS + 300)]
  end)
  for i = 5, SHOOTERS, 5 do
    world:despawn(ids[i])
    if i % 2 == 0 then world:spawn { Health = {} } end
  end
  local edit = { "Health", "Armour" }
  world:system { name = "hit", read = { "Target" }, edit = edit, lookup = { "Team" }, each = shoot, compile = compile }
  for _, name in ipairs { "Health", "Armour" } do
    local function see(e, ctx) ctx.res.Seen[name] = ctx.res.Seen[name] + e.id end
    world:system { name = name, read = { name }, changed = { name }, write = { "Seen" }, each = see, compile = false }
  end
  world:step(3)
  return world:hash()
end

describe("compiled lookups", function()
  compiling.with_own_cache(before_each, after_each)

  it("read, edit and mark as Lua's do, in worlds of any size", function()
    for _, bystanders in ipairs { 1, 2 ^ 15, 2 ^ 19 } do
      assert.equal(battle(false, bystanders), battle(true, bystanders))
    end
  end)
end)
