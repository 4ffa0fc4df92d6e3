-- What a setup made is there once, whatever is loaded, reloaded or unloaded afterwards.
local support = require "spec.support"
local fails = support.fails

local function units(world)
  world:component("Unit", { age = "u32" })
  world:resource("Score", { n = "u32" })
  world:setup(function() world:spawn_many(3, { Unit = {} }) end)
end

local function save(world)
  local path = support.folder() .. "/s.neap"
  world:save(path)
  return path
end

describe("setups", function()
  after_each(support.cleanup)

  it("of a first script don't run on a save that was loaded before it", function()
    local world = support.world()
    world:load(save(support.world():use(units)))
    world:reload(units)
    world:step()
    assert.equal(3, world:count { with = { "Unit" } })
  end)

  it("give way to the option `load`, whose data can't be used before the start", function()
    local world = support.world { load = save(support.world():use(units)) }
    world:use(units):use(function() world:spawn { Unit = {} } end)
    fails(function() world:count { with = { "Unit" } } end, "world:count can't be used yet", "call world:start() first")
    fails(function() world:spawn { Unit = {} } end, "world:spawn can't be used yet")
    fails(function() world.res.Score.n = 1 end, "world.res can't be used yet")
    world:start()
    world:spawn { Unit = {} }
    world:step()
    assert.equal(4, world:count { with = { "Unit" } })
  end)

  it("that declared a system run before a load, so that it goes on", function()
    local function aging(world)
      units(world)
      world:setup(function()
        world:system { name = "age", write = { "Unit" }, each = function(e) e.Unit.age = e.Unit.age + 1 end }
      end)
    end
    local first = support.world():use(aging)
    first:step(2)
    first:reload(aging)
    local path, loaded = save(first), support.world():use(aging)
    assert.same({}, loaded:load(path))
    local function resumed(from) return support.world({ load = from }):use(aging) end
    local worlds = { loaded, resumed(path), resumed(save(loaded)) }
    first:step()
    for _, world in ipairs(worlds) do
      world:step()
      assert.same({ 3, 3, first:hash() }, { world:count { with = { "Unit" } }, world:get(1, "Unit").age, world:hash() })
    end
    support.contains(support.world():use(units):load(path)[1], 'dropped: the state of system "age"')
  end)

  it("of a pack don't run again on the data that unloading it kept, unless that is purged", function()
    local folder = support.folder "camps"
    support.write(
      folder .. "/pack.lua",
      [[local camp
      return { name = "camps", version = "1.0", declare = function(world)
        world:component("Camp", { n = "u32" })
        world:setup(function() camp = world:spawn { Camp = {} } end)
        world:system { name = "note", run = function(ctx) ctx:set(camp, "Camp", { n = camp }) end }
      end }]]
    )
    local world = support.world()
    world:pack(folder)
    world:unload_pack "camps"
    for _ = 1, 3 do
      world:pack(folder)
      world:step()
      assert.same({ 1, 1 }, { world:count { with = { "Camp" } }, world:get(1, "Camp").n })
      world:unload_pack "camps"
    end
    world:purge "camps"
    world:pack(folder)
    world:step()
    assert.equal(1, world:count { with = { "Camp" } })
  end)
end)
