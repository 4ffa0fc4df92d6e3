local support = require "spec.support"

local AXES, DT, NAN = { "x", "y", "z" }, 0.125, 0 / 0
local RULES = { sight = 6, spacing = 2, cohesion = 0.5, separation = 3, alignment = 2, min_speed = 2, max_speed = 4 }

local function declare(world, axes, params, index)
  for _, name in ipairs { "Position", "Velocity" } do
    world:component(name, { x = "f32", y = "f32", z = axes == 3 and "f32" or nil })
  end
  world:index("near", index or { space = "Position", cell = 5 })
  world:system { name = "steer", kernel = axes == 3 and "flock.steer3" or "flock.steer", params = params }
end

local function scatter(world, axes, count, side)
  local ids = {}
  for i = 1, count do
    local bird = { Position = {}, Velocity = {} }
    for axis = 1, axes do
      bird.Position[AXES[axis]], bird.Velocity[AXES[axis]] = side * world:random(), 10 * world:random() - 5
    end
    ids[i] = world:spawn(bird)
  end
  return ids
end

local function length(vector) return math.sqrt(vector.x ^ 2 + vector.y ^ 2 + (vector.z or 0) ^ 2) end

-- The documented rule, over every other bird.
local function steered(bird, birds, wrap)
  local seen, result = {}, {}
  for _, other in ipairs(birds) do
    local offset = {}
    for axis, at in pairs(bird.at) do
      offset[axis] = wrap and (other.at[axis] - at + wrap / 2) % wrap - wrap / 2 or other.at[axis] - at
    end
    if other ~= bird and length(offset) <= RULES.sight then seen[#seen + 1] = { offset, other.velocity } end
  end
  for axis, own in pairs(bird.velocity) do
    result[axis] = own
    for _, neighbour in ipairs(seen) do
      local offset, velocity = unpack(neighbour)
      local follow = (RULES.cohesion * offset[axis] + RULES.alignment * (velocity[axis] - own)) / #seen
      local avoid = length(offset) < RULES.spacing and RULES.separation * offset[axis] or 0
      result[axis] = result[axis] + (follow - avoid) * DT
    end
  end
  local speed = length(result)
  for axis, value in pairs(result) do
    result[axis] = value / speed * math.min(math.max(speed, RULES.min_speed), RULES.max_speed)
  end
  return result
end

-- The velocities, after a tick, of birds given as { x, y, velocity x, velocity y }.
local function after(params, birds)
  local world, result = support.world { dt = DT }, {}
  declare(world, 2, params)
  for i, bird in ipairs(birds) do
    result[i] = world:spawn { Position = { x = bird[1], y = bird[2] }, Velocity = { x = bird[3], y = bird[4] } }
  end
  world:step()
  for i, id in ipairs(result) do
    result[i] = world:get(id, "Velocity")
  end
  return result
end

for axes = 2, 3 do
  describe(("in %dD, a flock"):format(axes), function()
    after_each(support.cleanup)

    local spaces = {
      { "on open ground", side = 30, cell = 6 },
      { "that sees further than a cell", side = 30, cell = 1.5 },
      { "in a wrapping space", side = 31, cell = 5, wrap = 31 },
      { "in a wrapping space narrower than its view", side = 10, cell = 6, wrap = 10 },
    }
    for _, space in ipairs(spaces) do
      it(space[1] .. " steers as a look at every bird says", function()
        local world, birds, wrap = support.world { dt = DT }, {}, space.wrap
        local extents = wrap and { wrap, wrap, axes == 3 and wrap or nil }
        declare(world, axes, RULES, { space = "Position", cell = space.cell, wrap = extents })
        for i, id in ipairs(scatter(world, axes, 120, space.side)) do
          birds[i] = { id = id, at = world:get(id, "Position"), velocity = world:get(id, "Velocity") }
        end
        world:step()
        for _, bird in ipairs(birds) do
          for axis, value in pairs(steered(bird, birds, wrap)) do
            assert.near(value, world:get(bird.id, "Velocity")[axis], 1e-5)
          end
        end
      end)
    end

    it("has one hash on any threads and at both SIMD levels", function()
      local function script(world)
        declare(world, axes, RULES)
        world:system { name = "move", kernel = axes == 3 and "motion.integrate3" or "motion.integrate" }
        scatter(world, axes, 5000, axes == 3 and 80 or 250)
      end
      assert.equal(support.deterministic(script, 4), (support.deterministic(script, 4, { simd = "baseline" })))
    end)
  end)
end

describe("flock.steer", function()
  after_each(support.cleanup)

  it("leaves a lone bird as it is, within the speed limits", function()
    local lone = { { 0, 0, 0.75, 1 }, { 50, 0, 0, -9 }, { 100, 0, 0, 0 }, { 150, 0, 2.5, -1.5 } }
    assert.same(
      { { x = 1.5, y = 2 }, { x = 0, y = -4 }, { x = 2.5, y = 0 }, { x = 2.5, y = -1.5 } },
      after({
        min_speed = 2.5,
        max_speed = 4,
      }, lone)
    )
  end)

  it("aligns birds at one point, and never past their neighbours' velocity", function()
    local birds = { { 1, 1, 2, 0 }, { 1, 1, 0, 3 } }
    assert.same({ { x = 0, y = 3 }, { x = 2, y = 0 } }, after({ alignment = 1000 }, birds))
  end)

  it("keeps one bird's NaN or infinity from the others", function()
    for _, bad in ipairs { NAN, math.huge } do
      local result = after({ cohesion = 1 }, { { 0, 0, 1, 1 }, { 2, 0, bad, bad }, { bad, 0, 5, 5 } })
      assert.same({ x = 1.25, y = 1 }, result[1])
      assert.same({ x = 5, y = 5 }, result[3])
    end
  end)

  it("refuses a param out of range, by name", function()
    for name in pairs(RULES) do
      for _, value in ipairs { -1, NAN, name ~= "max_speed" and math.huge or nil } do
        support.fails(function() after({ [name] = value }, { { 0, 0, 1, 1 } }) end, "steer", name)
      end
    end
    support.fails(function() after({ min_speed = 3, max_speed = 2 }, { { 0, 0, 1, 1 } }) end, "min_speed or more")
  end)

  it("refuses an index of the wrong kind", function()
    local cases = {
      { 2, { space = { "Position.x", "Position.y", "Velocity.x" }, cell = 5 }, "use flock.steer3" },
      { 3, { space = { "Position.x", "Position.y" }, cell = 5 }, "use flock.steer," },
      { 2, { key = { "Position.x" } }, "an index by key" },
    }
    for _, case in ipairs(cases) do
      local world = support.world()
      declare(world, case[1], {}, case[2])
      world:spawn { Position = {}, Velocity = {} }
      support.fails(function() world:step() end, case[3])
    end
  end)
end)

describe("the boids sample", function()
  after_each(support.cleanup)

  it("prints one hash on 1, 2 and 8 threads", function()
    local hashes = {}
    for i, threads in ipairs { 1, 2, 8 } do
      local code, output, problems =
        support.neap("run", "samples/boids.lua", "--set", "count=5000", "--ticks", 10, "--hash", "--threads", threads)
      assert.equal(0, code, problems)
      hashes[i] = assert(output:match "(%x+)\n$")
    end
    assert.same({ hashes[1], hashes[1], hashes[1] }, hashes)
  end)

  it("turns birds that start every way into a flock", function()
    local world = support.world { params = { count = 100 } }
    world:use(dofile "samples/boids.lua")
    local function agreement()
      local sum, speeds = { x = 0, y = 0 }, 0
      world:each({ read = { "Velocity" } }, function(e)
        sum.x, sum.y = sum.x + e.Velocity.x, sum.y + e.Velocity.y
        speeds = speeds + length { x = e.Velocity.x, y = e.Velocity.y }
      end)
      return length(sum) / speeds
    end
    world:start()
    assert.near(0, agreement(), 0.25)
    world:step(1200)
    assert.near(1, agreement(), 0.25)
  end)
end)
