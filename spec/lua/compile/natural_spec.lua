-- The programs and idioms of spec/fixtures/natural, which were written with no thought of the compiler.
local cjson = require "cjson"
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local FOLDER = "spec/fixtures/natural/"

-- What stays Lua, with a part of the reason that it is given.
local STAYS_LUA = {
  memoised_cost = "changes the captured table",
  count_in_upvalue = "changes the captured table",
  expire_buffs = "is an object field",
  tree_depth = "depth calls itself",
}

---A world with the idioms that `keep` chooses.
local function idioms(keep, compile, threads)
  local world = support.world { threads = threads, compile = true }
  world:use(function()
    local corpus = dofile(FOLDER .. "idioms.lua")
    corpus.declare(world, 60)
    for _, system in ipairs(corpus.systems) do
      if keep(system) then world:system(support.merge(system, { compile = compile })) end
    end
  end)
  return world
end

describe("natural Lua", function()
  compiling.with_own_cache(before_each, after_each)

  it("is compiled unasked, or says why not", function()
    local world = idioms(function(system) return system.each end)
    world:step(0)
    for _, entry in ipairs(world:plan()) do
      if STAYS_LUA[entry.name] then
        support.contains(entry.not_compiled, STAYS_LUA[entry.name])
      elseif entry.name then
        assert.is_true(entry.will_compile, entry.not_compiled)
      end
    end
  end)

  it("gives the same world compiled, on any number of threads and through a save", function()
    local function compiles(system) return system.each and not STAYS_LUA[system.name] end
    local lua, path = idioms(compiles, false, 1), support.folder() .. "/half.neap"
    lua:step(5)
    lua:save(path)
    lua:step(5)
    for _, threads in ipairs { 1, 2, 8 } do
      local world = idioms(compiles, true, threads)
      if threads == 8 then world:load(path) end
      world:step(10 - world.tick)
      assert.equal(lua:hash(), world:hash())
    end
  end)

  for _, program in ipairs { "shmup", "dungeon", "sugarscape", "civil_violence" } do
    it("has no obstacle in any body of " .. program, function()
      local _, out = support.neap("plan", FOLDER .. program .. ".lua", "--json")
      local count = 0
      for _, entry in ipairs(cjson.decode(out).systems) do
        assert.is_nil(entry.obstacles)
        count = count + (entry.will_compile and 1 or 0)
      end
      assert.is_true(count >= 5)
    end)
  end
end)
