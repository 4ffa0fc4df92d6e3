local scripts = require "spec.support.reloading"
local support = require "spec.support"
local fails = support.fails
local script, movers, started = scripts.script, scripts.movers, scripts.started

describe("world:reload and what systems have seen", function()
  after_each(support.cleanup)

  it("shows a new filter every row as news, and an old one only what has changed", function()
    local seen
    local function watcher(world)
      world:system { name = "watch", changed = { "Position" }, each = function() seen = seen + 1 end }
    end
    local world = started(movers)
    for _, expected in ipairs { 3, 1 } do
      seen = 0
      world:set(2, "Position", { x = expected })
      world:reload(script(movers, watcher))
      world:step(2)
      assert.equal(expected, seen)
    end
  end)

  describe("and observers", function()
    local calls
    local function observer(version, keys)
      return function(world)
        local spec = {
          name = "see",
          enter = function(e) calls[#calls + 1] = version .. "+" .. e.id end,
          exit = function(e) calls[#calls + 1] = version .. "-" .. e.id end,
        }
        for key, list in pairs(keys) do
          spec[key] = list
        end
        world:observe(spec)
      end
    end
    local function tags(world)
      world:component "A"
      world:component "B"
    end
    local function calls_of(body)
      calls = {}
      body()
      return table.concat(calls, " ")
    end
    local function reloading(world, ...)
      local new = script(movers, tags, ...)
      return calls_of(function()
        world:reload(new)
        world:step()
      end)
    end
    before_each(function() calls = {} end)

    it("calls none for an entity that goes on matching, and owes each its exit", function()
      local world = started(movers, tags, observer("a", { read = { "Position" } }))
      assert.equal("", reloading(world, observer("b", { read = { "Position" } })))
      assert.equal("", reloading(world, observer("c", { read = { "Position", "Velocity" } })))
      assert.equal("c-1 c-2 c-3", calls_of(function() world:close() end))
    end)

    it("tells the new code what the old had yet to hear", function()
      local world = started(movers, tags, observer("a", { read = { "Position" } }))
      world:spawn { Position = {} }
      world:despawn(2)
      assert.equal("b+4 b-2", reloading(world, observer("b", { read = { "Position" } })))
      world:despawn(3)
      assert.equal("b-3", reloading(world, observer("c", { read = { "Position" }, optional = { "Velocity" } })))
    end)

    it("calls the old exit and the new enter for just those that a new query or rule moves", function()
      local world = started(movers, tags, observer("a", { with = { "A" } }))
      world:add(1, "A")
      world:add(2, "A")
      world:add(2, "B")
      world:add(3, "B")
      world:step()
      assert.equal("a-1 b+3", reloading(world, observer("b", { with = { "B" } })))
      local function rule() world:rule { with = { "A" }, derive = "B" } end
      assert.equal("b-3 c+1", reloading(world, rule, observer("c", { with = { "B" } })))
      assert.equal("c-2 c-1", reloading(world))
      assert.equal("d+2 d+1", reloading(world, observer("d", { with = { "B" } })))
    end)

    it("calls none if the reload fails, and reports an old exit that does", function()
      local world = started(movers, function(world)
        world:observe { name = "see", read = { "Position" }, exit = function() error "leaky" end }
      end)
      fails(function()
        world:reload(script(movers, function() error "typo" end))
      end, "typo")
      assert.matches("failed in the old code: .*leaky", world:reload(movers)[1])
      world:close()
    end)
  end)
end)
