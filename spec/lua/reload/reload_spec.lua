local ffi = require "ffi"
local neap = require "neap"
local support = require "spec.support"
local fails = support.fails

---A script made of parts.
local function script(...)
  local parts = { ... }
  return function(world)
    for _, part in ipairs(parts) do
      part(world)
    end
  end
end

local function movers(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:setup(function() world:spawn_many(3, { Position = {}, Velocity = { x = 60 } }) end)
end

local function mover(step)
  return function(world)
    world:system { name = "move", write = { "Position" }, each = function(e) e.Position.x = e.Position.x + step end }
  end
end

local function started(...)
  local world = support.world():use(script(...))
  world:step()
  return world
end

---How many of a weak table's keys something else holds.
local function survivors(weak)
  jit.flush()
  collectgarbage()
  collectgarbage()
  local count = 0
  for _ in pairs(weak) do
    count = count + 1
  end
  return count
end

---Uses most of what a world can hold. With `extra`, Body has another field, which no system uses.
local function busy(extra)
  return function(world)
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Body", { age = "u32", name = { "string", default = "new" }, friend = "entity", extra = extra })
    world:component("Team", { side = "string" }, { shared = true })
    world:component "Old"
    world:component "Elder"
    world:component("Answer", { n = "f64" })
    world:resource("Tally", { births = "u32", exits = "u32", heard = "f64", changed = "u32", near = "u32" })
    world:event("Cry", { text = "string" })
    world:relation("Likes", { much = "f32" })
    world:rule { with = { "Old", "Team" }, derive = "Elder" }
    world:index("near", { space = "Position", cell = 4 })
    world:prefab("Child", { Position = {}, Velocity = { x = 1 }, Body = {}, Team = { side = "young" } })
    world:task("think", { result = "Answer", run = function(input) return { n = input * 2 } end })
    world:setup(function()
      for i = 1, 300 do
        local id = world:spawn("Child", { Position = { x = world:random() * 50 }, Team = { side = "t" .. i % 3 } })
        if i > 1 then world:relate(id, "Likes", id - 1, { much = i }) end
      end
    end)
    world:system { name = "move", kernel = "motion.integrate" }
    world:system {
      name = "age",
      write = { "Body" },
      emit = { "Cry" },
      each = function(e, ctx)
        e.Body.age = e.Body.age + 1
        local luck = ctx:random(40)
        if luck == 1 then ctx:despawn(e.id) end
        if luck == 2 then e.Body.friend = ctx:spawn("Child", { Body = { name = "of " .. e.id } }) end
        if luck == 3 then ctx:add(e.id, "Old") end
        if luck == 4 then ctx:emit("Cry", { text = e.Body.name }) end
        if luck == 5 then ctx:submit("think", e.Body.age, { entity = e.id, ticks = 3 }) end
      end,
    }
    world:system {
      name = "hear",
      every = 3,
      consume = { "Cry" },
      write = { "Tally" },
      lookup = { "near" },
      run = function(ctx)
        for cry in ctx:events "Cry" do
          ctx.res.Tally.heard = ctx.res.Tally.heard + #cry.text
        end
        for _ in ctx:near("near", 10, 0, 5) do
          ctx.res.Tally.near = ctx.res.Tally.near + 1
        end
      end,
    }
    world:system {
      name = "notice",
      every = 4,
      added = { "Body" },
      write = { "Tally" },
      each = function(_, ctx) ctx.res.Tally.changed = ctx.res.Tally.changed + 1 end,
    }
    world:system {
      name = "drift",
      parallel = true,
      write = { "Velocity" },
      each = function(e, ctx) e.Velocity.y = ctx:random() end,
    }
    world:observe {
      name = "mourn",
      read = { "Body" },
      write = { "Tally" },
      enter = function(_, ctx) ctx.res.Tally.births = ctx.res.Tally.births + 1 end,
      exit = function(e, ctx)
        ctx.res.Tally.exits = ctx.res.Tally.exits + #e.Body.name
        if e.Body.age % 2 == 0 then ctx:spawn "Child" end
      end,
    }
    world:background {
      name = "ponder",
      state = { sum = "f64" },
      write = { "Tally" },
      collect = function(state, ctx) state.sum = state.sum + ctx.res.Tally.births end,
      step = function(state) state.sum = state.sum % 1000 end,
      apply = function(state, ctx) ctx.res.Tally.heard = ctx.res.Tally.heard + state.sum end,
    }
  end
end

describe("world:reload", function()
  after_each(support.cleanup)

  it("swaps the code, keeps the entities, and runs no setup again", function()
    local world = started(movers, mover(1))
    assert.same({}, world:reload(script(movers, mover(10))))
    world:step()
    assert.same({ 2, 3, 11 }, { world.tick, world:count(), world:get(1, "Position").x })
  end)

  it("changes nothing that follows, on any number of threads, whether rows are moved or converted", function()
    local hash = support.deterministic(busy(), 12)
    for _, threads in ipairs { 1, 2, 8 } do
      local world = support.world({ threads = threads }):use(busy())
      for tick = 1, 12 do
        world:step()
        local before = world:hash()
        if tick % 4 == 0 then world:reload(busy "f32") end
        local report = world:reload(busy())
        assert.same(tick % 4 == 0 and { "carried along: Body.extra, which is no longer declared" } or {}, report)
        world:purge()
        assert.equal(before, world:hash())
      end
      assert.equal(hash, world:hash())
    end
  end)

  it("equals a save and a load into the new script", function()
    local world, other = started(busy()), support.world():use(busy "u8")
    world:step(6)
    other:restore(world:snapshot())
    world:reload(busy "u8")
    assert.equal(other:step(9), world:step(9))
    assert.equal(other:hash(), world:hash())
  end)

  it("leaves rows where they lie when no field has changed", function()
    local world = support.world({ max_memory = 9e6 }):use(movers)
    world:spawn_many(200000, { Position = { x = 7 }, Velocity = {} })
    world:step()
    world:reload(script(movers, mover(1)))
    fails(function()
      world:reload(function()
        world:component("Position", { x = "f64", y = "f32" })
        world:component("Velocity", { x = "f32", y = "f32" })
      end)
    end, "memory")
    world:step()
    assert.equal(8, world:get(200000, "Position").x)
  end)

  it("gives new fields their defaults, converts numbers, and reports what is carried", function()
    local function with(fields)
      return function(world)
        world:component("C", fields)
        world:resource("R", fields)
      end
    end
    local world = started(with { a = "f64", b = "u8", gone = "f32", mode = { "enum", "x", "y" }, thing = "object" })
    local values = { a = 2.5, b = 9, gone = 1, mode = "y", thing = {} }
    local id = world:spawn { C = values }
    world.res.R = values
    local report = world:reload(
      with { a = "i16", b = "f32", new = { "string", default = "hi" }, mode = { "enum", "y", "z" }, thing = "u32" }
    )
    assert.same({ a = 2, b = 9, new = "hi", mode = "y", thing = 0 }, world:get(id, "C"))
    assert.same({ 2, "hi", "y" }, { world.res.R.a, world.res.R.new, world.res.R.mode })
    for _, line in ipairs { "along: C.gone", "altered: C.a had f64 values", "along: C.thing", "along: R.gone" } do
      assert.matches(line, table.concat(report, "\n"), 1, true)
    end
  end)

  it("keeps what the script writes to a new resource as it declares it", function()
    local world = started(function(world) world:resource("A", { x = "f32" }) end)
    world.res.A.x = 5
    world:reload(function()
      world:resource("A", { x = "f32", y = "f32" })
      world:resource("B", { text = "string" })
      world.res.A.x, world.res.A.y, world.res.B.text = 1, 2, "new"
    end)
    assert.same({ 5, 2, "new" }, { world.res.A.x, world.res.A.y, world.res.B.text })
  end)

  for _, extra in ipairs { false, "f32" } do
    it("keeps objects and transient data " .. (extra and "through a change of fields" or "in place"), function()
      local function holder(more)
        return function(world)
          world:component("Sprite", { image = "object", more = more })
          world:component("Cache", { n = "f32", more = more }, { transient = true })
          world:resource("Assets", { font = "object", n = "u8" }, { transient = true })
          world:event("Click", { on = "object" }, { transient = true })
          world:relation("Holds", { what = "object" })
          world:system {
            name = "click",
            consume = { "Click" },
            write = { "Assets" },
            run = function(ctx)
              for click in ctx:events "Click" do
                ctx.res.Assets.font = click.on
              end
            end,
          }
        end
      end
      local world, image, font, button = started(holder()), {}, {}, {}
      local id = world:spawn { Sprite = { image = image }, Cache = { n = 4 } }
      world:relate(id, "Holds", id, { what = font })
      world.res.Assets = { font = font, n = 3 }
      world:emit("Click", { on = button })
      local hash = world:hash()
      assert.same({}, world:reload(holder(extra or nil)))
      assert.equal(not extra, hash == world:hash())
      assert.same({ 4, 3 }, { world:get(id, "Cache").n, world.res.Assets.n })
      assert.equal(font, world.res.Assets.font)
      world:step(50)
      assert.equal(image, world:get(id, "Sprite").image)
      assert.equal(button, world.res.Assets.font)
      for _, payload in world:targets(id, "Holds") do
        assert.equal(font, payload.what)
      end
    end)
  end

  it("carries a component along while nothing declares it, and says so once", function()
    local function sprites(world) world:component("Sprite", { image = "object", name = "string" }) end
    local world, image = started(movers, sprites), {}
    world:add(1, "Sprite", { image = image, name = "ann" })
    local hash = world:hash()
    assert.same({ 'carried along: component "Sprite", which nothing declares' }, world:reload(movers))
    assert.same({}, world:reload(movers))
    assert.equal(hash, world:hash())
    fails(function() world:get(1, "Sprite") end, "unknown component")
    world:step(200)
    world:reload(script(movers, sprites))
    assert.equal(image, world:get(1, "Sprite").image)
    assert.equal("ann", world:get(1, "Sprite").name)
  end)

  it("lets every kind of declaration come and go", function()
    local function more(world)
      world:component "Fast"
      world:rule { with = { "Velocity" }, derive = "Fast" }
      world:index("by_x", { key = { "Velocity.x" } })
      world:prefab("Rock", { Position = {} })
      world:phase("late", { after = "update" })
      world:system { name = "late", phase = "late", run = function() end }
      world:metric("n", function() return world:count { with = { "Fast" } } end)
      world:view { x = "Position.x", y = "Position.y" }
      world:task("work", { result = "Position", run = function() return {} end })
      world:background { name = "beside", state = { n = "f32" }, step = function() end }
    end
    local world, picture = started(movers, mover(1)), support.folder() .. "/p.png"
    for _ = 1, 2 do
      world:reload(script(movers, more))
      world:step()
      assert.same({ "beside", "late" }, support.systems(world))
      assert.same({ n = 3 }, world:measure())
      assert.equal(1, world:find("by_x", 60)())
      world:picture(picture)
      world:despawn(world:spawn "Rock")
      world:reload(script(movers, mover(1)))
      world:step()
      assert.same({ { "move" }, {} }, { support.systems(world), world:measure() })
      fails(function() world:find("by_x", 60) end, "unknown index")
      fails(function() world:spawn "Rock" end, "Rock")
      fails(function() world:picture(picture) end, "nothing to draw")
      fails(function() world:remove_task "work" end, "work")
    end
  end)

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

  local function leaks(count)
    local codes = setmetatable({}, { __mode = "k" })
    local function small(extra)
      return function(world)
        codes[world.res] = true
        world:component("C", { x = "f32", name = "string", thing = "object", extra = extra })
        world:observe { name = "see", with = { "C" }, enter = function() end }
        world:system { name = "s", write = { "C" }, each = function(e) e.C.x = e.C.x + 1 end }
      end
    end
    local world = neap.world { threads = 1, compile = false }
    world:use(small()):spawn_many(200, { C = { name = "a", thing = print } })
    local function measure(reloads)
      for i = 1, reloads do
        world:reload(small(i % 20 == 0 and "u8" or nil))
        if i % 20 == 0 then world:step() end
        if i % 50 == 1 then pcall(world.reload, world, error) end
      end
      collectgarbage()
      local traces = 0
      for number = 1, 60000 do
        traces = traces + (require("jit.util").traceinfo(number) and 1 or 0)
      end
      assert.equal(1, survivors(codes))
      return world:stats().memory, collectgarbage "count", tonumber(ffi.typeof "struct { int n; }"), traces
    end
    local memory, heap, types = measure(100)
    local later_memory, later_heap, later_types, traces = measure(count)
    assert.equal(memory, later_memory)
    assert.is_true(later_heap - heap < 1000, later_heap - heap)
    assert.is_true(later_types - types < 10, later_types - types)
    assert.is_true(traces < 500, traces)
    assert.equal((100 + count) / 20, world:get(200, "C").x)
    world:close()
  end

  it("holds no more after a hundred more reloads", function() leaks(100) end)
  it("holds no more memory, C types or traces after 10,000 #slow", function() leaks(10000) end)
end)
