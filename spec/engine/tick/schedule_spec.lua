local cjson = require "cjson"
local support = require "spec.support"

local ORDER = { "a", "b", "c" }

---Three systems that name no phase, each of which appends its name to the input.
local function lettered(options, extras)
  local world = support.world(options)
  world:resource("Game", { on = "bool" })
  for _, name in ipairs(ORDER) do
    local function run(ctx) table.insert(ctx.input or {}, name) end
    world:system(support.merge({ name = name, run = run }, (extras or {})[name]))
  end
  return world
end

local function ran(world, name)
  local names = {}
  world:run(name or "turn", names)
  return table.concat(names)
end

local function think(e, ctx) e.Plan.dx = ctx.input.push * (e.Unit.x % 7) + ctx:random(3) end
local function move(e) e.Unit.x = e.Unit.x + e.Plan.dx end
local function breed(e, ctx)
  if e.Unit.x % 97 == ctx.input.push then e.Kin.child = ctx:spawn { Unit = { x = 1 }, Plan = {}, Kin = {} } end
end

local function herd(how)
  return function(world)
    world:component("Unit", { x = "i32" })
    world:component("Plan", { dx = "i32" })
    world:component("Kin", { child = "entity" })
    world:schedule("turn", { "act", "breed" })
    world:schedule("act", { "think", "move" })
    world:system(support.merge({ name = "breed", read = { "Unit" }, write = { "Kin" }, each = breed }, how))
    world:system(support.merge({ name = "move", read = { "Plan" }, write = { "Unit" }, each = move }, how))
    world:system(support.merge({ name = "think", read = { "Unit" }, write = { "Plan" }, each = think }, how))
    world:setup(function()
      world:spawn_many(4500, { Unit = {}, Plan = {}, Kin = {} }, function(e, i) e.Unit.x = i end)
    end)
  end
end

