-- A world of this many rows is hashed, captured and loaded by several threads.
local support = require "spec.support"

local COUNT = 50001

local function declared(threads, weight)
  local world = support.world { threads = threads, seed = 5 }
  world:component("Body", { x = "f32", weight = weight or "f64", name = "string", bag = "object" })
  world:component("Team", { id = "u8" }, { shared = true })
  world:relation("Likes", { much = "f32" })
  world:component("Seen", { count = "u32" })
  world:system {
    name = "count",
    read = { "Body" },
    write = { "Seen" },
    changed = { "Body" },
    each = function(e) e.Seen.count = e.Seen.count + 1 end,
  }
  return world
end

local function filled(threads)
  local world, ids = declared(threads), {}
  local function fill(e)
    ids[#ids + 1] = e.id
    e.Body.x, e.Body.weight = #ids % 11 == 0 and 0 / 0 or world:random(), world:random()
    e.Body.name = "n" .. #ids % 500
    if #ids % 100 == 0 then e.Body.bag = { #ids } end
  end
  world:spawn_many(COUNT, { Body = {}, Seen = {} }, fill)
  for team = 1, 20 do
    world:spawn_many(team * 10, { Body = {}, Team = { id = team } }, fill)
  end
  for i = 1, 5000 do
    world:relate(ids[i], "Likes", ids[i * 7], { much = i })
  end
  for i = 1, COUNT, 37 do
    world:despawn(ids[i])
  end
  world:step()
  world:set(ids[2], "Body", { x = 1 })
  return world
end

local function saved(world)
  local path = support.folder() .. "/world.neap"
  world:save(path)
  return support.read(path), path
end

describe("a large world on several threads", function()
  after_each(support.cleanup)

  it("has one thread's hash, and comes back whole from a snapshot and a file", function()
    local function observed(threads)
      local world, restored, loaded, seen = filled(threads), declared(threads), declared(threads), {}
      restored:restore(world:snapshot())
      loaded:load(select(2, saved(world)))
      for i, each in ipairs { world, restored, loaded } do
        seen[i] = { hash = each:hash(), bytes = saved(each) }
        each:step()
        seen[i].next_hash = each:hash()
      end
      return seen
    end
    local alone = observed(1)
    for _, threads in ipairs { 2, 8 } do
      for i, seen in ipairs(observed(threads)) do
        assert.same({ alone[1].hash, alone[1].next_hash }, { seen.hash, seen.next_hash })
        assert.is_true(alone[i].bytes == seen.bytes)
      end
    end
  end)

  it("converts a field as one thread does, and reports the values that it altered", function()
    local snapshot, alone = filled(1):snapshot(), declared(1, "f32")
    local report = alone:restore(snapshot)
    support.contains(report[2], "altered: Body.weight")
    for _, threads in ipairs { 2, 8 } do
      local world = declared(threads, "f32")
      assert.same(report, world:restore(snapshot))
      assert.equal(alone:hash(), world:hash())
    end
  end)
end)
