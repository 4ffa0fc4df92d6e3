local support = require "spec.support"

local function succeed(...)
  local code, output, problems = support.execute { ... }
  assert.equal(0, code, problems)
  return output
end

describe("the samples of work beside the tick:", function()
  after_each(support.cleanup)

  it("cloth hangs from its corners, alike on 1 and 8 threads", function()
    local function run(threads)
      return succeed(support.program, "run", "samples/cloth.lua", "--ticks", 30, "--hash", "--threads", threads)
    end
    local output = run(1)
    assert.matches("^    o[ o]+o\n", output)
    assert.equal(output, run(8))
  end)

  it("terrain fills the tiles in sight, releases the rest, and drops stale results", function()
    local folder = support.folder()
    succeed("cp", "-r", "samples/terrain.lua", "samples/packs", folder)
    succeed(support.program, "pack", "build", folder .. "/packs/relief")
    local function run(...) return succeed(support.program, "run", folder .. "/terrain.lua", "--hash", ...) end
    local output = run("--threads", 1, "--ticks", 610)
    assert.matches("^[~.:^#]+ *\n", output)
    assert.matches("68 slots taken, 56 released, 0 stale results", output, 1, true)
    assert.equal(output, run("--threads", 8, "--ticks", 610))
    assert.matches(", [1-9]%d* stale results", run("--set", "speed=120", "--ticks", 60))
  end)

  it("render draws its trails on the thread that joined", function()
    local trail = ("#"):rep(10) .. ("."):rep(10)
    assert.equal(trail:rep(3) .. "\n", succeed(support.program:match "^(.*)/" .. "/samples/render"))
  end)
end)
