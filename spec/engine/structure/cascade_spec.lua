local support = require "spec.support"

describe("a cascade", function()
  after_each(support.cleanup)

  it("takes a child that is attached in the phase in which its parent dies", function()
    local function kill(e, ctx) ctx:despawn(e.id) end
    local function attach(e, ctx)
      ctx:relate(ctx:spawn { Smoke = true }, "ChildOf", e.id)
      ctx:relate(ctx:spawn { Fan = true }, "Likes", e.id)
    end
    for _, bodies in ipairs { { kill, attach }, { attach, kill } } do
      local world = support.world()
      for _, name in ipairs { "Tank", "Smoke", "Fan" } do
        world:component(name)
      end
      world:relation "Likes"
      for i, each in ipairs(bodies) do
        world:system { name = "s" .. i, with = { "Tank" }, each = each }
      end
      world:spawn_many(3, { Tank = true })
      world:step()
      assert.same({ 3, 3 }, { world:count(), world:count { with = { "Fan" } } })
    end
  end)

  it("spares an entity whose new parent was dead already", function()
    local world = support.world()
    local child, parent = world:spawn {}, world:spawn {}
    world:despawn(parent)
    world:system { name = "attach", run = function(ctx) ctx:relate(child, "ChildOf", parent) end }
    world:step()
    assert.same({ true, 1 }, { world:alive(child), world:stats().dropped })
  end)

  local function family()
    local world, ids, exits = support.world(), {}, {}
    world:component("Node", { name = "string" })
    world:observe { name = "free", read = { "Node" }, exit = function(e) exits[#exits + 1] = e.Node.name end }
    for _, name in ipairs { "a1", "root", "b", "a", "b1", "a2" } do
      ids[name] = world:spawn { Node = { name = name } }
    end
    for _, link in ipairs { { "a", "root" }, { "b", "root" }, { "a1", "a" }, { "a2", "a" }, { "b1", "b" } } do
      world:relate(ids[link[1]], "ChildOf", ids[link[2]])
    end
    world:step()
    return world, ids, exits
  end

  it("gives exits to children before their parents, as closing does", function()
    local world, ids, exits = family()
    world:despawn(ids.root)
    world:step()
    assert.equal("a1 a2 a b1 b root", table.concat(exits, " "))
    local closed, _, last = family()
    closed:close()
    assert.equal("a1 a2 a b1 b root", table.concat(last, " "))
  end)

  it("keeps that order across relations, and ends in a loop", function()
    local world, ids, exits = family()
    world:relation("Needs", {}, { cascade = true })
    world:relate(ids.b, "Needs", ids.a1)
    world:relate(ids.root, "Needs", ids.b1)
    world:despawn(ids.root)
    world:step()
    assert.equal("b1 b a1 a2 a root", table.concat(exits, " "))
  end)
end)
