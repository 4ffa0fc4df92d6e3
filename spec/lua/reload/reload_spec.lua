local reloading = require "spec.support.reloading"
local support = require "spec.support"
local fails = support.fails
local script, movers, mover = reloading.script, reloading.movers, reloading.mover
local started, busy = reloading.started, reloading.busy

describe("world:reload and the data", function()
  after_each(support.cleanup)

  it("swaps the code, keeps the entities, and runs no setup again", function()
    local world = started(movers, mover(1))
    assert.same({}, world:reload(script(movers, mover(10))))
    world:step()
    assert.same({ 2, 3, 11 }, { world.tick, world:count(), world:get(1, "Position").x })
  end)

  it("changes nothing that follows, on any number of threads, whether rows are moved or converted", function()
    local hash = support.deterministic(busy(), 12)
    for _, threads in ipairs { 1, 2, 8 } do
      local world = support.world({ threads = threads }):use(busy())
      for tick = 1, 12 do
        world:step()
        local before = world:hash()
        if tick % 4 == 0 then world:reload(busy "f32") end
        local report = world:reload(busy())
        assert.same(tick % 4 == 0 and { "carried along: Body.extra, which is no longer declared" } or {}, report)
        world:purge()
        assert.equal(before, world:hash())
      end
      assert.equal(hash, world:hash())
    end
  end)

  it("equals a save and a load into the new script", function()
    local world, other = started(busy()), support.world():use(busy "u8")
    world:step(6)
    other:restore(world:snapshot())
    world:reload(busy "u8")
    assert.equal(other:step(9), world:step(9))
    assert.equal(other:hash(), world:hash())
  end)

  it("leaves rows where they lie when no field has changed", function()
    local world = support.world({ max_memory = 9e6 }):use(movers)
    world:spawn_many(200000, { Position = { x = 7 }, Velocity = {} })
    world:step()
    world:reload(script(movers, mover(1)))
    fails(function()
      world:reload(function()
        world:component("Position", { x = "f64", y = "f32" })
        world:component("Velocity", { x = "f32", y = "f32" })
      end)
    end, "memory")
    world:step()
    assert.equal(8, world:get(200000, "Position").x)
  end)

  it("gives new fields their defaults, converts numbers, and reports what is carried", function()
    local function with(fields)
      return function(world)
        world:component("C", fields)
        world:resource("R", fields)
      end
    end
    local world = started(with { a = "f64", b = "u8", gone = "f32", mode = { "enum", "x", "y" }, thing = "object" })
    local values = { a = 2.5, b = 9, gone = 1, mode = "y", thing = {} }
    local id = world:spawn { C = values }
    world.res.R = values
    local report = world:reload(
      with { a = "i16", b = "f32", new = { "string", default = "hi" }, mode = { "enum", "y", "z" }, thing = "u32" }
    )
    assert.same({ a = 2, b = 9, new = "hi", mode = "y", thing = 0 }, world:get(id, "C"))
    assert.same({ 2, "hi", "y" }, { world.res.R.a, world.res.R.new, world.res.R.mode })
    for _, line in ipairs { "along: C.gone", "altered: C.a had f64 values", "along: C.thing", "along: R.gone" } do
      assert.matches(line, table.concat(report, "\n"), 1, true)
    end
  end)

  it("keeps what the script writes to a new resource as it declares it", function()
    local world = started(function(world) world:resource("A", { x = "f32" }) end)
    world.res.A.x = 5
    world:reload(function()
      world:resource("A", { x = "f32", y = "f32" })
      world:resource("B", { text = "string" })
      world.res.A.x, world.res.A.y, world.res.B.text = 1, 2, "new"
    end)
    assert.same({ 5, 2, "new" }, { world.res.A.x, world.res.A.y, world.res.B.text })
  end)

  for _, extra in ipairs { false, "f32" } do
    it("keeps objects and transient data " .. (extra and "through a change of fields" or "in place"), function()
      local function holder(more)
        return function(world)
          world:component("Sprite", { image = "object", more = more })
          world:component("Cache", { n = "f32", more = more }, { transient = true })
          world:resource("Assets", { font = "object", n = "u8" }, { transient = true })
          world:event("Click", { on = "object" }, { transient = true })
          world:relation("Holds", { what = "object" })
          world:system {
            name = "click",
            consume = { "Click" },
            write = { "Assets" },
            run = function(ctx)
              for click in ctx:events "Click" do
                ctx.res.Assets.font = click.on
              end
            end,
          }
        end
      end
      local world, image, font, button = started(holder()), {}, {}, {}
      local id = world:spawn { Sprite = { image = image }, Cache = { n = 4 } }
      world:relate(id, "Holds", id, { what = font })
      world.res.Assets = { font = font, n = 3 }
      world:emit("Click", { on = button })
      local hash = world:hash()
      assert.same({}, world:reload(holder(extra or nil)))
      assert.equal(not extra, hash == world:hash())
      assert.same({ 4, 3 }, { world:get(id, "Cache").n, world.res.Assets.n })
      assert.equal(font, world.res.Assets.font)
      world:step(50)
      assert.equal(image, world:get(id, "Sprite").image)
      assert.equal(button, world.res.Assets.font)
      for _, payload in world:targets(id, "Holds") do
        assert.equal(font, payload.what)
      end
    end)
  end

  it("carries a component along while nothing declares it, and says so once", function()
    local function sprites(world) world:component("Sprite", { image = "object", name = "string" }) end
    local world, image = started(movers, sprites), {}
    world:add(1, "Sprite", { image = image, name = "ann" })
    local hash = world:hash()
    assert.same({ 'carried along: component "Sprite", which nothing declares' }, world:reload(movers))
    assert.same({}, world:reload(movers))
    assert.equal(hash, world:hash())
    fails(function() world:get(1, "Sprite") end, "unknown component")
    world:step(200)
    world:reload(script(movers, sprites))
    assert.equal(image, world:get(1, "Sprite").image)
    assert.equal("ann", world:get(1, "Sprite").name)
  end)

  it("lets every kind of declaration come and go", function()
    local function more(world)
      world:component "Fast"
      world:rule { with = { "Velocity" }, derive = "Fast" }
      world:index("by_x", { key = { "Velocity.x" } })
      world:prefab("Rock", { Position = {} })
      world:phase("late", { after = "update" })
      world:system { name = "late", phase = "late", run = function() end }
      world:metric("n", function() return world:count { with = { "Fast" } } end)
      world:view { x = "Position.x", y = "Position.y" }
      world:task("work", { result = "Position", run = function() return {} end })
      world:background { name = "beside", state = { n = "f32" }, step = function() end }
    end
    local world, picture = started(movers, mover(1)), support.folder() .. "/p.png"
    for _ = 1, 2 do
      world:reload(script(movers, more))
      world:step()
      assert.same({ "beside", "late" }, support.systems(world))
      assert.same({ n = 3 }, world:measure())
      assert.equal(1, world:find("by_x", 60)())
      world:picture(picture)
      world:despawn(world:spawn "Rock")
      world:reload(script(movers, mover(1)))
      world:step()
      assert.same({ { "move" }, {} }, { support.systems(world), world:measure() })
      fails(function() world:find("by_x", 60) end, "unknown index")
      fails(function() world:spawn "Rock" end, "Rock")
      fails(function() world:picture(picture) end, "nothing to draw")
      fails(function() world:remove_task "work" end, "work")
    end
  end)
end)
