-- Lua bodies compiled to kernels, on one thread: against the same bodies under LuaJIT, and against a kernel.
local forms = require "neap.math"

local COUNT, BIRDS, SIGHT, SPEED = 1e6, 1e5, 5, 10

local function move(e, ctx)
  e.Position.x = e.Position.x + e.Velocity.x * ctx.dt
  e.Position.y = e.Position.y + e.Velocity.y * ctx.dt
end

-- The velocities are random and never change, and there are too many for a predictor to learn.
local function branchy(e, ctx)
  local p, v = e.Position, e.Velocity
  if v.x > 0 then
    p.x = p.x + v.x * ctx.dt
  else
    p.x = p.x * 0.5 + 1
  end
  if v.y > 0 then p.y = p.y + v.y * ctx.dt end
  if v.x * v.x > v.y * v.y then p.y = p.y * 0.5 + 1 end
end

-- The rule of flock.steer. A body can't look up what it writes, so the result goes to Heading.
local function steer(e, ctx)
  local count, x, y, vx, vy, close_x, close_y = 0, 0, 0, 0, 0, 0, 0
  for id, dx, dy in ctx:near("near", e.Position.x, e.Position.y, SIGHT) do
    if id ~= e.id then
      local other = ctx:get(id, "Velocity")
      count, x, y, vx, vy = count + 1, x + dx, y + dy, vx + other.x, vy + other.y
      if dx * dx + dy * dy < 4 then
        close_x, close_y = close_x + dx, close_y + dy
      end
    end
  end
  local hx, hy = e.Velocity.x, e.Velocity.y
  if count > 0 then
    hx = hx + (x / count - 20 * close_x + 2 * (vx / count - hx)) * ctx.dt
    hy = hy + (y / count - 20 * close_y + 2 * (vy / count - hy)) * ctx.dt
  end
  local speed = math.sqrt(hx * hx + hy * hy)
  local factor = speed > 0 and forms.clamp(speed, SPEED / 2, SPEED) / speed or 0
  e.Heading.x, e.Heading.y = hx * factor, hy * factor
end

local function movers(bench, body, compile)
  local world = bench.movers(COUNT)
  world:each({ write = { "Velocity" } }, function(e)
    e.Velocity.x, e.Velocity.y = world:random() - 0.5, world:random() - 0.5
  end)
  world:system { name = "body", read = { "Velocity" }, write = { "Position" }, each = body, compile = compile }
  return world
end

-- The birds stay where they are, so that both flocks search alike. Each tick still writes their
-- positions, and so builds the index again, as it would for a flock in flight.
local function flock(bench, system)
  local world, side = bench.movers(BIRDS), math.ceil(math.sqrt(BIRDS * 10))
  world:component("Heading", { x = "f32", y = "f32" })
  world:rule { with = { "Velocity" }, derive = "Heading" }
  world:index("near", { space = "Position", cell = SIGHT, wrap = { side, side } })
  world:each({ write = { "Position", "Velocity" } }, function(e)
    e.Position.x, e.Position.y = side * world:random(), side * world:random()
    e.Velocity.x, e.Velocity.y = SPEED * (2 * world:random() - 1), SPEED * (2 * world:random() - 1)
  end)
  world:system(system)
  world:system { name = "wrap", kernel = "motion.wrap", params = { width = side, height = side } }
  return world
end

local function lua_steering(compile)
  local read, lookup = { "Position", "Velocity" }, { "near", "Velocity" }
  return { name = "steer", read = read, write = { "Heading" }, lookup = lookup, each = steer, compile = compile }
end

local SPEEDS, LIGHT_ROWS = { 1, 2.5, 3, 0.5, 8, 1.5, 4, 6 }, 1e5

