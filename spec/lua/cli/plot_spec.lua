local lfs = require "lfs"
local plots = require "spec.support.plots"
local support = require "spec.support"

local folder

local function model(body)
  local head = 'return function(world) local a, b = world:param("a", 0), world:param("b", 0) world:param("kind", "") '
  support.write(folder .. "/model.lua", head .. body .. " end")
end

local function metric(name, value) return ("world:metric(%q, function() return %s end) "):format(name, value) end

local function exits(wanted, command, ...)
  local code, out, err =
    support.execute_with_fixtures { "env", "-C", folder, support.program, command, "model.lua", ... }
  assert.equal(wanted, code, err)
  return err, out
end

local function plot(command, ...)
  exits(0, command, "--plot", "p.svg", ...)
  return plots.read(folder .. "/p.svg")
end

local function read(name) return support.read(folder .. "/" .. name) end

describe("--plot", function()
  before_each(function() folder = support.folder() end)
  after_each(support.cleanup)

  describe("of a run", function()
    it("has each metric against the tick, with a panel for each size, and gaps where there is no number", function()
      model(
        metric("up", "world.tick")
          .. metric("big", "1000 * world.tick")
          .. metric("holed", "world.tick ~= 2 and 4 - world.tick or nil")
          .. metric("word", '"text"')
      )
      local drawn = plot("run", "--ticks", 4, "--set", "a=3")
      assert.equal(2, drawn.panels)
      assert.equal("0,0 1,1 2,2 3,3 4,4", plots.show(drawn.lines[1], 0.1))
      assert.same({ "0,4 1,3", "3,1 4,0" }, { plots.show(drawn.lines[2], 0.1), plots.show(drawn.lines[3], 0.1) })
      assert.near(4000, drawn.lines[4][5][2], 30)
      support.contains(drawn.texts, "|model|seed 1, a = 3|up|holed|", "|big|", "|4,000|", "|tick|")
      assert.not_matches("word", drawn.texts)
      support.contains(plot("run", "--until", 2).texts, "|2.0|time (s)|")
    end)

    it("keeps the columns of a count_by together, whatever their sizes", function()
      model [[world:component("A", { kind = { "enum", "many", "few" } })
        world:spawn_many(1000, { A = {} })
        world:spawn { A = { kind = "few" } }
        world:metric("kind", { count_by = "A.kind" })]]
      assert.equal(1, plot("run", "--ticks", 2).panels)
    end)

    it("has a bounded number of points, and every peak", function()
      model(metric("m", "world.tick == 7777 and 9 or world.tick == 12345 and -5 or 0"))
      local line, peaks = plot("run", "--ticks", 20000).lines[1], {}
      assert.is_true(#line <= 4096)
      for _, point in ipairs(line) do
        if math.abs(point[2]) > 1 then peaks[#peaks + 1] = { point[1] / 1000, point[2] } end
      end
      assert.equal("8,9 12,-5", plots.show(peaks, 1))
      assert.near(20000, line[#line][1], 30)
    end)

    it("measures once for it and the CSV, and has the CSV's rows from before a save", function()
      model(metric("say", [['a,"b"\n']]) .. metric("m", 'print "measured" or world.tick % 3'))
      local _, out = exits(0, "run", "--ticks", 8, "--csv", "whole.csv", "--plot", "whole.svg")
      assert.equal(("measured\n"):rep(9), out)
      exits(0, "run", "--ticks", 5, "--csv", "parts.csv", "--save", "half.neap")
      exits(0, "run", "--ticks", 3, "--csv", "parts.csv", "--load", "half.neap", "--plot", "parts.svg")
      assert.equal(read "whole.svg", read "parts.svg")
    end)

    it("has the ticks before a failure", function()
      model(metric("m", "world.tick") .. 'world:system { name = "s", run = function(ctx) assert(ctx.tick < 3) end }')
      exits(1, "run", "--plot", "p.svg")
      assert.equal("0,0 1,1 2,2", plots.show(plots.read(folder .. "/p.svg").lines[1], 0.1))
    end)

    it("keeps names as text, and draws any numbers", function()
      local values = { "0", "-3", "1e-320", "(-1)^world.tick * 1e308", "2 ^ 53 + 2 * world.tick", "world.tick / 1e9" }
      for _, value in ipairs(values) do
        model(metric("<b>&\1\255%s" .. ("long"):rep(200), value) .. metric("true", "true"))
        local drawn = plot("run", "--ticks", 3)
        assert.not_matches("nan", read "p.svg")
        assert.not_matches("inf", read "p.svg")
        if not value:find "308" then support.contains(drawn.texts, "|&lt;b&gt;&amp;\\x01\\xff%slong", "…") end
      end
      exits(0, "run", "--ticks", 0, "--plot", "p.PNG")
      assert.matches("^\137PNG", read "p.PNG")
    end)

    it("is refused before the run if it can't be made", function()
      model 'world:system { name = "s", run = function() io.open("ran", "w") end }'
      support.contains(exits(1, "run", "--plot", "p.svg"), "there is nothing to plot")
      model(metric("m", "1") .. 'world:system { name = "s", run = function() io.open("ran", "w") end }')
      for _, command in ipairs { "run", "sweep" } do
        support.contains(exits(2, command, "--plot", "p.pdf"), "ends in .svg or .png")
        support.contains(exits(1, command, "--plot", "/dev/null/p.svg"), "can't write /dev/null/p.svg")
        support.contains(exits(2, command, "--plot", "p.svg", "--csv", "p.svg"), "name the same file")
      end
      assert.is_nil(lfs.attributes(folder .. "/ran") or lfs.attributes(folder .. "/p.svg"))
    end)
  end)

  describe("of a sweep", function()
    -- With three same seeds, the runs of a combination lie a standard deviation below, at and above its mean.
    local PAIRED = { "--repeat", 3, "--same-seeds", "--ticks", 2 }
    before_each(function() model(metric("m", "assert(a ~= 9) and 2 * a + b + world.tick + world.seed - 4")) end)

    it("has the mean and spread against one param, without the runs that failed", function()
      exits(1, "sweep", "--plot", "p.svg", "--set", "a=3,1,9,2", "--set", "b=0", "--every", 1, unpack(PAIRED))
      local drawn = plots.read(folder .. "/p.svg")
      assert.equal("1,2 2,4 3,6", plots.show(drawn.lines[1], 0.1))
      assert.equal("1,3 2,5 3,7 3,5 2,3 1,1", plots.show(drawn.bands[1], 0.1))
      support.contains(drawn.texts, "|9 runs, without 3 that failed: mean ± 1 sd at the runs' last ticks; b = 0|")
      support.contains(drawn.texts, "|a|")
    end)

    it("has a line for each value of a second param", function()
      local drawn = plot("sweep", "--set", "b=5,0", "--set", "a=1:3:1", "--ticks", 2, "--seed", 2, "--same-seeds")
      assert.equal("1,2 2,4 3,6", plots.show(drawn.lines[1], 0.1))
      assert.equal("1,7 2,9 3,11", plots.show(drawn.lines[2], 0.1))
      support.contains(drawn.texts, "|b = 0|b = 5|")
    end)

    it("has an axis of names or of powers where the values call for one", function()
      support.contains(plot("sweep", "--set", "kind=z,1,x", "--ticks", 0).texts, "|z|1|x|kind|")
      support.contains(plot("sweep", "--set", "a=0.01,0.1,1,10", "--ticks", 0).texts, "|0.01|0.1|1|10|a|")
    end)

    it("has a histogram if no param varies, or with --every the mean over time", function()
      model(metric("m", "world.seed % 3 == 0 and 2 or 0"))
      local bars = plots.show(plot("sweep", "--ticks", 0, "--repeat", 4).lines[1], 0.1)
      assert.equal("-0.5,0 -0.5,3 0.5,3 0.5,0 0.5,0 0.5,0 1.5,0 1.5,0 1.5,0 1.5,1 2.5,1 2.5,0", bars)
      model(metric("m", "world.tick + world.seed - 4"))
      local drawn = plot("sweep", "--every", 1, unpack(PAIRED))
      assert.equal("0,-2 1,-1 2,0", plots.show(drawn.lines[1], 0.1))
      assert.equal("0,-1 1,0 2,1 2,-1 1,-2 0,-3", plots.show(drawn.bands[1], 0.1))
    end)

    it("has a panel for each param of a design", function()
      support.write(folder .. "/d.csv", "a,b\n1,4\n2,0\n3,1\n")
      local drawn = plot("sweep", "--design", "d.csv", "--ticks", 2, "--seed", 2, "--same-seeds")
      assert.equal("1,6 2,4 3,7", plots.show(drawn.dots[1], 0.1))
      assert.equal("4,6 0,4 1,7", plots.show(drawn.dots[3], 0.1))
    end)

    it("is the same from shards, from Slurm and from a sweep that had ended #nowindows", function()
      local function sweep(...) return exits(0, "sweep", "--set", "a=1,2", "--repeat", 2, "--ticks", 2, ...) end
      sweep("--plot", "whole.svg")
      sweep("--csv", "s.csv", "--plot", "shards.svg", "--shard", "2/2")
      assert.is_nil(lfs.attributes(folder .. "/shards.svg"))
      support.contains(sweep("--csv", "s.csv", "--plot", "shards.svg", "--shard", "1/2"), "wrote s.csv and shards.svg")
      support.contains(sweep("--csv", "s.csv", "--plot", "later.svg"), "4 done before")
      sweep("--csv", "c.csv", "--plot", "slurm.svg", "--on", "slurm")
      for _, name in ipairs { "shards.svg", "later.svg", "slurm.svg" } do
        assert.equal(read "whole.svg", read(name))
      end
    end)

    it("can be made of a sweep that Neap 0.1.0 did", function()
      assert.equal(0, (support.execute { "cp", "-r", "spec/fixtures/sweep-0.1.0/.", folder }))
      local drawn = plot("sweep", "--set", "n=1:3:1", "--ticks", 2, "--csv", "out.csv")
      assert.near(1.794, drawn.lines[1][1][2], 0.02)
    end)
  end)
end)
