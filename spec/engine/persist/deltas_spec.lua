local files = require "spec.support.save_files"
local support = require "spec.support"

local function script(name) return dofile(("spec/fixtures/saves/%s.lua"):format(name)) end

local function started(name, options)
  local world = support.world(options):use(script(name))
  world:start()
  return world
end

---Steps the server, and has each client follow by a delta. Returns the last one.
local function serve(server, ticks, ...)
  local last, delta = server:snapshot(), nil
  for _ = 1, ticks do
    server:step()
    delta, last = server:delta(last), server:snapshot(last)
    for _, client in ipairs { ... } do
      client:apply(delta)
      assert.equal(server.tick, client.tick)
    end
  end
  return delta
end

local function joined(server, client)
  client:restore(server:snapshot():bytes())
  return client
end

describe("a snapshot's bytes", function()
  after_each(support.cleanup)

  it("restore another world, and are a save file", function()
    local world, path = started "harbour", support.folder() .. "/a.neap"
    world:step(6)
    local bytes, restored, loaded = world:snapshot():bytes(), started "harbour", started "harbour"
    support.write(path, bytes)
    assert.same({ {}, {} }, { restored:restore(bytes), loaded:load(path) })
    world:save(path)
    loaded:restore(support.read(path))
    for _, each in ipairs { world, restored, loaded } do
      each:step(4)
      assert.equal(world:hash(), each:hash())
    end
  end)
end)

