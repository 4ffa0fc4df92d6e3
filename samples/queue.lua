-- A server with one queue: M/M/1. Requests come at random, wait their turn, and take a random time to serve. Nothing
-- runs on a tick: each system is called for its event, at that event's own moment. It prints the mean wait.
--
--   neap run samples/queue.lua --set arrivals=900
return function(world)
  local arrivals, services = world:param("arrivals", 800), world:param("services", 1000) -- each a second

  world:event "Arrive"
  world:event "Leave"
  world:event("Forget", { dot = "entity" })
  world:resource("Server", { busy = "bool", line = { "list", of = "f64" }, served = "f64", waited = "f64" })
  world:component("Dot", { time = "f64", wait_ms = "f32" })
  world:setup(function() world:emit "Arrive" end)

  local function serve(ctx, arrived)
    local server = ctx.res.Server
    server.busy, server.served, server.waited = true, server.served + 1, server.waited + (ctx.time - arrived)
    ctx:emit("Leave", {}, { after = ctx:exponential(services) })
    -- The picture has a dot for each request of the last second.
    local dot = ctx:spawn { Dot = { time = ctx.time, wait_ms = (ctx.time - arrived) * 1000 } }
    ctx:emit("Forget", { dot = dot }, { after = 1 })
  end

  world:system {
    name = "arrive",
    on = "Arrive",
    write = { "Server" },
    emit = { "Leave", "Forget" },
    run = function(ctx)
      ctx:emit("Arrive", {}, { after = ctx:exponential(arrivals) })
      if not ctx.res.Server.busy then return serve(ctx, ctx.time) end
      table.insert(ctx.res.Server.line, ctx.time)
    end,
  }

  world:system {
    name = "leave",
    on = "Leave",
    write = { "Server" },
    emit = { "Forget" },
    run = function(ctx)
      local server = ctx.res.Server
      server.busy = false
      if #server.line > 0 then serve(ctx, table.remove(server.line, 1)) end
    end,
  }

  world:system { name = "forget", on = "Forget", run = function(ctx, event) ctx:despawn(event.dot) end }

  world:metric("waiting", function() return #world.res.Server.line end)
  world:metric("wait_ms", function() return 1000 * world.res.Server.waited / math.max(world.res.Server.served, 1) end)
  world:view {
    read = { "Dot" },
    x = function(e) return (e.Dot.time - world.time) * 50 end,
    y = "Dot.wait_ms",
    color = "Dot.wait_ms",
    palette = { "green", "yellow", "red" },
  }
  world:on_close(function()
    local theory = arrivals < services and 1000 * arrivals / services / (services - arrivals) or math.huge
    print(
      ("%d requests waited %.2f ms on average; theory says %.2f"):format(
        world.res.Server.served,
        world:measure().wait_ms,
        theory
      )
    )
  end)
end
