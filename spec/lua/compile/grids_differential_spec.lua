-- Compiled bodies that use grids give what Lua gives. NEAP_SEEDS=from,to runs more random stencils than the usual one.
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local stencils = require "spec.support.random_stencils"
local support = require "spec.support"

local TORUS, PLANE = { size = { 75, 6 }, wrap = true }, { size = { 70, 5 } }
local BOX, LOOPED_BOX = { size = { 37, 3, 4 } }, { size = { 41, 2, 3 }, wrap = true }

---The hash after two ticks, and the error if there is one.
local function outcome(shape, declare, compile, options)
  local world = stencils.world(shape, options)
  declare(world, compile)
  local ok, problem = pcall(world.step, world, 2)
  return { hash = world:hash(), problem = not ok and problem or nil }
end

local function stencil(statements, shape, more)
  return function(world, compile)
    world:system(support.merge({
      name = "body",
      over = "Map",
      read = { "Wind" },
      write = { "Map", "Other" },
      lookup = { "Coarse" },
      emit = { "Note" },
      reduce = statements:find "reduce" and { ["Total.sum"] = "sum" },
      accumulate = { ["Tally.sum"] = "sum" },
      each = stencils.body(statements, shape.size),
      compile = compile,
    }, more))
  end
end

local function agree(shape, declare, options, label)
  local expected = outcome(shape, declare, false)
  assert.same(expected, outcome(shape, declare, true, options), label)
  return expected.problem
end

