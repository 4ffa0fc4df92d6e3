-- Packs in Rust: building them, and kernel.rs.
local files = require "neap.base.files"
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local contains = support.contains

describe("a pack in Rust #slow", function()
  local built = {
    ["pack.lua"] = 'return { name = "crab", version = "1" }',
    ["crab.rs"] = support.read "spec/fixtures/packs/crab.rs",
    ["rules.rs"] = "pub fn gain(wind: f32) -> f32 { 2.0 * wind }",
  }

  local function pack() return kit.folder(support.folder() .. "/crab", built) end

  lazy_setup(function()
    local folder = pack()
    assert.not_matches("warning", (select(2, support.exits(0, "pack", "build", folder))))
    for _, name in ipairs(files.list(folder)) do
      built[name] = support.read(folder .. "/" .. name)
    end
  end)
  after_each(support.cleanup)

  local function declare(options)
    local world = support.world(options)
    world:component("Draws", { of = { "f64", count = 8 } })
    world:component("Fire", { heat = "f32", mode = { "enum", "out", "alight" }, log = { "list", of = "f32" } })
    world:component("Bonus", { heat = "f32" })
    world:component("Mark", { n = "f32" })
    world:component("Ash", { heat = "f32" })
    world:component "Dry"
    world:component "Wet"
    world:prefab("Cinder", { Mark = { n = 9 } })
    world:resource("Wind", { x = { "f32", default = 2 } })
    world:resource("Stats", { total = "f64" })
    world:grid("Map", { heat = "f32" }, { size = { 4, 3 } })
    world:pack(pack())
    return world
  end

  it("has the calls of kernel.h, in their order", function()
    local c, rust = {}, {}
    for name in support.read("engine/include/neap/kernel.h"):match("struct neap_host (%b{})"):gmatch "%(%*([%w_]+)%)" do
      c[#c + 1] = name
    end
    for name in support.read("engine/include/neap/kernel.rs"):match("\nhost! (%b{})"):gmatch "\n +%a+ ([%w_]+)%(" do
      rust[#rust + 1] = name
    end
    assert.equal("spawn", c[1])
    assert.same(c, rust)
  end)

  it("draws and computes the bits that Lua does, on any threads and SIMD level", function()
    local function hash(options, body)
      local world = declare(options)
      world:spawn_many(5003, { Draws = {} })
      world:system(support.merge({ name = "draw" }, body))
      world:step(2)
      return world:hash()
    end
    local expected = hash({}, {
      write = { "Draws" },
      each = function(e, ctx)
        local out, x = e.Draws.of, ctx:random()
        out[1], out[2], out[3], out[4] = x, ctx:uniform(2, 5), ctx:normal(1, 3), ctx:exponential(2)
        out[5], out[6] = ctx:poisson(7), ctx:choice { 1, 0, 2 }
        out[7], out[8] = math.sin(x) + math.atan2(x, 2) + x ^ 1.5, x * 3.3 + 0.7
      end,
    })
    for _, options in ipairs { { threads = 1 }, { threads = 2, simd = "baseline" }, { threads = 8 } } do
      assert.equal(expected, hash(options, { kernel = "crab.draw" }))
    end
  end)

  it("is given its columns, resources and params, and reaches its lookups and bundles", function()
    local world = declare()
    local plain = world:spawn { Fire = { mode = "alight" }, Dry = {}, Mark = { n = 100 } }
    local hot = world:spawn { Fire = { mode = "alight" }, Dry = {}, Bonus = { heat = 3 } }
    local wet = world:spawn { Fire = { mode = "alight" }, Dry = {}, Wet = {} }
    local damp = world:spawn { Fire = { mode = "alight" } }
    world:spawn { Fire = { heat = 1 }, Dry = {} }
    world:system { name = "burn", kernel = "crab.burn" }
    world:step(2)
    assert.same({ 104, 108 }, world:get(plain, "Fire").log)
    assert.same({ 0, 0, false }, { world:get(wet, "Fire").heat, world:get(damp, "Fire").heat, world:alive(hot) })
    assert.equal(8 + 14 + 1, world.res.Stats.total)
    local ashes = {}
    local query = { read = { "Ash", "Mark" }, with = { "Dry" } }
    world:each(query, function(e) ashes[#ashes + 1] = e.Ash.heat + e.Mark.n end)
    assert.same({ 14 + 9 }, ashes)
  end)

  it("runs over a grid", function()
    local world = declare()
    world:cell("Map", 1, 1).heat = 5
    world:system { name = "spread", kernel = "crab.spread" }
    world:step()
    assert.same({ -1, 5 }, { world:cell("Map", 0, 1).heat, world:cell("Map", 2, 1).heat })
  end)

  it("fails its system when it panics, and can then be unloaded", function()
    local script = [[
      local world = require("neap").world { threads = 8 }
      world:component("Fire", { heat = "f32" })
      world:pack(...)
      world:spawn_many(100000, { Fire = {} })
      world:system { name = "overrun", kernel = "crab.overrun" }
      print(select(2, pcall(world.step, world, 3)))
      world:unload_pack "crab"
      world:step()
      world:close()]]
    local out, problems = support.exits(0, "lua", support.write(support.folder() .. "/main.lua", script), pack())
    contains(out, "it panicked: index out of bounds", '"overrun"', "crab", "tick 2")
    contains(problems, "crab.rs:")
  end)

  it("is stale once any of its modules changes", function()
    local folder = pack()
    support.write(folder .. "/rules.rs", built["rules.rs"] .. "\n")
    support.fails(function() support.world():pack(folder) end, "stale")
  end)

  it("says what stops it from building", function()
    local folder = pack()
    local code, _, problems =
      support.execute { "env", "RUSTC=/nowhere/rustc", support.program, "pack", "build", folder }
    assert.equal(1, code)
    contains(problems, "set RUSTC to a Rust compiler")
    support.write(folder .. "/crab.rs", (built["crab.rs"]:gsub("of%[8%]", "of[4]")))
    contains(select(2, support.exits(1, "pack", "build", folder)), "the type [T; N]")
    assert(os.rename(folder .. "/crab.rs", folder .. "/other.rs"))
    contains(select(2, support.exits(1, "pack", "build", folder)), "call the one with neap::pack! crab.rs")
  end)
end)
