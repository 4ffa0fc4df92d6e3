local support = require "spec.support"

describe("an order by an index", function()
  local world, seen
  before_each(function()
    world, seen = support.world { threads = 2 }, {}
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Name", { n = "u8" })
    world:index("depth", { key = { "Position.y" }, sorted = true })
    for n = 1, 3 do
      world:spawn { Name = { n = n }, Position = { y = n }, Velocity = { y = -1000 * n } }
    end
  end)
  after_each(support.cleanup)

  local function note(e) seen[#seen + 1] = e.Name.n end
  local function flip(e) e.Position.y = -e.Position.y end
  local BY_DEPTH = { read = { "Name" }, order = "depth" }

  it("uses the keys that a kernel has written earlier in the phase", function()
    world:system { name = "move", kernel = "motion.integrate" }
    world:system { name = "draw", read = { "Name" }, order = "depth", each = note }
    world:step()
    assert.same({ 3, 2, 1 }, seen)
    assert.is_true(support.planned(world, "draw").stage > support.planned(world, "move").stage)
  end)

  it("leaves a lookup showing the start of the phase", function()
    local found
    world:system { name = "flip", write = { "Position" }, each = flip }
    world:system { name = "draw", read = { "Name" }, order = "depth", each = note }
    world:system { name = "look", lookup = { "depth" }, run = function(ctx) found = ctx:first("depth", 2) end }
    world:step()
    assert.same({ 3, 2, 1 }, seen)
    assert.equal(2, world:get(found, "Name").n)
  end)

  it("gives ctx:each the keys as they are when the loop starts", function()
    world:system { name = "move", kernel = "motion.integrate" }
    world:system {
      name = "draw",
      lookup = { "depth", "Name" },
      edit = { "Position" },
      run = function(ctx)
        ctx:each(BY_DEPTH, note)
        ctx:each({ write = { "Position" } }, flip)
        ctx:each(BY_DEPTH, note)
      end,
    }
    world:step()
    assert.same({ 3, 2, 1, 1, 2, 3 }, seen)
  end)

  it("gives world:each the keys that a loop round it has written", function()
    world:each({ write = { "Position" } }, function(e)
      flip(e)
      world:each(BY_DEPTH, note)
    end)
    assert.same({ 1, 2, 3, 2, 1, 3, 3, 2, 1 }, seen)
  end)
end)
