local reloading = require "spec.support.reloading"
local support = require "spec.support"
local fails = support.fails
local script, movers, started = reloading.script, reloading.movers, reloading.started
local busy = reloading.busy

describe("world:reload that fails", function()
  after_each(support.cleanup)

  it("keeps the old code and the state when the new can't be declared or planned", function()
    local world, twin = started(busy()), started(busy())
    local function unplanned()
      world:system { name = "s", after = { "nobody" }, run = function() end }
    end
    for message, bad in pairs {
      typo = function() error "typo" end,
      ['unknown component "Nope"'] = function() world:system { name = "s", read = { "Nope" }, run = print } end,
      nobody = unplanned,
      ["world:close can't be used while the world reloads"] = function() world:close() end,
      ["world:reload can't be used while a script declares"] = function() world:reload(movers) end,
    } do
      fails(function()
        world:reload(script(busy "f32", function() world:step(2) end, bad))
      end, message)
      assert.equal(twin.tick, world.tick)
      world:step(2)
      twin:step(2)
      assert.equal(twin:hash(), world:hash())
    end
  end)

  it("changes nothing wherever memory runs out", function()
    local twin, refused, done = started(busy()), 0, 0
    local least, hash = twin:stats().memory, twin:hash()
    for limit = math.floor(least * 1.2), least * 3, 2500 do
      local world = support.world({ max_memory = limit }):use(busy())
      world:step()
      local ok, problem = pcall(world.reload, world, busy())
      if not ok then assert.matches("memory", problem) end
      assert.equal(hash, world:hash())
      refused, done = refused + (ok and 0 or 1), done + (ok and 1 or 0)
      world:close()
      if done == 2 then break end
    end
    assert.is_true(refused > 0 and done > 0)
  end)

  it("refuses what is no script, and a call from a system, a loop or a setup", function()
    local world = started(movers)
    local function reload() world:reload(movers) end
    fails(function() world:reload(5) end, "takes a function(world), or the path of a script, not 5")
    fails(function() world:each({ read = { "Position" } }, reload) end, "inside a loop")
    world:setup(reload)
    fails(function() world:step() end, "sets up")
    world:system { name = "s", run = reload }
    fails(function() world:step() end, 'inside system "s"')
    world:close()
    fails(reload, "closed")
  end)
end)
