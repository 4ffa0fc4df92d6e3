-- Random bodies whose captured variables and tables keep changing give the same hashes and errors however they are run,
-- from a host's function or from a file. NEAP_SEEDS=from,to runs more seeds than the usual one.
local awkward = require "spec.support.awkward_world"
local bodies = require "spec.support.random_bodies"
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local support = require "spec.support"

-- Each is held to the first. `fits` has the keys of the systems that the compiler takes, and `other` of those that it
-- doesn't. A mode that `splits` is saved, rolled back and reloaded on the way.
local MODES = {
  { name = "interpreted", jit = false, threads = 1, fits = "compile = false", other = "compile = false" },
  { name = "traced", threads = 1, fits = "compile = false", other = "compile = false", splits = true },
  { name = "parallel", threads = 2, fits = "parallel = true, compile = false", other = "parallel = true" },
  { name = "compiled", threads = 1, fits = "compile = true", other = "parallel = true" },
  { name = "compiled, on 8 threads", threads = 8, fits = "compile = true", other = "parallel = true", splits = true },
}

local TICKS = 24

-- Only a setup changes FILLED, so its bodies stay compiled. TUNING changes as the world runs.
local STEADY =
  { "gain", "gain", "level", "(on and gain or k)", "BY_MODE[word]", "(FILLED[e.In.u8 % 4] or 0)", "scaled(a)" }
local SHIFTING =
  { "gain", "TUNING.rate", "(TUNING[e.In.u8 % 4] or 0)", "TUNING.inner.x", "(#TUNING)", "chosen.x", "op(b)" }

-- The systems in the order in which they run. Each tick runs one case of one of them, or all of them.
local SYSTEMS = {
  { kind = "flat", statements = 6, cases = 1, captured = { "gain", "level", "FILLED[1]" } },
  { kind = "wild", statements = 3, cases = 3, captured = STEADY },
  { kind = "wild", statements = 3, cases = 3, captured = SHIFTING },
  { kind = "editing", statements = 2, cases = 2, captured = SHIFTING },
  { kind = "tabular", statements = 5, cases = 4, captured = SHIFTING },
}

