local compiling = require "spec.support.compiling"
local support = require "spec.support"

describe("a search whose radius is a point's distance", function()
  compiling.with_own_cache(before_each, after_each)

  local function lattice(options)
    local world = support.world(options)
    world:component("At", { x = "f64", y = "f64", z = "f64" })
    world:component("Hits", { at = "u8", short = "u8" })
    world:index("near", { space = "At", cell = 1 })
    world:spawn_many(216, { At = {}, Hits = {} }, function(e, i)
      e.At.x, e.At.y, e.At.z = i % 6 + 1, math.floor(i / 6) % 6, math.floor(i / 36) * 0.1
    end)
    return world
  end

  local function count_hits(e, ctx)
    local distance = math.sqrt(e.At.x * e.At.x + e.At.y * e.At.y + e.At.z * e.At.z)
    for id in ctx:near("near", 0, 0, 0, distance) do
      if id == e.id then e.Hits.at = e.Hits.at + 1 end
    end
    -- The double just below it.
    for id in ctx:near("near", 0, 0, 0, distance * (1 - 2 ^ -53)) do
      if id == e.id then e.Hits.short = e.Hits.short + 1 end
    end
  end

  local function check(world)
    world:each({ read = { "Hits" } }, function(e) assert.same({ 1, 0 }, { e.Hits.at, e.Hits.short }) end)
  end

  it("finds it between ticks, and misses it with any less", function()
    local world = lattice()
    world:each({ read = { "At" }, write = { "Hits" } }, function(e) count_hits(e, world) end)
    check(world)
  end)

  for _, kind in ipairs { "main", "parallel", "compiled" } do
    it("does the same in a " .. kind .. " body", function()
      local world = lattice { threads = 2, compile = kind == "compiled" }
      world:system {
        name = "count",
        read = { "At" },
        write = { "Hits" },
        lookup = { "near" },
        parallel = kind == "parallel" or nil,
        compile = kind == "compiled",
        each = count_hits,
      }
      world:step()
      check(world)
    end)
  end
end)
