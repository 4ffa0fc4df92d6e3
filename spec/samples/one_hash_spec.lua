-- Every port runs this. The scenes are never edited, so their hashes and saves change only with the engine's results.
local support = require "spec.support"

local FOLDER, TICKS, SAVED_AT = "spec/fixtures/scenes/", 12, 6

-- The first 8 digits of the hash after each tick.
local HASHES = {
  numbers = [[77547f95 8778b7a1 b4b09ed5 9b4a446f 012dd847 a44bb876
    9b9a06c3 0a90bc93 dee1d371 ac78930d 6bcc5d0d e6f0bb5b]],
  swarm = [[6c42e330 ac9617e2 a27ee22e 80801348 6e05e7eb f4f9e429
    bf9069c0 6e3dcb45 433e74bd acb50d0f c22962d6 7ba2b272]],
  village = [[928dcf88 7fc35e76 f7d5bbe2 7feab812 95ce4177 59fb43ad
    e2b1f8b0 59a31804 e56433d6 acb4f298 a50496e9 0577a7bf]],
}

local function declared(scene, options) return support.world(options):use(dofile(FOLDER .. scene .. ".lua")) end

local function check(scene, world)
  local expected, hashes = {}, {}
  for hash in HASHES[scene]:gmatch "%x+" do
    expected[#expected + 1] = hash
  end
  local first = world.tick + 1
  for _ = first, TICKS do
    world:step()
    hashes[#hashes + 1] = world:hash():sub(1, 8)
  end
  assert.equal(table.concat(expected, " ", first, TICKS), table.concat(hashes, " "))
end

describe("on every platform,", function()
  after_each(support.cleanup)

  for _, scene in ipairs { "numbers", "swarm", "village" } do
    it(scene .. " has the known hashes", function() check(scene, declared(scene)) end)

    it(scene .. " has them on 4 threads, with the baseline kernels", function()
      check(scene, declared(scene, { threads = 4, simd = "baseline" }))
    end)

    it(scene .. " goes on from a save that x86-64 Linux made", function()
      local world = declared(scene)
      assert.same({}, world:load(FOLDER .. scene .. ".neap"))
      assert.equal(SAVED_AT, world.tick)
      check(scene, world)
    end)
  end

  for _, scene in ipairs { "numbers", "village" } do
    for _, way in ipairs { "parallel", "compiled" } do
      it(("%s has them with a %s body"):format(scene, way), function()
        check(scene, declared(scene, { threads = 2, params = { way = way } }))
      end)
    end
  end
end)
