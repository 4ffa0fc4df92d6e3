local support = require "spec.support"

local function walled(shape, share)
  return function(world)
    world:grid("Map", { wall = "bool", height = "f32" }, shape)
    world:setup(function()
      world:each({ over = "Map", write = { "Map" } }, function(c)
        c.Map.wall = math.random() < share
        c.Map.height = c.Map.wall and 0.5 or 0
      end)
    end)
  end
end

-- With ends on quarters, and spans that are powers of two, 512 even steps fall on and between all the boundaries.
local function by_steps(world, shape, from, to)
  for step = 0, 512 do
    local at = {}
    for axis, side in ipairs(shape.size) do
      at[axis] = math.floor(from[axis] + (to[axis] - from[axis]) * step / 512)
      at[axis] = shape.wrap and at[axis] % side or at[axis]
    end
    local cell = world:cell("Map", unpack(at))
    if cell and cell.wall then
      at[#at + 1] = (step - step % 2) / 512
      return at
    end
  end
  return {}
end

describe("raycast", function()
  after_each(support.cleanup)

  it("finds the cell that small steps along the segment do, also through corners and from outside", function()
    local hits = 0
    for _, size in ipairs { { 12, 9 }, { 6, 5, 7 } } do
      for _, wrap in ipairs { false, true } do
        local shape = { size = size, wrap = wrap }
        local world = support.world():use(walled(shape, 0.12))
        world:start()
        for _ = 1, 400 do
          local from, to, ends = {}, {}, {}
          for axis, side in ipairs(size) do
            from[axis] = world:random(-6, side + 6) + (world:random(3) == 1 and world:random(3) / 4 or 0)
            to[axis] = from[axis] + world:random(-1, 1) * 2 ^ world:random(0, 5)
            ends[axis], ends[axis + #size] = from[axis], to[axis]
          end
          local expected = by_steps(world, shape, from, to)
          assert.same(expected, { world:raycast("Map.wall", unpack(ends)) }, table.concat(ends, " "))
          assert.same(expected, { world:raycast("Map.height", unpack(ends)) })
          hits = hits + (expected[1] and 1 or 0)
        end
      end
    end
    assert.is_true(hits > 300)
  end)

  it("costs nothing for the distance outside the grid", function()
    local world = support.world():use(walled({ size = { 10, 10 } }, 0))
    world:cell("Map", 4, 4).wall = true
    assert.same({ 4, 4 }, { unpack({ world:raycast("Map.wall", -1e14, -1e14, 1e14, 1e14) }, 1, 2) })
    assert.is_nil(world:raycast("Map.wall", -1e14, -1e14 + 50, 1e14, 1e14))
    assert.is_nil(world:raycast("Map.wall", 5.5, 1e14, 5.5, -1e14))
  end)

  local function looking(kind, reach)
    return function(world)
      walled({ size = { 40, 30 }, wrap = true }, 0.05)(world)
      world:component("Eye", { sum = "f64" })
      world:setup(function() world:spawn_many(500, { Eye = {} }) end)
      world:system(support.merge({
        name = "look",
        write = { "Eye" },
        lookup = { "Map" },
        each = function(e, ctx)
          local x, y, t = ctx:raycast("Map.wall", ctx:uniform(0, 40), ctx:random(30), reach * ctx:random(), 0)
          e.Eye.sum = e.Eye.sum + (x and x + y * 64 + t or -1)
        end,
      }, kind))
    end
  end

  it("gives the same, and the same errors, in every kind of body", function()
    local hash = support.deterministic(looking({}, 40), 3)
    for _, kind in ipairs { { parallel = true }, { compile = true } } do
      assert.equal(hash, (support.deterministic(looking(kind, 40), 3)))
    end
    for reach, words in pairs { [math.huge] = "NaN or beyond 2^50", [1e12] = "spans over 16777216 cells" } do
      local function failure(kind)
        local world = support.world():use(looking(kind, reach))
        return support.fails(function() world:step() end, words, "raycast_spec.lua:"):match "[^\n]*"
      end
      assert.equal(failure {}, failure { compile = true })
    end
  end)

  it("says what is wrong with its arguments", function()
    local world = support.world():use(walled({ size = { 4, 4 } }, 0))
    support.fails(function() world:raycast("Map", 0, 0, 1, 1) end, 'as in "Map.wall"')
    support.fails(function() world:raycast("Map.wal", 0, 0, 1, 1) end, 'did you mean "wall"')
    support.fails(function() world:raycast("Map.wall", 0, 0, 0, 1, 1, 1) end, "x0, y0, x1 and y1")
    world:system { name = "look", run = function(ctx) ctx:raycast("Map.wall", 0, 0, 1, 1) end }
    support.fails(function() world:step() end, "looks up Map")
  end)
end)
