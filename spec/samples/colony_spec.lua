local support = require "spec.support"

local colony =
  setfenv(assert(loadfile "samples/colony.lua"), setmetatable({ print = function() end }, { __index = _G }))()
local SMALL = { params = { colonists = 60, side = 48 }, dt = 1 / 15 }

describe("the colony sample", function()
  after_each(support.cleanup)

  it("gathers, fights and keeps out of the rocks, alike on 1, 2 and 8 threads and through a save", function()
    local _, world = support.deterministic(colony, 600, SMALL)
    assert.is_true(world.res.Store.wood > 100 and world.res.Store.berries > 20)
    assert.is_true(world:measure().colonists < 60)
    world:each(
      { read = { "Position" } },
      function(e) assert.is_false(world:cell("Map", e.Position.x, e.Position.y).rock) end
    )
  end)

  it("has only Lua bodies that compile unasked, to the same hash", function()
    local plain, compiled =
      support.world(SMALL):use(colony), support.world(support.merge({ compile = true }, SMALL)):use(colony)
    for _, entry in ipairs(compiled:plan()) do
      if not entry.kernel then
        assert.is_true(entry.will_compile, entry.not_compiled)
        compiled:patch(entry.name, function(spec) spec.compile = true end)
      end
    end
    plain:step(600)
    compiled:step(600)
    assert.equal(plain:hash(), compiled:hash())
  end)
end)
