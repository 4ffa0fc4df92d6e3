-- The Sun and the four giant planets, from the Benchmarks Game's n-body problem, in Lua systems.
-- It prints the energy at the start, and again when it stops after `years`.
--
--   neap run samples/nbody.lua --ticks 1000
local STEP = 0.01 -- in years
local SOLAR_MASS, DAYS_A_YEAR = 4 * math.pi * math.pi, 365.24

-- In astronomical units, astronomical units a day, and solar masses.
local PLANETS = {
  { -- Jupiter
    position = { 4.84143144246472082945e+00, -1.16032004402742839362e+00, -1.03622044471123109494e-01 },
    velocity = { 1.66007664274403694959e-03, 7.69901118419740425025e-03, -6.90460016972063023554e-05 },
    mass = 9.54791938424326609124e-04,
  },
  { -- Saturn
    position = { 8.34336671824457987790e+00, 4.12479856412430479374e+00, -4.03523417114321381099e-01 },
    velocity = { -2.76742510726862411081e-03, 4.99852801234917238946e-03, 2.30417297573763929463e-05 },
    mass = 2.85885980666130812119e-04,
  },
  { -- Uranus
    position = { 1.28943695621391310164e+01, -1.51111514016986312525e+01, -2.23307578892655734264e-01 },
    velocity = { 2.96460137564761618037e-03, 2.37847173959480950187e-03, -2.96589568540237556131e-05 },
    mass = 4.36624404335156298062e-05,
  },
  { -- Neptune
    position = { 1.53796971148509165498e+01, -2.59193146099879641146e+01, 1.79258772950371181757e-01 },
    velocity = { 2.68067772490389322511e-03, 1.62824170038242295431e-03, -9.51592254519715870971e-05 },
    mass = 5.15138902046611451304e-05,
  },
}
local BODIES = { read = { "Position", "Mass" } }

local function vector(list, scale) return { x = list[1] * scale, y = list[2] * scale, z = list[3] * scale } end

local function offset(from, to)
  local x, y, z = to.x - from.x, to.y - from.y, to.z - from.z
  return x, y, z, math.sqrt(x * x + y * y + z * z)
end

local function pull(e, ctx)
  ctx:each(BODIES, function(other)
    if other.id == e.id then return end
    local x, y, z, distance = offset(e.Position, other.Position)
    local v, gain = e.Velocity, STEP * other.Mass.value / (distance * distance * distance)
    v.x, v.y, v.z = v.x + x * gain, v.y + y * gain, v.z + z * gain
  end)
end

local function drift(e)
  local p, v = e.Position, e.Velocity
  p.x, p.y, p.z = p.x + v.x * STEP, p.y + v.y * STEP, p.z + v.z * STEP
end

local function total_energy(world)
  local energy = 0
  world:each({ read = { "Position", "Velocity", "Mass" } }, function(e)
    local v = e.Velocity
    energy = energy + e.Mass.value * (v.x * v.x + v.y * v.y + v.z * v.z) / 2
    world:each(BODIES, function(other)
      if other.id <= e.id then return end
      local _, _, _, distance = offset(e.Position, other.Position)
      energy = energy - e.Mass.value * other.Mass.value / distance
    end)
  end)
  return energy
end

return function(world)
  local last_tick = math.floor(world:param("years", 10) / STEP + 0.5)
  local function print_energy() print(("%.9f"):format(total_energy(world))) end

  world:component("Position", { x = "f64", y = "f64", z = "f64" })
  world:component("Velocity", { x = "f64", y = "f64", z = "f64" })
  world:component("Mass", { value = "f64" })

  world:setup(function()
    local recoil = { 0, 0, 0 } -- the Sun's velocity, which cancels the planets' momentum
    for _, planet in ipairs(PLANETS) do
      world:spawn {
        Position = vector(planet.position, 1),
        Velocity = vector(planet.velocity, DAYS_A_YEAR),
        Mass = { value = planet.mass * SOLAR_MASS },
      }
      for axis = 1, 3 do
        recoil[axis] = recoil[axis] - planet.velocity[axis] * planet.mass
      end
    end
    world:spawn { Position = {}, Velocity = vector(recoil, DAYS_A_YEAR), Mass = { value = SOLAR_MASS } }
    print_energy()
  end)

  world:system {
    name = "pull",
    read = { "Position" },
    write = { "Velocity" },
    lookup = { "Position", "Mass" },
    each = pull,
  }
  world:system { name = "drift", read = { "Velocity" }, write = { "Position" }, each = drift }
  world:system {
    name = "finish",
    run = function(ctx)
      if ctx.tick >= last_tick then ctx:stop() end
    end,
  }

  world:metric("energy", total_energy)
  world:camera { bounds = { -33, -33, 33, 33 } }
  world:view {
    x = "Position.x",
    y = "Position.y",
    size = function(e) return 1.4 * e.Mass.value ^ (1 / 6) end,
    color = "Mass.value",
    range = { 0, 0.06 },
    palette = { "blue", "orange", "yellow" },
  }
  world:on_close(print_energy)
end
