-- What a session does with bytes that no good peer would send.
local channel = require "neap.lockstep.channel"
local inputs = require "neap.lockstep.inputs"
local network = require "spec.support.network"
local states = require "neap.data.state"
local support = require "spec.support"
local wire = require "neap.lockstep.wire"

local ROUNDS = tonumber(os.getenv "NEAP_FUZZ_ROUNDS") or 1

local function mutate(random, bytes)
  for _ = 1, random(3) do
    local at, new =
      random(#bytes + 1), string.char(random(4) == 1 and 255 or random(2) == 1 and random(16) - 1 or random(256) - 1)
    local way = random(5)
    bytes = bytes:sub(1, at - 1)
      .. (way == 1 and "" or new:rep(way == 2 and random(9) or 1))
      .. (way == 3 and "" or bytes:sub(at + 1))
  end
  return bytes
end

---Two peers after 16 frames, each with its `channel`. `edit` may change every message that either sends.
local function playing(seed, edit)
  local net, new, made = network.new { seed = seed }, channel.new, {}
  channel.new = function(kind, ...)
    local own = new(kind, ...)
    made[kind] = own
    if edit then
      local put = own.put
      function own.put(_, ...) put(own, edit(kind, ...)) end
    end
    return own
  end
  local host, guest = net:add { timeout = 0.5 }, net:add { timeout = 0.5 }
  local ok, problem = pcall(net.run, net, 16)
  channel.new, host.channel, guest.channel = new, made[wire.TO_GUEST], made[wire.TO_HOST]
  assert(ok, problem)
  return net, host, guest
end

describe("a lockstep session", function()
  after_each(support.cleanup)

  it("refuses packets that are damaged, huge, another's or far ahead, passes over old ones, and plays on", function()
    local net, host, guest = playing(1)
    local sent, random, token = {}, network.random(5), guest.channel.token
    net.tap = function(from, to, bytes) sent[#sent + 1] = { from, to, bytes } end
    net:run(20)
    net.tap = nil
    local function refused(bytes, cause, address)
      local taken, why = host.session:receive(bytes, address or 2)
      assert.is_false(taken)
      support.contains(why, cause)
    end
    local hashes = { host.world:hash(), guest.world:hash() }
    refused(("x"):rep(2 ^ 20), "over 1400 bytes")
    refused("", "damaged")
    refused(wire.packet(wire.TO_HOST, "else", "\1\0\0\0\0\0"), "another session")
    refused(wire.packet(wire.BYE, "else", ""), "another session")
    refused(wire.packet(wire.TO_GUEST, token, "\1\0\0\0\0\0"), "not for this end")
    refused(wire.packet(wire.TO_HOST, token, "\1\0\0\0\0\0" .. wire.count(1e6) .. "\1x"), "too far in the future")
    refused(wire.packet(wire.TO_HOST, token, "\1\0\0\0" .. wire.count(1e6) .. "\0"), "never sent")
    for _ = 1, 1000 * ROUNDS do
      local from, to, bytes = unpack(sent[random(#sent)])
      local changed = mutate(random, bytes)
      assert(to.session:receive(changed, from.address) == (changed == bytes))
      assert(to.session:receive(bytes, from.address))
      if from == guest then assert(not host.session:receive(bytes, 3)) end
    end
    assert.same(hashes, { host.world:hash(), guest.world:hash() })
    net:run(30)
    assert.same({ {}, "playing", host.sums[50] }, { host.gone, guest.session.status, guest.sums[50] })
  end)

  it("drops a guest that speaks for another, sends a bad or huge input, or runs far ahead", function()
    for cause, misbehave in pairs {
      ["not one that this guest may send"] = function(to) to:put(wire.INPUT, "\1" .. inputs.EMPTY) end,
      ["names a player"] = function(to) to:put(wire.OWN_INPUT, "\2\2\0") end,
      ["not finite"] = function(to) to:put(wire.OWN_INPUT, "\3\0" .. ("\255"):rep(8) .. "\0") end,
      ["over the limit of 1025 bytes"] = function(to) to.unsent:put(wire.count(2 ^ 40)) end,
      ["over 256 ticks ahead"] = function(to) to.unsent:put(("\1" .. string.char(wire.OWN_SAME)):rep(1000)) end,
      ["kept the host waiting"] = function(to)
        to.put = function() end
      end,
    } do
      local net, host, guest = playing(1)
      misbehave(guest.channel)
      net:run(100, function() return host.gone[2] end)
      support.contains(host.gone[2], cause)
      local tick = host.confirmed
      net:run(5)
      assert.is_true(host.confirmed > tick)
    end
  end)

  it("reads a guest's packets of version 1", function()
    local host = network.new():add()
    for line in io.lines "spec/fixtures/lockstep/format-1.hex" do
      assert(host.session:receive(line:gsub("%x%x", function(hex) return string.char(tonumber(hex, 16)) end), 2))
      host.session:update(0)
    end
    host.session:update(3.5 / 60)
    assert.same({ 3, -4 }, { host.confirmed, table.remove(host.world:events "Input").push })
  end)

  it("gives a tick to a guest that leaves before its first input", function()
    local net, host = playing(
      1,
      function(_, kind, body) return (kind == wire.OWN_INPUT or kind == wire.OWN_SAME) and 0 or kind, body end
    )
    net:run(5)
    support.contains(host.gone[2], "refused")
    assert.equal(1, host.world:count())
  end)

  it("keeps no more links than it has places, however many addresses write to it", function()
    local net = network.new()
    local host, taken = net:add(), 0
    for address = 2, 500 do
      local packet = wire.packet(wire.TO_HOST, ("%04d"):format(address), "\1\0\0\0\0\0")
      taken = taken + (host.session:receive(packet, address) and 1 or 0)
    end
    assert.equal(7, taken)
  end)

  it("goes on, or ends with a reason, whatever a peer does to its messages and packets", function()
    local ended = 0
    for seed = 1, 24 * ROUNDS do
      local random = network.random(seed * 7919)
      local side, odds = seed % 2 + 1, seed % 4 < 2 and 5 or 40
      local net, host, guest = playing(seed, function(from, kind, body)
        if from ~= side or random(odds) > 1 then return kind, body end
        return random(3) == 1 and random(16) or kind, random(4) == 1 and body or mutate(random, body or "")
      end)
      net.tap = function(from, to, bytes)
        local packet = wire.open(bytes)
        if from.address ~= 3 - side or random(4) > 1 then return end
        to.session:receive(wire.packet(packet.kind, packet.token, mutate(random, packet.body)), from.address)
      end
      net:run(12)
      assert.is_nil(host.reason)
      if guest.session.status == "closed" then
        ended = ended + 1
        assert.is_string(guest.reason)
        assert.equal(guest.session.confirmed, guest.world.tick)
      end
      support.cleanup()
    end
    assert.is_true(ended > 5)
  end)
end)

describe("an input", function()
  after_each(support.cleanup)

  local WHOLE = {
    aim = { x = -0.25, y = 1e300 },
    fire = false,
    keys = { 1, -2, 2 ^ 40 },
    orders = { { unit = 7, verb = "stop" }, {} },
    picked = { 3, 4 },
    say = "hi\0there",
  }

  local function declared()
    local world = support.world()
    world:event("Input", {
      player = "u8",
      aim = { x = "f32", y = "f64" },
      fire = "bool",
      keys = { "i32", count = 3 },
      orders = { "list", of = { unit = "entity", verb = { "enum", "go", "stop" } } },
      picked = { "list", of = "entity" },
      say = "string",
    })
    return world, states.of(world), inputs.schema(states.of(world))
  end

  it("holds every kind of plain field, up to a limit, in the bytes that the manual gives", function()
    local _, state, schema = declared()
    assert.same(WHOLE, inputs.decode(schema, inputs.encode(state, WHOLE)))
    assert.equal("\2\1\3\2\2\5\7\2hi\0", inputs.encode(state, { fire = true, keys = { 1, -2 }, say = "hi" }))
    support.fails(function() inputs.encode(state, { say = ("x"):rep(2000) }) end, "the limit is 1024")
    support.fails(function() inputs.encode(state, { aim = { x = 1e300 } }) end, "Input.aim.x can't be")
  end)

  it("is refused, or is one that the world takes, whatever is done to its bytes", function()
    local world, state, schema = declared()
    local bytes, random, taken = inputs.encode(state, WHOLE), network.random(3), 0
    for _ = 1, 4000 * ROUNDS do
      local input = wire.try(inputs.decode, schema, mutate(random, bytes))
      if input then
        taken = taken + 1
        world:emit("Input", input)
        assert(inputs.encode(state, input))
      end
    end
    assert.is_true(taken > 100 and taken < 2000 * ROUNDS)
  end)
end)
