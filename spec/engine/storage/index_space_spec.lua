-- Spatial searches at the ends of what the grid and the arithmetic can take.
local support = require "spec.support"

local function points(list, index)
  local world, ids = support.world(), {}
  world:component("Position", { x = "f64", y = "f64" })
  world:index("near", { space = "Position", cell = 1, wrap = index and index.wrap })
  for i, at in ipairs(list) do
    ids[world:spawn { Position = { x = at[1], y = at[2] } }] = i
  end
  return function(x, y, radius)
    local found = {}
    for id in world:near("near", x, y, radius) do
      found[#found + 1] = ids[id]
    end
    table.sort(found)
    return found
  end
end

describe("a spatial search", function()
  after_each(support.cleanup)

  it("keeps to a radius whose square is too large or too small for a number", function()
    local near = points { { 0, 0 }, { 1e-300, 0 }, { 0, 1e-200 }, { 1e199, 0 }, { 0, -1e300 } }
    assert.same({ 1 }, near(0, 0, 0))
    assert.same({ 1, 2 }, near(0, 0, 1e-250))
    assert.same({ 1, 2, 3, 4 }, near(0, 0, 1e200))
    assert.same({ 1, 2, 3, 4, 5 }, near(0, 0, math.huge))
  end)

  it("finds the neighbours on a long diagonal, whose cells far outnumber the buckets", function()
    local line = {}
    for i = 1, 1000 do
      line[i] = { i, i }
    end
    local open, wrapping = points(line), points(line, { wrap = { 1000, 1000 } })
    for i = 2, 999 do
      assert.same({ i - 1, i, i + 1 }, open(i, i, 1.5))
      assert.same({ i - 1, i, i + 1 }, wrapping(i, i, 1.5))
    end
    assert.same({ 1, 999, 1000 }, wrapping(0, 0, 1.5))
  end)

  it("finds a lone point at just the radius, across an edge that wraps, and from outside the extent", function()
    local open, wrapping = points { { 1, 5 } }, points({ { 1, 5 } }, { wrap = { 10, 10 } })
    assert.same({ { 1 }, {}, {} }, { open(4, 5, 3), open(4, 5, 2.999), open(9, 5, 2) })
    assert.same({ { 1 }, { 1 }, {} }, { wrapping(9, 5, 2), wrapping(31, -5, 0.5), wrapping(5, 5, 2) })
  end)

  it("finds all of a crowd of any size in one cell, and none just out of reach", function()
    for _, size in ipairs { 15, 16, 17, 63, 64, 65, 128, 129 } do
      local crowd, within = {}, {}
      for i = 1, size do
        crowd[i] = { i % 3 == 1 and 0.75 or 0.5, 0 }
        within[#within + 1] = i % 3 ~= 1 and i or nil
      end
      assert.same(within, points(crowd)(0, 0, 0.5))
    end
  end)
end)
