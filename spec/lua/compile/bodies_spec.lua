local compile = require "neap.compile"
local compiling = require "spec.support.compiling"
local states = require "neap.data.state"
local support = require "spec.support"

-- The examples share their bodies, and a cache, so that each body is built once.
local PRICES = { 3, 5, 8 }

local BODIES = {}

BODIES.breed = {
  write = { "Farm" },
  edit = { "Sheep", "by_wool" },
  emit = { "Shorn" },
  reduce = { ["Totals.wool"] = "sum" },
  run = function(ctx)
    local farm = ctx.res.Farm
    for i = 1, ctx:random(2, 6) do
      farm.last = ctx:spawn { Sheep = { wool = ctx:random(50), age = i }, Bell = i % 2 == 0 and { pitch = i } }
      if ctx.tick == farm.fails_at and i == 2 then error("no room for lamb " .. i) end
    end
    for id in ctx:range("by_wool", 30) do
      local sheep = ctx:get(id, "Sheep")
      farm.coins, sheep.wool = farm.coins + PRICES[id % 3 + 1], sheep.wool % 7
      ctx:reduce("Totals.wool", sheep.wool / 3)
      ctx:emit("Shorn", { sheep = id })
    end
    local barest = ctx:first("by_wool", 2) or ctx:first("by_wool", 3)
    if barest then ctx:despawn(barest) end
    while ctx.tick == farm.hangs_at do
      farm.coins = farm.coins + 1
    end
  end,
}

BODIES.audit = {
  consume = { "Shorn" },
  write = { "Farm" },
  edit = { "Flea" },
  run = function(ctx)
    for shorn in ctx:events "Shorn" do
      if ctx:alive(shorn.sheep) then ctx.res.Farm.coins = ctx.res.Farm.coins - 1 end
    end
    local left = ctx:count { with = { "Flea" } }
    ctx:each({ write = { "Flea" }, order = "shuffle" }, function(e)
      left, e.Flea.size = left - 1, e.Flea.size + ctx:random()
      if left > 12 then ctx:despawn(e.id) end
    end)
  end,
}

BODIES.herd = {
  write = { "Sheep", "Farm" },
  optional = { "Bell" },
  edit = { "Sheep", "by_wool" },
  enter = function(e, ctx)
    e.Sheep.wool = e.Sheep.wool + ctx:random(5) + (e.Bell and PRICES[2] or 0)
    if e.id == ctx.res.Farm.refused then error "not one of ours" end
    for _ = 1, e.Sheep.age % 3 do
      ctx:relate(ctx:spawn { Flea = { size = ctx:random(), legs = 6 } }, "ChildOf", e.id)
    end
    local twin = ctx:first("by_wool", e.Sheep.wool)
    if twin and twin ~= e.id then ctx:despawn(twin) end
  end,
  exit = function(e, ctx)
    e.Sheep.wool = e.Sheep.wool + 1
    for _ = 1, e.Bell and e.Bell.pitch or 1 do
      ctx.res.Farm.lost = ctx.res.Farm.lost + e.Sheep.wool * ctx:random() + (ctx:has(e.id, "Sheep") and 100 or 0)
    end
    ctx:each({ write = { "Sheep" } }, function(other) other.Sheep.age = other.Sheep.age + 1 end)
    local heir = ctx:first("by_wool", e.Sheep.wool)
    if heir then ctx:set(heir, "Sheep", { age = 9 }) end
  end,
}

BODIES.bury = {
  read = { "Flea" },
  write = { "Graves" },
  exit = function(e, ctx) ctx.res.Graves.size = ctx.res.Graves.size * 0.5 + e.Flea.size * PRICES[1] end,
}

BODIES.sell = {
  phase = "manual",
  write = { "Farm" },
  run = function(ctx) ctx.res.Farm.coins = ctx.res.Farm.coins + PRICES[3] * ctx:random(ctx.input or 9) end,
}

