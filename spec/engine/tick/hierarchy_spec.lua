-- Every way of running a system with `up` must give what Lua gives, a level at a time.
local support = require "spec.support"

local COUNT, TREE = 12000, 20

-- Each gives the number of a node's parent, or nil.
local FORESTS = {
  ["small trees that lie in order"] = function(i)
    return i % TREE > 0 and i - i % TREE + math.floor((i % TREE - 1) / 2) or nil
  end,
  ["small trees with the odd root out of place"] = function(i)
    if i % TREE > 0 then return i - 1 end
    return i % 500 == 0 and i + 3 * TREE or nil
  end,
  ["children before their parents"] = function(i) return (i + 1) % TREE > 0 and i + 1 or nil end,
  ["one tree"] = function(i) return i > 0 and math.floor((i - 1) / 3) or nil end,
  ["parents anywhere"] = function(i) return i > 9 and (i * 7919 + 13) % 1009 % i or nil end,
}

local function descend(e)
  local above, team = e.up.Placed, e.up.Team
  e.Placed.at[1] = e.Node.n + (above and above.at[1] * 0.5 or 0)
  e.Placed.at[2] = (above and above.at[2] or 0) + (team and team.id or 0) + (e.up.Mark and e.up.Mark.n or 0)
  e.Placed.depth = above and above.depth + 1 or 0
end

-- Its commands show the order of its rows.
local function report(e, ctx)
  e.Seen.depth = e.up.Seen and e.up.Seen.depth + 1 or 0
  if e.Node.n % 97 == 0 then ctx:spawn { Report = { n = e.Node.n, depth = e.Seen.depth } } end
end

local function history(parent_of, options)
  local world, ids, hashes = support.world(options), {}, {}
  world:component("Node", { n = "i32" })
  world:component("Placed", { at = { "f32", count = 2 }, depth = "i32" })
  world:component("Seen", { depth = "i32" })
  world:component("Report", { n = "i32", depth = "i32" })
  world:component("Team", { id = "i32" }, { shared = true })
  world:component("Mark", { n = "i32" }, { sparse = true })
  for i = 0, COUNT - 1 do
    local team = i % 701 == 3 and { id = i % 3 }
    ids[i] = world:spawn { Node = { n = i }, Placed = i % 1013 ~= 7, Seen = true, Team = team }
  end
  for i = 0, COUNT - 1 do
    if parent_of(i) then world:relate(ids[i], "ChildOf", ids[parent_of(i)]) end
  end
  local function add(name, written, up, each)
    local compile = options.compile
    world:system { name = name, read = { "Node" }, write = { written }, up = up, each = each, compile = compile }
  end
  add("descend", "Placed", { "Placed", "Team", "Mark" }, descend)
  add("report", "Seen", { "Seen" }, report)
  for _, change in ipairs {
    function() end,
    function() world:set(ids[0], "Node", { n = 5 }) end,
    function() world:add(ids[41], "Mark", { n = 9 }) end,
    function() world:add(ids[7], "Placed") end,
    function() world:unrelate(ids[61], "ChildOf") end,
    function() world:despawn(ids[4000]) end,
    function() world:relate(ids[121], "ChildOf", world:spawn { Team = { id = 8 } }) end,
    function() world:remove(ids[41], "Mark") end,
  } do
    change()
    world:step()
    hashes[#hashes + 1] = world:hash()
  end
  assert.equal(options.compile and "compiled" or "lua", support.planned(world, "descend").body)
  return hashes
end

describe("a compiled system with `up`", function()
  after_each(support.cleanup)

  for _, name in ipairs(require("neap.base.tables").sorted_keys(FORESTS)) do
    it("gives what Lua gives, on any number of threads, for " .. name, function()
      local expected = history(FORESTS[name], { threads = 1, compile = false })
      for _, threads in ipairs { 1, 2, 8 } do
        assert.same(expected, history(FORESTS[name], { threads = threads, compile = true }))
      end
    end)
  end

  it("goes by depth if it writes a resource, which shows the order", function()
    local world = support.world { threads = 1 }
    world:component("Node", { n = "i32" })
    world:resource("Visits", { digits = "f64" })
    for root = 1, 5, 2 do
      local parent = world:spawn { Node = { n = root } }
      world:relate(world:spawn { Node = { n = root + 1 } }, "ChildOf", parent)
    end
    local function visit(e, ctx)
      ctx.res.Visits.digits = ctx.res.Visits.digits * 100 + (e.up.Node and e.up.Node.n * 10 or 0) + e.Node.n
    end
    local keys = { name = "visit", read = { "Node" }, write = { "Visits" }, up = { "Node" }, compile = true }
    world:system(support.merge(keys, { each = visit }))
    world:step()
    assert.equal(10305123456, world.res.Visits.digits)
  end)

  it("follows an ancestor that is not among its rows, when that moves", function()
    local world = support.world()
    world:component("Base", { n = "i32" })
    world:component("Leaf", { n = "i32" })
    local first, parent = world:spawn { Base = { n = 1 } }, world:spawn { Base = { n = 2 } }
    local leaf = world:spawn { Leaf = {} }
    world:relate(leaf, "ChildOf", parent)
    local function copy(e) e.Leaf.n = e.up.Base and e.up.Base.n or -1 end
    world:system { name = "copy", write = { "Leaf" }, up = { "Base" }, each = copy, compile = true }
    world:step()
    world:despawn(first)
    world:spawn { Base = { n = 3 } }
    world:step()
    assert.equal(2, world:get(leaf, "Leaf").n)
  end)
end)
