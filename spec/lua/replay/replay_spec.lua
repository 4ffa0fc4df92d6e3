local file = require "neap.replay.file"
local neap = require "neap"
local records = require "spec.support.records"
local support = require "spec.support"

local entries_of, listening = records.entries_of, records.listening
local new_path, recorded = records.new_path, records.recorded
local MARKET = records.MARKET
local market = dofile(MARKET)

local function rewrite(path, edit)
  local entries, parts = entries_of(path), {}
  edit(entries)
  for i, entry in ipairs(entries) do
    parts[i] = file.frame(assert((file.encode(entry))))
  end
  return support.write(new_path(), file.START .. table.concat(parts))
end

describe("a replay", function()
  after_each(support.cleanup)

  local function short_game()
    local world, path = recorded(market)
    local hashes = { [0] = world:hash() }
    for tick = 1, 6 do
      world.res.Mayor.mood = tick
      world:step()
      hashes[tick] = world:hash()
    end
    world:close()
    return path, hashes
  end

  it("stops at a tick, from which step and advance go on with the record", function()
    local path, hashes = short_game()
    local world = support.world():use(market)
    local replay = world:replay(path, { to = 2 })
    assert.same({ 0, 6, false, hashes[2] }, { replay.first, replay.last, replay.is_over, world:hash() })
    assert.equal(2, (world:advance(2 / 60)))
    assert.equal(hashes[4], world:hash())
    assert.same({ 2, true }, { world:step(100) })
    assert.same({ true, hashes[6] }, { replay.is_over, world:hash() })
    assert.same({ 3, false }, { world:step(3) })
  end)

  it("stops at its tick though a restore has leapt ahead", function()
    local other, world, path = support.world():use(market), recorded(market)
    other:step(20)
    world:restore(other:snapshot())
    world:step(30)
    world:close()
    other:replay(path, { to = 25 })
    assert.equal(25, other.tick)
  end)

  it("ends, and says so, when the code is changed", function()
    local world = support.world():use(market)
    local replay = world:replay(short_game(), { to = 2 })
    support.contains(listening(function() world:reload(market) end), "the replay ends at tick 2, as world:reload")
    assert.is_true(replay.is_over)
  end)

  it("stops at the first tick that differs", function()
    local unseen = 0
    local function script(world)
      world:resource("Sum", { n = "f64" })
      world:system {
        name = "peek",
        write = { "Sum" },
        run = function(ctx) ctx.res.Sum.n = ctx.tick >= 7 and unseen or 0 end,
      }
    end
    for every, said in pairs { [1] = { "at tick 7", 7 }, [5] = { "in a tick from 6 to 10", 10 } } do
      local world, path = recorded(script, nil, { hash_every = every })
      world:step(20)
      world:close()
      unseen, world = unseen + 1, support.world():use(script)
      support.fails(function() world:replay(path) end, "differs " .. said[1])
      assert.equal(said[2], world.tick)
    end
  end)

  it("goes up to the cut of a record that is cut at any byte, and refuses one with any byte changed", function()
    local path, hashes = short_game()
    local bytes, world, reached, other = support.read(path), support.world():use(market), -1, new_path()
    local size = 0
    while size < #bytes do
      support.write(other, bytes:sub(1, size))
      local ok, result
      local said = listening(function()
        ok, result = pcall(world.replay, world, other)
      end)
      support.contains(ok and said or result, "cut short")
      assert.is_true(ok or reached < 0)
      if ok then
        assert.equal(hashes[result.last], world:hash())
        assert.is_true(result.last == reached or result.last == reached + 1)
        reached = result.last
      end
      local hash = world:hash()
      support.write(other, bytes:sub(1, size) .. string.char((bytes:byte(size + 1) + 1) % 256) .. bytes:sub(size + 2))
      support.fails(function() world:replay(other) end, "can't replay")
      assert.equal(hash, world:hash())
      size = size + ((size < 40 or size > #bytes - 130) and 1 or 53)
    end
    assert.equal(6, reached)
  end)

  it("calls only the methods that a record can hold, whatever its entries say", function()
    local path, world = short_game(), support.world():use(market)
    for _, entry in ipairs {
      { "call", "save", path .. ".made" },
      { "call", "pack", "evil" },
      { "draws", -1 },
      { "ticks", 99, 1, false },
      { "writes", "Nothing", {}, { 1 }, {} },
      { "writes", "Square", { "mud" }, { 1e300 }, { {} } },
      { "variables", "rubbish" },
      { "state", "rubbish", false, 0 },
      { 7 },
    } do
      local forged = rewrite(path, function(entries) table.insert(entries, 3, entry) end)
      support.fails(function() world:replay(forged) end, forged)
    end
    assert.is_nil(io.open(path .. ".made"))
    assert.is_true(world:replay(path).is_over)
  end)

  it("writes only to fields, and not to what an object leads to", function()
    local class = { speed = 1 }
    local function script(world) world:resource("Held", { thing = "object" }) end
    local world, path = recorded(script)
    world:step()
    world:close()
    local again = support.world():use(script)
    local entry = { "writes", "Held", { "thing", "speed" }, { 0 }, { 2 } }
    again:replay(rewrite(path, function(entries) table.insert(entries, 3, entry) end), { to = 0 })
    again.res.Held.thing = class
    assert.matches("it writes to no field", select(2, pcall(again.step, again)))
    assert.equal(1, class.speed)
  end)

  it("refuses a record of another version, script, dt or param, with the cause", function()
    local path = short_game()
    local function refused(world, from, ...)
      support.fails(function() world:replay(from) end, "can't replay", ...)
    end
    local older = rewrite(path, function(entries) entries[1].version = "0.0.1" end)
    refused(support.world():use(market), older, '"0.0.1"', neap.version)
    refused(support.world():use(function() end), path, "another script", "market.lua")
    refused(support.world({ dt = 1 }):use(market), path, "dt")
    refused(support.world({ params = { tax = 2 } }):use(market), path, '"tax" was 1, and is now 2')
    refused(support.world():use(market):use(function(world) world:component "Extra" end), path, "Extra is new")
    refused(support.world(), MARKET, "not a record")
  end)

  it("reads a record of format 1", function()
    local path = "spec/fixtures/records/format-1.rec"
    local kinds = {}
    for _, entry in ipairs(entries_of(path)) do
      kinds[entry[1] or "header"] = true
    end
    assert.equal(8, #require("neap.base.tables").sorted_keys(kinds))
    path = rewrite(path, function(entries)
      entries[1].version, entries[1].scripts = neap.version, {}
    end)
    assert.equal(5, support.world():use(market):replay(path).last)
  end)
end)
