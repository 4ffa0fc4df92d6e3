local reloading = require "spec.support.reloading"
local support = require "spec.support"
local script, movers, mover = reloading.script, reloading.movers, reloading.mover
local started, survivors = reloading.started, reloading.survivors

describe("world:reload and what was declared", function()
  after_each(support.cleanup)

  it("keeps what the host and other scripts declared, in their places and with their locals", function()
    local world, runs, closed = support.world(), 0, 0
    local function idle(name)
      return function()
        world:system { name = name, run = function() end }
      end
    end
    world:resource("Input", { keys = { "bool", count = 2 }, x = "f32" })
    local spec = { name = "first", run = function() runs = runs + 1 end }
    world:system(spec)
    spec.name = "reused"
    world:use(script(movers, idle "old", idle "unwanted", mover(1)))
    world:use(function()
      idle "mod"()
      world:patch("move", function(move)
        local inner = move.each
        move.each = function(e) e.Position.y = inner(e) or 5 end
      end)
    end)
    idle "brief"()
    world:remove_system "brief"
    world:remove_system "unwanted"
    world:on_close(function() closed = closed + 1 end)
    local res, input, keys = world.res, world.res.Input, world.res.Input.keys
    world:step()
    for _ = 1, 2 do
      world:reload(script(movers, idle "new", idle "unwanted", mover(10)))
    end
    world:step()
    assert.same({ "first", "new", "move", "mod" }, support.systems(world))
    assert.same({ 2, 0, { x = 11, y = 5 } }, { runs, closed, world:get(1, "Position") })
    keys[2], input.x = true, 3
    assert.same({ true, 3, 3, 2 }, { world.res.Input.keys[2], world.res.Input.x, res.Input.x, #keys })
    world:reload(movers)
    assert.same({ "first", "mod" }, support.systems(world))
    world:close()
    assert.equal(1, closed)
  end)

  it("finds a script beside the calling file, if the working directory has none", function()
    local folder = support.folder()
    local function write(path, text) support.write(folder .. path, ("return function() print %q end"):format(text)) end
    local function play()
      return (select(2, support.execute { "env", "-C", folder, support.program, "lua", "game/main.lua" }))
    end
    support.execute { "mkdir", folder .. "/game" }
    support.write(folder .. "/game/main.lua", 'require("neap").world():reload "rules.lua"')
    write("/game/rules.lua", "beside")
    assert.equal("beside\n", play())
    write("/rules.lua", "here")
    assert.equal("here\n", play())
  end)

  it("replaces a script that was used by its path, with its modules and the scripts that it uses", function()
    local folder, world = support.folder(), support.world()
    local function write(step)
      support.write(folder .. "/step.lua", "return " .. step)
      return support.write(
        folder .. "/rules.lua",
        [[local step, count = require "step", 0
        return function(world)
          world:use "score.lua"
          world:system { name = "add", write = { "Score" }, run = function(ctx)
            count = count + step
            ctx.res.Score.n = count
          end }
        end]]
      )
    end
    support.write(folder .. "/score.lua", 'return function(world) world:resource("Score", { n = "i32" }) end')
    support.fails(function() world:use(folder .. "/none.lua") end, "none.lua", "no such file")
    assert.equal(world, world:use(write(1)))
    local start = world:snapshot()
    world:step(5)
    world:restore(start)
    world:step(2)
    world:reload(write(10))
    world:step()
    assert.equal(12, world.res.Score.n)
    package.loaded.step = nil
  end)

  it("replaces the script that came from the same file", function()
    local function named(file, name)
      return assert(load(("return function(w) w:system { name = %q, run = print } end"):format(name), "@" .. file))()
    end
    local world = support.world():use(named("game.lua", "a")):use(named("mod.lua", "b"))
    world:reload(named("mod.lua", "c"))
    world:reload(named("other.lua", "d"))
    assert.same({ "d", "c" }, support.systems(world))
  end)

  it("remembers only the outcome of what the host does over and over", function()
    local world = started(movers, mover(1))
    local given = setmetatable({}, { __mode = "k" })
    local function noted(body)
      given[body] = true
      return body
    end
    for i = 1, 55 do
      world:patch("move", noted(function(spec) spec.every = i % 7 + 1 end))
      world:system { name = "brief", run = noted(function() return i end) }
      world:remove_system "brief"
      world:setup(noted(function() return i end))
      world:start()
    end
    assert.is_true(survivors(given) <= 3)
    world:reload(script(movers, mover(1)))
    assert.equal(7, world:plan()[1].every)
  end)

  it("keeps systems switched as they were, but for one that failed or that the script now switches", function()
    local function trio(off)
      return function(world)
        world:system { name = "a", run = function() end }
        world:system { name = "b", run = function() end }
        world:system { name = "c", run = function() assert(off) end }
        if off then world:enable(off, false) end
      end
    end
    local world = support.world({ on_error = "disable" }):use(trio())
    local function enabled()
      local plan = world:plan()
      return { plan[1].enabled, plan[2].enabled, plan[3].enabled }
    end
    world:enable("a", false)
    world:step()
    assert.same({ false, true, false }, enabled())
    world:reload(trio "b")
    assert.same({ { false, false, true }, {} }, { enabled(), world:failures() })
    world:reload(trio())
    assert.same({ false, true, true }, enabled())
  end)

  it("runs the setups that have yet to run, and on_load in place of those that have", function()
    local log = {}
    local function logging(name)
      return function(world)
        world:setup(function() log[#log + 1] = "setup " .. name end)
        world:on_load(function() log[#log + 1] = "load " .. name end)
      end
    end
    local world = support.world()
    world:reload(logging "a")
    world:reload(logging "b")
    world:step()
    world:setup(function() log[#log + 1] = "host" end)
    world:reload(logging "c")
    world:step()
    assert.same({ "setup b", "load c", "host" }, log)
    local loaded = support.world():use(logging "d")
    loaded:restore(world:snapshot())
    loaded:reload(logging "e")
    loaded:step()
    assert.same({ "load d", "load e" }, { unpack(log, 4) })
  end)

  it("keeps the world's options and params", function()
    local function paced(world)
      local count = world:param("count", 1)
      world:resource("R", { n = "f64" })
      world:system { name = "s", write = { "R" }, run = function(ctx) ctx.res.R.n = count + ctx.dt end }
    end
    local world = support.world({ dt = 0.5, params = { count = "7" }, threads = 3 }):use(paced)
    assert.equal(0, world:advance(0.25))
    world:reload(paced)
    assert.equal(1, world:advance(0.25))
    assert.same({ 7.5, 3 }, { world.res.R.n, world:stats().threads })
  end)
end)
