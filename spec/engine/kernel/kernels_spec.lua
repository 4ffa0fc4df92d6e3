local core = require "spec.support.core"
local support = require "spec.support"
local refuses = core.refuses

describe("the example pack", function()
  after_each(support.cleanup)

  it("loads by path, and takes params and bind", function()
    local world = support.world { dt = 0.5 }
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Spin", { a = "u8", x = "f32", y = "f32" })
    local library = support.library "air"
    world:pack(library)
    world:pack(library)
    world:system { name = "drag", kernel = "air.drag", params = { rate = 1 } }
    world:system { name = "slow", kernel = "air.drag", bind = { Velocity = "Spin" } }
    local id = world:spawn { Velocity = { x = 8, y = -4 }, Spin = { x = 100 } }
    world:step()
    assert.same({ x = 4, y = -2 }, world:get(id, "Velocity"))
    assert.same({ a = 0, x = 95, y = 0 }, world:get(id, "Spin"))
    assert.same({ write = { "Spin" } }, world:plan()[2].uses)
  end)

  it("is refused where its system is declared, if anything doesn't fit", function()
    local world = support.world()
    local function refused(spec, ...)
      spec.name, spec.kernel = "s", spec.kernel or "air.drag"
      refuses(function() world:system(spec) end, '"s"', ...)
    end
    world:pack(support.library "air")
    refused({}, "Velocity")
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Flat", { x = "f32" })
    world:component("Wide", { x = "f64", y = "f64" })
    world:component("Many", { x = { "f32", count = 2 }, y = "f32" })
    refused({ kernel = "air.darg" }, "air.darg", '"air.drag"')
    refused({ params = { rat = 1 } }, '"rat"', '"rate"')
    refused({ params = { rate = "1" } }, "rate", "number")
    refused({ bind = { Velocity = "Flat" } }, "Flat", "y")
    refused({ bind = { Velocity = "Wide" } }, "Wide.x", "f32", "f64")
    refused({ bind = { Velocity = "Many" } }, "Many.x")
    refused({ bind = { Flat = "Velocity" } }, "Flat")
    refused({ read = { "Velocity" } }, "writes Velocity")
    refused({ write = { "Flat" } }, "writes Velocity")
    assert.same({}, world:plan())
  end)

  it("is asked for when a system names its kernel before it is loaded", function()
    refuses(function() support.world():system { name = "s", kernel = "air.drag" } end, "air.drag", "pack")
  end)

  it("is not confused with a missing file, or one that is no library", function()
    local world, folder = support.world(), support.folder()
    refuses(function() world:pack(folder .. "/none" .. support.LIBRARY) end, "none" .. support.LIBRARY)
    local text = "text" .. support.LIBRARY
    refuses(function() world:pack(support.write(folder .. "/" .. text, "text")) end, text)
    world:pack(support.write(folder .. "/é a" .. support.LIBRARY, support.read(support.library "air")))
    refuses(function() world:pack(support.library "air") end, "already", '"air"')
  end)
end)

