local files = require "spec.support.save_files"
local support = require "spec.support"

local function declare(world)
  world:event("Ring", { n = "i32", who = "entity", text = "string" })
  world:component("Clock", { n = "i32", wait = "f32" })
  world:resource("Heard", { sum = "f64" })
end

---Declares a consumer, and returns the list of what `describe` makes of each event.
local function listen(world, describe)
  local heard = require("neap").transient {}
  local function run(ctx)
    for ring in ctx:events "Ring" do
      heard[#heard + 1] = describe and describe(ring, ctx) or ("%d at %d"):format(ring.n, ctx.tick)
    end
  end
  world:system { name = "listen", phase = "pre", consume = { "Ring" }, run = run }
  return heard
end

describe("time", function()
  after_each(support.cleanup)

  it("is ticks times dt, for the world and for ctx, whatever a system's every", function()
    local world, seen = support.world { dt = 0.1, seed = -7 }, {}
    world:system { name = "look", every = 3, run = function(ctx) seen = { ctx.time, world.time } end }
    assert.same({ 0, 0.1, -7 }, { world.time, world.dt, world.seed })
    world.dt = 1
    assert.error_matches(function() world:step(1) end, "a world keeps its dt")
    assert.equal(0.1, world.dt)
    world:step(1000)
    assert.same({ 999 * 0.1, 998 * 0.1, 1000 * 0.1 }, { seen[1], seen[2], world.time })
    local other = support.world { dt = 0.1 }
    other:restore(world:snapshot())
    assert.same({ 100, -7 }, { other.time, other.seed })
  end)
end)

describe("a delayed event", function()
  after_each(support.cleanup)

  it("comes in the first tick whose time reaches its moment, and rounding never makes it late", function()
    for _, dt in ipairs { 1 / 60, 0.1, 0.01, 1 / 3, 7 } do
      for _, start in ipairs { 0, 13, 1e9 } do
        local world = support.world({ dt = dt }):use(declare)
        world:emit("Ring", {}, { after = dt })
        world:step(start + 2)
        local heard, expected = listen(world), {}
        for n = 1, 40 do
          world:emit("Ring", { n = n }, { after = (n - 0.001) * dt })
          world:emit("Ring", { n = n }, { after = tonumber(("%.16g"):format(n * dt)) })
          for _ = 1, 2 do
            expected[#expected + 1] = ("%d at %d"):format(n, world.tick + n)
          end
        end
        world:step(41)
        assert.same(expected, heard)
      end
    end
  end)

  it("is on time with a delay from an f32 field", function()
    local world = support.world({ dt = 0.1 }):use(declare)
    local heard = listen(world)
    world:emit("Ring", {}, { after = world:get(world:spawn { Clock = { wait = 0.3 } }, "Clock").wait })
    world:emit("Ring", { n = 1 }, { after = 0.3000001 })
    world:step(5)
    assert.same({ "0 at 3", "1 at 4" }, heard)
  end)

  it("comes in order of time, and then of emission, as a sorted list would have it", function()
    local world, sent = support.world({ dt = 1 }):use(declare), {}
    local heard = listen(world)
    world:spawn_many(7, { Clock = {} })
    for _, name in ipairs { "first", "second" } do
      world:system {
        name = name,
        with = { "Clock" },
        emit = { "Ring" },
        each = function(_, ctx)
          for _ = 1, ctx.tick <= 10 and 2 or 0 do
            local tenths = ctx:random(60)
            sent[#sent + 1] = { n = #sent + 1, tenths = ctx.tick * 10 + tenths }
            ctx:emit("Ring", { n = #sent }, { after = tenths / 10 })
          end
        end,
      }
    end
    world:step(17)
    table.sort(sent, function(a, b) return a.tenths * 1000 + a.n < b.tenths * 1000 + b.n end)
    for i, ring in ipairs(sent) do
      assert.equal(("%d at %d"):format(ring.n, math.ceil(ring.tenths / 10)), heard[i])
    end
    assert.equal(280, #heard)
  end)

  it("keeps its strings alive, and has its placeholders turned into ids, also from an observer", function()
    local function script(world)
      declare(world)
      local function wind(_, ctx)
        local ring = { who = ctx:spawn {}, text = "at " .. ctx.tick }
        ctx:emit("Ring", ring, { after = 300 })
      end
      world:observe { name = "notice", with = { "Clock" }, emit = { "Ring" }, enter = wind }
      local function begin(ctx)
        if ctx.tick == 1 then wind(ctx:spawn { Clock = {} }, ctx) end
        ctx:emit("Ring", { n = 1, text = "litter " .. ctx.tick })
      end
      world:system { name = "begin", phase = "post", emit = { "Ring" }, run = begin }
    end
    local first = support.world({ dt = 1 }):use(script)
    first:step()
    local second = support.world({ dt = 1 }):use(script)
    second:restore(first:snapshot())
    for _, world in ipairs { first, second } do
      local heard = listen(
        world,
        function(ring, ctx) return ring.n == 0 and { ctx:alive(ring.who), ring.text } or 0 end
      )
      -- A step's events keep their strings, for world:events.
      for _ = 1, 300 do
        world:step()
      end
      assert.is_true(world:stats().strings < 100)
      assert.same({ { true, "at 1" }, { true, "at 1" } }, { unpack(heard, #heard - 1) })
    end
  end)

  it("gives one hash from Lua, parallel and compiled bodies and kernels, on any threads and through a save", function()
    local library, hashes = support.library "timers", {}
    local function wind(e, ctx) ctx:emit("Ring", { n = e.Clock.n, who = e.id }, { after = ctx:random() }) end
    local function echo(ctx, ring)
      ctx.res.Heard.sum = ctx.res.Heard.sum / 2 + ring.n + ctx.time
      if ring.n > 0 then ctx:emit("Ring", { n = ring.n - 1, who = ring.who }, { after = ctx:random() }) end
    end
    for i, kind in ipairs {
      { { each = wind }, { run = echo } },
      { { each = wind, parallel = true }, { run = echo, compile = true } },
      { { each = wind, compile = true }, { kernel = "timers.echo" } },
      { { kernel = "timers.wind" }, { run = echo, thread = "beside" } },
    } do
      hashes[i] = support.deterministic(function(world)
        declare(world)
        world:pack(library)
        world:spawn_many(60, { Clock = {} }, function(e, n) e.Clock.n = n % 3 end)
        world:system(support.merge({ name = "wind", read = { "Clock" }, emit = { "Ring" } }, kind[1]))
        world:system(support.merge({ name = "echo", on = "Ring", write = { "Heard" } }, kind[2]))
      end, 6, { dt = 0.4 })
      assert.equal(hashes[1], hashes[i])
    end
  end)

  it("is part of the hash, with its moment, its values and its order", function()
    local seen = {}
    for _, rings in ipairs {
      {},
      { { 1, 1 } },
      { { 1, 1.001 } },
      { { 2, 1 } },
      { { 1, 1 }, { 2, 1 } },
      { { 2, 1 }, { 1, 1 } },
    } do
      local world = support.world():use(declare)
      for _, ring in ipairs(rings) do
        world:emit("Ring", { n = ring[1] }, { after = ring[2] })
      end
      assert.equal(#rings, world:stats().timers)
      assert.is_nil(seen[world:hash()])
      seen[world:hash()] = true
    end
  end)

  it("is rolled back by a restore, and by a script that fails", function()
    local world = support.world({ dt = 1 }):use(declare)
    local heard = listen(world)
    world:emit("Ring", { n = 1 }, { after = 3 })
    local snapshot, hash = world:snapshot(), world:hash()
    support.fails(function()
      world:use(function()
        world:emit("Ring", { n = 2 }, { after = 1 })
        error "no"
      end)
    end)
    assert.equal(hash, world:hash())
    world:emit("Ring", { n = 3 }, { after = 9 })
    world:step(4)
    world:restore(snapshot)
    world:step(20)
    assert.same({ "1 at 3", "1 at 3" }, heard)
  end)

  it("keeps the time that is left under another dt, through a world that doesn't declare it, and a rename", function()
    local world, path = support.world({ dt = 0.5 }):use(declare), support.folder() .. "/timers.neap"
    world:step(4)
    world:emit("Ring", { n = 5, text = "tea" }, { after = 1.5 })
    world:save(path)
    local out = support.exits(0, "inspect", path)
    support.contains(out, "waiting: 1", "in 1.5 s", '"tea"')
    local bare = support.world { dt = 1 / 60 }
    bare:load(path)
    bare:save(path)
    world = support.world { dt = 0.1 }
    world:event("Bell", { count = { "f64", was = "n" }, text = "string" }, { was = "Ring" })
    local heard
    local function hear(ctx, bell) heard = { ctx.tick, bell.count, bell.text } end
    world:system { name = "hear", on = "Bell", run = hear }
    world:load(path)
    world:step(100)
    assert.same({ 4 + 15, 5, "tea" }, heard)
  end)

  it("refuses a delay that is negative, NaN, infinite or no number, in the same words everywhere", function()
    local world = support.world():use(declare)
    local function wind(ctx) ctx:emit("Ring", nil, { after = ctx.res.Heard.sum }) end
    for _, compile in ipairs { false, true } do
      local spec = { phase = "manual", read = { "Heard" }, emit = { "Ring" }, run = wind, compile = compile }
      world:system(support.merge(spec, { name = tostring(compile) }))
    end
    for _, after in ipairs { -0.5, 0 / 0, math.huge } do
      local text = "after must be a finite number of seconds, 0 or more, not " .. tostring(after)
      world.res.Heard.sum = after
      support.fails(function() world:emit("Ring", nil, { after = after }) end, text)
      local said = support.fails(function() world:run "false" end, "timers_spec.lua", text)
      assert.equal(said:gsub("false", "true"), (support.fails(function() world:run "true" end)))
    end
    support.fails(function() world:emit("Ring", nil, { after = "1" }) end, 'not "1"')
    support.fails(function() world:emit("Ring", nil, 1) end, "as in { after = 0.5 }")
    support.fails(function() world:emit("Ring", nil, { aftr = 1 }) end, 'did you mean "after"')
    support.fails(function() world:emit("Ring", { after = 1 }) end, "a delay goes last")
    world:pack(support.library "timers")
    world:spawn { Clock = {} }
    world:system { name = "wind", kernel = "timers.wind", params = { longest = -1 } }
    support.fails(function() world:step() end, "after must be a finite number of seconds")
    assert.equal(0, world:stats().timers)
  end)

  it("lets unused strings be freed while thousands wait", function()
    local world = support.world():use(declare)
    for _ = 1, 5000 do
      world:emit("Ring", { text = "kept" }, { after = 1e6 })
    end
    local function litter(ctx) ctx:emit("Ring", { text = "litter " .. ctx.tick }) end
    world:system { name = "litter", emit = { "Ring" }, run = litter }
    for _ = 1, 2000 do
      world:step(10)
    end
    assert.is_true(world:stats().strings < 3000)
  end)

  it("keeps a list as it was when sent, with ids for its placeholders", function()
    local function script(world)
      world:event("Call", { guests = { "list", of = "entity" }, words = { "list", of = "string" } })
      world:resource("Seen", { words = { "list", of = "string" } })
      local function send(ctx)
        local words = ctx.res.Seen.words
        words[1] = "word " .. ctx.tick
        ctx:emit("Call", { guests = { ctx:spawn {} }, words = words }, { after = 150 })
      end
      local function hear(ctx, call)
        assert(ctx:alive(call.guests[1]))
        assert(call.words[1] == "word " .. ctx.tick - 150)
      end
      world:system { name = "send", write = { "Seen" }, emit = { "Call" }, run = send }
      world:system { name = "hear", on = "Call", run = hear }
    end
    local _, world = support.deterministic(script, 400, { dt = 1 })
    assert.equal(250, support.planned(world, "hear").runs)
    world:system {
      name = "count",
      on = "Call",
      write = { "Seen" },
      compile = true,
      run = function(ctx, call) ctx.res.Seen.words[2] = call.words[#call.guests] end,
    }
    world:step()
    assert.equal("word 251", world.res.Seen.words[2])
  end)

  it("is refused in a save if its moment is damaged", function()
    local world, path = support.world():use(declare), support.folder() .. "/timers.neap"
    world:emit("Ring", nil, { after = 1 })
    world:save(path)
    local hash = world:hash()
    for _, damage in ipairs { { 4, 9 }, { 5, 0 }, { 5, 2 ^ 63 }, { 6, 0 }, { 6, 2 ^ 50 }, { 7, 2 ^ 63 } } do
      local function edit(tag, content) return tag == "TIME" and files.with_word(content, unpack(damage)) end
      local bad = support.write(path .. ".bad", files.file(files.edit(files.body(path), edit)))
      support.fails(function() world:load(bad) end, "it is damaged", "section TIME")
    end
    assert.equal(hash, world:hash())
  end)

  it("may be further off than any world gets", function()
    local world = support.world():use(declare)
    world:emit("Ring", nil, { after = 1e308 })
    world:step(2 ^ 52)
    world:restore(world:snapshot())
    assert.equal(1, world:stats().timers)
  end)
end)

describe("cancel", function()
  after_each(support.cleanup)

  it("takes -0 for 0", function()
    local world = support.world { dt = 1 }
    world:event("Move", { x = "f32", y = "f64" })
    world:emit("Move", { x = 0, y = tonumber "-0" }, { after = 1 })
    world:emit("Move", { x = 1, y = 0 }, { after = 1 })
    world:cancel("Move", { x = tonumber "-0", y = 0 })
    world:step(1)
    local heard = {}
    for move in world:events "Move" do
      heard[#heard + 1] = move.x
    end
    assert.same({ 1 }, heard)
  end)

  it("takes back the earlier delayed events that match, as a list would, whatever is restored or counted", function()
    for seed = 1, 6 do
      local world = support.world({ dt = 1, seed = seed }):use(declare)
      local heard, handled, expected, waiting = listen(world), require("neap").transient {}, {}, {}
      local function note(ctx, ring) handled[#handled + 1] = ("%d at %d"):format(ring.n, ctx.tick) end
      world:system { name = "note", on = "Ring", run = note }
      local function keep(test)
        local all = waiting
        waiting = {}
        for _, ring in ipairs(all) do
          waiting[#waiting + 1] = test(ring) and ring or nil
        end
      end
      for tick = 1, 150 do
        for _ = 1, world:random(0, 8) do
          local n, text, choice = world:random(1, 12), "t" .. world:random(1, 3), world:random(1, 200)
          if choice > 50 then
            local after = world:random(1, 30)
            world:emit("Ring", { n = n, text = text }, { after = after })
            waiting[#waiting + 1] = { n = n, text = text, at = tick - 1 + after }
          elseif choice == 1 then
            world:cancel "Ring"
            waiting = {}
          else
            text = choice > 15 and text or nil
            world:cancel("Ring", { n = n, text = text })
            keep(function(ring) return ring.n ~= n or text and ring.text ~= text end)
          end
        end
        if tick % (seed * 7) == 0 then
          local hash, snapshot = world:hash(), world:snapshot()
          assert.same({ #waiting, hash }, { world:stats().timers, world:hash() })
          world:cancel "Ring"
          world:restore(snapshot)
          assert.equal(hash, world:hash())
        end
        world:step()
        keep(function(ring)
          expected[#expected + 1] = ring.at == tick and ("%d at %d"):format(ring.n, tick) or nil
          return ring.at > tick
        end)
      end
      assert.is_true(#expected > 50)
      assert.same({ expected, expected }, { heard, handled })
    end
  end)

  it("resets a fuse alike in Lua, parallel and compiled bodies, on any threads and through a save", function()
    local function wind(e, ctx)
      if ctx:random() > 0.2 then return end
      local who = e.Clock.n == 1 and ctx:spawn {} or e.id
      ctx:emit("Ring", { who = who, n = -1000 }, { after = 1 })
      ctx:cancel("Ring", { who = who })
      ctx:cancel("Ring", { who = e.Clock.n > 1e9 and who or nil })
      ctx:emit("Ring", { who = who, n = 1 }, { after = 3 })
    end
    local function hear(ctx, ring) ctx.res.Heard.sum = ctx.res.Heard.sum + ring.n end
    local hashes = {}
    for i, kind in ipairs { { compile = false, parallel = false }, { parallel = true }, { compile = true } } do
      local function script(world)
        declare(world)
        world:system(support.merge({ name = "wind", read = { "Clock" }, emit = { "Ring" }, each = wind }, kind))
        world:system { name = "hear", on = "Ring", write = { "Heard" }, run = hear }
        world:setup(function()
          world:spawn_many(1000, { Clock = {} }, function(e, n) e.Clock.n = n % 100 end)
        end)
      end
      local hash, world = support.deterministic(script, 12, { dt = 1 })
      -- A fuse that is lit in the first 9 ticks burns down if it is left alone for 3: 1000 * 9 * 0.2 * 0.8 ^ 3 = 922.
      assert.near(922, world.res.Heard.sum, 120)
      hashes[i] = hash
    end
    assert.same({ hashes[1], hashes[1] }, { hashes[2], hashes[3] })
  end)

  it("reaches events that are later in the same tick or wait for a `when`, but no plain one", function()
    local world, log = support.world({ dt = 1 }):use(declare), require("neap").transient {}
    local function ring(ctx, event)
      log[#log + 1] = event.n
      ctx:cancel("Ring", { n = event.n + 1 })
    end
    world:system { name = "ring", on = "Ring", when = "Heard.sum == 0", run = ring }
    local heard = listen(world, function(event) return event.n end)
    world:patch("listen", function(spec) spec.when = "Heard.sum == 0" end)
    for n, after in ipairs { 0, 0, 0.5, 0.6, 0.7, 2, 2, 2 } do
      world:emit("Ring", { n = n }, { after = after })
    end
    world:step()
    world.res.Heard.sum = 1
    world:step(2)
    world:cancel("Ring", { n = 6 })
    world.res.Heard.sum = 0
    world:step()
    assert.same({ { 1, 2, 4, 7 }, { 1, 2, 3, 4, 5, 7, 8 } }, { log, heard })
  end)

  it("keeps no more memory for a fuse that is reset for ever", function()
    local world = support.world():use(declare)
    local function reset(ctx)
      ctx:cancel("Ring", { n = ctx.tick - 1 })
      ctx:emit("Ring", { n = ctx.tick }, { after = 1e9 })
    end
    world:system { name = "reset", emit = { "Ring" }, run = reset }
    world:step(100)
    local before = world:stats().memory
    world:step(20000)
    assert.same({ 1, true }, { world:stats().timers, world:stats().memory < before + 50000 })
  end)

  it("says how to use it, in the same words from a compiled body", function()
    local world = support.world():use(declare)
    world:event("Call", { guests = { "list", of = "entity" } })
    local function by_handle(ctx) ctx:cancel(ctx.tick > 0 and 5 or ctx:emit("Ring", nil, { after = 1 })) end
    local function by_list(ctx) ctx:cancel("Call", { guests = { 1 } }) end
    for run, text in pairs { [by_handle] = 'as in ctx:cancel("Explode", { bomb = id })', [by_list] = "Call.guests" } do
      for _, compile in ipairs { false, true } do
        world:system { name = "try", phase = "manual", emit = { "Ring", "Call" }, run = run, compile = compile }
        support.fails(function() world:run "try" end, text)
        world:remove_system "try"
      end
    end
    world:system { name = "try", phase = "manual", run = function(ctx) ctx:cancel "Ring" end }
    support.fails(function() world:run "try" end, "Ring", "emit")
  end)
end)
