-- An index of this many rows is built by several threads. Each case compares what it gives with one thread's.
local support = require "spec.support"

local COUNT = 45001

local function declared(threads)
  local world = support.world { threads = threads, seed = 3 }
  world:component("Place", { x = "f32", y = "f32", z = "f64" })
  world:component("Cell", { x = "i32", y = "i16", team = "u8", far = "i32", name = "string" })
  world:component("Marked", {})
  return world
end

local function crowd()
  local world = declared(1)
  local odd = { 0 / 0, math.huge, -math.huge, -1 / math.huge, 0, 1e30, 7 }
  local function coordinate()
    return world:random() < 0.1 and odd[math.floor(world:random() * #odd) + 1] or math.floor(world:random() * 800) / 4
  end
  local function fill(e)
    e.Place.x, e.Place.y, e.Place.z = coordinate(), coordinate(), coordinate()
    e.Cell.x, e.Cell.y = world:random() * 150 - 75, world:random() * 150
    e.Cell.team, e.Cell.name = world:random() < 0.9 and 3 or 1, "n" .. math.floor(world:random() * 200)
    e.Cell.far = e.Cell.x
  end
  world:spawn_many(COUNT - 3001, { Place = {}, Cell = {} }, fill)
  world:spawn_many(3000, { Place = {}, Cell = {}, Marked = {} }, fill)
  world:spawn { Place = {}, Cell = { far = 2e9 }, Marked = {} }
  return world:snapshot()
end

local snapshot

---Asserts that `observe(world, note)` notes the same numbers, and many, on any threads. Three threads cut a job into a
---number of parts that is not a power of two.
local function agrees(observe)
  snapshot = snapshot or crowd()
  local expected
  for _, threads in ipairs { 1, 2, 3, 8 } do
    local world, noted, digest = declared(threads), 0, 0
    world:restore(snapshot)
    observe(world, function(number)
      noted, digest = noted + 1, (digest * 31 + number) % 1000000007
    end)
    assert.is_true(noted > 1000 and digest == digest)
    expected = expected or { noted, digest }
    assert.same(expected, { noted, digest }, ("on %d threads"):format(threads))
  end
end

local function finds(from, to, ...)
  local more = { ... }
  return function(searcher, note)
    for key = from, to do
      for id in searcher:find("index", key, unpack(more)) do
        note(id)
      end
    end
  end
end

local function nears(...)
  local rest = { ... }
  return function(searcher, note)
    for x = -20, 220, 3 do
      for id, dx in searcher:near("index", x, unpack(rest)) do
        note(id + dx * 4)
      end
    end
  end
end

local function ranges(searcher, note)
  for id in searcher:range "index" do
    note(id)
  end
end

local function finds_odd_keys(searcher, note)
  for _, key in ipairs { 0 / 0, 0, math.huge, 7, 7.25 } do
    for id in searcher:find("index", key) do
      note(id)
    end
  end
end

local CASES = {
  { "hashed keys, with NaN and both zeros", { key = { "Place.x" } }, finds_odd_keys },
  { "dense keys", { key = { "Cell.x", "Cell.team" } }, finds(-80, 80, 3) },
  { "keys that one last row keeps from being dense", { key = { "Cell.far" } }, finds(-80, 80) },
  { "a key that most rows share", { key = { "Cell.team" } }, finds(0, 4) },
  { "sorted numbers, with NaN and ties", { key = { "Place.x", "Cell.team" }, sorted = true }, ranges },
  { "sorted strings", { key = { "Cell.name" }, sorted = true }, ranges },
  { "points that wrap", { space = { "Place.x", "Place.y" }, cell = 4, wrap = { 100, 100 } }, nears(7, 4) },
  { "points in 3D, some of them nowhere", { space = "Place", cell = 8 }, nears(50, 50, 16) },
}

describe("a large index on several threads", function()
  after_each(support.cleanup)

  for _, case in ipairs(CASES) do
    local name, index, search = unpack(case)
    it("finds what one thread finds, in the same order, for " .. name, function()
      agrees(function(world, note)
        world:index("index", index)
        search(world, note)
        -- After a change, searches between ticks use the live buckets.
        for _ = 1, 2 do
          world:spawn { Place = { x = 7, y = 7 }, Cell = { team = 3 } }
          search(world, note)
        end
        world:system { name = "look", lookup = { "index" }, run = function(ctx) search(ctx, note) end }
        world:system {
          name = "edit",
          edit = { "index", "Place", "Cell" },
          lookup = { "Marked" },
          run = function(ctx)
            ctx:each({ write = { "Place", "Cell" }, with = { "Marked" } }, function(e)
              e.Place.x, e.Cell.x, e.Cell.team = 7, 7, 3
            end)
            search(ctx, note)
          end,
        }
        assert.same({ 1 }, { (world:step()) })
      end)
    end)
  end

  it("orders rows as one thread does, whether all, some or shuffled", function()
    agrees(function(world, note)
      world:index("depth", { key = { "Place.y" }, sorted = true })
      local function visit(e) note(e.id) end
      world:each({ read = { "Place" }, order = "depth" }, visit)
      world:each({ read = { "Place" }, with = { "Marked" }, order = "depth" }, visit)
      world:each({ read = { "Place" }, order = "shuffle" }, visit)
      world:system { name = "draw", read = { "Place" }, without = { "Marked" }, order = "depth", each = visit }
      world:step()
    end)
  end)
end)
