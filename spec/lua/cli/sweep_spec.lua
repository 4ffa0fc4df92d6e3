local lfs = require "lfs"
local support = require "spec.support"

-- Each run notes its `n` in the file "started", on tick 1. On tick 2 the run with n = 3 does what $ACT says.
local MODEL = [[
local scale = require "scale"
return function(world)
  local n, label = world:param("n", 1), world:param("label", "")
  world:resource("Sum", { value = "f64" })
  world:system { name = "add", write = { "Sum" }, run = function(ctx)
    if ctx.tick == 1 then local file = io.open("started", "a") file:write(n, " ") file:close() end
    ctx.res.Sum.value = ctx.res.Sum.value + scale * n * ctx:random()
    if n == 3 and ctx.tick == 2 then loadstring(os.getenv "ACT" or "")() end
    if ctx.tick == 5 then print "done" ctx:stop() end
  end }
  world:metric("sum", function() return world.res.Sum.value end)
  world:metric("label", function() return label end)
end]]
local SIGNAL_SWEEP = [[ACT=os.execute "kill -%s $(cut -d' ' -f4 /proc/$PPID/stat)" while true do end]]

local folder

local function neap(settings, ...)
  return support.execute_with_fixtures { "env", "-C", folder, settings or "ACT=", support.program, ... }
end

local function sweep(...)
  local code, out, err = neap(nil, "sweep", "model.lua", ...)
  assert.equal(0, code, err)
  return out
end

local function four(settings, ...)
  return neap(settings, "sweep", "model.lua", "--set", "n=1:4:1", "--csv", "out.csv", "--jobs", 1, ...)
end

local function read(name) return support.read(folder .. "/" .. name) end

local function exits(wanted, text, code, _, err)
  assert.equal(wanted, code, err)
  assert.matches(text, err, 1, true)
end

