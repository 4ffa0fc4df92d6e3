-- The saves and records of each sample and natural program pass between this build and another, whose command is in
-- NEAP_PEER. A record has the hash of every tick, which its replay checks.
-- `./dev test ports` runs this for each port.
local lfs = require "lfs"
local shell = require "neap.base.shell"
local support = require "spec.support"

local PEER, OWN = assert(os.getenv "NEAP_PEER", "set NEAP_PEER"), support.quote(support.program)
local TICKS = 10

-- Each script, with a param that keeps it small, and the native pack that it needs.
local SAMPLES = {
  ["boids.lua"] = { "count=500" },
  ["fountain.lua"] = { "particles=20000" },
  ["forest_fire.lua"] = { "side=60" },
  ["terrain.lua"] = { "sight=2", pack = "packs/relief" },
  ["epidemic/epidemic.lua"] = {},
  ["lockstep/coins.lua"] = {},
  ["love/meadow.lua"] = { "fireflies=1000" },
  ["pond/game.lua"] = { "fish=200", pack = "pond/packs/currents" },
}
for name in lfs.dir "samples" do
  if name:find "%.lua$" then SAMPLES[name] = SAMPLES[name] or {} end
end
for name in ("civil_violence dungeon shmup sugarscape"):gmatch "%S+" do
  SAMPLES[name .. ".lua"] = { from = "spec/fixtures/natural" }
end

local function neap(command, ...)
  local words = shell.words(command)
  for _, word in ipairs { ... } do
    words[#words + 1] = word
  end
  local code, out, problems = support.execute(words)
  assert.equal(0, code, out .. problems)
  return out
end

describe("a save and a record pass to " .. PEER .. " and back, for", function()
  after_each(support.cleanup)

  for name, sample in pairs(SAMPLES) do
    it(name, function()
      local folder = support.folder()
      local function run(command, ...)
        local samples = folder .. (command == OWN and "/own" or "/peer")
        if not lfs.attributes(samples) then
          assert.equal(0, support.execute { "cp", "-r", sample.from or "samples", samples })
          local compiler = command == OWN and "env CC=gcc " or ""
          if sample.pack then neap(compiler .. command, "pack", "build", samples .. "/" .. sample.pack) end
        end
        return neap(command, "run", samples .. "/" .. name, "--hash", "--no-compile", ...):match "(%x+)%s*$"
      end
      local function play(command, file, ...)
        local words = { "--ticks", TICKS, "--save", file, "--record", file .. ".rec", "--hash-every", 1, ... }
        if sample[1] then table.move({ "--set", sample[1] }, 1, 2, #words + 1, words) end
        return run(command, unpack(words))
      end

      local first, second = folder .. "/first", folder .. "/second"
      assert.equal(play(OWN, first), run(PEER, "--replay", first .. ".rec"))
      assert.equal(play(PEER, second, "--load", first), run(OWN, "--replay", second .. ".rec"))
      assert.equal(play(OWN, folder .. "/third", "--load", second), play(PEER, folder .. "/fourth", "--load", second))
    end)
  end
end)
