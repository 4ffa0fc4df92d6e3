local model = require "spec.support.model"
local support = require "spec.support"

describe("a key index", function()
  local world
  local function declare(w)
    w:component("Cell", { x = "i32", y = "i32" })
    w:component("Value", { n = "i32" })
    w:component "A"
    w:index("by_value", { key = { "Value.n" } })
  end
  before_each(function() world = support.world():use(declare) end)
  after_each(support.cleanup)

  local function find(index, ...)
    local key = { n = select("#", ...), ... }
    return model.ask(
      world,
      { lookup = { index } },
      function(ctx) return model.list(ctx:find(index, unpack(key, 1, key.n))) end
    )
  end

  local function spawn(n) return world:spawn { Value = { n = n } } end

  it("finds the entities with a key, in row order, and follows changes between ticks", function()
    local ids = { spawn(1), spawn(2), spawn(1), spawn(1), spawn(1) }
    assert.same({ ids[1], ids[3], ids[4], ids[5] }, find("by_value", 1))
    assert.same({}, find("by_value", 3))
    world:add(ids[4], "A")
    world:despawn(ids[1])
    world:set(ids[2], "Value", { n = 1 })
    assert.same(model.ids(world, { with = { "Value" } }), find("by_value", 1))
    world:each({ write = { "Value" } }, function(e) e.Value.n = e.id == ids[3] and 3 or 0 end)
    assert.same({ ids[3] }, find("by_value", 3))
    world:remove(ids[3], "Value")
    assert.same({}, find("by_value", 3))
  end)

  it("takes a key of several parts, from several components", function()
    world:index("by_all", { key = { "Cell.x", "Cell.y", "Value.n" } })
    local id = world:spawn { Cell = { x = 1, y = 2 }, Value = { n = 3 } }
    world:spawn { Cell = { x = 2, y = 1 }, Value = { n = 3 } }
    world:spawn { Cell = { x = 1, y = 2 } }
    assert.same({ id }, find("by_all", 1, 2, 3))
    assert.same({}, find("by_all", 1, 2, 0))
  end)

  local keys = {
    { "f32", "f32", 0.1, 0.2 },
    { "f64", "f64", 0.1, 0.1 + 2 ^ -50 },
    { "i8", "i8", -1, 1 },
    { "u32", "u32", 2 ^ 32 - 1, 2 ^ 31 },
    { "bool", "bool", true, false },
    { "string", "string", "a\0b", "a\0c" },
    { "enum", { "enum", "idle", "walk" }, "walk", "idle" },
  }
  for _, key in ipairs(keys) do
    for _, shared in ipairs { false, true } do
      it("takes a key of type " .. key[1] .. (shared and ", shared" or ""), function()
        world:component("Key", { k = key[2] }, { shared = shared })
        world:index("by_key", { key = { "Key.k" } })
        local one, other = world:spawn { Key = { k = key[3] } }, world:spawn { Key = { k = key[4] } }
        assert.same({ { one }, { other } }, { find("by_key", key[3]), find("by_key", key[4]) })
      end)
    end
  end

  it("takes an entity as a key", function()
    world:component("Aim", { at = "entity" })
    world:index("by_aim", { key = { "Aim.at" } })
    local target = world:spawn {}
    local aiming, idle = world:spawn { Aim = { at = target } }, world:spawn { Aim = {} }
    assert.same({ { aiming }, { idle } }, { find("by_aim", target), find("by_aim", nil) })
  end)

  it("finds a zero of either sign, and nothing for a number that the field can't hold", function()
    world:component("Real", { x = "f32" })
    world:index("by_real", { key = { "Real.x" } })
    assert.same({ world:spawn { Real = { x = -1 / math.huge } } }, find("by_real", 0))
    world:spawn_many(3, { Value = {} }, function(e, i) e.Value.n = ({ 0, 1, 2 ^ 31 - 1 })[i] end)
    for _, key in ipairs { 1.5, 2 ^ 40, 0 / 0 } do
      assert.same({}, find("by_value", key), key)
    end
  end)

  it("shows the world as of the phase's start", function()
    local seen = {}
    spawn(0)
    local function look(ctx) seen[#seen + 1] = #model.list(ctx:find("by_value", ctx.tick)) end
    world:system { name = "write", write = { "Value" }, each = function(e, ctx) e.Value.n = ctx.tick end }
    world:system { name = "same", lookup = { "by_value" }, run = look }
    world:system { name = "next", phase = "post", lookup = { "by_value" }, run = look }
    world:step(2)
    assert.same({ 0, 1, 0, 1 }, seen)
  end)

  it("can be searched inside a search", function()
    world:spawn_many(3, { Value = { n = 1 } })
    world:spawn_many(2, { Value = { n = 2 } })
    local pairs = model.ask(world, { lookup = { "by_value" } }, function(ctx)
      local count = 0
      for _ in ctx:find("by_value", 1) do
        count = count + #model.list(ctx:find("by_value", 2))
      end
      return count
    end)
    assert.equal(6, pairs)
  end)

  it("can be searched around a ctx:each that searches too", function()
    world:spawn_many(4, { Value = { n = 1 } })
    local ids = model.ids(world, {})
    world:spawn_many(9, { Value = { n = 2 } })
    local outer = model.ask(world, { lookup = { "by_value", "Value" } }, function(ctx)
      local seen = {}
      for id in ctx:find("by_value", 1) do
        seen[#seen + 1] = id
        ctx:each({ with = { "Value" } }, function() ctx:first("by_value", 2) end)
        if #seen > 20 then break end
      end
      return seen
    end)
    assert.same(ids, outer)
  end)

  it("can be searched between ticks, around a step that searches too", function()
    local ids, seen = { spawn(1), spawn(1), spawn(1) }, {}
    spawn(2)
    world:system {
      name = "look",
      with = { "Value" },
      lookup = { "by_value" },
      each = function(_, ctx) ctx:first("by_value", 2) end,
    }
    for id in world:find("by_value", 1) do
      seen[#seen + 1] = id
      world:step()
    end
    assert.same(ids, seen)
  end)

  it("gives each first, and counts what is left, while a system despawns them and moves others", function()
    world:spawn_many(600, { Value = {} }, function(e, i) e.Value.n = i % 40 end)
    local left, checked = 600, 0
    world:system {
      name = "cull",
      edit = { "by_value", "Value" },
      run = function(ctx)
        for _ = 1, 400 do
          local key = ctx:random(0, 39)
          local first = ctx:first("by_value", key)
          assert.equal(ctx:find("by_value", key)(), first)
          if first and ctx:random() < 0.5 then
            ctx:despawn(first)
            left = left - 1
          elseif first then
            ctx:get(first, "Value").n = ctx:random(0, 39)
          end
          assert.equal(left, ctx:count { with = { "Value" } })
          checked = checked + 1
        end
      end,
    }
    world:step(3)
    assert.same({ 1200, left }, { checked, world:count { with = { "Value" } } })
  end)

  it("refuses a loop that a coroutine left asleep, in place of giving it other results", function()
    local ids, seen = { spawn(1), spawn(1), spawn(1) }, {}
    spawn(2)
    local others = 0
    local patrol = coroutine.wrap(function(ctx)
      for id in ctx:find("by_value", 1) do
        coroutine.yield(id)
      end
    end)
    world:system {
      name = "patrol",
      lookup = { "by_value" },
      run = function(ctx)
        for _ in ctx:find("by_value", 2) do
          others = others + 1
        end
        seen[ctx.tick] = patrol(ctx)
      end,
    }
    support.fails(function() world:step(3) end, "left asleep")
    assert.same({ ids[1] }, seen)
    assert.equal(2, others)
  end)

  it("holds only what matches its `with` and `without`", function()
    world:index("some", { key = { "Value.n" }, with = { "A" }, without = { "Cell" } })
    local id = spawn(0)
    world:spawn { Value = {}, A = true, Cell = {} }
    assert.same({}, find("some", 0))
    world:add(id, "A")
    assert.same({ id }, find("some", 0))
  end)

  it("is up to date for an observer, and for the world after a step", function()
    local counts = {}
    world:observe {
      name = "count",
      with = { "Value" },
      lookup = { "by_value" },
      enter = function(_, ctx) counts[#counts + 1] = #model.list(ctx:find("by_value", 0)) end,
    }
    world:system { name = "spawn", phase = "post", run = function(ctx) ctx:spawn { Value = {} } end }
    world:step(3)
    assert.same({ 1, 2, 3 }, counts)
    assert.equal(3, #model.list(world:find("by_value", 0)))
  end)

  it("follows a `set` command, a spawn's fill and a write that an error cut short", function()
    local id = spawn(0)
    find("by_value", 0)
    model.ask(world, {}, function(ctx) ctx:set(id, "Value", { n = 1 }) end)
    assert.same({ id }, find("by_value", 1))
    local function write(e)
      e.Value.n = e.Value.n + 1
      error "broken"
    end
    support.fails(function() world:each({ write = { "Value" } }, write) end, "broken")
    assert.same({ id }, find("by_value", 2))
    world:system { name = "write", write = { "Value" }, each = write }
    support.fails(function() world:step() end, "broken")
    assert.same({ id }, find("by_value", 3))
    world:spawn_many(2, { Value = {} }, function(e) e.Value.n = 10 + #model.list(world:find("by_value", 3)) end)
    assert.equal(2, #find("by_value", 11))
  end)

  it("finds by the real id an entity field that held a placeholder", function()
    world:component("Aim", { at = "entity" })
    world:index("by_aim", { key = { "Aim.at" } })
    local id = world:spawn { Aim = {} }
    world:system { name = "aim", write = { "Aim" }, each = function(e, ctx) e.Aim.at = ctx:spawn {} end }
    world:system { name = "look", edit = { "by_aim" }, run = function(ctx) ctx:first("by_aim", id) end }
    world:step()
    local at = world:get(id, "Aim").at
    assert.equal(id, model.ask(world, { edit = { "by_aim" } }, function(ctx) return ctx:first("by_aim", at) end))
    assert.same({ id }, find("by_aim", at))
  end)

  it("that is sorted gives ranges with both ends included, over the key's first parts", function()
    world:index("by_cell", { key = { "Cell.x", "Cell.y" }, sorted = true })
    for _, number in ipairs { 22, 11, 31, 21, 12 } do
      world:spawn { Cell = { x = number / 10, y = number % 10 } }
    end
    local function range(low, high)
      local numbers = {}
      for id in world:range("by_cell", low, high) do
        numbers[#numbers + 1] = world:get(id, "Cell").x * 10 + world:get(id, "Cell").y
      end
      return numbers
    end
    assert.same({ 11, 12, 21, 22 }, range(1, 2))
    assert.same({ 12, 21 }, range({ 1, 2 }, { 2, 1 }))
    assert.same({ 21, 22, 31 }, range(1.5))
    assert.same({ 11, 12, 21, 22, 31 }, range())
    assert.same({}, range(3, 1))
    support.fails(function() range { 1, 2, 3 } end, "by_cell", "parts")
    support.fails(function() world:range("by_value", 1, 2) end, "by_value", "sorted")
  end)

  it("that is sorted orders a system by each part in turn, with ties in row order", function()
    world:component("Card", { rank = "f32", suit = "string" })
    world:index("by_card", { key = { "Card.suit", "Card.rank" }, sorted = true })
    local ids, seen = {}, {}
    for i, card in ipairs { { "b", 1 }, { "a", 0 / 0 }, { "a", 2 }, { "ab", 0 }, { "a", -3 }, { "a", 2 } } do
      ids[i] = world:spawn { Card = { suit = card[1], rank = card[2] } }
    end
    world:system { name = "deal", with = { "Card" }, order = "by_card", each = function(e) seen[#seen + 1] = e.id end }
    world:step()
    assert.same({ ids[5], ids[3], ids[6], ids[2], ids[4], ids[1] }, seen)
    local entry = support.planned(world, "deal")
    assert.equal("by_card", entry.order)
  end)

  it("orders just the rows that the system matches, and is in the order of their commands", function()
    world:index("sorted", { key = { "Value.n" }, sorted = true })
    world:spawn_many(3, { Value = {}, A = true }, function(e, i) e.Value.n = -i end)
    spawn(-10)
    world:system {
      name = "copy",
      read = { "Value" },
      with = { "A" },
      order = "sorted",
      each = function(e, ctx) ctx:spawn { Cell = { x = e.Value.n } } end,
    }
    world:step()
    local copies = {}
    world:each({ read = { "Cell" } }, function(e) copies[#copies + 1] = e.Cell.x end)
    assert.same({ -3, -2, -1 }, copies)
    assert.same(-10, world:get(model.ids(world, { with = { "Value" }, order = "sorted" })[1], "Value").n)
  end)

  it("under `edit` follows the system's own writes at once, by `e`, `get` and `each`", function()
    local ids, counts = { spawn(0), spawn(0), spawn(0) }, {}
    world:system {
      name = "act",
      write = { "Value" },
      edit = { "Value", "by_value" },
      each = function(e, ctx)
        local function count(n) counts[#counts + 1] = #model.list(ctx:find("by_value", n)) end
        if e.id ~= ids[1] then return count(3) end
        e.Value.n = 1
        count(1)
        local other = ctx:get(ids[3], "Value")
        other.n = 1
        count(1)
        other.n = 2
        count(1)
        ctx:each({ write = { "Value" } }, function(each) each.Value.n = 3 end)
        count(3)
        e.Value.n = 4
      end,
    }
    world:step()
    assert.same({ 1, 2, 1, 3, 2, 2 }, counts)
  end)

  it("under `edit` shows earlier systems' writes, and leaves `lookup` as of the phase's start", function()
    local seen = {}
    spawn(0)
    local function count(ctx, n) seen[#seen + 1] = #model.list(ctx:find("by_value", n)) end
    world:system { name = "write", write = { "Value" }, each = function(e) e.Value.n = 1 end }
    world:system {
      name = "act",
      write = { "Value" },
      edit = { "by_value" },
      each = function(e, ctx)
        count(ctx, 1)
        e.Value.n = 2
      end,
    }
    world:system { name = "look", lookup = { "by_value" }, run = function(ctx) count(ctx, 0) end }
    world:step()
    assert.same({ 1, 1 }, seen)
  end)

  it("under `edit` visits each entity once in a search that changes their keys", function()
    world:spawn_many(100, { Value = { n = 1 } })
    model.ask(world, { edit = { "Value", "by_value" } }, function(ctx)
      for id in ctx:find("by_value", 1) do
        local value = ctx:get(id, "Value")
        value.n = value.n + 1 + #model.list(ctx:find("by_value", 0))
      end
    end)
    assert.equal(100, #find("by_value", 2))
  end)

  it("under `edit` lets only one of two wolves eat the sheep on their cell", function()
    world:component "Sheep"
    world:index("by_cell", { key = { "Cell.x", "Cell.y" } })
    world:spawn_many(2, { Cell = { x = 3 }, Value = {} })
    world:spawn { Cell = { x = 3 }, Sheep = true }
    world:system {
      name = "hunt",
      read = { "Cell" },
      write = { "Value" },
      lookup = { "Sheep" },
      edit = { "by_cell" },
      order = "shuffle",
      each = function(e, ctx)
        for id in ctx:find("by_cell", e.Cell.x, e.Cell.y) do
          assert.is_true(ctx:alive(id))
          if ctx:has(id, "Sheep") then
            e.Value.n = 13
            return ctx:despawn(id)
          end
        end
      end,
    }
    world:step()
    assert.same({ 1, 1, 2, 0 }, { #find("by_value", 13), #find("by_value", 0), world:count(), world:stats().dropped })
  end)

  it("under `edit` never lets two agents take the same free cell", function()
    local moves = 0
    local _, last = support.deterministic(function(w)
      declare(w)
      w:index("by_cell", { key = { "Cell.x", "Cell.y" } })
      w:spawn_many(80, { Cell = {} }, function(e, i)
        e.Cell.x, e.Cell.y = i % 10, i / 10
      end)
      w:system {
        name = "move",
        write = { "Cell" },
        edit = { "by_cell" },
        order = "shuffle",
        each = function(e, ctx)
          local x, y = ctx:random(0, 9), ctx:random(0, 9)
          if #model.list(ctx:find("by_cell", x, y)) == 0 then
            e.Cell.x, e.Cell.y, moves = x, y, moves + 1
          end
        end,
      }
    end, 50)
    local taken = {}
    last:each({ read = { "Cell" } }, function(e) taken[e.Cell.x * 10 + e.Cell.y] = true end)
    assert.equal(80, #model.list(pairs(taken)))
    assert.is_true(moves > 1000)
  end)

  it("keeps memory flat as keys pass, strings among them", function()
    world:component("Name", { text = "string" })
    world:index("by_name", { key = { "Name.text" } })
    world:spawn_many(20, { Name = {} })
    world:system {
      name = "rename",
      write = { "Name" },
      edit = { "by_name" },
      each = function(e, ctx)
        e.Name.text = e.id .. " " .. ctx.tick
        if model.list(ctx:find("by_name", e.Name.text))[1] ~= e.id then error "not found" end
        ctx:find("by_name", "absent " .. e.Name.text)
      end,
    }
    model.flat(world, 5, function() world:step(200) end)
  end)

  it("keeps no string that was only searched for", function()
    world:component("Name", { text = "string" })
    world:index("by_name", { key = { "Name.text" } })
    for i = 1, 20000 do
      world:first("by_name", "absent " .. i)
    end
    assert.is_true(world:stats().strings < 1000)
  end)

  it("is refused on what is missing or can't be a key, and its name stays free", function()
    world:component("Odd", { thing = "object", list = { "i32", count = 2 } })
    world:resource("Wind", { x = "f32" })
    local function refused(spec, ...)
      support.fails(function() world:index("bad", spec) end, "indexes_spec.lua:", ...)
    end
    refused({ key = { "Value.m" } }, "Value", "m")
    refused({ key = { "Valeu.n" } }, "Valeu", "Value")
    refused({ key = { "Value" } }, "Value")
    refused({ key = { "Wind.x" } }, "Wind")
    refused({ key = { "Odd.thing" } }, "Odd.thing")
    refused({ key = { "Odd.list" } }, "Odd.list")
    refused({ key = {} }, "key")
    refused({}, "key")
    refused({ key = { "Value.n" }, sortde = true }, "sortde", "sorted")
    support.fails(function() world:index("Value", { key = { "Value.n" } }) end, "Value")
    support.fails(function() world:component "by_value" end, "by_value")
    world:index("bad", { key = { "Value.n" } })
  end)

  it("refuses a search that is not declared, or has the wrong key", function()
    support.fails(function()
      model.ask(world, {}, function(ctx) ctx:find("by_value", 1) end)
    end, "by_value", "lookup")
    support.fails(function() find "by_value" end, "by_value")
    support.fails(function() find("by_value", 1, 2) end, "by_value")
    support.fails(function() find("by_value", "one") end, "Value.n")
    support.fails(function() find("Value", 1) end, "Value", "index")
    support.fails(
      function() world:system { name = "sort", with = { "Value" }, order = "by_value", each = print } end,
      "sorted"
    )
  end)
end)

describe("a shuffled system", function()
  after_each(support.cleanup)

  it("visits each row once, in an order that depends on the seed and the tick alone", function()
    local function orders(options)
      local world, seen = support.world(options), { {}, {} }
      world:component "A"
      world:spawn_many(50, { A = true })
      local function note(e, ctx) table.insert(seen[ctx.tick], e.id) end
      world:system { name = "visit", with = { "A" }, order = "shuffle", each = note }
      world:step(2)
      assert.same(model.ids(world, {}), model.sorted { unpack(seen[2]) })
      return seen
    end
    local first = orders { seed = 1 }
    assert.are_not.same(first[1], first[2])
    assert.same(first, orders { seed = 1, threads = 8 })
    assert.are_not.same(first, orders { seed = 2 })
  end)
end)
