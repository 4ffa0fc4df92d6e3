local support = require "spec.support"

-- The defaults of WorldTransform are no identity, which must not show in a root.
local function declare(world)
  world:component("LocalTransform", { x = "f32", y = "f32", rotation = "f32", scale = { "f32", default = 1 } })
  world:component("WorldTransform", { x = { "f32", default = 7 }, y = "f32", rotation = "f32", scale = "f32" })
  world:component "Marked"
  world:system { name = "place", kernel = "transform.propagate" }
  return world
end

local function node(world, own, parent)
  local id = world:spawn { LocalTransform = own, WorldTransform = {} }
  if parent then world:relate(id, "ChildOf", parent) end
  return id
end

local function near(expected, actual, tolerance)
  for field, value in pairs(expected) do
    assert.near(value, actual[field], tolerance, field)
  end
end

-- Children come before their parents, in several tables, and some nodes have no transform.
local function forest(world, count)
  local ids, parents = {}, {}
  local function between(low, high) return low + (high - low) * world:random() end
  for i = 1, count do
    local own = { x = between(-5, 5), y = between(-5, 5), rotation = between(-7, 7), scale = between(0.5, 1.5) }
    ids[i] = i % 7 == 0 and world:spawn { Marked = true } or node(world, own)
    if i % 3 == 0 then world:add(ids[i], "Marked") end
  end
  for i = 1, count - 5 do
    parents[ids[i]] = ids[world:random(i + 1, count)]
    world:relate(ids[i], "ChildOf", parents[ids[i]])
  end
  return ids, parents
end

local function placed(world, parents, id)
  if not id then return { x = 0, y = 0, rotation = 0, scale = 1 } end
  local above, own = placed(world, parents, parents[id]), world:get(id, "LocalTransform")
  if not own then return above end
  local cos, sin = math.cos(above.rotation), math.sin(above.rotation)
  return {
    x = above.x + above.scale * (cos * own.x - sin * own.y),
    y = above.y + above.scale * (sin * own.x + cos * own.y),
    rotation = above.rotation + own.rotation,
    scale = above.scale * own.scale,
  }
end