-- Each has the name of its twin in native/light.c.
local LIGHT = {
  {
    "wander",
    "a random number",
    function(e, ctx) e.Position.x = e.Position.x + (ctx:random() - 0.5) end,
    target = { at_most = 1.5 },
  },
  {
    "total",
    "a reduction",
    function(e, ctx) ctx:reduce("Total.energy", e.Velocity.x ^ 2) end,
    reduce = { ["Total.energy"] = "sum" },
    target = { at_most = 1.5 },
  },
  {
    "by_kind",
    "a table load",
    function(e, ctx) e.Position.x = e.Position.x + e.Velocity.x * SPEEDS[e.Kind.number] * ctx.dt end,
  },
  {
    "swing",
    "sin and exp",
    function(e, ctx) e.Position.x = math.sin(20 * e.Velocity.x + ctx.tick) * math.exp(e.Velocity.x) end,
  },
  {
    "bounce",
    "a command in 1 row of 1,000",
    function(e, ctx)
      e.Position.x = e.Position.x + e.Velocity.x * ctx.dt
      if e.Velocity.x > 0.499 then ctx:emit("Bump", { who = e.id }) end
    end,
    emit = { "Bump" },
  },
}

local function light_world(bench, system)
  local world = bench.world()
  world:pack(bench.library "light")
  world:component("Position", { x = "f32" })
  world:component("Velocity", { x = "f32" })
  world:component("Kind", { number = "u8" })
  world:resource("Total", { energy = "f64" })
  world:event("Bump", { who = "entity" })
  world:spawn_many(LIGHT_ROWS, { Position = {}, Velocity = {}, Kind = {} }, function(e)
    e.Velocity.x, e.Kind.number = world:random() - 0.5, world:random(#SPEEDS)
  end)
  world:system(system)
  return bench.ticks(world)
end

local function light_bodies(bench)
  for _, case in ipairs(LIGHT) do
    local name, label, body = unpack(case)
    local system = { name = name, read = { "Velocity", "Kind" }, write = { "Position" }, each = body, compile = true }
    system.reduce, system.emit = case.reduce, case.emit
    local lua, c =
      bench.medians(light_world(bench, system), light_world(bench, { name = name, kernel = "light." .. name }))
    local detail = ("plain C takes %.2f ns"):format(c / LIGHT_ROWS * 1e9)
    bench.report("a row of a light body with " .. label, lua / LIGHT_ROWS * 1e9, "ns", case.target, detail)
    bench.close()
  end
end

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

local START_UP = [[
return function(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:spawn { Position = {}, Velocity = {} }
  world:system { name = "move", read = { "Velocity" }, write = { "Position" }, compile = world:param("compile", false),
    each = function(e, ctx) e.Position.x = e.Position.x + e.Velocity.x * ctx.dt end }
end
]]

local function start_up(bench)
  local script = os.tmpname()
  local file = assert(io.open(script, "w"))
  file:write(START_UP)
  file:close()
  local function runs(compile)
    local command = ("exec %s run %s --quiet --ticks 1 --set compile=%s"):format(quote(arg[-1]), quote(script), compile)
    return function(n)
      for _ = 1, n do
        local status = os.execute(command)
        assert(status == 0 or status == true)
      end
    end
  end
  local warm, plain = bench.medians(runs "true", runs "false")
  os.remove(script)
  bench.ratio("start-up, compile = true from a warm cache / as Lua", warm, plain, { at_most = 1.1 })
end

return function(bench)
  for _, case in ipairs { { "move", move, 2 }, { "three unpredictable branches", branchy, 8 } } do
    local lua, compiled =
      bench.medians(bench.ticks(movers(bench, case[2], false)), bench.ticks(movers(bench, case[2], true)))
    bench.ratio(case[1] .. ", LuaJIT / compiled", lua, compiled, { at_least = case[3] })
    bench.close()
  end

  light_bodies(bench)

  local params = { sight = SIGHT, spacing = 2, min_speed = SPEED / 2, max_speed = SPEED }
  local compiled, kernel = bench.medians(
    bench.ticks(flock(bench, lua_steering(true))),
    bench.ticks(flock(bench, { name = "steer", kernel = "flock.steer", params = params }))
  )
  bench.ratio("steering 100,000 boids, compiled / flock.steer", compiled, kernel, { at_most = 1.5 })
  bench.close()

  start_up(bench)
end
