local support = require "spec.support"
local fails = support.fails

local NAMES = { "A", "B", "C" }

---`sparse` has a letter for each of A, B and C that is sparse.
local function declare(world, sparse)
  for _, name in ipairs(NAMES) do
    world:component(name, { n = "i32" }, { sparse = (sparse or ""):find(name) ~= nil })
  end
  world:component("Seen", { times = "i32", sum = "i32" })
  return world
end

local function tally(e)
  e.Seen.times = e.Seen.times + 1
  e.Seen.sum = e.Seen.sum + (e.A and e.A.n or 0) + (e.B and e.B.n or 0)
end

local function populate(world, count)
  local ids = {}
  for i = 1, count do
    local parts = { Seen = {} }
    for at, name in ipairs(NAMES) do
      parts[name] = world:random() < 0.5 and { n = at * 1000 + i % 1000 } or nil
    end
    ids[i] = world:spawn(parts)
  end
  return ids
end

local function n_of(world, id, name) return world:has(id, name) and world:get(id, name).n or 0 end

---A system that lists the ids that it visits. The function returned steps, and gives them in order.
local function listener(world, spec)
  local heard
  spec.name, spec.each = spec.name or "listen", function(e) table.insert(heard, e.id) end
  world:system(spec)
  return function()
    heard = {}
    world:step()
    table.sort(heard)
    return heard
  end
end

local WAYS = { { 1, {} }, { 2, { parallel = true } }, { 8, { compile = true } } }

describe("any", function()
  after_each(support.cleanup)

  it("matches the rows with at least one, wherever they are stored and in every kind of body", function()
    for _, sparse in ipairs { "", "A", "AB", "BC" } do
      for _, way in ipairs(WAYS) do
        local world = declare(support.world { threads = way[1] }, sparse)
        local ids, matches = populate(world, 1500), 0
        local query = { any = { "A", "B" }, without = { "C" } }
        world:system(support.merge(support.merge({ name = "tally", write = { "Seen" }, each = tally }, query), way[2]))
        world:step()
        for _, id in ipairs(ids) do
          local sum = world:has(id, "C") and 0 or n_of(world, id, "A") + n_of(world, id, "B")
          local seen = world:get(id, "Seen")
          assert(seen.sum == sum and seen.times == (sum > 0 and 1 or 0), sparse)
          matches = matches + seen.times
        end
        assert.equal(matches, world:count(query))
        world:each(query, function(e) matches = matches - ((e.A or e.B) and 1 or 0) end)
        assert.equal(0, matches)
        assert.equal(
          world:count { with = { "C" } } - world:count { with = { "C" }, without = { "A", "B" } },
          world:count { with = { "C" }, any = { "A", "B" } }
        )
      end
    end
  end)

  it("narrows ctx:each, ctx:count and an index", function()
    for _, compile in ipairs { false, true } do
      local world = declare(support.world(), "B")
      local ids =
        { world:spawn { A = { n = 1 }, C = {} }, world:spawn { B = { n = 20 }, C = {} }, world:spawn { C = {} } }
      world:index("armed", { key = "C.n", any = { "A", "B" } })
      world:resource("Total", { n = "i32" })
      world:system {
        name = "sum",
        write = { "Total" },
        lookup = { "A", "B", "armed" },
        compile = compile,
        run = function(ctx)
          local total = ctx:count { any = { "A", "B" } } * 100
          ctx:each({ any = { "A", "B" } }, function(e) total = total + (e.A and e.A.n or e.B.n) end)
          for _ in ctx:find("armed", 0) do
            total = total + 1000
          end
          ctx.res.Total.n = total
        end,
      }
      world:step()
      assert.equal(2221, world.res.Total.n)
      world:add(ids[3], "B", { n = 5 })
      world:step()
      assert.equal(3326, world.res.Total.n)
    end
  end)

  it("judges an entity of spawn_now", function()
    local world = declare(support.world(), "B")
    local function count(ctx)
      for _, name in ipairs(NAMES) do
        ctx:spawn_now { [name] = {} }
      end
      return ctx:count { any = { "A", "B" } }
    end
    world:system { name = "count", phase = "manual", edit = { "A", "B" }, run = count }
    assert.equal(2, world:run "count")
  end)

  it("has an observer told of the first to come and the last to go", function()
    for _, sparse in ipairs { "", "B", "AB" } do
      local world, told = declare(support.world(), sparse), {}
      world:observe {
        name = "watch",
        any = { "A", "B" },
        enter = function(e) table.insert(told, "enter " .. e.A.n) end,
        exit = function(e) table.insert(told, "exit " .. tostring(e.A) .. " " .. e.B.n) end,
      }
      local id = world:spawn { C = {} }
      for _, change in ipairs {
        { "add", "A", { n = 1 } },
        { "add", "B", { n = 2 } },
        { "remove", "A" },
        { "remove", "B" },
      } do
        world[change[1]](world, id, change[2], change[3])
        world:step()
      end
      assert.same({ "enter 1", "exit nil 2" }, told)
    end
  end)

  it("narrows a kernel's system, and is in the plan", function()
    local world = declare(support.world(), "B")
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:system { name = "move", kernel = "motion.integrate", any = { "A", "B" } }
    local moved = {}
    for i, name in ipairs(NAMES) do
      moved[i] = world:spawn { Position = {}, Velocity = { x = 1 }, [name] = {} }
    end
    world:step()
    for i, id in ipairs(moved) do
      moved[i] = world:get(id, "Position").x > 0
    end
    assert.same({ true, true, false }, moved)
    local uses = support.planned(world, "move").uses
    assert.same({ { "A", "B" } }, { uses.any, uses.optional })
  end)

  it("is refused where it can't work", function()
    local world = declare(support.world())
    fails(function() listener(world, { any = { "A", "B" }, write = { "A" } }) end, "both write and any")
    fails(function() listener(world, { any = { "A", "Bb" } }) end, "any: ", "Bb")
    fails(function() world:system { name = "s", any = { "A" }, run = print } end, "can't be under any")
    fails(function() world:each({ any = { "A" }, write = { "A" } }, print) end, "both write and any")
  end)
end)

