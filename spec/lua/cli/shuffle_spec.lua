local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local contains = support.contains

local GAME = [[return function(world)
  world:resource("Gold", { n = "f64", keeper = "entity" })
  world:component("Unit", { hp = "f64", friend = "entity" })
  world:prefab("Grunt", { Unit = { hp = 10 } })
  world:setup(function() world:spawn "Grunt" end)
end]]

describe("neap check --shuffle-packs", function()
  local game, root, names

  before_each(function()
    game, names = support.folder(), {}
    root = kit.folder(game .. "/packs", {})
    support.write(game .. "/game.lua", GAME)
  end)
  after_each(support.cleanup)

  local function write(name, body, keys)
    names[#names + 1] = name
    kit.manifest(root, name, ("declare = function(world) %s end, %s"):format(body, keys or ""))
  end
  local function system(name, body)
    return ('world:system { name = %q, write = { "Gold" }, run = function(ctx) %s end }'):format(name, body)
  end
  local function check(code)
    support.write(root .. "/enabled.txt", table.concat(names, "\n"))
    local out = support.exits(code, "check", game .. "/game.lua", "--ticks=3", "--no-compile", "--shuffle-packs")
    local pairs = {}
    for first, second in out:gmatch '"(%w+)" and "(%w+)" depend on their order' do
      pairs[#pairs + 1] = first .. "-" .. second
    end
    table.sort(pairs)
    return table.concat(pairs, " "), out
  end

  ---Packs that spawn, keep ids and draw random numbers, and don't care about each other.
  local function write_bystanders()
    for i, name in ipairs { "by1", "m2", "z3" } do
      local spawning = ("if boss and ctx.tick == 2 then ctx:spawn { Unit = { hp = %d } } end"):format(i)
      write(
        name,
        ([[local boss
          world:component("Own%d", { luck = "f64" })
          world:setup(function()
            boss = world:spawn { Own%d = { luck = math.random() + world:random() } }
            world:spawn { Unit = { hp = %d, friend = boss } }
          end)
          %s]]):format(i, i, i, system(name, spawning))
      )
    end
  end

  it("names each pair that depends on its order, and no other pack #slow", function()
    write_bystanders()
    write("arms", 'world:prefab("Sword", { Unit = {} })')
    write("smith", 'world:patch("Sword", function(sword) sword.Unit.hp = 1 end)')
    write("double", system("double", "if ctx.tick == 1 then ctx.res.Gold.n = ctx.res.Gold.n * 2 end"))
    write("wage", system("wage", "ctx.res.Gold.n = ctx.res.Gold.n + 1"))
    write("poor", "world:setup(function() world:set(1, 'Unit', { hp = 1 }) end)")
    write("rich", "world:setup(function() world:set(1, 'Unit', { hp = 99 }) end)")
    local pairs, out = check(1)
    assert.equal("arms-smith double-wage poor-rich", pairs)
    contains(out, "other orders: DIFFERENT", 'give "smith" depends = { "arms" }', 'give "wage" after = { "double" }')
    contains(out, "entity 1, Unit.hp: 99 | 1", "smith/pack.lua:3:")
  end)

  it("passes packs that declare their order, or only number their entities otherwise #slow", function()
    write_bystanders()
    write("double", system("double", "ctx.res.Gold.n = ctx.res.Gold.n * 2"), 'after = { "wage" }')
    write("wage", system("wage", "ctx.res.Gold.n = ctx.res.Gold.n + 1"))
    contains(select(2, check(0)), "other orders: the same", "otherwise: by1, m2, z3")
  end)

  it("finds two patches that don't commute, though both packs spawn", function()
    for name, change in pairs { half = "/ 2", more = "+ 5" } do
      local patch = ("world:patch('Grunt', function(grunt) grunt.Unit.hp = grunt.Unit.hp %s end) "):format(change)
      write(name, patch .. system(name, ("ctx:spawn { Unit = { hp = %d } }"):format(name:byte())))
    end
    assert.equal("half-more", (check(1)))
  end)

  it("is skipped for one pack", function()
    write("alone", "")
    contains(select(2, check(0)), "other orders: skipped")
  end)
end)
