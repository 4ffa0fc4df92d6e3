local core = require "spec.support.core"
local support = require "spec.support"
local refuses = core.refuses

describe("between ticks", function()
  local world
  before_each(function() world = core.world() end)
  after_each(support.cleanup)

  it("a spawn takes defaults for the fields left out, and get gives a plain copy", function()
    local id = world:spawn { Life = { lives = 1 }, Frozen = true }
    world:get(id, "Life").seconds = 0
    assert.same({ seconds = 3, lives = 1 }, world:get(id, "Life"))
    assert.is_true(world:has(id, "Frozen"))
    assert.is_false(world:has(id, "Position"))
    assert.is_nil(world:get(id, "Position"))
  end)

  it("add and set write only the given fields, and set needs the component", function()
    local id = world:spawn { Position = { x = 1, y = 2 } }
    refuses(function() world:set(id, "Life", { lives = 1 }) end, "Life")
    world:add(id, "Life", { lives = 2 })
    world:add(id, "Position", { y = 5 })
    world:set(id, "Life", { seconds = 1 })
    assert.same({ x = 1, y = 5 }, world:get(id, "Position"))
    assert.same({ seconds = 1, lives = 2 }, world:get(id, "Life"))
  end)

  it("despawn and remove are harmless when it is already gone", function()
    local id = world:spawn { Position = {} }
    world:remove(id, "Life")
    world:remove(id, "Position")
    assert.is_true(world:alive(id))
    world:despawn(id)
    local heir = world:spawn { Position = {} }
    world:despawn(id)
    world:remove(id, "Position")
    refuses(function() world:add(id, "Life") end, "alive")
    assert.is_false(world:alive(id))
    assert.is_nil(world:get(id, "Position"))
    assert.is_true(world:has(heir, "Position"))
  end)

  it("a slot recycled until its generation runs out never revives an id, and ids print whole", function()
    local seen, revived, largest = {}, 0, 0
    for _ = 1, 2 ^ 18 + 10 do
      local id = world:spawn {}
      if seen[id] then revived = revived + 1 end
      seen[id], largest = true, math.max(largest, id)
      world:despawn(id)
    end
    assert.equal(0, revived)
    assert.matches("^%d+$", tostring(largest))
    assert.is_true(largest > 2 ^ 45 and largest < 1e14)
  end)

  it("what is not an id is an error or not alive, and touches nothing", function()
    local id = world:spawn { Position = {} }
    local hash = world:hash()
    local bad =
      { tostring(id), id + 0.5, -id, 0, 0 / 0, 1 / 0, -1 / 0, id + 2 ^ 46, id + 2 ^ 52, 2 ^ 64, 1e300, {}, true }
    for _, wrong in ipairs(bad) do
      for method in ("alive has get despawn remove add set"):gmatch "%S+" do
        local ok, result = pcall(world[method], world, wrong, "Position", { x = 1 })
        assert.is_false(ok and result or false, method .. " of " .. tostring(wrong))
      end
    end
    assert.equal(hash, world:hash())
    core.once(world, {
      lookup = { "Position" },
      run = function(ctx)
        for _, wrong in ipairs(bad) do
          for method in ("alive has get despawn remove add set"):gmatch "%S+" do
            local ok, result = pcall(ctx[method], ctx, wrong, "Position", { x = 1 })
            assert.is_false(ok and result or false, method .. " of " .. tostring(wrong))
          end
        end
      end,
    })
    assert.same({ x = 0, y = 0 }, world:get(id, "Position"))
  end)

  it("a call that fails says why, changes nothing and leaks no id", function()
    local twin = core.world()
    local id = world:spawn { Position = {} }
    twin:spawn { Position = {} }
    refuses(function() world:spawn { Postion = {} } end, "Postion", '"Position"')
    refuses(function() world:spawn { Life = { secnds = 1 } } end, "secnds", '"seconds"')
    refuses(function() world:spawn { Life = {}, Position = { x = "a" } } end, "Position.x", "number")
    refuses(function() world:spawn { Position = 1 } end, "Position", "table")
    refuses(function() world:spawn { "Frozen" } end, "Frozen = true")
    refuses(function() world:spawn { Game = {} } end, "Game", "resource")
    refuses(function() world:spawn { Link = { to = 0.5 } } end, "Link.to")
    refuses(function() world:add(id, "Life", { lives = 1, seconds = {} }) end, "Life.seconds")
    refuses(function() world:set(id, "Position", { x = 1, y = "a" }) end, "Position.y")
    refuses(function() world:remove(id, "Lfie") end, "Lfie", '"Life"')
    refuses(function() world:spawn_many(-1, {}) end, "count")
    refuses(function() world:spawn_many(1e12, {}) end, "ids")
    refuses(function()
      world:spawn_many(9000, { Value = {} }, function(_, i)
        if i == 8500 then error "too many" end
      end)
    end, "too many")
    refuses(function() world:count { wiht = {} } end, "wiht", '"with"')
    refuses(function() return world.res.Gmae end, "Gmae", '"Game"')
    assert.equal(twin:hash(), world:hash())
    assert.equal(twin:spawn {}, world:spawn {})
  end)

  it("assigning a whole resource changes nothing if one value is bad", function()
    refuses(function() world.res.Game = { running = true, score = "a" } end, "Game.score")
    assert.is_false(world.res.Game.running)
  end)

  it("spawn_many fills in rows from 1, across chunks and after other rows", function()
    world:spawn { Value = { n = -1 }, Life = {} }
    local ids = core.numbered(world, 20000, { Life = { lives = 2 } })
    world:spawn_many(0, { Value = {} }, error)
    assert.equal(20001, world:count { with = { "Value" } })
    for _, i in ipairs { 1, 16383, 16384, 16385, 20000 } do
      assert.same({ n = i }, world:get(ids[i], "Value"))
      assert.same({ seconds = 3, lives = 2 }, world:get(ids[i], "Life"))
    end
  end)

  it("count and each match by with, without and optional", function()
    world:spawn { Value = { n = 1 } }
    world:spawn { Value = { n = 2 }, Frozen = true }
    world:spawn { Value = { n = 4 }, Copy = { n = 10 } }
    world:spawn {}
    assert.equal(4, world:count {})
    assert.equal(2, world:count { with = { "Value" }, without = { "Frozen" } })
    local sum = 0
    world:each(
      { read = { "Value" }, optional = { "Copy" }, without = { "Frozen" } },
      function(e) sum = sum + e.Value.n * (e.Copy and e.Copy.n or 1) end
    )
    assert.equal(41, sum)
  end)

  it("tables go by their sorted names, and rows append and swap-remove", function()
    local ids = core.numbered(world, 4)
    world:spawn { Value = { n = 5 }, Position = {} }
    world:spawn { Value = { n = 6 }, Frozen = true }
    world:despawn(ids[1])
    assert.same({ 6, 5, 4, 2, 3 }, core.column(world, "Value"))
    world:add(ids[4], "Frozen")
    assert.same({ 6, 4, 5, 3, 2 }, core.column(world, "Value"))
  end)

  it("structural calls inside each are errors, and reading is not", function()
    local id = world:spawn { Value = { n = 1 } }
    world:each({ read = { "Value" } }, function(e)
      refuses(function() world:spawn {} end, "inside a loop")
      refuses(function() world:spawn_many(1, {}) end, "inside a loop")
      refuses(function() world:despawn(e.id) end, "inside a loop")
      refuses(function() world:add(e.id, "Life") end, "inside a loop")
      refuses(function() world:remove(e.id, "Value") end, "inside a loop")
      refuses(function() world:step() end, "inside a loop")
      refuses(function() world:close() end, "inside a loop")
      assert.same({ n = 1 }, world:get(id, "Value"))
    end)
    assert.equal(1, world:count {})
  end)

  it("an error inside each leaves the world usable", function()
    core.numbered(world, 3)
    local thrown = {}
    local _, caught = pcall(world.each, world, { read = { "Value" } }, function()
      world:each({ write = { "Value" } }, function() error(thrown) end)
    end)
    assert.equal(thrown, caught)
    world:spawn { Value = { n = 4 } }
    world:step()
    assert.same({ 1, 2, 3, 4 }, core.column(world, "Value"))
  end)

  it("runaway recursion through each is an error that leaves the world usable", function()
    core.numbered(world, 1)
    local function inside() world:each({ read = { "Value" } }, inside) end
    support.fails(inside, "nest")
    local function around()
      world:each({ read = { "Value" } }, function() end)
      return 1 + around()
    end
    support.fails(around, "stack overflow")
    assert.equal(1, (world:step()))
  end)

  it("each nests in itself, and every level keeps its row", function()
    core.numbered(world, 3)
    local sum = 0
    local function descend(depth, number)
      if depth == 0 then
        sum = sum + number
        return
      end
      world:each({ read = { "Value" } }, function(e)
        descend(depth - 1, number * 10 + e.Value.n)
        sum = sum + e.Value.n
      end)
    end
    descend(2, 0)
    assert.equal(198 + 18 + 6, sum)
  end)

  it("order = shuffle visits each row once, in an order that the seed fixes", function()
    local function shuffled(seed)
      local other, order = core.world { seed = seed }, {}
      core.numbered(other, 30)
      other:each({ read = { "Value" }, order = "shuffle" }, function(e) order[#order + 1] = e.Value.n end)
      return order, other
    end
    local order, other = shuffled(1)
    assert.same(order, (shuffled(1)))
    assert.not_same(order, (shuffled(2)))
    table.sort(order)
    assert.same(core.column(other, "Value"), order)
  end)
end)
