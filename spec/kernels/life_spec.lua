local support = require "spec.support"

local function declare(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Life", { seconds = "f32" })
  world:component(
    "Emitter",
    { rate = "f32", angle = "f32", spread = "f32", speed = "f32", life = "f32", carry = "f32" }
  )
end

local function emitting(emitter, params)
  local world = support.world({ dt = 0.25 }):use(declare)
  world:system { name = "spray", kernel = "life.emit", params = params }
  return world, world:spawn { Position = { x = 3, y = -4 }, Emitter = emitter }
end

local function particles(world)
  local list = {}
  world:each(
    { read = { "Position", "Velocity", "Life" } },
    function(e)
      list[#list + 1] =
        { x = e.Position.x, y = e.Position.y, vx = e.Velocity.x, vy = e.Velocity.y, life = e.Life.seconds }
    end
  )
  return list
end

describe("life.expire", function()
  after_each(support.cleanup)

  it("counts down, and despawns on the tick that leaves no time", function()
    local world, lives = support.world({ dt = 0.25 }):use(declare), {}
    world:system { name = "expire", kernel = "life.expire" }
    for _ = 1, 9 do
      for _, seconds in ipairs { 0, -1, 1e-40, 0.25, 0.375, 0.5, 1, math.huge, -math.huge, 0 / 0, 100 } do
        lives[world:spawn { Life = { seconds = seconds } }] = seconds
      end
    end
    for tick = 1, 5 do
      world:step()
      for id, seconds in pairs(lives) do
        local left = seconds - 0.25 * tick
        assert.same(left > 0 and { seconds = left } or nil, world:get(id, "Life"))
      end
    end
    assert.equal(0, world:stats().dropped)
  end)

  local function counting(type, dt)
    local world = support.world { dt = dt }
    world:component("Life", { seconds = type })
    world:system { name = "expire", kernel = "life.expire" }
    return world
  end

  it("ends on the right tick, in an f32 or an f64", function()
    for _, type in ipairs { "f32", "f64" } do
      for _, rate in ipairs { 7, 10, 60, 144 } do
        local world, lives = counting(type, 1 / rate), {}
        for i, seconds in ipairs { 1 / rate, 3 / rate, 1, 2.001, 299.999, 1200, 3600 } do
          lives[i] = { id = world:spawn { Life = { seconds = seconds } }, ticks = math.ceil(seconds * rate - 1e-9) }
        end
        for _, life in ipairs(lives) do
          world:step(life.ticks - 1 - world.tick)
          assert.is_true(world:alive(life.id))
          world:step()
          assert.is_false(world:alive(life.id))
        end
      end
    end
  end)

  it("counts down a life whose f32 is too coarse for one tick", function()
    local world = counting("f32", 1 / 60)
    local week, day = world:spawn { Life = { seconds = 604800 } }, world:spawn { Life = { seconds = 70000 } }
    world:step(60000)
    assert.near(603800, world:get(week, "Life").seconds, 0.25)
    assert.near(69000, world:get(day, "Life").seconds, 0.05)
  end)
end)

describe("life.emit", function()
  after_each(support.cleanup)

  it("carries a fraction of a particle over to the next tick", function()
    for _, rate in ipairs { 0, 0.5, 1.5, 4, 41 } do
      local world = emitting { rate = rate }
      for tick = 1, 20 do
        world:step()
        assert.equal(math.floor(rate * 0.25 * tick), world:count { with = { "Life" } })
      end
    end
  end)

  it("emits on the tick at which a whole number is due", function()
    for _, rate in ipairs { 1, 20, 2500 } do
      local world = support.world():use(declare)
      world:system { name = "spray", kernel = "life.emit" }
      world:spawn { Position = {}, Emitter = { rate = rate } }
      for tick = 1, 600 do
        world:step()
        assert.equal(math.floor(rate * tick / 60), world:count { with = { "Life" } })
      end
    end
  end)

  it("keeps to a very low rate", function()
    local world, emitter = emitting { rate = 1e-7, carry = 0.5 }
    world:step(100000)
    assert.near(0.5025, world:get(emitter, "Emitter").carry, 1e-6)
  end)

  it("gives a life to an f64", function()
    local world = support.world { dt = 0.25 }
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Fuse", { seconds = "f64" })
    world:component(
      "Emitter",
      { rate = "f32", angle = "f32", spread = "f32", speed = "f32", life = "f32", carry = "f32" }
    )
    world:system { name = "spray", kernel = "life.emit", bind = { Life = "Fuse" } }
    world:spawn { Position = {}, Emitter = { carry = 3, life = 2.5 } }
    world:step()
    local total = 0
    world:each({ read = { "Fuse" } }, function(e) total = total + e.Fuse.seconds end)
    assert.equal(7.5, total)
  end)

  it("emits a burst of what is put in carry, once", function()
    local world = emitting { carry = 500 }
    world:step(3)
    assert.equal(500, world:count { with = { "Life" } })
  end)

  it("starts particles at the emitter, heading along its angle", function()
    for angle = -20, 20, 0.625 do
      local world = emitting { rate = 4, angle = angle, speed = 2, life = 7 }
      world:step()
      local particle = particles(world)[1]
      assert.same({ 3, -4, 7 }, { particle.x, particle.y, particle.life })
      assert.near(2 * math.cos(angle), particle.vx, 2e-7)
      assert.near(2 * math.sin(angle), particle.vy, 2e-7)
    end
  end)

  it("draws direction, speed and life as a Lua system of the same name would", function()
    local emitter = { rate = 4 * 37, angle = 1, spread = 3, speed = 10, life = 2 }
    local world = emitting(emitter, { speed_variation = 0.5, life_variation = 0.25 })
    world:step()

    local twin, expected = emitting(emitter), {}
    twin:remove_system "spray"
    twin:system {
      name = "spray",
      with = { "Emitter" },
      each = function(_, ctx)
        for i = 1, 37 do
          local angle, speed = 1 + 3 * (ctx:random() - 0.5), 5 + 10 * ctx:random()
          expected[i] = { vx = speed * math.cos(angle), vy = speed * math.sin(angle), life = 1.5 + ctx:random() }
        end
      end,
    }
    twin:step()
    local actual = particles(world)
    assert.equal(37, #actual)
    for i, particle in ipairs(actual) do
      for key, value in pairs(expected[i]) do
        assert.near(value, particle[key], 1e-5)
      end
    end
  end)

  it("covers the circle evenly at full speed, however large the spread and angle", function()
    local world, quarters = emitting { carry = 4000, angle = 1e30, spread = 1e30, speed = 1 }, { 0, 0, 0, 0 }
    world:step()
    for _, particle in ipairs(particles(world)) do
      assert.near(1, particle.vx * particle.vx + particle.vy * particle.vy, 1e-6)
      local quarter = (particle.vx < 0 and 1 or 2) + (particle.vy < 0 and 0 or 2)
      quarters[quarter] = quarters[quarter] + 1
    end
    for _, count in ipairs(quarters) do
      assert.near(1000, count, 120)
    end
  end)

  it("spawns from the prefab Particle, or from the one that is bound to it", function()
    for prefab, bind in pairs { Particle = {}, Spark = { Particle = "Spark" } } do
      local world = support.world({ dt = 0.25 }):use(declare)
      world:component("Heat", { degrees = "f32" })
      world:prefab(prefab, { Heat = { degrees = 900 }, Life = { seconds = 1 } })
      world:system { name = "spray", kernel = "life.emit", bind = bind }
      world:spawn { Position = {}, Emitter = { rate = 8, life = 5 } }
      world:step()
      local seen = {}
      world:each({ read = { "Heat", "Life" } }, function(e) seen[#seen + 1] = { e.Heat.degrees, e.Life.seconds } end)
      assert.same({ { 900, 5 }, { 900, 5 } }, seen)
    end
  end)

  it("refuses a bind to a prefab that the world lacks", function()
    local world = support.world():use(declare)
    support.fails(
      function() world:system { name = "spray", kernel = "life.emit", bind = { Particle = "Sprak" } } end,
      "Sprak"
    )
  end)

  it("names the emitter and the field that makes no sense", function()
    for _, case in ipairs {
      { "rate", -1 },
      { "rate", 1e30 },
      { "carry", 0 / 0 },
      { "angle", math.huge },
      { "spread", -1 },
      { "speed", 0 / 0 },
      { "life", -1 },
    } do
      local world, id = emitting { [case[1]] = case[2] }
      support.fails(function() world:step() end, "spray", "Emitter." .. case[1], "entity " .. id)
      assert.equal(1, world:stats().entities)
    end
  end)

  it("refuses a variation outside 0 to 1", function()
    support.fails(function() emitting({}, { speed_variation = 1.5 }):step() end, "params.speed_variation is 1.5")
    support.fails(function() emitting({}, { life_variation = -1 }):step() end, "params.life_variation is -1")
  end)

  it("gives, with expire, one hash on 1, 2 and 8 threads and at both SIMD levels", function()
    local function script(world)
      declare(world)
      world:setup(function()
        world:spawn_many(5000, { Position = {}, Emitter = { spread = 2, speed = 5, life = 0.05 } }, function(e, i)
          e.Emitter.rate, e.Emitter.angle = i % 100 == 0 and 3000 or 60 * world:random(), i
        end)
      end)
      world:system { name = "spray", kernel = "life.emit", params = { speed_variation = 1, life_variation = 1 } }
      world:system { name = "expire", kernel = "life.expire" }
    end
    local baseline = support.world { simd = "baseline" }
    baseline:use(script):step(12)
    assert.is_true(baseline:count { with = { "Life" } } > 10000)
    assert.equal(baseline:hash(), (support.deterministic(script, 12)))
  end)
end)