describe("transform.propagate", function()
  after_each(support.cleanup)

  it("mirrors a hierarchy by scale_x and scale_y, as a product of matrices does", function()
    local world, one = support.world(), { "f32", default = 1 }
    for _, name in ipairs { "LocalTransform", "WorldTransform" } do
      world:component(name, { x = "f32", y = "f32", rotation = "f32", scale_x = one, scale_y = one })
    end
    world:system { name = "place", kernel = "transform.propagate" }
    local function apply(t, x, y)
      local cos, sin = math.cos(t.rotation), math.sin(t.rotation)
      x, y = x * t.scale_x, y * t.scale_y
      return t.x + cos * x - sin * y, t.y + sin * x + cos * y
    end
    local chain = {}
    for i, signs in ipairs { { -1, 1 }, { 1, 1 }, { 1, -1 }, { -1, -1 }, { -1, 1 }, { 1, 1 } } do
      local own = { x = i, y = 2 - i, rotation = i * 0.7, scale_x = signs[1] * 1.25, scale_y = signs[2] * 1.25 }
      chain[i] = node(world, own, chain[i - 1])
    end
    world:step()
    for depth, id in ipairs(chain) do
      local x, y = 3, 4
      for i = depth, 1, -1 do
        x, y = apply(world:get(chain[i], "LocalTransform"), x, y)
      end
      near({ x, y }, { apply(world:get(id, "WorldTransform"), 3, 4) }, 1e-4)
    end
  end)

  it("refuses a scale that only LocalTransform has", function()
    local world = support.world()
    world:component("LocalTransform", { x = "f32", y = "f32", rotation = "f32", scale_x = "f32" })
    world:component("WorldTransform", { x = "f32", y = "f32", rotation = "f32" })
    world:system { name = "place", kernel = "transform.propagate" }
    node(world, {})
    support.fails(function() world:step() end, "a scale that WorldTransform lacks")
  end)

  it("places a forest in one tick as a walk from each root does, also after parents change", function()
    local world = declare(support.world())
    local ids, parents = forest(world, 300)
    for _ = 1, 3 do
      world:step()
      for _, id in ipairs(ids) do
        local actual = world:get(id, "WorldTransform")
        if actual then near(placed(world, parents, id), actual, 2e-4) end
      end
      for i = 1, #ids - 1, 4 do
        parents[ids[i]] = ids[world:random(i + 1, #ids)]
        world:relate(ids[i], "ChildOf", parents[ids[i]])
      end
    end
  end)

  it("has one hash on any threads and at both SIMD levels", function()
    local function script(world) forest(declare(world), 12000) end
    assert.equal(support.deterministic(script, 2), (support.deterministic(script, 2, { simd = "baseline" })))
  end)

  it("gives a root, and a child of ancestors with no transform, its local one", function()
    local world, own = declare(support.world()), { x = 1, y = -2, rotation = 3, scale = 4 }
    local root, child = node(world, own), node(world, own, world:spawn { LocalTransform = { x = 100 } })
    world:step()
    assert.same(own, world:get(root, "WorldTransform"))
    assert.same(own, world:get(child, "WorldTransform"))
  end)

  it("follows an ancestor that has only a WorldTransform, and leaves that alone", function()
    local world, fixed = declare(support.world()), { x = 10, y = 20, rotation = 0, scale = 2 }
    local anchor = world:spawn { WorldTransform = fixed }
    local child = node(world, { x = 1, y = 2, rotation = 0.5, scale = 3 }, anchor)
    world:step()
    assert.same(fixed, world:get(anchor, "WorldTransform"))
    assert.same({ x = 12, y = 24, rotation = 0.5, scale = 6 }, world:get(child, "WorldTransform"))
  end)

  it("places a chain 5,000 deep", function()
    local world, last = declare(support.world { threads = 2 }), nil
    for _ = 1, 5000 do
      last = node(world, { x = 1 }, last)
    end
    world:step()
    assert.equal(5000, world:get(last, "WorldTransform").x)
  end)

  it("turns by any angle to an f32's precision, and keeps the distance even for a huge one", function()
    local world, arms = declare(support.world()), {}
    for i = -200, 200 do
      local root = node(world, { rotation = i * i * i / 1000 })
      arms[root] = node(world, { x = 1 }, root)
    end
    local far = {}
    for power = 30, 127 do
      far[#far + 1] = node(world, { x = 1 }, node(world, { rotation = 1.3 * 2 ^ power }))
    end
    world:step()
    for root, arm in pairs(arms) do
      local angle = world:get(root, "WorldTransform").rotation
      near({ x = math.cos(angle), y = math.sin(angle) }, world:get(arm, "WorldTransform"), 4e-8)
    end
    for _, arm in ipairs(far) do
      local at = world:get(arm, "WorldTransform")
      assert.near(1, at.x * at.x + at.y * at.y, 1e-6)
    end
  end)

  it("passes a NaN to descendants, and to no others", function()
    local world = declare(support.world())
    local root = node(world, { x = 1 })
    local lost, sibling = node(world, { x = 1 }, node(world, { rotation = 0 / 0 }, root)), node(world, { x = 1 }, root)
    world:step()
    local x = world:get(lost, "WorldTransform").x
    assert.is_true(x ~= x)
    assert.equal(2, world:get(sibling, "WorldTransform").x)
  end)

  it("says which field a transform lacks", function()
    local world = support.world()
    world:component("LocalTransform", { x = "f32", y = "f32", scale = "f32" })
    world:component("WorldTransform", { x = "f32", y = "f32", rotation = "f32", scale = "f32" })
    support.fails(function() world:system { name = "place", kernel = "transform.propagate" } end, "Local", "rotation")
  end)
end)
