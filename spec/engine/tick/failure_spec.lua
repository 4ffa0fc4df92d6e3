local core = require "spec.support.core"
local support = require "spec.support"

local function breaks(e, ctx)
  ctx:spawn { Copy = {} }
  if ctx.tick >= 2 and e.Value.n >= 2 then error "broken" end
end

local function counts(ctx) ctx.res.Game.score = ctx.res.Game.score + 1 end

describe("a failure", function()
  after_each(support.cleanup)

  it("is raised by step, with the file, line, system, tick and entity", function()
    local world = core.world()
    local ids = core.numbered(world, 3)
    world:system { name = "before", run = function(ctx) ctx:spawn { Life = {} } end }
    world:system { name = "breaks", read = { "Value" }, each = breaks }
    world:system { name = "after", write = { "Game" }, run = counts }
    local message = support.fails(function() world:step(5) end, "broken", '"breaks"', "tick 2", "entity " .. ids[2])
    core.blames(message, breaks)
    assert.same({ 1, 1 }, { world.tick, world.res.Game.score })
    assert.same({ 1, 3 }, { world:count { with = { "Life" } }, world:count { with = { "Copy" } } })
    world:enable("breaks", false)
    assert.equal(2, (world:step(2)))
    assert.same({ 3, 3 }, { world.res.Game.score, world:count { with = { "Life" } } })
  end)

  it("under on_error = disable switches the system off, drops its commands and is listed", function()
    local world = core.world { on_error = "disable" }
    core.numbered(world, 3)
    world:system { name = "breaks", read = { "Value" }, each = breaks }
    world:system { name = "after", write = { "Game" }, run = counts }
    world:step(5)
    assert.same({ 5, 5, 3 }, { world.tick, world.res.Game.score, world:count { with = { "Copy" } } })
    local failure = world:failures()[1]
    assert.same({ { system = "breaks", tick = 2, kind = "error", message = failure.message } }, world:failures())
    core.blames(failure.message, breaks)
    world:enable("breaks", true)
    world:step(2)
    assert.same({ 2, 6 }, { #world:failures(), world:failures()[2].tick })
  end)

  it("leaves no placeholder of a dropped spawn behind", function()
    local world = core.world { on_error = "disable" }
    local id = world:spawn { Link = {} }
    world:system {
      name = "breaks",
      write = { "Link" },
      each = function(e, ctx)
        e.Link.to = ctx:spawn {}
        error "broken"
      end,
    }
    world:step()
    assert.same({}, world:get(id, "Link"))
    assert.equal(1, world:count {})
  end)

  it("can be any value, a stack overflow, or raised in a nested loop or a manual run", function()
    local function recurse() return 1 + recurse() end
    local bodies = {
      function() error {} end,
      function() error() end,
      function() error(setmetatable({}, { __tostring = error })) end,
      function() error(("%s long "):rep(10000)) end,
      function() error("no place", 0) end,
      function(ctx)
        ctx:each({ read = { "Value" } }, function() error "nested" end)
      end,
      recurse,
    }
    local world = core.world()
    core.numbered(world, 2)
    for i, body in ipairs(bodies) do
      world:system { name = "s" .. i, phase = "manual", lookup = { "Value" }, run = body }
      support.fails(function() world:run("s" .. i) end, "failure_spec.lua:", ('system "s%d"'):format(i))
      world:spawn {}
    end
    assert.equal(1, (world:step()))
  end)

  for _, on_error in ipairs { "stop", "disable" } do
    it("of a kernel is the first in row order on any threads, under " .. on_error, function()
      local first
      for _, threads in ipairs { 1, 2, 8 } do
        local world = core.probe { threads = threads, on_error = on_error }
        local ids = core.numbered(world, 40000)
        world:system { name = "fails", kernel = "probe.fail", params = { at = 9001 } }
        world:system { name = "sooner", kernel = "probe.fail", params = { at = 1 } }
        local ok, message = pcall(world.step, world)
        assert.equal(on_error == "disable", ok)
        if ok then message = world:failures()[1].message end
        for _, text in ipairs { "100%s wrong at 9001!", '"fails"', 'pack "probe"', "tick 1", "entity " .. ids[9001] } do
          assert.matches(text, message, 1, true)
        end
        assert.matches("^spec/engine/tick/failure_spec.lua:%d+: ", message)
        assert.equal(40000, world:count {})
        assert.equal(threads > 1, world:stats().wakes > 0)
        first = first or world:hash()
        assert.equal(first, world:hash())
      end
    end)
  end

  local function messages(system, options)
    local list = {}
    for i, threads in ipairs { 1, 2, 8 } do
      options.threads = threads
      local world = core.probe(options)
      core.numbered(world, 30000)
      world:system(system)
      list[i] = support.fails(function() world:step() end)
    end
    return list
  end

  it("in a call that takes no row blames no other entity, on any threads", function()
    for _, message in ipairs(messages({ name = "stray", kernel = "probe.stray", params = { at = 9001 } }, {})) do
      assert.equal("9001", message:match "entity (%d+)" or "9001", message)
    end
  end)

  it("for want of ids reads the same on any threads", function()
    local list = messages({ name = "swarm", kernel = "probe.swarm", params = { count = 100 } }, { max_entities = 5e4 })
    assert.matches("out of ids", list[1])
    assert.same({ list[1], list[1], list[1] }, list)
  end)

  local function saves_alike(options, each)
    local saves = {}
    for i, threads in ipairs { 1, 2, 8 } do
      options.threads, options.on_error, options.compile = threads, "disable", false
      local world = core.world(options)
      core.numbered(world, 30000)
      local reduce = { ["Game.score"] = "sum" }
      world:system { name = "breed", parallel = true, read = { "Value" }, reduce = reduce, each = each }
      world:step()
      assert.same({ 1, 0, 30000 }, { #world:failures(), world.res.Game.score, world:count {} })
      local path = support.folder() .. "/world.neap"
      world:save(path)
      saves[i] = support.read(path)
    end
    assert.is_true(saves[1] == saves[2] and saves[1] == saves[3], "the saves differ")
  end

  it("for want of ids drops the run's reductions, though no one batch has too many spawns", function()
    saves_alike({ max_entities = 55000 }, function(_, ctx)
      ctx:reduce("Game.score", 1)
      ctx:spawn {}
    end)
  end)

  it("leaves no trace in a save of the later rows that other threads ran", function()
    saves_alike({}, function(e, ctx)
      if e.Value.n > 1 then return ctx:spawn {} end
      local slow = 0 -- so that other threads get to their rows
      for i = 1, 1e7 do
        slow = slow + i % 3
      end
      error("broken after " .. slow)
    end)
  end)

  it("under on_error = stop lands no command of a system listed after it", function()
    local world = core.probe()
    core.numbered(world, 3)
    world:system { name = "breaks", run = function() error "broken" end }
    world:system { name = "swarm", kernel = "probe.swarm" }
    support.fails(function() world:step() end, "broken")
    assert.equal(3, world:count {})
  end)
end)

describe("a limit", function()
  after_each(support.cleanup)

  it("on entities refuses the spawns past it, and frees up with despawns", function()
    local world = core.world { max_entities = 10 }
    local ids = core.numbered(world, 8)
    local hash = world:hash()
    core.refuses(function() world:spawn_many(3, { Value = {} }) end, "out of ids", "10")
    assert.equal(hash, world:hash())
    world:system { name = "breed", read = { "Value" }, each = function(_, ctx) ctx:spawn {} end }
    support.fails(function() world:step() end, "out of ids", '"breed"', "failure_spec.lua:")
    assert.equal(8, world:count {})
    for i = 1, 3 do
      world:despawn(ids[i])
    end
    world:step()
    assert.equal(10, world:count {})
    core.refuses(function() world:spawn {} end, "out of ids")
  end)

  it("on memory refuses a bulk spawn whole", function()
    local world = core.world { max_memory = 4e6 }
    core.numbered(world, 100)
    local hash = world:hash()
    for _, count in ipairs { 1e7, 2e5 } do
      core.refuses(function() world:spawn_many(count, { Trail = {}, Value = {} }) end, "memory")
      assert.equal(hash, world:hash())
    end
    core.numbered(world, 20000)
    assert.equal(20100, world:count {})
  end)

  it("on memory leaves the world whole wherever in a tick it is met", function()
    local function check_whole(world)
      local ids, wrong = {}, 0
      world:each({ optional = { "Copy", "Trail" } }, function(e)
        ids[#ids + 1] = e.id
        if not world:alive(e.id) or e.Trail and e.Trail.x[1] ~= world:get(e.id, "Copy").n then wrong = wrong + 1 end
      end)
      assert.same({ 0, #ids }, { wrong, world:stats().entities })
      assert.matches("^%x+$", world:hash())
      for _, id in ipairs(ids) do
        world:despawn(id)
      end
      assert.equal(0, world:count {})
    end
    local refused = 0
    for limit = 1, 24 do
      local world = core.probe { max_memory = 6e5 + limit * 61e3, threads = limit % 2 * 3 + 1 }
      core.numbered(world, 300, { Link = {} })
      world:system { name = "breed", kernel = "probe.breed" }
      world:system {
        name = "move",
        read = { "Copy" },
        without = { "Trail" },
        each = function(e, ctx) ctx:add(e.id, "Trail", { x = { e.Copy.n } }) end,
      }
      support.fails(function() world:step(1000) end, "memory")
      local ok, problem = pcall(check_whole, world)
      -- Looking takes a little memory too, and now and then several threads leave none.
      if not ok and not (limit % 2 == 1 and tostring(problem):find "out of memory") then error(problem, 0) end
      refused = refused + (ok and 0 or 1)
    end
    assert.is_true(refused <= 4)
  end)
end)