---@param is_compiled boolean?
---@param changes table<string, table>? more keys for some of the bodies
local function farm(is_compiled, changes)
  return function(world)
    PRICES[1], PRICES[2], PRICES[3] = 3, 5, 8
    world:component("Sheep", { wool = "i32", age = "u8" })
    world:component("Bell", { pitch = "u8" })
    world:component("Flea", { legs = "u8", size = "f64" })
    world:event("Shorn", { sheep = "entity" })
    world:index("by_wool", { key = { "Sheep.wool" }, sorted = true })
    world:resource(
      "Farm",
      { coins = "f64", lost = "f64", last = "entity", refused = "f64", fails_at = "i32", hangs_at = "i32" }
    )
    world:resource("Graves", { size = "f64" })
    world:resource("Totals", { wool = "f64", changes = "i32" })
    for _, name in ipairs { "breed", "audit", "herd", "bury", "sell" } do
      local spec = support.merge({ name = name, compile = is_compiled }, BODIES[name])
      world[spec.run and "system" or "observe"](world, support.merge(spec, (changes or {})[name]))
    end
    world:system {
      name = "notice",
      changed = { "Sheep" },
      write = { "Totals" },
      compile = false,
      each = function(_, ctx) ctx.res.Totals.changes = ctx.res.Totals.changes + 1 end,
    }
  end
end

