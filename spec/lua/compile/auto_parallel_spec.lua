-- Bodies that go onto all threads unasked.
local auto_parallel = require "neap.compile.auto_parallel"
local purity_cases = require "spec.support.purity_cases"
local states = require "neap.data.state"
local support = require "spec.support"

local function system_of(world) return states.of(world).named.body end

local function started(case, threads)
  local world, captures = purity_cases.world(case, { threads = threads or 2 })
  assert.is_nil(auto_parallel.start(system_of(world)), case)
  return world, captures
end

local function outcome(world)
  local ok, problem = pcall(world.step, world, 3)
  return ok and world:hash() or problem
end

---Shows the body a window of busy runs, and ticks of that length, whatever the machine's load.
local function feed_window(world, tick_seconds)
  local system = system_of(world)
  system.auto_parallel.runs, system.auto_parallel.lua_seconds = 1000, 1
  auto_parallel.settle(system.state, tick_seconds * 1000, 1000)
  return support.planned(world, "body")
end

describe("a pure body that isn't compiled", function()
  after_each(support.cleanup)

  it("gives the main thread's hash, or its error, on 2 and 8 threads", function()
    local idle = outcome((purity_cases.world "-->"))
    for i, case in ipairs(purity_cases.PURE) do
      local world = started(case, i % 4 == 0 and 8 or 2)
      local expected = outcome((purity_cases.world(case)))
      assert.same({ expected, true }, { outcome(world), expected ~= idle }, case)
      assert.equal("parallel", support.planned(world, "body").body, case)
      support.cleanup()
    end
  end)

  it("sees changes to what it captures, and runs on the main thread once it would change something", function()
    local case = [[local t = { list = { 1 }, count = 0, act = function(n) return n end }
      --> for _, n in ipairs(t.list) do e.P.x = e.P.x + t.act(n) + (t.list.extra or 0) end]]
    local function play(world, captures)
      local t = captures.t
      local changes = {
        function() t.list = { 2, 3 } end,
        function() table.remove(t.list) end,
        function()
          t.act = function()
            t.count = t.count + 1
            return t.count
          end
        end,
        function() end,
      }
      world:system { name = "change", before = { "body" }, run = function(ctx) changes[ctx.tick]() end }
      for tick = 1, #changes do
        world:step()
        if tick == 2 then assert.is_nil((system_of(world).auto_parallel or {}).lapse) end
      end
      return { world:hash(), t.count }
    end
    local world, captures = started(case)
    assert.same(play(purity_cases.world(case)), (play(world, captures)))
    assert.equal(80, captures.t.count)
    auto_parallel.settle(states.of(world), 0, 0)
    local entry = support.planned(world, "body")
    assert.same({ "lua", "t has changed its shape" }, { entry.body, entry.not_parallel })
    assert.matches("may change the captured table t", feed_window(world, 1).not_parallel)
  end)

  it("goes parallel again after a change of shape that leaves it pure", function()
    local case = "local t = { act = math.abs, n = 1 } --> e.P.x = t.act(e.P.x) + t.n"
    local function play(world, captures, between)
      world:step()
      captures.t.act, captures.t.n = function(x) return x * 2 end, 5
      world:step()
      captures.t.n = 7
      between(world)
      return outcome(world)
    end
    local plain, captures = purity_cases.world(case)
    local expected = play(plain, captures, function() end)
    local world, others = started(case)
    assert.equal(
      expected,
      play(world, others, function()
        auto_parallel.settle(states.of(world), 0, 0)
        assert.equal("parallel", feed_window(world, 1).body)
      end)
    )
  end)

  it("stays on the main thread if copying its captures would hold a tick up", function()
    local world = purity_cases.world "local t = {} for i = 1, 3000 do t[i] = { i } end --> e.P.x = t[e.id][1]"
    support.contains(support.planned(world, "body").not_parallel, "captures too much")
  end)

  it("stays parallel only if the ticks are then shorter", function()
    for after, body in pairs { [0.6] = "parallel", [1.1] = "lua" } do
      local world = purity_cases.world("--> e.P.x = 1", { threads = 2 })
      assert.is_true(support.planned(world, "body").will_parallel)
      assert.same({ "parallel", "parallel" }, { feed_window(world, 1).body, feed_window(world, 5).body })
      local entry = feed_window(world, after)
      assert.same({ body, body == "lua" }, { entry.body, (entry.not_parallel or ""):find "no shorter" ~= nil })
    end
  end)

  it("is tried on all threads once it is busy, unless it has parallel = false", function()
    local case = "--> for i = 1, 3000 do e.P.x = e.P.x % 7 + math.sqrt(i) end e.P.y = #('x'):gsub('x', '%0%0')"
    local world, deadline =
      purity_cases.world(case, { threads = 2, compile = true }, { compile = false }), os.time() + 20
    local kept = purity_cases.world(case, { threads = 2 }, { parallel = false })
    repeat
      world:step()
      kept:step()
    until system_of(world).parallel or os.time() > deadline
    assert.same({ "parallel", kept:hash() }, { support.planned(world, "body").body, world:hash() })
    local entry = support.planned(kept, "body")
    assert.same({ "lua", "it has parallel = false" }, { entry.body, entry.not_parallel })
    world:remove_system "body"
    world:step()
  end)

  it("is explained by neap plan", function()
    local script = [[return function(world)
      world:component("P", { x = "f32" })
      local seen = {}
      world:system { name = "pure", write = { "P" }, each = function(e) e.P.x = #("a"):gsub("a", "bb") end }
      world:system { name = "keeps", read = { "P" }, each = function(e) seen[e.id] = true end }
    end]]
    assert.matches(
      "pure.-parallel +once it is busy.-keeps.-parallel +no: [^\n]*%.lua:5: it may change the captured table seen",
      (support.exits(0, "plan", support.write(support.folder() .. "/script.lua", script), "--no-compile"))
    )
  end)
end)
