local model = require "spec.support.model"
local support = require "spec.support"

describe("searches between ticks, taking turns with changes,", function()
  after_each(support.cleanup)

  local function declare(world)
    world:component("At", { x = "f32", y = "f32" })
    world:component("Name", { text = "string" })
    world:component("Team", { id = "u8" }, { shared = true })
    world:component "Hidden"
    world:index("cell", { key = { "At.x", "At.y" }, sorted = true, without = { "Hidden" } })
    world:index("name", { key = { "Name.text", "Team.id" }, sorted = true })
    world:index("near", { space = "At", cell = 2, wrap = { 12, 12 } })
    world:system {
      name = "drift",
      write = { "At" },
      edit = { "cell" },
      each = function(e, ctx)
        if not ctx:first("cell", e.At.x, 0) then e.At.y = 0 end
      end,
    }
  end

  local function change(world, ids)
    local id, kind = ids[world:random(#ids)], world:random(40)
    local at = { x = world:random(0, 11), y = world:random(0, 11) }
    local name = { text = ("n"):rep(200) .. world:random(30) }
    if kind <= 14 or not world:alive(id) then
      ids[#ids + 1] = world:spawn { At = at, Name = name, Team = { id = world:random(2) } }
      if kind == 1 and world:alive(id) then world:relate(ids[#ids], "ChildOf", id) end
    elseif kind <= 19 then
      world:despawn(id)
    elseif kind <= 27 then
      world:add(id, "At", at)
    elseif kind <= 30 then
      world:set(id, "Name", name)
    elseif kind <= 32 then
      world:set(id, "Team", { id = world:random(2) })
    elseif kind <= 35 then
      world:add(id, "Hidden")
    elseif kind <= 39 then
      world:remove(id, kind == 39 and "At" or "Hidden")
    elseif world:random(4) == 1 then
      world:step()
    end
  end

  local function search(world, x, y, text, ranges)
    local near = {}
    for id, dx, dy in world:near("near", x, y, 2) do
      near[#near + 1] = ("%d %g %g"):format(id, dx, dy)
    end
    return {
      near = near,
      first = world:first("cell", x, y),
      found = model.list(world:find("cell", x, y)),
      range = ranges and model.list(world:range("cell", { x, y }, x + 1)),
      named = model.list(world:find("name", text, 1)),
      names = ranges and model.list(world:range("name", text, text .. "5")),
    }
  end

  for seed = 1, 3 do
    it("find what indexes built afresh find, in the same order: seed " .. seed, function()
      local followed, fresh = support.world({ seed = seed }):use(declare), support.world({ seed = seed }):use(declare)
      local ids, fresh_ids = { 0 }, { 0 }
      for turn = 1, 800 do
        change(followed, ids)
        change(fresh, fresh_ids)
        fresh:each({ write = { "At", "Name" } }, function() end)
        local x, y, text, ranges = turn % 12, turn * 7 % 11, ("n"):rep(200) .. turn % 30, turn % 50 < seed * seed
        assert.same(search(fresh, x, y, text, ranges), search(followed, x, y, text, ranges))
      end
    end)
  end

  it("see what the function of spawn_many has filled in so far", function()
    local world = support.world():use(declare)
    world:spawn_many(9000, { At = { x = -1 } }, function(e)
      local x
      repeat
        x = world:random(12000)
      until not world:first("cell", x, 0)
      e.At.x = x
    end)
    local taken = {}
    world:each({ read = { "At" } }, function(e)
      assert(not taken[e.At.x], "two took one cell")
      taken[e.At.x] = true
    end)
  end)

  for _, order in ipairs { false, "shuffle" } do
    it("see what a loop has written, on this row and those before: order " .. tostring(order), function()
      local world, rows = support.world():use(declare), 0
      world:spawn_many(20, { At = {} })
      world:spawn_many(20, { At = {}, Name = {} })
      world:each({ write = { "At" }, order = order or nil }, function(e)
        rows = rows + 1
        if rows % 3 == 0 then assert.equal(rows - 1, #model.list(world:find("cell", 5, 0))) end
        e.At.x = 5
        if rows % 7 == 0 then assert.equal(rows, #model.list(world:near("near", 5, 0, 1))) end
      end)
      assert.equal(40, rows)
    end)
  end

  it("find neighbours in row order, across chunks", function()
    local world = support.world():use(declare)
    world:spawn_many(20000, { At = {} }, function(e, i)
      e.At.x, e.At.y = i * 7 % 12, i % 11
    end)
    assert.same(model.ids(world, { with = { "At" } }), model.list(world:near("near", 0, 0, 100)))
  end)
end)

describe("first, in a system whose rows all move to one key,", function()
  after_each(support.cleanup)

  it("gives the earliest row that has moved", function()
    local world, earliest = support.world(), math.huge
    world:component("Team", { id = "u32" })
    world:index("team", { key = { "Team.id" } })
    world:spawn_many(2000, { Team = {} }, function(e, i) e.Team.id = i end)
    world:system {
      name = "join",
      write = { "Team" },
      edit = { "team" },
      order = "shuffle",
      each = function(e, ctx)
        e.Team.id, earliest = 0, math.min(earliest, e.id)
        assert(ctx:first("team", 0) == earliest, "another came first")
      end,
    }
    world:step()
    assert.equal(model.ids(world, { with = { "Team" } })[1], earliest)
  end)
end)

describe("an index that a system edits without writing a key", function()
  after_each(support.cleanup)

  it("still gives row order between ticks", function()
    local world, ids = support.world(), {}
    world:component("Key", { k = "i32" })
    world:component("Other", { x = "f64" })
    world:index("by_key", { key = { "Key.k" } })
    local function look(_, ctx) ctx:first("by_key", 0) end
    world:system { name = "look", write = { "Other" }, edit = { "by_key" }, each = look }
    for i = 1, 6 do
      ids[i] = world:spawn { Key = {}, Other = {} }
      if i == 5 then world:step() end
      if i >= 5 then world:first("by_key", 0) end
    end
    world:step()
    world:despawn(ids[1])
    local found = {}
    for id in world:find("by_key", 0) do
      found[#found + 1] = id
    end
    assert.same({ ids[6], ids[2], ids[3], ids[4], ids[5] }, found)
  end)
end)