---Asserts that `drive(world, note, is_compiled)` notes the same things and hashes in Lua as compiled.
---@return table notes
local function agrees(drive, changes, options)
  local notes = {}
  for _, is_compiled in ipairs { false, true } do
    local world, list = support.world(options):use(farm(is_compiled, changes)), {}
    drive(world, function(...) list[#list + 1] = { world:hash(), ... } end, is_compiled)
    notes[is_compiled] = list
  end
  assert.same(notes[false], notes[true])
  return notes[true]
end

describe("a compiled `run` body or observer", function()
  compiling.with_own_cache(setup, teardown)

  it("gives Lua's hash on 1, 2 and 8 threads, and through a save", function()
    local hash, world = support.deterministic(farm(true), 40)
    assert.equal(support.deterministic(farm(false), 40), hash)
    assert.is_true(world.res.Farm.lost > 0 and world.res.Graves.size > 0 and world.res.Totals.wool > 0)
    for name in pairs(BODIES) do
      assert.equal("compiled", support.planned(world, name).body)
    end
  end)

  it("keeps its place among the main thread's systems", function()
    local lua, compiled = support.world():use(farm(false)):plan(), support.world():use(farm(true)):plan()
    for i, entry in ipairs(lua) do
      assert.same({ entry.name, entry.stage, entry.where }, { compiled[i].name, compiled[i].stage, compiled[i].where })
    end
  end)

  it("can be swapped in while commands and notifications wait, and leaves the same state", function()
    local saves = {}
    for i = 1, 2 do
      local world = support.world():use(farm(nil, { breed = { phase = "post" } }))
      world:step(5)
      world:spawn { Sheep = { age = 2 } }
      for name in pairs(i == 2 and BODIES or {}) do
        assert.is_nil(compile.now(states.of(world).named[name]))
      end
      world:step(5)
      saves[i] = support.folder() .. "/farm.neap"
      world:save(saves[i])
    end
    support.contains(support.exits(0, "inspect", unpack(saves)), "the same state")
  end)

  it("is called by world:run, and as an observer is disabled, enabled and removed", function()
    agrees(function(world, note)
      world:step(4)
      note(world:run "sell", world:run "sell", world:run("sell", 1000))
      world:enable("herd", false)
      note(world:step(4))
      world:enable("herd", true)
      note(world:step())
      world:enable("bury", false)
      note(world:remove_system "bury")
      note(world:remove_system "herd")
      note(world:step())
    end)
  end)

  it("goes through a hot reload, with the old code's exits for what no longer matches", function()
    agrees(function(world, note, is_compiled)
      world:step(6)
      world:reload(farm(is_compiled, { herd = { without = { "Bell" } } }))
      note(world:step(6))
    end)
  end)

  it("calls no exit in a world that is collected unclosed", function()
    local script = [[
      local world = require("neap").world { threads = 1 }
      world:component("Lamp", { watts = "u8" })
      world:observe { name = "off", compile = true, read = { "Lamp" }, exit = function() while true do end end }
      world:spawn { Lamp = {} }
      world:step()
      world = nil
      collectgarbage()
    ]]
    support.exits(0, "lua", support.write(support.folder() .. "/lamp.lua", script))
  end)

  it("sees what the system before it has done to a captured table, even to its shape", function()
    agrees(function(world, note)
      local prices = { 4, 6, "7", 9 }
      world:system {
        name = "haggle",
        before = "breed",
        run = function(ctx)
          for i = 1, 3 do
            PRICES[i] = prices[math.min(ctx.tick, 4)]
          end
        end,
      }
      for _ = 1, 6 do
        note(world:step(), world:run "sell")
      end
    end)
  end)

  it("fails with Lua's words, and leaves what Lua leaves", function()
    for _, on_error in ipairs { "stop", "disable" } do
      local notes = agrees(function(world, note)
        world.res.Farm.fails_at, world.res.Farm.refused = 4, 2
        for tick = 1, 8 do
          local ok, problem = pcall(world.step, world)
          note(ok, problem, world:failures())
          if tick == 6 then world.res.Farm.fails_at = 0 end
        end
      end, nil, { on_error = on_error })
      local failures = notes[8][4]
      support.contains(failures[1] and failures[1].message or notes[1][3], '(observer "herd", tick 1, entity 2)')
      support.contains(failures[2] and failures[2].message or notes[5][3], 'lamb 2 (system "breed", tick 4)')
    end
  end)

  it("is stopped at its deadline #nosanitize", function()
    local world = support.world():use(farm(true, { breed = { deadline = 0.1 } }))
    world.res.Farm.hangs_at = 2
    support.fails(function() world:step(3) end, "bodies_spec.lua:", "0.1 s", '(system "breed", tick 2)')
    world.res.Farm.hangs_at = 0
    assert.equal(2, (world:step(2)))
  end)

  it("runs on a named thread, and goes back to that thread's Lua if it must", function()
    agrees(function(world, note)
      note(world:step(10))
      PRICES[1], PRICES[3] = "4", "9"
      note(world:step(10))
    end, { bury = { thread = "yard" }, sell = { phase = "post", thread = "yard" } })
  end)

  it("is swapped in unasked once it is busy", function()
    local world, deadline = support.world { compile = true }, os.time() + 60
    world:use(farm())
    local named = states.of(world).named
    repeat
      world:step(20)
    until named.breed.compiled and named.herd.compiled or os.time() > deadline
    assert.same(
      { "compiled", "compiled" },
      { support.planned(world, "breed").body, support.planned(world, "herd").body }
    )
    local lua = support.world():use(farm(false))
    world:step(5)
    lua:step(world.tick)
    assert.equal(lua:hash(), world:hash())
  end)

  it(
    "sees a captured table as it is now, though ticks changed it and changed it back while it was being copied",
    function()
      local slices, heights = require "neap.compile.slices", {}
      for i = 1, 200 do
        heights[i] = i
      end
      local world = support.world()
      world:resource("Sum", { n = "f64" })
      world:system { name = "sum", write = { "Sum" }, run = function(ctx) ctx.res.Sum.n = heights[ctx.tick] end }
      local state = states.of(world)
      local image = require("neap.compile.kernels").translate(state.named.sum, state.declared.sum.spec).image
      local work, pauses = coroutine.create(function() return image:refresh() end), 0
      while not slices.resume(work, 0) do
        pauses, heights[100] = pauses + 1, -1
      end
      heights[100] = 100
      assert.is_true(pauses > 5 and image:refresh())
      for at = 0, image.used - 1 do
        assert.not_equal(-1, image.cells[at])
      end
    end
  )

  it("is refused if it gives world:run a result", function()
    local spec = { name = "ask", phase = "manual", compile = true, run = function(ctx) return ctx.tick end }
    support.fails(function() support.world():system(spec) end, "bodies_spec.lua:", "returns a result")
  end)

  it("is left out of `neap plan`'s advice if it only reports or has no loop, unless all is asked for", function()
    local script = support.write(
      support.folder() .. "/report.lua",
      [[return function(world)
        world:resource("Score", { n = "f64" })
        world:system { name = "report", read = { "Score" }, run = function() for _ = 1, 3 do collectgarbage() end end }
        world:system { name = "light", write = { "Score" }, run = function(ctx) ctx.res.Score.n = gcinfo() end }
        world:system { name = "work", write = { "Score" }, run = function() for _ = 1, 3 do newproxy() end end }
      end]]
    )
    local brief, all = support.exits(0, "plan", script), support.exits(0, "plan", script, "--all")
    support.contains(brief, "report.lua:5: ")
    assert.is_nil(brief:find "report.lua:[34]: ")
    support.contains(all, "report.lua:3: ", "report.lua:4: ", "report.lua:5: ")
  end)
end)
