local model = require "spec.support.model"
local support = require "spec.support"

describe("an observer", function()
  local world, log
  local function start(options)
    world, log = support.world(options), {}
    world:component("Value", { n = "i32" })
    world:component "A"
  end
  before_each(function() start() end)
  after_each(support.cleanup)

  local function observe(spec)
    spec.name, spec.read = "watch", { "Value" }
    spec.enter = spec.enter or function(e) log[#log + 1] = "+" .. e.Value.n end
    spec.exit = spec.exit or function(e) log[#log + 1] = "-" .. e.Value.n end
    world:observe(spec)
  end

  local function told()
    local text = table.concat(log, " ")
    log = {}
    return text
  end

  local function step(ticks)
    world:step(ticks)
    return told()
  end

  local function spawn(n) return world:spawn { Value = { n = n } } end

  it("keeps nothing of a spawn_many that was taken back", function()
    observe {}
    support.fails(function()
      world:spawn_many(2, { Value = {} }, function() error "no" end)
    end, "no")
    local later = world:spawn { A = {} }
    spawn(1)
    world:add(later, "Value", { n = 2 })
    assert.equal("+1 +2", step())
  end)

  it("is told when an entity starts and stops matching, however that comes about", function()
    local ids = { spawn(1), spawn(2) }
    observe { without = { "A" } }
    ids[3] = spawn(3)
    assert.equal("+1 +2 +3", step(2))
    world:despawn(ids[1])
    world:remove(ids[2], "Value")
    world:add(ids[3], "A")
    assert.equal("-1 -2 -3", step(2))
    world:add(ids[2], "Value", { n = 4 })
    world:remove(ids[3], "A")
    assert.equal("+4 +3", step(2))
  end)

  it("is not told of a write, or a move that keeps the match", function()
    local id = spawn(1)
    observe {}
    step()
    world:add(id, "A")
    world:set(id, "Value", { n = 2 })
    assert.equal("", step())
  end)

  it("runs after the sync point, before the next phase", function()
    observe {}
    world:system { name = "spawn", run = function(ctx) ctx:spawn { Value = { n = 1 } } end }
    world:system { name = "same", run = function() log[#log + 1] = "same" end }
    world:system { name = "next", phase = "post", run = function() log[#log + 1] = "next" end }
    assert.equal("same +1 next", step())
  end)

  it("reads the last values in `exit`, of every type, though the row has been reused", function()
    world:component("Rich", { text = "string", thing = "object", list = { "f64", count = 2 } })
    world:component("Team", { id = "i32" }, { shared = true })
    local last
    world:observe {
      name = "last",
      read = { "Rich", "Team" },
      optional = { "Value" },
      exit = function(e, ctx)
        last = last
          or { e.id, ctx:alive(e.id), e.Rich.text, e.Rich.thing[1], e.Rich.list[2], e.Team.id, e.Value == nil }
      end,
    }
    local id = world:spawn { Rich = {}, Team = { id = 7 } }
    world:step()
    world:set(id, "Rich", { text = "last", thing = { "words" }, list = { 1, 2 } })
    world:despawn(id)
    for i = 1, 2000 do
      world:despawn(world:spawn { Rich = { text = "other" .. i, thing = { i } }, Team = { id = i } })
    end
    world:step()
    assert.same({ id, false, "last", "words", 2, 7, true }, last)
  end)

  it("comes in pairs when an entity comes and goes between two sync points", function()
    observe {}
    world:despawn(spawn(1))
    local id = spawn(2)
    assert.equal("+2", step())
    for n = 3, 5 do
      world:remove(id, "Value")
      world:add(id, "Value", { n = n })
    end
    assert.equal("-2 +5", step())
  end)

  it("runs `exit` at close, and when it is removed, for what it has entered", function()
    observe {}
    local first = spawn(1)
    spawn(2)
    step()
    world:despawn(first)
    spawn(3)
    world:remove_system "watch"
    assert.equal("-1 -2", told())
    observe {}
    assert.equal("+2 +3", step())
    world:close()
    assert.equal("-2 -3", told())
  end)

  it("stays in pairs over a time of being disabled", function()
    observe {}
    local first = spawn(1)
    spawn(2)
    step()
    world:enable("watch", false)
    world:despawn(first)
    world:despawn(spawn(3))
    spawn(4)
    assert.equal("", step(2))
    world:enable("watch", true)
    assert.equal("-1 +4", step(2))
  end)

  it("may add a component to the entity that it was called for, which lands at the next sync point", function()
    observe {
      enter = function(e, ctx)
        log[#log + 1] = "enter"
        ctx:add(e.id, "A")
      end,
    }
    for _, phase in ipairs { "update", "post" } do
      world:system { name = phase, phase = phase, with = { "A" }, each = function() log[#log + 1] = phase end }
    end
    world:system {
      name = "spawn",
      phase = "pre",
      run = function(ctx) return ctx.tick == 1 and ctx:spawn { Value = {} } end,
    }
    assert.equal("enter post", step())
    assert.equal("update post", step())
  end)

  it("may end its own match, and is then told so", function()
    observe { without = { "A" }, enter = function(e, ctx) ctx:add(e.id, "A") end }
    spawn(1)
    assert.equal("-1", step(2))
  end)

  it("that spawns what it observes does not keep a tick from ending", function()
    observe { enter = function(_, ctx) ctx:spawn { Value = {} } end }
    spawn(1)
    world:step(10)
    assert.is_true(world:count() >= 10 and world:count() <= 50)
  end)

  it("may write, use placeholders and emit, like a system", function()
    world:component("Link", { to = "entity" })
    world:event("Born", { who = "entity" })
    world:observe {
      name = "link",
      write = { "Link" },
      emit = { "Born" },
      enter = function(e, ctx)
        e.Link.to = ctx:spawn { Value = { n = 9 } }
        ctx:emit("Born", { who = e.Link.to })
      end,
    }
    local born
    world:system {
      name = "read",
      phase = "post",
      consume = { "Born" },
      run = function(ctx) born = born or ctx:events "Born"().who end,
    }
    local id = world:spawn { Link = {} }
    world:step(2)
    assert.same({ n = 9 }, world:get(born, "Value"))
    assert.equal(born, world:get(id, "Link").to)
  end)

  it("sees what rules derive", function()
    world:component "Derived"
    world:rule { with = { "A" }, derive = "Derived" }
    observe { with = { "Derived" } }
    local id = spawn(1)
    world:system { name = "flip", run = function(ctx) ctx[ctx.tick == 1 and "add" or "remove"](ctx, id, "A") end }
    assert.equal("+1", step())
    assert.equal("-1", step())
  end)

  it("that fails is named, and the other entities still get their turn", function()
    observe {
      enter = function(e)
        if e.Value.n == 2 then error "broken" end
        log[#log + 1] = "+" .. e.Value.n
      end,
    }
    local ids = { spawn(1), spawn(2), spawn(3) }
    support.fails(step, "watch", "broken", "entity " .. ids[2], "observers_spec.lua:")
    assert.equal("+1 +3", step())
  end)

  for _, on_error in ipairs { "stop", "disable" } do
    it("runs every finalizer at close though one fails, under on_error = " .. on_error, function()
      start { on_error = on_error }
      observe {
        exit = function(e)
          log[#log + 1] = "-" .. e.Value.n
          if e.Value.n == 2 then error "broken" end
        end,
      }
      world:spawn_many(3, { Value = {} }, function(e, i) e.Value.n = i end)
      step()
      pcall(world.close, world)
      assert.equal("-1 -2 -3", told())
    end)
  end

  it("is told of kernels' commands in one order, on any number of threads", function()
    local pack = support.library "churn"
    local _, last = model.threaded(function(w)
      w:pack(pack)
      w:component("Value", { n = "i32" })
      w:component "A"
      w:resource("Book", { open = "i32", digest = "u32" })
      local function note(change)
        return function(e, ctx)
          local book = ctx.res.Book
          book.open, book.digest = book.open + change, (book.digest * 31 + e.Value.n + ctx:random(9)) % 2 ^ 32
        end
      end
      w:observe {
        name = "book",
        read = { "Value" },
        with = { "A" },
        write = { "Book" },
        enter = note(1),
        exit = note(-1),
      }
      w:spawn_many(20000, { Value = {} }, function(e, i) e.Value.n = i end)
      w:system { name = "flip", kernel = "churn.flip" }
      w:system { name = "renew", kernel = "churn.renew" }
    end, 5)
    assert.is_true(last.res.Book.open > 1000)
    assert.equal(last:count { with = { "A" } }, last.res.Book.open)
  end)

  for _, enabled in ipairs { true, false } do
    it("holds no memory for entities that pass while it is " .. (enabled and "on" or "off"), function()
      world:observe { name = "watch", read = { "Value" }, enter = function() end, exit = function() end }
      world:enable("watch", enabled)
      world:spawn_many(100, { Value = {} })
      world:system {
        name = "renew",
        with = { "Value" },
        each = function(e, ctx)
          ctx:despawn(e.id)
          ctx:spawn { Value = true }
        end,
      }
      model.flat(world, 10, function() world:step(100) end)
    end)
  end

  it("is in the plan, on the main thread", function()
    observe { without = { "A" } }
    local entry = support.planned(world, "watch")
    assert.same({ read = { "Value" }, without = { "A" } }, entry.uses)
    assert.equal("main thread", entry.where)
  end)

  it("is refused with no function, a wrong key or a name that is taken", function()
    support.fails(function() world:observe { name = "watch", with = { "A" } } end, "enter")
    support.fails(function() world:observe { name = "watch", with = { "A" }, entre = print } end, "entre", "enter")
    support.fails(function() observe { with = { "Nope" } } end, "Nope")
    support.fails(function() observe { changed = { "Value" } } end, "changed")
    observe {}
    support.fails(function() observe {} end, "watch")
  end)

  it("is pointed to ctx when it calls the world", function()
    observe { enter = function(e) world:despawn(e.id) end }
    local id = spawn(1)
    support.fails(step, "ctx:despawn")
    assert.is_true(world:alive(id))
  end)
end)
