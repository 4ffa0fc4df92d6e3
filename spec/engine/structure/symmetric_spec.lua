local model = require "spec.support.model"
local support = require "spec.support"

local function network(options, kind)
  return function(world)
    world:component("Node", { other = "entity", degree = "u32", trust = "f64" })
    world:relation("Knows", { trust = "f64" }, options)
    world:index("by_degree", { key = { "Node.degree" } })
    world:setup(function()
      local ids = {}
      world:spawn_many(300, { Node = {} }, function(e, i) ids[i] = e.id end)
      world:each({ write = { "Node" } }, function(e) e.Node.other = ids[world:random(#ids)] end)
    end)
    world:system(support.merge({
      name = "meet",
      write = { "Node" },
      each = function(e, ctx)
        e.Node.degree = ctx:degree(e.id, "Knows") + ctx:degree(e.Node.other, "Knows")
        for other, link in ctx:targets(e.Node.other, "Knows") do
          e.Node.trust = e.Node.trust * 0.5 + link.trust
          if ctx:random() < 0.2 then ctx:relate(other, "Knows", e.id, { trust = ctx:random() }) end
          if ctx:random() < 0.1 then ctx:unrelate(other, "Knows", e.Node.other) end
        end
        if e.Node.degree < 3 then ctx:relate(e.id, "Knows", e.Node.other, { trust = 1 }) end
        if ctx:random() < 0.01 then ctx:despawn(e.id) end
      end,
    }, kind))
  end
end

describe("a symmetric relation", function()
  after_each(support.cleanup)

  for _, exclusive in ipairs { false, true } do
    it("agrees with a table of pairs through random changes" .. (exclusive and ", if exclusive" or ""), function()
      local world, ids, links = support.world(), {}, {}
      world:relation("Knows", { trust = "f64" }, { symmetric = true, exclusive = exclusive })
      local function forget(id)
        for other in pairs(links[id] or {}) do
          links[other][id] = nil
        end
        links[id] = {}
      end
      for i = 1, 12 do
        ids[i] = world:spawn {}
        forget(ids[i])
      end
      for step = 1, 1500 do
        local at, action = world:random(#ids), world:random(10)
        local a, b = ids[at], ids[world:random(#ids)]
        if action <= 6 then
          world:relate(a, "Knows", b, { trust = step })
          for _, id in ipairs(exclusive and { a, b } or {}) do
            forget(id)
          end
          links[a][b], links[b][a] = step, step
        elseif action <= 8 then
          world:unrelate(a, "Knows", b)
          links[a][b], links[b][a] = nil, nil
        elseif action == 9 then
          world:unrelate(a, "Knows")
          forget(a)
        else
          world:despawn(a)
          forget(a)
          assert.equal(0, world:degree(a, "Knows"))
          ids[at] = world:spawn {}
          forget(ids[at])
        end
        if step % 50 == 0 then world:restore(world:snapshot()) end
        local id, found = ids[step % #ids + 1], {}
        for other, link in world:targets(id, "Knows") do
          found[other] = link.trust
        end
        local targets = model.list(world:targets(id, "Knows"))
        assert.same(links[id], found)
        assert.same(targets, model.list(world:sources(id, "Knows")))
        assert.equal(#targets, world:degree(id, "Knows"))
      end
    end)
  end

  it("has one hash in every kind of body, on any threads and through a save", function()
    local hash = support.deterministic(network { symmetric = true }, 12)
    for _, kind in ipairs { { parallel = true }, { compile = true } } do
      assert.equal(hash, (support.deterministic(network({ symmetric = true }, kind), 12)))
    end
    assert.not_equal(hash, (support.deterministic(network {}, 12)))
  end)

  it("takes in the links of one that had a direction, by a load or a reload", function()
    local function declaring(symmetric)
      return function(world) world:relation("Knows", { trust = "f64" }, { symmetric = symmetric }) end
    end
    local world = support.world():use(declaring(false))
    local a, b = world:spawn {}, world:spawn {}
    world:relate(a, "Knows", b, { trust = 3 })
    local loaded = support.world():use(declaring(true))
    support.contains(table.concat(loaded:restore(world:snapshot())), "is now symmetric")
    world:reload(declaring(true))
    for _, each in ipairs { world, loaded } do
      assert.same({ { trust = 3 }, 1 }, { each:related(b, "Knows", a), each:degree(b, "Knows") })
    end
  end)

  it("refuses a default that each direction would have to copy", function()
    local fields = { notes = { "object", default = {} } }
    support.fails(function() support.world():relation("Knows", fields, { symmetric = true }) end, "Knows.notes")
  end)
end)

describe("a symmetric relation's payload", function()
  after_each(support.cleanup)

  it("has no table as a default, even in a nested field", function()
    local fields = { deal = { terms = { "object", default = {} } } }
    local function declare() support.world():relation("Trades", fields, { symmetric = true }) end
    support.fails(declare, "Trades.deal.terms can't have a table as its default")
  end)
end)

describe("degree", function()
  after_each(support.cleanup)

  it("counts links at either end, but not those to what the run has despawned", function()
    local world, seen = support.world(), {}
    world:component "Node"
    world:relation "Likes"
    local a, b, c = world:spawn { Node = true }, world:spawn {}, world:spawn {}
    for _, ends in ipairs { { a, b }, { b, a }, { c, a }, { a, a } } do
      world:relate(ends[1], "Likes", ends[2])
    end
    world:system {
      name = "cull",
      edit = { "Node" },
      run = function(ctx)
        seen[1] = ctx:degree(a, "Likes")
        ctx:despawn(b)
        seen[2], seen[3], seen[4] = ctx:degree(a, "Likes"), ctx:degree(b, "Likes"), ctx:degree(nil, "Likes")
      end,
    }
    world:step()
    assert.same({ 4, 2, 0, 0 }, seen)
    assert.equal(2, world:degree(a, "Likes"))
  end)
end)
