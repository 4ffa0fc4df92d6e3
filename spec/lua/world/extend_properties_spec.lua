-- A world that is extended at any time, in any order, ends as one that was declared whole.
local support = require "spec.support"

local EXTENSIONS = {
  { "Unit", { armour = { "f32", default = 2 }, kind = { "enum", "dragon" } } },
  { "Unit", { kind = { "enum", "bat" }, bag = { "list", of = { age = { "u8", default = 3 } } } } },
  { "Unit", { title = { "string", default = "sir" }, deeds = { "object", default = { 1 } } } },
  { "Mark", { depth = { "i16", count = 3 } } },
  { "Side", { banner = { "u8", default = 1 }, team = { "enum", "amber" } } },
  { "Hit", { area = { "f64", default = 5 } } },
  { "Score", { best = { "i32", default = -1 } } },
}

local function declare(world, extend)
  world:component("Unit", { hp = "i32", kind = { "enum", "orc", "elf" }, bag = { "list", of = { name = "string" } } })
  world:component("Mark", { n = "i32" }, { sparse = true, within = "Unit" })
  world:component("Side", { team = { "enum", "red", "blue" } }, { shared = true })
  world:event("Hit", { unit = "entity", cause = "string" })
  world:resource("Score", { n = "f64" })
  extend()
  world:index("by_kind", { key = { "Unit.kind" } })
  world:prefab("elf", { Unit = { hp = 5, kind = "elf", bag = { { name = "rope" } } }, Side = { team = "blue" } })
  local function add(ctx, n) ctx.res.Score.n = (ctx.res.Score.n * 3 + n) % 1009 end
  world:system {
    name = "breed",
    lookup = { "by_kind" },
    emit = { "Hit" },
    run = function(ctx)
      ctx:spawn("elf", { Side = { team = ctx:random(2) == 1 and "red" or "blue" } })
      for id in ctx:find("by_kind", "elf") do
        ctx:emit("Hit", { unit = id, cause = "tick " .. ctx.tick }, { after = ctx:random() * 3 })
      end
    end,
  }
  world:system {
    name = "wound",
    on = "Hit",
    edit = { "Unit" },
    run = function(ctx, hit)
      local unit = ctx:get(hit.unit, "Unit")
      if not unit then return end
      unit.hp, unit.bag[#unit.bag + 1] = unit.hp - 1, { name = hit.cause }
      if unit.hp < 0 then return ctx:despawn(hit.unit) end
      if unit.hp % 2 == 0 then return ctx:add(hit.unit, "Mark", { n = unit.hp }) end
      ctx:remove(hit.unit, "Mark")
    end,
  }
  world:system {
    name = "news",
    every = 2,
    changed = { "Unit" },
    where = "Unit.hp < 4",
    write = { "Score" },
    each = function(e, ctx) add(ctx, e.id) end,
  }
  world:system { name = "healed", every = 3, removed = { "Mark" }, write = { "Score" }, each = function(e, ctx)
    add(ctx, e.id)
  end }
  world:observe {
    name = "mourn",
    read = { "Unit" },
    write = { "Score" },
    enter = function(_, ctx) add(ctx, 1) end,
    exit = function(e, ctx)
      add(ctx, #e.Unit.bag[#e.Unit.bag].name)
      ctx:spawn { Unit = { bag = { { name = "ghost" } } } }
    end,
  }
end

local TICKS = 14

local function play(seed, due, unused)
  local world = support.world { seed = seed, dt = 1, threads = seed % 3 + 1 }
  local function extend(tick)
    for _, extension in ipairs(due[tick] or {}) do
      world:extend(unpack(extension))
    end
  end
  world:use(function()
    world:component("Spare", { a = "f32" })
    declare(world, function() extend(0) end)
  end)
  for tick = 1, TICKS do
    if tick == unused then world:extend("Spare", { b = { "f64", default = 2 } }) end
    local victim = tick % 2 == 0 and world:first("by_kind", "elf")
    if victim then world:despawn(victim) end
    world:emit("Hit", { unit = world:spawn "elf", cause = "host" })
    extend(tick)
    world:step()
  end
  world:spawn { Spare = true }
  return world
end

describe("world:extend", function()
  after_each(support.cleanup)

  it("gives the same world whenever it is called, and in whatever order", function()
    for seed = 1, 25 do
      local dice, due = support.world { seed = seed }, {}
      for _, extension in ipairs(EXTENSIONS) do
        local tick = dice:random(TICKS)
        due[tick] = due[tick] or {}
        table.insert(due[tick], dice:random(#due[tick] + 1), extension)
      end
      local whole, late = play(seed, { [0] = EXTENSIONS }, 1), play(seed, due, dice:random(TICKS))
      assert.is_true(whole:count { with = { "Mark" } } > 0)
      assert.equal(whole:hash(), late:hash(), "seed " .. seed)
      late:restore(whole:snapshot())
      assert.equal(whole:hash(), late:hash(), "seed " .. seed)
      support.cleanup()
    end
  end)
end)
