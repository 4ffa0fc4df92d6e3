-- A frame of a host that draws for as long as a tick takes: with step, and with step_async.
local now = require("neap.base.native").C.neap_bridge_now

local function draw(seconds)
  local finish = now() + seconds
  repeat
  until now() >= finish
end

local function declare(world, has_lua)
  local tuning = { drag = 0.99 }
  if has_lua then world:system { name = "input", run = function(ctx) tuning.drag = 0.99 + ctx:random() * 0.01 end } end
  world:system {
    name = "steer",
    read = { "Position" },
    write = { "Velocity" },
    compile = true,
    each = function(e) e.Velocity.x = e.Velocity.x * tuning.drag + math.sin(e.Position.x) end,
  }
  world:system {
    name = "move",
    read = { "Velocity" },
    write = { "Position" },
    compile = true,
    each = function(e, ctx) e.Position.x = e.Position.x + math.cos(e.Velocity.x) * tuning.drag * ctx.dt end,
  }
  if has_lua then world:system { name = "report", phase = "post", run = function() end } end
end

-- On two cores, a world of two threads leaves the host none, and can only be expected to lose nothing.
local CASES = {
  { "compiled bodies, 1 thread", 1, false },
  { "compiled bodies, 2 threads", 2, false },
  { "with Lua before and after, 1 thread", 1, true },
}

return function(bench)
  for _, case in ipairs(CASES) do
    local world = bench.movers(200000, { threads = case[2] })
    declare(world, case[3])
    world:step(5)
    local began = now()
    world:step(10)
    local tick = (now() - began) / 10
    local function beside(n)
      for _ = 1, n do
        local step = world:step_async()
        draw(tick)
        step:wait()
      end
    end
    local function in_turn(n)
      for _ = 1, n do
        world:step()
        draw(tick)
      end
    end
    local overlapped, plain = bench.medians(beside, in_turn)
    bench.ratio("step_async / step: " .. case[1], overlapped, plain, case[2] == 1 and { at_most = 0.6 } or nil)
    bench.close()
  end
end
