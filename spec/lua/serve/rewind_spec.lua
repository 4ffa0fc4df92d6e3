local served = require "spec.support.served"
local support = require "spec.support"

describe("rewinding a served world #native", function()
  after_each(served.cleanup)

  local function move(client, y) client:post("set", { id = 1, component = "Position", field = "y", value = y }) end

  it("reaches any tick, back or forth, and goes on from there", function()
    local client = served.script(served.HERD)
    client:step(200)
    for _, tick in ipairs { 77, 0, 199, 30, 31 } do
      assert.same({ tick, 200 }, { client:seek(tick).tick, client:get("state").history.last })
      assert.equal(served.hash_of(client.path, tick), client:hash())
    end
    support.fails(function() client:seek(201) end, "400", "from 0 to 200")
    assert.equal(33, client:step(2).history.last)
    assert.equal(34, #client:get("metrics").ticks)
  end)

  local NATIVE_PACKS = { ["terrain.lua"] = "packs/relief", ["pond/game.lua"] = "pond/packs/currents" }
  for _, name in ipairs { "terrain.lua", "wolves.lua", "pond/game.lua" } do
    it("brings samples/" .. name .. " back to the same hash, also by a restart #slow", function()
      local copy = support.folder() .. "/samples/"
      assert.equal(0, (support.execute { "cp", "-r", "samples", copy }))
      if NATIVE_PACKS[name] then support.exits(0, "pack", "build", copy .. NATIVE_PACKS[name]) end
      local path = copy .. name
      local client, hash = served.launch("serve", path, "--paused"), served.hash_of(path, 12)
      client:step(12)
      assert.equal(hash, client:hash())
      client:seek(5)
      client:post "next"
      client:step(7)
      assert.equal(hash, client:hash())
      client:post "restart"
      client:step(12)
      assert.equal(hash, client:hash())
    end)
  end

  it("repeats edits, switches and params, whichever way it is dragged", function()
    local client, hashes = served.script(served.HERD), {}
    local changes = {
      [5] = function() move(client, "100") end,
      [9] = function() client:post("param", { name = "pace", value = 3 }) end,
      [14] = function() client:post("enable", { system = "blow", on = false }) end,
      [17] = function() client:post("param", { name = "pace", value = 0.5 }) end,
    }
    for tick = 1, 20 do
      client:step(1)
      if changes[tick] then changes[tick]() end
      hashes[tick] = client:hash()
    end
    for i = 1, 20 do
      local tick = i * 7 % 20 + 1
      client:seek(tick)
      assert.equal(hashes[tick], client:hash(), tick)
      assert.equal(tick < 9 and 1 or tick < 17 and 3 or 0.5, client:get("outline").params[1].value)
    end
  end)

  it("keeps within its budget, and drops the oldest ticks only when it must", function()
    local size = served.script(served.HERD):get("state").history.bytes
    local client = served.script(served.HERD, "--history", tostring(math.floor(3.5 * size)), "--speed", "10")
    client:post "run"
    client:await(function(state)
      assert.is_true(state.history.bytes <= state.history.budget)
      return state.tick > 400
    end)
    assert.equal(0, client:post("pause").history.first)
    client:seek(123)
    assert.equal(served.hash_of(client.path, 123), client:hash())
    for i = 1, 5 do
      client:step(10)
      move(client, tostring(-i))
    end
    local history = client:get("state").history
    assert.same({ 153, 3 }, { history.first, history.snapshots })
    client:seek(155)
    assert.equal("-1", client:fields(1)["Position.y"])
  end)

  it("says so when a snapshot is over the budget", function()
    local history = served.script(served.HERD, "--history", "100"):step(5).history
    assert.same({ 5, 5, 0 }, { history.first, history.last, history.bytes })
    support.contains(history.note, "a snapshot takes")
  end)

  it("goes to a snapshot for a tick from before a reload, and on from there with the new code", function()
    local client = served.script(served.HERD)
    client:step(4)
    move(client, "50")
    client:step(4)
    support.write(client.path, served.herd_with("y + pace", "y + 100"))
    client:await(function(state) return state.notes[1] end)
    local state = client:seek(6)
    assert.equal(4, state.tick)
    support.contains(state.notes[2].text, "tick 6 can't be reached", "script has been changed", "snapshot of tick 4")
    client:step(3)
    client:seek(5)
    assert.equal("150", client:fields(1)["Position.y"])
  end)

  it("says what a rewind can't bring back, and won't spoil that to find a field's last change", function()
    local client = served.script [[return function(world)
      world:resource("Count", { n = "i32" })
      local count = coroutine.wrap(function() for n = 1, 1000 do coroutine.yield(n) end end)
      world:system { name = "count", write = { "Count" }, run = function(ctx) ctx.res.Count.n = count() end }
    end]]
    client:step(3)
    support.fails(function() client:get("blame", { resource = "Count", field = "n" }) end, "409", "a coroutine")
    client:step(1)
    assert.equal("4", client:get("resources").resources[1].fields[1].text)
    local state = client:post("set", { resource = "Count", field = "n", value = "0" })
    support.contains(state.history.note, "not exact", "count, which holds a coroutine")
  end)

  it("says which system, command or edit last changed a field", function()
    local client = served.script(served.HERD)
    local function blame(component, field)
      local found = client:get("blame", { id = 1, component = component, field = field })
      return { found.tick, found.by, found.from, found.to }
    end
    client:step(60)
    client:post("set", { id = 1, component = "Cow", field = "tame", value = "true" })
    client:step(5)
    local hash = client:hash()
    assert.same({ 65, 'system "walk"', "64", "65" }, blame("Position", "y"))
    assert.same({ 50, 'a command of system "feed"', "25", "50" }, blame("Cow", "fed"))
    assert.same({ 60, "an edit", "false", "true" }, blame("Cow", "tame"))
    assert.same({ found = false, since = 0 }, client:get("blame", { id = 1, component = "Position", field = "x" }))
    assert.equal("blow", client:get("blame", { resource = "Wind", field = "x" }).system)
    assert.equal(hash, client:hash())
    client:seek(30)
    assert.equal(25, blame("Cow", "fed")[1])
  end)
end)
