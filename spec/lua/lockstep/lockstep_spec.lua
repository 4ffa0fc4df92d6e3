local lockstep = require "neap.lockstep"
local network = require "spec.support.network"
local support = require "spec.support"

local BAD = { latency = 6, jitter = 2, loss = 0.05, duplicates = 0.05 }

local function game(options) return support.world(options):use(network.game) end

local function start(conditions, count, options)
  local net = network.new(conditions)
  for _ = 1, count do
    net:add(options)
  end
  net:run(600, function()
    for _, peer in ipairs(net.peers) do
      if peer.world:count() < count or peer.session.status == "joining" then return false end
    end
    return true
  end)
  return net, unpack(net.peers)
end

local function agree(host, ...)
  for _, peer in ipairs { ... } do
    assert.is_nil(peer.reason)
    assert.is_true(peer.confirmed > host.confirmed - 60)
    for tick, sum in pairs(peer.sums) do
      if tick <= host.confirmed and sum ~= host.sums[tick] then error("they differ on tick " .. tick) end
    end
  end
end

describe("a lockstep session", function()
  after_each(support.cleanup)

  it("runs as the sole peer, as the same events would without it", function()
    local world, model, confirmed = game(), game(), {}
    local session = lockstep.host(world, {
      input = function(tick) return { push = tick } end,
      on_confirm = function(tick) confirmed[#confirmed + 1] = tick end,
    })
    assert.same({ 2, 0.5, false }, { session:update(2.5 * world.dt) })
    assert.equal(8, (session:update(math.huge)))
    model:start()
    model:emit("Join", { player = 1 })
    for tick = 1, 10 do
      model:emit("Input", { player = 1, push = tick })
      model:step()
    end
    assert.same(
      { model:hash(), 10, 10, "playing", 1 },
      { world:hash(), #confirmed, session.confirmed, session.status, session.player }
    )
  end)

  it("is one step to subscribers and to world:events, whatever it rolls back", function()
    local net, _, guest = start(support.merge({ calm = 3 }, BAD), 2)
    local world, reruns, seen, told = guest.world, guest.reruns, {}, 0
    world:subscribe({ resource = "Log" }, function() told = told + 1 end)
    function guest.after_tick() assert.equal(2, #world:events "Input") end
    for frame = 1, 60 do
      local before = world.tick
      guest.speed, told = ({ 0.5, 0.5, 0, 3 })[frame % 4 + 1], 0
      net:run(1)
      seen[world.tick - before] = true
      assert.equal(2 * (world.tick - before), #world:events "Input")
      assert.is_true(told <= 1)
    end
    assert.is_true(seen[0] and seen[3] and guest.reruns > reruns)
  end)

  it("agrees for 10,000 ticks on a bad network, with a late joiner", function()
    local net, host, second = start(support.merge({ calm = 400 }, BAD), 2, { hash_every = 100 })
    net:run(9000)
    local late = net:add()
    net:run(1500, function() return math.min(second.confirmed, late.confirmed or 0) >= 10000 end)
    agree(host, second, late)
    assert.same({ {}, 3 }, { host.gone, late.session.player })
    assert.is_true(second.reruns > 30 and second.waits < 100)
  end)

  it("gives what one world gives from the same inputs, with peers on 1, 2 and 8 threads", function()
    local net, joined, model = network.new(BAD), {}, game()
    local host = net:add()
    host.after_tick = function()
      host.world:each(
        { read = { "Ship" } },
        function(e) joined[e.Ship.player] = math.min(joined[e.Ship.player] or math.huge, host.world.tick) end
      )
    end
    net:add({ delay = 0 }, game { threads = 2 })
    net:run(30)
    net:add({ delay = 5 }, game { threads = 8 })
    net:run(150)
    agree(unpack(net.peers))
    model:start()
    for _, peer in ipairs(net.peers) do
      peer.session:close()
      assert.equal(peer.confirmed, peer.world.tick)
    end
    local compared = 0
    for tick = 1, host.confirmed + 20 do
      for player, peer in ipairs(net.peers) do
        if tick == joined[player] then model:emit("Join", { player = player }) end
        if tick >= joined[player] then model:emit("Input", support.merge({ player = player }, peer.inputs[tick])) end
      end
      model:step()
      for _, peer in ipairs(net.peers) do
        if peer.confirmed == tick then assert.equal(model:hash(), peer.world:hash()) end
        compared = compared + (peer.confirmed == tick and 1 or 0)
      end
    end
    assert.equal(3, compared)
  end)

  it("sends a large world in small packets, through heavy loss", function()
    local net, options =
      network.new(support.merge(support.merge({}, BAD), { loss = 0.3 })), { packet_size = 128, hash_every = 50 }
    local function world() return game { params = { rocks = 2000 } } end
    local host, guest = net:add(options, world()), net:add(options, world())
    host.world:enable("fly", false)
    net:run(600, function() return guest.session.status == "playing" and guest.world:count() == 2002 end)
    net:run(60)
    agree(host, guest)
    assert.is_true(net.largest <= 128 and net.bytes > 16000)
  end)

  it("never predicts with max_prediction = 0, and goes as fast as the inputs come", function()
    local net, host, guest = start(BAD, 2, { max_prediction = 0, delay = 8 })
    net:run(150)
    agree(host, guest)
    assert.same({ 0, 0 }, { host.reruns, guest.reruns })
    assert.is_true(host.confirmed > 100)
  end)

  it("keeps a guest whose clock is 5% fast or slow beside the host, with no waiting", function()
    local net, host, fast, slow = start({ latency = 3, calm = 100 }, 3, { hash_every = 30 })
    fast.speed, slow.speed = 1.05, 0.95
    net:run(400)
    assert.near(host.world.tick, fast.world.tick, 3)
    assert.near(host.world.tick, slow.world.tick, 3)
    assert.same({ 0, 0, 0 }, { host.waits, fast.waits, slow.waits })
  end)

  it("waits for a silent peer, then goes on without it, and gives its number to the next", function()
    local net, host, silent, third = start(BAD, 3, { timeout = 1, max_prediction = 15 })
    silent.is_mute = true
    net:run(50)
    assert.same({ "waiting", host.confirmed + 15 }, { host.session.status, host.world.tick })
    net:run(60)
    assert.same({ [2] = "it was silent for 1 s" }, host.gone)
    assert.equal("the host dropped this peer: it was silent for 1 s", silent.reason)
    assert.same({ host.sums[silent.confirmed], 2 }, { silent.world.res.Log.sum, third.world:count() })
    local next = net:add()
    net:run(100)
    agree(host, third, next)
    assert.same({ 2, 3 }, { next.session.player, next.world:count() })
  end)

  it("lets a guest leave at once, and ends for all when the host leaves", function()
    local net, host, leaver, third = start(BAD, 3)
    leaver.session:close()
    net:run(30)
    assert.same({ { [2] = true }, 2, nil }, { host.gone, host.world:count(), leaver.reason })
    host.session:close()
    net:run(30)
    assert.same({ "the host has left", "closed" }, { third.reason, third.session.status })
    assert.is_true(third.confirmed >= host.confirmed and third.world.tick == third.confirmed)
    assert.equal(host.world.res.Log.sum, third.sums[host.confirmed])
  end)

  it("can be closed from a callback, and says when a tick that stops is confirmed", function()
    local net, world = network.new(), game()
    world:system { name = "end", run = function(ctx) return ctx.tick == 3 and ctx:stop() end }
    local sole = net:add({ on_confirm = function(tick) return tick == 4 and net.peers[1].session:close() end }, world)
    assert.is_false(select(3, sole.session:update(2 * world.dt)))
    assert.is_true(select(3, sole.session:update(5 * world.dt)))
    assert.same({ "closed", 4 }, { sole.session.status, world.tick })
  end)

  it("follows a reload as the sole peer, and ends at one among others", function()
    local function script(fields)
      return function(world) world:event("Input", support.merge({ player = "u8", push = "f64" }, fields)) end
    end
    local world = support.world():use(script())
    local session = lockstep.host(world, { input = function(tick) return { push = tick } end })
    session:update(world.dt)
    world:reload(script { aim = "string" })
    session:update(world.dt)
    assert.same({ aim = "", player = 1, push = 2 }, world:events("Input")[1])
    local net, host, guest = start(nil, 2)
    guest.world:reload(network.game)
    net:run(3)
    support.contains(host.gone[2], "reloaded")
  end)

  it("carries grids, lists, sparse components and delayed events through joins and rollbacks", function()
    local function script(world)
      network.game(world)
      world:grid("Trail", { heat = "f32" }, { size = { 4, 4 }, wrap = true })
      world:component("Wake", { pushes = { "list", of = "f64" } }, { sparse = true })
      world:event("Echo", { push = "f64" })
      local function echo(ctx, input)
        if input.push ~= 0 and ctx.tick % 5 == 0 then ctx:emit("Echo", { push = input.push }, { after = 0.11 }) end
      end
      local function land(ctx, event)
        ctx:cell("Trail", event.push, ctx.tick).heat = ctx:random()
        ctx:add(1, "Wake", { pushes = { event.push, ctx.time } })
      end
      world:system { name = "echo", on = "Input", emit = { "Echo" }, run = echo }
      world:system { name = "land", on = "Echo", edit = { "Trail" }, run = land }
    end
    local net = network.new(support.merge({ calm = 6 }, BAD))
    local host = net:add(nil, support.world():use(script))
    net:run(30)
    local guest = net:add(nil, support.world():use(script))
    net:run(100)
    agree(host, guest)
    assert.is_true(guest.reruns > 0 and guest.world:has(1, "Wake"))
  end)

  it("raises why it ended, if nothing else is told", function()
    local session = lockstep.join(game(), { send = function() end, timeout = 0.4 })
    session:update(100)
    support.fails(function() session:update(100) end, "lockstep_spec.lua:", "the host was silent for 0.4 s")
    assert.equal(0, (session:update(1)))
  end)

  it("reports a planted desync with its tick and field, and the others go on", function()
    local net, host, cheat, third = start(BAD, 3, { hash_every = 1 })
    local tick = host.world.tick + 30
    cheat.after_tick = function()
      if cheat.world.tick == tick - 1 then cheat.world:set(1, "Ship", { x = 1e6 }) end
    end
    net:run(90)
    assert.same({ tick = tick, field = "entity 1, Ship.x" }, cheat.session.desync)
    assert.matches("^desync at tick " .. tick .. ": entity 1, Ship.x: %S+ | %d+ %(host | guest%)$", cheat.reason)
    assert.same({ [2] = cheat.reason }, host.gone)
    agree(host, third)
  end)

  it("names a script's variable in a desync", function()
    local net, skew = network.new(), {}
    local function script(world)
      local count = 0
      network.game(world)
      world:system { name = "count", run = function(ctx) count = count + (ctx.tick == 21 and skew[world] or 0) end }
    end
    net:add({ hash_every = 1 }, support.world():use(script))
    local guest = net:add(nil, support.world():use(script))
    skew[guest.world] = 1
    net:run(35)
    assert.same({ tick = 21, field = "variable count" }, guest.session.desync)
  end)

  it("ends on every peer at the tick on which an input makes the game fail", function()
    local net, host, second = start(BAD, 2)
    local third = net:add { input = function(tick) return { boom = tick == 100 } end }
    net:run(110)
    for _, peer in ipairs { host, second, third } do
      support.contains(peer.reason, "tick 100 failed", "boom")
      assert.same({ 99, host.world:hash() }, { peer.world.tick, peer.world:hash() })
    end
  end)

  it("goes on after a failure that only a wrong guess caused", function()
    local net, host = start(BAD, 1)
    local guest = net:add { input = function(tick) return { boom = tick > 80 and tick < 100 } end }
    net:run(160)
    agree(host, guest)
    assert.is_true(host.waits > 0 and host.confirmed > 120)
  end)

  it("refuses a peer with another script, file, seed, dt, param or version, and tells both why", function()
    local core = require("neap.base.native").core
    local function refusal(world, version, hosts)
      local net, real = network.new(), core.version
      local host = net:add(nil, hosts)
      core.version = version or real
      local guest = net:add(nil, world)
      core.version = real
      local before = world:hash()
      net:run(10)
      assert.same({ guest.reason, before, 1 }, { host.gone[2], world:hash(), host.world:count() })
      return guest.reason
    end
    assert.equal("the seed differs: 1 on the host, 2 on the guest", refusal(game { seed = 2 }))
    support.contains(refusal(game { dt = 0.5 }), "dt differs")
    support.contains(refusal(game { params = { rocks = 1 } }), 'the param "rocks" differs: absent on the host, 1 on')
    support.contains(refusal(game():use(function() end)), "the script differs")
    support.contains(refusal(game(), "0.0.1"), "the version of Neap differs", "0.0.1 on the guest")
    local other = game()
    other:component "Extra"
    support.contains(refusal(other), "the component Extra differs: absent on the host")
    local READ = "(...):read_csv 'units.csv'"
    local PACK = 'return { name = "mod", version = "1", declare = function(...) %s end }'
    local function reading(speed)
      local folder = support.folder()
      support.write(folder .. "/units.csv", "speed\n" .. speed)
      local world = game():use(assert(loadstring(READ, "@" .. support.write(folder .. "/a.lua", ""))))
      folder = support.folder "mod"
      support.write(folder .. "/units.csv", "speed\n9")
      support.write(folder .. "/pack.lua", PACK:format(READ))
      world:pack(folder)
      world:use(assert(loadstring(READ, "@" .. support.write(folder .. "/b.lua", ""))))
      return world
    end
    support.contains(refusal(reading(1), nil, reading(2)), 'the file "units.csv" differs')
  end)

  it("refuses a guest when the game is full, and a world that is larger than the guest allows", function()
    local net = start(nil, 2, { max_players = 2 })
    local third = net:add()
    net:run(5)
    assert.equal("the game is full", third.reason)
    net = start(nil, 1)
    local small = net:add { max_size = 100 }
    net:run(10)
    support.contains(small.reason, "the host's world was refused")
    assert.equal(0, small.world.tick)
  end)

  it("says what to do about each mistake in its use", function()
    local function fails(world, options, ...)
      support.fails(function() lockstep.host(world, options):update(1) end, ...)
    end
    local function giving(input)
      return { input = function() return input end }
    end
    fails(support.world(), nil, 'declare world:event("Input", { player = "u8", … })')
    fails(game { on_error = "disable" }, nil, "leave that option out")
    fails(game(), { dalay = 1 }, "delay")
    fails(game(), { packet_size = 20 }, "from 128 to 1400")
    fails(game(), giving { psuh = 1 }, "Input has no field", "push")
    fails(game(), giving { push = 0 / 0 }, "Input.push can't be nan")
    fails(game(), giving { player = 2 }, "set by the session")
    local world = support.world()
    world:event("Input", { player = "u8", order = "object" })
    fails(world, nil, "Input.order is an object")
    world = game()
    local session = lockstep.host(world)
    support.fails(function() lockstep.join(world, {}) end, "send = function")
    support.fails(function() session:update(1, { push = 1 }) end, "give the option `input`")
    support.fails(function() session.update(1) end, "with a colon")
    support.fails(function() session:receive "packet" end, "session:receive(bytes, address)")
    world:step()
    support.fails(function() session:update(1) end, "only session:update may step")
  end)
end)
