local model = require "spec.support.model"
local support = require "spec.support"

describe("a change filter", function()
  local world
  after_each(support.cleanup)
  before_each(function()
    world = support.world()
    world:component("Value", { n = "i32" })
    world:component "Tag"
  end)

  -- Returns a function that steps and gives the ids that the system saw meanwhile.
  local function watch(spec)
    local seen = {}
    spec.name, spec.each = spec.name or "watch", function(e) seen[#seen + 1] = e.id end
    world:system(spec)
    return function(ticks)
      seen = {}
      world:step(ticks)
      return seen
    end
  end

  local function spawn(count)
    world:spawn_many(count, { Value = {} })
    return model.ids(world, { with = { "Value" } })
  end

  for _, key in ipairs { "added", "changed" } do
    it(key .. " matches a spawn and an add, once", function()
      local step = watch { [key] = { "Value" } }
      local spawned, bare = world:spawn { Value = {} }, world:spawn {}
      assert.same({ spawned }, step())
      world:add(bare, "Value")
      assert.same({ bare }, step(3))
    end)

    it(key .. " matches all that was there before the system was declared", function()
      local ids = spawn(3)
      world:step(2)
      assert.same(ids, watch { [key] = { "Value" } }(2))
    end)

    it(key .. " matches a tag that commands removed and added again", function()
      local id, step = world:spawn { Tag = true }, watch { [key] = { "Tag" } }
      step()
      world:system {
        name = "again",
        phase = "manual",
        run = function(ctx)
          ctx:remove(id, "Tag")
          ctx:add(id, "Tag")
        end,
      }
      world:run "again"
      assert.same({ id }, step(2))
    end)

    it(key .. " passes over a move, an add of what is there, and a row that fills a gap", function()
      local ids, step = spawn(4), watch { [key] = { "Value" } }
      step()
      world:add(ids[1], "Tag")
      world:add(ids[2], "Value")
      world:despawn(ids[3])
      assert.same({}, step())
    end)

    it(key .. " is refused for an unknown name, with the nearest", function()
      support.fails(function() watch { [key] = { "Valeu" } } end, "Valeu", "Value")
    end)
  end

  it("tells a write from an add", function()
    local ids, step = spawn(1), watch { added = { "Value" } }
    step()
    world:set(ids[1], "Value", { n = 1 })
    assert.same({}, step())
  end)

  local function once(spec)
    spec.name, spec.phase = "write", "manual"
    world:system(spec)
    world:run "write"
    world:remove_system "write"
  end
  local function by_loop(id, n)
    return function(e) e.Value.n = e.id == id and n or e.Value.n end
  end
  local writers = {
    { "world:set", function(id, n) world:set(id, "Value", { n = n }) end },
    { "world:add", function(id, n) world:add(id, "Value", { n = n }) end },
    { "world:each", function(id, n) world:each({ write = { "Value" } }, by_loop(id, n)) end },
    { "a system", function(id, n) once { write = { "Value" }, each = by_loop(id, n) } end },
    { "a shuffled system", function(id, n) once { write = { "Value" }, order = "shuffle", each = by_loop(id, n) } end },
    {
      "ctx:set",
      function(id, n)
        once { run = function(ctx) ctx:set(id, "Value", { n = n }) end }
      end,
    },
    {
      "ctx:get",
      function(id, n)
        once { edit = { "Value" }, run = function(ctx) ctx:get(id, "Value").n = n end }
      end,
    },
    {
      "ctx:each",
      function(id, n)
        once { edit = { "Value" }, run = function(ctx) ctx:each({ write = { "Value" } }, by_loop(id, n)) end }
      end,
    },
  }
  for _, writer in ipairs(writers) do
    it("matches just the row where " .. writer[1] .. " left different bytes", function()
      local ids, step = spawn(20000), watch { changed = { "Value" } }
      step()
      for _, row in ipairs { 1, 1024, 1025, 16385, 20000 } do
        writer[2](ids[row], 7)
        assert.same({ ids[row] }, step())
        writer[2](ids[row], 7)
        assert.same({}, step())
      end
    end)
  end

  it("passes over a value that one run changes and puts back", function()
    local ids, step = spawn(2), watch { changed = { "Value" } }
    step()
    once {
      write = { "Value" },
      edit = { "Value" },
      each = function(e, ctx) ctx:get(ids[1], "Value").n = e.id == ids[1] and 5 or 0 end,
    }
    assert.same({}, step())
  end)

  it("sees a change to a field of any type", function()
    local other = world:spawn {}
    local cases = { f32 = 1, f64 = 1, i8 = -1, u16 = 256, u32 = 2 ^ 31, bool = true, entity = other, string = "a" }
    cases.object = {}
    local fields = { list = { "f32", count = 5 }, mode = { "enum", "idle", "walk" } }
    for kind in pairs(cases) do
      fields[kind] = kind
    end
    cases.list, cases.mode = { 0, 0, 0, 0, 1 }, "walk"
    world:component("All", fields)
    world:spawn_many(40, { All = {} })
    local id, step = model.ids(world, { with = { "All" } })[33], watch { changed = { "All" } }
    step()
    for name, value in pairs(cases) do
      for _, expected in ipairs { { id }, {} } do
        world:each({ write = { "All" } }, function(e)
          if e.id == id then e.All[name] = value end
        end)
        assert.same(expected, step(), name)
      end
    end
  end)

  for _, kind in ipairs { "f32", "f64" } do
    it("takes all NaNs of an " .. kind .. " as alike, and the two zeros as different", function()
      world:component("Real", { x = kind })
      local id, step = world:spawn { Real = {} }, watch { changed = { "Real" } }
      local function write(x)
        world:each({ write = { "Real" } }, function(e) e.Real.x = x end)
        return step()
      end
      step()
      assert.same({ id }, write(-1 / math.huge))
      assert.same({ id }, write(0 / 0))
      assert.same({}, write(math.abs(0 / 0)))
    end)
  end

  local moves = {
    { "gains a component", function(id) world:add(id, "Tag") end },
    { "loses a component", function(id) world:remove(id, "Team") end },
    { "takes another shared value", function(id) world:set(id, "Team", { id = 2 }) end },
    { "fills a despawned row's place", function(_, first) world:despawn(first) end },
    {
      "moves on every tick",
      function(id)
        for team = 1, 3 do
          once { run = function(ctx) ctx:set(id, "Team", { id = team }) end }
          world:step()
        end
      end,
    },
  }
  for _, move in ipairs(moves) do
    it("shows a slower system, once, a row that changes and then " .. move[1], function()
      world:component("Team", { id = "i32" }, { shared = true })
      world:spawn_many(20000, { Value = {}, Team = {} })
      local ids, step = model.ids(world, { with = { "Value" } }), watch { changed = { "Value" }, every = 5 }
      step(5)
      world:set(ids[#ids], "Value", { n = 1 })
      step()
      move[2](ids[#ids], ids[1])
      assert.same({ ids[#ids] }, step(15))
    end)
  end

  it("keeps what happened while its system was disabled", function()
    local ids, step = spawn(3), watch { changed = { "Value" } }
    step()
    world:enable("watch", false)
    world:set(ids[2], "Value", { n = 1 })
    assert.same({}, step(3))
    world:enable("watch", true)
    assert.same({ ids[2] }, step(2))
  end)

  it("hides a system's writes from itself, and from no other", function()
    local ids, before = spawn(2), watch { changed = { "Value" } }
    world:system {
      name = "bump",
      changed = { "Value" },
      write = { "Value" },
      each = function(e) e.Value.n = e.Value.n + 1 end,
    }
    assert.same(ids, before())
    assert.same(ids, before(4))
    assert.equal(1, world:get(ids[1], "Value").n)
  end)

  it("matches a row that is news in any of its names, once", function()
    world:component("Other", { n = "i32" })
    world:spawn_many(4, { Value = {}, Other = {} })
    local ids, step = model.ids(world, { with = { "Value" } }), watch { changed = { "Value", "Other" } }
    step()
    world:set(ids[1], "Value", { n = 1 })
    world:set(ids[3], "Other", { n = 1 })
    world:set(ids[4], "Value", { n = 1 })
    world:set(ids[4], "Other", { n = 1 })
    assert.same({ ids[1], ids[3], ids[4] }, step())
  end)

  it("keeps a shuffled system to the changed rows", function()
    local ids, step = spawn(50), watch { changed = { "Value" }, order = "shuffle" }
    step()
    world:set(ids[7], "Value", { n = 1 })
    world:set(ids[30], "Value", { n = 1 })
    assert.same({ ids[7], ids[30] }, model.sorted(step()))
  end)

  it("shows the real id that the sync point puts in place of a placeholder", function()
    world:component("Aim", { at = "entity" })
    local id, last = world:spawn { Aim = {} }, nil
    world:system {
      name = "aim",
      write = { "Aim" },
      each = function(e, ctx) e.Aim.at = e.Aim.at or ctx:spawn { Tag = true } end,
    }
    world:system { name = "follow", changed = { "Aim" }, each = function(e) last = e.Aim.at end }
    world:step(3)
    assert.equal(world:get(id, "Aim").at, last)
  end)

  it("gates a whole system on a resource", function()
    world:resource("Wind", { x = "f32" })
    local ids, step = spawn(2), watch { changed = { "Wind" }, with = { "Value" } }
    step()
    assert.same({}, step(2))
    world.res.Wind.x = 1
    assert.same(ids, step(3))
    world.res.Wind.x = 1
    assert.same({}, step())
    once { write = { "Wind" }, run = function(ctx) ctx.res.Wind.x = 2 end }
    assert.same(ids, step(3))
  end)

  it("is not opened by the system's own write to the resource", function()
    world:resource("Wind", { x = "f32" })
    world:system {
      name = "gust",
      changed = { "Wind" },
      write = { "Wind" },
      run = function(ctx) ctx.res.Wind.x = ctx.res.Wind.x + 1 end,
    }
    world:step(5)
    assert.equal(1, world.res.Wind.x)
  end)

  it("gives kernels just the rows that other kernels changed, on any number of threads", function()
    local pack = support.library "changes"
    local _, last = model.threaded(function(w)
      w:pack(pack)
      w:component("Value", { n = "i32" })
      w:component("Visits", { times = "i32" })
      w:spawn_many(40000, { Value = {}, Visits = {} })
      w:system { name = "visit", kernel = "changes.visit", changed = { "Value" }, phase = "pre" }
      w:system { name = "stir", kernel = "changes.stir" }
    end, 6)
    last:enable("stir", false)
    last:step()
    local wrong, changes = 0, 0
    last:each({ read = { "Value", "Visits" } }, function(e)
      changes = changes + e.Value.n
      if e.Visits.times ~= e.Value.n + 1 then wrong = wrong + 1 end
    end)
    assert.equal(0, wrong)
    assert.near(24000, changes, 1000)
  end)

  it("sees what a kernel edits in other entities, unless the edits cancel", function()
    world:pack(support.library "changes")
    world:component("Aim", { at = "entity" })
    local ids, step = spawn(3), watch { changed = { "Value" }, phase = "post" }
    world:set(ids[3], "Value", { n = 1 })
    step()
    world:spawn { Aim = { at = ids[2] } }
    world:system { name = "poke", kernel = "changes.poke" }
    assert.same({ ids[2] }, step())
    world:remove_system "poke"
    world:system { name = "poke", kernel = "changes.poke", params = { by = 0 } }
    assert.same({}, step())
  end)

  it("is in the plan, and waits for a writer", function()
    world:pack(support.library "changes")
    world:system { name = "stir", kernel = "changes.stir" }
    watch { changed = { "Value" }, added = { "Tag" } }
    local entry = support.planned(world, "watch")
    assert.same({ changed = { "Value" }, added = { "Tag" } }, entry.uses)
    assert.matches("Value", entry.cause.stir)
  end)
end)
