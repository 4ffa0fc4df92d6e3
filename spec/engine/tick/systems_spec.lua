local core = require "spec.support.core"
local support = require "spec.support"
local refuses = core.refuses

local function idle() end

describe("a system", function()
  local world
  before_each(function() world = core.world { dt = 0.125 } end)
  after_each(support.cleanup)

  local function ticks_of(spec)
    local ticks = {}
    spec.run = function(ctx) ticks[#ticks + 1] = ctx.tick end
    world:system(spec)
    return ticks
  end

  it("matches by read, write, with, without and optional, also tables made later", function()
    local seen = {}
    world:system {
      name = "match",
      read = { "Value" },
      with = { "Life" },
      without = { "Frozen" },
      optional = { "Copy" },
      each = function(e) seen[e.Value.n] = e.Copy and e.Copy.n or "none" end,
    }
    world:step()
    world:spawn { Value = { n = 1 }, Life = {} }
    world:spawn { Value = { n = 2 }, Life = {}, Copy = { n = 7 } }
    world:spawn { Value = { n = 3 }, Life = {}, Frozen = true }
    world:spawn { Value = { n = 4 } }
    world:spawn { Life = {} }
    world:step()
    assert.same({ "none", 7 }, seen)
  end)

  it("is refused where it is declared wrongly, and leaves no trace", function()
    local function refused(spec, ...)
      spec.name = "s"
      refuses(function() world:system(spec) end, '"s"', ...)
    end
    refused({ each = idle, wirte = {} }, "wirte", '"write"')
    refused({ each = idle, read = { "Postion" } }, "Postion", '"Position"')
    refused({ each = idle, read = "Position" }, "read")
    refused({ each = idle, read = { Position = true } }, "list")
    refused({ each = idle, with = { "Game" } }, "Game", "resource")
    refused({ each = idle, read = { "Life" }, without = { "Life" } }, "Life", "without")
    refused({ each = idle, write = { "Life" }, lookup = { "Life" } }, "edit", "second component")
    refused({ run = idle, read = { "Life" } }, "Life", "lookup")
    refused({}, "body")
    refused({ each = idle, run = idle }, "one body")
    refused({ run = idle, every = 0 }, "every")
    refused({ run = idle, params = { rate = 1 } }, "kernel")
    refused({ run = idle, when = "Game.runing" }, "runing", "running")
    refused({ run = idle, when = "Life.lives" }, "Life", "resource")
    refused({ run = idle, when = "Game.score == high" }, "high")
    refused({ run = idle, when = "Game.running and Game.score" }, "when", "give a list")
    refused({ run = idle, when = { "Game.running", "Game.scor > 0" } }, "scor", "score")
    refused({ run = idle, when = function() end }, "when is a condition")
    refused({ run = idle, phase = "manual", every = 2 }, "manual")
    refuses(function() world:system { run = idle } end, "name")
    assert.same({}, world:plan())
  end)

  it("with every = 3 runs on ticks divisible by 3, and its dt adds up to the same time", function()
    local slow, fast, ticks = 0, 0, ticks_of { name = "ticks", every = 250 }
    world:system { name = "slow", every = 3, run = function(ctx) slow = slow + ctx.dt end }
    world:system { name = "fast", run = function(ctx) fast = fast + ctx.dt end }
    world:step(600)
    assert.same({ 75, 75 }, { slow, fast })
    assert.same({ 250, 500 }, ticks)
  end)

  it("with when runs while the test passes, as the systems before it left the field", function()
    world:resource("Sky", { mode = { "enum", "day", "night" } })
    world:system {
      name = "rule",
      write = { "Game", "Sky" },
      run = function(ctx)
        ctx.res.Game.running, ctx.res.Game.score = ctx.tick % 2 == 0, ctx.tick
        ctx.res.Sky.mode = ctx.tick == 3 and "night" or "day"
      end,
    }
    local expected, got =
      {
        ["Game.running"] = { 2, 4 },
        ["not Game.running"] = { 1, 3 },
        ["Sky.mode == night"] = { 3 },
        ["Sky.mode ~= night"] = { 1, 2, 4 },
        ["Game.score >= 3"] = { 3, 4 },
        ["Game.score < 2"] = { 1 },
      }, {}
    for test in pairs(expected) do
      got[test] = ticks_of { name = test, when = test }
    end
    local both = ticks_of { name = "both", when = { "Game.score > 1", "Sky.mode == day" } }
    world:step(4)
    assert.same(expected, got)
    assert.same({ 2, 4 }, both)
    assert.equal("Game.score > 1 and Sky.mode == day", support.planned(world, "both").when)
  end)

  it("can be switched off and on, removed, and declared again between ticks", function()
    local ticks = ticks_of { name = "s" }
    world:step()
    world:enable("s", false)
    world:step()
    world:enable("s", true)
    world:step()
    world:remove_system "s"
    world:step()
    refuses(function() world:enable("s", true) end, '"s"')
    refuses(function() world:remove_system "s" end, '"s"')
    local again = ticks_of { name = "s" }
    world:step()
    assert.same({ { 1, 3 }, { 5 } }, { ticks, again })
  end)

  it("stops the run after the tick, and a later step goes on", function()
    world:system { name = "stop", phase = "pre", every = 3, run = function(ctx) ctx:stop() end }
    local ticks = ticks_of { name = "later" }
    assert.same({ 3, true }, { world:step(10) })
    assert.same({ 2, false }, { world:step(2) })
    assert.same({ 1, 2, 3, 4, 5 }, ticks)
  end)

  it("that is manual runs when asked, with input, syncs and leaves the tick alone", function()
    world:system {
      name = "make",
      phase = "manual",
      run = function(ctx)
        ctx:spawn { Value = { n = ctx.input.n } }
        return "made"
      end,
    }
    world:system {
      name = "add",
      phase = "manual",
      write = { "Value" },
      each = function(e, ctx) e.Value.n = ctx.input end,
    }
    world:step()
    assert.equal("made", world:run("make", { n = 4 }))
    assert.same({ 4 }, core.column(world, "Value"))
    world:run("add", 6)
    assert.same({ 6 }, core.column(world, "Value"))
    assert.equal(1, world.tick)
    ticks_of { name = "ticking" }
    refuses(function() world:run "ticking" end, "manual")
    refuses(function() world:run "maek" end, "maek", "make")
  end)

  it("that is manual and only reads changes nothing", function()
    world:system {
      name = "peek",
      phase = "manual",
      lookup = { "Value" },
      run = function(ctx) return ctx:count { with = { "Value" } } + math.floor(ctx:random()) end,
    }
    core.numbered(world, 3)
    local hash = world:hash()
    assert.equal(3, world:run "peek")
    assert.equal(hash, world:hash())
  end)

  it("looks up other entities, with nil for the dead and the absent", function()
    local ids, bare, got = core.numbered(world, 2), world:spawn {}, {}
    world:despawn(ids[1])
    core.once(world, {
      lookup = { "Value" },
      run = function(ctx)
        for i, id in ipairs { ids[1], ids[2], bare } do
          local value = ctx:get(id, "Value")
          got[i] = { ctx:alive(id), ctx:has(id, "Value"), value and value.n }
        end
      end,
    })
    assert.same({ { false, false }, { true, true, 2 }, { true, false } }, got)
  end)

  it("that edits writes at once, and loses at once the entities that it despawns", function()
    local ids, visited = core.numbered(world, 4, { Link = {} }), {}
    for i, prey in ipairs { 2, 1, 2, 1 } do
      world:set(ids[i], "Link", { to = ids[prey] })
    end
    world:system {
      name = "eat",
      read = { "Link" },
      edit = { "Value" },
      each = function(e, ctx)
        visited[#visited + 1] = e.id
        local prey, own = ctx:get(e.Link.to, "Value"), ctx:get(e.id, "Value")
        if not prey then return end
        own.n = own.n + prey.n
        ctx:despawn(e.Link.to)
      end,
    }
    world:step()
    assert.same({ ids[1], ids[3], ids[4] }, visited)
    assert.same({ { n = 3 }, { n = 7 } }, { world:get(ids[3], "Value"), world:get(ids[4], "Value") })
    assert.equal(2, world:count {})
  end)

  it("with a run body loops over and counts what it declared, and nothing else", function()
    core.numbered(world, 3, { Copy = {} })
    core.once(world, {
      lookup = { "Value" },
      edit = { "Copy" },
      run = function(ctx)
        ctx:each({ read = { "Value" }, write = { "Copy" } }, function(e)
          e.Copy.n = e.Value.n * 10
          if e.Value.n == 3 then ctx:despawn(e.id) end
        end)
        ctx:spawn { Copy = { n = ctx:count { with = { "Copy" } } } }
        refuses(function() ctx:each({ write = { "Value" } }, idle) end, "Value", "edit")
        refuses(function() ctx:count { with = { "Life" } } end, "Life", "lookup")
      end,
    })
    assert.same({ 2, 10, 20 }, core.column(world, "Copy"))
  end)

  it("never repeats a draw when it loops over an entity twice, or is run by hand twice", function()
    core.numbered(world, 2)
    local seen, count = {}, 0
    local function draw(_, ctx)
      local number = ctx:random()
      count, seen[number] = count + (seen[number] and 0 or 1), true
    end
    world:system {
      name = "twice",
      phase = "manual",
      edit = { "Value" },
      run = function(ctx)
        draw(nil, ctx)
        ctx:each({ read = { "Value" } }, draw)
        ctx:each({ read = { "Value" } }, draw)
        draw(nil, ctx)
      end,
    }
    world:run "twice"
    world:run "twice"
    assert.equal(12, count)
  end)

  it("draws random numbers keyed on seed, tick, name, entity and draw, and on nothing else", function()
    local function draws(seed, name, disturb)
      local other, list = core.world { seed = seed }, {}
      local ids = core.numbered(other, 2)
      if disturb then
        other:add(ids[2], "Frozen")
        other:random()
        other:system { name = "noise", run = function(ctx) ctx:random() end }
      end
      other:system {
        name = name,
        read = { "Value" },
        each = function(e, ctx)
          local at = ctx.tick * 4 + e.Value.n * 2 - 5
          list[at] = ctx:random()
          list[at + 1] = ctx:random()
        end,
      }
      other:step(2)
      return list
    end
    assert.same(draws(1, "a"), draws(1, "a", true))
    local seen = {}
    for _, list in ipairs { draws(1, "a"), draws(2, "a"), draws(1, "b") } do
      for i = 1, 8 do
        assert.is_nil(seen[list[i]])
        seen[list[i]] = true
      end
    end
  end)
end)

describe("a component under both write and optional", function()
  after_each(support.cleanup)

  it("is refused, in a system and in a loop", function()
    local world = core.world()
    local both = { write = { "Value" }, optional = { "Value" } }
    support.fails(function() world:each(both, print) end, "both write and optional")
    both.name, both.each = "both", print
    support.fails(function() world:system(both) end, "both write and optional", "edit")
  end)
end)

describe("a body with more branches than a trace can hold", function()
  after_each(support.cleanup)

  it("runs, wherever among its calls to the core the trace gives out", function()
    local world = support.world()
    world:component("Sum", { n = "u32" })
    world:spawn_many(300, { Sum = {} })
    local source = "return function(e, ctx) local id, n = e.id, 0 %s%s e.Sum.n = n end"
    local branch, call = "n = n + id if n < 0 then return end ", "if not ctx:alive(id) then return end "
    for count = 470, 475 do
      local body = assert(load(source:format(branch:rep(count), call:rep(40))))()
      world:system { name = "long" .. count, write = { "Sum" }, each = body }
    end
    world:step(3)
    assert.equal(475, world:get(1, "Sum").n)
  end)
end)
