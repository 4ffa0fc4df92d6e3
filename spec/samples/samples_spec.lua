local support = require "spec.support"

local function run(...) return (support.exits(0, "run", ...)) end

describe("the samples:", function()
  after_each(support.cleanup)

  it("nbody prints the known energies, and stops after its years", function()
    assert.equal("-0.169075164\n-0.169087605\n", run("samples/nbody.lua", "--ticks", 5000))
    assert.equal("-0.169075164\n-0.169087605\n", run("samples/nbody.lua", "--ticks", 1000))
  end)

  it("fountain settles at the number of particles asked for", function()
    local alive = run("samples/fountain.lua", "--set", "particles=5000"):match "tick 600: (%d+) particles"
    assert.near(5000, tonumber(alive), 150)
  end)

  it("fountain prints one hash on 1, 2 and 8 threads, and another for another seed", function()
    local function hash(...)
      return run("samples/fountain.lua", "--set", "particles=50000", "--ticks", 150, "--hash", ...):match "(%x+)\n$"
    end
    local serial = hash("--threads", 1)
    assert.equal(32, #serial)
    assert.equal(serial, hash("--threads", 2))
    assert.equal(serial, hash("--threads", 8))
    assert.not_equal(serial, hash("--seed", 2))
  end)

  it("queue waits as long as the formula for M/M/1 says", function()
    local out = run("samples/queue.lua", "--set", "arrivals=500", "--ticks", 3000)
    local served, wait, theory = out:match "(%d+) requests waited (%S+) ms on average; theory says (%S+)"
    assert.equal("1.00", theory)
    assert.near(25000, tonumber(served), 600)
    assert.near(1, tonumber(wait), 0.12)
  end)

  it("epidemic spreads only with a beta, and ends with nobody ill", function()
    local function outcome(beta)
      local out = run("samples/epidemic/epidemic.lua", "--set", "beta=" .. beta, "--csv", "-")
      local ill, recovered = out:match "(%d+),(%d+)\n$"
      assert.equal("0", ill)
      return tonumber(recovered)
    end
    assert.equal(5, outcome(0))
    assert.is_true(outcome(0.08) > 350)
  end)

  it("embed lands its balls as free fall predicts", function()
    local code, output, problems = support.sample "embed"
    assert.equal(0, code, problems)
    for second = 1, 5 do
      local fallen = 9.81 * second * (second + 1 / 60) / 2
      assert.near(1000 * math.max(0, 100 - fallen), tonumber(output:match(second .. " s: (%d+) in the air")), 500)
    end
  end)
end)
