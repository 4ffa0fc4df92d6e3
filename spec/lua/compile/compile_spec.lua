local compiling = require "spec.support.compiling"
local neap = require "neap"
local support = require "spec.support"

local function populated(options)
  local world = support.world(options)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("State", { mode = { "enum", "idle", "walk", "run" }, trail = { "i16", count = 4 }, name = "string" })
  world:component("Team", { id = "u8" }, { shared = true })
  world:component "Frozen"
  world:resource("Wind", { x = "f32" })
  world:relation "Likes"
  world:index("near", { space = "Position", cell = 4, wrap = { 20, 20 } })
  world:index("by_x", { key = { "Position.x" }, sorted = true })
  local parent
  for i = 1, 60 do
    local id = world:spawn {
      Position = { x = 20 * world:random(), y = 20 * world:random() },
      Velocity = { x = world:random() - 0.5, y = world:random() - 0.5 },
      State = { mode = i % 3 == 0 and "walk" or "idle" },
      Team = { id = i % 2 },
      Frozen = i % 7 == 0,
    }
    if parent then world:relate(id, "ChildOf", parent) end
    parent = i % 5 > 0 and id or nil
  end
  world.res.Wind.x = 3
  return world
end

local function declare(world, spec, compile)
  local merged = { name = "body", compile = compile }
  support.merge(merged, spec)
  world:system(merged)
  return world
end

---Asserts that a system does something, and the same in Lua as compiled on 1, 2 and 8 threads.
local function agrees(spec, drive)
  drive = drive or function(world) world:step(3) end
  local lua, idle = declare(populated(), spec, false), declare(populated(), spec, false)
  drive(lua)
  idle:enable("body", false)
  idle:step(lua.tick)
  assert.not_equal(idle:hash(), lua:hash())
  for _, threads in ipairs { 1, 2, 8 } do
    local world = declare(populated { threads = threads }, spec, true)
    assert.equal("compiled", support.planned(world, "body").body)
    drive(world)
    assert.equal(lua:hash(), world:hash())
  end
end

local function move(e, ctx) e.Position.x = e.Position.x + e.Velocity.x * ctx.dt end
local MOVE = { read = { "Velocity" }, write = { "Position" }, each = move }