describe("a schedule", function()
  after_each(support.cleanup)

  it("runs its members in the listed order, and takes those with no phase out of the tick", function()
    local world = lettered()
    world:schedule("turn", { "c", "inner", "late", "absent?" })
    world:schedule("inner", { "a" })
    world:system { name = "late", run = function(ctx) return #ctx.input end }
    assert.equal("ca", ran(world))
    assert.same({ late = 2 }, world:run("turn", {}))
    assert.is_nil(world:run("inner", {}))
    world:step()
    assert.same({ 3, 1 }, { support.planned(world, "a").runs, support.planned(world, "b").runs })
  end)

  it("honours before and after among its members only", function()
    local world = lettered(nil, { a = { after = "c" } })
    world:schedule("turn", ORDER)
    world:schedule("other", { "a", "b" })
    assert.same({ "bca", "ab", "bca", "a" }, { ran(world), ran(world, "other"), ran(world), ran(world, "a") })
  end)

  it("refuses what it can't run, and says why", function()
    local world = lettered(nil, { b = { phase = "post" } })
    world:schedule("inner", { "turn" })
    world:schedule("turn", {})
    local function refuses(members, ...)
      world:patch("turn", function(spec) spec.members = members end)
      support.fails(function() ran(world) end, "schedule_spec.lua:", ...)
    end
    refuses({ "a", "b" }, '"b" runs as part of the tick')
    refuses({ "a", "c", "a" }, '"a" would run twice in "turn"')
    refuses({ "a", "inner" }, "turn -> inner -> turn")
    refuses({ "iner" }, 'did you mean "inner"')
    support.fails(function() world:schedule("a", { "c" }) end, 'already a system "a"')
    support.fails(function() world:schedule("s", { "a", when = "Game.on" }) end, "give `when` to its systems")
    support.fails(function() world:schedule("s", "a") end, 'the members of schedule "s"')
  end)

  it("follows enable, when, patch and remove_system", function()
    local start = { write = { "Game" }, run = function(ctx) ctx.res.Game.on = #ctx.input == 0 end }
    local world = lettered(nil, { a = start, b = { when = "Game.on" } })
    world:schedule("inner", { "c" })
    world:schedule("turn", { "a", "b", "inner" })
    assert.equal("bc", ran(world))
    world:enable("inner", false)
    local snapshot = world:snapshot()
    assert.same({ "b", "", "c" }, { ran(world), ran(world, "inner"), ran(world, "c") })
    world:enable "inner"
    world:patch("turn", function(spec) spec.members = { "inner", "a", "b" } end)
    assert.equal("c", ran(world))
    world:remove_system "a"
    world.res.Game.on = true
    assert.equal("cb", ran(world))
    world:restore(snapshot)
    assert.equal("", ran(world, "inner"))
  end)

  it("keeps the finished members' work when one fails, and starts again from the first", function()
    local function fail(ctx)
      ctx:spawn {}
      error "no"
    end
    local world = lettered(nil, { a = { run = function(ctx) ctx:spawn {} end }, b = { run = fail } })
    world:schedule("turn", ORDER)
    local names = {}
    support.fails(function() world:run("turn", names) end, 'system "b"')
    assert.same({ 1, 0 }, { world:count(), #names })
    world:enable("b", false)
    assert.same({ "c", 2 }, { ran(world), world:count() })
  end)

  it("leaves the hash as it was if it only reads", function()
    local world = lettered()
    world:schedule("turn", ORDER)
    local hash = world:hash()
    assert.same({ "abc", hash }, { ran(world), world:hash() })
  end)

  it("is undone with a script that fails", function()
    local world = lettered()
    local hash = world:hash()
    support.fails(function()
      world:use(function()
        world:schedule("turn", ORDER)
        error "no"
      end)
    end, "no")
    assert.same({ ORDER, hash }, { support.systems(world), world:hash() })
    assert.equal("update", support.planned(world, "a").phase)
  end)

  it("outlasts a reload, also without a member that was removed", function()
    local world, path = lettered(), support.folder() .. "/script.lua"
    world:schedule("turn", { "a", "b", "new?" })
    world:remove_system "a"
    support.write(
      path,
      'return function(w) w:system { name = "new", run = function(c) table.insert(c.input, "n") end } end'
    )
    world:use(function() end)
    world:reload(path)
    assert.equal("bn", ran(world))
  end)

  it("gains a pack's members while that is loaded", function()
    local world, folder = lettered(), support.folder "extra"
    world:schedule("turn", { "a", "b" })
    support.write(
      folder .. "/pack.lua",
      [[return { name = "extra", version = "1.0.0", declare = function(world)
        world:system { name = "x", run = function(ctx) table.insert(ctx.input, "x") end }
        world:schedule("own", { "x" })
        world:patch("turn", function(spec) table.insert(spec.members, 2, "own") end)
      end }]]
    )
    world:pack(folder)
    assert.equal("axb", ran(world))
    world:unload_pack "extra"
    assert.equal("ab", ran(world))
    support.fails(function() ran(world, "own") end, "unknown system")
  end)

  it("gives one hash on any threads, in every kind of body, and through a save", function()
    local function played(threads, how, saves)
      local world = support.world({ threads = threads }):use(herd(how))
      for turn = 1, 6 do
        world:run("turn", { push = turn })
        world:run("turn", { push = 2 }, { target = 90 + turn })
        if saves and turn == 3 then
          local path = support.folder() .. "/half.neap"
          world:save(path)
          world = support.world({ threads = threads }):use(herd(how))
          world:load(path)
        end
      end
      assert.is_true(world:count() > 4600)
      return world:hash()
    end
    local hash = played(1)
    assert.equal(hash, played(2, { parallel = true }, true))
    assert.equal(hash, played(8, { parallel = true }))
    assert.equal(hash, played(2, { thread = "side" }))
    local world = support.world({ threads = 8, compile = true }):use(herd())
    for turn = 1, 6 do
      world:run("turn", { push = turn })
      for _, name in ipairs(turn == 1 and { "think", "move", "breed" } or {}) do
        assert.is_nil(require("neap.compile").now(require("neap.data.state").of(world).named[name]))
      end
      world:run("turn", { push = 2 }, { target = 90 + turn })
    end
    assert.same({ hash, "compiled" }, { world:hash(), support.planned(world, "think").body })
  end)

  it("is in the plan, as text, a graph and JSON", function()
    local path = support.folder() .. "/script.lua"
    support.write(
      path,
      [[return function(world)
        world:component("Unit", { x = "i32" })
        world:system { name = "think", write = { "Unit" }, parallel = true, each = function() end }
        world:system { name = "move", write = { "Unit" }, parallel = true, each = function() end }
        world:schedule("turn", { "think", "move" })
      end]]
    )
    support.contains(support.exits(0, "plan", path), "schedule turn: think, move", "stage 2", "waits for think")
    support.contains(support.exits(0, "plan", "--dot", path), "cluster_schedule_1", "s3 -> s4")
    local turn = cjson.decode((support.exits(0, "plan", "--json", path))).systems[3]
    assert.same(
      { { "think", "move" }, 2, "all threads" },
      { turn.members, turn.systems[2].stage, turn.systems[2].where }
    )
  end)
end)

describe("a run with a target", function()
  after_each(support.cleanup)

  local function visiting(query, options)
    local world = support.world()
    world:component("Unit", { x = "i32" })
    world:component("Mark", { n = "i32" }, options)
    local function each(e, ctx) table.insert(ctx.input, query.up and e.up.Unit.x or e.id) end
    world:system(support.merge({ name = "visit", phase = "manual", each = each }, query))
    return world,
      function(target)
        local ids = {}
        world:run("visit", ids, target and { target = target })
        return ids
      end
  end

  it("visits what a whole run would, of that entity, and uses up no news", function()
    for _, sparse in ipairs { false, true } do
      for _, query in ipairs {
        { read = { "Mark" } },
        { with = { "Unit" }, without = { "Mark" }, order = "shuffle" },
        { changed = { "Mark" } },
        { with = { "Unit" }, removed = { "Mark" } },
      } do
        local world, visit = visiting(query, { sparse = sparse })
        local ids = {}
        for round = 1, 12 do
          ids[round] = world:spawn { Unit = {}, Mark = round % 2 == 0 and {} or nil }
          for _ = 1, 4 do
            local id, act = ids[world:random(round)], world:random(10)
            if world:alive(id) and act == 1 then world:despawn(id) end
            if world:alive(id) and act > 5 then world:add(id, "Mark", { n = act }) end
            if world:alive(id) and act <= 5 then world:remove(id, "Mark") end
          end
          local singly = {}
          for _, id in ipairs(ids) do
            singly[#singly + 1] = visit(id)[1]
          end
          local whole = visit()
          table.sort(singly)
          table.sort(whole)
          assert.same(whole, singly)
        end
      end
    end
  end)

  it("sees its ancestors", function()
    local world, visit = visiting { with = { "Mark" }, up = { "Unit" } }
    local top, middle, leaf = world:spawn { Unit = { x = 4 } }, world:spawn { Mark = {} }, world:spawn { Mark = {} }
    world:relate(middle, "ChildOf", top)
    world:relate(leaf, "ChildOf", middle)
    assert.same({ { 4, 4 }, { 4 }, { 4, 4 } }, { visit(), visit(leaf), visit() })
  end)

  it("tells other systems of its writes, and changes nothing if it doesn't match", function()
    local world, visit = visiting { changed = { "Unit" } }
    world:system { name = "bump", phase = "manual", write = { "Unit" }, each = function(e) e.Unit.x = 1 end }
    local _, second, other = world:spawn { Unit = {} }, world:spawn { Unit = {} }, world:spawn { Mark = {} }
    visit()
    local hash = world:hash()
    world:run("bump", nil, { target = other })
    world:run("bump", nil, { target = 999 })
    assert.equal(hash, world:hash())
    world:run("bump", nil, { target = second })
    assert.same({ second }, visit())
  end)

  it("is refused if the target is nil, or there are no rows", function()
    local world = lettered(nil, { a = { phase = "manual" } })
    support.fails(function() world:run("a", {}, { target = nil }) end, "target is nil")
    support.fails(function() world:run("a", {}, { target = world:spawn {} }) end, "takes no target")
  end)
end)

describe("a manual run's input and result", function()
  after_each(support.cleanup)

  it("has real ids, also from a named thread", function()
    for _, thread in ipairs { false, "side" } do
      local world = support.world()
      world:component("Unit", { x = "i32" })
      local function make(ctx)
        local first, second = ctx:spawn { Unit = { x = 1 } }, ctx:spawn { Unit = { x = ctx.input.x } }
        return ctx.input.alone and second or { list = { first }, [second] = 2 ^ 50 }
      end
      world:system { name = "make", phase = "manual", thread = thread or nil, run = make }
      world:schedule("turn", { "make" })
      assert.same({ list = { 1 }, [2] = 2 ^ 50 }, world:run("make", { x = 2 }))
      assert.equal(7, world:get(world:run("make", { x = 7, alone = true }), "Unit").x)
      assert.same({ make = 6 }, world:run("turn", { x = 7, alone = true }))
      world:enable("make", false)
      assert.is_nil(world:run("make", {}))
    end
  end)

  it("must be plain data on a named thread", function()
    local world = support.world()
    world:system { name = "far", phase = "manual", thread = "side", run = function() return { type } end }
    support.fails(function() world:run("far", print) end, 'the input of system "far" holds a function')
    support.fails(function() world:run "far" end, "its result holds a function")
  end)

  it("needn't be fit to share with a parallel body that doesn't read it", function()
    local world = support.world { threads = 2 }
    world:component("Unit", { x = "i32" })
    world:spawn { Unit = {} }
    local function declare(name, each)
      world:system { name = name, phase = "manual", write = { "Unit" }, parallel = true, each = each }
    end
    declare("deaf", function(e) e.Unit.x = 1 end)
    declare("keen", function(e, ctx) e.Unit.x = ctx.input.x end)
    world:run("deaf", { io.stdout })
    support.fails(function() world:run("keen", { x = 2, io.stdout }) end, "ctx.input")
    world:run("keen", { x = 3 })
    assert.equal(3, world:get(1, "Unit").x)
  end)
end)
