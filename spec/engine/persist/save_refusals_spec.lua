local files = require "spec.support.save_files"
local support = require "spec.support"

describe("a refused save", function()
  after_each(support.cleanup)

  local function saved(declare)
    local path = support.folder() .. "/world.neap"
    support.world():use(declare):save(path)
    return path
  end

  ---A file that is found to be damaged only once all else in it has been read.
  local function spoilt(path)
    return support.write(path .. ".bad", files.file(files.body(path) .. files.section("TASK", true, "")))
  end

  local function refuse(world, path)
    support.fails(function() world:load(path) end, "it is damaged", "section TASK")
  end

  it("uses up none of the world's names", function()
    local bad = spoilt(saved(function(world)
      for i = 1, 1000 do
        world:component("Unknown" .. i)
      end
    end))
    local world = support.world()
    for _ = 1, 70 do
      refuse(world, bad)
    end
    world:component "Late"
    assert.is_true(world:has(world:spawn { Late = {} }, "Late"))
  end)

  local function common(world) world:component("Body", { mass = "f32" }) end

  -- Data of every kind, in tables, a queue, links and a waiting command.
  local function modded(fields)
    return function(world)
      common(world)
      world:component("Mana", fields)
      world:component("Spell", { n = "i32" }, { within = "Mana" })
      world:component("School", { n = "i32" }, { shared = true })
      world:resource("Moon", { phase = "f32" })
      world:event("Cast", { n = "i32" })
      world:relation "Teaches"
      world:observe { name = "gift", with = { "Mana" }, enter = function(e, ctx) ctx:add(e.id, "Spell", { n = 2 }) end }
      local master = world:spawn { Body = {}, Mana = {}, School = { n = 3 } }
      world:relate(master, "Teaches", world:spawn { Body = {} })
      world:system { name = "breed", phase = "manual", run = function(ctx) ctx:spawn { Mana = {} } end }
      world:run "breed"
      world:emit("Cast", { n = 1 })
    end
  end

  it("leaves nothing behind of what it would have carried, and keeps what was carried before", function()
    local good, other = saved(modded { amount = "f32" }), saved(modded { amount = "i32", most = "i32" })
    local function lived(refusing)
      local world, hashes = support.world():use(common), {}
      local function note()
        if refusing then refuse(world, spoilt(other)) end
        world:spawn { Body = { mass = #hashes } }
        world:step()
        hashes[#hashes + 1] = world:hash()
      end
      note()
      world:component("Late", { n = "i32" })
      world:spawn { Body = {}, Late = { n = 1 } }
      note()
      world:load(good)
      note()
      world:save(good .. ".again")
      return hashes, support.read(good .. ".again")
    end
    assert.same({ lived(false) }, { lived(true) })
  end)

  it("that is tiny and claims gigabytes is refused by its real size, before any memory is asked for", function()
    local path = saved(common)
    local boast = support.write(path, files.file(files.body(path), { size = 2 ^ 32 }))
    -- Asking would fail, and say to raise max_memory.
    local world = support.world { max_memory = 2 ^ 24 }
    support.fails(function() world:load(boast) end, "claims to hold 4294967296 bytes")
  end)
end)
