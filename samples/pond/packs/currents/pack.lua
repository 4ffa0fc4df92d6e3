-- A native mod: its kernel takes the place of the game's, and reads the fields that the mod adds.
return {
  name = "currents",
  version = "1.0.0",
  description = "The water turns, and takes the fish along.",

  declare = function(world)
    world:extend("Pond", { swirl = { "f32", default = 0.1 } })
    world:extend("Velocity", { drift = "f32" })
    world:patch("minnow", function(prefab) prefab.Velocity.drift = 1 end)
    world:patch("swim", function(system) system.kernel = "currents.swim" end)
  end,
}
