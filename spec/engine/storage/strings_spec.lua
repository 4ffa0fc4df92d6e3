-- The field types that are not plain numbers: strings, enums and objects.
local model = require "spec.support.model"
local support = require "spec.support"

local world
local function declare(w)
  w:component("Name", { text = "string" })
  w:component("State", { mode = { "enum", "idle", "walk", "run" } })
  w:component("Box", { thing = "object" })
  w:component("Value", { n = "i32" })
end
local function start() world = support.world():use(declare) end

describe("a string field", function()
  before_each(start)
  after_each(support.cleanup)

  it("holds any bytes, of any length, and is empty at first", function()
    local id = world:spawn { Name = {} }
    assert.same({ text = "" }, world:get(id, "Name"))
    for _, text in ipairs { "a", "a\0b", "a\0c", "\0", "\255\254", "é\r\n", ("long"):rep(500000), "" } do
      world:set(id, "Name", { text = text })
      assert.is_true(text == world:get(id, "Name").text)
      world:each({ write = { "Name" } }, function(e) e.Name.text = e.Name.text .. text end)
      world:step()
      assert.is_true(text .. text == world:get(id, "Name").text)
    end
  end)

  it("takes nothing but a string", function()
    local id = world:spawn { Name = { text = "kept" } }
    for _, value in ipairs { 1, true, {} } do
      support.fails(function() world:set(id, "Name", { text = value }) end, "Name.text", "string")
      support.fails(function()
        world:each({ write = { "Name" } }, function(e) e.Name.text = value end)
      end, "Name.text", "string")
    end
    assert.equal("kept", world:get(id, "Name").text)
  end)

  it("is stored once however many hold it, and freed when none does", function()
    for i = 1, 100 do
      world:spawn { Name = { text = "name " .. i % 2 } }
    end
    assert.equal(2, world:stats().strings)
    world:each({ write = { "Name" } }, function(e) e.Name.text = "" end)
    world:step(200)
    assert.equal(0, world:stats().strings)
  end)

  it("is freed over several ticks if many go at once, but not if it is used again meanwhile", function()
    local count = 20000
    world:spawn_many(count, { Name = {} }, function(e, i) e.Name.text = "old " .. i end)
    world:step()
    world:each({ write = { "Name" } }, function(e) e.Name.text = "" end)
    for _ = 1, 1000 do
      if world:stats().strings == count then world:step() end
    end
    assert.is_true(world:stats().strings > count / 2 and world:stats().strings < count)
    local old, new = world:spawn { Name = { text = "old 1" } }, world:spawn { Name = { text = "new" } }
    world:step(20)
    assert.equal(2, world:stats().strings)
    assert.same({ "old 1", "new" }, { world:get(old, "Name").text, world:get(new, "Name").text })
  end)

  it("is hashed by its text, not by what was interned before", function()
    local function hash(...)
      start()
      local id = world:spawn { Name = {} }
      for _, text in ipairs { ... } do
        world:set(id, "Name", { text = text })
      end
      return world:hash()
    end
    assert.equal(hash "a", hash("b", "c", "a"))
    assert.are_not.equal(hash "a", hash "b")
  end)

  it("survives the freeing of others wherever it is held", function()
    world:component("Sign", { text = { "string", default = "default" }, lines = { "string", count = 2 } })
    world:component("Team", { text = "string" }, { shared = true })
    world:resource("Title", { text = "string" })
    world:prefab("Wolf", { Name = { text = "prefab" } })
    world.res.Title.text = "resource"
    local holder = world:spawn { Sign = { text = "", lines = { "one", "two" } }, Team = { text = "shared" } }
    local passing = world:spawn { Name = {} }
    for i = 1, 5000 do
      world:set(passing, "Name", { text = "passing " .. i })
      if i % 100 == 0 then world:step() end
    end
    assert.is_true(world:stats().strings < 1000)
    local made = world:spawn("Wolf", { Sign = {} })
    assert.same({ "one", "two" }, world:get(holder, "Sign").lines)
    assert.same({ "resource", "shared", "prefab", "default" }, {
      world.res.Title.text,
      world:get(holder, "Team").text,
      world:get(made, "Name").text,
      world:get(made, "Sign").text,
    })
  end)

  it("survives in an observer's command that waits for the next tick", function()
    local id, passing = world:spawn { Name = {} }, world:spawn { Name = {} }
    world:observe {
      name = "name",
      with = { "Value" },
      enter = function(_, ctx)
        ctx:set(id, "Name", { text = "set" })
        ctx:spawn { Name = { text = "spawned" }, State = {} }
      end,
    }
    world:system { name = "spawn", phase = "post", run = function(ctx) ctx:spawn { Value = {} } end }
    world:step()
    for i = 1, 5000 do
      world:set(passing, "Name", { text = "passing " .. i })
    end
    world:step()
    assert.equal("set", world:get(id, "Name").text)
    assert.equal("spawned", world:get(model.ids(world, { with = { "State" } })[1], "Name").text)
  end)

  local passed = 0
  local function fresh()
    passed = passed + 1
    return "passing " .. passed
  end
  local function rename(e) e.Name.text = fresh() end
  local routes = {
    { "world:set", function(id) world:set(id, "Name", { text = fresh() }) end },
    {
      "world:each",
      function() world:each({ write = { "Name" } }, rename) end,
    },
    { "a resource", function() world.res.Title.text = fresh() end },
    { "spawns", function() world:despawn(world:spawn { Name = { text = fresh() } }) end },
    { "a manual system", function() world:run "rename" end },
    { "ticks and events", function() world:step() end },
  }
  for _, route in ipairs(routes) do
    it("keeps memory flat as strings pass through " .. route[1], function()
      world:resource("Title", { text = "string" })
      world:event("Note", { text = "string" })
      world:system { name = "rename", phase = "manual", write = { "Name" }, each = rename }
      world:system { name = "note", emit = { "Note" }, run = function(ctx) ctx:emit("Note", { text = fresh() }) end }
      local id = world:spawn { Name = {} }
      model.flat(world, 5, function()
        for _ = 1, 3000 do
          route[2](id)
        end
      end)
    end)
  end

  it("is read by kernels, and written by their commands, on any number of threads", function()
    local pack = support.library "values"
    local _, last = model.threaded(function(w)
      w:use(declare):pack(pack)
      w:component("Expected", { n = "i32" })
      w:spawn_many(5000, { Name = { text = "a\0b" }, Value = {}, Expected = {} })
      w:system { name = "christen", kernel = "values.christen" }
      w:system { name = "add_bytes", kernel = "values.add_bytes" }
      w:system {
        name = "expect",
        read = { "Name" },
        write = { "Expected" },
        each = function(e)
          for at = 1, #e.Name.text do
            e.Expected.n = e.Expected.n + e.Name.text:byte(at)
          end
        end,
      }
    end, 5)
    local right = 0
    last:each({ read = { "Name", "Value", "Expected" } }, function(e)
      if e.Value.n == e.Expected.n and e.Name.text:find "^n%d+$" then right = right + 1 end
    end)
    assert.equal(5000, right)
  end)

  it("can't be a kernel's written column", function()
    world:pack(support.library "values")
    support.fails(
      function() world:system { name = "scribble", kernel = "values.scribble" } end,
      "Name.text",
      "neap_set"
    )
  end)
end)

