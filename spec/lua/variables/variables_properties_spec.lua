-- A random script that changes its variables and objects runs the same, however the run is split by saves, snapshots
-- and reloads. NEAP_SEEDS=from,to runs more seeds than the usual ones.
local grammar = require "spec.support.grammar"
local scripts = require "spec.support.random_scripts"
local support = require "spec.support"

local TICKS, THREADS = 16, { 1, 2, 8 }

---@class spec.Run
---@field script spec.Script
---@field form "file"|"host"
---@field threads integer
---@field folder string
---@field draw fun(count: integer): integer
---@field world neap.World

---What to give to `reload`: a path, or a function that is new.
local function source_of(run)
  if run.form == "file" then return run.folder .. "/script.lua" end
  return assert(load(run.script.host, "@script.lua"))()
end

local function declare(run)
  run.world = support.world { threads = run.threads }
  if run.form == "file" then return run.world:reload(source_of(run)) end
  run.world:use(source_of(run))
end

local SPLITS = {}

function SPLITS.save(run)
  local path = run.folder .. "/split.neap"
  run.world:save(path)
  run.world:close()
  declare(run)
  -- The new world may have changes of its own to lose.
  if run.draw(3) == 1 then run.world:step(run.draw(3)) end
  assert.same({}, run.world:load(path))
end

function SPLITS.restore(run)
  local snapshot = run.world:snapshot()
  for _ = 1, run.draw(2) do
    run.world:step(run.draw(4))
    run.world:restore(snapshot)
  end
end

function SPLITS.reload(run)
  -- A module runs again only if its text has changed.
  if run.draw(2) == 1 then
    support.write(run.folder .. "/random_stock.lua", run.script.module .. "--" .. run.draw(1e6))
  end
  assert.same({}, run.world:reload(source_of(run)))
end

local KINDS = { "save", "restore", "reload" }

function SPLITS.all(run)
  for _ = 1, 2 do
    SPLITS[KINDS[run.draw(#KINDS)]](run)
  end
end

---The hash and the script's own digest after each tick.
local function history(run, split)
  local hashes, digests, next_split = {}, {}, run.draw(5)
  run.folder = support.folder()
  support.write(run.folder .. "/script.lua", run.script.file)
  support.write(run.folder .. "/random_stock.lua", run.script.module)
  declare(run)
  for tick = 1, TICKS do
    run.world:step()
    if split and tick == next_split then
      SPLITS[split](run)
      next_split = tick + run.draw(5)
    end
    hashes[tick], digests[tick] = run.world:hash(), run.world.res.Digest.sum
  end
  run.world:close()
  return hashes, digests
end

local function compare(expected, got, what, script)
  for tick = 1, TICKS do
    if expected[tick] ~= got[tick] then
      assert.equal(expected[tick], got[tick], ("%s, after tick %d of:\n%s\n"):format(what, tick, script.file))
    end
  end
end

describe("a random script", function()
  after_each(function()
    jit.on()
    package.loaded.random_stock = nil
    support.cleanup()
  end)

  it("has a digest that shows a variable which is not kept", function()
    local script = scripts.generate(1)
    script.host = script.host:gsub("stock, level, shelf = {}", "stock, level, shelf = require('neap').transient {}")
    script.host = script.host:gsub("seen = {}\n  end", "stock.ticks = (stock.ticks or 0) + 1 %0")
    local run = { script = script, form = "host", threads = 1, draw = grammar.draws(1) }
    local _, straight = history(run)
    for _, split in ipairs(KINDS) do
      assert.not_equal(straight[TICKS], select(2, history(run, split))[TICKS], split)
    end
  end)

  local first, last = grammar.seeds(3)
  for seed = first, last do
    it(("has one history however its run is split (seed %d)"):format(seed), function()
      local script, draw, digests = scripts.generate(seed), grammar.draws(seed), nil
      for _, form in ipairs { "file", "host" } do
        jit.off()
        jit.flush()
        local hashes, own = history { script = script, form = form, threads = 1, draw = draw }
        digests = digests or own
        compare(digests, own, "the digest as a host's function", script)
        for i, split in ipairs { "save", "restore", "reload", "all", false } do
          local threads, is_traced = THREADS[(seed + i) % 3 + 1], (seed + i) % 2 == 0 or not split
          local what = ("as %s, on %d threads, JIT %s, split by %s"):format(form, threads, is_traced, split)
          jit[is_traced and "on" or "off"]()
          jit.flush()
          local got, seen = history({ script = script, form = form, threads = threads, draw = draw }, split)
          compare(digests, seen, "the digest " .. what, script)
          compare(hashes, got, "the hash " .. what, script)
        end
      end
    end)
  end
end)
