local core = require "spec.support.core"
local support = require "spec.support"

local world

local function run(name, body, spec)
  spec = spec or {}
  spec.name, spec.run = name, body
  world:system(spec)
end

describe("commands", function()
  before_each(function() world = core.world() end)
  after_each(support.cleanup)

  it("land at the end of the phase", function()
    local counts = {}
    local function count(ctx) counts[#counts + 1] = ctx:count { with = { "Value" } } end
    run("make", function(ctx) ctx:spawn { Value = {} } end)
    run("same phase", count, { lookup = { "Value" } })
    run("next phase", count, { lookup = { "Value" }, phase = "post" })
    world:step()
    assert.same({ 0, 1 }, counts)
  end)

  it("are ordered by system as listed, then row, then call", function()
    core.numbered(world, 2)
    for i, name in ipairs { "second", "first" } do
      world:system {
        name = name,
        read = { "Value" },
        after = i == 1 and { "first" } or nil,
        each = function(e, ctx)
          ctx:spawn { Copy = { n = (3 - i) * 100 + e.Value.n * 10 + 1 } }
          ctx:spawn { Copy = { n = (3 - i) * 100 + e.Value.n * 10 + 2 } }
        end,
      }
    end
    world:step()
    assert.same({ 111, 112, 121, 122, 211, 212, 221, 222 }, core.column(world, "Copy"))
  end)

  it("keep the listed order when a later system is in an earlier stage", function()
    world:pack(support.library "probe")
    core.numbered(world, 1)
    world:system { name = "scale", kernel = "probe.scale" }
    world:system { name = "swarm", kernel = "probe.swarm", order = "shuffle" }
    run("free", function(ctx) ctx:spawn { Copy = { n = 9 }, Frozen = true } end)
    assert.is_true(world:plan()[3].stage < world:plan()[2].stage)
    world:step()
    assert.same({ 2, 9 }, core.column(world, "Copy"))
  end)

  it("on an entity that an earlier system despawned are dropped and counted", function()
    local id = world:spawn {}
    run("kill", function(ctx) ctx:despawn(id) end)
    run("add", function(ctx)
      ctx:spawn {}
      ctx:add(id, "Life")
    end)
    world:step()
    assert.is_false(world:alive(id))
    assert.equal(0, world:count { with = { "Life" } })
    assert.equal(1, world:stats().dropped)
  end)

  it("drop a set of an absent component", function()
    local id = world:spawn {}
    core.once(world, { run = function(ctx) ctx:set(id, "Life", { lives = 1 }) end })
    assert.is_false(world:has(id, "Life"))
    assert.equal(1, world:stats().dropped)
  end)

  it("leave defaults after remove then add, and nothing after add then remove", function()
    local id = world:spawn { Life = { seconds = 1, lives = 1 } }
    run("both", function(ctx)
      ctx:remove(id, "Life")
      ctx:add(id, "Life", { lives = 2 })
      ctx:add(id, "Value", { n = 1 })
      ctx:remove(id, "Value")
    end)
    world:step()
    assert.same({ seconds = 3, lives = 2 }, world:get(id, "Life"))
    assert.is_false(world:has(id, "Value"))
    assert.equal(0, world:stats().dropped)
  end)

  it("let a system spawn its own matches, and visit each first match once", function()
    core.numbered(world, 9000)
    local visits = 0
    world:system {
      name = "double",
      read = { "Value" },
      each = function(e, ctx)
        visits = visits + 1
        ctx:spawn { Value = { n = e.Value.n } }
      end,
    }
    world:step()
    assert.same({ 9000, 18000 }, { visits, world:count {} })
  end)

  it("copy their values at the call", function()
    run("reuse", function(ctx)
      local values = { Value = {} }
      for n = 1, 3 do
        values.Value.n = n
        ctx:spawn(values)
      end
    end)
    world:step()
    assert.same({ 1, 2, 3 }, core.column(world, "Value"))
  end)

  it("fail alone on a bad value, and leak no id", function()
    local function hash(misbehave)
      world = core.world()
      run("make", function(ctx)
        ctx:spawn { Value = { n = 1 } }
        if misbehave then core.refuses(function() ctx:spawn { Life = {}, Value = { n = "a" } } end, "Value.n") end
        ctx:set(ctx:spawn { Value = {} }, "Value", { n = 2 })
      end)
      world:step()
      assert.same({ 1, 2 }, core.column(world, "Value"))
      return world:hash(), world:spawn {}
    end
    assert.same({ hash(false) }, { hash(true) })
  end)
end)

describe("a placeholder", function()
  before_each(function() world = core.world() end)
  after_each(support.cleanup)

  it("is never alive, but can be set, added to, stripped and despawned", function()
    run("make", function(ctx)
      local kept, doomed = ctx:spawn { Value = {}, Life = {} }, ctx:spawn { Value = {} }
      assert.is_false(ctx:alive(kept))
      assert.is_nil(ctx:get(kept, "Value"))
      ctx:set(kept, "Value", { n = 5 })
      ctx:add(kept, "Frozen")
      ctx:remove(kept, "Life")
      ctx:despawn(doomed)
    end, { lookup = { "Value" } })
    world:step()
    assert.same({ 5 }, core.column(world, "Value"))
    assert.equal(1, world:count { with = { "Frozen" }, without = { "Life" } })
    assert.equal(0, world:stats().dropped)
  end)

  it("becomes the real id in every entity field that its system writes", function()
    world:component("Kids", { ids = { "entity", count = 3 } })
    world:component("Edited", { to = "entity" })
    local parent, edited, added = world:spawn { Kids = {}, Link = {} }, world:spawn { Edited = {} }, world:spawn {}
    world:system {
      name = "make",
      write = { "Link", "Kids", "Game" },
      edit = { "Edited" },
      each = function(e, ctx)
        local child = ctx:spawn { Value = { n = 7 } }
        e.Link.to, e.Kids.ids[2], ctx.res.Game.leader, ctx:get(edited, "Edited").to = child, child, child, child
        ctx:add(e.id, "Frozen")
        ctx:add(added, "Kids", { ids = { [3] = child } })
        ctx:add(child, "Link", { to = ctx:spawn { Link = { to = child } } })
      end,
    }
    world:step()
    local child = world:get(parent, "Link").to
    assert.same({ n = 7 }, world:get(child, "Value"))
    assert.same({ [2] = child }, world:get(parent, "Kids").ids)
    assert.same({ [3] = child }, world:get(added, "Kids").ids)
    assert.equal(child, world.res.Game.leader)
    assert.equal(child, world:get(edited, "Edited").to)
    assert.equal(child, world:get(world:get(child, "Link").to, "Link").to)
  end)

  it("is told apart from those of other rows, of nested loops and of other systems", function()
    local ids = core.numbered(world, 9000, { Link = {} })
    run("other", function(ctx) ctx:spawn { Copy = { n = -1 } } end)
    run("make", function(ctx)
      ctx:each({ read = { "Value" }, write = { "Link" } }, function(e) e.Link.to = ctx:spawn { Copy = e.Value } end)
    end, { lookup = { "Value" }, edit = { "Link" } })
    world:step()
    for i = 1, #ids, 331 do
      assert.same({ n = i }, world:get(world:get(ids[i], "Link").to, "Copy"))
    end
  end)

  it("is an error in another system, and between ticks", function()
    local id, kept = world:spawn { Link = {} }, nil
    run("make", function(ctx) kept = ctx:spawn { Value = {} } end)
    run("steal", function(ctx)
      core.refuses(function() ctx:despawn(kept) end, "placeholder")
      core.refuses(function() ctx:spawn { Link = { to = kept } } end, "placeholder")
      core.refuses(function() ctx:get(id, "Link").to = kept end, "placeholder")
    end, { edit = { "Link" } })
    world:step()
    core.refuses(function() world:alive(kept) end, "placeholder")
    core.refuses(function() world:sources(kept, "ChildOf") end, "placeholder")
    core.refuses(function() world:despawn(kept) end, "placeholder")
    core.refuses(function() world:get(kept, "Value") end, "placeholder")
    core.refuses(function() world:set(id, "Link", { to = kept }) end, "placeholder")
  end)

  it("is an error in a lookup on a later tick", function()
    local kept
    run("make", function(ctx)
      kept = kept or ctx:spawn { Value = {} }
      ctx:get(kept, "Value")
    end, { lookup = { "Value" } })
    support.fails(function() world:step(2) end, "placeholder", "tick 2")
  end)

  it("is an error to ask about on a later tick, in every kind of body", function()
    local questions = {
      function(e, ctx) e.Kept.found = ctx:alive(e.Kept.id) end,
      function(e, ctx)
        for _ in ctx:targets(e.Kept.id, "ChildOf") do
          e.Kept.found = true
        end
      end,
    }
    for _, ask in ipairs(questions) do
      for _, kind in ipairs { {}, { parallel = true }, { compile = true } } do
        local other = support.world { compile = true }
        other:component("Kept", { id = "f64", found = "bool" })
        other:spawn { Kept = {} }
        other:system(support.merge({ name = "ask", write = { "Kept" }, lookup = { "ChildOf" }, each = ask }, kind))
        other:system { name = "keep", write = { "Kept" }, each = function(e, ctx) e.Kept.id = ctx:spawn {} end }
        support.fails(function() other:step(2) end, "placeholder", '"ask"', "tick 2")
      end
    end
  end)

  it("never passes for a new one, however long it is kept", function()
    for _, use in ipairs {
      function(ctx, old) ctx:despawn(old) end,
      function(ctx, old) ctx:spawn { Link = { to = old } } end,
      function(ctx, old) ctx.res.Held.id = old end,
    } do
      local other, kept = core.world(), nil
      other:resource("Held", { id = "entity" })
      other:system {
        name = "make",
        write = { "Held" },
        run = function(ctx)
          local made = ctx:spawn { Value = {} }
          kept = kept or made
          if ctx.tick > 1 then pcall(use, ctx, kept) end
        end,
      }
      support.fails(function() other:step(9000) end, "placeholder", '"make"')
      assert.equal(other.tick + 1, other:count { with = { "Value" } })
    end
  end)

  it("is an error in its own system on later ticks", function()
    local kept, accepted = nil, 0
    run("make", function(ctx)
      local made = ctx:spawn {}
      if kept and pcall(ctx.despawn, ctx, kept) then accepted = accepted + 1 end
      kept = kept or made
    end)
    world:step(2000)
    assert.equal(0, accepted)
  end)
end)
