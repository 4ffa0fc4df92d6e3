local core = require "spec.support.core"
local neap = require "neap"
local support = require "spec.support"

describe("the listed order", function()
  local world, log
  before_each(function()
    world, log = core.probe(), {}
  end)
  after_each(support.cleanup)

  local function system(name, spec)
    spec = spec or {}
    spec.name, spec.each = name, function() log[#log + 1] = name end
    world:system(spec)
  end

  local function ran()
    world:spawn { Value = {}, Copy = {} }
    world:step()
    return table.concat(log, " ")
  end

  it("goes by phase, then by declaration", function()
    world:phase("physics", { after = "update" })
    world:phase("input", { before = "pre" })
    for _, phase in ipairs { "post", "physics", "update", "manual", "pre", "input" } do
      system(phase, { phase = phase })
    end
    system "default"
    assert.equal("input pre update default physics post", ran())
  end)

  it("takes the earliest-declared system whose constraints are met", function()
    system("a", { after = { "c", "absent?" } })
    system "b"
    system "c"
    system("d", { before = { "b?" } })
    assert.equal("c a d b", ran())
  end)

  it("puts a system around the other writers or readers of a component", function()
    system("last", { write = { "Value" }, after = { neap.writers_of "Value" } })
    system("reader", { read = { "Value" } })
    system("writer", { write = { "Value" } })
    system("first", { before = { neap.readers_of "Value" } })
    assert.equal("writer last first reader", ran())
  end)

  it("refuses a duplicate name, and a duplicate or unknown phase", function()
    system "a"
    support.fails(function()
      system "a"
      world:step()
    end, '"a"', "order_spec.lua:")
    core.refuses(function() world:phase("post", { after = "pre" }) end, "post")
    core.refuses(function() world:phase("late", { after = "psot" }) end, "psot", '"post"')
    support.fails(function()
      system("b", { phase = "updte" })
      world:step()
    end, "updte", '"update"')
  end)

  it("resolves names at the next step, and recovers once an unknown one is declared", function()
    system "move"
    system("a", { after = { "mvoe" } })
    core.blames(support.fails(ran, "mvoe", '"move"'), system)
    assert.equal(0, world.tick)
    system "mvoe"
    world:step()
    assert.same({ "move", "mvoe", "a" }, log)
    world:remove_system "mvoe"
    support.fails(ran, "mvoe")
  end)

  it("prints a cycle's path and the cause of each edge", function()
    system "bystander"
    system("a", { before = { "b" } })
    system("b", { write = { "Value" } })
    system("c", { after = { neap.writers_of "Value" }, before = { "a" } })
    local causes = { '"a" has before = "b"', '"c" has after = writers_of "Value"', '"c" has before = "a"' }
    core.blames(support.fails(ran, "a -> b -> c -> a", unpack(causes)), system)
  end)

  it("refuses a system that follows itself", function()
    system("a", { after = { "a" } })
    support.fails(ran, "a -> a")
  end)

  it("accepts a constraint that the phases meet, and refuses one that they contradict", function()
    system("late", { phase = "post", after = { "early" } })
    system("early", { phase = "pre" })
    assert.equal("early late", ran())
    system("wrong", { phase = "pre", after = { "late" } })
    core.blames(support.fails(ran, '"wrong"', '"late"', '"pre"', '"post"'), system)
  end)

  it("makes a kernel wait for the writer of the field that its when reads", function()
    world:system { name = "switch", write = { "Game" }, run = function(ctx) ctx.res.Game.running = ctx.tick == 2 end }
    world:system { name = "gated", kernel = "probe.scale", params = { plus = 1 }, when = "Game.running" }
    core.numbered(world, 1)
    local plan = world:plan()
    assert.is_true(plan[2].stage > plan[1].stage)
    assert.equal("switch", plan[2].waits[1].system)
    world:step(2)
    assert.same({ 3 }, core.column(world, "Value"))
  end)

  it("puts edit, order and writing a resource on one thread", function()
    world:system { name = "free", kernel = "probe.scale" }
    world:system { name = "edit", kernel = "probe.eat" }
    world:system { name = "order", kernel = "probe.scale", order = "shuffle" }
    world:system { name = "resource", kernel = "probe.score" }
    system "lua"
    local places = {}
    for i, entry in ipairs(world:plan()) do
      places[i] = entry.where
    end
    assert.same({ "all threads", "one thread", "one thread", "one thread", "main thread" }, places)
  end)
end)

describe("the plan of random systems", function()
  after_each(support.cleanup)

  local DATA, PHASES = { "A", "B", "C", "D", "E" }, { "pre", "update", "post" }

  local function invent(roll, index, count)
    local made = { name = "s" .. index, phase = roll(4) == 1 and roll(3) or 2, lua = roll(2) == 1, rules = {} }
    made.writes, made.reads = DATA[roll(#DATA)], DATA[roll(#DATA)]
    if made.reads == made.writes then made.reads = nil end
    for _, key in ipairs { "before", "after" } do
      local kind, other = roll(16), roll(count)
      if kind <= 3 and other ~= index then made.rules[key] = { system = "s" .. other } end
      if kind == 4 then made.rules[key] = { writes = DATA[roll(#DATA)] } end
      if kind == 5 then made.rules[key] = { reads = DATA[roll(#DATA)] } end
    end
    return made
  end

  local function declare(world, made)
    local spec = { name = made.name, phase = PHASES[made.phase], write = { made.writes }, read = { made.reads } }
    if made.lua then
      spec.each = error
    else
      spec.kernel, spec.bind = "probe.scale", { Value = made.writes }
    end
    for key, rule in pairs(made.rules) do
      spec[key] = { rule.system or rule.writes and neap.writers_of(rule.writes) or neap.readers_of(rule.reads) }
    end
    world:system(spec)
  end

  local function names(rule, other)
    if not rule then return false end
    return rule.system == other.name or rule.writes == other.writes or rule.reads and rule.reads == other.reads
  end

  local function must_lead(a, b) return a ~= b and (names(a.rules.before, b) or names(b.rules.after, a)) end

  local function by_group(a, b)
    local before, after = a.rules.before, b.rules.after
    return names(before, b) and not before.system or names(after, a) and not after.system
  end

  ---Nil if there is no order.
  local function naive_order(systems)
    local listed, taken = {}, {}
    local function ready(system)
      for _, other in ipairs(systems) do
        if not taken[other] and (other.phase < system.phase or must_lead(other, system)) then return false end
      end
      return not taken[system]
    end
    while #listed < #systems do
      local at = 1
      while systems[at] and not ready(systems[at]) do
        at = at + 1
      end
      if not systems[at] then return nil end
      listed[#listed + 1], taken[systems[at]] = systems[at], true
    end
    return listed
  end

  local function check_stages(listed, plan, seed)
    for j, b in ipairs(listed) do
      assert.equal(b.name, plan[j].name, "seed " .. seed)
      local earliest = 1
      for i = 1, j - 1 do
        local a, both_lua = listed[i], listed[i].lua and b.lua
        local conflict = a.writes == b.writes or a.writes == b.reads or a.reads == b.writes
        local fused = conflict and not a.lua and not b.lua and not by_group(a, b)
        if fused and a.phase == b.phase and plan[i].stage == plan[j].stage then
          assert.is_true(plan[j].group ~= nil and plan[i].group == plan[j].group, "seed " .. seed)
        end
        if a.phase == b.phase and (conflict or both_lua or must_lead(a, b)) then
          earliest = math.max(earliest, plan[i].stage + ((both_lua or fused) and 0 or 1))
        end
      end
      assert.equal(earliest, plan[j].stage, ("seed %d, the stage of %s"):format(seed, b.name))
    end
  end

  it("has the naive order, with each system in the earliest stage that is safe", function()
    local library, ordered = support.library "probe", 0
    for seed = 1, 400 do
      local roll, world, systems = core.dice(seed), support.world(), {}
      world:pack(library)
      for _, name in ipairs(DATA) do
        world:component(name, { n = "f64" })
      end
      local count = 1 + roll(9)
      for i = 1, count do
        systems[i] = invent(roll, i, count)
        declare(world, systems[i])
      end
      local listed, ok, plan = naive_order(systems), pcall(world.plan, world)
      assert.equal(listed ~= nil, ok, ("seed %d: %s"):format(seed, plan))
      if ok then
        ordered = ordered + 1
        check_stages(listed, plan, seed)
      else
        assert.is_truthy(plan:find "cycle" or plan:find "later phase", plan)
      end
    end
    assert.is_true(ordered > 100 and ordered < 380, ordered .. " had an order")
  end)
end)