describe("a delta", function()
  after_each(support.cleanup)

  for name, ticks in pairs { harbour = 20, village = 12, lists = 5 } do
    it("keeps a client of the " .. name .. " in the server's state, from which it can go on", function()
      local server, client, bare = started(name), started(name, { threads = 8 }), support.world()
      serve(server, ticks, client, joined(server, bare))
      assert.equal(server:hash(), client:hash())
      server:step(2)
      client:step(2)
      assert.equal(server:hash(), client:hash())
    end)

    it("applies to a world of the " .. name .. " that ran the same ticks, or some of them after a restore", function()
      local server, runner = started(name), started(name, { threads = 2 })
      server:step(2)
      local late = joined(server, started(name))
      server:step(ticks - 3)
      runner:step(ticks - 1)
      late:step(ticks - 3)
      serve(server, 1, runner, late)
      assert.same({ server:hash(), server:hash() }, { runner:hash(), late:hash() })
    end)
  end

  it("applies whatever the order of declarations, and whatever only watches on either side", function()
    local function make(order, watched)
      local world = support.world()
      for name in order:gmatch "%a" do
        world:resource(name, { word = { "string", default = name }, bag = { "list", of = "u8", default = { 1 } } })
        world:component("C" .. name, { n = "f32", word = { "string", default = "c" .. name } })
      end
      world:component("Sprite", { frame = "u8" }, { transient = true })
      world:component("Unused" .. order, { word = { "string", default = order } })
      world:system { name = "look", changed = { watched }, run = function() end }
      world:system { name = "see", changed = { "C" .. watched }, each = function() end }
      world:system { name = "count", write = { "CA" }, each = function(e) e.CA.n = e.CA.n + 1 end }
      world:spawn_many(5, { CA = {}, CB = {} })
      world:step(3)
      return world
    end
    local server, client = make("AB", "A"), make("BA", "B")
    client:add(1, "Sprite")
    serve(server, 3, client)
    assert.equal(server:hash(), client:hash())
  end)

  it("applies whether or not bodies were compiled, even if they make NaNs", function()
    local function make(compile)
      local world = support.world { compile = compile }
      world:component("Cell", { a = "f32", b = "f64", zero = "f64" })
      local function each(e)
        e.Cell.a, e.Cell.b = e.Cell.zero / e.Cell.zero, -(e.Cell.zero / e.Cell.zero)
      end
      world:system { name = "spoil", write = { "Cell" }, compile = compile, each = each }
      world:spawn_many(40, { Cell = {} })
      world:step(2)
      return world
    end
    local server, client = make(true), make(false)
    serve(server, 2, client)
    assert.equal(server:hash(), client:hash())
  end)

  it("applies although variables or objects hold what can't be saved, or what only a metric reaches", function()
    local function declare(world)
      local score, hook, samples = 0, nil, 0
      world:component("Thing", { data = "object" })
      world:metric("samples", function()
        samples = samples + 1
        return samples
      end)
      world:system {
        name = "play",
        run = function(ctx)
          score, hook = score + (hook and 1 or 1), coroutine.create(print)
          ctx:spawn { Thing = { data = score % 2 == 0 and hook or { score } } }
        end,
      }
    end
    local server, client = support.world():use(declare), support.world():use(declare)
    for _ = 1, 4 do
      serve(server, 1, client)
      client:measure()
    end
    assert.equal(server:hash(), client:hash())
  end)

  it("leaves owed what a change filter has yet to see", function()
    local function make()
      local world = support.world()
      world:component("Hp", { n = "i32" })
      world:resource("Seen", { sum = "f64" })
      for every = 2, 5, 3 do
        local function each(e, ctx) ctx.res.Seen.sum = ctx.res.Seen.sum + e.id * every end
        world:system { name = "see" .. every, every = every, changed = { "Hp" }, write = { "Seen" }, each = each }
      end
      world:system { name = "hit", run = function(ctx) ctx:set(ctx:random(30), "Hp", { n = ctx.tick }) end }
      world:spawn_many(30, { Hp = {} })
      return world
    end
    local server, client = make(), make()
    serve(server, 8, client)
    server:step(5)
    client:step(5)
    assert.equal(server:hash(), client:hash())
  end)

  it("is small when little has changed, even where that shifts all that follows", function()
    local function declare(world)
      world:component("Unit", { x = "f64", name = "string", bag = { "list", of = "f32" } })
      world:component("Mark", { n = "f64" }, { sparse = true })
      world:event("Ring", { n = "f64" })
      world:relation("Likes", { n = "f64" })
    end
    local server, client = support.world():use(declare), support.world():use(declare)
    for id = 1, 4000 do
      local unit = { x = server:random(), name = tostring(server:random()), bag = { server:random() } }
      server:spawn { Unit = unit, Mark = { n = server:random() } }
      server:emit("Ring", { n = server:random() }, { after = 1 + server:random() })
      server:relate(id, "Likes", server:random(id), { n = server:random() })
    end
    local since = server:snapshot()
    client:restore(since:bytes())
    server:set(2, "Unit", { name = "", bag = {} })
    server:remove(3, "Mark")
    server:despawn(900)
    server:emit("Ring", {}, { after = 1.01 })
    local delta = server:delta(since)
    client:apply(delta)
    assert.equal(server:hash(), client:hash())
    assert.is_true(#delta < #since:bytes() / 100, #delta .. " of " .. #since:bytes())
  end)

  it("is refused, with the cause, by a world in another state", function()
    local server = started "harbour"
    server:step(3)
    local since = server:snapshot()
    local ship
    server:each({ with = { "Ship" } }, function(e) ship = ship or e.id end)
    server:step()
    local delta, client = server:delta(since), started "harbour"
    for cause, change in pairs {
      ["from tick 3, and this world is at tick 4"] = function() client:apply(delta) end,
      ["random draws differ"] = function() client:random() end,
      ["entities differ"] = function() client:set(ship, "Ship", { x = -1 }) end,
      ["resources or grids differ"] = function() client:cell("Sea", 8, 6).depth = 9 end,
      ["links differ"] = function() client:relate(ship, "Tows", ship) end,
      ["events differ"] = function() client:emit("Bell", {}) end,
      ["strings or lists differ"] = function() client:set(ship, "Ship", { name = "other" }) end,
      ["variables or objects differ"] = function() client:get(ship, "Ship").cargo.tons = -1 end,
    } do
      client:restore(since)
      change()
      local hash = client:hash()
      support.fails(function() client:apply(delta) end, "can't apply the delta", cause)
      assert.equal(hash, client:hash())
    end
  end)

  it("that an earlier Neap wrote still applies", function()
    local world, other = started "harbour", started "harbour"
    world:step(3)
    world:apply(support.read "spec/fixtures/saves/harbour.delta")
    other:step(5)
    assert.equal(other:hash(), world:hash())
  end)
end)

describe("a string from a peer", function()
  after_each(support.cleanup)

  local function refuses(world, method, bytes, ...)
    local hash = world:hash()
    support.fails(function() world[method](world, bytes) end, ...)
    assert.equal(hash, world:hash())
  end

  it("is refused if it is cut short, damaged, of the other kind or of a later format", function()
    local server, client = started "harbour", started "harbour"
    local delta, bytes = serve(server, 1), server:snapshot():bytes()
    for method, text in pairs { apply = delta, restore = bytes } do
      for _, size in ipairs { 0, 7, 40, 100, #text - 1 } do
        refuses(client, method, text:sub(1, size), "can't " .. method)
      end
      refuses(client, method, text .. "x", "damaged")
    end
    refuses(client, "apply", bytes, "it is not a delta")
    refuses(client, "restore", delta, "A delta goes to world:apply")
    refuses(client, "apply", files.with_word(delta, 2, 2), "format 2", "use a later Neap")
    support.fails(function() client:apply(server:snapshot()) end, "a delta must be a string")
    support.fails(function() client:delta(bytes) end, "takes what world:snapshot gave")
  end)

  it("is refused if it unpacks to too much, or makes the world hold too much", function()
    local server, client = started "harbour", started "harbour"
    local delta, bytes = serve(server, 1), server:snapshot():bytes()
    support.fails(function() client:apply(delta, { max_size = 100 }) end, "over the limit of 100", "max_size")
    support.fails(function() client:restore(bytes, { max_size = 100 }) end, "over the limit of 100", "max_size")
    local huge = files.edit_delta(delta, function(part, text) return part == 0 and files.with_word(text, 9, 2 ^ 40) end)
    refuses(client, "apply", huge, "over the limit")

    local other = support.world()
    other:grid("Fog", { n = "f64" }, { size = { 2, 2 }, transient = true })
    other:event "Ping"
    other:emit("Ping", {})
    local body = files.unpack(other:snapshot():bytes())
    local sides = body:gsub(files.word(2):rep(2):gsub("%z", "%%z") .. "\1", files.word(2 ^ 15):rep(2) .. "\1")
    refuses(client, "restore", files.file(sides), "more memory than a string may")
    local pings = files.edit(body, function(tag, text) return tag == "EVNT" and files.with_word(text, 2, 2 ^ 31) end)
    refuses(client, "restore", files.file(pings), "its events are over the limit")
    local crowded = files.file(body .. files.section("JUNK", false, ""):rep(5000))
    support.fails(function() client:restore(crowded, { max_size = 2 ^ 20 }) end, "its sections are over the limit")
  end)

  it("can't fill a world with names, by failing or by succeeding", function()
    local world, other = support.world(), support.world()
    for i = 1, 300 do
      other:component("AAA" .. i, { word = { "string", default = "AAA" .. i } })
    end
    local body = files.unpack(other:snapshot():bytes())
    local function named(round, suffix) return files.file(body:gsub("AAA", "B" .. 10 + round) .. suffix) end
    local memory = {}
    for round = 1, 12 do
      refuses(world, "restore", named(round, files.section("RSRC", true, "")), "damaged")
      memory[round] = world:stats().memory
    end
    assert.is_true(memory[12] <= math.max(unpack(memory, 1, 6)))
    for round = 1, 3 do
      world:restore(named(round, ""))
    end
    refuses(world, "restore", named(4, ""), "over 1024 names")
    world:restore(named(3, ""))
    local padded = support.world { params = { junk = ("x"):rep(2 ^ 20) } }
    refuses(world, "restore", padded:snapshot():bytes(), "bytes of params")
  end)

  it("runs no module of the script unless it is sound", function()
    local folder = support.folder()
    support.write(folder .. "/late.lua", "require('spec.support').late_runs = 1 return { n = 0 }")
    support.write(
      folder .. "/main.lua",
      [[return function(world)
      world:system { name = "use", run = function() local late = require "late" late.n = late.n + 1 end }
    end]]
    )
    local server, client = support.world(), support.world()
    server:reload(folder .. "/main.lua")
    client:reload(folder .. "/main.lua")
    server:step()
    local bytes = server:snapshot():bytes()
    package.loaded.late, support.late_runs = nil, nil
    refuses(client, "restore", files.file(files.unpack(bytes) .. files.section("TASK", true, "")), "damaged")
    assert.is_nil(support.late_runs)
    client:restore(bytes)
    assert.same({ 1, server:hash() }, { support.late_runs, client:hash() })
    package.loaded.late, support.late_runs = nil, nil
  end)

  it("with random damage behind sound checksums is refused with nothing changed, or gives a world that runs", function()
    local dice, server = support.world { seed = 17 }, started "harbour"
    local client = started("harbour", { on_error = "disable" })
    server:step(5)
    local since, hash = server:snapshot(), server:hash()
    server:step(2)
    local delta, body = server:delta(since), files.unpack(since:bytes())
    local function damage(text)
      local at = dice:random(math.max(#text, 1))
      if dice:random(2) == 1 then at = at - (at - 1) % 8 end
      local byte = dice:random(2) == 1 and dice:random(0, 255) or ((text:byte(at) or 0) + dice:random(-2, 2)) % 256
      return text:sub(1, at - 1) .. string.char(byte) .. text:sub(at + 1)
    end
    local counts = { [true] = 0, [false] = 0 }
    client:restore(since)
    for round = 1, tonumber(os.getenv "NEAP_ROUNDS") or 240 do
      local part = dice:random(0, 5)
      local method = round % 2 == 0 and "apply" or "restore"
      local bytes = method == "restore" and files.file(damage(body))
        or files.edit_delta(delta, function(number, text) return number == part and damage(text) end)
      local ok, problem = pcall(client[method], client, bytes)
      counts[ok] = counts[ok] + 1
      if ok then
        pcall(client.step, client)
        client:restore(since)
      else
        assert.is_nil(problem:find "attempt to", problem)
      end
      assert.equal(hash, client:hash(), problem)
    end
    assert.is_true(counts[true] > 20 and counts[false] > 20)
  end)
end)
