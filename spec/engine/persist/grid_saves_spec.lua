local files = require "spec.support.save_files"
local support = require "spec.support"

local FIELDS = { heat = "f32", kind = { "enum", "grass", "rock", "sand" }, sign = "string", wall = "bool" }

local function declaring(fields, options, name)
  return function(world) world:grid(name or "Map", fields, support.merge({ size = { 30, 20 } }, options)) end
end

local function value_at(x, y)
  return { heat = x + y / 32, kind = FIELDS.kind[(x + y) % 3 + 2], sign = "at " .. x * y, wall = x % 2 == 0 }
end

local function painted(options)
  local world = support.world(options):use(declaring(FIELDS))
  for y = 0, 19 do
    for x = 0, 29 do
      for key, value in pairs(value_at(x, y)) do
        world:cell("Map", x, y)[key] = value
      end
    end
  end
  return world
end

---A new world with the state of an old one, by way of a file; and the report.
local function reopened(old, script)
  local path, world = support.folder() .. "/map.neap", support.world():use(script)
  old:save(path)
  return world, table.concat(world:load(path), "\n")
end

describe("a saved grid", function()
  after_each(support.cleanup)

  it("is in the hash, to the last cell, unless it is transient", function()
    local function hash(options, change, threads)
      local world = support.world({ threads = threads }):use(declaring(FIELDS, options))
      local width, height = world:size "Map"
      if change then world:cell("Map", width - 1, height - 1)[change] = value_at(2, 2)[change] end
      return world:hash()
    end
    local seen = { [hash()] = true, [hash { size = { 20, 30 } }] = true }
    for field in pairs(FIELDS) do
      assert.is_nil(seen[hash({}, field)], field)
      seen[hash({}, field)] = true
    end
    assert.not_equal(hash(), hash { size = { 20, 30 } })
    assert.equal(support.world():hash(), hash({ transient = true }, "heat"))
    assert.equal(hash({ size = { 2001, 1999 } }, "heat", 1), hash({ size = { 2001, 1999 } }, "heat", 8))
  end)

  it("comes back from a file, a snapshot, a reload and a failed declaration", function()
    local world = painted { threads = 2 }
    local hash, snapshot = world:hash(), world:snapshot()
    local loaded, report = reopened(world, declaring(FIELDS))
    assert.same({ hash, "", "at 42" }, { loaded:hash(), report, loaded:cell("Map", 6, 7).sign })
    world:cell("Map", 1, 1).heat = 99
    world:restore(snapshot)
    assert.equal(hash, world:hash())
    world:reload(declaring(FIELDS))
    assert.equal(hash, world:hash())
    support.fails(function()
      world:use(function()
        world:cell("Map", 1, 1).sign = "spoilt"
        declaring(FIELDS, {}, "Other")(world)
        error "no"
      end)
    end, "no")
    assert.equal(hash, world:hash())
  end)

  it("keeps a transient one as it is through a load, and through a reload", function()
    local script = declaring(FIELDS, { transient = true })
    local world = support.world():use(script)
    local snapshot = world:snapshot()
    world:cell("Map", 1, 1).heat = 5
    world:restore(snapshot)
    world:reload(script)
    assert.equal(5, world:cell("Map", 1, 1).heat)
  end)

  it("converts and renames its fields, and gives new ones their defaults", function()
    local fields = { warmth = { "f64", was = "heat" }, kind = { "enum", "sand", "rock", "grass" } }
    fields.sign, fields.wall, fields.depth = "string", "u8", { "i8", default = -3 }
    local world, report = reopened(painted(), declaring(fields, { was = "Map" }, "Land"))
    local cell = world:cell("Land", 4, 16)
    assert.same({ 4.5, "sand", 1, -3, "" }, { cell.warmth, cell.kind, cell.wall, cell.depth, report })
  end)

  it("loses nothing to scripts that lack it, lack a field or a value, or make it smaller", function()
    local first = painted()
    local function sized(...) return declaring(FIELDS, { size = { ... } }) end
    for _, scripts in ipairs {
      { function() end },
      { declaring { heat = "f32", kind = { "enum", "grass" } } },
      { declaring({ heat = "f32" }, { size = { 40, 25 } }), declaring { heat = "f32" } },
      { declaring {}, declaring({}, { size = { 3, 2 } }), declaring({}, { size = { 40, 2 } }) },
      { sized(3, 20), sized(3, 20), sized(3, 2), sized(10, 10) },
      { sized(30, 20, 4), sized(5, 50) },
      { function(world) world:resource("Map", { n = "u8" }) end },
    } do
      local world = first
      for _, script in ipairs(scripts) do
        world = reopened(world, script)
      end
      world = reopened(world, declaring(FIELDS))
      world:purge()
      assert.equal(first:hash(), world:hash())
    end
  end)

  it("keeps what was written while it was smaller, and says what it did", function()
    local world = painted()
    local report = world:reload(declaring(FIELDS, { size = { 10, 40 } }))
    support.contains(table.concat(report, "\n"), 'grid "Map" has a new size', "cuts cells off")
    assert.same({ 9.5, 0 }, { world:cell("Map", 9, 16).heat, world:cell("Map", 9, 39).heat })
    world:cell("Map", 9, 16).heat = -1
    world:reload(declaring(FIELDS))
    assert.same({ -1, 29.5 }, { world:cell("Map", 9, 16).heat, world:cell("Map", 29, 16).heat })
    assert.same({}, world:purge())
  end)

  it("gets back the cells that were cut off, though it has gained or lost a field meanwhile", function()
    for _, fields in ipairs { support.merge({ age = "u8" }, FIELDS), { heat = "f32" } } do
      local world = painted()
      world:reload(declaring(fields, { size = { 10, 10 } }))
      world:reload(declaring(fields))
      assert.equal(29.5, world:cell("Map", 29, 16).heat)
    end
  end)

  it("goes on carrying a field while it is transient", function()
    local world = painted()
    world:reload(declaring { sign = { "enum", "none" } })
    world:reload(declaring({ sign = { "enum", "none" } }, { transient = true }))
    local hash = world:hash()
    world:restore(world:snapshot())
    assert.equal(hash, world:hash())
  end)

  it("is refused if a field has a type that no cell can hold", function()
    local word = files.word
    local number, object = word(8) .. word(0) .. word(0) .. word(0), word(13) .. word(0) .. word(0)
    local function edit(tag, content)
      local from, to = content:find(number, 1, true)
      return tag == "SCHM" and content:find "Map" and content:sub(1, from - 1) .. object .. content:sub(to + 1)
    end
    local path = support.folder() .. "/map.neap"
    support.world():use(declaring { count = "u32" }):save(path)
    support.write(path, files.file(files.edit(files.body(path), edit)))
    local world = support.world():use(declaring({ count = "u32" }, { size = { 40, 20 } }))
    support.fails(function() world:load(path) end, "damaged", "SCHM")
  end)

  it("is shown to a migration as it was written", function()
    local world = reopened(painted(), function(world)
      declaring({ hot = "bool" }, { size = { 3, 2 } }, "Coarse")(world)
      world:migrate(1, function(_, old)
        assert.same({ 30, 20 }, { old:size "Map" })
        world:cell("Coarse", 2, 1).hot = old:cell("Map", 20, 10).heat > 20
      end)
    end)
    assert.is_true(world:cell("Coarse", 2, 1).hot)
  end)

  it("is summed up by neap inspect, which lists the cells that differ", function()
    local world, a, b = painted(), support.folder() .. "/a.neap", support.folder() .. "/b.neap"
    world:save(a)
    world:cell("Map", 7, 9).kind = "sand"
    world:save(b)
    local shown = support.exits(0, "inspect", a)
    support.contains(shown, "grid Map, size: 30 by 20", "grid Map.wall, cells without the default: 300")
    assert.equal('grid Map.kind at 7, 9: "rock" | "sand"\n', (support.exits(1, "inspect", a, b)))
  end)
end)