describe("removed", function()
  after_each(support.cleanup)

  it("matches the living rows that lost it and still lack it, once", function()
    for _, sparse in ipairs { "", "A" } do
      local world, ids = declare(support.world(), sparse), {}
      for i = 1, 6 do
        ids[i] = world:spawn { A = i < 6 and {} or nil, B = {} }
      end
      world:remove(ids[1], "A")
      local step = listener(world, { removed = { "A" } })
      for i = 2, 4 do
        world:remove(ids[i], "A")
      end
      world:add(ids[3], "A")
      world:despawn(ids[4])
      world:spawn { B = {} }
      world:despawn(ids[5])
      world:add(ids[6], "A")
      world:remove(ids[6], "A")
      world:add(ids[2], "C")
      assert.same({ ids[2], ids[6] }, step())
      assert.same({}, step())
    end
  end)

  it("hears of what a rule or `within` takes, but not of a command that they overrule", function()
    for _, sparse in ipairs { false, true } do
      local world = declare(support.world())
      world:component("Derived", {}, { sparse = sparse })
      world:component("Inner", {}, { within = "B", sparse = sparse })
      world:rule { with = { "A" }, derive = "Derived" }
      local a, b, c = world:spawn { A = {} }, world:spawn { B = {}, Inner = true }, world:spawn { C = {} }
      local step = listener(world, { removed = { "Derived", "Inner" }, phase = "post" })
      world:system {
        name = "change",
        run = function(ctx)
          ctx:remove(a, "A")
          ctx:remove(b, "B")
          ctx:add(c, "Inner")
          ctx:add(c, "Derived")
        end,
      }
      assert.same({ a, b }, step())
      world:remove_system "change"
      world:add(c, "A")
      world:remove(c, "A")
      assert.same({ c }, step())
    end
  end)

  it("agrees with a model, beside `changed`, however the commands are applied and in every kind of body", function()
    for _, sparse in ipairs { "", "A", "B" } do
      for _, way in ipairs(WAYS) do
        local world = declare(support.world { threads = way[1] }, sparse)
        local ids = populate(world, 3000)
        world:spawn_many(20000, { A = {}, Seen = {} }, function(e) ids[#ids + 1] = e.id end)
        local filters =
          { name = "tally", phase = "post", removed = { "A", "B" }, changed = { "B" }, write = { "Seen" } }
        world:system(support.merge(support.merge(filters, { each = tally }), way[2]))
        world:system {
          name = "strip",
          with = { "A" },
          parallel = way[1] > 1 or nil,
          each = function(e, ctx)
            if ctx.tick == 3 or e.id % 3 == ctx.tick then ctx:remove(e.id, "A") end
          end,
        }
        local expected, had = {}, {}
        for tick = 1, 4 do
          local news = {}
          for i, id in ipairs(ids) do
            had[i] = world:has(id, "A")
            if world:has(id, "B") and (tick == 1 or i % 5 == tick) then
              news[i] = true
              world[i % 2 == 0 and "remove" or "set"](world, id, "B", { n = tick })
            end
          end
          world:step()
          for i, id in ipairs(ids) do
            expected[i] = (expected[i] or 0) + ((news[i] or had[i] and not world:has(id, "A")) and 1 or 0)
          end
        end
        for i, id in ipairs(ids) do
          if world:get(id, "Seen").times ~= expected[i] then error(("row %d, sparse %q"):format(i, sparse)) end
        end
      end
    end
  end)

  it("waits for a system that is disabled, not due, patched or failing", function()
    local world = declare(support.world())
    local id = world:spawn { A = {} }
    local step = listener(world, { removed = { "A" }, every = 2 })
    world:remove(id, "A")
    assert.same({}, step())
    world:enable("listen", false)
    assert.same({}, step())
    world:enable "listen"
    local listen
    world:patch("listen", function(spec)
      listen, spec.every, spec.each = spec.each, 1, function() error "not yet" end
    end)
    fails(step, "not yet")
    world:patch("listen", function(spec) spec.each = listen end)
    assert.same({ id }, step())
  end)

  it("keeps its news through a save, a snapshot, a failed script and a reload", function()
    local path = support.write(
      support.folder() .. "/script.lua",
      [[return function(world)
        world:component("A")
        world:component("Seen", { times = "i32" })
        world:system { name = "count", removed = { "A" }, write = { "Seen" },
          each = function(e) e.Seen.times = e.Seen.times + 1 end }
      end]]
    )
    local world = support.world():use(dofile(path))
    local id, dead = world:spawn { A = true, Seen = {} }, world:spawn { A = true, Seen = {} }
    local before = world:snapshot()
    world:remove(id, "A")
    world:remove(dead, "A")
    world:despawn(dead)
    local function times(of)
      of:step()
      return of:get(id, "Seen").times
    end
    local save, after, loaded = support.folder() .. "/save.neap", world:snapshot(), support.world():use(dofile(path))
    world:save(save)
    loaded:load(save)
    assert.equal(1, times(loaded))
    world:restore(before)
    assert.equal(0, times(world))
    world:restore(after)
    fails(function()
      world:use(function()
        world:remove_system "count"
        error "no"
      end)
    end, "no")
    support.write(path, support.read(path):gsub("%+ 1", "+ 10") .. "")
    world:reload(path)
    assert.equal(10, times(world))
  end)

  it("is refused where nothing could match", function()
    local world = declare(support.world())
    fails(function() listener(world, { removed = { "A" }, read = { "A" } }) end, "both read and removed", "observer")
    fails(function() world:system { name = "s", removed = { "A" }, run = print } end, "can't be under removed")
  end)
end)
