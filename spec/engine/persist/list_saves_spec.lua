-- Lists through saves, snapshots and reloads, and into other declarations.
local files = require "spec.support.save_files"
local support = require "spec.support"

local function list(of, more) return support.merge({ "list", of = of }, more) end

local function save(world)
  local path = support.folder() .. "/s.neap"
  world:save(path)
  return path
end

---A script in which a component, a resource and a relation have the field `f`.
local function holding(type, value, options)
  return function(world)
    world:component("Unit", { f = type, n = "u8" }, options)
    world:resource("Game", { f = type })
    world:relation("Owes", { f = type })
    world:setup(function()
      local id = world:spawn { Unit = { f = value } }
      world:relate(id, "Owes", id, { f = value })
      world.res.Game = { f = value }
    end)
  end
end

local function holds(world, value)
  assert.same({ value, value }, { world:get(1, "Unit").f, world:related(1, "Owes", 1).f })
  world:set(1, "Unit", { f = world.res.Game.f })
  assert.same(value, world:get(1, "Unit").f)
end

-- Each takes a world to another script, and gives the world that goes on and the report.
local WAYS = {
  load = function(world, script)
    local other = support.world():use(script)
    return other, other:load(save(world))
  end,
  reload = function(world, script)
    world:start()
    return world, world:reload(script)
  end,
}

local FOOD, LESS = { "enum", "fish", "nut", "egg" }, { "enum", "egg", "fish" }

-- A first type and value; a second type and what the value is there; and words from the report. The value must be
-- whole again under the first type.
local CHANGES = {
  ["a wider element"] = { list "i8", { 1, -2 }, list "f64", { 1, -2 } },
  ["an enum in another order"] = { list(LESS), { "fish", "egg" }, list(FOOD), { "fish", "egg" } },
  ["an enum as strings"] = { list(FOOD), { "nut" }, list "string", { "nut" } },
  ["an enum that lacks a value"] = { list(FOOD), { "fish", "nut" }, list(LESS), { "fish", "egg" }, "the enum lacks" },
  ["strings as an enum"] = { list "string", { "gold", "fish" }, list(LESS), { "egg", "fish" }, "the enum lacks" },
  ["an array as a list"] = { { "u8", count = 2 }, { 3, 0 }, list "f32", { 3, 0 } },
  ["a single value as a list"] = { "string", "a", list "string", { "a" } },
  ["a list as a shorter array"] = { list "u8", { 1, 2, 3 }, { "i16", count = 2 }, { 1, 2 }, "past its new last" },
  ["a list as a longer array"] = { list "u8", { 1 }, { "u8", count = 3, default = 7 }, { 1, 7, 7 }, "carried along" },
  ["a type that doesn't convert"] = {
    list "u8",
    { 1 },
    list("string", { default = { "x" } }),
    { "x" },
    "doesn't convert",
  },
  ["records with other members"] = {
    list { x = "u8", y = "string" },
    { { x = 1, y = "a" }, { x = 2, y = "b" } },
    list { w = { "f32", default = 0.5 }, x = "i32" },
    { { w = 0.5, x = 1 }, { w = 0.5, x = 2 } },
    "Unit.f.y, which is no longer declared",
  },
}

for _, way in ipairs { "load", "reload" } do
  describe("a list, through a " .. way .. ",", function()
    local pass = WAYS[way]
    after_each(support.cleanup)

    for name, change in pairs(CHANGES) do
      it("loses nothing to " .. name, function()
        local first, second = holding(change[1], change[2]), holding(change[3])
        local world, report = pass(support.world():use(first), second)
        holds(world, change[4])
        assert.equal(change[5] ~= nil, report[1] ~= nil)
        support.contains(table.concat(report, "\n"), change[5] or "")
        holds(pass(pass(world, second), first), change[2])
      end)
    end

    it("says so if its elements don't fit, and carries them", function()
      local world, report = pass(support.world():use(holding(list "f32", { 1.5, 300 })), holding(list "u8"))
      holds(world, { 1, 255 })
      support.contains(table.concat(report), "altered: Unit.f had f32 values that u8 doesn't hold exactly")
      holds(pass(world, holding(list "f32")), { 1.5, 300 })
    end)

    it("doesn't take names back once it has been written", function()
      local first = holding(list(FOOD), { "nut", "fish" })
      local world = pass(support.world():use(first), holding(list(LESS)))
      world:set(1, "Unit", { f = { "egg", "egg" } })
      assert.same({ "egg", "egg" }, pass(world, first):get(1, "Unit").f)
    end)

    it("may become shared or sparse, and is kept while nothing declares it", function()
      local value = { "a", "", "b" }
      local world = support.world():use(holding(list "string", value))
      for _, options in ipairs { { shared = true }, { sparse = true }, { shared = true }, {} } do
        world = pass(pass(world, function() end), holding(list "string", nil, options))
        holds(world, value)
      end
    end)
  end)
end

describe("a save with lists", function()
  after_each(support.cleanup)

  local script = dofile "spec/fixtures/saves/lists.lua"

  it("keeps those of delayed events, waiting commands and an observer's exits", function()
    local _, world = support.deterministic(script, 8)
    assert.is_true(#world.res.Log.words > 10)
  end)

  it("opens as an earlier release wrote it", function()
    local world, fresh = support.world():use(script), support.world():use(script)
    assert.same({}, world:load "spec/fixtures/saves/lists.neap")
    world:step(4)
    fresh:step(8)
    assert.equal(fresh:hash(), world:hash())
  end)

  it("has the same bytes whichever lists are shared", function()
    local function body(copies)
      local world = support.world():use(holding(list "u8", { 1, 2 }))
      world:start()
      world:set(1, "Unit", { f = copies and world.res.Game.f or { 1, 2 } })
      return files.body(save(world))
    end
    assert.equal(body(true), body(false))
  end)

  it("is refused if they are damaged, and then nothing has changed", function()
    local world = support.world():use(holding(list "u8", { 1, 2 }))
    local path = save(world)
    local body, hash, U8 = files.body(path), world:hash(), 4 * 2 ^ 32
    for _, damage in ipairs {
      { 1, 2, "a list that it lacks" },
      { 1, 4, "claims more than it holds" },
      { 2, U8, "a list makes no sense" },
      { 2, U8 + 2 ^ 20, "claims more than it holds" },
      { 2, 13 * 2 ^ 32 + 2, "a list makes no sense" },
      { 2, 3 * 2 ^ 32 + 2, "a list that it lacks" },
    } do
      local function edit(tag, content) return tag == "LIST" and files.with_word(content, damage[1], damage[2]) end
      support.write(path, files.file(files.edit(body, edit)))
      support.fails(function() world:load(path) end, "it is damaged", damage[3])
      assert.equal(hash, world:hash())
    end
  end)
end)
