-- Searches with many results, which a run takes a page at a time, and live indexes with many changes.
local compiling = require "spec.support.compiling"
local model = require "spec.support.model"
local support = require "spec.support"

local CROWD = 900

local function declare(world)
  world:component("Item", { key = "i32", x = "f64", y = "f64" })
  world:component("Seeker", { count = "f64", digest = "f64" })
  world:component "Marked"
  world:index("keyed", { key = { "Item.key" } })
  world:index("sorted", { key = { "Item.key" }, sorted = true })
  world:index("near", { space = "Item", cell = 2 })
end

local function populate(world, count)
  local ids = {}
  for i = 1, count do
    ids[i] = world:spawn { Item = { key = i % 3, x = i % 5, y = i % 7 } }
  end
  return ids
end

---The ids with keys from `low` to `high`, by key and then in row order, found without an index.
local function scan(source, low, high)
  local ids = {}
  for key = low, high do
    source:each({ read = { "Item" } }, function(e)
      if e.Item.key == key then ids[#ids + 1] = e.id end
    end)
  end
  return ids
end

describe("a search with many results", function()
  compiling.with_own_cache(before_each, after_each)

  it("gives each once and in order, though other searches come between", function()
    local world = support.world():use(declare)
    local ids, parent = populate(world, CROWD), world:spawn {}
    for _, id in ipairs(ids) do
      world:relate(id, "ChildOf", parent)
    end
    local function gather(ctx, iterate, loan)
      local found = {}
      for id in iterate, loan do
        found[#found + 1] = id
        ctx:find("keyed", 2)()
      end
      return found
    end
    local got = model.ask(
      world,
      { lookup = { "keyed", "sorted", "near" } },
      function(ctx)
        return {
          gather(ctx, ctx:find("keyed", 1)),
          gather(ctx, ctx:range("sorted", 1, 2)),
          gather(ctx, ctx:sources(parent, "ChildOf")),
          gather(ctx, ctx:near("near", 2, 3, 50)),
        }
      end
    )
    table.sort(got[4])
    assert.same({ scan(world, 1, 1), scan(world, 1, 2), ids, ids }, got)
  end)

  for _, search in ipairs { { "find", "keyed", 1 }, { "range", "sorted", 1, 1 }, { "near", "near", 2, 3, 2 } } do
    it(("%s under edit shows the index as the loop began, whatever the loop changes"):format(search[1]), function()
      local world = support.world():use(declare)
      populate(world, CROWD * 2)
      local before, visited = nil, {}
      model.ask(world, { edit = { search[2], "Item" } }, function(ctx)
        before = model.list(ctx[search[1]](ctx, unpack(search, 2)))
        for id in ctx[search[1]](ctx, unpack(search, 2)) do
          visited[#visited + 1] = id
          local other = ctx:get(before[#before + 1 - #visited], "Item")
          other.key, other.x = 7, 100
          ctx[search[1]](ctx, unpack(search, 2))()
        end
      end)
      assert.is_true(#before > 200)
      assert.same(before, visited)
    end)
  end

  it("says so when a loop outlives its run", function()
    local world = support.world():use(declare)
    populate(world, CROWD)
    local iterate = model.ask(world, { lookup = { "keyed" } }, function(ctx) return (ctx:find("keyed", 1)) end)
    support.fails(function() model.list(iterate) end, "outlived the run")
  end)

  for _, access in ipairs { "lookup", "edit" } do
    it("gives a compiled body under " .. access .. " what it gives Lua", function()
      local function digests(compile)
        local world = support.world({ compile = compile }):use(declare)
        world:system {
          name = "seek",
          write = { "Seeker" },
          [access] = { "keyed", "sorted", "near", "Item" },
          compile = compile,
          each = function(e, ctx)
            local count, digest = 0, 0
            for id, dx in ctx:near("near", 2, 3, 3) do
              count, digest = count + 1, (digest * 31 + id + dx + ctx:get(id, "Item").key) % 1000003
              if count == 400 then break end
            end
            for id in ctx:range("sorted", 1, 2) do
              for other in ctx:find("keyed", 0) do
                digest = (digest * 31 + id + other) % 1000003
                if other > id then break end
              end
              count = count + 1
              if count == 950 then break end
            end
            e.Seeker.count, e.Seeker.digest = count, digest
          end,
        }
        populate(world, CROWD)
        local seeker = world:spawn { Seeker = {} }
        world:step()
        assert.equal(compile, support.planned(world, "seek").body == "compiled")
        return world:get(seeker, "Seeker")
      end
      local expected = digests(false)
      assert.equal(950, expected.count)
      assert.same(expected, digests(true))
    end)
  end
end)

describe("an index with few entities to a key, under edit", function()
  after_each(support.cleanup)

  local ENDINGS = {
    ["stay apart"] = function() end,
    ["crowd into one key"] = function(item) item.key = 1 end,
    ["spawn at once"] = function(item, ctx) ctx:spawn_now { Item = { key = item.key } } end,
  }
  for ending, finish in pairs(ENDINGS) do
    it("agrees with a scan as they move, die, and then " .. ending, function()
      local world = support.world():use(declare)
      local ids = {}
      for i = 1, 120 do
        ids[i] = world:spawn { Item = { key = i % 60 }, Marked = i % 2 == 0 }
      end
      model.ask(world, { edit = { "keyed", "Item" } }, function(ctx)
        for step = 1, 600 do
          local id = ids[ctx:random(#ids)]
          local item = ctx:get(id, "Item")
          local was = item and item.key or 0
          if item then item.key = ctx:random(-5, 70) end
          if item and step > 500 then finish(item, ctx) end
          for _, key in ipairs { was, item and item.key } do
            local expected = scan(ctx, key, key)
            assert.same(expected, model.list(ctx:find("keyed", key)))
            assert.equal(expected[1], ctx:first("keyed", key))
          end
          if item and step % 20 == 0 then ctx:despawn(id) end
        end
      end)
    end)
  end
end)

describe("pick", function()
  compiling.with_own_cache(before_each, after_each)

  it("gives each entity with the key the same chance, but never the one that asks", function()
    local world = support.world():use(declare)
    local ids, counts = populate(world, 12), {}
    world:each({ read = { "Item" } }, function(e)
      for _ = 1, e.id == ids[4] and 3000 or 0 do
        local id = world:pick("keyed", 1)
        counts[id] = (counts[id] or 0) + 1
      end
    end)
    for i, id in ipairs(ids) do
      local is_other = i % 3 == 1 and i ~= 4
      assert.near(is_other and 1000 or 0, counts[id] or 0, is_other and 100 or 0)
    end
  end)

  it("gives nil if there is no other, and takes one draw either way", function()
    local world, twin = support.world():use(declare), support.world():use(declare)
    local id = world:spawn { Item = { key = 1 } }
    assert.same({ id }, { world:pick("keyed", 1), world:pick("keyed", 2), world:pick("keyed", 1.5) })
    world:each({ read = { "Item" } }, function() assert.is_nil(world:pick("keyed", { 1 })) end)
    for _ = 1, 4 do
      twin:random()
    end
    assert.equal(twin:random(), world:random())
  end)

  it("is refused for an index by place, and in a metric", function()
    local world = support.world():use(declare)
    support.fails(function() world:pick("near", 1, 2) end, "spatial index")
    world:metric("any", function() return world:pick("keyed", 1) or 0 end)
    support.fails(function() world:measure() end, "world:pick would change the world")
  end)

  it("picks the same from a crowd with a hashed key, whether or not other keys share its bucket", function()
    local function picks(kind)
      local world, list = support.world(), {}
      world:component("Item", { key = kind })
      world:index("keyed", { key = { "Item.key" } })
      for strays = 0, 20 do
        local ids = {}
        for i = 1, 40 + strays do
          ids[i] = world:spawn { Item = { key = i > 40 and strays + i or 0 } }
        end
        world:step()
        for i = 1, 300 do
          list[#list + 1] = world:pick("keyed", i % 3 == 0 and i / 3 or 0) or 0
        end
        for _, id in ipairs(ids) do
          world:despawn(id)
        end
      end
      return list
    end
    assert.same(picks "i32", picks "f32")
  end)

  it("picks the same in Lua and compiled, from any form of the buckets, on any threads", function()
    local function script(access, index, keys, compile)
      return function(world)
        declare(world)
        world:setup(function()
          world:spawn_many(300, { Item = {}, Seeker = {} }, function(e, i) e.Item.key = i % keys end)
        end)
        world:system {
          name = "seek",
          read = { "Item" },
          write = { "Seeker" },
          [access] = { index },
          compile = compile,
          each = function(e, ctx) e.Seeker.digest = (ctx:pick(index, e.Item.key) or 0) + ctx:random() end,
        }
      end
    end
    local function digests(...)
      local world, list = support.world():use(script(...)), {}
      world:step(2)
      world:each({ read = { "Seeker" } }, function(e) list[#list + 1] = e.Seeker.digest end)
      return list
    end
    for _, keys in ipairs { 2, 200 } do
      local expected = digests("lookup", "keyed", keys, false)
      assert.same(expected, digests("lookup", "keyed", keys, true))
      assert.same(expected, digests("edit", "keyed", keys, true))
      assert.same(expected, digests("edit", "sorted", keys, false))
    end
    support.deterministic(script("lookup", "keyed", 7, false), 2)
  end)
end)

describe("an index with few keys and many changes", function()
  after_each(support.cleanup)

  local function check(source, key)
    local expected = scan(source, key, key)
    assert.equal(expected[1], source:first("keyed", key))
    assert.equal(expected[1], source:first("sorted", key))
    assert.same(expected, model.list(source:find("keyed", key)))
    assert.same(scan(source, key, 2), model.list(source:range("sorted", key, 2)))
  end

  local function churn(source, ids, steps, change)
    for step = 1, steps do
      local id = ids[source:random(#ids)]
      if source:alive(id) then change(id, source:random(8), source:random(0, 2)) end
      source:first("keyed", step % 3)
      source:range("sorted", 5, 6)()
      if step % 40 == 0 then check(source, step % 3) end
    end
  end

  it("agrees with a scan under edit", function()
    local world = support.world():use(declare)
    local ids = populate(world, CROWD)
    model.ask(world, { edit = { "keyed", "sorted", "Item" } }, function(ctx)
      churn(ctx, ids, 2000, function(id, choice, key)
        if choice == 1 then return ctx:despawn(id) end
        ctx:get(id, "Item").key = key
      end)
    end)
  end)

  for _, cascades in ipairs { false, true } do
    it("agrees with a scan between ticks, as rows move" .. (cascades and " and despawns cascade" or ""), function()
      local world = support.world():use(declare)
      local ids = populate(world, CROWD)
      churn(world, ids, 2000, function(id, choice, key)
        if choice == 1 then return world:despawn(id) end
        if choice == 2 then return world:add(id, "Marked") end
        if choice == 3 then return world:remove(id, "Marked") end
        if choice > 4 then return world:set(id, "Item", { key = key }) end
        ids[#ids + 1] = world:spawn { Item = { key = key } }
        if cascades then world:relate(ids[#ids], "ChildOf", id) end
      end)
    end)
  end

  it("gives one hash on any number of threads, and through a save", function()
    support.deterministic(function(world)
      declare(world)
      world:setup(function() populate(world, CROWD) end)
      world:system {
        name = "swap",
        write = { "Item" },
        edit = { "sorted", "Item" },
        order = "shuffle",
        each = function(e, ctx)
          e.Item.key = ctx:random(0, 2)
          for id in ctx:range("sorted", 1) do -- luacheck: ignore 512
            e.Item.x = id
            break
          end
        end,
      }
    end, 4)
  end)
end)
