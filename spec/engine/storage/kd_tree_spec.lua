local compiling = require "spec.support.compiling"
local places = require "spec.support.places"
local support = require "spec.support"
local transient = require("neap").transient

local METHODS, SIDES = { "nearest", "in_box", "along", "near" }, { "red", "blue", "green", "nobody" }
local NAN = 0 / 0

local function declare(world, axes, index)
  world:component("At", { x = "f64", y = "f64", z = axes == 3 and "f64" or nil })
  world:component("Team", { side = "string" })
  world:component("Digest", { n = "f64" })
  world:index("units", support.merge({ space = "At" }, index))
  return world
end

describe("a search by place finds what brute force does", function()
  after_each(support.cleanup)

  -- Half of the places are on a lattice, which makes ties, and points on edges.
  local function place(dice, axes)
    local point, is_whole = {}, dice:random() < 0.5
    for d = 1, axes do
      point[d] = is_whole and dice:random(-2, 11) * 4 or dice:random() * 52 - 8
    end
    return point
  end

  local function check(searcher, dice, units, axes, index, asker)
    local method, side = METHODS[dice:random(4)], index.key and SIDES[dice:random(4)]
    local from = asker and dice:random() < 0.5 and { unpack(asker) } or place(dice, axes)
    if from[1] ~= from[1] then return end
    local to = dice:random() < 0.1 and from or place(dice, axes)
    local radius = ({ 0, 4, 12 * dice:random(), method == "along" and index.wrap and 8 or math.huge })[dice:random(4)]
    local expected = places[method](units, index.wrap or {}, side, from, to, radius, asker and asker.id)
    places.compare(expected, places.ask(searcher, method, side, from, to, radius), method)
  end

  local function new_unit(dice, axes)
    local unit = place(dice, axes)
    unit.side, unit[1] = SIDES[dice:random(3)], dice:random() < 0.02 and NAN or unit[1]
    return unit, { At = { x = unit[1], y = unit[2], z = unit[3] }, Team = { side = unit.side } }
  end

  for _, case in ipairs {
    { "in 2D", 2, { cell = 1e-6 } },
    { "in wrapped 2D, with a key", 2, { key = "Team.side", wrap = { 40, 36 } } },
    { "in 3D, with a key", 3, { key = "Team.side", cell = 3 } },
    { "in 3D that wraps on two axes", 3, { cell = 5, wrap = { 40, 0, 36 } } },
  } do
    local axes, index = case[2], case[3]
    local function populate(world, dice, count)
      local units = {}
      for i = 1, count do
        local unit, values = new_unit(dice, axes)
        units[i], unit.id = unit, world:spawn(values)
      end
      return units
    end

    it(case[1] .. ", between ticks, while entities come, move and go", function()
      local world, dice = declare(support.world(), axes, index), support.world { seed = axes }
      local units = populate(world, dice, 120)
      for _ = 1, 250 do
        local at, choice, unit, values = dice:random(#units - 1), dice:random(3), new_unit(dice, axes)
        if choice == 1 then
          world:set(units[at].id, "At", values.At)
          world:set(units[at].id, "Team", values.Team)
          units[at], unit.id = unit, units[at].id
        elseif choice == 2 then
          world:relate(table.remove(units).id, "ChildOf", units[at].id)
          world:despawn(table.remove(units, at).id)
          units[#units + 1] = populate(world, dice, 1)[1]
        else
          units[#units + 1], unit.id = unit, world:spawn(values)
        end
        check(world, dice, units, axes, index)
      end
    end)

    for _, access in ipairs { "lookup", "edit" } do
      it(("%s, under %s, while rows move and despawn each other"):format(case[1], access), function()
        local world, dice = declare(support.world(), axes, index), support.world { seed = axes + #access }
        local units, by_id = transient(populate(world, dice, 200)), transient {}
        for _, unit in ipairs(units) do
          by_id[unit.id] = unit
        end
        world:system(support.merge({ edit = { "Digest" } }, {
          name = "search",
          write = { "At", "Team" },
          [access] = { "units" },
          each = function(e, ctx)
            local unit, to = by_id[e.id], new_unit(dice, axes)
            check(ctx, dice, units, axes, index, unit)
            if dice:random() < 0.2 then ctx:despawn(table.remove(units, dice:random(#units)).id) end
            if access == "lookup" then return end
            for d = 1, axes do
              unit[d] = e.id % 2 == 0 and to[d] or unit[d] + dice:random() - 0.5
            end
            unit.side = e.id % 5 == 0 and to.side or unit.side
            e.At, e.Team.side = { x = unit[1], y = unit[2], z = unit[3] }, unit.side
          end,
        }))
        world:step(2)
      end)
    end
  end
end)

describe("searches by place", function()
  compiling.with_own_cache(before_each, after_each)

  local function battle(world, axes, index, count)
    declare(world, axes, index):spawn_many(count, { At = {}, Team = {}, Digest = {} }, function(e, i)
      e.At.x, e.At.y, e.Team.side = world:random(60), world:random() * 60, SIDES[i % 3 + 1]
      if axes == 3 then e.At.z = world:random(9) end
    end)
    return world
  end

  local function flat(e, ctx)
    local x, y, side, sum = e.At.x, e.At.y, e.Team.side, 0
    local function add(id, dx, dy) sum = (sum * 31 + (id or 0) % 1009) % 65521 + (dx or 0) + 2 * (dy or 0) end
    add(ctx:nearest("units", x, y, side))
    add(ctx:nearest("units", x, y, 1, "blue"))
    for id, dx, dy in ctx:near("units", x, y, 3, side) do
      add(id, dx, dy)
      add(ctx:nearest("units", x + dx, y, nil, "red"))
    end
    for id in ctx:in_box("units", x + 3, y - 3, x - 3, y + 3, side) do
      add(id)
    end
    for id, dx, dy in ctx:along("units", x, y, x + 70, y - 9, 1, "green") do
      add(id, dx, dy)
      if dx > 20 then break end
    end
    e.Digest.n, e.At.x = sum, x + ctx:random(-2, 2)
  end

  local function deep(e, ctx)
    local at = e.At
    local prey, dx, _, dz = ctx:nearest("units", at.x, at.y, at.z)
    e.Digest.n = prey and prey + dx + dz or 0
    for id, _, _, height in ctx:along("units", at.x, at.y, at.z, 0, 0, 0, 1) do
      e.Digest.n = e.Digest.n / 2 + id + height
    end
    for id in ctx:in_box("units", at.x, at.y, 0, at.x + 2, at.y + 2, math.huge) do
      if id ~= e.id and ctx:random() < 0.2 then ctx:despawn(id) end
    end
    at.z = at.z + ctx:random(-1, 1)
  end

  local KEYED = { key = "Team.side", wrap = { 60, 60 } }
  local function script(axes, index, system)
    return function(world)
      local keys = { name = "search", read = { "Team" }, write = { "At", "Digest" } }
      battle(world, axes, index, 400):system(support.merge(keys, system))
    end
  end

  it("give one hash in Lua, in parallel, compiled and in a kernel", function()
    local hash = support.deterministic(script(2, KEYED, { lookup = { "units" }, each = flat, compile = false }), 2)
    for _, how in ipairs { "parallel", "compile" } do
      assert.equal(
        hash,
        (support.deterministic(script(2, KEYED, { lookup = { "units" }, each = flat, [how] = true }), 2))
      )
    end
    local world = battle(support.world { threads = 2 }, 2, KEYED, 400)
    world:pack(support.library "places")
    world:system { name = "search", kernel = "places.flat" }
    world:step()
    world:each({ read = { "At", "Digest" } }, function(e)
      local x, y, sum = e.At.x, e.At.y, 0
      for _, method in ipairs(METHODS) do
        for i, hit in ipairs(places.ask(world, method, "red", { x, y }, { x + 9, y - 5 }, 3)) do
          sum = sum + hit[1] * (method == "near" and 1 or i)
        end
      end
      assert.equal(sum, e.Digest.n)
    end)
  end)

  -- From the second tick on, several threads build the tree. `near` shows the order of its points.
  for _, case in ipairs {
    { "two keys", function(i) return SIDES[i % 2 + 1] end },
    { "one common key, and many rare ones", function(i) return i % 7 > 0 and "red" or "side " .. i % 9001 end },
  } do
    it("give one hash on any threads, among 40,000 with " .. case[1], function()
      local function crowd(world)
        declare(world, 2, { key = "Team.side" }):component("Scout", {})
        local function place(e, i)
          -- Places that crowd towards one edge make lopsided splits.
          e.At.x, e.At.y, e.Team.side = i % 997 == 0 and NAN or 60 * world:random() ^ 8, world:random(60), case[2](i)
        end
        world:spawn_many(40000, { At = {}, Team = {} }, place)
        world:spawn_many(50, { At = {}, Team = {}, Digest = {}, Scout = {} }, place)
        world:system {
          name = "search",
          read = { "Team" },
          write = { "At", "Digest" },
          lookup = { "units" },
          each = function(e, ctx)
            local sum = ctx:nearest("units", e.At.x, e.At.y, e.Team.side) or 0
            for id in ctx:near("units", e.At.x, e.At.y, 1, e.Team.side) do
              sum = (sum * 31 + id) % 65521
            end
            e.Digest.n, e.At.x = e.Digest.n + sum, 60 * ctx:random()
          end,
        }
      end
      support.deterministic(crowd, 4, { compile = false })
    end)
  end

  it("give one hash under edit, in Lua and compiled", function()
    local function hash(compile)
      local system = { edit = { "units" }, order = "shuffle", each = deep, compile = compile }
      return (support.deterministic(script(3, { cell = 2 }, system), 2))
    end
    assert.equal(hash(false), hash(true))
  end)

  it("take the row of the outermost loop for the asker, and refuse bad numbers alike in Lua and compiled", function()
    local messages = {}
    for _, compile in ipairs { false, true } do
      local world = declare(support.world(), 2, { cell = 1, wrap = { 10, 10 } })
      world:spawn_many(2, { At = {}, Digest = {} }, function(e, i) e.At.x = i end)
      world:resource("Bad", { case = "u8", n = "f64" })
      world:system {
        name = "ask",
        read = { "Bad" },
        lookup = { "units", "At" },
        edit = { "Digest" },
        compile = compile,
        run = function(ctx)
          local case, n = ctx.res.Bad.case, ctx.res.Bad.n
          ctx:each(
            { read = { "At" }, write = { "Digest" } },
            function(e) e.Digest.n = ctx:nearest("units", e.At.x, 0) end
          )
          ctx:nearest("units", 0, case == 1 and n or 0, case == 2 and n or 0)
          ctx:in_box("units", 0, 0, case == 3 and n or 0, 0)
          ctx:along("units", 0, 0, case == 4 and n or 0, 0, case == 5 and n or 0)
        end,
      }
      world:step()
      assert.same({ 2, 1 }, { world:get(1, "Digest").n, world:get(2, "Digest").n })
      for i, bad in ipairs {
        { 1, NAN, "nearest was given" },
        { 1, math.huge, "infinite" },
        { 2, -1, "radius" },
        { 3, NAN, "in_box was given" },
        { 4, math.huge, "finite length" },
        { 4, 161, "16 times" },
        { 5, NAN, "radius" },
      } do
        world.res.Bad = { case = bad[1], n = bad[2] }
        local message = support.fails(function() world:step() end, bad[3], "kd_tree_spec.lua"):match "^[^\n]*"
        messages[i] = messages[i] or message
        assert.equal(messages[i], message)
      end
    end
  end)

  it("say what arguments an index takes", function()
    local world = declare(support.world(), 2, { key = "Digest.n" })
    world:index("plain", { key = "Digest.n" })
    support.fails(function() world:nearest("units", 0, 0, 5) end, "x, y, radius and then the key Digest.n", "nil")
    support.fails(function() world:near("units", 0, 0, 5) end, "the key Digest.n")
    support.fails(function() world:in_box("units", 0, 0, 1, 1, 5, 6) end, "x0, y0, x1, y1")
    support.fails(function() world:along("units", 0, 0, 1, 1, 5, "red") end, "Digest.n", "red")
    support.fails(function() world:nearest("plain", 0, 0) end, "find")
    support.fails(function() world:first("units", 0, 0, 0) end, "near")
    assert.is_nil(world:nearest("units", 0, 0, nil, 5))
    assert.is_nil(world:near("units", NAN, 0, -1, 5)())
  end)

  it("find whole-number points exactly on a segment, however long", function()
    local world = declare(support.world(), 2, { cell = 1 })
    world:spawn_many(50, { At = {} }, function(e, i) e.At = { x = 50 - i, y = 50 - i } end)
    for _, far in ipairs { 49, 2 ^ 1000 } do
      local hits = places.ask(world, "along", nil, { 0, 0 }, { far, far }, 0)
      assert.same({ 50, { 50, 0, 0 }, { 1, 49, 49 } }, { #hits, hits[1], hits[50] })
    end
  end)

  for _, access in ipairs { "lookup", "edit" } do
    it(
      ("stay quick under %s when all stand in one place, and eat a far queue from its front"):format(access),
      function()
        local world, count = declare(support.world(), 2, { key = "Digest.n" }), 30000
        world:component "Eater"
        world:spawn_many(count, { At = {}, Digest = {}, Eater = true })
        world:spawn_many(count, { At = {}, Digest = { n = 1 } }, function(e, i) e.At.x = 1e9 + i end)
        world:system(support.merge({ edit = { "Team" } }, {
          name = "eat",
          with = { "Eater" },
          [access] = { "units" },
          compile = false,
          each = function(e, ctx)
            assert(ctx:nearest("units", 0, 0, nil, 0) == (e.id == 1 and 2 or 1))
            assert(ctx:nearest("units", 0, 0, nil, 1) == count + e.id)
            ctx:despawn(count + e.id)
          end,
        }))
        world:step()
        assert.equal(count, world:count())
      end
    )
  end
end)