describe("an enum field", function()
  before_each(start)
  after_each(support.cleanup)

  it("is one of its strings, the first unless there is a default", function()
    world:component("Light", { color = { "enum", "red", "green", default = "green" } })
    local id = world:spawn { State = {}, Light = {} }
    assert.same({ "idle", "green" }, { world:get(id, "State").mode, world:get(id, "Light").color })
    world:each({ write = { "State" } }, function(e) e.State.mode = e.State.mode == "idle" and "run" or "walk" end)
    assert.equal("run", world:get(id, "State").mode)
  end)

  it("refuses an unknown value, with the nearest, and keeps the old", function()
    local id = world:spawn { State = { mode = "run" } }
    local hash = world:hash()
    world:system { name = "set", phase = "manual", run = function(ctx) ctx:set(id, "State", { mode = "wlak" }) end }
    for _, attempt in ipairs {
      function() world:spawn { State = { mode = "wlak" } } end,
      function() world:set(id, "State", { mode = "wlak" }) end,
      function()
        world:each({ write = { "State" } }, function(e) e.State.mode = "wlak" end)
      end,
      function() world:prefab("Wolf", { State = { mode = "wlak" } }) end,
    } do
      support.fails(attempt, "strings_spec.lua:", "State.mode", "wlak", "walk")
    end
    support.fails(function() world:set(id, "State", { mode = 1 }) end, "State.mode")
    assert.equal(hash, world:hash())
    support.fails(function() world:run "set" end, "State.mode", "wlak", "walk")
    assert.equal("run", world:get(id, "State").mode)
  end)

  it("is refused with no values, one twice, or a default that is not among them", function()
    for _, type in ipairs { { "enum" }, { "enum", "a", "a" }, { "enum", "a", 2 }, { "enum", "a", default = "b" } } do
      support.fails(function() world:component("Bad", { mode = type }) end, "mode")
    end
  end)

  it("may have more values than fit in a byte", function()
    local type = { "enum" }
    for i = 1, 1000 do
      type[i + 1] = "v" .. i
    end
    world:component("Wide", { mode = type })
    assert.same({ mode = "v1000" }, world:get(world:spawn { Wide = { mode = "v1000" } }, "Wide"))
  end)

  it("gates a system through `when`", function()
    world:resource("Game", { mode = { "enum", "day", "night" } })
    local ticks = {}
    local function run(ctx) ticks[#ticks + 1] = ctx.tick end
    support.fails(
      function() world:system { name = "owl", when = "Game.mode == nihgt", run = run } end,
      "nihgt",
      "night"
    )
    world:system { name = "owl", when = "Game.mode == night", run = run }
    world:step()
    world.res.Game.mode = "night"
    world:step()
    assert.same({ 2 }, ticks)
  end)

  it("is numbered for a kernel by name, also under `bind`, on any number of threads", function()
    local pack = support.library "values"
    local _, last = model.threaded(function(w)
      w:use(declare):pack(pack)
      w:component("Gait", { mode = { "enum", "walk", "run", "idle" } })
      w:spawn_many(3000, { State = {}, Gait = {} }, function(e, i)
        e.State.mode = i % 3 == 0 and "run" or "idle"
        e.Gait.mode = e.State.mode
      end)
      w:system { name = "walk", kernel = "values.walk" }
      w:system { name = "gait", kernel = "values.walk", bind = { State = "Gait" } }
    end, 1)
    local counts = {}
    last:each({ read = { "State", "Gait" } }, function(e)
      local modes = e.State.mode .. " " .. e.Gait.mode
      counts[modes] = (counts[modes] or 0) + 1
    end)
    assert.same({ ["walk walk"] = 2000, ["run run"] = 1000 }, counts)
  end)

  it("fails a kernel that asks for a value that it lacks", function()
    world:pack(support.library "values")
    world:component("Gait", { mode = { "enum", "idle", "trot" } })
    world:spawn { Gait = {} }
    world:system { name = "gait", kernel = "values.walk", bind = { State = "Gait" } }
    support.fails(function() world:step() end, "Gait.mode", "walk")
  end)
end)

describe("an object field", function()
  before_each(start)
  after_each(support.cleanup)

  it("holds any Lua value itself, and nil at first", function()
    local id = world:spawn { Box = {} }
    assert.is_nil(world:get(id, "Box").thing)
    for _, thing in ipairs {
      {},
      print,
      false,
      true,
      0,
      1.5,
      "text",
      coroutine.create(print),
      io.stdout,
      require("ffi").new "int[1]",
    } do
      world:set(id, "Box", { thing = thing })
      world:add(id, "Value")
      world:step(3)
      world:remove(id, "Value")
      assert.is_true(rawequal(thing, world:get(id, "Box").thing))
    end
    world:each({ write = { "Box" } }, function(e) e.Box.thing = 0 / 0 end)
    assert.equal("nan", tostring(world:get(id, "Box").thing))
    world:each({ write = { "Box" } }, function(e) e.Box.thing = nil end)
    assert.is_nil(world:get(id, "Box").thing)
  end)

  it("is hashed if it is plain data", function()
    local id, hash = world:spawn { Box = {} }, world:hash()
    world:set(id, "Box", { thing = io.stdout })
    assert.equal(hash, world:hash())
    world:set(id, "Box", { thing = {} })
    assert.not_equal(hash, world:hash())
  end)

  local endings = {
    { "its entity is despawned", function(id) world:despawn(id) end },
    { "its component is removed", function(id) world:remove(id, "Box") end },
    { "it is overwritten", function(id) world:set(id, "Box", { thing = 1 }) end },
  }
  for _, ending in ipairs(endings) do
    it("keeps its value alive until " .. ending[1], function()
      local weak = setmetatable({}, { __mode = "k" })
      local function spawn()
        local thing = {}
        weak[thing] = true
        return world:spawn { Box = { thing = thing } }
      end
      local function held()
        world:step(50)
        collectgarbage()
        return next(weak) ~= nil
      end
      local id = spawn()
      assert.is_true(held())
      ending[2](id)
      assert.is_false(held())
    end)
  end

  it("survives the freeing of others in a resource, a prefab and a default", function()
    world:resource("Scene", { thing = "object" })
    world:component("Tool", { thing = { "object", default = { "default" } } })
    world:prefab("Crate", { Box = { thing = { "prefab" } } })
    world.res.Scene.thing = { "resource" }
    for i = 1, 3000 do
      world:despawn(world:spawn { Box = { thing = { i } } })
    end
    local id = world:spawn("Crate", { Tool = {} })
    assert.same(
      { { "resource" }, { "prefab" }, { "default" } },
      { world.res.Scene.thing, world:get(id, "Box").thing, world:get(id, "Tool").thing }
    )
  end)

  local routes = {
    { "world:set", function(id) world:set(id, "Box", { thing = {} }) end },
    {
      "world:each",
      function()
        world:each({ write = { "Box" } }, function(e) e.Box.thing = {} end)
      end,
    },
    { "a resource", function() world.res.Scene.thing = {} end },
    { "commands", function() world:step() end },
  }
  for _, route in ipairs(routes) do
    it("keeps memory flat as values pass through " .. route[1], function()
      world:resource("Scene", { thing = "object" })
      local id = world:spawn { Box = {} }
      world:system { name = "set", run = function(ctx) ctx:set(id, "Box", { thing = {} }) end }
      model.flat(world, 5, function()
        for _ = 1, 3000 do
          route[2](id)
        end
      end)
    end)
  end

  it("is out of a kernel's reach", function()
    world:pack(support.library "values")
    support.fails(function() world:system { name = "peek", kernel = "values.peek" } end, "Box.thing", "object")
  end)
end)