describe("a compiled body", function()
  compiling.with_own_cache(before_each, after_each)

  it("steers boids as Lua does, with one search inside another", function()
    local function limited(x, y, most)
      local speed = math.sqrt(x * x + y * y)
      if speed > most then return x * most / speed, y * most / speed end
      return x, y
    end
    agrees {
      read = { "Position" },
      write = { "Velocity" },
      lookup = { "near", "by_x", "Team" },
      each = function(e, ctx)
        local x, y, nearest, least = 0, 0, nil, math.huge
        for id, dx, dy in ctx:near("near", e.Position.x, e.Position.y, 4) do
          if id ~= e.id and ctx:get(id, "Team").id == 1 then
            for _ in ctx:range("by_x", dx, dx + 3) do
              x, y = x + dx, y + dy
            end
            if dx * dx < least then
              nearest, least = id, dx * dx
            end
          end
        end
        if nearest then y = y + nearest % 3 end
        e.Velocity.x, e.Velocity.y = limited(x, y, 5)
      end,
    }
  end)

  it("looks up its neighbours as they are now, whether or not they have changed since the phase began", function()
    local function gather(e, ctx)
      for id in ctx:near("near", e.Position.x, e.Position.y, 4) do
        local other = ctx:get(id, "Velocity")
        e.State.trail[1] = e.State.trail[1] + (other and other.x * 100 or 7)
      end
    end
    local function turn(e) e.Velocity.x = 1 - e.Velocity.x * 2 end
    local spec = { read = { "Position" }, write = { "State" }, lookup = { "near", "Velocity" }, each = gather }
    agrees(spec, function(world)
      world:system { name = "turn", every = 2, before = { "body" }, write = { "Velocity" }, each = turn }
      world:step(5)
      world:remove(3, "Velocity")
      world:step(2)
    end)
  end)

  it("follows and changes relations, reads ancestors, writes resources and sets strings", function()
    agrees {
      write = { "Velocity", "Wind" },
      read = { "Team" },
      optional = { "Frozen" },
      up = { "Position" },
      lookup = { "ChildOf", "Likes" },
      each = function(e, ctx)
        if e.up.Position and not e.Frozen then e.Velocity = e.up.Position end
        ctx.res.Wind.x = ctx.res.Wind.x * 0.5 + e.Team.id
        for child in ctx:sources(e.id, "ChildOf") do
          ctx:relate(e.id, "Likes", child)
        end
        for other in ctx:targets(e.id, "Likes") do
          if ctx:random() < 0.5 then ctx:unrelate(e.id, "Likes", other) end
          ctx:set(other, "State", { name = "liked", trail = { ctx.tick } })
        end
      end,
    }
  end)

  it("that edits searches between its writes and inside a search, with shared, optional and ancestors' data", function()
    agrees {
      write = { "Position", "State" },
      read = { "Team" },
      optional = { "Frozen" },
      up = { "Velocity" },
      edit = { "by_x", "near" },
      each = function(e, ctx)
        local trail = e.State.trail
        e.Position.x = 3
        local before = ctx:first("by_x", 3)
        e.Position.x = e.id % 4 + 4
        trail[1], trail[2] = before, ctx:first("by_x", 3) or -1
        for id in ctx:find("by_x", e.Position.x) do
          trail[3] = (trail[3] * 3 + id + (ctx:first("by_x", 4 + e.Team.id) or 0)) % 1000
        end
        trail[4] = e.up.Velocity and e.up.Velocity.x * 100 or e.Frozen and 1 or 2
      end,
    }
  end)

  it("that edits sees its row through a lookup, skips whom it despawns, and has its writes noticed", function()
    local function bite(e, ctx)
      local own, trail = ctx:get(e.id, "State").trail, e.State.trail
      trail[1] = e.id
      own[1] = own[1] * 2
      trail[2] = trail[1] + 1
      for id in ctx:near("near", e.Position.x, e.Position.y, 8) do
        local other = ctx:get(id, "Velocity")
        if id % 5 == 0 then ctx:despawn(id + 1) end
        if id % 2 == 0 then other.x = other.x + 1 end
      end
    end
    agrees(
      { read = { "Position" }, write = { "State" }, edit = { "State", "Velocity", "near" }, each = bite },
      function(world)
        local function count(_, ctx) ctx.res.Wind.x = ctx.res.Wind.x + 1 end
        world:system { name = "notice", phase = "post", changed = { "Velocity" }, write = { "Wind" }, each = count }
        world:step(3)
      end
    )
  end)

  it("looks things up in captured tables", function()
    local SPEEDS = { idle = { x = 0.5 }, walk = { x = 2 }, run = { x = 5 } }
    local STEPS, NEXT = { { 1, 0 }, { 0, -2 }, { 3, 3 } }, { idle = "walk", walk = "run", run = "idle" }
    agrees {
      write = { "Position", "State" },
      each = function(e, ctx)
        local step = STEPS[ctx:random(#STEPS)]
        e.Position.x, e.Position.y = e.Position.x + step[1] * SPEEDS[e.State.mode].x, e.Position.y + step[2]
        e.State.mode = NEXT[e.State.mode]
      end,
    }
  end)

  it("sees a captured number, boolean or string that the host changes, on the next tick", function()
    local speed, paused, mode
    local function body(e)
      if not paused and e.State.mode ~= mode then e.Position.x = e.Position.x * 0.5 + speed end
      if paused then e.State.mode = mode end
    end
    speed, paused, mode = 1, false, "idle"
    agrees({ write = { "Position", "State" }, each = body }, function(world)
      for _, values in ipairs { { 1, false, "idle" }, { 7, false, "other" }, { 2, true, "run" }, { 3, nil, "walk" } } do
        speed, paused, mode = values[1], values[2], values[3]
        world:step()
      end
    end)
  end)

  it("sees a capture as the Lua systems before it left it, and not as those after it do", function()
    local level = 0
    local world = populated { threads = 2 }
    world:system { name = "before", run = function() level = 5 end }
    declare(world, { write = { "Position" }, each = function(e) e.Position.x = level end }, true)
    world:system { name = "after", run = function() level = 9 end }
    world:step(2)
    world:each({ read = { "Position" } }, function(e) assert.equal(5, e.Position.x) end)
    level = "high"
    world:remove_system "before"
    support.fails(function() world:step() end, "compile_spec.lua:", 'Position.x takes a number, not "high"')
  end)

  it("keeps its matches and conflicts as declared, and what it has seen through a patch", function()
    local spec = { write = { "Position" }, read = { "State" }, changed = { "Velocity" }, each = move }
    local world, lua = declare(populated(), spec, true), declare(populated(), spec, false)
    assert.same(support.planned(lua, "body").uses, support.planned(world, "body").uses)
    for _, each in ipairs { world, lua } do
      each:step()
      each:patch("body", function(patched) patched.every = 2 end)
      each:step(4)
    end
    assert.equal("compiled", support.planned(world, "body").body)
    assert.equal(lua:hash(), world:hash())
  end)

  it("can be disabled, run by hand, patched back to Lua and removed", function()
    local world = declare(populated(), {
      phase = "manual",
      write = { "Wind" },
      with = { "Frozen" },
      each = function(_, ctx) ctx.res.Wind.x = ctx.res.Wind.x + 1 end,
    }, true)
    world:run "body"
    world:enable("body", false)
    world:run "body"
    assert.equal(11, world.res.Wind.x)
    support.fails(function()
      world:patch("body", function(spec)
        spec.each = function() collectgarbage() end
      end)
    end, "it calls collectgarbage")
    assert.equal("compiled", support.planned(world, "body").body)
    world:patch("body", function(spec) spec.compile = false end)
    world:enable "body"
    world:run "body"
    assert.same({ "lua", 19 }, { support.planned(world, "body").body, world.res.Wind.x })
    world:patch("body", function(spec) spec.compile = true end)
    world:remove_system "body"
    assert.same({}, world:plan())
  end)

  it("goes with the pack that declared it", function()
    local folder, world = support.folder(), populated()
    support.write(
      folder .. "/pack.lua",
      [[return { name = "mod", version = "1.0", declare = function(world)
      world:system { name = "body", compile = true, write = { "Position" }, each = function(e) e.Position.x = 1 end }
    end }]]
    )
    world:pack(folder)
    assert.same({ "compiled", "mod" }, { world:plan()[1].body, world:plan()[1].pack })
    world:step()
    world:unload_pack "mod"
    world:step()
    assert.same({}, world:plan())
  end)

  it("treats a script's text as text", function()
    local text = '"); abort(); /* %s %n $1 ??/ \\ é\n'
    local world = support.world()
    world:component("Mood", { now = { "enum", "calm", text } })
    world:spawn { Mood = { now = text } }
    local body = load("local text = ... return function(e) if e.Mood.now == text then error(text) end end", '@a"*/.lua')
    declare(world, { read = { "Mood" }, each = body(text) }, true)
    support.fails(function() world:step() end, 'a"*/.lua:1: ' .. text .. ' (system "body", tick 1, entity 1)')
  end)

  it("reads 0, not -0, from an integer field that it has given a small negative number", function()
    local function sign_of_zero(e)
      e.State.trail[1] = -e.Position.x / 100
      e.Velocity.x = 1 / e.State.trail[1]
    end
    agrees { read = { "Position" }, write = { "State", "Velocity" }, each = sign_of_zero }
  end)

  it("that never ends is switched off as a kernel is #nosanitize", function()
    local function stuck(e)
      while e.Position.x >= 0 do
        e.Position.x = e.Position.x + 1
      end
    end
    local world = populated { threads = 2, on_error = "disable" }
    declare(world, { write = { "Position" }, deadline = 0.02, each = stuck }, true):step(2)
    assert.same({ 2, "body", "hang" }, { world.tick, world:failures()[1].system, world:failures()[1].kind })
  end)

  it("follows methods up a chain of classes, each of which is its own __index", function()
    local function class(parent)
      local made = setmetatable({}, parent)
      made.__index = made
      return made
    end
    local Thing = class()
    local Animal = class(Thing)
    local Dog = class(Animal)
    function Thing:weight() return self.size * 2 end
    function Animal:pace() return self:weight() + 1 end
    local pets = { setmetatable({ size = 1 }, Dog), setmetatable({ size = 5 }, Animal) }
    agrees {
      write = { "Position" },
      each = function(e)
        local stray = setmetatable({ size = e.Position.y }, Dog)
        e.Position.x = pets[e.id % 2 + 1]:pace() + stray:pace()
      end,
    }
  end)

  it("keys its tables by tables and booleans, and walks one by either of two iterators", function()
    local NORTH, SOUTH = { dy = -1 }, { dy = 1 }
    local ways = { NORTH, SOUTH, NORTH }
    local function total(list)
      local sum = 0
      for _, number in (list[1] and ipairs or pairs)(list) do
        sum = sum + number
      end
      return sum
    end
    agrees {
      write = { "Position" },
      each = function(e)
        local p, seen, last = e.Position, {}, {}
        for i, way in ipairs(ways) do
          local step = { y = p.y + way.dy * i }
          seen[way], seen[step.y > 10], seen[step], last = (seen[way] or 0) + i, i, step.y, step
        end
        p.x = seen[NORTH] + (seen[true] or 7) + seen[last] + (seen[{}] or 0)
        p.y = total(p.y > 10 and { 1, p.y } or { a = 2, b = p.y })
      end,
    }
  end)

  it("is refused at the line that doesn't fit, and nothing is declared", function()
    local world = populated()
    for source, reason in pairs {
      ["total = 1"] = "assigns the global total",
      ["count = count + 1"] = "assigns the captured variable count",
      ["list[1] = 2"] = "changes the captured table list",
      ["e.Position.z = 1"] = 'Position has no field "z"',
      ["e.Velocity.x = 1"] = "writes Velocity.x, which it may only read",
      ["local _ = e.Team"] = "e.Team, which it has not declared",
      ["e.State.mode = 'wlak'"] = 'did you mean "walk"',
      ["again(1)"] = "calls itself",
      ["ctx.random()"] = "with a colon",
      ["ctx:spawn { Positon = {} }"] = 'did you mean "Position"',
      ["ctx:get(e.id, 'Team')"] = "add it to lookup",
      ["ctx:submit('plan', 1)"] = "ctx:submit can't be compiled",
    } do
      local chunk =
        "local count, list = 0, {}\nlocal function again(n) return again(n) end return function(e, ctx) %s end"
      local spec =
        { read = { "Velocity" }, write = { "Position", "State" }, each = load(chunk:format(source), "@s.lua")() }
      support.fails(function() declare(world, spec, true) end, 's.lua:2: system "body" can\'t be compiled: ', reason)
    end
    local climbing = { edit = { "Position" }, up = { "Position" }, each = function(e) return e.up.Position end }
    support.fails(function() declare(world, climbing, true) end, "it edits Position, so e.up's copy")
    support.fails(function() declare(world, { kernel = "motion.integrate" }, true) end, "only a Lua body")
    support.fails(function() declare(world, { read = { "Positon" }, each = move }, true) end, 'did you mean "Position"')
    assert.same({}, world:plan())
  end)

  it("says what is missing with no C compiler, where other bodies run as written", function()
    compiling.set("CC", "no-such-cc")
    support.fails(function() declare(populated(), MOVE, true) end, "no C compiler: no-such-cc was not found")
    local world = declare(populated { compile = true }, MOVE)
    world:step(5000)
    assert.equal("lua", support.planned(world, "body").body)
    assert.matches("no C compiler", support.planned(world, "body").not_compiled)
    compiling.set("CC", "sh -c false")
    support.fails(function() declare(populated(), MOVE, true) end, "the C compiler (sh -c false) failed")
  end)
end)

describe("neap.math", function()
  it("keeps the first of equals, and a NaN only if it is first", function()
    local forms, zero, nan = neap.math, -1 / math.huge, 0 / 0
    assert.same(
      { -1, 4, 2, 9, 8 },
      { forms.min(3, 4, -1), forms.max(3, 4, -1), forms.clamp(5, 0, 2), forms.pow(3, 2), forms.pow(2, 3) }
    )
    assert.same({ -math.huge, math.huge }, { 1 / forms.min(zero, 0), 1 / forms.max(0, zero) })
    assert.same(
      { 1, "nan", "nan" },
      { forms.min(1, nan), tostring(forms.max(nan, 1)), tostring(forms.clamp(nan, 0, 1)) }
    )
  end)
end)