for _, threads in ipairs { 1, 8 } do
  describe("a kernel on " .. threads .. " threads", function()
    local world
    before_each(function() world = core.probe { threads = threads, dt = 0.25 } end)
    after_each(support.cleanup)

    local function kernel(name, spec)
      spec = spec or {}
      spec.name, spec.kernel = name, "probe." .. name
      world:system(spec)
    end

    it("gets arrays, optional columns, resources, dt and the tick, and matches by its columns", function()
      local plain, copy = world:spawn { Trail = {}, Life = {} }, world:spawn { Trail = {}, Life = {}, Copy = { n = 5 } }
      local skipped = { world:spawn { Trail = {} }, world:spawn { Trail = {}, Life = {}, Frozen = true } }
      world.res.Game.score = 7
      kernel("describe", { every = 2 })
      world:step(3)
      assert.same({ 2, 0.5, 7, -1 }, world:get(plain, "Trail").x)
      assert.same({ 2, 0.5, 7, 5 }, world:get(copy, "Trail").x)
      for _, id in ipairs(skipped) do
        assert.same({ 0, 0, 0, 0 }, world:get(id, "Trail").x)
      end
    end)

    it("is narrowed by the system's own keys, and can be run by hand", function()
      core.numbered(world, 1)
      core.numbered(world, 1, { Frozen = true })
      kernel("scale", { with = { "Frozen" }, phase = "manual" })
      world:run "scale"
      assert.same({ 2, 1 }, core.column(world, "Value"))
    end)

    it("that writes a resource sees the rows in order", function()
      core.numbered(world, 20000)
      kernel "score"
      world:step()
      assert.equal(39998, world.res.Game.score)
    end)

    it("with no columns runs once a tick, and can stop the run", function()
      core.numbered(world, 5)
      kernel "stop"
      assert.same({ 3, true }, { world:step(10) })
      assert.equal(3, world.res.Game.score)
    end)

    it("looks up other entities", function()
      local ids = core.numbered(world, 2)
      for _, to in ipairs { ids[1], ids[2], world:spawn {}, 0 } do
        world:spawn { Link = { to = to }, Copy = {} }
      end
      world:despawn(ids[1])
      kernel "follow"
      world:step()
      assert.same({ -1, 2, -2, -1 }, core.column(world, "Copy"))
    end)

    it("that edits acts in turn, and loses at once what it despawns", function()
      local ids = core.numbered(world, 4, { Link = {} })
      for i, prey in ipairs { 2, 1, 2, 1 } do
        world:set(ids[i], "Link", { to = ids[prey] })
      end
      kernel "eat"
      world:step()
      assert.same({ { n = 3 }, { n = 7 } }, { world:get(ids[3], "Value"), world:get(ids[4], "Value") })
      assert.equal(2, world:count {})
    end)

    for backwards = 0, 1 do
      it("has its spawns land in row order when it goes " .. (backwards == 1 and "backwards" or "forwards"), function()
        local ids = core.numbered(world, 9000, { Link = {} })
        kernel("breed", { params = { backwards = backwards } })
        world:step()
        local copies, wrong = core.column(world, "Copy"), 0
        for i, id in ipairs(ids) do
          local first = world:get(id, "Link").to
          local second = world:get(first, "Link").to
          local linked = world:get(first, "Copy").n == i and world:get(second, "Link").to == first and first < second
          if not (linked and copies[2 * i - 1] == i and copies[2 * i] == -i) then wrong = wrong + 1 end
        end
        assert.equal(0, wrong)
      end)
    end

    it("gets aligned scratch memory, or fails if there is none", function()
      core.numbered(world, 20000)
      kernel "scratch"
      world:step()
      local values = core.column(world, "Value")
      assert.same({ 3, 49155, 60000 }, { values[1], values[16385], values[20000] })
      world:system { name = "greedy", kernel = "probe.scratch", params = { extra = 2 ^ 60 } }
      support.fails(function() world:step() end, "memory", '"greedy"')
    end)

    it("consumes and emits events with strings and enums, and reduces", function()
      world:component("Name", { text = "string" })
      world:event("Ask", { n = "f64" })
      world:event("Answer", { text = "string", mood = { "enum", "sad", "glad" } })
      core.numbered(world, 3, { Name = { text = "wren" } })
      kernel "answer"
      local heard = {}
      world:system {
        name = "hear",
        consume = { "Answer" },
        run = function(ctx)
          for answer in ctx:events "Answer" do
            heard[#heard + 1] = answer.text .. answer.mood
          end
        end,
      }
      for _, n in ipairs { 3, 8, 1 } do
        world:emit("Ask", { n = n })
      end
      world:step()
      assert.same({ "wren!glad", "wren!glad" }, heard)
      assert.equal(2, world.res.Game.score)
    end)

    it("fails with a message when it misuses a call", function()
      core.numbered(world, 100)
      local messages = "bundles[1] bundles[4294967295] bundles[7] bundles[7] bundles[7] lookups[0] past "
        .. "resources[0] event event enum ids"
      local how = 0
      for text in messages:gmatch "%S+" do
        kernel("misuse", { params = { how = how } })
        support.fails(function() world:step() end, text, 'system "misuse"', 'pack "probe"')
        world:remove_system "misuse"
        how = how + 1
      end
      assert.equal(100, world:count {})
    end)
  end)
end
