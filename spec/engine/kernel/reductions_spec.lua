local model = require "spec.support.model"
local support = require "spec.support"

describe("a reduction", function()
  after_each(support.cleanup)

  local function declare(world)
    world:component("Mass", { kg = "f64" })
    world:component "Tag"
    world:resource("Stats", { sum = "f64", min = "f64", max = "f64", small = "u8", single = "f32", name = "string" })
  end

  local function figures(world) return { world.res.Stats.sum, world.res.Stats.min, world.res.Stats.max } end

  local function weigh_in_lua(world, spec)
    spec.name, spec.read = "weigh", { "Mass" }
    spec.reduce = { ["Stats.sum"] = "sum", ["Stats.min"] = "min", ["Stats.max"] = "max" }
    function spec.each(e, ctx)
      ctx:reduce("Stats.sum", e.Mass.kg)
      ctx:reduce("Stats.min", e.Mass.kg)
      ctx:reduce("Stats.max", e.Mass.kg)
    end
    world:system(spec)
  end

  local function weigh_in_kernel(world, spec, pack)
    world:pack(pack or support.library "reductions")
    spec.name, spec.kernel = "weigh", "reductions.weigh"
    world:system(spec)
  end

  for _, body in ipairs { { "Lua", weigh_in_lua }, { "a kernel", weigh_in_kernel } } do
    it("from " .. body[1] .. " replaces the field at each run, with 0, +inf and -inf for no rows", function()
      local world = support.world():use(declare)
      body[2](world, {})
      world.res.Stats.sum = 100
      local ids = { world:spawn { Mass = { kg = 2 } }, world:spawn { Mass = { kg = -3 }, Tag = true } }
      world:step(2)
      assert.same({ -1, -3, 2 }, figures(world))
      world:despawn(ids[1])
      world:step()
      assert.same({ -3, -3, -3 }, figures(world))
      world:despawn(ids[2])
      world:step()
      assert.same({ 0, math.huge, -math.huge }, figures(world))
    end)

    it("from " .. body[1] .. " is in the plan, and lands between the readers before and after it", function()
      local world, seen = support.world():use(declare), {}
      local function read(ctx) seen[#seen + 1] = ctx.res.Stats.sum end
      world:system { name = "early", read = { "Stats" }, run = read }
      body[2](world, {})
      world:system { name = "late", read = { "Stats" }, run = read }
      world:spawn { Mass = { kg = 2 } }
      world:step()
      assert.same({ 0, 2 }, seen)
      local entry = support.planned(world, "weigh")
      assert.same({ "Stats" }, entry.uses.reduce)
      assert.equal(entry.kernel and "all threads" or "main thread", entry.where)
      assert.matches(entry.kernel and "Stats" or "main thread", support.planned(world, "late").cause.weigh)
    end)
  end

  -- Magnitudes far apart, so that any other order of adding rounds differently.
  local function scatter(world, count, tag)
    world:spawn_many(
      count,
      { Mass = {}, Tag = tag },
      function(e) e.Mass.kg = (world:random() - 0.5) * 2 ^ world:random(40) end
    )
  end

  local shapes = {
    { "all rows", function() return {} end },
    { "shuffled rows", function() return { order = "shuffle" } end, serial = true },
    { "changed rows", function() return { changed = { "Mass" } } end },
  }
  for _, shape in ipairs(shapes) do
    it("over " .. shape[1] .. " has the same bits from Lua and a kernel, on any number of threads", function()
      local pack = support.library "reductions"
      local function script(weigh)
        return function(world)
          declare(world)
          scatter(world, 20011, false)
          scatter(world, 777, true)
          world:system {
            name = "wear",
            write = { "Mass" },
            each = function(e, ctx) e.Mass.kg = e.Mass.kg * (ctx:random() < 0.3 and 0.9 or 1) end,
          }
          weigh(world, shape[2](), pack)
        end
      end
      local _, from_kernel = (shape.serial and support.deterministic or model.threaded)(script(weigh_in_kernel), 3)
      local from_lua = support.world():use(script(weigh_in_lua))
      from_lua:step(3)
      assert.are_not.equal(0, from_lua.res.Stats.sum)
      assert.same(figures(from_lua), figures(from_kernel))
    end)
  end

  it("treats NaN and the two zeros alike from Lua and a kernel", function()
    local pack = support.library "reductions"
    local function result(weigh, masses)
      local world = support.world():use(declare)
      weigh(world, {}, pack)
      world:spawn_many(#masses, { Mass = {} }, function(e, i) e.Mass.kg = masses[i] end)
      world:step()
      return table.concat(figures(world), " ")
    end
    local minus_zero = -1 / math.huge
    for _, masses in ipairs { { 0 / 0, 1 }, { 1, 0 / 0 }, { 0, minus_zero }, { minus_zero, 0 }, { 1 / 0, -1 / 0 } } do
      assert.equal(result(weigh_in_lua, masses), result(weigh_in_kernel, masses))
    end
  end)

  it("folds in doubles, and rounds or saturates once, into the field", function()
    local world = support.world():use(declare)
    world:system {
      name = "fold",
      reduce = { ["Stats.single"] = "sum", ["Stats.small"] = "sum" },
      run = function(ctx)
        for _, value in ipairs { 2 ^ 30, 1.5, 1.5, -2 ^ 30 } do
          ctx:reduce("Stats.single", value)
          ctx:reduce("Stats.small", value * ctx.tick ^ 8)
        end
      end,
    }
    world:step()
    assert.same({ 3, 3 }, { world.res.Stats.single, world.res.Stats.small })
    world:step()
    assert.equal(255, world.res.Stats.small)
  end)

  it("can be fed from ctx:each in a `run` body", function()
    local world = support.world():use(declare)
    world:spawn_many(20000, { Mass = { kg = 1 } })
    world:system {
      name = "fold",
      lookup = { "Mass" },
      reduce = { ["Stats.sum"] = "sum" },
      run = function(ctx)
        ctx:each({ read = { "Mass" } }, function(e) ctx:reduce("Stats.sum", e.Mass.kg) end)
      end,
    }
    world:step()
    assert.equal(20000, world.res.Stats.sum)
  end)

  it("leaves the field alone while its system runs, when that is not due, and when it fails", function()
    local world, seen = support.world({ on_error = "disable" }):use(declare), {}
    world:system {
      name = "fold",
      every = 2,
      read = { "Stats" },
      reduce = { ["Stats.sum"] = "sum" },
      run = function(ctx)
        ctx:reduce("Stats.sum", ctx.tick)
        seen[#seen + 1] = ctx.res.Stats.sum
        if ctx.tick == 4 then error "broken" end
      end,
    }
    world:step(5)
    assert.same({ 0, 2 }, seen)
    assert.equal(2, world.res.Stats.sum)
  end)

  it("counts as a change only when the result differs", function()
    local world, ticks = support.world():use(declare), {}
    weigh_in_lua(world, {})
    world:system { name = "watch", changed = { "Stats" }, run = function(ctx) ticks[#ticks + 1] = ctx.tick end }
    world:step(2)
    world:spawn { Mass = { kg = 1 } }
    world:step(2)
    assert.same({ 1, 3 }, ticks)
  end)

  it("is refused for what is not a number in a resource, or an unknown way to fold", function()
    local world = support.world():use(declare)
    local function refused(reduce, ...)
      support.fails(function()
        world:system { name = "fold", reduce = reduce, run = function() end }
      end, ...)
    end
    refused({ ["Stats.summ"] = "sum" }, "summ", "sum")
    refused({ ["Stats.name"] = "sum" }, "Stats.name", "number")
    refused({ ["Mass.kg"] = "sum" }, "Mass", "resource")
    refused({ Stats = "sum" }, "Stats")
    refused({ ["Stats.sum"] = "mean" }, "mean")
    assert.same({}, world:plan())
  end)

  it("fails a system that did not declare it, or gives it no number", function()
    local world = support.world():use(declare)
    world:system {
      name = "fold",
      phase = "manual",
      reduce = { ["Stats.sum"] = "sum" },
      run = function(ctx) ctx:reduce(unpack(ctx.input)) end,
    }
    support.fails(function() world:run("fold", { "Stats.max", 1 }) end, "Stats.max", "reduce =")
    support.fails(function() world:run("fold", { "Stats.sum", "1" }) end, "Stats.sum", "number")
    world:pack(support.library "reductions")
    world:spawn { Mass = {} }
    world:system { name = "undeclared", kernel = "reductions.undeclared" }
    support.fails(function() world:step() end, "undeclared", "NEAP_SUM")
  end)
end)