describe("a compiled body over a grid", function()
  compiling.with_own_cache(before_each, after_each)

  it("takes the cells beside it as columns, however their coordinates are written", function()
    local source = compiling.keep_sources "cc"
    local statements = [[
      for _, d in ipairs(N4) do sum = sum + at(x + d[1], y + d[2]).f64 end
      for nx = x - R, x + R do sum = sum + at(nx, (y + 1) % H).f32 end
      sum = sum + at((x - 1 + W) % W, y).u8 + at(math.min(x + 1, W - 1), y).i8 + at(x > 0 and x - 1 or W - 1, y).i16
      map.f64, map.f32 = sum * ctx:random() + at(y % 2 == 0 and x + 1 or x - 1, y).f32, map.f32 + x]]
    for threads, shape in pairs { [1] = TORUS, [8] = { size = { 1031, 5 }, wrap = true } } do
      assert.is_nil(agree(shape, stencil(statements, shape), { threads = threads }))
    end
    support.contains(source(), "i += LANES", '"Map.f64", NEAP_F64, NEAP_REPLACE')
  end)

  it("counts bools in lanes of one byte, with nil outside the grid", function()
    local source = compiling.keep_sources "cc"
    local statements = [[
      for dx = -config.reach, config.reach do for _, wind in pairs(WINDS) do
        local n = at(x + dx + wind.x, y + wind.y)
        if n and n.on then sum = sum + 1 end
      end end
      if map.on and sum < R + 1 then map.on = false elseif sum == 3 then map.on = true end]]
    assert.is_nil(agree(BOX, stencil(statements, BOX)))
    support.contains(source(), "typedef int8_t lane_type")
  end)

  it("follows a captured bound of its loop that changes", function()
    local function hash(compile)
      local world, config = stencils.world(TORUS), { reach = 0 }
      local function smear(c, ctx)
        for dx = 0, config.reach do
          c.Map.f64 = c.Map.f64 + ctx:cell("Map", c.x + dx, c.y).f32
        end
      end
      world:system { name = "smear", over = "Map", write = { "Map" }, each = smear, compile = compile }
      world:step()
      config.reach = 1
      world:step(2)
      return world:hash()
    end
    assert.equal(hash(false), hash(true))
  end)

  it("fails at the cell that Lua does, with its words, and leaves the grid as it was", function()
    local statements = [[
      map.u8 = 1
      local wrong = x == 40 and y == 3 and ctx.res.Wind.dx
      at(wrong == 1 and 0 / 0 or wrong == 2 and 2 ^ 50 or wrong ~= 3 and x or nil, y)
      if wrong == 4 then map.f32 = ctx:cell("Coarse", x, y).f32 end]]
    for wrong, words in ipairs { "is NaN", "too large to wrap", "not nil, 3", "attempt to index" } do
      local function declare(world, compile)
        world.res.Wind.dx = wrong
        stencil(statements, TORUS)(world, compile)
      end
      support.contains(agree(TORUS, declare), words)
    end
  end)

  it("lets shuffled cells act in turn", function()
    local statements = [[
      local n = at(x + ctx:random(-1, 1), y + ctx:random(-1, 1))
      n.f64, map.f64, map.i16 = map.f64, n.f64, x + y * c.z + select(3, ctx:size "Map")]]
    local more = { order = "shuffle", edit = { "Map" }, write = {}, read = { "Other" } }
    assert.is_nil(agree(LOOPED_BOX, stencil(statements, LOOPED_BOX, more)))
  end)

  it("leaves no entity out of a search for the nearest, as no cell is one", function()
    for _, compile in ipairs { false, true } do
      local world, ids = support.world(), {}
      world:grid("Map", { who = "entity" }, { size = { 5, 1 } })
      world:component("Ant", { x = "f32", y = "f32" })
      world:index("ants", { space = "Ant", cell = 2 })
      for x = 0, 4 do
        ids[x] = world:spawn { Ant = { x = x } }
      end
      world:system {
        name = "find",
        over = "Map",
        edit = { "Map" },
        order = "shuffle",
        lookup = { "ants" },
        compile = compile,
        each = function(c, ctx) c.Map.who = ctx:nearest("ants", c.x, c.y, 9) end,
      }
      world:step()
      world:each({ over = "Map" }, function(c) assert.equal(ids[c.x], c.Map.who) end)
    end
  end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("gives the bits that Lua gives, when it is random (seed %d)"):format(seed), function()
      local statements, shapes = stencils.generate(seed), { TORUS, PLANE, LOOPED_BOX, BOX, TORUS, PLANE, PLANE }
      local shape, more = shapes[seed % #shapes + 1], {}
      more.order, more.edit = seed % 13 == 0 and "shuffle" or nil, seed % 11 == 0 and { "Map" } or nil
      compiling.set("CC", seed % 9 == 0 and compiling.clang() or nil)
      local options = { threads = 2, simd = seed % 3 == 2 and "baseline" or "auto" }
      agree(shape, stencil(statements, shape, more), options, statements)
    end)
  end
end)

describe("a compiled body that is not over a grid", function()
  compiling.with_own_cache(before_each, after_each)

  it("reads and edits the cells under entities", function()
    local function walk(e, ctx)
      local width, height = ctx:size "Map"
      e.At.x, e.At.y = ctx:uniform(-2, width + 2), ctx:uniform(-2, height + 2)
      local cell = ctx:cell("Map", e.At.x, e.At.y)
      if cell then
        cell.pair[1], cell.kind = cell.pair[1] + ctx:cell("Coarse", e.At.x, -e.At.y).f32 * 9, "water"
      end
    end
    assert.is_nil(agree(PLANE, function(world, compile)
      world:component("At", { x = "f32", y = "f64" })
      world:spawn_many(300, { At = {} })
      world:system {
        name = "walk",
        write = { "At" },
        edit = { "Map" },
        lookup = { "Coarse" },
        each = walk,
        compile = compile,
      }
    end))
  end)

  it("loops over and counts the cells that pass a where as each query begins", function()
    local function sweep(ctx)
      local sum = 0
      for _, order in ipairs { false, "shuffle" } do
        local where = { "not Map.on", "Other.f32 > 0" }
        ctx:each({ over = "Map", write = { "Map" }, where = where, order = order or nil }, function(c)
          local after = ctx:cell("Map", c.x + 1, c.y, c.z)
          if after then after.on = ctx:random() < 0.5 end
          sum = sum + c.x + 100 * c.y + 1000 * c.z + ctx:count { over = "Map", where = "Map.on" }
          c.Map.f64 = sum
        end)
      end
      ctx:each({ over = "Map", where = "Map.u8 > 255" }, function() error "no cell passes" end)
      if sum == 0 then error "some cells pass" end
    end
    local function declare(world, compile)
      world:system { name = "sweep", edit = { "Map" }, lookup = { "Other" }, run = sweep, compile = compile }
    end
    assert.is_nil(agree(BOX, declare, { threads = 2 }))
  end)

  it("loops over cells with ctx:each, in order and shuffled", function()
    local function sweep(ctx)
      local last = ctx:count { over = "Map" }
      ctx:each({ over = "Map", write = { "Map" }, read = { "Other" }, order = "shuffle" }, function(c)
        last, c.Map.f64 = c.x + 100 * c.y + 1000 * c.z, last + c.Other.f32 + ctx:random()
      end)
      ctx:each({ over = "Map", write = { "Map" } }, function(c)
        local before = ctx:cell("Map", c.x - 1, c.y, c.z - 1)
        c.Map.f32 = before and before.f32 + 1 or c.Map.f64
      end)
    end
    assert.is_nil(
      agree(
        BOX,
        function(world, compile)
          world:system { name = "sweep", edit = { "Map" }, lookup = { "Other" }, run = sweep, compile = compile }
        end
      )
    )
  end)
end)