local function column(csv, number)
  local cells = {}
  for cell in csv:gmatch("\n" .. ("[^,\n]*,"):rep(number - 1) .. "([^,\n]+)") do
    cells[#cells + 1] = cell
  end
  return table.concat(cells, " ")
end

describe("neap sweep", function()
  before_each(function()
    folder = support.folder "it's $(größe) 100%"
    support.write(folder .. "/model.lua", MODEL)
    support.write(folder .. "/scale.lua", "return 2")
  end)
  after_each(support.cleanup)

  it("writes the same bytes for any --jobs and --threads, with a seed for each run", function()
    local csv = sweep("--set", "n=1,2", "--set", "label=a,b", "--repeat", 2, "--seed", 11, "--jobs", 1)
    assert.matches("^run,seed,n,param.label,tick,sum,label\n", csv)
    assert.equal("11 12 13 14 15 16 17 18", column(csv, 2))
    assert.equal("1 1 1 1 2 2 2 2", column(csv, 3))
    assert.equal("a a b b a a b b", column(csv, 7))
    assert.equal("5 5 5 5 5 5 5 5", column(csv, 5))
    assert.equal(
      csv,
      sweep("--set", "n=1,2", "--set", "label=a,b", "--repeat", 2, "--seed", 11, "--jobs", 8, "--threads", 2)
    )
  end)

  it(
    "keeps text from being a formula, and a negative parameter a number",
    function() assert.matches("\n1,1,%-2,'=a,5,%-[%d.]+,'=a\n", sweep("--set", "n=-2", "--set", "label==a")) end
  )

  it("has the rows that each run gives alone", function()
    local csv = sweep("--set", "n=0.1,7", "--repeat", 2, "--every", 2)
    local alone = "run,seed,n,tick,sum,label\n"
    for lead, seed, n in csv:gmatch "\n(%d+,(%d+),([^,]+),)0," do
      neap(nil, "run", "model.lua", "--seed", seed, "--set", "n=" .. n, "--every", 2, "--csv", "one.csv")
      alone = alone .. read("one.csv"):match("\n(.*)"):gsub("[^\n]+", lead .. "%0")
    end
    assert.equal(alone, csv)
    assert.equal(("0 2 4 5 "):rep(4), column(csv, 4) .. " ")
  end)

  it(
    "counts through a range with no drift",
    function()
      assert.equal(
        "0.1 0.2 0.3 0.05 0 -0.05 1000 1500 9",
        column(sweep("--set", "n=0.1:0.3:0.1,0.05:-0.07:-5e-2,1e3:1.9e3:500,9"), 3)
      )
    end
  )

  it("refuses a wrong call before any run", function()
    for text, words in pairs {
      ["step of 0"] = { "--set", "n=1:2:0" },
      ["steps away"] = { "--set", "n=2:1:1" },
      ["FROM:TO:STEP"] = { "--set", "n=1:9" },
      ["limit of 1000000"] = { "--set", "n=1:1e12:1" },
      ["over the limit"] = { "--set", "n=1:2000:1", "--repeat", 2000 },
      ["twice"] = { "--set", "n=1", "--set", "n=2" },
      ["I/N"] = { "--shard", "0/2" },
      [jit.os == "Windows" and "needs Linux" or "needs --csv"] = { "--on", "slurm" },
    } do
      exits(2, text, neap(nil, "sweep", "model.lua", unpack(words)))
    end
    assert.is_nil(lfs.attributes(folder .. "/started"))
  end)

  for text, act in pairs {
    ["boom"] = 'error "boom"',
    ["signal 9"] = jit.os ~= "Windows" and 'os.execute "kill -9 $PPID"' or nil,
    ["exited with code 0"] = 'local ffi = require "ffi" ffi.cdef "void _exit(int);" ffi.C._exit(0)',
  } do
    it("records a run that ends with " .. text .. ", does the rest, and can retry it", function()
      exits(1, "1 of 4 runs failed", four("ACT=" .. act, "--every", 5))
      assert.matches(
        "^run,seed,n,tick,sum,label,error\n.*\n3,3,3,0,0,,\n3,3,3,,,,[^\n]*" .. text .. ".*\n4,4,4,5,",
        read "out.csv"
      )
      exits(0, "3 done before", four(nil, "--every", 5, "--retry"))
      assert.equal("1 2 3 4 3 ", read "started")
      assert.not_matches("error", read "out.csv")
    end)
  end

  for signal, code in pairs { HUP = 129, INT = 130, TERM = 143, KILL = 137 } do
    it("does only the missing runs after SIG" .. signal .. " #nowindows", function()
      assert.equal(code, (four(SIGNAL_SWEEP:format(signal))))
      assert.is_nil(lfs.attributes(folder .. "/out.csv"))
      exits(0, "2 done before", four())
      assert.equal("1 2 3 3 4 ", read "started")
      assert.equal("merged\nruns\nsweep.json\n", select(2, support.execute { "ls", "-A", folder .. "/out.csv.sweep" }))
      assert.equal(sweep("--set", "n=1:4:1"), read "out.csv")
    end)
  end

  it("does a run again if its result was cut short", function()
    four()
    local whole = read "out.csv"
    support.write(folder .. "/out.csv.sweep/runs/0/2.jsonl", read("out.csv.sweep/runs/0/2.jsonl"):sub(1, -9))
    exits(0, "3 done before", four())
    assert.equal(whole, read "out.csv")
  end)

  it("refuses to go on if the arguments, the script, a module or a pack have changed", function()
    assert(lfs.mkdir(folder .. "/mod"))
    support.write(folder .. "/mod/pack.lua", 'return { name = "mod", version = "1.0", declare = function() end }')
    exits(0, "waits for other shards", four(nil, "--pack", "./mod", "--shard", "1/2"))
    exits(1, "--ticks has changed from '600' to '9'", four(nil, "--pack", "./mod", "--ticks", 9))
    local named = { ["model.lua"] = "the script", ["scale.lua"] = "scale.lua", ["mod/pack.lua"] = "pack.lua" }
    for name, text in pairs(named) do
      local before = read(name)
      support.write(folder .. "/" .. name, before .. " ")
      exits(1, text .. " has changed", four(nil, "--pack", "./mod"))
      support.write(folder .. "/" .. name, before)
    end
    assert.equal("1 3 ", read "started")
    exits(0, "4 runs", four(nil, "--fresh"))
  end)

  it(
    "stops if a module changes while it runs",
    function() exits(1, "scale.lua has changed", four 'ACT=os.execute "echo return 5 >scale.lua"') end
  )

  it("refuses a misspelt --set before it runs or drops anything", function()
    four()
    local whole = read "out.csv"
    exits(1, 'unknown param "m"', neap(nil, "sweep", "model.lua", "--set", "m=1,2", "--csv", "out.csv", "--fresh"))
    assert.equal(whole, read "out.csv")
    exits(0, "4 done before", four())
    if jit.os == "Windows" then return end
    exits(1, 'unknown param "m"', neap(nil, "sweep", "model.lua", "--set", "m=1", "--csv", "new.csv", "--on", "slurm"))
    assert.is_nil(lfs.attributes(folder .. "/sbatch-arguments") or lfs.attributes(folder .. "/new.csv.sweep"))
  end)

  it("leaves a CSV alone if every run fails, and then starts again by itself", function()
    support.write(folder .. "/out.csv", "good")
    exits(1, "out.csv stays", neap('ACT=error "boom"', "sweep", "model.lua", "--set", "n=3", "--csv", "out.csv"))
    assert.equal("good", read "out.csv")
    assert.matches("boom", read "out.csv.sweep/failed.csv")
    exits(0, "4 runs", four())
  end)

  describe("of a script that reads data", function()
    local function model(expression)
      local text = [[return function(world)
        local n, path = world:param("n", 1), world:param("path", "")
        local value = %s
        world:metric("value", function() return value end)
      end]]
      support.write(folder .. "/model.lua", text:format(expression))
      support.write(folder .. "/data", "return 1")
    end

    for name, expression in pairs {
      ["io.open"] = 'io.open("data"):read "*a"',
      ["io.lines"] = 'require("io").lines "data"()',
      ["io.input"] = 'io.input "data" and io.read "*a"',
      ["dofile"] = 'dofile "data"',
      ["another program"] = [[io.popen("cat <'data'"):read "*a"]],
    } do
      it("refuses to go on once what it read by " .. name .. " has changed", function()
        model(expression)
        exits(0, "4 runs", four())
        exits(0, "4 done before", four())
        support.write(folder .. "/data", "return 2")
        exits(1, "data has changed", four())
      end)
    end

    for name, expression in pairs {
      ["C code"] = [[(function(ffi)
        ffi.cdef "void *fopen(const char *, const char *); int fgetc(void *);"
        return ffi.C.fgetc(ffi.C.fopen("data", "r"))
      end)(require "ffi")]],
      ["a program that finds it"] = [[io.popen("cat dat?"):read "*a"]],
      ["the environment"] = 'os.getenv "ACT"',
    } do
      it("refuses to mix in what has changed since it came from " .. name .. " #nowindows", function()
        model(expression .. [[ world:metric("noise", function() return io.open("/proc/self/stat"):read "*n" end)]])
        exits(0, "2 runs", four(nil, "--shard", "1/2"))
        support.write(folder .. "/data", "other")
        exits(1, "run 1 now gives other results", four "ACT=other")
        support.write(folder .. "/data", "return 1")
        exits(0, "2 done before", four())
      end)
    end

    it("counts a file that a param names, which C code may read", function()
      model "0"
      exits(0, "4 runs", four(nil, "--set", "path=data"))
      support.write(folder .. "/data", "")
      exits(1, "data has changed", four(nil, "--set", "path=data"))
    end)

    it("counts a file or a module that was missing, and a folder's list", function()
      model [[io.open "extra" or pcall(require, "options") or require("lfs").dir "maps" and 0]]
      assert(lfs.mkdir(folder .. "/maps"))
      exits(0, "4 runs", four())
      for name, text in pairs { extra = "extra", ["options.lua"] = "options.lua", ["maps/new"] = "maps/" } do
        support.write(folder .. "/" .. name, "")
        exits(1, text .. " has changed", four())
        os.remove(folder .. "/" .. name)
      end
    end)

    it("counts the list of a folder that the runs write other files to, and a save that they load", function()
      local warm = support.world()
      model [[require("lfs").dir "maps" and io.open("maps/" .. n .. ".log", "w"):close()
        and require("neap").world { load = "warm.neap" }:close() or 0]]
      assert(lfs.mkdir(folder .. "/maps"))
      support.write(folder .. "/maps/a.txt", "")
      warm:save(folder .. "/warm.neap")
      exits(0, "4 runs", four())
      exits(0, "0 runs", four())
      support.write(folder .. "/maps/b.txt", "")
      exits(1, "maps/*.txt has changed", four())
      os.remove(folder .. "/maps/b.txt")
      warm:step()
      warm:save(folder .. "/warm.neap")
      exits(1, "warm.neap has changed", four())
    end)

    it("sees that a path means another file from another directory", function()
      model 'io.open("data"):read "*a"'
      exits(0, "4 runs", four())
      assert(lfs.mkdir(folder .. "/below"))
      support.write(folder .. "/below/data", "other")
      folder = folder .. "/below"
      exits(1, "data has changed", neap(nil, "sweep", "../model.lua", "--set", "n=1:4:1", "--csv", "../out.csv"))
    end)

    it("takes no file that the runs write for an input", function()
      model [[(io.open "cache" or io.open("cache", "w"):close()) and io.open("own", "w"):write(n) and io.open "own"
        and os.execute "echo more >>data" and 0]]
      exits(0, "4 runs", four())
      exits(0, "4 done before", four())
    end)
  end)

  describe("in the folder of another Neap", function()
    local function again(...)
      return neap(nil, "sweep", "model.lua", "--set", "n=1:3:1", "--ticks", 2, "--csv", "out.csv", ...)
    end
    before_each(function() assert.equal(0, (support.execute { "cp", "-r", "spec/fixtures/sweep-0.1.0/.", folder })) end)

    it("gives the CSV of a finished sweep", function()
      local whole = read "out.csv"
      os.remove(folder .. "/out.csv")
      exits(0, "3 done before", again())
      assert.equal(whole, read "out.csv")
    end)

    it("adds no run to an unfinished one", function()
      os.remove(folder .. "/out.csv.sweep/runs/0/2.jsonl")
      os.remove(folder .. "/out.csv.sweep/merged")
      exits(1, "was begun by Neap 0.1.0, whose results may differ", again())
      exits(1, "add --fresh", again("--shard", "2/3"))
      exits(0, "3 runs", again "--fresh")
    end)
  end)

  it("merges shards, in any order, into the CSV of the whole", function()
    exits(0, "waits for other shards", four(nil, "--shard", "3/3"))
    exits(0, "waits for other shards", four(nil, "--shard", "1/3"))
    exits(0, "wrote out.csv", four(nil, "--shard", "2/3"))
    assert.equal("3 1 4 2 ", read "started")
    assert.equal(sweep("--set", "n=1:4:1"), read "out.csv")
  end)

  it("shows a bar and the time left on a terminal #nowindows", function()
    local command = support.quote(support.program) .. " sweep model.lua --set n=2:3:1 --csv out.csv --jobs 1"
    local pause = 'ACT=os.execute "sleep 0.15"'
    local _, out = support.execute { "env", "-C", folder, pause, "TERM=xterm", "script", "-qec", command, "/dev/null" }
    assert.matches("%[[#-]+%] %d of 2 runs, %d+ s left", out)
    assert.matches("2 runs in", out)
  end)

  it("passes --no-compile to each run, here and on Slurm #nowindows", function()
    local text = [[return function(world)
      world:component("A", { n = "f64" })
      world:system { name = "s", write = { "A" }, each = function(e) e.A.n = 1 end }
      local why = world:plan()[1].not_compiled
      world:metric("off", function() return why == "compiling is turned off" end)
    end]]
    support.write(folder .. "/model.lua", text)
    assert.equal("false", column(sweep("--ticks", 1), 4))
    assert.equal("true", column(sweep("--ticks", 1, "--no-compile"), 4))
    sweep("--ticks", 1, "--no-compile", "--on", "slurm", "--csv", "out.csv")
    assert.equal("true", column(read "out.csv", 4))
  end)

  describe("on Slurm #nowindows", function()
    local LABELS = [[label=it's $(touch owned) `x` "y",-a\,b]] .. "\nc"
    local function submit(settings)
      return neap(
        settings,
        "sweep",
        "model.lua",
        "--set",
        LABELS,
        "--repeat",
        2,
        "--csv=-o 1.csv",
        "--on",
        "slurm",
        "--jobs",
        3,
        "--sbatch=--time=5"
      )
    end

    it("submits an array that gives the local CSV, whatever the text", function()
      exits(0, "Slurm job 42", submit())
      assert.matches("--array=1-3\n", read "sbatch-arguments", 1, true)
      assert.matches("--time=5\n", read "sbatch-arguments", 1, true)
      assert.equal(sweep("--set", LABELS, "--repeat", 2), read "-o 1.csv")
      assert.is_nil(lfs.attributes(folder .. "/owned"))
    end)

    it("makes the array smaller until Slurm takes it", function()
      exits(0, "an array of 2", submit "MAX_ARRAY_SIZE=3")
      assert.equal(sweep("--set", LABELS, "--repeat", 2), read "-o 1.csv")
      exits(1, "Invalid job array", four("MAX_ARRAY_SIZE=0", "--on", "slurm"))
    end)

    it("waits for results that the shared disk shows late", function()
      local result = "out.csv.sweep/runs/0/2.jsonl"
      local late = ("AFTERWARDS=rm out.csv; mv %s late; (sleep 0.5; mv late %s) &"):format(result, result)
      exits(0, "wrote out.csv", four(late, "--on", "slurm"))
      assert.equal("1 2 3 4", column(read "out.csv", 1))
    end)

    it("reports a refusal and a lost task, and then does what is missing", function()
      exits(1, "no such partition", submit "REFUSAL=no such partition")
      exits(1, "2 runs left no result", submit "LOST_TASK=1")
      exits(0, "2 done before", submit())
      assert.equal("1 1 1 1 ", read "started")
    end)
  end)

  it("finds that a forest fire starts to cross near a density of 0.593 #slow", function()
    local _, csv = support.neap(
      "sweep",
      "samples/forest_fire.lua",
      "--set",
      "density=0.55,0.593,0.64",
      "--set",
      "side=100",
      "--repeat",
      30,
      "--ticks",
      10000
    )
    local crossings = {}
    for density, crossed in csv:gmatch "\n%d+,%d+,([^,]+),[^\n]*,(%d)%f[\n]" do
      crossings[density] = (crossings[density] or 0) + crossed
    end
    assert.near(0, crossings["0.55"], 2)
    assert.near(15, crossings["0.593"], 8)
    assert.near(30, crossings["0.64"], 2)
  end)
end)
