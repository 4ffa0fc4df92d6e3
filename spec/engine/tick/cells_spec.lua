-- Systems over a grid, in Lua and as kernels.
local purity = require "neap.sharing.purity"
local states = require "neap.data.state"
local support = require "spec.support"
local fails = support.fails

local function mapped(size, wrap, options)
  local world = support.world(options)
  world:grid("Map", { heat = "f64", wall = "bool" }, { size = size, wrap = wrap })
  world:each({ over = "Map", write = { "Map" } }, function(c)
    c.Map.heat, c.Map.wall = world:random(), world:random() < 0.2
  end)
  return world
end

local function heats(world)
  local list = {}
  world:each({ over = "Map" }, function(c) list[#list + 1] = c.Map.heat end)
  return list
end

local function add(world, spec)
  if spec.kernel then world:pack(support.library "cells") end
  world:system(support.merge({ name = "s", over = "Map" }, spec))
  return world
end

local function heat_at(c, ctx, dx, dy, dz)
  local _, _, depth = ctx:size "Map"
  local cell = ctx:cell("Map", c.x + dx, c.y + dy, depth and c.z + dz)
  return cell and cell.heat or 1
end

---As the kernel cells.mix.
local function mix(c, ctx)
  if c.Map.wall then return end
  c.Map.heat = heat_at(c, ctx, -1, 0, 0) * 0.5 + heat_at(c, ctx, 2, 1, -1) * 0.25 + ctx:random()
end

local function copy_left(c, ctx) c.Map.heat = ctx:cell("Map", c.x - 1, c.y).heat end

describe("a system over a grid", function()
  after_each(support.cleanup)

  it("sees the grid as the run began, and its own cell as it has written it", function()
    local world = mapped({ 37, 21 }, true)
    local model, walls = heats(world), {}
    world:each({ over = "Map" }, function(c) walls[#walls + 1] = c.Map.wall end)
    add(world, {
      write = { "Map" },
      each = function(c, ctx)
        if c.Map.wall then return end
        c.Map.heat = ctx:cell("Map", c.x - 1, c.y - 1).heat
        c.Map.heat = c.Map.heat / 2 + ctx:cell("Map", c.x, c.y).heat
      end,
    })
    for _ = 1, 3 do
      local after = {}
      for i = 0, #model - 1 do
        local from = (i - 1) % 37 + 37 * ((math.floor(i / 37) - 1) % 21)
        after[i + 1] = walls[i + 1] and model[i + 1] or model[from + 1] / 2 + model[i + 1]
      end
      model = after
      world:step()
      assert.same(model, heats(world))
    end
  end)

  it("gives one hash in each kind of body, on any threads, in two axes and three", function()
    local ways = { {}, { order = "shuffle" }, { edit = { "Map" } }, { edit = { "Map" }, order = "shuffle" } }
    for _, shape in ipairs { { { 61, 43 }, true }, { { 9, 8, 7 }, false }, { { 5000, 2 }, false } } do
      for _, keys in ipairs(ways) do
        local function hash(threads, spec)
          local world = mapped(shape[1], shape[2], { threads = threads })
          spec.write = spec.each and { "Map" }
          add(world, support.merge(spec, keys)):step(3)
          return world:hash()
        end
        local expected = hash(1, { each = mix })
        assert.equal(expected, hash(2, { kernel = "cells.mix" }))
        assert.equal(expected, hash(8, { kernel = "cells.mix_all" }))
        if not keys.edit then assert.equal(expected, hash(2, { each = mix, parallel = true })) end
        if not next(keys) then assert.equal(expected, hash(1, { each = mix, thread = "other" })) end
      end
    end
  end)

  it("lets cells act in turn under edit, each once in a shuffle", function()
    local world = add(mapped({ 8, 1 }, true), { edit = { "Map" }, each = copy_left })
    local last = heats(world)[8]
    world:step()
    assert.same({ last, last, last, last, last, last, last, last }, heats(world))
    world = mapped { 20, 20 }
    add(world, {
      edit = { "Map" },
      order = "shuffle",
      each = function(c, ctx)
        local corner = ctx:cell("Map", 0, 0)
        corner.heat = math.floor(corner.heat) + 1
        if c.x + c.y > 0 then c.Map.heat = corner.heat end
      end,
    }):step()
    local turns = heats(world)
    assert.equal(400, turns[1])
    assert.not_same({ 2, 3, 4 }, { unpack(turns, 2, 4) })
  end)

  it("commands, emits, reduces, searches and accumulates, and gets ids for placeholders", function()
    local _, world = support.deterministic(function(world)
      world:grid("Map", { plant = "entity", food = "f32" }, { size = { 70, 50 }, wrap = true })
      world:grid("Soil", { seen = "u16", flows = { "f32", count = 2 } }, { size = { 70, 50 } })
      world:component("Plant", { x = "f32", y = "f32" })
      world:resource("Total", { food = "f64" })
      world:event("Grew", { plant = "entity" })
      world:index("plants", { space = "Plant", cell = 4 })
      world:system {
        name = "grow",
        over = "Map",
        write = { "Map", "Soil" },
        lookup = { "plants", "Plant" },
        emit = { "Grew" },
        reduce = { ["Total.food"] = "sum" },
        accumulate = { ["Map.food"] = "sum" },
        each = function(c, ctx)
          ctx:reduce("Total.food", c.Map.food)
          c.Map.food = 1
          ctx:accumulate("Map.food", c.x + 1, c.y, 2)
          for _ in ctx:near("plants", c.x, c.y, 1) do
            c.Soil.seen = c.Soil.seen + 1
          end
          if ctx:get(c.Map.plant, "Plant") then c.Soil.flows[2] = ctx.tick end
          if c.Map.plant or ctx:random() > 0.02 then return end
          c.Map.plant = ctx:spawn { Plant = { x = c.x, y = c.y } }
          ctx:emit("Grew", { plant = c.Map.plant })
        end,
      }
    end, 4)
    local planted = 0
    world:each({ over = "Map" }, function(c)
      if not c.Map.plant then return end
      planted = planted + 1
      assert.same({ x = c.x, y = c.y }, world:get(c.Map.plant, "Plant"))
    end)
    assert.is_true(planted > 200 and planted == world:count())
    assert.equal(70 * 50 * 3, world.res.Total.food)
    assert.is_table((purity.prove(states.of(world).named.grow)))
  end)

  it("names the first cell that fails, and leaves the grid as it was", function()
    local function refuse(c)
      c.Map.heat = c.Map.heat + 1
      if c.Map.wall then error "a wall" end
    end
    for _, spec in ipairs { { each = refuse }, { each = refuse, parallel = true }, { kernel = "cells.refuse" } } do
      local world = support.world { threads = 8 }
      world:grid("Map", { heat = "f64", wall = "bool" }, { size = { 20, 20, 5 } })
      add(world, support.merge({ write = { "Map" } }, spec)):step()
      world:cell("Map", 7, 8, 3).wall, world:cell("Map", 1, 1, 4).wall = true, true
      local before = heats(world)
      fails(function() world:step() end, "a wall", "tick 2, cell 7, 8, 3)")
      assert.same(before, heats(world))
    end
  end)

  it("names the cell at which a Lua body hangs #nosanitize", function()
    local function stall(c)
      c.Map.heat = 2
      while c.y == 2 do
      end
    end
    local world = add(mapped({ 4, 4 }, false, { deadline = 0.05 }), { write = { "Map" }, each = stall })
    local before = heats(world)
    fails(function() world:step() end, "it hung", "cell 0, 2)")
    assert.same(before, heats(world))
  end)

  it("has a second array only for a field that it writes and may look up", function()
    local function extra(spec, act)
      local world = support.world()
      world:grid("Map", { heat = "f64", wall = "bool", other = "f64" }, { size = { 256, 256 }, wrap = true })
      local before = add(world, spec):stats().memory
      if act then act(world) end
      world:step(2)
      return math.floor((world:stats().memory - before) / 256 ^ 2 + 0.5)
    end
    assert.equal(8, extra { write = { "Map" }, each = copy_left })
    assert.equal(8, extra { kernel = "cells.mix" })
    assert.equal(0, extra { kernel = "cells.warm" })
    assert.equal(0, extra { edit = { "Map" }, each = copy_left })
    assert.equal(0, extra({ write = { "Map" }, each = copy_left, phase = "manual" }, function(world) world:run "s" end))
    local function step_and_remove(world)
      world:step()
      world:remove_system "s"
    end
    assert.equal(0, extra({ write = { "Map" }, each = copy_left }, step_and_remove))
  end)

  it("fails with the grid as it was if there is no memory for the second array", function()
    for _, spec in ipairs { { write = { "Map" }, each = copy_left }, { kernel = "cells.mix" } } do
      local world = support.world { max_memory = 14 * 2 ^ 20 }
      world:grid("Map", { heat = "f64", wall = "bool" }, { size = { 1024, 1024 }, wrap = true })
      world:cell("Map", 5, 5).heat = 3
      fails(function() add(world, spec):step() end, "out of memory")
      assert.equal(3, world:cell("Map", 5, 5).heat)
    end
  end)

  it("is ordered against entities, run bodies and observers that use the grid", function()
    local world = mapped({ 4, 4 }, true)
    world:component("Ant", { x = "f32", felt = "f64" })
    world:pack(support.library "cells")
    world:system { name = "clear", kernel = "cells.clear" }
    world:system { name = "warm", kernel = "cells.warm" }
    local function feel(e, ctx) e.Ant.felt = ctx:cell("Map", e.Ant.x, 0).heat end
    local function double(ctx)
      ctx:each({ over = "Map", write = { "Map" } }, function(c) c.Map.heat = c.Map.heat * (c.x + 2) end)
    end
    world:system { name = "double", edit = { "Map" }, run = double }
    world:system { name = "feel", write = { "Ant" }, lookup = { "Map" }, parallel = true, each = feel }
    local function dig(e, ctx) ctx:cell("Map", e.Ant.x, 0).wall = true end
    world:observe { name = "dig", read = { "Ant" }, edit = { "Map" }, enter = dig }
    world:cell("Map", 1, 0).wall = false
    local ant = world:spawn { Ant = { x = 5.5 } }
    world:step()
    assert.same({ 3, true }, { world:get(ant, "Ant").felt, world:cell("Map", 1, 0).wall })
    local warm = support.planned(world, "warm")
    assert.same({ { "Map" }, "all threads", 2, 16 }, { warm.uses.over, warm.where, warm.stage, warm.rows })
    assert.matches("Map", support.planned(world, "feel").cause.double)
  end)

  it("says what to do about a first draft's declaration", function()
    local world = mapped { 4, 4 }
    world:grid("Big", { n = "u8" }, { size = { 5, 4 } })
    world:component("Unit", { n = "u8" })
    world:index("units", { key = { "Unit.n" }, sorted = true })
    local function refused(spec, ...)
      spec.name, spec.each = "s", not spec.run and copy_left or nil
      fails(function() world:system(spec) end, ...)
    end
    refused({ write = { "Map" } }, "move it to edit", 'over = "Map"')
    refused({ read = { "Unit", "Map" } }, "move it to lookup")
    refused({ over = "Map", read = { "Big" } }, "is not the size of Map")
    refused({ over = "Map", read = { "Unit" } }, "Unit can't be under read; move it to lookup")
    refused({ over = "Unit" }, "over: ", "world:grid")
    refused({ over = "Map", run = copy_left }, "a `run` body has no rows")
    refused({ over = "Map", order = "units" }, 'only order is "shuffle"')
    refused({ over = "Map", thread = "t", tail = true }, "drop tail")
    add(world, { read = { "Map" }, write = { "Map" }, lookup = { "Map" }, each = mix }):step()
  end)

  it("says what to do about a first draft's body", function()
    for message, body in pairs {
      ["it has no id; use c.x and c.y"] = function(c) return c.id end,
      ["use c.Map.heat"] = function(c) return c.heat end,
      ["its cells have no z"] = function(c) return c.z end,
      ['"x" can\'t be assigned to'] = function(c) c.x = 1 end,
      ["uses c.Other, which it has not declared"] = function(c) return c.Other.n end,
      ["looks up Other, which it has not declared"] = function(_, ctx) return ctx:cell("Other", 0, 0) end,
      ['give it edit = { "Map" }'] = function(c, ctx) ctx:cell("Map", c.x, c.y).heat = 1 end,
      ["a coordinate of a cell of Map is NaN"] = function(c, ctx) return ctx:cell("Map", c.x / c.y, 0) end,
    } do
      local world = mapped({ 4, 4 }, true)
      world:grid("Other", { n = "u8" }, { size = { 4, 4 } })
      add(world, { write = { "Map" }, each = body })
      fails(function() world:step() end, "cells_spec.lua:", message, "cell 0, 0)")
    end
    fails(function() add(mapped({ 4, 4 }, true), { each = copy_left }):step() end, "only reads Map; move it to write")
  end)

  it(
    "has its kernel tried on grids by the kernel tester",
    function()
      support.contains(
        support.exits(1, "pack", "test", support.library "cells"),
        "ok   cells.mix\n",
        "ok   cells.mix_all\n",
        "ok   cells.clear\n",
        "FAIL cells.bad_edge: it reads or writes outside Map.heat",
        "FAIL cells.bad_start: its result depends on how the rows are sliced",
        "FAIL cells.bad_replace: its result is not repeatable"
      )
    end
  )
end)
