local support = require "spec.support"

local COUNT = 1000

---No result depends on row order or on a spawn's id, so an ordinary component must give the same.
local function script(sparse, mode)
  local function system(world, spec, is_serial)
    spec.compile, spec.parallel = mode == "compiled" and not spec.plain, mode == "parallel" and not is_serial or nil
    spec.plain = nil
    world:system(spec)
  end
  return function(world)
    world:component("Unit", { hp = "f64", friend = "entity", seen = "f64", x = "f32" })
    world:component("Team", { side = "u8" }, { shared = true })
    world:component("Burn", { left = "i32", heat = { "f32", count = 2 }, hits = "f64" }, { sparse = sparse })
    world:component("Wet", {}, { sparse = sparse })
    world:component("Drift", { x = "f32", y = "f32" }, { sparse = sparse })
    world:component("Position", { x = "f32", y = "f32" })
    world:resource("Total", { left = "f64", hurt = "f64" })
    world:index("drifters", { space = "Drift", cell = 2, without = { "Wet" } })
    world:setup(function()
      world:spawn_many(
        COUNT,
        { Unit = {}, Team = { side = 2 }, Position = {} },
        function(e, i) e.Unit.friend = i * 7 % COUNT + 1 end
      )
      for id = COUNT, 2, -3 do
        world:add(id, "Drift", { x = id % 11, y = id % 7 })
        world:relate(id, "ChildOf", id - 1)
      end
    end)
    system(world, {
      name = "burn",
      write = { "Burn", "Unit" },
      read = { "Team" },
      without = { "Wet" },
      reduce = { ["Total.left"] = "sum" },
      each = function(e, ctx)
        e.Burn.left, e.Burn.heat[2] = e.Burn.left - 1, e.Burn.heat[2] + e.Team.side
        if e.Burn.left % 2 == 0 then e.Unit.hp = e.Unit.hp - e.Burn.heat[2] end
        ctx:reduce("Total.left", e.Burn.left)
        if e.Burn.left <= 0 then ctx:remove(e.id, "Burn") end
      end,
    })
    system(world, {
      name = "spread",
      phase = "pre",
      write = { "Unit" },
      optional = { "Wet" },
      up = { "Burn" },
      lookup = { "Burn", "Drift", "drifters" },
      each = function(e, ctx)
        local near = ctx:get(e.Unit.friend, "Burn")
        e.Unit.seen = e.Unit.seen + (near and near.heat[2] or 0) + (e.up.Burn and e.up.Burn.left or 0)
        for other in ctx:near("drifters", e.id % 40, 3, 1) do
          e.Unit.seen = e.Unit.seen + ctx:get(other, "Drift").y
        end
        if ctx:random() < 0.3 then ctx:add(e.id, "Burn", { left = ctx:random(4) }) end
        if e.Wet then ctx:remove(e.id, "Wet") end
        if ctx:random() < 0.1 then ctx:add(e.id, "Wet") end
      end,
    })
    system(world, {
      name = "fan",
      read = { "Unit" },
      with = { "Drift" },
      order = "shuffle",
      edit = { "Burn" },
      lookup = { "Wet" },
      each = function(e, ctx)
        local near = ctx:get(e.Unit.friend, "Burn")
        if near then near.heat[1] = near.heat[1] + 1 end
        if e.id % 500 ~= 0 then return end
        local count = ctx:count { with = { "Burn" }, without = { "Wet" } }
        ctx:each(
          { write = { "Burn" }, optional = { "Wet" } },
          function(other) other.Burn.heat[1] = other.Burn.heat[1] + (other.Wet and count or 2) end
        )
      end,
    }, true)
    system(world, {
      name = "hit",
      plain = true,
      read = { "Unit" },
      accumulate = { ["Burn.hits"] = "sum" },
      each = function(e, ctx) ctx:accumulate("Burn.hits", e.Unit.friend, 1) end,
    })
    system(world, {
      name = "hurt",
      plain = true,
      phase = "post",
      changed = { "Unit", "Burn" },
      reduce = { ["Total.hurt"] = "sum" },
      each = function(e, ctx) ctx:reduce("Total.hurt", e.id + e.Burn.left) end,
    })
    world:system { name = "drift", kernel = "motion.integrate", bind = { Velocity = "Drift" } }
    world:system { name = "back", kernel = "motion.integrate", bind = { Velocity = "Drift" }, without = { "Wet" } }
  end
end

local function contents(world)
  local lines = { world.res.Total.left, world.res.Total.hurt }
  for id = 1, COUNT do
    local unit, burn = world:get(id, "Unit"), world:get(id, "Burn") or { heat = {} }
    local format = "%s %s %s %s %s %s %s"
    lines[id + 2] =
      format:format(unit.hp, unit.seen, world:get(id, "Position").x, burn.left, burn.hits, burn.heat[1], burn.heat[2])
  end
  return table.concat(lines, "\n")
end

describe("systems over sparse components", function()
  after_each(support.cleanup)

  it("compute what they do over ordinary ones, in each kind of body and on any threads", function()
    local ordinary = support.world():use(script(false))
    ordinary:step(6)
    local hash, world = support.deterministic(script(true), 6)
    assert.equal(contents(ordinary), contents(world))
    for _, mode in ipairs { "parallel", "compiled" } do
      local other = support.world({ threads = 8, compile = mode == "compiled" }):use(script(true, mode))
      other:step(6)
      assert.equal(hash, other:hash(), mode)
    end
  end)

  it("store placeholders, and lose the members that many despawns take", function()
    local function churn(world)
      world:component("Unit", { age = "u8" })
      world:component("Aim", { at = "entity" }, { sparse = true })
      world:setup(function()
        world:spawn_many(6000, { Unit = {} })
        world:spawn_many(6000, { Unit = {}, Aim = {} })
      end)
      local function aim(e, ctx) e.Aim.at = ctx:spawn { Unit = {}, Aim = e.id % 2 == 0 and { at = e.id } or nil } end
      local function die(e, ctx)
        if ctx:random() < 0.3 then ctx:despawn(e.id) end
      end
      world:system { name = "die", phase = "pre", with = { "Unit" }, each = die, parallel = true }
      world:system { name = "aim", write = { "Aim" }, each = aim, parallel = true }
    end
    local _, world = support.deterministic(churn, 4)
    local count = 0
    world:each({ read = { "Aim" } }, function(e) count = count + (world:alive(e.Aim.at) and 1 or 0) end)
    assert.is_true(count > 1000)
    assert.equal(count, world:count { with = { "Aim" } })
  end)

  it("give a tail a copy of their values", function()
    local path = support.write(
      support.folder() .. "/tail.lua",
      [[return function(world)
        world:component("A", { n = "f64" }, { sparse = true })
        world:spawn_many(4, {})
        for _, id in ipairs { 4, 1, 2 } do world:add(id, "A", { n = id * 10 }) end
        world:system { name = "play", thread = "a", tail = true, read = { "A" }, each = function(e) print(e.A.n) end }
      end]]
    )
    assert.equal("10\n20\n40\n", (support.exits(0, "run", path, "--ticks", 1)))
  end)
end)
