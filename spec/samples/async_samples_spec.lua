local support = require "spec.support"

local function succeed(...)
  local code, output, problems = support.execute { ... }
  assert.equal(0, code, problems)
  return output
end

describe("the samples of work beside the tick:", function()
  after_each(support.cleanup)

  it("cloth hangs from its corners and blows aside, alike on 1 and 8 threads", function()
    local function run(...) return succeed(support.program, "run", "samples/cloth.lua", "--ticks=60", "--hash", ...) end
    local picture = support.folder() .. "/cloth.png"
    local output = run("--threads", 1, "--picture", picture)
    local across, down = output:match "reaches ([%d.]+) across and ([%d.]+) down"
    assert.is_true(tonumber(across) > 16)
    assert.near(16, tonumber(down), 2)
    assert.matches("^.PNG", support.read(picture))
    assert.equal(output, run("--threads", 8))
  end)

  it("cloth's profile has its step's thread, and no complaint from the step's Lua state", function()
    local code, _, said = support.neap("run", "samples/cloth.lua", "--ticks", 3, "--profile")
    assert.equal(0, code, said)
    assert.matches("^system ", said)
    assert.matches("\ncloth +background ", said)
  end)

  it("terrain fills the tiles in sight, releases the rest, and drops stale results", function()
    local folder = support.folder()
    succeed("cp", "-r", "samples/terrain.lua", "samples/packs", folder)
    succeed(support.program, "pack", "build", folder .. "/packs/relief")
    local function run(...) return succeed(support.program, "run", folder .. "/terrain.lua", "--hash", ...) end
    local output = run("--threads", 1, "--ticks", 610, "--picture", folder .. "/terrain.png")
    assert.matches("216 slots taken, 156 released, 60 tiles ready, 0 stale results", output, 1, true)
    assert.equal(output, run("--threads", 8, "--ticks", 610))
    assert.matches(", [1-9]%d* stale results", run("--set", "speed=200", "--ticks", 30))
  end)

  it("render draws its trails on the thread that joined", function()
    local trail = ("#"):rep(10) .. ("."):rep(10)
    local code, output, problems = support.sample "render"
    assert.same({ 0, trail:rep(3) .. "\n" }, { code, output }, problems)
  end)
end)
