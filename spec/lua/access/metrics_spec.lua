local support = require "spec.support"

local function script(body)
  return support.write(support.folder() .. "/s.lua", "return function(world)\n" .. body .. "\nend")
end

local function csv_of(body, ...)
  local code, out, err = support.neap("run", script(body), "--csv", "-", ...)
  assert.equal(0, code, err)
  return out
end

local DOUBLE = 'world:metric("double", function() return 2 * world.tick end)\n'
local function at_tick(tick, action)
  return ('world:system { name = "s", run = function(ctx) if ctx.tick == %d then %s end end }'):format(tick, action)
end

describe("metrics", function()
  after_each(support.cleanup)

  it("have a row for each tick that --every divides, and one for the last", function()
    assert.equal("tick,double\n0,0\n1,2\n2,4\n", csv_of(DOUBLE, "--ticks", 2))
    assert.equal("tick,double\n0,0\n4,8\n8,16\n10,20\n", csv_of(DOUBLE, "--ticks", 10, "--every", 4))
    assert.equal("tick,double\n0,0\n", csv_of(DOUBLE, "--ticks", 0))
  end)

  it("have the last tick once after an early stop", function()
    assert.equal("tick,double\n0,0\n4,8\n5,10\n", csv_of(DOUBLE .. at_tick(5, "ctx:stop()"), "--every", 4))
    assert.equal("tick,double\n0,0\n4,8\n", csv_of(DOUBLE .. at_tick(4, "ctx:stop()"), "--every", 4))
  end)

  it("read back as the same numbers", function()
    local body = 'world:metric("v", function() return math.ldexp(1 / (world.tick - 300.5), world.tick * 3 - 1000) end)'
    local rows = 0
    for tick, value in csv_of(body):gmatch "\n(%d+),([^\n]+)" do
      assert.equal(math.ldexp(1 / (tick - 300.5), tick * 3 - 1000), tonumber(value))
      rows = rows + 1
    end
    assert.equal(601, rows)
  end)

  it("keep any name or value in its own cell", function()
    local body = [[
      for i, value in ipairs { 0 / 0, -1 / 0, 0.1, 2 ^ 53, false, 'a,"b"' } do
        world:metric("m" .. i, function() return value end)
      end
      world:metric('größe, "x"\n', function() end)]]
    local expected = 'tick,m1,m2,m3,m4,m5,m6,"größe, ""x""\n"\n0,nan,-inf,0.1,9007199254740992,false,"a,""b""",\n'
    assert.equal(expected, csv_of(body, "--ticks", 0))
  end)

  it("keep text from being a spreadsheet's formula, and leave numbers as they are", function()
    local body = [[
      for _, text in ipairs { "=1+1", "+A1", "-2+3", "@a", "\t=a", "'=a", "it's", "-1.5e-3", -1 } do
        world:metric(tostring(text), function() return text end)
      end]]
    local cells = "'=1+1,'+A1,'-2+3,'@a,'\t=a,''=a,it's,-1.5e-3,-1\n"
    assert.equal("tick," .. cells .. "0," .. cells, csv_of(body, "--ticks", 0))
  end)

  it("are in the file as soon as they are taken #nowindows", function()
    local path = support.folder() .. "/out.csv"
    support.neap("run", script(DOUBLE .. at_tick(3, 'os.execute "kill -9 $PPID"')), "--csv", path)
    assert.equal("tick,double\n0,0\n1,2\n2,4\n", support.read(path))
  end)

  it("fail the run when the file can't be written", function()
    for _, path in ipairs { "/dev/full", "/dev/null/out.csv" } do
      local code, _, err = support.neap("run", script(DOUBLE), "--csv", path)
      assert.equal(1, code)
      assert.matches("can't write " .. path, err, 1, true)
    end
  end)

  it("can't change the world", function()
    for _, change in ipairs {
      function(world) world:random() end,
      function(world) world:spawn { A = {} } end,
      function(world, id) world:set(id, "A", { v = 1 }) end,
      function(world) world:emit "E" end,
      function(world) world:step() end,
      function(world) world.res.R.v = 1 end,
      function(world) world.res.R = { v = 1 } end,
      function(world) world.res.R.list[1] = 1 end,
      function(world)
        world:each({ write = { "A" } }, function(e) e.A.v = 1 end)
      end,
      function(world)
        world:each({ order = "shuffle" }, function() end)
      end,
    } do
      local world = support.world()
      world:component("A", { v = "f32" })
      world:resource("R", { v = "f32", list = { "f32", count = 2 } })
      world:event "E"
      local id = world:spawn { A = {} }
      local before = world:hash()
      world:metric("m", function() change(world, id) end)
      support.fails(function() world:measure() end, 'metric "m"', "may only read", "metrics_spec.lua:")
      assert.equal(before, world:hash())
      change(world, id)
    end
  end)

  local TALLIES = [[
    local births, stats, list, made = 0, { deaths = 0 }, { 3, 1, 2 }, nil
    local cache = require("neap").transient {}
    local RULES = require("neap").constant { reset = function() births = 0 end }
    world:component("Mind", { memory = "object" })
    world:setup(function()
      made = { inner = { n = 1 } }
      world:spawn { Mind = { memory = { n = 1 } } }
    end)
    local function square(n)
      cache[n] = cache[n] or n * n
      return cache[n]
    end
    world:system {
      name = "s",
      run = function() births, stats.deaths, total = births + #list, square(made.inner.n), births end,
    }
  ]]

  for change, what in pairs {
    ["births = 0"] = "the variable births",
    ["RULES.reset()"] = "the variable births",
    ["stats[false] = 1"] = "the variable stats",
    ["stats.deaths = 0"] = "the variable stats.deaths",
    ["stats.peak = 1"] = "the variable stats.peak",
    ["table.sort(list)"] = "the variable list[",
    ["total = 7"] = "the variable total",
    ["made.n = 1"] = "the variable made.n",
    ["setmetatable(stats, {})"] = "the variable stats",
    ["made.inner.n = 2"] = ".n in a table",
    ["world:get(1, 'Mind').memory.n = 2"] = ".n in a table",
  } do
    it("can't change the Lua data of systems, as by " .. change, function()
      local text = "return function(world) %s world:metric('m', function() %s end) end"
      local path = support.write(support.folder() .. "/s.lua", text:format(TALLIES, change))
      local world = support.world()
      world:reload(path)
      for _ = 1, 2 do
        world:step()
        local before = world:hash()
        support.fails(function() world:measure() end, 'metric "m"', what, "put back")
        assert.equal(before, world:hash())
      end
    end)
  end

  for call, words in pairs {
    ["next_wave()"] = "tried to resume",
    ["coroutine.resume(plot)"] = "tried to resume",
    ["pcall(world:get(1, 'Mind').plan)"] = "tried to resume",
    ["later()"] = "the variable count",
  } do
    it("can't change what ticks get from a coroutine or a closure, as by " .. call, function()
      local text = [[return function(world)
        local function count_up() for n = 1, math.huge do coroutine.yield(n) end end
        local total, next_wave, plot, later = 0, coroutine.wrap(count_up), coroutine.create(count_up), nil
        world:component("Mind", { plan = "object" })
        world:setup(function()
          local count = 0
          function later() count = count + 1 return count end
          world:spawn { Mind = { plan = coroutine.wrap(count_up) } }
        end)
        world:system { name = "s", read = { "Mind" }, each = function(e)
          total = total + next_wave() + select(2, coroutine.resume(plot)) + e.Mind.plan() + later()
        end }
        world:metric("status", function() return coroutine.status(plot) end)
        world:metric("m", function() %s end)
      end]]
      local path = support.write(support.folder() .. "/s.lua", text:format(call))
      local world, plain = support.world(), support.world()
      world:reload(path)
      plain:reload(path)
      for _ = 1, 3 do
        world:step()
        plain:step()
        assert.equal(plain:hash(), world:hash())
        support.fails(function() world:measure() end, 'metric "m"', words)
      end
    end)
  end

  it("may resume a coroutine of their own, which can't change the variables of systems", function()
    local world = support.world():use(function(world)
      local births = 0
      local rows = coroutine.wrap(function()
        coroutine.yield(7)
        births = 0
      end)
      world:system { name = "s", run = function() births = births + 1 end }
      world:metric("m", function() return rows() end)
    end)
    world:step()
    assert.equal(7, world:measure().m)
    support.fails(function() world:measure() end, "the variable births", "put back")
  end)

  it("may keep variables of their own and fill a transient cache, with the hash of a run that has none", function()
    local path = script(TALLIES .. [[
      local last, rows = 0, nil
      world:metric("born", function()
        local born = births - last
        last, rows, seen = births, rows or {}, seen or {}
        rows[#rows + 1], seen[#seen + 1] = born, born
        return square(born) + #rows + #seen
      end)]])
    local hash = support.exits(0, "run", path, "--ticks", 2, "--hash")
    local measured = support.exits(0, "run", path, "--ticks", 2, "--hash", "--csv", "-")
    assert.equal("tick,born\n0,2\n1,13\n2,15\n" .. hash, measured)
  end)

  it("refuse a bad name or value", function()
    local world = support.world()
    world:metric("m", function() return {} end)
    support.fails(function() world:metric("m", print) end, "already declared")
    support.fails(function() world:metric("tick", print) end, "tick")
    support.fails(function() world:metric("n", 1) end, "function")
    support.fails(function() world:measure() end, 'metric "m" returned a table')
  end)

  it("and views leave the hash alone, and are the same on 1, 2 and 8 threads", function()
    local function run(...)
      local code, out, err =
        support.neap("run", "samples/forest_fire.lua", "--set", "side=30", "--ticks", 6, "--hash", ...)
      assert.equal(0, code, err)
      return out
    end
    local plain, stem, first = run(), support.folder() .. "/out", nil
    for _, threads in ipairs { 1, 2, 8 } do
      local csv, png, gif = stem .. ".csv", stem .. ".png", stem .. ".gif"
      assert.equal(plain, run("--threads", threads, "--every", 4, "--csv", csv, "--picture", png, "--film", gif))
      local files = support.read(csv) .. support.read(png) .. support.read(gif)
      first = first or files
      assert(first == files)
    end
  end)
end)
