-- Random histories of indexes and relations, each held against brute force.
local model = require "spec.support.model"
local support = require "spec.support"

local SEEDS, COUNT = 2, 100

local function churn(world)
  world:component "A"
  world:system { name = "flip", kernel = "churn.flip", phase = "pre", params = { share = 0.3 } }
  world:system { name = "renew", kernel = "churn.renew", phase = "post", params = { share = 0.05 } }
end

describe("over a random history", function()
  after_each(support.cleanup)

  -- Gives `Key` to the entities that lack it, and rewrites some keys, all before the update phase.
  local function scatter(world, fields, draw)
    churn(world)
    world:component("Key", fields)
    world:spawn_many(COUNT, { Value = {} })
    world:system {
      name = "give",
      phase = "pre",
      with = { "Value" },
      without = { "Key" },
      each = function(e, ctx) ctx:add(e.id, "Key", draw(ctx)) end,
    }
    world:system {
      name = "rewrite",
      phase = "pre",
      every = 2,
      write = { "Key" },
      each = function(e, ctx)
        if ctx:random() < 0.3 then e.Key.x = draw(ctx).x end
      end,
    }
  end

  -- Declares a system that searches once a row. Under `edit` it also rewrites and despawns as it goes.
  local function search_with(world, access, draw, compare)
    local spec = { name = "search", with = { "Key" }, order = "shuffle" }
    spec[access] = { "index", "Key" }
    local rows, tick
    function spec.each(e, ctx)
      if tick ~= ctx.tick then
        local deep = draw(ctx).z
        rows, tick = {}, ctx.tick
        ctx:each(
          { read = { "Key" } },
          function(row) rows[#rows + 1] = { id = row.id, x = row.Key.x, y = row.Key.y, z = deep and row.Key.z } end
        )
      end
      compare(ctx, rows, e.id)
      if access == "lookup" then return end
      local at = ctx:random(#rows)
      if ctx:random() < 0.03 then return ctx:despawn(table.remove(rows, at).id) end
      local key = ctx:get(rows[at].id, "Key")
      key.x = draw(ctx).x
      rows[at].x = key.x
    end
    world:system(spec)
  end

  local function draw_key(ctx) return { x = ctx:random(-3, 3), y = "name " .. ctx:random(3) } end

  for _, access in ipairs { "lookup", "edit" } do
    for _, sorted in ipairs { false, true } do
      it(("a %skey index under %s finds what a scan does"):format(sorted and "sorted " or "", access), function()
        model.for_all(SEEDS, function(world)
          local total = 0
          scatter(world, { x = "i32", y = "string" }, draw_key)
          world:index("index", { key = { "Key.x", "Key.y" }, sorted = sorted })
          search_with(world, access, draw_key, function(ctx, rows)
            local key, expected = draw_key(ctx), {}
            for _, row in ipairs(rows) do
              if row.x == key.x and row.y == key.y then expected[#expected + 1] = row.id end
            end
            model.same_list(expected, model.list(ctx:find("index", key.x, key.y)), "found")
            total = total + #expected
          end)
          world:step(6)
          assert.is_true(total > 800)
        end, "churn")
      end)
    end
  end

  for _, access in ipairs { "lookup", "edit" } do
    it(("whole-number keys under %s are found as by a scan, within their bounds and without"):format(access), function()
      for seed = 1, SEEDS do
        local world = support.world { seed = seed }
        local total, odd = 0, { -1 / math.huge, 0.5, -2.5, 1e-320, 0 / 0, math.huge, 2 ^ 53 }
        world:component("Key", { x = "i32", y = "u8" })
        world:component "Other"
        world:spawn_many(COUNT, { Key = {} }, function(e)
          e.Key.x, e.Key.y = world:random(-3, 8), world:random(2, 9)
        end)
        world:index("index", { key = { "Key.x", "Key.y" } })
        local function draw(ctx) return { x = ctx:random(-6, 11) } end
        search_with(world, access, draw, function(ctx, rows)
          local x, y, expected = odd[ctx:random(40)] or draw(ctx).x, odd[ctx:random(40)] or ctx:random(10), {}
          for _, row in ipairs(rows) do
            if row.x == x and row.y == y then expected[#expected + 1] = row.id end
          end
          model.same_list(expected, model.list(ctx:find("index", x, y)), "found")
          assert(ctx:first("index", x, y) == expected[1], "the first differs")
          total = total + #expected
        end)
        world:step(8)
        assert.is_true(total > 100)
        -- By now a snapshot has lasted, and is read the shortest way.
        world:system {
          name = "eat",
          edit = { "Other" },
          lookup = { "index" },
          read = { "Key" },
          phase = "pre",
          each = function(e, ctx)
            ctx:despawn(e.id)
            assert(ctx:first("index", e.Key.x, e.Key.y) == model.list(ctx:find("index", e.Key.x, e.Key.y))[1])
          end,
        }
        world:step()
      end
    end)

    it(("a range under %s gives what a scan and a stable sort do"):format(access), function()
      model.for_all(SEEDS, function(world)
        local total = 0
        scatter(world, { x = "i32", y = "string" }, draw_key)
        world:index("index", { key = { "Key.x" }, sorted = true })
        search_with(world, access, draw_key, function(ctx, rows)
          local low, high, expected = draw_key(ctx).x, draw_key(ctx).x, {}
          for x = low, high do
            for _, row in ipairs(rows) do
              if row.x == x then expected[#expected + 1] = row.id end
            end
          end
          model.same_list(expected, model.list(ctx:range("index", low, high)), "in range")
          total = total + #expected
        end)
        world:step(4)
        assert.is_true(total > 800)
      end, "churn")
    end)
  end

  it("a sorted index orders a system as a stable sort of the rows does", function()
    model.for_all(SEEDS, function(world)
      local seen, total = {}, 0
      scatter(world, { x = "i32", y = "string" }, draw_key)
      world:index("index", { key = { "Key.y", "Key.x" }, sorted = true })
      world:system {
        name = "visit",
        with = { "Key", "A" },
        order = "index",
        each = function(e) seen[#seen + 1] = e.id end,
      }
      world:system {
        name = "sort",
        lookup = { "Key", "A" },
        run = function(ctx)
          local ids, rank = {}, {}
          ctx:each({ read = { "Key" }, with = { "A" } }, function(e)
            ids[#ids + 1], rank[e.id] = e.id, ("%s %d %04d"):format(e.Key.y, e.Key.x + 3, #ids)
          end)
          table.sort(ids, function(a, b) return rank[a] < rank[b] end)
          model.same_list(ids, seen, "visited")
          seen, total = {}, total + #ids
        end,
      }
      world:step(10)
      assert.is_true(total > 200)
    end, "churn")
  end)

  local spaces = {
    { "2D", { "x", "y" } },
    { "3D", { "x", "y", "z" } },
    { "wrapped 2D", { "x", "y" }, { 20.25, 7.25 } },
    { "wrapped 3D", { "x", "y", "z" }, { 20.25, 7.25, 3.25 } },
  }

  -- Places are quarters and extents odd quarters, so the sums are exact and no offset is a tie.
  local function scan(space, rows, from, radius)
    local found = {}
    for _, row in ipairs(rows) do
      local offsets, square = { 0, 0, 0 }, 0
      for i, axis in ipairs(space[2]) do
        local offset, extent = row[axis] - from[axis], space[3] and space[3][i]
        if extent then offset = offset - math.floor(offset / extent + 0.5) * extent end
        offsets[i], square = offset, square + offset * offset
      end
      if square <= radius * radius then found[#found + 1] = ("%d %g %g %g"):format(row.id, unpack(offsets)) end
    end
    return model.sorted(found)
  end

  local function search(ctx, from, radius)
    local found, place = {}, { from.x, from.y, from.z }
    place[#place + 1] = radius
    for id, dx, dy, dz in ctx:near("index", unpack(place)) do
      found[#found + 1] = ("%d %g %g %g"):format(id, dx + 0, dy + 0, (dz or 0) + 0)
    end
    return model.sorted(found)
  end

  for _, access in ipairs { "lookup", "edit" } do
    for _, space in ipairs(spaces) do
      it(("a %s index under %s finds what a scan does"):format(space[1], access), function()
        model.for_all(SEEDS, function(world, random)
          local fields, total = {}, 0
          for _, axis in ipairs(space[2]) do
            fields[axis] = "f32"
          end
          local function draw(ctx)
            return { x = ctx:random(-48, 48) / 4, y = ctx:random(-48, 48) / 4, z = fields.z and ctx:random(-9, 9) / 4 }
          end
          scatter(world, fields, draw)
          world:index("index", { space = "Key", cell = 0.5 + 6 * random() ^ 2, wrap = space[3] })
          search_with(world, access, draw, function(ctx, rows)
            local from, radius = draw(ctx), math.floor(60 * ctx:random() ^ 4) / 4
            local expected = scan(space, rows, from, radius)
            model.same_list(expected, search(ctx, from, radius), "near")
            total = total + #expected
          end)
          world:step(3)
          assert.is_true(total > 300)
        end, "churn")
      end)
    end
  end

  -- The pairs as a plain table: `book[relation][source][target]`.
  local function book()
    local self = { Likes = {}, ChildOf = {}, dead = {} }
    function self.is_above(ancestor, id)
      while id and id ~= ancestor do
        id = next(self.ChildOf[id] or {})
      end
      return id ~= nil
    end
    function self.despawn(id)
      self.dead[id], self.Likes[id], self.ChildOf[id] = true, nil, nil
      for _, targets in pairs(self.Likes) do
        targets[id] = nil
      end
      for child, parents in pairs(self.ChildOf) do
        if parents[id] then self.despawn(child) end
      end
    end
    return self
  end

  -- One random change, made through `actor`, the world or a ctx, and noted in the book.
  local function change(actor, noted, ids)
    local source, target, draw = ids[actor:random(#ids)], ids[actor:random(#ids)], actor:random()
    if noted.dead[source] or noted.dead[target] then return end
    if draw < 0.02 then
      actor:despawn(source)
      noted.despawn(source)
    elseif draw < 0.3 and not noted.is_above(source, target) then
      actor:relate(source, "ChildOf", target)
      noted.ChildOf[source] = { [target] = true }
    else
      local likes = noted.Likes[source] or {}
      noted.Likes[source] = likes
      if draw < 0.8 then
        actor:relate(source, "Likes", target)
        likes[target] = true
      else
        target = model.sorted(model.list(pairs(likes)))[1] or target
        actor:unrelate(source, "Likes", target)
        likes[target] = nil
      end
    end
  end

  local function compare_pairs(world, noted, name)
    local expected, forwards, backwards = {}, {}, {}
    for source, targets in pairs(noted[name]) do
      for target in pairs(targets) do
        expected[#expected + 1] = source .. ">" .. target
      end
    end
    for _, id in ipairs(model.ids(world, {})) do
      for target in world:targets(id, name) do
        forwards[#forwards + 1] = id .. ">" .. target
      end
      for source in world:sources(id, name) do
        backwards[#backwards + 1] = source .. ">" .. id
      end
    end
    model.same_list(model.sorted(expected), model.sorted(forwards), name .. " targets")
    model.same_list(expected, model.sorted(backwards), name .. " sources")
    return #expected
  end

  -- `Depth` counts the ancestors that have it; only the entities without A do.
  local function compare_depths(world, noted)
    local deepest = 0
    for _, id in ipairs(model.ids(world, { with = { "Depth" } })) do
      local depth, above = 0, id
      while above do
        depth = depth + (world:has(above, "Depth") and 1 or 0)
        above = next(noted.ChildOf[above] or {})
      end
      assert.equal(depth, world:get(id, "Depth").n)
      deepest = math.max(deepest, depth)
    end
    return deepest
  end

  it("relations hold the pairs that a plain table does, and `up` counts their depths", function()
    model.for_all(SEEDS + 2, function(world)
      local noted, ids, total, deepest = book(), nil, 0, 0
      world:component "A"
      world:component("Depth", { n = "i32" })
      world:relation "Likes"
      world:rule { without = { "A" }, derive = "Depth" }
      world:system { name = "flip", kernel = "churn.flip", params = { share = 0.3 } }
      world:system {
        name = "change",
        run = function(ctx)
          for _ = 1, 100 do
            change(ctx, noted, ids)
          end
        end,
      }
      world:system {
        name = "depth",
        phase = "post",
        write = { "Depth" },
        up = { "Depth" },
        each = function(e) e.Depth.n = 1 + (e.up.Depth and e.up.Depth.n or 0) end,
      }
      for _ = 1, 8 do
        world:spawn_many(COUNT - world:count(), { Value = {} })
        ids = model.ids(world, {})
        for _ = 1, 100 do
          change(world, noted, ids)
        end
        world:step()
        for _, id in ipairs(ids) do
          if world:alive(id) == (noted.dead[id] or false) then error("the wrong fate for " .. id) end
        end
        total = total + compare_pairs(world, noted, "Likes") + compare_pairs(world, noted, "ChildOf")
        deepest = math.max(deepest, compare_depths(world, noted))
      end
      assert.is_true(total > 500 and deepest > 3)
    end, "churn")
  end)
end)
