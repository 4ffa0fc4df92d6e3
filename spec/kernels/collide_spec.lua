local support = require "spec.support"

local NAN = 0 / 0

local function declare(world, index, phase)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Circle", { radius = { "f32", default = 0.5 } })
  world:event("Overlap", { a = "entity", b = "entity", depth = "f32", normal_x = "f32", normal_y = "f32" })
  world:index("near", index or { space = "Position", cell = 2 })
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "touch", kernel = "collide.circles", phase = phase or "post" }
  return world
end

local function circle(world, x, y, radius)
  return world:spawn { Position = { x = x, y = y }, Circle = { radius = radius } }
end

-- The events of one tick.
local function overlaps(world)
  local list = {}
  world:system {
    name = "listen",
    phase = "post",
    consume = { "Overlap" },
    run = function(ctx)
      for hit in ctx:events "Overlap" do
        list[#list + 1] = { hit.a, hit.b, hit.depth, hit.normal_x, hit.normal_y }
      end
    end,
  }
  world:step()
  return list
end

-- Mostly small, many of them alike, and a few that span many cells.
local function scatter(world, count, side)
  local ids = {}
  for i = 1, count do
    local radius = i % 50 == 0 and 25 * world:random() or i % 2 == 0 and 1 or 2 * world:random()
    ids[i] = world:spawn {
      Position = { x = side * world:random(), y = side * world:random() },
      Velocity = i % 3 == 0 and { x = 60 * world:random(), y = -30 } or nil,
      Circle = { radius = radius },
    }
  end
  return ids
end

local function every_pair(world, ids, wrap)
  local function offset(from, to) return wrap and (to - from + wrap / 2) % wrap - wrap / 2 or to - from end
  local circles, found, count = {}, {}, 0
  for i, id in ipairs(ids) do
    circles[i] = world:get(id, "Position")
    circles[i].id, circles[i].radius = id, world:get(id, "Circle").radius
  end
  for _, a in ipairs(circles) do
    for _, b in ipairs(circles) do
      local dx, dy = offset(a.x, b.x), offset(a.y, b.y)
      local distance = math.sqrt(dx * dx + dy * dy)
      if distance < a.radius + b.radius and (a.radius > b.radius or a.radius == b.radius and a.id < b.id) then
        found[a.id .. " " .. b.id], count = { a.radius + b.radius - distance, dx / distance, dy / distance }, count + 1
      end
    end
  end
  return found, count
end

describe("collide.circles", function()
  after_each(support.cleanup)

  for _, space in ipairs { { cell = 2 }, { cell = 0.1 }, { cell = 500 }, { cell = 2, wrap = 41 } } do
    local where = ("with a cell of %g%s"):format(space.cell, space.wrap and " that wraps" or "")
    it("finds each pair once, whatever the radii, " .. where, function()
      local wrap = space.wrap and { space.wrap, space.wrap }
      local world = declare(support.world(), { space = "Position", cell = space.cell, wrap = wrap })
      local ids = scatter(world, 200, 41)
      local events = overlaps(world)
      local expected, count = every_pair(world, ids, space.wrap)
      assert.is_true(count > 200)
      assert.equal(count, #events)
      for _, event in ipairs(events) do
        local key = event[1] .. " " .. event[2]
        for i, value in ipairs(assert(expected[key], key)) do
          assert.near(value, event[2 + i], 1e-5)
        end
        expected[key] = nil
      end
    end)
  end

  it("gives the same events in the same order on any threads and at both SIMD levels", function()
    local function script(world)
      scatter(declare(world), 5000, 400)
      world:resource("Digest", { value = "f64" })
      world:system {
        name = "digest",
        phase = "post",
        consume = { "Overlap" },
        write = { "Digest" },
        run = function(ctx)
          local value = ctx.res.Digest.value
          for hit in ctx:events "Overlap" do
            value = (value * 3 + hit.a + 2 * hit.b + hit.depth + hit.normal_x - hit.normal_y) % 1000
          end
          ctx.res.Digest.value = value
        end,
      }
    end
    local hash, world = support.deterministic(script, 3)
    assert.not_equal(0, world.res.Digest.value)
    assert.equal(hash, (support.deterministic(script, 3, { simd = "baseline" })))
  end)

  it("points the normal along +x when the centres coincide", function()
    local world = declare(support.world())
    local first, second, large = circle(world, 3, 4, 1), circle(world, 3, 4, 1), circle(world, 3, 4, 2)
    assert.same({ { first, second, 2, 1, 0 }, { large, first, 3, 1, 0 }, { large, second, 3, 1, 0 } }, overlaps(world))
  end)

  it("counts a point inside a circle, but not circles that only touch", function()
    local world = declare(support.world())
    local point, around = circle(world, 0, -0.5, 0), circle(world, 0, 0, 2)
    circle(world, 3, 0, 1)
    assert.same({ { around, point, 1.5, 0, -1 } }, overlaps(world))
  end)

  it("passes over entities that are no circles, and circles that are nowhere", function()
    local world = declare(support.world())
    circle(world, 0, 0, 3e38)
    world:spawn { Position = { x = 1 } }
    circle(world, NAN, 0, 1)
    circle(world, 0, math.huge, 1)
    assert.same({}, overlaps(world))
  end)

  it("refuses a radius out of range, and names the entity", function()
    for _, radius in ipairs { -1, NAN, math.huge } do
      local world = declare(support.world())
      circle(world, 0, 0, 1)
      local id = circle(world, 0, 0, radius)
      support.fails(function() world:step() end, "touch", "entity " .. id, "a finite number, 0 or more")
    end
  end)

  it("refuses to search an index that is behind the circles, or lacks one", function()
    local moved = declare(support.world(), nil, "update")
    moved:spawn { Position = {}, Velocity = { x = 1 }, Circle = {} }
    local grown = declare(support.world())
    circle(grown, 0, 0, 1)
    local function grow(e) e.Circle.radius = 2 end
    grown:system { name = "grow", phase = "post", before = { "touch" }, write = { "Circle" }, each = grow }
    local unlisted = declare(support.world(), { space = "Position", cell = 2, with = { "Velocity" } })
    circle(unlisted, 0, 0, 1)
    for _, world in ipairs { moved, grown, unlisted } do
      support.fails(function() world:step() end, "overlaps would be missed", 'phase = "post"')
    end
  end)

  it("refuses an index in 3D", function()
    local world = declare(support.world(), { space = { "Position.x", "Position.y", "Circle.radius" }, cell = 2 })
    circle(world, 0, 0, 1)
    support.fails(function() world:step() end, "the index is in 3D")
  end)

  it("gives a system what it needs to push the small circle clear", function()
    local world = declare(support.world())
    local large, small = circle(world, 0, 0, 10), circle(world, 0, 9, 1)
    world:system {
      name = "push",
      phase = "post",
      consume = { "Overlap" },
      edit = { "Position" },
      run = function(ctx)
        for hit in ctx:events "Overlap" do
          local at = ctx:get(hit.b, "Position")
          at.x, at.y = at.x + hit.normal_x * hit.depth, at.y + hit.normal_y * hit.depth
        end
      end,
    }
    world:step(2)
    assert.same({ 0, 11 }, { world:get(large, "Position").y, world:get(small, "Position").y })
  end)
end)
