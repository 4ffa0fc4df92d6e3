local support = require "spec.support"

local MODEL = [[return function(world)
  local last, label = world:param("last", 0), world:param("label", "")
  world:resource("Sum", { value = "f64" })
  world:system { name = "add", write = { "Sum" }, run = function(ctx)
    ctx.res.Sum.value = ctx.res.Sum.value + ctx:random()
    if ctx.tick == last then STOP end
  end }
  world:metric("sum", function() return world.res.Sum.value end)
end]]

local folder

local function exits(wanted, ...)
  local code, out, err = support.execute_with_fixtures { "env", "-C", folder, support.program, ... }
  assert.equal(wanted, code, err)
  return out, err
end

local function sweep(...) return exits(0, "sweep", "model.lua", ...) end

local function refusal(code, ...) return (select(2, exits(code, "sweep", "model.lua", ...))) end

local function column(csv, number)
  local cells = {}
  for cell in csv:gmatch("\n" .. ("[^,\n]*,"):rep(number - 1) .. "([^,\n]+)") do
    cells[#cells + 1] = cell
  end
  return table.concat(cells, " ")
end

---Asserts that shards and Slurm give the CSV that one process does.
local function is_the_same_spread_out(...)
  local whole = sweep(...)
  sweep("--csv", "parts.csv", "--shard", "2/2", ...)
  sweep("--csv", "parts.csv", "--shard", "1/2", ...)
  assert.equal(whole, support.read(folder .. "/parts.csv"))
  if jit.os == "Windows" then
    support.contains(select(2, exits(2, "sweep", "model.lua", "--on", "slurm", ...)), "needs Linux")
    return whole
  end
  sweep("--csv", "cluster.csv", "--on", "slurm", "--jobs", 2, ...)
  assert.equal(whole, support.read(folder .. "/cluster.csv"))
  return whole
end

describe("a sweep's plan", function()
  before_each(function()
    folder = support.folder()
    support.write(folder .. "/model.lua", (MODEL:gsub("STOP", "ctx:stop()")))
    support.write(folder .. "/endless.lua", (MODEL:gsub("STOP", "--[[ no ctx:stop() ]]\n")))
  end)
  after_each(support.cleanup)

  it("pairs the combinations with --same-seeds", function()
    local csv = is_the_same_spread_out("--set", "label=a,b", "--repeat", 2, "--seed", 7, "--same-seeds", "--until", 0.1)
    assert.equal("7 8 7 8", column(csv, 2))
    assert.equal("6 6 6 6", column(csv, 4))
    local first, second, third, fourth = column(csv, 5):match "(%S+) (%S+) (%S+) (%S+)"
    assert.same({ first, second }, { third, fourth })
    assert.not_equal(first, second)
  end)

  it("runs each row of a design, with each --set and repeat", function()
    support.write(folder .. "/d.csv", "last\n3\n1\n3\n")
    local csv = is_the_same_spread_out("--design", "d.csv", "--set", "label=a,b", "--repeat", 2)
    assert.matches("^run,seed,last,label,tick,sum\n", csv)
    assert.equal("3 3 3 3 1 1 1 1 3 3 3 3", column(csv, 5))
    assert.equal("a a b b a a b b a a b b", column(csv, 4))
  end)

  it("reads a design as people save it, and goes on with it unless a value has changed", function()
    local function with(design) return support.write(folder .. "/d.csv", design) and "--design=d.csv" end
    sweep(with "last,label\n2,1.10\n2.5,007\n", "--ticks", 4, "--csv", "out.csv")
    local whole = support.read(folder .. "/out.csv")
    assert.matches("\n1,1,2,1.10,2,.*\n2,2,2.5,007,4,", whole)
    for _, design in ipairs {
      support.as_windows_saves "My design\n\nLAST;Label\n2;1.10\n2,5;007\n\n",
      "# last,label\n2,1.10\n2.5,007\n",
      ",last,label\n0,2,1.10\n1,2.5,007\n",
    } do
      support.contains(select(2, sweep(with(design), "--ticks", 4, "--csv", "out.csv")), "2 done before")
      assert.equal(whole, support.read(folder .. "/out.csv"))
    end
    local changed = with "last,label\n2,1.10\n3,007\n"
    support.contains(refusal(1, changed, "--ticks", 4, "--csv", "out.csv"), "the design has changed")
  end)

  it("refuses a faulty design before any run", function()
    for design, cause in pairs {
      ["1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n"] = "d.csv: its first line must name the params",
      ["last label\n1 2\n"] = "with commas between",
      ["1,2\n3,4\n"] = "no header",
      ["last,label\n"] = "d.csv has no rows",
      ["last,label\n1,a\n,b\n"] = 'd.csv:3: there is no value for "last"',
      ["last\n1\n2\nx3\n"] = 'd.csv:4: column 1 ("last"): "x3" is not a number',
      ["lats\n1\n"] = 'unknown param "lats"',
    } do
      support.write(folder .. "/d.csv", design)
      support.contains(refusal(1, "--design", "d.csv"), cause)
    end
    support.write(folder .. "/d.csv", "Last\n1\n")
    support.contains(refusal(2, "--design", "d.csv", "--set", "last=1"), "--set last is a column of the design too")
    support.contains(refusal(2, "--design", "d.csv", "--csv", "./d.csv"), "--csv and --design name the same file")
  end)

  it("refuses a design that is a pipe, and doesn't wait for it #nowindows", function()
    assert.equal(0, (support.execute { "mkfifo", folder .. "/pipe" }))
    support.contains(refusal(1, "--design", "pipe"), "pipe: a design must be a plain file")
  end)

  it("doesn't take its own plot for a change in a folder that the script lists", function()
    support.write(folder .. "/model.lua", 'for _ in require("lfs").dir "." do end\n' .. MODEL:gsub("STOP", ""))
    sweep("--ticks", 1, "--csv", "out.csv", "--plot", "out.svg")
    support.contains(select(2, sweep("--ticks", 1, "--csv", "out.csv", "--plot", "out.svg")), "1 done before")
  end)

  it("refuses to go on with other seeds or another end", function()
    sweep("--csv", "out.csv", "--same-seeds", "--until", 1, "--ticks", 5)
    support.contains(refusal(1, "--csv", "out.csv", "--until", 1, "--ticks", 5), "--same-seeds has changed")
    support.contains(refusal(1, "--csv", "out.csv", "--same-seeds", "--ticks", 5), "--until has changed from '1' to ''")
  end)

  it("ends a run at the first tick that reaches --until, or at --ticks if that is sooner", function()
    for seconds, tick in pairs { ["0"] = "0", ["0.02"] = "2", ["4.15"] = "249", ["8.3"] = "498", ["20"] = "1200" } do
      assert.equal(tick, column(sweep("--until", seconds), 3))
      assert.equal(tick, exits(0, "run", "model.lua", "--until", seconds, "--csv", "-"):match "(%d+),[^\n]*\n$")
    end
    assert.equal("9", column(sweep("--until", 1, "--ticks", 9), 3))
    support.contains(refusal(2, "--until", "soon"), "--until must be a number of seconds")
  end)

  it("counts --until from tick 0 in a run that goes on from a save", function()
    exits(0, "run", "model.lua", "--until", 0.5, "--save", "half.neap")
    local whole = exits(0, "run", "model.lua", "--until", 1, "--hash")
    assert.equal(whole, (exits(0, "run", "model.lua", "--until", 1, "--load", "half.neap", "--hash")))
    assert.matches("^0 ticks", (select(2, exits(0, "run", "model.lua", "--until", 0.1, "--load", "half.neap"))))
  end)

  it("counts the runs that hit a limit, if the script stops itself", function()
    local function summary(...) return (select(2, exits(0, "sweep", ...))) end
    for _ = 1, 2 do
      local line = summary("model.lua", "--set", "last=2:5:1", "--ticks", 3, "--csv", "out.csv")
      support.contains(line, "; 2 of 4 hit --ticks before the script stopped; wrote out.csv")
    end
    support.contains(summary("model.lua", "--repeat", 2, "--until", 0.1), "2 of 2 hit --until before the script")
    support.contains(summary("endless.lua", "--until", 1, "--ticks", 3), "1 of 1 hit --ticks before --until")
    assert.not_matches("hit", summary("endless.lua", "--ticks", 3))
    assert.not_matches("hit", summary("model.lua", "--set", "last=1,3", "--ticks", 3))
  end)
end)
