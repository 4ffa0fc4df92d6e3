-- What world code sees of the Lua round it, which stays stock in a host's own code.
local support = require "spec.support"
local world_code = require "spec.support.world_code"
local write, in_world, pack = support.write, world_code.in_world, world_code.pack

describe("world code", function()
  after_each(support.cleanup)

  describe("reaches a host's functions", function()
    local helpers = { roll = function() return math.random() end }
    local Dice = setmetatable({}, { __call = function() return helpers.roll() end })

    it("through tables, metamethods and the library, and leaves the host's own calls stock", function()
      local expected = in_world(function() return math.random() end)
      for _, body in ipairs {
        function() return helpers.roll() end,
        function() return Dice() end,
        function() return select(2, pcall(helpers.roll)) end,
        function() return coroutine.wrap(helpers.roll)() end,
        function() return load "return math.random()"() end,
      } do
        assert.equal(expected, in_world(body))
      end
      math.randomseed(7)
      local stock = { math.random(), math.random() }
      math.randomseed(7)
      assert.same(stock, { helpers.roll(), Dice() })
    end)

    it("and may take a new table's metatable away in a hot loop", function()
      local path = write(
        support.folder() .. "/copies.lua",
        [[local Class = {}
        local function run()
          local source, kept = { x = 1 }, {}
          for i = 1, 30000 do
            local copy, bare = setmetatable({ x = source.x }, getmetatable(source)), setmetatable({}, Class)
            if i % 3 == 0 then kept[#kept + 1] = copy end
            if i > 15000 and setmetatable(bare, nil) and i % 5 == 0 then kept[#kept + 1] = bare end
          end
          for _, copy in ipairs(kept) do assert(getmetatable(copy) == nil and copy.y == nil) end
          assert(not pcall(setmetatable, setmetatable({}, { __metatable = false }), nil))
        end
        return function(world)
          world:component "Tag"
          world:spawn { Tag = true }
          world:system { name = "main", compile = false, run = run }
          world:system { name = "worker", parallel = true, with = { "Tag" }, each = run }
        end]]
      )
      support.exits(0, "run", path, "--ticks", "1")
    end)

    it("and changes nothing of the host's library", function()
      local path = write(
        support.folder() .. "/host.lua",
        [[local before = {}
        for _, map in ipairs { _G, math, table, string, bit } do
          before[map] = {}
          for key, value in pairs(map) do before[map][key] = value end
        end
        local world = require("neap").world()
        world:system { name = "s", run = function() for _ in pairs(math) do math.random() end end }
        world:step()
        world:restore(world:snapshot())
        for map, was in pairs(before) do
          for key, value in pairs(map) do if was[key] ~= value and key ~= "lfs" then print(key) end end
        end]]
      )
      assert.equal("", (support.exits(0, "lua", path)))
    end)
  end)

  describe("has globals of its own", function()
    it("in each pack, which can't break the engine, the script or another pack", function()
      local folder, world = support.folder(), support.world()
      local vandal = pack(
        folder,
        "vandal",
        [[type, table.insert, string.format, mine = 1, nil, nil, "vandal"
        table = nil
        return { NAME, declare = function(world) world:metric("v", function() return mine .. type end) end }]]
      )
      local other = pack(
        folder,
        "other",
        [[return { NAME, declare = function(world)
          world:metric("o", function() return ("%s %s"):format(type(table.insert), tostring(mine)) end)
        end }]]
      )
      world:pack(vandal, other)
      assert.same({ v = "vandal1", o = "function nil" }, world:measure())
      assert.is_nil(rawget(_G, "mine"))
    end)

    it("in a script, which its modules and what it loads share, and where it may add to the library", function()
      local folder, world = support.folder(), support.world()
      write(
        folder .. "/own_helpers.lua",
        "function math.twice(x) return 2 * x * BASE end function string.shout(s) return s:upper() end"
      )
      write(
        folder .. "/own_old.lua",
        "module(..., package.seeall) function first() return (next { b = 1, a = 1, c = 1 }) end"
      )
      local text = [[BASE = 10
        require "own_helpers"
        require "own_old"
        return function(world)
          world:metric("m", function() return ("a"):shout() .. load "return math.twice(2)"() .. own_old.first() end)
        end]]
      world:reload(write(folder .. "/s.lua", text))
      assert.equal("A40a", world:measure().m)
      assert.same({}, { rawget(_G, "BASE"), rawget(math, "twice") })
      rawset(string, "shout", nil)
    end)
  end)

  describe("sees what it captures as it is when its run starts", function()
    local function walked(keys, threads)
      local world = support.world { threads = threads }
      world:use(function()
        local walls, pace = {}, { step = 1 }
        world:component("P", { x = "f64" })
        world:setup(function()
          walls[3] = true
          world:spawn_many(300, { P = {} })
        end)
        world:system {
          name = "build",
          run = function(ctx)
            if ctx.tick == 6 then
              walls[3], walls[8], pace.step = nil, true, 2
            end
          end,
        }
        local function walk(e)
          if not walls[e.P.x + pace.step] then e.P.x = e.P.x + pace.step end
        end
        world:system(support.merge({ name = "walk", write = { "P" }, each = walk }, keys))
      end)
      world:step(5)
      local before, body = world:get(300, "P").x, support.planned(world, "walk").body
      world:step(5)
      return { before, world:get(300, "P").x, body, support.planned(world, "walk").body }
    end

    it("on the main thread, in parallel and on a named thread", function()
      assert.same({ 2, 6, "lua", "lua" }, walked({}, 1))
      assert.same({ 2, 6, "parallel", "parallel" }, walked({ parallel = true }, 8))
      assert.same({ 2, 6, "parallel", "parallel" }, walked({ thread = "own" }, 2))
    end)

    it("compiled, which takes in what a setup changed, and later changes too", function()
      for _, keys in ipairs { {}, { parallel = true }, { edit = { "P" } }, { thread = "own" } } do
        assert.same({ 2, 6, "compiled", "compiled" }, walked(support.merge({ compile = true }, keys), 2))
      end
    end)
  end)

  it("shows the debug library only the upvalues that were written", function()
    local name, doubled = in_world(function()
      local rate = 1
      local function double() return rate * 2 end
      debug.setupvalue(double, 1, 21)
      return debug.getupvalue(double, 1), double()
    end)
    assert.same({ "rate", 42 }, { name, doubled })
  end)

  it("fails with the words that stock Lua would", function()
    local data = { list = {} }
    for _, body in ipairs {
      function() return data.missing ^ 2 + 1 end,
      function() return (data.missing()) end,
      function() return (data.list:missing()) end,
      function() return (math.max(1, data.missing)) end,
      function() return (math.sin(data)) end,
      function() return (math.random(data)) end,
      function() return (bit.band(1, data.missing)) end,
      function() return (pairs(data.missing)) end,
      function() return (ipairs(data.missing)) end,
      function() return (table.insert(data.missing, 1)) end,
      function() return (table.sort(data.missing)) end,
      function() return (setmetatable(data.missing, {})) end,
    } do
      local _, stock = pcall(body)
      assert.equal(stock, select(2, in_world(function() return pcall(body) end)))
    end
  end)

  it("takes a view, or an array field, as a table", function()
    local world, seen = support.world(), {}
    world:component("Bag", { slots = { "i32", count = 4, default = -1 }, size = "u8" })
    local id = world:spawn { Bag = { slots = { 3, 1, 4, 2 }, size = 7 } }
    local function look(bag)
      local parts = {}
      for key in pairs(bag) do
        parts[#parts + 1] = key
      end
      for i, item in ipairs(bag.slots) do
        parts[#parts + 1] = i .. "=" .. item
      end
      parts[#parts + 1] = table.concat(bag.slots, "+") .. "/" .. math.max(unpack(bag.slots)) .. next(bag.slots, 2)
      seen[#seen + 1] = table.concat(parts, " ")
    end
    world:system {
      name = "s",
      write = { "Bag" },
      edit = { "Bag" },
      each = function(e, ctx)
        look(e.Bag)
        table.sort(e.Bag.slots)
        seen[2] = table.remove(ctx:get(e.id, "Bag").slots, 1)
        look(ctx:get(e.id, "Bag"))
        seen[4] = select(2, pcall(table.insert, e.Bag.slots, 9))
      end,
    }
    world:step()
    assert.same(
      { "size slots 1=3 2=1 3=4 4=2 3+1+4+2/43", 1, "size slots 1=2 2=3 3=4 4=-1 2+3+4+-1/43" },
      { unpack(seen, 1, 3) }
    )
    support.contains(seen[4], "Bag.slots has a fixed length of 4")
    assert.same({ 2, 3, 4, -1 }, world:get(id, "Bag").slots)
  end)
end)
