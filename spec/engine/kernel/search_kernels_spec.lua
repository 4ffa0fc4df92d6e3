local model = require "spec.support.model"
local support = require "spec.support"

describe("a kernel that searches an index", function()
  after_each(support.cleanup)

  local function populate(world, pack, count, depth)
    world:pack(pack)
    world:component("Key", { x = "f32", y = "f32", z = depth and "f32" or nil })
    world:component("Digest", { n = "f64" })
    world:component("Value", { n = "i32" })
    world:spawn_many(count, { Key = {}, Digest = {}, Value = {} }, function(e, i)
      e.Key.x, e.Key.y, e.Value.n = world:random(400), world:random(8), i
      if depth then e.Key.z = world:random(4) end
    end)
  end

  local function digest(...)
    local sum = 0
    for id, dx, dy, dz in ... do
      sum = math.fmod(sum * 31 + id % 1009, 65521)
      if dx then sum = sum + dx + 2 * dy + 4 * (dz or 0) end
    end
    return sum
  end

  local function flat(ctx, x) return ctx:near("index", x, 2, 3) end
  local searches = {
    { "by key", "find", { key = { "Key.x" } }, function(ctx, x) return ctx:find("index", x) end },
    {
      "by range",
      "range",
      { key = { "Key.x" }, sorted = true },
      function(ctx, x) return ctx:range("index", x - 1, x + 1) end,
    },
    { "in 2D", "near", { space = "Key", cell = 2 }, flat },
    { "in wrapped 2D", "near", { space = "Key", cell = 2, wrap = { 300, 7 } }, flat },
    {
      "in 3D",
      "near",
      { space = "Key", cell = 2 },
      function(ctx, x) return ctx:near("index", x, 2, 1, 3) end,
      depth = true,
    },
  }
  for _, search in ipairs(searches) do
    it(search[1] .. " finds what Lua does, in the same order, on any number of threads", function()
      local pack, alike = support.library "search", 0
      local _, world = model.threaded(function(w)
        populate(w, pack, 2000, search.depth)
        w:index("index", search[3])
        w:system { name = "drift", write = { "Key" }, each = function(e, ctx) e.Key.x = e.Key.x + ctx:random(0, 1) end }
        w:system { name = "search", kernel = "search." .. search[2] }
        w:system {
          name = "compare",
          read = { "Key", "Digest" },
          lookup = { "index" },
          each = function(e, ctx)
            if e.Digest.n == digest(search[4](ctx, e.Key.x)) then alike = alike + 1 end
          end,
        }
      end, 3)
      assert.equal(3 * 3 * 2000, alike)
      assert.are_not.equal(0, world:get(model.ids(world, {})[1], "Digest").n)
      local entry = support.planned(world, "search")
      assert.same({ "all threads", { "index" } }, { entry.where, entry.uses.lookup })
    end)
  end

  it("gets the carried fields as of the phase's start", function()
    local pack = support.library "search"
    local _, world = model.threaded(function(w)
      populate(w, pack, 2000)
      w:index("index", { key = { "Key.x" } })
      w:system { name = "grow", write = { "Value" }, each = function(e) e.Value.n = e.Value.n + 1 end }
      w:system { name = "add", kernel = "search.add_carried" }
    end, 3)
    local sums, alike = {}, 0
    world:each({ read = { "Key", "Value" } }, function(e) sums[e.Key.x] = (sums[e.Key.x] or 0) + e.Value.n - 1 end)
    world:each({ read = { "Key", "Digest" } }, function(e) alike = alike + (e.Digest.n == sums[e.Key.x] and 1 or 0) end)
    assert.equal(2000, alike)
  end)

  it("under `edit` runs on one thread, and never takes a key that an earlier row took", function()
    local pack = support.library "search"
    local _, world = support.deterministic(function(w)
      populate(w, pack, 0)
      w:spawn_many(800, { Key = {} }, function(e, i) e.Key.x = -i end)
      w:index("index", { key = { "Key.x" } })
      w:system { name = "claim", kernel = "search.claim", params = { keys = 1000 } }
    end, 60)
    local taken = {}
    world:each({ read = { "Key" } }, function(e) taken[e.Key.x] = e.Key.x >= 0 or nil end)
    assert.equal(800, #model.list(pairs(taken)))
    local entry = support.planned(world, "claim")
    assert.same({ "one thread", { "index" } }, { entry.where, entry.uses.edit })
  end)

  it("is refused when the index is missing, and fails when it is of another kind", function()
    local world = support.world()
    populate(world, support.library "search", 1)
    support.fails(function() world:system { name = "find", kernel = "search.find" } end, "index")
    world:index("index", { key = { "Key.x", "Key.y" } })
    for kernel, advice in pairs { find = "2 parts", range = "sorted", near = "find" } do
      world:system { name = "search", kernel = "search." .. kernel }
      support.fails(function() world:step() end, "search", advice)
      world:remove_system "search"
    end
  end)
end)
