-- The pond and its six packs: they give one result however they are listed and run, and a save outlives each of them.
local support = require "spec.support"
local tables = require "neap.base.tables"

local ALL = { "currents", "floods", "koi", "pike", "seasons", "species" }
-- What can't stay when a pack goes.
local DEPENDENTS = { currents = { "floods" }, seasons = { "floods" }, species = { "koi", "pike" } }
local TICKS = 70

describe("the pond sample", function()
  local built, folder, path

  setup(function()
    built = support.tmpname()
    os.remove(built)
    assert.equal(0, (support.execute { "cp", "-r", "samples/pond", built }))
    support.exits(0, "pack", "build", built .. "/packs/currents")
  end)
  teardown(function() support.shell("rm -rf " .. support.quote(built)) end)

  before_each(function()
    folder = support.folder() .. "/pond"
    path = folder .. "/save.neap"
    assert.equal(0, (support.execute { "cp", "-r", built, folder }))
  end)
  after_each(support.cleanup)

  local function enable(names) support.write(folder .. "/packs/enabled.txt", table.concat(names, "\n")) end

  local function edit(file, from, to)
    local text, count = support.read(folder .. "/" .. file):gsub(from, to, 1)
    assert.equal(1, count, from)
    support.write(folder .. "/" .. file, text)
  end

  local function script(world)
    dofile(folder .. "/game.lua")(world)
    world:pack_all(folder .. "/packs")
  end

  local function open(names, options)
    enable(names)
    return support.world(support.merge({ params = { fish = 500 } }, options)):use(script)
  end

  ---Returns the world, and the load's report.
  local function resume(names, options)
    local world = open(names, options)
    return world, table.concat(world:load(path), "\n")
  end

  local function played(names)
    local world = open(names)
    world:step(TICKS)
    world:save(path)
    return world
  end

  ---A pack with its dependents, and all the others.
  local function split(name)
    local gone, rest = { name, unpack(DEPENDENTS[name] or {}) }, {}
    for _, other in ipairs(ALL) do
      if not table.concat(gone, " "):find(other) then rest[#rest + 1] = other end
    end
    return gone, rest
  end

  ---Every value that a script can see, by its entity and field.
  local function values(world)
    local all = {}
    local function add(owner, data, record)
      for _, field in ipairs(data.fields) do
        all[("%s %s.%s"):format(owner, data.name, field.name)] = record[field.name]
      end
    end
    for _, resource in ipairs(world:components "resource") do
      add("the world's", resource, world.res[resource.name])
    end
    for _, component in ipairs(world:components()) do
      world:each({ read = { component.name } }, function(e) add(e.id, component, e[component.name]) end)
    end
    return all
  end

  local function run(...)
    local game = folder .. "/game.lua"
    return (support.exits(0, "run", game, "--set", "fish=500", "--ticks", TICKS, "--hash", "--quiet", ...))
  end

  it("loads six packs from its mod list, and each changes the game", function()
    local world = support.world({ params = { fish = 500 } }):use(script)
    local names = {}
    for i, pack in ipairs(world:packs()) do
      names[i] = pack.name
    end
    table.sort(names)
    assert.same(ALL, names)
    world:step(TICKS)
    for _, condition in ipairs { "Fish.kind == pike", "Fish.scars > 0", "Fish.cents > 0", "Lily.year > 0" } do
      assert.is_true(world:count { where = condition } > 0, condition)
    end
    assert.is_true(world.res.Season.floods > 0)
    assert.equal("currents.swim", support.planned(world, "swim").kernel)
  end)

  it("has one hash, in whatever order the packs are listed, on any threads and with any kind of body", function()
    local hash = open(ALL)
    hash:step(TICKS)
    hash = hash:hash()
    local function check(world, how)
      world:step(TICKS)
      assert.equal(hash, world:hash(), how)
    end
    local dice = support.world()
    for _, threads in ipairs { 1, 2, 3, 8 } do
      local names = {}
      for i, name in ipairs(ALL) do
        table.insert(names, dice:random(i), name)
      end
      check(open(names, { threads = threads }), table.concat(names, " "))
    end
    for key, body in pairs { compile = "compiled", parallel = "parallel" } do
      local world = open(ALL, { threads = 4, compile = key == "compile" })
      for _, name in ipairs { "steer", "feed", "die", "pike/bite", "koi/grow", "species/grow" } do
        world:patch(name, function(spec) spec[key] = true end)
        assert.equal(body, support.planned(world, name).body, name)
      end
      check(world, body)
    end
  end)

  it("has one hash from the command line, by the mod list or by --pack", function()
    local listed = run()
    enable {}
    assert.not_equal(listed, run())
    assert.equal(listed, run("--pack", "floods", "--pack", "koi", "--pack", "pike"))
    assert.equal(listed, run("--pack", "pike", "--pack", "seasons", "--pack", "floods", "--pack", "koi"))
  end)

  for _, name in ipairs(ALL) do
    local gone, rest = split(name)

    it("takes " .. name .. " into a running save, and loses nothing", function()
      local before = values(played(rest))
      local world, report = resume(ALL)
      assert.equal("", report)
      local after = values(world)
      for key, value in pairs(before) do
        assert.equal(value, after[key], key)
      end
      assert.is_true(#tables.sorted_keys(after) > #tables.sorted_keys(before))
      local other = resume(ALL, { threads = 3 })
      world:step(30)
      other:step(30)
      assert.equal(world:hash(), other:hash())
    end)

    it("upgrades " .. name .. " in a running save, and loses nothing", function()
      local old, manifest = played(ALL), "packs/" .. name .. "/pack.lua"
      edit(manifest, "\nreturn {(.*)$", [[

        local manifest = {%1
        local declare = manifest.declare
        function manifest.declare(world)
          declare(world)
          world:extend("Pond", { upgrades = "u32" })
        end
        manifest.version, manifest.migrate = "2", manifest.migrate or {}
        manifest.migrate["2"] = function(world, old) world.res.Pond.upgrades = old.res.Pond.born end
        return manifest]])
      local world, report = resume(ALL)
      support.contains(report, ('altered: by migration 2 of the pack "%s"'):format(name))
      assert.is_nil(report:find "carried" or report:find "dropped", report)
      world:save(path)
      world, report = resume(ALL)
      assert.equal("", report)
      local upgrades = old.res.Pond.born
      old:step(TICKS)
      world:step(TICKS)
      assert.same(support.merge(values(old), { ["the world's Pond.upgrades"] = upgrades }), values(world))
    end)

    it("keeps a running save whole while " .. name .. " is removed", function()
      local full = played(ALL)
      local before = values(full)
      local world, carried = resume(rest)
      assert.equal(name == "seasons", carried:find "variable" ~= nil, carried)
      local visible = values(world)
      world:save(path)
      local back = resume(ALL)
      assert.equal(full:hash(), back:hash())
      full:step(TICKS)
      back:step(TICKS)
      assert.equal(full:hash(), back:hash())

      -- The game goes on without it. What the game couldn't see is there afterwards, for all that still lives.
      world:step(15)
      world:save(path)
      local after, hidden = values((resume(ALL))), 0
      for key, value in pairs(before) do
        if visible[key] == nil and after[key] ~= nil or key:find "kind" and after[key] then
          assert.equal(value, after[key], key)
          hidden = hidden + 1
        end
      end
      assert.is_true(hidden > 0)

      -- Purging it leaves no trace, and all that the other packs have.
      local kept = values(world)
      for _, pack in ipairs(gone) do
        world:purge(pack)
      end
      world:save(path)
      local purged, report = resume(rest)
      assert.equal("", report)
      assert.same(kept, values(purged))
      assert.equal(purged:count {}, purged:count { any = { "Fish", name ~= "seasons" and "Lily" or nil } })
    end)

    it("keeps a running world whole while a reload takes " .. name .. " away", function()
      local world = played(ALL)
      local hash = world:hash()
      enable(rest)
      world:reload(script)
      assert.equal(#rest, #world:packs())
      enable(ALL)
      world:reload(script)
      assert.equal(hash, world:hash())
    end)
  end

  it("converts the euros of koi 1.0", function()
    local manifest = support.read(folder .. "/packs/koi/pack.lua")
    edit("packs/koi/pack.lua", '"1.1.0"(.*)cents = "u32"(.*)e.Fish.cents = e.Fish.cents %+ 1(.*)migrate = .*', [[
      "1.0.0"%1euros = "f64"%2e.Fish.euros = e.Fish.euros + 0.25%3}]])
    local before = values(played(ALL))
    support.write(folder .. "/packs/koi/pack.lua", manifest)
    local world, total = resume(ALL), 0
    world:each({ read = { "Fish" } }, function(e)
      assert.equal(100 * before[e.id .. " Fish.euros"], e.Fish.cents)
      total = total + e.Fish.cents
    end)
    assert.is_true(total > 0)
    assert.same({}, world:purge())
  end)
end)
