local model = require "spec.support.model"
local support = require "spec.support"

describe("a spatial index", function()
  local world
  local function start(spec, fields)
    world = support.world()
    world:component("Position", fields or { x = "f64", y = "f64" })
    spec.space = "Position"
    world:index("near", spec)
  end
  after_each(support.cleanup)

  local function spawn(x, y, z) return world:spawn { Position = { x = x, y = y, z = z } } end

  -- The offset to each neighbour, by id.
  local function search(ctx, ...)
    local found = {}
    for id, dx, dy, dz in ctx:near("near", ...) do
      assert.is_nil(found[id], "a neighbour came twice")
      found[id] = { dx, dy, dz }
    end
    return found
  end

  local function near(...)
    local place = { ... }
    return model.ask(world, { lookup = { "near" } }, function(ctx) return search(ctx, unpack(place)) end)
  end

  it("finds all within an inclusive radius, the asker too, with the offsets to them", function()
    start { cell = 2 }
    local asker, edge, behind = spawn(1, 1), spawn(4, 5), spawn(-2, 1)
    spawn(5, 5)
    assert.same({ [asker] = { 0, 0 }, [edge] = { 3, 4 }, [behind] = { -3, 0 } }, near(1, 1, 5))
    assert.same({ [asker] = { 0, 0 } }, near(1, 1, 0))
  end)

  it("finds nothing in an empty world", function()
    start { cell = 2 }
    assert.same({}, near(0, 0, 10))
  end)

  it("gives dz too in 3D", function()
    start({ cell = 2, wrap = { 10, 10, 20 } }, { x = "f32", y = "f32", z = "f32" })
    local id = spawn(1, 2, 18)
    spawn(1, 2, 8)
    assert.same({ [id] = { 1, 2, -2 } }, near(0, 0, 0, 3))
  end)

  it("works on whole numbers", function()
    start({ cell = 1, wrap = { 5, 5 } }, { x = "i16", y = "i16" })
    local id = spawn(4, 1)
    assert.same({ [id] = { -1, 1 } }, near(0, 0, 1.5))
  end)

  it("wraps, though the cell does not divide the extent and the points lie outside it", function()
    start { cell = 3, wrap = { 10, 20 } }
    local corner, outside, hair = spawn(9, 19), spawn(-29, 41), spawn(-1e-17, 20)
    local found = near(10, -20, 2)
    assert.near(0, found[hair][1], 1e-12)
    found[hair] = nil
    assert.same({ [corner] = { -1, -1 }, [outside] = { 1, 1 } }, found)
  end)

  for _, cell in ipairs { 1, 4, 5, 10, 25 } do
    it("gives each neighbour once for a radius larger than a wrapping world, with cells of " .. cell, function()
      start { cell = cell, wrap = { 10, 10 } }
      world:spawn_many(100, { Position = {} }, function(e, i)
        e.Position.x, e.Position.y = i % 10, math.floor(i / 10) % 10
      end)
      for _, radius in ipairs { 7.1, 11, 1000, 1e300, math.huge } do
        local count = 0
        for _, offset in pairs(near(2, 3, radius)) do
          count = count + (math.max(math.abs(offset[1]), math.abs(offset[2])) <= 5 and 1 or 0)
        end
        assert.equal(100, count)
      end
    end)
  end

  it("takes no time or memory for the emptiness between far points", function()
    start { cell = 0.001 }
    local before = world:stats().memory
    local ids = { spawn(-1e9, -1e9), spawn(1e9, 1e9), spawn(0, 0) }
    assert.same({ [ids[2]] = { 0, 0 } }, near(1e9, 1e9, 1))
    assert.same(ids, model.sorted(model.list(pairs(near(0, 0, 2e9)))))
    assert.is_true(world:stats().memory - before < 2 ^ 20)
  end)

  for _, wrap in ipairs { false, true } do
    it("never finds a NaN or an infinity, and is whole beside them" .. (wrap and ", wrapping" or ""), function()
      start { cell = 1, wrap = wrap and { 10, 10 } or nil }
      local plain = spawn(1, 1)
      for _, odd in ipairs { 0 / 0, math.huge, -math.huge } do
        spawn(odd, 1)
        spawn(1, odd)
      end
      assert.same({ plain }, model.list(pairs(near(1, 1, 1e9))))
      assert.same({}, near(0 / 0, 1, 5))
      assert.same({}, near(1, math.huge, 5))
    end)
  end

  it("finds huge coordinates where they are", function()
    start { cell = 1 }
    for _, x in ipairs { 2 ^ 31, -2 ^ 31 - 1, 2 ^ 32, 2 ^ 63, 1e300, -1e308 } do
      assert.same({ [spawn(x, -x)] = { 0, 0 } }, near(x, -x, 0.5))
    end
    assert.same({}, near(0, 0, 1e6))
  end)

  it("shows the places as of the phase's start, also to the system that moves them", function()
    start { cell = 1 }
    local ids, seen = { spawn(0, 0), spawn(1, 0) }, {}
    world:system {
      name = "move",
      write = { "Position" },
      lookup = { "near" },
      each = function(e, ctx)
        e.Position.x = e.Position.x + 50
        seen[#seen + 1] = search(ctx, 0, 0, 2)
      end,
    }
    world:step(2)
    local before = { [ids[1]] = { 0, 0 }, [ids[2]] = { 1, 0 } }
    assert.same({ before, before, {}, {} }, seen)
  end)

  it("under `edit` follows moves and despawns at once", function()
    start { cell = 1 }
    local ids, seen = { spawn(0, 0), spawn(1, 0), spawn(2, 0) }, {}
    world:system {
      name = "act",
      write = { "Position" },
      edit = { "near" },
      each = function(e, ctx)
        e.Position.y = 50
        if e.id == ids[1] then ctx:despawn(ids[2]) end
        seen[#seen + 1] = { search(ctx, 0, 0, 5), search(ctx, 0, 50, 5) }
      end,
    }
    world:step()
    assert.same({
      { { [ids[3]] = { 2, 0 } }, { [ids[1]] = { 0, 0 } } },
      { {}, { [ids[1]] = { 0, 0 }, [ids[3]] = { 2, 0 } } },
    }, seen)
  end)

  it("under `edit` leaves out a neighbour that is despawned during the search", function()
    start { cell = 1 }
    world:spawn_many(4, { Position = {} })
    local ids = model.ids(world, {})
    local visits = model.ask(world, { edit = { "near" } }, function(ctx)
      local count = 0
      for _ in ctx:near("near", 0, 0, 1) do
        count = count + 1
        for _, id in ipairs(ids) do
          ctx:despawn(id)
        end
      end
      return count
    end)
    assert.equal(1, visits)
  end)

  it("makes no garbage in a compiled loop, and keeps memory flat as points drift", function()
    start { cell = 1 }
    world:spawn_many(200, { Position = {} }, function(e, i) e.Position.x = i / 4 end)
    local found = 0
    world:system {
      name = "look",
      write = { "Position" },
      lookup = { "near" },
      each = function(e, ctx)
        for _ in ctx:near("near", e.Position.x, e.Position.y, 1) do
          found = found + 1
        end
        e.Position.y = e.Position.y + 3
      end,
    }
    model.flat(world, 3, function() world:step(100) end)
    collectgarbage "stop"
    local before = collectgarbage "count"
    world:step(100)
    local garbage = (collectgarbage "count" - before) * 1024
    collectgarbage "restart"
    assert.equal(500 * (200 * 9 - 20), found)
    assert.is_true(garbage < 200 * 100 * 4, garbage .. " bytes")
  end)

  it("is refused with a wrong space, cell or wrap", function()
    start { cell = 1 }
    world:component("Line", { x = "f32" })
    world:component("Words", { x = "string", y = "string" })
    local function refused(spec, ...)
      support.fails(function() world:index("bad", spec) end, "spatial_spec.lua:", ...)
    end
    refused({ space = "Postion", cell = 1 }, "Postion", "Position")
    refused({ space = "Line", cell = 1 }, "Line", "y")
    refused({ space = "Words", cell = 1 }, "Words")
    refused({ space = "Position" }, "cell")
    refused({ cell = 1, key = { "Line.x" } }, "key")
    for _, bad in ipairs { 0, -1, 0 / 0, math.huge, "wide" } do
      refused({ space = "Position", cell = bad }, "cell")
    end
    for _, bad in ipairs { { 10 }, { 10, 10, 10 }, { 10, -1 }, { 10, 0 / 0 }, { 10, "wide" } } do
      refused({ space = "Position", cell = 1, wrap = bad }, "wrap")
    end
  end)

  it("refuses a search that is not declared or has the wrong arguments", function()
    start { cell = 1 }
    spawn(0, 0)
    support.fails(function()
      model.ask(world, {}, function(ctx) search(ctx, 0, 0, 1) end)
    end, "near", "lookup")
    support.fails(function() near(0, 0) end, "near")
    support.fails(function() near(0, 0, 0, 1) end, "near")
    support.fails(function() near(0, "0", 1) end, "number")
    support.fails(function()
      model.ask(world, { lookup = { "near" } }, function(ctx) ctx:find("near", 0, 0) end)
    end, "near")
    assert.same({}, near(0, 0, -1))
    assert.same({}, near(0, 0, 0 / 0))
  end)
end)
