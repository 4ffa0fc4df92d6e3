-- A mod for tower_defence.lua, with a native kernel.
--
--   neap pack build samples/packs/frost
--   neap run samples/tower_defence.lua --pack frost
local CHILL_SECONDS = 0.5

return {
  name = "frost",
  version = "1.0.0",
  description = "A creep that is hit slows down for a moment.",

  declare = function(world)
    world:component("Chill", { seconds = "f32" })
    world:patch("Grunt", function(prefab) prefab.Chill = {} end) -- the other creeps are made from it
    world:patch("march", function(system) system.kernel = "frost.march" end)

    world:system {
      name = "chill",
      before = { "march" },
      consume = { "Hit" },
      edit = { "Chill" },
      run = function(ctx)
        for hit in ctx:events "Hit" do
          local chill = ctx:get(hit.creep, "Chill")
          if chill then chill.seconds = math.max(chill.seconds, CHILL_SECONDS) end
        end
      end,
    }
  end,
}
