local model = require "spec.support.model"
local support = require "spec.support"

describe("an event", function()
  local world
  local function declare(w)
    w:event("Hit", { n = "i32", who = "entity" })
    w:component("Source", { n = "i32" })
    w:component("Spark", { n = "i32" })
    w:component("Digest", { sum = "u32" })
  end
  after_each(support.cleanup)
  before_each(function() world = support.world():use(declare) end)

  local function emitter(name, scale, phase)
    local function run(ctx) ctx:emit("Hit", { n = ctx.tick * scale }) end
    world:system { name = name, phase = phase, emit = { "Hit" }, run = run }
  end

  local function reader(spec)
    local seen = {}
    spec.name, spec.consume = spec.name or "read", { "Hit" }
    function spec.run(ctx)
      for hit in ctx:events "Hit" do
        seen[#seen + 1] = hit.n
      end
    end
    world:system(spec)
    return seen
  end

  it("reaches a later consumer this tick, and an earlier one at its next run", function()
    local early = reader { name = "early" }
    emitter("emit", 1)
    local late = reader { name = "late" }
    world:step(3)
    assert.same({ 1, 2 }, early)
    assert.same({ 1, 2, 3 }, late)
  end)

  it("comes in (tick, system, row, call) order, from Lua and kernels alike", function()
    world:pack(support.library "events")
    world:spawn_many(2, { Source = {} }, function(e, i) e.Source.n = i end)
    emitter("last", 1000, "post")
    world:system { name = "shout", kernel = "events.shout" }
    emitter("second", 100)
    local seen = reader { every = 2, phase = "post" }
    world:step(2)
    assert.same({ 1, -1, 2, -2, 100, 1000, 1, -1, 2, -2, 200, 2000 }, seen)
  end)

  it("is seen once by each of the readers at different rates", function()
    emitter("emit", 1)
    local all, logs = {}, { reader { name = "asked", phase = "manual" } }
    for _, every in ipairs { 1, 2, 3, 7, 210 } do
      logs[#logs + 1] = reader { name = "every" .. every, every = every }
    end
    for tick = 1, 420 do
      all[tick] = tick
      world:step()
      if tick % 105 == 0 then world:run "asked" end
    end
    for _, seen in ipairs(logs) do
      assert.same(all, seen)
    end
  end)

  it("is not kept for a reader that its `when` shuts out", function()
    world:resource("Gate", { open = "bool" })
    local early = reader { name = "early", when = "Gate.open" }
    emitter("emit", 1)
    local late = reader { name = "late", when = "Gate.open" }
    local slow = reader { name = "slow", when = "Gate.open", every = 8 }
    local asked = reader { name = "asked", when = "Gate.open", phase = "manual" }
    world:step(5)
    world.res.Gate.open = true
    world:step(3)
    world:run "asked"
    assert.same({ { 6, 7 }, { 6, 7, 8 }, { 6, 7, 8 }, { 6, 7, 8 } }, { early, late, slow, asked })
  end)

  it("that was delayed waits for a reader's `when`, also through a load and a patch, but not while disabled", function()
    local path, hashes = support.folder() .. "/paused.neap", {}
    for _, loads in ipairs { false, true } do
      world = support.world({ dt = 1 }):use(declare)
      world:resource("Gate", { open = { "bool", default = true } })
      local seen = {
        reader { name = "each", when = "Gate.open" },
        reader { name = "slow", when = "Gate.open", every = 8 },
        reader { name = "off", when = "Gate.open" },
      }
      local function add_up(e, ctx)
        for hit in ctx:events "Hit" do
          e.Digest.sum = e.Digest.sum * 10 + hit.n
        end
      end
      local spec = { name = "add", when = "Gate.open", every = 8, consume = { "Hit" }, write = { "Digest" } }
      world:system(support.merge(spec, { each = add_up, compile = loads }))
      if not loads then
        world:spawn { Digest = {} }
        for n, after in ipairs { 1, 2.5, 3, 4, 7 } do
          world:emit("Hit", { n = n }, { after = after })
        end
        world:enable("off", false)
        world:step()
        world:restore(world:snapshot())
        world.res.Gate.open = false
        world:emit("Hit", { n = 9 })
        world:step(4)
        world:save(path)
        table.remove(seen[1], 1)
      else
        world:load(path)
      end
      world:patch("slow", function() end)
      world:enable "off"
      world.res.Gate.open = true
      world:emit("Hit", { n = 6 })
      world:step(11)
      assert.same({ { 2, 3, 4, 6, 5 }, { 1, 2, 3, 4, 6, 5 }, { 6, 5 } }, seen)
      assert.equal(123465, world:get(1, "Digest").sum)
      hashes[#hashes + 1] = world:hash()
    end
    assert.equal(hashes[1], hashes[2])
  end)

  it("that was delayed is not held without bound", function()
    world:resource("Gate", { open = "bool" })
    reader { when = "Gate.open" }
    local function flood(ctx)
      for _ = 1, 500000 do
        ctx:emit("Hit", nil, { after = ctx.dt })
      end
    end
    world:system { name = "flood", emit = { "Hit" }, run = flood }
    support.fails(function() world:step(20) end, "4,000,000 delayed events of Hit wait for its `when`", '"read"')
    assert.equal(10, world.tick)
  end)

  it("reaches a reader whose gate is open only around its turn", function()
    world:resource("Gate", { open = "bool" })
    local function set(name, phase, open)
      world:system { name = name, phase = phase, write = { "Gate" }, run = function(ctx) ctx.res.Gate.open = open end }
    end
    set("open", "pre", true)
    set("shut", "post", false)
    local seen = reader { name = "gated", when = "Gate.open" }
    emitter("emit", 1)
    world:step(4)
    assert.same({ 1, 2, 3 }, seen)
  end)

  it("from world:emit comes on the next tick, before that tick's own", function()
    emitter("emit", 1)
    world:emit("Hit", { n = -1 })
    local seen = reader {}
    world:step()
    world:emit("Hit", { n = -2 })
    world:step(2)
    assert.same({ -1, 1, -2, 2, 3 }, seen)
  end)

  it("reaches its own emitter at the next run", function()
    local seen = {}
    world:system {
      name = "echo",
      emit = { "Hit" },
      consume = { "Hit" },
      run = function(ctx)
        for hit in ctx:events "Hit" do
          seen[ctx.tick] = hit.n
          ctx:emit("Hit", { n = hit.n * 2 })
        end
      end,
    }
    world:emit("Hit", { n = 1 })
    world:step(4)
    assert.same({ 1, 2, 4, 8 }, seen)
  end)

  it("may have no fields", function()
    world:event "Ping"
    local count = 0
    world:system { name = "ping", emit = { "Ping" }, run = function(ctx) ctx:emit "Ping" end }
    world:system {
      name = "count",
      consume = { "Ping" },
      every = 2,
      run = function(ctx) count = count + #model.list(ctx:events "Ping") end,
    }
    world:emit "Ping"
    world:step(4)
    assert.equal(5, count)
  end)

  it("carries every type of field, and defaults for those left out", function()
    local thing, kept = {}, nil
    world:event("Note", {
      text = "string",
      thing = "object",
      mode = { "enum", "idle", "walk" },
      list = { "u8", count = 2 },
      size = { "f32", default = 3 },
    })
    world:system {
      name = "read",
      consume = { "Note" },
      every = 200,
      run = function(ctx) kept = model.list(ctx:events "Note") end,
    }
    world:emit("Note", { text = "one", thing = thing, mode = "walk", list = { 1, 2 } })
    world:emit("Note", { text = "two" })
    world:step(200)
    local first = kept[1]
    assert.same({ "one", "walk", 2, 3, "two" }, { first.text, first.mode, first.list[2], first.size, kept[2].text })
    assert.equal(thing, first.thing)
  end)

  it("is there for every row of an `each` consumer", function()
    world:spawn_many(3, { Digest = {} })
    emitter("emit", 1)
    local count = 0
    world:system {
      name = "read",
      with = { "Digest" },
      consume = { "Hit" },
      each = function(_, ctx) count = count + #model.list(ctx:events "Hit") end,
    }
    world:step(2)
    assert.equal(6, count)
  end)

  it("passes by a reader that is disabled, and one that is declared later", function()
    emitter("emit", 1)
    local seen = reader {}
    world:step()
    world:enable("read", false)
    world:step(2)
    world:enable("read", true)
    local late = reader { name = "late" }
    world:step()
    assert.same({ 1, 4 }, seen)
    assert.same({ 4 }, late)
  end)

  local readers = {
    { "no reader", function() end },
    {
      "a slow reader",
      function()
        world:system { name = "read", consume = { "Hit" }, every = 10, run = function() end }
      end,
    },
    {
      "a disabled reader",
      function()
        reader {}
        world:enable("read", false)
      end,
    },
    {
      "a removed reader",
      function()
        reader {}
        world:remove_system "read"
      end,
    },
    { "a reader that failed", function() world:system { name = "read", consume = { "Hit" }, run = error } end },
  }
  for _, case in ipairs(readers) do
    it("holds no memory with " .. case[1], function()
      world = support.world({ on_error = "disable" }):use(declare)
      world:spawn_many(100, { Source = {} })
      world:system {
        name = "emit",
        with = { "Source" },
        emit = { "Hit" },
        each = function(e, ctx) ctx:emit("Hit", { who = e.id }) end,
      }
      case[2]()
      model.flat(world, 10, function() world:step(100) end)
    end)
  end

  it("is dropped with the rest of a failed run", function()
    world = support.world({ on_error = "disable" }):use(declare)
    world:system {
      name = "emit",
      emit = { "Hit" },
      run = function(ctx)
        ctx:emit("Hit", { n = ctx.tick })
        if ctx.tick == 2 then error "broken" end
      end,
    }
    local seen = reader {}
    world:step(3)
    assert.same({ 1 }, seen)
  end)

  it("names the real id of a kernel's spawn after the sync point, on any number of threads", function()
    local pack, right = support.library "events", 0
    model.threaded(function(w)
      w:use(declare):pack(pack)
      w:spawn_many(5000, { Source = {} }, function(e, i) e.Source.n = i end)
      w:system { name = "announce", kernel = "events.announce" }
      w:system {
        name = "check",
        every = 2,
        phase = "post",
        consume = { "Hit" },
        lookup = { "Spark" },
        run = function(ctx)
          for hit in ctx:events "Hit" do
            if ctx:get(hit.who, "Spark").n == hit.n then right = right + 1 end
          end
        end,
      }
    end, 2)
    assert.equal(3 * 2 * 5000, right)
  end)

  it("reaches every batch of a kernel in the order that Lua sees, on any number of threads", function()
    local pack, digest = support.library "events", nil
    local _, last = model.threaded(function(w)
      digest = 0
      w:use(declare):pack(pack)
      w:spawn_many(40000, { Source = {} }, function(e, i) e.Source.n = i end)
      w:spawn_many(500, { Digest = {} })
      w:system { name = "shout", kernel = "events.shout", params = { share = 0.01 } }
      w:system { name = "shout_again", kernel = "events.shout", params = { share = 0.01 } }
      w:system { name = "digest", kernel = "events.digest", every = 2 }
      w:system {
        name = "digest_in_lua",
        consume = { "Hit" },
        run = function(ctx)
          for hit in ctx:events "Hit" do
            digest = (digest * 31 + hit.n) % 2 ^ 32
          end
        end,
      }
    end, 4)
    local alike = 0
    last:each({ read = { "Digest" } }, function(e) alike = alike + (e.Digest.sum == digest and 1 or 0) end)
    assert.are_not.equal(0, digest)
    assert.equal(500, alike)
  end)

  it("is in the hash while it waits for a reader", function()
    local function hash(n)
      world = support.world():use(declare)
      reader { every = 5 }
      world:emit("Hit", { n = n })
      world:step()
      return world:hash()
    end
    assert.equal(hash(1), hash(1))
    assert.are_not.equal(hash(1), hash(2))
  end)

  it("is in the plan, where consumers wait for emitters but not for each other", function()
    world:pack(support.library "events")
    world:system { name = "shout", kernel = "events.shout" }
    world:system { name = "digest", kernel = "events.digest" }
    reader {}
    local shout, digest = support.planned(world, "shout"), support.planned(world, "digest")
    assert.same({ { "Hit" }, { "Hit" } }, { shout.uses.emit, digest.uses.consume })
    assert.same({ "all threads", "all threads" }, { shout.where, digest.where })
    assert.matches("Hit", digest.cause.shout)
    assert.equal(digest.stage, support.planned(world, "read").stage)
  end)

  it("must be declared by the system that uses it", function()
    world:system { name = "emit", phase = "manual", run = function(ctx) ctx:emit("Hit", {}) end }
    world:system { name = "read", phase = "manual", emit = { "Hit" }, run = function(ctx) ctx:events "Hit" end }
    support.fails(function() world:run "emit" end, "Hit", "emit =")
    support.fails(function() world:run "read" end, "Hit", "consume =")
    world:pack(support.library "events")
    world:spawn { Source = {} }
    world:system { name = "backwards", kernel = "events.backwards" }
    support.fails(function() world:step() end, "backwards", "NEAP_WRITE")
  end)

  it("is refused whole when its name or a field is wrong", function()
    local seen = reader {}
    support.fails(function() world:emit("Hti", {}) end, "Hti", "Hit")
    support.fails(function() world:emit("Hit", { n = 1, woh = 1 }) end, "woh", "who")
    support.fails(function() world:emit("Hit", { n = "one" }) end, "Hit.n")
    support.fails(function() world:emit("Source", {}) end, "Source", "event")
    support.fails(function() world:spawn { Hit = {} } end, "Hit", "component")
    support.fails(function() world:event "Source" end, "Source")
    world:step()
    assert.same({}, seen)
  end)
end)
