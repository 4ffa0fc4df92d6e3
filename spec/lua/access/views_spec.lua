local core = require "spec.support.core"
local support = require "spec.support"
local refuses = core.refuses

describe("a view", function()
  local world, ids
  before_each(function()
    world = core.world()
    ids = core.numbered(world, 2, { Position = {}, Trail = {}, Life = {} })
  end)
  after_each(support.cleanup)

  local MISUSES = {
    { "writing what is only read", function(e) e.Position.x = 1 end, '"bad" writes Position.x', "write = {" },
    { "writing an array that is only read", function(e) e.Trail.x[1] = 1 end, "Trail.x", "write = {" },
    { "an undeclared component", function(e) return e.Link.to end, "Link", "read = {" },
    { "a component that is only matched", function(e) return e.Life.lives end, "Life", "read = {" },
    { "a misspelt component", function(e) return e.Postion.x end, "Postion", '"Position"' },
    { "reading a misspelt field", function(e) return e.Position.z + 1 end, "Position", '"z"' },
    { "writing a misspelt field", function(e) e.Value.m = 1 end, "Value", '"m"' },
    { "storing nil in a number", function(e) e.Value.n = nil end, "Value.n", "number" },
    { "assigning the id", function(e) e.id = 1 end, "id" },
    { "removing a component with nil", function(e) e.Value = nil end, "Value", "command" },
    { "writing a resource that is only read", function(_, ctx) ctx.res.Game.score = 1 end, "Game.score", "write = {" },
    { "an undeclared resource", function(_, ctx) return ctx.res.Wind.x end, "Wind", "read = {" },
    { "an undeclared lookup", function(e, ctx) ctx:get(e.id, "Link") end, "Link", "lookup = {" },
    { "an undeclared has", function(e, ctx) ctx:has(e.id, "Link") end, "Link", "lookup = {" },
    { "writing through a lookup", function(e, ctx) ctx:get(e.id, "Life").lives = 1 end, "Life.lives", "edit = {" },
    { "a misspelt method of ctx", function(_, ctx) ctx:despwan(1) end, "despwan", '"despawn"' },
    { "a dot for a colon", function(_, ctx) ctx.random() end, "colon" },
    { "world:spawn", function() world:spawn {} end, "ctx:spawn" },
    { "world:despawn", function(e) world:despawn(e.id) end, "ctx:despawn" },
    { "world:get", function(e) world:get(e.id, "Value") end, "ctx:get" },
    { "world:random", function() world:random() end, "ctx:random" },
    { "world.res", function() return world.res.Game.score end, "ctx.res" },
    { "world:step", function() world:step() end, "between ticks" },
    { "world:close", function() world:close() end, "between ticks" },
    { "declaring", function() world:component "New" end, "between ticks" },
  }
  for _, misuse in ipairs(MISUSES) do
    it("in a system refuses " .. misuse[1] .. ", at its line", function()
      world:resource("Wind", { x = "f32" })
      world:system {
        name = "bad",
        read = { "Position", "Trail", "Game" },
        write = { "Value" },
        with = { "Life" },
        lookup = { "Life" },
        each = misuse[2],
      }
      core.blames(support.fails(function() world:step() end, 'system "bad"', unpack(misuse, 3)), misuse[2])
      assert.same({ 1, 2 }, core.column(world, "Value"))
    end)
  end

  local function keep_everything()
    local kept
    world:system {
      name = "keep",
      write = { "Value", "Trail", "Game" },
      lookup = { "Position" },
      each = function(e, ctx)
        local found, game = ctx:get(e.id, "Position"), ctx.res.Game
        local value, array = e.Value, e.Trail.x
        kept = {
          function() return e.id end,
          function() return e.Value.n end,
          function() value.n = 1 end,
          function() array[1] = 1 end,
          function() return found.x end,
          function() game.score = 1 end,
          function() ctx:spawn {} end,
          function() ctx:random() end,
          function() ctx:get(1, "Position") end,
        }
      end,
    }
    world:step()
    world:remove_system "keep"
    return kept
  end

  it("or ctx kept past its system is an error between ticks, in other systems and after close", function()
    local kept = keep_everything()
    local function try_all()
      for _, use in ipairs(kept) do
        refuses(use)
      end
    end
    world:despawn(ids[2])
    collectgarbage()
    try_all()
    core.once(world, { write = { "Value", "Game" }, lookup = { "Position" }, each = try_all })
    world:each({ write = { "Value" } }, try_all)
    world:close()
    collectgarbage()
    try_all()
  end)

  it("from get that is kept to the system's next run is an error", function()
    local kept
    world:system {
      name = "keep",
      lookup = { "Value" },
      run = function(ctx)
        kept = kept or ctx:get(ids[2], "Value")
        ctx:despawn(ids[kept.n])
      end,
    }
    world:step()
    support.fails(function() world:step() end, "kept past")
  end)

  it("kept past a loop that ended, or failed, is an error", function()
    local ended, failed
    world:each({ read = { "Value" } }, function(e) ended = e.Value end)
    pcall(world.each, world, { read = { "Position" } }, function(e)
      failed = e.Position
      error "out"
    end)
    refuses(function() return ended.n end, "kept past")
    refuses(function() return failed.x end, "kept past")
  end)

  it("of an optional component is an error on a later row that lacks it", function()
    world:spawn { Value = {}, Copy = { n = 7 } }
    local kept
    support.fails(function()
      world:each({ read = { "Value" }, optional = { "Copy" } }, function(e)
        kept = kept or e.Copy
        return kept.n
      end)
    end, "kept past")
  end)

  it("from get never aliases another, also in a compiled loop", function()
    local wrong = 0
    core.once(world, {
      lookup = { "Value" },
      run = function(ctx)
        for _ = 1, 1000 do
          local a, b = ctx:get(ids[1], "Value"), ctx:get(ids[2], "Value")
          if a.n ~= 1 or b.n ~= 2 then wrong = wrong + 1 end
        end
      end,
    })
    assert.equal(0, wrong)
  end)

  it("sees at once a write made through another view of the row, also in a compiled loop", function()
    core.numbered(world, 1000)
    local wrong = 0
    world:system {
      name = "both",
      write = { "Value" },
      edit = { "Value" },
      each = function(e, ctx)
        local before, other = e.Value.n, ctx:get(e.id, "Value")
        other.n = before + 1
        e.Value.n = e.Value.n + 1
        if other.n ~= before + 2 then wrong = wrong + 1 end
      end,
    }
    world:step(2)
    world:each({ read = { "Value" } }, function(e)
      local before = e.Value.n
      world:set(e.id, "Value", { n = before + 1 })
      if e.Value.n ~= before + 1 then wrong = wrong + 1 end
    end)
    assert.equal(0, wrong)
  end)

  it("works in a coroutine that a system resumes on each row", function()
    local script = coroutine.wrap(function(e, ctx)
      while true do
        e.Value.n = e.Value.n * 10 + ctx.tick
        e, ctx = coroutine.yield()
      end
    end)
    world:system { name = "script", write = { "Value" }, each = function(e, ctx) script(e, ctx) end }
    coroutine.wrap(function() world:step(2) end)()
    assert.same({ 112, 212 }, core.column(world, "Value"))
  end)

  it("can't be carried out of its loop or system by a yield", function()
    world:system { name = "yields", read = { "Value" }, each = function() coroutine.yield() end }
    support.fails(coroutine.wrap(function() world:step() end), "yield")
    support.fails(coroutine.wrap(function() world:each({ read = { "Value" } }, coroutine.yield) end), "yield")
    world:remove_system "yields"
    world:despawn(ids[1])
    assert.equal(1, (world:step()))
  end)

  local HOT = {
    fields = function(e, ctx) e.Position.x = e.Position.x + e.Value.n * ctx.dt + ctx.res.Game.score end,
    arrays = function(e) e.Trail.x[2] = e.Trail.x[1] + #e.Trail.x end,
    get = function(e, ctx) e.Position.x = ctx:get(e.Link.to, "Value").n + ctx:get(e.id, "Value").n end,
    random = function(e, ctx) e.Position.x = ctx:random() + ctx:random(6) end,
  }
  for name, body in pairs(HOT) do
    it("makes no garbage for each row in a hot loop of " .. name, function()
      jit.flush()
      world:spawn_many(20000, { Position = {}, Value = {}, Trail = {}, Link = { to = ids[1] } })
      local reads = { "Value", "Link", "Game" }
      world:system { name = "hot", write = { "Position", "Trail" }, read = reads, lookup = { "Value" }, each = body }
      world:step(20)
      collectgarbage "stop"
      finally(function() collectgarbage "restart" end)
      local before = collectgarbage "count"
      world:step(10)
      local bytes = (collectgarbage "count" - before) * 1024 / 200000
      assert.is_true(bytes < 0.5, bytes .. " bytes a row")
    end)
  end
end)
