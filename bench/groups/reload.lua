-- Reloading a script over a full world, against declaring it on an empty one.
local COUNT = 1e6

---A few components, kernels and Lua systems, and an observer.
local function script(extra)
  return function(world)
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Life", { seconds = { "f32", default = 1e6 }, extra = extra })
    world:component "Frozen"
    world:resource("Wind", { x = "f32" })
    world:system {
      name = "blow",
      read = { "Wind" },
      write = { "Velocity" },
      without = { "Frozen" },
      each = function(e, ctx) e.Velocity.x = e.Velocity.x + ctx.res.Wind.x * ctx.dt end,
    }
    world:system { name = "move", kernel = "motion.integrate", after = { "blow" } }
    world:system {
      name = "expire",
      write = { "Life" },
      each = function(e, ctx)
        e.Life.seconds = e.Life.seconds - ctx.dt
        if e.Life.seconds <= 0 then ctx:despawn(e.id) end
      end,
    }
    world:observe { name = "mourn", with = { "Life" }, exit = function() end }
  end
end

local function filled(bench, count, declare, threads)
  local world = bench.world({ threads = threads }):use(declare)
  world:spawn_many(count, { Position = {}, Velocity = { x = 1 }, Life = {} })
  world:step()
  return world
end

local function reloading(world, ...)
  local scripts, done = { ... }, 0
  return function(n)
    for _ = 1, n do
      done = done + 1
      world:reload(scripts[done % #scripts + 1])
    end
  end
end

---Making and closing the world are left out of the time.
local function declaring(bench, declare)
  return function(n)
    local seconds = 0
    for _ = 1, n do
      local world = require("neap").world { threads = 1, compile = false }
      local start = bench.now()
      world:use(declare):step(0)
      seconds = seconds + (bench.now() - start)
      world:close()
    end
    return seconds
  end
end

return function(bench)
  local plain = script()
  local full = filled(bench, COUNT, plain)
  local declared, few, many =
    bench.medians(declaring(bench, plain), reloading(filled(bench, 1000, plain), plain), reloading(full, plain))
  bench.ratio("reload, 1M / declare on an empty world", many, declared, { at_most = 3 })
  bench.ratio("reload, 1M / 1,000", many, few)
  local alone, threaded = bench.medians(declaring(bench, plain), reloading(filled(bench, COUNT, plain, 8), plain))
  bench.ratio("reload, 1M, 8 threads / declare on an empty world", threaded, alone)
  local converted, copied =
    bench.medians(reloading(full, plain, script "f32"), bench.repeated(function() full:restore(full:snapshot()) end))
  bench.ratio("reload with a change of fields, 1M / snapshot and restore", converted, copied)
end
