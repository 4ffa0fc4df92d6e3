local served = require "spec.support.served"
local support = require "spec.support"

describe("steering a served world #native", function()
  after_each(served.cleanup)

  local function save(client, from, to) support.write(client.path, served.herd_with(from, to)) end

  it("runs, pauses and steps, to the hash of a run that nobody watched", function()
    for _, threads in ipairs { "1", "2", "8" } do
      local client = served.script(served.HERD, "--threads", threads, "--speed", "20")
      assert.equal(3, client:step(3).tick)
      assert.is_true(client:post("run").running)
      client:await(function(state)
        client:frame { width = 64, height = 64, selected = 1 }
        client:get("pick", { x = 10, y = 0, radius = 1 })
        client:get("entities", { filter = "Cow" })
        client:get "plan"
        return state.tick > 40
      end)
      local tick = client:post("pause").tick
      client:get("blame", { id = 1, component = "Cow", field = "fed" })
      client:bytes "save.neap"
      assert.equal(tick + 5, client:step(5).tick)
      assert.equal(served.hash_of(client.path, tick + 5), client:hash())
    end
  end)

  it("runs no faster than its speed", function()
    local client, began = served.script(served.HERD), require("socket").gettime()
    assert.equal(2, client:post("speed", { speed = 2 }).speed)
    client:post "run"
    local tick = client:await(function(state) return state.tick > 10 end).tick
    assert.is_true(tick <= 120 * (require("socket").gettime() - began) + 1)
    support.fails(function() client:post("speed", { speed = -1 }) end, "400", "speed must")
  end)

  it("steps a system at a time, and can be read and edited in between", function()
    local client = served.script(served.HERD)
    assert.equal("blow", client:post("next").within)
    assert.equal("0", client:fields(1)["Position.y"])
    assert.equal("walk", client:post("next").within)
    assert.equal("1", client:fields(1)["Position.y"])
    assert.equal(20, client:frame({ width = 50, height = 50 }).drawn)
    assert.equal(3, #client:get("plan").systems)
    support.fails(function() client:hash() end, "409", "tick 1 is paused")
    local state = client:post "step"
    assert.same({ 1 }, { state.tick, state.within })
    assert.equal(served.hash_of(client.path, 1), client:hash())
    client:post "next"
    client:post("set", { id = 1, component = "Position", field = "y", value = "50" })
    assert.equal(2, client:post("enable", { system = "walk", on = false }).tick)
    client:step(3)
    assert.equal("51", client:fields(1)["Position.y"])
    client:seek(0)
    client:seek(4)
    assert.equal("51", client:fields(1)["Position.y"])
    client:post "next"
    assert.equal("", client:stop())
  end)

  it("lists the params, applies one at once, and restarts with them and a seed", function()
    local client = served.script(served.HERD, "--set", "count=5")
    assert.same({
      { name = "pace", type = "number", value = 1, default = 1, min = 0, max = 10, step = 0.5 },
      { name = "count", type = "number", value = 5, default = 20, min = 1 },
      { name = "mood", type = "string", value = "calm", default = "calm", choices = { "calm", "wild" } },
    }, client:get("outline").params)
    client:step(2)
    local hash = client:hash()
    assert.equal(5, client:post("param", { name = "pace", value = 4 }).entities)
    assert.equal(hash, client:hash())
    client:step(1)
    assert.equal("6", client:fields(1)["Position.y"])
    support.fails(function() client:post("param", { name = "pace", value = 11 }) end, "from 0 to 10, not 11")
    support.fails(function() client:post("param", { name = "mod", value = 1 }) end, 'did you mean "mood"')
    local state = client:post("restart", { seed = 7, params = { count = 8 } })
    assert.same({ 0, 7, 8, 0 }, { state.tick, state.seed, state.entities, state.history.last })
    client:step(30)
    assert.equal(served.hash_of(client.path, 30, "--seed", "7", "--set", "pace=4", "--set", "count=8"), client:hash())
  end)

  it("restarts a module's variables too, and without a param that the script has dropped", function()
    local client = served.script "return function() end"
    local script = [[local counter = require "counter"
      return function(world) %s world:system { name = "count", run = function() counter.n = counter.n + 1 end } end]]
    support.write(client.path:gsub("sim%.lua", "counter.lua"), "return { n = 0 }")
    support.write(client.path, script:format 'world:param("old", 1)')
    client:await(function(state) return state.notes[1] end)
    client:post("param", { name = "old", value = 2 })
    client:step(5)
    support.write(client.path, script:format "")
    client:await(function(state) return state.notes[2] end)
    assert.same({}, client:get("outline").params)
    assert.is_true(client:post("restart").started)
    client:step(3)
    assert.equal(served.hash_of(client.path, 3), client:hash())
  end)

  it("reloads a saved script, and shows an error with its line while the world stays", function()
    local client = served.script(served.HERD)
    client:step(2)
    save(client, "y + pace", "y + + pace")
    local problem = client:await(function(state) return state.problem end).problem
    assert.same({ "load", client.path, 25 }, { problem.kind, problem.file, problem.line })
    support.contains(problem.excerpt[4].text, "+ + pace")
    client:post "dismiss"
    assert.equal(3, client:step(1).tick)
    save(client, "y + pace", "y + 100")
    assert.equal("reloaded after tick 3", client:await(function(state) return state.notes[1] end).notes[1].text)
    assert.equal(20, client:step(1).entities)
    assert.equal("103", client:fields(1)["Position.y"])
  end)

  it("goes back to the old code when the new fails in a tick", function()
    local client = served.script(served.HERD)
    client:step(2)
    save(client, "y + pace", "y + pace.oops")
    client:await(function(state) return state.notes[1] end)
    local state = client:step(1)
    assert.same({ "tick", 25, 2 }, { state.problem.kind, state.problem.line, state.tick })
    client:post "dismiss"
    support.fails(function() client:post("param", { name = "pace", value = 2 }) end, "409", "has failed")
    client:step(3)
    local old = support.folder() .. "/old.lua"
    support.write(old, served.HERD)
    assert.equal(served.hash_of(old, 5), client:hash())
    save(client, "y + pace", "y + 10 * pace")
    client:await(function(now) return now.notes[3] end)
    client:post("param", { name = "pace", value = 2 })
    client:step(1)
    assert.equal("25", client:fields(1)["Position.y"])
  end)

  it("pauses at a failed tick or a stop, and can rewind from there", function()
    local troubles = 'if ctx.tick == 4 then ctx:stop() end assert(ctx.tick < 9, "too late") if ctx.tick % 25'
    local client = served.script(served.herd_with("if ctx.tick % 25", troubles), "--speed", "max")
    client:post "run"
    assert.equal(4, client:await(function(state) return state.stopped end).tick)
    client:post "run"
    local failed = client:await(function(state) return state.problem end)
    assert.same({ 8, false, 31 }, { failed.tick, failed.running, failed.problem.line })
    assert.is_nil(client:seek(8).problem)
    assert.equal("8", client:fields(1)["Position.y"])
  end)

  it("waits for a script that doesn't load", function()
    local client = served.script "return function(world)\n  world:component()\nend"
    local state = client:get "state"
    assert.same({ false, 2 }, { state.started, state.problem.line })
    assert.same({}, client:get("entities").rows)
    assert.same({}, client:get("metrics").ticks)
    support.fails(function() client:post "step" end, "409")
    support.write(client.path, served.HERD)
    assert.is_nil(client:await(function(now) return now.started end).problem)
    assert.equal(1, client:step(1).tick)
  end)
end)

describe("world:param", function()
  after_each(support.cleanup)

  it("takes only values within its range or among its choices", function()
    local world = support.world { params = { rate = "3", size = "2", kind = "c" } }
    assert.equal(3, world:param("rate", 1, { min = 0, max = 3, step = 2 }))
    assert.equal(2, world:param("size", nil, { choices = { 1, 2 } }))
    support.fails(function() world:param("rate", 1, { max = 2 }) end, 'the param "rate" must be at most 2, not 3')
    support.fails(function() world:param("kind", "a", { choices = { "a", "b" } }) end, 'one of "a", "b", not "c"')
  end)

  it("refuses options that make no sense", function()
    local world = support.world()
    local function refuses(default, options, ...)
      support.fails(function() world:param("p", default, options) end, ...)
    end
    refuses(5, { min = 0, max = 1 }, "the default", "from 0 to 1")
    refuses(1, { min = 2, max = 0 }, "min must be at most max")
    refuses(1, { step = 0 }, "step above 0")
    refuses(1, { mn = 0 }, 'did you mean "min"')
    refuses("a", { min = 0 }, "are for a number")
    refuses(1, { choices = {} }, "choices must list")
    refuses(1, { choices = { 1 }, max = 1 }, "take no min")
  end)
end)
