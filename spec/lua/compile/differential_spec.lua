-- Random bodies over awkward values give the same hashes and errors however they are run.
-- NEAP_SEEDS=from,to runs more seeds than the usual one.
local awkward = require "spec.support.awkward_world"
local bodies = require "spec.support.random_bodies"
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local support = require "spec.support"

-- Each is held to the first. `system` adds to each system's keys, and `world` to the world's options.
local MODES = {
  { name = "interpreted", jit = false, system = { compile = false } },
  { name = "traced", system = { compile = false } },
  { name = "parallel", system = { parallel = true, compile = false }, world = { threads = 2 } },
  { name = "compiled", system = { compile = true } },
  { name = "compiled, on 8 threads", system = { compile = true }, world = { threads = 8 } },
}

local function declare_body(world, mode, name, source, keys)
  local spec = {
    name = name,
    read = { "In", "At", "Given" },
    write = { "Out" },
    optional = { "Some" },
    lookup = { "In", "Some", "near", "by_mode" },
    emit = { "Note" },
    reduce = { ["Total.sum"] = "sum", ["Total.least"] = "min" },
    each = assert(load(bodies.PRELUDE .. source, "@random.lua"))(),
  }
  support.merge(spec, mode.system)
  support.merge(spec, keys)
  world:system(spec)
  world:enable(name, false)
end

---The hash after each case, or its error.
local function outcomes(mode, suite)
  local world, results = support.world(mode.world), {}
  awkward.declare(world)
  awkward.populate(world)
  for i, source in ipairs(suite.sources) do
    declare_body(world, mode, "body" .. i, source)
  end
  awkward.digest_notes(world)
  jit[mode.jit == false and "off" or "on"]()
  for i, case in ipairs(suite.cases) do
    jit.flush()
    world.res.Given.case = i
    world:enable("body" .. case.system)
    local ok, problem = pcall(world.step, world, 2)
    results[i] = ok and world:hash() or problem
    world:enable("body" .. case.system, false)
    -- After a failure, what the system writes is unspecified.
    world:each({ write = { "Out" }, read = { "In" } }, function(e) e.Out = e.In end)
  end
  return results
end

local EDITING_MODES = {
  MODES[1],
  MODES[2],
  MODES[4],
  {
    name = "compiled, on 2 threads through a save",
    system = { compile = true },
    world = { threads = 2 },
    saves = true,
  },
  MODES[5],
}

local function digest_changes(e, ctx) ctx.res.Notes.digest = ctx.res.Notes.digest * 0.75 + e.id end

---As `outcomes`, for one source in systems that edit. Each case starts from the same world.
local function editing_outcomes(mode, source, count)
  local world, results, half = support.world(mode.world), {}, support.folder() .. "/half.neap"
  awkward.declare(world)
  awkward.populate(world)
  for i, order in ipairs { "shuffle", false } do
    declare_body(world, mode, "body" .. i, source, {
      read = { "Given" },
      write = { "In", "Out", "At" },
      lookup = { "Some" },
      edit = { "In", "Out", "At", "near", "by_mode" },
      order = order or nil,
    })
  end
  awkward.digest_notes(world)
  world:system { name = "changes", phase = "post", changed = { "At" }, write = { "Notes" }, each = digest_changes }
  world:step()
  local start = world:snapshot()
  jit[mode.jit == false and "off" or "on"]()
  for i = 1, count do
    jit.flush()
    world:restore(start)
    world.res.Given.case = i
    world:enable("body1", i % 3 > 0)
    world:enable("body2", i % 3 == 0)
    local ok, problem = pcall(function()
      world:step()
      if mode.saves then
        world:save(half)
        world:restore(start)
        world:load(half)
      end
      world:step()
    end)
    results[i] = ok and world:hash() or problem
  end
  return results
end

---A flat body has a system to itself, which is what gets it vectorised. The others share one.
local function suite_of(seed)
  local generate, suite, shared = bodies.generator(seed), { sources = {}, cases = {} }, {}
  for i = 1, 4 do
    suite.sources[i] = "return " .. generate("flat", 8)
    suite.cases[i] = { system = i, source = suite.sources[i] }
  end
  for i = 5, 28 do
    suite.cases[i] = { system = 5, source = i % 2 == 0 and generate("wild", 3) or generate("risky", 1) }
    shared[#shared + 1] = suite.cases[i].source
  end
  suite.sources[5] = bodies.choosing(shared, 5)
  return suite
end

describe("a random body", function()
  compiling.with_own_cache(before_each, after_each)
  after_each(function() jit.on() end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("has one outcome however it is run (seed %d)"):format(seed), function()
      local suite = suite_of(seed)
      local expected, failures = outcomes(MODES[1], suite), 0
      for m = 2, #MODES do
        for i, outcome in ipairs(outcomes(MODES[m], suite)) do
          assert.equal(expected[i], outcome, ("%s:\n%s\n"):format(MODES[m].name, suite.cases[i].source))
        end
      end
      for _, outcome in ipairs(expected) do
        failures = failures + (outcome:find "^random%.lua:%d+: " and 1 or 0)
      end
      -- Not every seed has a body that fails, but the usual one must.
      assert.is_true((failures > 0 or seed > 1) and failures < #expected / 2, failures .. " cases failed")
    end)

    it(("that edits has one outcome however it is run (seed %d)"):format(seed), function()
      local generate, cases = bodies.generator(seed), {}
      for i = 1, 8 do
        cases[i] = i > 6 and generate("risky", 1) or generate("editing", 4)
      end
      local source = bodies.choosing(cases, 1)
      local expected, hashes = editing_outcomes(EDITING_MODES[1], source, #cases), 0
      for m = 2, #EDITING_MODES do
        for i, outcome in ipairs(editing_outcomes(EDITING_MODES[m], source, #cases)) do
          assert.equal(expected[i], outcome, ("%s:\n%s\n"):format(EDITING_MODES[m].name, cases[i]))
        end
      end
      for _, outcome in ipairs(expected) do
        hashes = hashes + (outcome:find "^%x+$" and 1 or 0)
      end
      assert.is_true(hashes > #cases / 2, table.concat(expected, "\n"))
    end)
  end
end)
