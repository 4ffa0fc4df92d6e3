local support = require "spec.support"
local fails = support.fails

local function mapped(options, fields)
  local world = support.world()
  world:grid("Map", fields or { n = "i32" }, options)
  if not fields then
    local n = 0
    world:each({ over = "Map", write = { "Map" } }, function(c)
      c.Map.n, n = n, n + 1
    end)
  end
  return world
end

describe("a grid", function()
  after_each(support.cleanup)

  it("starts as its defaults, and holds each type of field", function()
    local world = mapped({ size = { 3, 2 } }, {
      heat = { "f32", default = 2.5 },
      byte = "u8",
      wall = "bool",
      kind = { "enum", "grass", "rock" },
      name = { "string", default = "none" },
      owner = "entity",
      flows = { "f64", count = 3, default = { 1, 2, 3 } },
      wind = { x = "f32", y = { "f32", default = 1 } },
    })
    local id, cell, other = world:spawn {}, world:cell("Map", 2, 1), world:cell("Map", 1, 1)
    cell.byte, cell.wall, cell.kind, cell.name, cell.owner, cell.flows[3], cell.wind.x =
      300, true, "rock", "a", id, 9, 4
    local function all(c)
      return { c.heat, c.byte, c.wall, c.kind, c.name, c.owner or 0, c.flows[3], c.wind.x, c.wind.y }
    end
    assert.same({ 2.5, 255, true, "rock", "a", id, 9, 4, 1 }, all(cell))
    assert.same({ 2.5, 0, false, "grass", "none", 0, 3, 0, 1 }, all(other))
    assert.same({ 3, 2 }, { world:size "Map" })
    assert.equal(1, world:count())
  end)

  it("floors and wraps coordinates, or gives nil outside, alike for the world and for ctx", function()
    local places =
      { -2 ^ 49, -2 ^ 39 - 1, -50, -7, -1, -1e-300, -0.0, 0, 0.9, 2, 4.5, 6, 7, 48.99, 49, 2 ^ 39 - 1, 2 ^ 49 }
    for _, size in ipairs { { 7, 49 }, { 49, 5, 3 }, { 1, 1 } } do
      for _, wrap in ipairs { false, true } do
        local world, points, expected, got = mapped { size = size, wrap = wrap }, {}, {}, {}
        for i = 1, 1500 do
          local point, n = {}, 0
          for axis = #size, 1, -1 do
            point[axis] = places[world:random(#places)]
            local at = math.floor(point[axis])
            if wrap then at = (math.fmod(at, size[axis]) + size[axis]) % size[axis] end
            n = n and at >= 0 and at < size[axis] and n * size[axis] + at
          end
          local cell = world:cell("Map", unpack(point))
          points[i], expected[i], got[i] = point, n, cell ~= nil and cell.n
        end
        assert.same(expected, got)
        local function probe(ctx)
          local found = {}
          for i, point in ipairs(points) do
            local cell = ctx:cell("Map", point[1], point[2], point[3])
            found[i] = cell ~= nil and cell.n
          end
          return found
        end
        world:system { name = "probe", phase = "manual", lookup = { "Map" }, run = probe }
        assert.same(expected, world:run "probe")
      end
    end
  end)

  it("says what is wrong with a cell's coordinates", function()
    local world, flat = mapped { size = { 4, 4, 4 }, wrap = true }, mapped { size = { 4, 4 } }
    fails(function() world:cell("Map", 1, 0 / 0, 1) end, "grids_spec.lua:", "a coordinate of a cell of Map is NaN")
    fails(function() flat:cell("Map", -1, 0 / 0) end, "is NaN")
    fails(function() world:cell("Map", math.huge, 0, 0) end, "too large to wrap round Map")
    assert.is_nil(flat:cell("Map", math.huge, 0))
    fails(function() world:cell("Map", 1, 2) end, "takes the numbers x, y and z, not 1, 2")
    fails(function() flat:cell("Map", 1, 2, 3) end, "takes the numbers x and y, not 1, 2, 3")
    fails(function() flat:cell("Map", "1", nil) end, 'not "1", nil')
    fails(function() flat:cell("Mop", 1, 1) end, 'unknown grid "Mop"; did you mean "Map"?')
    fails(function() return flat:cell("Map", 1, 1).m end, 'Map has no field "m"')
  end)

  it("refuses a bad declaration, and leaves its name free", function()
    local world = support.world { max_memory = 2 ^ 24 }
    local function refused(fields, options, ...)
      fails(function() world:grid("Map", fields, options) end, ...)
    end
    refused({}, nil, "needs a size of two or three numbers")
    refused({}, { size = { 4 } }, "two or three")
    refused({}, { size = { 4, 0 } }, "a whole number from 1")
    refused({}, { size = { 4, 0 / 0 } }, "a whole number from 1")
    refused({}, { size = { 4, 4 }, warp = true }, 'did you mean "wrap"')
    refused({}, { size = { 2 ^ 30, 2 ^ 30, 2 ^ 30 } }, "a grid holds at most 1073741824")
    refused({ a = { "u8", count = 2000 } }, { size = { 1000, 1000 } }, "Map.a would have over")
    refused({ a = "f64" }, { size = { 8192, 8192 } }, "needs 536870912 bytes")
    refused({ a = "object" }, { size = { 4, 4 } }, "Map.a can't be of the type object")
    fails(function() world:grid("x", {}, { size = { 1, 1 } }) end, "c.x is taken")
    world:grid("Map", { a = "u8" }, { size = { 4, 4 } })
    world:cell("Map", 0, 0).a = 7
    world:grid("Map", { a = "u8" }, { size = { 4, 4 } })
    refused({ a = "u8" }, { size = { 4, 5 } }, "already declared", "different size")
    assert.equal(7, world:cell("Map", 0, 0).a)
  end)

  it("keeps a view good across ticks, but not in a system or once the world is closed", function()
    local world = mapped { size = { 2, 2 } }
    local cell = world:cell("Map", 1, 1)
    world:system { name = "up", over = "Map", write = { "Map" }, each = function(c) c.Map.n = c.Map.n + 1 end }
    world:step(3)
    assert.equal(6, cell.n)
    world:system { name = "peek", run = function() return cell.n end }
    fails(function() world:step() end, "use ctx:cell")
    world:close()
    fails(function() return cell.n end, "is closed")
  end)

  it("keeps the strings that its cells hold, and lets the others go", function()
    local world = mapped({ size = { 4, 4 } }, { name = "string" })
    world:cell("Map", 3, 3).name = "kept"
    for i = 1, 5000 do
      world:cell("Map", 0, 0).name = "passing " .. i
    end
    world:step(5)
    assert.is_true(world:stats().strings < 2500)
    assert.same({ "kept", "passing 5000" }, { world:cell("Map", 3, 3).name, world:cell("Map", 0, 0).name })
  end)

  it("counts its cells, or those that pass a test", function()
    local world, seen = support.world(), nil
    world:grid("Map", { wall = "bool" }, { size = { 5, 3, 2 } })
    world:cell("Map", 1, 1, 0).wall, world:cell("Map", 4, 2, 1).wall = true, true
    assert.same({ 30, 2 }, { world:count { over = "Map" }, world:count { over = "Map", where = "Map.wall" } })
    local function count(ctx) seen = ctx:count { over = "Map", where = "Map.wall" } end
    world:system { name = "walls", lookup = { "Map" }, run = count }
    world:step()
    assert.equal(2, seen)
    fails(function() world:count { over = "Map", with = { "Map" } } end, 'unknown key "with"')
    fails(function() world:count { with = { "Map" } } end, 'count over = "Map"')
    world:system { name = "sly", run = count }
    fails(function() world:step() end, "sly", "lookup")
  end)

  it("is looped over in order or shuffled, with other grids of its size, and in place", function()
    local world, seen = mapped { size = { 3, 2, 2 } }, {}
    world:grid("Sum", { n = "i32" }, { size = { 3, 2, 2 } })
    world:grid("Flat", { n = "i32" }, { size = { 3, 2 } })
    world:each({ over = "Sum", read = { "Map" }, write = { "Sum" } }, function(c)
      assert.equal(c.x + 3 * (c.y + 2 * c.z), c.Map.n)
      c.Sum.n = c.Map.n + (c.x > 0 and world:cell("Sum", c.x - 1, c.y, c.z).n or 0)
    end)
    assert.equal(9 + 10 + 11, world:cell("Sum", 2, 1, 1).n)
    world:each({ over = "Map", order = "shuffle" }, function(c) seen[#seen + 1] = c.x + 3 * (c.y + 2 * c.z) end)
    local in_order = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }
    assert.not_same(in_order, seen)
    table.sort(seen)
    assert.same(in_order, seen)
    fails(function() world:each({ over = "Map", read = { "Flat" } }, print) end, "is not the size of Map")
    fails(function() world:each({ write = { "Map" } }, print) end, 'over = "Map"')
    fails(function()
      world:each({ over = "Map" }, function(c) c.Map.n = 1 end)
    end, "only reads Map")
  end)
end)
