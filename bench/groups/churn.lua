-- Memory over 100,000 ticks of spawning, despawning, events, and strings that never come again.
local SETTLE, TICKS, SPAWNS = 10000, 100000, 10

local function script(world)
  world:component("Life", { seconds = "f32" })
  world:component("Name", { text = "string" })
  world:event("Born", { text = "string" })
  world:resource("Heard", { bytes = "f64" })
  world:system {
    name = "spawn",
    emit = { "Born" },
    run = function(ctx)
      for i = 1, SPAWNS do
        local serial = ctx.tick * SPAWNS + i
        ctx:spawn { Life = { seconds = 2 * ctx:random() }, Name = { text = "name " .. serial } }
        ctx:emit("Born", { text = "news " .. serial })
      end
    end,
  }
  world:system {
    name = "listen",
    every = 7,
    consume = { "Born" },
    write = { "Heard" },
    run = function(ctx)
      for born in ctx:events "Born" do
        ctx.res.Heard.bytes = ctx.res.Heard.bytes + #born.text
      end
    end,
  }
  world:system { name = "expire", kernel = "life.expire" }
end

-- The most over many looks, since unused strings are freed in rounds.
local function peaks(bench, world, ticks)
  local core, lua, resident = 0, 0, 0
  for _ = 1, ticks / 250 do
    world:step(250)
    collectgarbage()
    core = math.max(core, world:stats().memory)
    lua = math.max(lua, collectgarbage "count" * 1024)
    resident = math.max(resident, bench.resident())
  end
  return { core, lua, resident }
end

return function(bench)
  local world = bench.world():use(script)
  local early = peaks(bench, world, SETTLE)
  local late = peaks(bench, world, TICKS - SETTLE)
  assert(world.res.Heard.bytes > TICKS * SPAWNS, "the events should have been heard")
  for i, name in ipairs { "core's memory", "Lua's heap", "resident size" } do
    local detail = ("%.0f KiB / %.0f KiB"):format(late[i] / 1024, early[i] / 1024)
    bench.report(name .. ", peak to tick 100,000 / to 10,000", late[i] / early[i], "x", { at_most = 1.1 }, detail)
  end
end