-- In a file, `level` is a global.
local VARIABLES = bodies.PRELUDE
  .. [[
local gain, on, word, FILLED, TUNING = 1.5, true, "a", { 0 }, { 1, 2, rate = 3, inner = { x = 4 } }
local chosen, op = TUNING.inner, sign
level = 2
local function scaled(x) return x * gain + level end
local VALUES = { 0 / 0, -1 / math.huge, 0, 2, 0.5, -3, 1e300, 1 / 0, 7.25, 1, 2 ^ 31 }
local function any() return VALUES[math.random(#VALUES)] end
local function change_scalars()
  gain, level, on, word = any(), any(), not on, ({ "a", "b", "c" })[math.random(3)]
end
local CHANGES = {
  function() TUNING.rate = any() end,
  function() TUNING[math.random(2)] = any() end,
  function() table.insert(TUNING, any()) end,
  function() TUNING.inner.x = any() end,
  function() TUNING.inner = { x = any() } end,
  function() chosen = math.random(2) == 1 and TUNING.inner or { x = any() } end,
  function() op = op == sign and finite or sign end,
  function() MIXED["k" .. math.random(4)], MIXED.north = any(), not MIXED.north and 1 or nil end,
}
]]

local DECLARATIONS = [[
world:setup(function()
  change_scalars()
  for i = 1, 3 do FILLED[i] = any() end
  TUNING.rate, LIST[2] = any(), 1.25
end)
local function change(ctx)
  if math.random(3) > 1 then change_scalars() end
  if ctx.tick > 4 and math.random(3) > 1 then CHANGES[math.random(#CHANGES)]() end
end
]]

local SYSTEM = [[
world:system { name = "before%d", run = change }
world:system {
  name = "body%d", %s, optional = { "Some" }, emit = { "Note" }, %s,
  reduce = { ["Total.sum"] = "sum", ["Total.least"] = "min" },
  each = (function() %s end)(),
}
]]
local READS = 'read = { "In", "At", "Given" }, write = { "Out" }, lookup = { "In", "Some", "near", "by_mode" }'
local EDITS = [[read = { "Given" }, write = { "In", "Out", "At" }, lookup = { "Some" }, ]]
  .. [[edit = { "In", "Out", "At", "near", "by_mode" }]]

local function sources_of(seed)
  local sources = {}
  for i, system in ipairs(SYSTEMS) do
    local generate, cases = bodies.generator(seed * #SYSTEMS + i, system.captured), {}
    for case = 1, system.cases do
      cases[case] = generate(system.kind, system.statements)
    end
    sources[i] = system.cases == 1 and "return " .. cases[1] or bodies.choosing(cases, 1)
  end
  return sources
end

---Both forms have the same lines, so that their errors are the same.
local function script_of(sources, mode, form)
  local parts = { DECLARATIONS }
  for i, system in ipairs(SYSTEMS) do
    local keys = system.kind == "tabular" and mode.other or mode.fits
    if system.kind == "editing" then keys = keys:match "compile.*" end
    parts[i + 1] = SYSTEM:format(i, i, keys, system.kind == "editing" and EDITS or READS, sources[i])
  end
  local template = form == "file" and "%s return function(world) %s end"
    or "return function(world) local level %s %s end"
  return template:format(VARIABLES, table.concat(parts))
end

---What the bodies have written. Unlike the hash, it doesn't depend on what kind of variable `level` is.
local function digest(world)
  local sum = 0
  world:each({ read = { "Out" } }, function(e)
    for _, name in ipairs { "f32", "f64", "g64", "i8", "u8", "i16", "u16", "i32", "u32" } do
      local x = e.Out[name]
      sum = sum * 0.999 + (x == x and math.atan(x) or 2)
    end
  end)
  return ("%a"):format(sum)
end

local function split(world, tick, script)
  if tick % 12 == 3 then
    local snapshot = world:snapshot()
    pcall(world.step, world, 3)
    world:restore(snapshot)
  elseif tick % 12 == 7 then
    local path = support.folder() .. "/split.neap"
    world:save(path)
    pcall(world.step, world, 2)
    assert.same({}, world:load(path))
  elseif tick == 11 then
    assert.same({}, world:reload(script()))
  end
end

---After each tick: the hash, and the digest or the error.
local function outcomes(text, mode, form)
  local world, hashes, results = support.world { threads = mode.threads }, {}, {}
  local path = support.write(support.folder() .. "/random.lua", text)
  local function script() return form == "file" and path or assert(load(text, "@random.lua"))() end
  awkward.declare(world)
  awkward.populate(world)
  awkward.digest_notes(world)
  jit[mode.jit == false and "off" or "on"]()
  jit.flush()
  world:reload(script())
  for tick = 1, TICKS do
    local only = tick % (#SYSTEMS + 1)
    for i = 1, #SYSTEMS do
      world:enable("body" .. i, only == 0 or only == i)
    end
    world.res.Given.case = math.floor(tick / (#SYSTEMS + 1)) % (SYSTEMS[only] or SYSTEMS[4]).cases + 1
    local ok, problem = pcall(world.step, world)
    -- After a failure, what the system writes is unspecified, so the run ends there.
    if not ok then
      results[tick] = problem:gsub("%S*random%.lua", "random.lua")
      break
    end
    hashes[tick], results[tick] = world:hash(), digest(world)
    if mode.splits then split(world, tick, script) end
  end
  world:close()
  return hashes, results
end

describe("a random body with captured state", function()
  compiling.with_own_cache(before_each, after_each)
  after_each(function() jit.on() end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("has one outcome however it is run (seed %d)"):format(seed), function()
      local sources, expected = sources_of(seed), nil
      for _, form in ipairs { "host", "file" } do
        local expected_hashes
        for _, mode in ipairs(MODES) do
          local text = script_of(sources, mode, form)
          local hashes, results = outcomes(text, mode, form)
          expected, expected_hashes = expected or results, expected_hashes or hashes
          for tick = 1, TICKS do
            local what = ("%s, as %s, in tick %d of:\n%s\n"):format(mode.name, form, tick, text)
            assert.equal(expected[tick], results[tick], what)
            assert.equal(expected_hashes[tick], hashes[tick], what)
          end
        end
        -- A body may fail early, but not with the usual seed.
        assert.is_true(seed > 1 or #expected_hashes == TICKS, expected[#expected])
      end
    end)
  end
end)
