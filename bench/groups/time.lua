-- What waiting timers cost, and how many events a second a queueing model handles.
local compile = require "neap.compile"
local states = require "neap.data.state"

local LAMBDA, MU = 0.8, 1

local function with_timers(bench, count)
  local world = bench.movers(100)
  world:event("Alarm", { who = "entity", text = "string" })
  world:system { name = "move", kernel = "motion.integrate" }
  world:system {
    name = "wind",
    phase = "manual",
    emit = { "Alarm" },
    run = function(ctx)
      for i = 1, count do
        ctx:emit("Alarm", { text = "alarm " .. i % 100 }, { after = 1e9 * (1 + ctx:random()) })
      end
    end,
  }
  world:run "wind"
  return world
end

-- M/M/1 with one event a tick, and with the agenda and the line as entities in sorted indexes.
local function by_index(world)
  world:component("Event", { at = "f64", kind = { "enum", "arrive", "leave" } })
  world:component("Waiting", { since = "f64" })
  world:resource("Q", { busy = "bool", served = "f64", waited = "f64" })
  world:index("agenda", { key = { "Event.at" }, sorted = true })
  world:index("line", { key = { "Waiting.since" }, sorted = true })
  world:spawn { Event = { at = 0, kind = "arrive" } }
  world:system {
    name = "next",
    write = { "Q" },
    lookup = { "agenda", "line", "Event", "Waiting" },
    run = function(ctx)
      local function head(index)
        for id in ctx:range(index) do -- luacheck: ignore 512
          return id
        end
      end
      local q, id = ctx.res.Q, head "agenda"
      local event = ctx:get(id, "Event")
      local function after(rate, kind) ctx:spawn { Event = { at = event.at + ctx:exponential(rate), kind = kind } } end
      local function serve(since)
        q.busy, q.served, q.waited = true, q.served + 1, q.waited + event.at - since
        after(MU, "leave")
      end
      ctx:despawn(id)
      if event.kind == "arrive" then
        after(LAMBDA, "arrive")
        if not q.busy then return serve(event.at) end
        ctx:spawn { Waiting = { since = event.at } }
        return
      end
      local first = head "line"
      q.busy = false
      if not first then return end
      serve(ctx:get(first, "Waiting").since)
      ctx:despawn(first)
    end,
  }
end

local function by_events(world)
  world:event "Arrive"
  world:event "Leave"
  world:resource("Q", { busy = "bool", served = "f64", waited = "f64", line = { "list", of = "f64" } })
  world:emit "Arrive"
  local function serve(ctx, q, since)
    q.busy, q.served, q.waited = true, q.served + 1, q.waited + ctx.time - since
    ctx:emit("Leave", {}, { after = ctx:exponential(MU) })
  end
  world:system {
    name = "arrive",
    on = "Arrive",
    write = { "Q" },
    emit = { "Leave" },
    run = function(ctx)
      local q = ctx.res.Q
      ctx:emit("Arrive", {}, { after = ctx:exponential(LAMBDA) })
      if not q.busy then return serve(ctx, q, ctx.time) end
      table.insert(q.line, ctx.time)
    end,
  }
  world:system {
    name = "leave",
    on = "Leave",
    write = { "Q" },
    run = function(ctx)
      local q = ctx.res.Q
      q.busy = false
      if #q.line > 0 then serve(ctx, q, table.remove(q.line, 1)) end
    end,
  }
end

-- For `medians`: each time is about 1,000 events, and its seconds are scaled to just so many.
local function events(bench, script, ticks, options)
  local world = bench.world(options):use(script)
  for _, system in pairs(options.compile and states.of(world).named or {}) do
    assert(not compile.now(system))
  end
  return function(n)
    local served, start = world.res.Q.served, bench.now()
    world:step(math.ceil(n * ticks))
    return (bench.now() - start) * n / (2 * (world.res.Q.served - served)) * 1000
  end
end

return function(bench)
  local many, one = bench.medians(bench.ticks(with_timers(bench, 1e6)), bench.ticks(with_timers(bench, 0)))
  bench.ratio("a tick of 100 movers, 1,000,000 waiting timers / none", many, one, { at_most = 1.1 })
  bench.close()
  local seconds = 1000 / (2 * LAMBDA)
  local index, index_lua, long, default, long_lua = bench.medians(
    events(bench, by_index, 1000, { compile = true }),
    events(bench, by_index, 1000, {}),
    events(bench, by_events, seconds / 125, { compile = true, dt = 125 }),
    events(bench, by_events, seconds * 60, { compile = true }),
    events(bench, by_events, seconds / 125, { dt = 125 })
  )
  bench.ratio("M/M/1, 1,000 events: index / on, dt = 125", index, long, { at_least = 20 })
  bench.ratio("the same with the default dt", index, default, { at_least = 20 })
  bench.ratio("the index as Lua / on, dt = 125", index_lua, long)
  bench.ratio("both as Lua", index_lua, long_lua)
end
